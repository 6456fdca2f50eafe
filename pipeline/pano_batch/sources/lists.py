"""Lists of sources: text, CSV, TSV, JSON Lines and Parquet."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pano_batch.delimited import Row, delimited_rows, plain_name, to_text
from pano_batch.errors import UsageError, first_line
from pano_batch.redaction import redact
from pano_batch.settings import Hints
from pano_batch.sources.identity import MEDIA_SUFFIXES, is_web_address

LIST_SUFFIXES = frozenset({"", ".txt", ".list", ".lst", ".csv", ".tsv", ".jsonl", ".ndjson", ".parquet"})
# In order of preference: beside a `url`, an `id` is only a row's number.
_SOURCE_NAMES = "url path video_url youtube_url link source file filename file_name urls video_id youtube_id id"
_SOURCE_COLUMNS = tuple(_SOURCE_NAMES.split())
_UNIT = r"(_?time)?(_(s|sec|secs|seconds))?"
_CLIP_COLUMNS = {"start_s": re.compile(f"(clip_)?start{_UNIT}"), "end_s": re.compile(f"(clip_)?(end|stop){_UNIT}")}


@dataclass(frozen=True, slots=True)
class Entry:
    place: str
    text: str
    hints: Hints
    may_be_title: bool = False  # in plain text, a line before the first source


def _seconds(row: Row, column: str) -> float:
    text = row.cells[column].removesuffix("s").strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise row.error(f"{column} is {text!r}, which may be thousands or thousandths: write it without the comma")
    if grouped := re.fullmatch(r"\d{1,3}([,.\s'])\d{3}(?!\1)[.,]\d+", text):
        text = text.replace(grouped[1], "")
    if not re.fullmatch(r"(\d+:){0,2}(\d+([.,]\d*)?|[.,]\d+)([eE]\+?\d{1,2})?", text):
        raise row.error(f"{column} is {text!r}; write seconds, M:SS or H:MM:SS")
    return float(sum(float(part.replace(",", ".")) * 60**power for power, part in enumerate(reversed(text.split(":")))))


def _entries(rows: Iterable[Row], wanted: tuple[str, ...], defaults: Hints) -> Iterator[Entry]:
    meanings: dict[str, str | None] = {}
    for row in rows:
        present = [name for name in wanted if name in row.cells]
        # A row may have its `url` or its `path`, but a row's number is no stand-in for either.
        text = next(
            (row.cells[name] for name in present if row.cells[name] and (name != "id" or present == ["id"])), ""
        )
        if not text:
            raise row.error(f"no source in the column {present[0]!r}" if present else _no_column(row.cells, wanted))
        given: dict[str, Any] = {"projection": defaults.projection, "stereo": defaults.stereo}
        for column, value in row.cells.items():
            if column not in meanings:
                meanings[column] = next((name for name, form in _CLIP_COLUMNS.items() if form.fullmatch(column)), None)
            if value and (meaning := meanings[column]):
                given[meaning] = _seconds(row, column)
            elif value and column in ("projection", "stereo"):
                given[column] = plain_name(value)
        try:
            yield Entry(row.place, text, Hints(**given))
        except UsageError as error:
            raise row.error(str(error)) from None


def _no_column(columns: Iterable[str], wanted: tuple[str, ...]) -> str:
    found = redact(", ".join(columns))[:200]
    return (
        f"no column named {' or '.join(wanted[:2] + wanted[2:][-1:])} among {found}; name the right one with --column"
    )


def _record_row(place: str, record: Mapping[str, Any]) -> Row:
    return Row(
        place,
        {
            plain_name(name): "" if value is None or value != value else str(value).strip()
            for name, value in record.items()
        },
    )


def _parquet_rows(data: bytes, name: str, wanted: tuple[str, ...]) -> Iterator[Row]:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        names = file.schema_arrow.names
        if not set(wanted) & set(map(plain_name, names)):
            raise UsageError(f"{name}: {_no_column(names, wanted)}")
        forms = (*_CLIP_COLUMNS.values(), re.compile("|".join((*map(re.escape, wanted), "projection", "stereo"))))
        needed = [column for column in names if any(form.fullmatch(plain_name(column)) for form in forms)]
        records = (record for batch in file.iter_batches(columns=needed) for record in batch.to_pylist())
        yield from (_record_row(f"{name}, row {number}", record) for number, record in enumerate(records, start=1))
    except (pa.ArrowInvalid, OSError) as error:
        raise UsageError(f"{name} can't be read as Parquet: {first_line(error)}") from None


def _lines(text: str, name: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if line.strip(' \t\n,;"\u00a0\u200b\ufeff\x1a') and not line.lstrip().startswith("#"):
            yield f"{name}, line {number}", line.strip().strip("\u200b\ufeff")


def _json_rows(text: str, name: str, wanted: tuple[str, ...]) -> Iterator[Row]:
    for place, line in _lines(text, name):
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            raise UsageError(f"{place}: not JSON ({error.msg})") from None
        if not isinstance(record, dict | str):
            raise UsageError(f"{place}: each line must be one JSON object")
        yield _record_row(place, record if isinstance(record, dict) else {wanted[0]: record})


def _is_source(line: str) -> bool:
    """Such a line is no title, so a later one that happens to read `source` is no header."""
    line = line.strip(' "')
    return not line.startswith("#") and (is_web_address(line) or PurePosixPath(line).suffix.lower() in MEDIA_SUFFIXES)


def _plain_entries(text: str, name: str, defaults: Hints) -> Iterator[Entry]:
    for place, line in _lines(text, name):
        # A comment may follow a source, but "take #2.mp4" is a name.
        source = re.sub(r"\s+#(\s.*|[^.]*)$", "", line).rstrip(",;\t ")
        quoted = re.fullmatch(r"""(["'])(.*)\1""", source)
        yield Entry(place, quoted[2] if quoted else source, defaults, may_be_title=True)


def read_list(data: bytes, *, name: str, column: str | None, defaults: Hints) -> Iterator[Entry]:
    """A list's own projection and stereo outrank the defaults."""
    wanted, suffix = (plain_name(column),) if column else _SOURCE_COLUMNS, PurePosixPath(name).suffix.lower()
    if suffix == ".parquet":
        return _entries(_parquet_rows(data, name, wanted), wanted, defaults)
    text = to_text(data)
    if "\0" in text:
        raise UsageError(f"{name} is not a text file")
    if suffix in (".jsonl", ".ndjson"):
        return _entries(_json_rows(text, name, wanted), wanted, defaults)
    rows = delimited_rows(
        text, name=name, is_header=lambda columns: bool(set(wanted) & set(columns)), is_data=_is_source
    )
    if rows is not None:
        return _entries(rows, wanted, defaults)
    if column and suffix in (".csv", ".tsv"):
        raise UsageError(f"{name} has no column named {column!r}")
    return _plain_entries(text, name, defaults)
