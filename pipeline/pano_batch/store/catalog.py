"""The `sources` table. A source's row is its commit: it changes only after the source's files are in place."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, fields

from pano_batch.errors import SourceError, Status, StorageError
from pano_batch.store.folder import Folder
from pano_batch.store.parts import read_file
from pano_batch.store.schemas import SCHEMAS, to_parquet

# Few enough that a commit costs the same in a dataset of any size; enough that 100,000 sources are read in a moment.
_ROWS_A_FILE = 500


@dataclass(frozen=True, kw_only=True, slots=True)
class SourceRow:
    """`schemas.py` describes the fields."""

    source_id: str
    source: str
    status: Status = "pending"
    reason: str | None = None
    stage: str | None = None
    kind: str | None = None
    projection: str | None = None
    stereo: str | None = None
    layout_decided_by: str | None = None
    width_px: int | None = None
    height_px: int | None = None
    duration_s: float | None = None
    clip_start_s: float | None = None
    clip_end_s: float | None = None
    title: str | None = None
    channel: str | None = None
    license: str | None = None
    upload_date: datetime.date | None = None
    frame_count: int = 0
    frames_discarded: bool = False
    file_version: str | None = None


_FIELDS = [field.name for field in fields(SourceRow)]


class Catalog:
    """The table in memory. Each row keeps to one file, so it stands exactly once whenever a process is killed."""

    def __init__(self, folder: Folder):
        self._folder = folder
        self._files: dict[int, dict[str, SourceRow]] = {}
        self._file_of: dict[str, int] = {}
        self._changed: set[int] = set()
        for entry in folder.entries("sources"):
            if entry.base_name.startswith("part-") and entry.extension == "parquet":
                number = int(entry.base_name[len("part-") : -len(".parquet")])
                try:
                    rows = read_file(folder, self._name(number)).to_pylist()
                except SourceError:
                    raise StorageError(f"{folder}/{self._name(number)} can't be read") from None
                self._files[number] = {row["source_id"]: SourceRow(**row) for row in rows}
                self._file_of |= dict.fromkeys(self._files[number], number)
        self._last = max(self._files, default=0)

    @staticmethod
    def _name(number: int) -> str:
        return f"sources/part-{number:05d}.parquet"

    def __iter__(self) -> Iterator[SourceRow]:
        return (row for rows in self._files.values() for row in rows.values())

    def get(self, source_id: str) -> SourceRow | None:
        return self._files[self._file_of[source_id]][source_id] if source_id in self._file_of else None

    def put(self, row: SourceRow) -> None:
        if row.source_id not in self._file_of:
            self._last += len(self._files.get(self._last, ())) >= _ROWS_A_FILE
            self._file_of[row.source_id] = self._last
        number = self._file_of[row.source_id]
        self._files.setdefault(number, {})[row.source_id] = row
        self._changed.add(number)

    def remove(self, source_id: str) -> None:
        number = self._file_of.pop(source_id)
        del self._files[number][source_id]
        self._changed.add(number)

    def commit(self) -> None:
        for number in sorted(self._changed):
            rows = [{name: getattr(row, name) for name in _FIELDS} for row in self._files[number].values()]
            self._folder.write(self._name(number), to_parquet(rows, SCHEMAS["sources"]))
            self._changed.remove(number)
