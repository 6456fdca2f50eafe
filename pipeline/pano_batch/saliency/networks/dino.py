"""The large network: a frozen DINOv2 ViT-S/14 (Oquab et al. 2023) with a read-out."""

from torch import Tensor, nn
from torch.nn import functional

from pano_batch.hub import pretrained
from pano_batch.saliency.model_facts import DINO_BACKBONE, require_backbone
from pano_batch.saliency.networks.calibration import Calibration
from pano_batch.saliency.networks.layers import ReadOut, standardize, wrap

PATCH_PX = 14

_CHANNELS = 384
_TAPPED_LAYERS = (6, 9, 12)
_MARGIN_PATCHES = 2  # a transformer can't wrap, so it is shown this much from across the seam


class DinoSaliency(nn.Module):
    input_width = 672

    def __init__(self) -> None:
        super().__init__()
        require_backbone(DINO_BACKBONE)
        self.published = pretrained("Dinov2Model", DINO_BACKBONE).requires_grad_(False)  # never trained, nor saved
        self.read_out = ReadOut([_CHANNELS] * len(_TAPPED_LAYERS), width=64, dropout=0.3)
        self.calibration = Calibration()

    def flat_features(self, pictures: Tensor) -> list[Tensor]:
        """(N, 3, H, W) in [0, 1] to three (N, 384, H/14, W/14) feature maps."""
        layers = self.published(standardize(pictures), output_hidden_states=True).hidden_states
        grid = [side // PATCH_PX for side in pictures.shape[2:]]
        return [functional.layer_norm(layers[at][:, 1:], (_CHANNELS,)).mT.unflatten(2, grid) for at in _TAPPED_LAYERS]

    def features(self, panoramas: Tensor) -> list[Tensor]:
        widened = wrap(panoramas, _MARGIN_PATCHES * PATCH_PX, _MARGIN_PATCHES * PATCH_PX)
        return [depth[..., _MARGIN_PATCHES:-_MARGIN_PATCHES] for depth in self.flat_features(widened)]

    def flat_logits(self, pictures: Tensor) -> Tensor:
        logits: Tensor = self.read_out(self.flat_features(pictures))
        return logits

    def logits(self, panoramas: Tensor) -> Tensor:
        logits: Tensor = self.read_out(self.features(panoramas))
        return logits

    def forward(self, pictures: Tensor) -> Tensor:
        density: Tensor = self.calibration(self.logits(pictures))
        return density
