"""Scoring predicted maps against human attention."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pano_batch.arrays import Array, Map
from pano_batch.delimited import read_table
from pano_batch.saliency.gaze import direction_of, fixated_pixels
from pano_batch.saliency.labelled import Example
from pano_batch.saliency.metrics import FIXATION_METRICS, MAP_METRICS
from pano_batch.sphere.geometry import solid_angles


def read_fixation_lists(folder: Path) -> dict[str, Array]:
    """The (count, 2) yaws and pitches of each NAME.csv, by name."""
    return {
        path.stem: np.array([direction_of(row) for row in read_table(path, ("yaw_deg", "pitch_deg"))])
        for path in sorted(folder.glob("[!.]*.[cC][sS][vV]"))
    }


def score_maps(
    maps: Sequence[Map], examples: Sequence[Example], fixations: Mapping[str, Array] | None = None
) -> dict[str, float]:
    """Each metric's mean. Those that need fixations are over the panoramas that have some."""
    scores = defaultdict(list)
    for predicted, example in zip(maps, examples, strict=True):
        height, width = predicted.shape
        weights = solid_angles(height, width)
        for name, map_metric in MAP_METRICS.items():
            scores[name].append(map_metric(predicted, example.density, weights))
        if (points := (fixations or {}).get(example.image_path.stem)) is not None:
            fixated = fixated_pixels(points[:, 0], points[:, 1], height=height, width=width)
            for name, metric in FIXATION_METRICS.items():
                scores[name].append(metric(predicted, fixated, weights))
    return {name: float(np.mean(values)) for name, values in scores.items()}
