"""Views measured by what they really cover on the sphere.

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
CELL_AREAS = solid_angles(ROWS, COLUMNS)[:, 0].astype(float32)

_YAW, _PITCH, _HFOV, _VFOV = range(4)  # of a view's row

# Constants are float32 throughout, or the loops would be worked in doubles, at half the speed.
_HALF_CELL = float32(0.5)  # a cell whose middle is on the edge is half inside
_MARGIN_CELLS = float32(1.75)  # inside the edge, from where a gain counts in full; a peak within it is cut
_ROOM_CELLS, _ROOM_GAIN = float32(8), float32(0.2)  # a peak so far inside has room, and adds this share of itself


@helper
def _rows(view: Array) -> tuple[int, int]:
    """The rows that a view can touch. Towards the horizon its corners reach further than the middle of its edge."""
    top_deg, bottom_deg = view[_PITCH] + view[_VFOV] / 2, view[_PITCH] - view[_VFOV] / 2
    corners = math.cos(math.radians(view[_HFOV] / 2))
    top_deg, bottom_deg = max(top_deg, top_deg * corners / 2), min(bottom_deg, bottom_deg * corners / 2)
    return max(int((90 - top_deg) / _CELL_DEG) - 1, 0), min(int((90 - bottom_deg) / _CELL_DEG) + 2, ROWS)


@helper
def _cover(view: Array, depths: Array) -> tuple[int, int]:
    """Writes how far inside the view each cell is, in cells, to the rows of `depths` that it returns the range of."""
    yaw, pitch = math.radians(view[_YAW]), math.radians(view[_PITCH])
    across, up = math.radians(view[_HFOV] / 2), math.radians(view[_VFOV] / 2)
    cells = 1 / math.radians(_CELL_DEG)  # to a radian
    sin_yaw, cos_yaw = float32(math.sin(yaw)), float32(math.cos(yaw))
    sin_pitch, cos_pitch = float32(math.sin(pitch)), float32(math.cos(pitch))
    sin_across, cos_across = float32(math.sin(across) * cells), float32(math.cos(across) * cells)
    sin_up, cos_up = float32(math.sin(up) * cells), float32(math.cos(up) * cells)
    first, last = _rows(view)
    for row in range(uint64(first), uint64(last)):
        height, radius = _SIN_PITCH[row], _COS_PITCH[row]
        for column in range(COLUMNS):
            # The cell's direction as the camera has it: turned back by the yaw, and then by the pitch.
            right = radius * (_SIN_YAW[column] * cos_yaw - _COS_YAW[column] * sin_yaw)
            level = radius * (_COS_YAW[column] * cos_yaw + _SIN_YAW[column] * sin_yaw)
            ahead, above = level * cos_pitch + height * sin_pitch, height * cos_pitch - level * sin_pitch
            # Its distance from the planes of the view's sides, and of its top and bottom. Outside, that is negative.
            sides, ends = ahead * sin_across - abs(right) * cos_across, ahead * sin_up - abs(above) * cos_up
            depths[row, column] = sides if sides < ends else ends
    return first, last


@helper
def _ramp(value: float) -> float:
    """Clips it to 0..1, in a way that vectorises."""
    value = value if value > float32(0) else float32(0)
    return value if value < float32(1) else float32(1)


@kernel
def net_gains(views: Array, gains: Array, costs: Array, peaks: Array) -> Array:
    """Gains count in full only a margin inside the edge, and costs up to it.

    A peak counts against a view whose edge cuts it, and for one that has room round it.
    """
    depths, totals = np.empty((ROWS, COLUMNS), float32), np.empty(len(views))
    for index in range(len(views)):
        first, last = _cover(views[index], depths)
        total = float32(0)
        for row in range(uint64(first), uint64(last)):
            for column in range(COLUMNS):
                depth = depths[row, column] + _HALF_CELL
                on_edge = _ramp(float32(1) - abs(depth - float32(1)) / _MARGIN_CELLS)
                placing = _ramp(depth / _ROOM_CELLS) * _ROOM_GAIN - on_edge
                total += _ramp(depth / _MARGIN_CELLS) * gains[row, column] - _ramp(depth) * costs[row, column]
                total += placing * peaks[row, column]
        totals[index] = total
    return totals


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
                    total += _ramp(depths[row, column] + _HALF_CELL) * maps[layer, row, column]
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
            shares[row, column] = _ramp(shares[row, column] + _HALF_CELL) if inside else float32(0)
            area += shares[row, column] * CELL_AREAS[row]
    return float(area)


@kernel
def paint(views: Array) -> tuple[Array, Array]:
    """The share of each cell that is in each view, and each view's share of the sphere."""
    shares, areas = np.empty((len(views), ROWS, COLUMNS), float32), np.empty(len(views), float32)
    for index in range(len(views)):
        areas[index] = _paint(views[index], shares[index])
    return shares, areas


def overlaps(views: Array) -> Array:
    """(n, n): the share of each pair's smaller view that lies in the other, so a nested view counts in full."""
    shares, areas = paint(views)
    weighted = shares * np.sqrt(CELL_AREAS)[:, None]
    weighted = weighted[:, weighted.any(axis=(0, 2))].reshape(len(views), -1)
    return np.asarray(weighted @ weighted.T / np.minimum.outer(areas, areas))


@kernel
def reshape(views: Array, limits_deg: Array, least_deg: float, shapes: tuple[float, float]) -> None:
    """Makes views presentable, in place. Each has its own limit. `shapes` is the least and most width over height."""
    least = math.tan(math.radians(least_deg / 2))
    for index in range(len(views)):
        view, limit_deg = views[index], limits_deg[index]
        # As half-sides of the picture plane: within the limits; grown to an allowed shape; shrunk to the limit again.
        width = max(math.tan(math.radians(min(view[_HFOV], limit_deg) / 2)), least)
        height = max(math.tan(math.radians(min(view[_VFOV], limit_deg) / 2)), least)
        width, height = max(width, height * shapes[0]), max(height, width / shapes[1])
        excess = max(max(width, height) / math.tan(math.radians(limit_deg / 2)), 1.0)
        view[_HFOV] = 2 * math.degrees(math.atan(width / excess))
        view[_VFOV] = 2 * math.degrees(math.atan(height / excess))
        view[_PITCH] = max(min(view[_PITCH], 90.0), -90.0)
