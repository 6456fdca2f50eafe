"""A network behind the models' one-method interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from pano_batch.arrays import Map, Picture
from pano_batch.errors import NoGpuError
from pano_batch.pictures import MAP_WIDTH_PX, resize
from pano_batch.saliency.model_facts import BATCH_FRAMES
from pano_batch.saliency.networks.files import Network, load_network
from pano_batch.saliency.networks.layers import best_device, enlarge, to_batch
from pano_batch.saliency.networks.mobilenet import MobileSaliency


@dataclass(frozen=True)
class NetworkModel:
    network: Network
    device: torch.device
    # Kernels, and so the last digits, depend on a batch's size. Every batch is padded to this one, so that a
    # frame's map doesn't depend on its company.
    batch_size: int = 1
    half_precision: bool = False

    @torch.inference_mode()
    def predict(self, panoramas: Sequence[Picture]) -> list[Map]:
        maps: list[Map] = []
        for start in range(0, len(panoramas), self.batch_size):
            sized = [resize(one, width=self.network.input_width) for one in panoramas[start : start + self.batch_size]]
            batch = to_batch(sized + sized[:1] * (self.batch_size - len(sized)), self.device)
            with torch.autocast(self.device.type, dtype=torch.float16, enabled=self.half_precision):
                density = self.network(batch)[: len(sized), :]
            density = enlarge(density.float(), height=MAP_WIDTH_PX // 2, width=MAP_WIDTH_PX).clamp(min=1e-9)
            maps.extend((density / density.amax(dim=(2, 3), keepdim=True))[:, 0].cpu().numpy())
        return maps


def load_for_inference(path: Path, *, device: str | None) -> NetworkModel:
    if device == "cuda" and not torch.cuda.is_available():
        raise NoGpuError(
            f"a worker was given a GPU, but its torch {torch.__version__} finds no CUDA: check the driver, the build "
            "of torch and, in a container, NVIDIA_VISIBLE_DEVICES"
        )
    network, place = load_network(path), torch.device(device) if device else best_device()
    if isinstance(network, MobileSaliency):
        network.fold_batch_norms()
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    on_cuda = place.type == "cuda"
    return NetworkModel(network.to(place), place, batch_size=BATCH_FRAMES if on_cuda else 1, half_precision=on_cuda)
