"""How much a view is worth showing, from 0 to 1, by measures that mean the same in every frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.pictures import PREVIEW_WIDTH_PX, resize
from pano_batch.regions import footprints
from pano_batch.regions.composition import LEAST_HOLD, Composer
from pano_batch.regions.footprints import CELL_AREAS, COLUMNS, ROWS
from pano_batch.regions.observation import Observation
from pano_batch.saliency.contents import FEATURE_STEPS
from pano_batch.sphere.views import SubjectKind

_SCENERY_WORTH, _SIGHT_WORTH = 0.35, 0.2  # the most that each gives. A subject or a mover can give all
_HELD_POWER = 0.4  # so that even a small subject outranks scenery
# Each pair is where a measure starts to count, and where it counts in full.
_DETAIL_LEVELS = (0.3, 3.5)  # the mean of fine contrast, in grey levels
_VARIETY = (0.05, 0.55)  # the standard deviation of the network's features
_DRAW = (0.2, 1.4)  # attention, against that of the horizon
_LEVEL_DEG = (46, 20)  # from the horizon
_HELD = (0.03, 1.0)  # the importance of subjects and movers, as far as they are held
_CLUTTER = (0.01, 0.12)  # the share of the view that is rig or lettering
_MOST_DETAIL_LEVELS = 8  # in one cell, so that one hard edge doesn't make up for a blank wall
_TILTED_SHARE = 0.1  # of its worth as scenery, which is left to a view with no horizon
_CUT_SHARE = 0.6  # of its worth, which a view loses by cutting a person
_NAMING_HELD = 0.04  # a view isn't named after a speck


@dataclass(frozen=True)
class Appraisal:
    """Each has an entry for each view."""

    worth: Array
    subjects: list[SubjectKind | None]


def _ramp(values: Array, span: tuple[float, float]) -> Array:
    return np.asarray(np.clip((values - span[0]) / (span[1] - span[0]), 0, 1))


def _detail(picture: Picture) -> Array:
    lightness = cv2.cvtColor(resize(picture, width=PREVIEW_WIDTH_PX // 2), cv2.COLOR_RGB2GRAY)
    fine = cv2.absdiff(lightness, cv2.blur(lightness, (5, 5))).astype(np.float32)
    return resize(fine, width=COLUMNS).clip(max=_MOST_DETAIL_LEVELS)


def _variety(weights: Array, features: Array) -> Array:
    """Bare sky, ground or wall is one thing all over."""
    rows, columns, channels = features.shape
    coarse = weights.reshape(-1, rows, ROWS // rows, columns, COLUMNS // columns).sum(axis=(2, 4))
    coarse, cells = coarse.reshape(len(weights), -1), features.reshape(-1, channels) / FEATURE_STEPS
    return np.asarray(np.sqrt(np.maximum((coarse @ cells**2 - (coarse @ cells) ** 2).mean(axis=1), 0)))


def _as_scenery(views: Array, weights: Array, frame: Observation, composer: Composer) -> Array:
    return np.asarray(
        _ramp(np.tensordot(weights, _detail(frame.picture)), _DETAIL_LEVELS)
        * _ramp(_variety(weights, frame.contents.features), _VARIETY)
        * np.sqrt(_ramp(np.tensordot(weights, composer.stakes.draws), _DRAW))
        * np.maximum(_ramp(np.abs(views[:, 1]), _LEVEL_DEG), _TILTED_SHARE)
    )


def _chief_subject(holds: Array, composer: Composer) -> SubjectKind | None:
    held = holds * composer.importance
    counts = composer.is_named & (holds > LEAST_HOLD) & (composer.is_near | (held > _NAMING_HELD))
    return composer.targets[int(np.where(counts, held, -1).argmax())].kind if counts.any() else None


def appraise(views: Array, frame: Observation, composer: Composer) -> Appraisal:
    shares, areas = footprints.paint(views)
    weights = shares * CELL_AREAS[:, None] / areas[:, None, None]
    holds, cuts = composer.measure(views)
    certainty = np.array([one.certainty for one in composer.targets], float)
    held = holds * composer.importance * certainty  # a doubtful target is worth framing, and less worth showing
    # Not their sum, so that a crowd of specks doesn't outweigh one near person.
    of_subjects = _ramp(np.linalg.norm(held * ~composer.is_sight, ord=3, axis=1), _HELD) ** _HELD_POWER
    of_scenery = _SCENERY_WORTH * _as_scenery(views, weights, frame, composer)
    sights = holds * certainty * composer.is_sight
    of_scenery += _SIGHT_WORTH * sights.max(axis=1, initial=0)
    uncut = 1 - _CUT_SHARE * (cuts * composer.fragility).max(axis=1, initial=0)
    uncluttered = 1 - _ramp(np.tensordot(weights, composer.stakes.clutter), _CLUTTER)
    worth = (1 - (1 - of_subjects) * (1 - of_scenery)) * uncut * uncluttered
    return Appraisal(worth, [_chief_subject(one, composer) for one in holds])
