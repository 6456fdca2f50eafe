"""Framing, given the boxes. `test_subjects.py` has the network find them."""

from dataclasses import replace

import numpy as np
import pytest
from demo_clip import landscape
from hypothesis import given, settings
from hypothesis import strategies as st

from pano_batch import Selection, analyze
from pano_batch.regions.find import find_regions
from pano_batch.regions.motion import STILL, Motion
from pano_batch.regions.observation import Observation
from pano_batch.saliency.contents import Box, Subject, read_contents
from pano_batch.saliency.models import choose_model
from pano_batch.saliency.perception import load_perceiver
from pano_batch.sphere.geometry import column_yaws_deg, row_pitches_deg
from pano_batch.sphere.views import outline_deg
from subjects import Label

YAWS = st.floats(-180, 179)


@pytest.fixture(scope="module")
def empty(bay):
    ((density, contents),) = load_perceiver(choose_model("default")).perceive([bay], [None])
    return Observation(bay, density, replace(contents, subjects=[]))


def peopled(frame, *labels):
    subjects = [
        Subject(
            kind=one.kind,
            score=one.score,
            box=Box(yaw_deg=one.yaw_deg, pitch_deg=one.pitch_deg, width_deg=one.width_deg, height_deg=one.height_deg),
        )
        for one in labels
    ]
    return replace(frame, contents=replace(frame.contents, subjects=subjects))


def widest_deg(view):
    return max(view.hfov_deg, view.vfov_deg)


@settings(max_examples=40)
@given(YAWS, st.floats(-22, 10), st.floats(0.3, 0.9), st.floats(28, 68), st.sampled_from([None, 16 / 9, 9 / 16]))
def test_a_lone_person_comes_first_whole_and_once(empty, yaw_deg, pitch_deg, shape, height_deg, aspect):
    person = Label("person", 0.9, yaw_deg, pitch_deg, shape * height_deg, height_deg)
    first, *rest = find_regions(peopled(empty, person), Selection(aspect=aspect))
    assert first.subject == "person"
    assert person.is_held_by(first)
    assert widest_deg(first) <= 110
    for view in rest:
        assert (view.subject, widest_deg(view) <= 65, view.worth <= first.worth) == (None, True, True)
        assert not person.is_a_piece_in(view)


@given(YAWS, st.sampled_from([40, 65, 80]))
@settings(max_examples=12)
def test_max_fov_caps_all_and_the_head_stays_in(empty, yaw_deg, max_fov_deg):
    person = Label("person", 0.9, yaw_deg, -10, 40, 90)
    views = find_regions(peopled(empty, person), Selection(max_fov_deg=max_fov_deg))
    assert max(map(widest_deg, views)) <= max_fov_deg
    assert all(person.share_in(view, np.array([[0], [0.85]])) for view in views if person.share_in(view) > 0.2)


def test_a_group_shares_a_view_even_across_the_seam(empty):
    group = [Label("person", 0.9, yaw_deg, -5, 10, 30) for yaw_deg in (168, -179, -166)]
    assert all(one.is_held_by(find_regions(peopled(empty, *group), Selection())[0]) for one in group)


def test_the_cameras_holder_is_no_subject(empty):
    views = find_regions(peopled(empty, Label("person", 0.9, 0, -62, 150, 50)), Selection())
    assert views == find_regions(empty, Selection())


def test_of_two_alike_the_one_that_moves_comes_first(empty):
    pair = [Label("vehicle", 0.9, yaw_deg, -8, 30, 18) for yaw_deg in (-70, 70)]
    for mover in pair:
        moving = (np.abs(row_pitches_deg(64)[:, None] + 8) < 9) & (np.abs(column_yaws_deg(128) - mover.yaw_deg) < 15)
        frame = replace(peopled(empty, *pair), motion=Motion(moving.astype(np.float32), STILL.fixed))
        assert mover.is_held_by(find_regions(frame, Selection())[0])


@pytest.mark.parametrize("edge_deg", [-22.5, -33.75, -56.25])
def test_a_view_stops_at_a_patch_though_its_subject_goes_on(empty, edge_deg):
    patches = np.where(row_pitches_deg(32)[:, None] < edge_deg, 255, 0).repeat(64, axis=1).astype(np.uint8)
    frame = peopled(empty, Label("person", 0.9, 70, -15, 40, 75))
    views = find_regions(replace(frame, contents=replace(frame.contents, patches=patches)), Selection())
    assert views[0].subject == "person"
    assert min(outline_deg(view)[1].min() for view in views) > edge_deg


def test_the_published_method_pays_subjects_no_heed(empty):
    person = Label("person", 0.9, 70, -15, 40, 75)
    plain, with_person = (find_regions(one, Selection(method="paper")) for one in (empty, peopled(empty, person)))
    assert [one.angles_deg for one in plain] == [one.angles_deg for one in with_person]
    assert all(0 <= one.worth <= 1 for one in with_person)


def test_a_peak_on_the_seam_is_one_subject():
    heat, reaches = np.zeros((3, 32, 64), np.float32), np.full((4, 32, 64), 4, np.float32)
    heat[1, 16, [63, 0]] = 0.8
    contents = read_contents(heat, reaches, np.zeros((2, 32, 64)), np.zeros((48, 16, 32)))
    (subject,) = contents.subjects
    assert (subject.kind, abs(subject.box.yaw_deg), subject.box.width_deg) == ("animal", 180, 45)


def test_a_plain_landscape_gets_its_horizon_and_no_bare_sky_or_ground():
    regions = analyze(landscape("day", 1024).clip(0, 255).astype(np.uint8)).regions
    assert regions
    assert all(abs(one.pitch_deg) < one.vfov_deg / 2 and one.subject is None for one in regions)
