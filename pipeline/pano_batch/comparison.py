"""What `evaluate` does: models, their regions and other people's, side by side on the same panoramas."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pano_batch.arrays import Array, Map, Picture
from pano_batch.errors import UsageError
from pano_batch.pictures import MAP_WIDTH_PX
from pano_batch.saliency.entrants import Predictions, find_entrant
from pano_batch.saliency.evaluation import read_fixation_lists, score_map
from pano_batch.saliency.labelled import pictures_by_name, read_examples, read_preview, read_views
from pano_batch.saliency.models import load_shipped
from pano_batch.scores import Scores
from pano_batch.settings import Selection
from pano_batch.sphere.geometry import rotation, to_angles_deg, to_directions
from pano_batch.sphere.sampling import rotate
from pano_batch.sphere.views import View

type ByPicture[Value] = dict[str, Value]

AS_GIVEN = "as given"  # the way in which the regions of a list of views were chosen
_TILTS_DEG = (30, 60)  # the least and the most, of pitch and of roll


@dataclass(frozen=True, kw_only=True)
class Case:
    picture: Picture
    attention: Map | None
    fixations: Array | None  # (count, 2) yaws and pitches
    wanted: Sequence[View]


@dataclass(frozen=True)
class Result:
    """Of one `--model`. Regions are by the way in which they were chosen."""

    equator_bias: str | None  # None for a list of views, which has no maps
    predictions: Predictions
    map_scores: ByPicture[Scores] = field(default_factory=dict)
    regions: dict[str, ByPicture[Sequence[View]]] = field(default_factory=dict)
    region_scores: dict[str, ByPicture[Scores]] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    cases: ByPicture[Case]
    results: dict[str, Result]  # by the name given


def _read_cases(folder: Path, images: Mapping[str, Path], views: Path | None) -> ByPicture[Case]:
    has_maps = views is None or (folder / "maps").exists() or not images
    examples = {one.name: one for one in read_examples(folder, map_width_px=MAP_WIDTH_PX)} if has_maps else {}
    fixations, wanted = read_fixation_lists(folder / "fixations"), read_views(views, images) if views else {}
    return {
        name: Case(
            picture=examples[name].picture if has_maps else read_preview(path),
            attention=examples[name].density if has_maps else None,
            fixations=fixations.get(name),
            wanted=wanted.get(name, []),
        )
        for name, path in images.items()
    }


def _tilted(case: Case, random: np.random.Generator) -> Case:
    pitch_deg, roll_deg = random.uniform(*_TILTS_DEG, 2) * random.choice([-1, 1], 2)
    camera, fixations = rotation(pitch_deg=pitch_deg, roll_deg=roll_deg), case.fixations
    if fixations is not None:
        fixations = np.column_stack(to_angles_deg(to_directions(*fixations.T) @ camera))
    assert case.attention is not None
    return replace(
        case, picture=rotate(case.picture, camera), attention=rotate(case.attention, camera), fixations=fixations
    )


def _region_scorer(cases: ByPicture[Case], selections: Mapping[str, Selection]) -> Callable[[Result], None]:
    """It adds the regions of a result's maps, and their scores."""
    from pano_batch.regions.evaluation import score_random_candidates, score_views
    from pano_batch.regions.find import find_regions
    from pano_batch.regions.observation import Observation

    contents = load_shipped().predict_with_contents([case.picture for case in cases.values()])[1]

    def add_regions(result: Result) -> None:
        random, first = np.random.default_rng(0), next(iter(selections.values()))
        for (name, case), found in zip(cases.items(), contents, strict=True):
            frame = Observation(case.picture, result.predictions.maps[name], found)
            scores = {"random candidates": score_random_candidates(frame, first, case.attention, case.wanted, random)}
            for way, selection in selections.items():
                result.regions.setdefault(way, {})[name] = regions = find_regions(frame, selection)
                scores[way] = score_views(regions, case.attention, case.wanted)
            for way, row in scores.items():
                result.region_scores.setdefault(way, {})[name] = row

    return add_regions


def _result_of_views(views: Mapping[str, Sequence[View]], cases: ByPicture[Case]) -> Result:
    from pano_batch.regions.evaluation import score_views

    regions = {name: views.get(name, []) for name in cases}
    scores = {name: score_views(regions[name], case.attention, case.wanted) for name, case in cases.items()}
    return Result(None, Predictions({}, {}), regions={AS_GIVEN: regions}, region_scores={AS_GIVEN: scores})


def compare(
    folder: Path,
    models: Sequence[str],
    *,
    selections: Mapping[str, Selection],
    views: Path | None = None,
    is_tilted: bool = False,
    report: Callable[[int, int], None] = lambda *_: None,
) -> Comparison:
    """`prior` is always among the results. `report` is told how many of how many models are done."""
    images, names = pictures_by_name(folder / "images"), list(dict.fromkeys([*models, "prior"]))
    cases = _read_cases(folder, images, views)
    lists = {name: read_views(Path(name).expanduser(), images) for name in names if name.lower().endswith(".csv")}
    entrants = {name: find_entrant(name, images) for name in names if name not in lists}
    if is_tilted:
        if views or lists or not all(one.sees_pictures for one in entrants.values()):
            raise UsageError(
                "--tilted needs models that can be run: maps and views that are given are for level pictures"
            )
        random = np.random.default_rng(0)
        cases = {name: _tilted(case, random) for name, case in cases.items()}
    add_regions, results = _region_scorer(cases, selections) if selections else None, {}
    for done, name in enumerate(names):
        report(done, len(names))
        if name in lists:
            results[name] = _result_of_views(lists[name], cases)
            continue
        predictions = entrants[name].predict({own: case.picture for own, case in cases.items()})
        results[name] = result = Result(entrants[name].equator_bias, predictions)
        for own, case in cases.items():
            if case.attention is not None:
                result.map_scores[own] = score_map(predictions.maps[own], case.attention, case.fixations)
        if add_regions and name in models:
            add_regions(result)
    return Comparison(cases, results)
