"""A source's highlights: its best regions, each thing once or twice, shared among its scenes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array
from pano_batch.sphere.geometry import to_directions
from pano_batch.summary.looks import BLANK_CONTRAST, FrameLook
from pano_batch.summary.scenes import number_scenes, number_shots, steadiness, usable_looks

_SAME_THING = 0.8  # a likeness
_IN_PLACE_BONUS = 0.25  # a thing that stays where it is need look only roughly alike
_IN_PLACE_DEG = (40, 15)  # where that bonus starts, and where it is whole
_UNLIKE, _TWIN = 0.7, 0.95  # between these, a region comes to repeat a highlight
_AGAIN_NOVELTY = 0.85  # the most for a highlight's own subject, at another moment
_LOOKALIKE_NOVELTY = 0.75  # the least for another thing of the same sort
_TRACK_GAP_FRAMES = 2
_MOST_A_SUBJECT = 2
_LASTING_FRAMES, _FLEETING_SHARE = 3, 0.15  # a region that is seen only once loses this much: it may be a mistake
_LEAST_SHARE = 0.5  # of the best merit in its scene, which a highlight must have
_LEAST_MERITS = (0.15, 0.36)  # but never less than the first, unless nothing has more; and the second is always enough


@dataclass(frozen=True, kw_only=True)
class Highlight:
    frame_index: int
    rank: int
    start_s: float
    end_s: float
    scene: int


@dataclass(frozen=True)
class _Regions:
    """Those of all usable frames, in order. Each array has a row for each."""

    frames: Array
    ranks: Array
    scenes: Array
    shots: Array
    directions: Array
    features: Array
    worth: Array
    sharpness: Array
    steadiness: Array
    has_subject: Array

    def likeness(self, one: int, others: slice = slice(None)) -> Array:
        """The cosine between their features, and a bonus for lying in the same direction."""
        nearness = self.directions[others] @ self.directions[one]
        in_place = np.interp(nearness, np.cos(np.radians(_IN_PLACE_DEG)), (0, _IN_PLACE_BONUS))
        return np.asarray(self.features[others] @ self.features[one] + in_place)

    def same_thing(self, one: int) -> Array:
        """A thing is in a frame only once, so of two musicians who look alike, one is another."""
        likeness = self.likeness(one)
        most_in_frame = np.maximum.reduceat(likeness, np.flatnonzero(self.ranks == 0))[np.cumsum(self.ranks == 0) - 1]
        return np.asarray((likeness > _SAME_THING) & (likeness == most_in_frame))


def _gather(looks: Sequence[FrameLook]) -> _Regions:
    counts, regions = [len(look.regions) for look in looks], [region for look in looks for region in look.regions]
    yaws_deg, pitches_deg, worth = np.array([(one.yaw_deg, one.pitch_deg, one.worth) for one in regions]).T
    return _Regions(
        frames=np.repeat([look.frame_index for look in looks], counts),
        ranks=np.concatenate([np.arange(count) for count in counts]),
        scenes=np.repeat(number_scenes(looks), counts),
        shots=np.repeat(number_shots(looks), counts),
        directions=to_directions(yaws_deg, pitches_deg),
        features=np.concatenate([look.region_features for look in looks], dtype=np.float32),
        worth=worth,
        sharpness=np.concatenate([look.region_sharpness for look in looks]),
        steadiness=np.repeat(steadiness(looks), counts),
        has_subject=np.array([one.subject is not None for one in regions]),
    )


def _tracks(seen: _Regions) -> Array:
    """Numbers each region's track: the views of one thing, from frame to frame of a shot."""
    tracks = np.arange(len(seen.frames))
    for one, frame in enumerate(seen.frames):
        start, end = np.searchsorted(seen.frames, (frame - _TRACK_GAP_FRAMES, frame))
        likeness = seen.likeness(one, slice(start, end)) * (seen.shots[start:end] == seen.shots[one])
        for taken in tracks[end:one]:
            likeness[tracks[start:end] == taken] = 0
        if likeness.max(initial=0) > _SAME_THING:
            tracks[one] = tracks[start + likeness.argmax()]
    return tracks


def _greatest(values: Array, groups: Array) -> Array:
    """For each value, the greatest in its group."""
    greatest = np.full(groups.max() + 1, 1e-9)
    np.maximum.at(greatest, groups, values)
    return np.asarray(greatest[groups])


def _merits(seen: _Regions, tracks: Array) -> Array:
    """A region's worth, less for being blurrier than the rest of its track, or fleeting."""
    sharpness = np.sqrt(seen.sharpness / _greatest(seen.sharpness, tracks)) * seen.steadiness
    lengths = np.bincount(tracks)[tracks]
    fleeting = np.interp(lengths, (1, min(_LASTING_FRAMES, int(lengths.max()))), (1, 0), left=0) * (lengths.max() > 1)
    return np.asarray(seen.worth * sharpness * (1 - _FLEETING_SHARE * fleeting))


def _quotas(seen: _Regions, count: int) -> Array:
    """The most for each scene: its share by length and by the worth of its frames, rounded up."""
    weights = np.bincount(seen.scenes, seen.worth * (seen.ranks == 0)) + 1e-9
    return np.asarray(np.ceil(count * weights / weights.sum()))


def choose_highlights(looks: Sequence[FrameLook], *, count: int) -> list[Highlight]:
    """Takes every frame's look, in order, and gives up to `count` highlights in the order of their pictures."""
    if not (usable := usable_looks(looks)):
        return []
    seen = _gather(usable)
    tracks = _tracks(seen)
    merits, quotas = _merits(seen, tracks), _quotas(seen, count)
    least = np.clip(_LEAST_SHARE * _greatest(merits, seen.scenes), *_LEAST_MERITS).clip(max=merits.max())
    novelty, shown, taken = np.ones(len(merits)), np.zeros(len(merits)), np.zeros(len(quotas))
    chosen: list[Highlight] = []
    while len(chosen) < count:
        offers = merits * novelty
        is_open = (offers >= least) & (taken < quotas)[seen.scenes]
        is_open &= shown < np.where(seen.has_subject, _MOST_A_SUBJECT, 1)
        if not is_open.any():
            break
        in_new_scene = is_open & (taken == 0)[seen.scenes]
        best = int(np.where(in_new_scene if in_new_scene.any() else is_open, offers, -1).argmax())
        frames = seen.frames[tracks == tracks[best]]
        start_s, end_s, scene = looks[frames[0]].time_s, looks[frames[-1]].time_s, int(seen.scenes[best])
        chosen.append(
            Highlight(
                frame_index=int(seen.frames[best]),
                rank=int(seen.ranks[best]),
                start_s=start_s,
                end_s=end_s,
                scene=scene,
            )
        )
        taken[scene] += 1
        is_same = seen.same_thing(best)
        shown += is_same | ((tracks == tracks[best]) & seen.has_subject)
        shown[best] = np.inf
        repeat = np.interp(seen.likeness(best), (_UNLIKE, _TWIN), (0, 1))
        novelty = np.minimum(
            novelty, np.where(is_same, _AGAIN_NOVELTY * (1 - repeat), 1 - (1 - _LOOKALIKE_NOVELTY) * repeat)
        )
    return sorted(chosen, key=lambda one: (one.frame_index, one.rank))


def photo_highlights(look: FrameLook, *, count: int, keep_all: bool) -> list[Highlight]:
    """Its regions, without those that would be too weak for a video's highlights."""
    worth = np.array([one.worth for one in look.regions] if look.contrast >= BLANK_CONTRAST else [], float)
    least = 0 if keep_all else min(_LEAST_MERITS[0], _LEAST_SHARE * worth.max(initial=0))
    ranks = np.flatnonzero(worth >= least)[:count].tolist()
    return [Highlight(frame_index=0, rank=rank, start_s=0, end_s=0, scene=0) for rank in ranks]
