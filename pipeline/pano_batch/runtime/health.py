"""Noticing that an embedded Ray can't go on. Left to itself, it waits for ever or blames its workers."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from pano_batch.errors import PanoError, StorageError

_VITAL_PROCESSES = ("raylet", "gcs_server")
_LEAST_FREE_BYTES = 4 << 20  # each worker needs its logs
_LOOK_EVERY_S, _GRACE_S = 0.5, 10


def check_space(folder: Path) -> None:
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise StorageError(f"{folder.parent}, where Ray keeps its files, is full: free some space or set TMPDIR")


def _has_ended(process: psutil.Process) -> bool:
    try:
        return bool(process.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


@contextmanager
def watching(folder: Path, shut_down: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Yields a check that raises if Ray is unwell. A command that is stuck inside a dead Ray is ended."""
    vital = {child: name for child in psutil.Process().children() if (name := child.name()) in _VITAL_PROCESSES}
    done = threading.Event()

    def ended() -> list[str]:
        return [name for process, name in vital.items() if _has_ended(process)]

    def check() -> None:
        check_space(folder)
        if names := ended():
            raise PanoError(
                f"Ray's {names[0]} has ended, perhaps killed for want of memory. "
                "What was finished is kept: run the same command again to go on"
            )

    def watch() -> None:
        while not done.wait(_LOOK_EVERY_S):
            if ended() and not done.wait(_GRACE_S):
                os._exit(1)  # as safe as any kill, and the reaper says what happened

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield check
    finally:
        if ended():
            shut_down()  # while it is still watched, since this too may get stuck
        done.set()
