"""Moving the chosen views' edges while that adds to their score together."""

import numpy as np

from pano_batch.arrays import Array
from pano_batch.regions import footprints
from pano_batch.regions.composition import MOST_OVERLAP, Composer

_SPARE_STEP_DEG = 6.0
_STEPS_DEG = (16.0, _SPARE_STEP_DEG, _SPARE_STEP_DEG, 3.0)
_MOVES_A_STEP = 3
_LEAST_GAIN = 1e-6
# Changes to yaw, pitch, hfov and vfov: pan, tilt, zoom, and each edge alone.
_ONE_WAY = np.array(
    [(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 1), (0.5, 0, 1, 0), (-0.5, 0, 1, 0), (0, 0.5, 0, 1), (0, -0.5, 0, 1)]
)
_MOVES = np.vstack([_ONE_WAY, -_ONE_WAY])


def _improved(view: Array, others: Array, spares: Array, composer: Composer, step_deg: float) -> Array:
    shares, areas = footprints.paint(others)
    gains_left = composer.stakes.gains * (1 - shares).prod(axis=0)
    held_elsewhere = composer.measure(others)[0].max(axis=0, initial=0)
    shares *= footprints.CELL_AREAS[:, None]

    def keeps_apart(trial: Array) -> bool:
        share, area = footprints.paint(trial[None])
        return bool((shares.reshape(-1, share.size) @ share.ravel() <= MOST_OVERLAP * np.minimum(areas, area)).all())

    for _ in range(_MOVES_A_STEP):
        moved = composer.bounds.fit(view + step_deg * _MOVES, composer.limits_deg(composer.measure(view[None])[0])[0])
        trials, spares = np.vstack([view, moved, spares]), spares[:0]
        scores = composer.scores(trials, gains_left, held_elsewhere)
        better = (at for at in np.argsort(-scores, kind="stable") if scores[at] > scores[0] + _LEAST_GAIN)
        if not (best := next((at for at in better if keeps_apart(trials[at])), 0)):
            break
        view = trials[best]
    return view


def nudge(views: Array, spares: Array, composer: Composer) -> Array:
    """Attention counts once, however many views hold it, and views never come to overlap by too much.

    A view whose neighbours have taken what it had gives way to a spare.
    """
    views = views.copy()
    for step_deg in _STEPS_DEG:
        offered = spares if step_deg == _SPARE_STEP_DEG else spares[:0]
        for index in range(len(views)):
            views[index] = _improved(views[index], np.delete(views, index, axis=0), offered, composer, step_deg)
    return views
