"""Where a predictor made for flat pictures runs. Each takes a Lab panorama and returns a map of its size."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.saliency.classical.predictors import Predictor
from pano_batch.sphere import smoothing
from pano_batch.sphere.geometry import map_directions, rotation
from pano_batch.sphere.sampling import sample

_SEAMS = 4
_VIEW_PX = 80
_CUBE = ((0, 0), (90, 0), (180, 0), (270, 0), (0, 90), (0, -90))


def _plane_blur(values: Array, sigma_deg: float, *, pixel_deg: float) -> Array:
    return cv2.GaussianBlur(values, (0, 0), sigma_deg / pixel_deg)


def equirectangular(predictor: Predictor, lab: Array) -> Array:
    width = lab.shape[1]
    blur = partial(_plane_blur, pixel_deg=360 / width)
    turns = range(0, width, width // _SEAMS)
    return np.asarray(np.mean([np.roll(predictor(np.roll(lab, turn, 1), blur), -turn, 1) for turn in turns], axis=0))


def sphere(predictor: Predictor, lab: Array) -> Array:
    return predictor(lab, smoothing.blur)


@cache
def _projection(angles_deg: tuple[int, int], fov_deg: float, size: tuple[int, int]) -> tuple[Array, Array, Array]:
    """A square view's directions; where each panorama pixel lies in it; and a weight that fades to its edge."""
    camera, half = rotation(yaw_deg=angles_deg[0], pitch_deg=angles_deg[1]), float(np.tan(np.radians(fov_deg / 2)))
    right, up = np.meshgrid(*[((np.arange(_VIEW_PX) + 0.5) * 2 / _VIEW_PX - 1) * half] * 2)
    local = map_directions(*size) @ camera
    plane = (local[..., :2] / np.maximum(local[..., 2:] * half, 1e-6)).clip(-2, 2)
    weight = np.prod(np.maximum(1.02 - np.abs(plane), 0), axis=2) * (local[..., 2] > 0)
    return np.dstack([right, up, np.ones_like(up)]) @ camera.T, (plane + 1) * (_VIEW_PX / 2) - 0.5, weight


def _blend_views(predictor: Predictor, lab: Array, *, cameras: Sequence[tuple[int, int]], fov_deg: float) -> Array:
    total, weights = np.zeros(lab.shape[:2]), np.zeros(lab.shape[:2])
    for angles_deg in cameras:
        directions, pixels, weight = _projection(angles_deg, fov_deg, lab.shape[:2])
        seen = predictor(sample(lab, directions), partial(_plane_blur, pixel_deg=fov_deg / _VIEW_PX))
        total += weight * cv2.remap(seen, pixels[..., 0], pixels[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        weights += weight
    return total / weights


_VIEWPORTS = [(yaw, pitch) for pitch, step in ((0, 45), (45, 60), (-45, 60)) for yaw in range(0, 360, step)]
_TURNED_CUBE = ((45, 45), (135, 0), (225, -45), (315, 0), (225, 45), (45, -45))
DOMAINS: dict[str, Callable[[Predictor, Array], Array]] = {
    "equirectangular": equirectangular,
    "viewports": partial(_blend_views, cameras=[*_VIEWPORTS, (0, 90), (0, -90)], fov_deg=90),
    "wide_cube": partial(_blend_views, cameras=_CUBE, fov_deg=120),
    "double_cube": partial(_blend_views, cameras=_CUBE + _TURNED_CUBE, fov_deg=90),
    "sphere": sphere,
}
