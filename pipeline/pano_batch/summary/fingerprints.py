"""Telling whether two frames show the same, at any size, quality or heading.

A *sketch* is a frame's lightness round the horizon, in a few hundred bytes. A *fingerprint* is a source's sketches.
Turning the camera shifts each row, which changes only the phases of its Fourier series.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from pano_batch.arrays import Array

ROWS, COLUMNS = 12, 32
SKETCH_BYTES, MOST_SKETCHES = ROWS * COLUMNS, 24
SIGNATURE_BYTES = 32
_REACH_DEG = 54  # up and down; beyond lie rigs, logos and plain sky
_HARMONICS = COLUMNS // 2 - 1
_HEADINGS = 192  # that are tried
# Broad shapes, such as a bright side and a dark one, are common to many places. So detail is weighted up.
_EMPHASIS = np.arange(1, _HARMONICS + 1, dtype=np.float32)


def _waves(count: int) -> Array:
    """(count, 2 × harmonics): each harmonic's two parts, at so many places round the circle.

    For rows as short as ours, a product with this is several times as fast as an FFT.
    """
    phases = np.outer(np.arange(count), np.arange(1, _HARMONICS + 1)) * (2 * np.pi / count)
    return np.exp(-1j * phases).astype(np.complex64).view(np.float32)


_TO_SPECTRUM, _TO_HEADINGS = _waves(COLUMNS) * np.repeat(_EMPHASIS, 2), _waves(_HEADINGS)


def sketch_of(lightness: Array, covered: Array) -> Array:
    """(ROWS, COLUMNS) uint8, from a float panorama and a bool map of where it has a picture."""
    # The edge of a partial panorama would be its chief feature, and the same in all of them.
    means = (lightness * covered).sum(axis=1, keepdims=True) / np.maximum(covered.sum(axis=1, keepdims=True), 1)
    margin = round(len(lightness) * (90 - _REACH_DEG) / 180)
    band = np.where(covered, lightness - means, 0)[margin:-margin].astype(np.float32)
    rows = cv2.resize(band, (band.shape[1], ROWS), interpolation=cv2.INTER_AREA)
    smooth = np.fft.irfft(np.fft.rfft(rows)[:, : _HARMONICS + 1], COLUMNS)
    return np.asarray(np.rint(128 + smooth * (127 / max(np.abs(smooth).max(), 1e-6))), np.uint8)


def fingerprint_of(sketches: Sequence[Array]) -> bytes:
    kept = np.linspace(0, len(sketches) - 1, min(len(sketches), MOST_SKETCHES)).round().astype(int)
    return b"".join(sketches[index].tobytes() for index in kept)


def spectra_of(fingerprint: bytes) -> Array:
    """(sketches, ROWS, harmonics) complex, each of unit length."""
    rows = np.frombuffer(fingerprint, np.uint8).reshape(-1, COLUMNS) - np.float32(128)
    parts = (rows @ _TO_SPECTRUM).reshape(-1, ROWS, 2 * _HARMONICS)
    parts /= np.sqrt(np.einsum("srh,srh->s", parts, parts))[:, None, None] + 1e-9
    return np.asarray(parts.view(np.complex64))


def likeness(ours: Array, theirs: Array) -> Array:
    """From two sources' spectra, (ours, theirs): each pair's correlation, at the heading that suits it best."""
    left, right = (np.ascontiguousarray(one.transpose(2, 0, 1)) for one in (ours, theirs.conj()))  # by harmonic
    products = np.ascontiguousarray((left @ right.mT).transpose(1, 2, 0))
    by_heading = _TO_HEADINGS @ products.view(np.float32).reshape(-1, 2 * _HARMONICS).T
    return np.asarray(by_heading.max(axis=0).reshape(len(ours), len(theirs)))


def signatures_of(spectra: Array) -> Array:
    """(sketches, SIGNATURE_BYTES) uint8. Like sketches differ in few bits, whatever their headings.

    The bits say how each row's phases lie against those of the next, which turning doesn't change. The weaker
    harmonics would give unsteady bits, so all are mixed by fixed random weights (Charikar, 2002).
    """
    softened = spectra / (np.sqrt(np.abs(spectra)) + 1e-9)
    between = softened[:, 1:] * softened[:, :-1].conj()
    # Upright things put neighbouring rows in phase, in any place.
    real = between.real - between.real.mean(axis=(1, 2), keepdims=True)
    features = np.concatenate([real, between.imag], axis=1).reshape(len(spectra), 2 * (ROWS - 1) * _HARMONICS)
    weights = np.random.default_rng(0).standard_normal((features.shape[1], 8 * SIGNATURE_BYTES), np.float32)
    return np.packbits(features @ weights > 0, axis=1)
