"""A video's sound, as a camera that faces any way would hear it."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from pano_batch.arrays import Array
from pano_batch.errors import SourceError
from pano_batch.media.video import STREAMS, open_container
from pano_batch.sphere.views import View

SAMPLE_RATE = 48_000
# A *field* is (samples, 6): first-order ambisonics as AmbiX has them (W, Y, Z, X), then a left and a right that
# don't turn with the camera.
_FIELD_CHANNELS = 6
_AMBISONIC_COUNTS = (4, 9, 16)  # files call these quad and the like, but in 360° video they are no loudspeakers
_MICROPHONE_DEG = 60  # to either side of the view, each a cardioid
_BARE_FORMATS = ("aac", "mp3")  # as streaming sites send sound that has no container
_RUN_UP_S = 0.5  # a decoder needs some sound before the first that it gets right
_JITTER_SAMPLES = SAMPLE_RATE // 60  # a block that is no further from where the last one ended follows it directly
_SAME_CLOCK_S = 1  # two files whose clocks start further apart count from their own starts


def _is_ambisonic(layout: av.AudioLayout) -> bool:
    return layout.nb_channels in _AMBISONIC_COUNTS or layout.name.startswith("ambisonic")


def _resampler(frame: av.AudioFrame) -> av.AudioResampler:
    return av.AudioResampler("flt", frame.layout if _is_ambisonic(frame.layout) else "stereo", SAMPLE_RATE)


def _to_field(frame: av.AudioFrame) -> Array:
    channels = frame.to_ndarray().reshape(frame.samples, -1)
    field, count = np.zeros((frame.samples, _FIELD_CHANNELS), np.float32), channels.shape[1]
    if count >= 4:
        field[:, :4] = channels[:, :4]
    if count - math.isqrt(count - 2) ** 2 == 2:  # alone, or after the channels of a whole order
        field[:, 4:] = channels[:, -2:]
    return field


def _microphones(view: View) -> Array:
    """(6, 2): from a field to stereo. AmbiX has X ahead, Y to the left and Z up."""
    side, ahead = math.sin(math.radians(_MICROPHONE_DEG)), math.cos(math.radians(_MICROPHONE_DEG))
    right, up, forward = view.camera @ np.array([[-side, side], [0, 0], [ahead, ahead]])
    return np.vstack([np.array([np.ones(2), -right, up, forward]) / 2, np.eye(2)]).astype(np.float32)


def to_stereo(field: Array, before: View, after: View) -> Array:
    """(samples, 2), for a camera that turns meanwhile."""
    share = np.linspace(0, 1, len(field), endpoint=False, dtype=np.float32)[:, None]
    return np.asarray((field @ _microphones(before) * (1 - share) + field @ _microphones(after) * share).clip(-1, 1))


class Soundtrack:
    """Where the file has no sound, or none that can be decoded, it gives silence."""

    def __init__(self, container: InputContainer, track: AudioStream, *, offset_s: float):
        self._container, self._track, self._offset_s = container, track, offset_s
        self._blocks: Iterator[tuple[int, Array]] = iter(())
        self._next_sample: float = math.inf
        self._waiting: tuple[float, Array] | None = None  # a block that is not used up, after its first sample's number

    def _decode(self) -> Iterator[av.AudioFrame]:
        with suppress(av.InvalidDataError, av.EOFError):
            for packet in self._container.demux(self._track):
                with suppress(av.FFmpegError):
                    yield from packet.decode()

    def _fields(self) -> Iterator[tuple[int, Array]]:
        """Each after its first sample's number."""
        resampler, form, end = None, None, -math.inf
        for frame in self._decode():
            if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)) or not resampler:
                resampler = _resampler(frame)
            for block in resampler.resample(frame):
                stated = end if block.time is None else round((block.time - self._offset_s) * SAMPLE_RATE)
                start = end if abs(stated - end) <= _JITTER_SAMPLES else stated
                if math.isfinite(start):
                    end = start + block.samples
                    yield int(start), _to_field(block)

    def _seek(self, clock_s: float, position: int) -> None:
        with suppress(av.FFmpegError):  # it then reads on from where it is
            if self._container.format.name in STREAMS and position >= 0:
                self._container.seek(position, unsupported_byte_offset=True)
            else:
                self._container.seek(round((clock_s + self._offset_s - _RUN_UP_S) * av.time_base))
        self._blocks, self._waiting = self._fields(), None

    def read(self, clock_s: float, count: int, *, position: int) -> Array:
        """A field from that time of the video's clock on. `position` is that of the keyframe before it, in bytes."""
        if abs(clock_s * SAMPLE_RATE - self._next_sample) > _JITTER_SAMPLES:
            self._seek(clock_s, position)
            self._next_sample = round(clock_s * SAMPLE_RATE)
        first, field = int(self._next_sample), np.zeros((count, _FIELD_CHANNELS), np.float32)
        while found := self._waiting or next(self._blocks, None):
            start, block = int(found[0]) - first, found[1]
            part = block[max(-start, 0) : max(count - start, 0)]
            field[max(start, 0) :][: len(part)] = part
            self._waiting = found if start + len(block) > count else None
            if self._waiting:
                break
        self._next_sample += count
        return field


def _best_track(container: InputContainer) -> AudioStream | None:
    """Some cameras record ambisonics beside plain stereo."""
    tracks = [track for track in container.streams.audio if track.codec_context]
    if container.streams.audio and not tracks:
        raise SourceError("its sound is in a codec that can't be decoded")
    best = container.streams.best("audio")
    return max(tracks, key=lambda track: (_is_ambisonic(track.cctx.layout), track is best), default=None)


@contextmanager
def open_soundtrack(video: Path, apart: Path | None) -> Iterator[Soundtrack | None]:
    """None for a silent video. Its sound may have been downloaded `apart`."""
    with ExitStack() as stack:
        container, offset_s = stack.enter_context(open_container(str(video.absolute()))), 0.0
        if apart:
            start = container.start_time or 0
            try:
                container = stack.enter_context(open_container(str(apart), *_BARE_FORMATS))
            except av.FFmpegError as error:
                raise SourceError(f"its sound can't be decoded ({error.strerror})") from None
            later_s = ((container.start_time or 0) - start) / av.time_base
            offset_s = later_s if abs(later_s) > _SAME_CLOCK_S else 0
        track = _best_track(container)
        yield Soundtrack(container, track, offset_s=offset_s) if track else None
