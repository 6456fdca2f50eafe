"""What `evaluate` takes maps from: a model, the models of a cross-validation, or someone's folder of maps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from pano_batch.arrays import Array, Map, Picture
from pano_batch.errors import UsageError
from pano_batch.pictures import MAP_WIDTH_PX
from pano_batch.saliency.folds import fold_files, models_without
from pano_batch.saliency.labelled import pictures_by_name, read_map
from pano_batch.saliency.model_facts import read_header
from pano_batch.saliency.models import ModelChoice, PathModel, choose_model, is_built_in, load_model
from pano_batch.saliency.settings import PATH_ARCHITECTURES


@dataclass(frozen=True)
class Predictions:
    """Both are by the panorama's name."""

    maps: dict[str, Map]
    scanpaths: dict[str, Array]  # (viewers, steps, 3) directions, from the models that give them


@dataclass(frozen=True)
class Entrant:
    predict: Callable[[Mapping[str, Picture]], Predictions]
    equator_bias: str
    sees_pictures: bool = True


def _predict(choices: Mapping[str, ModelChoice], pictures: Mapping[str, Picture]) -> Predictions:
    """Each panorama has its own choice."""
    made = Predictions({}, {})
    for choice in dict.fromkeys(choices.values()):
        model, names = load_model(choice), [name for name in pictures if choices[name] == choice]
        made.maps.update(zip(names, model.predict([pictures[name] for name in names]), strict=True))
        if choice.path and read_header(choice.path)["architecture"] in PATH_ARCHITECTURES:
            assert isinstance(model, PathModel)
            made.scanpaths.update({name: model.scanpaths(pictures[name]) for name in names})
    return made


def _read_maps(folder: Path, images: Mapping[str, Path]) -> dict[str, Map]:
    paths = pictures_by_name(folder)
    if missing := [name for name in images if name not in paths]:
        raise UsageError(f"{folder} lacks {len(missing)} of the {len(images)} maps, such as {missing[0]}.png")
    return {name: read_map(paths[name], image, width_px=MAP_WIDTH_PX) for name, image in images.items()}


def find_entrant(name: str, images: Mapping[str, Path]) -> Entrant:
    """Whatever is wrong with it is said now, before any model has run."""
    folder = Path(name).expanduser()
    if is_built_in(name) or not folder.is_dir():
        choice = choose_model(name)
        bias = choice.setting.bias if choice.setting else "learnt"
        return Entrant(partial(_predict, dict.fromkeys(images, choice)), bias)
    if fold_files(folder):
        choices = map(cache(choose_model), models_without(folder, list(images)))
        return Entrant(partial(_predict, dict(zip(images, choices, strict=True))), "learnt")
    maps = _read_maps(folder, images)
    return Entrant(lambda _: Predictions(maps, {}), "unknown", sees_pictures=False)
