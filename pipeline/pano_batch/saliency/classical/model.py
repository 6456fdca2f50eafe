"""A classical model, named PREDICTOR[+DOMAIN][+BIAS]."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pano_batch.arrays import Array, Map, Picture
from pano_batch.errors import UsageError
from pano_batch.pictures import MAP_WIDTH_PX, resize
from pano_batch.saliency.classical.domains import DOMAINS
from pano_batch.saliency.classical.predictors import CENTRE_SURROUND, PREDICTORS
from pano_batch.sphere.geometry import row_pitches_deg, solid_angles
from pano_batch.sphere.smoothing import blur

BIASES: dict[str, Callable[[Array], Array]] = {
    "none": np.ones_like,
    "bands": lambda pitch_deg: np.select([np.abs(pitch_deg) <= 30, np.abs(pitch_deg) <= 60], [1, 0.3], 0.1),
    "gaussian": lambda pitch_deg: np.exp(-0.5 * (pitch_deg / 25) ** 2),
    "laplacian": lambda pitch_deg: np.exp(-np.abs(pitch_deg) / 20),
}


@dataclass(frozen=True)
class ClassicalModel:
    predictor: str
    domain: str = "equirectangular"
    bias: str = "laplacian"

    def predict(self, panoramas: Sequence[Picture]) -> list[Map]:
        return [self._predict_one(panorama) for panorama in panoramas]

    def _predict_one(self, panorama: Picture) -> Map:
        lab = cv2.cvtColor(resize(panorama, width=MAP_WIDTH_PX).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
        lab -= np.tensordot(solid_angles(*lab.shape[:2]), lab).astype(np.float32)
        content = blur(DOMAINS[self.domain](PREDICTORS[self.predictor], lab), 4).clip(min=1e-9)
        density = content * BIASES[self.bias](row_pitches_deg(len(lab)))[:, None]
        return np.asarray(density / density.max(), np.float32)


def parse_classical(name: str) -> ClassicalModel | None:
    """None if the name isn't of this family."""
    predictor, *parts = ("uniform+sphere" if name == "prior" else name).split("+")
    if predictor not in PREDICTORS:
        return None
    chosen = {"domain" if part in DOMAINS else "bias": part for part in parts if part in DOMAINS or part in BIASES}
    if len(chosen) < len(parts):
        raise UsageError(
            f"--model {name!r}: after the predictor come at most one domain ({', '.join(DOMAINS)}) "
            f"and one bias ({', '.join(BIASES)})"
        )
    if chosen.get("domain") == "sphere" and predictor not in (*CENTRE_SURROUND, "uniform"):
        raise UsageError(f"--model {name!r}: only {' and '.join(CENTRE_SURROUND)} can run on the sphere itself")
    return ClassicalModel(predictor, **chosen)
