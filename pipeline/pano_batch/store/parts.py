"""The files of the per-source tables. Their names are fixed, so that writing one again is harmless."""

import math
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pano_batch.errors import SourceError
from pano_batch.store.folder import Folder
from pano_batch.store.schemas import SCHEMAS, to_parquet

CHUNK_FRAMES = 16  # in a file of frames, saliency or crops, and in a task
MOST_WRITERS = 8  # threads that write one source's frames
RESULT_TABLES = ("saliency", "crops", "rois", "summaries")
_CHUNKED_TABLES = ("frames", "saliency", "crops")


def chunk_count(frame_count: int) -> int:
    return math.ceil(frame_count / CHUNK_FRAMES)


def part_name(table: str, source_id: str, chunk: int = 0) -> str:
    return f"{table}/{source_id}-{chunk:05d}.parquet"


def write_part(folder: Folder, table: str, source_id: str, rows: list[dict[str, Any]], *, chunk: int = 0) -> None:
    full_rows = [{"source_id": source_id, **row} for row in rows]
    folder.write(part_name(table, source_id, chunk), to_parquet(full_rows, SCHEMAS[table]))


def read_file(folder: Folder, name: str, columns: Sequence[str] | None = None) -> Any:
    try:
        with folder.reaching(may_be_missing=True), folder.system.open_input_file(folder.path(name)) as file:
            try:
                return pq.ParquetFile(file).read(columns, use_threads=False)
            except pa.ArrowInvalid:
                raise SourceError(f"{folder}/{name} is damaged; ingest its source again with --redo") from None
    except FileNotFoundError:
        raise SourceError(f"{folder}/{name} is missing; ingest its source again with --redo") from None


def read_part(
    folder: Folder, table: str, source_id: str, *, chunk: int = 0, columns: Sequence[str] | None = None
) -> list[dict[str, Any]]:
    """Pictures come as bytes."""
    rows = read_file(folder, part_name(table, source_id, chunk), columns).to_pylist()
    return [{name: value["bytes"] if isinstance(value, dict) else value for name, value in row.items()} for row in rows]


def delete_parts(folder: Folder, source_id: str, tables: Sequence[str], *, frame_count: int) -> None:
    """Also finds the frames of an ingest that broke off: they lie in order, but for gaps among the last few."""
    chunks = beyond = chunk_count(frame_count)
    while "frames" in tables and beyond < chunks + MOST_WRITERS:
        beyond += 1
        chunks = beyond if folder.exists(part_name("frames", source_id, beyond - 1)) else chunks
    for table in tables:
        for chunk in reversed(range(chunks if table in _CHUNKED_TABLES else min(chunks, 1))):
            folder.delete(part_name(table, source_id, chunk))
