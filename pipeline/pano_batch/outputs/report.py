"""The report: static HTML that opens from disk."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from pano_batch.errors import SourceError
from pano_batch.outputs import unlisted
from pano_batch.outputs.owned import Made, OwnedFolder
from pano_batch.outputs.sheets import clock, strip
from pano_batch.pictures import encode_jpeg
from pano_batch.redaction import HIDDEN
from pano_batch.sources.identity import watch_url
from pano_batch.sphere.views import View, outline_deg
from pano_batch.store.folder import Folder
from pano_batch.store.layout import CHUNK_FRAMES
from pano_batch.store.reading import Dataset, region_of
from pano_batch.store.rows import SourceRow

_TIMELINE_FRAMES = 60
_STRIP_CROPS, _STRIP_HEIGHT_PX = 8, 160
_TEMPLATES = Path(__file__).with_name("templates")


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(_TEMPLATES), autoescape=True, trim_blocks=True)
    environment.filters |= {"clock": clock, "base64": lambda data: base64.b64encode(data).decode(), "outline": _outline}
    return environment.get_template(name)


def _outline(view: View) -> str:
    """An SVG path in degrees from the panorama's top left, drawn again a turn away if it crosses the seam."""
    yaws_deg, pitches_deg = outline_deg(view)
    turns = [turn for turn in (-360, 0, 360) if yaws_deg.max() + turn > -180 and yaws_deg.min() + turn < 180]
    form = "M" + " ".join(["%.1f,%.1f"] * len(yaws_deg))
    lines = (np.stack([yaws_deg + turn + 180, 90 - pitches_deg], axis=1) for turn in turns)
    return "".join(form % tuple(line.ravel().tolist()) for line in lines)


def moment_link(source: SourceRow, time_s: float | None = None) -> str | None:
    """None where a browser couldn't follow it."""
    if source.source.startswith("/"):
        address = Path(source.source).as_uri()
    elif source.source.lower().startswith(("http://", "https://")) and HIDDEN not in source.source:
        address = source.source.partition("#")[0]
    else:
        return None
    if time_s is None or source.kind == "photo":
        return address
    return f"{address}&t={int(time_s)}s" if address.startswith(watch_url("")) else f"{address}#t={time_s:.2f}"


def _timeline(dataset: Dataset, source: SourceRow, highlighted: set[int]) -> Iterator[dict[str, Any]]:
    regions: dict[int, list[View]] = {}
    for row in dataset.read(source, "rois"):
        regions.setdefault(row["frame_index"], []).append(region_of(row))
    shown = sorted(
        highlighted.union(np.linspace(0, source.frame_count - 1, _TIMELINE_FRAMES).round().astype(int).tolist())
    )
    for chunk, indices in groupby(shown, lambda index: index // CHUNK_FRAMES):
        rows = dataset.read(source, "saliency", chunk=chunk)
        yield from (rows[index % CHUNK_FRAMES] | {"views": regions.get(index, [])} for index in indices)


@cache
def _look() -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_TEMPLATES.iterdir()))).digest()


def _stem(source: SourceRow) -> str:
    """It changes whenever the page would: the row records what made its results."""
    return f"{source.source_id}-{hashlib.sha256(_look() + repr(source).encode()).hexdigest()[:8]}"


def _write_page(dataset: Dataset, output: OwnedFolder, source: SourceRow) -> str:
    highlights, stem = dataset.highlights(source), _stem(source)
    frames = list(_timeline(dataset, source, {crop.frame_index for crop in highlights}))
    if highlights:
        spread = (
            highlights[:: -(-len(highlights) // _STRIP_CROPS)] if len(highlights) > 2 * _STRIP_CROPS else highlights
        )
        picture = strip([crop.picture for crop in spread], height_px=_STRIP_HEIGHT_PX)
        output.write(f"sources/{stem}.jpg", encode_jpeg(picture, quality=80))
    page = _template("source.html").render(source=source, highlights=highlights, frames=frames, link=moment_link)
    output.write(f"sources/{stem}.html", page.encode())
    return stem


def listed_in(index: bytes) -> set[str]:
    """The ids of the sources in an index page; in one of release 0.1, their addresses."""
    entries = index.partition(unlisted.INDEX_MARK)[2].partition(b"</script>")[0]
    return {one.get("id") or one["source"] for one in json.loads(entries)}


def write_report(dataset: Dataset, folder: Folder, on_page: Callable[[int, int], None] = lambda *_: None) -> Made:
    """Pages that are up to date are kept, so a report on a growing dataset costs only what is new."""
    output, troubles = OwnedFolder(folder, "report", unlisted.report_files), []
    output.claim("index.html")
    stems = {row.source_id: _stem(row) for row in dataset.sources if row.has_results}
    present = {entry.base_name for entry in folder.entries("sources")}
    stale = [row for row in dataset.sources if row.has_results and f"{stems[row.source_id]}.html" not in present]

    def write(row: SourceRow) -> None:
        try:
            stems[row.source_id] = dataset.consistently(row, partial(_write_page, dataset, output))
        except SourceError as error:
            troubles.append((row, error))

    with ThreadPoolExecutor(4) as pool:
        for done, _ in enumerate(pool.map(write, stale), start=1):
            on_page(done, len(stale))
    output.flush()

    present = {entry.base_name for entry in folder.entries("sources")} if stale else present
    problems = {row.source_id: str(error) for row, error in troubles}
    index = [
        {
            "id": row.source_id,
            "title": row.title or row.source,
            "source": row.source,
            "status": row.status,
            "reason": row.reason or problems.get(row.source_id) or row.left_out,
            "facts": " · ".join(
                filter(None, [row.channel, clock(row.duration_s) if row.duration_s else "", row.projection])
            ),
            "page": stem if f"{(stem := stems.get(row.source_id))}.html" in present else None,
            "strip": f"{stem}.jpg" in present,
        }
        for row in dataset.sources
    ]
    output.write("index.html", _template("index.html").render(sources=index, status=dataset.status()).encode())
    for stem in stems.values():
        output.keep(f"sources/{stem}.html")
        output.keep(f"sources/{stem}.jpg")
    output.finish()
    return Made(len(stems) - len(troubles), troubles, output.left_alone)
