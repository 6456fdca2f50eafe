"""DHP (Xu et al. 2019): agents turn their heads, a step at a time. Their places, blurred, are the map."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pano_batch.arrays import Array
from pano_batch.saliency.gaze import fixation_map
from pano_batch.saliency.networks.calibration import MAP_SIZE
from pano_batch.saliency.networks.layers import ReadOut, sample_at
from pano_batch.saliency.networks.mobilenet import MobileBackbone
from pano_batch.saliency.tracks import SCANPATH_STEPS, SCANPATH_VIEWERS
from pano_batch.sphere.geometry import column_yaws_deg, to_angles_deg, to_directions

_AGENTS = 8 * SCANPATH_VIEWERS  # fewer give a blotchy map
_CHANNELS, _MEMORY = 4, 32
_BLUR_DEG = 8


def _ring(radius_deg: float) -> list[tuple[float, float]]:
    """Eight points on the tangent plane, as right and up."""
    reach = math.tan(math.radians(radius_deg))
    return [(reach * math.cos(math.pi * turn / 4), reach * math.sin(math.pi * turn / 4)) for turn in range(8)]


_SEEN = [(0.0, 0.0), *_ring(30)]
_MOVES = [(0.0, 0.0), *_ring(10), *_ring(30)]


def _moved(heads: Tensor, offsets: Tensor) -> Tensor:
    """(..., 3) directions, by (..., 2) offsets on their tangent planes."""
    x, _, z = heads.unbind(-1)
    right = functional.normalize(torch.stack([z, torch.zeros_like(z), -x], dim=-1), dim=-1)
    up = torch.linalg.cross(heads, right)
    return functional.normalize(heads + offsets[..., :1] * right + offsets[..., 1:] * up, dim=-1)


class Walk(NamedTuple):
    paths: Tensor  # (N, agents, steps, 3) directions
    log_chances: Tensor  # (N, agents, steps - 1), of the moves that were made
    entropy: Tensor  # the mean of the policy's


class HeadAgents(nn.Module):
    input_width = 512

    def __init__(self) -> None:
        super().__init__()
        self.backbone = MobileBackbone()
        self.sight = ReadOut(self.backbone.channels, width=32, outputs=_CHANNELS, dropout=0.3)
        self.memory = nn.GRUCell(_CHANNELS * len(_SEEN) + 1, _MEMORY)
        self.policy = nn.Linear(_MEMORY, len(_MOVES))

    def walk(self, pictures: Tensor) -> Walk:
        """They start spread round the equator. Outside training their luck is fixed, so a picture has one map."""
        scene = functional.avg_pool2d(self.sight(self.backbone.features(pictures)).float(), 2)
        luck = None if self.training else torch.Generator().manual_seed(0)
        noise = -torch.empty(SCANPATH_STEPS - 1, _AGENTS, len(_MOVES)).exponential_(generator=luck).log().to(scene)
        paths = [scene.new_tensor(to_directions(column_yaws_deg(_AGENTS), 0)).expand(len(scene), -1, -1)]
        state, log_chances, entropies = None, [], []
        for gumbels in noise:
            heads = paths[-1]
            seen = sample_at(scene, _moved(heads[:, :, None], scene.new_tensor(_SEEN))).transpose(1, 2).flatten(2)
            # The sine of the pitch is small near the equator, where it matters; it is scaled to the features' size.
            state = self.memory(torch.cat([seen, 4 * heads[..., 1:2]], dim=2).flatten(0, 1), state)
            odds = self.policy(state).float().log_softmax(dim=1).unflatten(0, heads.shape[:2])
            moves = (odds + gumbels).argmax(dim=2)
            paths.append(_moved(heads, scene.new_tensor(_MOVES)[moves]))
            log_chances.append(odds.gather(2, moves[..., None]))
            entropies.append(-(odds.exp() * odds).sum(dim=2).mean())
        return Walk(torch.stack(paths, dim=2), torch.cat(log_chances, dim=2), torch.stack(entropies).mean())

    def forward(self, pictures: Tensor) -> Tensor:
        places = self.walk(pictures).paths[:, :, 1:].flatten(1, 2).cpu().numpy()
        maps = [fixation_map(*to_angles_deg(one), sigma_deg=_BLUR_DEG, width=MAP_SIZE[1]) for one in places]
        return pictures.new_tensor(np.stack(maps))[:, None]

    def scanpaths(self, picture: Tensor) -> Array:
        """(1, 3, H, W) to (viewers, steps, 3) directions."""
        return self.walk(picture).paths[0, :: _AGENTS // SCANPATH_VIEWERS].cpu().numpy()
