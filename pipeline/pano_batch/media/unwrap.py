"""From any supported layout to an upright mono equirectangular picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.media.layout import Layout, eye_size, left_eye
from pano_batch.media.projection import OUTSIDE, Blend, Projector, Spots
from pano_batch.media.stitched import Equirectangular, projector_of
from pano_batch.pictures import MAP_WIDTH_PX, resize
from pano_batch.sphere.geometry import column_yaws_deg, rotation, row_pitches_deg, to_directions

_BAND_ROWS = 16  # few enough that the arithmetic on them stays in the processor's cache
_MOST_SHRINK = 1.5  # that bilinear sampling takes without moiré
_LINE_PX = 4096  # the pixels of seams are looked up in lines of this length, since OpenCV takes no endless one


@dataclass(frozen=True)
class _Seams:
    """The pixels of a panorama that show two places. Each array is (lines, `_LINE_PX`)."""

    places: Array  # in the flattened panorama
    others: tuple[Array, Array]  # where else they lie in the eye, in fixed point
    shares: tuple[Array, Array]  # of their own place, and of that one

    def blend(self, panorama: Array, eye: Array) -> None:
        # As single items, a pixel's bytes are moved several times as fast.
        items = panorama.reshape(-1).view(f"V{panorama[0, 0].nbytes}")
        others = cv2.remap(eye, *self.others, cv2.INTER_LINEAR)
        ours = items.take(self.places).view(np.uint8).reshape(others.shape)
        items.put(self.places, cv2.blendLinear(ours, others, *self.shares).reshape(-1).view(items.dtype))


def _seams_in(pixels: Sequence[Array]) -> _Seams | None:
    if not pixels[2:]:
        return None
    wholes, fractions, shares = pixels[2:]
    if not len(found := np.flatnonzero(shares.view(bool))):
        return None
    places = np.pad(found, (0, -len(found) % _LINE_PX), "edge").reshape(-1, _LINE_PX)
    share = shares.take(places) * np.float32(1 / 255)
    return _Seams(places, (wholes.reshape(-1, 2).take(places, axis=0), fractions.take(places)), (1 - share, share))


@dataclass(frozen=True)
class Unwrapping:
    """Made once for a source, and used for each of its frames."""

    layout: Layout
    projector: Projector
    width: int
    eye_size: tuple[int, int]  # the width and height that an eye is reduced to first
    # Where each output pixel lies in it: two arrays, in fixed point. With seams, two more for its other place, and
    # one for that place's share of 255. None if a resize will do.
    pixels: tuple[Array, ...] | None
    covered: Array | None  # a small bool map of where there is a picture; None if everywhere

    @cached_property
    def seams(self) -> _Seams | None:
        return _seams_in(self.pixels or ())


def unwrap(frame: Picture, plan: Unwrapping) -> Picture:
    eye = left_eye(plan.layout.bars.inside(frame), plan.layout.stereo, plan.layout.cube)
    return resize(eye, width=plan.width) if plan.pixels is None else look_up(eye, plan, plan.pixels)


def look_up(eye: Array, plan: Unwrapping, pixels: Sequence[Array], *, black: int = 0, is_light: bool = True) -> Array:
    """The part of the panorama that `pixels`, which are all or a part of the plan's, stand for.

    The eye may be one plane of a video, which holds either light or a tint.
    """
    eye = resize(eye, width=plan.eye_size[0], height=plan.eye_size[1])
    if is_light:
        eye = plan.projector.even_out(eye, black)
    border = cv2.BORDER_WRAP if plan.covered is None else cv2.BORDER_CONSTANT
    panorama = cv2.remap(eye, pixels[0], pixels[1], cv2.INTER_LINEAR, borderMode=border, borderValue=(black,) * 3)
    if seams := (plan.seams if pixels is plan.pixels else _seams_in(pixels)):
        seams.blend(panorama, eye)
    return panorama


def _fixed(spots: Spots) -> tuple[Array, Array]:
    x, y = (part.astype(np.float32, copy=False) for part in spots)
    return cv2.convertMaps(x, y, cv2.CV_16SC2)


def _bands(projector: Projector, camera: Array, width: int, size: tuple[int, int]) -> Iterator[tuple[Array, ...]]:
    yaws_deg, pitches_deg = column_yaws_deg(width).astype(np.float32), row_pitches_deg(width // 2).astype(np.float32)
    for top in range(0, width // 2, _BAND_ROWS):
        found = projector.locate(to_directions(yaws_deg, pitches_deg[top : top + _BAND_ROWS, None]) @ camera, size)
        if isinstance(found, Blend):
            yield *_fixed(found.spots), *_fixed(found.others), np.rint(255 * found.share).astype(np.uint8)
        else:
            yield _fixed(found)


@lru_cache(maxsize=3)
def plan_unwrapping(layout: Layout, *, frame_size: tuple[int, int], max_width_px: int) -> Unwrapping:
    size = eye_size(layout.bars.inner_size(frame_size), layout.stereo, layout.cube)
    projector, (yaw_deg, pitch_deg, roll_deg) = projector_of(layout, size), layout.tags.pose_deg
    laps = projector.laps
    natural_width = max(size[0] * laps[0], size[1] * laps[1])
    width = max(int(min(natural_width, max_width_px)) // 4 * 4, 4)
    if projector == Equirectangular() and not any(layout.tags.pose_deg):
        return Unwrapping(layout, projector, width, (width, width // 2), None, None)

    if natural_width > _MOST_SHRINK * width:
        size = (min(size[0], round(width / laps[0])), min(size[1], round(width / laps[1])))
    camera = rotation(yaw_deg=yaw_deg, pitch_deg=pitch_deg, roll_deg=roll_deg)
    pixels = tuple(np.concatenate(parts) for parts in zip(*_bands(projector, camera, width, size), strict=True))
    covered = None
    if layout.projection == "partial":
        covered = resize((pixels[0][..., 0] == OUTSIDE).astype(np.float32), width=MAP_WIDTH_PX) == 0
    return Unwrapping(layout, projector, width, size, pixels, covered)
