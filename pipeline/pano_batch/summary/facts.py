"""What a source's sampled frames say of it as a whole."""

from dataclasses import dataclass
from statistics import fmean

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.pictures import resize
from pano_batch.regions.motion import Glimpse, change_between, glimpse_of
from pano_batch.sphere.geometry import solid_angles
from pano_batch.summary.fingerprints import fingerprint_of, sketch_of
from pano_batch.summary.looks import BLANK_CONTRAST

_WIDTH_PX = 480  # a far person still has a few pixels
_SPOT_PX = 3  # a codec's noise evens out over so many pixels each way, and a movement doesn't
# A codec's noise is everywhere, and a movement in few places. So a spot of a looped photo may differ between frames
# by some levels of 255, and by a multiple of what all spots do, up to a limit.
_STILL_LEVELS, _NOISE_FACTOR, _MOST_NOISE_LEVELS = 10, 6, 18


@dataclass(frozen=True)
class Impression:
    """What is kept of a frame until the next has been seen."""

    brightness: float
    is_blank: bool
    lightness: Array
    glimpse: Glimpse
    sketch: Array


@dataclass(frozen=True, kw_only=True)
class Findings:
    """All but the fingerprint are columns of `sources`. Those that need two frames are None without."""

    brightness: float
    is_still: bool | None
    motion: float | None
    camera_moves: bool | None
    fingerprint: bytes


def impression_of(picture: Picture, covered: Array | None) -> Impression:
    small = resize(picture, width=_WIDTH_PX)
    lightness = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    coarse = resize(lightness, width=_WIDTH_PX // 4).astype(np.float32)
    seen = resize(np.ones_like(coarse) if covered is None else covered.astype(np.float32), width=coarse.shape[1]) > 0.99
    weights = solid_angles(*coarse.shape) * seen + 1e-12
    mean = np.average(coarse, weights=weights)
    contrast = np.sqrt(np.average((coarse - mean) ** 2, weights=weights))
    return Impression(
        float(mean / 255), contrast < BLANK_CONTRAST, lightness, glimpse_of(small), sketch_of(coarse, seen)
    )


def _is_one_picture(one: Impression, other: Impression) -> bool:
    levels = np.abs(cv2.blur(cv2.subtract(one.lightness, other.lightness, dtype=cv2.CV_32F), (_SPOT_PX, _SPOT_PX)))
    return bool(levels.max() <= _STILL_LEVELS + min(_NOISE_FACTOR * levels.mean(), _MOST_NOISE_LEVELS))


class Survey:
    """Takes a source's frames in order of time. Blank ones, as before a fade-in, count only for its brightness."""

    def __init__(self) -> None:
        self._brightnesses: list[float] = []
        self._sketches: list[Array] = []
        self._changes: list[tuple[float, bool]] = []
        self._first: Impression | None = None
        self._last: Impression | None = None
        self.is_still = True  # so far

    @property
    def has_pair(self) -> bool:
        return bool(self._changes)

    def add(self, frame: Impression) -> None:
        self._brightnesses.append(frame.brightness)
        if frame.is_blank:
            return
        self._sketches.append(frame.sketch)
        if self._first and self._last:
            self._changes.append(change_between(self._last.glimpse, frame.glimpse))
            self.is_still = self.is_still and _is_one_picture(self._first, frame)
        self._first, self._last = self._first or frame, frame

    def findings(self) -> Findings:
        return Findings(
            brightness=round(fmean(self._brightnesses), 4),
            is_still=self.is_still if self.has_pair else None,
            motion=round(fmean(share for share, _ in self._changes), 4) if self.has_pair else None,
            camera_moves=fmean(has_moved for _, has_moved in self._changes) > 0.5 if self.has_pair else None,
            fingerprint=fingerprint_of(self._sketches),
        )
