"""When each frame of a video is shown, from its packets alone."""

import heapq
import math
from collections.abc import Iterator

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from pano_batch.media.losses import Gap
from pano_batch.media.timing import Stamp
from pano_batch.media.video import LONGEST_GAP_S, STREAMS, Packet, goes_by_order, read_packets

_REORDERED_FRAMES = 32  # H.264 and HEVC allow 16
_REORDERED_BY_XVID = 8  # frames; those that follow a keyframe in the file may be shown before it
_LEAST_SHARE_HELD, _SLACK_S = 0.95, 1  # of the length that a file claims, for it to count as whole


def _claimed_duration_s(container: InputContainer, track: VideoStream) -> float | None:
    if track.duration and track.time_base:
        return float(track.duration * track.time_base)
    if clock := track.metadata.get("DURATION"):
        end_s = sum(float(part) * 60**power for power, part in enumerate(reversed(clock.split(":"))))
        return float(end_s - (container.start_time or 0) / av.time_base)
    if container.duration and len(container.streams) == 1:
        return (container.duration - (container.start_time or 0)) / av.time_base
    return None


class Timeline:
    """Every frame of a fresh reader, in order of time and undecoded. Times count from the start, as in a player."""

    def __init__(self, container: InputContainer, track: VideoStream):
        self._container, self._track = container, track
        self._tick_s = float(track.time_base or 0)
        self._origin_s = (container.start_time or 0) / av.time_base
        self._end_s = 0.0
        # These two are final once all the frames have been gone through.
        self.duration_s = _claimed_duration_s(container, track)
        self.gaps: list[Gap] = []

    def _jumps(self, earlier: Packet, later: Packet) -> bool:
        # Where an edit list cuts, the clock goes back for frames that are decoded but not shown.
        if earlier.dts is None or later.dts is None or earlier.is_discard or later.is_discard:
            return False
        step_s = (later.dts - earlier.dts) * self._tick_s
        gap_s = step_s - (earlier.duration or 0) * self._tick_s
        is_stream = self._container.format.name in STREAMS
        return step_s < (0 if is_stream else -_SLACK_S) or (is_stream and gap_s > LONGEST_GAP_S)

    def _note_no_keyframe(self, start_s: float, end_s: float) -> None:
        if end_s - start_s > _SLACK_S:
            self.gaps.append(Gap(start_s, end_s, "there is no keyframe to start from"))

    def __iter__(self) -> Iterator[Stamp]:
        lead_frames = _REORDERED_BY_XVID if goes_by_order(self._container, self._track) else 0
        pending: list[tuple[int, int, int]] = []
        keys: list[tuple[int, int]] = []  # the pts and position of the last few
        previous, position, since_s, has_jumped = None, -1, 0.0, False

        def earliest() -> Stamp:
            pts, key_pts, key_position = heapq.heappop(pending)
            return Stamp(max(round(pts * self._tick_s - self._origin_s, 6), 0.0), pts, key_pts, key_position)

        for packet in read_packets(self._container, self._track):
            position = position if packet.pos is None else packet.pos
            if packet.pts is None:
                continue
            if packet.is_discard and keys and not self._track.frames:  # FFmpeg mixes up such fragments of an MP4
                self.gaps.append(Gap(self._end_s, math.inf, "its clock starts again, which FFmpeg can't follow"))
                break
            if not previous:
                since_s = packet.pts * self._tick_s - self._origin_s
            elif self._jumps(previous, packet):  # what follows carries on from where that part ended
                since_s = self._end_s
                yield from (earliest() for _ in range(len(pending)))
                self._origin_s, keys, has_jumped = packet.pts * self._tick_s - self._end_s, [], True
            previous = packet
            if packet.is_keyframe:
                if not keys:
                    self._note_no_keyframe(since_s, packet.pts * self._tick_s - self._origin_s)
                keys = [*keys[-1 - lead_frames :], (packet.pts, position)]
            # In an open group of pictures, frames that are shown before their keyframe need the previous one too.
            needed = [key for key in keys if key[0] + lead_frames * (packet.duration or 1) <= packet.pts]
            if lead_frames and not needed:  # the file's first frames
                needed = keys[:1]
            if needed and not packet.is_discard:
                heapq.heappush(pending, (packet.pts, *needed[-1]))
            self._end_s = max(self._end_s, (packet.pts + (packet.duration or 0)) * self._tick_s - self._origin_s)
            if len(pending) > _REORDERED_FRAMES:
                yield earliest()
        if previous and not keys:
            self._note_no_keyframe(since_s, self._end_s)
        if has_jumped:
            self.duration_s = round(self._end_s, 6)
        elif self.duration_s and self._end_s < _LEAST_SHARE_HELD * self.duration_s - _SLACK_S:
            self.gaps.append(Gap(self._end_s, self.duration_s, "the file is cut short"))
        yield from (earliest() for _ in range(len(pending)))
