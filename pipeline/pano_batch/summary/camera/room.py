"""The room that a shot has: clear of the rig and logos, and within a partial panorama's picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array
from pano_batch.sphere.geometry import wrap_deg
from pano_batch.sphere.views import View, fov_of, half_extent, outline_deg
from pano_batch.summary.camera.glances import BEARINGS_DEG, Glance

_HIGHEST_DEG = 75  # no view reaches further from the horizon: near a pole, the slightest pan spins the picture
_SURE_PERCENTILE = 60  # of the glances, since the network now and then sees a logo that isn't there
_NARROWING, _MOST_NARROWINGS = 0.95, 30


@dataclass(frozen=True)
class Room:
    fovs_deg: tuple[float, float]
    yaws_deg: tuple[float, float]  # the least and the most, for the view's middle
    pitches_deg: tuple[float, float]


def _floor_and_ceiling_deg(glances: Sequence[Glance], yaws_deg: Array, hfov_deg: float) -> tuple[float, float]:
    floors_deg, ceilings_deg = np.array([(one.floors_deg, one.ceilings_deg) for one in glances], float).swapaxes(0, 1)
    shown = (np.abs(wrap_deg(BEARINGS_DEG - yaws_deg[:, None])) <= hfov_deg / 2) & (floors_deg < ceilings_deg)
    floor_deg, roof_deg = (
        float(np.percentile(limits_deg.max(axis=1, where=shown, initial=-_HIGHEST_DEG), _SURE_PERCENTILE))
        for limits_deg in (floors_deg, -ceilings_deg)
    )
    return floor_deg, -roof_deg


def _sides_deg(glances: Sequence[Glance], yaw_deg: float) -> tuple[float, float]:
    """Where the picture ends, to the left and the right of a yaw."""
    is_open = np.mean([one.floors_deg < one.ceilings_deg for one in glances], axis=0) > 0.5
    if is_open.all() or not is_open.any():
        return -math.inf, math.inf
    offsets_deg = wrap_deg(BEARINGS_DEG - yaw_deg)
    inside_deg = yaw_deg + offsets_deg[is_open][np.abs(offsets_deg[is_open]).argmin()]
    closed_deg, half_deg = BEARINGS_DEG[~is_open], 180 / len(BEARINGS_DEG)
    left_deg, right_deg = (float((side * (closed_deg - inside_deg) % 360).min()) - half_deg for side in (-1, 1))
    return inside_deg - left_deg, inside_deg + right_deg


def _inset(low_deg: float, high_deg: float, by_deg: float) -> tuple[float, float]:
    by_deg = min(by_deg, (high_deg - low_deg) / 2)
    return low_deg + by_deg, max(high_deg - by_deg, low_deg + by_deg)


def room_round(glances: Sequence[Glance], yaws_deg: Array, pitches_deg: Array, fovs_deg: tuple[float, float]) -> Room:
    """For a view that would point so at each glance. It is narrowed until it fits."""
    floor_deg, ceiling_deg = _floor_and_ceiling_deg(glances, yaws_deg, fovs_deg[0])
    left_deg, right_deg = _sides_deg(glances, float(np.median(yaws_deg)))
    for narrowings in range(_MOST_NARROWINGS):
        hfov_deg, vfov_deg = (fov_of(half_extent(one) * _NARROWING**narrowings) for one in fovs_deg)
        tilts_deg = _inset(floor_deg, ceiling_deg, vfov_deg / 2)
        tilt_deg = float(np.abs(pitches_deg.clip(*tilts_deg)).max())
        reach_deg = outline_deg(View(yaw_deg=0, pitch_deg=tilt_deg, hfov_deg=hfov_deg, vfov_deg=vfov_deg))[0].max()
        if vfov_deg <= ceiling_deg - floor_deg and 2 * reach_deg <= right_deg - left_deg:
            break
    return Room((hfov_deg, vfov_deg), _inset(left_deg, right_deg, float(reach_deg)), tilts_deg)
