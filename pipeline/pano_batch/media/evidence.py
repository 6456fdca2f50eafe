"""What the pixels of a few frames say about their layout. Each measure takes (frames, height, width) float32 grey."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.media.layout import CUBE_FACES
from pano_batch.pictures import resize

_WIDTH, _HEIGHT = 768, 512  # divisible into eyes, and those into faces
_NOISE = 0.4  # grey levels that compression alone can account for


def to_grey(pictures: Iterable[Picture]) -> Array:
    greys = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures)
    return np.stack([resize(grey, width=_WIDTH, height=_HEIGHT) for grey in greys]).astype(np.float32)


@dataclass(frozen=True)
class Join:
    """How well borders that a layout would join continue each other."""

    match: float  # 1 if their detail agrees as well as that of neighbouring lines; 0 if not at all
    detail: float  # how many pixels of those borders have detail to judge by
    gap: float  # their mean difference, over that of lines near by


def _detail(lines: Array) -> Array:
    """Slopes along each line, limited so that one strong horizon counts no more than any other detail."""
    smooth = cv2.GaussianBlur(lines, (7, 1), 1.0)
    slopes = smooth[:, 2:] - smooth[:, :-2]
    return np.asarray(np.tanh(np.sign(slopes) * np.maximum(np.abs(slopes) - _NOISE, 0) / 2))


def _agreement(first: Array, second: Array) -> float:
    return float(2 * np.sum(first * second) / (np.sum(first**2 + second**2) + 1e-6))


def _join(first: Array, second: Array) -> Join:
    """Each border is (lines, depth, length), its outermost line first."""
    ours, theirs = _detail(first[:, 0]), _detail(second[:, 0])
    within = (_agreement(ours, _detail(first[:, 2])) + _agreement(theirs, _detail(second[:, 2]))) / 2
    steps = np.abs(first[:, 0] - first[:, 2]).mean() + np.abs(second[:, 0] - second[:, 2]).mean()
    gap = (np.abs(first[:, 0] - second[:, 0]).mean() + _NOISE) / (steps / 2 + _NOISE)
    detail = np.sum(ours**2 + theirs**2, axis=1).mean() / 2
    return Join(_agreement(ours, theirs) / max(within, 0.4), float(detail), float(gap))


def seam(eyes: Array) -> Join:
    """Of the left and right borders. Some stitchers leave a dark line there, so it also looks just inside."""
    columns = eyes.transpose(0, 2, 1)
    outer, inner = (_join(columns[:, skip : skip + 3], columns[:, ::-1][:, skip : skip + 3]) for skip in (0, 1))
    return outer if outer.match >= inner.match else inner


@cache
def _cube_edges(projection: str) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """Pairs of (face, quarter turns that bring the border to the top), without those that lie side by side anyway."""
    borders = {
        (face, turns): centre + outward
        for face, (centre, right, up) in enumerate(CUBE_FACES[projection])
        for turns, outward in enumerate((up, right, -up, -right))
    }
    pairs = [(one, other) for one, other in combinations(borders, 2) if np.array_equal(borders[one], borders[other])]
    return [(one, other) for one, other in pairs if (other[0] - one[0], one[1], other[1]) != (1, 1, 3)]


def cube_edges(eyes: Array, projection: str) -> Join:
    side = min(eyes.shape[1] // 2, eyes.shape[2] // 3)
    square = np.stack([resize(np.ascontiguousarray(eye), width=3 * side, height=2 * side) for eye in eyes])
    faces = [face for row in np.split(square, 2, axis=1) for face in np.split(row, 3, axis=2)]
    ours, theirs = (
        np.concatenate([np.rot90(faces[face], turns, axes=(1, 2))[:, :3] for face, turns in borders])
        for borders in zip(*_cube_edges(projection), strict=True)
    )
    join = _join(ours, theirs[..., ::-1])
    return Join(join.match, join.detail * len(_cube_edges(projection)), join.gap)


def pole_spread(eyes: Array) -> float:
    """Small where the top and bottom rows are each one point: their detail, over that of the picture at large."""
    rows = np.stack([resize(np.ascontiguousarray(eye), width=96, height=eye.shape[0]) for eye in eyes])
    detail = np.abs(np.diff(rows, axis=2)).mean(axis=(0, 2))
    return float(max(detail[0], detail[-1]) / (np.quantile(detail, 0.75) + _NOISE))


def likeness(first: Array, second: Array) -> float:
    """Of two halves of the frames, as a pair of eyes: 1 if identical. Each patch may shift sideways, for parallax."""
    slopes = [
        np.concatenate([_detail(resize(np.ascontiguousarray(half), width=192, height=96)) for half in halves])
        for halves in (first, second)
    ]

    def patch_sums(values: Array) -> Array:
        return np.asarray(values[:, 7:-7].reshape(-1, 16, 11, 16).sum(axis=(1, 3)))

    best = np.max([patch_sums(slopes[0] * np.roll(slopes[1], shift, axis=1)) for shift in range(-6, 7)], axis=0)
    of_detail = 2 * best.sum() / (patch_sums(slopes[0] ** 2 + slopes[1] ** 2).sum() + 10)
    # A symmetric room has the same edges in both halves, but only two eyes see the same tones too.
    tones = np.array([[resize(np.ascontiguousarray(half), width=16) for half in halves] for halves in (first, second)])
    tones -= tones.mean(axis=3, keepdims=True)
    return float(min(of_detail, 1 - 4 * (1 - _agreement(tones[0], tones[1]))))


def has_two_discs(frames: Array) -> bool:
    """Two lit circles side by side with black corners: a camera's raw lenses."""
    lens = resize(frames.max(axis=0), width=128, height=64).reshape(64, 2, 64).transpose(1, 0, 2)
    down, across = np.mgrid[-1:1:64j, -1:1:64j]
    dark = np.quantile(lens[:, np.minimum(np.abs(down), np.abs(across)) > 0.84], 0.75)
    rims = [(np.abs(out - 0.88) < 0.05) & (np.abs(down * across) < 0.25) for out in (down, -down, across, -across)]
    lit = np.sort([lens[:, rim].mean(axis=1) for rim in rims], axis=None)
    return bool(dark < 24 and lit[2] > 1.5 * dark + 2)
