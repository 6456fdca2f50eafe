"""Exports and tables, as other programs read them."""

import csv
import json
import math
import re
from collections import Counter
from dataclasses import replace

import datasets
import duckdb
import pytest

from helpers import HOSTILE, ROOT, build_dataset, call, photo, refusal, rows
from pano_batch import Dataset
from pano_batch.outputs.formats import export_shards
from pano_batch.outputs.owned import OwnedFolder
from pano_batch.outputs.records import Records, Still
from pano_batch.pictures import decode_picture
from pano_batch.store.folder import Folder
from pano_batch.store.schemas import SCHEMAS, published
from pano_batch.store.writing import open_for_writing


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, bay, bay_clip):
    folder = tmp_path_factory.mktemp("outputs")
    path = build_dataset(
        folder / "pano-dataset", [bay_clip, photo(folder / "<b onclick=x>#1.jpg", bay), folder / "<i>gone.mp4"]
    )
    with open_for_writing(Folder(path), create=False) as writer:
        writer.put(replace(next(iter(writer.catalog)), title=HOSTILE, channel="@<b>x"))
    return path


def test_jpegs_with_a_csv_in_which_text_stays_text(dataset, tmp_path):
    call("export", "-d", dataset, "-o", tmp_path, "--what", "crops")
    with (tmp_path / "metadata.csv").open(encoding="utf-8-sig", newline="") as file:
        listed = list(csv.DictReader(file))
    assert len(listed) == len(list(tmp_path.glob("*/*.jpg"))) == len(rows(dataset, "crops")) > 130
    assert all(re.fullmatch(r"\w[\w-]*/[\d-]+(at-\d\dm\d\ds\d{3})?\.jpg", row["file_name"]) for row in listed)
    assert (listed[0]["title"], listed[0]["channel"]) == (f"'{HOSTILE}", "'@<b>x")
    assert min(float(row["yaw_deg"]) for row in listed) < 0


def test_a_contact_sheet_for_each_source(dataset):
    call("export", "-d", dataset, "--format", "sheets")
    heights = [
        len(decode_picture(path.read_bytes())) for path in sorted(dataset.glob("export/highlights-sheets/*.jpg"))
    ]
    counts = Counter(row["source_id"] for row in rows(dataset, "summaries")).values()
    assert sorted(heights) == sorted(math.ceil(count / 4) * 382 + 4 for count in counts)


def test_hugging_face_datasets_loads_shards_and_tables_as_pictures(dataset, tmp_path):
    opened = Dataset(dataset)
    output = OwnedFolder(Folder(tmp_path / "out"), "parquet")
    export_shards(
        ((row, map(Still, opened.crops(row))) for row in opened.sources),
        Records(opened.sources),
        output,
        shard_bytes=500_000,
    )
    output.finish()
    assert len(list(tmp_path.glob("out/*.parquet"))) > 2
    call("export", "-d", dataset, "-o", tmp_path / "out", "--format", "parquet")  # replaces them all
    for folder, table in ((tmp_path / "out", "summaries"), (dataset / "crops", "crops")):
        loaded = datasets.load_dataset("parquet", data_dir=str(folder), split="train", cache_dir=tmp_path / "cache")
        assert (len(loaded), max(loaded[0]["image"].size)) == (len(rows(dataset, table)), 512)


def test_duckdb_joins_the_tables(dataset):
    tables = {name: f"'{dataset}/{name}/*.parquet'" for name in SCHEMAS}
    query = """select count(*), min(octet_length(crops.image.bytes)) > 0
        from {summaries} join {sources} using (source_id)
        join {rois} using (source_id, frame_index, rank) join {crops} crops using (source_id, frame_index, rank)
        join {frames} using (source_id, frame_index) join {saliency} using (source_id, frame_index)"""
    assert duckdb.sql(query.format(**tables)).fetchall() == [(len(rows(dataset, "summaries")), True)]


def test_output_never_lands_among_the_tables(dataset):
    for target in (dataset, dataset / "crops"):
        assert "among a dataset's tables" in refusal("export", "-d", dataset, "--format", "parquet", "-o", target)


def test_status(dataset):
    facts = json.loads(call("status", "-d", dataset, "--json"))
    assert (facts["by_status"], facts["frames"], facts["format_version"]) == ({"summarized": 2, "failed": 1}, 31, 2)
    assert "1  failed: there is no such file" in call("status", "-d", dataset)


@pytest.mark.parametrize("table", SCHEMAS)
def test_published_schemas_are_current(table):
    assert (ROOT / f"schemas/{table}.json").read_text(encoding="utf-8") == published(table)


def test_the_python_in_the_docs_runs(dataset, bay, monkeypatch):
    monkeypatch.chdir(dataset.parent)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", dataset.parent / "cache")
    photo(dataset.parent / "panorama.jpg", bay)
    for form in ("parquet", "webdataset"):
        call("export", "--format", form)
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    examples = [
        code
        for page in pages
        for code in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    ]
    assert len(examples) >= 4
    for code in examples:
        exec(code, {})
