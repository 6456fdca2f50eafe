"""What the driver and the stages send each other. It imports no stage, so the driver loads none of their libraries."""

from dataclasses import dataclass, field
from typing import Any

from pano_batch.limits import Limits
from pano_batch.settings import Sampling, Selection
from pano_batch.sources.access import Access
from pano_batch.sources.failures import Trouble
from pano_batch.sources.identity import Source
from pano_batch.store.catalog import SourceRow
from pano_batch.store.folder import Folder
from pano_batch.store.parts import CHUNK_FRAMES

NO_SUCH_FILE = "there is no such file"


@dataclass(frozen=True, kw_only=True)
class IngestOrder:
    folder: Folder
    sampling: Sampling
    limits: Limits
    access: Access


@dataclass(frozen=True, kw_only=True)
class Ingested:
    row: SourceRow
    seconds: dict[str, float] = field(default_factory=dict)
    trouble: Trouble | None = None
    children: list[Source] | None = None  # of a playlist, which gives way to them


@dataclass(frozen=True, kw_only=True)
class SummaryOrder:
    folder: Folder
    selection: Selection


@dataclass(frozen=True, slots=True)
class Chunk:
    source_id: str
    number: int
    frame_count: int


def chunks_of(row: SourceRow) -> list[Chunk]:
    firsts = range(0, row.frame_count, CHUNK_FRAMES)
    return [Chunk(row.source_id, first // CHUNK_FRAMES, min(CHUNK_FRAMES, row.frame_count - first)) for first in firsts]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    value: Any
    seconds: dict[str, float]
