"""Training on panoramas with attention maps."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from pano_batch.checks import check_range
from pano_batch.pictures import resize
from pano_batch.saliency.evaluation import score_maps
from pano_batch.saliency.labelled import Example
from pano_batch.saliency.models import SHIPPED
from pano_batch.saliency.networks.files import Network, load_network, save_network
from pano_batch.saliency.networks.inference import NetworkModel
from pano_batch.saliency.networks.layers import best_device, to_batch
from pano_batch.saliency.networks.mobilenet import ShippedNetwork
from pano_batch.saliency.networks.unet import SphericalUNet
from pano_batch.saliency.settings import Training
from pano_batch.saliency.training.batches import correlation_loss, random_rotation, squared_error
from pano_batch.saliency.training.loop import optimize
from pano_batch.sphere.geometry import map_directions, to_angles_deg
from pano_batch.sphere.sampling import rotate


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    validation_cc: float | None


def hold_out(examples: Sequence[Example], *, share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Those to train on, and those to validate on."""
    check_range("--validation", share, 0, 0.9)
    shuffled = [examples[index] for index in np.random.default_rng(seed).permutation(len(examples))]
    count = min(math.ceil(share * len(examples)), len(examples) - 1)
    return shuffled[count:], shuffled[:count]


def _start(settings: Training) -> tuple[Network, dict[nn.Module, float]]:
    torch.manual_seed(settings.seed)
    if settings.architecture == "default":
        shipped = load_network(SHIPPED["default"])
        assert isinstance(shipped, ShippedNetwork)
        network, rate = shipped.without_contents(), settings.learning_rate or 3e-5
        network.stem.requires_grad_(False)
        return network, {network.stages: rate, network.read_out: rate, network.calibration: 100 * rate}
    small = settings.architecture == "small_unet"
    unet = SphericalUNet(input_width=128, widths=(8, 16, 32, 64)) if small else SphericalUNet()
    return unet, {unet: settings.learning_rate or 2e-3}


def train(
    training: Sequence[Example],
    validation: Sequence[Example],
    output: Path,
    settings: Training,
    *,
    report: Callable[[Epoch], None] = lambda _: None,
) -> None:
    """Writes the model to `output`. Until then a checkpoint lies beside it, from which the same call goes on."""
    (network, rates), device = _start(settings), best_device()
    network.to(device)
    is_unet = isinstance(network, SphericalUNet)
    map_width, loss_between = (network.input_width, squared_error) if is_unet else (128, correlation_loss)
    pictures = [resize(example.picture, width=min(2 * network.input_width, 960)) for example in training]
    steps_an_epoch = math.ceil(len(training) / settings.batch_size)

    def batch(random: np.random.Generator, step: int) -> tuple[Tensor, Tensor, Tensor]:
        epoch, position = divmod(step, steps_an_epoch)
        order = np.random.default_rng([settings.seed, epoch, 1]).permutation(len(training))
        inputs, maps, pitches_deg = [], [], []
        for index in np.array_split(order, steps_an_epoch)[position]:
            camera = random_rotation(random, settings.augmentation)
            inputs.append(resize(rotate(pictures[index], camera), width=network.input_width))
            maps.append(resize(rotate(training[index].density, camera), width=map_width))
            # The latitude prior turns with the map, so the network is left to learn only what the picture shows.
            pitches_deg.append(to_angles_deg(map_directions(map_width // 2, map_width) @ camera.T)[1])
        truth, latitudes = (torch.tensor(np.stack(part), device=device)[:, None] for part in (maps, pitches_deg))
        return to_batch(inputs, device), latitudes, truth

    def loss_of(random: np.random.Generator, step: int) -> Tensor:
        inputs, latitudes, truth = batch(random, step)
        network.train(is_unet)  # a few panoramas would spoil the default network's batch norms
        return loss_between(network(inputs, latitudes), truth)

    def settled() -> Network:
        if is_unet:  # after few steps, running statistics are still mostly their starting values
            random = np.random.default_rng(settings.seed)
            update_bn((batch(random, step) for step in range(min(max(steps_an_epoch, 4), 16))), network)
        return network.eval()

    data = hashlib.sha256()
    for example in training:
        data.update(example.picture.tobytes() + example.density.tobytes())
    checkpoint, losses = output.with_name(f"{output.name}.checkpoint"), []
    for step, loss in optimize(
        network,
        loss_of,
        rates=rates,
        steps=settings.epochs * steps_an_epoch,
        seed=settings.seed,
        checkpoint=checkpoint,
        settings={**asdict(settings), "data": data.hexdigest()},
    ):
        losses.append(loss)
        if (step + 1) % steps_an_epoch == 0:
            validation_cc = None
            if validation:
                maps = NetworkModel(settled(), device).predict([example.picture for example in validation])
                validation_cc = score_maps(maps, validation)["CC"]
            report(Epoch((step + 1) // steps_an_epoch, float(np.mean(losses[-steps_an_epoch:])), validation_cc))
    save_network(settled(), output)
    checkpoint.unlink()
