"""Damage costs one source, is named, and is mended by running again."""

import json
import os
import shutil

import pyarrow.parquet as pq
import pytest

from helpers import ROOT, by_name, call, job, rows, snapshot, statuses, tables
from inline import Inline
from pano_batch import Dataset
from pano_batch.store import audit

QUICK = ["--model", "prior", "--crop-size", 128]


@pytest.fixture
def dataset(tmp_path, footage, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job("run", footage, *QUICK)
    return tmp_path / "pano-dataset"


def part(dataset, table, name="b.jpg"):
    return dataset / table / f"{by_name(dataset)[name]['source_id']}-00000.parquet"


def zero(path, start, length):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(length))


def zero_a_header(path):
    group = pq.read_metadata(path).row_group(0)
    for column in map(group.column, range(group.num_columns)):
        zero(path, column.data_page_offset, 16)


def zero_pictures(path):
    data = path.read_bytes()
    for start in (at for at in range(len(data)) if data[at : at + 3] == b"\xff\xd8\xff"):
        zero(path, start + 800, 100)


HARMS = {
    "header": zero_a_header,
    "pictures": zero_pictures,
    "cut": lambda path: os.truncate(path, 100),
    "gone": lambda path: path.unlink(),
}
CASES = [(table, "header") for table in ("saliency", "rois", "crops", "summaries")]
CASES += [("crops", "pictures"), ("saliency", "pictures"), ("crops", "cut"), ("rois", "gone")]


@pytest.mark.parametrize(("table", "harm"), CASES)
def test_a_reader_names_it_and_the_next_run_mends_it(dataset, footage, table, harm, monkeypatch):
    monkeypatch.setattr(audit, "MOST_CHUNKS_LISTED", 0)  # as in a large dataset
    before, path = tables(dataset), part(dataset, table)
    status = path.stat()
    HARMS[harm](path)
    if path.exists():
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # as a failing disk would leave it
    assert f"b.jpg: {path} is" in job("report", status=1)
    assert len(list(dataset.glob("report/sources/*.html"))) == 2
    if table != "saliency":
        assert str(path) in job("export", status=1)
        assert len(list(dataset.glob("export/*/*/*.jpg"))) == 10
    job("run", footage, on=(cluster := Inline()))
    assert (cluster.count("decode"), cluster.count("regions"), tables(dataset)) == (0, 1, before)
    job("report")
    job("export")


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("table", ["frames", "crops"])
def test_a_run_finds_it_unprompted(dataset, footage, table, harm):
    before, path = tables(dataset), part(dataset, table)
    HARMS[harm](path)
    assert str(path) in job("run", footage, on=(cluster := Inline()))
    assert (cluster.count("regions"), tables(dataset)) == (1, before)
    assert "Nothing was left to do" in job("run", footage)


@pytest.mark.parametrize("table", ["sources", "frames", "saliency", "rois", "crops", "summaries"])
def test_a_deleted_table_is_made_again(dataset, footage, table, monkeypatch):
    monkeypatch.setattr(audit, "MOST_CHUNKS_LISTED", 0)
    before = tables(dataset)
    shutil.rmtree(dataset / table)
    job("run", footage)
    assert tables(dataset) == before


@pytest.mark.parametrize("harm", ["header", "pictures"])
def test_bad_frames_fail_their_own_source_only(tmp_path, footage, harm):
    job("ingest", footage, "-d", dataset := tmp_path / "set")
    HARMS[harm](path := part(dataset, "frames"))
    os.utime(path, (0, 0))  # so that it is an actor that meets it
    assert path.name in job("summarize", "-d", dataset, *QUICK, on=(cluster := Inline()), status=1)
    assert (statuses(dataset), len(cluster.actors)) == (["summarized", "failed", "summarized"], 1)
    assert "`pano-batch run`" in job("summarize", "-d", dataset, status=1)
    job("run", footage, "-d", dataset)
    assert statuses(dataset) == ["summarized"] * 3


def test_a_source_that_fails_part_way_leaves_no_results(tmp_path, bay_clip):
    job("ingest", bay_clip, "--every", 1, "-d", dataset := tmp_path / "set")
    zero_pictures(path := next(dataset.glob("frames/*-00001.parquet")))
    os.utime(path, (0, 0))
    job("summarize", "-d", dataset, *QUICK, on=(cluster := Inline()), status=1)
    assert (cluster.count("regions"), rows(dataset, "crops"), rows(dataset, "saliency")) == (1, [], [])


def test_a_file_that_is_restored_is_not_made_again(dataset):
    whole = (path := part(dataset, "frames")).read_bytes()
    path.unlink()
    job("summarize", status=1)
    path.write_bytes(whole)
    assert "Nothing was left to do" in job("summarize")
    assert by_name(dataset)["b.jpg"]["reason"] is None


def test_a_hole_in_a_picture_of_format_1_is_noticed_without_checksums(tmp_path):
    dataset = shutil.copytree(ROOT / "tests/released/format-1/dataset", tmp_path / "set")
    zero_pictures(path := part(dataset, "crops", "day.jpg"))
    before = snapshot(dataset)
    assert str(path) in job("export", "-d", dataset, "-o", tmp_path / "out", status=1)
    assert snapshot(dataset) == before
    job("summarize", "-d", dataset)
    job("export", "-d", dataset, "-o", tmp_path / "out")


def test_an_earlier_export_of_a_damaged_source_is_kept(dataset):
    job("export")
    zero_a_header(part(dataset, "crops"))
    job("export", status=1)
    assert len(list(dataset.glob("export/*/*/*.jpg"))) == 15


@pytest.mark.parametrize("harm", ["cut", "gone"])
def test_the_manifest_has_a_backup(dataset, footage, harm):
    settings = Dataset(dataset).status()["summarize"]
    HARMS[harm](dataset / "dataset.json")
    assert "3  summarized" in call("status")
    assert "Nothing was left to do" in job("run", footage)
    assert json.loads((dataset / "dataset.json").read_text())["summarize"] == settings


def test_a_damaged_file_of_sources_has_a_backup(dataset, footage):
    before = tables(dataset)
    zero_a_header(dataset / "sources/part-00000.parquet")
    assert "3  summarized" in call("status")
    assert "Nothing was left to do" in job("run", footage)
    assert tables(dataset) == before
    for path in dataset.glob("sources*/part-*"):
        zero_a_header(path)
    assert "sources/part-00000.parquet is damaged" in job("status", status=1)


@pytest.mark.parametrize("table", ["sources", "crops"])
@pytest.mark.parametrize("form", ["{} (1).parquet", "{}.sync-conflict-20270101.parquet", "Copy of {}.parquet"])
def test_a_sync_tools_copy_is_passed_over_and_then_set_aside(dataset, footage, table, form):
    before, original = tables(dataset), max((dataset / table).glob("*-00000.parquet"))
    copy = shutil.copy(original, original.with_name(form.format(original.stem)))
    assert (copy.name in job("status")) == (table == "sources")
    assert "15 highlights" in job("export")
    assert Dataset(dataset).table(table).count_rows() == len(before[table])
    assert copy.name in job("run", footage)
    assert rows(dataset, table) == before[table]
    assert (dataset / "set-aside" / table / copy.name).read_bytes() == original.read_bytes()
