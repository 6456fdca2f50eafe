"""Which sources show the same footage, without comparing every pair.

All frames are sorted by their signatures, many times over with the bytes in another order. Like frames soon come to lie
side by side, and only their sources are compared in full.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array
from pano_batch.summary.fingerprints import SIGNATURE_BYTES, SKETCH_BYTES, likeness, signatures_of, spectra_of

_ROUNDS, _NEIGHBOURS = 32, 2
_MOST_BITS_APART = 52  # of 256; frames of different places differ in about half
_MOST_CANDIDATES = 8  # earlier sources that one is compared with, the nearest first
_SOURCES_A_BATCH = 500

# Likenesses. That of two different places is about 0.16, and is over 0.32 for one pair in a hundred.
_SAME = 0.85
_NEARBY = 0.33  # of what a travelling camera sees a second or two later
_SAME_LENGTH_S = 0.25


@dataclass(frozen=True, slots=True)
class Print:
    fingerprint: bytes
    length_s: float  # of the part that was sampled; 0 for a photo


def are_the_same(one: Print, other: Print) -> bool:
    """A few frames in common are not enough: a channel begins all its videos alike."""
    alike = likeness(spectra_of(one.fingerprint), spectra_of(other.fingerprint))
    if any(np.mean(alike.max(axis=axis) >= _SAME) > 0.5 for axis in (0, 1)):
        return True
    # A re-encode has other keyframes, so most of its frames were sampled a little earlier or later.
    rows, columns = (np.linspace(0, count - 1, max(alike.shape)).round().astype(int) for count in alike.shape)
    is_as_long = abs(one.length_s - other.length_s) <= _SAME_LENGTH_S
    return bool(is_as_long and alike.max() >= _SAME and np.mean(alike[rows, columns] >= _NEARBY) > 0.5)


def _signatures(prints: Sequence[Print]) -> Array:
    batches = (prints[start : start + _SOURCES_A_BATCH] for start in range(0, len(prints), _SOURCES_A_BATCH))
    return np.concatenate([signatures_of(spectra_of(b"".join(one.fingerprint for one in batch))) for batch in batches])


def _nearest(matches: Array, shape: tuple[int, int, int]) -> Array:
    """A match is a flat index of (source, bits apart, earlier source). Gives each source's best few, each pair once."""
    ordered = np.sort(matches)
    later, _, earlier = np.unravel_index(ordered, shape)
    firsts = np.sort(np.unique(later * shape[2] + earlier, return_index=True)[1])
    ranks = np.arange(len(firsts)) - np.searchsorted(later[firsts], later[firsts])
    return np.asarray(ordered[firsts[ranks < _MOST_CANDIDATES]])


def _candidates(prints: Sequence[Print]) -> Array:
    """(pairs, 2): a source and an earlier one with a like frame. By source, and then the nearest first."""
    owners = np.repeat(np.arange(len(prints)), [len(one.fingerprint) // SKETCH_BYTES for one in prints])
    signatures, chance = _signatures(prints), np.random.default_rng(0)
    shape, matches = (len(prints), _MOST_BITS_APART + 1, len(prints)), np.zeros(0, np.int64)
    places = np.arange(len(owners), dtype=np.uint64)
    for _ in range(_ROUNDS):
        keys = signatures.take(chance.permutation(SIGNATURE_BYTES)[:4], axis=1).view("<u4").ravel()
        order = np.sort(keys.astype(np.uint64) << 32 | places).astype(np.uint32)  # a stable argsort, but quicker
        words, sources = signatures.view("<u8").take(order, axis=0), owners[order]
        found = [matches]
        for step in range(1, _NEIGHBOURS + 1):
            bits = sum(np.bitwise_count(words[step:] ^ words[:-step]).T, np.zeros(1, np.int16))
            near = np.flatnonzero((bits <= _MOST_BITS_APART) & (sources[step:] != sources[:-step]))
            earlier, later = np.sort([sources[near], sources[near + step]], axis=0)
            found.append(np.ravel_multi_index((later, bits[near], earlier), shape))
        matches = _nearest(np.concatenate(found), shape)  # each round, or many copies would take much memory
    later, _, earlier = np.unravel_index(matches, shape)
    return np.stack([later, earlier], axis=1)


def find_duplicates(prints: Sequence[Print]) -> list[int]:
    """For each source, the place of the earliest in its group. That is its own place if it is no duplicate."""
    parents = list(range(len(prints)))

    def earliest(place: int) -> int:
        while parents[place] != place:
            parents[place] = parents[parents[place]]  # which shortens the way for the next time
            place = parents[place]
        return place

    for later, earlier in _candidates(prints) if prints else ():
        first, second = sorted([earliest(int(earlier)), earliest(int(later))])
        if first != second and are_the_same(prints[earlier], prints[later]):
            parents[second] = first
    return [earliest(place) for place in range(len(prints))]
