"""gaze-map."""

import numpy as np
import pytest

from helpers import call, refusal
from pano_batch.pictures import decode_map
from pano_batch.saliency.labelled import read_examples
from pano_batch.saliency.metrics import correlation
from pano_batch.sphere.geometry import solid_angles
from viewers import HEADER, track

FIRST, SECOND = (
    track(stops, viewer).removeprefix(HEADER)
    for viewer, stops in enumerate([[(90, 0), (150, 20)], [(-90, 0), (-30, -20)]])
)


def map_of(tmp_path, text, *options):
    (tmp_path / "track.csv").write_text(text)
    call("gaze-map", tmp_path / "track.csv", "-o", tmp_path / "map.png", *options)
    return decode_map((tmp_path / "map.png").read_bytes())


def by_time(rows):
    return "".join(sorted(rows.splitlines(keepends=True), key=lambda line: float(line.split(",")[1])))


def renamed(rows, name):
    return "".join(f"{name},{line.partition(',')[2]}" for line in rows.splitlines(keepends=True))


def test_a_map_keeps_where_viewers_dwell(tmp_path):
    (tmp_path / "a.csv").write_text(text := track([(90, 0), (180, 45), (270, 0)]))
    text += "1,9,NaN,NaN\n"  # a blink
    (tmp_path / "b.csv").write_text(
        "Study 4\n\n" + text.upper().replace(",", ";").replace(".", ","), encoding="utf-16", newline="\r\n"
    )
    for name in "ab":
        call("gaze-map", tmp_path / f"{name}.csv", "-o", tmp_path / f"{name}.png")
    density = decode_map((tmp_path / "a.png").read_bytes())
    assert [density[32, 0], density[32, 255], density[64, 64], density[64, 192]] == pytest.approx(
        [1, 1, 1, 0.5], abs=0.1
    )
    assert density[48, 224] == 0
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "is empty"),
        ("0,0,0\n", "no viewer is slower"),
        ("0,0,120\n", "line 2: pitch_deg"),
        ("0,1.57,0.2\n1,-3.1,0.1\n", "radians"),
        ("0,0.25,0.5\n1,0.9,0.4\n", "shares of the picture"),
        ("0,,\n", "no row has a yaw_deg"),
        ("0,x,0\n", "line 2: yaw_deg is 'x'"),
    ],
)
def test_a_bad_track_is_named(tmp_path, rows, message):
    (tmp_path / "bad.csv").write_text(f"time_s,yaw_deg,pitch_deg\n{rows}")
    said = refusal("gaze-map", tmp_path / "bad.csv", "-o", tmp_path)
    assert "bad.csv" in said
    assert message in said


def test_real_tracks_give_the_published_map(data, tmp_path):
    ski = data / "gaze360/head_tracks/deabreu_ski.csv"
    assert "of 31 trials" in call("gaze-map", ski, "-o", tmp_path / "ski.png", "--max-speed", 1000)  # as theirs does
    (theirs,) = (one for one in read_examples(data / "gaze360", map_width_px=256) if "ski" in one.image_path.name)
    assert correlation(decode_map((tmp_path / "ski.png").read_bytes()), theirs.density, solid_angles(128, 256)) > 0.97


@pytest.mark.parametrize(
    "text",
    [
        HEADER.replace("viewer", "Participant ID") + by_time(FIRST + SECOND),
        HEADER.replace("viewer", "trial") + by_time(FIRST + SECOND),
        HEADER.replace("viewer", "who") + FIRST + SECOND,
        HEADER + renamed(FIRST + SECOND, "anna"),
        HEADER + renamed(FIRST, "anna").replace("anna", "Anna.", 60) + SECOND,
        HEADER + "".join(f"{name}{renamed(rows, '')}" for name, rows in (("anna", FIRST), ("ben", SECOND))),
        HEADER + "".join(np.random.default_rng(0).permutation((FIRST + SECOND).splitlines(keepends=True))),
        HEADER + "".join((FIRST + SECOND).splitlines(keepends=True)[::-1]),
    ],
    ids=[
        "participant",
        "trial",
        "unknown column",
        "one name twice",
        "two spellings",
        "merged cells",
        "shuffled",
        "reversed",
    ],
)
def test_no_viewer_is_lost(tmp_path, text):
    clean = map_of(tmp_path, HEADER + FIRST + SECOND)
    assert min(clean[64, 192], clean[64, 64]) > 0.4
    assert np.array_equal(map_of(tmp_path, text), clean)


def test_viewers_that_cannot_be_told_apart_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER.replace("viewer", "Who") + by_time(FIRST + SECOND))
    assert "mixed" in (said := refusal("gaze-map", tmp_path / "a.csv", "-o", tmp_path))
    assert "Its columns are Who, time_s" in said


def test_a_missing_column_is_named_beside_those_that_were_found(tmp_path):
    (tmp_path / "a.csv").write_text("Study 4\nviewer;time_s;lon;lat\n1;0;20;20\n")
    said = refusal("gaze-map", tmp_path / "a.csv", "-o", tmp_path)
    assert "no column yaw_deg, pitch_deg. Its columns are viewer, time_s, lon, lat" in said


def test_dwell_time_keeps_long_stays_and_not_a_slow_pan(tmp_path):
    times_s = np.arange(0, 14, 0.02)
    yaws_deg = np.interp(times_s, [0, 3, 3.5, 4, 4.5, 14], [90, 90, 0, 0, -60, -150])  # a stay, a glance and a pan
    text = HEADER + "".join(f"1,{time_s:.2f},{yaw:.2f},0\n" for time_s, yaw in zip(times_s, yaws_deg, strict=True))
    places = (64, [192, 128, 53])
    assert (map_of(tmp_path, text)[places] > 0.1).tolist() == [True, True, True]
    assert (map_of(tmp_path, text, "--dwell", 1)[places] > 0.01).tolist() == [True, False, False]
    assert (map_of(tmp_path, text, "--dwell", 0.4)[places] > 0.01).tolist() == [True, True, False]
    assert map_of(tmp_path, text, "--dwell", 1, "--radius", 12)[64, 53] > 0.1
    assert "stays within 3° for 5 s" in refusal("gaze-map", tmp_path / "track.csv", "--dwell", 5)
    assert "either by" in refusal("gaze-map", tmp_path / "track.csv", "--dwell", 1, "--max-speed", 5)
