"""SigLIP 2 (Tschannen et al., 2025): pictures and texts as unit vectors, which lie close if they mean the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.hub import pretrained, require_transformers
from pano_batch.pictures import resize

# The vectors record the revision, so it must not move with the hub's main branch.
MODEL = "google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
GPU_BATCH = 64
_SIDE_PX, _TOKENS = 224, 64  # it was trained on pictures squeezed to a square, and texts padded to this length


def require_search() -> None:
    require_transformers("search", extra="search")


def _unit(output: Any) -> Array:
    vectors = output.pooler_output.float().cpu().numpy()
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


@dataclass(frozen=True)
class PictureEncoder:
    network: Any
    batch_size: int  # every batch is padded to it, so that a vector doesn't depend on its company

    def encode(self, pictures: Sequence[Picture]) -> list[Array]:
        import torch

        vectors: list[Array] = []
        for start in range(0, len(pictures), self.batch_size):
            squares = [
                resize(one, width=_SIDE_PX, height=_SIDE_PX) for one in pictures[start : start + self.batch_size]
            ]
            padded = np.stack(squares + squares[:1] * (self.batch_size - len(squares)))
            batch = torch.from_numpy(padded).to(self.network.device, self.network.dtype).permute(0, 3, 1, 2)
            with torch.inference_mode():
                vectors.extend(_unit(self.network(pixel_values=batch / 127.5 - 1))[: len(squares)])
        return vectors


def load_picture_encoder(device: str | None) -> PictureEncoder:
    from pano_batch.saliency.networks.layers import usable_device

    place = usable_device(device)
    network = pretrained("SiglipVisionModel", MODEL).to(place)
    return PictureEncoder(network.half(), GPU_BATCH) if place.type == "cuda" else PictureEncoder(network, 1)


def encode_text(text: str) -> Array:
    """Only its first 64 tokens count."""
    import torch

    words = text.lower()  # as it was trained
    tokens = pretrained("AutoTokenizer", MODEL)([words], padding="max_length", max_length=_TOKENS, truncation=True)
    with torch.inference_mode():
        return np.asarray(_unit(pretrained("SiglipTextModel", MODEL)(input_ids=torch.tensor(tokens["input_ids"])))[0])
