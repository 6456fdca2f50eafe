import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from helpers import COMMAND, by_name, cli, need_namespaces, rows, statuses, wait_for
from kills import check_kills, make_sources, survivors
from pano_batch.runtime.reaper import reaping
from pano_batch.scratch import _claim, scratch_folder


def test_seeded_kills_change_nothing(tmp_path, bay):
    assert check_kills(make_sources(tmp_path, bay, clips=3), tmp_path, kills=6, seed=3).total() == 6


def test_a_crash_and_a_hang_cost_only_their_own_sources(site, tmp_path, bay_clip):
    def crash(request):
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # Ray's idle workers come and go
                if any(one.laddr == request.client_address for one in child.net_connections()):
                    child.kill()

    site.tricks["/crash.mp4"] = crash
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    urls = [f"{site.url}/crash.mp4", site.dribble("hang.mp4"), site.add("good.mp4", bay_clip)]
    cli("ingest", *urls, "--timeout", 8, "-d", tmp_path / "set", status=1, env=os.environ | {"TMPDIR": str(scratch)})
    crashed, hung, good = rows(tmp_path / "set", "sources")
    assert (crashed["status"], hung["status"], good["status"]) == ("failed", "failed", "ingested")
    assert "crashed" in crashed["reason"]
    assert "--timeout" in hung["reason"]
    # A try whose worker dies before it has reported in is not held against the source, up to nine in all.
    assert 3 <= sum(path == "/crash.mp4" for path, _ in site.requests) <= 9
    assert list(scratch.glob("pano-*")) == []


def test_ctrl_c_keeps_what_is_done_and_leaves_nothing_running(site, tmp_path, bay_clip):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [*COMMAND, "ingest", bay_clip, site.dribble("slow.mp4"), "-d", tmp_path / "set"]
    options = {
        "stderr": subprocess.PIPE,
        "text": True,
        "start_new_session": True,
        "env": os.environ | {"TMPDIR": str(scratch)},
    }
    with psutil.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options) as driver:
        wait_for(
            lambda: list(scratch.glob("*/media*")) and by_name(tmp_path / "set")["bay.mp4"]["status"] == "ingested"
        )
        family = driver.children(recursive=True)
        os.killpg(driver.pid, signal.SIGINT)  # as a terminal does
        said = driver.communicate(timeout=30)[1]
    assert (driver.returncode, "Traceback" in said, "run the same command again" in said) == (130, False, True)
    assert [row["status"] for row in rows(tmp_path / "set", "sources")] == ["ingested", "pending"]
    assert survivors(family, timeout_s=0) == []
    assert list(scratch.glob("pano-*")) == []


def test_a_full_disk_stops_the_run_and_blames_no_source(site, tmp_path, bay_clip):
    need_namespaces()
    small, url = tmp_path / "small", site.add("bay.mp4", bay_clip)
    small.mkdir()
    script = 'mount -t tmpfs -o size="$1" none "$0"; "${@:2}"; status=$?; cp -r "$0/." "$0-copy"; exit $status'
    on_small_disk = ["unshare", "--mount", "bash", "-c", script, small]
    assert "No space left" in cli("run", url, "--every", 1, "-d", small, prefix=[*on_small_disk, "2500k"], status=1)
    assert [row["status"] for row in rows(tmp_path / "small-copy", "sources")] == ["pending"]
    cli("ingest", url, "--every", 1, "-d", tmp_path / "small-copy")
    assert len(rows(tmp_path / "small-copy", "frames")) == 30

    environment = os.environ | {"TMPDIR": str(small)}
    assert "TMPDIR" in cli(
        "ingest", url, "-d", tmp_path / "set", prefix=[*on_small_disk, "64k"], status=1, env=environment
    )
    assert [row["status"] for row in rows(tmp_path / "set", "sources")] == ["pending"]


def test_a_full_folder_for_rays_files_is_named(tmp_path, bay_clip):
    need_namespaces()
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as short:  # else Ray's sockets can't lie in it
        prefix = ["unshare", "--mount", "bash", "-c", 'mount -t tmpfs -o size=64k none "$0"; exec "$@"', short]
        said = cli("run", bay_clip, "-d", tmp_path, prefix=prefix, status=1, env=os.environ | {"TMPDIR": short})
    assert f"{short}, where Ray keeps its files, is full" in said
    assert statuses(tmp_path) == ["pending"]


@pytest.mark.parametrize("victim", ["raylet", "gcs_server", "driver"])
def test_a_killed_ray_ends_with_our_words_and_leaves_nothing(site, tmp_path, bay_clip, victim):
    (scratch := tmp_path / "scratch").mkdir()
    command = [*COMMAND, "ingest", bay_clip, site.dribble("slow.mp4"), "-d", tmp_path / "set"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "env": os.environ | {"TMPDIR": str(scratch)}}
    with psutil.Popen(command, text=True, **options) as driver:
        try:
            wait_for(lambda: list(scratch.glob("*/media*")) and statuses(tmp_path / "set")[0] == "ingested")
            family = driver.children(recursive=True)
            next((child for child in driver.children() if child.name() == victim), driver).kill()
            said = driver.communicate(timeout=60)[0]
        finally:
            driver.poll() is None and driver.kill()
    lines = [line for line in said.splitlines() if not line.startswith("ingest:")]
    assert (driver.returncode, len(lines)) == (-9 if victim == "driver" else 1, 1), said
    assert "run the same command again" in lines[0]
    assert statuses(tmp_path / "set") == ["ingested", "pending"]
    assert (survivors(family), list(scratch.glob("pano-*"))) == ([], [])


def test_a_folder_that_is_let_go_late_is_removed_but_another_commands_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with scratch_folder() as theirs, scratch_folder() as rays:
        with reaping(rays, "owner"):
            _, lock = _claim(None)
            threading.Timer(2, os.close, [lock]).start()
        assert set(tmp_path.iterdir()) == {theirs, rays}


def test_an_unreachable_store_is_named(bay_clip):
    environment = os.environ | {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_MAX_ATTEMPTS": "1"}
    dataset = "s3://bucket/set?region=us-east-1&scheme=http&endpoint_override=127.0.0.1:9"
    assert "can't use s3://bucket/set" in cli("ingest", bay_clip, "-d", dataset, status=1, env=environment)


def test_the_embedded_ray_listens_on_loopback_and_calls_no_one(tmp_path, bay_clip):
    """With none of the suite's safeguards, in a network of its own that has a LAN address and no route out."""
    need_namespaces()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(tmp_path)
    }
    watcher = [
        sys.executable,
        Path(__file__).with_name("watch_network.py"),
        *COMMAND,
        "run",
        bay_clip,
        "-d",
        tmp_path / "set",
    ]
    seen = json.loads(subprocess.check_output(["unshare", "--net", *watcher], env=environment, timeout=120))
    assert seen["status"] == 0
    assert seen["listening"]
    assert set(seen["listening"]) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert seen["attempts_to_leave"] == 0
