"""Reading an equirectangular picture at arbitrary angles."""

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.sphere.geometry import map_directions, to_angles_deg


def to_pixels(yaw_deg: Array, pitch_deg: Array, *, height: int, width: int) -> tuple[Array, Array]:
    """Array coordinates of angles. Rows stop at the poles, so that sky never wraps to the ground."""
    x = yaw_deg * (width / 360) + (width / 2 - 0.5)
    y = np.clip(pitch_deg * (-height / 180) + (height / 2 - 0.5), 0, height - 1)
    return x.astype(np.float32, copy=False), y.astype(np.float32, copy=False)


def sample(panorama: Array, directions: Array, *, interpolation: int = cv2.INTER_LINEAR) -> Array:
    """The panorama's values in (rows, columns, 3) directions."""
    x, y = to_pixels(*to_angles_deg(directions), height=panorama.shape[0], width=panorama.shape[1])
    return cv2.remap(panorama, x, y, interpolation, borderMode=cv2.BORDER_WRAP)


def rotate(panorama: Array, camera: Array, *, width: int | None = None) -> Array:
    """The panorama as a camera with that rotation matrix would have taken it."""
    size = (width // 2, width) if width else panorama.shape[:2]
    return sample(panorama, map_directions(*size) @ camera.T)
