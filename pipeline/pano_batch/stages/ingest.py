"""One source, from its URL or path to its files in `frames`."""

import os
import shutil
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from pano_batch.errors import SourceError, StorageError, first_line
from pano_batch.limits import Limits
from pano_batch.media.detection import LayoutError
from pano_batch.media.layout import Tags
from pano_batch.media.reading import Media, open_media, read_frames
from pano_batch.pictures import encode_jpeg, encode_map, encode_preview
from pano_batch.scratch import scratch_folder
from pano_batch.sources.failures import DownloadError
from pano_batch.sources.gathering import split_object
from pano_batch.sources.identity import Source
from pano_batch.stages.messages import NO_SUCH_FILE, Ingested, IngestOrder
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.catalog import SourceRow
from pano_batch.store.folder import Folder
from pano_batch.store.parts import CHUNK_FRAMES, RESULT_TABLES, chunk_count, delete_parts, write_part
from pano_batch.store.schemas import image


def _local_file(source: Source) -> Path:
    path = Path(source.location)
    if not os.path.exists(path):  # noqa: PTH110, which unlike Path's raises nothing
        raise SourceError(NO_SUCH_FILE)
    if not path.is_file() or not os.access(path, os.R_OK):
        raise SourceError("it is not a file that this user may read")
    return path


def _copy_object(source: Source, scratch: Path, limits: Limits) -> Path:
    bucket, key = split_object(source.location)
    entry, path = bucket.info(key), scratch / f"media{PurePosixPath(key).suffix}"
    if not entry.is_file:
        raise SourceError("there is no such object")
    limits.check_download(entry.size)
    try:
        with bucket.system.open_input_stream(entry.path, compression=None) as stream, path.open("wb") as file:
            shutil.copyfileobj(stream, file, 16 << 20)
    except OSError as error:
        raise StorageError(f"can't copy {source.shown} to the scratch folder: {first_line(error)}") from error
    return path


def _write_chunk(folder: Folder, source_id: str, media: Media, chunk: int) -> dict[str, float]:
    watch, first = Stopwatch(), chunk * CHUNK_FRAMES
    stamps, covered = media.stamps[first : first + CHUNK_FRAMES], media.unwrapping.covered
    coverage = None if covered is None else encode_map(covered.astype(np.float32))
    frames, rows = read_frames(media, stamps), []
    for index, stamp in enumerate(stamps, start=first):
        with watch("decode"):
            frame = next(frames)
        with watch("encode"):
            pictures = {"image": encode_jpeg(frame), "preview": encode_preview(frame), "coverage": coverage}
        rows.append(
            {"frame_index": index, "time_s": stamp.time_s} | {key: image(data) for key, data in pictures.items()}
        )
    frames.close()
    with watch("write"):
        write_part(folder, "frames", source_id, rows, chunk=chunk)
    return watch.seconds


def _write_frames(folder: Folder, source_id: str, media: Media, watch: Stopwatch, threads: int) -> Iterator[float]:
    count = chunk_count(len(media.stamps))
    write = partial(_write_chunk, folder, source_id, media)
    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, count, threads):  # a round at a time, so that few files lie beyond a gap after a crash
            chunks = range(first, min(first + threads, count))
            for seconds in pool.map(write, chunks) if len(chunks) > 1 else map(write, chunks):
                watch.add(seconds)
            yield chunks.stop / count


def _fetch(
    order: IngestOrder, source: Source, facts: dict[str, Any], stack: ExitStack
) -> tuple[Path, Tags | None] | list[Source]:
    """A file that lasts as long as the stack, with what the site said of its layout; or a playlist's sources."""
    if source.location.startswith("/"):
        return _local_file(source), None
    scratch = stack.enter_context(scratch_folder())
    if not source.site:
        return _copy_object(source, scratch, order.limits), None
    from pano_batch.sources.download import download  # yt-dlp is slow to import

    return download(source, scratch, facts, sampling=order.sampling, limits=order.limits, access=order.access)


def _media_facts(media: Media) -> dict[str, Any]:
    layout, (width, height) = media.unwrapping.layout, media.unwrapping.frame_size
    facts = {"projection": layout.projection, "stereo": layout.stereo, "layout_decided_by": layout.decided_by}
    sizes = {"width_px": width, "height_px": height, **({"duration_s": media.duration_s} if media.duration_s else {})}
    return {"kind": "video" if media.video else "photo", **facts, **sizes}


def ingest_source(order: IngestOrder, source: Source, row: SourceRow, threads: int) -> Generator[float, None, Ingested]:
    """Yields the share that is done. `row` is the source's pending row, and the result holds its next one."""
    watch, stage = Stopwatch(), "download"
    facts: dict[str, Any] = {} if source.site else {"title": PurePosixPath(source.shown).stem}
    delete_parts(order.folder, source.source_id, (*RESULT_TABLES, "frames"), frame_count=row.frame_count)
    row = replace(row, frame_count=0)
    try:
        with ExitStack() as stack:
            with watch("download"):
                fetched = _fetch(order, source, facts, stack)
            if isinstance(fetched, list):
                return Ingested(row=row, children=fetched)
            stage, (path, noted) = "decode", fetched
            with watch("decode"):
                media = stack.enter_context(open_media(path, order.sampling, source.hints, order.limits, noted=noted))
            facts |= _media_facts(media)
            yield from _write_frames(order.folder, source.source_id, media, watch, threads)
    except SourceError as error:
        if isinstance(error, LayoutError):
            stage, facts = "layout", facts | {"projection": error.projection, "stereo": error.stereo}
        row = replace(row, status=error.status, reason=str(error), stage=stage, **facts)
        return Ingested(
            row=row, seconds=watch.seconds, trouble=error.trouble if isinstance(error, DownloadError) else None
        )
    return Ingested(row=replace(row, status="ingested", frame_count=len(media.stamps), **facts), seconds=watch.seconds)
