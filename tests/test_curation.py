"""The user's own columns, `--where`, exports for training, and `remove`."""

import csv
import io
import json
import shutil
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import webdataset
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from clips import write_video
from helpers import ROOT, by_name, difference, job, photo, rows, snapshot
from inline import Inline, killed_after
from pano_batch import Dataset, View, crop
from pano_batch.pictures import decode_picture
from pano_batch.sphere.geometry import to_angles_deg
from pano_batch.store.extras import typed

pytestmark = pytest.mark.usefixtures("remembered_results")
LIST = 'path,Label,split,score,title,id\nbay.mp4,"=sea, ""calm""",train,0.50,Bay,007\nphoto.jpg,,test,-2,,8\n'
FORMS = ("jpeg", "sheets", "parquet", "webdataset")


@pytest.fixture(scope="module")
def built(tmp_path_factory, bay_clip, bay):
    """Its frames are stored at half the size of the originals."""
    folder, exif = tmp_path_factory.mktemp("curation"), Image.Exif()
    shutil.copy(bay_clip, folder / "bay.mp4")
    exif.get_ifd(ExifTags.IFD.Exif).update({0x9003: "2021:05:01 12:30:00", 0x9011: "+02:00"})
    Image.fromarray(bay[:, ::-1]).save(folder / "photo.jpg", exif=exif, quality=95)
    (folder / "list.csv").write_text(LIST)
    job("run", folder / "list.csv", "--max-width", 512, "--crop-size", 64, "-d", folder / "set")
    return folder


@pytest.fixture
def dataset(built, tmp_path):
    return shutil.copytree(built / "set", tmp_path / "set [a]=b")


def listed(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def exported(dataset, *options, **how):
    said = job("export", "-d", dataset, "-o", dataset / "out", *options, **how)
    return listed(dataset / "out/metadata.csv"), said


def samples(folder):
    return list(webdataset.WebDataset(list(map(str, folder.glob("*.tar"))), shardshuffle=False).decode("pil"))


def test_the_users_columns_come_out_in_every_export(dataset):
    for form in FORMS:
        job("export", "-d", dataset, "-o", dataset / "out", "--format", form)
    as_text = {"Label": '\'=sea, "calm"', "split": "train", "score": "0.50", "list_title": "Bay", "id": "007"}
    for name in ("metadata.csv", "sheets.csv"):
        assert as_text.items() | {("title", "bay")} <= listed(dataset / "out" / name)[0].items()
    as_typed = as_text | {"Label": '=sea, "calm"', "score": 0.5}
    for records in (
        pq.read_table(dataset / "out/pano-batch-00000.parquet").to_pylist(),
        [sample["json"] for sample in samples(dataset / "out")],
    ):
        assert len(records) == len(rows(dataset, "summaries"))
        assert {name: records[0][name] for name in as_typed} == as_typed
        assert (records[-1]["Label"], records[-1]["score"]) == (None, -2)
    assert all(
        one["jpg"].size == (one["json"]["width_px"], one["json"]["height_px"]) for one in samples(dataset / "out")
    )


def test_an_edited_list_changes_the_columns_and_nothing_else(dataset, built, tmp_path):
    (tmp_path / "new.csv").write_text(f"path,label,split\n{built}/bay.mp4,boat,\n{built}/bay.mp4,dog,\n")
    job("run", tmp_path / "new.csv", built / "photo.jpg", "-d", dataset, on=(cluster := Inline()))
    assert not cluster.begun
    wanted = [
        {"label": "boat; dog", "score": "0.50", "title": "Bay", "id": "007"},
        {"split": "test", "score": "-2", "id": "8"},
    ]
    assert [row.extra for row in Dataset(dataset).sources] == wanted
    job("run", built / "photo.jpg", "--redo", "-d", dataset)
    assert [row.extra for row in Dataset(dataset).sources] == wanted


def test_a_playlists_videos_get_its_columns_and_secrets_stay_out(site, bay_clip, tmp_path):
    feed = site.feed("feed.rss", [site.add("a.mp4", bay_clip)])
    record = {"url": feed, "tags": ["a", "é"], "ok": True, "thumb": "https://x.org/a.jpg?sig=hunter2", "raw": b"\xff"}
    pq.write_table(pa.Table.from_pylist([record]), tmp_path / "list.parquet")
    job("ingest", tmp_path / "list.parquet", "-d", tmp_path / "set")
    (row,) = Dataset(tmp_path / "set").sources
    assert row.extra == {"tags": '["a", "é"]', "ok": "True", "thumb": "https://x.org/a.jpg?sig=…"}


@given(
    st.lists(
        st.none()
        | st.text("0123456789-+.eEtrufalsTN ", min_size=1)
        | st.sampled_from(["TRUE", "False", "1e+20", "-0"])
        | st.integers().map(str)
        | st.floats().map(str)
    )
)
def test_typing_a_column_loses_nothing(texts):
    for text, value in zip(texts, typed(texts).to_pylist(), strict=True):
        assert value == text or str(value).lower() == text.lower() or value == float(text)


def test_where_chooses_sources_and_views(dataset):
    assert {row["title"] for row in exported(dataset, "--where", "split = 'test' or score > 1")[0]} == {"photo"}
    found, _ = exported(dataset, "--what", "crops", "--where", "rank = 1 and time_s > 10 and label like '%calm%'")
    wanted = [row for row in rows(dataset, "rois") if row["rank"] == 1 and row["time_s"] > 10]
    assert [float(row["yaw_deg"]) for row in found] == [row["yaw_deg"] for row in wanted] != []
    assert len(list(dataset.glob("out/*/*.jpg"))) == len(wanted)
    job("report", "-d", dataset, "--where", "kind = 'photo' and worth > 0")
    assert len(list(dataset.glob("report/sources/*.html"))) == 1
    assert "bay.mp4" not in (dataset / "report/index.html").read_text()


@pytest.mark.parametrize(
    "condition", ["splt = 'a'", 'split = "train"', "split = ", "", "split", "rank = 'x'", "1; select 2"]
)
def test_a_wrong_condition_lists_the_columns(dataset, condition):
    said = job("export", "-d", dataset, "--where", condition, status=2)
    assert all(name in said for name in ("is_still", "Label", "list_title", "subject"))


def test_a_condition_that_holds_for_nothing_leaves_the_last_export(dataset):
    before, _ = exported(dataset)
    assert exported(dataset, "--where", "worth > 2", status=1)[0] == before


def test_where_names_a_damaged_source_and_reads_a_released_dataset(dataset, tmp_path):
    (dataset / f"rois/{by_name(dataset)['bay.mp4']['source_id']}-00000.parquet").write_bytes(b"")
    found, said = exported(dataset, "--what", "crops", "--where", "rank = 0", status=1)
    assert ({row["title"] for row in found}, "left out" in said) == ({"photo"}, True)
    released = shutil.copytree(ROOT / "tests/released/format-1/dataset", tmp_path / "released")
    found, _ = exported(released, "--what", "crops", "--where", "rank = 0 and worth is null and is_still is not true")
    assert len(found) == 20


def test_where_follows_new_results_and_does_without_their_copies(dataset):
    def places():
        found, _ = exported(dataset, "--where", "yaw_deg > 0")
        return {(row["source_id"], int(row["frame_index"]), int(row["rank"])) for row in found}

    def keys(table, is_kept=lambda _: True):
        return {(row["source_id"], row["frame_index"], row["rank"]) for row in rows(dataset, table) if is_kept(row)}

    job("summarize", "--overwrite", "--aspect", "9:16", "--rois", 2, "-d", dataset)
    assert keys("highlight_rois") == keys("summaries")
    wanted = keys("summaries") & keys("rois", lambda row: row["yaw_deg"] > 0)
    assert places() == wanted != keys("summaries")
    (dataset / "highlight_rois/part-00000.parquet").write_bytes(b"")
    assert places() == wanted


def test_where_chooses_what_a_reel_shows(dataset):
    reel = ["reel", "-d", dataset, "--clips", "--size", 64, "--where"]
    job(*reel, "time_s < 12")
    early = set(dataset.glob("reels/*.mp4"))
    assert "1 sources had theirs" in job(*reel, "time_s < 12.5")
    job(*reel, "time_s >= 12")
    late = set(dataset.glob("reels/*.mp4"))
    assert early
    assert late
    assert not early & late


def test_intrinsics_and_rotation_say_where_each_pixel_looks(dataset, built):
    (record, *_), _ = exported(dataset, "--where", "kind = 'photo'", "--size", 200)
    picture, panorama = (
        decode_picture(path.read_bytes()) for path in (dataset / "out" / record["file_name"], built / "photo.jpg")
    )
    y, x = np.indices(picture.shape[:2]) + 0.5
    fx, fy, cx, cy = (float(record[f"{name}_px"]) for name in ("fx", "fy", "cx", "cy"))
    rays = (
        np.dstack([(x - cx) / fx, (y - cy) / fy, np.ones_like(x)])
        @ np.reshape(json.loads(record["rotation"]), (3, 3)).T
    )
    yaws_deg, pitches_deg = to_angles_deg(rays * (1, -1, 1))
    seen = panorama[((90 - pitches_deg) * 512 / 180).astype(int), ((yaws_deg + 180) * 1024 / 360).astype(int) % 1024]
    assert difference(picture, seen) < 4 < difference(picture, seen[:, ::-1])


def test_size_takes_the_best_at_hand_and_says_when_it_enlarges(tmp_path, bay):
    path, dataset = (
        write_video(tmp_path / "a.mp4", [np.roll(bay, 200 * at, axis=1) for at in range(7)]),
        tmp_path / "set",
    )
    job("run", path, "--max-width", 512, "--crop-size", 48, "--rois", 1, "-d", dataset)

    def last(*options):
        (*_, record), said = exported(dataset, "--what", "crops", "--size", *options)
        picture = decode_picture((dataset / "out" / record["file_name"]).read_bytes())
        view = View(**{name: record[name] for name in ("yaw_deg", "pitch_deg", "hfov_deg", "vfov_deg")})
        assert record["file_name"].endswith("/00001-0-at-00m05s000.jpg")
        assert difference(picture, crop(np.roll(bay, 1000, axis=1), view, longer_side_px=max(picture.shape[:2]))) < 8
        return record["rendered_from"], max(picture.shape[:2]), float(record["enlarged_by"]), "enlarged" in said

    _, full_px, *_ = last("full")
    assert last("full") == ("original", full_px, 1, False)
    assert last(2 * full_px) == ("original", 2 * full_px, 2, True)
    path.touch()
    assert last("full") == ("frame", pytest.approx(full_px / 2, abs=1), 1, False)
    job("summarize", "--discard-frames", "-d", dataset)
    assert last(96) == ("crop", 96, 2, True)
    assert "--size must" in job("export", "-d", dataset, "--size", "big", status=2)


def test_a_photo_keeps_its_date(dataset):
    (record, *_), _ = exported(dataset, "--where", "kind = 'photo'")
    tags = Image.open(dataset / "out" / record["file_name"]).getexif().get_ifd(ExifTags.IFD.Exif)
    assert (record["taken_at"], tags[0x9003], tags[0x9011]) == (
        "2021-05-01T12:30:00+02:00",
        "2021:05:01 12:30:00",
        "+02:00",
    )


def traces(dataset, row):
    """The files that name it."""

    def text(name, data):
        is_table = name.suffix == ".parquet"
        return str(pq.read_table(io.BytesIO(data))["source_id"].to_pylist()).encode() if is_table else data

    marks = (row["source_id"].encode(), row["source"].encode())
    return {
        str(name)
        for name, data in snapshot(dataset).items()
        for mark in marks
        if mark in bytes(name) + text(name, data)
    }


def test_remove_leaves_no_trace_and_all_the_rest(dataset, built):
    def write_all(where):
        for form in FORMS:
            job("export", "-d", where, "--format", form)
        job("export", "-d", where, "--what", "crops", "-o", where / "mine/deep")
        job("report", "-d", where)

    write_all(dataset)
    job("reel", "-d", dataset, "--size", 64, "--seconds", 4)
    video, originals = by_name(dataset)["bay.mp4"], snapshot(built)
    assert {name.split("/")[0] for name in traces(dataset, video)} >= {
        "reels",
        "mine",
        "export",
        "report",
        "fingerprints",
    }
    assert f"{built}/list.csv still lists it" in job("remove", built / "bay.mp4", "-d", dataset)
    assert (traces(dataset, video), snapshot(built)) == (set(), originals)
    left = len(rows(dataset, "summaries"))
    assert left == len(samples(dataset / "export/highlights-webdataset")) > 0
    assert left == pq.read_table(dataset / "export/highlights-parquet").num_rows
    for record in listed(dataset / "mine/deep/metadata.csv"):
        assert (dataset / "mine/deep" / record["file_name"]).exists()
    assert "photo.jpg" in (dataset / "report/index.html").read_text()
    write_all(dataset)  # which would refuse a file that it took for the user's


def test_remove_refuses_what_it_doesnt_know_and_leaves_what_was_edited(dataset, built):
    before, video = snapshot(dataset), by_name(dataset)["bay.mp4"]["source_id"]
    for unknown in ("nothing.mp4", "", "/"):
        assert "nothing was removed" in job("remove", video, unknown, "-d", dataset, status=2)
    assert snapshot(dataset) == before
    (record, *_), _ = exported(dataset)
    photo(edited := dataset / "out" / record["file_name"], np.zeros((8, 8, 3), np.uint8))
    assert str(edited) in job("remove", video, "-d", dataset, status=1)
    assert list(edited.parent.iterdir()) == [edited]


def test_remove_works_in_a_released_dataset_and_its_outputs(tmp_path):
    dataset = shutil.copytree(ROOT / "tests/released/format-1/dataset", tmp_path / "set")
    video = by_name(dataset)["bay.mp4"]
    assert any(name.startswith("export/") for name in traces(dataset, video))
    job("remove", video["source"], "-d", dataset)
    assert traces(dataset, video) == set()
    assert {row["title"] for row in listed(dataset / "export/highlights-jpeg/metadata.csv")} == {"day", "sunset"}


def test_a_removal_that_is_killed_can_be_repeated(dataset, tmp_path):
    job("export", "-d", dataset, "--format", "webdataset")
    video = by_name(dataset)["bay.mp4"]
    for changes in count(0):
        copy = shutil.copytree(dataset, tmp_path / str(changes))
        with killed_after(changes) as made:
            job("remove", video["source_id"], "-d", copy)
        if len(made) <= changes:
            break
        job("remove", video["source_id"], "-d", copy)
        assert traces(copy, video) == set()
        assert len(samples(copy / "export/highlights-webdataset")) == len(rows(copy, "summaries")) > 0
