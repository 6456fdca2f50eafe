"""How much a command may use: of one source, of a site and of the machines. None of it changes a result."""

import os
from dataclasses import dataclass

from pano_batch.checks import check_range
from pano_batch.errors import OutOfBoundsError, SourceError, UsageError

LONGEST_SIDE_PX = 65_535


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What one source may cost."""

    megapixels: float = 300.0  # a frame; 16K video has 134
    download_gb: float = 50.0
    timeout_s: float = 4 * 3600.0

    def __post_init__(self) -> None:
        check_range("--max-megapixels", self.megapixels, 0.01)
        check_range("--max-download-gb", self.download_gb, 1e-6)
        check_range("--timeout", self.timeout_s, 1)

    def check_frame(self, width: int, height: int) -> None:
        if width * height > self.megapixels * 1e6 or max(width, height) > LONGEST_SIDE_PX:
            raise SourceError(
                f"a frame of {width}×{height} is over the limit of {self.megapixels:g} megapixels (--max-megapixels) "
                f"or {LONGEST_SIDE_PX} pixels a side"
            )

    def check_download(self, size_bytes: float) -> None:
        if size_bytes > self.download_gb * 1e9:
            raise SourceError(f"the download is over the limit of {self.download_gb:g} GB (--max-download-gb)")


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """Which videos are wanted. What isn't known of one doesn't count against it."""

    min_views: int = 0
    min_duration_s: float = 0
    max_duration_s: float | None = None

    def __post_init__(self) -> None:
        check_range("--min-views", self.min_views, 0)
        check_range("--min-duration", self.min_duration_s, 0)
        if self.max_duration_s is not None:
            check_range("--max-duration", self.max_duration_s, self.min_duration_s)

    def why_not(self, *, view_count: int | None, duration_s: float | None) -> str | None:
        if view_count is not None and view_count < self.min_views:
            return f"it has fewer than {self.min_views:,} views (--min-views)"
        if duration_s and duration_s < self.min_duration_s:
            return f"it is shorter than {self.min_duration_s:g} s (--min-duration)"
        if duration_s and self.max_duration_s is not None and duration_s > self.max_duration_s:
            return f"it is longer than {self.max_duration_s:g} s (--max-duration)"
        return None

    def check(self, *, view_count: int | None = None, duration_s: float | None) -> None:
        if reason := self.why_not(view_count=view_count, duration_s=duration_s):
            raise OutOfBoundsError(reason)


@dataclass(frozen=True, kw_only=True)
class Pace:
    """How hard each site is pressed, by the whole cluster together."""

    per_hour: float | None = None  # None suits the site
    at_once: int = 4

    def __post_init__(self) -> None:
        check_range("--downloads-per-hour", 1 if self.per_hour is None else self.per_hour, 1)
        check_range("--downloads-at-once", self.at_once, 1)


@dataclass(frozen=True, kw_only=True)
class Resources:
    address: str | None = None  # None starts Ray on this machine
    cpus: int | None = None  # None takes all
    gpus: int | None = None
    actors_per_gpu: int = 1

    def __post_init__(self) -> None:
        address = os.environ.get("RAY_ADDRESS", "") if self.address == "auto" else self.address or ""
        if address.startswith("ray://"):  # it has no streaming generators
            raise UsageError("Ray Client (ray://) can't run this job: use `pano-batch submit`, or run it on a node")
        check_range("--cpus", 1 if self.cpus is None else self.cpus, 1)
        check_range("--gpus", self.gpus or 0, 0)
        check_range("--actors-per-gpu", self.actors_per_gpu, 1, 16)
