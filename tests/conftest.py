"""Every test and child process runs with Ray's and the AWS SDK's calls home switched off, whatever the product does."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from pano_batch.runtime.session import WORKER_ENVIRONMENT

_home = Path(tempfile.mkdtemp(prefix="pano-test-home-"))
atexit.register(shutil.rmtree, _home, ignore_errors=True)
(_home / "ray_bootstrap_config.yaml").write_text("{}")  # without it, a Ray head asks cloud metadata services
os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
os.environ |= WORKER_ENVIRONMENT  # so that stages run here give the same bytes as in a worker
os.environ |= {
    "HOME": str(_home),
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_worker_niceness": "0",  # at Ray's usual 15, a worker gets 3% of a core while other tests are busy
    "AWS_EC2_METADATA_DISABLED": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "HF_DATASETS_OFFLINE": "1",
    "no_proxy": "127.0.0.1,localhost",
}
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    from helpers import need

    folder = os.environ.get("PANO_BATCH_TEST_DATA")
    need(folder and Path(folder, "media").is_dir(), "PANO_BATCH_TEST_DATA names no folder of real media")
    return Path(folder)


@pytest.fixture(scope="session")
def bay():
    from demo_clip import render

    return render(width=1024)


@pytest.fixture(scope="session")
def bay_clip(tmp_path_factory):
    """The demo clip, small: thirty frames, one a second."""
    from demo_clip import write_clip

    path = tmp_path_factory.mktemp("bay") / "bay.mp4"
    write_clip(path, width=1024, fps=1, lively=False)
    return path


@pytest.fixture
def site(tmp_path):
    from loopback import Site

    with Site(tmp_path / "site") as serving:
        yield serving


@pytest.fixture
def footage(tmp_path, bay):
    """Three small photos."""
    import numpy as np

    from helpers import photo

    for turn, name in enumerate("abc"):
        photo(tmp_path / f"footage/{name}.jpg", np.roll(bay, 90 * turn, axis=1))
    return tmp_path / "footage"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    from helpers import need

    need(program := shutil.which("chromium") or shutil.which("chromium-browser"), "needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def labelled(tmp_path):
    """A study of the demo's scenes, with a viewer who looks from thing to thing."""
    from demo_clip import LIGHTS, THINGS, render

    from helpers import call, photo
    from viewers import track

    (tmp_path / "head_tracks").mkdir()
    for scene in LIGHTS:
        photo(tmp_path / f"images/{scene}.jpg", render(scene, width=1024))
        stops = [(one.yaw_deg, one.pitch_deg) for one in THINGS.values()]
        (tmp_path / f"head_tracks/{scene}.csv").write_text(track(stops))
    call("gaze-map", *tmp_path.glob("head_tracks/*"), "-o", tmp_path, "--skip", 0)
    return tmp_path


@pytest.fixture(scope="module")
def remembered_results():
    """For tests of bookkeeping, which put the same few frames through the real network and search very many times."""
    from inline import remembering_results

    with remembering_results():
        yield
