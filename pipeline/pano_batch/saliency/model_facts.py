"""What can be known of a network without importing torch."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from pano_batch.errors import UsageError, first_line
from pano_batch.hub import require_transformers

FORMAT_VERSION = 1
FLAT_ARCHITECTURES = ("mobilenet", "mobilenet+contents", "dinov2")  # those that can be given a flat view
SHIPPED_WIDTH_PX = 512  # of what the default network sees
BATCH_FRAMES = 32  # what a network takes at a time on a GPU
# A dataset records the revision, so it must not move with the hub's main branch.
DINO_BACKBONE = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"


def read_header(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "numpy") as file:
            header: dict[str, Any] = json.loads((file.metadata() or {})["pano_batch"])
    except (SafetensorError, KeyError, OSError) as error:
        raise UsageError(f"{path} is not a safetensors file from `pano-batch train`: {first_line(error)}") from None
    if header["format_version"] > FORMAT_VERSION:
        raise UsageError(f"{path} has format version {header['format_version']}: upgrade pano-batch to use it")
    return header


def require_backbone(backbone: str) -> None:
    require_transformers(backbone.partition("@")[0], extra="large")
