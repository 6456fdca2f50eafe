"""Delimited text as people save it: any usual encoding or separator, with titles, comments and blank rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from pano_batch.errors import UsageError

_HEADER_SEARCH_LINES = 50
_SHOWN_HEADER = 300  # characters


@dataclass(frozen=True)
class Row:
    place: str  # such as "list.csv, line 7"
    cells: dict[str, str]  # by plain column name
    headings: Sequence[str] = ()  # as the user wrote them
    texts: Sequence[str] = ()  # under those

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self.place}: {problem}")

    def label(self, column: str) -> str:
        """`Anna` and `anna.` are one name."""
        return plain_name(unicodedata.normalize("NFKC", self.cells.get(column, "")))

    def number(self, column: str) -> float:
        text = self.cells.get(column, "")
        try:
            value = float(text.replace(",", ".").replace("−", "-").removesuffix("°"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is {text!r}, not a number")
        return value


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """`Start Time (s)` and `start_time_s` are one column."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def to_text(data: bytes) -> str:
    import ftfy  # slow to import, and no worker needs it

    return ftfy.guess_bytes(data)[0].removeprefix("\ufeff")


def _separator(line: str) -> str:
    try:
        return csv.Sniffer().sniff(line, delimiters=",;\t|").delimiter
    except csv.Error:
        return ""  # one column


def delimited_rows(
    text: str,
    *,
    name: str,
    is_header: Callable[[list[str]], bool],
    is_data: Callable[[str], bool] = lambda _: False,
    is_comment: Callable[[list[str]], bool] = lambda _: True,
) -> Iterator[Row] | None:
    """The rows below the first line that `is_header` accepts. None if there is none, or if data comes first.

    `is_comment` is asked about the cells of each row that begins with `#`.
    """
    lines = io.StringIO(text, newline=None)
    for number, line in enumerate(islice(lines, _HEADER_SEARCH_LINES), start=1):
        line = line[:10_000].strip("\n")
        if is_data(line):
            break
        separator = _separator(line) or "\x1f"
        headings = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
        if is_header(list(map(plain_name, headings))) and not line.startswith("# "):
            return _rows(lines, headings, separator, is_comment, name=name, header_line=number)
    return None


def _rows(
    lines: io.StringIO,
    headings: list[str],
    separator: str,
    is_comment: Callable[[list[str]], bool],
    *,
    name: str,
    header_line: int,
) -> Iterator[Row]:
    columns = list(map(plain_name, headings))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        place = f"{name}, line {header_line + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise UsageError(f"{place}: {error}; is a quotation mark unmatched?") from None
        repeats_header = cells and plain_name(cells[0]) == columns[0] and list(map(plain_name, cells)) == columns
        if not any(cells) or repeats_header or (re.match(r"#(?!NAME\?|\d)", cells[0]) and is_comment(cells)):
            continue
        if any(cells[len(columns) :]):
            raise UsageError(
                f"{place}: {len(cells)} cells under {len(columns)} headings; quote any that hold {separator!r}"
            )
        yield Row(place, dict(zip(columns, cells, strict=False)), headings, cells)


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows of a local file that must have these columns."""
    try:
        text = to_text(path.read_bytes())
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    passed: list[list[str]] = []

    def is_header(names: list[str]) -> bool:
        passed.append(names)
        return set(columns) <= set(names)

    found = delimited_rows(text, name=str(path), is_header=is_header)
    if found is None and text.strip():
        likeliest = max(passed, key=lambda names: (len(set(columns) & set(names)), len(names)))
        missing = ", ".join(column for column in columns if column not in likeliest)
        raise UsageError(f"{path} has no column {missing}. Its columns are {', '.join(likeliest)[:_SHOWN_HEADER]}")
    if not (rows := list(found or [])):
        raise UsageError(f"{path} is empty, or has no rows under a header with {', '.join(columns)}")
    return rows
