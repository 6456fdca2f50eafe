"""What a frame's neighbours in time tell of it: what moves while the camera stands, and what stays while it travels."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.pictures import resize
from pano_batch.sphere.geometry import row_pitches_deg, solid_angles

REACH_FRAMES = 2  # how far it looks back, and ahead
_ROWS, _COLUMNS = 128, 256
_NOISE_LEVELS, _CHANGED_LEVELS = 8, 24  # of 255: a smaller change counts for nothing, and a larger one in full
_STEADY_SHARE = 0.4  # of the scenery's texture: if more has stayed between two frames, the camera has stood still
_TREMBLING_SHARE = 0.15  # or it was held in a hand, if less has changed
_OVERLAY_SHARE = 0.1  # of that texture, at most
_IS_SCENERY = row_pitches_deg(_ROWS // 2) > -30  # by row; a rig is mostly lower
_SCENERY_AREAS = solid_angles(_ROWS // 2, _COLUMNS // 2) * _IS_SCENERY[:, None]
_LEAST_TEXTURE_LEVELS = 3  # a plain area looks the same wherever the camera goes
_SAME_TEXTURE, _EXACT_TEXTURE = 0.7, 0.94  # correlations
_WINDOW_PX = 9
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Motion:
    """Its maps are (64, 128), from 0 to 1."""

    moving: Array
    fixed: Array
    camera_travels: bool = False


STILL = Motion(np.zeros((_ROWS // 2, _COLUMNS // 2), np.float32), np.zeros((_ROWS // 2, _COLUMNS // 2), np.float32))


@dataclass(frozen=True)
class Glimpse:
    """A frame, made small. It has a margin from across the seam on either side."""

    colours: Array
    least: Array  # of each pixel and those round it, so that a camera that trembles changes nothing
    most: Array
    texture: Array  # lightness, less that on either side: a level edge looks the same however the camera turns
    energy: Array  # the mean square of the texture nearby


def _mean_nearby(values: Array) -> Array:
    return cv2.blur(values, (_WINDOW_PX, _WINDOW_PX))


def glimpse_of(picture: Picture) -> Glimpse:
    colours = cv2.copyMakeBorder(resize(picture, width=_COLUMNS), 0, 0, _WINDOW_PX, _WINDOW_PX, cv2.BORDER_WRAP)
    lightness = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY).astype(np.float32)
    texture = lightness - cv2.blur(lightness, (5, 1))
    least, most = cv2.erode(colours, _NEIGHBOURHOOD), cv2.dilate(colours, _NEIGHBOURHOOD)
    return Glimpse(colours, least, most, texture, _mean_nearby(texture * texture))


def _without_margins(values: Array) -> Array:
    return resize(values[:, _WINDOW_PX:-_WINDOW_PX].astype(np.float32), width=_COLUMNS // 2)


def _changed(one: Glimpse, other: Glimpse) -> Array:
    def beyond(first: Glimpse, second: Glimpse) -> Array:
        return cv2.max(cv2.subtract(first.colours, second.most), cv2.subtract(second.least, first.colours))

    red, green, blue = cv2.split(cv2.max(beyond(one, other), beyond(other, one)))
    levels = cv2.max(cv2.max(red, green), blue).astype(np.float32)
    return _without_margins(((levels - _NOISE_LEVELS) / (_CHANGED_LEVELS - _NOISE_LEVELS)).clip(0, 1))


def _correlation(one: Glimpse, other: Glimpse) -> Array:
    spread = np.sqrt(np.maximum(one.energy * other.energy, _LEAST_TEXTURE_LEVELS**4))
    return _without_margins(_mean_nearby(one.texture * other.texture) / spread)


def _fixed(correlation: Array, scenery: Array) -> Array:
    """A rig reaches up from below. An overlay is small or matches exactly, where far mountains are neither."""
    thrice, columns = np.tile(correlation, 3), correlation.shape[1]
    labels = cv2.connectedComponents((thrice > _SAME_TEXTURE).astype(np.uint8))[1]
    is_rig = np.isin(labels, labels[~_IS_SCENERY]) & (labels > 0)
    is_little = scenery[correlation > _SAME_TEXTURE].sum() < _OVERLAY_SHARE * scenery.sum()
    fixed = (is_rig | (thrice > (_SAME_TEXTURE if is_little else _EXACT_TEXTURE))).astype(np.uint8)
    return cv2.dilate(fixed, _NEIGHBOURHOOD)[:, columns:-columns].astype(np.float32)


def _scenery(frame: Glimpse) -> Array:
    """The areas of the cells that have texture."""
    return np.asarray(_without_margins(frame.energy > _LEAST_TEXTURE_LEVELS**2) * _SCENERY_AREAS)


def _has_stood(scenery: Array, changed: Array, correlation: Array) -> bool:
    has_stayed = scenery[correlation > _SAME_TEXTURE].sum() > _STEADY_SHARE * scenery.sum()
    return bool(has_stayed or (changed * scenery).sum() < _TREMBLING_SHARE * scenery.sum())


def change_between(one: Glimpse, other: Glimpse) -> tuple[float, bool]:
    """The share of the sphere that has changed, and whether the camera has moved."""
    changed, scenery = _changed(one, other), _scenery(one)
    has_moved = bool(scenery.any()) and not _has_stood(scenery, changed, _correlation(one, other))
    return float((changed * solid_angles(*changed.shape)).sum()), has_moved


def _motion(frame: Glimpse, neighbours: Sequence[Glimpse]) -> Motion:
    """The nearest neighbours come first."""
    if len(neighbours) < 2:
        return STILL
    scenery, steady, correlations = _scenery(frame), [], []
    for other in neighbours:
        changed = _changed(frame, other)
        correlations.append(_correlation(frame, other))
        if _has_stood(scenery, changed, correlations[-1]):
            steady.append(changed)
        if len(steady) == 2:
            # One difference shows a thing twice: where it is and where it was. Two agree only on where it is.
            return Motion(np.minimum(*steady), STILL.fixed)
    return STILL if steady else Motion(STILL.moving, _fixed(np.min(correlations, axis=0), scenery), camera_travels=True)


def find_motions(pictures: Sequence[Picture], wanted: range) -> list[Motion]:
    """For the wanted ones of a run of frames, which must take in all that lie within `REACH_FRAMES` of them."""
    glimpses = [glimpse_of(picture) for picture in pictures]
    steps = [step for distance in range(1, REACH_FRAMES + 1) for step in (-distance, distance)]
    return [
        _motion(glimpses[index], [glimpses[index + step] for step in steps if 0 <= index + step < len(glimpses)])
        for index in wanted
    ]
