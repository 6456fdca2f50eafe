"""Fitting into other people's programs and systems."""

import re
import subprocess
import sys
from importlib.metadata import version

import pytest
from PIL import Image

from helpers import ROOT, call, job, photo
from pano_batch import analyze
from pano_batch.cli.app import app
from pano_batch.scratch import scratch_folder, sweep


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def test_pillows_guard_is_the_hosts(tmp_path, bay, monkeypatch):
    assert Image.MAX_IMAGE_PIXELS  # whatever of ours has been imported
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    path = photo(tmp_path / "a.jpg", bay)
    assert analyze(path).regions
    with pytest.raises(Image.DecompressionBombError):
        Image.open(path)


def test_nothing_of_ours_imports_fcntl():
    """Windows has none."""
    assert not [path for path in (ROOT / "pipeline").rglob("*.py") if "fcntl" in path.read_text(encoding="utf-8")]


def test_a_sweep_takes_only_abandoned_folders(tmp_path):
    (abandoned := tmp_path / "pano-tmp-abcdefgh").mkdir()
    (theirs := tmp_path / "theirs").mkdir()
    (link := tmp_path / "pano-tmp-ijklmnop").symlink_to(theirs)
    with scratch_folder(str(tmp_path)) as busy:
        abandoned.mkdir(exist_ok=True)
        sweep(str(tmp_path))
        assert set(tmp_path.iterdir()) == {busy, theirs, link}
    assert (busy.exists(), list(theirs.iterdir())) == (False, [])


@pytest.mark.parametrize("hook", ["services.start_api_server", "ray_constants.ENABLE_RAY_CLUSTER"])
def test_a_ray_without_a_hook_is_not_started(tmp_path, bay, hook):
    code = f"""
import sys, ray, ray._private.services
del ray._private.{hook}
ray.init = lambda *_, **__: sys.exit("it was started")
from pano_batch.cli.app import main
main(sys.argv[1:])"""
    done = python(code, "ingest", photo(tmp_path / "a.jpg", bay), "-d", tmp_path / "set")
    assert done.returncode == 1
    assert f"can't be kept from the network, as it lacks {hook}" in done.stderr


def test_the_version():
    assert call("--version") == f"pano-batch {version('pano-batch')}\n"


@pytest.mark.parametrize("command", ["", *(one.callback.__name__.replace("_", "-") for one in app.registered_commands)])
def test_help_shows_no_python(command):
    text = call(*filter(None, [command]), "--help")
    assert "Usage:" in text
    assert not re.search(r"<(bool|str|path|int|float|list)|[{}]", text)


@pytest.mark.parametrize("name", ["footage/", "trips/rome", "footage"])
def test_a_missing_folder_is_called_that(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert f"there is no file or folder {tmp_path / name}" in job("run", name, status=2)
