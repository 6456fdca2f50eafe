"""Decoding only the packets that the wanted frames need."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from pano_batch.errors import SourceError
from pano_batch.media.timing import Stamp, by_keyframe

# A file that is really a playlist must not make FFmpeg open other files or the network.
_FORMATS = "mov,matroska,mpegts,mpeg,avi,flv,ogg,asf,mxf"
_SEEK_MARGINS_S = (0, 2, 30)  # some containers can only seek to about a time
STREAMS = ("mpegts", "mpeg")  # their clocks may jump, and they can be entered at any byte
LONGEST_GAP_S = 10  # in those, a longer one is a jump of the clock, as FFmpeg takes it
_WITHOUT_DISPLAY_TIMES = ("avi", "asf")  # they say only in which order to decode
_PLACEHOLDER_BYTES = 16  # XviD packs two frames in one packet, and sends an empty one, marked alike, after it

type Packet = av.Packet[VideoStream]


def open_container(name: str, *more_formats: str) -> InputContainer:
    options = {"format_whitelist": ",".join([_FORMATS, *more_formats]), "fflags": "+genpts"}
    return av.open(name, container_options=options)


def video_tracks(container: InputContainer) -> list[VideoStream]:
    """Largest first, without cover pictures."""
    tracks = [track for track in container.streams.video if not track.disposition & Disposition.attached_pic]
    return sorted(
        (track for track in tracks if track.codec_context), key=lambda track: -track.cctx.width * track.cctx.height
    )


class VideoFile:
    """Lends out open readers, one to a thread, and keeps them: opening one costs as much as decoding a frame."""

    def __init__(self, path: Path, *, track_number: int = 0, decoder_threads: int = 1):
        self.path, self._track_number, self._decoder_threads = path, track_number, decoder_threads
        self._idle: list[InputContainer] = []

    @contextmanager
    def reader(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        try:
            try:
                container = self._idle.pop()
            except IndexError:
                container = open_container(str(self.path.absolute()))
            try:
                if not (tracks := video_tracks(container)[self._track_number :]):
                    raise SourceError("it has no video track that can be decoded")
                if not (decoder := tracks[0].codec_context).is_open:
                    decoder.thread_type = "FRAME"  # which holds frames back, and so would upset a count of them
                    decoder.thread_count = 1 if goes_by_order(container, tracks[0]) else self._decoder_threads
                yield container, tracks[0]
            finally:
                self._idle.append(container)
        except av.FFmpegError as error:
            raise SourceError(f"not a video or photo that can be decoded ({error.strerror})") from None

    def with_threads(self, count: int) -> VideoFile:
        """Another, whose decoders have that many."""
        return VideoFile(self.path, track_number=self._track_number, decoder_threads=count)

    def frames(self, stamps: Iterable[Stamp]) -> Generator[Decoded | None]:
        """The frame of each stamp, in order; None for one that can't be decoded."""
        with self.reader() as (container, track):
            yield from _decode_frames(container, track, stamps)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def goes_by_order(container: InputContainer, track: VideoStream) -> bool:
    """Whether FFmpeg can only guess the packets' display times. A frame is then known by when the decoder gives it."""
    decoder = track.codec_context
    is_xvid = decoder.name == "mpeg4" and re.search(rb"XviD|DivX", decoder.extradata or b"")  # in any container
    return decoder.has_b_frames and bool(is_xvid or container.format.name in _WITHOUT_DISPLAY_TIMES)


def _is_guessed_wrongly(packet: Packet) -> bool:
    """FFmpeg guesses a missing pts from the next packet, which may lie beyond a jump of the clock."""
    if packet.pts is None or packet.dts is None:
        return False
    return not 0 <= (packet.pts - packet.dts) * (packet.time_base or 0) <= LONGEST_GAP_S


def read_packets(container: InputContainer, track: VideoStream) -> Iterator[Packet]:
    """Up to the end of the file, or to damage that FFmpeg can't get past."""
    by_order, is_stream = goes_by_order(container, track), container.format.name in STREAMS
    with suppress(av.InvalidDataError, av.EOFError):
        for packet in container.demux(track):
            if by_order:
                packet.pts = packet.pts if packet.dts is None else packet.dts
                packet.is_keyframe = packet.is_keyframe and packet.size > _PLACEHOLDER_BYTES
            elif is_stream and _is_guessed_wrongly(packet):
                packet.pts = (packet.dts or 0) + (packet.duration or 0)
            if packet.size:
                yield packet


def _ways_in(container: InputContainer, track: VideoStream, stamp: Stamp) -> Iterator[Iterator[Packet]]:
    """The packets from before the stamp's keyframe; and from further back, each time that it is asked again."""
    if container.format.name in STREAMS and stamp.key_position >= 0:
        container.seek(stamp.key_position, unsupported_byte_offset=True)
        yield read_packets(container, track)
    for margin_s in _SEEK_MARGINS_S:
        with suppress(av.FFmpegError):
            container.seek(stamp.key_pts - int(margin_s / (track.time_base or 1)), stream=track)
            yield read_packets(container, track)
    with open_container(container.name) as fresh:  # where a clock starts again, seeking finds only one of the parts
        yield read_packets(fresh, fresh.streams.video[container.streams.video.index(track)])


def _packets_from(container: InputContainer, track: VideoStream, stamp: Stamp) -> Iterator[Packet]:
    """From its keyframe on; none if that can't be found."""
    for packets in _ways_in(container, track, stamp):
        for packet in packets:
            position = stamp.key_position if packet.pos is None else packet.pos
            if packet.is_keyframe and packet.pts == stamp.key_pts and position == stamp.key_position:
                yield packet
                yield from packets
                return
            if packet.is_keyframe and position > stamp.key_position:
                break


@dataclass(frozen=True)
class Decoded:
    frame: av.VideoFrame
    follows_damage: bool  # it is built on a packet that couldn't be decoded, so it may show smears


def _decode_run(container: InputContainer, track: VideoStream, stamps: list[Stamp]) -> Iterator[tuple[int, Decoded]]:
    """The frames that come from decoding these, which share a keyframe, each with its pts."""
    decoder, unsent, is_damaged = track.codec_context, {stamp.pts for stamp in stamps}, False
    delay = decoder.reorder_depth if goes_by_order(container, track) else 0
    sent: list[int] = []
    decoder.flush_buffers()
    for packet in _packets_from(container, track, stamps[0]):
        # dav1d reads this only once, and in HEVC other frames may need the skipped ones.
        if decoder.name == "h264" and not delay:
            decoder.skip_frame = "DEFAULT" if packet.pts in unsent else "NONREF"
        sent.append(packet.pts or 0)
        shown_pts = sent[max(len(sent) - 1 - delay, 0)]
        try:
            frames = decoder.decode(packet)
        except MemoryError:  # FFmpeg's is no damage
            raise
        except av.FFmpegError:
            if len(sent) == 1:  # without its keyframe, nothing of the run can be trusted
                return
            frames, is_damaged = [], True
        yield from ((shown_pts if delay else frame.pts or 0, Decoded(frame, is_damaged)) for frame in frames)
        if len(sent) > delay:
            unsent.discard(shown_pts)
        if not unsent:
            break
    with suppress(av.FFmpegError):
        rest = decoder.decode(None)
        times = sent[-delay:] if delay else [frame.pts or 0 for frame in rest]
        yield from zip(times, (Decoded(frame, is_damaged) for frame in rest), strict=False)


def _decode_frames(container: InputContainer, track: VideoStream, stamps: Iterable[Stamp]) -> Iterator[Decoded | None]:
    for run in by_keyframe(stamps):
        places, given = {stamp.pts: place for place, stamp in enumerate(run)}, 0
        for pts, decoded in _decode_run(container, track, run):
            if (place := places.get(pts, -1)) >= given:
                yield from [None] * (place - given)
                yield decoded
                given = place + 1
        yield from [None] * (len(run) - given)
