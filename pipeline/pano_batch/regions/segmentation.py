"""Graph-based segmentation (Felzenszwalb and Huttenlocher 2004) at several scales, from one sorted pixel graph.

Pixels are numbered in reading order. Each is joined to the one below and to the next, and a row's last pixel to its
first. An edge's number is four times its first pixel's, plus 1 if it leads down or 2 if it crosses the seam. Indices
are unsigned because numba checks signed ones for being negative.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy import uint64

from pano_batch.arrays import Array
from pano_batch.regions.compiled import helper, kernel, prefetch

_SIGMA_PX = 0.8
# A weight is stored as its root, in 16 bits, so that a counting sort can order it. The root keeps the fine
# differences among light edges, on which the growth of a large, smooth segment turns.
_STEPS = 3000
_HEAVIEST = int(442**0.5 * _STEPS)  # the diagonal of the colour cube
_LOOK_AHEAD = 24

# A pixel's node is one word, so that it is one fetch: from the top, a root's size, its heaviest inner edge, and the
# pixel's parent. A root is its own parent.
_SIZE_SHIFT, _WEIGHT_SHIFT, _WEIGHT_MASK, _PARENT_MASK = 40, 24, 0xFFFF, 0xFFFFFF


@dataclass(frozen=True)
class Segments:
    labels: Array  # (height, width) uint16, from 0
    count: int
    neighbours: Array  # (pairs, 2) uint16, each pair once


def segment(planes: Array, *, scales: Sequence[float], min_size_px: int) -> Iterator[Segments]:
    """Segments (3, height, width) uint8 colour planes at each of the rising scales."""
    _, height, width = planes.shape
    wrapped = (cv2.copyMakeBorder(plane, 0, 0, 3, 3, cv2.BORDER_WRAP).astype(np.float32) for plane in planes)
    smooth = [cv2.GaussianBlur(plane, (7, 7), _SIGMA_PX)[:, 3:-3].ravel() for plane in wrapped]
    edges, weights = _sorted_edges(smooth[0], smooth[1], smooth[2], width)
    nodes, borders = np.empty(height * width, np.int64), np.empty(len(edges), np.uint32)
    for scale in scales:
        kept, border_count = _grow(nodes, edges, weights, borders, width, round(scale * _STEPS**2))
        edges, weights = edges[:kept], weights[:kept]
        labels, count, neighbours = _finish(nodes, borders[:border_count], width, min_size_px)
        yield Segments(labels.reshape(height, width), count, neighbours)


@helper
def _weight(first: Array, second: Array, third: Array, start: uint64, end: uint64) -> np.int32:
    a, b, c = first[start] - first[end], second[start] - second[end], third[start] - third[end]
    return np.int32(np.sqrt(np.sqrt(a * a + b * b + c * c)) * np.float32(_STEPS) + np.float32(0.5))


@kernel
def _sorted_edges(first: Array, second: Array, third: Array, width: int) -> tuple[Array, Array]:
    pixels = len(first)
    unsorted = np.empty((2, pixels), np.uint16)
    for down in range(2):
        step, row = uint64(width if down else 1), unsorted[down]
        for pixel in range(uint64(pixels) - step):
            row[pixel] = _weight(first, second, third, pixel, pixel + step)
    for start in range(0, pixels, width):
        unsorted[0, start + width - 1] = _weight(first, second, third, uint64(start), uint64(start + width - 1))

    edges = np.empty(2 * pixels - width, np.uint32)
    weights, starts, total = np.empty(len(edges), np.uint16), np.zeros(_HEAVIEST + 1, np.uint32), uint64(0)
    for weight in unsorted.ravel()[: len(edges)]:
        starts[weight] += 1
    for weight in range(_HEAVIEST + 1):
        count, starts[weight] = starts[weight], total
        for position in range(total, total + count):
            weights[position] = weight
        total += count
    for down in range(2):
        for start in range(0, pixels - down * width, width):
            for column in range(width):
                weight, kind = unsorted[down, uint64(start + column)], 1 if down else 2 * (column == width - 1)
                edges[starts[weight]] = 4 * (start + column) + kind
                starts[weight] += 1
    return edges, weights


@helper
def _ends(edge: int, width: int) -> tuple[uint64, uint64]:
    pixel = edge >> 2
    return uint64(pixel), uint64(pixel + 1 + (edge & 1) * (width - 1) - (edge >> 1 & 1) * width)


@helper
def _parent(nodes: Array, pixel: uint64) -> uint64:
    return uint64(nodes[pixel] & _PARENT_MASK)


@helper
def _root(nodes: Array, pixel: uint64) -> uint64:
    """Most roots are within three steps, and taking those blind is cheaper than a mispredicted branch."""
    root = _parent(nodes, _parent(nodes, _parent(nodes, pixel)))
    while _parent(nodes, root) != root:
        root = _parent(nodes, root)
    nodes[pixel] = nodes[pixel] & ~_PARENT_MASK | np.int64(root)
    return root


@helper
def _excess(node: int, weight: int) -> int:
    """How much heavier an edge is than any inside a segment, times the segment's size."""
    inner = node >> _WEIGHT_SHIFT & _WEIGHT_MASK
    return (weight * weight - inner * inner) * (node >> _SIZE_SHIFT)


@helper
def _join(nodes: Array, first: int, second: int, weight: int) -> None:
    """Takes the nodes of two roots."""
    larger, smaller = max(first, second) & _PARENT_MASK, min(first, second) & _PARENT_MASK
    size = (first >> _SIZE_SHIFT) + (second >> _SIZE_SHIFT)
    nodes[uint64(smaller)], nodes[uint64(larger)] = larger, size << _SIZE_SHIFT | weight << _WEIGHT_SHIFT | larger


@kernel
def _grow(nodes: Array, edges: Array, weights: Array, borders: Array, width: int, scale: int) -> tuple[int, int]:
    """Joins segments across each edge that is not much heavier than those inside them; the rest go to `borders`.

    Edges within a segment are dropped from `edges`: at a larger scale they would nearly always be within one again.
    """
    for pixel in range(len(nodes)):
        nodes[pixel] = 1 << _SIZE_SHIFT | pixel
    kept, border_count, last = uint64(0), uint64(0), uint64(len(edges) - 1)
    for position in range(uint64(len(edges))):
        for end in _ends(edges[min(position + uint64(_LOOK_AHEAD), last)], width):
            prefetch(nodes, end)
        for end in _ends(edges[min(position + uint64(_LOOK_AHEAD // 2), last)], width):
            prefetch(nodes, _parent(nodes, end))
        edge, weight = edges[position], np.int64(weights[position])
        start, end = _ends(edge, width)
        first, second = nodes[_root(nodes, start)], nodes[_root(nodes, end)]
        if first != second:
            edges[kept], weights[kept] = edge, weight
            kept += uint64(1)
            if max(_excess(first, weight), _excess(second, weight)) <= scale:
                _join(nodes, first, second, weight)
            else:
                borders[border_count] = edge
                border_count += uint64(1)
    return int(kept), int(border_count)


@kernel
def _finish(nodes: Array, borders: Array, width: int, min_size_px: int) -> tuple[Array, int, Array]:
    """Joins small segments to a neighbour, numbers what is left, and lists the pairs that touch."""
    kept, last = uint64(0), uint64(len(borders) - 1)
    for position in range(uint64(len(borders))):
        for end in _ends(borders[min(position + uint64(_LOOK_AHEAD), last)], width):
            prefetch(nodes, end)
        start, end = _ends(borders[position], width)
        first, second = nodes[_root(nodes, start)], nodes[_root(nodes, end)]
        if first != second and min(first, second) >> _SIZE_SHIFT < min_size_px:
            _join(nodes, first, second, 0)
        elif first != second:
            borders[kept] = borders[position]
            kept += uint64(1)

    labels, count = np.empty(len(nodes), np.uint16), 0
    for pixel in range(uint64(len(nodes))):
        if _parent(nodes, pixel) == pixel:
            labels[pixel] = count
            count += 1
    for pixel in range(uint64(len(nodes))):
        labels[pixel] = labels[_root(nodes, pixel)]

    seen = np.zeros(count * count, np.uint8)
    neighbours, pairs = np.empty((np.int64(kept), 2), np.uint16), 0
    for position in range(kept):
        first, second = _ends(borders[position], width)
        low, high = min(labels[first], labels[second]), max(labels[first], labels[second])
        if not seen[low * count + high]:
            seen[low * count + high] = 1
            neighbours[pairs, 0], neighbours[pairs, 1] = low, high
            pairs += 1
    return labels, count, neighbours[:pairs]
