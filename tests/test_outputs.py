"""The report, exports and tables, as other programs read them."""

import csv
import json
import math
import re
from collections import Counter
from dataclasses import replace

import datasets
import duckdb
import pytest

from helpers import ROOT, build_dataset, call, photo, refusal, rows
from pano_batch import Dataset
from pano_batch.outputs.formats import export_shards
from pano_batch.outputs.owned import OwnedFolder
from pano_batch.outputs.records import Records, Still
from pano_batch.outputs.report import moment_link
from pano_batch.pictures import decode_picture
from pano_batch.store.folder import Folder
from pano_batch.store.rows import SourceRow
from pano_batch.store.schemas import SCHEMAS, published
from pano_batch.store.writing import open_for_writing

HOSTILE = '=cmd|"/C calc"!A0 ../../up </script><img src=x onerror="window.ran=1"> {{7*7}}'


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, bay, bay_clip):
    folder = tmp_path_factory.mktemp("outputs")
    path = build_dataset(
        folder / "pano-dataset", [bay_clip, photo(folder / "<b onclick=x>#1.jpg", bay), folder / "<i>gone.mp4"]
    )
    with open_for_writing(Folder(path), create=False) as writer:
        writer.put(replace(next(iter(writer.catalog)), title=HOSTILE, channel="@<b>x"))
    return path


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_in_a_browser(dataset, browser, width):
    call("report", "-d", dataset)
    page, requests, errors = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)

    def check_page():
        page.wait_for_function("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("window.ran") is None
        assert page.locator("b, i").count() == 0

    page.goto((dataset / "report/index.html").as_uri())
    check_page()
    assert page.locator(".title").all_inner_texts() == [HOSTILE, "<b onclick=x>#1", "<i>gone"]
    page.fill("#search", "NO SUCH")
    assert page.locator("article .status").all_inner_texts() == ["failed"]
    page.fill("#search", "calc")
    page.click("article img")
    page.wait_for_selector("#timeline")
    check_page()
    assert page.inner_text("h1") == HOSTILE
    opened = Dataset(dataset)
    highlights, regions = (len(opened.read(opened.sources[0], table)) for table in ("summaries", "rois"))
    counts = [page.locator(part).count() for part in ("#highlights img", "#timeline svg", "#timeline path")]
    assert counts == [highlights, 30, regions]
    assert page.locator("#timeline a").nth(7).get_attribute("href").endswith("bay.mp4#t=7.00")
    page.uncheck("#overlay")
    assert not page.locator("#timeline rect").first.is_visible()
    assert errors == []
    assert all(url.startswith(("file:", "data:")) for url in requests)


def test_an_index_of_many_sources_shows_a_page_at_a_time(tmp_path, browser):
    with open_for_writing(Folder(tmp_path), create=True) as writer:
        for number in range(10_000):
            writer.put(SourceRow(source_id=f"{number:016x}", source=f"https://example.org/{number}.mp4"))
    call("report", "-d", tmp_path)
    page = browser.new_page()
    page.goto((tmp_path / "report/index.html").as_uri())
    page.click("#more")
    assert page.locator("article").count() == 100
    page.fill("#search", "/9999")
    assert page.inner_text("#count") == "1 of 10,000"


def test_links_to_a_moment():
    def link(address):
        return moment_link(SourceRow(source_id="", source=address, kind="video"), 61.5)

    assert link("https://www.youtube.com/watch?v=aaaaaaaaaaa").endswith("aaa&t=61s")
    assert link("/a b#.mp4") == "file:///a%20b%23.mp4#t=61.50"
    assert link("javascript:alert(1)") is link("s3://bucket/a.mp4") is None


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
