"""A frame's saliency map, from any model, and its contents, which always come from the shipped network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array, Map, Picture
from pano_batch.pictures import resize
from pano_batch.saliency.contents import Contents
from pano_batch.saliency.models import ModelChoice, SaliencyModel, ShippedModel, load_model, load_shipped


def _filled(panorama: Picture, covered: Array | None) -> Picture:
    """A partial panorama's empty part is filled, so that its border draws no attention."""
    if covered is None or not covered.any():
        return panorama
    inside = resize(covered.astype(np.float32), width=panorama.shape[1]) > 0.5
    return np.where(inside[..., None], panorama, panorama[inside].mean(axis=0).astype(np.uint8))


@dataclass(frozen=True)
class Perceiver:
    shipped: ShippedModel
    other: SaliencyModel | None  # if the maps are to come from another model

    def perceive(self, panoramas: Sequence[Picture], coverages: Sequence[Array | None]) -> list[tuple[Map, Contents]]:
        filled = list(map(_filled, panoramas, coverages, strict=True))
        maps, contents = self.shipped.predict_with_contents(filled)
        if self.other:
            maps = self.other.predict(filled)
        maps = [one if covered is None else one * covered for one, covered in zip(maps, coverages, strict=True)]
        return list(zip(maps, contents, strict=True))


def load_perceiver(choice: ModelChoice, *, device: str | None = None) -> Perceiver:
    return Perceiver(load_shipped(device), None if choice.name == "default" else load_model(choice, device=device))
