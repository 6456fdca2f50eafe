"""What `train` can train: how each network starts, and what it is to get better at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pano_batch.arrays import Array
from pano_batch.pictures import resize
from pano_batch.saliency.gaze import fixation_map
from pano_batch.saliency.models import SHIPPED
from pano_batch.saliency.networks.calibration import MAP_SIZE
from pano_batch.saliency.networks.dhp import HeadAgents
from pano_batch.saliency.networks.files import Network, load_network
from pano_batch.saliency.networks.mobilenet import MobileSaliency, ShippedNetwork
from pano_batch.saliency.networks.salnet360 import SalNet360
from pano_batch.saliency.networks.saltinet import SLICES, SaltiNet
from pano_batch.saliency.networks.unet import SphericalUNet
from pano_batch.saliency.settings import Architecture, Augmentation
from pano_batch.saliency.tracks import SCANPATH_STEP_S, SCANPATH_STEPS, TICK_S, Stretch
from pano_batch.saliency.training.batches import correlation_loss, sphere_mean, squared_error
from pano_batch.sphere.geometry import map_directions, to_angles_deg

_SMALL_UNET: dict[str, Any] = {"input_width": 128, "widths": (8, 16, 32, 64)}
_SLICE_BLUR_DEG = 8  # a slice has few samples
_LIKENESS_DEG = 12  # how far a move may lie from a viewer's and still earn most of its reward
_DISCOUNT, _ENTROPY_WEIGHT = 0.7, 0.02
_TICKS_A_STEP = round(SCANPATH_STEP_S / TICK_S)


@dataclass(frozen=True)
class Batch:
    """All are turned on the sphere together."""

    pictures: Tensor
    densities: Sequence[Array]
    cameras: Sequence[Array]
    stretches: Sequence[Sequence[Stretch]]  # for each picture, those of all its viewers

    def maps_like(self, predicted: Tensor) -> Tensor:
        maps = np.stack([resize(one, width=predicted.shape[3]) for one in self.densities])
        return predicted.new_tensor(maps)[:, None]


@dataclass(frozen=True)
class Design[Kind: Network]:
    start: Callable[[], Kind]
    rates: Callable[[Kind], dict[nn.Module, float]]  # of the parts that learn, as multiples of the learning rate
    loss: Callable[[Kind, Batch], Tensor]
    learning_rate: float = 2e-3
    augmentation: Augmentation = "yaw"  # a network that is to learn where the equator is must see it in its place


def _shipped() -> MobileSaliency:
    shipped = load_network(SHIPPED["default"])
    assert isinstance(shipped, ShippedNetwork)
    network = shipped.without_contents()
    network.stem.requires_grad_(False)
    return network


def _pretrained[Kind: (SalNet360, SaltiNet, HeadAgents)](network: Kind) -> Kind:
    network.backbone.load_state_dict(load_network(SHIPPED["default"]).state_dict(), strict=False)
    network.backbone.requires_grad_(False)
    return network


def _tuning_loss(network: MobileSaliency, batch: Batch) -> Tensor:
    """The latitude prior turns with the map, so the network is left to learn only what the picture shows."""
    pitches_deg = [to_angles_deg(map_directions(*MAP_SIZE) @ camera.T)[1] for camera in batch.cameras]
    predicted = network(batch.pictures, batch.pictures.new_tensor(np.stack(pitches_deg))[:, None])
    return correlation_loss(predicted, batch.maps_like(predicted))


def _map_loss(between: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Network, Batch], Tensor]:
    def loss(network: Network, batch: Batch) -> Tensor:
        predicted = network(batch.pictures)
        return between(predicted, batch.maps_like(predicted))

    return loss


def _volume_loss(network: SaltiNet, batch: Batch) -> Tensor:
    """Cross-entropy with the map of each slice of time. One that no viewer reached is left out."""
    losses = []
    for volume, stretches in zip(network.volume(batch.pictures), batch.stretches, strict=True):
        times_s = np.concatenate([one.times_s for one in stretches])
        directions = np.concatenate([one.directions for one in stretches])
        slices = (times_s * SLICES // (SCANPATH_STEPS * SCANPATH_STEP_S)).astype(int).clip(max=SLICES - 1)
        for number in np.unique(slices):
            places = to_angles_deg(directions[slices == number])
            truth = volume.new_tensor(fixation_map(*places, sigma_deg=_SLICE_BLUR_DEG, width=volume.shape[2]))
            losses.append(functional.binary_cross_entropy_with_logits(volume[number], truth, reduction="none"))
    return sphere_mean(torch.stack(losses)[:, None]).mean()


def _rewards(paths: Tensor, stretches: Sequence[Stretch]) -> Tensor:
    """For each move of (agents, steps, 3) paths, the share of the viewers' moves that start and end near its own."""
    ends = [(one.directions[:-_TICKS_A_STEP], one.directions[_TICKS_A_STEP:]) for one in stretches]
    theirs = paths.new_tensor(np.concatenate([np.hstack(pair)[:: _TICKS_A_STEP // 2] for pair in ends]))
    cosines = torch.cat([paths[:, :-1], paths[:, 1:]], dim=2) @ theirs.T  # the sum of the two
    return torch.exp((cosines - 2) / (2 * np.radians(_LIKENESS_DEG) ** 2)).mean(dim=2)


def _policy_loss(network: HeadAgents, batch: Batch) -> Tensor:
    """REINFORCE, with the other agents on the same picture as the baseline."""
    walk = network.walk(batch.pictures)
    rewards = torch.stack(list(map(_rewards, walk.paths, batch.stretches, strict=True)))
    steps = torch.arange(rewards.shape[2], device=rewards.device)
    returns = rewards @ (_DISCOUNT ** (steps[:, None] - steps)).tril()
    advantages = (returns - returns.mean(dim=1, keepdim=True)) / (returns.std(dim=(1, 2), keepdim=True) + 1e-12)
    return -(advantages * walk.log_chances).mean() - _ENTROPY_WEIGHT * walk.entropy


def _unet(augmentation: Augmentation, **shape: Any) -> Design[SphericalUNet]:
    return Design(lambda: SphericalUNet(**shape), lambda one: {one: 1}, _map_loss(squared_error), 2e-3, augmentation)


DESIGNS: dict[Architecture, Design[Any]] = {
    "default": Design(
        _shipped, lambda one: {one.stages: 1, one.read_out: 1, one.calibration: 100}, _tuning_loss, 3e-5, "full"
    ),
    "unet": _unet("full"),
    "small_unet": _unet("full", **_SMALL_UNET),
    "crown_unet": _unet("yaw", **_SMALL_UNET, kernel="crown"),
    "salnet360": Design(
        lambda: _pretrained(SalNet360()), lambda one: {one.read_out: 1, one.refinement: 10}, _map_loss(correlation_loss)
    ),
    "saltinet": Design(lambda: _pretrained(SaltiNet()), lambda one: {one.decoder: 1, one.latitude: 100}, _volume_loss),
    "dhp": Design(
        lambda: _pretrained(HeadAgents()), lambda one: {one.sight: 1, one.memory: 10, one.policy: 10}, _policy_loss
    ),
}
