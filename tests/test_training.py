"""train."""

import json
import shutil

import numpy as np
import pytest

from helpers import call, refusal
from pano_batch.errors import UsageError
from pano_batch.pictures import encode_map
from pano_batch.saliency.gaze import fixation_map
from pano_batch.saliency.labelled import read_examples
from pano_batch.saliency.model_facts import read_header
from pano_batch.saliency.networks.files import save_network
from pano_batch.saliency.settings import Training
from pano_batch.saliency.tracks import read_trials
from pano_batch.saliency.training import fit, loop
from pano_batch.saliency.training.batches import random_rotation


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


def test_folds_score_each_panorama_by_a_model_that_has_not_seen_it(labelled):
    (labelled / "groups.csv").write_text("image,group\nday.jpg,bright\nsunset.jpg,bright\n")
    folds = labelled / "folds"
    command = ["train", labelled, "-o", folds, "--architecture", "small_unet", "--epochs", 1, "--folds"]
    assert "between 2 and 2" in refusal(*command, 3)
    call(*command, 2)
    first, second = sorted(folds.iterdir())
    assert [read_header(path)["held_out"] for path in (first, second)] == [["day", "sunset"], ["night"]]
    models = [part for model in (folds, first, second) for part in ("--model", model)]
    scores = json.loads(call("evaluate", labelled, *models, "--tilted", "--json"))["pictures"]["maps"]
    assert scores[str(folds)] == scores[str(first)] | {"night": scores[str(second)]["night"]} != scores[str(first)]

    made, changed_ns = second.read_bytes(), first.stat().st_mtime_ns
    second.unlink()
    assert "holds out night" in refusal("evaluate", labelled, "--model", folds)
    call(*command, 2)
    assert (second.read_bytes(), first.stat().st_mtime_ns) == (made, changed_ns)
    assert "from another run" in refusal(*command, 2, "--seed", 1)


@pytest.mark.parametrize(
    ("architecture", "epochs"), [("salnet360", 8), ("saltinet", 30), ("crown_unet", 12), ("dhp", 16)]
)
def test_the_surveys_networks_learn(labelled, architecture, epochs):
    for name in ("night", "sunset"):
        (labelled / f"images/{name}.jpg").unlink()
    model, raw = labelled / "model.safetensors", labelled / "raw.safetensors"
    call("train", labelled, "-o", model, "--architecture", architecture, "--epochs", epochs, "--augmentation", "none")
    save_network(fit.untrained(settings := Training(architecture=architecture)), raw)
    command = ["evaluate", labelled, "--model", model, "--model", raw, "-o", labelled / "out", "--json"]
    scores = json.loads(call(*command))["maps"]
    assert scores[str(model)]["CC"] > max(scores[str(raw)]["CC"], 0) + 0.05
    assert "takes no domain" in refusal("evaluate", labelled, "--model", f"{model}+viewports")
    path = labelled / "out/scanpaths-1-model/day.csv"
    assert path.exists() == settings.needs_tracks
    if settings.needs_tracks:
        trials = read_trials(path)
        assert (len(trials), trials[0][0].times_s[-1]) == (32, pytest.approx(19))
        assert np.mean([np.abs(trial[0].directions[:, 1]).mean() for trial in trials]) < 0.4  # as the viewer did
        shutil.rmtree(labelled / "head_tracks")
        assert "needs head_tracks" in refusal("train", labelled, "-o", labelled / "b", "--architecture", architecture)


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
