"""From each picture's scores to their means, and how sure those are."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

type Scores = dict[str, float]  # by metric

_RESAMPLES, _PERCENTILES = 2000, (2.5, 97.5)


def _by_metric(rows: Iterable[Scores]) -> dict[str, list[float]]:
    values = defaultdict(list)
    for row in rows:
        for metric, value in row.items():
            values[metric].append(value)
    return values


def means(rows: Iterable[Scores]) -> Scores:
    """Each is over the rows that have that metric."""
    return {metric: float(np.mean(values)) for metric, values in _by_metric(rows).items()}


def intervals(rows: Iterable[Scores]) -> dict[str, list[float]]:
    """95% bootstrap intervals of the means. One picture gives none."""
    found = {}
    for metric, values in _by_metric(rows).items():
        if len(values) > 1:
            resampled = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values)))
            found[metric] = np.percentile(resampled.mean(axis=1), _PERCENTILES).tolist()
    return found
