"""The tables whose rows are small, and are read for the whole dataset at once.

A source's rows lie in the file that has the number of its file of `sources`, so they stand once whenever a process is
killed. They can be made again from the other tables, so a damaged file counts as an empty one.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa

from pano_batch.errors import DamagedError
from pano_batch.store.folder import Folder
from pano_batch.store.layout import EMPTY_PART, is_ours, numbered_name
from pano_batch.store.parts import Row, StoredParts, read_columns
from pano_batch.store.rows import SourceRow
from pano_batch.store.schemas import SCHEMAS, to_parquet

_READERS = 8


def read_packed(
    folder: Folder, table: str, columns: Sequence[str] | None = None, digest: Callable[[Any], Any] = lambda part: part
) -> list[Any]:
    """For each file, an Arrow table; or what `digest` makes of it, so that no more need be held."""

    def read(name: str) -> list[Any]:
        with suppress(DamagedError):
            return [digest(read_columns(folder, f"{table}/{name}", columns))]
        return []

    names = [one.base_name for one in folder.entries(table) if is_ours(one.base_name) and one.base_name != EMPTY_PART]
    with ThreadPoolExecutor(_READERS) as pool:
        return list(chain.from_iterable(pool.map(read, names)))


def source_ids_in(folder: Folder, table: str) -> set[str]:
    return set().union(*read_packed(folder, table, ["source_id"], lambda part: part["source_id"].unique().to_pylist()))


def highlight_rois(folder: Folder, row: SourceRow) -> list[Row]:
    """What that table should hold of a source whose files agree with its row."""
    parts = StoredParts(folder, row.source_id)
    with suppress(DamagedError):
        if row.has_results:
            places = {(one["frame_index"], one["rank"]) for one in parts.read("summaries")}
            return [one for one in parts.read("rois") if (one["frame_index"], one["rank"]) in places]
    return []


class PackedTable:
    def __init__(self, folder: Folder, table: str, file_number: Callable[[str], int]):
        self._folder, self._table, self._file_number = folder, table, file_number
        self._due: dict[int, dict[str, Sequence[Row]]] = {}  # by file, then by source

    @property
    def has_changes(self) -> bool:
        return bool(self._due)

    def put(self, source_id: str, rows: Sequence[Row]) -> None:
        """They replace all that the source has."""
        self._due.setdefault(self._file_number(source_id), {})[source_id] = rows

    def commit(self) -> None:
        for number in sorted(self._due):
            self._rewrite(f"{self._table}/{numbered_name(number)}", self._due[number])
            del self._due[number]

    def _rewrite(self, name: str, changes: dict[str, Sequence[Row]]) -> None:
        schema = SCHEMAS[self._table]
        try:
            stored = read_columns(self._folder, name)
        except DamagedError:
            stored = pa.Table.from_pylist([], schema)
        is_kept = [source_id not in changes for source_id in stored["source_id"].to_pylist()]
        new = [row | {"source_id": source_id} for source_id, rows in changes.items() for row in rows]
        if not (new or any(is_kept)):
            self._folder.delete(name)
        elif new or not all(is_kept):
            parts = [stored.filter(pa.array(is_kept, pa.bool_())), pa.Table.from_pylist(new, schema)]
            table = pa.concat_tables(parts).sort_by("source_id").combine_chunks()  # the same in any order of arrival
            self._folder.write(name, to_parquet(dict(zip(schema.names, table.columns, strict=True)), schema))
