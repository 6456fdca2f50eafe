"""Crops or highlights in the forms that other tools take."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import chain, count, islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pano_batch.outputs.sheets import clock, contact_sheet
from pano_batch.pictures import encode_jpeg
from pano_batch.store.catalog import SourceRow
from pano_batch.store.folder import Folder
from pano_batch.store.reading import Crop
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


def export_jpegs(selected: Selected, output: Folder) -> int:
    """A folder for each source, and `metadata.csv`."""
    table, total = io.TextIOWrapper(io.BytesIO(), encoding="utf-8-sig", newline=""), 0
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["file_name", *_COLUMNS])
    for source, crops in selected:
        for crop in crops:
            name = f"{file_stem(source)}/{crop.frame_index:05d}-{crop.rank}.jpg"
            output.write(name, crop.jpeg, durable=False)
            writer.writerow(map(_as_text, [name, *_record(source, crop).values()]))
            total += 1
    output.write("metadata.csv", table.detach().getbuffer())
    return total


def export_sheets(selected: Selected, output: Folder) -> int:
    total = 0
    for source, crops in selected:
        remaining = iter(crops)
        for page in count(1):
            if not (shown := list(islice(remaining, _CROPS_A_SHEET))):
                break
            captions = [clock(crop.time_s) if source.kind == "video" else "" for crop in shown]
            sheet = contact_sheet([crop.picture for crop in shown], captions)
            output.write(f"{file_stem(source)}{f'-{page}' if page > 1 else ''}.jpg", encode_jpeg(sheet), durable=False)
            total += len(shown)
    return total


def _up_to(rows: Iterator[dict[str, Any]], size_bytes: int) -> Iterator[dict[str, Any]]:
    for row in rows:
        yield row
        size_bytes -= len(row["image"]["bytes"])
        if size_bytes <= 0:
            return


def export_shards(selected: Selected, output: Folder, *, shard_bytes: int = _SHARD_BYTES) -> int:
    schema = make_schema({"image": (IMAGE, "The region's perspective JPEG")} | _COLUMNS)
    rows = (
        {"image": {"bytes": crop.jpeg, "path": None}} | _record(source, crop)
        for source, crops in selected
        for crop in crops
    )
    total, written = 0, set()
    for number, first in enumerate(rows):
        sink, shard = pa.BufferOutputStream(), _up_to(chain([first], rows), shard_bytes)
        with pq.ParquetWriter(sink, schema, **writer_options(schema)) as writer:
            while group := list(_up_to(shard, _ROW_GROUP_BYTES)):
                writer.write_table(pa.Table.from_pylist(group, schema))
                total += len(group)
        written.add(name := f"pano-batch-{number:05d}.parquet")
        output.write(name, sink.getvalue())
    for entry in output.entries():  # the tail of an earlier, larger export would be loaded with this one
        if re.fullmatch(r"pano-batch-\d{5}\.parquet", entry.base_name) and entry.base_name not in written:
            output.delete(entry.base_name)
    return total


EXPORTERS: dict[str, Callable[[Selected, Folder], int]] = {
    "jpeg": export_jpegs,
    "sheets": export_sheets,
    "parquet": export_shards,
}
