"""Temporary folders that go away even if their process is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pano_batch.errors import StorageError

_PREFIX = "pano-tmp-"


def sweep(parent: str | None = None) -> None:
    """Removes this user's abandoned folders. One in use is locked, and a lock ends with its process."""
    for folder in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}????????"):
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(descriptor).st_uid == os.getuid():
                    shutil.rmtree(folder)
            finally:
                os.close(descriptor)


def _claim(parent: str | None) -> tuple[Path, int]:
    while True:  # another process may sweep the folder before it is locked
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        with suppress(FileNotFoundError):
            descriptor = os.open(folder, os.O_RDONLY)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if folder.exists():
                return folder, descriptor
            os.close(descriptor)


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
        shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)
