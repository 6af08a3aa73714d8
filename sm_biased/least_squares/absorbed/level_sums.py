"""The mergeable summary of a set of rows from which their fixed effects follow."""

import copy
from collections.abc import Sequence
from itertools import combinations, permutations

import numpy as np

from ...core.rows import Rows
from ...utility.arrays import FloatArray, IntArray, lengths
from .cross_tables import Crossings, GrowingTable
from .level_codes import Codes, add_by_level, with_room


class LevelSums:
    """Sums of ``[X y]`` at each level of each factor, and the factors' cross tables.

    Unlike `Moments` it is changed in place, because it can fill much of the memory. A level has
    the same code in every chunk, and new levels may appear at any time.

    Attributes
    ----------
    nobs : int
        Number of rows.
    levels : LevelCounts
        Rows at each level, with and without the singletons.
    origin : ndarray
        A typical row. Sums are taken about it, so that a column far from zero keeps its digits.
    size : ndarray
        Roughly the weighted length of each column about the origin: the scale of its rounding.
    """

    def __init__(self, n_factors: int, n_regressors: int):
        self.nobs, self.levels = 0, LevelCounts(n_factors)
        self.origin, self.size = np.zeros((2, n_regressors + 1))
        # The first column sums the weights.
        self._sums = [np.zeros((0, n_regressors + 2)) for _ in range(n_factors)]
        self._tables = {pair: GrowingTable() for pair in combinations(range(n_factors), 2)}
        self._unweighted_tables: dict[tuple[int, int], GrowingTable] = {}

    @property
    def sums(self) -> list[FloatArray]:
        """For each factor, the weighted sums of ``[X y] - origin``: levels by columns."""
        return [sums[:size, 1:] for sums, size in zip(self._sums, self.levels.sizes)]

    def add(
        self,
        codes: Codes,
        exog: FloatArray,
        endog: FloatArray,
        weights: FloatArray | None = None,
        repeats: IntArray | None = None,
    ) -> "LevelSums":
        """Add rows whose ``weights`` are positive and include ``repeats``; return this summary."""
        if not len(endog):
            return self
        if not self.nobs:
            step = len(endog) // 63 + 1
            self.origin = np.median(np.column_stack([exog[::step], endog[::step]]), axis=0)
        if weights is not None:
            self._keep_unweighted_tables()
        self.nobs += len(endog)
        self.levels.add(codes, repeats)
        self._grow()
        with np.errstate(all="ignore"):  # The caller names any cell that is not finite.
            for span, block in Rows(endog, exog, weights).blocks(self.origin):
                self.size = np.hypot(self.size, lengths(block)[1:])
                root_weights, by_row = block[:, 0].copy(), np.ascontiguousarray(block)
                for sums, column in zip(self._sums, codes):
                    add_by_level(sums, column[span], by_row, root_weights)
        ones = np.broadcast_to(1.0 if repeats is None else repeats, len(endog))
        for (first, second), table in self._tables.items():
            table.add(codes[first], codes[second], ones if weights is None else weights)
        for (first, second), table in self._unweighted_tables.items():
            table.add(codes[first], codes[second], ones)
        return self

    def update(self, other: "LevelSums") -> "LevelSums":
        """Add the rows of ``other``, which is left as it is, and return this summary."""
        if not self.nobs:
            self.origin = other.origin
        if other._unweighted_tables:
            self._keep_unweighted_tables()
        self.nobs += other.nobs
        self.levels.update(other.levels)
        self._grow()
        shift = other.origin - self.origin
        for sums, more, size in zip(self._sums, other._sums, other.levels.sizes):
            sums[:size] += more[:size]
            sums[:size, 1:] += more[:size, :1] * shift
        moved = np.sqrt(other._sums[0][:, 0].sum()) * shift
        self.size = lengths(np.array([self.size, other.size, moved]))
        for pair, table in self._tables.items():
            table.update(other._tables[pair])
        for pair, table in self._unweighted_tables.items():
            table.update((other._unweighted_tables or other._tables)[pair])
        return self

    def crossings(self) -> Crossings:
        """The weighted cross products of the dummies."""
        weights = [sums[:size, 0].copy() for sums, size in zip(self._sums, self.levels.sizes)]
        return _finish(self._tables, weights)

    def unweighted_crossings(self) -> Crossings | None:
        """The same without weights, if they were kept: for weighted rows of three factors."""
        if not self._unweighted_tables:
            return None
        return _finish(
            self._unweighted_tables, [counts.astype(float) for counts in self.levels.counts]
        )

    def _keep_unweighted_tables(self) -> None:
        """The rank of three factors is found numerically, and unequal weights would blur it."""
        if len(self._sums) > 2 and not self._unweighted_tables:
            self._unweighted_tables = copy.deepcopy(self._tables)

    def _grow(self) -> None:
        for factor, size in enumerate(self.levels.sizes):
            self._sums[factor] = with_room(self._sums[factor], size)


class LevelCounts:
    """Row counts that merge, and from which singletons can be removed without the rows.

    A singleton is a row that an effect of its own fits exactly. Each level sums the codes that its
    rows have in every other factor, so once it is down to one row, those sums are that row's codes.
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


def _finish(tables: dict[tuple[int, int], GrowingTable], weights: list[FloatArray]) -> Crossings:
    order = sorted(range(len(weights)), key=lambda factor: -np.count_nonzero(weights[factor]))
    finished = {
        (first, second): tables[min(first, second), max(first, second)].finish(
            (len(weights[first]), len(weights[second])), transposed=first > second
        )
        for first, second in combinations(order, 2)
    }
    return Crossings(order, weights, finished)
