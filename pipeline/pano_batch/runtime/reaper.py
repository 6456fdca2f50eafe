"""Ends an embedded Ray's processes and removes its files, even if the command itself is killed.

Left alone, those that were still starting would wait minutes for a Ray that is gone. It also has the last word when
Ray, on losing one of its own processes, ends the command on the spot.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from pano_batch.scratch import MARK, made_under, sweep

_DYING_S = 10  # the longest that we wait for a killed process to let go of its folder
_GOODBYE = b"goodbye"


def _marked_processes(folder: Path) -> list[psutil.Process]:
    """Those that were started, however indirectly, inside `reaping(folder, …)`."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(MARK) == str(folder):
                found.append(process)
    return found


def _reap(folder: Path, owner: str) -> None:
    while left := _marked_processes(folder):  # one may have started another meanwhile
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=0.05)
    sweep(owner=owner)
    # A process that is dying has no environment to be found by, but may still have its locks.
    deadline_s = time.monotonic() + _DYING_S
    while made_under(str(folder)) and time.monotonic() < deadline_s:
        time.sleep(0.05)
        sweep(owner=owner)
    sweep(str(folder.parent))


@contextmanager
def reaping(folder: Path, owner: str) -> Iterator[None]:
    # The watcher's input ends when this process does, however that happens.
    command = [sys.executable, "-m", __name__, str(folder), owner]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True) as watcher:
        os.environ |= {MARK: str(folder), "SPT_NOENV": "1"}  # else a worker's title overwrites its environment
        try:
            yield
        finally:
            del os.environ[MARK]
            watcher.communicate(_GOODBYE)


if __name__ == "__main__":
    if sys.stdin.buffer.read() != _GOODBYE:
        advice = "What was finished is kept: run the same command again to go on."
        with suppress(OSError):  # whoever was listening may be gone too
            print(f"pano-batch: the command was killed, or its Ray was. {advice}", file=sys.stderr, flush=True)
    _reap(Path(sys.argv[1]), sys.argv[2])
