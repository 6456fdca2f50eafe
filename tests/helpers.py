import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from pano_batch.cli.app import app
from pano_batch.errors import PanoError
from pano_batch.limits import Limits
from pano_batch.media.reading import open_media, read_frames
from pano_batch.pictures import encode_jpeg, resize
from pano_batch.saliency.models import choose_model, load_model
from pano_batch.settings import Hints, Sampling, Selection
from pano_batch.sources.access import Access
from pano_batch.sources.gathering import gather
from pano_batch.stages.ingest import ingest_source
from pano_batch.stages.messages import IngestOrder, SummaryOrder, chunks_of
from pano_batch.stages.planning import Retry, register
from pano_batch.stages.predict import predict_chunks
from pano_batch.stages.summarize import finish_source, summarize_chunk
from pano_batch.store.catalog import SourceRow
from pano_batch.store.folder import Folder
from pano_batch.store.writing import open_for_writing, record_sampling, record_selection

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "pano_batch"]
EQUIRECTANGULAR = Hints(projection="equirectangular", stereo="mono")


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
        return media.unwrapping.layout, [stamp.time_s for stamp in media.stamps], list(read_frames(media, media.stamps))


def difference(first, second, width=None):
    """Mean, in grey levels."""
    if width:
        first, second = resize(first, width=width), resize(second, width=width)
    return np.abs(first.astype(float) - second).mean()


def ingest(folder, source, *, sampling=Sampling(), limits=Limits(), access=Access(), threads=1, row=None):  # noqa: B008
    """The ingest stage alone, without Ray."""
    (source,) = gather([str(source)]) if isinstance(source, str | Path) else [source]
    order = IngestOrder(folder=Folder(folder), sampling=sampling, limits=limits, access=access)
    steps = ingest_source(order, source, row or SourceRow(source_id=source.source_id, source=source.shown), threads)
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value


def build_dataset(path, sources, *, sampling=Sampling(every_s=1), selection=Selection(), hints=Hints()):
    """Every stage in turn, without Ray."""
    choice = choose_model("default")
    model = load_model(choice)
    with open_for_writing(Folder(path), create=True) as writer:
        record_sampling(writer, sampling)
        record_selection(writer, selection, choice, overwrite=False, refetched=set())
        order = SummaryOrder(folder=writer.folder, selection=selection)
        for source in gather(list(map(str, sources)), hints=hints):
            register(writer.catalog, source, Retry())
            row = ingest(path, source, sampling=sampling, row=writer.catalog.get(source.source_id)).row
            looks = []
            for chunk in chunks_of(row):
                (maps,) = predict_chunks(model, writer.folder, [chunk]).value
                looks += summarize_chunk(order, row, chunk, maps).value or []
            if looks:
                finish_source(order, row, looks)
            writer.catalog.put(replace(row, status="summarized") if row.frame_count else row)
    return path
