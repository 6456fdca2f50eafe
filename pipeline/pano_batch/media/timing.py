"""Which frames of a video to keep."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from pano_batch.arrays import Array
from pano_batch.settings import Hints, Sampling

_SLACK_S = 1e-4
_STAMP = np.dtype([("time_s", float), ("pts", np.int64), ("key_pts", np.int64), ("key_position", np.int64)])


@dataclass(frozen=True, slots=True)
class Stamp:
    """A frame, as its packet describes it."""

    time_s: float
    pts: int
    key_pts: int  # of the keyframe that decoding must start from
    key_position: int = -1  # of that keyframe in the file, in bytes: a clock that starts again repeats pts

    @property
    def is_keyframe(self) -> bool:
        return self.pts == self.key_pts


def by_keyframe(stamps: Iterable[Stamp]) -> Iterator[list[Stamp]]:
    """Each run of them that is decoded from one keyframe."""
    return (list(run) for _, run in groupby(stamps, lambda stamp: (stamp.key_pts, stamp.key_position)))


def stamp_array(stamps: Iterable[Stamp]) -> Array:
    """With their fields. A list of objects would take five times the memory."""
    return np.fromiter(((one.time_s, one.pts, one.key_pts, one.key_position) for one in stamps), _STAMP)


def within(stamps: Iterable[Stamp], hints: Hints) -> Iterator[Stamp]:
    """Those of the clip that the hints give."""
    start_s, end_s = hints.start_s or 0, hints.end_s or math.inf
    return (stamp for stamp in stamps if start_s - _SLACK_S <= stamp.time_s < end_s - _SLACK_S)


def choose_frames(stamps: Iterable[Stamp], sampling: Sampling, hints: Hints = Hints()) -> Iterator[Stamp]:
    """From frames in order of time, one for each wanted time that has any within half an interval.

    It is the nearest keyframe there, which costs one decode; failing that, the nearest frame.
    """
    every_s, start_s, inside = sampling.every_s, hints.start_s or 0, within(stamps, hints)
    waiting = None
    for slot, near in groupby(inside, lambda stamp: math.floor((stamp.time_s - start_s) / every_s + 0.5)):
        if waiting:
            yield waiting
        wanted_s, best, latest_s = start_s + slot * every_s, None, 0.0
        for stamp in near:
            cost = (not sampling.exact_times and not stamp.is_keyframe, abs(stamp.time_s - wanted_s))
            if best is None or cost < best:
                best, waiting = cost, stamp
            latest_s = stamp.time_s
    if waiting and latest_s >= wanted_s - _SLACK_S:  # else the video ends before the last wanted time
        yield waiting
