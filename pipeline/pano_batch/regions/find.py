"""The regions of one frame, by either method."""

import fcntl
from functools import cache
from pathlib import Path

import numpy as np

from pano_batch.arrays import Array, Map, Picture
from pano_batch.regions.framing import framed_views
from pano_batch.regions.paper import paper_views
from pano_batch.settings import Selection
from pano_batch.sphere.geometry import wrap_deg
from pano_batch.sphere.views import Region


def find_regions(picture: Picture, density: Map, settings: Selection, *, covered: Array | None = None) -> list[Region]:
    """The most salient first. `covered` is a bool map of where a partial panorama has a picture."""
    method = paper_views if settings.method == "paper" else framed_views
    views, saliency = method(picture, density, covered, settings)
    order = np.argsort(-saliency, kind="stable")
    return [
        Region(
            yaw_deg=wrap_deg(yaw),
            pitch_deg=pitch,
            hfov_deg=min(hfov, settings.max_fov_deg),  # a tangent and back may add a last digit
            vfov_deg=min(vfov, settings.max_fov_deg),
            saliency=share,
        )
        for (yaw, pitch, hfov, vfov), share in zip(views[order].tolist(), saliency[order].tolist(), strict=True)
    ]


@cache
def load_kernels() -> None:
    """The first process on a node compiles them; any that come meanwhile wait, then read its cache."""
    with Path(__file__).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            fcntl.flock(lock, fcntl.LOCK_SH)
        except OSError:
            pass  # a network disk may refuse the lock, which only saves time
        blotches = np.random.default_rng(0).integers(256, size=(12, 24, 3), dtype=np.uint8)
        find_regions(blotches, blotches[..., 0].astype(np.float32), Selection())
