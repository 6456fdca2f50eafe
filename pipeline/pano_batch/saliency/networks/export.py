"""Writes the shipped network's graph, for OpenCV: python -m pano_batch.saliency.networks.export

The graph has no weights of its own. It points into the safetensors file, so it must be made again whenever that is.
"""

import io
import json
import struct

import onnx
import torch
from torch import Tensor, nn

from pano_batch.saliency.graph import GRAPH, OUTPUTS
from pano_batch.saliency.models import SHIPPED
from pano_batch.saliency.networks.files import load_network
from pano_batch.saliency.networks.mobilenet import ShippedNetwork

_OPSET = 17
_HEADER_LENGTH = struct.Struct("<Q")


class _WithContents(nn.Module):
    def __init__(self, network: ShippedNetwork):
        super().__init__()
        self.network = network

    def forward(self, pictures: Tensor) -> tuple[Tensor, ...]:
        return self.network.with_contents(pictures)


def _places(weights: bytes) -> dict[str, tuple[int, int]]:
    """Where each tensor of a safetensors file starts, and its length, in bytes."""
    start = _HEADER_LENGTH.size + _HEADER_LENGTH.unpack_from(weights)[0]
    header = json.loads(weights[_HEADER_LENGTH.size : start])
    spans = {name: entry["data_offsets"] for name, entry in header.items() if name != "__metadata__"}
    return {name: (start + first, last - first) for name, (first, last) in spans.items()}


def export() -> bytes:
    network, file = load_network(SHIPPED["default"]), io.BytesIO()
    assert isinstance(network, ShippedNetwork)
    example = torch.zeros(1, 3, network.input_width // 2, network.input_width)
    # OpenCV 5.1 can't run what the newer exporter writes. Folding would make weights that the file doesn't have.
    options = {"dynamo": False, "do_constant_folding": False, "opset_version": _OPSET}
    torch.onnx.export(_WithContents(network).eval(), (example,), file, output_names=OUTPUTS, **options)  # type: ignore[arg-type]
    model, places = onnx.load_from_string(file.getvalue()), _places(SHIPPED["default"].read_bytes())
    for tensor in model.graph.initializer:
        onnx.external_data_helper.set_external_data(
            tensor, SHIPPED["default"].name, *places[tensor.name.removeprefix("network.")]
        )
        tensor.ClearField("raw_data")
    return bytes(model.SerializeToString())


if __name__ == "__main__":
    GRAPH.write_bytes(export())
