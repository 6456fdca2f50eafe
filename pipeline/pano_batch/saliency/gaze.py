"""From viewers' head or eye tracks to a saliency map."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from pano_batch.arrays import Array, Map
from pano_batch.delimited import Row, read_table
from pano_batch.errors import UsageError
from pano_batch.saliency.settings import Dwelling
from pano_batch.sphere.geometry import solid_angles, to_angles_deg, to_directions
from pano_batch.sphere.smoothing import blur

_TICK_S = 0.1  # tracks are resampled to this, so that every tracker weighs the same and jitter isn't taken for speed
_LONGEST_GAP_S = 1.0
_BLINK = {"", "nan", "na"}  # what trackers write for both angles when they lose the eye


def direction_of(row: Row) -> tuple[float, float]:
    yaw_deg, pitch_deg = row.number("yaw_deg"), row.number("pitch_deg")
    if abs(pitch_deg) > 90:
        raise row.error(f"pitch_deg is {pitch_deg:g}; it runs from -90 (down) to 90 (up)")
    return yaw_deg, pitch_deg


def _dwelling_directions(samples: Array, settings: Dwelling) -> Array:
    """One viewer's (count, 3) rows of time, yaw and pitch to the directions of the ticks at which they were slow."""
    samples = samples[np.argsort(samples[:, 0], kind="stable")]
    times_s, directions = samples[:, 0] - samples[0, 0], to_directions(samples[:, 1], samples[:, 2])
    kept = []
    for run in np.split(np.arange(len(times_s)), np.flatnonzero(np.diff(times_s) > _LONGEST_GAP_S) + 1):
        ticks_s = np.arange(max(times_s[run[0]], settings.skip_s), times_s[run[-1]] + 1e-9, _TICK_S)
        path = np.stack([np.interp(ticks_s, times_s[run], axis) for axis in directions[run].T], axis=1)
        path /= np.maximum(np.linalg.norm(path, axis=1, keepdims=True), 1e-12)
        speeds_deg_s = np.degrees(np.arccos(np.sum(path[1:] * path[:-1], axis=1).clip(-1, 1))) / _TICK_S
        kept.append(path[1:][speeds_deg_s <= settings.max_speed_deg_s])
    return np.concatenate(kept)


def read_fixations(path: Path, settings: Dwelling) -> tuple[Array, Array]:
    """The yaws and pitches at which a track's viewers dwelt."""
    viewers = defaultdict(list)
    for row in read_table(path, ("time_s", "yaw_deg", "pitch_deg")):
        if not {row.cells.get(angle, "").lower() for angle in ("yaw_deg", "pitch_deg")} <= _BLINK:
            viewers[row.cells.get("viewer")].append((row.number("time_s"), *direction_of(row)))
    if None in viewers and np.any(np.diff(np.array(viewers[None])[:, 0]) < 0):
        raise UsageError(f"{path}: time_s runs backwards; if the file holds several viewers, add a `viewer` column")
    directions = [_dwelling_directions(np.array(samples), settings) for samples in viewers.values()]
    if not any(map(len, directions)):
        raise UsageError(
            f"{path}: no viewer is slower than {settings.max_speed_deg_s:g}°/s after the first {settings.skip_s:g} s; "
            "check that time_s is in seconds, or change --max-speed or --skip"
        )
    return to_angles_deg(np.concatenate(directions))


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
