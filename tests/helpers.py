import io
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import nullcontext, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from inline import Inline
from pano_batch import Dataset
from pano_batch.cli.app import app, main
from pano_batch.errors import PanoError
from pano_batch.media.reading import Frame, open_media, read_frames
from pano_batch.pictures import encode_jpeg, resize
from pano_batch.runtime import session
from pano_batch.settings import Hints, Sampling
from pano_batch.store.schemas import SCHEMAS

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "pano_batch"]
EQUIRECTANGULAR = Hints(projection="equirectangular", stereo="mono")
HOSTILE = '=cmd|"/C calc"!A0 ../../up </script><img src=x onerror="window.ran=1"> {{7*7}}'


def need(condition, reason):
    """Skips a test that this machine can't run; but CI must run them all."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_namespaces():
    need(sys.platform == "linux" and os.geteuid() == 0 and shutil.which("ip"), "needs root on Linux, and iproute2")


def cli(*arguments, status=0, prefix=(), **options):
    """Runs the real command in a process of its own."""
    done = subprocess.run(
        [*prefix, *COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert "Traceback" not in done.stdout + done.stderr, done.stdout + done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def call(*arguments):
    """Runs a command that needs no Ray in this process, and returns what it printed."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def refusal(*arguments):
    with pytest.raises(PanoError) as caught:
        call(*arguments)
    return str(caught.value)


def rows(dataset, table):
    return pq.read_table(Path(dataset, table)).to_pylist()


def by_name(dataset):
    return {row["source"].rpartition("/")[2]: row for row in rows(dataset, "sources")}


def photo(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_jpeg(np.ascontiguousarray(picture), quality=95))
    return path


def read(path, sampling=Sampling(), hints=Hints(), **options):
    """A file's layout, frame times and frames."""
    with open_media(path, sampling, hints, **options) as media:
        frames = [frame for frame in read_frames(media, media.stamps) if isinstance(frame, Frame)]
        return media.layout, [frame.time_s for frame in frames], [frame.picture for frame in frames]


def difference(first, second, width=None):
    """Mean, in grey levels."""
    if width:
        first, second = resize(first, width=width), resize(second, width=width)
    return np.abs(first.astype(float) - second).mean()


def job(*arguments, status=0, on=None):
    """Runs a command in this process, with the real stages and scheduling but no Ray. Returns all that it printed."""
    said = io.StringIO()
    with (
        patch.object(session, "ray_backend", lambda *_: nullcontext(on or Inline())),
        redirect_stdout(said),
        redirect_stderr(said),
        pytest.raises(SystemExit) as ended,
    ):
        main(list(map(str, arguments)))
    assert status is None or ended.value.code == status, said.getvalue()
    return said.getvalue()


def build_dataset(path, sources, *options):
    job("run", *sources, "--every", 1, "-d", path, *options, status=None)
    return path


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def tables(dataset):
    return {table: rows(dataset, table) for table in SCHEMAS}


def crop_counts(dataset):
    """By each source's name, for those that have any."""
    names = {row["source_id"]: name for name, row in by_name(dataset).items()}
    return Counter(names[row["source_id"]] for row in rows(dataset, "crops"))


def statuses(dataset):
    return [row["status"] for row in rows(dataset, "sources")]


def wait_for(condition, what="the condition", timeout_s=400):
    deadline_s = time.monotonic() + timeout_s
    while time.monotonic() < deadline_s:
        with suppress(OSError, PanoError):
            if result := condition():
                return result
        time.sleep(0.1)
    raise TimeoutError(what)


def ingest(dataset, source, *options):
    """The source's row, after `ingest` without Ray."""
    job("ingest", source, "-d", dataset, *options, status=None)
    return Dataset(dataset).sources[-1]
