"""Weights on pairs of rows that fall with their distance in time."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..utility.arrays import FloatArray, IntArray, cross_products

BLOCK_CELLS = 100_000  # Few enough to stay in the processor's cache.


@dataclass(frozen=True)
class Kernel:
    """Bartlett's weights up to ``maxlags``, or equal ones. Positions must be ascending."""

    maxlags: int
    is_bartlett: bool

    def matrix(self, positions: IntArray) -> sparse.csr_array:
        """The weight of each pair."""
        first = np.searchsorted(positions, positions - self.maxlags)
        counts = np.searchsorted(positions, positions + self.maxlags, "right") - first
        starts = np.append(0, np.cumsum(counts))
        columns = np.arange(starts[-1]) + np.repeat(first - starts[:-1], counts)
        gaps = np.abs(np.repeat(positions, counts) - positions[columns])
        weights = 1 - gaps / (self.maxlags + 1) * self.is_bartlett
        return sparse.csr_array((weights, columns, starts), (len(positions),) * 2)

    def long_run(self, positions: IntArray, contributions: FloatArray) -> FloatArray:
        """U'KU for the contributions U and the `matrix` K. Running sums make lags cost nothing."""
        if not self.is_bartlett:
            running = _running_sums(contributions)
            earlier = running[1:] - running[np.searchsorted(positions, positions - self.maxlags)]
            half = contributions.T @ (earlier - contributions / 2)
            return half + half.T
        width = self.maxlags + 1
        # Two rows d apart share width - d windows, which is width times Bartlett's weight. So add
        # the squares of the windows' sums. A sum changes only where a row enters or leaves.
        events = np.concatenate([positions, positions + width])
        order = np.argsort(events, kind="stable")
        lasts = np.flatnonzero(durations := np.diff(events[order]))
        entered = np.cumsum(order < len(positions))[lasts]
        left, roots = lasts + 1 - entered, np.sqrt(durations[lasts] / width)
        total = np.zeros((contributions.shape[1],) * 2)
        step = max(BLOCK_CELLS // len(total), 1024, 4 * width)
        for start in range(0, len(lasts), step):
            span, first = slice(start, start + step), left[start]
            running = _running_sums(contributions[first : entered[span][-1]])
            sums = running.take(entered[span] - first, 0) - running.take(left[span] - first, 0)
            total += cross_products(sums * roots[span, None])
        return total


def _running_sums(values: FloatArray) -> FloatArray:
    """The sums of the first 0, 1, 2, ... rows."""
    running = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=running[1:])
    return running
