"""A folder on local disk or in an object store, whose files appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from pano_batch.errors import StorageError, UsageError, first_line
from pano_batch.redaction import redact

OBJECT_STORES = ("s3://", "gs://")
_STAGING = "_staging"  # Parquet readers pass over names that start with an underscore


@lru_cache(maxsize=16)
def _connect(uri: str) -> tuple[Any, str]:
    return fs.FileSystem.from_uri(uri)  # type: ignore[no-any-return]


class Folder:
    def __init__(self, location: str | Path):
        location = str(location)
        self.is_local = not location.startswith(OBJECT_STORES)
        if self.is_local and "://" in location:
            raise UsageError(f"{redact(location)} is neither a local path nor an s3:// or gs:// URI")
        self.location = str(Path(location).expanduser().absolute()) if self.is_local else location
        with self.reaching():
            self.system, root = (fs.LocalFileSystem(), self.location) if self.is_local else _connect(location)
        self.root = root.rstrip("/")

    def __reduce__(self) -> tuple[type["Folder"], tuple[str]]:
        return Folder, (self.location,)  # each node connects with its own credentials

    def __str__(self) -> str:
        return self.location if self.is_local else redact(self.location).partition("?")[0].rstrip("/")

    @contextmanager
    def reaching(self, *, may_be_missing: bool = False) -> Iterator[None]:
        """Turns the file system's errors into ones that stop the command."""
        try:
            yield
        except (OSError, pa.ArrowInvalid) as error:
            if may_be_missing and isinstance(error, FileNotFoundError):
                raise
            raise StorageError(f"can't use {self}: {redact(first_line(error))}") from error

    def path(self, name: str) -> str:
        return f"{self.root}/{name}".rstrip("/")

    def info(self, name: str) -> Any:
        with self.reaching():
            return self.system.get_file_info(self.path(name))

    def exists(self, name: str) -> bool:
        return bool(self.info(name).type != fs.FileType.NotFound)

    def entries(self, name: str = "", *, recursive: bool = False) -> list[Any]:
        with self.reaching():
            found = self.system.get_file_info(
                fs.FileSelector(self.path(name), allow_not_found=True, recursive=recursive)
            )
        return sorted(found, key=lambda entry: entry.path)

    def read(self, name: str) -> bytes:
        with self.reaching(may_be_missing=True), self.system.open_input_file(self.path(name)) as file:
            return bytes(file.read())

    @contextmanager
    def _staged(self, name: str, *, durable: bool) -> Iterator[Any]:
        staged, final = Path(self.path(_STAGING), uuid.uuid4().hex), Path(self.path(name))
        for parent in (staged.parent, final.parent):
            parent.mkdir(parents=True, exist_ok=True)
        try:
            with staged.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            staged.replace(final)
        finally:
            staged.unlink(missing_ok=True)

    def write(self, name: str, data: Any, *, durable: bool = True) -> None:
        """Takes bytes or a buffer. What can be made again needn't be `durable` through a power cut."""
        with self.reaching():
            if self.is_local:
                opened = self._staged(name, durable=durable)
            else:  # an object appears only once it is complete
                opened = self.system.open_output_stream(self.path(name), compression=None)
            with opened as file:
                file.write(data)

    def delete(self, name: str) -> None:
        with self.reaching(), suppress(FileNotFoundError):
            self.system.delete_file(self.path(name))

    def clear_staging(self) -> None:
        for entry in self.entries(_STAGING):
            self.delete(f"{_STAGING}/{entry.base_name}")
        if self.is_local:
            with suppress(OSError):
                Path(self.path(_STAGING)).rmdir()
