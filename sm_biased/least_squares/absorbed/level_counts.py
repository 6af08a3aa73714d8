"""Rows at each level, and the singletons: rows that an effect of their own fits exactly."""

import copy
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from ...utility.arrays import BoolArray, IntArray
from .level_codes import Codes, with_room


class LevelCounts:
    """Row counts that merge, with enough beside them to remove singletons without the rows.

    Each level also sums the codes that its rows have in every other factor. Once it is down to
    one row, those sums are that row's codes.
    """

    def __init__(self, n_factors: int):
        self.sizes = [0] * n_factors
        self._counts = [np.zeros(0, np.intp) for _ in range(n_factors)]
        self._code_sums = {pair: np.zeros(0, np.intp) for pair in permutations(range(n_factors), 2)}

    @property
    def counts(self) -> list[IntArray]:
        """For each factor, the number of rows at each level."""
        return [counts[:size].copy() for counts, size in zip(self._counts, self.sizes)]

    def add(self, codes: Codes, repeats: IntArray | None = None) -> None:
        """Count these rows too, each once or as often as it ``repeats``."""
        self._grow([int(column.max(initial=-1)) + 1 for column in codes])
        self._apply(np.add, codes, repeats)

    def update(self, other: "LevelCounts") -> None:
        """Count the rows of ``other`` too."""
        self._grow(other.sizes)
        for mine, theirs in zip(self._counts, other.counts):
            mine[: len(theirs)] += theirs
        for pair, sums in other._code_sums.items():
            size = other.sizes[pair[0]]
            self._code_sums[pair][:size] += sums[:size]

    def without_singletons(self) -> list[IntArray]:
        """The counts left when rows alone at a level are removed, until there are none."""
        left, factors = copy.deepcopy(self), range(len(self.sizes))
        suspects = [[np.flatnonzero(counts == 1)] for counts in left._counts]
        while any(suspects):
            # One factor at a time, so that a row alone in two of them is not removed twice.
            for factor in (factor for factor in factors if suspects[factor]):
                levels, suspects[factor] = np.unique(np.concatenate(suspects[factor])), []
                if len(alone := levels[left._counts[factor][levels] == 1]):
                    rows = [
                        alone if other == factor else left._code_sums[factor, other][alone]
                        for other in factors
                    ]
                    left._apply(np.subtract, rows)
                    for other in set(factors) - {factor}:
                        suspects[other].append(rows[other])
        return left.counts

    def _apply(self, operation: np.ufunc, codes: Codes, repeats: IntArray | None = None) -> None:
        for counts, column in zip(self._counts, codes):
            operation.at(counts, column, 1 if repeats is None else repeats)
        for (factor, other), sums in self._code_sums.items():
            operation.at(sums, codes[factor], codes[other])

    def _grow(self, sizes: Sequence[int]) -> None:
        self.sizes = [max(both) for both in zip(self.sizes, sizes)]
        self._counts = [with_room(counts, size) for counts, size in zip(self._counts, self.sizes)]
        for pair, sums in self._code_sums.items():
            self._code_sums[pair] = with_room(sums, self.sizes[pair[0]])


def rows_outside(counts: Sequence[IntArray], codes: Codes) -> BoolArray:
    """Which rows have a level whose count is zero.

    With the counts of `LevelCounts.without_singletons` these are the singletons of a chunk.
    """
    return np.logical_or.reduce([count[column] == 0 for count, column in zip(counts, codes)])
