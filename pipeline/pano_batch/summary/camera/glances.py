"""What the operator keeps of a frame: a few hundred numbers, so that hours of them take little memory."""

import math
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array
from pano_batch.media.layout import Layout
from pano_batch.regions.footprints import ROWS
from pano_batch.regions.observation import Observation
from pano_batch.regions.stakes import Stakes, find_stakes
from pano_batch.regions.targets import Target, cells_in, find_targets
from pano_batch.sphere.geometry import column_yaws_deg, row_pitches_deg

BEARINGS_DEG = column_yaws_deg(64)  # the yaws that a glance has a number for
_MOST_TARGETS = 12
_PRESENCE_SHARE = 0.5  # added to importance: what draws the eye flickers from frame to frame, and size doesn't
_USUAL_ATTENTION = 0.1  # the share of a frame's that a chief subject holds
_ON_THE_MOVE, _MOVING_FACTOR = 0.3, 1.3  # the share of a walker's box that changes, and what that does to a merit
_CLUTTER_DEG = 25  # a view tilts to avoid the rig and lettering only if they are further from the horizon
_ROW_DEG = 180 / ROWS


@dataclass(frozen=True, kw_only=True, slots=True)
class Glance:
    beat: int
    layout: Layout
    boxes: Array  # (targets, 4): yaw, pitch, width and height in degrees
    merits: Array  # of following each
    # These have a number for each bearing.
    draws: Array  # attention, with its peak at 1
    horizons_deg: Array  # the pitch at which that lies
    floors_deg: Array  # below it are the rig, a logo, or no picture. 90 if there is none at any pitch
    ceilings_deg: Array


def _merit(target: Target, frame: Observation, stakes: Stakes) -> float:
    """A still has room for five views and a video for one, so attention and movement count for more here."""
    cells = cells_in(target.box)
    attention = math.sqrt(stakes.gains[cells].sum() / _USUAL_ATTENTION)
    movement = np.interp(frame.motion.moving[cells].mean(), (0, _ON_THE_MOVE), (1, _MOVING_FACTOR))
    return float((target.importance + _PRESENCE_SHARE * target.presence) * attention * movement)


def _by_bearing(cells: Array) -> Array:
    """(rows, bearings, the columns of each)."""
    return cells.reshape(ROWS, len(BEARINGS_DEG), -1)


def _depths_deg(blocked: Array, clutter: Array) -> Array:
    """How far from the first row's pole a view should stay."""
    is_clear = np.arange(ROWS)[:, None] * _ROW_DEG > 90 - _CLUTTER_DEG
    barred = np.logical_and.accumulate(blocked) | (clutter & ~is_clear)
    return np.asarray((barred * np.arange(1, ROWS + 1)[:, None]).max(axis=0) * _ROW_DEG)


def _limits_deg(stakes: Stakes) -> tuple[Array, Array]:
    blocked, clutter = (_by_bearing(cells).max(axis=2) for cells in (stakes.blocked, stakes.clutter > 0))
    return _depths_deg(blocked[::-1], clutter[::-1]) - 90, 90 - _depths_deg(blocked, clutter)


def glance_at(frame: Observation, *, beat: int, layout: Layout) -> Glance:
    stakes = find_stakes(frame)
    targets = find_targets(frame, stakes)[:_MOST_TARGETS]
    boxes = [(one.box.yaw_deg, one.box.pitch_deg, one.box.width_deg, one.box.height_deg) for one in targets]
    gains = _by_bearing(stakes.gains).sum(axis=2) + 1e-12
    floors_deg, ceilings_deg = _limits_deg(stakes)
    return Glance(
        beat=beat,
        layout=layout,
        boxes=np.array(boxes, np.float32).reshape(-1, 4),
        merits=np.array([_merit(one, frame, stakes) for one in targets], np.float32),
        draws=(gains.sum(axis=0) / gains.sum(axis=0).max()).astype(np.float16),
        horizons_deg=np.rint(row_pitches_deg(ROWS) @ gains / gains.sum(axis=0)).astype(np.int8),
        floors_deg=np.ceil(floors_deg).astype(np.int8),
        ceilings_deg=np.floor(ceilings_deg).astype(np.int8),
    )


def bearing_of(yaw_deg: float) -> int:
    return int((yaw_deg + 180) // (360 / len(BEARINGS_DEG))) % len(BEARINGS_DEG)
