"""Upright pinhole views: what they cover, and the pictures that they take."""

import math
from dataclasses import dataclass
from typing import Literal, Protocol

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.checks import check_count
from pano_batch.errors import UsageError
from pano_batch.sphere.geometry import map_directions, rotation, to_angles_deg
from pano_batch.sphere.sampling import to_pixels

SubjectKind = Literal["person", "animal", "vehicle"]

_MOST_SHRINK = 1.1  # that needs no filter
_LONGEST_SIDE_PX = 32_000  # OpenCV's limit is a little more
# Within these, a crop's pixels may be placed by a coarse grid: none is then off by a tenth of its own size.
_SMOOTH_PITCH_DEG, _SMOOTH_FOV_DEG, _LEAST_GRID_CELLS, _GRIDS_PX = 65, 120, 100, (7, 5, 3)
_OPENCV_TYPES = (np.uint8, np.uint16, np.int16, np.float32, np.float64)


def half_extent(fov_deg: float) -> float:
    """Half a side of the picture plane, one unit ahead."""
    return math.tan(math.radians(fov_deg / 2))


def fov_of(half_extent: float) -> float:
    return 2 * math.degrees(math.atan(half_extent))


@dataclass(frozen=True, kw_only=True)
class View:
    """A level camera at the sphere's centre. Its four angles alone reproduce its crop.

    Yaw is 0 at the panorama's centre and positive to the right. Pitch is positive upward. The fields of view are the
    whole angles across and down. Raises `PanoError` for angles that no camera can have.
    """

    yaw_deg: float
    pitch_deg: float
    hfov_deg: float
    vfov_deg: float

    def __post_init__(self) -> None:
        for name in ("yaw_deg", "pitch_deg", "hfov_deg", "vfov_deg"):  # NumPy's doubles would widen OpenCV's maps
            object.__setattr__(self, name, float(getattr(self, name)))
        if not (math.isfinite(self.yaw_deg) and abs(self.pitch_deg) <= 90):
            raise UsageError(f"yaw {self.yaw_deg}°, pitch {self.pitch_deg}° is no direction: pitch lies within ±90°")
        if not (0 < self.hfov_deg < 180 and 0 < self.vfov_deg < 180):
            raise UsageError(f"a view spans between 0° and 180° each way, not {self.hfov_deg}° × {self.vfov_deg}°")

    @property
    def angles_deg(self) -> tuple[float, float, float, float]:
        return self.yaw_deg, self.pitch_deg, self.hfov_deg, self.vfov_deg

    @property
    def half_extent(self) -> tuple[float, float]:
        return half_extent(self.hfov_deg), half_extent(self.vfov_deg)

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


def _cells_over(side_px: int, grid_px: int) -> int:
    """What is to spare must be even, for the grid to be centred. So an odd side needs an odd grid."""
    cells = math.ceil(side_px / grid_px) + 1
    return cells + (cells * grid_px - side_px) % 2


def _on_grid(view: View, size_px: tuple[int, int], grid_px: int) -> tuple[View, tuple[int, int]]:
    """The view whose pixels are the grid's cells, and their numbers. It has half a cell or more to spare all round."""
    if grid_px == 1:
        return view, size_px
    columns, rows = (_cells_over(side_px, grid_px) for side_px in size_px)
    hfov_deg, vfov_deg = (
        fov_of(half * count * grid_px / side)
        for half, count, side in zip(view.half_extent, (columns, rows), size_px, strict=True)
    )
    return View(yaw_deg=view.yaw_deg, pitch_deg=view.pitch_deg, hfov_deg=hfov_deg, vfov_deg=vfov_deg), (columns, rows)


def _enlarged(grid: Array, size_px: tuple[int, int], grid_px: int) -> Array:
    if grid_px == 1:
        return grid
    full = cv2.resize(grid, None, fx=grid_px, fy=grid_px)
    left, top = (full.shape[1] - size_px[0]) // 2, (full.shape[0] - size_px[1]) // 2
    return full[top : top + size_px[1], left : left + size_px[0]]


class Sliceable(Protocol):
    """A picture, or what gives parts of one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, slices: tuple[slice, slice], /) -> Array: ...


@dataclass(frozen=True)
class Aim:
    """Where a view's pixels lie in panoramas of one size: in which patch of them, and where in that."""

    rows: slice
    columns: range  # they may run on past either side
    x: Array
    y: Array
    blur_px: tuple[float, float] | None  # across and down, where the view has fewer pixels than the patch

    def patch(self, panorama: Sliceable) -> Array:
        left, right, width = self.columns.start, self.columns.stop, panorama.shape[1]
        parts = [
            panorama[self.rows, max(left - lap, 0) : right - lap] for lap in range(left // width * width, right, width)
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def shoot(self, patch: Array) -> Array:
        if self.blur_px:
            patch = cv2.GaussianBlur(patch, (0, 0), sigmaX=self.blur_px[0], sigmaY=self.blur_px[1])
        return cv2.remap(patch, self.x, self.y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def aim(view: View, size_px: tuple[int, int], *, height: int, width: int, grid_px: int = 1) -> Aim:
    """With a `grid_px`, only a pixel in so many each way is worked out, and the others are interpolated."""
    wider, cells = _on_grid(view, size_px, grid_px)
    x, y = _source_pixels(wider, cells, height=height, width=width)
    step_rad = 2 * max(view.half_extent) / max(size_px)
    shrink_x, shrink_y = step_rad * width / (2 * math.pi), step_rad * height / math.pi
    sigma_x, sigma_y = (math.sqrt(max(shrink**2 - 1, 0.01)) / 2 for shrink in (shrink_x, shrink_y))
    margin = math.ceil(3 * max(sigma_x, sigma_y)) + 2
    left, right = math.floor(x.min()) - margin, math.ceil(x.max()) + margin
    top, bottom = max(math.floor(y.min()) - margin, 0), math.ceil(y.max()) + margin
    x, y = (_enlarged(one, size_px, grid_px) for one in (x - left, y - top))
    blur_px = (sigma_x, sigma_y) if max(shrink_x, shrink_y) > _MOST_SHRINK else None
    return Aim(slice(top, bottom), range(left, right), x, y, blur_px)


def take(panorama: Sliceable, view: View, longer_side_px: int) -> Picture:
    """`crop`, without its checks."""
    is_smooth = abs(view.pitch_deg) + view.vfov_deg / 2 < _SMOOTH_PITCH_DEG and view.hfov_deg <= _SMOOTH_FOV_DEG
    grid_px = next((px for px in _GRIDS_PX if is_smooth and longer_side_px >= px * _LEAST_GRID_CELLS), 1)
    size_px, (height, width, *_) = crop_size_px(view, longer_side_px=longer_side_px), panorama.shape
    aimed = aim(view, size_px, height=height, width=width, grid_px=grid_px)
    return aimed.shoot(aimed.patch(panorama))


def crop(panorama: Picture, view: View, *, longer_side_px: int = 512) -> Picture:
    """The view's picture, from a (height, width, channels) equirectangular array, and of the same type.

    Its pixels are square, and it is filtered where it has fewer of them than the panorama has there.
    """
    check_count("longer_side_px", longer_side_px, 1, _LONGEST_SIDE_PX)
    panorama = np.asarray(panorama)
    if panorama.ndim not in (2, 3) or panorama.dtype not in _OPENCV_TYPES or not panorama.size:
        raise UsageError(f"a panorama is a (height, width, 3) array of uint8, not {panorama.shape} of {panorama.dtype}")
    return take(panorama, view, int(longer_side_px))
