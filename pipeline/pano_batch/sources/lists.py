"""Lists of sources: text, CSV, TSV, M3U, JSON, JSON Lines, Excel and Parquet."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pano_batch.delimited import Row, delimited_rows, plain_name, to_text
from pano_batch.errors import UsageError, first_line
from pano_batch.media.suffixes import MEDIA_SUFFIXES
from pano_batch.redaction import redact
from pano_batch.settings import Hints
from pano_batch.sources.clips import WHOLE, says_when, spans_in_row
from pano_batch.sources.identity import VIDEO_ID, Cells, is_web_address
from pano_batch.sources.spreadsheets import sheets_as_text

_JSON, _PLAYLISTS, _WORKBOOKS = (".json", ".jsonl", ".ndjson"), (".m3u", ".m3u8"), (".xlsx", ".xlsm")
_UNREAD_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_TEXTS = ("", ".txt", ".list", ".lst", ".csv", ".tsv")
LIST_SUFFIXES = frozenset({*_TEXTS, ".parquet", *_JSON, *_PLAYLISTS, *_WORKBOOKS, *_UNREAD_WORKBOOKS})
# In order of preference: beside a `url`, an `id` is only a row's number.
_SOURCE_NAMES = "url path video_url youtube_url link source file filename file_name urls video_id youtube_id id"
_SOURCE_COLUMNS = tuple(_SOURCE_NAMES.split())
_PARQUET_BATCH_ROWS = 1024
_LAYOUT_COLUMNS = ("projection", "stereo")
SHIPPED_CELLS = "pano_batch_cells"  # in the list that `submit` sends, where no name in it is taken for a hint
_PLAYLIST_TIME = re.compile(r"#EXTVLCOPT:(start|stop)-time=(.*)")


@dataclass(frozen=True, slots=True)
class Entry:
    place: str
    text: str
    hints: Hints
    may_be_title: bool = False  # in plain text, a line before the first source
    cells: Cells = ()


@dataclass(frozen=True, kw_only=True)
class _Reading:
    """What is the same for every row of a list."""

    wanted: tuple[str, ...]  # the columns that may hold the source
    defaults: Hints
    exists: Callable[[str], bool]  # whether a text is the name of a file or folder, from the list's own folder


def _other_cells(row: Row, source_column: str, *, has_clip: bool) -> Cells:
    """Those that mean nothing to us. A second column of one name is numbered."""
    cells, counts = [], Counter[str]()
    for heading, text in zip_longest(row.headings, row.texts[: len(row.headings)], fillvalue=""):
        name = plain_name(heading)
        counts[name] += 1
        if heading and name not in (source_column, *_LAYOUT_COLUMNS) and not (has_clip and says_when(name, text)):
            shown = heading if counts[name] == 1 else f"{heading}_{counts[name]}"
            cells.append((_storable(shown), _storable(redact(text) if "://" in text else text)))
    return tuple(cells)


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()  # JSON may hold half a character


def _entries(rows: Iterable[Row], reading: _Reading) -> Iterator[Entry]:
    wanted = reading.wanted
    for row in rows:
        present = [name for name in wanted if name in row.cells]
        # A row may have its `url` or its `path`, but a row's number is no stand-in for either.
        column = next((name for name in present if row.cells[name] and (name != "id" or present == ["id"])), None)
        if column is None:
            raise row.error(f"no source in the column {present[0]!r}" if present else _no_column(row.cells, wanted))
        layout: dict[str, Any] = {name: plain_name(row.cells[name]) for name in _LAYOUT_COLUMNS if row.cells.get(name)}
        try:
            for start_s, end_s in spans_in_row(row.cells):
                hints = replace(reading.defaults, start_s=start_s, end_s=end_s, **layout)
                cells = _other_cells(row, column, has_clip=(start_s, end_s) != WHOLE)
                yield Entry(row.place, row.cells[column], hints, cells=cells)
        except ValueError as error:
            raise row.error(str(error)) from None


def _no_column(columns: Iterable[str], wanted: tuple[str, ...]) -> str:
    found = redact(", ".join(columns))[:200]
    return (
        f"no column named {' or '.join(wanted[:2] + wanted[2:][-1:])} among {found}; name the right one with --column"
    )


def _cell(value: Any) -> str:
    if isinstance(value, bytes):
        return to_text(value).strip()
    return "" if value is None or value != value else str(value).strip()


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else _cell(value)


def _record_rows(records: Iterable[tuple[str, Mapping[str, Any]]]) -> Iterator[Row]:
    """Takes each record with its place. Empty ones are passed over, as blank lines are."""
    for place, record in records:
        cells = {plain_name(name): _cell(value) for name, value in record.items()}
        shown = record[SHIPPED_CELLS] if isinstance(record.get(SHIPPED_CELLS), dict) else record
        if any(cells.values()):
            yield Row(place, cells, list(shown), list(map(_text, shown.values())))


def _parquet_records(data: bytes, name: str, wanted: tuple[str, ...]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        plain = {column: plain_name(column) for column in file.schema_arrow.names}
        if not set(plain.values()) & set(wanted):
            raise UsageError(f"{name}: {_no_column(plain, wanted)}")
        # Bytes are mostly pictures, which would make every row of `sources` as large.
        kept = [one.name for one in file.schema_arrow if plain[one.name] in wanted or "binary" not in str(one.type)]
        batches = file.iter_batches(_PARQUET_BATCH_ROWS, columns=kept)
        records = (record for batch in batches for record in batch.to_pylist())
        yield from ((f"{name}, row {number}", record) for number, record in enumerate(records, start=1))
    except (pa.ArrowInvalid, OSError) as error:
        raise UsageError(f"{name} can't be read as Parquet: {first_line(error)}") from None


def _lines(text: str, name: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if line.strip(' \t\n,;"\u00a0\u200b\ufeff\x1a'):
            yield f"{name}, line {number}", line.strip().strip("\u200b\ufeff")


def _items_in(document: Any, wanted: tuple[str, ...]) -> list[Any]:
    """Of an array, of an object of columns as pandas writes one, or of an object that holds one array."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    arrays = {key: value for key, value in document.items() if isinstance(value, list)}
    if "entries" in arrays:  # yt-dlp's listing of a playlist, whose own id is no video's
        return arrays["entries"]
    if not (sources := [value for key, value in document.items() if plain_name(key) in wanted]):
        return next(iter(arrays.values())) if len(arrays) == 1 else [document]
    if not any(isinstance(value, list | dict) for value in sources):
        return [document]
    columns = arrays | {key: list(value.values()) for key, value in document.items() if isinstance(value, dict)}
    return [dict(zip(columns, values, strict=True)) for values in zip_longest(*columns.values())]


def _json_lines(text: str, name: str) -> Iterator[tuple[str, Any]]:
    for place, line in _lines(text, name):
        try:
            yield place, None if line.startswith("#") else json.loads(line)
        except json.JSONDecodeError as error:
            raise UsageError(f"{place}: not JSON ({error.msg})") from None


def _json_records(text: str, name: str, wanted: tuple[str, ...]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    items: Iterable[tuple[str, Any]]
    try:
        items = ((f"{name}, item {n}", item) for n, item in enumerate(_items_in(json.loads(text), wanted), start=1))
    except json.JSONDecodeError as error:
        if name.lower().endswith(".json") and error.msg != "Extra data":
            raise UsageError(f"{name}, line {error.lineno}: not JSON ({error.msg})") from None
        items = _json_lines(text, name)
    for place, item in items:
        if not isinstance(item, dict | str | None):
            raise UsageError(f"{place}: each source must be a JSON object or string")
        yield place, item if isinstance(item, dict) else {wanted[0]: item}


def _is_source(line: str) -> bool:
    """Such a line is no title, so a later one that happens to read `source` is no header."""
    line = line.strip(' "')
    return not line.startswith("#") and (is_web_address(line) or PurePosixPath(line).suffix.lower() in MEDIA_SUFFIXES)


def _is_comment(cells: list[str], reading: _Reading) -> bool:
    """Of a row that begins with `#`, as does a title such as `#shorts`, or a file named `#1 trip.mp4`."""
    first, *others = cells
    if (re.match(r"#\d", first) and _is_source(first[1:])) or reading.exists(first):
        return False
    if re.match(r"# \D", first) or _is_source(first[1:]):  # a remark, or a row that is switched off
        return True
    return not any(_is_source(cell) or VIDEO_ID.fullmatch(cell) or reading.exists(cell) for cell in others)


def _plain_entries(text: str, name: str, reading: _Reading) -> Iterator[Entry]:
    for place, line in _lines(text, name):
        if line.startswith("#") and _is_comment([line], reading):
            continue
        # A comment may follow a source, but "take #2.mp4" is a name.
        source = re.sub(r"\s+#(\s.*|[^.]*)$", "", line)
        source = line if source != line and reading.exists(line) else source.rstrip(",;\t ")
        quoted = re.fullmatch(r"""(["'])(.*)\1""", source)
        yield Entry(place, quoted[2] if quoted else source, reading.defaults, may_be_title=True)


def _playlist_rows(text: str, name: str, reading: _Reading) -> Iterator[Row]:
    if "#EXT-X-" in text:
        raise UsageError(f"{name} is an HLS stream, not a list of videos: give its URL, or join it into one file")
    times: dict[str, str] = {}
    for place, line in _lines(text, name):
        if time := _PLAYLIST_TIME.fullmatch(line):
            times[time[1]] = time[2]
        elif not (line.startswith("#") and _is_comment([line], reading)):
            yield Row(place, {reading.wanted[0]: line, **times})
            times = {}


def _table_rows(text: str, name: str, reading: _Reading) -> Iterator[Row] | None:
    """None if it has no header."""
    return delimited_rows(
        text,
        name=name,
        is_header=lambda columns: bool(set(reading.wanted) & set(columns)),
        is_data=_is_source,
        is_comment=partial(_is_comment, reading=reading),
    )


def _workbook_entries(data: bytes, name: str, reading: _Reading) -> Iterator[Entry]:
    sheets = sheets_as_text(data, name=name)
    for title, text in sheets.items():
        place = f"{name}, sheet {title!r}"
        if (rows := _table_rows(text, place, reading)) is not None:
            yield from _entries(rows, reading)
        elif len(sheets) == 1 or any(map(_is_source, re.split(r"[\t\r\n]", text))):  # else it holds only notes
            yield from _plain_entries(text, place, reading)


def read_list(
    data: bytes, *, name: str, column: str | None, defaults: Hints, exists: Callable[[str], bool]
) -> Iterator[Entry]:
    """A list's own projection and stereo outrank the defaults."""
    wanted, suffix = (plain_name(column),) if column else _SOURCE_COLUMNS, PurePosixPath(name).suffix.lower()
    reading = _Reading(wanted=wanted, defaults=defaults, exists=exists)
    if suffix in _UNREAD_WORKBOOKS:
        raise UsageError(f"{name} is a spreadsheet that pano-batch doesn't read: save it as .xlsx or .csv")
    if suffix in _WORKBOOKS:
        return _workbook_entries(data, name, reading)
    if suffix == ".parquet":
        return _entries(_record_rows(_parquet_records(data, name, wanted)), reading)
    text = to_text(data)
    if "\0" in text:
        raise UsageError(f"{name} is not a text file")
    if suffix in _JSON:
        return _entries(_record_rows(_json_records(text, name, wanted)), reading)
    rows = _playlist_rows(text, name, reading) if suffix in _PLAYLISTS else _table_rows(text, name, reading)
    if rows is not None:
        return _entries(rows, reading)
    if column and suffix in (".csv", ".tsv"):
        raise UsageError(f"{name} has no column named {column!r}")
    return _plain_entries(text, name, reading)
