"""Roughly where to look, and when to cut: the best way through a take's glances, by dynamic programming.

Following a bearing rather than one box after another carries it through the seam, a crowd and a moment's occlusion.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from pano_batch.arrays import Array
from pano_batch.sphere.geometry import wrap_deg
from pano_batch.summary.camera.glances import BEARINGS_DEG, Glance

_SHORTEST_SHOT_S = 2.0
_LEAST_CUT_DEG = 50  # a cut to nearly the same view looks like a mistake
_FASTEST_DEG_S = 70
# A second on the best subject earns 1.
_CUT_COST = 0.9
_TURN_COST = 0.002  # for each degree
_SEARCH_COST = 0.012  # more, as it misses something meanwhile, so that a cut is cheaper
_HASTE_COST = 0.3  # for a second at the fastest
_NEAR_DEG, _NEAR_SHARE = 9, 0.2  # a bearing is on a target within so much, or that share of its width
_COMPANY_SHARE = 0.1  # of the merit of the other targets that a view would hold
_COMPANY_DEG = 25
_SCENERY_MERIT, _SCENERY_DEG = 0.04, 20  # of the peak of attention, and its spread
_RIVALRY_S = 1  # merits count against the best that is seen so long before and after, and so through an occlusion
_TURNS_DEG = np.abs(wrap_deg(BEARINGS_DEG[:, None] - BEARINGS_DEG))  # to each bearing, from each
_BEARING_DEG = 360 / len(BEARINGS_DEG)


def bell(angles_deg: Array, spread_deg: Array | float) -> Array:
    """1 at no angle, and falling off as a normal curve does."""
    return np.asarray(np.exp(-0.5 * (wrap_deg(angles_deg) / spread_deg) ** 2))


def pulls(glance: Glance, yaws_deg: Array) -> Array:
    """(yaws, targets): each target's merit, as far as a camera at that yaw is on it."""
    spreads_deg = np.maximum(_NEAR_SHARE * glance.boxes[:, 2], _NEAR_DEG)
    return np.asarray(glance.merits * bell(yaws_deg[:, None] - glance.boxes[:, 0], spreads_deg))


def _merits(glance: Glance) -> Array:
    """For each bearing."""
    company = bell(BEARINGS_DEG[:, None] - glance.boxes[:, 0], _COMPANY_DEG) @ glance.merits
    scenery = gaussian_filter1d(glance.draws.astype(float), _SCENERY_DEG / _BEARING_DEG, mode="wrap")
    chief = pulls(glance, BEARINGS_DEG).max(axis=1, initial=0)
    return np.asarray(chief + _COMPANY_SHARE * company + _SCENERY_MERIT * scenery / scenery.max())


def _earnings(glances: Sequence[Glance], step_s: float) -> Array:
    """(glances, bearings)."""
    merits = np.array([_merits(one) for one in glances])
    best_now = merits.max(axis=1)
    best_lately = maximum_filter1d(best_now, 2 * round(_RIVALRY_S / step_s) + 1)
    return np.asarray(merits / np.sqrt(best_now * best_lately)[:, None] * step_s)


def _best_way(earnings: Array, step_s: float) -> tuple[Array, list[int]]:
    """A state is a bearing and the shot's age in glances, up to the age at which it may end."""
    speeds = _TURNS_DEG / step_s / _FASTEST_DEG_S
    turn_costs = np.where(speeds <= 1, _TURN_COST * _TURNS_DEG + _HASTE_COST * step_s * speeds**2, np.inf)
    cut_costs = np.where(_TURNS_DEG >= _LEAST_CUT_DEG, _CUT_COST, np.inf)
    grown = max(math.ceil(_SHORTEST_SHOT_S / step_s), 2) - 1
    # Each way on from one glance to the next: a cut, a turn at each age, and a turn that leaves a grown shot grown.
    ages_before = [grown, *range(grown), grown]
    costs = np.array([cut_costs, *[turn_costs] * (grown + 1)])
    totals = np.full((grown + 1, len(BEARINGS_DEG)), -np.inf)
    totals[0] = earnings[0]
    origins = np.zeros((len(earnings), len(costs), len(BEARINGS_DEG)), np.uint8)
    stays_grown = np.zeros(earnings.shape, bool)
    for step in range(1, len(earnings)):
        offers = totals[ages_before][:, None] - costs
        offers[1:] -= _SEARCH_COST * _TURNS_DEG * (earnings[step].max() - earnings[step])[:, None] / step_s
        origins[step], best = offers.argmax(axis=2), offers.max(axis=2)
        stays_grown[step] = best[-1] >= best[-2]
        totals = np.vstack([best[:-2], best[-2:].max(axis=0)]) + earnings[step]
    age = min(grown, len(earnings) - 1)
    bearings, cuts = [int(totals[age].argmax())], []
    for step in range(len(earnings) - 1, 0, -1):
        way = age + int(age == grown and stays_grown[step, bearings[-1]])
        cuts += [step] * (way == 0)
        age = ages_before[way]
        bearings.append(int(origins[step, way, bearings[-1]]))
    return BEARINGS_DEG[bearings[::-1]], cuts[::-1]


def choose_course(glances: Sequence[Glance], *, step_s: float) -> tuple[Array, list[int]]:
    """A yaw for each glance, and the indexes of those that begin a new shot."""
    return _best_way(_earnings(glances, step_s), step_s)
