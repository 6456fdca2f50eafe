"""A few hundred numbers for how a frame and its regions look: all that choosing highlights needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.pictures import resize
from pano_batch.sphere.geometry import solid_angles
from pano_batch.sphere.views import Region, crop

_BINS = (5, 6, 6)  # of lightness and the two colour axes
_CHROMA_RANGE = 45
_SKETCH_SIDE = 5


@dataclass(frozen=True, kw_only=True)
class FrameLook:
    frame_index: int
    time_s: float
    regions: list[Region]
    palette: Array  # the same however the camera is turned
    sketch: Array  # 48×24 lightness, less its mean
    contrast: float  # in grey levels
    is_blank: bool
    region_palettes: Array  # a row for each region
    region_sketches: Array  # likewise; unit vectors
    region_contrasts: Array


def _palette(lab: Array, weights: Array) -> Array:
    """The root of a colour histogram, so that the dot product of two says how alike they are, from 0 to 1.

    Each pixel is shared between the nearest bins, so that a slight change of light makes a slight difference.
    """
    places = (lab.reshape(-1, 3) - (0, 128 - _CHROMA_RANGE, 128 - _CHROMA_RANGE)) / (
        255,
        2 * _CHROMA_RANGE,
        2 * _CHROMA_RANGE,
    )
    light, red, yellow = (
        np.maximum(1 - np.abs(place.clip(0, 1)[:, None] * (count - 1) - np.arange(count)), 0)
        for place, count in zip(places.T, _BINS, strict=True)
    )
    counts = (light * weights.reshape(-1, 1)).T @ (red[:, :, None] * yellow[:, None]).reshape(len(places), -1)
    return np.asarray(np.sqrt(counts.ravel() / max(counts.sum(), 1e-12)), np.float16)


def look_at(
    picture: Picture, regions: Sequence[Region], covered: Array | None, *, frame_index: int, time_s: float
) -> FrameLook:
    lab = cv2.cvtColor(resize(picture, width=240), cv2.COLOR_RGB2Lab)
    small = cv2.resize(lab, (48, 24), interpolation=cv2.INTER_AREA)
    weights = solid_angles(24, 48) * (1 if covered is None else resize(covered.astype(np.float32), width=48))
    seen = lab.reshape(-1, 3) if covered is None else lab[resize(covered.astype(np.float32), width=240) > 0.99]
    contrast = float(cv2.meanStdDev(seen[None])[1].max()) if len(seen) else 0.0
    is_title = len(seen) and max(np.mean(seen[:, 0] < 8), np.mean(seen[:, 0] > 250)) > 0.93  # words on black or white
    patches = [resize(crop(lab, region, longer_side_px=30), width=15, height=15) for region in regions]
    sketches = np.array(
        [cv2.resize(patch, (_SKETCH_SIDE,) * 2, interpolation=cv2.INTER_AREA) for patch in patches], float
    )
    sketches = sketches.reshape(len(regions), _SKETCH_SIDE**2, 3)
    sketches = (sketches - sketches.mean(axis=1, keepdims=True)).reshape(len(regions), 3 * _SKETCH_SIDE**2)
    return FrameLook(
        frame_index=frame_index,
        time_s=time_s,
        regions=list(regions),
        palette=_palette(small, weights),
        sketch=(small[..., 0] - small[..., 0].mean()).ravel().astype(np.float16),
        contrast=contrast,
        is_blank=bool(contrast < 3 or is_title),
        region_palettes=np.array([_palette(patch, np.ones(patch.shape[:2])) for patch in patches], np.float16),
        region_sketches=(sketches / (np.linalg.norm(sketches, axis=1, keepdims=True) + 1e-6)).astype(np.float16),
        region_contrasts=np.array([patch.std(axis=(0, 1)).max() for patch in patches], np.float32),
    )
