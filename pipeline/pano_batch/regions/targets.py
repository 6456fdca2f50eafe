"""Targets are what a view should hold whole: the network's subjects, other things that move, and sights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.regions.footprints import COLUMNS, ROWS
from pano_batch.regions.holding import size_deg
from pano_batch.regions.observation import Observation
from pano_batch.regions.sights import find_sights
from pano_batch.regions.stakes import Stakes, blur_round
from pano_batch.saliency.contents import Box, Subject
from pano_batch.sphere.geometry import column_yaws_deg, row_pitches_deg, wrap_deg
from pano_batch.sphere.views import SubjectKind

_CELL_DEG = 360 / COLUMNS
_DOUBTFUL_SCORE, _SURE_SCORE = 0.33, 0.66
_NAMING_CERTAINTY = 0.5
_MOTION_SCORE, _ATTENTION_SCORE = 0.2, 0.15  # what moving and being looked at add to a subject's score
_LIVELY = 0.15  # the share of a box that changes when its subject is plainly moving
_HALF_IMPORTANT_DEG = 18  # the size of a subject whose importance is a half
_ALLURING_DRAWS = (0.8, 2.8)
_UNWATCHED_SHARE = 0.6  # of its importance: the singer matters more than the backs of the audience
# The share of its importance that a subject has while it doesn't move.
_AT_REST: dict[SubjectKind | None, float] = {"person": 0.8, "animal": 0.8, "vehicle": 0.55, None: 0.4}
_FRAGILITY: dict[SubjectKind | None, float] = {"person": 1, "animal": 0.7, "vehicle": 0.3, None: 0.3}
_UNDERFOOT_DEG = (-52, -32)
_MOUNT_DEG = 18  # the bonnet, bow or harness of a camera that travels reaches so much higher
_STRANGER_SHARE = 0.3  # of its certainty: near a camera that travels, a thing of no known kind is mostly rig
_LOW_DEG, _SPRAWL_DEG, _SPRAWL_SLOPE = -15, 100, 0.5  # a low box that is wider counts as lower still
_MOVER_LEVEL = 0.3  # of the blurred map of motion
_MOVER_DRAWS = (1, 2.5)  # its attention, against the horizon's
_MOVER_CERTAINTY, _MOVER_FRAGILITY = 0.6, 0.3
_SIGHT_STRENGTHS = (0.2, 0.62)
_SIGHT_IMPORTANCE, _SIGHT_FRAGILITY = 0.16, 0.04
_OFF_HORIZON_DEG, _OFF_HORIZON_DRAWS = 25, (0.7, 1.3)
_EXPLAINED_SHARE = 0.4
_MOST_TARGETS = 28
_LEAST_IMPORTANCE = 0.02


@dataclass(frozen=True, kw_only=True)
class Target:
    box: Box
    kind: SubjectKind | None = None  # of a subject that the network is sure of
    certainty: float  # these three run from 0 to 1
    importance: float  # what holding it is worth
    fragility: float  # what cutting it spoils
    presence: float = 0  # of a subject: how large and sure it is, whether or not it draws attention
    is_sight: bool = False


def cells_in(box: Box) -> tuple[Array, Array]:
    """An index of its cells."""
    rows = np.abs(row_pitches_deg(ROWS) - box.pitch_deg) <= (box.height_deg + _CELL_DEG) / 2
    columns = np.abs(wrap_deg(column_yaws_deg(COLUMNS) - box.yaw_deg)) <= (box.width_deg + _CELL_DEG) / 2
    return np.flatnonzero(rows)[:, None], np.flatnonzero(columns)


def _prominence(box: Box) -> float:
    area = float(np.prod(size_deg(box)))
    return area / (area + _HALF_IMPORTANT_DEG**2)


def _clear_of_the_camera(box: Box, *, may_be_mount: bool = False) -> float:
    """Falls to 0 for what is low, or low and very wide: the camera's holder, or the vehicle that it rides on."""
    pitch_deg = box.pitch_deg - _SPRAWL_SLOPE * max(box.width_deg - _SPRAWL_DEG, 0) * (box.pitch_deg < _LOW_DEG)
    return float(np.interp(pitch_deg - _MOUNT_DEG * may_be_mount, _UNDERFOOT_DEG, (0, 1)))


def _above_the_blocked(box: Box, stakes: Stakes) -> Box:
    """A subject whose feet are under a logo is whole without them."""
    rows, columns = cells_in(box)
    is_open = stakes.blocked[rows, columns].mean(axis=1) < 0.5
    if is_open[-1] or not is_open[0]:
        return box
    top_deg, bottom_deg = box.pitch_deg + box.height_deg / 2, 90 - (int(rows[is_open].max()) - 1) * _CELL_DEG
    return replace(box, pitch_deg=(top_deg + bottom_deg) / 2, height_deg=max(top_deg - bottom_deg, _CELL_DEG))


def _subject_target(subject: Subject, frame: Observation, stakes: Stakes) -> Target:
    cells = cells_in(subject.box)
    liveliness = min(float(frame.motion.moving[cells].mean()) / _LIVELY, 1)
    allure = float(np.interp(stakes.draws[cells].max(), _ALLURING_DRAWS, (0, 1)))
    score = subject.score + _MOTION_SCORE * liveliness + _ATTENTION_SCORE * allure
    certainty = float(np.interp(score, (_DOUBTFUL_SCORE, _SURE_SCORE), (0, 1)))
    certainty *= _clear_of_the_camera(
        subject.box, may_be_mount=frame.motion.camera_travels and subject.kind != "person"
    )
    if frame.motion.camera_travels and (subject.kind is None or certainty < _NAMING_CERTAINTY):
        certainty *= _STRANGER_SHARE
    in_the_scene = 1 - float(stakes.clutter[cells].mean())
    appeal = float(np.interp(allure, (0, 1), (_UNWATCHED_SHARE, 1)))
    life = float(np.interp(liveliness, (0, 1), (_AT_REST[subject.kind], 1)))
    presence = certainty * in_the_scene * _prominence(subject.box)
    return Target(
        box=_above_the_blocked(subject.box, stakes),
        kind=subject.kind if certainty >= _NAMING_CERTAINTY else None,
        certainty=certainty,
        importance=presence * appeal * life,
        presence=presence * (subject.kind is not None),
        fragility=certainty * _FRAGILITY[subject.kind],
    )


def _boxes_round(mask: Array) -> Iterator[Box]:
    """One for each connected part of a bool map."""
    height, width = mask.shape
    _, _, parts, _ = cv2.connectedComponentsWithStats(np.tile(mask.astype(np.uint8), 3))
    for left, top, across, down, _ in parts[1:].tolist():
        if width <= left + across / 2 < 2 * width and across < width:
            yield Box(
                yaw_deg=wrap_deg((left + across / 2) * 360 / width - 180),
                pitch_deg=90 - (top + down / 2) * 180 / height,
                width_deg=across * 360 / width,
                height_deg=down * 180 / height,
            )


def _unexplained(box: Box, explained: Array) -> float:
    """Falls to 0 as the network's subjects come to fill the box."""
    return max(1 - float(explained[cells_in(box)].mean()) / _EXPLAINED_SHARE, 0)


def _movers(frame: Observation, stakes: Stakes, explained: Array) -> Iterator[Target]:
    """Leaves, water and clouds move too, so a mover counts only as far as it draws attention."""
    moving = blur_round(frame.motion.moving, 1, 1) * ~stakes.blocked
    for box in _boxes_round(moving > _MOVER_LEVEL):
        draw = stakes.draws[cells_in(box)].mean()
        certainty = _MOVER_CERTAINTY * float(np.interp(draw, _MOVER_DRAWS, (0, 1))) * _unexplained(box, explained)
        yield Target(
            box=box,
            certainty=certainty,
            importance=certainty * _prominence(box) * _clear_of_the_camera(box),
            fragility=certainty * _MOVER_FRAGILITY,
        )


def _sights(frame: Observation, stakes: Stakes, explained: Array) -> Iterator[Target]:
    for box, strength in find_sights(frame, stakes):
        certainty = float(np.interp(strength, _SIGHT_STRENGTHS, (0, 1))) * _unexplained(box, explained)
        if abs(box.pitch_deg) > _OFF_HORIZON_DEG:  # where a gap in the trees or a cloud is odd too
            certainty *= float(np.interp(stakes.draws[cells_in(box)].max(), _OFF_HORIZON_DRAWS, (0, 1)))
        importance, fragility = certainty * _SIGHT_IMPORTANCE, certainty * _SIGHT_FRAGILITY
        yield Target(box=box, certainty=certainty, importance=importance, fragility=fragility, is_sight=True)


def find_targets(frame: Observation, stakes: Stakes) -> list[Target]:
    """The most important first."""
    targets = [_subject_target(subject, frame, stakes) for subject in frame.contents.subjects]
    explained = np.zeros((ROWS, COLUMNS))
    for target in targets:
        cells = cells_in(target.box)
        explained[cells] = np.maximum(explained[cells], target.certainty)
    targets += [*_movers(frame, stakes, explained), *_sights(frame, stakes, explained)]
    targets = [one for one in targets if max(one.importance, one.fragility) > _LEAST_IMPORTANCE]
    return sorted(targets, key=lambda one: -one.importance)[:_MOST_TARGETS]
