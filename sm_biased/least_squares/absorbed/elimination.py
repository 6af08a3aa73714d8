"""The normal equations of the effects, after the largest factor is eliminated exactly.

With A the diagonal matrix of that factor's weights, C its cross table with the levels of the
other factors and B their own cross products, the other effects solve a system whose matrix is
the Schur complement ``B - C' inv(A) C``. The eliminated effects are then means of what is left.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, combinations_with_replacement, pairwise

import numpy as np
from scipy import sparse

from ...utility.arrays import FloatArray, IntArray, divide
from .conjugate_gradients import NOISE, conjugate_gradients
from .cross_tables import Crossings, CrossTable
from .level_codes import averager, indicator
from .preconditioners import ROUNDING, SHIFT, LevelMatrix, Operator, laplacian, pair_inverse

# Iterate down to rounding: the effects can be far larger than the spread that they leave.
TOLERANCE = 1e-15
# Steps allowed to each preconditioner. The diagonal suffices if the levels are well mixed.
DIAGONAL_STEPS, MULTILEVEL_STEPS, FACTOR_STEPS, LAST_STEPS = 120, 400, 50, 5000
MAX_FACTOR_CELLS, MAX_FACTOR_WORK = 5e7, 1e11


class Elimination:
    """The system for the factors in ``rest``, of which there must be one at least.

    Its vectors stack those factors' levels, and ``spans`` says where each factor's are.
    """

    def __init__(self, crossings: Crossings):
        self.crossings = crossings
        self.first, *self.rest = crossings.needed
        self.tables = [crossings.tables[self.first, factor] for factor in self.rest]
        self.first_inverse = divide(1.0, crossings.weights[self.first], 0.0)
        ends = np.cumsum([0, *(len(crossings.weights[factor]) for factor in self.rest)])
        self.spans = [slice(start, stop) for start, stop in pairwise(ends)]
        weights = np.concatenate([crossings.weights[factor] for factor in self.rest])
        self.weights = np.where(weights > 0, weights, 1.0)  # A level without rows is left alone.
        # A block is one factor's levels in one connected group. A constant added to their effects
        # can be taken from those of the first factor.
        labels = [table.components[1] + span.start for table, span in zip(self.tables, self.spans)]
        self.blocks: IntArray = np.unique(np.concatenate(labels), return_inverse=True)[1]
        self._block_means = averager(self.blocks, self.weights)
        self._block_sums = indicator(self.blocks, np.ones(len(weights)), self.blocks.max() + 1)
        self.table_cells = sum(table.degrees.sum() for table in self.tables)
        self._is_formed = self.matrix_cells <= 4 * self.table_cells + 1e6
        self._stages = self._preconditioners()
        self._stage = next(self._stages)

    def __reduce__(self) -> tuple[type, tuple[Crossings]]:
        """Factorisations cannot be pickled, so they are made again."""
        return Elimination, (self.crossings,)

    def reduce(self, sums: Sequence[FloatArray]) -> FloatArray:
        """The right-hand sides, from each factor's level sums."""
        means = sums[self.first] * self.first_inverse[:, None]
        pairs = zip(self.rest, self.tables)
        return np.vstack([sums[factor] - table.transposed_times(means) for factor, table in pairs])

    def first_means(self, effects: FloatArray) -> FloatArray:
        """The mean of the other factors' effects over the rows at each level of the first."""
        means = self.tables[0].times(effects[self.spans[0]])
        for table, span in zip(self.tables[1:], self.spans[1:]):
            means += table.times(effects[span])
        means *= self.first_inverse[:, None]
        return means

    def centre(self, effects: FloatArray) -> FloatArray:
        """Effects less the weighted mean of their block."""
        return effects - (self._block_means @ effects)[self.blocks]

    def times(self, effects: FloatArray) -> FloatArray:
        """The product with the system's matrix."""
        if self._is_formed:
            return self.matrix.matrix @ effects
        means = self.first_means(effects)
        product = self.weights[:, None] * effects
        product -= np.vstack([table.transposed_times(means) for table in self.tables])
        for (one, here), (other, there) in combinations(zip(self.rest, self.spans), 2):
            table = self.crossings.tables[one, other]
            product[here] += table.times(effects[there])
            product[there] += table.transposed_times(effects[here])
        return product

    def solve(self, target: FloatArray, tolerance: float = TOLERANCE) -> FloatArray:
        """Centred effects, for right-hand sides that come from columns of about unit length."""
        effects, residual = np.zeros_like(target), target
        # Rounding does not harm a rough solution.
        clean = self._clean if tolerance < NOISE else np.asarray
        while True:
            precondition, steps = self._stage
            scale = self.matrix.scale if self._is_formed else self.weights
            # Overflow only means that this method does not converge.
            with np.errstate(all="ignore"):
                change, converged = conjugate_gradients(
                    self.times, precondition, clean, residual, scale, tolerance, steps,
                    may_stall=len(self.rest) > 1,
                )  # fmt: skip
            effects = self.centre(effects + change)
            # The search updates its residual, which can drift from the true one.
            residual = self._clean(target - self.times(effects))
            size = np.sqrt((1 / self.weights) @ residual**2 / (1 + self.weights @ effects**2))
            if converged and size.max() <= max(NOISE, 2 * tolerance):
                return effects
            if (stage := next(self._stages, None)) is None:
                raise RuntimeError(
                    "The fixed effects did not converge: the residuals' means by level are still "
                    f"{size.max():.0e} of the data's spread. Levels may be linked by very few rows "
                    "or very small weights. Absorb fewer factors, or even out the weights."
                )
            self._stage = stage

    def ridge_preconditioner(self, ridge: FloatArray) -> Operator:
        """An approximate inverse of the system's matrix plus a diagonal; exact if that is cheap."""
        if self._is_formed and self.matrix.is_cheap:
            return self.matrix.ridge_inverse(ridge + SHIFT * self.matrix.scale)
        return _dividing_by(self.diagonal + ridge)

    @property
    def product_cells(self) -> float:
        """The cells that `times` reads."""
        return self.matrix.matrix.nnz if self._is_formed else 2 * self.table_cells

    @cached_property
    def matrix_cells(self) -> float:
        """A bound on the cells of the system's matrix, known before it is formed."""
        sides = [(table.degrees, table.stripes[0].shape[1]) for table in self.tables]
        return sum(
            min(float(degrees @ others), width * other_width)
            for degrees, width in sides
            for others, other_width in sides
        )

    @cached_property
    def matrix(self) -> LevelMatrix:
        """The system's matrix."""
        count = len(self.rest)
        parts: list[list[sparse.csr_array | None]] = [[None] * count for _ in range(count)]
        for row, column in combinations_with_replacement(range(count), 2):
            shared = _inner_product(self.tables[row], self.first_inverse, self.tables[column])
            if row == column:
                part = laplacian(shared)
            else:
                part = self.crossings.tables[self.rest[row], self.rest[column]].whole() - shared
            parts[column][row], parts[row][column] = part.T, part
        if count == 1:  # Its one part is the whole.
            return LevelMatrix.of_laplacian(part, self.blocks)
        matrix = sparse.block_array(parts, format="csr")
        return LevelMatrix(matrix, self.blocks, self.weights, False)

    @cached_property
    def diagonal(self) -> FloatArray:
        """The diagonal of the system's matrix, kept above zero."""
        if self._is_formed:
            return np.maximum(self.matrix.matrix.diagonal(), ROUNDING * self.matrix.scale)
        shared = [
            sum(stripe.power(2).T @ self.first_inverse[span] for span, stripe in table)
            for table in self.tables
        ]
        return np.maximum(self.weights - np.hstack(shared), ROUNDING * self.weights)

    def _clean(self, residual: FloatArray) -> FloatArray:
        """Residuals sum to zero in each block, but for rounding, which this removes."""
        return residual - self._block_means.T @ (self._block_sums @ residual)

    def _preconditioners(self) -> Iterator[tuple[Operator, int]]:
        """Preconditioners from the cheapest up, each with the steps that it is allowed."""
        method = _dividing_by(self.diagonal)
        # The more the matrix would cost to form, the more steps are tried without it.
        if not self._is_formed:
            ratio = self.matrix_cells / self.table_cells
            yield method, min(int(DIAGONAL_STEPS * ratio / 10), LAST_STEPS)
        elif not self.matrix.is_cheap:
            yield method, DIAGONAL_STEPS
        if self.matrix_cells <= 20 * self.table_cells + MAX_FACTOR_CELLS:
            self._is_formed, matrix = True, self.matrix
            method = matrix.inverse if matrix.is_cheap else self._multilevel()
            yield method, MULTILEVEL_STEPS
            if matrix.factor_cells <= MAX_FACTOR_CELLS and matrix.factor_work <= MAX_FACTOR_WORK:
                yield matrix.inverse, FACTOR_STEPS
        yield method, LAST_STEPS

    def _multilevel(self) -> Operator:
        """Multigrid, and a correction for each pair of factors, in case they nearly coincide."""
        cycle = self.matrix.multilevel()
        pairs = [
            (np.r_[here, there], pair_inverse(self.crossings.tables[one, other]))
            for (one, here), (other, there) in combinations(zip(self.rest, self.spans), 2)
        ]

        def precondition(values: FloatArray) -> FloatArray:
            guess = cycle(values)
            for levels, inverse in pairs:
                guess[levels] += inverse(values[levels])
            return guess

        return precondition


def _dividing_by(diagonal: FloatArray) -> Operator:
    reciprocal = 1 / diagonal[:, None]
    return lambda values: reciprocal * values


def _inner_product(left: CrossTable, weights: FloatArray, right: CrossTable) -> sparse.csr_array:
    """``left.T @ diag(weights) @ right``."""
    total = sparse.csr_array((left.stripes[0].shape[1], right.stripes[0].shape[1]))
    for (span, one), other in zip(left, right.stripes):
        if all(10 * side.nnz >= side.shape[0] * side.shape[1] for side in (one, other)):
            total += sparse.csr_array(one.toarray().T @ (weights[span, None] * other.toarray()))
        else:
            total += one.T.tocsr() @ (sparse.diags_array(weights[span]) @ other)
    return total
