"""All that is known of a frame when its regions are chosen."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pano_batch.arrays import Array, Map, Picture
from pano_batch.regions.motion import STILL, Motion
from pano_batch.saliency.contents import FEATURE_STEPS, Contents


@dataclass(frozen=True)
class Observation:
    picture: Picture
    density: Map
    contents: Contents
    covered: Array | None = None  # a bool map of where a partial panorama has a picture
    motion: Motion = STILL

    @cached_property
    def oddities(self) -> Array:
        """(32, 64, channels): how each cell's features differ from those that are usual in its row."""
        wrapped = np.pad(self.contents.features.astype(np.float32) / FEATURE_STEPS, ((0, 0), (1, 1), (0, 0)), "wrap")
        finer = cv2.resize(wrapped, None, fx=2, fy=2)[:, 2:-2]
        return np.asarray(finer - np.median(finer[:, ::2], axis=1, keepdims=True))
