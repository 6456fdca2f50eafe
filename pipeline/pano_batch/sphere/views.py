"""Upright pinhole views: what they cover, and the pictures that they take."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.sphere.geometry import map_directions, rotation, to_angles_deg
from pano_batch.sphere.sampling import to_pixels

SubjectKind = Literal["person", "animal", "vehicle"]


@dataclass(frozen=True, kw_only=True)
class View:
    """A level camera at the sphere's centre. Its four angles alone reproduce its crop."""

    yaw_deg: float
    pitch_deg: float
    hfov_deg: float
    vfov_deg: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.yaw_deg) and abs(self.pitch_deg) <= 90):
            raise ValueError(f"yaw {self.yaw_deg}°, pitch {self.pitch_deg}° is no direction: pitch lies within ±90°")
        if not (0 < self.hfov_deg < 180 and 0 < self.vfov_deg < 180):
            raise ValueError(f"a view spans between 0° and 180° each way, not {self.hfov_deg}° × {self.vfov_deg}°")

    @property
    def angles_deg(self) -> tuple[float, float, float, float]:
        return self.yaw_deg, self.pitch_deg, self.hfov_deg, self.vfov_deg

    @property
    def half_extent(self) -> tuple[float, float]:
        """Half the width and height of the picture plane, one unit ahead."""
        return math.tan(math.radians(self.hfov_deg / 2)), math.tan(math.radians(self.vfov_deg / 2))

    @property
    def camera(self) -> Array:
        return rotation(yaw_deg=self.yaw_deg, pitch_deg=self.pitch_deg)


@dataclass(frozen=True, kw_only=True)
class Region(View):
    """A view worth seeing."""

    saliency: float  # the share of the frame's predicted attention that it holds
    subject: SubjectKind | None = None  # the chief one that it holds
    worth: float | None = None  # from 0 to 1: how much it is worth showing. Results of format 1 have none


def footprint(view: View, *, height: int, width: int) -> Array:
    """Which pixels of a panorama the view shows, (height, width) bool."""
    right, up, ahead = np.moveaxis(map_directions(height, width) @ view.camera, -1, 0)
    half_width, half_height = view.half_extent
    return np.asarray((np.abs(right) <= ahead * half_width) & (np.abs(up) <= ahead * half_height))


def outline_deg(view: View, *, points_a_side: int = 8) -> tuple[Array, Array]:
    """Yaws and pitches once round the view's edge. Yaws run on past ±180° so that the line never jumps."""
    along = np.linspace(0, 4, 4 * points_a_side + 1)
    across = np.interp(along, range(5), [-1, 1, 1, -1, -1]) * view.half_extent[0]
    up = np.interp(along, range(5), [1, 1, -1, -1, 1]) * view.half_extent[1]
    yaws_deg, pitches_deg = to_angles_deg(np.stack([across, up, np.ones_like(up)], axis=-1) @ view.camera.T)
    return np.unwrap(yaws_deg, period=360), pitches_deg


def crop_size_px(view: View, *, longer_side_px: int) -> tuple[int, int]:
    """Width and height with square pixels."""
    width, height = (max(1, round(longer_side_px * half / max(view.half_extent))) for half in view.half_extent)
    return width, height


def _source_pixels(view: View, size_px: tuple[int, int], *, height: int, width: int) -> tuple[Array, Array]:
    (columns, rows), (half_width, half_height) = size_px, view.half_extent
    # An upright view is symmetric about its middle column, which halves the trigonometry.
    right = ((np.arange(columns // 2, columns) + 0.5) * 2 / columns - 1).astype(np.float32) * half_width
    up = (1 - (np.arange(rows) + 0.5) * 2 / rows).astype(np.float32)[:, None] * half_height
    sin, cos = math.sin(math.radians(view.pitch_deg)), math.cos(math.radians(view.pitch_deg))
    ahead, above = cos - up * sin, sin + up * cos
    turn_deg = np.arctan2(right, ahead) * (180 / math.pi)
    pitch_deg = np.arctan2(above, np.sqrt(right * right + ahead * ahead)) * (180 / math.pi)
    x, y = to_pixels(turn_deg + view.yaw_deg, pitch_deg, height=height, width=width)
    middle_x = (view.yaw_deg / 360 + 0.5) * width - 0.5
    mirrored_x, mirrored_y = (cv2.flip(half, 1)[:, : columns // 2] for half in (x, y))
    return np.hstack([2 * middle_x - mirrored_x, x]), np.hstack([mirrored_y, y])


def crop(panorama: Picture, view: View, *, longer_side_px: int = 512) -> Picture:
    """The view's picture, filtered where it has fewer pixels than the panorama has there."""
    height, width = panorama.shape[:2]
    size_px = crop_size_px(view, longer_side_px=longer_side_px)
    x, y = _source_pixels(view, size_px, height=height, width=width)
    step_rad = 2 * max(view.half_extent) / longer_side_px
    shrink_x, shrink_y = step_rad * width / (2 * math.pi), step_rad * height / math.pi
    sigma_x, sigma_y = (math.sqrt(max(shrink**2 - 1, 0.01)) / 2 for shrink in (shrink_x, shrink_y))
    margin = math.ceil(3 * max(sigma_x, sigma_y)) + 2
    left, right = math.floor(x.min()) - margin, math.ceil(x.max()) + margin
    top, bottom = max(math.floor(y.min()) - margin, 0), math.ceil(y.max()) + margin
    laps = range(left // width * width, right, width)
    parts = [panorama[top:bottom, max(left - lap, 0) : right - lap] for lap in laps]
    patch = parts[0] if len(parts) == 1 else np.hstack(parts)
    if max(shrink_x, shrink_y) > 1.1:
        patch = cv2.GaussianBlur(patch, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y)
    return cv2.remap(patch, x - left, y - top, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
