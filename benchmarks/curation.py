"""How right the facts are, and what curation costs: python benchmarks/curation.py DATA WORK [facts] [scale] [SEED]

`facts` makes copies, re-encodes, turned copies, excerpts and looped photos of real sources. `scale` writes the rows of
100,000 sources directly, and needs 4 GB of disk.
"""

import csv
import resource
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from clips import write_video
from pano_batch import Dataset
from pano_batch.outputs.meaning import MODEL
from pano_batch.outputs.search import find_hits, vector_of
from pano_batch.pictures import decode_picture, encode_jpeg, resize
from pano_batch.stages.marking import mark_duplicates
from pano_batch.store.choosing import choose
from pano_batch.store.folder import Folder
from pano_batch.store.layout import part_name
from pano_batch.store.packed import PackedTable
from pano_batch.store.schemas import SCHEMAS, VECTOR_LENGTH, to_parquet
from pano_batch.store.writing import open_for_writing
from pano_batch.summary.facts import impression_of
from pano_batch.summary.fingerprints import COLUMNS, MOST_SKETCHES, ROWS
from timing import timed

TRAVELLING = ("paraglider", "overpass", "tunnel")  # model-labelled, by looking. cut_church stands, then travels
SAME_PLACE = {"field_40": "field_30"}
VARIED_PHOTOS, LOOPED_PHOTOS = 60, 24
SOURCE_COUNT, FRAMES_EACH, RANKS, HIGHLIGHTS = 100_000, 120, 5, 12


def turned(picture, share):
    return np.roll(picture, round(share * picture.shape[1]), axis=1)


def x264(chance):
    return {"preset": "veryfast", "crf": str(chance.integers(20, 36)), "g": str(chance.choice([30, 48, 90, 250]))}


def vary_video(path, folder, chance):
    shutil.copyfile(path, folder / f"{path.stem}~copy{path.suffix}")
    with av.open(str(path)) as container:
        track, width = container.streams.video[0], int(chance.choice([640, 960, 1280]))
        fps, frames = track.guessed_rate, container.decode(track)
        pictures = [one.reformat(width, width // 2, "rgb24", interpolation="AREA").to_ndarray() for one in frames]
    share, start = chance.random(), round(chance.uniform(0.15, 0.4) * len(pictures))
    for kind, shown in {
        "re-encode": pictures,
        "turned": (turned(one, share) for one in pictures),
        "excerpt": pictures[start : start + len(pictures) // 2],
    }.items():
        write_video(folder / f"{path.stem}~{kind}.mp4", shown, fps=fps, options=x264(chance))


def vary_photo(path, folder, chance):
    picture, width = decode_picture(path.read_bytes()), int(chance.choice([512, 768, 1024]))
    for kind, shown in {"re-encode": picture, "turned": turned(picture, chance.random())}.items():
        jpeg = encode_jpeg(resize(shown, width=width), quality=int(chance.integers(40, 90)))
        (folder / f"{path.stem}~{kind}.jpg").write_bytes(jpeg)


def loop_photo(path, folder, chance):
    picture = resize(decode_picture(path.read_bytes()), width=int(chance.choice([640, 1024, 1920])))
    frame = av.VideoFrame.from_ndarray(picture, format="rgb24").reformat(format="yuv420p")
    codec, options = [("libx264", x264(chance)), ("libx264", x264(chance)), ("mpeg4", {"b": "2M"})][chance.integers(3)]
    frames = [frame] * 10 * int(chance.choice([3, 8, 16]))
    write_video(folder / f"{path.stem}~loop.mp4", frames, fps=10, codec=codec, options=options)


def make_sources(data, folder, seed):
    with (data / "media/layouts.csv").open() as file:
        plain = [
            row["file"]
            for row in csv.DictReader(file)
            if (row["projection"], row["stereo"]) == ("equirectangular", "mono")
        ]
    media = [data / "media" / name for name in plain if "/" not in name and not name.startswith("chart")]
    videos = [path for path in (*sorted(data.glob("clips/*")), *media) if path.suffix in (".mp4", ".webm")]
    photos = [*sorted(data.glob("scenes/*.jpg")), *(path for path in media if path not in videos)]
    if not folder.exists():
        folder.mkdir(parents=True)
        chance = np.random.default_rng(seed)
        for path in videos:
            vary_video(path, folder, chance)
        for make, count in ((vary_photo, VARIED_PHOTOS), (loop_photo, LOOPED_PHOTOS)):
            for path in chance.choice(photos, count, replace=False):
                make(path, folder, chance)
    return videos, photos


def facts(data, work, seed):
    videos, photos = make_sources(data, folder := work / f"made-{seed}", seed)
    shutil.rmtree(dataset := work / f"facts-{seed}", ignore_errors=True)
    timed("ingest", *videos, *photos, folder, "--projection", "equirectangular", "--stereo", "mono", "-d", dataset)
    rows = {row.source_id: row for row in Dataset(dataset).sources}
    names = {source_id: Path(row.source).stem.partition("~") for source_id, row in rows.items()}
    right, total = Counter(), Counter()

    def score(what, is_right, row):
        right[what], total[what] = right[what] + is_right, total[what] + 1
        if not is_right:
            print(f"  {what}: not {Path(row.source).name} {names.get(row.duplicate_of, '')}")

    for source_id, row in rows.items():
        name, _, kind = names[source_id]
        original = names[row.duplicate_of][0] if row.duplicate_of else None
        if kind:
            score(f"{row.kind} {kind}, marked", original is not None, row)
        if original:
            score("marks of the same place", SAME_PLACE.get(name, name) == SAME_PLACE.get(original, original), row)
        if row.kind == "video":
            score(
                "looped photos, still" if kind == "loop" else "real videos, not still",
                row.is_still is (kind == "loop"),
                row,
            )
        if row.kind == "video" and not kind and name != "cut_church":
            score("videos whose camera_moves is right", row.camera_moves is (name in TRAVELLING), row)
    for what in sorted(total):
        print(f"{what}: {right[what]}/{total[what]}")


def write_rows(data, dataset):
    """Each fingerprint is a blend of real places at random headings, which drifts. One source in twenty is a copy."""
    timed("run", data / "media/lake.jpg", "-d", dataset)
    places = [
        impression_of(decode_picture(path.read_bytes()), None).sketch - 128.0 for path in data.glob("scenes/*.jpg")
    ]
    chance, prints = np.random.default_rng(0), []
    with open_for_writing(Folder(dataset), create=False) as writer:
        (first,) = writer.catalog
        for number in range(SOURCE_COUNT):
            source_id, extra = (
                f"{number:016x}",
                {"label": f"class {number % 50}", "split": "train" if number % 10 else "test"},
            )
            address = f"https://example.org/{number}.mp4"
            known = {
                "frame_count": FRAMES_EACH,
                "duration_s": 300 + number % 600,
                "file_version": None,
                "kind": "video",
            }
            writer.put(replace(first, source_id=source_id, source=address, extra=extra, **known))
            parts = [
                np.roll(places[at], chance.integers(COLUMNS), axis=1) for at in chance.integers(len(places), size=6)
            ]
            weights = np.linspace(chance.normal(size=6), chance.normal(size=6), MOST_SKETCHES)
            sketches = np.tensordot(weights, parts, 1) if number % 20 < 19 else np.roll(prints[-7], 5, axis=2)
            prints = [*prints[-7:], sketches]
            sketches = (
                sketches / np.abs(sketches).max() * 110 + 128 + chance.normal(0, 2, (MOST_SKETCHES, ROWS, COLUMNS))
            )
            writer.fingerprints.put(source_id, [{"sketches": sketches.astype(np.uint8).tobytes()}])
            vectors = (chance.normal(size=(HIGHLIGHTS, VECTOR_LENGTH)) / VECTOR_LENGTH**0.5).astype("<f2")
            place = {"time_s": 0.0, "rank": 0, "model": MODEL}
            writer.embeddings.put(
                source_id, [place | {"frame_index": at, "vector": one.tobytes()} for at, one in enumerate(vectors)]
            )
            if number % 500 == 498:
                writer.commit()


def write_regions(dataset):
    chance, (frames, ranks) = np.random.default_rng(0), np.divmod(np.arange(HIGHLIGHTS * RANKS), RANKS)
    with open_for_writing(Folder(dataset), create=False) as writer:
        copies = PackedTable(writer.folder, "highlight_rois", writer.catalog.file_number)
        for number in range(SOURCE_COUNT):
            rois = {name: chance.random(len(frames)) for name in SCHEMAS["rois"].names}
            rois |= {"source_id": [source_id := f"{number:016x}"] * len(frames), "frame_index": frames, "rank": ranks}
            rois["subject"] = [("person", "animal", None, None)[at] for at in chance.integers(4, size=len(frames))]
            writer.folder.write(part_name("rois", source_id), to_parquet(rois, SCHEMAS["rois"]), durable=False)
            copies.put(source_id, [{name: rois[name][at] for name in rois} for at in range(0, len(frames), RANKS)])
            if number % 500 == 498:
                copies.commit()
        copies.commit()


def duplicates(dataset):
    with open_for_writing(Folder(dataset), create=False) as writer:
        (first,) = (row for row in writer.catalog if row.source.startswith("/"))
        writer.fingerprints.put(first.source_id, [])
        mark_duplicates(writer)
        marked = [int(row.source_id, 16) for row in writer.catalog if row.duplicate_of]
    copies = sum(number % 20 == 19 for number in marked)
    return f"{copies:,} of {SOURCE_COUNT // 20:,} copies marked, and {len(marked) - copies:,} other blends"


def where(dataset, condition, for_highlights):
    return f"{len(choose(Dataset(dataset), condition, for_highlights=for_highlights).views):,} sources"


def search(dataset):
    vector, start_s = vector_of("a cow"), time.perf_counter()
    hits = find_hits(Dataset(dataset), vector, None, top=24)
    return f"{len(hits)} hits, {time.perf_counter() - start_s:.1f} s after the model was loaded"


def measured(function, *arguments):
    start_s = time.perf_counter()
    outcome, peak_kb = function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    figures = f"{time.perf_counter() - start_s:.1f} s, {peak_kb / 1e6:.1f} GB"
    print(function.__name__, *arguments[1:], f": {figures}; {outcome}", flush=True)


def scale(data, work, _):
    steps = [] if (dataset := work / "scale").exists() else [(write_rows, data, dataset), (write_regions, dataset)]
    steps += [
        (duplicates, dataset),
        (search, dataset),
        (where, dataset, "split = 'train' and duplicate_of is null", True),
    ]
    steps += [(where, dataset, "split = 'train' and subject = 'animal' and worth > 0.5", one) for one in (True, False)]
    for step in steps:
        with ProcessPoolExecutor(1) as pool:  # so that each has a peak of its own
            pool.submit(measured, *step).result()


if __name__ == "__main__":
    data_folder, work_folder, *words = sys.argv[1:]
    for part in [one for one in (facts, scale) if one.__name__ in words] or (facts, scale):
        part(Path(data_folder).absolute(), Path(work_folder).absolute(), int(next(filter(str.isdigit, words), 0)))
