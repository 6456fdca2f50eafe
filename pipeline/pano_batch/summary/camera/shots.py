"""From a rough course to a shot: whom it is on, how wide it is, and where the camera points at each frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from pano_batch.arrays import Array
from pano_batch.media.layout import Layout
from pano_batch.sphere.geometry import wrap_deg
from pano_batch.sphere.views import Region, View, fov_of, half_extent
from pano_batch.summary.camera.courses import course_through, free_course, pulls
from pano_batch.summary.camera.glances import Glance, bearing_of
from pano_batch.summary.camera.room import room_round
from pano_batch.summary.camera.steadying import Wish, angle_at, steady
from pano_batch.summary.camera.takes import Take

_KNOT_S = 1 / 3
_DECIMALS = 4  # of an angle, so that a table's row is the very view that was rendered
_LEAST_PULL, _LEAST_PULL_SHARE = 0.03, 0.3  # for a target to be the subject; the share is of the usual one's
_OCCLUSION_S = 1.5  # for so long before and after it is seen, a subject is taken to be there
_SCENERY_BOX_DEG, _SCENERY_TILT_DEG = (65, 30), 12  # stands in where there is no subject
_DIAGONALS_DEG = (84, 118)  # a narrower view has few of the source's pixels, and a wider one stretches its corners
_MARGIN, _MARGIN_DEG = 1.25, 10  # round a subject: a factor, and then some more
_SIZE_PERCENTILE = 80
_LEAD_S = 0.5  # the view leads a moving subject by so much of its way
_LEVELLING = 0.8  # of a subject's pitch, so that the horizon stays in the picture
# Shares of the view's width or height.
_HEADROOM, _LEAST_HEADROOM = 0.12, 0.05
_PLAY_ACROSS, _PLAY_UP = 0.11, 0.07  # how far a subject may stray without the camera stirring
_SAFE_ACROSS = 0.4  # from the middle to a subject's edge
# Of a degree for a second. Turning by a degree costs 1.
_STRAY_COST, _LOSS_COST = 1.5, 6.0
_CENTRING_COST = 0.5  # for a whole shot, so that it settles where a still camera points, and never moves one
_REGION_REACH = 0.25  # of a highlight's width: its subject lies so near its middle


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


def _subject_boxes(glances: Sequence[Glance], course_deg: Array, rate: float) -> Array:
    """(glances, 4), with yaws that run on through the seam, as the course's do. A row is NaN where there is none."""
    boxes, strengths = np.full((len(glances), 4), np.nan), np.zeros(len(glances))
    for index, (glance, yaw_deg) in enumerate(zip(glances, course_deg, strict=True)):
        if len(found := pulls(glance, np.array([yaw_deg]))[0]):
            boxes[index], strengths[index] = glance.boxes[found.argmax()], found.max()
    boxes[:, 0] = course_deg + wrap_deg(boxes[:, 0] - course_deg)
    seen = strengths > max(_LEAST_PULL, _LEAST_PULL_SHARE * np.percentile(strengths, _SIZE_PERCENTILE))
    if not seen.any():
        return np.full_like(boxes, np.nan)
    times_s = np.array([one.beat for one in glances]) / rate
    steadied = median_filter(boxes[seen], (3, 1), mode="nearest")
    boxes = np.stack([np.interp(times_s, times_s[seen], column) for column in steadied.T], axis=1)
    nearest_s = times_s[seen][np.rint(np.interp(times_s, times_s[seen], np.arange(seen.sum()))).astype(int)]
    return np.where((np.abs(times_s - nearest_s) <= _OCCLUSION_S)[:, None], boxes, np.nan)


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


def _wishes(ideal_deg: Array, play_deg: float, safe_deg: tuple[Array, Array], length_s: float) -> list[Wish]:
    return [
        Wish(ideal_deg, ideal_deg, _CENTRING_COST / length_s),
        Wish(ideal_deg - play_deg, ideal_deg + play_deg, _STRAY_COST),
        Wish(np.minimum(safe_deg[0], ideal_deg - play_deg), np.maximum(safe_deg[1], ideal_deg + play_deg), _LOSS_COST),
    ]


def _yaw_wishes(yaws_deg: Array, widths_deg: Array, hfov_deg: float, step_s: float) -> list[Wish]:
    speeds_deg_s = median_filter(np.gradient(yaws_deg, step_s), 5, mode="nearest")
    play_deg, spare_deg = _PLAY_ACROSS * hfov_deg, _SAFE_ACROSS * hfov_deg - widths_deg / 2
    ideal_deg = yaws_deg + np.clip(speeds_deg_s * _LEAD_S, -play_deg, play_deg)
    return _wishes(ideal_deg, play_deg, (yaws_deg - spare_deg, yaws_deg + spare_deg), len(yaws_deg) * step_s)


def _pitch_wishes(pitches_deg: Array, heights_deg: Array, vfov_deg: float, step_s: float) -> list[Wish]:
    """The head comes first: a subject that is too tall loses its feet."""
    lowest_deg, highest_deg = (pitches_deg + side * (heights_deg - vfov_deg) / 2 for side in (1, -1))
    ideal_deg = np.minimum(pitches_deg * _LEVELLING, highest_deg - _HEADROOM * vfov_deg)
    ideal_deg = np.maximum(ideal_deg, lowest_deg + _HEADROOM * vfov_deg)
    safe_deg = (lowest_deg + _LEAST_HEADROOM * vfov_deg, highest_deg)
    return _wishes(ideal_deg, _PLAY_UP * vfov_deg, safe_deg, len(pitches_deg) * step_s)


def _shot(take: Take, boxes: Array, *, rate: float, aspect: float) -> Shot:
    """`boxes` has what to show at each of the take's glances."""
    steps = max(round(len(take.beats) / rate / _KNOT_S), 1)
    step_s = len(take.beats) / rate / steps
    knots, beats = take.beats.start + np.arange(-1, steps + 2) * step_s * rate, [one.beat for one in take.glances]
    yaws_deg, pitches_deg, widths_deg, heights_deg = (np.interp(knots, beats, column) for column in boxes.T)
    widths_deg = widths_deg * np.cos(np.radians(pitches_deg))
    wanted_deg = _fovs_deg(widths_deg, heights_deg, aspect)
    room = room_round(take.glances, boxes[:, 0], boxes[:, 1], wanted_deg)
    hfov_deg, vfov_deg = room.fovs_deg
    return Shot(
        beats=take.beats,
        layout=take.layout,
        fovs_deg=room.fovs_deg,
        yaws_deg=steady(_yaw_wishes(yaws_deg, widths_deg, hfov_deg, step_s), step_s=step_s, bounds_deg=room.yaws_deg),
        pitches_deg=steady(
            _pitch_wishes(pitches_deg, heights_deg, vfov_deg, step_s), step_s=step_s, bounds_deg=room.pitches_deg
        ),
    )


def _step_s(take: Take, rate: float) -> float:
    beats = [one.beat for one in take.glances]
    return float(np.median(np.diff(beats))) / rate if beats[1:] else _KNOT_S


def free_shots(take: Take, *, rate: float, aspect: float) -> list[Shot]:
    """They fill the take, and are on whatever is best at the time."""
    course_deg, cuts = free_course(take.glances, step_s=_step_s(take, rate))
    ends = [(0, take.beats.start), *((cut, take.glances[cut].beat) for cut in cuts), (len(course_deg), take.beats.stop)]
    shots = []
    for (first, start), (last, stop) in pairwise(ends):
        glances, yaws_deg = take.glances[first:last], np.unwrap(course_deg[first:last], period=360)
        boxes = _subject_boxes(glances, yaws_deg, rate)
        boxes = np.where(np.isnan(boxes), _scenery_boxes(glances, yaws_deg), boxes)
        shots.append(_shot(Take(range(start, stop), glances), boxes, rate=rate, aspect=aspect))
    return shots


def shot_of(take: Take, region: Region, *, beat: int, rate: float, aspect: float) -> Shot | None:
    """One that fills the take, and stays on what a region shows at that beat. None if its subject has left by then."""
    index = int(np.abs(np.array([one.beat for one in take.glances]) - beat).argmin())
    course_deg = course_through(
        take.glances,
        step_s=_step_s(take, rate),
        index=index,
        yaw_deg=region.yaw_deg,
        reach_deg=_REGION_REACH * region.hfov_deg,
    )
    course_deg = np.unwrap(course_deg, period=360)
    boxes = _subject_boxes(take.glances, course_deg, rate)
    seen = np.flatnonzero(~np.isnan(boxes[:, 0]))
    if index in seen and abs(boxes[index, 1] - region.pitch_deg) < region.vfov_deg / 2:
        boxes = np.stack([np.interp(np.arange(len(boxes)), seen, column[seen]) for column in boxes.T], axis=1)
    elif region.subject and beat not in take.beats:
        return None
    else:
        sizes_deg = ((fov_deg - _MARGIN_DEG) / _MARGIN for fov_deg in (region.hfov_deg, region.vfov_deg))
        boxes[:] = (region.yaw_deg, region.pitch_deg, *sizes_deg)
    return _shot(take, boxes, rate=rate, aspect=aspect)
