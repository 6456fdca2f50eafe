"""The spherical U-Net of Martin, Serrano and Masia (2020), with SphereNet's tangent-plane kernels.

With kernels that are caps on the sphere, it is that of Zhang et al. (2018), who call them crowns.
"""

from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pano_batch.saliency.networks.layers import enlarge
from pano_batch.sphere.geometry import rotation, row_pitches_deg, to_angles_deg
from pano_batch.sphere.sampling import to_pixels

type _Sparse = tuple[Tensor, Tensor, Tensor]  # a matrix by rows: its columns, where each row starts, and its values

PUBLISHED_WIDTHS = (24, 64, 128, 256)
# Points on the tangent plane, as right + up·i, in pixels of the equator.
_KERNELS = {
    "square": np.array([right + 1j * up for up in (1, 0, -1) for right in (-1, 0, 1)]),
    "crown": np.concatenate([[0], 1j ** np.arange(4), 2 * 1j ** np.arange(0, 4, 0.5)]),  # a centre and two rings
}


def _as_tensors(matrix: Any, device: torch.device) -> _Sparse:
    columns, starts = (torch.tensor(part, dtype=torch.long, device=device) for part in (matrix.indices, matrix.indptr))
    return columns, starts[:-1], torch.tensor(matrix.data, dtype=torch.float32, device=device)


@lru_cache(maxsize=32)
@torch.inference_mode(False)  # whichever use comes first, training must be able to take them from the cache
def _kernel_taps(kernel: str, height: int, stride: int, device: torch.device) -> tuple[_Sparse, _Sparse]:
    """The matrix from input pixels to each point of each output pixel's kernel, and its transpose."""
    from scipy import sparse  # here, since every actor imports this file as it starts

    width, step = 2 * height, np.tan(np.pi / height)
    plane = np.array([(point.real * step, point.imag * step, 1) for point in _KERNELS[kernel]])
    directions = np.stack([plane @ rotation(pitch_deg=pitch).T for pitch in row_pitches_deg(height // stride)])
    x, y = to_pixels(*to_angles_deg(directions), height=height, width=width)
    centres = (np.arange(width // stride) + 0.5) * stride - width / 2
    x, y = np.broadcast_arrays(x[:, None] + centres[:, None], y[:, None])
    pixels, weights = [], []
    for column, across in ((np.floor(x), 1 - x % 1), (np.floor(x) + 1, x % 1)):
        for row, down in ((np.floor(y), 1 - y % 1), (np.minimum(np.floor(y) + 1, height - 1), y % 1)):
            pixels.append((row * width + column % width).ravel())
            weights.append((across * down).ravel())
    taps = np.tile(np.arange(len(pixels[0])), len(pixels)), np.concatenate(pixels).astype(int)
    matrix = sparse.csr_array((np.concatenate(weights), taps), shape=(len(pixels[0]), height * width))
    return _as_tensors(matrix, device), _as_tensors(matrix.T.tocsr(), device)


def _product(matrix: _Sparse, table: Tensor) -> Tensor:
    columns, starts, values = matrix
    weights = values.to(table.dtype)
    return functional.embedding_bag(
        columns, table.detach().contiguous(), starts, mode="sum", per_sample_weights=weights
    )


class _Gather(torch.autograd.Function):
    """The gradient that torch derives for this sorts every tap at every step."""

    @staticmethod
    def forward(context: Any, table: Tensor, matrix: _Sparse, transposed: _Sparse) -> Tensor:
        context.transposed = transposed
        return _product(matrix, table)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _product(context.transposed, gradient), None, None


def _neighbourhoods(features: Tensor, kernel: str, *, stride: int = 1) -> Tensor:
    """(N, C, H, W) to (H, W, points, N, C), sampled bilinearly."""
    count, channels, height, width = features.shape
    table = features.permute(2, 3, 0, 1).reshape(height * width, count * channels)
    sampled: Tensor = _Gather.apply(table, *_kernel_taps(kernel, height, stride, features.device))
    return sampled.view(height // stride, width // stride, -1, count, channels)


class _SphereConv(nn.Linear):
    def __init__(self, inputs: int, outputs: int, kernel: str):
        super().__init__(len(_KERNELS[kernel]) * inputs, outputs)
        self.kernel = kernel

    def forward(self, features: Tensor) -> Tensor:
        gathered = _neighbourhoods(features, self.kernel).transpose(2, 3).flatten(3)
        return super().forward(gathered).permute(2, 3, 0, 1).contiguous()


def _blocks(kernel: str, *widths: int) -> nn.Sequential:
    layers = [
        (_SphereConv(inputs, outputs, kernel), nn.BatchNorm2d(outputs), nn.ReLU())
        for inputs, outputs in pairwise(widths)
    ]
    return nn.Sequential(*(layer for block in layers for layer in block))


class SphericalUNet(nn.Module):
    def __init__(self, *, input_width: int = 256, widths: tuple[int, ...] = PUBLISHED_WIDTHS, kernel: str = "square"):
        super().__init__()
        self.input_width, self.widths, self.kernel = input_width, tuple(widths), kernel
        self.encoder = nn.ModuleList(_blocks(kernel, inputs, width, width) for inputs, width in pairwise((3, *widths)))
        self.centre = _blocks(kernel, widths[-1], widths[-1])
        narrowing = pairwise((*reversed(widths), widths[0]))
        self.decoder = nn.ModuleList(_blocks(kernel, 2 * inputs, width, width, width) for inputs, width in narrowing)
        self.head = _SphereConv(widths[0], 1, kernel)
        nn.init.normal_(self.head.weight, std=0.01)  # maps are mostly near zero, so start there
        nn.init.zeros_(self.head.bias)

    def forward(self, pictures: Tensor) -> Tensor:
        """It has no latitude prior. The output is linear, and may be negative."""
        features, skips = pictures, []
        for level in self.encoder:
            skips.append(level(features))
            features = _neighbourhoods(skips[-1], "square", stride=2).amax(dim=2).permute(2, 3, 0, 1)
        features = self.centre(features)
        for level, skip in zip(self.decoder, reversed(skips), strict=True):
            features = level(torch.cat([enlarge(features, height=skip.shape[2], width=skip.shape[3]), skip], dim=1))
        density: Tensor = self.head(features)
        return density
