"""The settings of training, and of making maps from gaze tracks."""

from dataclasses import dataclass
from typing import Literal

from pano_batch.checks import check_choice, check_range

Architecture = Literal["default", "unet", "small_unet", "crown_unet", "salnet360", "saltinet", "dhp"]
PATH_ARCHITECTURES = ("saltinet", "dhp")  # those that learn from head tracks, and give scanpaths
Augmentation = Literal["none", "yaw", "full"]


@dataclass(frozen=True, kw_only=True)
class Training:
    architecture: Architecture = "default"
    augmentation: Augmentation | None = None  # None suits the architecture
    epochs: int = 30
    batch_size: int = 4
    learning_rate: float | None = None  # likewise
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("--architecture", self.architecture, Architecture)
        check_choice("--augmentation", self.augmentation or "none", Augmentation)
        check_range("--epochs", self.epochs, 1)
        check_range("--batch-size", self.batch_size, 1)
        check_range("--learning-rate", 1 if self.learning_rate is None else self.learning_rate, 1e-9, 1)
        check_range("--seed", self.seed, 0)

    @property
    def needs_tracks(self) -> bool:
        return self.architecture in PATH_ARCHITECTURES


@dataclass(frozen=True, kw_only=True)
class Dwelling:
    """Which samples of a gaze track count, and how widely."""

    max_speed_deg_s: float = 20.0
    least_s: float | None = None  # if given, a sample counts by how long its viewer stayed, and not by their speed
    radius_deg: float = 3.0  # of such a stay
    skip_s: float = 1.0  # viewers start wherever they were placed
    sigma_deg: float = 5.0

    def __post_init__(self) -> None:
        check_range("--max-speed", self.max_speed_deg_s, 0)
        check_range("--dwell", self.least_s or 0, 0)
        check_range("--radius", self.radius_deg, 0, 90)
        check_range("--skip", self.skip_s, 0)
        check_range("--sigma", self.sigma_deg, 0.5, 90)
