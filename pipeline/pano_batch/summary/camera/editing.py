"""Which stretches of a video are watched, and which shots come of them."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pano_batch.media.losses import Gap
from pano_batch.media.playback import UndecodableError
from pano_batch.settings import Reel
from pano_batch.sphere.views import Region
from pano_batch.summary.camera.shots import Shot, free_shots, shot_of
from pano_batch.summary.camera.takes import Take, Viewing, clear_takes, whole_takes
from pano_batch.summary.camera.watching import Watcher

SHORTEST_SHOT_S = 1.5
_SHORT_S, _USUAL_S, _LONGEST_S = 3, 4, 8  # of a shot: it is shorter than the first only if its take is
_STRONG_SHARE = 0.6  # of the best highlight's merit: weaker ones get only the time that is left
_MARGIN_S = 0.5  # watched on either side, so that a fade is noticed from its start
_SOUND_PADDING_S = 0.05  # AAC comes in blocks, so a file is a little longer than its frames
_EARLIEST, _LATEST = 0.25, 0.85  # where in its shot a highlight may lie, for the shot to start at a keyframe


@dataclass(frozen=True, kw_only=True)
class Moment:
    """A highlight."""

    position: int
    scene: int
    time_s: float
    span_s: tuple[float, float]  # of the sampled frames that show it
    region: Region

    @property
    def merit(self) -> float:
        """Results of format 1 have no worth."""
        return self.region.saliency if self.region.worth is None else self.region.worth


def edit_whole(watcher: Watcher, reel: Reel) -> Generator[None, None, tuple[list[Shot], list[Gap]]]:
    """The shots, and the stretches that they lack. Like the others here, it yields after each frame that it watches."""
    playback = watcher.playback
    takes = whole_takes((yield from watcher.watch(playback.beats)))
    shots = [shot for take in takes for shot in free_shots(take, rate=float(playback.rate), aspect=reel.frame_aspect)]
    gaps = _between([one.beats for one in takes], playback.beats)
    return shots, [Gap(playback.time_s(one.start), playback.time_s(one.stop), "left out as not 360°") for one in gaps]


def _common(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _distance(beats: range, beat: int) -> int:
    return max(beats.start - beat, beat - beats.stop + 1, 0)


def _between(taken: Sequence[range], whole: range) -> list[range]:
    ends = [range(whole.start), *sorted(taken, key=lambda one: one.start), range(whole.stop, 0)]
    return [free for before, after in pairwise(ends) if (free := range(before.stop, after.start))]


@dataclass
class Editor:
    watcher: Watcher
    reel: Reel
    _seen: dict[range, Viewing] = field(default_factory=dict)  # highlights often share a frame

    def __post_init__(self) -> None:
        self._playback, self._keys = self.watcher.playback, self.watcher.playback.key_beats()
        self._rate = float(self._playback.rate)
        self._most = math.floor((self.reel.seconds - _SOUND_PADDING_S) * self._rate)
        self._least, self._margin = math.ceil(SHORTEST_SHOT_S * self._rate), round(_MARGIN_S * self._rate)
        self._short = min(math.ceil(_SHORT_S * self._rate), self._most, len(self._playback.beats))

    def _place(self, moment: Moment, free: range, length: int) -> tuple[range, range]:
        """The beats of a shot, and those to watch for it. Starting at a keyframe saves decoding up to it."""
        beat, length = self._playback.beat_at(moment.time_s), min(length, len(free))
        start = min(max(beat - length // 2, free.start), free.stop - length)
        latest = beat if moment.span_s[1] > moment.time_s else beat - round(_EARLIEST * length)
        allowed = _common(range(beat - round(_LATEST * length), latest + 1), range(free.start, free.stop - length + 1))
        # A highlight's own frame is known to be in no fade, so a shot that starts there needs no margin.
        ways = [
            (key, first) for key in self._keys if key <= (first := min(key + self._margin, beat)) and first in allowed
        ]
        watch_from, start = min(ways, key=lambda way: abs(way[1] - start), default=(start - self._margin, start))
        return range(start, start + length), _common(
            range(watch_from, start + length + self._margin), self._playback.beats
        )

    def _take(self, watched: range, beat: int) -> Generator[None, None, Take | None]:
        try:
            if watched not in self._seen:
                self._seen[watched] = yield from self.watcher.watch(watched)
        except UndecodableError:
            return None
        return min(clear_takes(self._seen[watched]), key=lambda one: _distance(one.beats, beat), default=None)

    def _shoot(self, moment: Moment, free: range, length: int) -> Generator[None, None, Shot | None]:
        beat = self._playback.beat_at(moment.time_s)
        wanted, watched = self._place(moment, free, length)
        take = yield from self._take(watched, beat)
        if take and len(_common(take.beats, wanted)) < min(self._short, len(wanted)):
            # A transition is in the way, so look further on the other side.
            start = take.beats.start if take.beats.start > watched.start else free.start
            stop = take.beats.stop if take.beats.stop < watched.stop else free.stop
            wanted, further = self._place(moment, _common(range(start, stop), free), length)
            if wanted and _common(wanted, take.beats) != wanted:
                take = yield from self._take(further, beat)
        if not (take and len(beats := _common(take.beats, wanted)) >= self._least):
            return None
        glances = [one for one in take.glances if one.beat in beats] or take.glances
        return shot_of(Take(beats, glances), moment.region, beat=beat, rate=self._rate, aspect=self.reel.frame_aspect)

    def clip(self, moment: Moment) -> Generator[None, None, Shot | None]:
        """None if its take is too short."""
        return (yield from self._shoot(moment, self._playback.beats, min(round(_LONGEST_S * self._rate), self._most)))

    def reel_of(self, moments: Sequence[Moment]) -> Generator[None, None, list[Shot]]:
        """In order of time. No frame is in two, so a moment moves along its span if a better one has its place."""
        left = min(self._most, len(self._playback.beats))
        strong_count = sum(one.merit >= _STRONG_SHARE * max(other.merit for other in moments) for one in moments)
        count = max(min(strong_count, math.floor(left / self._rate / _USUAL_S + 0.1)), 1)
        length, shots = min(left // count, round(_LONGEST_S * self._rate)), list[Shot]()
        for moment in _best_first(moments):
            if left < self._short:
                break
            first, beat, last = map(self._playback.beat_at, (moment.span_s[0], moment.time_s, moment.span_s[1]))
            places = [
                free
                for free in _between([one.beats for one in shots], self._playback.beats)
                if len(free) >= self._short and _common(free, range(first, last + 1))
            ]
            if places:
                free = min(places, key=lambda one: _distance(one, beat))
                if shot := (yield from self._shoot(moment, free, min(length, left))):
                    shots, left = [*shots, shot], left - len(shot.beats)
        return sorted(shots, key=lambda one: one.beats.start)


def _best_first(moments: Sequence[Moment]) -> list[Moment]:
    """Each scene's best comes before any scene's second."""
    ranked = sorted(moments, key=lambda one: -one.merit)
    firsts = {one.scene: one for one in reversed(ranked)}
    return sorted(ranked, key=lambda one: one is not firsts[one.scene])
