"""The `sources` table. A source's row is its commit: it changes only after the source's files are in place."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pano_batch.errors import StorageError
from pano_batch.store.folder import Folder
from pano_batch.store.layout import EMPTY_PART, SOURCES_BACKUP, is_ours, is_stray, numbered_name
from pano_batch.store.manifest import Manifest
from pano_batch.store.migration import fill_columns_of_format_2
from pano_batch.store.rows import FIELDS, JSON_FIELDS, SourceRow, cells_of, from_json
from pano_batch.store.schemas import SCHEMAS, from_parquet, to_parquet

# Few enough that a commit costs the same in a dataset of any size; enough that 100,000 sources are read in a moment.
_ROWS_A_FILE = 500


@dataclass
class _File:
    rows: dict[str, SourceRow] = field(default_factory=dict)
    stamp: tuple[int, int] = (0, 0)  # its time of change in ns, and its size, when it was read
    needs_rewriting: bool = False  # it lacks columns, or only its backup is whole


def _stamp(entry: Any) -> tuple[int, int]:
    return entry.mtime_ns or 0, entry.size or 0


def _numbered(entries: list[Any]) -> dict[int, Any]:
    ours = [entry for entry in entries if is_ours(entry.base_name) and entry.base_name != EMPTY_PART]
    return {int(entry.base_name.removesuffix(".parquet").rpartition("-")[2]): entry for entry in ours}


def _values(column: Any) -> list[Any]:
    """Most columns have few distinct values, which their rows can share."""
    values = column.to_pylist()
    shared = dict(zip(values, values, strict=True))
    return list(map(shared.get, values))


class Catalog:
    """The table in memory. Each row keeps to one file, so it stands exactly once whenever a process is killed.

    Each file is written twice, its backup first: damage to one would otherwise cost 500 sources.
    """

    def __init__(self, folder: Folder, manifest: Manifest):
        self._folder, self._manifest = folder, manifest
        self._changed: set[int] = set()
        self.has_format_1 = False  # whether any file was of that format when it was read
        entries = folder.entries("sources")
        self.strays = [f"sources/{entry.base_name}" for entry in entries if is_stray(entry.base_name)]
        stamps = {number: _stamp(entry) for number, entry in _numbered(entries).items()}
        backups = {number: _stamp(entry) for number, entry in _numbered(folder.entries(SOURCES_BACKUP)).items()}
        self._files = {number: self._read(number, stamp) for number, stamp in sorted((backups | stamps).items())}
        for number in self._files.keys() - backups.keys():
            self._files[number].needs_rewriting = True
        self._file_of = {source_id: number for number, file in self._files.items() for source_id in file.rows}
        self._last = max(self._files, default=0)

    def _read(self, number: int, stamp: tuple[int, int]) -> _File:
        for place in ("sources", SOURCES_BACKUP):
            with suppress(FileNotFoundError, ValueError):
                table = self._folder.parse(f"{place}/{numbered_name(number)}", from_parquet)
                break
        else:
            raise StorageError(f"{self._folder}/sources/{numbered_name(number)} is damaged: restore it from a copy")
        columns = {name: _values(table[name]) for name in table.column_names}
        lacking = {name: [None] * len(table) for name in FIELDS if name not in columns}
        columns |= lacking
        if "summarized_with" in lacking:
            fill_columns_of_format_2(columns, self._manifest)
            self.has_format_1 = True
        else:
            columns |= {name: [text and from_json(name, text) for text in columns[name]] for name in JSON_FIELDS}
        rows = dict(
            zip(columns["source_id"], map(SourceRow, *(columns[name] for name in FIELDS), strict=True), strict=True)
        )
        return _File(rows, stamp, needs_rewriting=bool(lacking) or place == SOURCES_BACKUP)

    def __iter__(self) -> Iterator[SourceRow]:
        return (row for file in self._files.values() for row in file.rows.values())

    def __getitem__(self, source_id: str) -> SourceRow:
        return self._files[self._file_of[source_id]].rows[source_id]

    def get(self, source_id: str) -> SourceRow | None:
        return self[source_id] if source_id in self._file_of else None

    def file_number(self, source_id: str) -> int:
        return self._file_of[source_id]

    def latest(self, source_id: str) -> SourceRow:
        """For readers: the row as it is stored now, though another command may be writing."""
        number = self._file_of[source_id]
        stamp = _stamp(self._folder.info(f"sources/{numbered_name(number)}"))
        if stamp[1] and stamp != self._files[number].stamp:
            file = self._read(number, stamp)
            self._files[number] = _File(self._files[number].rows | file.rows, stamp)
        return self[source_id]

    def committed_ns(self, source_id: str) -> int:
        """The store's time of the row's last commit before this was opened. The source's files are all older."""
        return self._files[self._file_of[source_id]].stamp[0]

    def put(self, row: SourceRow) -> None:
        if row.source_id not in self._file_of:
            self._last += len(self._files.get(self._last, _File()).rows) >= _ROWS_A_FILE
            self._file_of[row.source_id] = self._last
        number = self._file_of[row.source_id]
        self._files.setdefault(number, _File()).rows[row.source_id] = row
        self._changed.add(number)

    def remove(self, source_id: str) -> None:
        number = self._file_of.pop(source_id)
        del self._files[number].rows[source_id]
        self._changed.add(number)

    def renew(self) -> None:
        """Makes the next commit rewrite the files that are damaged or of format 1."""
        self._changed.update(number for number, file in self._files.items() if file.needs_rewriting)

    def commit(self) -> None:
        for number in sorted(self._changed):
            rows = self._files[number].rows.values()
            data = to_parquet({name: cells_of(name, rows) for name in FIELDS}, SCHEMAS["sources"])
            for place in (SOURCES_BACKUP, "sources"):
                self._folder.write(f"{place}/{numbered_name(number)}", data)
            self._changed.remove(number)
