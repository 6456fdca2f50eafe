"""A video or photo file as upright mono equirectangular frames."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from av.video.reformatter import VideoReformatter

from pano_batch.arrays import Array, Picture
from pano_batch.errors import SourceError
from pano_batch.limits import Limits
from pano_batch.media.colour import to_picture
from pano_batch.media.detection import LayoutError, layout_of_frame
from pano_batch.media.judging import Judge, grey_of
from pano_batch.media.layout import Layout, Tags
from pano_batch.media.losses import Gap, Loss, describe
from pano_batch.media.photo import read_photo
from pano_batch.media.raw.twins import TwinVideo, gopro_frame, twin_of
from pano_batch.media.suffixes import refuse_unread
from pano_batch.media.tags import video_tags
from pano_batch.media.timeline import Timeline
from pano_batch.media.timing import Stamp, choose_frames
from pano_batch.media.unwrap import plan_unwrapping, unwrap
from pano_batch.media.video import Decoded, VideoFile
from pano_batch.pictures import resize
from pano_batch.settings import Hints, Sampling

_FIRST_LOOK, _SECOND_LOOK = 3, 8  # frames
_KEYFRAME_REACH = 4  # sampled frames
_OPENING_S, _OPENING_SAMPLING = 5, Sampling(every_s=0.5, exact_times=True)


@dataclass(frozen=True)
class _Coded:
    """A frame as the file has it."""

    picture: Picture
    follows_damage: bool = False

    @classmethod
    def of(cls, decoded: Decoded, reformatter: VideoReformatter) -> Self:
        return cls(to_picture(decoded.frame, reformatter), decoded.follows_damage)


@dataclass(frozen=True, kw_only=True)
class Media:
    video: VideoFile | None = None  # None for a photo
    duration_s: float | None = None
    gaps: Sequence[Gap] = ()
    stamps: list[Stamp]  # of the frames to keep
    layout: Layout  # the usual one
    frame_size: tuple[int, int]
    max_width_px: int
    hints: Hints
    decoded: dict[Stamp, _Coded]  # those that were decoded to find the layout; each is handed on once


@dataclass(frozen=True)
class Frame:
    time_s: float
    picture: Picture
    covered: Array | None  # a small bool map of where there is a picture; None if everywhere
    follows_damage: bool
    layout: Layout  # that it had in the file


def _spread(stamps: Sequence[Stamp], count: int) -> list[Stamp]:
    """One from each of so many equal parts: its middle one, or a keyframe near that, which costs a single decode."""
    chosen = set()
    for part in range(count):
        middle, reach = int((part + 0.5) * len(stamps) / count), min(len(stamps) // count // 2, _KEYFRAME_REACH)
        near = range(max(middle - reach, 0), min(middle + reach + 1, len(stamps)))
        chosen.add(min(near, key=lambda at: (not stamps[at].is_keyframe, abs(at - middle))))
    return [stamps[index] for index in sorted(chosen)]


def _check_size(video: VideoFile, limits: Limits) -> None:
    with video.reader() as (_, track):
        limits.check_frame(track.cctx.width, track.cctx.height)


def _decode(video: VideoFile | None, stamps: Sequence[Stamp]) -> Generator[_Coded | None]:
    if video and stamps:
        reformatter = VideoReformatter()
        with closing(video.frames(stamps)) as frames:
            for decoded in frames:
                yield _Coded.of(decoded, reformatter) if decoded else None


def _choose(video: VideoFile, sampling: Sampling, hints: Hints) -> tuple[list[Stamp], Timeline]:
    with video.reader() as (container, track):
        timeline = Timeline(container, track)
        if stamps := list(choose_frames(timeline, sampling, hints)):
            return stamps, timeline
    lacking = f"it has no frames {'within the clip' if hints.start_s or hints.end_s else 'that can be decoded'}"
    raise SourceError(f"{lacking} ({gaps})" if (gaps := describe([], timeline.gaps)) else lacking)


def _with_note(tags: Tags, noted: Tags | None) -> Tags:
    if not noted or tags.projection:
        return tags
    return replace(tags, origin=noted.origin, projection=noted.projection, stereo=tags.stereo or noted.stereo)


def _first_look(video: VideoFile, stamps: list[Stamp]) -> tuple[dict[Stamp, _Coded], Tags]:
    """A few frames, or failing those the first that can be decoded; and the tags, which FFmpeg attaches to them."""
    reformatter = VideoReformatter()
    for look in (_spread(stamps, _FIRST_LOOK), *([stamp] for stamp in stamps)):
        if found := {stamp: decoded for stamp, decoded in zip(look, video.frames(look), strict=True) if decoded}:
            coded = {stamp: _Coded.of(one, reformatter) for stamp, one in found.items()}
            return coded, video_tags(video.path, next(iter(found.values())).frame)
    raise SourceError("none of its frames can be decoded: the file is damaged, or its codec is not supported")


def _open_video(video: VideoFile, sampling: Sampling, hints: Hints, noted: Tags | None) -> Media:
    stamps, timeline = _choose(video, sampling, hints)
    decoded, tags = _first_look(video, stamps)
    size = next(iter(decoded.values())).picture.shape[1::-1]
    halves = video.halves if isinstance(video, TwinVideo) else None
    judge = Judge(path=video.path, size=size, tags=_with_note(tags, noted), hints=hints, halves=halves)
    try:
        layout = judge.first_look([one.picture for one in decoded.values()])
    except LayoutError:
        video.close()
        span_s = stamps[-1].time_s - stamps[0].time_s + min(sampling.every_s, timeline.duration_s or sampling.every_s)
        more, _ = _choose(video, Sampling(every_s=max(span_s / _SECOND_LOOK, 0.001)), hints)
        pictures = (one.picture for one in _decode(video, more) if one)
        layout = judge.second_look(pictures, [one.picture for one in decoded.values()])
    return Media(
        video=video,
        duration_s=timeline.duration_s,
        gaps=[
            gap for gap in timeline.gaps if gap.end_s > (hints.start_s or 0) and gap.start_s < (hints.end_s or math.inf)
        ],
        stamps=stamps,
        layout=layout,
        frame_size=size,
        max_width_px=sampling.max_width_px,
        hints=hints,
        decoded=decoded,
    )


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
    refuse_unread(path.suffix)
    if photo := read_photo(path, limits):
        (picture, tags), stamp = photo, Stamp(0.0, 0, 0)
        rows = gopro_frame(path, picture, limits) if hints.projection in (None, "eac") else None
        picture = picture if rows is None else rows
        size, tags = picture.shape[1::-1], _with_note(tags, noted)
        judge = Judge(path=path, size=size, tags=tags, hints=hints, halves=None if rows is None else "rows")
        yield Media(
            stamps=[stamp],
            layout=judge.first_look([picture]),
            frame_size=size,
            max_width_px=sampling.max_width_px,
            hints=hints,
            decoded={stamp: _Coded(picture)},
        )
    else:
        with closing(VideoFile(path)) as single:
            _check_size(single, limits)
            with closing(twin_of(single, hints.projection) or single) as video:
                yield _open_video(video, sampling, hints, noted)


def glimpse(path: Path, limits: Limits) -> Picture | None:
    """A photo, or a frame from the middle of a video, in whatever layout it has. None if it can't be decoded."""
    with suppress(SourceError), closing(VideoFile(path)) as video:
        refuse_unread(path.suffix)
        if photo := read_photo(path, limits):
            return photo[0]
        _check_size(video, limits)
        stamps, _ = _choose(video, Sampling(), Hints())
        return next((one.picture for one in _decode(video, _spread(stamps, 1)) if one), None)
    return None


def _unwrapped(media: Media, coded: _Coded, time_s: float) -> Frame | Loss:
    size, layout = media.frame_size, media.layout
    picture = resize(coded.picture, width=size[0], height=size[1])
    if media.video and not layout.stitch:
        try:
            layout = layout_of_frame(grey_of(picture, size), layout, media.hints)
        except LayoutError:
            return Loss(time_s, "damaged" if coded.follows_damage else "not 360°")
    usual, own = (
        plan_unwrapping(one, frame_size=size, max_width_px=media.max_width_px) for one in (media.layout, layout)
    )
    return Frame(time_s, resize(unwrap(picture, own), width=usual.width), own.covered, coded.follows_damage, layout)


def frame_of(media: Media, decoded: Decoded, reformatter: VideoReformatter, *, time_s: float) -> Frame | Loss:
    """For a frame of the media's video that the caller has decoded."""
    return _unwrapped(media, _Coded.of(decoded, reformatter), time_s)


def opening_stamps(media: Media) -> list[Stamp]:
    """Of other frames than the media's, from its first seconds. A re-encode has frames at the same times."""
    if not media.video:
        return []
    media.video.close()  # a timeline needs a fresh reader
    end_s = min(media.hints.end_s or math.inf, media.stamps[0].time_s + _OPENING_S)
    stamps, _ = _choose(media.video, _OPENING_SAMPLING, replace(media.hints, end_s=end_s))
    return [stamp for stamp in stamps if stamp not in media.stamps]


def read_frames(media: Media, stamps: Sequence[Stamp]) -> Generator[Frame | Loss]:
    """For each of some of the media's stamps, its frame or why there is none. Threads may each read a part."""
    held = [media.decoded.pop(stamp, None) for stamp in stamps]
    with closing(_decode(media.video, [stamp for stamp, one in zip(stamps, held, strict=True) if not one])) as fresh:
        for stamp in stamps:
            coded = held.pop(0) or next(fresh)
            yield _unwrapped(media, coded, stamp.time_s) if coded else Loss(stamp.time_s, "damaged")
