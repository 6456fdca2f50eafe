"""The standard saliency metrics (Bylinskii et al. 2019), with a weight for each pixel.

Maps are (height, width). `weights` has that shape and sums to 1: solid angles for a panorama. `fixated` is a
pair of index arrays, rows then columns, with one entry a fixation.
"""

import numpy as np

from pano_batch.arrays import Array

_EPSILON = float(np.finfo(float).eps)


def _standardized(values: Array, weights: Array) -> Array:
    centred = values - np.sum(values * weights)
    return np.asarray(centred / max(np.sqrt(np.sum(centred**2 * weights)), 1e-12))


def _distribution(values: Array, weights: Array) -> Array:
    mass = values * weights
    return np.asarray(mass / mass.sum() if mass.any() else weights)


def correlation(predicted: Array, truth: Array, weights: Array) -> float:
    return float(np.sum(_standardized(predicted, weights) * _standardized(truth, weights) * weights))


def similarity(predicted: Array, truth: Array, weights: Array) -> float:
    return float(np.minimum(_distribution(predicted, weights), _distribution(truth, weights)).sum())


def divergence(predicted: Array, truth: Array, weights: Array) -> float:
    """Kullback–Leibler, regularised as in the MIT benchmark. Lower is better."""
    ours, theirs = _distribution(predicted, weights), _distribution(truth, weights)
    return float(np.sum(theirs * np.log(_EPSILON + theirs / (ours + _EPSILON))))


def f_measure(predicted: Array, truth: Array, weights: Array) -> float:
    """Of the parts above twice their map's mean, with β² = 0.3 (Achanta et al. 2009)."""
    ours, theirs = (values >= min(2 * np.sum(values * weights), values.max()) for values in (predicted, truth))
    return float(1.3 * weights[ours & theirs].sum() / (0.3 * weights[theirs].sum() + weights[ours].sum()))


def scanpath_saliency(predicted: Array, fixated: tuple[Array, Array], weights: Array) -> float:
    return float(_standardized(predicted, weights)[fixated].mean())


def _share_below(values: Array, weights: Array, thresholds: Array) -> tuple[Array, Array]:
    """The weight of the values below each threshold, and of those not above it."""
    order = np.argsort(values)
    shares = np.concatenate([[0], np.cumsum(weights[order])]) / weights.sum()
    ranked = values[order]
    return shares[np.searchsorted(ranked, thresholds, "left")], shares[np.searchsorted(ranked, thresholds, "right")]


def auc_borji(predicted: Array, fixated: tuple[Array, Array], weights: Array) -> float:
    """Fixations against points spread evenly: what Borji's random samples converge to."""
    return float(np.mean(_share_below(predicted.ravel(), weights.ravel(), predicted[fixated])))


def auc_judd(predicted: Array, fixated: tuple[Array, Array], weights: Array) -> float:
    """Fixations against all other pixels, with a threshold at each fixation's value."""
    others = np.ones(predicted.shape, bool)
    others[fixated] = False
    thresholds, counts = np.unique(predicted[fixated], return_counts=True)
    false_alarms = 1 - _share_below(predicted[others], weights[others], thresholds[::-1])[0]
    hits = np.cumsum(counts[::-1]) / counts.sum()
    return float(np.trapezoid([0, *hits, 1], [0, *false_alarms, 1]))


MAP_METRICS = {"CC": correlation, "SIM": similarity, "KLD": divergence, "F-measure": f_measure}
FIXATION_METRICS = {"AUC-Judd": auc_judd, "AUC-Borji": auc_borji, "NSS": scanpath_saliency}
