import csv
import struct
from dataclasses import replace

import av
import numpy as np
import pytest
from demo_clip import render
from PIL import Image

from clips import LAYOUTS, lay_out, v360, write_video
from helpers import difference, photo, read
from pano_batch import View, crop
from pano_batch.media.detection import LayoutError
from pano_batch.media.layout import Layout, Tags
from pano_batch.media.tags import note_tags
from pano_batch.media.unwrap import plan_unwrapping, unwrap
from pano_batch.pictures import decode_picture, resize
from pano_batch.settings import Hints
from pano_batch.sphere.geometry import rotation
from pano_batch.sphere.sampling import rotate


def box(kind, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)


def tag_video(path, *, stereo=0, pose=(0, 0, 0), bounds=(0, 0, 0, 0)):
    """Adds Spherical Video V2 boxes to an MP4 whose index comes last."""
    header = box(b"prhd", bytes(4), struct.pack(">3i", *(round(angle * 65536) for angle in pose)))
    equi = box(b"equi", bytes(4), struct.pack(">4I", *(int(share * 2**32) for share in bounds)))
    tags = box(b"st3d", bytes([0, 0, 0, 0, stereo])) + box(b"sv3d", box(b"svhd", bytes(5)), box(b"proj", header, equi))
    data = bytearray(path.read_bytes())
    at = data.rindex(b"moov") - 4
    for kind in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(kind, at) - 4
        size = int.from_bytes(data[at : at + 4])
        data[at : at + 4] = (size + len(tags)).to_bytes(4)
    path.write_bytes(data[: at + size] + tags + data[at + size :])
    return path


def tag_photo(path, picture, **properties):
    attributes = " ".join(
        f'GPano:{name}="{value}"' for name, value in ({"ProjectionType": "equirectangular"} | properties).items()
    )
    Image.fromarray(picture).save(path, quality=95, xmp=f"<rdf:Description {attributes}/>".encode())
    return path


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
    frame = lay_out(render(), projection, 1536, 1024)
    ours = unwrap(
        frame, plan_unwrapping(Layout(projection=projection), frame_size=(1536, 1024), max_width_px=max_width_px)
    )
    assert difference(ours, v360(frame, f"{name}:e:w=2048:h=1024"), width=max_width_px) < 1


@pytest.mark.parametrize(("layout", "remedy"), [("flat", "--projection"), ("dual_fisheye", "stitch it")])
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


@pytest.mark.parametrize(("name", "remedy"), [("GS010001.360", "GoPro Player"), ("VID_1.insv", "stitch it")])
def test_raw_camera_files_say_what_to_export(tmp_path, bay_clip, name, remedy):
    (tmp_path / name).symlink_to(bay_clip)
    with pytest.raises(LayoutError, match=remedy):
        read(tmp_path / name)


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
            assert is_read != (row["file"] in ("sweep.jpg", "raw_street.png")), path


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
