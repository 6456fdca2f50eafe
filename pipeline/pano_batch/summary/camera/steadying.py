"""One angle of a camera on a tripod: holds and steady pans, joined by easing.

It is the linear programme of Grundmann, Kwatra and Essa (2011), with wishes that cost in place of hard constraints.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from pano_batch.arrays import Array

# For speed, acceleration and jerk: the cost of a unit for a second, and the limit. The units are degrees and seconds.
_MOTIONS = ((1.0, 70.0), (0.6, 40.0), (0.25, np.inf))
_LEAST_MOVE_DEG = 4  # a camera that would move less in a whole shot holds still
_WINDOW_KNOTS, _LOOK_AHEAD_KNOTS = 180, 30  # a long shot is solved in parts, each starting as the last one ended


@dataclass(frozen=True)
class Wish:
    """That the angle lie between two others, at each knot."""

    low_deg: Array
    high_deg: Array
    cost: Array | float  # of a degree outside, for a second


def _solve(
    wishes: Sequence[Wish], knots: slice, start_deg: Array, step_s: float, bounds_deg: tuple[float, float]
) -> Array:
    """Each term has a slack for each of its rows, which is at least as large as what that row lacks."""
    count = len(wishes[0].low_deg[knots])
    rows = sparse.eye_array(count, format="csr")
    terms = [
        (rows, one.low_deg[knots], one.high_deg[knots], np.broadcast_to(one.cost, one.low_deg.shape)[knots], np.inf)
        for one in wishes
    ]
    for cost, limit in _MOTIONS:
        rows = (rows[1:] - rows[:-1]) / step_s
        rest = np.zeros(rows.shape[0])
        terms.append((rows, rest, rest, rest + cost, limit))
    matrices, lows, highs, costs, limits = zip(*terms, strict=True)
    matrix, sizes = sparse.vstack(matrices), [len(low) for low in lows]
    slack = -sparse.eye_array(sum(sizes))
    bounds = np.vstack([np.tile(bounds_deg, (count, 1)), np.outer(np.repeat(limits, sizes), [1, 1])])
    bounds[count:, 0], bounds[: len(start_deg)] = 0, start_deg[:, None]
    solved = linprog(
        np.concatenate([np.zeros(count), *costs]),
        A_ub=sparse.block_array([[-matrix, slack], [matrix, slack]]),
        b_ub=np.concatenate([-np.concatenate(lows), *highs]),
        bounds=bounds,
    )
    assert solved.success, solved.message
    return np.asarray(solved.x[:count])


def steady(wishes: Sequence[Wish], *, step_s: float, bounds_deg: tuple[float, float]) -> Array:
    """The angle at each of four or more knots, for `angle_at`."""
    count, angles_deg = len(wishes[0].low_deg), np.zeros(0)
    while len(angles_deg) < count:
        start_deg = angles_deg[-2:]  # where it is, and how fast it turns
        first = len(angles_deg) - len(start_deg)
        solved = _solve(wishes, slice(first, first + _WINDOW_KNOTS), start_deg, step_s, bounds_deg)
        angles_deg = np.append(
            angles_deg[:first], solved if first + len(solved) == count else solved[:-_LOOK_AHEAD_KNOTS]
        )
    return np.full(count, np.median(angles_deg)) if np.ptp(angles_deg) < _LEAST_MOVE_DEG else angles_deg


def angle_at(angles_deg: Array, knot: float) -> float:
    """A quadratic B-spline, whose speed and acceleration are within those of the knots."""
    nearest = min(max(round(knot), 1), len(angles_deg) - 2)
    (before, here, after), past = angles_deg[nearest - 1 : nearest + 2].tolist(), knot - nearest
    return float(here + (before - here) * (0.5 - past) ** 2 / 2 + (after - here) * (0.5 + past) ** 2 / 2)
