import numpy as np
import py360convert
import pytest
from demo_clip import THINGS
from hypothesis import given
from hypothesis import strategies as st

from helpers import difference
from pano_batch.sphere.geometry import rotation, solid_angles, to_angles_deg, to_directions, wrap_deg
from pano_batch.sphere.sampling import rotate
from pano_batch.sphere.smoothing import blur
from pano_batch.sphere.views import View, crop, footprint, outline_deg

views = st.builds(
    View,
    yaw_deg=st.floats(-180, 180),
    pitch_deg=st.floats(-90, 90),
    hfov_deg=st.floats(20, 100),
    vfov_deg=st.floats(20, 100),
)


@given(st.floats(-1e4, 1e4) | st.just(-180 - 1e-14))
def test_yaws_wrap_into_a_half_open_turn(yaw_deg):
    assert -180 <= wrap_deg(yaw_deg) < 180
    assert to_directions(wrap_deg(yaw_deg), 0.0) == pytest.approx(to_directions(yaw_deg, 0.0), abs=1e-9)


@given(st.floats(-179, 179), st.floats(-89, 89))
def test_a_camera_looks_where_its_angles_say(yaw_deg, pitch_deg):
    ahead = rotation(yaw_deg=yaw_deg, pitch_deg=pitch_deg, roll_deg=33)[:, 2]
    assert to_angles_deg(ahead) == pytest.approx((yaw_deg, pitch_deg), abs=0.01)


def test_turning_right_moves_the_picture_left(bay):
    assert difference(rotate(bay, rotation(yaw_deg=90)), np.roll(bay, -256, axis=1)) < 0.1


@given(views)
def test_crops_agree_with_py360convert(bay, view):
    ours = crop(bay, view, longer_side_px=400)
    # Its field of view ends at the centres of the outer pixels, and ours at their edges.
    fovs_deg = [
        2 * np.degrees(np.arctan(half * (1 - 1 / side)))
        for half, side in zip(view.half_extent, ours.shape[1::-1], strict=True)
    ]
    theirs = py360convert.e2p(bay, tuple(fovs_deg), view.yaw_deg, view.pitch_deg, ours.shape[:2])
    assert max(ours.shape) == 400
    assert difference(ours, theirs) < 0.5


@given(views)
def test_a_footprint_has_the_solid_angle_of_its_pyramid(view):
    exact = np.arcsin(np.sin(np.radians(view.hfov_deg / 2)) * np.sin(np.radians(view.vfov_deg / 2))) / np.pi
    assert solid_angles(256, 512)[footprint(view, height=256, width=512)].sum() == pytest.approx(exact, rel=0.06)


@pytest.mark.parametrize("name", THINGS)
def test_a_view_aimed_at_a_demo_object_shows_it(bay, name):
    def red_share(yaw_deg):
        view = View(yaw_deg=yaw_deg, pitch_deg=THINGS[name].pitch_deg, hfov_deg=26, vfov_deg=26)
        red, green, _ = np.moveaxis(crop(bay, view).astype(int), 2, 0)
        return np.mean(red - green > 100)

    assert red_share(THINGS[name].yaw_deg) > 0.01
    assert red_share(THINGS[name].yaw_deg + 33) == 0


@pytest.mark.parametrize(("yaw_deg", "pitch_deg"), [(180, 45), (-180, 90), (0, 80)])
def test_no_black_column_at_the_seam_and_no_ground_over_the_pole(yaw_deg, pitch_deg):
    panorama = np.zeros((100, 200, 3), np.uint8)
    panorama[:50] = 200
    assert np.all(crop(panorama, View(yaw_deg=yaw_deg, pitch_deg=pitch_deg, hfov_deg=60, vfov_deg=60)) == 200)


def test_a_small_crop_of_a_large_frame_has_no_moire():
    stripes = np.tile(np.uint8([0, 0, 255, 255])[None, :, None], (3840, 1920, 3))
    assert crop(stripes, View(yaw_deg=10, pitch_deg=0, hfov_deg=65, vfov_deg=65), longer_side_px=200).std() < 2


def test_an_outline_runs_through_the_seam_without_a_jump():
    yaws_deg, pitches_deg = outline_deg(View(yaw_deg=175, pitch_deg=0, hfov_deg=40, vfov_deg=20))
    assert np.ptp(yaws_deg) == pytest.approx(40, abs=0.01)
    assert pitches_deg.max() == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize("row", [10, 32])
def test_the_blur_keeps_mass_and_is_as_wide_at_any_latitude(row):
    point, areas = np.zeros((64, 128), np.float32), solid_angles(64, 128)
    point[row, 0] = 1 / areas[row, 0]
    blurred = blur(point, 8)
    assert (blurred * areas).sum() == pytest.approx(1, rel=0.01)
    assert blurred.max() == pytest.approx(2 / np.radians(8) ** 2, rel=0.02)
