"""The camera operator, on made-up glances and thumbnails."""

import numpy as np
import pytest
from demo_clip import render
from hypothesis import given, settings
from hypothesis import strategies as st

from pano_batch.media.layout import Layout
from pano_batch.pictures import resize
from pano_batch.sphere.geometry import wrap_deg
from pano_batch.sphere.views import Region, outline_deg
from pano_batch.summary.camera.glances import BEARINGS_DEG, Glance
from pano_batch.summary.camera.shots import free_shots, shot_of
from pano_batch.summary.camera.takes import Take, Viewing, clear_takes, whole_takes
from pano_batch.summary.camera.transitions import find_transitions
from subjects import HEAD, Label

FPS = 30


def glance(beat, targets=(), floors_deg=-68, ceilings_deg=90):
    """A target is its yaw, pitch, width, height and merit."""
    rows, each = np.reshape(targets, (-1, 5)), np.ones(len(BEARINGS_DEG))
    boxes = np.c_[wrap_deg(rows[:, 0]), rows[:, 1:4]]
    limits = {"floors_deg": each * floors_deg, "ceilings_deg": each * ceilings_deg}
    layout = Layout(projection="equirectangular")
    return Glance(beat=beat, layout=layout, boxes=boxes, merits=rows[:, 4], draws=each, horizons_deg=0 * each, **limits)


def take_of(targets_at, seconds=10, **limits):
    beats = range(round(seconds * FPS))
    return Take(beats, [glance(beat, targets_at(beat / FPS), **limits) for beat in beats[::10]])


def operate(targets_at, seconds=10, aspect=16 / 9, **limits):
    shots = free_shots(take_of(targets_at, seconds, **limits), rate=FPS, aspect=aspect)
    return shots, [shot.view(beat) for shot in shots for beat in shot.beats]


def person(yaw_deg, merit=1):
    return yaw_deg, -10, 15, 40, merit


def shows(view, target):
    label = Label("person", 1, *target[:4])
    return label.share_in(view, HEAD) == 1 and label.share_in(view) > 0.9


def speeds(views):
    return np.diff(np.unwrap([view.yaw_deg for view in views], period=360)) * FPS


@pytest.mark.parametrize("yaw_deg", [0, 179, -77])
def test_a_subject_that_sways_and_flickers_gets_a_still_camera(yaw_deg):
    noise = np.random.default_rng(0)
    shots, views = operate(
        lambda t: [person(yaw_deg + 3 * np.sin(3 * t) + noise.normal(0, 1.5))] * (noise.random() > 0.2), 60
    )
    assert len(shots) == len(set(views)) == 1
    assert abs(wrap_deg(views[0].yaw_deg - yaw_deg)) < 3


@pytest.mark.parametrize("aspect", [16 / 9, 9 / 16])
@pytest.mark.parametrize("speed_deg_s", [6, -20, 45])
def test_a_walker_gets_one_steady_pan_through_the_seam_and_behind_a_tree(speed_deg_s, aspect):
    def walker(time_s):
        return person(180 + speed_deg_s * (time_s - 3))

    shots, views = operate(lambda t: [walker(t)] * (not 5 < t < 6.2) + [person(0, merit=0.3)], aspect=aspect)
    assert len(shots) == 1
    assert all(shows(view, walker(beat / FPS)) for beat, view in enumerate(views))
    assert np.abs(speeds(views)[FPS:-FPS] - speed_deg_s).max() < 0.25 * abs(speed_deg_s)


def test_a_pan_goes_on_smoothly_for_minutes():
    _, views = operate(lambda t: [person(10 * t)], 130)
    assert np.abs(speeds(views)[FPS:-FPS] - 10).max() < 0.5


def test_it_cuts_rather_than_whips_round():
    shots, views = operate(lambda t: [person(-60 if t < 5 else 70)])
    assert [shot.beats.start for shot in shots] == [0, 5 * FPS]
    assert len(set(views)) == 2


def test_a_rival_of_a_moment_gets_no_shot():
    shots, _ = operate(lambda t: [person(0), person(120, merit=1.5 * (4 < t < 5))])
    assert len(shots) == 1


def test_a_subject_that_is_too_tall_keeps_its_head():
    _, (view, *_) = operate(lambda _: [(0, -20, 60, 105, 1)])
    assert 3 < view.pitch_deg + view.vfov_deg / 2 - (-20 + 105 / 2) < 15


@pytest.mark.parametrize("aspect", [16 / 9, 9 / 16])
def test_the_view_keeps_within_a_band_and_a_hemisphere(aspect):
    floors_deg = np.where(np.abs(BEARINGS_DEG) < 90, -30, 90)
    _, views = operate(lambda t: [(10 * t, -20, 40, 70, 1)], aspect=aspect, floors_deg=floors_deg, ceilings_deg=35)
    yaws_deg, pitches_deg = np.hstack([outline_deg(view) for view in views])
    assert np.abs(yaws_deg).max() < 90.01
    assert -30.01 < pitches_deg.min() < pitches_deg.max() < 35.01


def test_a_highlight_keeps_its_own_subject_beside_a_better_one():
    take = take_of(lambda t: [person(-30 - 8 * t, merit=0.1), person(20)], 6)
    region = Region(yaw_deg=-54, pitch_deg=-10, hfov_deg=50, vfov_deg=60, saliency=0.1, subject="person")
    shot = shot_of(take, region, beat=3 * FPS, rate=FPS, aspect=9 / 16)
    assert all(shows(shot.view(beat), person(-30 - 8 * beat / FPS)) for beat in shot.beats)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.floats(0.04, 14), st.floats(0.25, 4))
def test_whatever_is_seen_the_shots_fill_the_take_and_are_smooth(seed, seconds, aspect):
    chance = np.random.default_rng(seed)
    wanderers = chance.uniform((-180, -90, 3, 3, 0, -90), (180, 90, 200, 120, 2, 90), (chance.integers(5), 6))

    def targets_at(time_s):
        return [
            (one[0] + one[5] * time_s, *one[1:4], one[4] * chance.random())
            for one in wanderers
            if chance.random() > 0.3
        ]

    shots, views = operate(targets_at, seconds, aspect)
    assert [beat for shot in shots for beat in shot.beats] == list(range(round(seconds * FPS)))
    assert all(np.abs(outline_deg(view)[1]).max() < 75.01 for view in views[::7])
    for shot in shots:
        assert len(shot.beats) >= 1.5 * FPS or len(shots) == 1
        own = views[shot.beats.start : shot.beats.stop]
        turns = np.diff(speeds(own)), np.diff([view.pitch_deg for view in own], 2) * FPS
        assert (np.hypot(*turns) * FPS < 60).all()


@pytest.fixture(scope="module")
def scenes(bay):
    """Two runs of thumbnails: one from a tripod, and one from a camera that turns."""
    day, dusk = resize(bay, width=256), resize(render("sunset", width=1024), width=256)[:, ::-1]
    turning = [resize(np.roll(dusk, beat, axis=1), width=32) for beat in range(120)]
    return np.float32([resize(day, width=32)] * 120), np.float32(turning)


def viewing(thumbnails):
    beats = range(len(thumbnails))
    marks = *find_transitions(thumbnails, rate=FPS), np.zeros(len(beats), bool)
    return Viewing(beats, FPS, *marks, [glance(beat) for beat in beats[::10]], [])


@pytest.mark.parametrize(
    ("kind", "count"), [("cut", 0), ("dissolve", 10), ("dissolve", 30), ("fade", 16), ("fade", 60)]
)
def test_no_take_runs_across_a_transition(scenes, kind, count):
    first, second = scenes
    share = np.linspace(0, 1, count + 2)[1:-1, None, None, None]
    leaving, coming = (
        (np.maximum(1 - 2 * share, 0), np.maximum(2 * share - 1, 0)) if kind == "fade" else (1 - share, share)
    )
    seen = viewing(np.concatenate([first, first[:count] * leaving + second[:count] * coming, second[count:]]))
    before, after = (take.beats for take in clear_takes(seen))
    assert 105 < before.stop <= 120 + count / 10
    assert 120 + count * 0.9 <= after.start < 135 + count
    before, after = (take.beats for take in whole_takes(seen))
    assert (before.start, after.start, after.stop) == (0, before.stop, 240)
    assert abs(before.stop - 120 - count / 2) <= count / 4


@pytest.mark.parametrize("which", [0, 1])
def test_flashes_repeated_frames_and_steps_of_exposure_are_no_cuts(scenes, which):
    thumbnails = np.repeat(scenes[which], 2, axis=0)
    thumbnails[40:43] = thumbnails[90] = 255
    thumbnails[150:] *= 0.85
    assert [take.beats for take in clear_takes(viewing(thumbnails))] == [range(240)]


def test_a_fade_at_either_end_is_trimmed_from_a_shot_but_not_from_the_whole(scenes):
    seen = viewing(scenes[0] * np.interp(range(120), (0, 20, 105, 135), (0, 1, 1, 0))[:, None, None, None])
    ((clear,), (whole,)) = clear_takes(seen), whole_takes(seen)
    assert 19 <= clear.beats.start < 30
    assert 90 < clear.beats.stop <= 107
    assert whole.beats == range(120)
