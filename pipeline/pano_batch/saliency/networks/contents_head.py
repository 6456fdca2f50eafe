"""The part of the shipped network that says what a frame contains: subjects, overlays and features."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pano_batch.saliency.contents import FEATURE_CHANNELS, KINDS
from pano_batch.saliency.networks.layers import ConvNorm, enlarge

_WIDTH = 96
_LEVELS = ((3, 2), (3, 3), (5, 3))  # the size of the filters and the number of units, finest first
_RARE_LOGIT = -4.0  # most cells hold nothing, and training starts out knowing that
_USUAL_REACH_CELLS = 3.0
_MOST_LOG_REACH = 3.0


class Grids(NamedTuple):
    """Each is (N, channels, rows, columns), with a cell for 8×8 pixels."""

    centres: Tensor  # for each kind, the logit that a subject's middle lies here
    reaches: Tensor  # from the cell to that subject's left, top, right and bottom, in cells
    overlays: Tensor  # the logits of a patch and of lettering
    features: Tensor


def _separable_units(size: int, count: int) -> nn.Sequential:
    units = nn.Sequential()
    for _ in range(count):
        units.extend(
            [ConvNorm(_WIDTH, _WIDTH, size, groups=_WIDTH), ConvNorm(_WIDTH, _WIDTH, 1, nn.ReLU(inplace=True))]
        )
    return units


class ContentsHead(nn.Module):
    """A top-down pyramid over the backbone's depths."""

    def __init__(self, channels: list[int]):
        super().__init__()
        self.taps = nn.ModuleList(ConvNorm(count, _WIDTH, 1) for count in channels)
        self.levels = nn.ModuleList(_separable_units(*level) for level in _LEVELS)
        self.sizes = (len(KINDS), 4, 2, FEATURE_CHANNELS)
        self.output = nn.Conv2d(_WIDTH, sum(self.sizes), 1)
        nn.init.normal_(self.output.weight, std=0.01)

    def forward(self, depths: list[Tensor]) -> Grids:
        """Takes the backbone's features, finest first."""
        above: Tensor | None = None
        for tap, level, depth in reversed(list(zip(self.taps, self.levels, depths, strict=True))):
            merged = tap(depth)
            if above is not None:
                merged = merged + enlarge(above, height=depth.shape[2], width=depth.shape[3])
            above = merged + level(merged)
        centres, reaches, overlays, features = self.output(above).float().split(self.sizes, dim=1)
        reaches = _USUAL_REACH_CELLS * torch.exp(reaches.clamp(max=_MOST_LOG_REACH))
        return Grids(centres + _RARE_LOGIT, reaches, overlays + _RARE_LOGIT, features)
