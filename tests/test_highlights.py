import numpy as np
import pytest
from demo_clip import render

from clips import write_video
from helpers import build_dataset, photo, rows
from pano_batch import Dataset, analyze
from pano_batch.pictures import decode_picture


def highlights_of(folder, frames, *options):
    clip = write_video(folder / "clip.mp4", frames)
    dataset = Dataset(
        build_dataset(folder / "dataset", [clip], "--projection", "equirectangular", "--stereo", "mono", *options)
    )
    return dataset.highlights(dataset.sources[0])


@pytest.fixture(params=["rendered", "real"])
def scenes(request):
    if request.param == "rendered":
        return [render(scene, width=1024) for scene in ("day", "sunset", "night")]
    return [
        decode_picture((request.getfixturevalue("data") / f"panoramas/{name}.jpg").read_bytes())
        for name in ("004", "023", "052")
    ]


@pytest.mark.parametrize("count", [3, 12])
def test_every_scene_has_a_highlight_and_black_has_none(tmp_path, scenes, count):
    long, short, shorter = scenes
    found = highlights_of(tmp_path, [long * 0] * 3 + [long] * 24 + [short] * 2 + [shorter], "--highlights", count)
    assert {int(np.searchsorted([3, 27, 29], one.time_s, "right")) for one in found} == {1, 2, 3}
    assert [one.position for one in found] == list(range(len(found)))
    assert len(found) <= count
    assert all(one.start_s <= one.time_s <= one.end_s for one in found)
    assert (found[0].start_s, found[0].end_s) == (3, 26)


def test_near_copies_do_not_fill_the_quota_even_if_the_camera_turns(tmp_path, scenes):
    assert 3 <= len(highlights_of(tmp_path, [np.roll(scenes[0], 37 * step, axis=1) for step in range(20)])) <= 8


def test_fades_and_titles_give_none(tmp_path, bay):
    title = bay * 0
    title[230:270, 400:620] = 255
    frames = [
        title,
        (bay * 0.15).astype(np.uint8),
        (bay * 0.5).astype(np.uint8),
        bay,
        bay,
        (bay * 0.3 + 178).astype(np.uint8),
    ]
    found = highlights_of(tmp_path, frames)
    assert len(found) >= 3
    assert {one.time_s for one in found} <= {3, 4}


def test_a_blank_video_is_summarized_with_nothing(tmp_path, bay):
    assert highlights_of(tmp_path, [bay * 0] * 2) == []
    assert rows(tmp_path / "dataset", "sources")[0]["status"] == "summarized"


def test_a_photos_highlights_are_the_regions_that_the_api_gives(tmp_path, bay):
    dataset = Dataset(build_dataset(tmp_path / "dataset", [photo(tmp_path / "bay.jpg", bay)]))
    regions = analyze(tmp_path / "bay.jpg").regions
    assert len(regions) == 5
    assert [one.region for one in dataset.highlights(dataset.sources[0])] == regions


def test_only_the_highlights_crops_may_be_kept(tmp_path, bay_clip):
    whole, slim = (
        Dataset(build_dataset(tmp_path / kind, [bay_clip], "--crops", kind)) for kind in ("all", "highlights")
    )
    assert slim.highlights(slim.sources[0]) == whole.highlights(whole.sources[0])
    assert [dataset.table("crops").count_rows() for dataset in (whole, slim)] == [150, 12]
    assert rows(tmp_path / "all", "rois") == rows(tmp_path / "highlights", "rois")
