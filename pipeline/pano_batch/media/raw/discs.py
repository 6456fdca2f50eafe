"""Where the lenses' discs lie, by the edge between the picture and the black round it."""

from collections.abc import Sequence

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.media.raw.fisheyes import Disc

INSCRIBED = Disc(0.5, 0.5, 0.5, 0.5)

_RAYS = 180
_EDGES_A_RAY = 2  # sunlight on a lens's barrel makes a ring outside the disc
_DARK_LEVELS = 20  # added before the logarithm, so that noise in the dark is no edge
_DROPS = (0.1, 0.7)  # of that logarithm: the least for an edge, and enough for a whole vote
# These are shares of a half's width. A band below the discs puts their centres off the middle.
_MOST_SHIFT, _STEP, _RADII = 0.1, 0.004, (0.38, 0.62)
_LEAST_ON_EDGE = 0.1  # of the rays


def _edge_points(half: Array) -> tuple[Array, Array]:
    """Where rays from its middle last drop into darkness: (points, 2), in shares from there; and how steeply."""
    side, turns = len(half), np.arange(_RAYS) * (2 * np.pi / _RAYS)
    steps, lengths_px = np.stack([np.cos(turns), np.sin(turns)], axis=1), np.arange(0.25 * side, 0.75 * side)
    points = (steps[:, None] * lengths_px[:, None] + (side - 1) / 2).astype(np.float32)
    rays = cv2.remap(np.log(half + _DARK_LEVELS), points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    drops = cv2.filter2D(rays, -1, np.array([[0.5, 0.5, 0, -0.5, -0.5]]), borderType=cv2.BORDER_REPLICATE)
    is_inside = ((points >= 0) & (points <= side - 1)).all(axis=2)
    is_edge = (drops == cv2.dilate(drops, np.ones((1, 5), np.uint8))) & (drops > _DROPS[0]) & is_inside
    ray, place = np.nonzero(is_edge & (is_edge[:, ::-1].cumsum(axis=1)[:, ::-1] <= _EDGES_A_RAY))
    return steps[ray] * lengths_px[place, None] / side, np.minimum(drops[ray, place] / _DROPS[1], 1)


def _votes(points: Array, weights: Array) -> tuple[Array, Array]:
    """For each radius, in steps: the most votes that one circle of it gets, and that circle's centre."""
    offsets = np.arange(-_MOST_SHIFT, _MOST_SHIFT + _STEP / 2, _STEP)
    centres, count = np.stack(np.meshgrid(offsets, offsets), axis=-1).reshape(-1, 2), round(1 / _STEP)
    radii = np.rint(np.linalg.norm(points - centres[:, None], axis=2) / _STEP).astype(int).clip(max=count - 1)
    circles = radii + count * np.arange(len(centres))[:, None]
    votes = np.bincount(circles.ravel(), np.tile(weights, len(centres)), minlength=count * len(centres))
    smooth = cv2.filter2D(votes.reshape(-1, count).astype(np.float32), -1, np.array([[0.5, 1, 0.5]]))
    is_possible = (np.arange(count) * _STEP >= _RADII[0]) & (np.arange(count) * _STEP <= _RADII[1])
    return smooth.max(axis=0) * is_possible, centres[smooth.argmax(axis=0)]


def _circles(edges: Sequence[tuple[Array, Array]], stretch: float) -> tuple[float, tuple[Disc, Disc]]:
    """Two of one size, once the halves are made that many times as high as wide; and their votes."""
    edges = [(points * (1, stretch), weights) for points, weights in edges]
    found = [_votes(*edge) for edge in edges]
    votes = found[0][0] + found[1][0]
    radius, discs = float(votes.argmax() * _STEP), []
    for (points, _), (_, centres) in zip(edges, found, strict=True):
        centre = centres[votes.argmax()]
        lengths = np.linalg.norm(points - centre, axis=1, keepdims=True)
        on_edge = np.abs(lengths[:, 0] - radius) < 1.5 * _STEP
        outwards = ((points - centre) / lengths)[on_edge]
        x, y = centre + np.linalg.lstsq(outwards, lengths[on_edge, 0] - radius, rcond=0.2)[0]  # finer than a step
        discs.append(Disc(float(0.5 + x), float(0.5 + y / stretch), radius, radius / stretch))
    return float(votes.max()), (discs[0], discs[1])


def find_discs(brightest: Sequence[Array], *, aspect: float) -> tuple[Disc, Disc] | None:
    """Takes each half at its brightest, as a square; `aspect` is its shape in the frame. None if no edge shows.

    The discs are round in the frame, or else the frame was squeezed from 2:1.
    """
    edges = [_edge_points(half) for half in brightest]
    votes, discs = max((_circles(edges, stretch) for stretch in (1 / aspect, 1)), key=lambda found: found[0])
    return discs if votes >= 2 * _LEAST_ON_EDGE * _RAYS else None
