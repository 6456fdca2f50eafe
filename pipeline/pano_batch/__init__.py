"""pano-batch: from 360° videos to the few flat pictures worth seeing."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pano_batch.api import Analysis, analyze
    from pano_batch.errors import PanoError
    from pano_batch.settings import Selection
    from pano_batch.sphere.views import Region, View, crop
    from pano_batch.store.reading import Crop, Dataset

__all__ = ["Analysis", "Crop", "Dataset", "PanoError", "Region", "Selection", "View", "analyze", "crop"]
_MODULES = ("errors", "settings", "sphere.views", "store.reading", "api")  # lightest first


def __getattr__(name: str) -> object:
    """Imports on first use, so that `--help` loads none of the heavy libraries."""
    for module in _MODULES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
