"""Two small networks for what borders can't say: how a picture's lines bend, and how its texture is stretched.

They have one form, and run in numpy, so that judging a layout needs no torch. `training/` makes their weights.
"""

from functools import cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pano_batch.arrays import Array
from pano_batch.pictures import resize

Question = Literal["whole_sphere", "equi_angular"]

WEIGHTS = Path(__file__).parent / "weights"
HEIGHT = 128  # of the input: a panorama twice as wide, or a cube's face
CHANNELS = (2, 12, 24, 40, 48, 48)  # before and after each 3×3 convolution
STRIDES = (2, 2, 2, 2, 1)

_NEIGHBOURHOOD_PX = 13
_GRAIN = 1.0  # grey levels; contrast below this is not made any stronger


def to_input(grey: Array) -> Array:
    """(height, width, 2): detail over its own strength, so that night looks like day; and how far out a column is."""
    window = (_NEIGHBOURHOOD_PX, _NEIGHBOURHOOD_PX)
    detail = grey - cv2.blur(grey, window)
    outwardness = np.broadcast_to(np.abs(np.linspace(-2, 2, grey.shape[1], dtype=np.float32)) - 1, grey.shape)
    return np.dstack([detail / (cv2.blur(np.abs(detail), window) + _GRAIN), outwardness])


@cache
def _weights(question: Question) -> dict[str, Array]:
    from safetensors.numpy import load_file

    return {name: values.astype(np.float32) for name, values in load_file(WEIGHTS / f"{question}.safetensors").items()}


def _convolved(maps: Array, kernels: Array, stride: int) -> Array:
    """Takes (height, width, channels), and kernels as torch has them."""
    patches = sliding_window_view(np.pad(maps, ((1, 1), (1, 1), (0, 0))), (3, 3), axis=(0, 1))[::stride, ::stride]
    return np.tensordot(patches, kernels, axes=((2, 3, 4), (1, 2, 3)))


def log_odds(question: Question, grey: Array) -> float:
    """Takes a float32 picture that is `HEIGHT` high. Rows are told apart, and columns are averaged."""
    weights, maps = _weights(question), to_input(grey)
    for layer, stride in enumerate(STRIDES):
        maps = np.maximum(_convolved(maps, weights[f"{layer}.weight"], stride) + weights[f"{layer}.bias"], 0)
    hidden = np.maximum(weights["hidden.weight"] @ maps.mean(axis=1).T.ravel() + weights["hidden.bias"], 0)
    return float(weights["out.weight"][0] @ hidden + weights["out.bias"][0])


def whole_sphere_odds(eyes: Array) -> float:
    """The log-odds that these are equirectangular from pole to pole, and not flat, a band or anything else."""
    small = [resize(eye, width=2 * HEIGHT) for eye in eyes]
    return float(np.mean([log_odds("whole_sphere", one) for eye in small for one in (eye, -eye[:, ::-1])]))


def equi_angular_odds(faces: Array) -> float:
    """The log-odds, for each of these faces on average, that a cube is equi-angular and not plain."""
    squares = [resize(face, width=HEIGHT, height=HEIGHT) for face in faces]
    return float(np.mean([log_odds("equi_angular", one) for face in squares for one in (face, face.T.copy())]))
