"""Rebuilds the shipped weights: python -m pano_batch.saliency.training.recipe DATA WORK

DATA holds `gaze2d/` (flat pictures with fixations), `panoramas/` (no labels) and `gaze360/` (labelled panoramas).
WORK gets the models, and what lets an interrupted run go on.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
import typer
from torch import Tensor, nn
from torch.nn import functional

from pano_batch.pictures import decode_picture, resize
from pano_batch.saliency.labelled import Example, pictures_by_name, read_examples
from pano_batch.saliency.model_facts import DINO_BACKBONE
from pano_batch.saliency.networks import dino, mobilenet
from pano_batch.saliency.networks.calibration import Calibration
from pano_batch.saliency.networks.files import hub_weights, read_tensors, save_network, write_tensors
from pano_batch.saliency.networks.layers import to_batch
from pano_batch.saliency.training.batches import correlation_loss
from pano_batch.saliency.training.distill import HINT_CHANNELS, Lesson, distill
from pano_batch.saliency.training.flat_gaze import FlatExample, fixation_density, read_flat_examples
from pano_batch.saliency.training.loop import optimize

# Rows and columns of patches. Small, because things are small in a panorama.
_READ_OUT_GRID, _LESSON_GRID = (9, 12), (15, 20)
_FOLDS = 4


def _cached(path: Path, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    if not path.exists():
        print(f"computing {path.stem}", flush=True)
        with torch.no_grad(), torch.autocast("cpu"):
            write_tensors(path, compute(), {})
    return read_tensors(path)[0]


def _finish(progress: Iterable[tuple[int, float]], *, print_every: int = 10**9) -> None:
    losses = []
    for step, loss in progress:
        losses.append(loss)
        if (step + 1) % print_every == 0:
            print(f"step {step + 1}: loss {np.mean(losses[-print_every:]):.4f}", flush=True)


def _flat_features(teacher: dino.DinoSaliency, flats: Sequence[FlatExample]) -> dict[str, Tensor]:
    features = {}
    for rows, columns in (_READ_OUT_GRID, _LESSON_GRID):
        sized = (resize(flat.picture, width=columns * dino.PATCH_PX, height=rows * dino.PATCH_PX) for flat in flats)
        features[str(columns)] = torch.stack([torch.cat(teacher.backbone(to_batch([one]))).bfloat16() for one in sized])
    return features


def _train_read_out(teacher: dino.DinoSaliency, flats: Sequence[FlatExample], features: Tensor) -> None:
    """By fixation likelihood. Each study's pull to the picture's centre is a term of its own, dropped afterwards."""
    studies = torch.tensor([flat.study for flat in flats])
    centre_bias = nn.Embedding.from_pretrained(torch.zeros(int(studies.max()) + 1, 2), freeze=False)
    rows, columns = _READ_OUT_GRID
    densities = torch.tensor(np.stack([fixation_density(flat.fixations, height=rows, width=columns) for flat in flats]))

    def loss_of(random: np.random.Generator, _: int) -> Tensor:
        chosen = torch.from_numpy(random.integers(len(flats), size=64))
        logits: Tensor = teacher.read_out(list(features[chosen].float().unbind(1)))[:, 0]
        down, across = centre_bias(studies[chosen]).T[..., None, None]
        logits = (
            logits - down * torch.linspace(-1, 1, rows)[:, None] ** 2 - across * torch.linspace(-1, 1, columns) ** 2
        )
        return functional.cross_entropy(logits.flatten(1), densities[chosen].flatten(1))

    _finish(optimize(teacher.train(), loss_of, rates={teacher.read_out: 2e-3, centre_bias: 5e-2}, steps=300))
    teacher.eval()


@torch.no_grad()
def _lessons(
    teacher: dino.DinoSaliency, flats: Sequence[FlatExample], features: Tensor, folder: Path, work: Path
) -> tuple[list[Lesson], list[Lesson]]:
    pictures = [resize(decode_picture(path.read_bytes()), width=1024) for path in pictures_by_name(folder).values()]

    def look() -> dict[str, Tensor]:
        batches = [to_batch([resize(picture, width=teacher.input_width)]) for picture in pictures]
        return {
            "logits": torch.cat([teacher.logits(batch) for batch in batches]),
            "features": torch.stack([torch.cat(teacher.backbone(batch)).bfloat16() for batch in batches]),
        }

    seen = _cached(work / "panorama-labels.safetensors", look)
    tokens = [part[:, 1:].flatten(1, 2).movedim(1, -1) for part in (seen["features"], features)]
    pooled = torch.cat([part.flatten(0, 2)[:: part[..., 0].numel() // 30_000 + 1].float() for part in tokens])
    mean = pooled.mean(dim=0)
    variances, axes = torch.linalg.eigh(torch.cov(pooled.T))
    project = axes[:, -HINT_CHANNELS:] / variances[-HINT_CHANNELS:].mean().sqrt()

    def labels(logits: Tensor, patch_tokens: Tensor) -> np.ndarray:
        return torch.cat([logits[0, 0, ..., None], (patch_tokens.float() - mean) @ project], dim=-1).numpy()

    panoramas = [
        Lesson(picture, labels(functional.avg_pool2d(logits[None], 2), patch_tokens))
        for picture, logits, patch_tokens in zip(pictures, seen["logits"], tokens[0], strict=True)
    ]
    return panoramas, [
        Lesson(flat.picture, labels(teacher.read_out(list(depths[:, None].float())), patch_tokens))
        for flat, depths, patch_tokens in zip(flats, features, tokens[1], strict=True)
    ]


def _fit_calibration(logits: Tensor, truth: Tensor) -> Calibration:
    fitted = Calibration()
    _finish(optimize(fitted, lambda *_: correlation_loss(fitted(logits), truth), rates={fitted: 0.05}, steps=150))
    return fitted


def _calibrate(
    network: dino.DinoSaliency | mobilenet.MobileSaliency, examples: Sequence[Example], folds: Sequence[int], path: Path
) -> None:
    """Saves a model for each fold that has not seen it, then the one that has seen all."""
    with torch.no_grad():
        pictures = [resize(example.picture, width=network.input_width) for example in examples]
        logits = torch.cat([network.logits(to_batch([picture])) for picture in pictures])
    truth = torch.tensor(np.stack([example.density for example in examples]))[:, None]
    losses = []
    for fold in range(_FOLDS):
        held_out = torch.tensor(folds) == fold
        network.calibration = _fit_calibration(logits[~held_out], truth[~held_out])
        losses += [correlation_loss(network.calibration(logits[held_out]), truth[held_out]).item()] * folds.count(fold)
        save_network(network, path.with_stem(f"{path.stem}-fold{fold}"))
    network.calibration = _fit_calibration(logits, truth)
    save_network(network, path)
    print(f"{path}: cross-validated CC {1 - np.mean(losses):.3f}", flush=True)


def assign_folds(names: Sequence[str]) -> list[int]:
    """Each study is spread over the folds, but three views of one library stay together."""
    same_place = {"sitzmann_091": "sitzmann_089", "sitzmann_097": "sitzmann_089"}
    places = [same_place.get(name, name) for name in names]
    return [sorted(set(places)).index(place) % _FOLDS for place in places]


def rebuild(data: Path, work: Path, steps: int = 2500) -> None:
    flats, examples = read_flat_examples(data / "gaze2d"), read_examples(data / "gaze360", map_width_px=128)
    folds = assign_folds([example.image_path.stem for example in examples])

    torch.manual_seed(0)
    teacher = dino.DinoSaliency(hub_weights(DINO_BACKBONE)).eval()
    features = _cached(work / "flat-features.safetensors", lambda: _flat_features(teacher, flats))
    _train_read_out(teacher, flats, features[str(_READ_OUT_GRID[1])])
    if not (work / "large.safetensors").exists():
        _calibrate(teacher, examples, folds, work / "large.safetensors")

    student = mobilenet.MobileSaliency()
    student.load_backbone(hub_weights(mobilenet.BACKBONE))
    lessons = _lessons(teacher, flats, features[str(_LESSON_GRID[1])], data / "panoramas", work)
    _finish(distill(student, *lessons, steps=steps, checkpoint=work / f"distill-{steps}.checkpoint"), print_every=100)
    _calibrate(student.eval(), examples, folds, work / "default.safetensors")


if __name__ == "__main__":
    typer.run(rebuild)
