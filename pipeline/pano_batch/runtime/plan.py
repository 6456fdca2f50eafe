"""What a command asks for."""

from dataclasses import dataclass

from pano_batch.limits import Limits, Pace
from pano_batch.saliency.models import ModelChoice
from pano_batch.settings import Sampling, Selection
from pano_batch.sources.access import Access
from pano_batch.sources.identity import Source
from pano_batch.stages.planning import Retry


@dataclass(frozen=True, kw_only=True)
class IngestPlan:
    sources: list[Source]
    sampling: Sampling
    limits: Limits
    pace: Pace
    access: Access
    retry: Retry
    limit: int | None


@dataclass(frozen=True, kw_only=True)
class SummaryPlan:
    selection: Selection
    model: ModelChoice
    retry: Retry
    timeout_s: float
    overwrite: bool
    discard_frames: bool
    limit: int | None
