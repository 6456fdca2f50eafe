"""A few hundred numbers for how a frame and its regions look: all that choosing highlights needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.pictures import PREVIEW_WIDTH_PX, resize
from pano_batch.saliency.contents import Contents
from pano_batch.sphere.geometry import map_directions, row_pitches_deg, solid_angles
from pano_batch.sphere.views import Region

_BINS = (5, 6, 6)  # of lightness and the two colour axes
_CHROMA_RANGE = 45
BLANK_CONTRAST = 3
_BLACK, _WHITE, _CARD_SHARE = 8, 250, 0.93  # a frame that is so black or so white holds a logo at most
_SURE_LETTERING = 160  # of 255
_HORIZON_DEG = 30
_FOCUS = 0.55  # of half a view: how far from its middle its features count
_SETTING_SHARE = 0.7  # taken off: what the whole horizon shares says where a view is, and not what it shows


@dataclass(frozen=True, kw_only=True)
class FrameLook:
    frame_index: int
    time_s: float
    regions: list[Region]
    palette: Array  # the same however the camera is turned
    sketch: Array  # 48×24 lightness, less its mean
    contrast: float  # in grey levels
    is_blank: bool
    lettering: float  # the share of the sphere under words that were laid over it
    sharpness: float  # of its horizon. Only views of one thing can be compared by this
    region_features: Array  # a unit vector for each region
    region_sharpness: Array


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


def _focus(region: Region, height: int, width: int) -> Array:
    """Weights for the cells of a map. They sum to 1, and lie mostly in the view's middle."""
    right, up, ahead = np.moveaxis(map_directions(height, width) @ region.camera, -1, 0)
    half_width, half_height = region.half_extent
    offsets = ((right / half_width) ** 2 + (up / half_height) ** 2) / np.maximum(ahead, 1e-3) ** 2
    offsets = np.where(ahead > 0, offsets, np.inf)
    weights = np.exp((offsets.min() - offsets) / (2 * _FOCUS**2)) * solid_angles(height, width)
    return np.asarray(weights / weights.sum())


def _features(focuses: Array, features: Array) -> Array:
    setting = features[len(features) // 3 : -(len(features) // 3)].mean(axis=(0, 1))
    means = np.tensordot(focuses, features) - _SETTING_SHARE * setting
    return np.asarray(means / (np.linalg.norm(means, axis=1, keepdims=True) + 1e-9), np.float16)


def _sharpness(focuses: Array, picture: Picture) -> Array:
    """The finest detail, against that of twice the size."""
    lightness = cv2.cvtColor(resize(picture, width=PREVIEW_WIDTH_PX), cv2.COLOR_RGB2GRAY)
    edges = (cv2.convertScaleAbs(cv2.Laplacian(one, cv2.CV_16S)) for one in (lightness, cv2.pyrDown(lightness)))
    fine, coarse = (np.tensordot(focuses, resize(one, width=focuses.shape[2])) for one in edges)
    return np.asarray(fine / (coarse + 1), np.float32)


def look_at(
    picture: Picture,
    contents: Contents,
    regions: Sequence[Region],
    covered: Array | None,
    *,
    frame_index: int,
    time_s: float,
) -> FrameLook:
    lab = cv2.cvtColor(resize(picture, width=240), cv2.COLOR_RGB2Lab)
    small = cv2.resize(lab, (48, 24), interpolation=cv2.INTER_AREA)
    weights = solid_angles(24, 48) * (1 if covered is None else resize(covered.astype(np.float32), width=48))
    seen = lab.reshape(-1, 3) if covered is None else lab[resize(covered.astype(np.float32), width=240) > 0.99]
    contrast = float(cv2.meanStdDev(seen[None])[1].max()) if len(seen) else 0.0
    is_card = len(seen) and max(np.mean(seen[:, 0] < _BLACK), np.mean(seen[:, 0] > _WHITE)) > _CARD_SHARE
    cells = contents.features.shape[:2]
    focuses = np.reshape([_focus(region, *cells) for region in regions], (-1, *cells))
    horizon = np.broadcast_to(np.abs(row_pitches_deg(cells[0]))[:, None] < _HORIZON_DEG, cells)
    sharpness = _sharpness(np.concatenate([[horizon / horizon.sum()], focuses]), picture)
    return FrameLook(
        frame_index=frame_index,
        time_s=time_s,
        regions=list(regions),
        palette=_palette(small, weights),
        sketch=(small[..., 0] - small[..., 0].mean()).ravel().astype(np.float16),
        contrast=contrast,
        is_blank=bool(contrast < BLANK_CONTRAST or (is_card and not any(one.subject for one in regions))),
        lettering=float(solid_angles(*contents.lettering.shape)[contents.lettering > _SURE_LETTERING].sum()),
        sharpness=float(sharpness[0]),
        region_features=_features(focuses, contents.features),
        region_sharpness=sharpness[1:],
    )
