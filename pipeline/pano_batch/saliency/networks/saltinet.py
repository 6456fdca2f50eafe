"""SaltiNet (Assens et al. 2017): a map for each slice of the viewing time, from which scanpaths are drawn."""

import numpy as np
import torch
from torch import Tensor, nn

from pano_batch.arrays import Array
from pano_batch.saliency.networks.calibration import blur
from pano_batch.saliency.networks.layers import ReadOut
from pano_batch.saliency.networks.mobilenet import MobileBackbone
from pano_batch.saliency.tracks import SCANPATH_STEPS, SCANPATH_VIEWERS
from pano_batch.sphere.geometry import angles_between_deg, map_directions, pixel_masses, row_pitches_deg

SLICES = 4  # of a scanpath's time

_BLUR_DEG = 5.0
_REACH_DEG = 30  # the spread of the mask that keeps each fixation near the last


class SaltiNet(nn.Module):
    input_width = 512

    def __init__(self) -> None:
        super().__init__()
        self.backbone = MobileBackbone()
        self.decoder = ReadOut(self.backbone.channels, width=32, outputs=SLICES, dropout=0.3)
        self.latitude = nn.Conv2d(2, SLICES, 1)  # a decoder so shallow can't tell where the equator is
        self.latitude.load_state_dict({"weight": torch.zeros(SLICES, 2, 1, 1), "bias": torch.zeros(SLICES)})

    def volume(self, pictures: Tensor) -> Tensor:
        """(N, SLICES, rows, columns) logits."""
        logits: Tensor = self.decoder(self.backbone.features(pictures)).float()
        pitches = logits.new_tensor(np.radians(row_pitches_deg(logits.shape[2])))[:, None]
        return logits.add(self.latitude(torch.stack([pitches, pitches.abs()])))

    def forward(self, pictures: Tensor) -> Tensor:
        mean = self.volume(pictures).sigmoid().mean(dim=1, keepdim=True)
        return blur(mean, across_deg=_BLUR_DEG, up_deg=_BLUR_DEG)

    def scanpaths(self, picture: Tensor) -> Array:
        """(1, 3, H, W) to (viewers, steps, 3) directions."""
        volume = self.volume(picture)[0].sigmoid().cpu().numpy()
        cells, random = map_directions(*volume.shape[1:]).reshape(-1, 3), np.random.default_rng(0)
        paths: list[Array] = []
        for step in range(SCANPATH_STEPS):
            odds = np.log(pixel_masses(volume[step * SLICES // SCANPATH_STEPS]).ravel() + 1e-30)
            if paths:
                odds = odds - 0.5 * (angles_between_deg(paths[-1][:, None], cells) / _REACH_DEG) ** 2
            paths.append(cells[np.argmax(odds + random.gumbel(size=(SCANPATH_VIEWERS, len(cells))), axis=1)])
        return np.stack(paths, axis=1)
