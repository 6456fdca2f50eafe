"""Format 1, which recorded one set of settings for all its `sources`, and had fewer columns in `rois`.

Its rows are upgraded as they are read. A writing command then stores them, a file at a time, and the manifest's
settings don't change until it has. So a dataset that is half migrated reads the same as before and after.
"""

import re
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from typing import Any

from pano_batch.store.folder import Folder
from pano_batch.store.layout import is_ours
from pano_batch.store.manifest import Manifest
from pano_batch.store.rows import UNCLAIMED
from pano_batch.store.schemas import SCHEMAS, from_parquet, to_parquet

_MAY_HAVE_ANOTHER_ID = re.compile(r"(?i)https?://(?!www\.youtube\.com/watch)")


def _widen(folder: Folder, name: str) -> None:
    with suppress(FileNotFoundError, ValueError):  # damage is for the audit to find
        table, schema = folder.parse(name, from_parquet), SCHEMAS["rois"]
        if table.column_names != schema.names:
            folder.write(
                name, to_parquet({name: [None] * len(table) for name in schema.names} | table.to_pydict(), schema)
            )


def widen_rois(folder: Folder, pool: Executor) -> None:
    """Gives every file the new columns, with nulls. It must come before the rows of `sources` are stored."""
    names = sorted(f"rois/{entry.base_name}" for entry in folder.entries("rois") if is_ours(entry.base_name))
    # Other readers take the columns from the first file, and then need them in all the rest.
    for batch in (names[1:], names[:1]):
        list(pool.map(partial(_widen, folder), batch))


def fill_columns_of_format_2(columns: dict[str, list[Any]], manifest: Manifest) -> None:
    """Takes a file of `sources`, by column, in which the new ones are all null."""
    statuses = columns["status"]
    were_ingested = [
        status in ("ingested", "summarized") or stage == "summarize"
        for status, stage in zip(statuses, columns["stage"], strict=True)
    ]
    columns["ingested_with"] = [manifest.sampling if was else None for was in were_ingested]
    columns["summarized_with"] = [manifest.recipe if status == "summarized" else None for status in statuses]

    # Whether `--stereo` was given too is not known, but it is safe to keep what was found.
    were_given = [decided_by == "option" for decided_by in columns["layout_decided_by"]]
    projections = ["vr180" if projection == "partial" else projection for projection in columns["projection"]]
    for name, values in (("given_projection", projections), ("given_stereo", columns["stereo"])):
        columns[name] = [value if was else None for value, was in zip(values, were_given, strict=True)]
    columns["alias"] = [UNCLAIMED if _MAY_HAVE_ANOTHER_ID.match(source) else None for source in columns["source"]]
