"""SalNet360 (Monroy et al. 2018): one network on six views, and a second that is told where each pixel lies."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pano_batch.saliency.classical.domains import CUBE, projection
from pano_batch.saliency.networks.calibration import MAP_SIZE, blur
from pano_batch.saliency.networks.layers import ReadOut, sample_at
from pano_batch.saliency.networks.mobilenet import MobileBackbone

_FOV_DEG, _VIEW_PX, _CELL_PX = 90, 128, 8
_BLUR_DEG = 7.0  # it also hides the joins


def _projections(view_px: int, like: Tensor) -> list[Tensor]:
    """The directions, planes and weights of the six."""
    views = [projection(angles_deg, _FOV_DEG, view_px, MAP_SIZE) for angles_deg in CUBE]
    return [like.new_tensor(np.stack(part)) for part in zip(*views, strict=True)]


class SalNet360(nn.Module):
    input_width = 512

    def __init__(self) -> None:
        super().__init__()
        self.backbone = MobileBackbone()
        self.read_out = ReadOut(self.backbone.channels, width=32, dropout=0.3)
        self.refinement = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1, padding_mode="replicate"), nn.GELU(), nn.Conv2d(16, 1, 1)
        )

    def forward(self, pictures: Tensor) -> Tensor:
        count, (directions, _, _) = len(pictures), _projections(_VIEW_PX, pictures)
        views = sample_at(pictures, directions.flatten(0, 1).expand(count, -1, -1, -1))
        views = views.unflatten(2, (len(CUBE), _VIEW_PX)).transpose(1, 2).flatten(0, 1)
        plain = self.read_out(self.backbone.features(views)).float()

        directions, planes, weights = _projections(_VIEW_PX // _CELL_PX, pictures)
        # Only the latitude: in footage, a longitude is wherever the camera happened to face.
        pitches = functional.normalize(directions, dim=3)[:, None, ..., 1].asin().repeat(count, 1, 1, 1)
        refined = plain + self.refinement(torch.cat([plain, pitches, pitches.abs()], dim=1))

        seen = functional.grid_sample(refined.sigmoid(), planes.repeat(count, 1, 1, 1), "bilinear", "border", False)
        joined = (seen.view(count, len(CUBE), *MAP_SIZE) * weights).sum(dim=1, keepdim=True) / weights.sum(dim=0)
        return blur(joined, across_deg=_BLUR_DEG, up_deg=_BLUR_DEG)
