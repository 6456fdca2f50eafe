"""Scoring predicted maps against human attention."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pano_batch.arrays import Array, Map
from pano_batch.delimited import read_table
from pano_batch.saliency.gaze import fixated_pixels
from pano_batch.saliency.labelled import Example, csv_files_by_name
from pano_batch.saliency.metrics import FIXATION_METRICS, MAP_METRICS
from pano_batch.saliency.tracks import direction_of, refuse_radians
from pano_batch.scores import Scores, means
from pano_batch.sphere.geometry import solid_angles


def read_fixation_lists(folder: Path) -> dict[str, Array]:
    """The (count, 2) yaws and pitches of each NAME.csv, by name."""
    lists = {
        name: np.array([direction_of(row) for row in read_table(path, ("yaw_deg", "pitch_deg"))])
        for name, path in csv_files_by_name(folder).items()
    }
    if lists:
        refuse_radians(np.concatenate(list(lists.values())), place=folder)
    return lists


def score_map(predicted: Map, attention: Map, fixations: Array | None = None) -> Scores:
    height, width = predicted.shape
    weights = solid_angles(height, width)
    scores = {name: metric(predicted, attention, weights) for name, metric in MAP_METRICS.items()}
    if fixations is not None:
        fixated = fixated_pixels(*fixations.T, height=height, width=width)
        scores |= {name: metric(predicted, fixated, weights) for name, metric in FIXATION_METRICS.items()}
    return scores


def score_maps(maps: Sequence[Map], examples: Sequence[Example]) -> Scores:
    return means([score_map(one, example.density) for one, example in zip(maps, examples, strict=True)])
