"""Where each file of a dataset lies. Names are fixed, so that writing one again is harmless."""

import math
import re

from pano_batch.store.folder import WORKSHOP
from pano_batch.store.rows import SourceRow

MANIFEST = "dataset.json"
EMPTY_PART = "empty.parquet"  # so that a table with no rows still opens, with its columns
SOURCES_BACKUP = "sources-backup"
MANIFEST_BACKUP = f"{SOURCES_BACKUP}/settings.json"
DRAFTS = f"{WORKSHOP}/drafts"  # replacements that aren't whole yet, laid out as the tables are
DAMAGE_NOTES = f"{WORKSHOP}/damaged"  # an empty file for each that a reading command couldn't use
DUPLICATES_DUE = f"{WORKSHOP}/duplicates-due"  # an empty file, for as long as `duplicate_of` lags behind
GLIMPSES = f"{WORKSHOP}/glimpses"  # a small picture of each file that was skipped, as it is, for the report
LEDGER = ".pano-batch"  # in a folder of outputs: JSON files that name those that we wrote
STRAYS = "set-aside"  # copies of our files that another program put among the tables

CHUNK_FRAMES = 16  # in a file of frames, saliency or crops
MOST_WRITERS = 8  # threads that write one source's frames
RESULT_TABLES = ("saliency", "crops", "rois", "summaries")
PART_TABLES = ("frames", *RESULT_TABLES)
PACKED_TABLES = ("highlight_rois", "fingerprints", "embeddings")
_CHUNKED_TABLES = ("frames", "saliency", "crops")
_OUR_STEM = re.compile(r"empty|part-\d{5,}|[0-9a-f]{16}-\d{5,}")


def chunk_count(frame_count: int) -> int:
    return math.ceil(frame_count / CHUNK_FRAMES)


def part_name(table: str, source_id: str, chunk: int = 0) -> str:
    return f"{table}/{source_id}-{chunk:05d}.parquet"


def numbered_name(number: int) -> str:
    """Of a file that holds many sources' rows."""
    return f"part-{number:05d}.parquet"


def parse_part_name(name: str) -> tuple[str, str]:
    """The table and the source's id."""
    *_, table, base_name = name.split("/")
    return table, base_name.partition("-")[0]


def part_count(table: str, frame_count: int) -> int:
    chunks = chunk_count(frame_count)
    return chunks if table in _CHUNKED_TABLES else min(chunks, 1)


def part_names(row: SourceRow, table: str) -> list[str]:
    """The files that a source has in a table, by its row."""
    has_any = (row.ingested_with and not row.frames_discarded) if table == "frames" else row.has_results
    count = part_count(table, row.frame_count) if has_any else 0
    return [part_name(table, row.source_id, chunk) for chunk in range(count)]


def is_ours(base_name: str) -> bool:
    return base_name.endswith(".parquet") and bool(_OUR_STEM.fullmatch(base_name.removesuffix(".parquet")))


def is_stray(base_name: str) -> bool:
    """A copy of one of our files, such as a sync tool's `part-00000 (1).parquet`. Its rows would stand twice."""
    return (
        base_name[0] not in "._"
        and ".parquet" in base_name
        and bool(_OUR_STEM.search(base_name))
        and not is_ours(base_name)
    )


def log_name(source_id: str) -> str:
    return f"logs/{source_id}.log"


def glimpse_name(source_id: str) -> str:
    return f"{GLIMPSES}/{source_id}.jpg"


def model_name(fingerprint: str) -> str:
    return f"models/{fingerprint}.safetensors"
