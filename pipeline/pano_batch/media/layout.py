"""How a sphere is laid out in a frame, and what a file's tags claim about that."""

from dataclasses import dataclass

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.settings import Projection, Stereo


@dataclass(frozen=True)
class Window:
    """The part of a whole panorama that a partial one shows, in shares of its width and height."""

    left: float
    top: float
    width: float
    height: float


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
    cylindrical: bool = False


@dataclass(frozen=True, kw_only=True)
class Layout:
    projection: Projection
    stereo: Stereo = "mono"
    tags: Tags = Tags()
    decided_by: str = "option"


# Each face of a 3×2 frame in reading order: the directions of its centre, its picture-right and its picture-up.
_RIGHT, _UP, _AHEAD = np.eye(3, dtype=np.float32)
CUBE_FACES = {
    "eac": np.array(
        [
            (-_RIGHT, _AHEAD, _UP),
            (_AHEAD, _RIGHT, _UP),
            (_RIGHT, -_AHEAD, _UP),
            (-_UP, -_AHEAD, _RIGHT),
            (-_AHEAD, _UP, _RIGHT),
            (_UP, _AHEAD, _RIGHT),
        ]
    ),
    "cubemap": np.array(
        [
            (_RIGHT, -_AHEAD, _UP),
            (-_RIGHT, _AHEAD, _UP),
            (_UP, _RIGHT, -_AHEAD),
            (-_UP, _RIGHT, _AHEAD),
            (_AHEAD, _RIGHT, _UP),
            (-_AHEAD, -_RIGHT, _UP),
        ]
    ),
}


def eye_size(frame_size: tuple[int, int], projection: Projection, stereo: Stereo) -> tuple[int, int]:
    """The width and height of `left_eye`."""
    width, height = frame_size
    if stereo == "side_by_side":
        return (height, width // 2) if projection == "eac" else (width // 2, height)
    return width, height // 2 if stereo == "top_bottom" else height


def left_eye(picture: Array, projection: Projection, stereo: Stereo) -> Array:
    height, width = picture.shape[:2]
    if stereo == "side_by_side":
        half = picture[:, : width // 2]
        return cv2.rotate(half, cv2.ROTATE_90_CLOCKWISE) if projection == "eac" else half  # YouTube lays it on its side
    return picture[: height // 2] if stereo == "top_bottom" else picture
