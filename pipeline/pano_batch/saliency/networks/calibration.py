"""From what stands out in a picture to where people look in a headset."""

import math

import torch
from torch import Tensor, nn

from pano_batch.saliency.networks.layers import enlarge
from pano_batch.sphere.geometry import row_pitches_deg

MAP_SIZE = _HEIGHT, _WIDTH = 64, 128  # enough for maps that are blurred by several degrees


def blur(density: Tensor, *, across_deg: Tensor | float, up_deg: Tensor | float) -> Tensor:
    """A Gaussian blur of (..., H, W) maps that covers the same angle at every latitude."""
    height, width = density.shape[-2:]
    pitch_deg = density.new_tensor(row_pitches_deg(height))
    cycles_per_deg = torch.arange(width // 2 + 1, device=density.device) / 360 / pitch_deg.deg2rad().cos()[:, None]
    response = torch.exp(-2 * (math.pi * across_deg * cycles_per_deg) ** 2)
    rows = torch.softmax(-0.5 * ((pitch_deg[:, None] - pitch_deg) / up_deg) ** 2, dim=1)
    blurred: Tensor = rows @ torch.fft.irfft(torch.fft.rfft(density) * response, n=width)
    return blurred.clamp(min=0)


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
        offset = (pitch_deg - self.prior_centre_rad.rad2deg()).abs().clamp(min=1e-3) / width_deg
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
        weights = (prior * rows_deg.deg2rad().cos()).expand_as(content)
        content = content * weights.sum(dim=(2, 3), keepdim=True) / (content * weights).sum(dim=(2, 3), keepdim=True)
        eyes, head = (blur(content, across_deg=across, up_deg=up) for across, up in self.log_blurs_deg.exp())
        head_share, floor = self.log_shares.exp()
        return prior.mul(eyes + head_share * head + floor)
