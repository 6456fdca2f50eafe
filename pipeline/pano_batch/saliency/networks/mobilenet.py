"""The default network: MobileNetV3-Large (Howard et al. 2019) with a read-out, wrapped at the seam."""

from torch import Tensor, nn
from torch.nn.functional import avg_pool2d
from torch.nn.utils.fusion import fuse_conv_bn_eval

from pano_batch.saliency.model_facts import SHIPPED_WIDTH_PX
from pano_batch.saliency.networks.calibration import Calibration, as_maps
from pano_batch.saliency.networks.contents_head import ContentsHead
from pano_batch.saliency.networks.layers import ConvNorm, ReadOut, standardize, wrap

BACKBONE = "timm/mobilenetv3_large_100.ra_in1k"

# A block is (kernel, hidden channels, output channels, squeezed channels); a stage starts with its stride.
_STAGES = [
    (1, [(3, 16, 16, 0)]),
    (2, [(3, 64, 24, 0), (3, 72, 24, 0)]),
    (2, [(5, 72, 40, 24), (5, 120, 40, 32), (5, 120, 40, 32)]),
    (2, [(3, 240, 80, 0), (3, 200, 80, 0), (3, 184, 80, 0), (3, 184, 80, 0)]),
    (1, [(3, 480, 112, 120), (3, 672, 112, 168)]),
    (2, [(5, 672, 160, 168), (5, 960, 160, 240), (5, 960, 160, 240)]),
]
_TAPPED_STAGES = (2, 4, 5)
_FIRST_HARD_SWISH_STAGE = 3


class _Excite(nn.Sequential):
    def __init__(self, channels: int, squeezed: int):
        super().__init__(
            nn.Conv2d(channels, squeezed, 1), nn.ReLU(), nn.Conv2d(squeezed, channels, 1), nn.Hardsigmoid()
        )

    def forward(self, features: Tensor) -> Tensor:
        gates: Tensor = super().forward(features.mean(dim=(2, 3), keepdim=True))  # type: ignore[no-untyped-call]
        return features * gates


class _Block(nn.Sequential):
    def __init__(self, inputs: int, shape: tuple[int, int, int, int], *, stride: int, activation: nn.Module):
        size, hidden, outputs, squeezed = shape
        spatial = ConvNorm(hidden, hidden, size, activation, stride=stride, groups=hidden)
        super().__init__(
            *([ConvNorm(inputs, hidden, 1, activation)] if hidden != inputs else []),
            spatial,
            *([_Excite(hidden, squeezed)] if squeezed else []),
            ConvNorm(hidden, outputs, 1),
        )
        self.residual = stride == 1 and inputs == outputs
        self.margins = spatial.give_up_margins()  # wrapping copies, so it is done before the channels multiply

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = super().forward(wrap(features, *self.margins))  # type: ignore[no-untyped-call]
        return result + features if self.residual else result


class MobileBackbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = ConvNorm(3, 16, 3, nn.Hardswish(inplace=True), stride=2)
        self.stages = nn.ModuleList()
        inputs = 16
        for number, (stride, shapes) in enumerate(_STAGES):
            activation = (nn.Hardswish if number >= _FIRST_HARD_SWISH_STAGE else nn.ReLU)(inplace=True)
            stage = nn.Sequential()
            for shape in shapes:
                stage.append(_Block(inputs, shape, stride=1 if stage else stride, activation=activation))
                inputs = shape[2]
            self.stages.append(stage)
        self.channels = [_STAGES[number][1][-1][2] for number in _TAPPED_STAGES]
        self.norms = nn.ModuleList(nn.BatchNorm2d(count, affine=False) for count in self.channels)

    def features(self, pictures: Tensor) -> list[Tensor]:
        depths = [self.stem(standardize(pictures))]
        for stage in self.stages:
            depths.append(stage(depths[-1]))
        return [norm(depths[number + 1]) for norm, number in zip(self.norms, _TAPPED_STAGES, strict=True)]

    def load_backbone(self, published: dict[str, Tensor]) -> None:
        """Takes the ImageNet weights under the names that the hub gives them."""
        pairs = [(self.stem[0], "conv_stem"), (self.stem[1], "bn1")]
        for number, stage in enumerate(self.stages):
            for position, block in enumerate(stage.children()):
                prefix = f"blocks.{number}.{position}"
                units = [part for part in block.children() if isinstance(part, ConvNorm)]
                names = ("conv_pw", "conv_dw", "conv_pwl") if len(units) == 3 else ("conv_dw", "conv_pw")
                for count, (unit, name) in enumerate(zip(units, names, strict=True), start=1):
                    pairs += [(unit[0], f"{prefix}.{name}"), (unit[1], f"{prefix}.bn{count}")]
                for excite in (part for part in block.children() if isinstance(part, _Excite)):
                    pairs += [(excite[0], f"{prefix}.se.conv_reduce"), (excite[2], f"{prefix}.se.conv_expand")]
        for layer, name in pairs:
            layer.load_state_dict({key: published[f"{name}.{key}"] for key in layer.state_dict()})

    def fold_batch_norms(self) -> None:
        """Merges each batch norm into its convolution, for inference."""
        for unit in [module for module in self.modules() if isinstance(module, ConvNorm)]:
            convolution, norm = unit[0], unit[1]
            assert isinstance(convolution, nn.Conv2d)
            assert isinstance(norm, nn.BatchNorm2d)
            unit[0], unit[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()


class MobileSaliency(MobileBackbone):
    input_width = SHIPPED_WIDTH_PX

    def __init__(self) -> None:
        super().__init__()
        self.read_out = ReadOut(self.channels, width=64)
        self.calibration = Calibration()

    def logits(self, pictures: Tensor) -> Tensor:
        logits: Tensor = self.read_out(self.features(pictures))
        return logits

    flat_logits = logits  # a view's two sides meet, as a panorama's do, but its edges count for little

    def forward(self, pictures: Tensor, pitch_deg: Tensor | None = None) -> Tensor:
        density: Tensor = self.calibration(self.logits(pictures), pitch_deg)
        return density


class ShippedNetwork(MobileSaliency):
    """With a second head on the same backbone, so that one pass gives a frame's map and its contents."""

    def __init__(self) -> None:
        super().__init__()
        self.contents = ContentsHead(self.channels)

    def with_contents(self, pictures: Tensor) -> tuple[Tensor, ...]:
        """The maps, and then what `read_contents` takes."""
        depths = self.features(pictures)
        maps, (centres, reaches, overlays, features) = self.calibration(self.read_out(depths)), self.contents(depths)
        return as_maps(maps), centres.sigmoid(), reaches, overlays.sigmoid(), avg_pool2d(features, 2)

    def without_contents(self) -> MobileSaliency:
        """To be fine-tuned, which the second head wouldn't survive."""
        network = MobileSaliency()
        network.load_state_dict(self.state_dict(), strict=False)
        return network.eval()
