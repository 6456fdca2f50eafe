"""The score of a view as a picture, and the bounds that it must keep."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array
from pano_batch.regions import footprints, holding
from pano_batch.regions.stakes import FORBIDDEN, Stakes
from pano_batch.regions.targets import Target
from pano_batch.settings import Selection

MOST_OVERLAP = 0.3  # of the smaller of two views

_SMALLEST_SHARE = 0.6  # of the usual limit
_SHAPES = (0.6, 1.9)  # width over height
_MARGIN, _MARGIN_DEG = 1.2, 8  # round a target: a factor, and then some more
# Gains and costs are in shares of a frame's attention.
_HOLD_GAIN = 0.09  # for holding a target of full importance
_CHIEF_GAIN = 0.15  # more for the subject of most presence, and for its rivals
_CHIEF_POWER = 6  # so that a rival must come close
_CUT_COST = 0.05  # for cutting a person
_TILT_COSTS = (0, 0.001, 0.02)  # for a view that is losing the horizon, at these pitches
_TILTS_DEG = (10, 22, 31)
_EXCUSING_CERTAINTY = 0.8  # a view may leave the horizon for a target in the sky that is so sure
LEAST_HOLD = 0.1  # of a subject, for a view to be named after it or to be wide for its sake


@dataclass(frozen=True)
class Bounds:
    """Fields of view, each way."""

    least_deg: float
    usual_deg: float
    near_deg: float
    shapes: tuple[float, float]

    def fit(self, views: Array, limits_deg: Array | float) -> Array:
        fitted = np.array(views, float)
        footprints.reshape(fitted, np.full(len(views), limits_deg, float), self.least_deg, self.shapes)
        return fitted


def bounds_of(settings: Selection) -> Bounds:
    # Many views have room only if they may be small.
    least_deg = settings.usual_fov_deg * _SMALLEST_SHARE * min(1, (8 / settings.rois) ** 0.5)
    shapes = (float(settings.aspect), float(settings.aspect)) if settings.aspect else _SHAPES
    return Bounds(least_deg, settings.usual_fov_deg, settings.near_fov_deg, shapes)


class Composer:
    """Judges views of one frame. A view is a row of four angles, as in `footprints`."""

    def __init__(self, stakes: Stakes, targets: Sequence[Target], bounds: Bounds):
        self.stakes, self.targets, self.bounds = stakes, targets, bounds
        self._points, self._sizes_deg = holding.sample_boxes([one.box for one in targets])
        self.importance = np.array([one.importance for one in targets])
        self.fragility = np.array([one.fragility for one in targets])
        self.is_sight = np.array([one.is_sight for one in targets], bool)
        self.is_named = np.array([one.kind is not None for one in targets], bool)
        presence = np.array([one.presence for one in targets], float)
        rivalry = (presence / presence.max(initial=1e-9)) ** _CHIEF_POWER
        self._hold_gains = _HOLD_GAIN * self.importance + _CHIEF_GAIN * presence * rivalry
        self._excuses = np.array(
            [one.certainty > _EXCUSING_CERTAINTY and one.box.pitch_deg > 0 for one in targets], float
        )
        middles_deg = np.reshape([(one.box.yaw_deg, one.box.pitch_deg) for one in targets], (-1, 2))
        self.snug_views = np.hstack([middles_deg, self._sizes_deg * _MARGIN + _MARGIN_DEG])
        needed_deg = bounds.fit(self.snug_views, bounds.near_deg)[:, 2:].max(axis=1)
        self.is_near = (needed_deg > bounds.usual_deg) & self.is_named

    def measure(self, views: Array) -> tuple[Array, Array]:
        return holding.measure(views, self._points, self._sizes_deg)

    def limits_deg(self, holds: Array) -> Array:
        holds_near = (holds[:, self.is_near] > LEAST_HOLD).any(axis=1)
        return np.where(holds_near, self.bounds.near_deg, self.bounds.usual_deg)

    def target_scores(self, views: Array, held_elsewhere: Array | float = 0) -> Array:
        """A target counts once, however many views hold it. Cutting one costs even if another view shows the rest."""
        holds, cuts = self.measure(views)
        gains = np.maximum(holds - held_elsewhere, 0) @ self._hold_gains
        spoiled = np.linalg.norm(cuts * self.fragility, axis=1)  # not their sum: in a crowd, some edge must cut
        tilt = np.interp(np.abs(views[:, 1]), _TILTS_DEG, _TILT_COSTS)
        excuse = (holds * self._excuses).max(axis=1, initial=0)
        is_too_wide = views[:, 2:].max(axis=1) > self.limits_deg(holds) + 1e-6
        return np.asarray(gains - _CUT_COST * spoiled - tilt * (1 - excuse) - FORBIDDEN * is_too_wide)

    def scores(self, views: Array, gains_left: Array, held_elsewhere: Array | float = 0) -> Array:
        attention = footprints.net_gains(views, gains_left, self.stakes.costs, self.stakes.peaks)
        return np.asarray(attention + self.target_scores(views, held_elsewhere))
