"""The settings that decide a dataset's contents. They are recorded in it, and checked when they are made."""

import re
from dataclasses import dataclass
from typing import Literal, cast

from pano_batch.checks import check_choice, check_count, check_range
from pano_batch.errors import UsageError

Method = Literal["default", "paper"]
Crops = Literal["all", "highlights"]
Projection = Literal["equirectangular", "eac", "cubemap", "partial", "dual_fisheye", "flat"]
GivenProjection = Literal[Projection, "vr180"]
ReelKind = Literal["reel", "whole", "clips"]
Stereo = Literal["mono", "top_bottom", "side_by_side"]

# Raise it whenever the same frames and settings come to give other results, as they do with new shipped weights.
METHOD_VERSION = 2
FIRST_METHOD_VERSION = 1  # of all results in format 1, which recorded none
REEL_VERSION = 1  # likewise, for reels

WIDEST_PANORAMA_PX = 16384
NORMAL_FOV_DEG = 65.0
NEAR_FOV_DEG = 110.0  # a pinhole view that is wider stretches its corners too far

_OPTION_NAMES = {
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
    "model": "--model",
}


def parse_aspect(text: str) -> float | None:
    """Width over height; None for `free`."""
    if text.strip().lower() == "free":
        return None
    sides = re.fullmatch(r"(\d+(?:\.\d+)?)(?:[:/x](\d+(?:\.\d+)?))?", text.strip())
    if not sides or not float(sides[2] or 1):
        raise UsageError(f"--aspect must be like 16:9 or 1.5, or free, not {text!r}")
    return float(sides[1]) / float(sides[2] or 1)


def as_option(name: str, value: object) -> str:
    """A setting in a message, as a user would type it."""
    if value is None:
        value = {"aspect": "free", "max_fov_deg": "auto"}.get(name, "unknown")
    shown = f"{value:g}" if isinstance(value, float) else value
    return f"{_OPTION_NAMES.get(name, name.replace('_', ' '))} {shown}"


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Which frames `ingest` keeps, and how large."""

    every_s: float = 5.0
    exact_times: bool = False
    max_width_px: int = 3840

    def __post_init__(self) -> None:
        check_range("--every", self.every_s, 0.001)
        check_range("--max-width", self.max_width_px, 256, WIDEST_PANORAMA_PX)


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
    """Which regions `summarize` or `analyze` picks, and what it keeps of them.

    Each field is the option of that name, as `pano-batch summarize --help` describes it. `aspect` may be a number, or
    text such as "16:9". Raises `PanoError` for a value that is out of range.
    """

    method: Method = "default"
    rois: int = 5
    balance: float = 0.03
    max_fov_deg: float | None = None  # None allows a normal view, and a wider one round a near subject
    aspect: float | None = None  # width over height of every view; None lets each have its own
    crop_size_px: int = 512  # a crop's longer side
    highlights: int = 12
    crops: Crops = "all"

    def __post_init__(self) -> None:
        if isinstance(aspect := cast(object, self.aspect), str):
            object.__setattr__(self, "aspect", parse_aspect(aspect))
        check_choice("--method", self.method, Method)
        check_choice("--crops", self.crops, Crops)
        check_count("--rois", self.rois, 1, 100)
        check_range("--balance", self.balance, 0, 1)
        check_range("--max-fov", NORMAL_FOV_DEG if self.max_fov_deg is None else self.max_fov_deg, 10, 120)
        check_count("--crop-size", self.crop_size_px, 16, 4096)
        check_count("--highlights", self.highlights, 1, 1000)
        if self.aspect is not None:
            check_range("--aspect", self.aspect, 0.25, 4)
            if self.method == "paper":
                raise UsageError("the views of --method paper have the shapes of their boxes: give --aspect free")

    @property
    def usual_fov_deg(self) -> float:
        """The limit of a view that holds no near subject."""
        return NORMAL_FOV_DEG if self.max_fov_deg is None else float(self.max_fov_deg)

    @property
    def near_fov_deg(self) -> float:
        return NEAR_FOV_DEG if self.max_fov_deg is None else float(self.max_fov_deg)


@dataclass(frozen=True, kw_only=True)
class Reel:
    """Which flat videos are made of each source."""

    kind: ReelKind = "reel"
    seconds: float = 60.0  # the most for a reel, or for a clip
    aspect: float = 16 / 9  # width over height
    size_px: int = 1920  # the longer side

    def __post_init__(self) -> None:
        check_range("--seconds", self.seconds, 2)
        check_range("--aspect", self.aspect, 0.25, 4)
        check_range("--size", self.size_px, 64, 4096)

    @property
    def frame_size(self) -> tuple[int, int]:
        """Width and height, which H.264 needs to be even."""
        longer = self.size_px // 2 * 2
        shorter = round(longer / max(self.aspect, 1 / self.aspect) / 2) * 2
        return (longer, shorter) if self.aspect >= 1 else (shorter, longer)

    @property
    def frame_aspect(self) -> float:
        return self.frame_size[0] / self.frame_size[1]

    @property
    def source_width_px(self) -> int:
        """Of a panorama that has a pixel for each of ours, in a view of a quarter turn."""
        return 4 * self.size_px
