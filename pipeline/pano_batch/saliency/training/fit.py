"""Training on panoramas with human attention."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import update_bn

from pano_batch.checks import check_range
from pano_batch.errors import UsageError
from pano_batch.pictures import resize
from pano_batch.saliency.evaluation import score_maps
from pano_batch.saliency.folds import fold_path
from pano_batch.saliency.labelled import Example
from pano_batch.saliency.model_facts import read_header
from pano_batch.saliency.networks.files import Network, save_network
from pano_batch.saliency.networks.inference import NetworkModel
from pano_batch.saliency.networks.layers import best_device, to_batch
from pano_batch.saliency.networks.mobilenet import MobileBackbone
from pano_batch.saliency.networks.unet import SphericalUNet
from pano_batch.saliency.settings import Augmentation, Training
from pano_batch.saliency.training.architectures import DESIGNS, Batch
from pano_batch.saliency.training.batches import random_rotation
from pano_batch.saliency.training.loop import optimize
from pano_batch.sphere.sampling import rotate


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    validation_cc: float | None


def hold_out(examples: Sequence[Example], settings: Training, *, share: float) -> tuple[list[Example], list[Example]]:
    """Those to train on, and those to validate on."""
    check_range("--validation", share, 0, 0.9)
    usable = _usable(examples, settings)
    shuffled = [usable[index] for index in np.random.default_rng(settings.seed).permutation(len(usable))]
    count = min(math.ceil(share * len(usable)), len(usable) - 1)
    return shuffled[count:], shuffled[:count]


def _usable(examples: Sequence[Example], settings: Training) -> list[Example]:
    if not (usable := [one for one in examples if one.stretches or not settings.needs_tracks]):
        raise UsageError(f"{settings.architecture} has no panorama to learn from: it needs head_tracks/NAME.csv")
    return usable


def untrained(settings: Training) -> Network:
    torch.manual_seed(settings.seed)
    network: Network = DESIGNS[settings.architecture].start()
    return network


def _augmentation(settings: Training) -> Augmentation:
    return settings.augmentation or DESIGNS[settings.architecture].augmentation


def _description(training: Sequence[Example], settings: Training) -> dict[str, Any]:
    """Equal for runs that make the same model."""
    data = hashlib.sha256()
    for example in training:
        for part in (example.picture, example.density, *(one.directions for one in example.stretches)):
            data.update(part.tobytes())
    return {**asdict(settings), "augmentation": _augmentation(settings), "data": data.hexdigest()}


def train(
    training: Sequence[Example],
    validation: Sequence[Example],
    output: Path,
    settings: Training,
    *,
    report: Callable[[Epoch], None] = lambda _: None,
    notes: dict[str, Any] | None = None,
) -> None:
    """Writes the model to `output`. Until then a checkpoint lies beside it, from which the same call goes on."""
    design, device = DESIGNS[settings.architecture], best_device()
    network = untrained(settings).to(device)
    pictures = [resize(example.picture, width=min(2 * network.input_width, 960)) for example in training]
    steps_an_epoch = math.ceil(len(training) / settings.batch_size)

    def batch(random: np.random.Generator, step: int) -> Batch:
        epoch, position = divmod(step, steps_an_epoch)
        order = np.random.default_rng([settings.seed, epoch, 1]).permutation(len(training))
        inputs, densities, cameras, stretches = [], [], [], []
        for index in np.array_split(order, steps_an_epoch)[position]:
            cameras.append(camera := random_rotation(random, _augmentation(settings)))
            inputs.append(resize(rotate(pictures[index], camera), width=network.input_width))
            densities.append(rotate(training[index].density, camera))
            stretches.append([replace(one, directions=one.directions @ camera) for one in training[index].stretches])
        return Batch(to_batch(inputs, device), densities, cameras, stretches)

    def loss_of(random: np.random.Generator, step: int) -> Tensor:
        for part in network.train().modules():
            if isinstance(part, MobileBackbone):
                part.eval()  # a few panoramas would spoil its batch norms
        return design.loss(network, batch(random, step))

    def settled() -> Network:
        if isinstance(network, SphericalUNet):  # after few steps, running statistics are mostly their starting values
            random = np.random.default_rng(settings.seed)
            update_bn((batch(random, step).pictures for step in range(min(max(steps_an_epoch, 4), 16))), network)
        return network.eval()

    checkpoint, losses, rate = output.with_name(f"{output.name}.checkpoint"), [], settings.learning_rate
    for step, loss in optimize(
        network,
        loss_of,
        rates={part: times * (rate or design.learning_rate) for part, times in design.rates(network).items()},
        steps=settings.epochs * steps_an_epoch,
        seed=settings.seed,
        checkpoint=checkpoint,
        settings=_description(training, settings),
    ):
        losses.append(loss)
        if (step + 1) % steps_an_epoch == 0:
            validation_cc = None
            if validation:
                maps = NetworkModel(settled(), device).predict([example.picture for example in validation])
                validation_cc = score_maps(maps, validation)["CC"]
            report(Epoch((step + 1) // steps_an_epoch, float(np.mean(losses[-steps_an_epoch:])), validation_cc))
    save_network(settled(), output, notes)
    checkpoint.unlink()


def train_folds(
    examples: Sequence[Example],
    folds: Sequence[int],
    folder: Path,
    settings: Training,
    *,
    overwrite: bool = False,
    report: Callable[[int, Epoch], None] = lambda *_: None,
) -> None:
    """A model for each fold, trained on the others. Those that the same call has already made are kept."""
    due = []
    for fold in sorted(set(folds)):
        training = _usable([one for one, own in zip(examples, folds, strict=True) if own != fold], settings)
        held_out = [one.name for one, own in zip(examples, folds, strict=True) if own == fold]
        path, notes = fold_path(folder, fold), {"held_out": held_out, "run": _description(training, settings)}
        if overwrite or not path.exists():
            due.append((fold, training, path, notes))
        elif read_header(path) | notes != read_header(path):
            raise UsageError(f"{path} is from another run: give another folder with --output, or --overwrite")
    for fold, training, path, notes in due:
        train(training, [], path, settings, report=partial(report, fold), notes=notes)
