"""A video or photo file as upright mono equirectangular frames."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from av.video.reformatter import VideoReformatter

from pano_batch.arrays import Picture
from pano_batch.errors import SourceError
from pano_batch.limits import Limits
from pano_batch.media.colour import to_picture
from pano_batch.media.detection import LayoutError, decide_layout
from pano_batch.media.evidence import to_grey
from pano_batch.media.layout import Layout, Tags
from pano_batch.media.photo import read_photo
from pano_batch.media.tags import video_tags
from pano_batch.media.timing import Stamp, choose_frames
from pano_batch.media.unwrap import Unwrapping, plan_unwrapping, unwrap
from pano_batch.media.video import VideoFile, decode_frames, duration_s, read_stamps, video_tracks
from pano_batch.pictures import resize
from pano_batch.settings import Hints, Sampling

_FIRST_LOOK, _SECOND_LOOK = 3, 8  # frames
_RAW_FISHEYE_SUFFIXES = (".insv", ".insp", ".osv")

_Judge: TypeAlias = Callable[[Iterable[Picture], Tags], Layout]


@dataclass(frozen=True)
class Media:
    video: VideoFile | None  # None for a photo
    duration_s: float | None
    stamps: list[Stamp]  # of the frames to keep
    unwrapping: Unwrapping
    decoded: dict[Stamp, Picture]  # those that were decoded to find the layout; each is handed on once


def _spread(stamps: Sequence[Stamp], count: int) -> list[Stamp]:
    return [stamps[index] for index in sorted({int((slot + 0.5) * len(stamps) / count) for slot in range(count)})]


def _pictures(video: VideoFile | None, stamps: Sequence[Stamp]) -> Generator[Picture]:
    if video and stamps:
        reformatter = VideoReformatter()
        with video.reader() as (container, track):
            yield from (to_picture(frame, reformatter) for frame in decode_frames(container, track, stamps))


def _refuse_raw(path: Path, track_sizes: Sequence[tuple[int, int]]) -> None:
    suffix = path.suffix.lower()
    has_twin_tracks = len(track_sizes) > 1 and track_sizes[0] == track_sizes[1]
    if suffix == ".360" or (has_twin_tracks and track_sizes[0][0] > 2.5 * track_sizes[0][1]):
        raise LayoutError("eac", reason="raw GoPro .360, in two tracks: export it as equirectangular from GoPro Player")
    if suffix in _RAW_FISHEYE_SUFFIXES or (has_twin_tracks and track_sizes[0][0] == track_sizes[0][1]):
        raise LayoutError("dual_fisheye")


def _choose(video: VideoFile, sampling: Sampling, hints: Hints) -> list[Stamp]:
    with video.reader() as (container, track):
        clip = {"start_s": hints.start_s or 0, "end_s": hints.end_s or math.inf}
        if stamps := list(choose_frames(read_stamps(container, track), sampling, **clip)):
            return stamps
    raise SourceError(f"it has no frames {'within the clip' if hints.start_s or hints.end_s else 'with timestamps'}")


def _open_video(video: VideoFile, sampling: Sampling, hints: Hints, limits: Limits, judge: _Judge) -> Media:
    with video.reader() as (container, track):
        limits.check_frame(track.width, track.height)
        if not hints.projection:
            _refuse_raw(video.path, [(other.width, other.height) for other in video_tracks(container)])
        length_s = duration_s(container, track)
    stamps, decoded, reformatter = _choose(video, sampling, hints), {}, VideoReformatter()
    with video.reader() as (container, track):
        first_look = _spread(stamps, _FIRST_LOOK)
        for stamp, frame in zip(first_look, decode_frames(container, track, first_look), strict=True):
            decoded[stamp] = to_picture(frame, reformatter)
        tags = video_tags(video.path, frame)
    try:
        layout = judge(decoded.values(), tags)
    except LayoutError:  # those few may have been titles, or black
        video.close()
        span_s = stamps[-1].time_s - stamps[0].time_s + min(sampling.every_s, length_s or sampling.every_s)
        layout = judge(
            _pictures(video, _choose(video, Sampling(every_s=max(span_s / _SECOND_LOOK, 0.001)), hints)), tags
        )
    plan = plan_unwrapping(layout, frame_size=decoded[stamp].shape[1::-1], max_width_px=sampling.max_width_px)
    return Media(video, length_s, stamps, plan, decoded)


@contextmanager
def open_media(
    path: Path,
    sampling: Sampling = Sampling(),
    hints: Hints = Hints(),
    limits: Limits = Limits(),
    *,
    noted: Tags | None = None,
) -> Iterator[Media]:
    """Finds the layout and chooses the frames. `noted` is what the site said of the downloaded format."""

    def judge(pictures: Iterable[Picture], tags: Tags) -> Layout:
        if noted and not tags.projection:
            tags = replace(tags, origin=noted.origin, projection=noted.projection, stereo=tags.stereo or noted.stereo)
        return decide_layout(to_grey(pictures), tags, projection=hints.projection, stereo=hints.stereo)

    if photo := read_photo(path, limits):
        if not hints.projection:
            _refuse_raw(path, [])
        (picture, tags), stamp = photo, Stamp(0.0, 0, 0)
        plan = plan_unwrapping(
            judge([picture], tags), frame_size=picture.shape[1::-1], max_width_px=sampling.max_width_px
        )
        yield Media(None, None, [stamp], plan, {stamp: picture})
    else:
        with closing(VideoFile(path)) as video:
            yield _open_video(video, sampling, hints, limits, judge)


def read_frames(media: Media, stamps: Sequence[Stamp]) -> Generator[Picture]:
    """The unwrapped frame of each of some of the media's stamps. Threads may each read a part."""
    width, height = media.unwrapping.frame_size
    with closing(_pictures(media.video, [stamp for stamp in stamps if stamp not in media.decoded])) as fresh:
        for stamp in stamps:
            picture = media.decoded.pop(stamp) if stamp in media.decoded else next(fresh)
            yield unwrap(resize(picture, width=width, height=height), media.unwrapping)  # a stream may change size
