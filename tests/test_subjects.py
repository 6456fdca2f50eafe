"""What the shipped network finds, and how it learns to."""

import cv2
import numpy as np
import pytest
import torch
from demo_clip import render
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from clips import write_video
from helpers import ROOT, build_dataset, job
from pano_batch import Dataset, analyze
from pano_batch.api import read_panorama
from pano_batch.saliency.contents import FEATURE_CHANNELS
from pano_batch.saliency.networks.layers import wrap
from pano_batch.saliency.networks.mobilenet import ShippedNetwork
from pano_batch.saliency.training.distill import Course, distill
from pano_batch.saliency.training.lessons import BOX, Lesson, make_lesson
from pano_batch.sphere.geometry import row_pitches_deg, wrap_deg
from pano_batch.sphere.views import outline_deg
from subjects import score_dataset


@pytest.fixture(scope="module")
def bench(data):
    return read_panorama(data / "clips/bench.webm").picture


def test_the_subjects_of_real_clips_are_held(data, tmp_path):
    job("run", data / "clips", "--every", 2, "-d", tmp_path / "dataset")
    scores = score_dataset(tmp_path / "dataset", data / "clips/subjects.csv")
    assert min(scores["held"], scores["first"], scores["starring"]) >= 0.8
    assert max(scores["pieces"], scores["bare"], scores["highlight_bare"]) <= 0.07
    dataset = Dataset(tmp_path / "dataset")
    bench = next(row for row in dataset.sources if row.title.startswith("bench"))
    assert sum(one.region.subject == "person" for one in dataset.highlights(bench)) in (1, 2)


@pytest.mark.parametrize("model", ["default", "prior", ROOT / "tests/released/format-1/model.safetensors"])
def test_any_model_gets_a_subject_on_the_seam(bench, model):
    first = analyze(np.roll(bench, bench.shape[1] // 2, axis=1), model=model).regions[0]
    assert first.subject == "person"
    assert abs(wrap_deg(first.yaw_deg - 180)) < 20
    assert first.vfov_deg > 65


@pytest.mark.parametrize("edge_deg", [28, 41, 55])
@pytest.mark.parametrize("overlay", ["banner", "black poles"])
def test_no_view_shows_an_overlay_wherever_it_ends(bay, overlay, edge_deg):
    picture, pitches_deg = bay.copy(), row_pitches_deg(len(bay))
    if overlay == "banner":
        picture[pitches_deg < -edge_deg] = (235, 235, 245)
        for left in (40, 380, 720):
            place = left, int((pitches_deg < -edge_deg).argmax()) + 36
            cv2.putText(picture, "example.org", place, cv2.FONT_HERSHEY_SIMPLEX, 1.3, (200, 20, 20), 3)
    else:
        picture[np.abs(pitches_deg) > edge_deg] = 0
    outlines_deg = np.concatenate([outline_deg(region)[1] for region in analyze(picture).regions])
    assert outlines_deg.min() > -edge_deg
    assert overlay == "banner" or outlines_deg.max() < edge_deg


@pytest.mark.parametrize("background", ["blue", "gradient", "footage"])
def test_a_title_on_any_background_gives_no_highlight(tmp_path, bay, background):
    card = {
        "blue": np.full_like(bay, (30, 70, 160)),
        "gradient": cv2.resize(np.uint8([[(250, 120, 30)], [(90, 20, 140)]]), bay.shape[1::-1]),
        "footage": np.roll(render("sunset", width=1024), 200, axis=1),
    }[background]
    page = Image.fromarray(card)
    ImageDraw.Draw(page).text((330, 200), "Thanks for watching", "white", ImageFont.load_default(40))
    clip = write_video(tmp_path / "clip.mp4", [np.asarray(page)] * 4 + [bay] * 3)
    dataset = Dataset(
        build_dataset(tmp_path / "dataset", [clip], "--projection", "equirectangular", "--stereo", "mono")
    )
    assert min(one.time_s for one in dataset.highlights(dataset.sources[0])) >= 4


def spot(width, height):
    """A white box on black, where the teacher's labels are 1."""
    picture = np.zeros((height, width, 3), np.uint8)
    picture[height * 3 // 8 : height * 5 // 8, width // 2 : width * 5 // 8] = 255
    taught = cv2.resize(picture[..., 0], (32, 16), interpolation=cv2.INTER_AREA)[..., None] / np.float32(255)
    return Lesson(
        picture, np.array([((0.5, 0.375, 0.625, 0.625), 0, True)], BOX), taught.repeat(1 + FEATURE_CHANNELS, 2)
    )


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_boxes_and_labels_follow_the_picture(seed):
    lesson = make_lesson([spot(1024, 512)], [spot(224, 160)], np.random.default_rng(seed))
    edges = lesson.boxes["edges"][lesson.boxes["is_sure"]]
    edges = edges[
        ((edges[:, 2:] - edges[:, :2]) > (0.03, 0.06)).all(axis=1) & (np.abs(edges[:, 1::2] - 0.5) < 0.3).all(axis=1)
    ]
    for x, y in (edges[:, :2] + edges[:, 2:]) / 2 % 1:
        assert lesson.picture[int(y * 256), int(x * 512)].mean() > 100
        assert lesson.taught[int(y * 32), int(x * 64), 0] > 0.4


@pytest.mark.parametrize("margins", [(1, 0), (1, 1), (2, 1)])
def test_the_gradient_of_wrapping(margins):
    features = torch.rand(1, 2, 3, 6, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda one: wrap(one, *margins), features)


def test_distilling_lowers_the_loss(tmp_path):
    torch.manual_seed(0)
    course = Course([spot(1024, 512)], [spot(224, 160)], fonts=[], batch_size=1)
    losses = [loss for _, loss in distill(ShippedNetwork(), course, steps=12, checkpoint=tmp_path / "checkpoint")]
    assert np.mean(losses[-4:]) < np.mean(losses[:4])
