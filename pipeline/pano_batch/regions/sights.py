"""Sights: towers, statues, waterfalls and whatever else draws the eye and is unlike the rest of its latitude."""

from collections.abc import Iterator

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.pictures import resize
from pano_batch.regions.holding import size_deg
from pano_batch.regions.observation import Observation
from pano_batch.regions.stakes import Stakes
from pano_batch.saliency.contents import Box
from pano_batch.sphere.geometry import wrap_deg

_ROWS, _COLUMNS = 32, 64
_CELL_DEG = 360 / _COLUMNS
_MOST_SEEDS = 12
_LEAST_STRENGTH = 0.3
_LIKENESSES = (
    0.5,
    0.6,
    0.7,
    0.8,
    0.9,
)  # of a cell's features to the seed's; the first that gives a bounded thing is used
_LARGEST_DEG = 57  # what a normal view can hold


def _grow(likeness: Array, row: int, column: int) -> tuple[Box, Array] | None:
    """The box and the cells of the thing at that place, if it has bounds."""
    turn = _COLUMNS // 2 - column
    centred = np.roll(likeness, turn, axis=1)
    for least in _LIKENESSES:
        _, labels, parts, _ = cv2.connectedComponentsWithStats((centred > least).astype(np.uint8), connectivity=4)
        label = labels[row, _COLUMNS // 2]
        left, top, width, height = (parts[label, :4] * _CELL_DEG).tolist()
        yaw_deg = wrap_deg(left + width / 2 - turn * _CELL_DEG - 180)
        box = Box(yaw_deg=yaw_deg, pitch_deg=90 - top - height / 2, width_deg=width, height_deg=height)
        if max(size_deg(box)) <= _LARGEST_DEG and width < 180:
            return box, np.roll(labels == label, -turn, axis=1)
    return None


def find_sights(frame: Observation, stakes: Stakes) -> Iterator[tuple[Box, float]]:
    """Each with its strength: how odd it is, times the root of its draw."""
    oddities = frame.oddities
    lengths = np.linalg.norm(oddities, axis=2) + 1e-6
    strengths = np.sqrt(resize(stakes.draws, width=_COLUMNS) / oddities.shape[2]) * lengths
    around = cv2.dilate(np.pad(strengths, ((0, 0), (1, 1)), "wrap"), np.ones((3, 3)))[:, 1:-1]
    seeds = np.argwhere((strengths >= around) & (strengths > _LEAST_STRENGTH))
    taken = np.zeros(strengths.shape, bool)
    for row, column in sorted(seeds.tolist(), key=lambda seed: -strengths[tuple(seed)])[:_MOST_SEEDS]:
        likeness = oddities @ oddities[row, column] / (lengths * lengths[row, column])
        if not taken[row, column] and (grown := _grow(likeness, row, column)):
            taken |= grown[1]
            yield grown[0], float(strengths[row, column])
