"""What released versions wrote opens whole."""

import json
import re
import shutil
from dataclasses import replace
from itertools import count

import duckdb
import pyarrow.parquet as pq
import pytest

from helpers import ROOT, by_name, call, crop_counts, job, rows, snapshot, tables
from inline import Inline, killed_after
from pano_batch import Dataset, analyze
from pano_batch.pictures import decode_map
from pano_batch.sources.gathering import gather

pytestmark = pytest.mark.usefixtures("remembered_results")
RELEASED = ROOT / "tests/released/format-1"
CROPS = {"bay.mp4": 36, "day.jpg": 2, "sunset.jpg": 2}
NO_FACTS = dict.fromkeys(["brightness", "is_still", "motion", "camera_moves", "duplicate_of"])
ITS_TABLES = ("sources", "frames", "saliency", "rois", "crops", "summaries")


@pytest.fixture
def dataset(tmp_path):
    return shutil.copytree(RELEASED / "dataset", tmp_path / "dataset")


def all_crops(dataset):
    opened = Dataset(dataset)
    return {row.source: (list(opened.crops(row)), opened.highlights(row)) for row in opened.sources}


def jpegs(folder):
    """By name, without the time that a name has now."""
    return {re.sub(r"-at-\w+", "", str(name)): data for name, data in snapshot(folder).items() if name.suffix == ".jpg"}


def test_the_model_gives_the_map_that_it_gave(bay):
    recorded = decode_map((RELEASED / "model-map.png").read_bytes())
    assert analyze(bay, model=RELEASED / "model.safetensors").saliency == pytest.approx(recorded, abs=0.02)


def test_reading_gives_all_of_it_and_changes_nothing(dataset, tmp_path):
    before = snapshot(dataset)
    facts = json.loads(call("status", "--json", "-d", dataset))
    assert facts["by_status"] == {"summarized": 3, "skipped": 1, "failed": 1, "pending": 1, "ingested": 1}
    assert (facts["format_version"], facts["frames"], facts["summarize"]["rois"]) == (1, 21, 2)
    call("report", "-d", dataset, "-o", tmp_path / "report")
    call("export", "-d", dataset, "-o", tmp_path / "export")
    call("export", "-d", dataset, "-o", tmp_path / "crops", "--what", "crops")
    assert len(list(tmp_path.glob("report/sources/*.html"))) == 3
    assert len(list(tmp_path.glob("crops/*/*.jpg"))) == 40
    assert jpegs(tmp_path / "export") == jpegs(dataset / "export/highlights-jpeg")
    for table in ITS_TABLES:
        assert Dataset(dataset).table(table).count_rows() == len(rows(dataset, table)) > 0
    assert snapshot(dataset) == before


def test_a_writing_command_keeps_its_ids_and_results_and_goes_on(dataset):
    before, files = {table: rows(dataset, table) for table in ITS_TABLES}, snapshot(dataset)
    job("summarize", "-d", dataset, on=(cluster := Inline()))
    assert (cluster.count("regions"), crop_counts(dataset)) == (1, CROPS | {"night.jpg": 2})
    changed = {name.parts[0] for name, data in files.items() if (dataset / name).read_bytes() != data}
    assert changed == {"dataset.json", "sources", "rois"}
    kept = [row for row in rows(dataset, "rois") if row["worth"] is None]
    assert kept == [row | {"subject": None, "worth": None} for row in before["rois"]]
    assert duckdb.sql(f"select count(worth), count(*) from '{dataset}/rois/*.parquet'").fetchall() == [(2, 42)]
    before["sources"][-1]["status"] = "summarized"
    assert [{name: new[name] for name in before["sources"][0]} for new in rows(dataset, "sources")] == before["sources"]
    assert json.loads((dataset / "dataset.json").read_text())["format_version"] == 2
    assert by_name(dataset)["day.jpg"]["given_projection"] == "equirectangular"
    assert duckdb.sql(f"select count(summarized_with) from '{dataset}/sources/*.parquet'").fetchall() == [(4,)]
    named = gather([row["source"] for row in before["sources"]])
    assert [source.source_id for source in named] == [row["source_id"] for row in before["sources"]]

    assert "sunset.jpg, were discarded" in job("summarize", "-d", dataset, "--overwrite", "--rois", 1, status=1)
    assert crop_counts(dataset) == {"bay.mp4": 18, "day.jpg": 1, "sunset.jpg": 2, "night.jpg": 1}


@pytest.mark.parametrize(("options", "max_fov_deg"), [((), None), (("--max-fov", 65), 65)])
def test_its_default_field_of_view_gives_way_to_todays(dataset, options, max_fov_deg):
    job("summarize", "-d", dataset, *options)
    assert Dataset(dataset).status()["summarize"]["max_fov_deg"] == max_fov_deg


def test_a_refused_command_does_not_migrate(dataset):
    before = snapshot(dataset)
    job("summarize", "-d", dataset, "--rois", 4, status=2)
    assert snapshot(dataset) == before


def test_a_migration_survives_a_kill_after_any_change(dataset, tmp_path):
    table = pq.read_table(dataset / "sources/part-00000.parquet")  # in two files, as in a dataset of over 500 sources
    pq.write_table(table[:2], dataset / "sources/part-00000.parquet")
    pq.write_table(table[2:], dataset / "sources/part-00001.parquet")
    command, before = ["ingest", "/footage/day.jpg", "-d"], all_crops(dataset)
    job(*command, unbroken := shutil.copytree(dataset, tmp_path / "unbroken"))
    for changes in count():
        copy = shutil.copytree(dataset, tmp_path / str(changes))
        with killed_after(changes) as made:
            job(*command, copy)
        assert (all_crops(copy), crop_counts(copy)) == (before, CROPS)
        assert [replace(row, **NO_FACTS) for row in Dataset(copy).sources] == Dataset(dataset).sources
        assert duckdb.sql(f"select count(distinct status) from '{copy}/sources/*.parquet'").fetchall() == [(5,)]
        assert len(duckdb.sql(f"select * from '{copy}/rois/*.parquet'").fetchall()) == 40
        job(*command, copy)
        assert tables(copy) == tables(unbroken)
        if len(made) <= changes:
            break
    assert changes >= 6


def test_its_report_and_exports_are_known_as_ours(dataset):
    job("summarize", "-d", dataset, "--overwrite", "--rois", 1, status=1)
    for command in (["report"], *(["export", "--format", form] for form in ("jpeg", "sheets", "parquet"))):
        job(*command, "-d", dataset)
    assert len(list(dataset.glob("report/sources/*.html"))) == len(list(dataset.glob("export/*-sheets/*.jpg"))) == 4
    assert len(list(dataset.glob("export/*-jpeg/*/*.jpg"))) == len(rows(dataset, "summaries"))


def test_chunks_without_highlights_had_no_file_of_crops(dataset):
    manifest = dataset / "dataset.json"
    manifest.write_text(manifest.read_text().replace('"crops": "all"', '"crops": "highlights"'))
    next(dataset.glob("crops/*-00001.parquet")).unlink()
    job("summarize", "-d", dataset, on=(cluster := Inline()))
    assert cluster.count("regions") == 1
