"""Nothing is deleted until its replacement exists."""

import json
import os
import random
import shutil
import sys
from collections import Counter
from itertools import count

import numpy as np
import pyarrow.parquet as pq
import pytest

from clips import write_video
from helpers import by_name, call, crop_counts, job, photo, rows, snapshot, statuses, tables
from inline import CRASH, Inline, killed_after
from pano_batch import Dataset, PanoError
from pano_batch.pictures import decode_picture, resize
from pano_batch.saliency.models import SHIPPED
from pano_batch.settings import METHOD_VERSION

pytestmark = pytest.mark.usefixtures("remembered_results")
QUICK = ["--model", "prior", "--crop-size", 32]
SPHERE = ["--projection", "equirectangular", "--stereo", "mono"]
FIVE_EACH = {"a.jpg": 5, "b.jpg": 5, "c.jpg": 5}


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "pano-dataset"


def results(dataset):
    return {table: rows(dataset, table) for table in ("saliency", "rois", "crops", "summaries")}


def status():
    return json.loads(call("status", "--json"))


def clip(path, bay, frame_count):
    return write_video(path, [np.roll(resize(bay, width=256), 9 * n, 1) for n in range(frame_count)])


@pytest.mark.parametrize("again", [["--overwrite", "--rois", 3], ["--redo"]])
def test_results_outlast_their_footage_and_are_renewed_once_it_is_back(dataset, footage, tmp_path, again):
    (tmp_path / "list.txt").write_text("".join(f"{path}\n" for path in sorted(footage.iterdir())))
    job("run", "list.txt", "--discard-frames", *QUICK)
    before = results(dataset)
    footage.rename(tmp_path / "unplugged")
    assert "3 could not be done again" in job("run", "list.txt", *again, status=1)
    assert (results(dataset), statuses(dataset), crop_counts(dataset)) == (before, ["summarized"] * 3, FIVE_EACH)
    assert "no such file" in call("status")

    (tmp_path / "unplugged").rename(footage)
    job("run", "list.txt", *again)
    assert set(crop_counts(dataset).values()) == {3 if "--rois" in again else 5}
    assert (len(rows(dataset, "frames")), status()["reasons"]) == (3, [])


@pytest.mark.parametrize("command", ["run", "ingest"])
@pytest.mark.parametrize("spoilt", ["emptied", "flat"])
def test_a_file_that_has_gone_bad_keeps_its_frames_and_results(dataset, footage, bay, command, spoilt):
    job("run", footage, *QUICK)
    before = tables(dataset)
    (footage / "a.jpg").write_bytes(b"") if spoilt == "emptied" else photo(footage / "a.jpg", bay[120:330, 400:830])
    assert "kept as it was" in job(command, footage, status=1)
    assert tables(dataset) | {"sources": None} == before | {"sources": None}
    assert "Nothing was left to do" in job(command, footage)

    job("run", footage, "--overwrite", "--rois", 2, "--discard-frames")  # from the frames that are stored
    assert set(crop_counts(dataset).values()) == {2}
    assert [row["source_id"] for row in rows(dataset, "frames")] == [by_name(dataset)["a.jpg"]["source_id"]]


def test_new_frames_wait_for_their_results(dataset, tmp_path, bay):
    job("run", clip(tmp_path / "a.mp4", bay, 20), "--every", 1, *SPHERE, *QUICK)
    before = tables(dataset)
    assert "Next: pano-batch summarize" in job("ingest", clip(tmp_path / "a.mp4", bay, 3))
    at_once = {"sources": None, "fingerprints": None}
    assert tables(dataset) | at_once == before | at_once
    assert "1  have new frames" in call("status")
    job("summarize")
    job("run", tmp_path / "a.mp4", "--every", 1, *SPHERE, *QUICK, "-d", "fresh")
    assert tables(dataset) == tables(tmp_path / "fresh")
    assert len(rows(dataset, "frames")) == 3


def test_frames_without_results_are_replaced_at_once_but_not_lost(dataset, tmp_path, bay):
    job("ingest", clip(tmp_path / "a.mp4", bay, 20), "--every", 1, *SPHERE)
    job("ingest", clip(tmp_path / "a.mp4", bay, 3))
    assert (len(rows(dataset, "frames")), statuses(dataset)) == (3, ["ingested"])
    (tmp_path / "a.mp4").write_bytes(b"")
    job("ingest", tmp_path / "a.mp4", status=1)
    assert (len(rows(dataset, "frames")), statuses(dataset)) == (3, ["ingested"])


@pytest.mark.parametrize("again", [[], ["--redo"]])
def test_a_layout_that_was_given_is_remembered(dataset, tmp_path, bay, again):
    flat = photo(tmp_path / "a.jpg", bay[120:330, 400:830])
    job("run", flat, *SPHERE, *QUICK)
    before = results(dataset)
    os.utime(flat, (1, 1))
    job("run", flat, *again, on=(cluster := Inline()))
    assert (cluster.count("decode"), statuses(dataset), results(dataset)) == (1, ["summarized"], before)


def test_another_layout_takes_over_only_if_asked_and_if_it_works(dataset, footage):
    job("run", footage / "a.jpg", *QUICK)
    assert "--redo" in job("run", footage / "a.jpg", "--projection", "eac")
    job("run", footage / "a.jpg", "--projection", "flat", "--redo", status=1)
    job("run", footage / "a.jpg", "--redo")
    assert by_name(dataset)["a.jpg"]["projection"] == "equirectangular"
    job("run", footage / "a.jpg", "--projection", "eac", "--stereo", "mono", "--overwrite")
    assert by_name(dataset)["a.jpg"]["projection"] == "eac"


def test_a_model_that_cannot_be_had_changes_nothing(dataset, footage, monkeypatch):
    job("run", footage, *QUICK)
    before = snapshot(dataset)
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "`large` extra" in job("summarize", "--overwrite", "--model", "large", status=2)
    assert snapshot(dataset) == before


def test_an_overwrite_that_fails_keeps_the_results_and_the_settings(dataset, footage):
    job("run", footage, *QUICK)
    before, crashing = results(dataset), Inline(fate=lambda call: call.name == "regions" and CRASH)
    job("summarize", "--overwrite", "--rois", 3, on=crashing, status=1)
    assert (results(dataset), statuses(dataset), status()["summarize"]["rois"]) == (before, ["summarized"] * 3, 5)


def test_an_overwrite_keeps_to_its_sources_and_resumes(dataset, footage):
    job("run", footage, *QUICK)
    job("summarize", "--overwrite", "--rois", 3, "--limit", 1)
    assert crop_counts(dataset) == {"a.jpg": 3, "b.jpg": 5, "c.jpg": 5}
    shown = call("status")
    assert all(words in shown for words in ("2  older: --rois 5", "1  current: --rois 3", "summarize --overwrite`"))
    assert "2 sources have results of another kind" in job("run", footage)

    job("run", footage / "c.jpg", "--overwrite")
    assert crop_counts(dataset) == {"a.jpg": 3, "b.jpg": 5, "c.jpg": 3}
    job("summarize", "--overwrite", "--rois", 3, on=(cluster := Inline()))
    assert (cluster.count("regions"), set(crop_counts(dataset).values())) == (1, {3})
    assert "Nothing was left to do" in job("summarize", "--overwrite")
    assert "older" not in call("status")


def test_settings_that_are_not_given_are_the_datasets(dataset, footage, tmp_path, bay):
    def shapes():
        return Counter(decode_picture(row["image"]["bytes"]).shape[:2] for row in rows(dataset, "crops"))

    job("run", footage / "a.jpg", "--aspect", "2:1", "--max-width", 512, "--every", 1, *QUICK)
    job("run", footage / "b.jpg")
    job("summarize", "--overwrite", "--rois", 8)
    assert shapes().keys() == {(16, 32)}
    assert {len(decode_picture(row["image"]["bytes"])) for row in rows(dataset, "frames")} == {256}
    (recorded,) = {row["summarized_with"] for row in rows(dataset, "sources")}
    assert (
        json.loads(recorded).items()
        >= {"model": "prior", "rois": 8, "aspect": 2, "method_version": METHOD_VERSION}.items()
    )

    assert "--aspect free" in job("summarize", "--overwrite", "--method", "paper", status=2)
    job("summarize", "--overwrite", "--aspect", "free")
    assert len(shapes()) > 1


def test_a_users_model_need_not_be_named_again_or_kept(dataset, footage, tmp_path):
    job("run", footage / "a.jpg", "--model", shutil.copy(SHIPPED["default"], tmp_path / "mine.safetensors"))
    (tmp_path / "mine.safetensors").unlink()
    job("run", footage)
    assert (crop_counts(dataset), len(status()["results"])) == (FIVE_EACH, 1)


def test_the_backbones_revision_is_recorded(dataset, footage):
    job(
        "run",
        footage / "a.jpg",
        "--model",
        "large",
        on=Inline(fate=lambda call: call.name == "load" and CRASH),
        status=1,
    )
    assert len(status()["summarize"]["backbone"].removeprefix("facebook/dinov2-small@")) == 40


def test_a_new_version_of_the_method_makes_results_older(dataset, footage):
    job("run", footage, *QUICK)
    for path in (*dataset.glob("sources*/part-*"), dataset / "dataset.json"):
        rewrite_method_version(path, 0)
    assert "3  older: method version 0" in call("status")
    assert "Nothing was left to do" in job("run", footage, *QUICK)
    job("summarize", "--overwrite", on=(cluster := Inline()))
    assert (cluster.count("regions"), "older" in call("status")) == (3, False)


def rewrite_method_version(path, version):
    def changed(text):
        return text.replace(f'"method_version": {METHOD_VERSION}', f'"method_version": {version}')

    if path.suffix == ".json":
        path.write_text(changed(path.read_text()))
    else:
        table = pq.read_table(path)
        listed = [row | {"summarized_with": changed(row["summarized_with"])} for row in table.to_pylist()]
        pq.write_table(table.from_pylist(listed, table.schema), path)


def test_a_playlist_whose_frames_were_discarded_can_be_overwritten(dataset, site, tmp_path, bay):
    feed = site.feed("feed.xml", [site.add(f"{name}.mp4", clip(tmp_path / f"{name}.mp4", bay, 1)) for name in "ab"])
    job("run", feed, "--discard-frames", *SPHERE, *QUICK)
    job("run", feed, "--discard-frames", "--overwrite", "--rois", 2)
    assert (crop_counts(dataset), rows(dataset, "frames")) == ({"a.mp4": 2, "b.mp4": 2}, [])


def test_a_page_that_becomes_a_list_keeps_what_it_had(dataset, site, tmp_path, bay):
    videos = [f'<video src="{site.add(f"{n}.mp4", clip(tmp_path / f"{n}.mp4", bay, 1))}"></video>' for n in "ab"]
    for shown in (1, 2):
        (site.folder / "page.html").write_text("<html>" + "".join(videos[:shown]))
        job("run", f"{site.url}/page.html", "--redo", "--rois", 2, *SPHERE, *QUICK)
    assert {name.partition("-")[0]: count for name, count in crop_counts(dataset).items()} == dict.fromkeys(
        ["page.html", "page.html#a", "page.html#b"], 2
    )


def test_frames_are_discarded_only_of_the_sources_that_are_named(dataset, footage):
    job("run", footage / "a.jpg", *QUICK)
    job("ingest", footage / "b.jpg")
    job("run", footage / "c.jpg", "--discard-frames")
    assert [row["frames_discarded"] for row in rows(dataset, "sources")] == [False, False, True]
    assert (len(rows(dataset, "frames")), crop_counts(dataset)) == (2, FIVE_EACH)

    assert "c.jpg, were discarded" in job("summarize", "--overwrite", "--rois", 2, status=1)
    assert crop_counts(dataset) == {"a.jpg": 2, "b.jpg": 2, "c.jpg": 5}


def check_whole(dataset, had_results):
    """To our readers every source that ever had results has a full set, of one kind. So it has to other readers,
    once its status says so."""
    opened, stored = Dataset(dataset), tables(dataset)
    for table, key in {"sources": (), "frames": ("frame_index",), "crops": ("frame_index", "rank")}.items():
        assert max(Counter((row["source_id"], *map(row.get, key)) for row in stored[table]).values(), default=1) == 1
    had_results.update(row.source_id for row in opened.sources if row.has_results)
    for source_id in had_results:
        (source,) = (row for row in opened.sources if row.source_id == source_id)
        wanted = source.summarized_with.selection
        crops, highlights = list(opened.crops(source)), opened.highlights(source)
        assert highlights
        assert len(crops) == (wanted.rois * source.frame_count if wanted.crops == "all" else len(highlights))
        assert {max(crop.picture.shape) for crop in crops} == {wanted.crop_size_px}
        own = {table: [row for row in stored[table] if row["source_id"] == source_id] for table in stored}
        assert own["sources"][0]["status"] in ("summarized", "replacing")
        if own["sources"][0]["status"] == "summarized":
            assert [row["image"]["bytes"] for row in own["crops"]] == [crop.jpeg for crop in crops]
            assert (len(own["rois"]), len(own["saliency"])) == (wanted.rois * source.frame_count, source.frame_count)
            assert source.frames_discarded or len(own["frames"]) == source.frame_count


@pytest.mark.parametrize("again", [["--overwrite", "--rois", 1], ["--discard-frames"]])
def test_a_kill_after_any_change_to_any_file_loses_nothing(dataset, tmp_path, bay, again):
    sources = [clip(tmp_path / "a.mp4", bay, 17), photo(tmp_path / "b.jpg", resize(bay, width=256))]
    job("run", *sources, "--every", 1, "--rois", 2, *SPHERE, *QUICK, "-d", "start")
    clip(tmp_path / "a.mp4", bay, 2)
    job("run", *sources, *again, "-d", shutil.copytree("start", "unbroken"))
    for changes in count():
        shutil.rmtree(dataset, ignore_errors=True)
        shutil.copytree("start", dataset)
        with killed_after(changes) as made:
            job("run", *sources, *again)
        check_whole(dataset, {row["source_id"] for row in rows("start", "sources")})
        job("run", *sources, *again)
        assert tables(dataset) == tables("unbroken")
        assert not list(dataset.glob("_*/*"))
        if len(made) <= changes:
            break
    assert changes > 20


@pytest.mark.parametrize("seed", range(6))
def test_no_sequence_of_commands_and_accidents_loses_a_result(dataset, tmp_path, bay, seed):
    chance, had_results = random.Random(seed), set()
    versions = [clip(tmp_path / f"{frames}.mp4", bay, frames).read_bytes() for frames in (1, 2, 17)]
    files = [tmp_path / f"{name}.mp4" for name in "abc"]

    def put(file, video):
        """With a `free` box of its own: a file that had another's bytes would be that one, moved."""
        file.write_bytes(video and video + b"\0\0\0\x09free" + file.stem.encode())

    for file in files:
        put(file, versions[0])
    settings = ["--every", 1, "--rois", 2, *SPHERE, *QUICK]
    job("run", *files[:2], *settings)
    for _ in range(30):
        file, accident = chance.choice(files), chance.random()
        if accident < 0.1:
            file.unlink(missing_ok=True)
        elif accident < 0.35:
            put(file, chance.choice([b"", *versions]))
        verb = chance.choice(["run", "run", "run", "ingest", "summarize"])
        command = [verb, *["--limit", 1] * (chance.random() < 0.15), *["--retry-failed"] * (chance.random() < 0.2)]
        if verb != "summarize":
            command += [*chance.sample(files, chance.randint(1, 3)), *SPHERE, *["--redo"] * (chance.random() < 0.2)]
        if verb != "ingest":
            command += ["--discard-frames"] * (chance.random() < 0.2)
            change = chance.choice([["--rois", 1], ["--rois", 3], ["--crop-size", 24], ["--crops", "highlights"]])
            command += ["--overwrite", *change] * (chance.random() < 0.7)
        cluster = Inline(seed=seed, fate=lambda call: call.name != "load" and chance.random() < 0.15 and CRASH)
        with killed_after(chance.randrange(25) if chance.random() < 0.6 else 10**6):
            job(*command, on=cluster, status=None)
        check_whole(dataset, had_results)

    # Whatever has happened, the footage and one command give just what a fresh dataset has.
    for file in files:
        put(file, versions[1])
    job("run", *files, *settings, "--crops", "all", "--overwrite")
    job("run", *files, *settings, "-d", "fresh")
    assert (by_name(dataset), results(dataset)) == (by_name("fresh"), results("fresh"))
    assert rows(dataset, "frames") == rows("fresh", "frames")


def test_a_reader_that_is_overtaken_by_an_overwrite_never_mixes(dataset, tmp_path, bay):
    job("run", clip(tmp_path / "a.mp4", bay, 17), "--every", 1, "--rois", 1, *SPHERE, *QUICK)
    opened = Dataset(dataset)
    crops = opened.crops(opened.sources[0])
    next(crops)
    job("summarize", "--overwrite", "--rois", 2)
    with pytest.raises(PanoError, match="replaced while"):
        list(crops)
    assert len(list(opened.crops(opened.sources[0]))) == 34
