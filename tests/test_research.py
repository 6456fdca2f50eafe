"""gaze-map, train and evaluate."""

import json

import numpy as np
import pytest
from demo_clip import LIGHTS, THINGS, render

from helpers import call, photo, refusal
from pano_batch.errors import UsageError
from pano_batch.pictures import decode_map, encode_map
from pano_batch.saliency.gaze import fixation_map
from pano_batch.saliency.labelled import read_examples
from pano_batch.saliency.metrics import correlation
from pano_batch.saliency.settings import Training
from pano_batch.saliency.training import fit, loop
from pano_batch.saliency.training.batches import random_rotation
from pano_batch.sphere.geometry import solid_angles


def track(stops):
    """One viewer, who dwells two seconds at each stop and takes one to reach the next."""
    times_s, keys_s = np.arange(0, 3 * len(stops) - 1, 0.02), np.add.outer(3 * np.arange(len(stops)), [0, 2]).ravel()
    yaws_deg, pitches_deg = (np.interp(times_s, keys_s, np.repeat(angles, 2)) for angles in np.transpose(stops))
    rows = (
        f"1,{t:.2f},{(yaw + 180) % 360 - 180:.1f},{pitch:.1f}\n"
        for t, yaw, pitch in zip(times_s, yaws_deg, pitches_deg, strict=True)
    )
    return "viewer,time_s,yaw_deg,pitch_deg\n" + "".join(rows)


@pytest.fixture
def labelled(tmp_path):
    """The demo's scenes, with a viewer who looks from thing to thing."""
    for scene in LIGHTS:
        photo(tmp_path / f"images/{scene}.jpg", render(scene, width=1024))
        (tmp_path / f"{scene}.csv").write_text(track([(one.yaw_deg, one.pitch_deg) for one in THINGS.values()]))
    call("gaze-map", *tmp_path.glob("*.csv"), "-o", tmp_path, "--skip", 0)
    return tmp_path


def test_a_map_keeps_where_viewers_dwell(tmp_path):
    (tmp_path / "a.csv").write_text(text := track([(90, 0), (180, 45), (270, 0)]))
    text += "1,9,NaN,NaN\n"  # a blink
    (tmp_path / "b.csv").write_text(
        "Study 4\n\n" + text.upper().replace(",", ";").replace(".", ","), encoding="utf-16", newline="\r\n"
    )
    for name in "ab":
        call("gaze-map", tmp_path / f"{name}.csv", "-o", tmp_path / f"{name}.png")
    density = decode_map((tmp_path / "a.png").read_bytes())
    assert [density[32, 0], density[32, 255], density[64, 64], density[64, 192]] == pytest.approx(
        [1, 1, 1, 0.5], abs=0.1
    )
    assert density[48, 224] == 0
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "is empty"),
        ("0,0,0\n", "no viewer is slower"),
        ("0,0,120\n", "line 2: pitch_deg"),
        ("0,x,0\n", "line 2: yaw_deg is 'x'"),
    ],
)
def test_a_bad_track_is_named(tmp_path, rows, message):
    (tmp_path / "bad.csv").write_text(f"time_s,yaw_deg,pitch_deg\n{rows}")
    said = refusal("gaze-map", tmp_path / "bad.csv", "-o", tmp_path)
    assert "bad.csv" in said
    assert message in said


def test_real_tracks_give_the_published_map(data, tmp_path):
    call(
        "gaze-map", data / "gaze360/head_tracks/deabreu_ski.csv", "-o", tmp_path / "ski.png"
    )  # theirs keeps fast samples too
    (theirs,) = (one for one in read_examples(data / "gaze360", map_width_px=256) if "ski" in one.image_path.name)
    assert correlation(decode_map((tmp_path / "ski.png").read_bytes()), theirs.density, solid_angles(128, 256)) > 0.85


@pytest.mark.parametrize("command", ["evaluate", "train"])
def test_a_bad_folder_is_named(labelled, command, monkeypatch):
    monkeypatch.chdir(labelled)
    (labelled / "maps/day.png").write_bytes(encode_map(np.eye(100, dtype=np.float32)))
    assert "day.png is 100×100, the wrong size" in refusal(command, labelled)
    (labelled / "maps/day.png").unlink()
    assert "day.jpg has no map" in refusal(command, labelled)


def test_evaluate_scores_maps_and_regions(labelled):
    lines = [f"day.jpg,{one.yaw_deg},{one.pitch_deg},{one.size_deg},{one.size_deg}\n" for one in THINGS.values()]
    (labelled / "views.csv").write_text("image,yaw_deg,pitch_deg,hfov_deg,vfov_deg\n" + "".join(lines))
    scores = json.loads(call("evaluate", labelled, "--views", labelled / "views.csv", "--json"))
    ours, prior = scores["maps"]["default"], scores["maps"]["prior"]
    assert set(ours) == {"AUC-Judd", "AUC-Borji", "NSS", "CC", "SIM", "KLD", "F-measure"}
    assert all((ours[name] > prior[name]) != (name == "KLD") for name in ours)
    regions = scores["regions"]["default"]
    assert len(regions) == 7
    assert regions["balance 0.03"]["view IoU"] > max(0.35, 1.5 * regions["random candidates"]["view IoU"])
    assert regions["balance 0.03"]["captured"] > 0.8


@pytest.mark.parametrize(("architecture", "epochs"), [("default", 16), ("small_unet", 40)])
def test_training_learns_the_users_maps(labelled, architecture, epochs):
    for path in labelled.glob("maps/*"):  # these viewers care only for the lighthouse
        path.write_bytes(encode_map(fixation_map(np.array([40.0]), np.array([9.0]), sigma_deg=10)))
    model = labelled / "model.safetensors"
    options = ["--architecture", architecture, "--epochs", epochs, "--augmentation", "none", "--validation", 0]
    call("train", labelled, "-o", model, *options)
    scores = json.loads(call("evaluate", labelled, "--model", model, "--model", "default", "--json"))["maps"]
    assert scores[str(model)]["CC"] > scores["default"]["CC"] + 0.1
    assert "exists" in refusal("train", labelled, "-o", model)


def test_a_resumed_run_equals_a_whole_one(labelled, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY_S", 0)
    examples, settings = (
        read_examples(labelled, map_width_px=256),
        Training(architecture="small_unet", epochs=3, batch_size=2),
    )

    def interrupt(_):
        raise KeyboardInterrupt

    fit.train(examples, [], labelled / "whole", settings)
    with pytest.raises(KeyboardInterrupt):
        fit.train(examples, [], labelled / "resumed", settings, report=interrupt)
    with pytest.raises(UsageError, match="other data"):
        fit.train(examples[::-1], [], labelled / "resumed", settings)
    epochs = []
    fit.train(examples, examples[:1], labelled / "resumed", settings, report=epochs.append)
    assert [epoch.number for epoch in epochs] == [2, 3]
    assert (labelled / "resumed").read_bytes() == (labelled / "whole").read_bytes()


def test_augmentations_turn_about_the_axes_that_they_name():
    random = np.random.default_rng(0)
    none, yaw, full = (np.array([random_rotation(random, kind) for _ in range(50)]) for kind in ("none", "yaw", "full"))
    assert np.allclose(none, np.eye(3))
    assert np.allclose(yaw[:, 1, 1], 1)
    assert yaw[:, 2, 2].min() < -0.9
    assert full[:, 1, 1].min() < -0.5
