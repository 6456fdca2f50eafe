"""What is known of each source as a whole, and which are duplicates."""

import json
import shutil
from itertools import count

import numpy as np
import pytest

from clips import write_video
from curation import turned
from filmed import RATE, footage_of
from helpers import ROOT, by_name, job, photo, rows, tables
from inline import Inline, killed_after
from pano_batch.pictures import decode_picture, resize
from pano_batch.summary.duplicates import Print, are_the_same, find_duplicates
from pano_batch.summary.facts import impression_of
from pano_batch.summary.fingerprints import COLUMNS, ROWS, fingerprint_of, likeness, spectra_of

GIVEN = ["--projection", "equirectangular", "--stereo", "mono"]


@pytest.fixture(scope="module")
def places(data):
    return [resize(decode_picture(path.read_bytes()), width=512) for path in sorted(data.glob("scenes/*.jpg"))[::9]]


def ingested(folder, *options):
    job("ingest", folder, *GIVEN, "-d", folder.parent / "set", *options)
    return by_name(folder.parent / "set")


def originals(dataset):
    """Of each duplicate, by name."""
    names = {row["source_id"]: name for name, row in by_name(dataset).items()}
    return {name: names[row["duplicate_of"]] for name, row in by_name(dataset).items() if row["duplicate_of"]}


def with_walker(picture, step):
    """Someone far off, who covers a twenty-thousandth of the picture."""
    picture = picture.copy()
    picture[262:270, 700 + 6 * step :][:, :3] = 255
    return picture


def test_facts(tmp_path, bay):
    (folder := tmp_path / "footage").mkdir()
    photo(folder / "photo.jpg", bay // 4)
    write_video(folder / "loop.mp4", [bay] * 24, fps=2, options={"crf": "32", "g": "7"})
    write_video(folder / "short-loop.mp4", [bay] * 6, fps=2)
    write_video(folder / "fade-in.mp4", [bay * 0, *[bay] * 11])
    write_video(folder / "tripod.mp4", [with_walker(bay, step) for step in range(12)])
    write_video(folder / "short-tripod.mp4", [with_walker(bay, step) for step in range(3)])
    footage_of(
        folder / "turning.mp4", [turned(bay, step / 40) for step in range(12)], fps=1, sound=np.zeros((12 * RATE, 2))
    )
    found = ingested(folder)
    assert {
        name: (row["is_still"], row["camera_moves"], row["fps"], row["has_audio"]) for name, row in found.items()
    } == {
        "photo.jpg": (None, None, None, None),
        "loop.mp4": (True, False, 2, False),
        "short-loop.mp4": (True, False, 2, False),
        "fade-in.mp4": (True, False, 1, False),
        "tripod.mp4": (False, False, 1, False),
        "short-tripod.mp4": (False, False, 1, False),
        "turning.mp4": (False, True, 1, True),
    }
    assert found["short-loop.mp4"]["frame_count"] == 1
    assert found["loop.mp4"]["motion"] <= found["tripod.mp4"]["motion"] < 0.01 < found["turning.mp4"]["motion"]
    assert found["photo.jpg"]["brightness"] == pytest.approx(found["loop.mp4"]["brightness"] / 4, abs=0.01)


def test_real_tripod_clips_are_not_still_and_no_place_is_taken_for_another(data, tmp_path):
    clips = [data / f"clips/{name}.webm" for name in ("jungle", "steps", "bench", "train", "paraglider")]
    job("ingest", *clips, "--max-width", 960, "-d", tmp_path)
    found = [
        (row["is_still"], row["camera_moves"], row["duplicate_of"], row["has_audio"])
        for row in rows(tmp_path, "sources")
    ]
    assert found == [(False, False, None, True)] * 4 + [(False, True, None, True)]


def test_copies_are_marked_across_commands_and_nothing_is_dropped(tmp_path, places):
    (folder := tmp_path / "footage").mkdir()
    write_video(folder / "a.mp4", [one for one in places[:4] for _ in range(5)])
    write_video(folder / "b.mp4", [one for one in places[4:8] for _ in range(5)])
    assert not any(row["duplicate_of"] for row in ingested(folder).values())
    shutil.copy(folder / "a.mp4", folder / "copy.mp4")
    write_video(folder / "excerpt.mp4", [one for one in places[5:7] for _ in range(5)])
    smaller = [resize(turned(one, 0.377), width=384) for one in places[:4] for _ in range(5)]
    write_video(folder / "turned.mp4", smaller, options={"crf": "34"})
    assert all(row["status"] == "ingested" for row in ingested(folder).values())
    assert originals(tmp_path / "set") == {"copy.mp4": "a.mp4", "turned.mp4": "a.mp4", "excerpt.mp4": "b.mp4"}
    job("remove", folder / "a.mp4", "-d", tmp_path / "set")
    assert originals(tmp_path / "set") == {"turned.mp4": "copy.mp4", "excerpt.mp4": "b.mp4"}


def print_of(pictures, covered=None):
    return Print(fingerprint_of([impression_of(one, covered).sketch for one in pictures]), 60)


def test_a_shared_intro_or_a_shared_black_half_makes_no_duplicate(places):
    assert not are_the_same(print_of([places[0], *places[1:3]]), print_of([places[0], *places[3:5]]))
    assert not are_the_same(print_of(places[:2]), print_of([places[0], places[2]]))
    covered = np.broadcast_to(np.abs(np.arange(512) - 255.5) < 128, (256, 512))
    halves = [print_of([one * covered[..., None]], covered) for one in places]
    assert find_duplicates(halves) == list(range(len(halves)))


def test_turning_changes_next_to_nothing(places):
    for place, share in zip(places, np.random.default_rng(0).random(len(places)), strict=True):
        one, other = (spectra_of(print_of([turned(place, turn)]).fingerprint) for turn in (0, share))
        assert likeness(one, other)[0, 0] > 0.95


def test_many_copies_form_one_group_among_many_sources():
    chance = np.random.default_rng(0)
    sketches = chance.integers(256, size=(3000, 2, ROWS, COLUMNS), dtype=np.uint8)
    sketches[100::100] = [np.roll(sketches[7], turn, axis=2) for turn in range(29)]
    found = find_duplicates([Print(one.tobytes(), 10) for one in sketches])
    assert found == [7 if place and place % 100 == 0 else place for place in range(3000)]


def test_a_kill_at_any_moment_loses_no_mark(tmp_path, places):
    for name in "ab":
        photo(tmp_path / f"footage/{name}.jpg", places[0])
    for changes in count(1):
        with killed_after(changes) as made:
            job("ingest", tmp_path / "footage", *GIVEN, "-d", tmp_path / f"set{changes}")
        job("ingest", tmp_path / "footage", *GIVEN, "-d", tmp_path / f"set{changes}")
        assert originals(tmp_path / f"set{changes}") == {"b.jpg": "a.jpg"}
        if len(made) <= changes:
            break


def test_a_released_dataset_gets_its_facts_from_what_it_has_stored(tmp_path):
    dataset = shutil.copytree(ROOT / "tests/released/format-1/dataset", tmp_path / "set")
    day = by_name(dataset)["day.jpg"]["source_id"]
    (frame,) = (row for row in rows(dataset, "saliency") if row["source_id"] == day)
    photo(tmp_path / "again.jpg", turned(decode_picture(frame["thumbnail"]["bytes"]), 0.3))
    job("ingest", tmp_path / "again.jpg", *GIVEN, "-d", dataset)
    assert by_name(dataset)["bay.mp4"]["is_still"] is False
    assert "again.jpg" in originals(dataset)
    job("ingest", tmp_path / "again.jpg", "-d", dataset, on=(cluster := Inline()))
    assert not cluster.begun


def test_damaged_fingerprints_are_made_again(footage, tmp_path):
    job("ingest", footage, "-d", tmp_path / "set")
    before = tables(tmp_path / "set")["sources"]
    (tmp_path / "set/fingerprints/part-00000.parquet").write_bytes(b"PAR1")
    job("ingest", footage, "-d", tmp_path / "set")
    assert (rows(tmp_path / "set", "sources"), len(rows(tmp_path / "set", "fingerprints"))) == (before, 3)
    assert json.loads(job("status", "--json", "-d", tmp_path / "set"))["duplicates"] == 2


def test_a_file_of_the_wrong_length_is_skipped_until_the_bounds_change(tmp_path, bay_clip, footage):
    said = job("ingest", bay_clip, footage / "a.jpg", "--max-duration", 20, "-d", tmp_path / "set")
    assert "longer than 20 s (--max-duration)" in said
    job("ingest", bay_clip, "--min-duration", 40, "-d", tmp_path / "set", on=(cluster := Inline()), status=1)
    assert not cluster.begun
    job("ingest", bay_clip, "--min-duration", 20, "-d", tmp_path / "set")
    assert [row["status"] for row in rows(tmp_path / "set", "sources")] == ["ingested"] * 2
