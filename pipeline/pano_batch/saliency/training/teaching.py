"""What the large network makes of the training pictures. These labels are model-labelled."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pano_batch.arrays import Picture
from pano_batch.pictures import resize
from pano_batch.saliency.contents import FEATURE_CHANNELS
from pano_batch.saliency.networks import dino
from pano_batch.saliency.networks.layers import best_device, to_batch

_FLAT_PATCHES = 300
_PCA_PICTURES = 40  # of each sort


def _grid(teacher: dino.DinoSaliency, depths: list[Tensor]) -> Tensor:
    """(rows, columns, channels): the log-density, then the last features."""
    return torch.cat([teacher.read_out(depths), depths[-1]], dim=1)[0].float().movedim(0, -1)


def _look_at_flat(teacher: dino.DinoSaliency, picture: Picture) -> Tensor:
    scale = (_FLAT_PATCHES / picture.shape[0] / picture.shape[1]) ** 0.5
    height, width = (round(side * scale) * dino.PATCH_PX for side in picture.shape[:2])
    return _grid(teacher, teacher.flat_features(to_batch([resize(picture, width=width, height=height)], best_device())))


def _look_at_panorama(teacher: dino.DinoSaliency, picture: Picture) -> Tensor:
    return _grid(teacher, teacher.features(to_batch([resize(picture, width=teacher.input_width)], best_device())))


def teach(teacher: dino.DinoSaliency, panoramas: Sequence[Picture], flats: Sequence[Picture]) -> dict[str, Tensor]:
    """A grid for each picture, by its number, panoramas first. Features are cut to their principal components."""
    teacher = teacher.to(best_device())
    work = [(_look_at_panorama, one) for one in panoramas] + [(_look_at_flat, one) for one in flats]
    steps = (max(len(pictures) // _PCA_PICTURES, 1) for pictures in (panoramas, flats))
    some = work[: len(panoramas) : next(steps)] + work[len(panoramas) :: next(steps)]
    tokens = torch.cat([look(teacher, picture)[..., 1:].flatten(0, 1).cpu() for look, picture in some])
    with torch.autocast("cpu", enabled=False):
        variances, axes = torch.linalg.eigh(torch.cov(tokens.T))
    mean, projection = tokens.mean(dim=0), axes[:, -FEATURE_CHANNELS:] / variances[-FEATURE_CHANNELS:].mean().sqrt()
    grids = (look(teacher, picture).cpu() for look, picture in work)
    return {
        str(number): torch.cat([grid[..., :1], (grid[..., 1:] - mean) @ projection], dim=-1).half()
        for number, grid in enumerate(grids)
    }
