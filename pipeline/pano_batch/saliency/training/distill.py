"""Teaches the default network the large one's maps and features, on turned panoramas and mosaics of flat pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pano_batch.arrays import Array, Picture
from pano_batch.pictures import resize
from pano_batch.saliency.networks.layers import enlarge, to_batch
from pano_batch.saliency.networks.mobilenet import MobileSaliency
from pano_batch.saliency.training.batches import random_rotation, sphere_mean
from pano_batch.saliency.training.loop import optimize
from pano_batch.sphere.geometry import rotation
from pano_batch.sphere.sampling import rotate

HINT_CHANNELS = 63
_WIDTH, _CELL_PX = MobileSaliency.input_width, 8


@dataclass(frozen=True)
class Lesson:
    picture: Picture
    labels: Array  # (h, w, 64), model-labelled: the teacher's log-density, then its features' principal components


def _jitter(picture: Picture, random: np.random.Generator) -> Picture:
    saturation = random.uniform(0.5, 1.3)
    mix = (np.eye(3) * saturation + (1 - saturation) / 3) * random.uniform(0.88, 1.12, (3, 1))
    curve = (np.arange(256) / 255) ** np.exp(random.uniform(-0.35, 0.35)) * random.uniform(190, 280)
    return cv2.LUT(cv2.transform(picture, mix), curve.clip(0, 255).astype(np.uint8))


def _turned(lesson: Lesson, random: np.random.Generator) -> Lesson:
    """Most cameras are nearly upright, so three in four lessons are."""
    slight = rotation(pitch_deg=random.normal(0, 6), roll_deg=random.normal(0, 6)) @ random_rotation(random, "yaw")
    camera = random_rotation(random, "full") if random.random() < 0.25 else slight
    picture = resize(rotate(lesson.picture, camera), width=_WIDTH)
    return Lesson(_jitter(picture, random), rotate(lesson.labels, camera, width=_WIDTH // _CELL_PX))


def _mosaic(lessons: Sequence[Lesson], random: np.random.Generator) -> Lesson:
    """Flat pictures side by side, each about as large as its subject would be in a panorama."""
    columns, rows = _WIDTH // _CELL_PX, _WIDTH // _CELL_PX // 2
    across, down = [(3, 2), (3, 2), (4, 3), (4, 3), (6, 4)][random.integers(5)]
    pictures, labels = [], []
    for top, bottom in pairwise(np.linspace(0, rows, down + 1).astype(int).tolist()):
        picture_row, label_row = [], []
        for left, right in pairwise(np.linspace(0, columns, across + 1).astype(int).tolist()):
            lesson, width, height = lessons[int(random.integers(len(lessons)))], right - left, bottom - top
            tile = resize(lesson.picture, width=width * _CELL_PX, height=height * _CELL_PX)
            picture_row.append(_jitter(tile, random))
            label_row.append(cv2.resize(lesson.labels, (width, height)))
        pictures.append(np.hstack(picture_row))
        labels.append(np.hstack(label_row))
    return Lesson(np.vstack(pictures), np.vstack(labels))


def _divergence(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    ours, theirs = (values - sphere_mean(values.exp()).log() for values in (logits, teacher_logits))
    return sphere_mean(theirs.exp() * (theirs - ours)).mean()


def distill(
    student: MobileSaliency, panoramas: Sequence[Lesson], flats: Sequence[Lesson], *, steps: int, checkpoint: Path
) -> Iterator[tuple[int, float]]:
    # So few pictures can't teach a backbone through one number a cell; the teacher's features say much more.
    hints = nn.ModuleList(nn.Conv2d(count, HINT_CHANNELS, 1) for count in student.channels)
    student.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    student.eval()  # the backbone keeps its ImageNet statistics
    student.norms.train()
    for frozen in (student.stem, *student.stages[:2]):
        frozen.requires_grad_(False)

    def loss_of(random: np.random.Generator, _: int) -> Tensor:
        batch = [_turned(panoramas[int(random.integers(len(panoramas)))], random) for _ in range(2)]
        batch += [_mosaic(flats, random) for _ in range(2)]
        pictures = to_batch([lesson.picture for lesson in batch])
        labels = torch.from_numpy(np.stack([lesson.labels for lesson in batch])).permute(0, 3, 1, 2)
        if random.random() < 0.5:
            pictures, labels = pictures.flip(3), labels.flip(3)
        features = student.features(pictures)
        height, width = labels.shape[2:]
        guess = sum(
            enlarge(hint(depth), height=height, width=width) for hint, depth in zip(hints, features, strict=True)
        )
        assert isinstance(guess, Tensor)
        return _divergence(student.read_out(features), labels[:, :1]) + functional.mse_loss(guess, labels[:, 1:])

    rates = {student.stages[2:]: 4e-4, student.read_out: 1.5e-3, hints: 1.5e-3}
    return optimize(nn.ModuleList([student, hints]), loss_of, rates=rates, steps=steps, checkpoint=checkpoint)
