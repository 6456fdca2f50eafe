"""What a command asks for. Of the settings, it holds only those that were given: the dataset has the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pano_batch.limits import Bounds, Limits, Pace
from pano_batch.saliency.models import ModelChoice
from pano_batch.settings import Reel
from pano_batch.sources.access import Access
from pano_batch.sources.identity import Source
from pano_batch.store.choosing import Choice


@dataclass(frozen=True, kw_only=True)
class FetchPlan:
    """How sources are reached."""

    limits: Limits = field(default_factory=Limits)
    pace: Pace = field(default_factory=Pace)
    access: Access = field(default_factory=Access)


@dataclass(frozen=True, kw_only=True)
class IngestPlan:
    sources: list[Source]
    lists: Sequence[str] = ()  # and folders, among the arguments that named them
    sampling: Mapping[str, Any] = field(default_factory=dict)  # fields of `Sampling`
    bounds: Bounds = field(default_factory=Bounds)
    redo: bool = False
    retry_failed: bool = False
    limit: int | None = None


@dataclass(frozen=True, kw_only=True)
class SummaryPlan:
    selection: Mapping[str, Any] = field(default_factory=dict)  # fields of `Selection`
    model: ModelChoice | None = None
    timeout_s: float = Limits.timeout_s
    overwrite: bool = False
    retry_failed: bool = False
    discard_frames: bool = False
    limit: int | None = None


@dataclass(frozen=True, kw_only=True)
class ReelPlan:
    reel: Reel | None = None  # None for the default one, in the shape of the crops if they have one
    output_folder: str | None = None
    choice: Choice | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    fetch: FetchPlan = field(default_factory=FetchPlan)
    ingest: IngestPlan | None = None
    summary: SummaryPlan | None = None
    reels: ReelPlan | None = None
    to_embed: Sequence[str] = ()  # source ids
