"""Temporary folders that go away even if their process is killed.

One in use is locked, and a lock ends with its process. One that waits for another process is *held* for a while.
"""

import hashlib
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import lock_descriptor

from pano_batch.errors import StorageError

MARK = "PANO_BATCH_RAY_FOLDER"  # in the environment of each process of an embedded Ray

_PREFIX, _RANDOM_LENGTH = "pano-tmp-", 8
_NAME = re.compile(rf"{_PREFIX}\w{{{_RANDOM_LENGTH}}}(-\w{{{_RANDOM_LENGTH}}})?")
_HOLD, _LOCK = "held-for", ".lock"
_HOLD_S = 6 * 3600  # longer than a download waits for a core


def owner_of(dataset_location: str) -> str:
    """A dataset has one writing command at a time, so that one may remove whatever is held for it."""
    return hashlib.sha256(os.fsencode(dataset_location)).hexdigest()[:16]


def hold(folder: Path, *, owner: str) -> None:
    """Lets a scratch folder outlast its block, for `take_over`."""
    (folder / _HOLD).write_text(owner)


def _is_held(folder: Path, unless_by: str | None = None) -> bool:
    try:
        return time.time() - (folder / _HOLD).stat().st_mtime < _HOLD_S and (folder / _HOLD).read_text() != unless_by
    except FileNotFoundError:
        return False


def _suffix(mark: str | None) -> str:
    return f"-{mark[-_RANDOM_LENGTH:]}" if mark else ""


def made_under(mark: str) -> list[Path]:
    """The folders that processes with that `MARK` have made, and that are still there."""
    return list(Path(tempfile.gettempdir()).glob(f"{_PREFIX}?*{_suffix(mark)}"))


def sweep(parent: str | None = None, *, owner: str | None = None) -> None:
    """Removes this user's abandoned folders, and those that are held for this owner."""
    folders = Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*")
    for folder in (one for one in folders if _NAME.fullmatch(one.name)):
        with suppress(OSError):
            if _is_ours(folder):
                descriptor = _lock(folder, waits=False)
                _let_go(folder, descriptor, keep=_is_held(folder, unless_by=owner))


def _is_ours(folder: Path) -> bool:
    """On Windows, where there are no user ids, each user has a temporary folder of their own."""
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and (not hasattr(os, "getuid") or status.st_uid == os.getuid())


def _lock(folder: Path, *, waits: bool = True) -> int:
    """Raises FileNotFoundError if the folder has been swept, and BlockingIOError rather than wait, if so asked."""
    descriptor = os.open(folder / _LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not lock_descriptor(descriptor, blocking=waits):
            raise BlockingIOError(folder)
        if not os.path.samestat(os.fstat(descriptor), (folder / _LOCK).stat()):
            raise FileNotFoundError(folder)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _let_go(folder: Path, descriptor: int, *, keep: bool) -> None:
    if not keep:
        shutil.rmtree(folder, ignore_errors=True)
    os.close(descriptor)
    if not keep and os.name == "nt":  # which removes no file that is open
        shutil.rmtree(folder, ignore_errors=True)


def _claim(parent: str | None) -> tuple[Path, int]:
    while True:  # another process may sweep the folder before it is locked
        folder = Path(tempfile.mkdtemp(_suffix(os.environ.get(MARK)), _PREFIX, parent))
        with suppress(FileNotFoundError):
            return folder, _lock(folder)


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    try:
        sweep(parent)
        folder, descriptor = _claim(parent)
    except OSError as error:
        raise StorageError(f"can't make a scratch folder: {error}; free some space or set TMPDIR") from error
    try:
        yield folder
    finally:
        _let_go(folder, descriptor, keep=_is_held(folder))


@contextmanager
def take_over(folder: Path, *, keep: bool = False) -> Iterator[None]:
    """Removes a held folder after the block, unless it is to `keep` it and all went well.

    If this process is killed, it stays held for the next try.
    """
    descriptor, is_kept = _lock(folder), False
    try:
        yield
        is_kept = keep
    finally:
        _let_go(folder, descriptor, keep=is_kept)
