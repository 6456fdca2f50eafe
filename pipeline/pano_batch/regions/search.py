"""Selective Search (Uijlings et al. 2013) on a panorama: wrapped at the seam, and deterministic."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy import uint64

from pano_batch.arrays import Array, Picture
from pano_batch.regions.compiled import helper, kernel
from pano_batch.regions.descriptors import COLOUR_SIZE, HISTOGRAM_SIZE, extents, histograms, pixel_codes
from pano_batch.regions.segmentation import segment

_NONE = -1
_PAIR_BITS = 16


def selective_search(
    picture: Picture,
    *,
    max_fov_deg: float,
    colour_spaces: Sequence[int] = (cv2.COLOR_RGB2HSV, cv2.COLOR_RGB2Lab),
    scales: Sequence[float] = (150, 300, 450),
    min_size_px: int = 100,
) -> Array:
    """Sorted, distinct (count, 4) boxes: left, top, width, height. A box that crosses the seam runs past the width.

    The defaults are those of OpenCV's fast mode: two colour spaces, three scales and two strategies.
    """
    height, width = picture.shape[:2]
    if height * width // min_size_px >= 1 << (_PAIR_BITS - 1):
        raise ValueError(f"{width}×{height} could hold too many segments of {min_size_px} pixels")
    largest = (int(width * max_fov_deg / 360), int(height * max_fov_deg / 180))
    boxes = []
    for space in colour_spaces:
        planes = np.stack(cv2.split(cv2.cvtColor(picture, space)))
        codes = pixel_codes(planes)
        for segments in segment(planes, scales=scales, min_size_px=min_size_px):
            sizes, bounds = extents(segments.labels, segments.count)
            shares = histograms(segments.labels, segments.count, codes)
            for first_bin in (0, COLOUR_SIZE):  # by colour, texture, size and fill; then without colour
                own = shares if first_bin else shares.copy()
                boxes.append(_group(sizes, bounds, own, first_bin, segments.neighbours, (width, height), largest))
    packed = np.unique(np.concatenate(boxes).view(np.uint64))
    return packed.view(np.uint16).reshape(-1, 4).astype(np.int32)


@helper
def _joint_size(bounds: Array, first: int, second: int) -> tuple[int, int, int]:
    """The width of two regions' common box as it lies and turned by 180°, and its height."""
    a, b = bounds[uint64(first)], bounds[uint64(second)]
    return -min(a[0], b[0]) - min(a[1], b[1]), -min(a[2], b[2]) - min(a[3], b[3]), -min(a[4], b[4]) - min(a[5], b[5])


@helper
def _push(heap: Array, length: int, key: int) -> None:
    position = length
    while position > 0 and heap[uint64((position - 1) >> 1)] < key:
        heap[uint64(position)] = heap[uint64((position - 1) >> 1)]
        position = (position - 1) >> 1
    heap[uint64(position)] = key


@helper
def _pop(heap: Array, length: int) -> int:
    """Takes the largest key. The hole sinks to a leaf first, which needs no unpredictable branch."""
    top, position = heap[0], 0
    while 2 * position + 2 < length:
        child = 2 * position + 1
        child += heap[uint64(child + 1)] > heap[uint64(child)]
        heap[uint64(position)], position = heap[uint64(child)], child
    _push(heap, position, heap[uint64(length - 1)])
    return int(top)


@kernel
def _group(
    sizes: Array,
    bounds: Array,
    shares: Array,
    first_bin: int,
    neighbours: Array,
    picture_size: tuple[int, int],
    largest: tuple[int, int],
) -> Array:
    """Merges the most similar neighbours until no two fit in the largest box, and returns every box on the way.

    Each merge makes a new region. It takes over the row of `shares` of one of its parts, so that array is spoilt.
    """
    count, per_pixel = len(sizes), 1 / (picture_size[0] * picture_size[1])
    all_sizes, all_bounds = np.empty(2 * count, np.int64), np.empty((2 * count, 6), np.int64)
    rows, successors = np.empty(2 * count, np.int64), np.empty(2 * count, np.int64)
    heads, listed_for = np.empty(2 * count, np.int64), np.empty(2 * count, np.int64)
    for region in range(2 * count):
        rows[region], successors[region], heads[region], listed_for[region] = region, region, _NONE, _NONE
    for region in range(count):
        all_sizes[region] = sizes[region]
        for side in range(6):
            all_bounds[region, side] = bounds[region, side]

    # Each region has a linked list of its neighbours. Entries are brought up to date when the list is next walked.
    targets, links = np.empty(neighbours.size, np.int64), np.empty(neighbours.size, np.int64)
    fresh, fresh_count = np.empty((len(neighbours), 2), np.int64), len(neighbours)
    for entry in range(neighbours.size):
        owner = neighbours[entry >> 1, entry & 1]
        fresh[entry >> 1, entry & 1] = owner
        targets[entry], links[entry], heads[owner] = neighbours[entry >> 1, ~entry & 1], heads[owner], entry

    # A key is a similarity, then the pair's two numbers. Pairs of merged regions stay until they surface.
    heap, length, total = np.empty(2 * len(neighbours) + 1, np.int64), 0, count
    mask = (1 << _PAIR_BITS) - 1
    while True:
        if length + fresh_count > len(heap):
            stale_length, length = length, 0
            for position in range(stale_length):
                key = heap[position]
                first, second = key >> _PAIR_BITS & mask, key & mask
                if successors[first] == first and successors[second] == second:
                    _push(heap, length, key)
                    length += 1
        for pair in range(fresh_count):
            first, second = fresh[pair, 0], fresh[pair, 1]
            plain_width, turned_width, box_height = _joint_size(all_bounds, first, second)
            box_width = min(plain_width, turned_width)
            if box_width <= largest[0] and box_height <= largest[1]:
                ours, theirs, common = shares[rows[first]], shares[rows[second]], np.float32(0)
                for position in range(uint64(first_bin), uint64(HISTOGRAM_SIZE)):
                    common += ours[position] if ours[position] < theirs[position] else theirs[position]
                # The size and fill terms, (1 − size) + (1 − (box − size)), leave only the box.
                similarity = common + 1 - box_width * box_height * per_pixel
                _push(heap, length, int(similarity * (1 << 28)) << 2 * _PAIR_BITS | first << _PAIR_BITS | second)
                length += 1
        fresh_count = 0
        if length == 0:
            break
        key = _pop(heap, length)
        length -= 1
        first, second = key >> _PAIR_BITS & mask, key & mask
        if successors[first] != first or successors[second] != second:
            continue

        merged, total = total, total + 1
        successors[first] = successors[second] = listed_for[merged] = merged
        all_sizes[merged], rows[merged] = all_sizes[first] + all_sizes[second], rows[first]
        for side in range(6):
            all_bounds[merged, side] = min(all_bounds[first, side], all_bounds[second, side])
        ours, theirs, weight = (
            shares[rows[first]],
            shares[rows[second]],
            np.float32(all_sizes[second] / all_sizes[merged]),
        )
        for position in range(uint64(first_bin), uint64(HISTOGRAM_SIZE)):
            ours[position] += (theirs[position] - ours[position]) * weight
        for entry in (heads[first], heads[second]):
            while entry != _NONE:
                following, other = links[entry], targets[entry]
                while successors[other] != other:
                    other = successors[other]
                if listed_for[other] != merged:
                    listed_for[other] = merged
                    targets[entry], links[entry], heads[merged] = other, heads[merged], entry
                    fresh[fresh_count, 0], fresh[fresh_count, 1] = merged, other
                    fresh_count += 1
                entry = following

    boxes, found = np.empty((total, 4), np.uint16), 0
    for region in range(total):
        plain_width, turned_width, box_height = _joint_size(all_bounds, region, region)
        box_width = min(plain_width, turned_width)
        left = all_bounds[region, 0] if plain_width <= turned_width else all_bounds[region, 2] + picture_size[0] // 2
        boxes[found, 0], boxes[found, 1] = left % picture_size[0], all_bounds[region, 4]
        boxes[found, 2], boxes[found, 3] = box_width, box_height
        found += box_width <= largest[0] and box_height <= largest[1]
    return boxes[:found]
