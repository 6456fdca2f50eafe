"""Writing into a folder that may hold the user's files too. We replace or delete only what we wrote.

A hidden ledger there has the name and checksum of each file that we wrote. So one that the user has edited is theirs.
A file is entered before it is written, so that a kill leaves none that we would take for the user's.
"""

import json
import posixpath
import threading
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pano_batch.errors import SourceError, UsageError
from pano_batch.store.folder import REQUESTS_AT_ONCE, Folder
from pano_batch.store.layout import LEDGER
from pano_batch.store.rows import SourceRow

_BATCH_BYTES, _BLOCK_BYTES = 4 << 20, 1 << 20


@dataclass(frozen=True)
class Made:
    """How an output went."""

    count: int  # of its pictures or pages
    troubles: list[tuple[SourceRow, SourceError]]  # sources that it lacks, or has only in part
    left_alone: list[str]


def _checksum(blocks: Iterable[Any]) -> int:
    """The size and the CRC-32, in one number."""
    size = crc = 0
    for block in blocks:
        size, crc = size + len(block), zlib.crc32(block, crc)
    return size << 32 | crc


def _checksum_in(folder: Folder, name: str) -> int | None:
    """None if there is no such file."""
    with (
        suppress(FileNotFoundError),
        folder.reaching(may_be_missing=True),
        folder.system.open_input_stream(folder.path(name), None) as stream,
    ):
        return _checksum(iter(partial(stream.read, _BLOCK_BYTES), b""))
    return None


def _for_each[Done](folder: Folder, function: Callable[[str], Done], names: Iterable[str]) -> list[Done]:
    if folder.is_local:
        return list(map(function, names))
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        return list(pool.map(function, names))


def sealed_kinds(folder: Folder, group: str) -> dict[str, str]:
    """The seal of each kind within `group/` that was finished with one, has not been begun again, and lacks no file."""
    present = {entry.base_name for entry in folder.entries() if entry.size}
    by_kind = defaultdict(list)
    for name in folder.files(f"{LEDGER}/{group}"):
        by_kind[name.removeprefix(f"{LEDGER}/").rpartition("-")[0]].append(name)

    def seal(kind: str) -> str | None:
        with suppress(FileNotFoundError, ValueError):
            (name,) = by_kind[kind]
            if present.issuperset(folder.parse(name, json.loads)):
                return name.rpartition("-")[2].removesuffix(".json")
        return None

    return {kind: found for kind, found in zip(by_kind, _for_each(folder, seal, by_kind), strict=True) if found}


class OwnedFolder:
    """Each `kind` of output has a ledger of its own, so that a report and an export can share a folder.

    Where there is none, `unlisted` names the files that are ours all the same.
    """

    def __init__(self, folder: Folder, kind: str, unlisted: Callable[[Folder], Iterable[str]] = lambda _: ()):
        self.folder, self._kind = folder, kind
        self.left_alone: list[str] = []  # the user's files that stand where ours would
        prefix = f"{LEDGER}/{kind}-"
        self._ledger_files = [name for name in folder.files(posixpath.dirname(prefix)) if name.startswith(prefix)]
        self._earlier: dict[str, list[int]] = {}  # after a kill, a file may be either of two that we meant to write
        for name in self._ledger_files:
            with suppress(FileNotFoundError, ValueError):
                for entered, checksums in folder.parse(name, json.loads).items():
                    self._earlier.setdefault(entered, []).extend(checksums)
        if not self._ledger_files:
            self._earlier = {name: [found] for name in unlisted(folder) if (found := self._found(name)) is not None}
        self._current: dict[str, list[int]] = {}
        self._batch: dict[str, Any] = {}
        self._batch_bytes, self._lock = 0, threading.Lock()

    def _found(self, name: str) -> int | None:
        return _checksum_in(self.folder, name)

    def _for_each[Done](self, function: Callable[[str], Done], names: Iterable[str]) -> list[Done]:
        return _for_each(self.folder, function, names)

    def claim(self, name: str, data: bytes | None = None) -> None:
        """Refuses at once if a file that is sure to be written is the user's, unless it holds just that `data`."""
        if self._found(name) not in (None, *self._earlier.get(name, ()), data and _checksum([data])):
            raise UsageError(
                f"{self.folder}/{name} was not written by pano-batch, or has been edited since: "
                "move it away, or give another --output"
            )

    def earlier_names(self) -> Iterator[str]:
        return iter(self._earlier)

    def keep(self, name: str) -> None:
        """An earlier file stays as it is."""
        if name in self._earlier:
            self._current.setdefault(name, self._earlier[name])

    def keep_rest(self) -> None:
        """So do all those that haven't been written again."""
        self._current = self._earlier | self._current

    def read(self, name: str) -> bytes | None:
        """An earlier file; None if it is gone, or is now the user's."""
        with suppress(FileNotFoundError):
            if _checksum([data := self.folder.read(name)]) in self._earlier[name]:
                return data
            self.left_alone.append(name)
        return None

    def write(self, name: str, data: Any) -> None:
        """Takes bytes or a buffer, from any thread. Files are written in batches; `flush` ends one."""
        with self._lock:
            self._batch[name] = data
            self._batch_bytes += len(data)
            if self._batch_bytes >= _BATCH_BYTES:
                self.flush()

    def write_file(self, name: str, path: Path) -> None:
        """Copies a local file of any size, at once."""
        self.copy_file(name, Folder(path.parent), path.name)

    def copy_file(self, name: str, origin: Folder, origin_name: str) -> None:
        """Likewise from any folder, and from any thread."""
        if (checksum := _checksum_in(origin, origin_name)) is None:
            raise FileNotFoundError(origin_name)
        with self._lock:
            self._put({name: checksum}, lambda _: self.folder.copy_file(name, origin, origin_name))

    def _enter(self, checksums: dict[str, list[int]], seal: str | None = None) -> None:
        self._ledger_files.append(f"{LEDGER}/{self._kind}-{seal or uuid.uuid4().hex}.json")
        self.folder.write(self._ledger_files[-1], json.dumps(checksums).encode())

    def flush(self) -> None:
        batch, self._batch, self._batch_bytes = self._batch, {}, 0
        checksums = {name: _checksum([data]) for name, data in batch.items()}
        self._put(checksums, lambda name: self.folder.write(name, batch[name], durable=False))

    def _put(self, checksums: dict[str, int], write: Callable[[str], None]) -> None:
        due = {}
        for (name, checksum), found in zip(checksums.items(), self._for_each(self._found, checksums), strict=True):
            # An empty file is what a power cut leaves of one that was not yet on the disk.
            is_ours = name in self._earlier and found in (0, *self._earlier[name])
            if found not in (None, checksum) and not is_ours and [found] != self._current.get(name):
                self.left_alone.append(name)
                continue
            self._current[name] = [checksum]
            if found != checksum:
                due[name] = [checksum]
        if due:
            if not self._ledger_files:
                self._enter(self._earlier)
            self._enter(due)
            self._for_each(write, due)

    def _delete_if_ours(self, name: str) -> None:
        is_inside = not posixpath.normpath(name).startswith(("/", ".."))  # whatever a ledger may have been made to say
        if is_inside and self._found(name) in self._earlier[name]:
            self.folder.delete(name)
            if parent := posixpath.dirname(name):
                self.folder.remove_if_empty(parent)

    def finish(self, *, seal: str | None = None) -> None:
        """Deletes our earlier files that were neither written again nor kept.

        A kind that is one of many, written side by side, gets a `seal`: a word that says what made its files.
        """
        self.flush()
        self._for_each(self._delete_if_ours, self._earlier.keys() - self._current.keys())
        if seal or len(self._ledger_files) != 1 or self._current != self._earlier:
            self._enter(self._current, seal)
            self._for_each(self.folder.delete, set(self._ledger_files) - {self._ledger_files[-1]})
        if not seal:
            self.folder.clear_staging()

    def dissolve(self) -> None:
        """Deletes all our files of this kind, and then their ledger."""
        self._for_each(self._delete_if_ours, self._earlier)
        self._for_each(self.folder.delete, self._ledger_files)
        self.folder.remove_if_empty(posixpath.dirname(f"{LEDGER}/{self._kind}"))
