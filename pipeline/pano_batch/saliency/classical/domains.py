"""Where a predictor made for flat pictures runs. Each takes a panorama's channels and returns a map of its size."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.saliency.classical.predictors import Predictor
from pano_batch.sphere import smoothing
from pano_batch.sphere.geometry import map_directions, rotation, row_pitches_deg
from pano_batch.sphere.sampling import sample

type Cameras = Sequence[tuple[int, int]]  # yaws and pitches, in degrees

POLES: Cameras = ((0, 90), (0, -90))
CUBE: Cameras = ((0, 0), (90, 0), (180, 0), (270, 0), *POLES)
_TURNED_CUBE = ((45, 45), (135, 0), (225, -45), (315, 0), (225, 45), (45, -45))
_RINGS = [(yaw, pitch) for pitch, step in ((0, 45), (45, 60), (-45, 60)) for yaw in range(0, 360, step)]

_SEAMS = 4
_VIEW_SHARE = 5 / 16  # of the panorama's width: the middle of a 90° view is then as fine as the equator
_WIDE_FOV_DEG = 120
_POLAR_PITCH_DEG = 45  # where a cube's top and bottom faces begin


def _plane_blur(values: Array, sigma_deg: float, *, pixel_deg: float) -> Array:
    return cv2.GaussianBlur(values, (0, 0), sigma_deg / pixel_deg)


def _with_seams(predictor: Predictor, channels: Array, count: int) -> list[Array]:
    width = channels.shape[1]
    blur = partial(_plane_blur, pixel_deg=360 / width)
    return [np.roll(predictor(np.roll(channels, turn, 1), blur), -turn, 1) for turn in range(0, width, width // count)]


def equirectangular(predictor: Predictor, channels: Array) -> Array:
    return np.asarray(np.mean(_with_seams(predictor, channels, _SEAMS), axis=0))


def sphere(predictor: Predictor, channels: Array) -> Array:
    return predictor(channels, smoothing.blur)


@cache
def projection(
    angles_deg: tuple[int, int], fov_deg: float, view_px: int, size: tuple[int, int]
) -> tuple[Array, Array, Array]:
    """A square view's directions; where each pixel of a map lies in it, from -1 to 1; and a weight that fades there."""
    camera, half = rotation(yaw_deg=angles_deg[0], pitch_deg=angles_deg[1]), float(np.tan(np.radians(fov_deg / 2)))
    steps = ((np.arange(view_px) + 0.5) * 2 / view_px - 1) * half
    right, up = np.meshgrid(steps, -steps)
    local = map_directions(*size) @ camera
    plane = (local[..., :2] * np.array([1, -1], np.float32) / np.maximum(local[..., 2:] * half, 1e-6)).clip(-2, 2)
    weight = np.prod(np.maximum(1.02 - np.abs(plane), 0), axis=2) * (local[..., 2] > 0)
    return np.dstack([right, up, np.ones_like(up)]) @ camera.T, plane, weight


def _blend_views(predictor: Predictor, channels: Array, *, cameras: Cameras, fov_deg: float) -> Array:
    """The predictor may give several channels too. What no camera sees is 0."""
    view_px, parts, weights = round(channels.shape[1] * _VIEW_SHARE), [], []
    for angles_deg in cameras:
        directions, plane, weight = projection(angles_deg, fov_deg, view_px, channels.shape[:2])
        seen = predictor(sample(channels, directions), partial(_plane_blur, pixel_deg=fov_deg / view_px))
        x, y = np.moveaxis((plane + 1) * (view_px / 2) - 0.5, 2, 0)
        parts.append(weight.T * cv2.remap(seen, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE).T)
        weights.append(weight.T)
    return np.asarray((np.sum(parts, axis=0) / np.maximum(np.sum(weights, axis=0), 1e-12)).T)


def seams_and_poles(predictor: Predictor, channels: Array) -> Array:
    """Startsev and Dorr 2018. A pole's face, widened into its neighbours, is scaled to the peak that it replaces."""
    joined: Array = np.max(_with_seams(predictor, channels, 2), axis=0)
    faces = _blend_views(predictor, channels, cameras=POLES, fov_deg=_WIDE_FOV_DEG)
    pitches_deg = row_pitches_deg(len(joined))
    for cap in (pitches_deg > _POLAR_PITCH_DEG, pitches_deg < -_POLAR_PITCH_DEG):
        joined[cap] = faces[cap] * (joined[cap].max() / max(faces[cap].max(), 1e-12))
    return joined


DOMAINS: dict[str, Callable[[Predictor, Array], Array]] = {
    "equirectangular": equirectangular,
    "viewports": partial(_blend_views, cameras=[*_RINGS, *POLES], fov_deg=90),
    "cube": partial(_blend_views, cameras=CUBE, fov_deg=90),
    "wide_cube": partial(_blend_views, cameras=CUBE, fov_deg=_WIDE_FOV_DEG),
    "double_cube": partial(_blend_views, cameras=[*CUBE, *_TURNED_CUBE], fov_deg=90),
    "seams_and_poles": seams_and_poles,
    "sphere": sphere,
}
FLAT_DOMAINS = tuple(name for name in DOMAINS if name != "sphere")
