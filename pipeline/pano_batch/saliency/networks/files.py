"""Model files: safetensors, with the architecture in the header. Nothing in them is ever executed."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save
from torch import Tensor

from pano_batch.errors import UsageError
from pano_batch.saliency.model_facts import FORMAT_VERSION, read_header
from pano_batch.saliency.networks.dhp import HeadAgents
from pano_batch.saliency.networks.dino import DinoSaliency
from pano_batch.saliency.networks.mobilenet import MobileSaliency, ShippedNetwork
from pano_batch.saliency.networks.salnet360 import SalNet360
from pano_batch.saliency.networks.saltinet import SaltiNet
from pano_batch.saliency.networks.unet import SphericalUNet

type Network = MobileSaliency | DinoSaliency | SphericalUNet | SalNet360 | SaltiNet | HeadAgents

_ARCHITECTURES: dict[str, type[Network]] = {
    "mobilenet": MobileSaliency,
    "mobilenet+contents": ShippedNetwork,
    "dinov2": DinoSaliency,
    "unet": SphericalUNet,
    "salnet360": SalNet360,
    "saltinet": SaltiNet,
    "dhp": HeadAgents,
}
_SHAPE = ("input_width", "widths", "kernel")  # of a U-Net, in its header
_FROM_THE_HUB = "published."  # how the names of such tensors begin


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


def save_network(network: Network, path: Path, notes: Mapping[str, Any] | None = None) -> None:
    (architecture,) = (name for name, kind in _ARCHITECTURES.items() if type(network) is kind)
    shape = {name: getattr(network, name) for name in _SHAPE} if isinstance(network, SphericalUNet) else {}
    own = {name: tensor for name, tensor in network.state_dict().items() if not name.startswith(_FROM_THE_HUB)}
    write_tensors(path, own, {"architecture": architecture, **shape, **(notes or {})})


def load_network(path: Path) -> Network:
    tensors, header = read_tensors(path)
    if (architecture := header.get("architecture")) not in _ARCHITECTURES:
        raise UsageError(f"{path} has the unknown architecture {architecture!r}")
    network = _ARCHITECTURES[architecture](**{name: header[name] for name in _SHAPE if name in header})
    published = {name: tensor for name, tensor in network.state_dict().items() if name.startswith(_FROM_THE_HUB)}
    network.load_state_dict(published | tensors)
    return network.eval()
