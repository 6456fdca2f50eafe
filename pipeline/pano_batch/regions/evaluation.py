"""Scoring regions against human attention, and against views that someone has chosen."""

from collections.abc import Sequence

import numpy as np

from pano_batch.arrays import Array, Map
from pano_batch.pictures import MAP_WIDTH_PX
from pano_batch.regions.find import composer_of
from pano_batch.regions.framing import find_candidates
from pano_batch.regions.observation import Observation
from pano_batch.scores import Scores, means
from pano_batch.settings import Selection
from pano_batch.sphere.geometry import pixel_masses, solid_angles
from pano_batch.sphere.views import View, footprint

_SIZE = {"height": MAP_WIDTH_PX // 2, "width": MAP_WIDTH_PX}
_RANDOM_DRAWS = 10


def score_views(views: Sequence[View], attention: Map | None, wanted: Sequence[View]) -> Scores:
    areas = solid_angles(**_SIZE)
    masks = [footprint(view, **_SIZE) for view in views] or [np.zeros(areas.shape, bool)]
    union: Array = np.any(masks, axis=0)
    scores = {"area": float(areas[union].sum())}
    if attention is not None:
        mass = pixel_masses(attention)
        scores["captured"] = float(mass[union].sum())
        scores["gain"] = scores["captured"] - float(union.mean(axis=1) @ mass.sum(axis=1))
    if wanted:
        targets = [footprint(view, **_SIZE) for view in wanted]
        common = np.array([[areas[mask & target].sum() for mask in masks] for target in targets])
        target_areas = np.array([max(areas[target].sum(), 1e-12) for target in targets])[:, None]
        either = target_areas + [areas[mask].sum() for mask in masks] - common
        scores["view IoU"] = float((common / either).max(axis=1).mean())
        scores["view shown"] = float((common / target_areas).max(axis=1).mean())
    return scores


def score_random_candidates(
    frame: Observation, settings: Selection, attention: Map | None, wanted: Sequence[View], random: np.random.Generator
) -> Scores:
    candidates = find_candidates(frame.picture, composer_of(frame, settings)).views
    draws = (random.permutation(candidates)[: settings.rois].tolist() for _ in range(_RANDOM_DRAWS))
    views = (
        [View(yaw_deg=yaw, pitch_deg=pitch, hfov_deg=hfov, vfov_deg=vfov) for yaw, pitch, hfov, vfov in draw]
        for draw in draws
    )
    return means(score_views(drawn, attention, wanted) for drawn in views)
