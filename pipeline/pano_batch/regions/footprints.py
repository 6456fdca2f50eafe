"""Views measured by what they really cover on the sphere, and nudged to cover it better.

A view here is a row of four angles in degrees: yaw, pitch, hfov, vfov. Maps are (ROWS, COLUMNS) float32 and hold
amounts per cell. A cell on a view's edge counts in part, so that small moves make small changes.
"""

import math

import numpy as np
from numpy import float32, uint64

from pano_batch.arrays import Array
from pano_batch.regions.compiled import helper, kernel
from pano_batch.sphere.geometry import column_yaws_deg, row_pitches_deg, solid_angles

ROWS, COLUMNS = 64, 128
_CELL_DEG = 360 / COLUMNS
_PITCHES, _YAWS = np.radians(row_pitches_deg(ROWS)), np.radians(column_yaws_deg(COLUMNS))
_SIN_PITCH, _COS_PITCH = np.sin(_PITCHES).astype(float32), np.cos(_PITCHES).astype(float32)
_SIN_YAW, _COS_YAW = np.sin(_YAWS).astype(float32), np.cos(_YAWS).astype(float32)
_CELL_AREAS = solid_angles(ROWS, COLUMNS)[:, 0].astype(float32)

MOST_OVERLAP = 0.3  # of the smaller of two views
_SPARE_STEP_DEG = 6.0
_NUDGE_STEPS_DEG = (10.0, _SPARE_STEP_DEG, _SPARE_STEP_DEG, 3.0)
_MOVES_A_STEP = 3
_MARGIN_CELLS, _ROOM_CELLS, _ROOM_WORTH = float32(1.75), float32(8), float32(0.2)
# Changes to yaw, pitch, hfov and vfov: pan, tilt, zoom, and each edge alone.
_MOVES = np.array(
    [(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 1), (0.5, 0, 1, 0), (-0.5, 0, 1, 0), (0, 0.5, 0, 1), (0, -0.5, 0, 1)]
)


@helper
def _rows(view: Array) -> tuple[int, int]:
    """The rows that a view can touch. Towards the horizon its corners reach further than the middle of its edge."""
    top_deg, bottom_deg = view[1] + view[3] / 2, view[1] - view[3] / 2
    corners = math.cos(math.radians(view[2] / 2))
    top_deg, bottom_deg = max(top_deg, top_deg * corners / 2), min(bottom_deg, bottom_deg * corners / 2)
    return max(int((90 - top_deg) / _CELL_DEG) - 1, 0), min(int((90 - bottom_deg) / _CELL_DEG) + 2, ROWS)


@helper
def _cover(view: Array, depths: Array) -> tuple[int, int]:
    """Writes how far inside the view each cell is, in cells, to the rows of `depths` that it returns the range of."""
    yaw, pitch, across, up = (
        math.radians(view[0]),
        math.radians(view[1]),
        math.radians(view[2] / 2),
        math.radians(view[3] / 2),
    )
    cells = 1 / math.radians(_CELL_DEG)
    sin_yaw, cos_yaw = float32(math.sin(yaw)), float32(math.cos(yaw))
    sin_pitch, cos_pitch = float32(math.sin(pitch)), float32(math.cos(pitch))
    sin_across, cos_across = float32(math.sin(across) * cells), float32(math.cos(across) * cells)
    sin_up, cos_up = float32(math.sin(up) * cells), float32(math.cos(up) * cells)
    first, last = _rows(view)
    for row in range(uint64(first), uint64(last)):
        height, radius = _SIN_PITCH[row], _COS_PITCH[row]
        for column in range(COLUMNS):
            right = radius * (_SIN_YAW[column] * cos_yaw - _COS_YAW[column] * sin_yaw)
            level = radius * (_COS_YAW[column] * cos_yaw + _SIN_YAW[column] * sin_yaw)
            ahead, above = level * cos_pitch + height * sin_pitch, height * cos_pitch - level * sin_pitch
            sides, ends = ahead * sin_across - abs(right) * cos_across, ahead * sin_up - abs(above) * cos_up
            depths[row, column] = sides if sides < ends else ends
    return first, last


@helper
def _ramp(value: float) -> float:
    value = value if value > float32(0) else float32(0)
    return value if value < float32(1) else float32(1)


@helper
def _worth(depths: Array, rows: tuple[int, int], gains: Array, costs: Array, subjects: Array) -> float:
    """Gains count in full only a margin inside the edge, and costs up to it.

    A subject counts against a view whose edge cuts it, and for one that has room round it.
    """
    total = float32(0)
    for row in range(uint64(rows[0]), uint64(rows[1])):
        for column in range(COLUMNS):
            depth = depths[row, column] + float32(0.5)
            on_edge = _ramp(float32(1) - abs(depth - float32(1)) / _MARGIN_CELLS)
            placing = _ramp(depth / _ROOM_CELLS) * _ROOM_WORTH - on_edge
            total += _ramp(depth / _MARGIN_CELLS) * gains[row, column] - _ramp(depth) * costs[row, column]
            total += placing * subjects[row, column]
    return float(total)


@kernel
def sums_inside(views: Array, maps: Array) -> Array:
    """(len(maps), len(views)): each map's sum within each view."""
    depths, sums = np.empty((ROWS, COLUMNS), float32), np.empty((len(maps), len(views)))
    for index in range(len(views)):
        first, last = _cover(views[index], depths)
        for layer in range(len(maps)):
            total = float32(0)
            for row in range(uint64(first), uint64(last)):
                for column in range(COLUMNS):
                    total += _ramp(depths[row, column] + float32(0.5)) * maps[layer, row, column]
            sums[layer, index] = total
    return sums


@helper
def _paint(view: Array, shares: Array) -> float:
    """Fills a map with the share of each cell that is in the view, and returns the view's share of the sphere."""
    first, last = _cover(view, shares)
    area = float32(0)
    for row in range(ROWS):
        inside = first <= row < last
        for column in range(COLUMNS):
            shares[row, column] = _ramp(shares[row, column] + float32(0.5)) if inside else float32(0)
            area += shares[row, column] * _CELL_AREAS[row]
    return float(area)


@kernel
def _paint_all(views: Array) -> tuple[Array, Array]:
    shares, areas = np.empty((len(views), ROWS, COLUMNS), float32), np.empty(len(views), float32)
    for index in range(len(views)):
        areas[index] = _paint(views[index], shares[index])
    return shares, areas


def overlaps(views: Array) -> Array:
    """(n, n): the share of each pair's smaller view that lies in the other, so a nested view counts in full."""
    shares, areas = _paint_all(views)
    weighted = shares * np.sqrt(_CELL_AREAS)[:, None]
    weighted = weighted[:, weighted.any(axis=(0, 2))].reshape(len(views), -1)
    return np.asarray(weighted @ weighted.T / np.minimum.outer(areas, areas))


@kernel
def reshape(views: Array, shape: tuple[float, float, float, float]) -> None:
    """Makes views presentable, in place. `shape` is the least and greatest field of view, then aspect ratio."""
    _reshape(views, shape)


@helper
def _reshape(views: Array, shape: tuple[float, float, float, float]) -> None:
    least, most = math.tan(math.radians(shape[0] / 2)), math.tan(math.radians(shape[1] / 2))
    for view in views:
        width = max(math.tan(math.radians(min(view[2], shape[1]) / 2)), least)
        height = max(math.tan(math.radians(min(view[3], shape[1]) / 2)), least)
        width, height = max(width, height * shape[2]), max(height, width / shape[3])
        excess = max(width / most, height / most, 1.0)
        view[2], view[3] = 2 * math.degrees(math.atan(width / excess)), 2 * math.degrees(math.atan(height / excess))
        view[1] = max(min(view[1], 90.0), -90.0)


@kernel
def nudge(
    views: Array, spares: Array, gains: Array, costs: Array, subjects: Array, shape: tuple[float, float, float, float]
) -> None:
    """Moves each view's edges, in place, while that adds to what the views are worth together.

    A gain counts once, however many views hold it. Cutting a subject costs even if another view shows the rest.
    A view whose neighbours have taken what it had gives way to a spare. Views never come to overlap by too much.
    """
    count = len(views)
    shares, areas = np.empty((count, ROWS, COLUMNS), float32), np.empty(count)
    left, depths = np.empty((ROWS, COLUMNS), float32), np.empty((ROWS, COLUMNS), float32)
    trial, best = np.empty((1, 4)), np.empty(4)
    for index in range(count):
        areas[index] = _paint(views[index], shares[index])
    for step_deg in _NUDGE_STEPS_DEG:
        for index in range(count):
            view = views[index]
            for row in range(ROWS):
                for column in range(COLUMNS):
                    left[row, column] = gains[row, column]
                for other in range(count):
                    for column in range(COLUMNS if other != index else 0):
                        left[row, column] *= float32(1) - shares[other, row, column]
            rows = _cover(view, depths)
            worth = _worth(depths, rows, left, costs, subjects)
            for attempt in range(_MOVES_A_STEP):
                before = worth
                for move in range(-len(spares) if attempt == 0 and step_deg == _SPARE_STEP_DEG else 0, 2 * len(_MOVES)):
                    for angle in range(4):
                        if move < 0:
                            trial[0, angle] = spares[move, angle]
                        else:
                            trial[0, angle] = view[angle] + _MOVES[move >> 1, angle] * (
                                step_deg if move & 1 else -step_deg
                            )
                    _reshape(trial, shape)
                    rows = _cover(trial[0], depths)
                    offer = _worth(depths, rows, left, costs, subjects)
                    if offer > worth + 1e-6 and _keeps_apart(trial[0], index, shares, areas, depths):
                        worth = offer
                        for angle in range(4):
                            best[angle] = trial[0, angle]
                if worth == before:
                    break
                for angle in range(4):
                    view[angle] = best[angle]
            areas[index] = _paint(view, shares[index])


@helper
def _keeps_apart(view: Array, index: int, shares: Array, areas: Array, scratch: Array) -> bool:
    area = _paint(view, scratch)
    first, last = _rows(view)
    for other in range(len(shares)):
        common = float32(0)
        for row in range(uint64(first), uint64(last)):
            for column in range(COLUMNS):
                common += scratch[row, column] * shares[other, row, column] * _CELL_AREAS[row]
        if other != index and common > MOST_OVERLAP * min(area, areas[other]):
            return False
    return True
