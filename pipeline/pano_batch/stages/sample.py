"""A video or photo to its files in `frames`."""

import os
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.errors import ForbiddenError, SourceError, StorageError, SuspectError
from pano_batch.limits import Limits
from pano_batch.media.detection import LayoutError
from pano_batch.pictures import encode_map, encode_preview
from pano_batch.scratch import scratch_folder, take_over
from pano_batch.settings import Sampling
from pano_batch.sources.gathering import split_object
from pano_batch.sources.identity import Source
from pano_batch.stages.download import Downloaded, Rejected
from pano_batch.stages.stage import Progress, Stage
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.handover import delete_frames_from
from pano_batch.store.layout import CHUNK_FRAMES, chunk_count
from pano_batch.store.parts import Parts, Row, StoredParts
from pano_batch.store.rows import Facts, Step

if TYPE_CHECKING:
    from pano_batch.media.reading import Media

_COPY_BYTES = 16 << 20


class MissingFileError(SourceError):
    """A local file isn't there, as far as this worker can see."""


class LostDownloadError(SourceError):
    """The node that held the download is gone."""

    status = "pending"


@dataclass(frozen=True, kw_only=True)
class SampleWork:
    source: Source
    download: Downloaded | None  # None for a file, local or in an object store
    parts: StoredParts
    sampling: Sampling
    limits: Limits
    threads: int


@dataclass(frozen=True)
class Sampled:
    facts: Facts


def _local_file(source: Source) -> Path:
    path = Path(source.location)
    if not os.path.exists(path):  # noqa: PTH110, which unlike Path's raises nothing
        raise MissingFileError("there is no such file")
    if not path.is_file() or not os.access(path, os.R_OK):
        raise SourceError("it is not a file that this user may read")
    return path


def _object_blocks(source: Source, limits: Limits) -> Iterator[bytes]:
    """What goes wrong here is this object's trouble, unless it goes wrong for many in a row."""
    try:
        bucket, key = split_object(source.location)
        if not (entry := bucket.info(key)).is_file:
            raise SourceError("there is no such object")
        limits.check_download(entry.size)
        with bucket.reaching(), bucket.system.open_input_stream(entry.path, compression=None) as stream:
            yield from iter(partial(stream.read, _COPY_BYTES), b"")
    except ForbiddenError:
        raise SourceError("the store denies access to it") from None
    except StorageError as error:
        raise SuspectError(str(error), signature="unreadable object", status="pending") from None


def _fetch(work: SampleWork, stack: ExitStack) -> Path:
    """A file that lasts as long as the stack."""
    if work.download:
        try:
            stack.enter_context(take_over(work.download.path.parent))
        except FileNotFoundError:
            raise LostDownloadError("its download was lost with a node: run again to retry") from None
        return work.download.path
    if work.source.location.startswith("/"):
        return _local_file(work.source)
    path = stack.enter_context(scratch_folder()) / f"media{PurePosixPath(work.source.shown).suffix}"
    with path.open("wb") as file:
        file.writelines(_object_blocks(work.source, work.limits))
    return path


def frame_row(parts: Parts, frame: Picture, covered: Array | None, *, frame_index: int, time_s: float) -> Row:
    coverage = None if covered is None else encode_map(covered.astype(np.float32))
    pictures = {"image": parts.pack(frame), "preview": encode_preview(frame), "coverage": coverage}
    return {"frame_index": frame_index, "time_s": time_s, **pictures}


def _write_chunk(parts: Parts, media: "Media", chunk: int) -> dict[str, float]:
    from pano_batch.media.reading import read_frames

    watch, first = Stopwatch(), chunk * CHUNK_FRAMES
    stamps = media.stamps[first : first + CHUNK_FRAMES]
    frames, rows = read_frames(media, stamps), []
    for index, stamp in enumerate(stamps, start=first):
        with watch("decode"):
            frame = next(frames)
        with watch("encode"):
            rows.append(frame_row(parts, frame, media.unwrapping.covered, frame_index=index, time_s=stamp.time_s))
    frames.close()
    with watch("write"):
        parts.write("frames", rows, chunk=chunk)
    return watch.seconds


def _write_frames(work: SampleWork, media: "Media", watch: Stopwatch) -> Iterator[Progress]:
    count, write = chunk_count(len(media.stamps)), partial(_write_chunk, work.parts, media)
    with ThreadPoolExecutor(work.threads) as pool:
        # A round at a time, so that few files lie beyond a gap after a crash.
        for first in range(0, count, work.threads):
            chunks = range(first, min(first + work.threads, count))
            for seconds in pool.map(write, chunks) if len(chunks) > 1 else map(write, chunks):
                watch.add(seconds)
            yield Progress(chunks.stop / count)
    if not work.parts.drafted:  # a killed try may have got further, with what was then a longer file
        delete_frames_from(work.parts.folder, work.parts.source_id, count)


def _media_facts(media: "Media") -> Facts:
    layout, (width, height) = media.unwrapping.layout, media.unwrapping.frame_size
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
    return facts


def sample_source(work: SampleWork, watch: Stopwatch) -> Generator[Progress, None, Sampled | Rejected]:
    from pano_batch.media.reading import open_media

    facts: Facts = {}
    step: Step = "download"
    try:
        with ExitStack() as stack:
            with watch("download"):
                path, noted = _fetch(work, stack), work.download.noted if work.download else None
            step = "decode"
            with watch("decode"):
                opened = open_media(path, work.sampling, work.source.hints, work.limits, noted=noted)
                media = stack.enter_context(opened)
            facts = _media_facts(media)
            yield from _write_frames(work, media, watch)
    except SuspectError:  # the driver counts these
        raise
    except LayoutError as error:
        return Rejected(error, "layout", {"projection": error.projection, "stereo": error.stereo})
    except SourceError as error:
        return Rejected(error, step, facts)
    return Sampled(facts | {"frame_count": len(media.stamps)})


SAMPLE: Stage[SampleWork, Sampled | Rejected] = Stage(name="decode", function=sample_source)
