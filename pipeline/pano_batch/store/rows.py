"""A row of `sources`, with its record of what made that source's frames and results."""

import datetime
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import lru_cache
from typing import Any, Literal, Self, TypedDict

from pano_batch.errors import Setback
from pano_batch.settings import METHOD_VERSION, GivenProjection, Sampling, Selection, Stereo

Status = Literal["ingested", "summarized", "replacing", Setback]
Step = Literal["bounds", "download", "layout", "decode", "summarize"]
UNCLAIMED = "unclaimed"  # the alias of a URL's row of format 1, until a command names its source


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that decides a source's results, given its frames. Equal recipes give equal results."""

    selection: Selection
    model: str = field(compare=False)  # as it was named; the fingerprint says what it is
    model_fingerprint: str
    backbone: str | None = None  # REPOSITORY@REVISION on the hub
    method_version: int = METHOD_VERSION

    def to_dict(self) -> dict[str, Any]:
        flat = asdict(self)
        return {**flat.pop("selection"), **flat}

    @classmethod
    def from_dict(cls, flat: Mapping[str, Any]) -> Self:
        own = {one.name for one in fields(cls)}
        selection = Selection(**{name: value for name, value in flat.items() if name not in own})
        return cls(selection=selection, **{name: value for name, value in flat.items() if name in own})


@dataclass(frozen=True, kw_only=True)
class Handover:
    """What must still happen for a source's files to agree with its row."""

    tables: tuple[str, ...] = ()  # whose drafts replace their files
    old_frame_count: int = 0  # files of that many frames may be left to delete


class Facts(TypedDict, total=False):
    """What ingest learns of a source: values for its row."""

    kind: Literal["video", "photo"]
    projection: str | None
    stereo: str | None
    layout_decided_by: str
    width_px: int
    height_px: int
    duration_s: float | None
    title: str | None
    channel: str | None
    license: str | None
    upload_date: datetime.date
    view_count: int | None
    like_count: int | None
    taken_at: str | None
    fps: float | None
    has_audio: bool
    brightness: float | None
    is_still: bool | None
    motion: float | None
    camera_moves: bool | None
    content_key: str
    frame_count: int
    left_out: str | None
    clip_start_s: float | None
    clip_end_s: float | None


@dataclass(frozen=True, slots=True)
class SourceRow:
    """`schemas.py` describes the fields, in this order. Only `lifecycle.py` changes them."""

    source_id: str
    source: str
    status: Status = "pending"
    reason: str | None = None
    stage: Step | None = None
    kind: Literal["video", "photo"] | None = None
    projection: str | None = None
    stereo: str | None = None
    layout_decided_by: str | None = None
    width_px: int | None = None
    height_px: int | None = None
    duration_s: float | None = None
    clip_start_s: float | None = None
    clip_end_s: float | None = None
    title: str | None = None
    channel: str | None = None
    license: str | None = None
    upload_date: datetime.date | None = None
    view_count: int | None = None
    like_count: int | None = None
    taken_at: str | None = None
    fps: float | None = None
    has_audio: bool | None = None
    brightness: float | None = None
    is_still: bool | None = None
    motion: float | None = None
    camera_moves: bool | None = None
    duplicate_of: str | None = None
    extra: Mapping[str, str] | None = field(default=None, hash=False)
    frame_count: int = 0
    left_out: str | None = None
    frames_discarded: bool = False
    file_version: str | None = None
    content_key: str | None = None
    given_projection: GivenProjection | None = None
    given_stereo: Stereo | None = None
    ingested_with: Sampling | None = None
    summarized_with: Recipe | None = None
    damaged_file: str | None = None
    page_item: str | None = None
    store_options: str | None = None
    alias: str | None = None
    draft: SourceRow | None = None
    handover: Handover | None = None

    @property
    def has_results(self) -> bool:
        return self.summarized_with is not None

    @property
    def has_damaged_frames(self) -> bool:
        return self.damaged_file is not None and self.damaged_file.startswith("frames/")

    @property
    def has_frames(self) -> bool:
        """Whether results can be made from the dataset alone."""
        return self.ingested_with is not None and not self.frames_discarded and not self.has_damaged_frames

    @property
    def attempt(self) -> SourceRow:
        """The latest try at ingesting it."""
        return self.draft or self

    @property
    def has_drafted_frames(self) -> bool:
        return self.draft is not None and self.draft.has_frames

    @property
    def basis(self) -> SourceRow:
        """The row of the frames that its next results will be made from."""
        return self.attempt if self.has_drafted_frames else self


FIELDS = tuple(one.name for one in fields(SourceRow))


def _dump_draft(row: SourceRow) -> dict[str, Any]:
    cells = {name: to_cell(name, getattr(row, name)) for name in FIELDS}
    return {name: str(cell) if name == "upload_date" else cell for name, cell in cells.items() if cell is not None}


def _load_draft(cells: dict[str, Any]) -> SourceRow:
    if "upload_date" in cells:
        cells["upload_date"] = datetime.date.fromisoformat(cells["upload_date"])
    values: dict[str, Any] = {name: from_json(name, cells.pop(name)) for name in cells.keys() & JSON_FIELDS.keys()}
    return SourceRow(**cells, **values)


# These are JSON text in the table, so that a new setting doesn't change its schema. Each has a way there and back.
JSON_FIELDS: dict[str, tuple[Callable[[Any], dict[str, Any]], Callable[[dict[str, Any]], object]]] = {
    "extra": (dict, dict),
    "ingested_with": (asdict, lambda flat: Sampling(**flat)),
    "summarized_with": (Recipe.to_dict, Recipe.from_dict),
    "draft": (_dump_draft, _load_draft),
    "handover": (asdict, lambda flat: Handover(tables=tuple(flat.pop("tables")), **flat)),
}


def to_cell(name: str, value: object) -> object:
    return json.dumps(JSON_FIELDS[name][0](value)) if value is not None and name in JSON_FIELDS else value


def cells_of(name: str, rows: Iterable[SourceRow]) -> list[object]:
    """One column, as the table has it."""
    values = [getattr(row, name) for row in rows]
    if name not in JSON_FIELDS:
        return values
    cells = {key: to_cell(name, value) for key, value in {id(value): value for value in values}.items()}  # each once
    return [cells[id(value)] for value in values]


@lru_cache(maxsize=64)  # most rows share their settings, and so one object
def from_json(name: str, text: str) -> object:
    return JSON_FIELDS[name][1](json.loads(text))
