"""The forms that an export takes, and how a source is taken out of each again."""

import csv
import io
import json
import tarfile
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pano_batch.outputs import unlisted
from pano_batch.outputs.names import file_stem, picture_stem, source_ids_in_name
from pano_batch.outputs.owned import OwnedFolder
from pano_batch.outputs.records import SOURCE_FACTS, Records, Still, dated
from pano_batch.outputs.sheets import clock, contact_sheet
from pano_batch.outputs.tables import CSV_ENCODING, Table
from pano_batch.pictures import encode_jpeg
from pano_batch.store.folder import Folder
from pano_batch.store.rows import SourceRow
from pano_batch.store.schemas import IMAGE, from_parquet, make_schema, writer_options

Selected = Iterable[tuple[SourceRow, Iterable[Still]]]
Pair = tuple[SourceRow, Still]

_ROW_GROUP_BYTES, _SHARD_BYTES = 32 << 20, 480 << 20
_CROPS_A_SHEET = 24


def _pairs(selected: Selected) -> Iterator[Pair]:
    return ((source, still) for source, stills in selected for still in stills)


def _runs[Item](items: Iterator[Item], size_of: Callable[[Item], int], most_bytes: int) -> Iterator[Iterator[Item]]:
    """Each must be used up before the next is asked for."""

    def run(first: Item) -> Iterator[Item]:
        room_bytes = most_bytes
        for item in chain([first], items):
            yield item
            if (room_bytes := room_bytes - size_of(item)) <= 0:
                return

    return map(run, items)


def _jpeg_bytes(pair: Pair) -> int:
    return len(pair[1].crop.jpeg)


def export_jpegs(selected: Selected, records: Records, output: OwnedFolder) -> None:
    """A folder for each source, and `metadata.csv`."""
    table = Table(output, "metadata.csv", ["file_name", *records.columns])
    for source, still in _pairs(selected):
        name = f"{file_stem(source)}/{picture_stem(source, still.crop)}.jpg"
        output.write(name, dated(still.crop.jpeg, source.taken_at))
        table.add([name, *(records.of(source, still) | records.own_texts(source)).values()])
    table.close()


def export_sheets(selected: Selected, records: Records, output: OwnedFolder) -> None:
    table = Table(output, "sheets.csv", ["file_name", "source_id", *SOURCE_FACTS, *records.own_names])
    for source, stills in selected:
        remaining = (still.crop for still in stills)
        for page in count(1):
            if not (shown := list(islice(remaining, _CROPS_A_SHEET))):
                break
            captions = [clock(crop.time_s) if source.kind == "video" else "" for crop in shown]
            name = f"{file_stem(source)}{f'-{page}' if page > 1 else ''}.jpg"
            output.write(name, encode_jpeg(contact_sheet([crop.picture for crop in shown], captions)))
            table.add([name, source.source_id, *(records.facts(source) | records.own_texts(source)).values()])
    table.close()


def export_shards(
    selected: Selected, records: Records, output: OwnedFolder, *, shard_bytes: int = _SHARD_BYTES
) -> None:
    schema = make_schema({"image": (IMAGE, "The region's perspective JPEG")} | records.columns)
    for number, shard in enumerate(_runs(_pairs(selected), _jpeg_bytes, shard_bytes)):
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(sink, schema, **writer_options(schema)) as writer:
            for group in _runs(shard, _jpeg_bytes, _ROW_GROUP_BYTES):
                rows = [
                    {"image": {"bytes": dated(still.crop.jpeg, source.taken_at)}} | records.of(source, still)
                    for source, still in group
                ]
                writer.write_table(pa.Table.from_pylist(rows, schema))
        output.write(f"pano-batch-{number:05d}.parquet", sink.getvalue())


def _tar_of(files: Iterable[tuple[str, bytes]]) -> Any:
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w") as archive:
        for name, data in files:
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return sink.getbuffer()


def export_tars(selected: Selected, records: Records, output: OwnedFolder, *, shard_bytes: int = _SHARD_BYTES) -> None:
    """WebDataset takes the files that share a name, up to its first dot, for one sample."""

    def files(shard: Iterable[Pair]) -> Iterator[tuple[str, bytes]]:
        for source, still in shard:
            key = f"{source.source_id}-{picture_stem(source, still.crop)}"
            yield f"{key}.jpg", dated(still.crop.jpeg, source.taken_at)
            yield f"{key}.json", json.dumps(records.of(source, still), default=str).encode()

    for number, shard in enumerate(_runs(_pairs(selected), _jpeg_bytes, shard_bytes)):
        output.write(f"pano-batch-{number:05d}.tar", _tar_of(files(shard)))


def _table_without(data: bytes, source_ids: Collection[str]) -> Any:
    """The rows that stay keep their own text, quotation marks and all."""
    lines = io.StringIO(data.decode(CSV_ENCODING), newline="").readlines()
    reader, kept, start = csv.reader(lines), [], 0
    for _, source_id, *_ in reader:
        kept += [] if source_id in source_ids else lines[start : reader.line_num]
        start = reader.line_num
    return "".join(kept).encode(CSV_ENCODING)


def _shard_without(data: bytes, source_ids: Collection[str]) -> Any:
    table = from_parquet(data)
    is_kept = [source_id not in source_ids for source_id in table["source_id"].to_pylist()]
    if all(is_kept) or not any(is_kept):
        return data if any(is_kept) else None
    sink, group_rows = pa.BufferOutputStream(), max(len(table) * _ROW_GROUP_BYTES // len(data), 1)
    pq.write_table(table.filter(pa.array(is_kept)), sink, row_group_size=group_rows, **writer_options(table.schema))
    return sink.getvalue()


def _tar_without(data: bytes, source_ids: Collection[str]) -> Any:
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        kept = [one for one in archive if source_ids_in_name(one.name).isdisjoint(source_ids)]
        return _tar_of((one.name, data[one.offset_data : one.offset_data + one.size]) for one in kept) if kept else None


@dataclass(frozen=True)
class Format:
    export: Callable[[Selected, Records, OwnedFolder], None]
    unlisted: Callable[[Folder], list[str]]  # knows its files where they have no ledger
    shared_suffix: str  # of its files that hold several sources
    without: Callable[[bytes, Collection[str]], Any]  # such a file less some sources; None if nothing is left


FORMATS = {
    "jpeg": Format(export_jpegs, unlisted.jpeg_files, ".csv", _table_without),
    "sheets": Format(export_sheets, unlisted.sheet_files, ".csv", _table_without),
    "parquet": Format(export_shards, unlisted.shard_files, ".parquet", _shard_without),
    "webdataset": Format(export_tars, lambda _: [], ".tar", _tar_without),
}
