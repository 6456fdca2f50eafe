"""Getting the kernels ready. They are compiled once on a node, in two halves that two processes can share."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from filelock import lock_descriptor, unlock_descriptor

from pano_batch.arrays import Picture
from pano_batch.regions import footprints
from pano_batch.regions.find import composer_of
from pano_batch.regions.nudging import nudge
from pano_batch.regions.observation import Observation
from pano_batch.regions.search import selective_search
from pano_batch.regions.selection import select_exactly
from pano_batch.saliency.contents import NO_CONTENTS
from pano_batch.settings import Selection

_LOCKS = Path(__file__).with_name("locks")  # empty files, which can be locked without the right to write


def _blotches() -> Picture:
    return np.random.default_rng(0).integers(256, size=(12, 24, 3), dtype=np.uint8)


def _search() -> None:
    selective_search(_blotches(), max_fov_deg=90, min_size_px=4)


def _framing() -> None:
    frame = Observation(_blotches(), _blotches()[..., 0].astype(np.float32), NO_CONTENTS)
    composer = composer_of(frame, Selection())
    views = np.array([(yaw_deg, 0, 50, 50) for yaw_deg in (0, 90, 180)], float)
    footprints.sums_inside(views, composer.stakes.gains[None])
    select_exactly(np.array([0.3, 0.2, 0.1]), footprints.overlaps(views).astype(float), count=2, balance=0.5)
    nudge(views[:2], views, composer)


def _run_if_first(name: str, half: Callable[[], None]) -> bool:
    with (_LOCKS / name).open() as file:
        with suppress(OSError):  # a network disk may refuse the lock, which only saves time
            if not lock_descriptor(file.fileno(), blocking=False):
                return False
        half()
        return True


@cache
def load_kernels() -> None:
    """A process does the halves that no other is doing. Then it waits for the rest, and reads them from the cache."""
    halves = {"search": _search, "framing": _framing}
    for name in [name for name, half in halves.items() if not _run_if_first(name, half)]:
        with (_LOCKS / name).open() as file:
            lock_descriptor(file.fileno())
            unlock_descriptor(file.fileno())
        halves[name]()
