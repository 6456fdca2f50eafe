"""A *take* is a stretch of a video between two of its own transitions."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pano_batch.arrays import Array
from pano_batch.media.layout import Layout
from pano_batch.summary.camera.glances import Glance

_SAME_TRANSITION_S = 0.25  # such as a fade to black, and a cut from that


@dataclass(frozen=True)
class Viewing:
    """What was seen in a stretch of a video."""

    beats: range
    rate: float
    is_cut: Array  # for each beat, as `find_transitions` gives them
    is_mixed: Array
    is_lost: Array  # it can't be decoded, so the picture stands still
    glances: list[Glance]
    flat_beats: list[int]  # at which a glance found no panorama


@dataclass(frozen=True)
class Take:
    beats: range
    glances: list[Glance]

    @property
    def layout(self) -> Layout:
        return Counter(one.layout for one in self.glances).most_common(1)[0][0]


def _transitions(seen: Viewing, is_unclear: Array) -> list[range]:
    """The beats of each. A cut has none, and starts at the first beat after it."""
    found: list[range] = []
    for index in np.flatnonzero(seen.is_cut | is_unclear):
        beat = seen.beats[index]
        goes_on = found and beat - found[-1].stop <= _SAME_TRANSITION_S * seen.rate
        found.append(range(found.pop().start if goes_on else beat, beat + int(is_unclear[index])))
    return found


def _take(seen: Viewing, beats: range, clear: range) -> Take | None:
    """None if most of it is no panorama. It goes by the glances in the `clear` part, or else by the nearest one."""
    first, last = (bisect_left(seen.glances, end, key=lambda one: one.beat) for end in (clear.start, clear.stop))
    flat_count = bisect_left(seen.flat_beats, clear.stop) - bisect_left(seen.flat_beats, clear.start)
    glances = seen.glances[first:last] or seen.glances[max(first - 1, 0) : first + 1][-1:]
    return Take(beats, glances) if beats and glances and flat_count <= last - first else None


def clear_takes(seen: Viewing) -> list[Take]:
    """Without any frame that is lost, or part of a fade."""
    ends = [range(seen.beats.start), *_transitions(seen, seen.is_mixed | seen.is_lost), range(seen.beats.stop, 0)]
    spans = [range(before.stop, after.start) for before, after in pairwise(ends)]
    return [take for span in spans if (take := _take(seen, span, span))]


def whole_takes(seen: Viewing) -> list[Take]:
    """Each has its half of the fades on either side, so that together they have every frame that is a panorama."""
    start, stop = seen.beats.start, seen.beats.stop
    inner = [one for one in _transitions(seen, seen.is_mixed) if start < one.start and one.stop < stop]
    takes = (
        _take(
            seen,
            range((before.start + before.stop) // 2, (after.start + after.stop) // 2),
            range(before.stop, after.start),
        )
        for before, after in pairwise([range(start, start), *inner, range(stop, stop)])
    )
    return [take for take in takes if take]
