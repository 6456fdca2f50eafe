"""An Excel workbook as the text that each of its sheets shows."""

import csv
import datetime
import io
import warnings
from typing import Any
from zipfile import BadZipFile

from pano_batch.errors import UsageError, first_line


def _shown(cell: Any) -> object:
    """Excel takes a typed `1:30` for an hour and a half, but shows it as typed, and so would save it in a CSV."""
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if not isinstance(value, datetime.timedelta):
        return value
    minutes, seconds = divmod(value.total_seconds(), 60)
    if "s" not in cell.number_format.lower():
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
    return f"{minutes:.0f}:{seconds:06.3f}"


def sheets_as_text(data: bytes, *, name: str) -> dict[str, str]:
    """Tab-separated, by the sheet's title."""
    import openpyxl

    texts = {}
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, of which nothing is needed
            for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs state a wrong size, and rows past it would be left out
                text = io.StringIO()
                csv.writer(text, delimiter="\t").writerows(map(_shown, row) for row in sheet.iter_rows())
                texts[sheet.title] = text.getvalue()
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise UsageError(f"{name} can't be read as an Excel workbook: {first_line(error)}") from None
    return texts
