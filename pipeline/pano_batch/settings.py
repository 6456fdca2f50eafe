"""The settings that decide a dataset's contents. They are recorded in it, and checked when they are made."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from pano_batch.errors import SourceError, UsageError

Method = Literal["default", "paper"]
Crops = Literal["all", "highlights"]
Augmentation = Literal["none", "yaw", "full"]
Projection = Literal["equirectangular", "eac", "cubemap", "partial", "dual_fisheye", "flat"]
GivenProjection = Literal[Projection, "vr180"]
Stereo = Literal["mono", "top_bottom", "side_by_side"]
Architecture = Literal["default", "unet", "small_unet"]

LONGEST_SIDE_PX = 65_535
BATCH_FRAMES = 32  # what a saliency actor is given at a time


OPTION_NAMES = {
    "every_s": "--every",
    "exact_times": "--exact-times",
    "max_width_px": "--max-width",
    "method": "--method",
    "rois": "--rois",
    "balance": "--balance",
    "max_fov_deg": "--max-fov",
    "aspect": "--aspect",
    "crop_size_px": "--crop-size",
    "highlights": "--highlights",
    "crops": "--crops",
    "model_fingerprint": "--model",
}


def check_range(option: str, value: float, low: float, high: float = math.inf) -> None:
    if not (low <= value <= high and math.isfinite(value)):
        wanted = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise UsageError(f"{option} must be {wanted}, not {value:g}")


def check_choice(option: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise UsageError(f"{option} must be one of {', '.join(get_args(choices))}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Which frames `ingest` keeps, and how large."""

    every_s: float = 5.0
    exact_times: bool = False
    max_width_px: int = 3840

    def __post_init__(self) -> None:
        check_range("--every", self.every_s, 0.001)
        check_range("--max-width", self.max_width_px, 256, 16384)


@dataclass(frozen=True, kw_only=True, slots=True)
class Hints:
    """What the user says of one source."""

    projection: GivenProjection | None = None
    stereo: Stereo | None = None
    start_s: float | None = None
    end_s: float | None = None

    def __post_init__(self) -> None:
        if self.projection is not None:
            check_choice("projection", self.projection, GivenProjection)
        if self.stereo is not None:
            check_choice("stereo", self.stereo, Stereo)
        check_range("a clip's start", self.start_s or 0, 0)
        if self.end_s is not None and self.end_s <= (self.start_s or 0):
            raise UsageError(
                f"the clip ends at {self.end_s:g} s, which is not after its start, {self.start_s or 0:g} s"
            )


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which regions `summarize` picks, and what it keeps of them."""

    method: Method = "default"
    rois: int = 5
    balance: float = 0.03
    max_fov_deg: float = 65.0
    aspect: float | None = None  # width over height of every view; None lets each have its own
    crop_size_px: int = 512  # a crop's longer side
    highlights: int = 12
    crops: Crops = "all"

    def __post_init__(self) -> None:
        check_choice("--method", self.method, Method)
        check_choice("--crops", self.crops, Crops)
        check_range("--rois", self.rois, 1, 100)
        check_range("--balance", self.balance, 0, 1)
        check_range("--max-fov", self.max_fov_deg, 10, 120)
        check_range("--crop-size", self.crop_size_px, 16, 4096)
        check_range("--highlights", self.highlights, 1, 1000)
        if self.aspect is not None:
            check_range("--aspect", self.aspect, 0.25, 4)
            if self.method == "paper":
                raise UsageError("--aspect doesn't go with --method paper, whose views have the shapes of their boxes")


@dataclass(frozen=True, kw_only=True)
class Training:
    architecture: Architecture = "default"
    augmentation: Augmentation = "full"
    epochs: int = 30
    batch_size: int = 4
    learning_rate: float | None = None  # None suits the architecture
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("--architecture", self.architecture, Architecture)
        check_choice("--augmentation", self.augmentation, Augmentation)
        check_range("--epochs", self.epochs, 1)
        check_range("--batch-size", self.batch_size, 1)
        check_range("--learning-rate", 1 if self.learning_rate is None else self.learning_rate, 1e-9, 1)
        check_range("--seed", self.seed, 0)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What one source may cost. They don't change results, so the dataset doesn't record them."""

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
        check_range("--cpus", 1 if self.cpus is None else self.cpus, 1)
        check_range("--gpus", self.gpus or 0, 0)
        check_range("--actors-per-gpu", self.actors_per_gpu, 1, 16)


@dataclass(frozen=True, kw_only=True)
class Dwelling:
    """Which samples of a gaze track count, and how widely."""

    max_speed_deg_s: float = 20.0
    skip_s: float = 1.0  # viewers start wherever they were placed
    sigma_deg: float = 5.0

    def __post_init__(self) -> None:
        check_range("--max-speed", self.max_speed_deg_s, 0)
        check_range("--skip", self.skip_s, 0)
        check_range("--sigma", self.sigma_deg, 0.5, 90)
