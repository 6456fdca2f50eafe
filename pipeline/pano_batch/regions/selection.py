"""Salient-IoU: the score of a set of regions, the published greedy search for its minimum, and the exact one.

score = balance · mean(1 / saliency) + (1 − balance) · mean over pairs of overlap
"""

import numpy as np

from pano_batch.arrays import Array
from pano_batch.regions.compiled import helper, kernel

_WORK_BUDGET = 4_000_000  # candidates looked at: a few milliseconds. Counting them, not time, keeps results repeatable.


def _weights(saliency: Array, count: int, balance: float) -> tuple[Array, float]:
    """What each candidate adds to the score, and what a whole overlap of two does."""
    return balance / count / np.maximum(saliency, 1e-12, dtype=float), (1 - balance) / max(count * (count - 1) / 2, 1)


def salient_iou(saliency: Array, overlaps: Array, chosen: Array, *, balance: float) -> float:
    costs, pair_weight = _weights(saliency[chosen], len(chosen), balance)
    return float(costs.sum() + pair_weight * np.triu(overlaps[np.ix_(chosen, chosen)], 1).sum(dtype=float))


def select_greedily(saliency: Array, overlaps: Array, *, count: int, balance: float) -> Array:
    """As published. Takes (n,) saliency in falling order and (n, n) overlaps; returns rising indices."""
    if len(saliency) <= count:
        return np.arange(len(saliency))
    return np.sort(_swap(*_weights(saliency, count, balance), overlaps.astype(np.float32, copy=False), count))


def select_exactly(
    saliency: Array, overlaps: Array, *, count: int, balance: float, budget: int = _WORK_BUDGET
) -> Array:
    """The best set or, if the budget runs out first, the best found: never worse than the greedy one."""
    greedy = select_greedily(saliency, overlaps, count=count, balance=balance)
    if len(saliency) <= count:
        return greedy
    score = salient_iou(saliency, overlaps, greedy, balance=balance)
    costs, pair_weight = _weights(saliency, count, balance)
    return np.sort(
        _branch_and_bound(costs, pair_weight, overlaps.astype(np.float32, copy=False), greedy, score, budget)
    )


@kernel
def _swap(costs: Array, pair_weight: float, overlaps: Array, count: int) -> Array:
    chosen = np.empty(count, np.int64)
    for slot in range(count):
        chosen[slot] = slot
    for candidate in range(count, len(costs)):
        best_change, best_slot = 0.0, -1
        for slot in range(count):
            change = costs[candidate] - costs[chosen[slot]]
            for other in range(count):
                if other != slot:
                    change += pair_weight * (overlaps[chosen[other], candidate] - overlaps[chosen[other], chosen[slot]])
            if change < best_change:
                best_change, best_slot = change, slot
        if best_slot >= 0:
            chosen[best_slot] = candidate
    return chosen


@helper
def _sum_of_smallest(values: Array, length: int, count: int, smallest: Array) -> float:
    for slot in range(count):
        smallest[slot] = np.inf
    for position in range(length if count else 0):
        slot = count - 1
        if values[position] < smallest[slot]:
            while slot > 0 and values[position] < smallest[slot - 1]:
                smallest[slot], slot = smallest[slot - 1], slot - 1
            smallest[slot] = values[position]
    total = 0.0
    for slot in range(count):
        total += smallest[slot]
    return total


@kernel
def _branch_and_bound(
    costs: Array, pair_weight: float, overlaps: Array, best: Array, score: float, budget: int
) -> Array:
    """Depth first, cheapest first.

    Each depth has a pool of the candidates still open, priced by what they would add to the ones chosen above.
    Overlaps among the rest can only add, so the cheapest prices bound every completion from below.
    """
    count = len(best)
    pools, prices = np.empty((count, len(costs)), np.int64), np.empty((count, len(costs)))
    lengths, chosen, spent, smallest = (
        np.zeros(count, np.int64),
        np.empty(count, np.int64),
        np.zeros(count),
        np.empty(count),
    )
    for candidate in range(len(costs)):
        pools[0, candidate], prices[0, candidate] = candidate, costs[candidate]
    lengths[0], depth = len(costs), 0
    while depth >= 0 and budget > 0:
        pool, price, length, missing = pools[depth], prices[depth], lengths[depth], count - depth
        budget -= length + count
        if spent[depth] + _sum_of_smallest(price, length, missing, smallest) >= score:
            depth -= 1
            continue
        # Drop whatever is too dear even beside the cheapest others, and take the cheapest out to try it.
        cheapest, ceiling, kept, taken = smallest[0], score - spent[depth], 0, False
        for slot in range(missing - 1):
            ceiling -= smallest[slot]
        for position in range(length):
            if price[position] == cheapest and not taken:
                chosen[depth], taken = pool[position], True
            elif price[position] < ceiling:
                pool[kept], price[kept] = pool[position], price[position]
                kept += 1
        lengths[depth] = kept
        if missing == 1:
            score = spent[depth] + cheapest
            for slot in range(count):
                best[slot] = chosen[slot]
            depth -= 1
            continue
        row = overlaps[chosen[depth]]
        depth += 1
        lengths[depth], spent[depth] = kept, spent[depth - 1] + cheapest
        for position in range(kept):
            pools[depth, position] = pool[position]
            prices[depth, position] = price[position] + pair_weight * row[pool[position]]
    return best
