"""Rebuilds the shipped weights: python -m pano_batch.saliency.training.recipe DATA WORK

DATA holds `gaze2d/` (flat pictures with fixations), `gaze360/` (panoramas with attention maps), and `subjects2d/`,
`panoramas/` and `scenes/` (pictures with boxes). WORK gets the models, and what lets an interrupted run go on.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
import typer
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from pano_batch.pictures import resize
from pano_batch.saliency.folds import assign_folds, fold_path
from pano_batch.saliency.labelled import read_examples
from pano_batch.saliency.networks import dino, mobilenet
from pano_batch.saliency.networks.calibration import Calibration
from pano_batch.saliency.networks.files import load_network, read_tensors, save_network, write_tensors
from pano_batch.saliency.networks.layers import quick_precision, to_batch
from pano_batch.saliency.training.batches import correlation_loss
from pano_batch.saliency.training.distill import Course, distill
from pano_batch.saliency.training.flat_gaze import FlatExample, fixation_density, read_flat_examples
from pano_batch.saliency.training.lessons import Lesson, read_boxed_flats, read_boxed_panoramas
from pano_batch.saliency.training.loop import optimize
from pano_batch.saliency.training.teaching import teach

# Rows and columns of patches. Small, because things are small in a panorama.
_READ_OUT_GRID = (9, 12)
FOLDS = 4
SAME_PLACE = dict.fromkeys(("sitzmann_089", "sitzmann_091", "sitzmann_097"), "library")


def _cached(path: Path, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    if not path.exists():
        print(f"computing {path.stem}", flush=True)
        with torch.no_grad(), quick_precision():
            write_tensors(path, compute(), {})
    return read_tensors(path)[0]


def _finish(progress: Iterable[tuple[int, float]], *, print_every: int = 10**9) -> None:
    losses = []
    for step, loss in progress:
        losses.append(loss)
        if (step + 1) % print_every == 0:
            print(f"step {step + 1}: loss {np.mean(losses[-print_every:]):.4f}", flush=True)


def _flat_features(teacher: dino.DinoSaliency, flats: Sequence[FlatExample]) -> dict[str, Tensor]:
    height, width = (patches * dino.PATCH_PX for patches in _READ_OUT_GRID)
    batches = (to_batch([resize(flat.picture, width=width, height=height)]) for flat in flats)
    return {"features": torch.stack([torch.cat(teacher.flat_features(batch)).bfloat16() for batch in batches])}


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


def _fit_calibration(logits: Tensor, truth: Tensor) -> Calibration:
    fitted = Calibration()
    _finish(optimize(fitted, lambda *_: correlation_loss(fitted(logits), truth), rates={fitted: 0.05}, steps=150))
    return fitted


def calibrate(network: dino.DinoSaliency | mobilenet.MobileSaliency, data: Path, path: Path) -> None:
    """Saves the model that has seen all the panoramas, and in a folder of its name, one without each fold."""
    examples = read_examples(data / "gaze360", map_width_px=128)
    folds = torch.tensor(assign_folds([example.name for example in examples], SAME_PLACE, count=FOLDS))
    with torch.no_grad():
        pictures = [resize(example.picture, width=network.input_width) for example in examples]
        logits = torch.cat([network.logits(to_batch([picture])) for picture in pictures])
    truth = torch.tensor(np.stack([example.density for example in examples]))[:, None]
    for fold in range(FOLDS):
        network.calibration = _fit_calibration(logits[folds != fold], truth[folds != fold])
        held_out = [example.name for example, own in zip(examples, folds, strict=True) if own == fold]
        save_network(network, fold_path(path.with_suffix(""), fold), {"held_out": held_out})
    network.calibration = _fit_calibration(logits, truth)
    save_network(network, path)


def _teacher(data: Path, work: Path) -> dino.DinoSaliency:
    if not (path := work / "large.safetensors").exists():
        torch.manual_seed(0)
        teacher, flats = dino.DinoSaliency().eval(), read_flat_examples(data / "gaze2d")
        features = _cached(work / "flat-features.safetensors", lambda: _flat_features(teacher, flats))
        _train_read_out(teacher, flats, features["features"])
        calibrate(teacher, data, path)
    network = load_network(path)
    assert isinstance(network, dino.DinoSaliency)
    return network


def _course(data: Path, work: Path, fonts: Path, batch_size: int) -> Course:
    panoramas = read_boxed_panoramas(data / "panoramas") + read_boxed_panoramas(data / "scenes")
    flats = read_boxed_flats(data / "subjects2d")
    pictures = [[picture for picture, _ in boxed] for boxed in (panoramas, flats)]
    taught = _cached(work / "taught.safetensors", lambda: teach(_teacher(data, work), *pictures))
    lessons = [Lesson(*one, taught[str(number)].float().numpy()) for number, one in enumerate(panoramas + flats)]
    return Course(lessons[: len(panoramas)], lessons[len(panoramas) :], sorted(fonts.rglob("*.ttf")), batch_size)


def _student(data: Path, work: Path, fonts: Path, *, steps: int, batch_size: int) -> mobilenet.ShippedNetwork:
    if not (path := work / f"distilled-{steps}.safetensors").exists():
        course = _course(data, work, fonts, batch_size)
        torch.manual_seed(0)
        student = mobilenet.ShippedNetwork()
        student.load_backbone(load_file(hf_hub_download(mobilenet.BACKBONE, "model.safetensors")))
        _finish(distill(student, course, steps=steps, checkpoint=path.with_suffix(".checkpoint")), print_every=200)
        save_network(student, path)
    network = load_network(path)
    assert isinstance(network, mobilenet.ShippedNetwork)
    return network


def rebuild(
    data: Path, work: Path, steps: int = 13_000, batch_size: int = 6, fonts: Path = Path("/usr/share/fonts")
) -> None:
    _teacher(data, work)
    calibrate(_student(data, work, fonts, steps=steps, batch_size=batch_size), data, work / "default.safetensors")


if __name__ == "__main__":
    typer.run(rebuild)
