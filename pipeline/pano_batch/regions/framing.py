"""The default method: Selective Search and Salient-IoU on presentable views, which are then nudged."""

from dataclasses import dataclass

import cv2
import numpy as np

from pano_batch.arrays import Array, Map, Picture
from pano_batch.pictures import resize
from pano_batch.regions import footprints
from pano_batch.regions.footprints import COLUMNS, MOST_OVERLAP, ROWS
from pano_batch.regions.search import selective_search
from pano_batch.regions.selection import select_exactly
from pano_batch.settings import Selection
from pano_batch.sphere.geometry import pixel_masses, row_pitches_deg, solid_angles, wrap_deg

_SEARCH_WIDTH_PX = 384
_PADDING = 1.25  # room round a box
_SMALLEST_SHARE = 0.5  # of the largest field of view
_SHAPES = (0.6, 1.9)  # width over height
_POOL = 48  # candidates that the selection weighs, at the least
_POOL_CELL_DEG = 180 / 11
_USUAL_SHARE = 0.85  # of the attention that is usual at a latitude
_EVEN_SHARE = 0.1  # of attention spread evenly, so that bare ground and sky never pay
_CUT_COST = 2.5  # of a subject on a view's edge, against its gain inside
_SURROUND_CELLS = 6  # a subject is what stands out from this far round it
_NADIR_FADE_DEG = (-62, -50)
_NADIR_DEG = -68  # below it lie the tripod, the hand or the logo that hides them
_FORBIDDEN = 1e3


@dataclass(frozen=True)
class Candidates:
    views: Array  # (count, 4): yaw, pitch, hfov, vfov
    interest: Array  # (count,), falling


@dataclass(frozen=True)
class WorthMaps:
    """Each is (ROWS, COLUMNS)."""

    gains: Array  # what a view earns for each cell
    costs: Array  # what it pays
    subjects: Array  # what it shouldn't cut
    blocked: Array  # bool: what it may not show


def _shape(settings: Selection) -> tuple[float, float, float, float]:
    # Many views have room only if they may be small.
    smallest_deg = settings.max_fov_deg * _SMALLEST_SHARE * min(1, (8 / settings.rois) ** 0.5)
    narrowest, widest = (settings.aspect, settings.aspect) if settings.aspect else _SHAPES
    return float(smallest_deg), float(settings.max_fov_deg), float(narrowest), float(widest)


def worth_maps(density: Map, covered: Array | None) -> WorthMaps:
    """A view pays nearly the attention that is usual at that latitude.

    So it earns nothing for merely lying on the horizon, and grows only while there is something to take in.
    """
    pitches_deg = row_pitches_deg(ROWS)[:, None]
    mass = pixel_masses(resize(density, width=COLUMNS)) * np.interp(pitches_deg, _NADIR_FADE_DEG, (0, 1))
    blocked = np.broadcast_to(pitches_deg < _NADIR_DEG, mass.shape)
    if covered is not None:
        empty = (resize((~covered).astype(np.float32), width=COLUMNS) > 0).astype(np.uint8)
        blocked = blocked | (cv2.dilate(np.tile(empty, 3), np.ones((3, 3)))[:, COLUMNS:-COLUMNS] > 0)
    mass = np.where(blocked, 0, mass)
    usual = mass.sum(axis=1, keepdims=True) / np.maximum((~blocked).sum(axis=1, keepdims=True), 1)
    even = solid_angles(ROWS, COLUMNS) / max(solid_angles(ROWS, COLUMNS)[~blocked].sum(), 1e-9)
    costs = np.where(blocked, _FORBIDDEN, _USUAL_SHARE * usual + _EVEN_SHARE * even)
    surround = cv2.GaussianBlur(np.tile(mass, 3), (0, 0), _SURROUND_CELLS, sigmaY=_SURROUND_CELLS / 3)
    subjects = _CUT_COST * np.maximum(mass - surround[:, COLUMNS:-COLUMNS], 0)
    return WorthMaps(mass.astype(np.float32), costs.astype(np.float32), subjects.astype(np.float32), blocked)


def _views_round(boxes: Array, settings: Selection) -> Array:
    left, top, width, height = boxes.T * (360 / _SEARCH_WIDTH_PX)
    pitch_deg = 90 - top - height / 2
    true_width = width * np.cos(np.radians(pitch_deg))
    views = np.stack([wrap_deg(left + width / 2 - 180), pitch_deg, true_width * _PADDING, height * _PADDING], axis=1)
    footprints.reshape(views, _shape(settings))
    return views


def find_candidates(picture: Picture, worth: WorthMaps, settings: Selection) -> Candidates:
    """Every view that Selective Search suggests and that may be shown."""
    boxes = selective_search(
        resize(picture, width=_SEARCH_WIDTH_PX),
        max_fov_deg=settings.max_fov_deg,
        colour_spaces=[cv2.COLOR_RGB2Lab],
        scales=(25, 100),
        min_size_px=40,
    )
    views = _views_round(boxes, settings)
    excess = np.maximum(worth.gains - worth.costs, 0)
    # A trace of plain attention and of area orders the views that hold nothing unusual.
    interest = excess + 0.05 * worth.gains + 1e-4 * solid_angles(ROWS, COLUMNS)
    maps = np.stack([interest / interest.sum(), worth.blocked]).astype(np.float32)
    interest, trespass = footprints.sums_inside(views, maps)
    order = np.argsort(-interest, kind="stable")
    order = order[trespass[order] == 0]
    return Candidates(views[order], interest[order])


def _pool(candidates: Candidates, size: int) -> Candidates:
    """The best view of each neighbourhood; else all the best would show one subject."""
    cells = np.floor(candidates.views[:, :2] / _POOL_CELL_DEG) @ (1, 1000)
    best = np.sort(np.unique(cells, return_index=True)[1])[:size]
    return Candidates(candidates.views[best], candidates.interest[best])


def framed_views(picture: Picture, density: Map, covered: Array | None, settings: Selection) -> tuple[Array, Array]:
    """The chosen views, and the share of the map's attention in each."""
    worth = worth_maps(density, covered)
    pool = _pool(find_candidates(picture, worth, settings), max(_POOL, 16 * settings.rois))
    if not len(pool.views):
        return pool.views, pool.interest
    overlaps = footprints.overlaps(pool.views)
    clashes = overlaps > MOST_OVERLAP
    # As many views as are sure to fit: where a frame has room for fewer than were asked for, it gets fewer.
    apart = _without_clashes(np.arange(len(clashes)), clashes)[: settings.rois]
    priced = np.where(clashes, _FORBIDDEN, overlaps)
    chosen = select_exactly(pool.interest, priced, count=len(apart), balance=settings.balance)
    views = pool.views[chosen if len(_without_clashes(chosen, clashes)) == len(apart) else apart]
    footprints.nudge(views, pool.views, worth.gains, worth.costs, worth.subjects, _shape(settings))
    mass = pixel_masses(resize(density, width=COLUMNS)).astype(np.float32)
    return views, footprints.sums_inside(views, mass[None])[0]


def _without_clashes(indices: Array, clashes: Array) -> Array:
    kept, barred = [], np.zeros(len(clashes), bool)
    for index in indices:
        if not barred[index]:
            kept.append(index)
            barred |= clashes[index]
    return np.array(kept)
