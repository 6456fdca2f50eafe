"""A reel's pictures and sound, against its table and its source."""

from fractions import Fraction

import av
import numpy as np
import pytest
from av.sidedata.sidedata import Type
from demo_clip import ambisonic, render
from hypothesis import given
from hypothesis import strategies as st

from clips import lay_out, tag_video, write_video
from filmed import QUICK_VIDEO, RATE, cued_pictures, film, footage_of, pictures_of, seen_at, sound_of
from following import accelerations, read_cues, shots_of
from helpers import difference, read
from pano_batch.media.sound import open_soundtrack, to_stereo
from pano_batch.sphere.views import View, aim

FPS, SCENE_S = 15, 4
FLASHES_S = (2.0, 6.2, 9.4, 14.6)


def beeps(times_s, seconds, rate=RATE):
    clock_s = np.arange(round(seconds * rate)) / rate
    return 0.5 * np.sin(2000 * np.pi * clock_s) * sum((clock_s >= one) & (clock_s < one + 0.1) for one in times_s)


def onsets_s(samples, rate=RATE):
    loud = np.flatnonzero(np.abs(samples) > 0.25 * np.abs(samples).max())
    return loud[np.diff(loud, prepend=-rate) > 0.3 * rate] / rate


def scene_at(time_s):
    number = int(time_s // SCENE_S)
    picture = render(("day", "night", "sunset", "day")[number], 50 * (time_s % SCENE_S), 768)
    return np.roll(picture, (210 * number, number), axis=(1, 2))  # in other colours, or a reel would skip the repeats


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """Four scenes, each with a flash and a beep."""
    flashes = [round(one * FPS) for one in FLASHES_S]
    pictures = (scene_at(beat / FPS) | np.uint8(255 * (beat in flashes)) for beat in range(4 * SCENE_S * FPS))
    path = tmp_path_factory.mktemp("edited") / "edited.mp4"
    return footage_of(path, pictures, fps=FPS, sound=ambisonic(beeps(FLASHES_S, 4 * SCENE_S), 0))


@pytest.fixture(scope="module", params=[["--whole"], ["--aspect", "9:16", "--seconds", 14]], ids=["whole", "reel"])
def made(request, edited, tmp_path_factory):
    (video,) = film(edited, tmp_path_factory.mktemp("made"), *request.param, size=320)
    return video


def test_it_is_an_ordinary_video(made):
    with av.open(str(made)) as container:
        picture, sound = (stream.codec_context for stream in container.streams)
        assert (picture.name, picture.pix_fmt, picture.profile) == ("h264", "yuv420p", "High")
        assert (picture.colorspace, picture.color_primaries, picture.color_trc, picture.color_range) == (1, 1, 1, 1)
        assert (picture.width, picture.height) == ((320, 180) if "whole" in made.name else (180, 320))
        assert (sound.name, sound.layout.name, sound.sample_rate) == ("aac", "stereo", RATE)
        assert container.duration / av.time_base <= (16.05 if "whole" in made.name else 14)
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx([cue["time_s"] for cue in read_cues(made)], abs=1e-5)
    assert not frames[0].side_data.get(Type.SPHERICAL)
    assert made.read_bytes().index(b"moov") < made.read_bytes().index(b"mdat")


def test_it_plays_in_a_browser(made, browser):
    page = browser.new_page()
    page.goto(made.as_uri())
    page.evaluate("Object.assign(document.querySelector('video'), {muted: true}).play()")
    page.wait_for_function("() => document.querySelector('video').currentTime > 0.3")
    assert page.evaluate("document.querySelector('video').videoHeight") == (180 if "whole" in made.name else 320)


def test_its_shots_keep_to_the_sources_scenes_and_are_smooth(made):
    cues = read_cues(made)
    times_s, shots = [cue["source_time_s"] for cue in cues], shots_of(cues)
    assert times_s == sorted(set(times_s))
    assert len(cues) == 4 * SCENE_S * FPS or "whole" not in made.name
    assert [shot[0]["shot"] for shot in shots] == list(range(len(shots)))
    assert len(shots) >= 3
    for shot in shots:
        assert len({cue["source_time_s"] // SCENE_S for cue in shot}) == 1
        assert len(shot) >= (1.5 if "whole" in made.name else 3) * FPS
    assert accelerations(cues).max() < 60


def test_a_frame_agrees_with_py360convert_at_its_row(made, edited):
    originals = pictures_of(edited)
    for cue, picture in cued_pictures(made)[::13]:
        original = originals[round(cue["source_time_s"] * FPS)]
        gap = difference(picture, seen_at(original, cue, picture.shape))
        assert gap < 3
        if original.min() < 250:
            assert gap < difference(picture, seen_at(original, cue | {"yaw_deg": cue["yaw_deg"] + 0.7}, picture.shape))


def test_a_flash_and_its_beep_stay_together_after_several_cuts(made):
    flashes = [cue for cue, picture in cued_pictures(made) if picture.mean() > 240]
    assert flashes[-1]["shot"] >= 2
    assert onsets_s(sound_of(made).sum(axis=0)) == pytest.approx([cue["time_s"] for cue in flashes], abs=0.005)


@given(
    st.floats(-180, 180), st.floats(-20, 20), st.floats(40, 110), st.sampled_from([(480, 270), (202, 360), (64, 16)])
)
def test_the_grid_is_as_good_as_every_pixel(yaw_deg, pitch_deg, fov_deg, size_px):
    halves = np.tan(np.radians(fov_deg / 2)) * np.array(size_px) / max(size_px)
    hfov_deg, vfov_deg = 2 * np.degrees(np.arctan(halves))
    view = View(yaw_deg=yaw_deg, pitch_deg=pitch_deg, hfov_deg=hfov_deg, vfov_deg=vfov_deg)
    exact, coarse = (aim(view, size_px, height=2 * max(size_px), width=4 * max(size_px), grid_px=one) for one in (1, 8))
    assert np.abs(exact.x + exact.columns.start - coarse.x - coarse.columns.start).max() < 0.8
    assert np.abs(exact.y + exact.rows.start - coarse.y - coarse.rows.start).max() < 0.8


def coded(picture, *, matrix="itu709", **tags):
    frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
    return frame.reformat(dst_colorspace=matrix, **{"format": "yuv420p", "dst_color_range": "MPEG"} | tags)


def write_coded(path, frame, **context):
    def prepare(stream):
        for name, value in context.items():
            setattr(stream.codec_context, name, value)

    return write_video(path, [frame] * 4, fps=2, pixel_format=frame.format.name, options=QUICK_VIDEO, prepare=prepare)


ORIGINALS = {
    "eac": lambda path, bay: write_coded(path, coded(lay_out(bay, "eac", 960, 640))),
    "stereo eac": lambda path, bay: write_coded(path, coded(lay_out(bay, "stereo_eac", 1280, 960))),
    "cubemap": lambda path, bay: write_coded(path, coded(lay_out(bay, "cubemap", 960, 640))),
    "top and bottom": lambda path, bay: write_coded(path, coded(lay_out(bay, "top_bottom", 1024, 1024))),
    "bars": lambda path, bay: write_coded(path, coded(np.pad(bay, ((32, 32), (0, 0), (0, 0))))),
    "tilted": lambda path, bay: tag_video(write_coded(path, coded(bay)), pose=(30, 12, -8)),
    "vr180": lambda path, bay: tag_video(write_coded(path, coded(bay[:, 256:768].copy())), bounds=(0, 0, 0.25, 0.25)),
    "full range": lambda path, bay: write_coded(path, coded(bay, dst_color_range="JPEG"), color_range=2),
    "bt601": lambda path, bay: write_coded(path, coded(bay, matrix="itu601"), colorspace=6),
    "hlg": lambda path, bay: write_coded(path, coded(bay, format="yuv420p10le"), color_trc=18, color_primaries=9),
    "10-bit 4:2:2": lambda path, bay: write_coded(path, coded(bay, format="yuv422p10le")),
}


@pytest.mark.parametrize("name", ORIGINALS)
def test_any_layout_and_colour_looks_as_its_stored_frames_do(tmp_path, bay, name):
    source = ORIGINALS[name](tmp_path / "a.mp4", bay)
    (video,) = film(source, tmp_path / "set", "--whole", run=["--max-width", 256], size=400)
    cue, picture = cued_pictures(video)[0]
    wanted = seen_at(read(source)[2][0], cue, picture.shape)
    assert difference(picture, wanted) < 3.5
    assert np.abs((picture - wanted.astype(float)).mean(axis=(0, 1))).max() < 1.5
    assert picture.max(axis=2).min() > 5  # nothing beyond the picture's edge


def test_a_silent_source_with_an_uneven_rate_gives_a_steady_silent_video(tmp_path, bay):
    times_s = [beat / 10 for beat in range(40) if beat not in (7, 8, 9, 21)]
    source = write_video(tmp_path / "a.mkv", [bay] * 36, fps=10, times_s=times_s, options=QUICK_VIDEO)
    (video,) = film(source, tmp_path / "set", "--whole")
    assert [cue["source_time_s"] for cue in read_cues(video)][5:12] == [0.5, 0.6, 0.6, 0.6, 0.6, 1.0, 1.1]
    with av.open(str(video)) as container:
        assert (len(container.streams), container.streams[0].average_rate) == (1, Fraction(10))
        assert container.streams[0].frames == 40


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"rate": 44_100}),
        ("a.ts", {}),
        ("a.mkv", {"codec": "libopus", "layout": "quad"}),
        ("a.mkv", {"codec": "libopus", "layout": "ambisonic 1", "options": {"mapping_family": "2"}}),
        ("a.mov", {"codec": "pcm_s16le", "layout": "quad"}),
    ],
)
def test_ambisonics_turn_with_the_camera_and_keep_time(tmp_path, bay, name, options):
    rate = options.get("rate", RATE)
    sound = ambisonic(beeps([0.5, 2.5], 3, rate), yaw_deg=70)
    path = footage_of(tmp_path / name, [bay[::4, ::4]] * 30, sound=sound, **options)
    with av.open(str(path)) as container:
        start_s = container.streams.video[0].start_time * container.streams.video[0].time_base
    with open_soundtrack(path, None) as soundtrack:
        fields = [soundtrack.read(float(start_s) + one, RATE, position=-1) for one in (2, 0)]  # back in time, too
    for field in fields:
        assert onsets_s(field[:, 0]) == pytest.approx([0.5], abs=0.008)

    def levels(yaw_deg):
        view = View(yaw_deg=yaw_deg, pitch_deg=0, hfov_deg=80, vfov_deg=50)
        return to_stereo(fields[0], view, view).std(axis=0) / fields[0][:, 0].std()

    assert levels(70) == pytest.approx([0.75, 0.75], abs=0.05)
    assert levels(-20) == pytest.approx([0.07, 0.93], abs=0.05)
    assert levels(160) == pytest.approx([0.93, 0.07], abs=0.05)
    assert levels(-110) == pytest.approx([0.25, 0.25], abs=0.05)


@pytest.mark.parametrize(("layout", "gains"), [("stereo", [1, 0]), ("mono", [1]), ("5.1", [1, 0, 0, 0, 0, 0])])
def test_other_sound_stays_where_it_is_and_fades_at_the_ends(tmp_path, bay, layout, gains):
    tone = 0.3 * np.cos(np.arange(3 * RATE) * 2 * np.pi * 440 / RATE)
    source = footage_of(tmp_path / "a.mp4", [bay[::2, ::2]] * 20, sound=np.outer(gains, tone), layout=layout)
    left, right = sound_of(film(source, tmp_path / "set", "--whole")[0])[:, : 2 * RATE]
    assert left.std() > 0.1
    assert right.std() == pytest.approx(left.std() * (layout == "mono"), abs=0.01)
    assert np.abs(np.r_[left[:100], left[-100:]]).max() < 0.04
    assert np.abs(np.diff(left)).max() < 0.03  # no click between two frames


def test_sound_follows_a_clock_that_starts_again(tmp_path, bay):
    parts = [
        footage_of(tmp_path / f"{one}.ts", [scene_at(one)] * 30, sound=ambisonic(beeps([0.5 + one / 4], 3), 0))
        for one in (0, 4)
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    (video,) = film(tmp_path / "joined.ts", tmp_path / "set", "--whole")
    assert onsets_s(sound_of(video)[0]) == pytest.approx([0.5, 4.5], abs=0.1)
