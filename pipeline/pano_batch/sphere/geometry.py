"""The one angle convention.

Yaw is 0 at the panorama's centre, positive to the right, in [-180, 180). Pitch is positive upward.
A direction is (x right, y up, z ahead). Pixel centres lie at half-integers.
"""

from functools import lru_cache

import numpy as np

from pano_batch.arrays import Array, Map


def wrap_deg[Angle: (float, Array)](yaw_deg: Angle) -> Angle:
    # The second remainder catches a tiny negative sum, whose first remainder rounds up to 360.
    wrapped: Angle = (yaw_deg + 180) % 360 % 360 - 180
    return wrapped


def column_yaws_deg(width: int) -> Array:
    return (np.arange(width) + 0.5) * (360 / width) - 180


def row_pitches_deg(height: int) -> Array:
    return 90 - (np.arange(height) + 0.5) * (180 / height)


def solid_angles(height: int, width: int) -> Array:
    """Each pixel's share of the sphere, (height, width), summing to 1."""
    rows = np.cos(np.radians(row_pitches_deg(height)))
    return np.broadcast_to(rows[:, None] / (rows.sum() * width), (height, width))


def pixel_masses(density: Map) -> Array:
    """Each pixel's share of a map's attention, summing to 1. An empty map counts as uniform."""
    weights = solid_angles(*density.shape)
    mass = density * weights
    total = mass.sum()
    return np.array(mass / total if total > 0 else weights)


def to_directions(yaw_deg: Array | float, pitch_deg: Array | float) -> Array:
    """Unit vectors, (..., 3)."""
    yaw, pitch = np.radians(yaw_deg), np.radians(pitch_deg)
    level = np.cos(pitch)
    return np.stack(np.broadcast_arrays(level * np.sin(yaw), np.sin(pitch), level * np.cos(yaw)), axis=-1)


def to_angles_deg(directions: Array) -> tuple[Array, Array]:
    """Yaw and pitch of (..., 3) vectors of any length."""
    x, y, z = np.moveaxis(directions, -1, 0)
    return np.degrees(np.arctan2(x, z)), np.degrees(np.arctan2(y, np.sqrt(x * x + z * z)))


def angles_between_deg(directions: Array, others: Array) -> Array:
    """Of (..., 3) unit vectors."""
    return np.asarray(np.degrees(np.arccos(np.sum(directions * others, axis=-1).clip(-1, 1))))


def pixel_directions(height: int, width: int) -> Array:
    """The direction of each pixel of a panorama, (height, width, 3) float32."""
    yaws, pitches = column_yaws_deg(width).astype(np.float32), row_pitches_deg(height).astype(np.float32)
    return to_directions(yaws[None], pitches[:, None])


@lru_cache(maxsize=8)
def map_directions(height: int, width: int) -> Array:
    """`pixel_directions`, remembered, for the few small sizes that maps have."""
    directions = pixel_directions(height, width)
    directions.flags.writeable = False
    return directions


def rotation(*, yaw_deg: float = 0, pitch_deg: float = 0, roll_deg: float = 0) -> Array:
    """The 3×3 matrix from camera to world, for a camera turned right, then raised, then rolled clockwise."""
    angles = np.radians([yaw_deg, pitch_deg, roll_deg])
    (cos_y, cos_p, cos_r), (sin_y, sin_p, sin_r) = np.cos(angles), np.sin(angles)
    turn = np.array([[cos_y, 0, sin_y], [0, 1, 0], [-sin_y, 0, cos_y]])
    lift = np.array([[1, 0, 0], [0, cos_p, sin_p], [0, -sin_p, cos_p]])
    roll = np.array([[cos_r, sin_r, 0], [-sin_r, cos_r, 0], [0, 0, 1]])
    return np.asarray(turn @ lift @ roll, np.float32)
