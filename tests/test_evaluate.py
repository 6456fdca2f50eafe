"""evaluate."""

import csv
import json
import shutil

import cv2
import numpy as np
import pytest
from demo_clip import LIGHTS, THINGS
from scipy import stats

from helpers import call, refusal
from pano_batch.pictures import decode_map, decode_picture, encode_map
from pano_batch.scores import intervals

VIEWS_HEADER = "image,yaw_deg,pitch_deg,hfov_deg,vfov_deg\n"


def figures(*arguments):
    return json.loads(call("evaluate", *arguments, "--json"))


def write_views(path, *images):
    lines = (
        f"{image},{one.yaw_deg},{one.pitch_deg},{one.size_deg},{one.size_deg}\n"
        for image in images
        for one in THINGS.values()
    )
    path.write_text(VIEWS_HEADER + "".join(lines))
    return path


@pytest.mark.parametrize("command", ["evaluate", "train"])
def test_a_bad_folder_is_named(labelled, command, monkeypatch):
    monkeypatch.chdir(labelled)
    (labelled / "maps/day.png").write_bytes(encode_map(np.eye(100, dtype=np.float32)))
    assert "day.png is 100×100, the wrong size" in refusal(command, labelled)
    (labelled / "maps/day.png").unlink()
    assert "day.jpg has no map" in refusal(command, labelled)


def test_evaluate_scores_maps_and_regions(labelled):
    scores = figures(labelled, "--views", write_views(labelled / "views.csv", "day.jpg"))
    ours, prior = scores["maps"]["default"], scores["maps"]["prior"]
    assert set(ours) == {"AUC-Judd", "AUC-Borji", "NSS", "CC", "SIM", "KLD", "F-measure"}
    assert all((ours[name] > prior[name]) != (name == "KLD") for name in ours)
    regions = scores["regions"]["default"]
    assert len(regions) == 7
    assert regions["balance 0.03"]["view IoU"] > max(0.35, 1.5 * regions["random candidates"]["view IoU"])
    assert regions["balance 0.03"]["captured"] > 0.8


def test_someones_own_maps_are_scored_in_any_size_and_depth(labelled, monkeypatch):
    monkeypatch.chdir(labelled)
    shutil.copytree("maps", "mine")
    day, night = (decode_map((labelled / f"mine/{name}.png").read_bytes()) for name in ("day", "night"))
    cv2.imwrite("mine/day.png", (cv2.resize(day, (1024, 512)) * 9000).astype(np.uint16))
    (labelled / "mine/night.png").unlink()
    assert "mine lacks 1 of the 3 maps, such as night.png" in refusal("evaluate", ".", "--model", "mine")
    cv2.imwrite("mine/night.tif", -night)
    scores = figures(".", "--model", "mine/", "--model", "itti_koch+bands")
    assert scores["equator_bias"] == {"mine/": "unknown", "itti_koch+bands": "bands", "prior": "laplacian"}
    own = scores["pictures"]["maps"]["mine/"]
    assert [own[name]["CC"] for name in ("day", "night", "sunset")] == pytest.approx([1, -1, 1], abs=0.01)
    assert 0 <= own["night"]["SIM"] < 0.3
    assert scores["maps"]["mine/"]["CC"] == pytest.approx(1 / 3, abs=0.01)
    assert "level pictures" in refusal("evaluate", ".", "--model", "mine", "--tilted")
    cv2.imwrite("mine/day.png", cv2.applyColorMap((day * 255).astype(np.uint8), cv2.COLORMAP_JET))
    assert "day.png: it is in colour" in refusal("evaluate", ".", "--model", "mine")


def test_someones_own_regions_are_scored(labelled):
    wanted, mine = write_views(labelled / "wanted.csv", *LIGHTS), write_views(labelled / "mine.csv", "day", "sunset")
    scores = figures(labelled, "--model", mine, "--views", wanted)
    own = scores["pictures"]["regions"][str(mine)]["as given"]
    assert [own[name]["view IoU"] for name in ("day", "night", "sunset")] == pytest.approx([1, 0, 1])
    assert own["day"]["captured"] > 0.5 > own["day"]["area"]
    mine.write_text(f"{VIEWS_HEADER}day,0.5,0.1,1.1,0.8\n")
    assert "radians" in refusal("evaluate", labelled, "--model", mine)


def test_methods_stand_side_by_side_within_the_limits_given(labelled):
    for name in ("night", "sunset"):
        (labelled / f"images/{name}.jpg").unlink()
    options = ["--method", "paper", "--method", "default", "--balance", 0.03, "--rois", 1, "--max-fov", 30]
    regions = figures(labelled, *options)["regions"]["default"]
    assert list(regions) == ["random candidates", "paper, balance 0.03", "default, balance 0.03"]
    assert all(0 < row["area"] < 0.025 for row in regions.values())  # a view of 30° × 30° has 2.1% of the sphere
    assert regions["paper, balance 0.03"] != regions["default, balance 0.03"]
    assert "--method must be" in refusal("evaluate", labelled, "--method", "other")


def test_a_tilt_turns_the_attention_with_the_picture(labelled):
    level, tilted = (figures(labelled, "--model", "dog+sphere+none", *more)["maps"] for more in ([], ["--tilted"]))
    for metric in ("CC", "NSS"):
        assert tilted["dog+sphere+none"][metric] == pytest.approx(level["dog+sphere+none"][metric], rel=0.1)
        assert tilted["prior"][metric] < 0.8 * level["prior"][metric]


def test_each_pictures_scores_and_a_sheet_are_written(labelled):
    options = ["evaluate", labelled, "--model", "default", "--balance", 0.03, "-o", labelled / "out"]
    table = call(*options)
    assert all(heading in table for heading in ("CC, 95%", "equator bias", "laplacian", "gain, 95%"))
    with (labelled / "out/scores.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if (row["model"], row["metric"]) == ("default", "CC")]
    assert sorted(row["image"] for row in rows) == sorted(LIGHTS)
    assert f"{np.mean([float(row['value']) for row in rows]):.3f}" in table
    sheet = decode_picture((labelled / "out/sheet-001.jpg").read_bytes())
    assert (sheet.shape[0] // 240, sheet.shape[1] // 480) == (3, 3)  # people, the model and the prior
    (labelled / "out/scores.csv").write_text("mine")
    assert "has been edited" in refusal(*options)


def test_intervals_are_scipys():
    values = np.random.default_rng(1).gamma(2, size=16)
    theirs = stats.bootstrap((values,), np.mean, method="percentile", rng=0).confidence_interval
    assert intervals({"CC": value} for value in values)["CC"] == pytest.approx(list(theirs), rel=0.03)
    assert intervals([{"CC": 1.0}]) == {}
