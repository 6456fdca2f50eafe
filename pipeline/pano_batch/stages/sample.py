"""A video or photo to its files in `frames`."""

import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.errors import OutOfBoundsError, SourceError, SuspectError, UnusableError
from pano_batch.limits import Bounds, Limits
from pano_batch.media.detection import LayoutError
from pano_batch.media.losses import Loss, describe
from pano_batch.media.timing import Stamp, by_keyframe
from pano_batch.pictures import encode_jpeg, encode_map, preview_of, shrunk
from pano_batch.settings import Sampling
from pano_batch.sources.content import content_key
from pano_batch.sources.identity import Source
from pano_batch.stages.download import Downloaded, Rejected
from pano_batch.stages.originals import fetch_original
from pano_batch.stages.stage import Progress, Stage
from pano_batch.stages.survey import Surveyed, conclude
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.handover import delete_frames_from
from pano_batch.store.layout import CHUNK_FRAMES, chunk_count, glimpse_name
from pano_batch.store.parts import Parts, Row, StoredParts
from pano_batch.store.rows import Facts, Step
from pano_batch.summary.facts import Impression, Survey, impression_of

if TYPE_CHECKING:
    from pano_batch.media.reading import Media

_GLIMPSE_SIDE_PX = 360
_LEAST_OPENING_S = 0.25  # so that a fingerprint has two frames at fixed times


@dataclass(frozen=True, kw_only=True)
class SampleWork:
    source: Source
    download: Downloaded | None  # None for a file, local or in an object store
    parts: StoredParts
    sampling: Sampling
    limits: Limits
    bounds: Bounds
    threads: int
    keeps_download: bool = False  # for its reel


def frame_row(parts: Parts, frame: Picture, preview: Picture, covered: Array | None, *, time_s: float) -> Row:
    """It is numbered when it is written."""
    coverage = None if covered is None else encode_map(covered.astype(np.float32))
    pictures = {"image": parts.pack(frame, is_frame=True), "preview": encode_jpeg(preview), "coverage": coverage}
    return {"frame_index": 0, "time_s": time_s, **pictures}


@dataclass(frozen=True)
class _Batch:
    """What came of some of a video's stamps."""

    rows: list[Row]  # not yet numbered
    impressions: list[Impression]
    losses: list[Loss]
    seconds: dict[str, float]


def _read_batch(parts: Parts, media: Media, stamps: Sequence[Stamp]) -> _Batch:
    from pano_batch.media.reading import read_frames

    watch = Stopwatch()
    frames, rows, impressions, losses = read_frames(media, stamps), [], [], []
    for _ in stamps:
        with watch("decode"):
            frame = next(frames)
        if isinstance(frame, Loss):
            losses.append(frame)
            continue
        if frame.follows_damage:
            losses.append(Loss(frame.time_s, "flawed"))
        with watch("encode"):
            preview = preview_of(frame.picture)
            rows.append(frame_row(parts, frame.picture, preview, frame.covered, time_s=frame.time_s))
        with watch("facts"):
            impressions.append(impression_of(preview, frame.covered))
    frames.close()
    return _Batch(rows, impressions, losses, watch.seconds)


def _batches(stamps: Sequence[Stamp], threads: int) -> list[Sequence[Stamp]]:
    """A chunk's worth each, and less if threads would be idle.

    Those are cut only where decoding starts afresh: else what damage does to a frame might depend on the threads.
    """
    chunks: list[Sequence[Stamp]] = list(itertools.batched(stamps, CHUNK_FRAMES, strict=False))
    if threads == 1 or len(stamps) == threads * CHUNK_FRAMES:
        return chunks
    return [run for chunk in chunks for run in by_keyframe(chunk)]


def _write_chunk(parts: Parts, chunk: int, rows: list[Row]) -> None:
    numbered = [row | {"frame_index": index} for index, row in enumerate(rows, start=chunk * CHUNK_FRAMES)]
    parts.write("frames", numbered, chunk=chunk)


def _write_frames(work: SampleWork, media: Media, survey: Survey, watch: Stopwatch) -> Generator[Progress, None, Facts]:
    """Frames are numbered without gaps, so one that is left out moves the later ones up."""
    total, count = len(media.stamps), 0
    waiting: list[Row] = []
    losses: list[Loss] = []
    with ThreadPoolExecutor(work.threads) as pool:
        # A round at a time, so that few files lie beyond a gap after a crash.
        for first in range(0, total, work.threads * CHUNK_FRAMES):
            end = min(first + work.threads * CHUNK_FRAMES, total)
            these, is_last = _batches(media.stamps[first:end], work.threads), end == total
            each: Callable[..., Iterator[Any]] = pool.map if len(these) > 1 else map
            for batch in each(partial(_read_batch, work.parts, media), these):
                waiting, losses = waiting + batch.rows, losses + batch.losses
                watch.add(batch.seconds)
                with watch("facts"):
                    for impression in batch.impressions:
                        survey.add(impression)
            due = len(waiting) if is_last else len(waiting) // CHUNK_FRAMES * CHUNK_FRAMES
            chunks = [waiting[start : start + CHUNK_FRAMES] for start in range(0, due, CHUNK_FRAMES)]
            with watch("write"):
                list(each(partial(_write_chunk, work.parts), itertools.count(chunk_count(count)), chunks))
            waiting, count = waiting[due:], count + due
            yield Progress(end / total)
    if not count:
        raise LayoutError("flat", reason=f"it has no frame to use: {describe(losses, media.gaps)}")
    if not work.parts.drafted:  # a killed try may have got further, with what was then a longer file
        delete_frames_from(work.parts.folder, work.parts.source_id, chunk_count(count))
    return Facts(frame_count=count, left_out=describe(losses, media.gaps))


def _survey_opening(media: Media, survey: Survey) -> None:
    """For a video that gave one frame, which can't say whether anything moves. It goes on only while nothing does."""
    from pano_batch.media.reading import opening_stamps, read_frames

    with closing(read_frames(media, opening_stamps(media))) as frames:
        for frame in (frame for frame in frames if not isinstance(frame, Loss)):
            survey.add(impression_of(preview_of(frame.picture), frame.covered))
            if not survey.is_still and frame.time_s > (media.hints.start_s or 0) + _LEAST_OPENING_S:
                return


def _media_facts(media: Media, path: Path, download: Downloaded | None) -> Facts:
    from pano_batch.media.details import rate_and_sound, taken_at

    layout, (width, height) = media.layout, media.frame_size
    facts = Facts(
        kind="video" if media.video else "photo",
        projection=layout.projection,
        stereo=layout.stereo,
        layout_decided_by=layout.decided_by,
        width_px=width,
        height_px=height,
    )
    if media.duration_s:  # else what the site said stands
        facts["duration_s"] = media.duration_s
    if media.video:
        facts["fps"], has_track = rate_and_sound(media.video)
        facts["has_audio"] = has_track or bool(download and download.facts.get("has_audio"))
    else:
        facts["taken_at"] = taken_at(path)
    return facts


@contextmanager
def _glimpsed_if_skipped(work: SampleWork, path: Path) -> Iterator[None]:
    """So that the report can show what was skipped. By then a download is gone."""
    from pano_batch.media.reading import glimpse

    try:
        yield
    except UnusableError:
        if (picture := glimpse(path, work.limits)) is not None:
            jpeg = encode_jpeg(shrunk(picture, _GLIMPSE_SIDE_PX))
            work.parts.folder.write(glimpse_name(work.parts.source_id), jpeg, durable=False)
        raise


def sample_source(work: SampleWork, watch: Stopwatch) -> Generator[Progress, None, Surveyed | Rejected]:
    from pano_batch.media.reading import open_media

    facts, survey = Facts(), Survey()
    step: Step = "download"
    try:
        with ExitStack() as stack:
            with watch("download"):
                path = fetch_original(work.source, work.download, work.limits, stack, keep=work.keeps_download)
                noted = work.download.noted if work.download else None
                if not work.download:
                    facts["content_key"] = content_key(str(path))
            step = "decode"
            stack.enter_context(_glimpsed_if_skipped(work, path))
            with watch("decode"):
                opened = open_media(path, work.sampling, work.source.hints, work.limits, noted=noted)
                media = stack.enter_context(opened)
            facts |= _media_facts(media, path, work.download)
            work.bounds.check(duration_s=media.duration_s)
            facts |= yield from _write_frames(work, media, survey, watch)
            if not survey.has_pair:
                with watch("facts"):
                    _survey_opening(media, survey)
    except SuspectError:  # the driver counts these
        raise
    except LayoutError as error:
        return Rejected(error, "layout", facts | {"projection": error.projection, "stereo": error.stereo})
    except OutOfBoundsError as error:
        return Rejected(error, "bounds", facts)
    except SourceError as error:
        return Rejected(error, step, facts)
    return conclude(survey, facts)


SAMPLE: Stage[SampleWork, Surveyed | Rejected] = Stage(name="decode", function=sample_source)
