"""Trains the default network: maps and features from the large one, subjects from boxes, overlays from made-up ones."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from pano_batch.arrays import Array
from pano_batch.pictures import resize
from pano_batch.saliency.contents import KINDS
from pano_batch.saliency.networks.contents_head import Grids
from pano_batch.saliency.networks.layers import best_device, quick_precision
from pano_batch.saliency.networks.mobilenet import ShippedNetwork
from pano_batch.saliency.training.batches import sphere_mean
from pano_batch.saliency.training.lessons import COLUMNS, ROWS, Lesson, make_lesson, worn
from pano_batch.saliency.training.loop import optimize
from pano_batch.saliency.training.overlays import with_overlays

_SMALLEST_CELLS = 1.2  # a box's longer side: about 7°
_SIGMAS_A_BOX, _LEAST_SIGMA_CELLS = 5, 0.5
_USUAL_PEAK_CELLS = 16  # the cells of a smaller peak weigh more
_LEAST_HEAT = 0.1  # at which a cell learns its subject's box
_COVERED_SHARE = 0.4  # of a box under a patch, past which it is no longer sure
_USUAL_HEAT_CELLS = 100  # in a picture
_FEATURES_WEIGHT, _CENTRES_WEIGHT, _BOXES_WEIGHT, _OVERLAYS_WEIGHT = 2, 4, 2, 8  # in the loss; the map's is 1
_MOST_GRADIENT = 5
_WORKERS = (os.cpu_count() or 1) - 1


class Targets(NamedTuple):
    """After the first two, they are (channels, rows, columns)."""

    picture: Array
    taught: Array
    heat: Array  # for each kind, Gaussians that have the shapes of its boxes
    heat_weights: Array
    reaches: Array
    reach_weights: Array
    overlays: Array


def _targets(lesson: Lesson, random: np.random.Generator, fonts: Sequence[Path]) -> Targets:
    picture, masks, is_card = with_overlays(lesson.picture, random, fonts)
    overlays = resize(masks, width=COLUMNS).transpose(2, 0, 1) / np.float32(255)
    heat, weights = np.zeros((len(KINDS), ROWS, COLUMNS), np.float32), np.ones((len(KINDS), ROWS, COLUMNS), np.float32)
    reaches, reach_weights = np.ones((4, ROWS, COLUMNS), np.float32), np.zeros((ROWS, COLUMNS), np.float32)
    unsure = np.zeros(heat.shape, bool)
    for edges, kind, is_sure in [] if is_card else lesson.boxes:
        left, top, right, bottom = edges * (COLUMNS, ROWS, COLUMNS, ROWS)
        width, height = right - left, bottom - top
        across = (np.arange(COLUMNS) + 0.5 - (left + right) / 2 + COLUMNS / 2) % COLUMNS - COLUMNS / 2
        down = np.arange(ROWS)[:, None] + 0.5 - (top + bottom) / 2
        inside = (np.abs(across) <= width / 2 + 0.5) & (np.abs(down) <= height / 2 + 0.5)
        if not is_sure or max(width, height) < _SMALLEST_CELLS or overlays[0][inside].mean() > _COVERED_SHARE:
            unsure[kind] |= inside
            continue
        sigma_x, sigma_y = (max(side / _SIGMAS_A_BOX, _LEAST_SIGMA_CELLS) for side in (width, height))
        peak = np.exp(-0.5 * (across / sigma_x) ** 2) * np.exp(-0.5 * (down / sigma_y) ** 2)
        peak /= peak.max()
        own = peak > np.maximum(heat.max(axis=0), _LEAST_HEAT)
        sides = np.broadcast_arrays(width / 2 + across, height / 2 + down, width / 2 - across, height / 2 - down)
        reaches[:, own], reach_weights[own] = np.maximum(sides, 0.05)[:, own], peak[own] / np.sqrt(peak.sum())
        weights[kind][own] = np.clip(np.sqrt(_USUAL_PEAK_CELLS / peak.sum()), 1, 3)
        heat[kind] = np.maximum(heat[kind], peak)
    weights[unsure & (heat < _LEAST_HEAT)] = 0
    hidden = (overlays[0, ..., None] > 0.5) | is_card
    nothing = np.pad([lesson.taught[..., 0].min()], (0, lesson.taught.shape[2] - 1))
    return Targets(
        worn(picture, random), np.where(hidden, nothing, lesson.taught), heat, weights, reaches, reach_weights, overlays
    )


@dataclass(frozen=True)
class Course(Dataset[Targets]):
    """A batch for each step, which depends on nothing but its number."""

    panoramas: Sequence[Lesson]
    flats: Sequence[Lesson]
    fonts: Sequence[Path]
    batch_size: int

    def __getitem__(self, step: int) -> Targets:
        random = np.random.default_rng([step, 1])
        lessons = (make_lesson(self.panoramas, self.flats, random) for _ in range(self.batch_size))
        return Targets(*map(np.stack, zip(*(_targets(one, random, self.fonts) for one in lessons), strict=True)))


def _divergence(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    ours, theirs = (values - sphere_mean(values.exp()).log() for values in (logits, teacher_logits))
    return sphere_mean(theirs.exp() * (theirs - ours)).mean()


def _subject_loss(grids: Grids, heat: Tensor, heat_weights: Tensor, reaches: Tensor, reach_weights: Tensor) -> Tensor:
    """A focal loss with soft targets on the centres, and generalised IoU on the boxes."""
    surprise = functional.binary_cross_entropy_with_logits(grids.centres, heat, reduction="none")
    focal = (surprise * (grids.centres.sigmoid() - heat) ** 2 * heat_weights).sum() / (len(heat) * _USUAL_HEAT_CELLS)

    def area(sides: Tensor) -> Tensor:
        return (sides[:, 0] + sides[:, 2]) * (sides[:, 1] + sides[:, 3])

    common, hull = area(torch.minimum(grids.reaches, reaches)), area(torch.maximum(grids.reaches, reaches))
    union = area(grids.reaches) + area(reaches) - common
    misfit = 2 - common / union - union / hull
    return _CENTRES_WEIGHT * focal + _BOXES_WEIGHT * (misfit * reach_weights).sum() / (reach_weights.sum() + 1)


def distill(student: ShippedNetwork, course: Course, *, steps: int, checkpoint: Path) -> Iterator[tuple[int, float]]:
    device = best_device()
    student.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    student.eval()  # the backbone keeps its ImageNet statistics
    student.norms.train()
    student.contents.train()
    # The first stages and the spatial filters would take most of a CPU's time, and are good as they are.
    filters = [one for one in student.stages.modules() if isinstance(one, nn.Conv2d) and one.groups > 1]
    for frozen in (student.stem, *student.stages[:2], next(student.stages[2].children()), *filters):
        frozen.requires_grad_(False)

    cv2.setNumThreads(0)  # each of the loader's workers has one core
    batches: Iterator[list[Tensor]] | None = None

    def loss_of(_: np.random.Generator, step: int) -> Tensor:
        nonlocal batches  # only the first call knows where a resumed run starts
        batches = batches or iter(DataLoader(course, None, sampler=range(step, steps), num_workers=_WORKERS))
        pictures, taught, *boxes, overlays = (part.to(device) for part in next(batches))
        taught = taught.permute(0, 3, 1, 2)
        with quick_precision(device.type):
            depths = student.features(pictures.permute(0, 3, 1, 2) / 255)
            logits, grids = student.read_out(depths).float(), student.contents(depths)
        return (
            _divergence(logits, taught[:, :1])
            # So few pictures can't teach a backbone through their boxes; the teacher's features say much more.
            + _FEATURES_WEIGHT * functional.mse_loss(grids.features, taught[:, 1:])
            + _subject_loss(grids, *boxes)
            + _OVERLAYS_WEIGHT * functional.binary_cross_entropy_with_logits(grids.overlays, overlays)
        )

    rates = {student.stages[2:]: 5e-4, student.read_out: 1.5e-3, student.contents: 3e-3}
    return optimize(student, loss_of, rates=rates, steps=steps, most_gradient=_MOST_GRADIENT, checkpoint=checkpoint)
