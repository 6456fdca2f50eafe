from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from demo_clip import THINGS, render

from clips import write_video
from helpers import build_dataset, photo, rows
from pano_batch import Dataset, Region, analyze
from pano_batch.pictures import decode_picture
from pano_batch.sphere.geometry import wrap_deg
from pano_batch.summary.highlights import choose_highlights, photo_highlights
from pano_batch.summary.looks import FrameLook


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
    assert [one.time_s for one in found] == sorted(one.time_s for one in found)


def test_near_copies_do_not_fill_the_quota_even_if_the_camera_turns(tmp_path, scenes):
    assert 3 <= len(highlights_of(tmp_path, [np.roll(scenes[0], 37 * step, axis=1) for step in range(20)])) <= 8


def test_the_same_thing_in_another_light_is_a_repeat(tmp_path):
    found = highlights_of(tmp_path, [render(scene, width=1024) for scene in ("day", "sunset") for _ in range(3)])
    for thing in THINGS.values():
        shown = [one for one in found if abs(wrap_deg(one.region.yaw_deg - thing.yaw_deg)) < 20]
        assert len({one.time_s >= 3 for one in shown}) <= 1
    assert len(found) >= 2


def test_the_sharp_moment_is_taken(tmp_path, bay):
    shaken = cv2.blur(bay, (5, 5))
    assert {one.time_s for one in highlights_of(tmp_path, [shaken, shaken, bay, shaken])} == {2}


def look(index, scene, things, subject=None):
    """A frame whose regions show those things, each in a direction of its own."""
    regions = [
        Region(yaw_deg=60.0 * rank, pitch_deg=0, hfov_deg=50, vfov_deg=50, saliency=0.1, subject=subject, worth=0.6)
        for rank in range(len(things))
    ]
    return FrameLook(
        frame_index=index,
        time_s=2.0 * index,
        regions=regions,
        palette=np.eye(4)[scene],
        sketch=np.zeros(4),
        contrast=40,
        is_blank=False,
        lettering=0,
        sharpness=1,
        region_features=np.array([np.eye(200)[thing] if np.isscalar(thing) else thing for thing in things]),
        region_sharpness=np.ones(len(things)),
    )


def test_a_minute_of_action_gets_more_than_eight_seconds_of_a_card():
    looks = [look(index, 0, range(5)) for index in range(4)] + [look(index, 1, [index + 1]) for index in range(4, 34)]
    assert Counter(one.scene for one in choose_highlights(looks, count=12)) == {0: 2, 1: 10}


def test_a_subject_that_keeps_changing_comes_twice():
    turns = np.radians(30 * np.arange(40))
    looks = [look(index, 0, [(np.cos(turn), np.sin(turn))], "person") for index, turn in enumerate(turns)]
    assert len(choose_highlights(looks, count=12)) == 2


def test_two_who_look_alike_are_both_shown():
    assert len(choose_highlights([look(index, 0, [7, 7], "person") for index in range(5)], count=12)) == 2


def test_a_photos_weakest_region_is_no_highlight():
    frame = look(0, 0, range(3))
    frame = replace(
        frame, regions=[replace(one, worth=w) for one, w in zip(frame.regions, (0.8, 0.2, 0.1), strict=True)]
    )
    assert [len(photo_highlights(frame, count=12, keep_all=keep_all)) for keep_all in (False, True)] == [2, 3]


def test_a_watermark_is_no_title():
    looks = [replace(look(index, 0, [index]), lettering=0.01 + 0.001 * (index % 2)) for index in range(6)]
    assert len(choose_highlights(looks, count=12)) == 6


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
    counts = [len(rows(tmp_path / "all", table)) for table in ("rois", "summaries")]
    assert [dataset.table("crops").count_rows() for dataset in (whole, slim)] == counts
    assert rows(tmp_path / "all", "rois") == rows(tmp_path / "highlights", "rois")
