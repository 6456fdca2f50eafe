"""Two tracks, in one file or in two, read in step as one video."""

from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import tee
from pathlib import Path
from typing import Literal

import av
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.errors import SourceError, UnusableError
from pano_batch.limits import Limits
from pano_batch.media.colour import planes_of
from pano_batch.media.photo import read_photo
from pano_batch.media.raw import gopro
from pano_batch.media.raw.pairs import pair_of
from pano_batch.media.timeline import Timeline
from pano_batch.media.timing import Stamp, stamp_array
from pano_batch.media.video import Decoded, VideoFile, video_tracks
from pano_batch.settings import GivenProjection

type Halves = Literal["lenses", "rows"]  # of a joined frame: fisheyes lie side by side, and GoPro's rows are stacked

_MOST_APART_S = 0.06  # over a frame at 24 a second: one lens may drop a frame that the other has
_COLOUR = ("colorspace", "color_range", "color_primaries", "color_trc")


def _joined(first: av.VideoFrame, second: av.VideoFrame, *, is_stacked: bool) -> av.VideoFrame:
    """Cameras' video is planar, with even sides. Anything else is made so."""
    form = first.format.name if len(first.planes) == 3 else "yuv420p"
    width, height = first.width // 2 * 2, first.height // 2 * 2
    parts = [frame.reformat(width, height, form) for frame in (first, second)]
    whole = av.VideoFrame(*((width, 2 * height) if is_stacked else (2 * width, height)), form)
    for name in _COLOUR:
        setattr(whole, name, getattr(parts[0], name))
    for target, *planes in zip(*map(planes_of, (whole, *parts)), strict=True):
        np.concatenate(planes, axis=0 if is_stacked else 1, out=target)
    return whole


class TwinVideo(VideoFile):
    """It has the first track's times and sound."""

    def __init__(self, path: Path, second: VideoFile, stamps: Array, *, halves: Halves, decoder_threads: int = 1):
        super().__init__(path, decoder_threads=decoder_threads)
        self.halves, self._second, self._stamps = halves, second, stamps  # the stamps are the second's

    def with_threads(self, count: int) -> TwinVideo:
        second = self._second.with_threads(count)
        return TwinVideo(self.path, second, self._stamps, halves=self.halves, decoder_threads=count)

    def _second_at(self, stamp: Stamp) -> Stamp:
        times_s = self._stamps["time_s"]
        after = int(np.searchsorted(times_s, stamp.time_s))
        near = (max(after - 1, 0), min(after, len(times_s) - 1))
        return Stamp(*self._stamps[min(near, key=lambda at: abs(times_s[at] - stamp.time_s))].tolist())

    def frames(self, stamps: Iterable[Stamp]) -> Generator[Decoded | None]:
        own, ours, theirs = tee(stamps, 3)
        with (
            closing(super().frames(ours)) as firsts,
            closing(self._second.frames(map(self._second_at, theirs))) as seconds,
        ):
            for stamp, first, second in zip(own, firsts, seconds, strict=True):
                if first and second and abs(self._second_at(stamp).time_s - stamp.time_s) <= _MOST_APART_S:
                    frame = _joined(first.frame, second.frame, is_stacked=self.halves == "rows")
                    yield Decoded(frame, first.follows_damage or second.follows_damage)
                else:
                    yield None

    def close(self) -> None:
        super().close()
        self._second.close()


def _sizes(video: VideoFile) -> list[tuple[int, int]]:
    with video.reader() as (container, _):
        return [(track.cctx.width, track.cctx.height) for track in video_tracks(container)]


def _second_file(path: Path, names: tuple[str, str], size: tuple[int, int]) -> VideoFile:
    (other,) = (path.with_name(name) for name in names if name != path.name)
    if not other.exists():
        raise UnusableError(f"it has only one of an Insta360's two lenses: put {other.name} beside it")
    with closing(VideoFile(other)) as second:
        if _sizes(second)[0] != size:
            raise UnusableError(f"{other.name}, which should have its other lens, is of another size")
    if path.name != names[0]:
        raise UnusableError(f"it is an Insta360's second lens, and is stitched with {names[0]}")
    return second


def twin_of(video: VideoFile, given: GivenProjection | None) -> TwinVideo | None:
    """None if it is a video of one track, or is given as one."""
    size, *more = _sizes(video)
    is_lens = size[0] == size[1] > 0 and given in (None, "dual_fisheye")
    is_gopro = size[1] > 0 and gopro.is_track(*size) and given in (None, "eac")
    if size in more and (is_lens or is_gopro):
        second = VideoFile(video.path, track_number=1)
    elif is_lens and (names := pair_of(video.path.name)):
        second = _second_file(video.path, names, size)
    else:
        return None
    with closing(second), second.reader() as (container, track):
        stamps = stamp_array(Timeline(container, track))
    if not len(stamps):
        raise SourceError("its second lens has no frames")
    return TwinVideo(video.path, second, stamps, halves="rows" if is_gopro else "lenses")


def gopro_frame(path: Path, picture: Picture, limits: Limits) -> Picture | None:
    """Both rows, if this photo is the first track of a GoPro's frame, and the second lies beside it."""
    if not ((names := pair_of(path.name)) and gopro.is_track(*picture.shape[1::-1])):
        return None
    if not all(path.with_name(name).is_file() for name in names):
        return None
    if path.name != names[0]:
        raise UnusableError(f"it is the second half of a GoPro's frame, and is stitched with {names[0]}")
    second = read_photo(path.with_name(names[1]), limits)
    return np.vstack([picture, second[0]]) if second and second[0].shape == picture.shape else None
