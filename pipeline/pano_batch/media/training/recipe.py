"""Rebuilds one network's weights: python -m pano_batch.media.training.recipe QUESTION DATA

DATA holds `panoramas/` and `gaze360/`, and flat photos in `subjects2d/` and `gaze2d/`.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
import typer
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from pano_batch.arrays import Array
from pano_batch.media.network import CHANNELS, HEIGHT, STRIDES, WEIGHTS, Question, to_input
from pano_batch.media.training.examples import Material, collage, face_example, sphere_example
from pano_batch.pictures import resize
from pano_batch.saliency.networks.layers import quick_precision

_COLLAGES, _BATCH = 1000, 32
_STEPS = {"whole_sphere": 13_000, "equi_angular": 18_000}
_USES = 4  # of each example, on average: making one costs as much as learning from it
_DOUBT = 0.001  # in each label, so that no answer is surer than about 7 in log-odds
_HIDDEN = 48
_LEARNING_RATE, _WEIGHT_DECAY = 6e-3, 0.05


class Network(nn.Module):
    """`network.log_odds`, with the batch normalization that is folded into its convolutions."""

    def __init__(self) -> None:
        super().__init__()
        sizes = list(zip(CHANNELS, CHANNELS[1:], STRIDES, strict=False))
        self.convolutions = [nn.Conv2d(before, after, 3, stride, 1) for before, after, stride in sizes]
        self.norms = [nn.BatchNorm2d(after) for after in CHANNELS[1:]]
        pairs = zip(self.convolutions, self.norms, strict=True)
        self.body = nn.Sequential(*(nn.Sequential(*pair, nn.ReLU()) for pair in pairs))
        self.hidden = nn.Linear(CHANNELS[-1] * HEIGHT // int(np.prod(STRIDES)), _HIDDEN)
        self.out = nn.Linear(_HIDDEN, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        with quick_precision():
            maps = self.body(inputs.permute(0, 3, 1, 2)).mean(dim=3)
        odds: Tensor = self.out(self.hidden(maps.float().flatten(1)).relu())
        return odds[:, 0]

    def folded(self) -> dict[str, Tensor]:
        self.eval()
        layers: dict[str, nn.Module] = {"hidden": self.hidden, "out": self.out}
        for number, pair in enumerate(zip(self.convolutions, self.norms, strict=True)):
            layers[str(number)] = fuse_conv_bn_eval(*pair)
        return {name: values.contiguous().half() for name, values in nn.ModuleDict(layers).state_dict().items()}


def _greys(data: Path, *patterns: str) -> list[Array]:
    paths = sorted(path for pattern in patterns for path in data.glob(pattern))
    return [np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) for path in paths]


def _batches(question: Question, material: Material, random: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
    """Fresh examples until there are enough, and then those again: mirrored or negated, which changes no answer."""
    make, steps = sphere_example if question == "whole_sphere" else face_example, _STEPS[question]
    made: list[tuple[Array, bool]] = []
    for step in range(steps):
        if step < steps // _USES:
            made += (batch := [make(material, random) for _ in range(_BATCH)])
        else:
            batch = [made[index] for index in random.integers(len(made), size=_BATCH)]
        greys = [grey if make is sphere_example else np.rot90(grey, int(random.integers(4))) for grey, _ in batch]
        signs = random.choice([1, -1], (_BATCH, 2)).tolist()
        inputs = [
            to_input(grey[:, ::way].astype(np.float32, order="C") * sign)
            for grey, (way, sign) in zip(greys, signs, strict=True)
        ]
        yield torch.from_numpy(np.stack(inputs)), torch.tensor([abs(label - _DOUBT) for _, label in batch])


def main(question: Question, data: Path) -> None:
    torch.manual_seed(0)
    random, network = np.random.default_rng(0), Network().to(memory_format=torch.channels_last)
    panoramas = [resize(grey, width=1024) for grey in _greys(data, "panoramas/*.jpg", "gaze360/images/*.jpg")]
    photos = _greys(data, "subjects2d/images/*.jpg", "gaze2d/*/images/*.jpg")
    material = Material(panoramas, photos, [collage(photos, random) for _ in range(_COLLAGES)])
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _LEARNING_RATE, total_steps=_STEPS[question], pct_start=0.1
    )
    losses = []
    for inputs, labels in _batches(question, material, random):
        loss = functional.binary_cross_entropy_with_logits(network(inputs), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if len(losses) % 1000 == 0:
            print(f"step {len(losses)}: loss {np.mean(losses[-1000:]):.3f}", flush=True)
    (WEIGHTS / f"{question}.safetensors").write_bytes(save(network.folded()))


if __name__ == "__main__":
    typer.run(main)
