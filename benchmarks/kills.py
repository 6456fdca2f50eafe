"""Kills a run at random moments, and resumes it each time: python benchmarks/kills.py WORK [KILLS]

Every Parquet file must be whole at every moment, and the final tables must equal a clean run's.
"""

import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from pano_batch.store.schemas import SCHEMAS
from timing import COMMAND


def check_files(dataset):
    ids = []
    for path in dataset.glob("[!_]*/*"):
        with suppress(FileNotFoundError):
            table = pq.read_table(pa.BufferReader(path.read_bytes()))
            ids += table["source_id"].to_pylist() if path.parent.name == "sources" else []
    assert len(ids) == len(set(ids))


def survivors(processes, timeout_s=15):
    deadline_s = time.monotonic() + timeout_s
    while True:
        alive = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                alive += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        if not alive or time.monotonic() > deadline_s:
            return alive
        time.sleep(0.1)


def workers(driver):
    found = []
    for child in driver.children(recursive=True):
        with suppress(psutil.Error, IndexError):
            found += [child] * child.cmdline()[0].startswith(("ray::run_stage", "ray::SaliencyActor"))
    return found


def run_with_kills(command, dataset, kills, chance):
    """Starts the command again and again until it finishes. Yields what it killed."""
    while True:
        driver, family = (
            psutil.Popen([*command, "-d", dataset], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
            [],
        )
        due_s = time.monotonic() + chance.uniform(0.3, 8)
        while driver.poll() is None:
            check_files(dataset)
            with suppress(psutil.NoSuchProcess):
                if kills and time.monotonic() > due_s:
                    family, busy = driver.children(recursive=True), workers(driver)
                    victim = chance.choice(busy) if busy and chance.random() < 0.5 else driver
                    victim.kill()
                    kills, due_s = kills - 1, time.monotonic() + chance.uniform(1, 4)
                    yield "driver" if victim is driver else "worker"
            time.sleep(0.2)
        assert not (left := survivors(family)), left
        if driver.returncode != -9:
            assert driver.returncode == 0
            return


def check_kills(sources, work, *, kills, seed):
    command, killed, chance = [*COMMAND, "run", *sources, "--every", "1"], Counter(), random.Random(seed)
    subprocess.run([*command, "-d", work / "clean"], check=True, capture_output=True)
    while killed.total() < kills:
        shutil.rmtree(work / "killed", ignore_errors=True)
        killed.update(run_with_kills(command, work / "killed", kills - killed.total(), chance))
        for table in SCHEMAS:
            assert pq.read_table(work / "killed" / table) == pq.read_table(work / "clean" / table), table
        assert not list(work.glob("killed/_*/*"))
    return killed


def make_sources(work, picture, *, clips):
    from clips import write_video

    work.mkdir(parents=True, exist_ok=True)
    return [
        write_video(work / f"{clip}.mp4", [np.roll(picture, 7 * n + clip, 1) for n in range(3 + 17 * (clip % 3))])
        for clip in range(clips)
    ]


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    from demo_clip import render

    folder, count = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 50
    done = check_kills(make_sources(folder, render(width=1024), clips=18), folder, kills=count, seed=0)
    print(f"{dict(done)} kills: every file was always whole, and the tables equal a clean run's")
