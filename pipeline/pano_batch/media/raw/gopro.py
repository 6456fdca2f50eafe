"""GoPro's `.360`: two tracks, which are the rows of an equi-angular cube in YouTube's order.

The lenses meet in the middle of each outer face. Such a face is stored as two halves that overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.media.cubes import YOUTUBES, face_places
from pano_batch.media.projection import Blend, Projector, Spots

_TRACK_ASPECTS = (3.02, 3.12)  # the MAX's are 4096×1344 and 2272×736: three faces, and two overlaps


def is_track(width: int, height: int) -> bool:
    return _TRACK_ASPECTS[0] < width / height < _TRACK_ASPECTS[1]


@dataclass(frozen=True)
class GoPro(Projector):
    """For a frame that has the first track above the second. Both lengths are shares of its width."""

    face: float  # the width of a middle face, which is square
    overlap: float

    @property
    def laps(self) -> tuple[float, float]:
        return 4 * self.face, 2

    def locate(self, directions: Array, size: tuple[int, int]) -> Blend:
        (width, height), outer = size, (1 - self.face) / 2
        row, column, across, down = face_places(directions, YOUTUBES, is_equi_angular=True)
        is_outer = column != 1
        from_middle = across * np.where(is_outer, outer - self.overlap, self.face) / 2
        middle = 0.5 + (column - 1) * (self.face + outer) / 2
        push = np.copysign(self.overlap / 2, across) * is_outer  # into its own half; the other lies as far back
        x, other_x = (np.clip((middle + from_middle + way * push) * width - 0.5, 0, width - 1) for way in (1, -1))
        y = (row + 0.5) * height / 2 + np.clip(down * height / 4, 0.5 - height / 4, height / 4 - 0.5) - 0.5
        share = np.maximum(0.5 - np.abs(from_middle) / self.overlap, 0) * is_outer
        return Blend(Spots(x, y), Spots(other_x, y), share)


def _mismatch(frame: Picture, outer_px: int, overlap_px: int) -> float:
    """Between the two copies of the overlaps, if they have that width."""
    middles = (outer_px // 2, frame.shape[1] - outer_px // 2)
    copies = [(frame[:, at - overlap_px : at], frame[:, at : at + overlap_px]) for at in middles]
    return float(np.mean([np.abs(one.astype(np.int16) - other).mean() for one, other in copies]))


def fit_gopro(frames: Sequence[Picture]) -> GoPro:
    """The overlap is measured, since descriptions differ: it is what an outer face has to spare, or twice that."""
    height, width = frames[0].shape[:2]
    outer_px = (width - height // 2) // 2
    spare_px = max(outer_px - height // 2, 1)
    overlap_px = min((spare_px, 2 * spare_px), key=lambda px: sum(_mismatch(one, outer_px, px) for one in frames))
    return GoPro(height / 2 / width, overlap_px / width)
