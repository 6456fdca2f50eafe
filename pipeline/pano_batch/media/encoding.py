"""Writing an MP4 file that plays in browsers and on phones."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer
from av.video.reformatter import ColorRange

from pano_batch.arrays import Array
from pano_batch.media.colour import BT709, PLAIN_FORMAT
from pano_batch.media.sound import SAMPLE_RATE

X264_OPTIONS = {"preset": "veryfast", "crf": "21"}
_ENCODER_THREADS = 4  # fixed, since x264's output depends on it
_KEYFRAME_EVERY_S = 4
_SOUND_BITS_A_SECOND = 160_000


class Recorder:
    def __init__(self, container: OutputContainer, *, size_px: tuple[int, int], rate: Fraction, has_sound: bool):
        self._container, self._rate = container, rate
        self._video = container.add_stream("libx264", rate, dict(X264_OPTIONS))
        encoder = self._video.codec_context
        (encoder.width, encoder.height), encoder.pix_fmt = size_px, PLAIN_FORMAT
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = BT709
        encoder.color_range, encoder.gop_size = ColorRange.MPEG, round(_KEYFRAME_EVERY_S * rate)
        encoder.thread_type, encoder.thread_count = "FRAME", _ENCODER_THREADS
        self._audio = None
        if has_sound:
            self._audio = container.add_stream("aac", SAMPLE_RATE, layout="stereo", bit_rate=_SOUND_BITS_A_SECOND)
        self.frame_count = self._sample_count = 0

    @property
    def samples_due(self) -> int:
        """For the sound to last as long as the frames so far."""
        return round(self.frame_count / self._rate * SAMPLE_RATE) - self._sample_count

    def add_frame(self, frame: av.VideoFrame) -> None:
        frame.pts, frame.time_base = self.frame_count, 1 / self._rate
        self._container.mux(self._video.encode(frame))
        self.frame_count += 1

    def add_sound(self, stereo: Array) -> None:
        """Takes (samples, 2) float32."""
        assert self._audio
        block = av.AudioFrame.from_ndarray(stereo.reshape(1, -1), format="flt", layout="stereo")
        block.sample_rate, block.pts, block.time_base = SAMPLE_RATE, self._sample_count, Fraction(1, SAMPLE_RATE)
        self._container.mux(self._audio.encode(block))
        self._sample_count += len(stereo)

    def finish(self) -> None:
        self._container.mux(self._video.encode())
        if self._audio:
            self._container.mux(self._audio.encode())


@contextmanager
def open_recorder(path: Path, *, size_px: tuple[int, int], rate: Fraction, has_sound: bool) -> Iterator[Recorder]:
    # With its index first, a file plays while it is still being fetched.
    with av.open(str(path), "w", format="mp4", container_options={"movflags": "+faststart"}) as container:
        recorder = Recorder(container, size_px=size_px, rate=rate, has_sound=has_sound)
        yield recorder
        recorder.finish()
