import cv2
import numpy as np
import pytest
from demo_clip import render

from clips import write_video
from helpers import build_dataset, rows
from pano_batch.regions.motion import find_motions
from pano_batch.sphere.geometry import wrap_deg
from pano_batch.store.layout import CHUNK_FRAMES

LAYOUT = ("--projection", "equirectangular", "--stereo", "mono")


def with_ball(picture, column):
    return cv2.circle(picture.copy(), (column, 290), 22, (250, 250, 250), -1)


def checks(seed, height, width):
    squares = np.random.default_rng(seed).integers(256, size=(height // 16, width // 16, 3), dtype=np.uint8)
    return squares.repeat(16, 0).repeat(16, 1)


def test_from_a_tripod_a_thing_is_where_it_is_and_not_where_it_was(bay):
    columns = (200, 400, 600, 800)
    motions = find_motions([with_ball(bay, column) for column in columns], range(4))
    for column, motion in zip(columns, motions, strict=True):
        assert np.abs(np.nonzero(motion.moving > 0.5)[1] * 8 - column).max() < 40
        assert not motion.fixed.any()


def test_a_cut_is_not_motion(bay):
    other = np.roll(render("night", width=1024), 300, axis=1)
    for motion in find_motions([bay, bay, bay, other, other, other], range(6)):
        assert not motion.moving.any()
        assert not motion.fixed.any()


def test_what_stays_while_the_camera_travels_is_fixed():
    frames = [np.vstack([checks(seed, 384, 1024), checks(99, 128, 1024)]) for seed in range(5)]
    for motion in find_motions(frames, range(5)):
        assert motion.fixed[50:].mean() > 0.9
        assert motion.fixed[:45].mean() < 0.05
        assert not motion.moving.any()


def test_no_view_shows_a_rig(tmp_path, bay):
    frames = [np.roll(bay, 170 * step, axis=1) for step in range(5)]
    for frame in frames:
        frame[240:512, 480:544] = checks(0, 272, 64)
    dataset = build_dataset(tmp_path / "dataset", [write_video(tmp_path / "ride.mp4", frames)], *LAYOUT)
    assert min(abs(row["yaw_deg"]) - row["hfov_deg"] / 2 for row in rows(dataset, "rois")) > 0


@pytest.mark.parametrize("lead", [CHUNK_FRAMES - 3, CHUNK_FRAMES - 2])
def test_regions_do_not_depend_on_where_chunks_end(tmp_path, bay, lead):
    action = [with_ball(bay, column) for column in (60, 190, 320, 450, 580)]

    def middle_regions(count):
        clip = write_video(tmp_path / f"{count}.mp4", [bay] * count + action, options={"qp": "0"})
        found = rows(build_dataset(tmp_path / str(count), [clip], *LAYOUT), "rois")
        return [(row["yaw_deg"], row["hfov_deg"], row["worth"]) for row in found if row["frame_index"] == count + 2]

    regions = middle_regions(0)
    assert middle_regions(lead) == regions
    assert any(abs(wrap_deg(yaw_deg + 67.5)) < hfov_deg / 2 - 8 for yaw_deg, hfov_deg, _ in regions)
