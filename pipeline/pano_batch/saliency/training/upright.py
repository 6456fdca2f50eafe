"""Rebuilds the read-out that finds the way up: python -m pano_batch.saliency.training.upright DATA

It stands on the default network's backbone, so it must be made again whenever that is.
"""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import typer
from torch import Tensor
from torch.nn import functional

from pano_batch.arrays import Picture
from pano_batch.pictures import decode_picture, resize, shrunk
from pano_batch.saliency.models import choose_model
from pano_batch.saliency.networks.files import write_tensors
from pano_batch.saliency.training.turned import SCENE_WIDTH, turned_example
from pano_batch.saliency.upright import WEIGHTS, UprightHead, depths_of

_HELD_OUT_SHARE = 0.4  # of the origins of `scenes/`, which the benchmark of stitching takes
_SCENES, _STEPS, _BATCH = 7000, 2500, 64
_LEARNING_RATE, _WEIGHT_DECAY = 5e-3, 0.1
_DOUBT = 0.001  # in each label, so that no answer is surer than about 7 in log-odds


def is_held_out(scene: Path) -> bool:
    """A scene's name starts with its origin's. Those of one origin may show the same place."""
    return zlib.crc32(scene.name.rpartition("_")[0].encode()) / 2**32 < _HELD_OUT_SHARE


def _pictures(data: Path, *patterns: str) -> Iterator[Picture]:
    for path in sorted(path for pattern in patterns for path in data.glob(pattern)):
        if not (path.parent.name == "scenes" and is_held_out(path)):
            yield decode_picture(path.read_bytes())


def _examples(data: Path) -> tuple[list[Tensor], Tensor]:
    """Their features, and which are upright. Each upright one comes turned over too."""
    scenes = _pictures(data, "panoramas/*.jpg", "gaze360/images/*.jpg", "scenes/*.jpg")
    panoramas = [resize(one, width=SCENE_WIDTH) for one in scenes]
    photos = [shrunk(one, SCENE_WIDTH // 2) for one in _pictures(data, "subjects2d/images/*.jpg")]
    random, features, labels = np.random.default_rng(0), [], []
    for _ in range(_SCENES):
        picture, is_upright = turned_example(panoramas, photos, random)
        pictures = [picture, picture[::-1].copy()] if is_upright else [picture]
        features.append([depth.half() for depth in depths_of(pictures)])
        labels += [True, False] if is_upright else [False]
    return [torch.cat(depth) for depth in zip(*features, strict=True)], torch.tensor(labels)


def main(data: Path) -> None:
    torch.manual_seed(0)
    (depths, labels), head = _examples(data), UprightHead()
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, total_steps=_STEPS)
    for batch in torch.randint(len(labels), (_STEPS, _BATCH)):
        odds = head([depth[batch] for depth in depths])
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(odds, (labels[batch].float() - _DOUBT).abs()).backward()
        optimizer.step()
        schedule.step()
    write_tensors(WEIGHTS, head.state_dict(), {"backbone": choose_model("default").fingerprint})


if __name__ == "__main__":
    typer.run(main)
