"""Finding and loading a model by name or path. Only loading a network may import torch."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Protocol, runtime_checkable

from pano_batch.arrays import Array, Map, Picture
from pano_batch.errors import UsageError
from pano_batch.saliency.classical.domains import DOMAINS
from pano_batch.saliency.classical.model import BIASES, METHODS, ComposedModel, Setting, read_setting
from pano_batch.saliency.contents import Contents, Subject
from pano_batch.saliency.graph import GraphModel
from pano_batch.saliency.model_facts import DINO_BACKBONE, FLAT_ARCHITECTURES, read_header

SHIPPED = {name: Path(__file__).with_name("weights") / f"{name}.safetensors" for name in ("default", "large")}


class SaliencyModel(Protocol):
    def predict(self, panoramas: Sequence[Picture]) -> list[Map]:
        """For each equirectangular picture a 128×256 density per solid angle, with its peak at 1."""


class ShippedModel(SaliencyModel, Protocol):
    def predict_with_contents(self, panoramas: Sequence[Picture]) -> tuple[list[Map], list[Contents]]: ...


@runtime_checkable
class PathModel(SaliencyModel, Protocol):
    def scanpaths(self, panorama: Picture) -> Array:
        """(viewers, steps, 3) directions."""


@dataclass(frozen=True)
class ModelChoice:
    name: str
    fingerprint: str  # the same for the same weights and setting, wherever they lie
    path: Path | None  # None for a classical model
    backbone: str | None = None  # REPOSITORY@REVISION, if part of the network comes from the hub
    setting: Setting | None = None  # None for a network that sees the panorama in its own way


def _split(name: str) -> tuple[str, list[str]]:
    """What predicts, and the parts after it. A file's own name may hold a plus sign."""
    predictor, *parts = ("uniform+sphere" if name == "prior" else name).split("+")
    if predictor in METHODS.keys() | SHIPPED.keys() and "." not in name:
        return predictor, parts
    own = len(parts)
    while own and (parts[own - 1] in DOMAINS or parts[own - 1] in BIASES):
        own -= 1
    return "+".join([predictor, *parts[:own]]), parts[own:]


def is_built_in(name: str) -> bool:
    return _split(name)[0] in SHIPPED.keys() | METHODS.keys()


def file_of(name: str) -> Path:
    """Of a network."""
    predictor = _split(name)[0]
    return SHIPPED.get(predictor, Path(predictor).expanduser())


def renamed(name: str, file_name: str) -> str:
    """For a copy of its file."""
    return "+".join([file_name, *_split(name)[1]])


def network_choice(name: str, weights: io.BufferedIOBase, backbone: str | None) -> ModelChoice:
    fingerprint, setting = hashlib.file_digest(weights, "sha256").hexdigest()[:16], None
    if parts := _split(name)[1]:
        setting = read_setting(name, parts, usual=Setting(), domains=[*DOMAINS])
        fingerprint += f"+{setting.domain}+{setting.bias}"
    return ModelChoice(name, fingerprint, file_of(name), backbone, setting)


def choose_model(name: str | Path) -> ModelChoice:
    name = str(name)
    predictor, parts = _split(name)
    if method := METHODS.get(predictor):
        setting = read_setting(name, parts, usual=method.usual, domains=method.domains)
        return ModelChoice(name, f"{predictor}+{setting.domain}+{setting.bias}", None, setting=setting)
    if not (path := file_of(name)).is_file():
        raise UsageError(f"--model {name!r} is neither a file nor one of {', '.join([*SHIPPED, 'prior', *METHODS])}")
    if not (architecture := read_header(path).get("architecture")):
        raise UsageError(f"{path} is a checkpoint, not a model: let the training finish")
    if parts and architecture not in FLAT_ARCHITECTURES:
        raise UsageError(
            f"--model {name!r}: a {architecture} is made for the whole sphere, and takes no domain or bias"
        )
    with path.open("rb") as file:
        return network_choice(name, file, DINO_BACKBONE if architecture == "dinov2" else None)


def load_model(choice: ModelChoice, *, device: str | None = None) -> SaliencyModel:
    """Networks run on a GPU where there is one, unless `device` says otherwise."""
    if choice.path is None:
        assert choice.setting is not None
        method, shipped = METHODS[_split(choice.name)[0]], cache(partial(load_shipped, device))

        def find_subjects(panorama: Picture) -> list[Subject]:
            return shipped().predict_with_contents([panorama])[1][0].subjects

        return ComposedModel(lambda one: method.channels(one, find_subjects), method.predictor, choice.setting)
    if choice.name == "default":
        return load_shipped(device)
    from pano_batch.saliency.networks.inference import load_for_inference

    network = load_for_inference(choice.path, device=device)
    return ComposedModel(network.at_its_size, network.predict_flat, choice.setting) if choice.setting else network


def load_shipped(device: str | None = None) -> ShippedModel:
    """On a GPU only if it is given one: for a few frames, starting one would take longer than they do."""
    if device != "cuda":
        return GraphModel()
    from pano_batch.saliency.networks.inference import load_for_inference

    return load_for_inference(SHIPPED["default"], device=device)
