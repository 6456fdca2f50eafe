"""The further predictors of Ding et al.'s survey (2019). `channels.py` says what each takes."""

from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pano_batch.arrays import Array
from pano_batch.saliency.classical.predictors import Blur, boolean_maps, graph_based, markov_peaks, orientations
from pano_batch.sphere.geometry import angles_between_deg, map_directions, solid_angles

_WHITENING_FLOOR = 0.01  # a variance that is added to each, so that a blank view's noise stays small
_COLOUR_FLOOR = 4.0  # likewise, in Lab's units, squared
_WAVELENGTHS_PX, _ORIENTATIONS = (4, 8, 16), 4
_OCTAVE_SIGMA = 0.6

_PATCH_PX, _ATOMS, _LEARNING_ROUNDS, _LEARNING_STRIDE = 5, 32, 5, 3
_KEPT_CODE_SHARE = 0.8  # of a patch's strongest code, which is taken from each: few are then above 0
_CENTRE_DEG, _SURROUND_DEG = 2, 20

_STRONG_CONTRAST = 10  # in Lab's units: it weighs as much as a sure subject
_PYRAMID_SIGMAS_DEG = (1, 2, 4, 8)
_GRAPH = (24, 48)  # rows and columns of nodes
_ACTIVATION_DEG, _CONCENTRATION_DEG = 40, 15


def _whitened(values: Array, floor: float) -> Array:
    """(height, width, channels) to as many uncorrelated channels, with a variance of 1 unless they are faint."""
    rows = values.reshape(-1, values.shape[2])
    centred = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
    return np.asarray((centred @ axes / np.sqrt(variances.clip(min=0) + floor)).reshape(values.shape))


@cache
def _log_gabors(height: int, width: int) -> Array:
    """(orientation, height, width, scale) frequency responses. Each is one-sided, so that its modulus is an energy."""
    down, across = np.meshgrid(np.fft.fftfreq(height), np.fft.fftfreq(width), indexing="ij")
    octaves = np.log2(np.maximum(np.hypot(down, across), 1e-9)[..., None] * _WAVELENGTHS_PX)
    step = np.pi / _ORIENTATIONS
    turns = np.angle((across + 1j * down) * np.exp(-1j * step * np.arange(_ORIENTATIONS))[:, None, None]) / step
    return np.asarray(np.exp(-0.5 * (octaves / _OCTAVE_SIGMA) ** 2 - turns[..., None] ** 2), np.float32)


def adaptive_whitening(lab: Array, blur: Blur) -> Array:
    """AWS (Garcia-Diaz et al. 2012): colours are whitened, and then each orientation's energies across scales."""
    (height, width), margin = lab.shape[:2], max(_WAVELENGTHS_PX) // 2
    total = np.zeros((height, width), np.float32)
    for component in np.moveaxis(_whitened(lab, _COLOUR_FLOOR), 2, 0):
        spectrum = np.fft.fft2(np.pad(component, margin, mode="reflect"))
        for bank in _log_gabors(*spectrum.shape):
            energies = np.abs(np.fft.ifft2(spectrum[..., None] * bank, axes=(0, 1)))[margin:-margin, margin:-margin]
            total += np.linalg.norm(_whitened(energies, _WHITENING_FLOOR), axis=2)
    return blur(total, 2)


def _unit_rows(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6))


def _learn_atoms(patches: Array) -> Array:
    """Spherical k-means, which is K-SVD with one atom for each patch."""
    atoms = _unit_rows(patches[np.random.default_rng(0).choice(len(patches), _ATOMS)])
    for _ in range(_LEARNING_ROUNDS):
        codes = patches @ atoms.T
        strongest = np.abs(codes) == np.abs(codes).max(axis=1, keepdims=True)
        atoms = _unit_rows((codes * strongest).T @ patches)
    return atoms


def colour_dictionary(lab: Array, blur: Blur) -> Array:
    """Ling et al. 2018: how a place's sparse codes differ from those round it."""
    padded = np.pad(lab, [(_PATCH_PX // 2,) * 2] * 2 + [(0, 0)], mode="reflect")
    patches = sliding_window_view(padded, (_PATCH_PX, _PATCH_PX), axis=(0, 1))
    patches = (patches - patches.mean(axis=(3, 4), keepdims=True)).reshape(*lab.shape[:2], -1)
    atoms = _learn_atoms(patches[::_LEARNING_STRIDE, ::_LEARNING_STRIDE].reshape(-1, patches.shape[2]))
    strengths = np.abs(patches @ atoms.T)
    codes = (strengths - _KEPT_CODE_SHARE * strengths.max(axis=2, keepdims=True)).clip(min=0)
    return np.asarray(np.abs(blur(codes, _CENTRE_DEG) - blur(codes, _SURROUND_DEG)).sum(axis=2))


def _contrast(values: Array, blur: Blur, centre_deg: float, surround_deg: float) -> Array:
    difference = np.atleast_3d(blur(values, centre_deg) - blur(values, surround_deg))
    return np.asarray(np.linalg.norm(difference, axis=2))


def battisti(channels: Array, blur: Blur) -> Array:
    """Battisti et al. 2018: the sum of a low-level and a high-level map. Each term is near 1 where it is strong."""
    lab, hue, saturation, skin, faces, people = np.split(np.ascontiguousarray(channels), [3, 5, 6, 7, 8], axis=2)
    texture = graph_based(lab, blur)
    colour = sum(_contrast(part.copy(), blur, _CENTRE_DEG, _SURROUND_DEG) for part in (hue, saturation))
    liveliness = min(float(lab.std(axis=(0, 1)).max()) / _STRONG_CONTRAST, 1)  # else a blank view would count as any
    low = liveliness * texture / max(float(texture.max()), 1e-12) + colour
    crowd = people.sum() / max(np.count_nonzero(people), 1)  # how many stand in one place, and how surely
    return np.asarray(low + (faces + crowd * people * (1 + skin) / 2)[..., 0])


def zhu(channels: Array, blur: Blur) -> Array:
    """Zhu, Zhai and Min 2018: three pyramids, and detected things."""
    lab, things = channels[..., :3].copy(), channels[..., 3]
    edges, total = orientations(lab[..., 0]), np.zeros(things.shape, np.float32)
    for sigma_deg in _PYRAMID_SIGMAS_DEG:
        colour = _contrast(lab[..., 1:].copy(), blur, sigma_deg, 3 * sigma_deg)
        orientation = _contrast(edges, blur, sigma_deg, 3 * sigma_deg) / np.sqrt(edges.shape[2])
        frequency = blur(_contrast(lab[..., 0].copy(), blur, sigma_deg / 2, sigma_deg), sigma_deg)
        total += colour + orientation + frequency
    return np.asarray(total / (_STRONG_CONTRAST * len(_PYRAMID_SIGMAS_DEG)) + things)


def boolean_maps_360(lab: Array, blur: Blur) -> Array:
    """Lebreton and Raake 2018: a region's size is its solid angle, not its count of pixels."""
    areas = solid_angles(*lab.shape[:2])
    return boolean_maps(lab, blur, areas / areas.max())


@cache
def _closeness_on_the_sphere(sigma_deg: float) -> Array:
    nodes = map_directions(*_GRAPH).reshape(-1, 3)
    closeness = np.exp(-0.5 * (angles_between_deg(nodes[:, None], nodes) / sigma_deg) ** 2)
    return np.asarray(closeness * solid_angles(*_GRAPH).ravel(), np.float32)


def graph_based_360(features: Array, blur: Blur) -> Array:
    """Lebreton and Raake 2018: one chain over the whole sphere, on features that no projection has bent."""
    closeness = map(_closeness_on_the_sphere, (_ACTIVATION_DEG, _CONCENTRATION_DEG))
    nodes = markov_peaks(features.astype(np.float32), _GRAPH, *closeness)
    return blur(cv2.resize(nodes, features.shape[1::-1], interpolation=cv2.INTER_NEAREST), 90 / _GRAPH[0])
