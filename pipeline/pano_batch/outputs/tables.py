"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from pano_batch.outputs.owned import OwnedFolder

CSV_ENCODING = "utf-8-sig"  # without the mark, Excel takes it for the local code page


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_risky = isinstance(value, str) and re.match(r"(?!-[\d.]+$)([\t\r]|\s*[=+\-@＝＋－＠])", value)  # noqa: RUF001
    return f"'{value}" if is_risky else value


class Table:
    """A CSV file, which is written after the pictures that it lists."""

    def __init__(self, output: OwnedFolder, name: str, headings: Iterable[str]):
        output.claim(name)
        self._output, self._name = output, name
        self._text = io.TextIOWrapper(io.BytesIO(), encoding=CSV_ENCODING, newline="")
        self._writer = csv.writer(self._text, quoting=csv.QUOTE_NONNUMERIC)
        self.add(headings)

    def add(self, cells: Iterable[Any]) -> None:
        self._writer.writerow(map(_as_text, cells))

    def close(self) -> None:
        self._output.flush()
        self._output.write(self._name, self._text.detach().getbuffer())
