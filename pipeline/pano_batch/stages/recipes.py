"""The settings in force: those that a command gives, and for the rest, those that the dataset remembers."""

import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from pano_batch.errors import UsageError
from pano_batch.saliency.model_facts import require_backbone
from pano_batch.saliency.models import ModelChoice, choose_model, file_of, is_built_in, network_choice
from pano_batch.settings import FIRST_METHOD_VERSION, NORMAL_FOV_DEG, Sampling, Selection, as_option
from pano_batch.stages.predict import ModelSpec
from pano_batch.store.layout import model_name
from pano_batch.store.rows import Recipe
from pano_batch.store.writing import Writer


def _differences(recorded: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    changed = [name for name in given if recorded[name] != given[name]]
    return ", ".join(f"{as_option(name, recorded[name])} (now {as_option(name, given[name])})" for name in changed)


def sampling_in_force(writer: Writer, given: Mapping[str, Any]) -> Sampling:
    recorded = writer.manifest.sampling or Sampling()
    differences = _differences(asdict(recorded), given)
    if differences and any(row.frame_count for row in writer.catalog):
        raise UsageError(f"{writer.folder} was ingested with {differences}: leave that out, or name another with -d")
    return replace(recorded, **given)


def recipe_in_force(writer: Writer, given: Mapping[str, Any], model: ModelChoice | None, *, overwrite: bool) -> Recipe:
    recorded = writer.manifest.recipe
    if recorded and not overwrite and any(row.has_results for row in writer.catalog):
        differences = [_differences(asdict(recorded.selection), given)]
        # A shipped model whose weights have changed with a release is still the model that was asked for.
        is_same_name = model and model.name == recorded.model and is_built_in(model.name)
        if model and model.fingerprint != recorded.model_fingerprint and not is_same_name:
            differences.append(f"--model {recorded.model} (now --model {model.name}, with other weights)")
        if any(differences):
            raise UsageError(
                f"{writer.folder} was summarized with {', '.join(filter(None, differences))}: leave that out, "
                "or give --overwrite to replace those results"
            )
    selection = recorded.selection if recorded else Selection()
    if recorded and recorded.method_version == FIRST_METHOD_VERSION and selection.max_fov_deg == NORMAL_FOV_DEG:
        selection = replace(selection, max_fov_deg=None)  # that is how it recorded the default
    selection = replace(selection, **given)
    if model is None and recorded and not is_built_in(recorded.model):
        name, fingerprint, backbone = recorded.model, recorded.model_fingerprint, recorded.backbone
    else:
        model = model or choose_model(recorded.model if recorded else "default")
        name, fingerprint, backbone = model.name, model.fingerprint, model.backbone
    return Recipe(selection=selection, model=name, model_fingerprint=fingerprint, backbone=backbone)


def find_model(writer: Writer, recipe: Recipe) -> ModelSpec:
    """The model of a recipe, with its weights unless they are in the package."""
    if recipe.backbone:
        require_backbone(recipe.backbone)
    if is_built_in(recipe.model):
        return ModelSpec(choose_model(recipe.model))
    # There is no copy yet of a model that is new to the dataset, or in format 1.
    for read in (partial(writer.folder.read, model_name(recipe.model_fingerprint)), file_of(recipe.model).read_bytes):
        with suppress(OSError):
            choice = network_choice(recipe.model, io.BytesIO(weights := read()), recipe.backbone)
            if choice.fingerprint == recipe.model_fingerprint:
                return ModelSpec(choice, weights)
    raise UsageError(f"{writer.folder} was summarized with {recipe.model}, which is gone or has changed: give --model")


def remember(writer: Writer, recipe: Recipe, model: ModelSpec | None) -> None:
    """Makes a recipe the dataset's own. A user's model is copied in, so that it needn't be named, or even kept."""
    if model and model.weights:
        writer.folder.write(model_name(recipe.model_fingerprint), model.weights)
    writer.manifest = replace(writer.manifest, recipe=recipe)
