import shutil

from helpers import ROOT, by_name, call, job, photo, statuses
from pano_batch.sources.gathering import gather

QUICK = ["--model", "prior", "--crop-size", 32]


def test_folders_are_walked_without_sidecars_or_reports(tmp_path):
    names = "a/X.MP4 b/X.MP4 b/GS01.360 a/X.LRV a/X.THM a/._X.MP4 Thumbs.db .trash/y.mp4 a/@eaDir/X.jpg"
    names += " out/dataset.json out/sources/p out/report/a.jpg"
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    sources = gather([str(tmp_path), str(tmp_path / "b/../a/X.MP4")])
    assert [source.shown for source in sources] == [
        str(tmp_path / name) for name in ("a/X.MP4", "b/GS01.360", "b/X.MP4")
    ]


def test_a_folder_that_holds_its_dataset_and_exports_is_resumed(footage, bay):
    job("run", footage, *QUICK, "-d", footage)
    for output in ([], ["-o", footage / "best"], ["--format", "sheets", "-o", footage / "best"]):
        call("export", "-d", footage, *output)
    call("report", "-d", footage, "-o", footage / "pages")
    photo(footage / "export/stitched.jpg", bay)
    photo(footage / "best/mine.jpg", bay)
    job("run", footage, "-d", footage)
    assert sorted(by_name(footage)) == ["a.jpg", "b.jpg", "c.jpg", "mine.jpg", "stitched.jpg"]
    assert statuses(footage) == ["summarized"] * 5


def test_an_export_of_the_first_release_is_no_footage(footage):
    shutil.copytree(ROOT / "tests/released/format-1/dataset/export/highlights-jpeg", footage / "best")
    assert len(list(footage.glob("best/*/*.jpg"))) > 3
    assert len(gather([str(footage)])) == 3


def test_a_format_that_is_not_read_gets_a_row_that_names_it(footage, tmp_path):
    kinds = {"a.jxl": "JPEG XL", "b.DNG": "DNG", "c.cr3": "raw photo", "d.psd": "editor", "e.rmvb": "video"}
    for name in kinds:
        (footage / name).write_bytes(bytes(99))
    job("ingest", footage, "-d", tmp_path / "set")
    found = by_name(tmp_path / "set")
    assert all(found[name]["status"] == "skipped" and kind in found[name]["reason"] for name, kind in kinds.items())
