import csv
import struct
from dataclasses import replace

import av
import numpy as np
import pytest
from demo_clip import render

from clips import CUBES, LAYOUTS, lay_out, lay_out_cube, tag_photo, tag_video, v360, write_video
from helpers import difference, photo, read
from pano_batch import View, crop
from pano_batch.media.cubes import FFMPEGS, YOUTUBES
from pano_batch.media.detection import LayoutError
from pano_batch.media.layout import Layout, Tags
from pano_batch.media.tags import note_tags
from pano_batch.media.unwrap import plan_unwrapping, unwrap
from pano_batch.pictures import decode_picture, resize
from pano_batch.settings import Hints
from pano_batch.sphere.geometry import rotation, to_directions
from pano_batch.sphere.sampling import rotate


@pytest.mark.parametrize("size", [(1280, 720), (1200, 600)])
@pytest.mark.parametrize("layout", list(LAYOUTS)[:6])
def test_untagged_clips_are_known_and_unwrapped(tmp_path, bay, layout, size):
    found, _, (frame,) = read(write_video(tmp_path / "clip.mp4", [lay_out(bay, layout, *size)], options={"crf": "20"}))
    assert (found.projection, found.stereo, found.decided_by) == (*LAYOUTS[layout], "pixels")
    assert frame.shape[1] == 2 * frame.shape[0]
    assert difference(frame, bay, width=512) < 3


@pytest.mark.parametrize(("projection", "name"), [("eac", "eac"), ("cubemap", "c3x2")])
@pytest.mark.parametrize("max_width_px", [2048, 512])
def test_unwrapping_agrees_with_ffmpeg(projection, name, max_width_px):
    frame, cube = lay_out(render(), projection, 1536, 1024), YOUTUBES if projection == "eac" else FFMPEGS
    ours = unwrap(
        frame,
        plan_unwrapping(Layout(projection=projection, cube=cube), frame_size=(1536, 1024), max_width_px=max_width_px),
    )
    assert difference(ours, v360(frame, f"{name}:e:w=2048:h=1024"), width=max_width_px) < 1


@pytest.mark.parametrize("hints", [Hints(), Hints(projection="cubemap")])
@pytest.mark.parametrize("name", CUBES)
def test_each_way_to_lay_out_a_plain_cube(tmp_path, name, hints):
    panorama = rotate(render(), rotation(pitch_deg=50, roll_deg=20))  # so that the top and bottom have detail
    found, _, (frame,) = read(photo(tmp_path / "cube.jpg", lay_out_cube(panorama, name, 320)), hints=hints)
    assert found.projection == "cubemap"
    assert difference(frame, panorama, width=256) < 1.5


def test_a_cube_in_an_unknown_order_is_not_guessed(tmp_path):
    panorama = rotate(render(), rotation(pitch_deg=50, roll_deg=20))
    with pytest.raises(LayoutError):
        read(photo(tmp_path / "cube.jpg", v360(panorama, "e:c6x1:out_frot=001000:w=1920:h=320")))


@pytest.mark.parametrize(("layout", "remedy"), [("flat", "--projection"), ("dual_fisheye", "camera's own app")])
def test_what_is_no_panorama_is_skipped_with_a_remedy(tmp_path, bay, layout, remedy):
    with pytest.raises(LayoutError, match=remedy) as caught:
        read(write_video(tmp_path / "clip.mp4", [lay_out(bay, layout, 1024, 512, yaw=30, pitch=-10, fov=110)]))
    assert caught.value.projection == layout


def test_untagged_parts_of_a_sphere_are_skipped(tmp_path, bay):
    half = bay[:, 256:768]
    for picture in (bay[215:330], np.hstack([half, half])):
        with pytest.raises(LayoutError, match="partial"):
            read(photo(tmp_path / "part.jpg", picture))
    _, _, (frame,) = read(tmp_path / "part.jpg", hints=Hints(projection="vr180"))
    assert difference(frame[:, 260:764], bay[:, 260:764]) < 2
    assert not frame[:, :250].any()


def test_weak_evidence_is_no_guess_and_the_flag_settles_it(tmp_path):
    path = photo(tmp_path / "fog.jpg", np.full((256, 512, 3), 128, np.uint8))
    with pytest.raises(LayoutError, match="give --projection"):
        read(path)
    assert read(path, hints=Hints(projection="eac"))[0].decided_by == "option"
    assert read(path, noted=note_tags("2160s, equi"))[0].decided_by == "format note"
    with pytest.raises(LayoutError):
        read(path, noted=note_tags("2160s, mesh"))


def test_black_frames_at_the_sampled_times_do_not_hide_the_layout(tmp_path, bay):
    clip = write_video(tmp_path / "clip.mp4", [bay * 0, bay, bay, bay])
    assert read(clip)[0].projection == "equirectangular"


@pytest.mark.parametrize(("layout", "stereo_tag"), [("eac", 0), ("top_bottom", 0), ("equirectangular", 1)])
def test_pixels_overrule_wrong_tags(tmp_path, bay, layout, stereo_tag):
    found = read(tag_video(write_video(tmp_path / "clip.mp4", [lay_out(bay, layout, 1200, 600)]), stereo=stereo_tag))[0]
    assert (found.projection, found.stereo, found.decided_by) == (*LAYOUTS[layout], "pixels, against the tags")


def test_a_flat_video_with_spherical_tags_is_skipped(tmp_path, bay):
    with pytest.raises(LayoutError):
        read(tag_video(write_video(tmp_path / "clip.mp4", [lay_out(bay, "flat", 1024, 512, yaw=30, fov=110)])))


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_vr180_is_placed_by_its_tags(tmp_path, bay, suffix):
    half = bay[:, 256:768]
    path = tag_video(write_video(tmp_path / "clip.mp4", [np.hstack([half, half])]), stereo=2, bounds=(0, 0, 0.25, 0.25))
    if suffix == "mkv":
        with av.open(str(path)) as source, av.open(str(path := path.with_suffix(".mkv")), "w") as target:
            track = target.add_stream_from_template(source.streams.video[0])
            for packet in filter(lambda one: one.size, source.demux()):
                packet.stream = track
                target.mux(packet)
    found, _, (frame,) = read(path)
    assert (found.projection, found.stereo) == ("partial", "side_by_side")
    assert difference(frame[:, 260:764], bay[:, 260:764]) < 4
    assert not frame[:, 775:].any()


def packed_differences(rows, limit):
    steps = np.diff(rows, axis=0, prepend=0).ravel()
    codes, bits = np.where(steps < 0, -2 * steps - 1, 2 * steps), (2 * limit - 1).bit_length()
    return len(rows).to_bytes(4) + np.packbits(codes[:, None] >> np.arange(bits)[::-1] & 1).tobytes()


def half_sphere_mesh(*, centre_yaw_deg, u_span):
    """The body of a mesh box: 180° each way, in steps of 5°."""
    v, u = np.mgrid[0:1:37j, 0:1:37j].reshape(2, -1)
    points = to_directions(centre_yaw_deg + 180 * (u - 0.5), 180 * (v - 0.5)) * (1, 1, -1)
    values = np.column_stack([points, u * u_span, v]).astype(">f4")
    corners = np.arange(37 * 37).reshape(37, 37)[:-1, :-1].reshape(-1, 1) + np.array([0, 1, 37, 1, 38, 37])
    body = (
        values.size.to_bytes(4)
        + values.tobytes()
        + packed_differences(np.arange(values.size).reshape(-1, 5), values.size)
    )
    body += (1).to_bytes(4) + bytes(2) + packed_differences(corners.reshape(-1, 1), len(values))
    return bytes(8) + b"raw " + (len(body) + 8).to_bytes(4) + b"mesh" + body


def element(kind, body):
    return bytes.fromhex(kind) + (1 << 56 | len(body)).to_bytes(8) + body


def write_webm_with_mesh(path, frame, mesh):
    """The frames are as FFmpeg muxes them, and the track's description is written here."""
    data = write_video(path, [frame], codec="libvpx", options={"b": "20M"}).read_bytes()
    header, frames = data[: data.index(bytes.fromhex("18538067"))], data[data.index(bytes.fromhex("1f43b675")) :]
    projection = element("7671", b"\3") + element("7672", mesh) + element("7673", struct.pack(">f", 0))
    video = (
        element("b0", frame.shape[1].to_bytes(2)) + element("ba", len(frame).to_bytes(2)) + element("7670", projection)
    )
    track = element("d7", b"\1") + element("83", b"\1") + element("86", b"V_VP8") + element("e0", video)
    info = element("1549a966", element("2ad7b1", (10**6).to_bytes(3)))
    path.write_bytes(header + element("18538067", info + element("1654ae6b", element("ae", track)) + frames))
    return path


@pytest.mark.parametrize(("eyes", "u_span", "centre_yaw_deg"), [(2, 1, 0), (2, 0.5, 0), (1, 1, 0), (1, 1, 180)])
def test_a_mesh_in_webm_places_the_picture(tmp_path, bay, eyes, u_span, centre_yaw_deg):
    turn = centre_yaw_deg * 1024 // 360
    half, mesh = np.roll(bay, turn, axis=1)[:, 256:768], half_sphere_mesh(centre_yaw_deg=centre_yaw_deg, u_span=u_span)
    found, _, (frame,) = read(write_webm_with_mesh(tmp_path / "a.webm", np.tile(half, (1, eyes, 1)), mesh))
    assert (found.projection, found.stereo) == ("partial", "mono" if eyes == 1 else "side_by_side")
    frame = np.roll(frame, turn, axis=1)
    assert difference(frame[20:-20, 260:764], half[20:-20, 4:-4]) < 8
    assert not frame[20:-20, 775:].any()


def test_the_pose_in_the_tags_is_undone(tmp_path, bay):
    tilted = rotate(bay, rotation(yaw_deg=30, pitch_deg=20, roll_deg=-10))
    assert (
        difference(read(tag_video(write_video(tmp_path / "a.mp4", [tilted]), pose=(30, 20, -10)))[2][0], bay, 256) < 3
    )
    tilted = rotate(bay, rotation(pitch_deg=20, roll_deg=-10))
    path = tag_photo(tmp_path / "a.jpg", tilted, PoseHeadingDegrees=200, PosePitchDegrees=20, PoseRollDegrees=-10)
    assert difference(read(path)[2][0], bay, 256) < 1.5


def test_a_resized_partial_photo_is_placed_by_its_stale_sizes(tmp_path, bay):
    sizes = {
        "FullPanoWidthPixels": 4096,
        "FullPanoHeightPixels": 2048,
        "CroppedAreaLeftPixels": 400,
        "CroppedAreaTopPixels": 600,
    }
    sizes |= {"CroppedAreaImageWidthPixels": 2400, "CroppedAreaImageHeightPixels": 800}
    _, _, (frame,) = read(tag_photo(tmp_path / "a.jpg", bay[150:350, 100:700], **sizes))
    assert difference(frame[152:348, 102:698], bay[152:348, 102:698]) < 2.5
    assert not frame[:148].any()
    with pytest.raises(LayoutError):  # cropped again, so the tags no longer place it
        read(tag_photo(tmp_path / "b.jpg", bay[150:350, 100:500], **sizes))


def test_every_real_file_is_read_as_listed(data):
    with (data / "media/layouts.csv").open(encoding="utf-8") as file:
        listed = [row for row in csv.DictReader(file) if "/" not in row["file"]]
    for row in listed:
        path, is_chart = data / "media" / row["file"], row["file"].startswith("chart")
        try:
            found, is_read = read(path)[0], True
        except LayoutError as error:
            found, is_read = error, False
        if is_read or not is_chart:
            assert (found.projection, found.stereo) == (row["projection"], row["stereo"]), path
            assert is_read != (row["file"] == "sweep.jpg"), path


def test_the_charts_unwrap_to_the_same_faces(data):
    cube = read(data / "media/chart_c.jpg", hints=Hints(projection="eac", stereo="mono"))[2][0]
    flat = read(data / "media/chart_b.mp4", hints=Hints(projection="equirectangular"))[2][0]
    assert difference(cube, flat, width=64) < 0.3 * difference(
        cube, np.roll(flat, flat.shape[1] // 4, axis=1), width=64
    )


def test_a_real_youtube_frame_gives_another_renderers_views(data):
    panorama = read(data / "media/roof.jpg")[2][0]
    paths = sorted(data.glob("media/roof_views/*.png"))
    assert len(paths) == 6
    for path in paths:
        yaw_deg, pitch_deg = map(int, path.name.split("_")[2:4])
        theirs = resize(decode_picture(path.read_bytes()), width=100, height=100)
        view = View(yaw_deg=90 - yaw_deg, pitch_deg=pitch_deg, hfov_deg=90, vfov_deg=90)  # its yaw turns left
        assert difference(crop(panorama, view, longer_side_px=100), theirs) < 7, path


def test_a_real_mesh_places_the_picture_where_its_crop_tags_do(data):
    layout, _, (meshed, *_) = read(data / "media/street.mp4")
    with av.open(str(data / "media/street.mp4")) as container:
        frame = next(container.decode(video=0)).to_ndarray(format="rgb24")
    cropped = replace(layout, tags=Tags(window=layout.tags.window))
    windowed = unwrap(frame, plan_unwrapping(cropped, frame_size=(1072, 1504), max_width_px=3840))
    assert layout.tags.mesh
    assert difference(resize(meshed, width=128)[24:40, 52:76], resize(windowed, width=128)[24:40, 52:76]) < 15
