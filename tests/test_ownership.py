"""We replace and delete only what we wrote, and leave none of that stale."""

import csv
from itertools import count

import pytest

from helpers import job, rows, snapshot
from inline import killed_after

pytestmark = pytest.mark.usefixtures("remembered_results")
QUICK = ["--model", "prior", "--crop-size", 32]
OUTPUTS = [["report"], *(["export", "--format", form] for form in ("jpeg", "sheets", "parquet"))]
TRACK = "time_s,yaw_deg,pitch_deg\n" + "".join(f"{tick / 10},10,0\n" for tick in range(30))


@pytest.fixture(autouse=True)
def dataset(tmp_path, footage, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(TRACK)
    job("run", footage, *QUICK)
    return tmp_path / "pano-dataset"


def put(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def visible(folder):
    return {name: data for name, data in snapshot(folder).items() if name.parts[0] != ".pano-batch"}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["export"], "metadata.csv"),
        (["report"], "index.html"),
        (["gaze-map", "a.csv"], "maps/a.png"),
        (["gaze-map", "a.csv"], "fixations/a.csv"),
    ],
)
@pytest.mark.parametrize("was_ours", [False, True])
def test_the_users_own_file_is_not_replaced(tmp_path, command, name, was_ours):
    if was_ours:
        job(*command, "-o", "out")
    put(tmp_path / "out" / name)
    before = snapshot(tmp_path / "out")
    assert f"{name} was not written by pano-batch" in job(*command, "-o", "out", status=2)
    assert snapshot(tmp_path / "out") == before


@pytest.mark.parametrize(
    "command", [*([*one, "-o"] for one in OUTPUTS), ["gaze-map", "a.csv", "-o"], ["ingest", "footage", "-d"]]
)
def test_the_users_other_files_stay(tmp_path, command):
    names = ["_staging/notes.txt", f"_staging/{'a' * 32}", "_leases/flat.json", "logs/today.log", "picture.jpg"]
    mine = [put(tmp_path / "out" / name) for name in names]
    for _ in range(2):
        job(*command, "out")
    assert [path.read_text() for path in mine] == ["mine"] * 5


@pytest.mark.parametrize("command", OUTPUTS)
def test_nothing_stale_is_left_by_an_overwrite_or_another_dataset(tmp_path, footage, command):
    job(*command, "-o", "out")
    job("summarize", "--overwrite", "--rois", 2)
    job("run", footage / "c.jpg", *QUICK, "-d", "other")
    for dataset in ("pano-dataset", "other"):
        job(*command, "-d", dataset, "-o", "out")
        job(*command, "-d", dataset, "-o", f"fresh-{dataset}")
        assert visible(tmp_path / "out") == visible(tmp_path / f"fresh-{dataset}")
    assert len(list(tmp_path.glob("out/[!.]*/"))) <= 2


def test_an_edited_picture_is_the_users(tmp_path):
    job("export", "-o", "out")
    replaced, *_, stale = (put(path) for path in sorted(tmp_path.glob("out/a-*/*.jpg")))
    job("summarize", "--overwrite", "--rois", 2)
    assert replaced.name in job("export", "-o", "out", status=1)
    assert replaced.read_text() == stale.read_text() == "mine"


def test_outputs_of_several_kinds_share_a_folder(tmp_path, dataset):
    for command in OUTPUTS * 2:
        job(*command, "-o", "out")
    listed = list(csv.DictReader((tmp_path / "out/metadata.csv").read_text("utf-8-sig").splitlines()))
    assert [(tmp_path / "out" / row["file_name"]).exists() for row in listed] == [True] * len(rows(dataset, "crops"))
    assert [len(list(tmp_path.glob(f"out/{form}"))) for form in ("*.jpg", "*.parquet", "sources/*.html")] == [3, 1, 3]


def test_maps_can_be_made_again_and_added_to(tmp_path):
    job("gaze-map", "a.csv", "-o", "out")
    first = (tmp_path / "out/maps/a.png").read_bytes()
    job("gaze-map", put(tmp_path / "b.csv", TRACK), "-o", "out")
    job("gaze-map", "a.csv", "-o", "out", "--sigma", 20)
    assert (tmp_path / "out/maps/b.png").read_bytes() == first != (tmp_path / "out/maps/a.png").read_bytes()


def test_what_a_killed_export_wrote_is_still_ours(tmp_path, footage):
    job("run", footage / "a.jpg", "--model", "prior", "--rois", 2, "-d", "other")
    job("export", "-d", "other", "-o", "fresh")
    for changes in count():
        with killed_after(changes) as made:
            job("export", "-o", f"out{changes}")
        job("export", "-d", "other", "-o", f"out{changes}")
        assert visible(tmp_path / f"out{changes}") == visible(tmp_path / "fresh")
        if len(made) <= changes:
            break
    assert changes > 16
