"""Two fisheye lenses, back to back, each with its disc in one half of the frame."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.media.projection import Blend, Projector, Spots

_BLEND_DEG = 4  # a wider seam would show near things twice
_RIM = 0.98  # of a disc's radius; beyond it the picture is dark or smeared
_RIM_FADE = 0.02  # of the radius
_LAST_RESORT = 1e-3  # the weight of a lens that should give way, so that it counts where the other sees nothing
_SECTORS, _SPOTS_A_SECTOR = 24, 16  # of the seam, where the lenses' exposures are compared
_METERED_LEVELS = (30, 215)  # above black; beyond these, a level says little of the exposure
_LEAST_METERED, _AGREED_QUANTILES = 4, (0.25, 0.75)  # of the sectors
_MOST_RATIO = 2
_KNEE_LEVELS = 215  # above black; from there on a gain fades


@dataclass(frozen=True)
class Disc:
    """In shares of the width and the height of its half of the frame. A squeezed frame has ellipses."""

    x: float
    y: float
    radius_x: float
    radius_y: float


def halves(frame: Array) -> list[Array]:
    """Side by side; or in a tall frame, one above the other."""
    height, width = frame.shape[:2]
    return [frame[:, : width // 2], frame[:, width // 2 :]] if width >= height else np.array_split(frame, 2)


@dataclass(frozen=True, kw_only=True)
class Fisheyes(Projector):
    """The first lens looks ahead. A lens is equidistant: what lies twice as far from its axis is twice as far out."""

    discs: tuple[Disc, Disc]
    fov_deg: float  # across a disc
    turn_rad: tuple[float, float, float] = (0, 0, 0)  # of the second lens, from looking back: a rotation vector
    is_tall: bool = False

    @property
    def laps(self) -> tuple[float, float]:
        across, down = (720 / self.fov_deg * radius for radius in (self.discs[0].radius_x, self.discs[0].radius_y))
        return (across, down / 2) if self.is_tall else (across / 2, down)

    def in_half(self, lens: int, directions: Array) -> tuple[Array, Array, Array]:
        """How far across and down its half a lens shows these directions; and how far out, in radii of its disc."""
        if lens:
            axes = cv2.Rodrigues(np.array(self.turn_rad, float))[0] * (-1, 1, -1)
            directions = directions @ axes.astype(np.float32)
        (right, up, ahead), disc = np.moveaxis(directions, -1, 0), self.discs[lens]
        aside = np.sqrt(right * right + up * up) + 1e-9
        out = np.arctan2(aside, ahead) * float(360 / np.pi / self.fov_deg)
        scale = out / aside
        return disc.x + disc.radius_x * scale * right, disc.y - disc.radius_y * scale * up, out

    def _view(self, lens: int, directions: Array, size: tuple[int, int]) -> tuple[Spots, Array]:
        """Where a lens shows these directions, and how much it counts there."""
        across, down, out = self.in_half(lens, directions)
        to_border = np.minimum(np.minimum(across, 1 - across), np.minimum(down, 1 - down)) / self.discs[lens].radius_x
        is_seen = np.clip(np.minimum(_RIM - out, to_border) / _RIM_FADE, _LAST_RESORT**2, 1)
        weight = is_seen * np.clip(0.5 + (90 - out * (self.fov_deg / 2)) / _BLEND_DEG, _LAST_RESORT, 1)
        width, height = (size[0], size[1] / 2) if self.is_tall else (size[0] / 2, size[1])
        left, top = (0, lens * height) if self.is_tall else (lens * width, 0)
        x, y = np.clip(across * width - 0.5, 0, width - 1), np.clip(down * height - 0.5, 0, height - 1)
        return Spots(left + x, top + y), weight

    def locate(self, directions: Array, size: tuple[int, int]) -> Blend:
        (front, front_weight), (back, back_weight) = (self._view(lens, directions, size) for lens in (0, 1))
        is_front = front_weight >= back_weight
        spots, others = (Spots(*np.where(is_front, one, other)) for one, other in ((front, back), (back, front)))
        return Blend(spots, others, np.minimum(front_weight, back_weight) / (front_weight + back_weight))

    def _exposure_ratio(self, eye: Array, black: int) -> float:
        """Of the second lens to the first. Flare and near things upset some sectors, so it is what most agree on."""
        front, back = (
            cv2.remap(eye, *spots, cv2.INTER_LINEAR).reshape(_SECTORS, -1).mean(axis=1) - black
            for spots in _seam(self, (eye.shape[1], eye.shape[0]))
        )
        is_metered = (np.minimum(front, back) > _METERED_LEVELS[0]) & (np.maximum(front, back) < _METERED_LEVELS[1])
        if is_metered.sum() < _LEAST_METERED:
            return 1
        low, high = np.quantile(back[is_metered] / front[is_metered], _AGREED_QUANTILES)
        return float(np.clip(np.clip(1, low, high), 1 / _MOST_RATIO, _MOST_RATIO))

    def even_out(self, eye: Array, black: int) -> Array:
        """Each lens has its own exposure, from frame to frame. They meet halfway, and what is white stays white."""
        if (ratio := self._exposure_ratio(eye, black)) == 1:
            return eye
        evened = np.empty_like(eye)
        for half, target, gain in zip(halves(eye), halves(evened), (ratio**0.5, ratio**-0.5), strict=True):
            knee = black + _KNEE_LEVELS / max(gain, 1)
            table = np.interp(np.arange(256), (black, knee, 255), (black, black + gain * (knee - black), 255))
            cv2.LUT(half, np.rint(table).astype(np.uint8), dst=target)
        return evened


def ring(off_axis_deg: Array, count: int) -> Array:
    """(rows, count, 3): directions all round the first lens's axis, at each of these angles from it."""
    off_axis, around = np.radians(off_axis_deg)[:, None], np.arange(count) * (2 * np.pi / count)
    parts = np.sin(off_axis) * np.cos(around), np.sin(off_axis) * np.sin(around), np.cos(off_axis)
    return np.stack(np.broadcast_arrays(*parts), axis=-1).astype(np.float32)


@lru_cache(maxsize=4)
def _seam(fisheyes: Fisheyes, size: tuple[int, int]) -> list[Spots]:
    return [fisheyes._view(lens, ring(np.array([90]), _SECTORS * _SPOTS_A_SECTOR), size)[0] for lens in (0, 1)]
