"""How a sphere is laid out in a frame, and what a file's tags claim about that."""

from dataclasses import dataclass, field
from typing import NamedTuple

import cv2

from pano_batch.arrays import Array
from pano_batch.media.cubes import YOUTUBES, Cube
from pano_batch.media.projection import Projector
from pano_batch.settings import Projection, Stereo

_ALL_ROUND = 0.99  # of the width; the rest is rounding


@dataclass(frozen=True)
class Window:
    """The part of a whole panorama that a partial one shows, in shares of its width and height."""

    left: float
    top: float
    width: float
    height: float

    @property
    def goes_round(self) -> bool:
        return self.width > _ALL_ROUND


VR180 = Window(0.25, 0, 0.5, 1)


@dataclass(frozen=True, kw_only=True)
class Tags:
    origin: str = "tags"
    projection: Projection | None = None
    stereo: Stereo | None = None
    pose_deg: tuple[float, float, float] = (0, 0, 0)  # the camera's yaw, pitch and roll
    window: Window | None = None
    mesh: bytes | None = None  # the body of a Spherical Video V2 mesh box
    cube_padding_px: int = 0
    stated_aspect: float | None = None  # of the picture that they were written for
    other_projection: str | None = None  # one that we don't unwrap, such as `cylindrical`


class Bars(NamedTuple):
    """Blank margins of a frame that are no part of the sphere, in pixels."""

    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0

    def inside(self, picture: Array) -> Array:
        return picture[self.top : len(picture) - self.bottom, self.left : picture.shape[1] - self.right]

    def inner_size(self, frame_size: tuple[int, int]) -> tuple[int, int]:
        return frame_size[0] - self.left - self.right, frame_size[1] - self.top - self.bottom


@dataclass(frozen=True, kw_only=True)
class Layout:
    projection: Projection
    stereo: Stereo = "mono"
    cube: Cube | None = None  # for `eac` and `cubemap`
    stitch: Projector | None = None  # for a camera's raw file
    bars: Bars = field(default_factory=Bars)
    tags: Tags = Tags()
    decided_by: str = "option"


def _lies_on_its_side(stereo: Stereo, cube: Cube | None) -> bool:
    return stereo == "side_by_side" and cube == YOUTUBES


def eye_size(frame_size: tuple[int, int], stereo: Stereo, cube: Cube | None = None) -> tuple[int, int]:
    """The width and height of `left_eye`."""
    width, height = frame_size
    if stereo == "side_by_side":
        return (height, width // 2) if _lies_on_its_side(stereo, cube) else (width // 2, height)
    return width, height // 2 if stereo == "top_bottom" else height


def left_eye(picture: Array, stereo: Stereo, cube: Cube | None = None) -> Array:
    height, width = picture.shape[:2]
    if stereo == "side_by_side":
        half = picture[:, : width // 2]
        return cv2.rotate(half, cv2.ROTATE_90_CLOCKWISE) if _lies_on_its_side(stereo, cube) else half
    return picture[: height // 2] if stereo == "top_bottom" else picture
