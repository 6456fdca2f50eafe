"""Shared by the benchmarks: one core, and commands timed as a user would time them."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import psutil

from pano_batch.runtime.session import WORKER_ENVIRONMENT

COMMAND = [sys.executable, "-m", "pano_batch"]


def use_one_core():
    """Starts this script again with a worker's environment, which libraries read only when they load."""
    if not WORKER_ENVIRONMENT.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | WORKER_ENVIRONMENT)


def best_ms(function, *arguments, repeats=3, **options):
    """The quickest of a few calls, and the result."""
    times_s = []
    for _ in range(repeats):
        start_s = time.perf_counter()
        result = function(*arguments, **options)
        times_s.append(time.perf_counter() - start_s)
    return 1000 * min(times_s), result


@dataclass(frozen=True)
class Cost:
    seconds: float
    driver_mb: float
    largest_mb: float  # of any one process


def timed(*arguments, command=COMMAND, memory=False):
    """Runs a command to its end. Memory is the peak resident size, from /proc."""
    start_s, peaks_kb = time.perf_counter(), {}
    errors = tempfile.TemporaryFile()  # noqa: SIM115, since a pipe that nobody reads would fill, and stop the command
    process = psutil.Popen([*command, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=errors)
    while memory and process.poll() is None:
        try:
            for one in [process, *process.children(recursive=True)]:
                with open(f"/proc/{one.pid}/status") as status:  # noqa: PTH123
                    for line in filter(lambda line: line.startswith("VmHWM"), status):
                        peaks_kb[one.pid] = int(line.split()[1])
        except OSError, psutil.Error:
            pass
        time.sleep(0.1)
    with errors:
        if process.wait():
            errors.seek(0)
            sys.exit(errors.read().decode())
    return Cost(
        time.perf_counter() - start_s, peaks_kb.get(process.pid, 0) / 1024, max(peaks_kb.values(), default=0) / 1024
    )
