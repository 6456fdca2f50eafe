"""Decoding only the packets that the wanted frames need."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from pano_batch.errors import SourceError
from pano_batch.media.timing import Stamp

# A file that is really a playlist must not make FFmpeg open other files or the network.
_OPTIONS = {"format_whitelist": "mov,matroska,mpegts,mpeg,avi,flv,ogg,asf,mxf", "fflags": "+genpts"}
_REORDERED_FRAMES = 32  # H.264 and HEVC allow 16
_SEEK_MARGINS_S = (0, 2, 30, 1e6)  # some containers can only seek to about a time


def video_tracks(container: InputContainer) -> list[VideoStream]:
    """Largest first, without cover pictures."""
    tracks = [track for track in container.streams.video if not track.disposition & Disposition.attached_pic]
    return sorted((track for track in tracks if track.codec_context), key=lambda track: -track.width * track.height)


class VideoFile:
    """Lends out open readers, one to a thread, and keeps them: opening one costs as much as decoding a frame."""

    def __init__(self, path: Path):
        self.path = path
        self._idle: list[InputContainer] = []

    @contextmanager
    def reader(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        try:
            try:
                container = self._idle.pop()
            except IndexError:
                container = av.open(str(self.path.absolute()), container_options=_OPTIONS, metadata_errors="replace")
            try:
                if not (tracks := video_tracks(container)):
                    raise SourceError("it has no video track that can be decoded")
                if not tracks[0].codec_context.is_open:
                    tracks[0].codec_context.thread_count = 1
                yield container, tracks[0]
            finally:
                self._idle.append(container)
        except av.FFmpegError as error:
            raise SourceError(f"not a video or photo that can be decoded ({error.strerror})") from None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def duration_s(container: InputContainer, track: VideoStream) -> float | None:
    """What the file claims for this track."""
    if track.duration and track.time_base:
        return float(track.duration * track.time_base)
    if clock := track.metadata.get("DURATION"):
        end_s = sum(float(part) * 60**power for power, part in enumerate(reversed(clock.split(":"))))
        return float(end_s - (container.start_time or 0) / av.time_base)
    if container.duration and len(container.streams) == 1:
        return (container.duration - (container.start_time or 0)) / av.time_base
    return None


def read_stamps(container: InputContainer, track: VideoStream) -> Iterator[Stamp]:
    """Every frame of a fresh reader, in order of time and undecoded. Times count from the start, as in a player."""
    tick_s, origin_s = float(track.time_base or 0), (container.start_time or 0) / av.time_base
    pending: list[tuple[int, int]] = []
    keys: list[int] = []
    end_s = 0.0

    def earliest() -> Stamp:
        pts, key_pts = heapq.heappop(pending)
        return Stamp(max(round(pts * tick_s - origin_s, 6), 0.0), pts, key_pts)

    for packet in container.demux(track):
        if packet.pts is None or not packet.size:
            continue
        if packet.is_keyframe:
            keys = [*keys[-1:], packet.pts]
        # In an open group of pictures, frames that are shown before their keyframe need the previous one too.
        needed = [key for key in keys if key <= packet.pts]
        if needed and not packet.is_discard:
            heapq.heappush(pending, (packet.pts, needed[-1]))
        end_s = max(end_s, (packet.pts + (packet.duration or 0)) * tick_s - origin_s)
        if len(pending) > _REORDERED_FRAMES:
            yield earliest()
    claimed_s = duration_s(container, track)
    if claimed_s and end_s < 0.95 * claimed_s - 1:
        raise SourceError(f"the file is cut short: it holds {end_s:.1f} s of {claimed_s:.1f} s")
    while pending:
        yield earliest()


def _packets_from(container: InputContainer, track: VideoStream, key_pts: int) -> Iterator["av.Packet[VideoStream]"]:
    for margin_s in _SEEK_MARGINS_S:
        container.seek(key_pts - int(margin_s / (track.time_base or 1)), stream=track)
        packets = container.demux(track)
        for packet in packets:
            if packet.is_keyframe and packet.pts == key_pts:
                yield packet
                yield from (later for later in packets if later.size)
                return
            if packet.is_keyframe and (packet.pts or 0) > key_pts:
                break


def _decode_run(container: InputContainer, track: VideoStream, stamps: list[Stamp]) -> Iterator[av.VideoFrame]:
    decoder, unsent = track.codec_context, {stamp.pts for stamp in stamps}
    decoder.flush_buffers()
    for packet in _packets_from(container, track, stamps[0].key_pts):
        if decoder.name == "h264":  # dav1d reads this only once, and in HEVC other frames may need the skipped ones
            decoder.skip_frame = "DEFAULT" if packet.pts in unsent else "NONREF"
        yield from decoder.decode(packet)
        unsent.discard(packet.pts or 0)
        if not unsent:
            break
    yield from decoder.decode(None)


def decode_frames(container: InputContainer, track: VideoStream, stamps: Sequence[Stamp]) -> Iterator[av.VideoFrame]:
    """The frame of each stamp, in order."""
    for _, group in groupby(stamps, lambda stamp: stamp.key_pts):
        wanted = list(group)
        for frame in _decode_run(container, track, wanted.copy()):
            if wanted and frame.pts == wanted[0].pts:
                wanted.pop(0)
                yield frame
        if wanted:
            raise SourceError(f"the frame at {wanted[0].time_s:.2f} s can't be decoded: the file is damaged")
