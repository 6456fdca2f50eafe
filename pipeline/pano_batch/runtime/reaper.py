"""Ends an embedded Ray's processes and removes its files, even if the command itself is killed.

Left alone, those that were still starting would wait minutes for a Ray that is gone.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from pano_batch.scratch import sweep

_MARK = "PANO_BATCH_RAY_FOLDER"


def _marked_processes(folder: Path) -> list[psutil.Process]:
    """Those that were started, however indirectly, inside `reaping(folder)`."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(_MARK) == str(folder):
                found.append(process)
    return found


def _reap(folder: Path) -> None:
    while left := _marked_processes(folder):  # one may have started another meanwhile
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=0.05)
    sweep()
    sweep(str(folder.parent))


@contextmanager
def reaping(folder: Path) -> Iterator[None]:
    # The watcher's input ends when this process does, however that happens.
    command = [sys.executable, "-m", __name__, str(folder)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ):
        os.environ |= {_MARK: str(folder), "SPT_NOENV": "1"}  # else a worker's title overwrites its environment
        try:
            yield
        finally:
            del os.environ[_MARK]


if __name__ == "__main__":
    sys.stdin.read()
    _reap(Path(sys.argv[1]))
