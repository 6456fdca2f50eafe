"""From viewers' tracks to fixations, and from those to a saliency map."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pano_batch.arrays import Array, Map
from pano_batch.errors import UsageError
from pano_batch.saliency.settings import Dwelling
from pano_batch.saliency.tracks import TICK_S, Trial
from pano_batch.sphere.geometry import angles_between_deg, solid_angles, to_angles_deg
from pano_batch.sphere.smoothing import blur


def _slow(path: Array, settings: Dwelling) -> Array:
    """As Upenik et al. Takes and gives (ticks, 3) directions."""
    return np.asarray(path[1:][angles_between_deg(path[1:], path[:-1]) / TICK_S <= settings.max_speed_deg_s])


def _staying(path: Array, *, least_s: float, radius_deg: float) -> Array:
    """After De Abreu et al.: the ticks of each spell that stays near the place where it began."""
    ticks, is_kept = max(int(np.ceil(least_s / TICK_S - 1e-6)), 1), np.zeros(len(path), bool)
    for start in range(len(path) - ticks):
        spell = slice(start, start + ticks + 1)
        is_kept[spell] |= angles_between_deg(path[spell], path[start]).max() <= radius_deg
    return np.asarray(path[is_kept])


def find_fixations(trials: Sequence[Trial], settings: Dwelling, *, place: Path) -> tuple[Array, Array]:
    """The yaws and pitches at which the viewers dwelt, one for each tick."""
    paths = [part.directions[part.times_s > settings.skip_s - 1e-6] for trial in trials for part in trial]
    if settings.least_s is None:
        kept = [_slow(path, settings) for path in paths]
        rule, options = f"is slower than {settings.max_speed_deg_s:g}°/s", "--max-speed"
    else:
        kept = [_staying(path, least_s=settings.least_s, radius_deg=settings.radius_deg) for path in paths]
        rule, options = f"stays within {settings.radius_deg:g}° for {settings.least_s:g} s", "--dwell, --radius"
    if not any(map(len, kept)):
        raise UsageError(
            f"{place}: no viewer {rule} after the first {settings.skip_s:g} s; "
            f"check that time_s is in seconds, or change {options} or --skip"
        )
    return to_angles_deg(np.concatenate(kept))


def fixated_pixels(yaws_deg: Array, pitches_deg: Array, *, height: int, width: int) -> tuple[Array, Array]:
    rows = np.minimum(((90 - pitches_deg) * (height / 180)).astype(int), height - 1)
    return rows, np.floor((yaws_deg + 180) * (width / 360)).astype(int) % width


def fixation_map(yaws_deg: Array, pitches_deg: Array, *, sigma_deg: float, width: int = 256) -> Map:
    counts = np.zeros((width // 2, width))
    np.add.at(counts, fixated_pixels(yaws_deg, pitches_deg, height=width // 2, width=width), 1)
    density = blur(counts / solid_angles(*counts.shape), sigma_deg).clip(min=0)
    return np.asarray(density / density.max())


def fixations_csv(yaws_deg: Array, pitches_deg: Array) -> bytes:
    lines = (f"{yaw:.2f},{pitch:.2f}\n" for yaw, pitch in zip(yaws_deg, pitches_deg, strict=True))
    return f"yaw_deg,pitch_deg\n{''.join(lines)}".encode()
