"""A file keeps its row wherever it goes, and never takes another's."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest

from helpers import by_name, job, photo, rows
from inline import Inline
from pano_batch.sources.content import content_key
from pano_batch.store.folder import Folder
from pano_batch.store.writing import open_for_writing

pytestmark = pytest.mark.usefixtures("remembered_results")


@pytest.fixture
def dataset(tmp_path, footage):
    job("ingest", footage, "-d", tmp_path / "set")
    return tmp_path / "set"


def decoded(dataset, *sources, **options):
    job("ingest", *sources, "-d", dataset, on=(cluster := Inline()), **options)
    return cluster.count("decode")


def ids(dataset):
    return {os.path.relpath(row["source"], dataset.parent): row["source_id"] for row in rows(dataset, "sources")}


def without_keys(dataset):
    """As format 1 had its rows."""
    with open_for_writing(Folder(dataset), create=False) as writer:
        for row in list(writer.catalog):
            writer.put(replace(row, content_key=None))


@pytest.mark.parametrize("age", [lambda _: None, without_keys])
@pytest.mark.parametrize("keeps_times", [True, False])
def test_a_renamed_folder_keeps_its_rows(dataset, footage, tmp_path, age, keeps_times):
    age(dataset)
    before = ids(dataset)
    shutil.copytree(footage, tmp_path / "trip", copy_function=shutil.copy2 if keeps_times else shutil.copy)
    shutil.rmtree(footage)
    assert decoded(dataset, tmp_path / "trip") == decoded(dataset, tmp_path / "trip") == 0
    assert ids(dataset) == {name.replace("footage", "trip"): source_id for name, source_id in before.items()}
    assert decoded(dataset, footage / "a.jpg", tmp_path / "trip") == 0  # as a list that is out of date would
    (tmp_path / "trip").rename(footage)
    assert decoded(dataset, footage) == 0
    assert ids(dataset) == before


@pytest.mark.parametrize("age", [lambda _: None, without_keys])
def test_two_files_may_swap_names(dataset, footage, age):
    age(dataset)
    before = ids(dataset)
    for old, new in ("ax", "ba", "xb"):
        (footage / f"{old}.jpg").rename(footage / f"{new}.jpg")
    assert decoded(dataset, footage) == 0
    assert ids(dataset) == before | {"footage/a.jpg": before["footage/b.jpg"], "footage/b.jpg": before["footage/a.jpg"]}
    assert by_name(dataset)["a.jpg"]["title"] == "a"


def test_new_footage_at_the_old_path_gets_a_row_of_its_own(dataset, footage, tmp_path, bay):
    before = ids(dataset)
    footage.rename(tmp_path / "old")
    photo(footage / "a.jpg", bay[:, ::-1])
    assert decoded(dataset, footage, tmp_path / "old") == 1
    assert decoded(dataset, footage) == decoded(dataset, tmp_path / "old") == 0
    assert ids(dataset)["old/a.jpg"] == before["footage/a.jpg"] != ids(dataset)["footage/a.jpg"]
    photo(tmp_path / "old/a.jpg", bay // 2)
    assert decoded(dataset, tmp_path / "old") == 1
    assert len(ids(dataset)) == len(rows(dataset, "sources")) == 4


def test_a_copy_is_no_move_even_if_its_original_was_touched(dataset, footage, tmp_path):
    shutil.copy2(footage / "a.jpg", tmp_path / "copy.jpg")
    (footage / "a.jpg").touch()
    assert decoded(dataset, tmp_path / "copy.jpg") == 1
    assert by_name(dataset)["copy.jpg"]["duplicate_of"] == ids(dataset)["footage/a.jpg"]


def test_another_file_of_the_same_size_and_time_is_no_move(dataset, footage, tmp_path):
    data, status = bytearray((footage / "a.jpg").read_bytes()), (footage / "a.jpg").stat()
    data[-100] ^= 1
    (footage / "a.jpg").unlink()
    (tmp_path / "a.jpg").write_bytes(data)
    os.utime(tmp_path / "a.jpg", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert decoded(dataset, tmp_path / "a.jpg") == 1


def test_an_emptied_file_does_not_take_the_row_of_another_empty_one(dataset, footage, bay):
    (footage / "d.jpg").touch()
    decoded(dataset, footage, status=1)
    before = ids(dataset)
    photo(footage / "d.jpg", bay[:, ::-1])
    (footage / "a.jpg").write_bytes(b"")
    decoded(dataset, footage, status=1)
    assert ids(dataset) == before


def test_clips_and_skipped_files_move_too(tmp_path, bay_clip, bay):
    photo(tmp_path / "one/flat.jpg", bay[100:300, :300])
    shutil.copy(bay_clip, tmp_path / "one/bay.mp4")
    (tmp_path / "one/list.csv").write_text("path,start,end\nbay.mp4,0,5\nbay.mp4,10,15\nflat.jpg,,\n")
    assert decoded(tmp_path / "set", tmp_path / "one/list.csv") == 3
    (tmp_path / "one").rename(tmp_path / "two")
    assert decoded(tmp_path / "set", tmp_path / "two/list.csv") == 0
    assert [Path(row["source"]).parent.name for row in rows(tmp_path / "set", "sources")] == ["two"] * 3


def test_a_huge_file_is_known_by_a_little_of_it(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(50 << 30)
    with patch("hashlib.sha256") as digest:
        content_key(str(tmp_path / "huge"))
    assert 0 < sum(len(call.args[0]) for call in digest().update.call_args_list) < 1 << 20
