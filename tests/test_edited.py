"""Pictures and videos that were padded, cropped, reframed or cut together."""

import csv

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from clips import LAYOUTS, lay_out, tag_photo, tag_video, v360, write_video
from helpers import EQUIRECTANGULAR, by_name, difference, job, photo, read, rows
from inline import Inline
from layouts import WHOLE_SPHERE_TAGS, by_night
from pano_batch.errors import UnusableError
from pano_batch.media import network
from pano_batch.media.detection import LayoutError
from pano_batch.pictures import decode_picture, resize
from pano_batch.settings import Hints, Sampling


def padded(picture, left, top, right, bottom, tone=0):
    return np.pad(picture, ((top, bottom), (left, right), (0, 0)), constant_values=tone)


def saved(path, picture):
    return photo(path, picture) if path.suffix == ".jpg" else write_video(path, [picture], options={"crf": "20"})


@pytest.mark.parametrize("hints", [Hints(), EQUIRECTANGULAR])
@pytest.mark.parametrize("name", ["a.jpg", "a.mp4"])
@pytest.mark.parametrize(
    "bars", [(0, 32, 0, 32), (0, 0, 0, 118), (128, 0, 128, 0), (0, 0, 236, 118), (50, 90, 50, 90, 255)]
)
def test_bars_are_no_part_of_the_sphere(tmp_path, bay, bars, name, hints):
    found, _, (frame,) = read(saved(tmp_path / name, padded(bay, *bars)), hints=hints)
    assert found.bars == bars[:4]
    assert difference(frame, bay) < 3


@pytest.mark.parametrize(("layout", "size"), [("eac", (960, 640)), ("top_bottom", (720, 720))])
def test_bars_round_other_layouts(tmp_path, bay, layout, size):
    found, _, (frame,) = read(saved(tmp_path / "a.mp4", padded(lay_out(bay, layout, *size), 160, 40, 160, 40)))
    assert (found.projection, found.stereo) == LAYOUTS[layout]
    assert difference(frame, bay, width=256) < 3


@pytest.mark.parametrize("hints", [Hints(), EQUIRECTANGULAR])
@pytest.mark.parametrize(("height", "bars"), [(512, (0, 0, 0, 0)), (576, (0, 0, 0, 0)), (512, (0, 128, 0, 128))])
def test_black_poles_are_no_bars(tmp_path, bay, height, bars, hints):
    sphere = padded(bay[128:-96], 0, 128, 0, 96)
    frame = padded(resize(sphere, width=1024, height=height), *bars)
    assert difference(read(photo(tmp_path / "a.jpg", frame), hints=hints)[2][0], sphere, width=512) < 2


@pytest.mark.parametrize("rows_kept", [slice(128, 384), slice(172, 512), slice(0, 340), slice(64, 448)])
def test_a_band_is_not_stretched_to_a_sphere(tmp_path, bay, rows_kept):
    band = bay[rows_kept]
    for path in (
        photo(tmp_path / "plain.jpg", band),
        tag_photo(tmp_path / "stale.jpg", band, **WHOLE_SPHERE_TAGS),
        tag_photo(tmp_path / "kind.jpg", band),
        tag_video(write_video(tmp_path / "stale.mp4", [band])),
    ):
        with pytest.raises(LayoutError, match="not from pole to pole"):
            read(path)


def test_a_band_with_a_plain_sky_and_ground(tmp_path, bay):
    with pytest.raises(LayoutError, match="not from pole to pole"):
        read(photo(tmp_path / "a.jpg", padded(bay[200:320], 0, 25, 0, 25, 225)))


def test_tags_that_no_longer_fit(tmp_path, bay):
    planet = padded(v360(bay, "e:fisheye:pitch=-90:h_fov=300:v_fov=300:w=400:h=400"), 100, 100, 100, 100, 150)
    flat = lay_out(bay, "flat", 1280, 720, yaw=30, pitch=-10)
    for path in (
        tag_photo(tmp_path / "planet.jpg", planet, **WHOLE_SPHERE_TAGS),
        tag_photo(tmp_path / "flat.jpg", flat, **WHOLE_SPHERE_TAGS),
        tag_video(write_video(tmp_path / "flat.mp4", [flat]), stereo=2, bounds=(0, 0, 0.25, 0.25)),
    ):
        with pytest.raises(LayoutError):
            read(path)
    with pytest.raises(LayoutError, match="its tags say that it is mercator"):
        read(tag_photo(tmp_path / "mercator.jpg", bay, ProjectionType="mercator"))


def test_a_missing_full_height_is_half_the_full_width(tmp_path, bay):
    sizes = {"FullPanoWidthPixels": 1024, "CroppedAreaTopPixels": 172}
    sizes |= {"CroppedAreaImageWidthPixels": 1024, "CroppedAreaImageHeightPixels": 340}
    _, _, (frame,) = read(tag_photo(tmp_path / "a.jpg", bay[172:], **sizes))
    assert difference(frame[174:], bay[174:]) < 2
    assert not frame[:170].any()


@pytest.mark.parametrize("name", ["a.jpg", "a.mp4"])
def test_by_night_a_sphere_is_still_told_from_a_flat_picture(tmp_path, bay, name):
    random = np.random.default_rng(0)
    assert read(saved(tmp_path / name, by_night(bay, random)))[0].projection == "equirectangular"
    with pytest.raises(LayoutError):
        read(saved(tmp_path / name, by_night(lay_out(bay, "flat", 1024, 512, yaw=30, pitch=-10), random)))


@pytest.mark.parametrize("layout", ["equirectangular", "top_bottom", "side_by_side"])
def test_tags_settle_a_squeezed_night_scene(tmp_path, bay, layout):
    frame = lay_out(by_night(bay, np.random.default_rng(0)), layout, 1280, 720)
    found = read(tag_video(write_video(tmp_path / "a.mp4", [frame]), stereo=list(LAYOUTS).index(layout)))[0]
    assert (found.projection, found.stereo) == LAYOUTS[layout]


@given(
    size=st.tuples(*[st.sampled_from([1, 2, 3, 7, 33, 64, 128, 700])] * 2),
    bars=st.tuples(*[st.sampled_from([0, 0, 1, 40])] * 4),
    strength=st.sampled_from([0, 3, 255]),
    projection=st.sampled_from([None, None, "equirectangular", "cubemap"]),
)
def test_any_picture_gives_a_panorama_or_a_reason(tmp_path_factory, size, bars, strength, projection):
    picture = padded(np.random.default_rng(0).integers(strength + 1, size=(*size, 3), dtype=np.uint8), *bars)
    Image.fromarray(picture).save(path := tmp_path_factory.mktemp("any") / "a.png")
    try:
        (frame,) = read(path, hints=Hints(projection=projection))[2]
    except UnusableError as error:
        reason = str(error)
    else:
        reason = None
        assert frame.shape[1] == 2 * len(frame)
    assert reason is None or "give --" in reason or "too small" in reason


def test_a_resized_photo(tmp_path, bay):
    Image.fromarray(bay).resize((1920, 960), Image.Resampling.LANCZOS).save(tmp_path / "a.jpg")
    assert read(tmp_path / "a.jpg")[0].projection == "equirectangular"


@pytest.mark.parametrize("usual", ["equirectangular", "eac", "top_bottom"])
def test_each_frame_is_unwrapped_by_its_own_layout(tmp_path, bay, usual):
    layouts = ["flat", usual, "eac", usual, "top_bottom", "equirectangular", "flat", usual]
    frames = [lay_out(bay, layout, 1280, 720) for layout in layouts]
    frames += [padded(resize(bay, width=1280), 0, 40, 0, 40), padded(lay_out(bay, "flat", 960, 720), 160, 0, 160, 0)]
    _, times_s, found = read(write_video(tmp_path / "a.mp4", frames, options={"crf": "20"}), Sampling(every_s=1))
    assert times_s == [1, 2, 3, 4, 5, 7, 8]
    assert len({frame.shape for frame in found}) == 1
    assert max(difference(frame, bay, width=256) for frame in found) < 3


@pytest.mark.parametrize("layout", list(LAYOUTS)[:6])
def test_a_flat_frame_among_the_first_does_not_change_the_layout(tmp_path, bay, layout):
    frames = [lay_out(bay, one, 1280, 640) for one in ("flat", layout, layout)]
    found, times_s, _ = read(write_video(tmp_path / "a.mp4", frames, options={"crf": "20"}), Sampling(every_s=1))
    assert ((found.projection, found.stereo), times_s) == (LAYOUTS[layout], [1, 2])


def test_no_result_comes_from_a_flat_intro(tmp_path, bay):
    frames = [lay_out(bay, "flat", 1024, 512, yaw=turn) for turn in range(22)] + [np.roll(bay, n, 1) for n in range(18)]
    path = write_video(tmp_path / "a.mp4", frames)
    for threads in (1, 2):
        dataset = tmp_path / str(threads)
        job("run", path, "--every", 1, "--model", "prior", "--crop-size", 32, "-d", dataset, on=Inline(cpus=threads))
        (source,) = rows(dataset, "sources")
        assert (source["frame_count"], source["left_out"]) == (18, "22 frames between 0 and 21 s: left out as not 360°")
        assert {(row["frame_index"], row["time_s"]) for row in rows(dataset, "rois")} == set(enumerate(range(22, 40)))


def test_the_network_runs_as_it_was_trained(bay, monkeypatch):
    import torch

    from pano_batch.media.training.recipe import Network

    torch.manual_seed(0)
    trained, grey = Network(), resize(bay[..., 1], width=256).astype(np.float32)
    inputs = torch.from_numpy(network.to_input(grey))[None]
    for _ in range(40):  # gives the normalization statistics to fold
        trained(inputs)
    weights = {name: values.float().numpy() for name, values in trained.folded().items()}
    monkeypatch.setattr(network, "_weights", lambda _: weights)
    assert network.log_odds("whole_sphere", grey) == pytest.approx(trained(inputs).item(), abs=0.01)


def test_real_clips_without_their_tags(data, tmp_path):
    paths = [path for path in data.glob("clips/*") if path.suffix != ".csv"]
    assert len(paths) >= 14
    for path in paths:
        with av.open(str(path)) as container:
            frames = [
                frame.to_ndarray(format="rgb24") for n, frame in enumerate(container.decode(video=0)) if n % 60 == 0
            ]
        bare = write_video(tmp_path / "bare.mp4", frames, options={"preset": "ultrafast"})
        found, times_s, _ = read(bare, Sampling(every_s=1, max_width_px=256))
        assert (found.projection, found.stereo, any(found.bars)) == ("equirectangular", "mono", False), path
        assert len(times_s) == len(frames), path


def test_real_edge_cases(data, tmp_path):
    with (data / "edges/expected.csv").open(encoding="utf-8") as file:
        expected = {row["file"]: row for row in csv.DictReader(file)}
    job("ingest", data / "edges", data / "edges/clips.csv", "-d", tmp_path)
    *_, first_clip, second_clip = sources = rows(tmp_path, "sources")
    found = {row["source"].rpartition("/")[2]: row for row in sources[:-2]}
    assert found.keys() == by_name(tmp_path).keys() == expected.keys() - {"clips.csv"}
    frames, panorama = rows(tmp_path, "frames"), decode_picture((data / "edges/panorama.jpg").read_bytes())

    def frames_of(source):
        return [frame for frame in frames if frame["source_id"] == source["source_id"]]

    for name, source in found.items():
        status, result = expected[name]["status"], expected[name]["right result"]
        assert source["status"] == status or "or skipped" in result, source
        if result.startswith("the panorama") and source["status"] == "ingested":
            picture = decode_picture(frames_of(source)[0]["image"]["bytes"])
            assert difference(picture, panorama, width=256) < 4, name
    counts = {"clock_restarts.ts": 5, "xvid.avi": 3, "whole.mp4": 5, "one_bad_frame.mp4": 5, "flat_intro.mp4": 4}
    assert {name: found[name]["frame_count"] for name in counts} == counts
    assert frames_of(found["flat_intro.mp4"])[0]["time_s"] >= 7
    assert [(clip["clip_start_s"], clip["clip_end_s"]) for clip in (first_clip, second_clip)] == [(6, 9), (16, 18)]
