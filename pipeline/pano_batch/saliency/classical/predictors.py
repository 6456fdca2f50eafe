"""Each takes (height, width, 3) float32 Lab, less the panorama's mean, and returns a (height, width) map.

`blur(values, sigma_deg)` is how the domain smooths: in the plane, or on the sphere.
"""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from pano_batch.arrays import Array

type Blur = Callable[[Array, float], Array]
type Predictor = Callable[[Array, Blur], Array]


def spectral_residual(lab: Array, blur: Blur) -> Array:
    """Hou and Zhang 2007."""
    lightness = cv2.normalize(lab[..., 0], np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    scaled_to_one = cv2.saliency.StaticSaliencySpectralResidual.create().computeSaliency(lightness)[1]
    return np.asarray(
        np.nan_to_num(scaled_to_one) * np.ptp(lab[..., 0])
    )  # else a blank view would count as much as any


def image_signature(lab: Array, blur: Blur) -> Array:
    """Hou, Harel and Koch 2012."""
    small = cv2.resize(lab, (64, 64), interpolation=cv2.INTER_AREA)
    energy = np.sum([cv2.idct(np.sign(cv2.dct(channel))) ** 2 for channel in cv2.split(small)], axis=0)
    return blur(cv2.resize(energy, lab.shape[1::-1]), 4)


def difference_of_gaussians(lab: Array, blur: Blur) -> Array:
    """Achanta et al. 2009: the wide Gaussian is the whole panorama, so this is the distance from its mean."""
    return np.asarray(np.linalg.norm(blur(lab, 1.5), axis=2))


def orientations(lightness: Array) -> Array:
    """The energy at each of four."""
    gabors = (cv2.getGaborKernel((7, 7), 1.5, np.pi * turn / 4, 5, 1, np.pi / 2) for turn in range(4))
    return np.dstack([np.abs(cv2.filter2D(lightness, -1, gabor)) for gabor in gabors])


def _early_features(lab: Array) -> Array:
    return np.dstack([lab, orientations(lab[..., 0])])


def _promote_peaks(values: Array) -> Array:
    """Itti's normalisation: a map with one strong peak counts for more than one with many."""
    values = values / max(float(values.max()), 1e-6)
    peaks = values[(values == cv2.dilate(values, np.ones((7, 7)))) & (values > 0.1) & (values < 1)]
    return np.asarray(values * (1 - (peaks.mean() if len(peaks) else 0)) ** 2)


def itti_koch(lab: Array, blur: Blur) -> Array:
    """Itti, Koch and Niebur 1998."""
    features = _early_features(lab)
    levels = {sigma_deg: blur(features, sigma_deg) for sigma_deg in (1.5, 3, 12, 24)}
    contrasts = [np.abs(levels[centre] - levels[surround]) for centre in (1.5, 3) for surround in (12, 24)]
    maps = np.array([[_promote_peaks(contrast[..., index].copy()) for contrast in contrasts] for index in range(7)])
    return np.asarray(sum(_promote_peaks(group.sum(axis=(0, 1))) for group in (maps[:1], maps[1:3], maps[3:])))


@cache
def _closeness(side: int, sigma: float) -> Array:
    along = np.exp(-0.5 * (np.subtract.outer(np.arange(side), np.arange(side)) / (sigma * side)) ** 2)
    return np.kron(along, along).astype(np.float32)


def markov_peaks(features: Array, grid: tuple[int, int], wide_closeness: Array, near_closeness: Array) -> Array:
    """GBVS's two chains, on a grid of so many rows and columns. Both are reversible, so their equilibria are sums."""
    total = np.zeros(len(wide_closeness), np.float32)
    for feature in cv2.split(features):
        values = cv2.resize(feature, grid[::-1], interpolation=cv2.INTER_AREA).ravel()
        activation = np.sum(np.abs(values[:, None] - values) * wide_closeness, axis=1)
        concentrated = activation * (near_closeness @ activation)
        total += concentrated / max(concentrated.sum(), 1e-12)
    return total.reshape(grid)


def graph_based(lab: Array, blur: Blur) -> Array:
    """GBVS (Harel, Koch and Perona 2006)."""
    side = 24
    nodes = markov_peaks(_early_features(lab), (side, side), _closeness(side, 0.15), _closeness(side, 0.06))
    return cv2.resize(nodes, lab.shape[1::-1])


def boolean_maps(lab: Array, blur: Blur, pixel_areas: Array | float = 1) -> Array:
    """BMS (Zhang and Sclaroff 2013): what is surrounded, at many thresholds of each channel."""
    total = np.zeros(lab.shape[:2], np.float32)
    for channel in cv2.split(lab):
        for threshold in np.linspace(channel.min(), channel.max(), 14)[1:-1]:
            for side in (channel > threshold, channel <= threshold):
                framed = np.pad(side.astype(np.uint8), 1, constant_values=1)
                cv2.floodFill(framed, np.zeros(np.add(framed.shape, 2), np.uint8), (0, 0), (0,))
                surrounded = cv2.dilate(framed[1:-1, 1:-1], np.ones((3, 3))).astype(np.float32)
                total += surrounded / max(float(np.sqrt(np.sum(surrounded * pixel_areas))), 1)
    return blur(total, 3)
