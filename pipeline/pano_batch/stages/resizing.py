"""`export --size`: each view again, from the best picture of its frame that is at hand."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby

from pano_batch.arrays import Picture
from pano_batch.errors import SourceError
from pano_batch.limits import Limits
from pano_batch.media.losses import Loss
from pano_batch.media.reading import Media, open_media, read_frames
from pano_batch.outputs.records import Origin, Still
from pano_batch.pictures import decode_picture, encode_jpeg, resize
from pano_batch.settings import WIDEST_PANORAMA_PX, Sampling
from pano_batch.sources.gathering import version_of
from pano_batch.sphere.views import crop, crop_size_px
from pano_batch.stages.originals import fetch_original
from pano_batch.stages.planning import source_of
from pano_batch.store.layout import CHUNK_FRAMES
from pano_batch.store.parts import Row
from pano_batch.store.reading import Crop, Dataset
from pano_batch.store.rows import SourceRow

_SAME_TIME_S = 1e-3
_NO_LIMITS = Limits(megapixels=1e6, download_gb=1e6)  # it has passed those that it was ingested with


class Resizer:
    """Without a size, each picture gets as many pixels as its panorama has in the view's middle."""

    def __init__(self, dataset: Dataset, size_px: int | None):
        self._dataset, self._size_px = dataset, size_px
        self.origins: Counter[Origin] = Counter()
        self.enlargements: list[float] = []
        self._counting = threading.Lock()  # threads share the sources

    def _open_original(self, row: SourceRow, stack: ExitStack) -> Media | None:
        """None for a URL, or for a file that is gone or has changed."""
        source = source_of(row, None, dataset=self._dataset.folder)
        with suppress(SourceError):
            if row.file_version and version_of(source.location) == row.file_version:
                sampling = replace(row.ingested_with or Sampling(), max_width_px=WIDEST_PANORAMA_PX)
                path = fetch_original(source, None, _NO_LIMITS, stack)
                return stack.enter_context(open_media(path, sampling, source.hints, _NO_LIMITS))
        return None

    def _still(self, view: Crop, panorama: Picture | None, origin: Origin) -> Still:
        if panorama is None:
            native_px = float(max(view.picture.shape[:2]))
        else:
            native_px = max(view.region.half_extent) * panorama.shape[1] / math.pi
        size_px = self._size_px or round(native_px)
        if panorama is None:
            width, height = crop_size_px(view.region, longer_side_px=size_px)
            jpeg = view.jpeg if size_px == native_px else encode_jpeg(resize(view.picture, width=width, height=height))
        else:
            jpeg = encode_jpeg(crop(panorama, view.region, longer_side_px=size_px))
        enlarged_by = max(round(size_px / round(native_px), 2), 1.0)
        with self._counting:
            self.origins[origin] += 1
            self.enlargements += [enlarged_by] * (enlarged_by > 1)
        return Still(replace(view, jpeg=jpeg), origin, enlarged_by)

    def __call__(self, row: SourceRow, crops: Iterable[Crop]) -> Iterator[Still]:
        with ExitStack() as stack:
            original = lru_cache(maxsize=1)(partial(self._open_original, row, stack))  # not until a view is chosen
            stored = lru_cache(maxsize=1)(partial(self._dataset.read, row, "frames"))
            for _, group in groupby(crops, lambda one: one.frame_index):
                views = list(group)
                panorama, origin = _best_panorama(views[0], original(), stored if row.has_frames else None)
                yield from (self._still(view, panorama, origin) for view in views)


def _best_panorama(
    view: Crop, original: Media | None, stored: Callable[..., list[Row]] | None
) -> tuple[Picture | None, Origin]:
    stamps = [one for one in original.stamps if abs(one.time_s - view.time_s) < _SAME_TIME_S] if original else []
    for frame in list(read_frames(original, stamps[:1])) if original else ():
        if not isinstance(frame, Loss):
            return frame.picture, "original"
    if not stored:
        return None, "crop"
    chunk, place = divmod(view.frame_index, CHUNK_FRAMES)
    return decode_picture(stored(chunk=chunk)[place]["image"]), "frame"
