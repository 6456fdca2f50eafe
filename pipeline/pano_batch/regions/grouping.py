"""Selective Search's hierarchy: neighbouring regions are merged, the most similar pair first.

Regions are numbered: first the segments, and then one more for each merge. Indices are made unsigned in the inner
loops, because numba checks signed ones for being negative.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from pano_batch.arrays import Array
from pano_batch.regions.compiled import helper, kernel
from pano_batch.regions.descriptors import HISTOGRAM_SIZE

# A pair is one number, its *key*: from the top, its similarity and then its two regions. So pairs sort by similarity.
_REGION_BITS = 16
_REGION_MASK = (1 << _REGION_BITS) - 1
_SIMILARITY_STEPS = 1 << 28
MOST_SEGMENTS = 1 << (_REGION_BITS - 1)  # merging makes as many regions again

_NONE = -1
_LEFT, _RIGHT, _TURNED_LEFT, _TURNED_RIGHT, _TOP, _BOTTOM = range(6)  # of the bounds that `descriptors.extents` gives


class _Regions(NamedTuple):
    """Each array has an entry for each region."""

    sizes: Array
    bounds: Array
    rows: Array  # where its histograms are. A merged region takes over the row of one of its parts
    successors: Array  # what it was merged into; itself until then


class _Borders(NamedTuple):
    """Each region's neighbours, as linked lists. An entry may name a region that has been merged since."""

    heads: Array  # for each region, its first entry
    links: Array  # for each entry, the next
    targets: Array  # for each entry, the neighbour
    listed_for: Array  # for each region, the last merged one whose list it was put in, so that it stands there once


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


@helper
def _pair_of(key: int, regions: _Regions) -> tuple[int, int, bool]:
    """Its two regions, and whether neither has been merged since. Stale keys stay in the heap until they surface."""
    first, second = key >> _REGION_BITS & _REGION_MASK, key & _REGION_MASK
    return first, second, regions.successors[first] == first and regions.successors[second] == second


@helper
def _joint_box(bounds: Array, first: int, second: int) -> tuple[int, int, bool]:
    """The width and height of the box round two regions, and whether it lies across the seam."""
    a, b = bounds[uint64(first)], bounds[uint64(second)]
    plain_width = -min(a[_LEFT], b[_LEFT]) - min(a[_RIGHT], b[_RIGHT])
    turned_width = -min(a[_TURNED_LEFT], b[_TURNED_LEFT]) - min(a[_TURNED_RIGHT], b[_TURNED_RIGHT])
    height = -min(a[_TOP], b[_TOP]) - min(a[_BOTTOM], b[_BOTTOM])
    return min(plain_width, turned_width), height, turned_width < plain_width


@helper
def _in_common(ours: Array, theirs: Array, first_bin: int) -> float:
    """The intersection of two histograms."""
    common = np.float32(0)
    for position in range(uint64(first_bin), uint64(HISTOGRAM_SIZE)):
        common += ours[position] if ours[position] < theirs[position] else theirs[position]
    return common  # type: ignore[return-value]


@helper
def _merge(regions: _Regions, shares: Array, first_bin: int, first: int, second: int, merged: int) -> None:
    sizes, bounds, rows, successors = regions
    successors[first] = successors[second] = merged
    sizes[merged], rows[merged] = sizes[first] + sizes[second], rows[first]
    for side in range(bounds.shape[1]):
        bounds[merged, side] = min(bounds[first, side], bounds[second, side])
    ours, theirs = shares[rows[first]], shares[rows[second]]
    weight = np.float32(sizes[second] / sizes[merged])
    for position in range(uint64(first_bin), uint64(HISTOGRAM_SIZE)):
        ours[position] += (theirs[position] - ours[position]) * weight


@helper
def _inherit(borders: _Borders, successors: Array, first: int, second: int, merged: int, pairs: Array) -> int:
    """Gives a merged region the neighbours of its parts. Writes its pairs with them, and returns how many they are."""
    heads, links, targets, listed_for = borders
    listed_for[merged], count = merged, 0
    for entry in (heads[first], heads[second]):
        while entry != _NONE:
            following, other = links[entry], targets[entry]
            while successors[other] != other:
                other = successors[other]
            if listed_for[other] != merged:
                listed_for[other] = merged
                targets[entry], links[entry], heads[merged] = other, heads[merged], entry
                pairs[count, 0], pairs[count, 1] = merged, other
                count += 1
            entry = following
    return count


@kernel
def _merge_all(
    regions: _Regions,
    borders: _Borders,
    shares: Array,
    first_bin: int,
    pairs: Array,
    picture_size: tuple[int, int],
    largest: tuple[int, int],
) -> Array:
    """`pairs` holds those that are yet to be weighed: at first all, and then a merged region's."""
    for entry in range(len(borders.targets)):
        owner = pairs[entry >> 1, entry & 1]
        borders.links[entry], borders.heads[owner] = borders.heads[owner], entry
    heap, length = np.empty(2 * len(pairs) + 1, np.int64), 0
    total, pair_count, per_pixel = len(shares), len(pairs), 1 / (picture_size[0] * picture_size[1])
    while pair_count or length:
        if length + pair_count > len(heap):  # make room by dropping the stale keys
            stale_length, length = length, 0
            for position in range(stale_length):
                if _pair_of(heap[position], regions)[2]:
                    _push(heap, length, heap[position])
                    length += 1
        for pair in range(pair_count):
            first, second = pairs[pair, 0], pairs[pair, 1]
            width, height, _ = _joint_box(regions.bounds, first, second)
            if width <= largest[0] and height <= largest[1]:
                common = _in_common(shares[regions.rows[first]], shares[regions.rows[second]], first_bin)
                # The size and fill terms, (1 − size) + (1 − (box − size)), leave only the box.
                steps = int((common + 1 - width * height * per_pixel) * _SIMILARITY_STEPS)
                _push(heap, length, (steps << _REGION_BITS | first) << _REGION_BITS | second)
                length += 1
        pair_count = 0
        if length:
            first, second, is_current = _pair_of(_pop(heap, length), regions)
            length -= 1
            if is_current:
                _merge(regions, shares, first_bin, first, second, total)
                pair_count = _inherit(borders, regions.successors, first, second, total, pairs)
                total += 1

    boxes, found = np.empty((total, 4), np.uint16), 0
    for region in range(total):
        width, height, is_across = _joint_box(regions.bounds, region, region)
        own = regions.bounds[region]
        left = own[_TURNED_LEFT] + picture_size[0] // 2 if is_across else own[_LEFT]
        boxes[found, 0], boxes[found, 1] = left % picture_size[0], own[_TOP]
        boxes[found, 2], boxes[found, 3] = width, height
        found += width <= largest[0] and height <= largest[1]
    return boxes[:found]


def group(
    sizes: Array,
    bounds: Array,
    shares: Array,
    neighbours: Array,
    *,
    first_bin: int,
    picture_size: tuple[int, int],
    largest: tuple[int, int],
) -> Array:
    """Merges until no two neighbours fit in the `largest` box, and returns every region's box that does.

    Takes the segments' descriptors, and spoils `shares`. Histograms are compared from `first_bin` on.
    """
    room, pairs = 2 * len(sizes), neighbours.astype(np.int64)
    sizes, bounds = (np.concatenate([one, np.zeros_like(one)], dtype=np.int64) for one in (sizes, bounds))
    regions = _Regions(sizes, bounds, rows=np.arange(room), successors=np.arange(room))
    heads, listed_for = np.full((2, room), _NONE)
    borders = _Borders(heads, np.empty(pairs.size, np.int64), pairs[:, ::-1].flatten(), listed_for)
    return _merge_all(regions, borders, shares, first_bin, pairs, picture_size, largest)
