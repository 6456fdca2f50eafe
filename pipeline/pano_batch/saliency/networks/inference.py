"""A network behind the models' one-method interface."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from pano_batch.arrays import Array, Map, Picture
from pano_batch.pictures import resize
from pano_batch.saliency.contents import Contents, maps_and_contents
from pano_batch.saliency.model_facts import BATCH_FRAMES
from pano_batch.saliency.networks.calibration import as_maps
from pano_batch.saliency.networks.dhp import HeadAgents
from pano_batch.saliency.networks.dino import DinoSaliency
from pano_batch.saliency.networks.files import Network, load_network
from pano_batch.saliency.networks.layers import to_batch, usable_device
from pano_batch.saliency.networks.mobilenet import MobileSaliency, ShippedNetwork
from pano_batch.saliency.networks.saltinet import SaltiNet


@dataclass(frozen=True)
class NetworkModel:
    network: Network
    device: torch.device
    # Kernels, and so the last digits, depend on a batch's size. Every batch is padded to this one, so that a
    # frame's map doesn't depend on its company.
    batch_size: int = 1
    half_precision: bool = False

    def at_its_size(self, panorama: Picture) -> Picture:
        return resize(panorama, width=self.network.input_width)

    @torch.inference_mode()
    def predict_flat(self, view: Picture, _: object) -> Map:
        """What stands out, with no latitude prior. Views of one panorama can be compared."""
        assert isinstance(self.network, MobileSaliency | DinoSaliency)
        density = self.network.calibration.softened(self.network.flat_logits(to_batch([view], self.device)))
        return resize(density[0, 0].cpu().numpy(), width=view.shape[1], height=view.shape[0])

    @torch.inference_mode()
    def scanpaths(self, panorama: Picture) -> Array:
        assert isinstance(self.network, SaltiNet | HeadAgents)
        return self.network.scanpaths(to_batch([self.at_its_size(panorama)], self.device))

    def _batches(self, panoramas: Sequence[Picture]) -> Iterator[Tensor]:
        for start in range(0, len(panoramas), self.batch_size):
            sized = list(map(self.at_its_size, panoramas[start : start + self.batch_size]))
            yield to_batch(sized + sized[:1] * (self.batch_size - len(sized)), self.device)

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, dtype=torch.float16, enabled=self.half_precision)

    @torch.inference_mode()
    def predict(self, panoramas: Sequence[Picture]) -> list[Map]:
        with self._precision():
            maps = [one for batch in self._batches(panoramas) for one in as_maps(self.network(batch)).cpu().numpy()]
        return maps[: len(panoramas)]

    @torch.inference_mode()
    def predict_with_contents(self, panoramas: Sequence[Picture]) -> tuple[list[Map], list[Contents]]:
        """Both from one pass."""
        assert isinstance(self.network, ShippedNetwork)
        frames: list[Sequence[Array]] = []
        for batch in self._batches(panoramas):
            with self._precision():
                frames += zip(*(part.cpu().numpy() for part in self.network.with_contents(batch)), strict=True)
        return maps_and_contents(frames[: len(panoramas)])


def load_for_inference(path: Path, *, device: str | None) -> NetworkModel:
    place, network = usable_device(device), load_network(path)
    if isinstance(network, MobileSaliency):
        network.fold_batch_norms()
        network.to(memory_format=torch.channels_last)
    on_cuda = place.type == "cuda"
    return NetworkModel(network.to(place), place, batch_size=BATCH_FRAMES if on_cuda else 1, half_precision=on_cuda)
