"""A source's usual layout, from a few of its frames."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.media.detection import LayoutError, decide_layout, layout_of_frame
from pano_batch.media.evidence import has_black_corners
from pano_batch.media.layout import Layout, Tags
from pano_batch.media.raw.stitching import fisheye_layout, gopro_layout
from pano_batch.media.raw.twins import Halves
from pano_batch.pictures import resize, shrunk
from pano_batch.settings import Hints

_LEAST_AGREEING = 2  # of the second look's frames, each judged alone, for a video that is 360° only in part
_FISHEYE_SUFFIXES = (".insv", ".insp", ".osv")
_RAW_SIDE_PX, _CORNERS_SIDE_PX = 2304, 256  # enough to fit a stitch by, and to see black corners


def grey_of(picture: Picture, size: tuple[int, int]) -> Array:
    return resize(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), width=size[0], height=size[1])  # a stream may change size


def _may_be_lenses(greys: Sequence[Array]) -> bool:
    return has_black_corners(np.array([shrunk(grey, _CORNERS_SIDE_PX) for grey in greys]))


def _most_common(blend: Layout, greys: Sequence[Array], hints: Hints) -> Layout:
    """Frames of several layouts, when judged together, may come to one that few of them have."""
    layouts = []
    for grey in greys if len(greys) > 1 else ():
        with suppress(LayoutError):
            layouts.append(layout_of_frame(grey, blend, hints))
    return Counter(layouts or [blend]).most_common(1)[0][0]


def _together_or_alone(greys: Sequence[Array], tags: Tags, hints: Hints) -> Layout:
    try:
        return decide_layout(greys, tags, hints)
    except LayoutError:
        layouts = []
        for grey in greys:
            with suppress(LayoutError):
                layouts.append(decide_layout([grey], tags, hints))
        # Tags alone would pass the black frames of a flat video.
        counts = Counter(layout for layout in layouts if layout.decided_by.startswith("pixels"))
        if counts and max(counts.values()) >= _LEAST_AGREEING:
            return counts.most_common(1)[0][0]
        raise


@dataclass(frozen=True, kw_only=True)
class Judge:
    """Each look raises `LayoutError` if it finds no layout."""

    path: Path
    size: tuple[int, int]  # of the frames
    tags: Tags
    hints: Hints
    halves: Halves | None  # if the frames were joined from two tracks

    def _small(self, picture: Picture) -> Picture:
        return shrunk(resize(picture, width=self.size[0], height=self.size[1]), _RAW_SIDE_PX)

    def _layout(
        self,
        greys: Sequence[Array],
        pictures: Iterable[Picture],
        decide: Callable[[Sequence[Array], Tags, Hints], Layout],
    ) -> Layout:
        if self.halves == "rows":
            return gopro_layout(list(pictures))
        if self.halves or (not self.hints.projection and self.path.suffix.lower() in _FISHEYE_SUFFIXES):
            return fisheye_layout(list(pictures), self.path)
        try:
            return _most_common(decide(greys, self.tags, self.hints), greys, self.hints)
        except LayoutError as refusal:
            if refusal.projection == "dual_fisheye":
                return fisheye_layout(list(pictures), self.path)
            # Lenses whose rims are dark in places pass for something else, but they prove themselves if they fit.
            if not self.hints.projection and _may_be_lenses(greys):
                with suppress(LayoutError):
                    return fisheye_layout(list(pictures), self.path)
            raise

    def first_look(self, pictures: Sequence[Picture]) -> Layout:
        return self._layout([grey_of(one, self.size) for one in pictures], map(self._small, pictures), decide_layout)

    def second_look(self, pictures: Iterable[Picture], first: Sequence[Picture]) -> Layout:
        """The first few frames may have been titles, or black; or the video may be flat in part."""

        def reduced(pictures: Iterable[Picture]) -> list[tuple[Array, Picture]]:
            return [(grey_of(one, self.size), self._small(one)) for one in pictures]

        greys, smalls = zip(*reduced(pictures) or reduced(first), strict=True)
        return self._layout(greys, smalls, _together_or_alone)
