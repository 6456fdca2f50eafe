"""Flat pictures with eye fixations: folders of `images/` and `fixations.csv` (image, viewer, order, x, y)."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.errors import UsageError
from pano_batch.pictures import decode_picture


@dataclass(frozen=True)
class FlatExample:
    picture: Picture
    fixations: Array  # (count, 2): x and y in [0, 1] from the top left
    study: int  # each has a centre bias of its own


def read_flat_examples(folder: Path) -> list[FlatExample]:
    examples = []
    for study, table in enumerate(sorted(folder.glob("*/fixations.csv"))):
        points = defaultdict(list)
        with table.open(newline="") as file:
            for row in csv.DictReader(file):
                if row["order"] != "0":  # the first fixation is where the viewer was told to look
                    points[row["image"]].append((float(row["x"]), float(row["y"])))
        for name, fixations in points.items():
            picture = decode_picture((table.parent / "images" / name).read_bytes())
            examples.append(FlatExample(picture, np.array(fixations), study))
    if not examples:
        raise UsageError(f"{folder} holds no */fixations.csv")
    return examples


def fixation_density(fixations: Array, *, height: int, width: int) -> Array:
    """The share of fixations in each cell of a grid, slightly smoothed."""
    fine, _, _ = np.histogram2d(fixations[:, 1], fixations[:, 0], (4 * height, 4 * width), [(0, 1), (0, 1)])
    density = cv2.resize(cv2.GaussianBlur(fine, (0, 0), 1.0), (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(density / density.sum(), np.float32)
