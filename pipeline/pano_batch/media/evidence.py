"""What the borders and halves of a few frames say about their layout. Measures take (frames, height, width) grey."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.media.cubes import Cube, face_axes
from pano_batch.pictures import resize

_WIDTH, _HEIGHT = 768, 528  # divisible into eyes, and those into a row or a column of faces
_NOISE = 0.4  # grey levels that compression alone can account for
_FULL_SLOPE = 2  # grey levels over two pixels; a steeper one counts no more, so one horizon can't outvote all else
_NEAR_LINE = 2  # lines inward: a border is compared with its partner, and with this line of its own
_LEAST_SELF_AGREEMENT = 0.4  # where lines agree less with their own neighbours, a match with a partner is chance
_TINY = 1e-6
_POLE_SAMPLES = 96  # round a row: coarse enough that grain averages out
_BUSY_ROWS_QUANTILE = 0.75  # half of a picture may be sky

# The slant of lines is measured in a strip along each edge of a cube. It is narrow, since in EAC they curve.
_KINK_DEPTH_PX, _KINK_SPAN_PX, _KINK_BLUR_PX = 10, 3, 0.7
_KINK_TOLERANCE = 0.25  # of a slant; the two kinds of cube differ by 0.2 at most
_LEAST_KINK_WEIGHT = 10  # pixels of clear lines; with fewer, the measure tends to 0

# Likeness is measured on small copies of the halves, in patches, each of which may shift sideways for parallax.
_EYE_WIDTH, _EYE_HEIGHT, _PATCH_PX = 192, 96, 16
_MOST_PARALLAX_PX = 6  # 11° of a sphere, as of a thing within a third of a metre
_LEAST_EYE_DETAIL = 10  # pixels; with fewer, likeness tends to 0
_LEAST_TEXTURE = 0.1  # a patch's mean detail; a gradient or a flat tone has none
_TONE_WIDTH = 16
_TONE_STRICTNESS = 4  # two eyes agree in tone to about 0.95, and the halves of a symmetric room to about 0.8

# A lens is judged on a small square, from -1 to 1 each way.
_LENS_PX = 64
_CORNER_FROM = 0.84  # both ways: outside the circle of any lens
_RIM_AT, _RIM_HALF_WIDTH, _RIM_HALF_LENGTH = 0.88, 0.05, 0.28  # four patches, just inside the circle
_DARKEST_QUANTILE, _BLACK_CORNER = 0.75, 24  # grey levels; flare lifts a real camera's corners this far
_UNLIT_RIMS = 2  # of the eight, which may face something black
_RIM_OVER_CORNER, _RIM_MARGIN = 1.5, 2  # a ratio, and grey levels


def reduced(greys: Iterable[Array]) -> Array:
    """Frames as the measures take them."""
    return np.stack([resize(grey, width=_WIDTH, height=_HEIGHT) for grey in greys]).astype(np.float32)


@dataclass(frozen=True)
class Join:
    """How well borders that a layout would join continue each other."""

    match: float  # 1 if their detail agrees as well as that of neighbouring lines; 0 if not at all
    detail: float  # how many pixels of those borders have detail to judge by
    gap: float  # their mean difference, over that of lines near by


def _detail(lines: Array) -> Array:
    """Slopes along each line, from -1 to 1."""
    smooth = cv2.GaussianBlur(lines, (7, 1), 1.0)
    slopes = smooth[:, 2:] - smooth[:, :-2]
    return np.asarray(np.tanh((slopes - np.clip(slopes, -_NOISE, _NOISE)) / _FULL_SLOPE))


def _agreement(first: Array, second: Array) -> float:
    return float(2 * np.sum(first * second) / (np.sum(first**2 + second**2) + _TINY))


def _join(first: Array, second: Array) -> Join:
    """Each border is (lines, depth, length), its outermost line first."""
    ours, theirs = _detail(first[:, 0]), _detail(second[:, 0])
    within = (_agreement(ours, _detail(first[:, _NEAR_LINE])) + _agreement(theirs, _detail(second[:, _NEAR_LINE]))) / 2
    steps = sum(np.abs(border[:, 0] - border[:, _NEAR_LINE]).mean() for border in (first, second)) / 2
    gap = (np.abs(first[:, 0] - second[:, 0]).mean() + _NOISE) / (steps + _NOISE)
    detail = np.sum(ours**2 + theirs**2, axis=1).mean() / 2
    return Join(_agreement(ours, theirs) / max(within, _LEAST_SELF_AGREEMENT), float(detail), float(gap))


def seam(eyes: Array) -> Join:
    """Of the left and right borders. Some stitchers leave a dark line there, so it also looks just inside."""
    columns, depth = eyes.transpose(0, 2, 1), _NEAR_LINE + 1
    outer, inner = (_join(columns[:, skip:][:, :depth], columns[:, ::-1][:, skip:][:, :depth]) for skip in (0, 1))
    return outer if outer.match >= inner.match else inner


@cache
def _cube_edges(cube: Cube) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """Pairs of (face, quarter turns that bring the border to the top)."""
    borders = {
        (face, turns): centre + outward
        for face, (centre, right, up) in enumerate(face_axes(cube))
        for turns, outward in enumerate((up, right, -up, -right))
    }
    return [(one, other) for one, other in combinations(borders, 2) if np.array_equal(borders[one], borders[other])]


def cube_faces(eyes: Array, cube: Cube) -> Array:
    """(6, frames, side, side)."""
    side = min(eyes.shape[1] // cube.rows, eyes.shape[2] // cube.columns)
    size = {"width": cube.columns * side, "height": cube.rows * side}
    square = np.stack([resize(np.ascontiguousarray(eye), **size) for eye in eyes])
    return np.stack([face for row in np.split(square, cube.rows, 1) for face in np.split(row, cube.columns, 2)])


def cube_edges(faces: Array, cube: Cube) -> tuple[Join, list[Join]]:
    """Of all its edges together, and of each; without those whose faces follow each other in the frame anyway."""
    apart = [(one, other) for one, other in _cube_edges(cube) if (other[0] - one[0], one[1], other[1]) != (1, 1, 3)]
    ours, theirs = (
        [np.rot90(faces[face], turns, axes=(1, 2))[:, : _NEAR_LINE + 1] for face, turns in borders]
        for borders in zip(*apart, strict=True)
    )
    theirs = [border[..., ::-1] for border in theirs]
    whole = _join(np.concatenate(ours), np.concatenate(theirs))
    return Join(whole.match, whole.detail * len(ours), whole.gap), list(map(_join, ours, theirs, strict=True))


def _slants(border: Array) -> tuple[Array, Array]:
    """At each place along a border, how far the lines there run sideways for each step inward; and how sure that is."""
    strip = cv2.GaussianBlur(np.ascontiguousarray(border[1 : _KINK_DEPTH_PX + 3]), (0, 0), _KINK_BLUR_PX)
    inward, along = (slopes[1:-1] for slopes in np.gradient(strip))
    products = (along * along - inward * inward, 2 * along * inward, along * along + inward * inward)
    cosine, sine, energy = (cv2.GaussianBlur(one.mean(axis=0)[None], (0, 0), _KINK_SPAN_PX)[0] for one in products)
    slant = -np.tan(np.arctan2(sine, cosine) / 2)
    return slant, (np.hypot(cosine, sine) / (energy + _NOISE)) ** 2 / (1 + slant**2)


def kinks(faces: Array, cube: Cube) -> float:
    """Positive if lines bend at the cube's edges as in EAC, and negative if as in a plain cube; about ±1 if clear.

    At t from -1 to 1 along an edge, any straight line's slant changes by t in a plain cube, and by sin(tπ/2) in EAC.
    """
    place, votes, weight = np.linspace(-1, 1, faces.shape[-1]), 0.0, 0.0
    for frame, ((face, turns), (other, other_turns)) in product(range(faces.shape[1]), _cube_edges(cube)):
        ours, our_weights = _slants(np.rot90(faces[face, frame], turns))
        theirs, their_weights = _slants(np.rot90(faces[other, frame], other_turns)[:, ::-1])
        eac, plain = (
            np.exp(-(((ours + theirs + kink) / _KINK_TOLERANCE) ** 2) / 2)
            for kink in (np.sin(place * np.pi / 2), place)
        )
        votes += np.sum(our_weights * their_weights * (eac - plain)) / faces.shape[1]
        weight += np.sum(our_weights * their_weights) / faces.shape[1]
    return float(votes / np.sqrt(weight + _LEAST_KINK_WEIGHT))


def pole_spread(eyes: Array) -> float:
    """Small where the top and bottom rows are each one point: their detail, over that of the picture at large."""
    rows = np.stack([resize(np.ascontiguousarray(eye), width=_POLE_SAMPLES, height=eye.shape[0]) for eye in eyes])
    detail = np.abs(np.diff(rows, axis=2)).mean(axis=(0, 2))
    return float(max(detail[0], detail[-1]) / (np.quantile(detail, _BUSY_ROWS_QUANTILE) + _NOISE))


def likeness(first: Array, second: Array) -> float:
    """Of two halves of the frames, as a pair of eyes: 1 if identical."""
    small = np.array(
        [
            [resize(np.ascontiguousarray(half), width=_EYE_WIDTH, height=_EYE_HEIGHT) for half in halves]
            for halves in (first, second)
        ]
    )
    ours, theirs = (_detail(np.concatenate(halves)) for halves in small)
    start, across = _MOST_PARALLAX_PX + 1, _EYE_WIDTH // _PATCH_PX - 1

    def patches(slopes: Array, shift: int = 0) -> Array:
        return slopes[:, start + shift :][:, : across * _PATCH_PX].reshape(-1, _PATCH_PX, across, _PATCH_PX)

    shifts = range(-_MOST_PARALLAX_PX, _MOST_PARALLAX_PX + 1)
    best = np.max([np.einsum("aybx,aybx->ab", patches(ours), patches(theirs, shift)) for shift in shifts], axis=0)
    of_detail = 2 * best.sum() / (patches(ours**2 + theirs**2).sum() + _LEAST_EYE_DETAIL)
    # A symmetric room has the same edges in both halves, but only two eyes see the same tones too.
    tones = np.array([[resize(half, width=_TONE_WIDTH) for half in halves] for halves in small])
    tones -= tones.mean(axis=3, keepdims=True)
    return float(min(of_detail, 1 - _TONE_STRICTNESS * (1 - _agreement(tones[0], tones[1]))))


def textured_share(frames: Array) -> float:
    """Of the frames' patches, those that have any detail."""
    slopes = np.abs(_detail(np.concatenate([resize(frame, width=_EYE_WIDTH, height=_EYE_HEIGHT) for frame in frames])))
    return float(np.mean(resize(slopes, width=_TONE_WIDTH, height=len(slopes) // _PATCH_PX * 2) > _LEAST_TEXTURE))


def _lenses(frames: Array) -> tuple[Array, float]:
    """Each half of the frames at its brightest; and how light their corners are."""
    pair = resize(frames.max(axis=0), width=2 * _LENS_PX, height=_LENS_PX)
    lenses, from_middle = pair.reshape(_LENS_PX, 2, _LENS_PX).transpose(1, 0, 2), np.abs(np.linspace(-1, 1, _LENS_PX))
    corners = lenses[:, np.minimum(from_middle, from_middle[:, None]) > _CORNER_FROM]
    return lenses, float(np.quantile(corners, _DARKEST_QUANTILE))


def has_black_corners(frames: Array) -> bool:
    """In both halves, as two lenses would have."""
    return _lenses(frames)[1] < _BLACK_CORNER


def has_two_discs(frames: Array) -> bool:
    """Two lit circles side by side with black corners: a camera's raw lenses."""
    lenses, dark = _lenses(frames)
    down, across = np.meshgrid(*[np.linspace(-1, 1, _LENS_PX)] * 2, indexing="ij")
    rims = [
        (np.abs(out - _RIM_AT) < _RIM_HALF_WIDTH) & (np.abs(along) < _RIM_HALF_LENGTH)
        for out, along in ((down, across), (-down, across), (across, down), (-across, down))
    ]
    lit = np.sort([lenses[:, rim].mean(axis=1) for rim in rims], axis=None)
    return bool(dark < _BLACK_CORNER and lit[_UNLIT_RIMS] > _RIM_OVER_CORNER * dark + _RIM_MARGIN)
