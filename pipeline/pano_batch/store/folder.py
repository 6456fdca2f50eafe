"""A folder on local disk or in an object store, whose files appear whole or not at all."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from pano_batch.credentials import escape_credentials
from pano_batch.errors import ForbiddenError, StorageError, UsageError, first_line
from pano_batch.interrupts import uninterrupted
from pano_batch.redaction import redact

OBJECT_STORES = ("s3://", "gs://")
# For work in progress. It bears our name, so nothing in it is the user's; Parquet readers pass over an underscore.
WORKSHOP = "_pano-batch"
STAGING = f"{WORKSHOP}/staging"
REQUESTS_AT_ONCE = 16  # to an object store, where each mostly waits
_GCS_PATIENCE_S = 10  # its own is 15 minutes, deaf to Ctrl-C
_UPLOAD_BYTES = 16 << 20
_LOCAL_TRIES = 4
_READ_PAUSES_S = (0.02, 0.1)
_S3_DENIED = "ACCESS_DENIED"  # pyarrow gives S3's error code only within its message


@lru_cache(maxsize=16)
def _connect(uri: str) -> tuple[Any, str]:
    if uri.startswith("gs://") and "retry_limit_seconds=" not in uri:
        uri += f"{'&' if '?' in uri else '?'}retry_limit_seconds={_GCS_PATIENCE_S}"
    return fs.FileSystem.from_uri(uri)  # type: ignore[no-any-return]


class Folder:
    def __init__(self, location: str | Path):
        location = str(location)
        self.is_local = not location.startswith(OBJECT_STORES)
        if self.is_local and "://" in location:
            raise UsageError(f"{redact(location)} is neither a local path nor an s3:// or gs:// URI")
        self.location = str(Path(location).expanduser().absolute()) if self.is_local else escape_credentials(location)
        with self.reaching():
            self.system, root = (fs.LocalFileSystem(), self.location) if self.is_local else _connect(self.location)
        self.root = root.rstrip("/")

    def __reduce__(self) -> tuple[type[Folder], tuple[str]]:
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
            is_denied = isinstance(error, PermissionError) or _S3_DENIED in str(error)
            kind = ForbiddenError if is_denied else StorageError
            raise kind(f"can't use {self}: {redact(first_line(error))}") from error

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

    def files(self, name: str) -> list[str]:
        """The names of all files below a subfolder, as the other methods take them."""
        return [entry.path[len(self.root) + 1 :] for entry in self.entries(name, recursive=True) if entry.is_file]

    def read(self, name: str) -> bytes:
        # A stream keeps to one generation of an object on GCS, and a file doesn't.
        with self.reaching(may_be_missing=True), self.system.open_input_stream(self.path(name), None) as stream:
            return bytes(stream.read())

    def parse[Parsed](self, name: str, parser: Callable[[bytes], Parsed]) -> Parsed:
        """Reads a file that may be replaced meanwhile. The parser raises ValueError for contents that aren't whole.

        On S3 a read asks for the size, then for that many bytes. So it may get the start of a newer, longer object.
        """
        for pause_s in () if self.is_local else _READ_PAUSES_S:
            with suppress(ValueError):
                return parser(self.read(name))
            time.sleep(pause_s)
        return parser(self.read(name))

    @contextmanager
    def _staged(self, name: str, *, durable: bool) -> Iterator[Any]:
        staged, final = Path(self.path(STAGING), uuid.uuid4().hex), Path(self.path(name))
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

    @contextmanager
    def _uploaded(self, name: str) -> Iterator[Any]:
        """An object appears when its stream is closed, or dropped: an interrupt would publish a part of it."""
        with uninterrupted(), self.system.open_output_stream(self.path(name), compression=None) as stream:
            yield stream

    def _write(self, name: str, fill: Callable[[Any], object], *, durable: bool) -> None:
        with self.reaching():
            # Another command in this folder may clear the staging folder, or remove an empty one, just as we use it.
            for _ in range(_LOCAL_TRIES - 1) if self.is_local else ():
                with suppress(FileNotFoundError, FileExistsError), self._staged(name, durable=durable) as file:
                    fill(file)
                    return
            with self._staged(name, durable=durable) if self.is_local else self._uploaded(name) as file:
                fill(file)

    def write(self, name: str, data: Any, *, durable: bool = True) -> None:
        """Takes bytes or a buffer. What can be made again needn't be `durable` through a power cut."""
        view = memoryview(data)
        self._write(name, lambda file: file.write(view), durable=durable)

    def copy_file(self, name: str, origin: Folder, origin_name: str) -> None:
        """Of any size."""

        def fill(file: Any) -> None:
            with origin.system.open_input_stream(origin.path(origin_name), None) as stream:
                for block in iter(partial(stream.read, _UPLOAD_BYTES), b""):
                    file.write(block)
                    file.flush()  # else an upload would hold all that the network has yet to take

        self._write(name, fill, durable=True)

    def move(self, name: str, new_name: str) -> None:
        """Replaces `new_name` in one step. Does nothing if `name` is gone, so that it can be repeated."""
        with self.reaching(), suppress(FileNotFoundError):
            if self.is_local:
                Path(self.path(new_name)).parent.mkdir(parents=True, exist_ok=True)
            if self.exists(name):
                self.system.move(self.path(name), self.path(new_name))

    def delete(self, name: str) -> None:
        with self.reaching(), suppress(FileNotFoundError):
            self.system.delete_file(self.path(name))

    def remove_if_empty(self, name: str) -> None:
        if self.is_local:  # an object store has no real folders
            with suppress(OSError):
                Path(self.path(name)).rmdir()

    def clear_staging(self) -> None:
        for name in self.files(STAGING):
            self.delete(name)
        for parent, _, _ in os.walk(self.path(WORKSHOP), topdown=False) if self.is_local else ():
            self.remove_if_empty(os.path.relpath(parent, self.root))
