"""The settings of training, and of making maps from gaze tracks."""

from dataclasses import dataclass
from typing import Literal

from pano_batch.checks import check_choice, check_range

Architecture = Literal["default", "unet", "small_unet"]
Augmentation = Literal["none", "yaw", "full"]


@dataclass(frozen=True, kw_only=True)
class Training:
    architecture: Architecture = "default"
    augmentation: Augmentation = "full"
    epochs: int = 30
    batch_size: int = 4
    learning_rate: float | None = None  # None suits the architecture
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("--architecture", self.architecture, Architecture)
        check_choice("--augmentation", self.augmentation, Augmentation)
        check_range("--epochs", self.epochs, 1)
        check_range("--batch-size", self.batch_size, 1)
        check_range("--learning-rate", 1 if self.learning_rate is None else self.learning_rate, 1e-9, 1)
        check_range("--seed", self.seed, 0)


@dataclass(frozen=True, kw_only=True)
class Dwelling:
    """Which samples of a gaze track count, and how widely."""

    max_speed_deg_s: float = 20.0
    skip_s: float = 1.0  # viewers start wherever they were placed
    sigma_deg: float = 5.0

    def __post_init__(self) -> None:
        check_range("--max-speed", self.max_speed_deg_s, 0)
        check_range("--skip", self.skip_s, 0)
        check_range("--sigma", self.sigma_deg, 0.5, 90)
