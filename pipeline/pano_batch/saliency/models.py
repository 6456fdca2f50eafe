"""Finding and loading a model by name or path. Only loading a network imports torch."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pano_batch.arrays import Map, Picture
from pano_batch.errors import UsageError
from pano_batch.saliency.classical.model import parse_classical
from pano_batch.saliency.classical.predictors import PREDICTORS
from pano_batch.saliency.model_facts import DINO_BACKBONE, read_header

SHIPPED = {name: Path(__file__).with_name("weights") / f"{name}.safetensors" for name in ("default", "large")}


class SaliencyModel(Protocol):
    def predict(self, panoramas: Sequence[Picture]) -> list[Map]:
        """For each equirectangular picture a 128×256 density per solid angle, with its peak at 1."""


@dataclass(frozen=True)
class ModelChoice:
    name: str
    fingerprint: str  # the same for the same weights, wherever they lie
    path: Path | None  # None for a classical model
    backbone: str | None = None  # REPOSITORY@REVISION, if part of the network comes from the hub


def fingerprint_of(weights: io.BufferedIOBase) -> str:
    return hashlib.file_digest(weights, "sha256").hexdigest()[:16]


def is_built_in(name: str) -> bool:
    return name in SHIPPED or parse_classical(name) is not None


def choose_model(name: str | Path) -> ModelChoice:
    name = str(name)
    if classical := parse_classical(name):
        return ModelChoice(name, f"{classical.predictor}+{classical.domain}+{classical.bias}", None)
    path = SHIPPED.get(name, Path(name).expanduser())
    if not path.is_file():
        names = ", ".join([*SHIPPED, "prior", *PREDICTORS])
        raise UsageError(f"--model {name!r} is neither a file nor one of {names}")
    if not (architecture := read_header(path).get("architecture")):
        raise UsageError(f"{path} is a checkpoint, not a model: let the training finish")
    backbone = DINO_BACKBONE if architecture == "dinov2" else None
    with path.open("rb") as file:
        return ModelChoice(name, fingerprint_of(file), path, backbone)


def load_model(choice: ModelChoice, *, device: str | None = None) -> SaliencyModel:
    """Networks run on a GPU where there is one, unless `device` says otherwise."""
    if choice.path is None:
        classical = parse_classical(choice.name)
        assert classical is not None
        return classical
    from pano_batch.saliency.networks.inference import load_for_inference

    return load_for_inference(choice.path, device=device)
