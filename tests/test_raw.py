"""Cameras' raw files: two fisheyes, and GoPro's two rows of a cube."""

import csv
import shutil
import struct
from dataclasses import replace

import av
import numpy as np
import pytest

from cameras import Rig, agreement_db, any_rig, gopro_tracks, lenses
from clips import lay_out, write_video
from filmed import cued_pictures, film, seen_at
from helpers import by_name, difference, job, photo, read, rows
from inline import Inline
from pano_batch.media.detection import LayoutError
from pano_batch.media.raw.insta360 import calibrated_discs
from pano_batch.media.raw.pairs import pair_of
from pano_batch.pictures import decode_picture, resize
from pano_batch.saliency.model_facts import read_header
from pano_batch.saliency.models import choose_model
from pano_batch.saliency.upright import WEIGHTS
from pano_batch.settings import Hints, Sampling
from pano_batch.sphere.geometry import pixel_directions, rotation
from pano_batch.sphere.sampling import rotate
from pano_batch.store.folder import Folder
from pano_batch.store.writing import open_for_writing

FIRST, SECOND = "VID_20240101_120000_00_001.insv", "VID_20240101_120000_10_001.insv"
ON_THEIR_SIDES = Rig(quarter_turns=(1, 3), misalignment_deg=(1, -1, 0.5))
SIDE_PX = 400
MARK = b"8db42d694ccc418790edff439fe026bf"


def write_tracks(path, *tracks, **options):
    """Each is a list of pictures. The second has keyframes of its own."""
    parts = [
        av.open(write_video(path.with_name(f".{gap}.mp4"), pictures, **options, options={"g": gap}))
        for gap, pictures in zip("95", tracks, strict=False)
    ]
    with av.open(path, "w", format="mp4") as container:
        streams = [container.add_stream_from_template(part.streams.video[0]) for part in parts]
        for part, stream in zip(parts, streams, strict=True):
            for packet in (packet for packet in part.demux() if packet.size):
                packet.stream = stream
                container.mux(packet)
            part.close()
    return path


@pytest.fixture(scope="module")
def turning(bay):
    """Panoramas, and what each lens records of them."""
    panoramas = [np.roll(bay, 12 * step, axis=1) for step in range(12)]
    return panoramas, *zip(*(lenses(one, ON_THEIR_SIDES, SIDE_PX) for one in panoramas), strict=True)


@pytest.mark.parametrize("seed", range(4))
def test_any_rig_comes_back_upright_and_whole(tmp_path, bay, seed):
    frame = np.hstack(lenses(bay, any_rig(np.random.default_rng(seed))))
    layout, _, (picture,) = read(write_video(tmp_path / "clip.mp4", [frame]))
    assert layout.projection == "dual_fisheye"
    assert agreement_db(picture, bay) > 30


SHAPES = {
    "squeezed.jpg": lambda pair: resize(np.hstack(pair), width=1280, height=720),
    "over_a_band.jpg": lambda pair: np.pad(np.hstack(pair), ((0, 80), (0, 0), (0, 0))),
    "tall.insp": np.vstack,
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_frame_may_have_any_of_the_cameras_shapes(tmp_path, bay, name):
    _, _, (picture,) = read(photo(tmp_path / name, SHAPES[name](lenses(bay, ON_THEIR_SIDES))))
    assert agreement_db(picture, bay) > 30


def test_a_lens_may_look_up(tmp_path, bay):
    _, _, (picture,) = read(photo(tmp_path / "a.jpg", np.hstack(lenses(rotate(bay, rotation(pitch_deg=90)), Rig()))))
    assert agreement_db(picture, bay) > 30


def test_the_lenses_exposures_meet_halfway(tmp_path, bay):
    _, _, (picture,) = read(photo(tmp_path / "a.jpg", np.hstack(lenses(bay, Rig(gains=(1, 0.64))))))
    assert difference(picture, (0.8 * bay).astype(np.uint8), width=180) < 3


@pytest.mark.parametrize(
    ("name", "options"), [("a.insv", {}), ("a.osv", {"codec": "libx265", "pixel_format": "yuv420p10le"}), (FIRST, None)]
)
def test_two_tracks_or_two_files_are_read_in_step(tmp_path, turning, name, options):
    panoramas, fronts, backs = turning
    if options is None:
        for one, pictures in ((FIRST, fronts), (SECOND, backs)):
            write_tracks(tmp_path / one, pictures, fps=4)
    else:
        write_tracks(tmp_path / name, fronts, backs, fps=4, **options)
    _, times_s, pictures = read(tmp_path / name, Sampling(every_s=1.25, exact_times=True))
    assert times_s == [0, 1.25, 2.5]
    assert all(difference(one, panoramas[5 * at], width=180) < 4 for at, one in enumerate(pictures))


def test_a_pair_is_one_source_which_waits_for_its_second_file(tmp_path, turning):
    (footage := tmp_path / "footage").mkdir()
    write_tracks(footage / FIRST, turning[1][:1])
    assert f"put {SECOND} beside it" in job("ingest", footage, "-d", tmp_path / "set", status=1)
    write_tracks(footage / SECOND, turning[2][:1])
    for proxy in ("LRV_20240101_120000_11_001.insv", "LRV_20240101_120000_01_001.lrv", "CAM_1.LRF"):
        shutil.copy(footage / FIRST, footage / proxy)
    for named, decodes in ((footage, 1), (footage / SECOND, 0)):
        job("ingest", named, "-d", tmp_path / "set", on=(cluster := Inline()))
        assert cluster.count("decode") == decodes
        assert {name: row["status"] for name, row in by_name(tmp_path / "set").items()} == {FIRST: "ingested"}


def test_no_mp4_with_a_pairs_name_goes_without_a_row(tmp_path, turning):
    for folder, pictures in (("lenses", turning[1:]), ("exports", [turning[0]] * 2)):
        (tmp_path / folder).mkdir()
        for name, frames in zip((FIRST, SECOND), pictures, strict=True):
            write_tracks((tmp_path / folder / name).with_suffix(".mp4"), frames[:1])
    job("ingest", tmp_path / "lenses", tmp_path / "exports", "-d", tmp_path / "set")
    found = rows(tmp_path / "set", "sources")
    assert [row["status"] for row in found] == ["ingested", "skipped", "ingested", "ingested"]
    assert "is stitched with" in found[1]["reason"]


def test_only_a_files_own_name_makes_it_one_of_a_pair():
    assert pair_of("/a/gopro_track5 (2).JPG") == ("/a/gopro_track0 (2).JPG", "/a/gopro_track5 (2).JPG")
    assert {pair_of(name) for name in ("/track0/a.jpg", "/track05.jpg", f"/{FIRST}/a.mp4")} == {None}


@pytest.mark.parametrize(("width", "height", "overlap_px"), [(2272, 736, 32), (4096, 1344, 32), (4096, 1344, 64)])
def test_gopro_in_both_sizes(tmp_path, bay, width, height, overlap_px):
    tracks = gopro_tracks(bay, width=width, height=height, overlap_px=overlap_px)
    _, _, (picture,) = read(
        write_tracks(tmp_path / "GS010001.360", *([one] for one in tracks)), Sampling(max_width_px=1024)
    )
    assert difference(picture, bay) < 3
    assert difference(picture[:, 240:272], bay[:, 240:272]) < 3  # where the lenses meet


def test_a_gopro_that_hangs_upside_down_is_turned(tmp_path, bay):
    tracks = gopro_tracks(bay[::-1, ::-1].copy(), width=1136, height=368, overlap_px=16)
    _, _, (picture,) = read(write_tracks(tmp_path / "a.360", *([one] for one in tracks)))
    assert difference(picture, bay, width=180) < 3


def test_in_doubt_it_is_skipped(tmp_path, bay):
    strangers = [lenses(one, Rig())[0] for one in (bay, np.roll(bay, 300, axis=1)[::-1].copy())]
    waves = np.sin(pixel_directions(512, 1024) @ np.random.default_rng(0).normal(0, 25, (3, 60)))
    noise = np.repeat((128 + 8 * waves.sum(axis=2, keepdims=True)).clip(30, 255).astype(np.uint8), 3, axis=2)
    for pair, reason in ((strangers, "too little in common"), (lenses(noise, Rig()), "which way is up")):
        with pytest.raises(LayoutError, match=reason):
            read(photo(tmp_path / "a.insp", np.hstack(pair)))


def test_lenses_that_dont_overlap_are_not_matched_by_noise_or_by_black_poles(data, tmp_path):
    for name in ("gkjohnson-3d-demo-data_01", "sundadenny-dula-net_04"):
        frame = lay_out(decode_picture((data / f"scenes/{name}.jpg").read_bytes()), "dual_fisheye", 1280, 640)
        with pytest.raises(LayoutError):
            read(write_video(tmp_path / "a.mp4", [frame] * 2, options={"crf": "28", "preset": "veryfast"}))


def test_a_camera_on_a_car_is_fitted_by_what_goes_by(data):
    layout, _, _ = read(data / "raw/gear360_ride.mp4", Sampling(every_s=0.5, exact_times=True), Hints(end_s=2))
    assert layout.stitch.fov_deg == pytest.approx(192, abs=1)


def with_trailer(path, calibration, *, has_directory):
    metadata, gyro = b"\x2a\x78" + calibration + b"H\x01", bytes(56)
    records = metadata + struct.pack("<BBI", 1, 1, len(metadata)) + gyro + struct.pack("<BBI", 0, 3, len(gyro))
    if has_directory:
        records += struct.pack("<BBII", 1, 1, len(metadata), 0) + struct.pack("<BBI", 0, 0, 10)
    path.write_bytes(path.read_bytes() + records + struct.pack("<32xII", len(records) + 72, 3) + MARK)
    return path


@pytest.mark.parametrize("has_directory", [False, True])
def test_a_calibration_places_discs_whose_edges_dont_show(tmp_path, bay, has_directory):
    pair = lenses(bay, Rig(radius=0.46, shifts=((0.03, -0.03), (-0.03, -0.03)), has_black_corners=False))
    path = write_tracks(tmp_path / "a.insv", [np.hstack(pair)])
    calibration = b"2_460_470_530_0_0_0_460_1470_470_0_0_0_2000_1000_3105"
    layout, _, (picture,) = read(with_trailer(path, calibration, has_directory=has_directory))
    assert layout.decided_by == "calibration and pixels"
    assert agreement_db(picture, bay) > 30
    path.write_bytes(path.read_bytes()[-80:])
    assert calibrated_discs(path) is None


def test_what_the_first_release_skipped_as_raw_is_tried_again(tmp_path, turning):
    path, dataset = photo(tmp_path / "a.jpg", np.hstack([turning[1][0], turning[2][0]])), tmp_path / "set"
    job("ingest", path, "--projection", "flat", "-d", dataset, status=1)
    with open_for_writing(Folder(dataset), create=False) as writer:
        (row,) = writer.catalog
        writer.put(replace(row, given_projection=None, reason="raw dual fisheye: stitch it in the camera's own app"))
    job("ingest", path, "-d", dataset)
    assert [(row["status"], row["projection"]) for row in rows(dataset, "sources")] == [("ingested", "dual_fisheye")]


def test_reels_and_full_size_exports(tmp_path, turning):
    panoramas, fronts, backs = turning
    (video,) = film(write_tracks(tmp_path / "a.insv", fronts, backs, fps=4), tmp_path / "set", "--whole")
    for cue, picture in cued_pictures(video):
        assert difference(picture, seen_at(panoramas[round(4 * cue["source_time_s"])], cue, picture.shape)) < 8
    job("export", "-d", tmp_path / "set", "--size", "full", "-o", tmp_path / "out")
    listed = list(csv.DictReader((tmp_path / "out/metadata.csv").read_text("utf-8-sig").splitlines()))
    assert {row["rendered_from"] for row in listed} == {"original"}


def test_the_way_up_was_learnt_on_todays_backbone():
    assert read_header(WEIGHTS)["backbone"] == choose_model("default").fingerprint


def test_real_cameras(data, tmp_path):
    job("ingest", data / "raw", data / "media/raw_street.png", "-d", tmp_path)
    found, first_frames = by_name(tmp_path), {}
    assert {name for name, row in found.items() if row["status"] != "ingested"} == {"oner.insv", "gopro_track5.jpg"}
    assert "stitched with gopro_track0.jpg" in found["gopro_track5.jpg"]["reason"]
    for frame in rows(tmp_path, "frames"):
        first_frames.setdefault(frame["source_id"], decode_picture(frame["image"]["bytes"]))
    pictures = {name: first_frames.get(row["source_id"]) for name, row in found.items()}
    assert agreement_db(pictures["gopro_track0.jpg"], pictures["gopro_stitched.jpg"]) > 30
    for name in ("gear360_ride.mp4", "theta_s.m4v"):
        sky, *_, ground = np.array_split(pictures[name][..., 2], 4)
        assert sky.mean() > 1.5 * ground.mean()
    assert calibrated_discs(data / "raw/oner.insv")[1].x == pytest.approx(4553.12 / 3040 - 1)
