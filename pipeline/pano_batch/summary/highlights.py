"""A source's highlights: a few regions that are salient, unlike each other, and spread over its scenes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array
from pano_batch.sphere.geometry import to_directions
from pano_batch.summary.looks import FrameLook

_SAME_SCENE = 0.985  # likeness of palettes
_MOST_SCENES = 2000
_FADED = 0.7  # of the contrast that the same picture has nearby
_FADE_FRAMES = 6
_SAME_PLACE = np.cos(np.radians(25))
_SAME_THING, _SAME_THING_IN_PLACE = 0.80, 0.45  # likeness of regions
_PLAIN_CONTRAST = 20


@dataclass(frozen=True, kw_only=True)
class Highlight:
    frame_index: int
    rank: int
    start_s: float
    end_s: float
    scene: int


@dataclass(frozen=True)
class _Sightings:
    """The regions of all usable frames, in order. Each array has a row for each."""

    frames: Array
    ranks: Array
    scenes: Array
    directions: Array
    palettes: Array
    sketches: Array
    merits: Array

    def likeness(self, one: int, others: Array | slice) -> Array:
        """Up to 1: the same colours, in the same places."""
        colours = self.palettes[others] @ self.palettes[one]
        return np.asarray(colours**8 * (0.6 + 0.4 * self.sketches[others] @ self.sketches[one]))

    def in_place(self, one: int, others: Array | slice) -> Array:
        is_near = self.directions[others] @ self.directions[one] > _SAME_PLACE
        return np.asarray(is_near & (self.scenes[others] == self.scenes[one]))

    def same_thing(self, one: int, others: Array | slice) -> Array:
        """A thing that stays where it is in a scene need look only roughly alike."""
        in_place = self.in_place(one, others)
        return np.asarray(self.likeness(one, others) > np.where(in_place, _SAME_THING_IN_PLACE, _SAME_THING))


def _is_faded(looks: Sequence[FrameLook], index: int) -> bool:
    """A dim copy of a frame nearby. A scene that is simply dark has no brighter twin."""
    look = looks[index]
    for other in looks[max(index - _FADE_FRAMES, 0) : index + _FADE_FRAMES + 1]:
        if look.contrast < _FADED * other.contrast:
            ours, theirs = look.sketch.astype(float), other.sketch.astype(float)
            if ours @ theirs > 0.8 * np.linalg.norm(ours) * np.linalg.norm(theirs):
                return True
    return False


def _scenes(looks: Sequence[FrameLook]) -> list[int]:
    """A frame belongs to the scene whose first frame it is most like, so a scene may be left and come back."""
    firsts, count, scenes = np.zeros((min(len(looks), _MOST_SCENES), len(looks[0].palette)), np.float32), 0, []
    for look in looks:
        likeness = firsts[:count] @ look.palette.astype(np.float32)
        if count == 0 or (likeness.max() < _SAME_SCENE and count < len(firsts)):
            firsts[count], count = look.palette, count + 1
            scenes.append(count - 1)
        else:
            scenes.append(int(likeness.argmax()))
    return scenes


def _sightings(looks: Sequence[FrameLook]) -> _Sightings:
    counts, regions = [len(look.regions) for look in looks], [region for look in looks for region in look.regions]
    yaws_deg, pitches_deg, saliency = np.array([(one.yaw_deg, one.pitch_deg, one.saliency) for one in regions]).T
    contrasts = np.concatenate([look.region_contrasts for look in looks])
    return _Sightings(
        frames=np.repeat([look.frame_index for look in looks], counts),
        ranks=np.concatenate([np.arange(count) for count in counts]),
        scenes=np.repeat(_scenes(looks), counts),
        directions=to_directions(yaws_deg, pitches_deg),
        palettes=np.concatenate([look.region_palettes for look in looks], dtype=np.float32),
        sketches=np.concatenate([look.region_sketches for look in looks], dtype=np.float32),
        merits=saliency * np.minimum(contrasts / _PLAIN_CONTRAST, 1) * (contrasts > 2),
    )


def _tracks(seen: _Sightings) -> Array:
    """Numbers each sighting's track. It goes on from the most alike of the same thing in the last two frames."""
    tracks = np.arange(len(seen.frames))
    for one, frame in enumerate(seen.frames):
        earlier = np.arange(*np.searchsorted(seen.frames, (frame - 2, frame)))
        if len(matches := earlier[seen.same_thing(one, earlier)]):
            tracks[one] = tracks[matches[seen.likeness(one, matches).argmax()]]
    return tracks


def choose_highlights(looks: Sequence[FrameLook], *, count: int) -> list[Highlight]:
    """Takes every frame's look, in order, and gives up to `count` highlights in order of time."""
    usable = [
        look for index, look in enumerate(looks) if look.regions and not look.is_blank and not _is_faded(looks, index)
    ]
    if not usable:
        return []
    seen = _sightings(usable)
    tracks, everything = _tracks(seen), slice(None)
    # Lasting counts, but so little that a long scene can't crowd out a short one.
    worth = seen.merits * np.minimum(np.bincount(tracks)[tracks], 4) ** 0.25
    novelty, taken = np.ones(len(worth)), np.zeros(seen.scenes.max() + 1)
    chosen: list[Highlight] = []
    while len(chosen) < count and worth.any():
        unvisited = worth * (taken[seen.scenes] == 0)
        best = int(np.argmax((unvisited if unvisited.any() else worth / (1 + taken[seen.scenes])) * novelty))
        times_s = [looks[frame].time_s for frame in seen.frames[tracks == tracks[best]]]
        frame, rank, scene = int(seen.frames[best]), int(seen.ranks[best]), int(seen.scenes[best])
        chosen.append(Highlight(frame_index=frame, rank=rank, start_s=times_s[0], end_s=times_s[-1], scene=scene))
        # Its track and its near-copies are used up. A track that has wandered on to other things keeps those.
        likeness = seen.likeness(best, everything)
        worth[seen.same_thing(best, everything) | ((tracks == tracks[best]) & (likeness > _SAME_THING_IN_PLACE))] = 0
        likeness = np.where(seen.in_place(best, everything), np.maximum(likeness, _SAME_THING), likeness)  # or reframed
        worth[best], novelty = 0, np.minimum(novelty, np.maximum(1 - likeness, 0.01))
        taken[scene] += 1
    return sorted(chosen, key=lambda one: (one.start_s, one.frame_index, one.rank))


def photo_highlights(looks: Sequence[FrameLook], *, count: int) -> list[Highlight]:
    """Its regions."""
    ranks = range(0 if looks[0].contrast < 3 else min(len(looks[0].regions), count))
    return [Highlight(frame_index=0, rank=rank, start_s=0, end_s=0, scene=0) for rank in ranks]
