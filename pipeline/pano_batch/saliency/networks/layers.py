"""Layers that know that a panorama's left and right edges are one line."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pano_batch.arrays import Picture
from pano_batch.errors import NoGpuError
from pano_batch.sphere.geometry import map_directions

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def standardize(pictures: Tensor) -> Tensor:
    """(N, 3, H, W) in [0, 1] to what pretrained backbones expect."""
    mean, std = pictures.new_tensor([_IMAGENET_MEAN, _IMAGENET_STD])[..., None, None]
    return pictures.sub(mean).div(std)


class _Wrap(torch.autograd.Function):
    """The gradient that torch derives for this would change the memory layout, which slows a CPU by a quarter."""

    @staticmethod
    def forward(context: Any, features: Tensor, left: int, right: int) -> Tensor:
        context.margins = left, right
        parts = [features[..., -left:], features, features[..., :right]]
        return torch.cat(parts if right else parts[:2], dim=-1)  # so would an empty part

    @staticmethod
    def backward(context: Any, wrapped: Tensor) -> tuple[Tensor, None, None]:
        left, right = context.margins
        end = wrapped.shape[-1] - right
        gradient = wrapped[..., left:end].clone(memory_format=torch.channels_last)
        gradient[..., -left:] += wrapped[..., :left]
        gradient[..., :right] += wrapped[..., end:]
        return gradient, None, None


def wrap(features: Tensor, left: int, right: int) -> Tensor:
    """Adds columns from across the seam."""
    wrapped: Tensor = _Wrap.apply(features, left, right)
    return wrapped


def sample_at(features: Tensor, directions: Tensor) -> Tensor:
    """(N, C, H, W) panoramas, bilinearly, in (N, rows, columns, 3) directions."""
    x, y, z = directions.unbind(-1)
    across = torch.atan2(x, z) / torch.pi * (features.shape[-1] / (features.shape[-1] + 2))
    down = -torch.atan2(y, torch.hypot(x, z)) / (torch.pi / 2)
    return functional.grid_sample(
        wrap(features, 1, 1), torch.stack([across, down], dim=-1), "bilinear", "border", False
    )


def enlarge(features: Tensor, *, height: int, width: int) -> Tensor:
    """Bilinear enlargement that blends across the seam."""
    if features.shape[-2:] == (height, width):
        return features
    factor, remainder = divmod(int(width), int(features.shape[-1]))
    if remainder:
        return sample_at(features, features.new_tensor(map_directions(height, width)).expand(len(features), -1, -1, -1))
    padded = functional.interpolate(wrap(features, 1, 1), size=(int(height), int(width) + 2 * factor), mode="bilinear")
    return padded[..., factor:-factor]


class WrappedConv(nn.Conv2d):
    """A convolution that pads with the other side of the seam, and with zeros beyond the poles."""

    def __init__(self, inputs: int, outputs: int, size: int, *, stride: int = 1, groups: int = 1, bias: bool = True):
        super().__init__(inputs, outputs, size, stride, padding=(size // 2, 0), groups=groups, bias=bias)
        # Left and right. A stride never reaches the last column, which would only put training on a slow path.
        self.margins = (size // 2, size // 2 + 1 - stride) if size > 1 else None

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(wrap(features, *self.margins) if self.margins else features)


class ConvNorm(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, size: int, *after: nn.Module, stride: int = 1, groups: int = 1):
        convolution = WrappedConv(inputs, outputs, size, stride=stride, groups=groups, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs), *after)

    def give_up_margins(self) -> tuple[int, int]:
        """From now on, its caller wraps its input by these."""
        convolution = self[0]
        assert isinstance(convolution, WrappedConv)
        assert convolution.margins
        margins, convolution.margins = convolution.margins, None
        return margins


class ReadOut(nn.Module):
    """Features from several depths of a backbone, finest first, to a log-density, or to several maps."""

    def __init__(self, channels: list[int], *, width: int, outputs: int = 1, dropout: float = 0):
        super().__init__()
        self.dropout = nn.Dropout2d(dropout)
        self.taps = nn.ModuleList(nn.Conv2d(count, width, 1) for count in channels)
        self.head = nn.Sequential(nn.GELU(), WrappedConv(width, 32, 3), nn.GELU(), nn.Conv2d(32, outputs, 1))

    def forward(self, features: list[Tensor]) -> Tensor:
        height, width = features[0].shape[-2:]
        taps = [tap(self.dropout(depth)) for tap, depth in zip(self.taps, features, strict=True)]
        logits: Tensor = self.head(sum(enlarge(tap, height=height, width=width) for tap in taps))
        return logits


def to_batch(pictures: Sequence[Picture], device: torch.device | str = "cpu") -> Tensor:
    """Pictures of one size as (N, 3, H, W) in [0, 1], channels last in memory."""
    return torch.from_numpy(np.stack(pictures)).to(device).permute(0, 3, 1, 2) / 255


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")


def quick_precision(device: str = "cpu") -> torch.autocast:
    """bfloat16, for training. A CPU that has no instructions for it would take over ten times as long."""
    is_quick = device != "cpu" or any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)
    return torch.autocast(device, torch.bfloat16, enabled=is_quick)


def usable_device(name: str | None) -> torch.device:
    """The one that an actor was given, or else the best."""
    if name == "cuda" and not torch.cuda.is_available():
        raise NoGpuError(
            f"a worker was given a GPU, but its torch {torch.__version__} finds no CUDA: check the driver, the build "
            "of torch and, in a container, NVIDIA_VISIBLE_DEVICES"
        )
    return torch.device(name) if name else best_device()
