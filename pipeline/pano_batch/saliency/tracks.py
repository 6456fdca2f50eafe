"""Reading viewers' head or eye tracks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pano_batch.arrays import Array
from pano_batch.delimited import Row, plain_name, read_table
from pano_batch.errors import UsageError
from pano_batch.sphere.geometry import angles_between_deg, to_angles_deg, to_directions

TICK_S = 0.1  # tracks are resampled to this, so that every tracker weighs the same and jitter isn't taken for speed
SCANPATH_VIEWERS, SCANPATH_STEPS, SCANPATH_STEP_S = 32, 20, 1.0  # of the tracks that a model predicts

_LONGEST_GAP_S = 1.0
_BLINK = {"", "nan", "na"}  # what trackers write for both angles when they lose the eye
_VIEWER_WORDS = ("viewer", "participant", "observer", "user", "subject")  # the first that a file has names its viewers
_TRIAL_WORDS = ("trial", "session", "repetition")
_ENDINGS = ("", "_id", "id", "_name", "_number", "_no")
# Even an eye rests for most of the time. A track that leaps so far at so many of its samples is several, interleaved.
_LEAP_DEG, _MOST_LEAPING_SHARE = 10, 0.4


@dataclass(frozen=True)
class Stretch:
    """An unbroken part of one trial, at every tick."""

    times_s: Array  # since the trial began
    directions: Array  # (count, 3)


type Trial = list[Stretch]  # one viewer's one look at a panorama


def direction_of(row: Row) -> tuple[float, float]:
    yaw_deg, pitch_deg = row.number("yaw_deg"), row.number("pitch_deg")
    if abs(pitch_deg) > 90:
        raise row.error(f"pitch_deg is {pitch_deg:g}; it runs from -90 (down) to 90 (up)")
    return yaw_deg, pitch_deg


def refuse_radians(angles: Array, *, place: Path) -> None:
    """Takes (count, 2) yaws and pitches."""
    if angles.any() and np.all(np.abs(angles).round(2) <= np.round([2 * np.pi, np.pi / 2], 2)):
        raise UsageError(
            f"{place}: no yaw_deg is beyond ±6.28 and no pitch_deg beyond ±1.57, so they seem to be radians or "
            "shares of the picture; give degrees"
        )


def _split_at_restarts(samples: Array) -> list[Array]:
    """Where one name has several trials, its clock starts again. Rows that are merely out of order are one trial."""
    times_s = samples[:, 0]
    falls = np.flatnonzero(np.diff(times_s) < -_LONGEST_GAP_S) + 1
    are_restarts = np.all(times_s[falls] < times_s.min() + _LONGEST_GAP_S)
    trials = np.split(samples, falls) if are_restarts else [samples]
    return [trial[np.argsort(trial[:, 0], kind="stable")] for trial in trials]


def _is_interleaved(times_s: Array, directions: Array) -> bool:
    leaps = (angles_between_deg(directions[1:], directions[:-1]) > _LEAP_DEG) & (np.diff(times_s) < 1.5 * TICK_S)
    return bool(leaps.sum() > _MOST_LEAPING_SHARE * len(times_s))


def _stretches(times_s: Array, directions: Array) -> Iterator[Stretch]:
    for run in np.split(np.arange(len(times_s)), np.flatnonzero(np.diff(times_s) > _LONGEST_GAP_S) + 1):
        ticks_s = np.arange(times_s[run[0]], times_s[run[-1]] + 1e-9, TICK_S)
        path = np.stack([np.interp(ticks_s, times_s[run], axis) for axis in directions[run].T], axis=1)
        yield Stretch(ticks_s, path / np.maximum(np.linalg.norm(path, axis=1, keepdims=True), 1e-12))


def _columns_for(words: Sequence[str], row: Row) -> list[str]:
    present = set(map(plain_name, row.headings))
    return [word + ending for word in words for ending in _ENDINGS if word + ending in present]


def _samples_by_name(rows: Sequence[Row]) -> list[Array]:
    """Each is (count, 3): time, yaw and pitch."""
    samples, columns = defaultdict(list), _columns_for(_VIEWER_WORDS, rows[0])[:1] + _columns_for(_TRIAL_WORDS, rows[0])
    name: dict[str, str] = {}
    for row in rows:
        # A name may stand only in the first of its rows, as a spreadsheet's merged cell does.
        name |= {column: label for column in columns if (label := row.label(column))}
        if not {row.cells.get(angle, "").lower() for angle in ("yaw_deg", "pitch_deg")} <= _BLINK:
            samples[tuple(map(name.get, columns))].append((row.number("time_s"), *direction_of(row)))
    return list(map(np.array, samples.values()))


def read_trials(path: Path) -> list[Trial]:
    rows = read_table(path, ("time_s", "yaw_deg", "pitch_deg"))
    recorded = [trial for samples in _samples_by_name(rows) for trial in _split_at_restarts(samples)]
    if not recorded:
        raise UsageError(f"{path}: no row has a yaw_deg and a pitch_deg")
    refuse_radians(np.concatenate(recorded)[:, 1:], place=path)
    trials = []
    for samples in recorded:
        times_s, directions = samples[:, 0] - samples[0, 0], to_directions(samples[:, 1], samples[:, 2])
        if _is_interleaved(times_s, directions):
            raise UsageError(
                f"{path}: the rows of several viewers or trials seem to be mixed; name the columns that tell them "
                f"apart `viewer` and `trial`. Its columns are {', '.join(rows[0].headings)}"
            )
        trials.append(list(_stretches(times_s, directions)))
    return trials


def tracks_csv(paths: Array) -> bytes:
    """(viewers, steps, 3) directions, in the form that `read_trials` takes."""
    yaws_deg, pitches_deg = to_angles_deg(paths)
    lines = (
        f"{viewer + 1},{step * SCANPATH_STEP_S:g},{yaw_deg:.2f},{pitches_deg[viewer, step]:.2f}\n"
        for (viewer, step), yaw_deg in np.ndenumerate(yaws_deg)
    )
    return f"viewer,time_s,yaw_deg,pitch_deg\n{''.join(lines)}".encode()
