"""A video as a player shows it: every frame, at a steady rate. A *beat* is the number of one such frame, from 0."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import groupby

import numpy as np

from pano_batch.arrays import Array
from pano_batch.errors import SourceError
from pano_batch.media.losses import Loss
from pano_batch.media.reading import Media
from pano_batch.media.timeline import Timeline
from pano_batch.media.timing import Stamp, stamp_array, within
from pano_batch.media.video import Decoded, VideoFile

_DECODER_THREADS = 4  # fixed, since a damaged frame's pixels depend on it
_HIGHEST_RATE = 61  # frames a second that any phone plays; faster video loses every second frame, or more
_RATE_SLACK = 0.05  # Matroska's times are rounded to milliseconds


class UndecodableError(SourceError):
    """None of the frames that were asked for could be decoded."""


@dataclass(frozen=True)
class Playback:
    video: VideoFile
    rate: Fraction  # beats a second
    stamps: Array  # of all its frames
    tick_s: float  # the unit of their pts
    losses: dict[Loss, None] = field(default_factory=dict)  # among the frames that were played

    @property
    def beats(self) -> range:
        return range(self.beat_at(self.stamps["time_s"][-1]) + 1)

    def beat_at(self, time_s: float) -> int:
        return round(float((time_s - self.stamps["time_s"][0]) * self.rate))

    def key_beats(self) -> list[int]:
        """Those at which decoding can start."""
        return [self.beat_at(time_s) for time_s in self.stamps["time_s"][self.stamps["pts"] == self.stamps["key_pts"]]]

    def time_s(self, beat: int) -> float:
        return float(self.stamps["time_s"][0] + beat / self.rate)

    def stamp(self, beat: int) -> Stamp:
        """Of the nearest frame; in a long gap, of the one that a player leaves standing."""
        after = int(np.searchsorted(self.stamps["time_s"], self.time_s(beat) + 0.5 / self.rate))
        return Stamp(*self.stamps[max(after - 1, 0)].tolist())

    def clock_s(self, beat: int) -> float:
        """Its time by the file's own clock, which the sound shares, and which may start anywhere or start again."""
        stamp = self.stamp(beat)
        return stamp.pts * self.tick_s + self.time_s(beat) - stamp.time_s

    def play(self, beats: range) -> Generator[tuple[float, Decoded]]:
        """For each beat, a frame and its own time. The last good one stands in for one that can't be decoded."""
        shown, owed = None, 0
        with closing(self.video.frames(stamp for stamp, _ in groupby(map(self.stamp, beats)))) as frames:
            for (stamp, repeats), decoded in zip(groupby(map(self.stamp, beats)), frames, strict=True):
                if not decoded or decoded.follows_damage:
                    self.losses[Loss(stamp.time_s, "flawed" if decoded else "damaged")] = None
                shown, owed = (stamp.time_s, decoded) if decoded else shown, owed + len(list(repeats))
                if shown:
                    yield from [shown] * owed
                    owed = 0
        if not shown:
            raise UndecodableError("none of its frames can be decoded: the file is damaged")


def _steady_rate(times_s: Array, stated: Fraction | None) -> Fraction:
    steps_s = np.diff(times_s)
    usual = 1 / float(np.median(steps_s[steps_s > 0])) if steps_s.any() else float(stated or 1)
    rate = stated if stated and abs(stated / usual - 1) < _RATE_SLACK else Fraction(usual).limit_denominator(1001)
    return max(rate / math.ceil(rate / _HIGHEST_RATE), Fraction(1))


@contextmanager
def open_playback(media: Media) -> Iterator[Playback]:
    """Of the part of a video that its hints leave."""
    assert media.video
    with closing(media.video.with_threads(_DECODER_THREADS)) as video:
        with video.reader() as (container, track):
            stamps = stamp_array(within(Timeline(container, track), media.hints))
            stated = Fraction(track.guessed_rate.num, track.guessed_rate.den) if track.guessed_rate else None
            rate, tick_s = _steady_rate(stamps["time_s"], stated), float(track.time_base or 0)
        yield Playback(video, rate, stamps, tick_s)
