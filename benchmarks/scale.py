"""How time and memory grow: python benchmarks/scale.py WORK [sources|catalog|length]..."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from clips import write_video
from ingest import repeated
from pano_batch.pictures import encode_jpeg
from pano_batch.sources.gathering import gather
from pano_batch.stages.marking import mark_duplicates
from pano_batch.store.folder import Folder
from pano_batch.store.writing import open_for_writing
from timing import timed

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from demo_clip import render


def show(name, cost, more=""):
    print(
        f"{name}: {cost.seconds:.1f} s{more}; driver {cost.driver_mb:.0f} MB, largest process {cost.largest_mb:.0f} MB",
        flush=True,
    )


def sources(work):
    photos, picture = work / "photos", render(width=256)
    photos.mkdir()
    for count in (1000, 10_000):
        for number in range(count):
            (photos / f"{number}.jpg").write_bytes(encode_jpeg(np.roll(picture, number, axis=1)))
        layout = ["--projection", "equirectangular", "--stereo", "mono"]
        cost = timed("run", photos, *layout, "--crop-size", 64, "-d", work / str(count), memory=True)
        show(f"run, {count} tiny photos", cost, f", {1000 * cost.seconds / count:.1f} ms each")
    show("run with nothing to do, 10000 sources", timed("run", photos, "-d", work / "10000", memory=True))
    show("report, 10000 sources", timed("report", "-d", work / "10000", memory=True))
    show("report again", timed("report", "-d", work / "10000", memory=True))
    for form in ("jpeg", "sheets", "parquet"):
        show(f"export as {form}, 1000 sources", timed("export", "-d", work / "1000", "--format", form, memory=True))


def catalog(work):
    """The rows are written directly. In a dataset of this size, neither command looks at a source's other files."""
    (work / "first.jpg").write_bytes(encode_jpeg(render(width=1024)))
    timed("run", work / "first.jpg", "-d", work / "set")
    (work / "urls.txt").write_text("".join(f"http://127.0.0.1:9/videos/{number}.mp4\n" for number in range(100_000)))
    with open_for_writing(Folder(work / "set"), create=False) as writer:
        (first,) = writer.catalog
        for source in gather([str(work / "urls.txt")]):
            facts = {"title": f"A 360° video, number {source.source_id}", "frame_count": 120, "file_version": None}
            writer.put(replace(first, source_id=source.source_id, source=source.shown, **facts))
            writer.fingerprints.put(source.source_id, [{"sketches": b""}])  # else `run` would try to make one
        mark_duplicates(writer)
    show("status, 100000 sources", timed("status", "-d", work / "set", memory=True))
    show("run with nothing to do, 100000 sources", timed("run", work / "urls.txt", "-d", work / "set", memory=True))


def length(work):
    clip = write_video(
        work / "clip.mp4",
        (np.roll(render(width=1920), 4 * turn, 1) for turn in range(60)),
        fps=30,
        options={"preset": "veryfast"},
    )
    for minutes in (12, 120):
        video = repeated(clip, work / f"{minutes}.mp4", 60 * minutes)
        show(f"run, {minutes} minutes at 1920×960", timed("run", video, "-d", work / str(minutes), memory=True))


if __name__ == "__main__":
    for part in (sources, catalog, length):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            shutil.rmtree(folder := Path(sys.argv[1], part.__name__), ignore_errors=True)
            folder.mkdir(parents=True)
            part(folder)
