"""Crops or highlights in the forms that other tools take."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import chain, count, islice
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from pano_batch.errors import PanoError, SourceError
from pano_batch.outputs import unlisted
from pano_batch.outputs.owned import Made, OwnedFolder
from pano_batch.outputs.sheets import clock, contact_sheet
from pano_batch.pictures import encode_jpeg
from pano_batch.store.folder import Folder
from pano_batch.store.reading import Crop, Dataset
from pano_batch.store.rows import SourceRow
from pano_batch.store.schemas import COLUMNS, IMAGE, make_schema, writer_options

Selected = Iterable[tuple[SourceRow, Iterable[Crop]]]

_FACTS = ("source", "title", "channel", "license", "upload_date")
_COLUMNS = COLUMNS["rois"] | {name: COLUMNS["summaries"][name] for name in ("position", "start_s", "end_s")}
_COLUMNS |= {name: COLUMNS["sources"][name] for name in _FACTS}
_ROW_GROUP_BYTES, _SHARD_BYTES = 32 << 20, 480 << 20
_CROPS_A_SHEET = 24


def file_stem(source: SourceRow) -> str:
    """Recognisable, distinct, and safe in any file system or shell."""
    words = re.sub(r"[\W_]+", "-", source.title or "").encode()[:80].decode(errors="ignore").strip("-")
    return f"{words or 'source'}-{source.source_id}"


def _record(source: SourceRow, crop: Crop) -> dict[str, Any]:
    known = vars(crop) | asdict(crop.region) | {name: getattr(source, name) for name in _FACTS}
    return {name: known[name] for name in _COLUMNS}


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"[\t\r]|\s*[=+\-@＝＋－＠]", value) else value  # noqa: RUF001


def export_jpegs(selected: Selected, output: OwnedFolder) -> int:
    """A folder for each source, and `metadata.csv`."""
    output.claim("metadata.csv")
    table, total = io.TextIOWrapper(io.BytesIO(), encoding="utf-8-sig", newline=""), 0
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["file_name", *_COLUMNS])
    for source, crops in selected:
        for crop in crops:
            name = f"{file_stem(source)}/{crop.frame_index:05d}-{crop.rank}.jpg"
            output.write(name, crop.jpeg)
            writer.writerow(map(_as_text, [name, *_record(source, crop).values()]))
            total += 1
    output.flush()  # the table comes after the pictures that it lists
    output.write("metadata.csv", table.detach().getbuffer())
    return total


def export_sheets(selected: Selected, output: OwnedFolder) -> int:
    total = 0
    for source, crops in selected:
        remaining = iter(crops)
        for page in count(1):
            if not (shown := list(islice(remaining, _CROPS_A_SHEET))):
                break
            captions = [clock(crop.time_s) if source.kind == "video" else "" for crop in shown]
            sheet = contact_sheet([crop.picture for crop in shown], captions)
            output.write(f"{file_stem(source)}{f'-{page}' if page > 1 else ''}.jpg", encode_jpeg(sheet))
            total += len(shown)
    return total


def _up_to(rows: Iterator[dict[str, Any]], size_bytes: int) -> Iterator[dict[str, Any]]:
    for row in rows:
        yield row
        size_bytes -= len(row["image"]["bytes"])
        if size_bytes <= 0:
            return


def export_shards(selected: Selected, output: OwnedFolder, *, shard_bytes: int = _SHARD_BYTES) -> int:
    schema = make_schema({"image": (IMAGE, "The region's perspective JPEG")} | _COLUMNS)
    rows = (
        {"image": {"bytes": crop.jpeg, "path": None}} | _record(source, crop)
        for source, crops in selected
        for crop in crops
    )
    total = 0
    for number, first in enumerate(rows):
        sink, shard = pa.BufferOutputStream(), _up_to(chain([first], rows), shard_bytes)
        with pq.ParquetWriter(sink, schema, **writer_options(schema)) as writer:
            while group := list(_up_to(shard, _ROW_GROUP_BYTES)):
                writer.write_table(pa.Table.from_pylist(group, schema))
                total += len(group)
        output.write(f"pano-batch-{number:05d}.parquet", sink.getvalue())
    return total


# For each format: what writes it, and what knows its files where they have no ledger.
_FORMATS: dict[str, tuple[Callable[[Selected, OwnedFolder], int], Callable[[Folder], list[str]]]] = {
    "jpeg": (export_jpegs, unlisted.jpeg_files),
    "sheets": (export_sheets, unlisted.sheet_files),
    "parquet": (export_shards, unlisted.shard_files),
}


def write_export(
    dataset: Dataset,
    folder: Folder,
    what: Literal["highlights", "crops"],
    form: Literal["jpeg", "sheets", "parquet"],
    on_source: Callable[[int, int], None] = lambda *_: None,
) -> Made:
    """Replaces the earlier export of that format in the folder. A source that can't be read costs only itself."""
    sources = [row for row in dataset.sources if row.has_results]
    if not sources:
        raise PanoError(f"nothing in {dataset.folder} is summarized yet: run `pano-batch summarize`")
    (export, find_unlisted), troubles = _FORMATS[form], []
    output = OwnedFolder(folder, form, find_unlisted)

    def crops_of(done: int, row: SourceRow) -> Iterator[Crop]:
        on_source(done, len(sources))
        try:
            yield from dataset.highlights(row) if what == "highlights" else dataset.crops(row)
        except SourceError as error:
            troubles.append((row, error))

    total = export(((row, crops_of(done, row)) for done, row in enumerate(sources)), output)
    # What was exported of such a source earlier may now be the only good copy.
    troubled = {row.source_id for row, _ in troubles}
    for name in output.earlier_names() if troubled else ():
        if troubled.intersection(re.findall(r"[0-9a-f]{16}", name)):
            output.keep(name)
    output.finish()
    return Made(total, troubles, output.left_alone)
