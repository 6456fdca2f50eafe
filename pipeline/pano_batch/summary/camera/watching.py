"""Watching a stretch of a video: a thumbnail of every frame, and a glance at a few frames a second."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from av.video.reformatter import VideoReformatter

from pano_batch.arrays import Array, Picture
from pano_batch.media.layout import Layout
from pano_batch.media.playback import Playback
from pano_batch.media.reading import Frame, Media, frame_of
from pano_batch.pictures import MAP_WIDTH_PX, resize
from pano_batch.regions.motion import find_motions
from pano_batch.regions.observation import Observation
from pano_batch.saliency.perception import Perceiver
from pano_batch.summary.camera.glances import Glance, glance_at
from pano_batch.summary.camera.takes import Viewing
from pano_batch.summary.camera.transitions import REACH_S, THUMBNAIL_SIZE, find_transitions

GLANCES_A_SECOND = 3
_BLOCK_S = 20  # of video, whose thumbnails are held at a time
_SAMPLES_A_SIDE = 8  # of a thumbnail's pixel: averaging all of 4K would cost a sixth of decoding it


@dataclass(frozen=True, slots=True)
class _Noted:
    beat: int
    thumbnail: Picture
    is_glanced_at: bool
    panorama: tuple[Observation, Layout] | None = None


@dataclass(frozen=True)
class Watcher:
    media: Media
    playback: Playback
    perceiver: Perceiver

    def _note(self, beats: range) -> Iterator[_Noted]:
        step, (width, height) = max(round(self.playback.rate / GLANCES_A_SECOND), 1), THUMBNAIL_SIZE
        sampler, reformatter = VideoReformatter(), VideoReformatter()
        for beat, (time_s, decoded) in zip(beats, self.playback.play(beats), strict=True):
            size = (_SAMPLES_A_SIDE * width, _SAMPLES_A_SIDE * height)
            sampled = sampler.reformat(decoded.frame, *size, "rgb24", interpolation="POINT", threads=1)
            noted = _Noted(beat, resize(sampled.to_ndarray(), width=width), (beat - beats.start) % step == 0)
            if noted.is_glanced_at and isinstance(
                frame := frame_of(self.media, decoded, reformatter, time_s=time_s), Frame
            ):
                ((density, contents),) = self.perceiver.perceive([frame.picture], [frame.covered])
                seen = Observation(resize(frame.picture, width=MAP_WIDTH_PX), density, contents, frame.covered)
                noted = replace(noted, panorama=(seen, frame.layout))
            yield noted

    def watch(self, beats: range) -> Generator[int, None, Viewing]:
        """Yields the number of frames that it has seen since it last did."""
        rate = float(self.playback.rate)
        noting, reach, block = self._note(beats), round(REACH_S * rate), round(_BLOCK_S * rate)
        marks: list[Array] = []
        held: list[_Noted] = []
        glances, flat_beats = [], []
        for start in beats[::block]:
            core = range(start, min(start + block, beats.stop))
            held = [one for one in held if one.beat >= start - reach]
            while fresh := list(
                islice(noting, min(round(rate), core.stop + reach - (held[-1].beat + 1 if held else start)))
            ):
                held += fresh
                yield len(fresh)
            found = np.array(find_transitions(np.array([one.thumbnail for one in held]), rate=rate))
            marks.append(found[:, start - held[0].beat :][:, : len(core)])
            glances += _glances(held, core)
            flat_beats += [one.beat for one in held if one.beat in core and one.is_glanced_at and not one.panorama]
        is_cut, is_mixed = np.hstack(marks)
        return Viewing(beats, rate, is_cut, is_mixed, glances, flat_beats)


def _glances(held: list[_Noted], core: range) -> list[Glance]:
    seen = [(one.beat, *one.panorama) for one in held if one.panorama]
    first = sum(beat < core.start for beat, _, _ in seen)
    wanted = range(first, first + sum(beat in core for beat, _, _ in seen))
    motions = find_motions([frame.picture for _, frame, _ in seen], wanted)
    return [
        glance_at(replace(frame, motion=motion), beat=beat, layout=layout)
        for (beat, frame, layout), motion in zip(seen[first:], motions, strict=False)
    ]
