"""One panorama, with no Ray and no dataset."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from pano_batch.arrays import Array, Map, Picture
from pano_batch.checks import check_range
from pano_batch.errors import SourceError, UsageError
from pano_batch.media.losses import Loss
from pano_batch.media.reading import Frame, open_media, read_frames
from pano_batch.pictures import decode_map, preview_of, resize
from pano_batch.saliency.models import ModelChoice, choose_model
from pano_batch.settings import GivenProjection, Hints, Sampling, Selection, Stereo
from pano_batch.sphere.views import Region
from pano_batch.stages.predict import PREDICT, Chunk, ModelSpec, Predictor
from pano_batch.stages.sample import frame_row
from pano_batch.stages.summarize import REGIONS, Footage, RegionWork
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.parts import MemoryParts, unpack
from pano_batch.store.reading import region_of
from pano_batch.summary.looks import BLANK_CONTRAST

_ONE_FRAME_ONLY = 1e9
_OPENING_S, _OPENING_STEP_S = 30, 0.5  # where a video's first picture is looked for
_STILL_FADING = 1.1  # times a frame's contrast, a step later


@dataclass(frozen=True)
class Analysis:
    """What `analyze` finds. Pictures are (height, width, 3) arrays of uint8 RGB."""

    regions: list[Region]  # the best first
    crops: list[Picture] = field(repr=False)  # one for each region
    saliency: Map = field(repr=False)  # 128×256, density per solid angle, peak at 1
    panorama: Picture = field(repr=False)  # upright, mono and equirectangular
    time_s: float = 0.0  # of a video's frame


@lru_cache(maxsize=2)
def _loaded(choice: ModelChoice) -> Predictor:
    return PREDICT.load(ModelSpec(choice), None)


def _checked(array: Array) -> Picture:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or min(array.shape[:2]) < 4:
        raise UsageError(f"a panorama is a (height, width, 3) array of uint8 RGB, not {array.shape} of {array.dtype}")
    return np.ascontiguousarray(array)


def _contrast(frame: Frame) -> float:
    return float(resize(frame.picture, width=64).std(axis=(0, 1)).max())


def _first_picture(frames: Iterable[Frame | Loss]) -> Frame:
    """The first that is neither blank nor still fading in; failing that, the last."""
    chosen, cause = None, ""
    for frame in frames:
        if isinstance(frame, Loss):
            cause = frame.cause
        elif chosen and _contrast(chosen) >= max(BLANK_CONTRAST, _contrast(frame) / _STILL_FADING):
            break
        else:
            chosen = frame
    if not chosen:
        raise SourceError(f"its frame is {cause}")
    return chosen


def read_panorama(path: Path, hints: Hints = Hints(), *, max_width_px: int = Sampling.max_width_px) -> Frame:
    """A photo, or one frame of a video: the one at the hints' start if they have one, and else its first picture."""
    every_s = _OPENING_STEP_S if hints.start_s is None else _ONE_FRAME_ONLY
    sampling = Sampling(every_s=every_s, exact_times=True, max_width_px=max_width_px)
    try:
        with (
            open_media(path, sampling, replace(hints, end_s=(hints.start_s or 0) + _OPENING_S)) as media,
            closing(read_frames(media, media.stamps)) as frames,
        ):
            if hints.start_s and not media.video:
                raise SourceError("a photo has no `time_s`")
            return _first_picture(frames)
    except SourceError as error:
        error.args = (f"{path}{'' if hints.start_s is None else f' at {hints.start_s:g} s'}: {error}",)
        raise


def analyze(
    panorama: Picture | str | Path,
    selection: Selection = Selection(),
    *,
    time_s: float | None = None,
    model: str | Path = "default",
    projection: GivenProjection | None = None,
    stereo: Stereo | None = None,
) -> Analysis:
    """Finds the views worth seeing in one panorama, as `summarize` would. Raises `PanoError` for bad input.

    panorama: an equirectangular (height, width, 3) array of uint8 RGB, or the path of a photo or video in any layout.
    selection: how many views, and of which shape and size.
    time_s: takes a video's first frame from that time on. By default, its first that isn't blank or fading in.
    model: a saliency model's name, or the path of a trained one.
    projection, stereo: a file's layout, instead of detecting it.
    """
    if isinstance(panorama, str | Path):
        check_range("time_s", 0 if time_s is None else time_s, 0)
        read = read_panorama(Path(panorama).expanduser(), Hints(projection=projection, stereo=stereo, start_s=time_s))
        frame, covered, time_s = read.picture, read.covered, read.time_s
    elif time_s or projection not in (None, "equirectangular") or stereo not in (None, "mono"):
        raise UsageError("an array must be one mono equirectangular frame; for anything else, give a file's path")
    else:
        frame, covered, time_s = _checked(np.asarray(panorama)), None, 0.0
    parts, watch = MemoryParts(), Stopwatch()
    parts.write("frames", [frame_row(parts, frame, preview_of(frame), covered, time_s=time_s)])
    (predictions,) = PREDICT.function(_loaded(choose_model(model)), [Chunk(parts, 0)], watch)
    footage = Footage(parts=parts, frame_count=1, is_photo=True, selection=replace(selection, crops="all"))
    REGIONS.function(RegionWork(footage, 0, predictions), watch)
    regions, crops = map(region_of, parts.read("rois")), (unpack(row["image"]) for row in parts.read("crops"))
    return Analysis(list(regions), list(crops), decode_map(predictions[0].map_png), frame, time_s)
