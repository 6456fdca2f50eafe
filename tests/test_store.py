import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import build_dataset, photo, refusal, rows, snapshot
from pano_batch.errors import PanoError, StorageError
from pano_batch.scratch import hold, scratch_folder, sweep, take_over
from pano_batch.store.catalog import Catalog
from pano_batch.store.folder import Folder
from pano_batch.store.handover import delete_frames_from
from pano_batch.store.layout import MOST_WRITERS, part_name
from pano_batch.store.lease import lease
from pano_batch.store.manifest import Manifest
from pano_batch.store.rows import SourceRow

OTHERS_LEASE = f"_leases/{'0' * 32}.json"


@pytest.fixture
def dataset(tmp_path, bay):
    return build_dataset(tmp_path / "dataset", [photo(tmp_path / "a.jpg", bay)])


def test_each_source_keeps_one_row_across_files(tmp_path):
    catalog = Catalog(Folder(tmp_path), Manifest())
    for number in range(1200):
        catalog.put(SourceRow(source_id=str(number), source=""))
    catalog.commit()
    catalog = Catalog(Folder(tmp_path), Manifest())
    catalog.put(replace(catalog.get("7"), status="failed"))
    catalog.remove("600")
    catalog.put(SourceRow(source_id="new", source=""))
    catalog.commit()
    assert [row["source_id"] for row in rows(tmp_path, "sources")] == [str(n) for n in range(1200) if n != 600] + [
        "new"
    ]
    assert Catalog(Folder(tmp_path), Manifest()).get("7").status == "failed"


@given(st.integers(0, 20), st.sets(st.integers(0, MOST_WRITERS - 1)))
def test_the_frames_of_a_broken_ingest_are_all_found(tmp_path_factory, whole, stragglers):
    folder = Folder(tmp_path_factory.mktemp("parts"))
    for chunk in [*range(whole), *(whole + offset for offset in stragglers)]:
        folder.write(part_name("frames", "a", chunk), b"", durable=False)
    delete_frames_from(folder, "a", 0)
    assert folder.entries("frames") == []


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    folder = Folder(tmp_path)
    folder.write("a", b"old")
    with pytest.raises(TypeError):
        folder.write("a", object())
    assert list(snapshot(tmp_path).values()) == [b"old"]


def test_a_second_command_is_refused(dataset):
    with lease(Folder(dataset)):
        assert f"in use by another command (process {os.getpid()}" in refusal("summarize", "-d", dataset)


def test_another_machines_lease_holds_until_it_is_stale(tmp_path):
    folder = Folder(tmp_path)
    folder.write(OTHERS_LEASE, json.dumps({"space": "elsewhere", "pid": 1, "started": 0}).encode())
    with pytest.raises(PanoError, match="elsewhere"), lease(folder):
        pass
    os.utime(tmp_path / OTHERS_LEASE, (0, time.time() - 100))
    with lease(folder) as check:
        (own,) = tmp_path.glob("_leases/*")
        own.unlink()
        with pytest.raises(StorageError, match="took over"):
            check()


@pytest.mark.parametrize("command", ["summarize", "status", "report", "export", "ingest", "run"])
def test_a_newer_format_is_refused_untouched(dataset, command):
    (dataset / "dataset.json").write_text('{"format_version": 3}')
    before = snapshot(dataset)
    assert "format version 3" in refusal(command, "-d", dataset, *["a.jpg"] * (command in ("ingest", "run")))
    assert snapshot(dataset) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["summarize", "--rois", 3], "--rois 5 (now --rois 3)"),
        (["summarize", "--model", "prior"], "--model"),
        (["run", "b.jpg", "--every", 1, "--method", "paper"], "--overwrite"),
        (["run", "b.jpg", "--every", 2, "--overwrite"], "--every 1 (now --every 2)"),
    ],
)
def test_other_settings_neither_mix_nor_destroy(dataset, arguments, message):
    before = snapshot(dataset)
    assert message in refusal(*arguments, "-d", dataset)
    assert snapshot(dataset) == before


def test_someone_elses_folder_is_not_taken(tmp_path):
    (tmp_path / "crops").mkdir()
    assert "not a dataset" in refusal("ingest", "a.jpg", "-d", tmp_path)


def test_a_held_folder_waits_for_its_taker_or_its_owner(tmp_path):
    with scratch_folder(str(tmp_path)) as taken, scratch_folder(str(tmp_path)) as left:
        hold(taken, owner="us")
        hold(left, owner="us")
    sweep(str(tmp_path), owner="them")
    with take_over(taken):
        sweep(str(tmp_path), owner="us")
        assert list(tmp_path.iterdir()) == [taken]
    assert list(tmp_path.iterdir()) == []


def test_scratch_is_swept_only_when_its_process_is_gone(tmp_path):
    code = f"import os, pano_batch.scratch as s\nwith s.scratch_folder({str(tmp_path)!r}): os._exit(0)"
    with scratch_folder(str(tmp_path)) as own:
        subprocess.run([sys.executable, "-c", code], check=True)
        assert len(list(tmp_path.iterdir())) == 2
        sweep(str(tmp_path))
        assert list(tmp_path.iterdir()) == [own]
