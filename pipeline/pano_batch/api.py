"""One panorama, with no Ray and no dataset."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from pano_batch.arrays import Array, Map, Picture
from pano_batch.errors import SourceError, UsageError
from pano_batch.media.losses import Loss
from pano_batch.media.reading import open_media, read_frames
from pano_batch.pictures import decode_map
from pano_batch.saliency.models import ModelChoice, choose_model
from pano_batch.settings import GivenProjection, Hints, Sampling, Selection, Stereo
from pano_batch.sphere.views import Region
from pano_batch.stages.predict import PREDICT, Chunk, ModelSpec, Predictor
from pano_batch.stages.sample import frame_row
from pano_batch.stages.summarize import REGIONS, Footage, RegionWork
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.parts import MemoryParts, unpack
from pano_batch.store.reading import region_of

_FIRST_FRAME_ONLY = 1e9


@dataclass(frozen=True)
class Analysis:
    regions: list[Region]  # the best first
    crops: list[Picture] = field(repr=False)  # one for each region
    saliency: Map = field(repr=False)  # 128×256, density per solid angle, peak at 1
    panorama: Picture = field(repr=False)  # upright, mono and equirectangular


@lru_cache(maxsize=2)
def _loaded(choice: ModelChoice) -> Predictor:
    return PREDICT.load(ModelSpec(choice), None)


def _checked(array: Array) -> Picture:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or min(array.shape[:2]) < 4:
        raise UsageError(f"a panorama is a (height, width, 3) array of uint8 RGB, not {array.shape} of {array.dtype}")
    return np.ascontiguousarray(array)


def read_panorama(
    path: Path, hints: Hints = Hints(), *, max_width_px: int = Sampling.max_width_px
) -> tuple[Picture, Array | None]:
    """A photo or a video's first frame, unwrapped; and its coverage, if it is partial."""
    try:
        sampling = Sampling(every_s=_FIRST_FRAME_ONLY, exact_times=True, max_width_px=max_width_px)
        with open_media(path, sampling, hints) as media:
            (frame,) = read_frames(media, media.stamps)
            if isinstance(frame, Loss):
                raise SourceError(f"its first frame is {frame.cause}")
            return frame.picture, frame.covered
    except SourceError as error:
        error.args = (f"{path}: {error}",)
        raise


def analyze(
    panorama: Picture | str | Path,
    selection: Selection = Selection(),
    *,
    model: str | Path = "default",
    projection: GivenProjection | None = None,
    stereo: Stereo | None = None,
) -> Analysis:
    """Takes an equirectangular RGB array, or the path of a photo in any layout. Raises `PanoError` for bad input."""
    if isinstance(panorama, str | Path):
        frame, covered = read_panorama(Path(panorama).expanduser(), Hints(projection=projection, stereo=stereo))
    elif projection not in (None, "equirectangular") or stereo not in (None, "mono"):
        raise UsageError("an array must be mono and equirectangular; for another layout, give a file's path")
    else:
        frame, covered = _checked(np.asarray(panorama)), None
    parts, watch = MemoryParts(), Stopwatch()
    parts.write("frames", [frame_row(parts, frame, covered, frame_index=0, time_s=0)])
    (predictions,) = PREDICT.function(_loaded(choose_model(model)), [Chunk(parts, 0)], watch)
    footage = Footage(parts=parts, frame_count=1, is_photo=True, selection=replace(selection, crops="all"))
    REGIONS.function(RegionWork(footage, 0, predictions), watch)
    regions, crops = map(region_of, parts.read("rois")), (unpack(row["image"]) for row in parts.read("crops"))
    return Analysis(list(regions), list(crops), decode_map(predictions[0].map_png), frame)
