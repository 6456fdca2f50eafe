"""A model of three parts, named PREDICTOR[+DOMAIN][+BIAS]."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pano_batch.arrays import Array, Map, Picture
from pano_batch.errors import UsageError
from pano_batch.pictures import MAP_WIDTH_PX, resize
from pano_batch.saliency.classical import channels, predictors, survey
from pano_batch.saliency.classical.domains import DOMAINS, FLAT_DOMAINS
from pano_batch.sphere.geometry import row_pitches_deg
from pano_batch.sphere.smoothing import blur

BIASES: dict[str, Callable[[Array], Array]] = {
    "none": np.ones_like,
    "bands": lambda pitch_deg: np.select([np.abs(pitch_deg) <= 30, np.abs(pitch_deg) <= 60], [1, 0.3], 0.1),
    "narrow_bands": lambda pitch_deg: np.select([np.abs(pitch_deg) <= 15, np.abs(pitch_deg) <= 60], [1, 1 / 4], 1 / 8),
    "gaussian": lambda pitch_deg: np.exp(-0.5 * (pitch_deg / 25) ** 2),
    "laplacian": lambda pitch_deg: np.exp(-np.abs(pitch_deg) / 20),
}
_BLUR_DEG = 4


@dataclass(frozen=True)
class Setting:
    """Where a predictor runs, and what is laid over its map."""

    domain: str = "equirectangular"
    bias: str = "laplacian"


@dataclass(frozen=True)
class Method:
    predictor: predictors.Predictor
    usual: Setting = Setting()
    domains: Sequence[str] = FLAT_DOMAINS
    channels: channels.Channels = channels.lab


METHODS = {
    "spectral_residual": Method(predictors.spectral_residual),
    "signature": Method(predictors.image_signature),
    "dog": Method(predictors.difference_of_gaussians, domains=[*DOMAINS]),
    "itti_koch": Method(predictors.itti_koch, domains=[*DOMAINS]),
    "gbvs": Method(predictors.graph_based),
    "bms": Method(predictors.boolean_maps),
    "uniform": Method(lambda lab, _: np.ones(lab.shape[:2], np.float32), domains=[*DOMAINS]),
    "aws": Method(survey.adaptive_whitening, Setting("cube")),
    "colour_dictionary": Method(survey.colour_dictionary, Setting("sphere"), domains=[*DOMAINS]),
    "battisti": Method(survey.battisti, Setting("viewports", "narrow_bands"), channels=channels.with_skin_and_people),
    "zhu": Method(survey.zhu, Setting("viewports"), channels=channels.with_people_and_vehicles),
    "startsev": Method(predictors.graph_based, Setting("seams_and_poles"), domains=["seams_and_poles"]),
    "bms360": Method(survey.boolean_maps_360, domains=["equirectangular"]),
    "gbvs360": Method(
        survey.graph_based_360, Setting("sphere"), domains=["sphere"], channels=channels.with_undistorted_orientations
    ),
}


@dataclass(frozen=True)
class ComposedModel:
    prepare: Callable[[Picture], Array]
    predictor: predictors.Predictor
    setting: Setting

    def predict(self, panoramas: Sequence[Picture]) -> list[Map]:
        return [self._predict_one(panorama) for panorama in panoramas]

    def _predict_one(self, panorama: Picture) -> Map:
        content = resize(DOMAINS[self.setting.domain](self.predictor, self.prepare(panorama)), width=MAP_WIDTH_PX)
        bias = BIASES[self.setting.bias](row_pitches_deg(len(content)))[:, None]
        density = blur(content, _BLUR_DEG).clip(min=1e-9) * bias
        return np.asarray(density / density.max(), np.float32)


def read_setting(name: str, parts: Sequence[str], *, usual: Setting, domains: Sequence[str]) -> Setting:
    """From the parts of a name that follow its predictor."""
    chosen = {"domain" if part in DOMAINS else "bias": part for part in parts if part in DOMAINS or part in BIASES}
    if len(chosen) < len(parts):
        raise UsageError(
            f"--model {name!r}: after the predictor come at most one domain ({', '.join(DOMAINS)}) "
            f"and one bias ({', '.join(BIASES)})"
        )
    if (setting := replace(usual, **chosen)).domain not in domains:
        raise UsageError(f"--model {name!r}: it can't run on {setting.domain}, only on {', '.join(domains)}")
    return setting
