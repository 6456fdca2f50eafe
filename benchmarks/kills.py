"""Kills commands at random moments, and resumes each time: python benchmarks/kills.py WORK [KILLS]

The commands are a first run, an overwrite and a migration, in turn. Every Parquet file must be whole at every moment,
no source may be without the results that it had, and the final tables must equal those of a command left in peace.
"""

import json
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

from pano_batch import Dataset
from pano_batch.store.schemas import SCHEMAS
from timing import COMMAND

RELEASED = Path(__file__).parents[1] / "tests/released/format-1/dataset"


def check_files(dataset):
    ids = []
    for path in dataset.glob("[!_]*/*.parquet"):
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
            found += [child] * child.cmdline()[0].startswith(("ray::run_stage", "ray::ModelActor"))
    return found


def check_results(dataset, source_ids):
    opened = Dataset(dataset)
    kept = {row.source_id for row in opened.sources if row.source_id in source_ids and opened.highlights(row)}
    assert kept == source_ids


def as_format_1(dataset, *, spare_rows=0):
    """The released dataset. Spare rows, of skipped sources, make its migration last long enough to be killed."""
    shutil.copytree(RELEASED, dataset)
    table = pq.read_table(dataset / "sources/part-00000.parquet")
    skipped = next(row for row in table.to_pylist() if row["status"] == "skipped")
    for number in range(1, spare_rows // 500 + 1):
        rows = [skipped | {"source_id": f"{500 * number + row:016x}"} for row in range(500)]
        pq.write_table(table.from_pylist(rows, table.schema), dataset / f"sources/part-{number:05d}.parquet")


def is_migrating(dataset):
    is_begun = json.loads((dataset / "dataset.json").read_text())["format_version"] == 2
    return is_begun and "draft" not in pq.read_schema(dataset / "sources/empty.parquet").names


def is_handing_over(dataset):
    return any(dataset.glob("_pano-batch/drafts/summaries/*"))


def run_with_kills(command, dataset, kills, chance, *, is_critical):
    """Starts the command again and again until it finishes. Yields what it killed.

    Half of the starts are killed just after `is_critical` first holds, since chance alone would rarely hit that moment.
    """
    had_results = {row.source_id for row in Dataset(dataset).sources if row.has_results} if dataset.exists() else set()
    while True:
        driver = psutil.Popen([*command, "-d", dataset], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        family, due_s, aims, checked_s = [], time.monotonic() + chance.uniform(0.3, 7), chance.random() < 0.5, 0
        while driver.poll() is None:
            if aims and is_critical(dataset):
                due_s, aims = min(due_s, time.monotonic() + chance.uniform(0, 0.5)), False
            with suppress(psutil.NoSuchProcess):
                if kills and time.monotonic() > due_s:
                    family, busy = driver.children(recursive=True), workers(driver)
                    victim = chance.choice(busy) if busy and chance.random() < 0.5 else driver
                    victim.kill()
                    kills, due_s = kills - 1, time.monotonic() + chance.uniform(1, 4)
                    yield "driver" if victim is driver else "worker"
                    if victim is driver:
                        driver.wait()
            if not aims and time.monotonic() > checked_s + 0.3:
                check_files(dataset)
                checked_s = time.monotonic()
            time.sleep(0.01)
        assert not (left := survivors(family)), left
        check_files(dataset)
        if had_results:
            check_results(dataset, had_results)
        if driver.returncode != -9:
            assert driver.returncode == 0
            return


def check_kills(sources, work, *, kills, seed, spare_rows=10_000):
    """Returns how often the driver and a worker were killed, by command."""
    killed, chance = Counter(), random.Random(seed)
    run = [*COMMAND, "run", *sources, "--every", "1"]
    as_format_1(work / "format 1", spare_rows=spare_rows)
    # Each has its command, the dataset that it starts from, and a moment at which a kill is the most dangerous.
    trials = {
        "run": (run, None, lambda _: False),
        "overwrite": ([*run, "--overwrite", "--rois", "3"], work / "run", is_handing_over),
        "migration": ([*COMMAND, "summarize"], work / "format 1", is_migrating),
    }
    for turn, (name, (command, start, is_critical)) in enumerate(trials.items(), start=1):
        if start:
            shutil.copytree(start, work / name)
        subprocess.run([*command, "-d", work / name], check=True, capture_output=True)
        while (left := kills * turn // len(trials) - killed.total()) > 0:
            shutil.rmtree(dataset := work / "killed", ignore_errors=True)
            if start:
                shutil.copytree(start, dataset)
            for victim in run_with_kills(command, dataset, left, chance, is_critical=is_critical):
                killed[f"{name}: {victim}{', half migrated' if start and is_migrating(dataset) else ''}"] += 1
            for table in SCHEMAS:
                assert pq.read_table(dataset / table) == pq.read_table(work / name / table), (name, table)
            assert not list(dataset.glob("_*/*"))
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
    done = check_kills(
        make_sources(folder, render(width=1024), clips=18), folder, kills=count, seed=0, spare_rows=50_000
    )
    print(*(f"{count:3d}  {name}" for name, count in done.items()), sep="\n")
    print("Every file was always whole, no result was lost, and the tables equal those of an unbroken command.")
