"""Scoring regions against human attention, and against views that someone has chosen."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pano_batch.arrays import Array, Map
from pano_batch.delimited import read_table
from pano_batch.pictures import MAP_WIDTH_PX
from pano_batch.regions.find import composer_of, find_regions
from pano_batch.regions.framing import find_candidates
from pano_batch.regions.observation import Observation
from pano_batch.settings import Selection
from pano_batch.sphere.geometry import pixel_masses, solid_angles
from pano_batch.sphere.views import View, footprint

_ANGLES = ("yaw_deg", "pitch_deg", "hfov_deg", "vfov_deg")
_SIZE = {"height": MAP_WIDTH_PX // 2, "width": MAP_WIDTH_PX}
_RANDOM_DRAWS = 10


@dataclass(frozen=True)
class Case:
    frame: Observation
    attention: Map | None
    wanted: Sequence[View]


def read_views(path: Path, images: dict[str, Path]) -> dict[str, list[View]]:
    """By the name of their image, which the file may give with its suffix."""
    views = defaultdict(list)
    for row in read_table(path, ("image", *_ANGLES)):
        name = row.cells.get("image", "")
        if name not in images and (name := Path(name).stem) not in images:
            raise row.error(f"there is no image named {name!r}")
        angles = {angle: row.number(angle) for angle in _ANGLES}
        try:
            views[name].append(View(**angles))
        except ValueError as error:
            raise row.error(str(error)) from None
    return views


def score_views(views: Sequence[View], attention: Map | None, wanted: Sequence[View]) -> dict[str, float]:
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


def score_regions(cases: Sequence[Case], settings: Selection, balances: Sequence[float]) -> dict[str, dict[str, float]]:
    """Mean scores of random candidates, and of the selection at each balance."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    random = np.random.default_rng(0)
    for case in cases:
        candidates = find_candidates(case.frame.picture, composer_of(case.frame, settings)).views
        choices: list[tuple[str, Sequence[View]]] = []
        for _ in range(_RANDOM_DRAWS):
            drawn = random.permutation(candidates)[: settings.rois].tolist()
            choices.append(("random candidates", [View(**dict(zip(_ANGLES, row, strict=True))) for row in drawn]))
        for balance in balances:
            regions = find_regions(case.frame, replace(settings, balance=balance))
            choices.append((f"balance {balance:g}", regions))
        for name, views in choices:
            for metric, value in score_views(views, case.attention, case.wanted).items():
                scores[name][metric].append(value)
    return {name: {metric: float(np.mean(values)) for metric, values in row.items()} for name, row in scores.items()}
