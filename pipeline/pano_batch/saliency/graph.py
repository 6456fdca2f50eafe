"""The shipped network on a CPU, run by OpenCV. That is quicker than torch, which takes two seconds just to import."""

from collections.abc import Sequence
from pathlib import Path

import cv2

from pano_batch.arrays import Array, Map, Picture
from pano_batch.pictures import resize
from pano_batch.saliency.contents import Contents, maps_and_contents
from pano_batch.saliency.model_facts import SHIPPED_WIDTH_PX

GRAPH = Path(__file__).with_name("weights") / "default.onnx"  # `networks/export.py` makes it from the torch network
OUTPUTS = ["map", "centres", "reaches", "overlays", "features"]


class GraphModel:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._network = cv2.dnn.readNetFromONNX(str(GRAPH))

    def _run(self, panorama: Picture) -> list[Array]:
        self._network.setInput(cv2.dnn.blobFromImage(resize(panorama, width=SHIPPED_WIDTH_PX), 1 / 255))
        return [output[0].copy() for output in self._network.forward(OUTPUTS)]

    def predict(self, panoramas: Sequence[Picture]) -> list[Map]:
        return [self._run(panorama)[0] for panorama in panoramas]

    def predict_with_contents(self, panoramas: Sequence[Picture]) -> tuple[list[Map], list[Contents]]:
        return maps_and_contents(list(map(self._run, panoramas)))
