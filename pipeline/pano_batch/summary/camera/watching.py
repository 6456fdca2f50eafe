"""Watching a stretch of a video: a thumbnail of every frame, and a glance at a few frames a second."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from av.video.reformatter import VideoReformatter

from pano_batch.arrays import Array, Picture
from pano_batch.media.layout import Layout
from pano_batch.media.playback import Playback
from pano_batch.media.reading import Frame, Media, frame_of
from pano_batch.pictures import MAP_WIDTH_PX, resize
from pano_batch.regions.motion import Motion, find_motions
from pano_batch.regions.observation import Observation
from pano_batch.saliency.perception import Perceiver
from pano_batch.summary.camera.glances import Glance, glance_at
from pano_batch.summary.camera.takes import Viewing
from pano_batch.summary.camera.transitions import REACH_S, THUMBNAIL_SIZE, find_transitions

_GLANCES_A_SECOND = 3
_RIG_GLANCES = 6  # apart, for telling whether the camera travels
_BLOCK_S = 20  # of video, whose thumbnails are held at a time
_SAMPLES_A_SIDE = 8  # of a thumbnail's pixel: averaging all of 4K would cost a sixth of decoding it


@dataclass(frozen=True, slots=True)
class _Noted:
    beat: int
    thumbnail: Picture
    is_lost: bool
    is_flat: bool = False  # it was glanced at, and is no panorama
    panorama: tuple[Observation, Layout] | None = None


def _motions(pictures: list[Picture]) -> list[Motion]:
    """For one take. What moves shows from one glance to the next, but a rig only once the scenery has gone by."""
    motions, stride = find_motions(pictures, range(len(pictures))), min(_RIG_GLANCES, len(pictures) // 3)
    for first in range(stride):
        spaced = pictures[first::stride]
        for index, motion in enumerate(find_motions(spaced, range(len(spaced)))):
            if motion.camera_travels:
                motions[first + index * stride] = motion
    return motions


def _glances(held: list[_Noted], take_numbers: Array, block: range) -> Iterator[Glance]:
    for _, take in groupby(held, lambda one: take_numbers[one.beat - held[0].beat]):
        seen = [(one.beat, *one.panorama) for one in take if one.panorama]
        for (beat, frame, layout), motion in zip(seen, _motions([one[1].picture for one in seen]), strict=True):
            if beat in block:
                yield glance_at(replace(frame, motion=motion), beat=beat, layout=layout)


@dataclass(frozen=True)
class Watcher:
    media: Media
    playback: Playback
    perceiver: Perceiver

    def _observe(self, frame: Frame) -> Observation:
        ((density, contents),) = self.perceiver.perceive([frame.picture], [frame.covered])
        return Observation(resize(frame.picture, width=MAP_WIDTH_PX), density, contents, frame.covered)

    def _note(self, beats: range) -> Iterator[_Noted]:
        step = max(round(self.playback.rate / _GLANCES_A_SECOND), 1)
        width, height = (_SAMPLES_A_SIDE * side for side in THUMBNAIL_SIZE)
        sampler, reformatter = VideoReformatter(), VideoReformatter()
        for beat, (time_s, decoded) in zip(beats, self.playback.play(beats), strict=True):
            sampled = sampler.reformat(decoded.frame, width, height, "rgb24", interpolation="POINT", threads=1)
            thumbnail = resize(sampled.to_ndarray(), width=THUMBNAIL_SIZE[0])
            noted = _Noted(beat, thumbnail, is_lost=time_s != self.playback.stamp(beat).time_s)
            if (beat - beats.start) % step:
                yield noted
            elif isinstance(frame := frame_of(self.media, decoded, reformatter, time_s=time_s), Frame):
                yield replace(noted, panorama=(self._observe(frame), frame.layout))
            else:
                yield replace(noted, is_flat=True)

    def watch(self, beats: range) -> Generator[None, None, Viewing]:
        """Yields after each frame."""
        rate = float(self.playback.rate)
        noting, reach, length = self._note(beats), round(REACH_S * rate), round(_BLOCK_S * rate)
        held: list[_Noted] = []  # a block's frames, and those within reach of them
        marks, glances, flat_beats = [], list[Glance](), []
        for start in beats[::length]:
            block = range(start, min(start + length, beats.stop))
            held = [one for one in held if one.beat >= start - reach]
            for noted in noting:
                held.append(noted)
                yield
                if noted.beat >= block.stop + reach:
                    break
            found = np.array(find_transitions(np.array([one.thumbnail for one in held]), rate=rate))
            marks.append(np.vstack([found, [one.is_lost for one in held]])[:, start - held[0].beat :][:, : len(block)])
            glances += _glances(held, np.cumsum(found.any(axis=0)), block)
            flat_beats += [one.beat for one in held if one.is_flat and one.beat in block]
        is_cut, is_mixed, is_lost = np.hstack(marks)
        return Viewing(beats, rate, is_cut, is_mixed, is_lost, glances, flat_beats)
