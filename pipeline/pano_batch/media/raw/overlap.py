"""Fitting two fisheyes to each other, by the ring of the world that both see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.media.raw.fisheyes import Disc, Fisheyes, ring

SIDE_PX = 512  # of each half, as it is worked on

_RIM = 0.975  # of a disc's radius
_GRAIN_PX, _DETAIL_PX, _CONTRAST_PX = 1.0, 5, 10  # the sizes of what is noise, of what is matched, and of its strength
_NOISE_LEVELS = 0.5

# The search takes both lenses for this wide, and tries every way to lay their outer rings on each other.
_NOMINAL_FOV_DEG, _STEP_DEG = 200, 0.5
_RING_DEG = np.arange(70, _RIM * _NOMINAL_FOV_DEG / 2, _STEP_DEG)
_FOVS_DEG = (186, 225)
_COLUMNS, _PATCHES = 720, 24
_MOST_STEPS = 8  # of roll, and of tilt each way: 4°
_OTHER_FOV_STEPS = 5

_FINE_OFFSETS_DEG = np.arange(-6, 7)  # from the seam
_ROUNDS = 6
_OUTLIER = 0.7  # a difference of details that counts half: near things lie apart in the two lenses
# For the field of view, the three turns, each disc's centre and the discs' shape: the step by which slopes are found,
# and how firmly the value is held where it was. The edges of the discs have already said much of the last five.
_NUDGES = np.array([0.2, *[0.003] * 3, *[0.001] * 4, 0.002])
_FIRMNESS = np.array([0.02, *[0.02] * 3, *[3] * 4, 3])

# The least agreement and lead, either way. Lenses that don't overlap have reached (0.48, 1.1) and (0.31, 1.7), and a
# real pair on a car has only (0.27, 2).
_SOUND_FITS = [(0.45, 1.5), (0.2, 1.8)]
_PASSING_SHARE = 0.25  # of the detail; the few specks by which still frames differ may match by chance

# For each frame, each lens's details. NaN is where a lens shows nothing.
type Details = Sequence[Sequence[Array]]


@dataclass(frozen=True)
class Fit:
    fisheyes: Fisheyes
    agreement: float  # the correlation of the lenses' details, where both have any
    lead: float  # how many times as well they match as at any other quarter turn or field of view

    @property
    def is_sound(self) -> bool:
        return any(self.agreement > agreement and self.lead > lead for agreement, lead in _SOUND_FITS)


@dataclass(frozen=True)
class _Match:
    score: float
    score_at_other_fovs: float  # lines that cross the rim match at any, even if the lenses don't overlap
    fisheyes: Fisheyes


def _details(half: Array, disc: Disc) -> Array:
    """Over their own strength, so that neither exposure nor a dark rim counts."""
    shares = (np.arange(SIDE_PX, dtype=np.float32) + 0.5) / SIDE_PX
    is_seen = np.hypot((shares - disc.x) / disc.radius_x, (shares[:, None] - disc.y) / disc.radius_y) < _RIM
    seen = is_seen.astype(np.float32)

    def nearby(values: Array, sigma_px: float) -> Array:
        total, weight = (cv2.GaussianBlur(one, (0, 0), sigma_px) for one in (values * seen, seen))
        return np.asarray(total / (weight + 1e-6))

    detail = nearby(half, _GRAIN_PX) - nearby(half, _DETAIL_PX)
    return np.where(is_seen, detail / (nearby(np.abs(detail), _CONTRAST_PX) + _NOISE_LEVELS), np.nan)


def _strips(fisheyes: Fisheyes, details: Details, lens: int, directions: Array) -> Array:
    """(frames, rows, columns) of one lens, less what runs all round, as its rim does."""
    across, down, _ = fisheyes.in_half(lens, directions)
    x, y = across * SIDE_PX - 0.5, down * SIDE_PX - 0.5
    strips = np.stack([cv2.remap(pair[lens], x, y, cv2.INTER_LINEAR, borderValue=np.nan) for pair in details])
    is_seen = np.isfinite(strips)
    return np.asarray(strips - np.nansum(strips, 2, keepdims=True) / (is_seen.sum(2, keepdims=True) + 1e-6), np.float32)


def _matches(front: Array, back: Array, rolls: Array) -> Array:
    """(rolls, patches, sums): how well each patch matches, by the sum of the two rows that show one direction."""
    rows = front.shape[1]
    sums = (np.arange(rows)[:, None] + np.arange(rows)).reshape(-1, 1) == np.arange(2 * rows - 1)
    by_sum = (sums / np.sqrt(sums.sum(axis=0))).astype(np.float32)  # so that chance gives as much for each

    def patches(strips: Array) -> Array:
        return strips.reshape(len(strips), rows, _PATCHES, -1).transpose(2, 1, 0, 3).reshape(_PATCHES, rows, -1)

    ours = patches(front)
    products = [ours @ patches(np.roll(back, -roll, axis=2)).transpose(0, 2, 1) for roll in rolls]
    return np.asarray(np.reshape(products, (len(rolls), _PATCHES, -1)) @ by_sum)


def _search_turn(front: Array, back: Array, start: Fisheyes, quarter_turns: int) -> _Match:
    """A tilt between the lenses widens the overlap on one side, and narrows it on the other."""
    steps = np.arange(-_MOST_STEPS, _MOST_STEPS + 1)
    rolls = steps + quarter_turns * _COLUMNS // 4
    matches = _matches(front, back, rolls)
    fovs_deg = 180 * _NOMINAL_FOV_DEG / (2 * _RING_DEG[0] + _STEP_DEG * np.arange(matches.shape[2]))
    (sums,) = np.nonzero((fovs_deg > _FOVS_DEG[0]) & (fovs_deg < _FOVS_DEG[1]))
    turns = (np.arange(_PATCHES) + 0.5) * (2 * np.pi / _PATCHES)
    tilts = np.rint(steps[:, None, None] * np.cos(turns) + steps[:, None] * np.sin(turns)).astype(int)
    places = (sums[:, None, None, None] + tilts).clip(0, matches.shape[2] - 1)
    scores = matches[:, np.arange(_PATCHES), places].sum(axis=-1)
    roll, total, sideways, upwards = np.unravel_index(scores.argmax(), scores.shape)
    tilt_rad = np.radians(_STEP_DEG * np.array([-steps[upwards], steps[sideways], 0]))
    rolled = cv2.Rodrigues(np.radians([0, 0, -rolls[roll] * 360 / _COLUMNS]))[0]
    found = replace(start, fov_deg=float(fovs_deg[sums[total]]))
    others = scores[roll, np.abs(sums - sums[total]) > _OTHER_FOV_STEPS, sideways, upwards]
    return _Match(float(scores.max()), float(others.max()), replace(found, turn_rad=_turned(rolled, tilt_rad)))


def _turned(matrix: Array, by_rad: Array) -> tuple[float, float, float]:
    x, y, z = cv2.Rodrigues(cv2.Rodrigues(by_rad)[0] @ matrix)[0].ravel().tolist()
    return x, y, z


def _adjusted(fisheyes: Fisheyes, changes: Array) -> Fisheyes:
    fov_deg, _, _, _, *shifts, stretch = changes.tolist()
    front, back = (
        Disc(disc.x + x, disc.y + y, disc.radius_x, disc.radius_y * (1 + stretch))
        for disc, x, y in zip(fisheyes.discs, shifts[::2], shifts[1::2], strict=True)
    )
    turn_rad = _turned(cv2.Rodrigues(np.array(fisheyes.turn_rad))[0], changes[1:4])
    return replace(fisheyes, discs=(front, back), fov_deg=fisheyes.fov_deg + fov_deg, turn_rad=turn_rad)


def _refined(start: Fisheyes, details: Details) -> tuple[Fisheyes, float]:
    """By Gauss-Newton, in units of nudges. Also the agreement."""
    directions, nudges = ring(90 + _FINE_OFFSETS_DEG, _COLUMNS // 2), np.zeros(len(_NUDGES))

    def views(nudges: Array) -> list[Array]:
        return [_strips(_adjusted(start, nudges * _NUDGES), details, lens, directions).ravel() for lens in (0, 1)]

    def errors_at(nudges: Array) -> Array:
        return np.asarray(np.subtract(*views(nudges)))

    for _ in range(_ROUNDS):
        errors = errors_at(nudges)
        slopes = np.array([errors_at(nudges + step) - errors_at(nudges - step) for step in np.eye(len(nudges)) / 2])
        is_shared = np.isfinite(slopes + errors).all(axis=0)
        errors, slopes = errors[is_shared], slopes[:, is_shared]
        weighted = slopes / (1 + (errors / _OUTLIER) ** 2) / len(details)
        nudges -= np.linalg.solve(weighted @ slopes.T + np.diag(_FIRMNESS), weighted @ errors + _FIRMNESS * nudges)
    front, back = views(nudges)
    front, back = (one[np.isfinite(front + back)] for one in (front, back))
    return _adjusted(start, nudges * _NUDGES), float(front @ back / np.sqrt((front @ front) * (back @ back) + 1e-9))


def _fit(details: Details, discs: tuple[Disc, Disc]) -> Fit:
    start = Fisheyes(discs=discs, fov_deg=_NOMINAL_FOV_DEG)
    front, back = (
        np.nan_to_num(_strips(start, details, lens, ring(angles_deg, _COLUMNS)))
        for lens, angles_deg in enumerate((_RING_DEG, 180 - _RING_DEG))
    )
    *_, second, best = sorted((_search_turn(front, back, start, turns) for turns in range(4)), key=attrgetter("score"))
    return Fit(*_refined(best.fisheyes, details), lead=best.score / max(second.score, best.score_at_other_fovs, 1e-6))


def fit_overlap(greys: Sequence[Sequence[Array]], discs: tuple[Disc, Disc]) -> Fit:
    """Takes the halves of a few frames, as float32 squares of `SIDE_PX`."""
    details = np.array([[_details(half, disc) for half, disc in zip(pair, discs, strict=True)] for pair in greys])
    fit = _fit(list(details), discs)
    # What travels with the camera is too near to match. Without what every frame shows, the scenery is left.
    passing = details - details.mean(axis=0)
    has_travelled = np.nanmean(passing**2) > _PASSING_SHARE * np.nanmean(details**2)
    return _fit(list(passing), discs) if has_travelled and not fit.is_sound else fit
