"""A video, read again from its original, to its reel, its whole length or its clips."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

from pano_batch.errors import SourceError, UnusableError, UsageError
from pano_batch.limits import Limits
from pano_batch.media.losses import Gap, describe
from pano_batch.outputs.owned import OwnedFolder
from pano_batch.outputs.reels import own_part, reel_stem, seal_of
from pano_batch.pictures import PREVIEW_WIDTH_PX
from pano_batch.saliency.models import choose_model
from pano_batch.saliency.perception import Perceiver, load_perceiver
from pano_batch.scratch import scratch_folder
from pano_batch.settings import Reel, Sampling
from pano_batch.sources.gathering import version_of
from pano_batch.sources.identity import Source
from pano_batch.stages.download import Downloaded
from pano_batch.stages.originals import fetch_original
from pano_batch.stages.stage import Progress, Stage
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.choosing import view_number
from pano_batch.store.folder import Folder
from pano_batch.store.parts import Parts
from pano_batch.store.reading import region_of
from pano_batch.store.rows import SourceRow

if TYPE_CHECKING:
    from pano_batch.outputs.rendering import Original
    from pano_batch.summary.camera.editing import Moment
    from pano_batch.summary.camera.shots import Shot
    from pano_batch.summary.camera.watching import Watcher

_WATCHING_SHARE = 0.35  # of the time
_FRAMES_A_REPORT = 30
_SUFFIXES = (".csv", ".mp4")  # in the order of writing, so that no video is without its table


@dataclass(frozen=True, kw_only=True)
class FilmWork:
    row: SourceRow
    source: Source
    download: Downloaded | None  # None for a file, local or in an object store
    parts: Parts
    reel: Reel
    folder: Folder
    limits: Limits
    views: tuple[int, ...] | None = None  # the numbers of the regions that it may show; None for all


@dataclass(frozen=True)
class Filmed:
    count: int  # of videos
    left_out: str | None


@dataclass(frozen=True)
class _Edit:
    videos: dict[str, list[Shot]]  # by the stem of each one's name
    gaps: list[Gap]


@cache
def _perceiver() -> Perceiver:
    """The network is too little of the work here to pay for sending frames to an actor."""
    return load_perceiver(choose_model("default"), device="cpu")


def _moments(parts: Parts, views: tuple[int, ...] | None) -> list[Moment]:
    from pano_batch.summary.camera.editing import Moment

    regions, moments = {(row["frame_index"], row["rank"]): row for row in parts.read("rois")}, []
    for row in parts.read("summaries"):
        if views is not None and view_number(row["frame_index"], row["rank"]) not in views:
            continue
        region, span_s = regions[row["frame_index"], row["rank"]], (row["start_s"], row["end_s"])
        known = {"position": row["position"], "scene": row["scene"], "time_s": region["time_s"]}
        moments.append(Moment(**known, span_s=span_s, region=region_of(region)))
    if not moments:
        raise UnusableError("it has no highlights" + " that --where holds for" * (views is not None))
    return moments


def _edit(work: FilmWork, watcher: Watcher, moments: list[Moment]) -> Generator[None, None, _Edit]:
    from pano_batch.summary.camera.editing import SHORTEST_SHOT_S, Editor, edit_whole

    row, reel, too_short = work.row, work.reel, f"no shot of {SHORTEST_SHOT_S:g} s or more"
    editor, edit = Editor(watcher, reel), _Edit({}, [])
    if reel.kind == "whole":
        shots, gaps = yield from edit_whole(watcher, reel)
        edit = _Edit({reel_stem(row, reel): shots}, [*watcher.media.gaps, *gaps])
    elif reel.kind == "reel":
        edit.videos[reel_stem(row, reel)] = yield from editor.reel_of(moments)
    else:
        for moment in moments:
            if shot := (yield from editor.clip(moment)):
                edit.videos[reel_stem(row, reel, position=moment.position)] = [shot]
            else:
                edit.gaps.append(Gap(*moment.span_s, f"highlight {moment.position} has {too_short}"))
    if not any(edit.videos.values()):
        raise UnusableError("none of it is 360°" if reel.kind == "whole" else f"its highlights have {too_short}")
    return edit


def _reporting[Made](
    steps: Generator[None, None, Made], count: float, shares: tuple[float, float]
) -> Generator[Progress, None, Made]:
    """Turns about so many steps into progress from one share to another."""
    done = 0
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return cast(Made, end.value)
        if (done := done + 1) % _FRAMES_A_REPORT == 0:
            yield Progress(shares[0] + (shares[1] - shares[0]) * min(done / count, 1))


def _claim(output: OwnedFolder, names: list[str]) -> None:
    try:
        for name in names:
            output.claim(name)
    except UsageError as error:  # it stops only this source
        raise SourceError(str(error)) from None


def _open(work: FilmWork, path: Path, stack: ExitStack) -> tuple[Watcher, Original]:
    from pano_batch.media.playback import open_playback
    from pano_batch.media.reading import open_media
    from pano_batch.media.sound import open_soundtrack
    from pano_batch.outputs.rendering import Original
    from pano_batch.summary.camera.watching import Watcher

    # The frames that ingest judged the layout by give the same layout again.
    sampling = replace(work.row.ingested_with or Sampling(), max_width_px=PREVIEW_WIDTH_PX)
    noted, sound = (work.download.noted, work.download.sound) if work.download else (None, None)
    media = stack.enter_context(open_media(path, sampling, work.source.hints, work.limits, noted=noted))
    if not media.video:
        raise SourceError("it is no longer a video")
    playback, soundtrack = stack.enter_context(open_playback(media)), stack.enter_context(open_soundtrack(path, sound))
    original = Original(
        source_id=work.row.source_id, playback=playback, frame_size=media.frame_size, soundtrack=soundtrack
    )
    return Watcher(media, playback, _perceiver()), original


def _write(
    work: FilmWork, original: Original, edit: _Edit, output: OwnedFolder, watch: Stopwatch
) -> Iterator[Progress]:
    from pano_batch.outputs.rendering import render

    step = (1 - _WATCHING_SHARE) / len(edit.videos)
    with scratch_folder() as scratch:
        table, video = (scratch / f"reel{suffix}" for suffix in _SUFFIXES)
        for number, (stem, shots) in enumerate(edit.videos.items()):
            share, frame_count = _WATCHING_SHARE + number * step, sum(len(one.beats) for one in shots)
            with watch("render"):
                rendering = render(original, shots, work.reel, video=video, table=table)
                yield from _reporting(rendering, frame_count, (share, share + step))
            with watch("write"):
                for file in (table, video):
                    output.write_file(stem + file.suffix, file)
    _claim(output, output.left_alone)  # the user's, which have appeared meanwhile
    output.finish(seal=seal_of(work.row, work.reel, work.views))


def film(work: FilmWork, watch: Stopwatch) -> Generator[Progress, None, Filmed]:
    row, reel = work.row, work.reel
    with ExitStack() as stack:
        with watch("download"):
            path = fetch_original(work.source, work.download, work.limits, stack)
        if row.file_version and version_of(work.source.location) != row.file_version:
            raise SourceError("it has changed since it was ingested: name it to `pano-batch run --reel`")
        moments, output = (
            [] if reel.kind == "whole" else _moments(work.parts, work.views),
            own_part(work.folder, row, reel),
        )
        positions = [one.position for one in moments] if reel.kind == "clips" else [None]
        _claim(output, [reel_stem(row, reel, position=one) + suffix for one in positions for suffix in _SUFFIXES])
        with watch("watch"):
            watcher, original = _open(work, path, stack)
            playback = original.playback
            frame_count = len(playback.beats) if reel.kind == "whole" else reel.seconds * playback.rate
            edit = yield from _reporting(_edit(work, watcher, moments), frame_count, (0, _WATCHING_SHARE))
        yield from _write(work, original, edit, output, watch)
    return Filmed(len(edit.videos), describe(sorted(playback.losses, key=lambda one: one.time_s), edit.gaps))


FILM: Stage[FilmWork, Filmed] = Stage(name="reel", function=film, spreads=True)
