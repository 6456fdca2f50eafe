"""`reel` as a stage: what it makes of which sources, and what happens when things go wrong."""

import re
import shutil
import tempfile
from itertools import count
from unittest.mock import patch

import av
import numpy as np
import pytest
from demo_clip import ambisonic, render

from clips import lay_out
from filmed import RATE, film, footage_of, sound_of, videos_in
from following import read_cues, shots_of
from helpers import cli, job, photo, rows, snapshot
from inline import CRASH, Inline, killed_after
from pano_batch.media import video as decoding
from pano_batch.sources.formats import choose_sound

pytestmark = pytest.mark.usefixtures("remembered_results")
QUICK = ["--rois", 2, "--crop-size", 32]
SMALL = ["--size", 96]


@pytest.fixture(scope="module")
def clip(tmp_path_factory, bay):
    """Three seconds, with sound."""
    sound = ambisonic(0.3 * np.sin(np.arange(3 * RATE) / 10), 0)
    return footage_of(tmp_path_factory.mktemp("clip") / "clip.mp4", [bay[::2, ::2]] * 6, fps=2, sound=sound)


@pytest.fixture
def dataset(tmp_path, clip):
    for name in "ab":
        shutil.copy(clip, tmp_path / f"{name}.mp4")
    job("run", tmp_path / "a.mp4", tmp_path / "b.mp4", *QUICK, "-d", tmp_path / "set")
    return tmp_path / "set"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def films(*arguments, **options):
    """How many sources a command filmed, and what it said."""
    cluster = options.pop("on", Inline())
    said = job(*arguments, on=cluster, **options)
    return cluster.count("reel"), said


def test_on_ray_it_gives_the_same_bytes(dataset, tmp_path):
    assert "2 made" in cli("reel", "-d", dataset, *SMALL)
    job("reel", "-d", dataset, *SMALL, "-o", tmp_path / "again")
    assert snapshot(dataset / "reels") == snapshot(tmp_path / "again")


def test_running_again_does_only_what_is_left(dataset, tmp_path):
    reel = ["reel", "-d", dataset, *SMALL]
    assert [films(*reel)[0], films(*reel)[0]] == [2, 0]
    first = snapshot(dataset / "reels")
    videos_in(dataset / "reels")[0].unlink()
    assert films(*reel)[0] == 1
    assert snapshot(dataset / "reels") == first
    assert [films(*reel, "--aspect", "9:16")[0], films(*reel, "--whole")[0], films(*reel)[0]] == [2, 2, 0]
    assert films("reel", "-d", dataset, "--size", 64)[0] == 2
    assert len(videos_in(dataset / "reels")) == 6
    job("summarize", "-d", dataset, "--overwrite", "--highlights", 1)
    assert [films(*reel, "--whole")[0], films("reel", "-d", dataset, "--size", 64)[0]] == [0, 2]
    assert "Sources: 2 summarized" in job("run", tmp_path, "-d", dataset)  # reels are no footage


def test_a_kill_at_any_point_leaves_whole_files_and_the_next_run_finishes(tmp_path, clip):
    job("run", clip, *QUICK, "-d", tmp_path / "set")
    reel = ["reel", "-d", tmp_path / "set", "-o"]
    job(*reel, tmp_path / "old", "--size", 64)
    job(*reel, tmp_path / "new", *SMALL)
    old, new = snapshot(tmp_path / "old"), snapshot(tmp_path / "new")
    for changes in count():
        folder = shutil.copytree(tmp_path / "old", tmp_path / f"killed-{changes}")
        with killed_after(changes) as made:
            job(*reel, folder, *SMALL)
        for name in (name for name in old if name.suffix in (".mp4", ".csv")):
            assert (folder / name).read_bytes() in (old[name], new[name])
        job(*reel, folder, *(("--size", 64) if changes % 2 else SMALL))
        assert snapshot(folder) == (old if changes % 2 else new)
        if len(made) <= changes:
            break


def test_a_file_that_the_user_has_edited_is_left_alone(dataset):
    job("reel", "-d", dataset, *SMALL)
    (mine := videos_in(dataset / "reels")[0]).write_bytes(b"my own cut")
    said = job("reel", "-d", dataset, "--size", 64, status=1)
    assert f"{mine.name} was not written by pano-batch" in said
    assert "1 made" in said
    assert mine.read_bytes() == b"my own cut"


def test_sources_that_are_gone_changed_or_no_videos_get_a_word_and_the_rest_go_on(dataset, tmp_path, clip, bay):
    job("run", shutil.copy(clip, tmp_path / "c.mp4"), photo(tmp_path / "d.jpg", bay), "-d", dataset)
    job("ingest", shutil.copy(clip, tmp_path / "e.mp4"), "-d", dataset)
    (tmp_path / "a.mp4").unlink()
    (tmp_path / "b.mp4").write_bytes(clip.read_bytes() + bytes(8))
    said = job("reel", "-d", dataset, *SMALL, status=1)
    assert f"no reel: {tmp_path}/a.mp4: there is no such file" in said
    assert f"no reel: {tmp_path}/b.mp4: it has changed" in said
    assert "1 photos, 1 not summarized" in said
    assert [video.name[0] for video in videos_in(dataset / "reels")] == ["c"]
    assert "2 made" in job("reel", "-d", dataset, *SMALL, "--whole", status=1)


@pytest.mark.parametrize(
    "options",
    [("--whole", "--clips"), ("--whole", "--seconds", 9), ("--seconds", 1), ("--aspect", "free"), ("--size", 9)],
)
def test_a_wrong_call_is_refused(tmp_path, options):
    assert options[-1 if options[-1] == "--clips" else -2] in job("reel", "-d", tmp_path, *options, status=2)


def test_clips_are_one_shot_of_each_highlight_and_outdated_ones_go(tmp_path, bay_clip):
    videos = film(bay_clip, tmp_path, "--clips", run=["--highlights", 4], size=96)
    highlights = rows(tmp_path, "summaries")
    assert len(videos) == len(highlights) == 4
    for video, highlight in zip(videos, highlights, strict=True):
        (shot,) = shots_of(read_cues(video))
        times_s = [cue["source_time_s"] for cue in shot]
        assert highlight["frame_index"] in times_s
        assert 3 <= len(shot) <= 8
        assert times_s[0] // 10 == times_s[-1] // 10
    job("summarize", "-d", tmp_path, "--overwrite", "--highlights", 2)
    job("reel", "-d", tmp_path, "--clips", *SMALL)
    assert len(list(tmp_path.glob("reels/*-clip-*"))) == 2 * 2


def test_a_reel_of_a_long_video_decodes_little_but_its_shots(tmp_path):
    scenes = [
        np.roll(render(name, width=256), turn, axis=1) for turn in (0, 100) for name in ("day", "night", "sunset")
    ]
    source = footage_of(tmp_path / "long.mp4", (scenes[beat // 1000] for beat in range(6000)))
    job("run", source, "--every", 60, *QUICK, "-d", tmp_path / "set")
    decoded, packets_from = [], decoding._packets_from
    with patch.object(
        decoding, "_packets_from", lambda *given: (decoded.append(one.pts) or one for one in packets_from(*given))
    ):
        job("reel", "-d", tmp_path / "set", "--seconds", 30, *SMALL)
    shown = len(read_cues(videos_in(tmp_path / "set/reels")[0]))
    assert 240 <= shown <= 300
    assert len(set(decoded)) < 1.3 * shown
    assert len(decoded) < 2.5 * shown  # once to watch them, and once to render


def test_the_whole_keeps_to_a_lists_clip_and_says_what_is_not_360(tmp_path, bay):
    flat = lay_out(bay, "flat", 1024, 512, yaw=40)
    source = footage_of(tmp_path / "a.mp4", [bay] * 10 + [flat] * 4 + [bay] * 10, fps=2)
    job("ingest", f"{source}#t=1,11", "--every", 1, "-d", tmp_path / "set")
    assert "from 5 to 7 s: left out as not 360°" in job("reel", "-d", tmp_path / "set", "--whole", *SMALL)
    cues = read_cues(videos_in(tmp_path / "set/reels")[0])
    assert [2 * cue["source_time_s"] for cue in cues] == [*range(2, 10), *range(14, 22)]


def test_damage_freezes_the_whole_and_is_left_out_of_a_reel(tmp_path, bay):
    source = footage_of(tmp_path / "a.mp4", [bay[::2, ::2]] * 90)
    with av.open(str(source)) as container:
        (key,) = (one for one in container.demux(video=0) if one.size and one.pts * one.time_base == 6)
    with source.open("r+b") as file:
        file.seek(key.pos)
        file.write(bytes(key.size))
    (reel,) = film(source, tmp_path / "set")
    assert not any(5.95 < cue["source_time_s"] < 7.15 for cue in read_cues(reel))
    said = job("reel", "-d", tmp_path / "set", "--whole", *SMALL)
    # The decoder also drops the frames that it was holding back, so the loss starts a little before the damage.
    assert re.search(r"frames between (5\.[89]|6) and 7\.\d s: lost to damage", said)
    times_s = [cue["source_time_s"] for cue in read_cues(videos_in(tmp_path / "set/reels")[1])]
    assert (len(times_s), times_s[-1]) == (90, 8.9)
    assert len(set(times_s[59:72])) == 1


def downloads_of(site, name):
    return sum(name in path for path, _ in site.requests)


def test_run_with_reel_downloads_once_and_leaves_nothing(site, tmp_path, clip, bay, scratch):
    job("ingest", site.add("once.mp4", clip), "-d", tmp_path / "plain")
    urls = [f"{site.add('a.mp4', clip)}?token=0123456789", site.add("b.jpg", photo(tmp_path / "b.jpg", bay))]
    run = ["run", *urls, *QUICK, "--aspect", "1:1", "--reel", "-d", tmp_path / "set"]
    assert "1 made" in job(*run)
    assert "Nothing was left to do" in job(*run)
    assert downloads_of(site, "a.mp4") == downloads_of(site, "once.mp4")
    (video,) = videos_in(tmp_path / "set/reels")
    assert video.name.endswith("-reel-1x1.mp4")
    assert sound_of(video).std() > 0.02
    assert not list(scratch.iterdir())

    assert "doesn't keep the secret part" in job("reel", "-d", tmp_path / "set", *SMALL, status=1)
    video.unlink()
    assert "1 made" in job(*run)


def test_urls_are_fetched_again_at_the_sites_pace(site, tmp_path, clip, scratch):
    for name in "abcd":
        site.add(f"{name}.mp4", clip)
    (site.folder / "page.html").write_text('<video src="c.mp4"></video><video src="d.mp4"></video>')
    job("run", *(f"{site.url}/{name}" for name in ("a.mp4", "b.mp4", "page.html")), *QUICK, "-d", tmp_path / "set")
    site.refuse("a.mp4", 404)
    starts_s = []
    cluster = Inline(fate=lambda call: starts_s.append(cluster.clock_s) if call.name == "download" else None)
    said = job("reel", "-d", tmp_path / "set", *SMALL, "--downloads-per-hour", 360, on=cluster, status=1)
    assert f"no reel: {site.url}/a.mp4" in said
    assert "404" in said
    assert "3 made" in said
    assert np.diff(starts_s) == pytest.approx([10] * 3, abs=0.3)
    assert not list(scratch.iterdir())


def test_downloads_wait_for_reels_and_one_that_is_lost_is_fetched_again(site, tmp_path, clip, scratch):
    job("run", *(site.add(f"{number}.mp4", clip) for number in range(7)), *QUICK, "-d", tmp_path / "set")
    held, calls = [], count()

    def fate(call):
        if call.name == "reel" and next(calls) == 0:
            shutil.rmtree(call.batch[0].download.path.parent)
            return CRASH
        return None

    cluster = Inline(cpus=1, fate=fate, on_step=lambda _: held.append(len(list(scratch.glob("*/held-for")))))
    assert "7 made" in job("reel", "-d", tmp_path / "set", *SMALL, on=cluster)
    assert cluster.count("download") == 8
    assert max(held) <= 4


def test_a_stream_gives_its_sound_apart(site, tmp_path, data):
    (video,) = film(site.add("media", data / "media") + "/dash/congo_dash.mpd", tmp_path / "set", "--seconds", 3)
    assert sound_of(video).std() > 1e-4


def test_ambisonics_in_the_original_language_are_the_best_sound():
    sound = {"vcodec": "none", "acodec": "opus", "audio_channels": 2, "language_preference": 10}
    turning, dubbed = sound | {"audio_channels": 4}, sound | {"audio_channels": 4, "language_preference": -1}
    surround, small = sound | {"format_note": "ambisonics_5_1"}, {"vcodec": "avc1", "acodec": "aac", "width": 640}
    offers, picture = [turning, sound, surround, dubbed, small], {"vcodec": "vp9", "acodec": "none"}
    for first in range(len(offers)):
        assert choose_sound([*offers[first:], picture], picture) == offers[first]
    assert choose_sound([picture], picture) is choose_sound(offers, small) is None
