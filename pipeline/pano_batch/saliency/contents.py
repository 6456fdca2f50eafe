"""What the shipped network finds in a frame, besides where people look."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array, Map
from pano_batch.sphere.geometry import wrap_deg
from pano_batch.sphere.views import SubjectKind

KINDS: tuple[SubjectKind, ...] = ("person", "animal", "vehicle")
FEATURE_CHANNELS = 48
FEATURE_STEPS = 20  # to a standard deviation, in a byte

_LEAST_SCORE = 0.2  # low, because motion may yet speak for a doubtful subject
_OTHER_KINDS_SHARE = 0.7  # of their heat, which adds to a subject's score
_KNOWN_KIND_SHARE = 0.55  # of its heat, which one kind must have for it to be named
_MOST_PEAKS = 48
_SAME_BOX_IOU, _SAME_BOX_IOU_ACROSS_KINDS = 0.45, 0.7  # a rider and a bicycle overlap, and both are there


@dataclass(frozen=True, kw_only=True, slots=True)
class Box:
    """A rectangle on the equirectangular picture, which may cross the seam."""

    yaw_deg: float
    pitch_deg: float
    width_deg: float  # of yaw
    height_deg: float


@dataclass(frozen=True, kw_only=True, slots=True)
class Subject:
    kind: SubjectKind | None  # None where the network is torn
    score: float  # from 0 to 1: how sure the network is
    box: Box


@dataclass(frozen=True, kw_only=True)
class Contents:
    """Small, since it passes through the driver."""

    subjects: list[Subject]  # the surest first
    patches: Array  # (32, 64) uint8: how surely a logo, a banner or a filled pole hides the scene
    lettering: Array  # likewise, for words that were laid over it
    features: Array  # (16, 32, FEATURE_CHANNELS) int8: alike where the things shown are alike


NO_CONTENTS = Contents(
    subjects=[],
    patches=np.zeros((32, 64), np.uint8),
    lettering=np.zeros((32, 64), np.uint8),
    features=np.zeros((16, 32, FEATURE_CHANNELS), np.int8),
)


def _overlap(box: Box, other: Box) -> float:
    """Intersection over union."""

    def common(apart: float, first: float, second: float) -> float:
        return max(min((first + second) / 2 - abs(apart), first, second), 0)

    both = common(wrap_deg(box.yaw_deg - other.yaw_deg), box.width_deg, other.width_deg)
    both *= common(box.pitch_deg - other.pitch_deg, box.height_deg, other.height_deg)
    return both / (box.width_deg * box.height_deg + other.width_deg * other.height_deg - both)


def _find_subjects(heat_by_kind: Array, reaches: Array) -> list[Subject]:
    """Each peak of heat is a subject. The cells round it vote on its box."""
    top_heat = heat_by_kind.max(axis=0)
    heat = (top_heat + _OTHER_KINDS_SHARE * (heat_by_kind.sum(axis=0) - top_heat)).clip(max=1)
    height, width = heat.shape
    down, across = np.mgrid[-1:2, -1:2].reshape(2, 1, 9)
    rows, columns = (index[:, None] for index in np.nonzero(heat > _LEAST_SCORE))
    rows_round = (rows + down).clip(0, height - 1)
    votes = heat[rows_round, (columns + across) % width]
    peaks = np.flatnonzero(votes[:, 4] >= votes.max(axis=1))
    subjects: list[Subject] = []
    for peak in peaks[np.argsort(-votes[peaks, 4], kind="stable")][:_MOST_PEAKS]:
        x, y = columns[peak] + across[0], rows_round[peak]
        edges = np.stack([x, y, x, y]) + 0.5 + reaches[:, y, x % width] * [[-1], [-1], [1], [1]]
        left, top, right, bottom = (np.average(edges, axis=1, weights=votes[peak] ** 4) * (360 / width)).tolist()
        top, bottom = max(top, 0), min(bottom, 180)
        box = Box(
            yaw_deg=wrap_deg((left + right) / 2 - 180),
            pitch_deg=90 - (top + bottom) / 2,
            width_deg=right - left,
            height_deg=bottom - top,
        )
        of_kinds = heat_by_kind[:, y, x % width].sum(axis=1)
        kind = KINDS[of_kinds.argmax()] if of_kinds.max() > _KNOWN_KIND_SHARE * of_kinds.sum() else None
        limits = (_SAME_BOX_IOU if other.kind == kind else _SAME_BOX_IOU_ACROSS_KINDS for other in subjects)
        if all(_overlap(box, other.box) < limit for other, limit in zip(subjects, limits, strict=True)):
            subjects.append(Subject(kind=kind, score=float(votes[peak, 4]), box=box))
    return subjects


def read_contents(heat: Array, reaches: Array, overlays: Array, features: Array) -> Contents:
    """Takes one frame's grids, each (channels, rows, columns), with probabilities for logits."""
    patches, lettering = np.rint(overlays * 255).astype(np.uint8)
    steps = np.rint(features.transpose(1, 2, 0) * FEATURE_STEPS).clip(-127, 127).astype(np.int8, order="C")
    return Contents(subjects=_find_subjects(heat, reaches), patches=patches, lettering=lettering, features=steps)


def maps_and_contents(frames: Sequence[Sequence[Array]]) -> tuple[list[Map], list[Contents]]:
    """Takes the network's outputs for each frame."""
    return [density for density, *_ in frames], [read_contents(*grids) for _, *grids in frames]
