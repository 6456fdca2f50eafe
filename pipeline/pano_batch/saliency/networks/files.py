"""Model files: safetensors, with the architecture in the header. Nothing in them is ever executed."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save
from torch import Tensor

from pano_batch.errors import PanoError, UsageError, first_line
from pano_batch.saliency.model_facts import DINO_BACKBONE, FORMAT_VERSION, read_header, require_hub
from pano_batch.saliency.networks import dino
from pano_batch.saliency.networks.mobilenet import MobileSaliency, ShippedNetwork
from pano_batch.saliency.networks.unet import SphericalUNet

type Network = MobileSaliency | dino.DinoSaliency | SphericalUNet


def hub_weights(backbone: str) -> dict[str, Tensor]:
    """Takes REPOSITORY, or REPOSITORY@REVISION."""
    require_hub(backbone)
    from huggingface_hub import hf_hub_download

    repository, _, revision = backbone.partition("@")
    try:
        return load_file(hf_hub_download(repository, "model.safetensors", revision=revision or None))
    except OSError as error:
        raise PanoError(f"can't fetch {repository} from the Hugging Face hub: {first_line(error)}") from error


def write_tensors(path: Path, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
    """Replaces the file atomically, so that an interrupted run keeps the previous one."""
    contents = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(save(contents, {"pano_batch": json.dumps({"format_version": FORMAT_VERSION, **header})}))
    partial.replace(path)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    header = read_header(path)
    return load_file(path), header


def save_network(network: Network, path: Path) -> None:
    header: dict[str, Any] = {"architecture": "dinov2" if isinstance(network, dino.DinoSaliency) else "mobilenet"}
    if isinstance(network, ShippedNetwork):
        header = {"architecture": "mobilenet+contents"}
    if isinstance(network, SphericalUNet):
        header = {"architecture": "unet", "input_width": network.input_width, "widths": network.widths}
    write_tensors(path, network.state_dict(), header)


def load_network(path: Path) -> Network:
    tensors, header = read_tensors(path)
    network: Network
    match header.get("architecture"):
        case "mobilenet":
            network = MobileSaliency()
        case "mobilenet+contents":
            network = ShippedNetwork()
        case "dinov2":
            network = dino.DinoSaliency(hub_weights(DINO_BACKBONE))
        case "unet":
            network = SphericalUNet(input_width=header["input_width"], widths=header["widths"])
        case other:
            raise UsageError(f"{path} has the unknown architecture {other!r}")
    network.load_state_dict(tensors)
    return network.eval()
