"""Whether a panorama is upright: a small read-out on the backbone of the default network."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from pano_batch.arrays import Picture
from pano_batch.pictures import resize
from pano_batch.saliency.models import SHIPPED
from pano_batch.saliency.networks.files import load_network, read_tensors
from pano_batch.saliency.networks.mobilenet import MobileSaliency

WEIGHTS = SHIPPED["default"].with_name("upright.safetensors")
WIDTH_PX = 384

_DEPTHS = [(112, 16), (160, 32)]  # the backbone's last two: their channels, and the pixels of one of their cells
_HIDDEN, _DROPOUT = 64, 0.1


class UprightHead(nn.ModuleList):
    """Rows are told apart, and columns are averaged."""

    def __init__(self) -> None:
        super().__init__(
            nn.Sequential(
                nn.Dropout(_DROPOUT),
                nn.Conv2d(channels, _HIDDEN, 1),
                nn.ReLU(),
                nn.AdaptiveAvgPool2d((None, 1)),
                nn.Flatten(),
                nn.Linear(_HIDDEN * WIDTH_PX // 2 // cell_px, 1),
            )
            for channels, cell_px in _DEPTHS
        )

    def forward(self, depths: Sequence[Tensor]) -> Tensor:
        return torch.cat([part(depth.float()) for part, depth in zip(self, depths, strict=True)], dim=1).sum(dim=1)


@cache
def _backbone() -> MobileSaliency:
    network = load_network(SHIPPED["default"])
    assert isinstance(network, MobileSaliency)
    network.fold_batch_norms()
    return network.to(memory_format=torch.channels_last)


@cache
def _head() -> UprightHead:
    head = UprightHead()
    head.load_state_dict(read_tensors(WEIGHTS)[0])
    return head.eval()


@torch.no_grad()
def depths_of(panoramas: Sequence[Picture]) -> list[Tensor]:
    batch = torch.from_numpy(np.stack([resize(one, width=WIDTH_PX) for one in panoramas]))
    return _backbone().features(batch.permute(0, 3, 1, 2) / 255)[-len(_DEPTHS) :]


@torch.no_grad()
def upright_odds(panoramas: Sequence[Picture]) -> float:
    """The log-odds that their top is up, to within a tilt of the hand. Each is also seen mirrored."""
    views = [*panoramas, *(one[:, ::-1].copy() for one in panoramas)]
    return fmean(float(_head()(depths_of([one]))) for one in views)  # a batch would take more memory, and no less time
