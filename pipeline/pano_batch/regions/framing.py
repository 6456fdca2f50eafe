"""The default method: Salient-IoU among the views that Selective Search and the targets suggest, then nudging."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.pictures import resize
from pano_batch.regions import footprints
from pano_batch.regions.composition import MOST_OVERLAP, Composer
from pano_batch.regions.footprints import COLUMNS, ROWS
from pano_batch.regions.nudging import nudge
from pano_batch.regions.search import selective_search
from pano_batch.regions.selection import select_exactly
from pano_batch.regions.stakes import FORBIDDEN
from pano_batch.settings import Selection
from pano_batch.sphere.geometry import solid_angles, wrap_deg

_SEARCH_WIDTH_PX = 240
_PADDING = 1.25  # room round a box
_POOL = 48  # candidates that the selection weighs, at the least
_POOL_CELL_DEG = 180 / 11
_LEAD_SCORE = 0.04  # from targets, with which a candidate is sure of its place
_SPOILED_SHARE = 0.1  # of its attention, which is left to a candidate whatever it cuts
_FRAMED_TARGETS = 10
_LEAST_FRAMED_IMPORTANCE = 0.05
# Ways to frame a target: a zoom; a tilt, in heights of the view; and a widening, with a pan in widths of the view.
_ZOOMS, _TILTS = (0.7, 0.9, 1.05, 1.35), (-0.1, 0, 0.12, 0.3)
_WIDENINGS = ((1, 0), (1.5, -0.17), (1.5, 0), (1.5, 0.17))
_VARIANTS = np.array([(zoom, tilt, *wide) for zoom, tilt, wide in product(_ZOOMS, _TILTS, _WIDENINGS)])


@dataclass(frozen=True)
class Candidates:
    views: Array  # (count, 4): yaw, pitch, hfov, vfov
    interest: Array  # (count,), falling


def _searched_views(picture: Picture, composer: Composer) -> Array:
    boxes = selective_search(
        resize(picture, width=_SEARCH_WIDTH_PX),
        max_fov_deg=composer.bounds.usual_deg,
        colour_spaces=[cv2.COLOR_RGB2Lab],
        scales=(25, 100),
        min_size_px=40,
    )
    left, top, width, height = boxes.T * (360 / _SEARCH_WIDTH_PX)
    pitch_deg = 90 - top - height / 2
    true_width = width * np.cos(np.radians(pitch_deg))
    views = np.stack([wrap_deg(left + width / 2 - 180), pitch_deg, true_width * _PADDING, height * _PADDING], axis=1)
    return composer.bounds.fit(views, composer.bounds.usual_deg)


def _target_views(composer: Composer) -> Array:
    """The best framing of each of the chief targets."""
    bounds, best = composer.bounds, []
    zoom, tilt, widening, pan = _VARIANTS.T
    for number in np.flatnonzero(composer.importance[:_FRAMED_TARGETS] > _LEAST_FRAMED_IMPORTANCE):
        limit_deg = bounds.near_deg if composer.is_near[number] else bounds.usual_deg
        views = bounds.fit(composer.snug_views[[number]], limit_deg).repeat(len(_VARIANTS), axis=0)
        views[:, 2:] *= np.stack([zoom * widening, zoom], axis=1)
        views = bounds.fit(views, limit_deg)
        views[:, :2] += np.stack([pan, tilt], axis=1) * views[:, 2:]
        views = bounds.fit(views, limit_deg)
        best.append(views[composer.scores(views, composer.stakes.gains).argmax()])
    return np.reshape(best, (-1, 4))


def find_candidates(picture: Picture, composer: Composer) -> Candidates:
    """Every view that is suggested and that may be shown."""
    views, stakes = np.vstack([_target_views(composer), _searched_views(picture, composer)]), composer.stakes
    # A trace of plain attention and of area orders the views that hold nothing unusual.
    interest = np.maximum(stakes.gains - stakes.costs, 0) + 0.05 * stakes.gains + 1e-4 * solid_angles(ROWS, COLUMNS)
    attention, trespass = footprints.sums_inside(views, np.stack([interest, stakes.blocked]).astype(np.float32))
    of_targets = composer.target_scores(views)
    interest = np.maximum(attention + of_targets, _SPOILED_SHARE * attention) / interest.sum()
    order = np.argsort(-interest, kind="stable")
    order = order[((trespass == 0) & (of_targets > -FORBIDDEN / 2))[order]]
    return Candidates(views[order], interest[order])


def _pool(candidates: Candidates, size: int) -> Candidates:
    """The best view of each neighbourhood; else all the best would show one subject."""
    middles_deg = np.stack([wrap_deg(candidates.views[:, 0]), candidates.views[:, 1]], axis=1)
    cells = np.floor(middles_deg / _POOL_CELL_DEG) @ (1, 1000)
    best = np.sort(np.unique(cells, return_index=True)[1])[:size]
    return Candidates(candidates.views[best], candidates.interest[best])


def _without_clashes(indices: Array, clashes: Array) -> Array:
    kept, barred = [], np.zeros(len(clashes), bool)
    for index in indices:
        if not barred[index]:
            kept.append(index)
            barred |= clashes[index]
    return np.array(kept, int)


def _select(interest: Array, overlaps: Array, count: int, balance: float) -> Array:
    """As many views as are sure to fit: where a frame has room for fewer than were asked for, it gets fewer."""
    clashes = overlaps > MOST_OVERLAP
    if not len(apart := _without_clashes(np.arange(len(clashes)), clashes)[:count]):
        return apart
    chosen = select_exactly(interest, np.where(clashes, FORBIDDEN, overlaps), count=len(apart), balance=balance)
    return chosen if len(_without_clashes(chosen, clashes)) == len(apart) else apart


def framed_views(picture: Picture, composer: Composer, settings: Selection) -> Array:
    pool = _pool(find_candidates(picture, composer), max(_POOL, 16 * settings.rois))
    if not len(pool.views):
        return pool.views
    overlaps = footprints.overlaps(pool.views)
    clashes = overlaps > MOST_OVERLAP
    # Salient-IoU minds its weakest view most, and would give up a main subject to make room for two lesser views.
    leads = _without_clashes(np.flatnonzero(composer.target_scores(pool.views) > _LEAD_SCORE), clashes)[: settings.rois]
    rest = np.flatnonzero(~clashes[leads].any(axis=0))
    chosen = _select(pool.interest[rest], overlaps[np.ix_(rest, rest)], settings.rois - len(leads), settings.balance)
    return nudge(pool.views[np.concatenate([leads, rest[chosen]])], pool.views, composer)
