"""Where a shot's subject is at each glance. A *track* is (glances, 4) boxes, with NaN where it isn't seen.

Its yaws run on past ±180°, so that they never jump.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from pano_batch.arrays import Array
from pano_batch.sphere.geometry import wrap_deg
from pano_batch.sphere.views import View
from pano_batch.summary.camera.courses import bell, pulls
from pano_batch.summary.camera.glances import Glance

_LEAST_PULL = 0.02  # for a target to be the subject
_LEAST_PULL_SHARE, _USUAL_PERCENTILE = 0.3, 80  # and of the subject's usual one
_OCCLUSION_S = 1.5  # for so long before and after it is seen, a subject is taken to be there
_CENTRAL_SHARE = 0.3  # of a view's width and height: what it was framed for lies about so near its middle
# From one sighting to the next, a subject strays from its way by about so many degrees, and that share of its size.
_STRAY_DEG, _STRAY_SHARE = 8, 0.25
_LEAST_MATCH = 0.08  # from 0 to 1, by place and size
_MERIT_POWER = 0.3  # it only settles a tie
_INERTIA = 0.5  # of a subject's speed, against the latest measure of that


def track_along(glances: Sequence[Glance], course_deg: Array) -> Array:
    """Of whatever the course is on."""
    boxes, strengths = np.zeros((len(glances), 4)), np.zeros(len(glances))
    for index, (glance, yaw_deg) in enumerate(zip(glances, course_deg, strict=True)):
        if len(found := pulls(glance, np.array([yaw_deg]))[0]):
            boxes[index], strengths[index] = glance.boxes[found.argmax()], found.max()
    boxes[:, 0] = course_deg + wrap_deg(boxes[:, 0] - course_deg)
    boxes[strengths < max(_LEAST_PULL, _LEAST_PULL_SHARE * np.percentile(strengths, _USUAL_PERCENTILE))] = np.nan
    return boxes


def _follow(glances: Sequence[Glance], box: Array, rate: float) -> Array:
    """From the first glance, in which it has that box, through the others, which may go back in time."""
    track, speed_deg_s, last_beat = np.full((len(glances), 4), np.nan), 0.0, glances[0].beat
    track[0] = box
    for index, glance in enumerate(glances[1:], start=1):
        if (since_s := abs(glance.beat - last_beat) / rate) > 2 * _OCCLUSION_S:
            break
        offsets_deg = wrap_deg(glance.boxes[:, :2] - box[:2] - (speed_deg_s * since_s, 0))
        sizes = np.minimum(glance.boxes[:, 2:] / box[2:], box[2:] / glance.boxes[:, 2:]).prod(axis=1)
        matches = bell(offsets_deg, _STRAY_DEG + _STRAY_SHARE * box[2:]).prod(axis=1) * np.sqrt(sizes)
        if matches.max(initial=0) > _LEAST_MATCH:
            best = int(np.argmax(matches * (matches > _LEAST_MATCH) * glance.merits**_MERIT_POWER))
            turn_deg = speed_deg_s * since_s + offsets_deg[best, 0]
            speed_deg_s = _INERTIA * speed_deg_s + (1 - _INERTIA) * turn_deg / since_s
            track[index] = box = np.array([box[0] + turn_deg, *glance.boxes[best, 1:]])
            last_beat = glance.beat
    return track


def track_from(glances: Sequence[Glance], view: View, *, beat: int, rate: float) -> Array:
    """Of what a view shows at about that beat, whatever else happens."""
    middle_deg, fovs_deg = np.reshape(view.angles_deg, (2, 2))
    offers = []
    for index in np.argsort([abs(one.beat - beat) for one in glances], kind="stable")[:3]:  # one may have missed it
        offsets_deg = wrap_deg(glances[index].boxes[:, :2] - middle_deg)
        is_shown = (np.abs(offsets_deg) < fovs_deg / 2).all(axis=1)
        draws = glances[index].merits * bell(offsets_deg, _CENTRAL_SHARE * fovs_deg).prod(axis=1) * is_shown
        offers += [(draw, index, box) for draw, box in zip(draws, glances[index].boxes, strict=True)]
    draw, index, box = max(offers, key=lambda offer: offer[0], default=(0, 0, np.zeros(4)))
    if draw < _LEAST_PULL:
        return np.full((len(glances), 4), np.nan)
    return np.vstack([_follow(glances[index::-1], box, rate)[:0:-1], _follow(glances[index:], box, rate)])


def steadied(track: Array, times_s: Array) -> tuple[Array, Array]:
    """Without its flicker and its gaps; and whether the subject is there at each glance. It must be seen once."""
    seen = ~np.isnan(track[:, 0])
    boxes = median_filter(track[seen], (3, 1), mode="nearest")
    nearest_s = times_s[seen][np.rint(np.interp(times_s, times_s[seen], np.arange(seen.sum()))).astype(int)]
    filled = np.stack([np.interp(times_s, times_s[seen], column) for column in boxes.T], axis=1)
    return filled, np.abs(times_s - nearest_s) <= _OCCLUSION_S
