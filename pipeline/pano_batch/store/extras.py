"""The user's own columns, which each row holds as text, as typed columns of a table."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from pano_batch.delimited import plain_name
from pano_batch.store.rows import SourceRow
from pano_batch.store.schemas import COLUMNS, EXPORT_COLUMNS

_OUR_NAMES = {"file_name", "image", *COLUMNS["sources"], *COLUMNS["rois"], *COLUMNS["summaries"], *EXPORT_COLUMNS}
# A leading zero, or more digits than a number holds, marks an identifier.
_KINDS = (
    (re.compile(r"(?i)true|false"), pa.bool_()),
    (re.compile(r"-?(0|[1-9]\d{0,17})", re.ASCII), pa.int64()),
    (re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+([eE][-+]?\d\d?)?|[eE][-+]\d\d?)?", re.ASCII), pa.float64()),
)


def extra_texts(rows: Sequence[SourceRow]) -> dict[str, list[str | None]]:
    """By name, a value for each row. Lists that spell a heading differently share a column."""
    names: dict[str, str] = {}  # by plain name
    columns: dict[str, list[str | None]] = {}
    for place, row in enumerate(rows):
        for heading, text in (row.extra or {}).items():
            if (plain := plain_name(heading) or heading) not in names:
                name = heading
                while name.lower() in _OUR_NAMES or name.lower() in map(str.lower, columns):
                    name = f"list_{name}"
                names[plain], columns[name] = name, [None] * len(rows)
            columns[names[plain]][place] = text
    return columns


def typed(texts: Sequence[str | None]) -> Any:
    """An Arrow array: of truth values or numbers if all are such, and otherwise of text."""
    distinct = {text for text in texts if text is not None}
    kind = next((kind for form, kind in _KINDS if all(map(form.fullmatch, distinct))), pa.string())
    return pa.array(texts, pa.string()).cast(kind)
