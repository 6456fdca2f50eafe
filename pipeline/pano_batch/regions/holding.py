"""How well views hold boxes, and how badly they cut them."""

import math
from collections.abc import Sequence

import numpy as np

from pano_batch.arrays import Array
from pano_batch.regions.compiled import helper, kernel
from pano_batch.saliency.contents import Box
from pano_batch.sphere.geometry import to_directions

# Points that stand for a box, from -1 to 1 across and up: its top, its middle, the rest of its rim, and its inside.
# Its corners are left out, being mostly background.
_RIM = [
    (0, -1),
    (-1, 0),
    (1, 0),
    *((x * wide, y * tall) for wide, tall in ((0.5, 0.95), (0.9, 0.5)) for x in (-1, 1) for y in (-1, 1)),
]
_INSIDE = [(x, y) for x in (-0.5, 0, 0.5) for y in (-0.65, -0.25, 0.25, 0.65)]
_POINTS = np.array([(0, 1), (0, 0), *_RIM, *_INSIDE])
_TOP, _MIDDLE = 0, 1

_EDGE_RAD = math.radians(2)  # a box is no more exact than this
_HEADROOM, _ROOM = 0.08, 0.07  # of the view, above a box and all round it
_ROOM_SHARE, _CENTRING_SHARE = 0.4, 0.35  # of a hold, which is lost with no room, and on the view's edge
_SPECK, _PLAIN_TO_SEE, _FILLING = 0.1, 0.36, 0.65  # how much of the view a box spans, one way or the other
_FILLING_SHARE = 0.25  # of a hold, which comes from filling the view rather than being plain to see
_NOTICEABLE = 0.05  # of the view's area, at which a piece spoils it
_WHOLE, _PIECE, _SLICE = 0.9, 0.5, 0.3  # shares of a box that are shown


def size_deg(box: Box) -> tuple[float, float]:
    """Its true width and height."""
    return box.width_deg * math.cos(math.radians(box.pitch_deg)), box.height_deg


def sample_boxes(boxes: Sequence[Box]) -> tuple[Array, Array]:
    """What `measure` takes: (boxes, points, 3) directions, and (boxes, 2) sizes in degrees."""
    yaw, pitch, width, height = np.reshape(
        [(b.yaw_deg, b.pitch_deg, b.width_deg, b.height_deg) for b in boxes], (-1, 4, 1)
    ).transpose(1, 0, 2)
    points = to_directions(yaw + _POINTS[:, 0] * width / 2, pitch + _POINTS[:, 1] * height / 2)
    return points, np.reshape([size_deg(box) for box in boxes], (-1, 2))


@helper
def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)


@kernel
def measure(views: Array, points: Array, sizes_deg: Array) -> tuple[Array, Array]:
    """Holds and cuts, each (views, boxes) and from 0 to 1.

    A hold is 1 for a box that is whole, with room above and round it, large, and in the middle. A cut is 1 for a
    noticeable piece that lacks its top, or is less than half of the box.
    """
    holds, cuts = np.zeros((len(views), len(points))), np.zeros((len(views), len(points)))
    for index in range(len(views)):
        yaw, pitch = math.radians(views[index, 0]), math.radians(views[index, 1])
        hfov_deg, vfov_deg = views[index, 2], views[index, 3]
        across, up = math.radians(hfov_deg / 2), math.radians(vfov_deg / 2)
        sin_yaw, cos_yaw, sin_pitch, cos_pitch = math.sin(yaw), math.cos(yaw), math.sin(pitch), math.cos(pitch)
        sin_across, cos_across, sin_up, cos_up = math.sin(across), math.cos(across), math.sin(up), math.cos(up)
        for box in range(len(points)):
            shown, least_depth, top_depth, off_centre = 0.0, 1.0, 0.0, 0.0
            for number in range(points.shape[1]):
                x, y, z = points[box, number, 0], points[box, number, 1], points[box, number, 2]
                right, level = x * cos_yaw - z * sin_yaw, z * cos_yaw + x * sin_yaw
                ahead, above = level * cos_pitch + y * sin_pitch, y * cos_pitch - level * sin_pitch
                depth = min(ahead * sin_across - abs(right) * cos_across, ahead * sin_up - abs(above) * cos_up)
                if number == _TOP:
                    top_depth = depth
                elif number == _MIDDLE:
                    if level < 0:  # behind the camera
                        break
                    off_centre = min((right / sin_across) ** 2 + (above / sin_up) ** 2, 1.0)
                shown += _ramp(depth, -_EDGE_RAD / 2, _EDGE_RAD / 2) / points.shape[1]
                least_depth = min(least_depth, depth)
            if shown == 0:
                continue
            width, height = sizes_deg[box, 0] / hfov_deg, sizes_deg[box, 1] / vfov_deg
            span = max(width, height)
            size = _ramp(span, _SPECK, _PLAIN_TO_SEE) * (1 - _FILLING_SHARE * _ramp(span, _FILLING, _PLAIN_TO_SEE))
            room = 1 - _ROOM_SHARE * _ramp(least_depth, 2 * _ROOM * min(across, up), -_EDGE_RAD)
            headroom = _ramp(top_depth, -_EDGE_RAD, 2 * _HEADROOM * up)
            holds[index, box] = (
                _ramp(shown, _SLICE, 1.0) ** 2 * size * room * headroom * (1 - _CENTRING_SHARE * off_centre)
            )
            missing = max(_ramp(top_depth, _EDGE_RAD, -_EDGE_RAD / 2), _ramp(shown, _WHOLE, _PIECE))
            cuts[index, box] = missing * _ramp(shown * width * height * math.pi / 4, 0.0, _NOTICEABLE)
    return holds, cuts
