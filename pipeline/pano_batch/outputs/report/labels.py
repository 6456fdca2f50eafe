"""What the report says of a source, in plain words and with nothing of the machine that made it."""

import posixpath
import re
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

from pano_batch.outputs.names import shared_names
from pano_batch.outputs.sheets import clock
from pano_batch.store.reading import Dataset
from pano_batch.store.rows import SourceRow

_LAYOUTS = {
    "eac": "YouTube’s cube layout",
    "cubemap": "cube layout",
    "partial": "part of a sphere",
    "top_bottom": "3D",
    "side_by_side": "3D",
}
_FOLDERS_OF_A_PATH = re.compile(r"""(?<![^\s'"(])/(?:[^/\s'"]+/)+""")


@dataclass(frozen=True, kw_only=True)
class Label:
    title: str
    name: str  # a URL, or the end of a path
    facts: list[str]
    notes: list[str]  # why it, or a part of it, is missing


def _title(row: SourceRow, name: str) -> str:
    if not (row.clip_start_s or row.clip_end_s):
        return row.title or name
    return f"{row.title or name} ({clock(row.clip_start_s or 0)}–{clock(row.clip_end_s) if row.clip_end_s else 'end'})"


def own_part_of(name: str) -> str:
    """For a search, in which the start of a URL would match every video of its site."""
    if "://" not in name:
        return name
    parts = urlsplit(name)
    return parse_qs(parts.query).get("v", [unquote(posixpath.basename(parts.path.rstrip("/")))])[0]


class Labels:
    def __init__(self, dataset: Dataset):
        self._folder, self._names = str(dataset.folder), shared_names(dataset.sources)
        self._titles = {row.source_id: _title(row, self._names[row.source_id]) for row in dataset.sources}

    def without_paths(self, row: SourceRow, message: str) -> str:
        """The folders that we know go first, since they may have spaces in them."""
        if row.source.startswith("/"):
            message = message.replace(row.source, self._names[row.source_id])
        return _FOLDERS_OF_A_PATH.sub("", message.replace(self._folder, "DATASET"))

    def _facts(self, row: SourceRow) -> list[str]:
        facts = ["photo" if row.kind == "photo" else row.duration_s and clock(row.duration_s), row.channel]
        if row.frame_count:  # else its reason says what it is
            facts += [_LAYOUTS.get(row.projection or ""), _LAYOUTS.get(row.stereo or "")]
        if row.is_still:
            facts.append("one still picture")
        if row.duplicate_of:
            facts.append(f"duplicate of {self._titles.get(row.duplicate_of, 'a source that is not in this report')}")
        return [fact for fact in facts if fact]

    def of(self, row: SourceRow) -> Label:
        notes = [self.without_paths(row, note) for note in (row.reason, row.left_out) if note]
        if row.status == "ingested":
            notes.append("it has no pictures until `pano-batch summarize` has run")
        return Label(
            title=self._titles[row.source_id], name=self._names[row.source_id], facts=self._facts(row), notes=notes
        )
