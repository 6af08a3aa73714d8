"""The mergeable summary of a set of rows from which their fixed effects follow."""

import copy
from itertools import combinations

import numpy as np

from ...core.rows import Rows
from ...utility.arrays import FloatArray, IntArray, lengths
from ...utility.checks import check_count
from .cross_tables import Crossings, GrowingTable
from .level_codes import Codes, add_by_level, check_codes, with_room
from .level_counts import LevelCounts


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
        self.nobs, self.levels = 0, LevelCounts(check_count("n_factors", n_factors, 1))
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
        """Add rows, reading them in blocks, and return this summary. Weights include ``repeats``.

        Raises
        ------
        ValueError
            If the shapes disagree, a code is negative, or a weight is not positive and finite.
        """
        codes = check_codes(codes, len(self._sums), len(endog))
        self._check_rows(exog, endog, weights)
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
        with np.errstate(all="ignore"):  # `absorb` refuses sums that are not finite.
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
        mine, theirs = ((len(side._sums), len(side.origin) - 1) for side in (self, other))
        if mine != theirs:
            raise ValueError(
                f"Sums merge only with the same numbers of factors and regressors; got {mine} "
                f"and {theirs}."
            )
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

    def _check_rows(self, exog: FloatArray, endog: FloatArray, weights: FloatArray | None) -> None:
        shapes = [exog.shape, endog.shape, endog.shape if weights is None else weights.shape]
        if shapes != [(len(endog), len(self.origin) - 1), (len(endog),), (len(endog),)]:
            raise ValueError(
                f"exog must have {len(self.origin) - 1} columns, and as many rows as endog and "
                f"the weights; got the shapes {shapes}."
            )
        if weights is not None and not np.all(valid := (weights > 0) & (weights < np.inf)):
            raise ValueError(
                f"Weights must be positive and finite; got {weights[~valid][0]}. Drop such rows."
            )


def _finish(tables: dict[tuple[int, int], GrowingTable], weights: list[FloatArray]) -> Crossings:
    order = sorted(range(len(weights)), key=lambda factor: -np.count_nonzero(weights[factor]))
    finished = {
        (first, second): tables[min(first, second), max(first, second)].finish(
            (len(weights[first]), len(weights[second])), transposed=first > second
        )
        for first, second in combinations(order, 2)
    }
    return Crossings(order, weights, finished)
