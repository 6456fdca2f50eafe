"""A true Gaussian blur on the sphere."""

from functools import lru_cache

import numpy as np

from pano_batch.arrays import Array
from pano_batch.sphere.geometry import row_pitches_deg, solid_angles, to_directions


@lru_cache(maxsize=8)
def _response(height: int, width: int, sigma_deg: float) -> Array:
    """(frequency, output row, input row). Between two rows the kernel depends only on the difference in yaw."""
    pitches_deg = row_pitches_deg(height)
    inputs = to_directions(np.arange(width)[None] * (360 / width), pitches_deg[:, None])
    cosines = np.einsum("ok,iwk->oiw", to_directions(0.0, pitches_deg), inputs)
    kernels = np.exp(-0.5 * (np.degrees(np.arccos(cosines.clip(-1, 1))) / sigma_deg) ** 2) * solid_angles(height, width)
    kernels /= kernels.sum(axis=(1, 2), keepdims=True)
    return np.ascontiguousarray(np.fft.rfft(kernels).real.transpose(2, 0, 1), np.float32)


def blur(panorama: Array, sigma_deg: float) -> Array:
    """Takes (height, width) or (height, width, channels), at most a few hundred pixels wide."""
    height, width = panorama.shape[:2]
    spectrum = np.fft.rfft(panorama.reshape(height, width, -1), axis=1).transpose(1, 0, 2)
    response = _response(height, width, sigma_deg)
    blurred = (response @ spectrum.real + 1j * (response @ spectrum.imag)).transpose(1, 0, 2)
    return np.fft.irfft(blurred, n=width, axis=1).reshape(panorama.shape).astype(np.float32)
