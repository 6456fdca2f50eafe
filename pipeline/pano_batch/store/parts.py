"""One source's rows in the tables other than `sources`."""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

from pano_batch.arrays import Picture
from pano_batch.errors import DamagedError, StorageError
from pano_batch.pictures import decode_picture, encode_jpeg
from pano_batch.store.folder import Folder
from pano_batch.store.layout import DRAFTS, MANIFEST, part_name
from pano_batch.store.schemas import IMAGE, SCHEMAS, from_parquet, to_parquet
from pano_batch.store.tiles import TiledFrame, encode_tiled, open_frame

type Row = dict[str, Any]  # by column; a picture is its bytes, or what `Parts.pack` gave

_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_ZEROED = bytes(64)  # in a JPEG this would be three blocks with every coefficient at -1


class Parts(Protocol):
    """What a stage reads and writes."""

    def read(self, table: str, *, chunk: int = 0, columns: Sequence[str] | None = None) -> list[Row]: ...

    def write(self, table: str, rows: Sequence[Row], *, chunk: int = 0) -> None: ...

    def pack(self, picture: Picture, *, is_frame: bool = False) -> bytes | Picture:
        """A frame or a crop, as its row holds it."""


def unpack(packed: bytes | Picture) -> Picture:
    return decode_picture(packed) if isinstance(packed, bytes) else packed


def unpack_lazily(packed: bytes | Picture) -> TiledFrame | Picture:
    """A frame, of which only parts are wanted."""
    return open_frame(packed) if isinstance(packed, bytes) else packed


@dataclass(frozen=True)
class MemoryParts:
    """For one panorama and no dataset. Its pictures are never compressed."""

    _rows: dict[tuple[str, int], list[Row]] = field(default_factory=dict)

    def read(self, table: str, *, chunk: int = 0, columns: Sequence[str] | None = None) -> list[Row]:
        return self._rows[table, chunk]

    def write(self, table: str, rows: Sequence[Row], *, chunk: int = 0) -> None:
        self._rows[table, chunk] = list(rows)

    def pack(self, picture: Picture, *, is_frame: bool = False) -> Picture:
        return picture


@dataclass(frozen=True, slots=True)
class StoredParts:
    folder: Folder
    source_id: str
    drafted: tuple[str, ...] = ()  # the tables whose files lie among the drafts

    def name(self, table: str, chunk: int = 0) -> str:
        return f"{DRAFTS}/" * (table in self.drafted) + part_name(table, self.source_id, chunk)

    def read(self, table: str, *, chunk: int = 0, columns: Sequence[str] | None = None) -> list[Row]:
        return read_rows(self.folder, self.name(table, chunk), columns)

    def write(self, table: str, rows: Sequence[Row], *, chunk: int = 0) -> None:
        if self.folder.is_local:  # else a node with a disk of its own would make the folder there
            _check_reachable(self.folder)
        columns = {column.name: [row.get(column.name) for row in rows] for column in SCHEMAS[table]}
        columns["source_id"] = [self.source_id] * len(rows)
        for name in (column.name for column in SCHEMAS[table] if column.type == IMAGE):
            columns[name] = [data and {"bytes": data, "path": None} for data in columns[name]]
        self.folder.write(self.name(table, chunk), to_parquet(columns, SCHEMAS[table]))

    def pack(self, picture: Picture, *, is_frame: bool = False) -> bytes:
        return encode_tiled(picture) if is_frame else encode_jpeg(picture)


def _check_reachable(folder: Folder) -> None:
    if not folder.exists(MANIFEST):
        raise StorageError(
            f"{folder} is gone, or a worker can't see it: it must be on a disk that all nodes share, s3:// or gs://"
        )


def _check_picture(data: bytes) -> None:
    """The files of format 1 have no checksums, and a JPEG decoder makes what it can of a hole."""
    if data.startswith(_JPEG_START):
        if not data.endswith(_JPEG_END) or _ZEROED in data:
            raise ValueError("a JPEG is not whole")
        return
    from PIL import PngImagePlugin

    try:
        PngImagePlugin.PngImageFile(io.BytesIO(data)).verify()
    except (OSError, SyntaxError) as error:
        raise ValueError("a PNG is not whole") from error


def _to_rows(table: Any) -> list[Row]:
    rows: list[Row] = table.to_pylist()
    for name in (column.name for column in table.schema if column.type == IMAGE):
        for row in (row for row in rows if row[name]):
            row[name] = row[name]["bytes"] or b""
            _check_picture(row[name])
    return rows


def _read[Parsed](folder: Folder, name: str, columns: Sequence[str] | None, convert: Callable[[Any], Parsed]) -> Parsed:
    # Only these columns' bytes are fetched. If that fails, reading the whole file tells why.
    with suppress(OSError, ValueError):
        if columns:
            with folder.system.open_input_file(folder.path(name)) as file:
                return convert(from_parquet(file, columns))
    try:
        return folder.parse(name, lambda data: convert(from_parquet(data, columns)))
    except FileNotFoundError:
        problem = "is missing"
    except ValueError:
        problem = "is damaged"
    except StorageError as error:
        problem = f"can't be read ({error})"
    _check_reachable(folder)
    raise DamagedError(name, problem)


def read_rows(folder: Folder, name: str, columns: Sequence[str] | None = None) -> list[Row]:
    """Raises DamagedError if the fault is this file's, and StorageError if it is the whole store's."""
    return _read(folder, name, columns, _to_rows)


def read_columns(folder: Folder, name: str, columns: Sequence[str] | None = None) -> Any:
    """Likewise, as an Arrow table."""
    return _read(folder, name, columns, lambda table: table)
