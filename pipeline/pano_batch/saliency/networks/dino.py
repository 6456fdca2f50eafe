"""The large network: a frozen DINOv2 ViT-S/14 (Oquab et al. 2023) with a read-out."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from pano_batch.saliency.networks.calibration import Calibration
from pano_batch.saliency.networks.layers import ReadOut, standardize

PATCH_PX, CHANNELS = 14, 384
_HEADS = 6
_TAPPED_LAYERS = (5, 8, 11)
WIDTHS = (672, 896)
_GRID = (64, 128)


class DinoBackbone(nn.Module):
    """The transformer, run straight from the hub's tensors: it is never trained, and never saved."""

    def __init__(self, published: dict[str, Tensor]):
        super().__init__()
        for name, tensor in published.items():
            self.register_buffer(name.replace(".", "/"), tensor, persistent=False)

    def _tensor(self, name: str) -> Tensor:
        return self.get_buffer(name.replace(".", "/"))

    def _affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _layer(self, tokens: Tensor, name: str) -> Tensor:
        normed = functional.layer_norm(tokens, (CHANNELS,), *self._affine(f"{name}.norm1"), eps=1e-6)
        query, key, value = (
            functional.linear(normed, *self._affine(f"{name}.attention.attention.{part}"))
            .unflatten(2, (_HEADS, -1))
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        attended = functional.linear(attended, *self._affine(f"{name}.attention.output.dense"))
        tokens = tokens + attended * self._tensor(f"{name}.layer_scale1.lambda1")
        normed = functional.layer_norm(tokens, (CHANNELS,), *self._affine(f"{name}.norm2"), eps=1e-6)
        hidden = functional.gelu(functional.linear(normed, *self._affine(f"{name}.mlp.fc1")))
        mixed = functional.linear(hidden, *self._affine(f"{name}.mlp.fc2"))
        return tokens + mixed * self._tensor(f"{name}.layer_scale2.lambda1")

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """(N, 3, H, W) in [0, 1] to three (N, 384, H/14, W/14) feature maps."""
        projection = self._affine("embeddings.patch_embeddings.projection")
        patches = functional.conv2d(standardize(pictures), *projection, stride=PATCH_PX)
        grid = patches.shape[-2:]
        positions = self._tensor("embeddings.position_embeddings")
        side = math.isqrt(positions.shape[1] - 1)
        square = positions[:, 1:].mT.unflatten(2, (side, side))
        patches = patches + functional.interpolate(square, size=grid, mode="bicubic")
        summary = (self._tensor("embeddings.cls_token") + positions[:, :1]).expand(len(pictures), -1, -1)
        tokens = torch.cat([summary, patches.flatten(2).mT], dim=1)
        taps = []
        for layer in range(_TAPPED_LAYERS[-1] + 1):
            tokens = self._layer(tokens, f"encoder.layer.{layer}")
            if layer in _TAPPED_LAYERS:
                taps.append(functional.layer_norm(tokens[:, 1:], (CHANNELS,)).mT.unflatten(2, grid))
        return taps


def trust_by_column(count: int, device: torch.device) -> Tensor:
    """None at the seam. With a copy that is turned half way round, it sums to 1."""
    return torch.sin((torch.arange(count, device=device) + 0.5) * (math.pi / count)) ** 2


class DinoSaliency(nn.Module):
    input_width = max(WIDTHS)

    def __init__(self, published: dict[str, Tensor]):
        super().__init__()
        self.backbone = DinoBackbone(published)
        self.read_out = ReadOut([CHANNELS] * len(_TAPPED_LAYERS), width=64, dropout=0.3)
        self.calibration = Calibration()

    def logits(self, pictures: Tensor) -> Tensor:
        """The mean over scales. A transformer can't wrap, so each is a blend of two opposite seams."""
        half = _GRID[1] // 2
        trust = trust_by_column(_GRID[1], pictures.device)
        total = pictures.new_zeros(())
        for width in WIDTHS:
            scaled = functional.interpolate(pictures, size=(width // 2, width), mode="bilinear", antialias=True)
            for turned in (0, 1):
                logits = self.read_out(self.backbone(scaled.roll(turned * width // 2, dims=3))).float()
                logits = functional.interpolate(logits - logits.mean(dim=(2, 3), keepdim=True), _GRID, mode="bilinear")
                total = total + (logits * trust).roll(turned * half, dims=3)
        return total / len(WIDTHS)

    def forward(self, pictures: Tensor) -> Tensor:
        density: Tensor = self.calibration(self.logits(pictures))
        return density
