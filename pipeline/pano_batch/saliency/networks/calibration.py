"""From what stands out in a picture to where people look in a headset."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from pano_batch.arrays import Array
from pano_batch.pictures import MAP_WIDTH_PX
from pano_batch.saliency.networks.layers import enlarge
from pano_batch.sphere.geometry import row_pitches_deg

MAP_SIZE = _HEIGHT, _WIDTH = 64, 128  # enough for maps that are blurred by several degrees


@cache
def _hartley(height: int, width: int) -> tuple[Array, Array]:
    """A matrix that takes a row to its waves, and back; and each wave's true frequency in each row.

    It stands in for an FFT, since a plain product runs anywhere.
    """
    cycles = np.fft.fftfreq(width, 1 / width)
    waves = np.sin(2 * np.pi * np.outer(cycles, cycles) / width + np.pi / 4) * np.sqrt(2 / width)
    return waves, cycles / 360 / np.cos(np.radians(row_pitches_deg(height)))[:, None]


def blur(density: Tensor, *, across_deg: Tensor | float, up_deg: Tensor | float) -> Tensor:
    """A Gaussian blur of (..., H, W) maps that covers the same angle at every latitude."""
    height, width = map(int, density.shape[-2:])
    pitch_deg = density.new_tensor(row_pitches_deg(height))
    waves, cycles_per_deg = map(density.new_tensor, _hartley(height, width))
    response = torch.exp(-2 * (math.pi * across_deg * cycles_per_deg) ** 2)
    rows = torch.softmax(-0.5 * ((pitch_deg[:, None] - pitch_deg) / up_deg) ** 2, dim=1)
    with torch.autocast(density.device.type, enabled=False):  # half precision would lose the faint parts
        return (rows.float() @ (density @ waves * response) @ waves).clamp(min=0)


class Calibration(nn.Module):
    """Softens a log-density, blurs it for the eyes and for the head, and applies a latitude prior.

    These eleven numbers are all that the shipped models learn from labelled panoramas.
    """

    def __init__(self) -> None:
        super().__init__()
        self.log_power = nn.Parameter(torch.tensor(0.7).log())
        self.log_blurs_deg = nn.Parameter(torch.tensor([[5.0, 5.0], [40.0, 4.0]]).log())  # eyes, head: across, up
        self.log_shares = nn.Parameter(torch.tensor([0.5, 0.1]).log())  # of the head's blur, and of a flat floor
        self.prior_centre_rad = nn.Parameter(torch.tensor(0.0))
        self.log_prior = nn.Parameter(torch.tensor([30.0, 1.0, 0.05]).log())  # width in degrees, shape, tail

    def prior(self, pitch_deg: Tensor) -> Tensor:
        width_deg, shape, tail = self.log_prior.exp()
        offset = (pitch_deg - self.prior_centre_rad * (180 / math.pi)).abs().clamp(min=1e-3) / width_deg
        return torch.exp(-(offset**shape)).add(tail)

    def softened(self, logits: Tensor) -> Tensor:
        return torch.exp(logits.float() * self.log_power.exp())

    def forward(self, logits: Tensor, pitch_deg: Tensor | None = None) -> Tensor:
        """(N, 1, h, w) log-densities to (N, 1, 64, 128) densities.

        `pitch_deg` gives each pixel's true latitude where training has turned the picture.
        """
        logits = enlarge(logits.float(), height=_HEIGHT, width=_WIDTH)
        rows_deg = logits.new_tensor(row_pitches_deg(_HEIGHT))[:, None]
        prior = self.prior(rows_deg if pitch_deg is None else pitch_deg)
        content = self.softened(logits - logits.amax(dim=(2, 3), keepdim=True))
        weights = (prior * (rows_deg * (math.pi / 180)).cos()).expand_as(content)
        content = content * weights.sum(dim=(2, 3), keepdim=True) / (content * weights).sum(dim=(2, 3), keepdim=True)
        eyes, head = (blur(content, across_deg=across, up_deg=up) for across, up in self.log_blurs_deg.exp())
        head_share, floor = self.log_shares.exp()
        return prior.mul(eyes + head_share * head + floor)


def as_maps(density: Tensor) -> Tensor:
    """(N, 1, h, w) to (N, 128, 256), each with its peak at 1."""
    density = enlarge(density.float(), height=MAP_WIDTH_PX // 2, width=MAP_WIDTH_PX).clamp(min=1e-9)
    return (density / density.amax(dim=(2, 3), keepdim=True))[:, 0]
