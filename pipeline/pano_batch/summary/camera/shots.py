"""From a rough course to a shot: whom it is on, how wide it is, and where the camera points at each frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from pano_batch.arrays import Array
from pano_batch.media.layout import Layout
from pano_batch.sphere.geometry import wrap_deg
from pano_batch.sphere.views import Region, View, fov_of, half_extent
from pano_batch.summary.camera.courses import choose_course
from pano_batch.summary.camera.glances import Glance, bearing_of
from pano_batch.summary.camera.room import room_round
from pano_batch.summary.camera.steadying import Wish, angle_at, steady
from pano_batch.summary.camera.takes import Take
from pano_batch.summary.camera.tracks import steadied, track_along, track_from

_KNOT_S = 1 / 3
_DECIMALS = 4  # of an angle, so that a table's row is the very view that was rendered
_SCENERY_BOX_DEG, _SCENERY_TILT_DEG = (65, 30), 12  # stands in where there is no subject
_DIAGONALS_DEG = (84, 118)  # a narrower view has few of the source's pixels, and a wider one stretches its corners
_MARGIN, _MARGIN_DEG = 1.25, 10  # round a subject: a factor, and then some more
_SIZE_PERCENTILE = 80
_UNDER_WAY_DEG_S, _TREND_GLANCES = (1.5, 3), 11  # a subject's speed over so long: swaying comes to nothing
_LEAD_S = 0.5  # the view leads a moving subject by so much of its way
_LEVELLING = 0.8  # of a subject's pitch, so that the horizon stays in the picture
# Shares of the view's width or height.
_HEADROOM, _LEAST_HEADROOM = 0.12, 0.05
_PLAY_UP = 0.07  # how far a subject may stray without the camera stirring
_PLAY_ACROSS = (0.11, 0.03)  # likewise, at rest and under way
_MOST_LEAD = 0.1
_SAFE_ACROSS = 0.4  # from the middle to a subject's edge
# Of a degree for a second. Turning by a degree costs 1.
_STRAY_COSTS = (1.5, 4.0)  # at rest and under way
_LOSS_COST = 6.0
_CENTRING_COST = 0.5  # for a whole shot, so that it settles where a still camera points, and never moves one
_SIGHT_DRIFT_DEG = 12  # scenery that moves less keeps its highlight's framing


@dataclass(frozen=True, kw_only=True)
class Shot:
    beats: range
    layout: Layout
    fovs_deg: tuple[float, float]
    yaws_deg: Array  # at knots, of which the second is on the first beat and the last but one on the end
    pitches_deg: Array

    def view(self, beat: int) -> View:
        knot = 1 + (beat - self.beats.start) / len(self.beats) * (len(self.yaws_deg) - 3)
        yaw_deg, pitch_deg = (round(angle_at(one, knot), _DECIMALS) for one in (self.yaws_deg, self.pitches_deg))
        hfov_deg, vfov_deg = (round(one, _DECIMALS) for one in self.fovs_deg)
        return View(
            yaw_deg=round(wrap_deg(yaw_deg), _DECIMALS), pitch_deg=pitch_deg, hfov_deg=hfov_deg, vfov_deg=vfov_deg
        )


def _scenery_boxes(glances: Sequence[Glance], course_deg: Array) -> Array:
    pitch_deg = np.median([one.horizons_deg[bearing_of(yaw)] for one, yaw in zip(glances, course_deg, strict=True)])
    tilt_deg = np.clip(pitch_deg, -_SCENERY_TILT_DEG, _SCENERY_TILT_DEG)
    return np.array([(yaw_deg, tilt_deg, *_SCENERY_BOX_DEG) for yaw_deg in course_deg])


def _fovs_deg(widths_deg: Array, heights_deg: Array, aspect: float) -> tuple[float, float]:
    """One for the whole shot: a zoom draws attention to itself."""
    across, up = (
        half_extent(min(np.percentile(sizes, _SIZE_PERCENTILE) * _MARGIN + _MARGIN_DEG, _DIAGONALS_DEG[1]))
        for sizes in (widths_deg, heights_deg)
    )
    least, most = (half_extent(diagonal_deg) / math.hypot(aspect, 1) for diagonal_deg in _DIAGONALS_DEG)
    up = min(max(up, across / aspect, least), most)
    return fov_of(up * aspect), fov_of(up)


def _wishes(
    ideal_deg: Array, play_deg: Array | float, stray_cost: Array | float, safe_deg: tuple[Array, Array], step_s: float
) -> list[Wish]:
    low_deg, high_deg = ideal_deg - play_deg, ideal_deg + play_deg
    return [
        Wish(ideal_deg, ideal_deg, _CENTRING_COST / (len(ideal_deg) * step_s)),
        Wish(low_deg, high_deg, stray_cost),
        Wish(np.minimum(safe_deg[0], low_deg), np.maximum(safe_deg[1], high_deg), _LOSS_COST),
    ]


def _trends_deg_s(yaws_deg: Array, times_s: Array) -> Array:
    """The lesser of its usual speed and its headway. So neither a leap of its box nor a passing crowd counts."""
    speeds_deg_s = np.gradient(yaws_deg, times_s) if len(times_s) > 1 else np.zeros(1)
    usual, headway = median_filter(speeds_deg_s, _TREND_GLANCES), uniform_filter1d(speeds_deg_s, _TREND_GLANCES)
    return np.asarray(np.median([usual, headway, np.zeros(len(usual))], axis=0))


def _yaw_wishes(yaws_deg: Array, trends_deg_s: Array, widths_deg: Array, hfov_deg: float, step_s: float) -> list[Wish]:
    spare_deg = _SAFE_ACROSS * hfov_deg - widths_deg / 2
    play, cost = (np.interp(np.abs(trends_deg_s), _UNDER_WAY_DEG_S, pair) for pair in (_PLAY_ACROSS, _STRAY_COSTS))
    ideal_deg = yaws_deg + np.clip(trends_deg_s * _LEAD_S, -_MOST_LEAD * hfov_deg, _MOST_LEAD * hfov_deg)
    return _wishes(ideal_deg, play * hfov_deg, cost, (yaws_deg - spare_deg, yaws_deg + spare_deg), step_s)


def _pitch_wishes(pitches_deg: Array, heights_deg: Array, vfov_deg: float, step_s: float) -> list[Wish]:
    """The head comes first: a subject that is too tall loses its feet."""
    lowest_deg, highest_deg = (pitches_deg + side * (heights_deg - vfov_deg) / 2 for side in (1, -1))
    ideal_deg = np.minimum(pitches_deg * _LEVELLING, highest_deg - _HEADROOM * vfov_deg)
    ideal_deg = np.maximum(ideal_deg, lowest_deg + _HEADROOM * vfov_deg)
    safe_deg = (lowest_deg + _LEAST_HEADROOM * vfov_deg, highest_deg)
    return _wishes(ideal_deg, _PLAY_UP * vfov_deg, _STRAY_COSTS[0], safe_deg, step_s)


def _times_s(glances: Sequence[Glance], rate: float) -> Array:
    return np.array([one.beat / rate for one in glances])


def _shot(take: Take, boxes: Array, *, rate: float, aspect: float) -> Shot:
    """`boxes` has what to show at each of the take's glances."""
    steps, times_s = max(round(len(take.beats) / rate / _KNOT_S), 1), _times_s(take.glances, rate)
    step_s = len(take.beats) / rate / steps
    knots_s = take.beats.start / rate + np.arange(-1, steps + 2) * step_s
    columns = [*boxes.T, _trends_deg_s(boxes[:, 0], times_s)]
    yaws_deg, pitches_deg, widths_deg, heights_deg, trends_deg_s = (np.interp(knots_s, times_s, one) for one in columns)
    yaws_deg += trends_deg_s * (knots_s - knots_s.clip(times_s[0], times_s[-1]))  # it doesn't stop when the shot does
    widths_deg *= np.cos(np.radians(pitches_deg))
    room = room_round(take.glances, boxes[:, 0], boxes[:, 1], _fovs_deg(widths_deg, heights_deg, aspect))
    across = _yaw_wishes(yaws_deg, trends_deg_s, widths_deg, room.fovs_deg[0], step_s)
    up = _pitch_wishes(pitches_deg, heights_deg, room.fovs_deg[1], step_s)
    return Shot(
        beats=take.beats,
        layout=take.layout,
        fovs_deg=room.fovs_deg,
        yaws_deg=steady(across, step_s=step_s, bounds_deg=room.yaws_deg),
        pitches_deg=steady(up, step_s=step_s, bounds_deg=room.pitches_deg),
    )


def free_shots(take: Take, *, rate: float, aspect: float) -> list[Shot]:
    """They fill the take, and are on whatever is best at the time."""
    step_s = float(np.median(np.diff(_times_s(take.glances, rate)))) if take.glances[1:] else _KNOT_S
    course_deg, cuts = choose_course(take.glances, step_s=step_s)
    ends = [(0, take.beats.start), *((cut, take.glances[cut].beat) for cut in cuts), (len(course_deg), take.beats.stop)]
    shots = []
    for (first, start), (last, stop) in pairwise(ends):
        glances, yaws_deg = take.glances[first:last], np.unwrap(course_deg[first:last], period=360)
        boxes, track = _scenery_boxes(glances, yaws_deg), track_along(glances, yaws_deg)
        if not np.isnan(track).all():
            subject, is_there = steadied(track, _times_s(glances, rate))
            boxes[is_there] = subject[is_there]
        shots.append(_shot(Take(range(start, stop), glances), boxes, rate=rate, aspect=aspect))
    return shots


def shot_of(take: Take, region: Region, *, beat: int, rate: float, aspect: float) -> Shot | None:
    """One that fills the take, and stays on what a region shows at that beat. None if its subject has left by then."""
    track = track_from(take.glances, region, beat=beat, rate=rate)
    if not np.isnan(track).all():
        boxes, _ = steadied(track, _times_s(take.glances, rate))
        if region.subject or np.ptp(boxes[:, 0]) > _SIGHT_DRIFT_DEG or beat not in take.beats:
            return _shot(take, boxes, rate=rate, aspect=aspect)
    elif region.subject and beat not in take.beats:
        return None
    sizes_deg = ((fov_deg - _MARGIN_DEG) / _MARGIN for fov_deg in (region.hfov_deg, region.vfov_deg))
    boxes = np.tile((region.yaw_deg, region.pitch_deg, *sizes_deg), (len(take.glances), 1))
    return _shot(take, boxes, rate=rate, aspect=aspect)
