"""A small design on which a sandwich covariance varies as it does on the whole one.

Short data are their own sketch. Long data keep every influential row or cluster, and a sample of
the others in which each stands for several.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..utility.arrays import FloatArray, IntArray, divide, symmetric_power
from .leverage import residual_factors
from .sampling import by_size, stable_order
from .working_errors import STRIDE, WorkingErrors

BATCH_CELLS = 500_000
BLOCK_ROWS = 96


@dataclass(frozen=True, eq=False)
class Sketch:
    """The covariance is ``U' kernel U``, where U sums ``adjusted`` times residuals within units.

    Attributes
    ----------
    regressors : ndarray
        Orthonormal rows of the design: the scores' columns, and then any of absorbed effects.
    adjusted : ndarray
        The scores' columns, with the covariance's small-sample corrections.
    chances : ndarray
        The chance with which each row was kept.
    units : ndarray or None
        Each row's cluster or period. Without them each row is a unit.
    kernel : sparse matrix or None
        The weight of each pair of units; None for the identity.
    influence : ndarray or None
        How each error moves the scores, if the errors are not whitened as the rows are.
    df_share : float
        The share of the degrees of freedom left by absorbed effects that have no columns here.
    """

    regressors: FloatArray
    adjusted: FloatArray
    chances: FloatArray
    units: IntArray | None = None
    kernel: sparse.csr_array | None = None
    influence: FloatArray | None = None
    df_share: float = 1.0

    @cached_property
    def is_sample(self) -> bool:
        return bool(np.any(self.chances < 1))

    @cached_property
    def batches(self) -> list[IntArray]:
        """The rows of units of equal size."""
        return [] if self.units is None else list(by_size(self.units))

    @property
    def n_units(self) -> int:
        return len(self.chances) if self.units is None else int(self.units.max()) + 1

    def unit_sums(self, first: FloatArray, second: FloatArray) -> FloatArray:
        """Each unit's ``first.T @ second``, (units, columns of first, columns of second)."""
        if self.units is None:
            return first[:, :, None] * second[:, None, :]
        sums = np.zeros((self.n_units, first.shape[1], second.shape[1]))
        for rows in self.batches:
            sums[self.units[rows[:, 0]]] = first[rows].swapaxes(1, 2) @ second[rows]
        return sums

    def smoothed(self, sums: FloatArray) -> FloatArray:
        """The kernel times an array with a row for each unit."""
        if self.kernel is None:
            return sums
        return (self.kernel @ sums.reshape(len(sums), -1)).reshape(sums.shape)


class Experiment:
    """The estimator on a sketch, under one working model of the errors.

    A unit that was kept with chance p stands for 1 / p units. One large unit varies more than the
    sum of many small ones, so its noise is damped, and the rest of its mean is held steady.

    Attributes
    ----------
    truth, mean : ndarray
        The covariance of the scores, and the mean of its estimate.
    """

    def __init__(self, sketch: Sketch, errors: WorkingErrors):
        self.sketch, self.errors = sketch, errors
        rank, stands_for = sketch.adjusted.shape[1], 1 / sketch.chances[:, None]
        self._influence = sketch.regressors if sketch.influence is None else sketch.influence
        is_plain = sketch.influence is None and not errors.rho
        scaled = np.sqrt(stands_for) * self._influence[:, : rank if is_plain else None]
        products = scaled.T @ errors.times(scaled)
        self.truth = products[:rank, :rank]
        # The residuals' covariance is the errors' less left @ right.T.
        self._left = self._right = sketch.regressors
        self._products = np.eye(sketch.regressors.shape[1]) if is_plain else products
        if not is_plain:
            influence = errors.times(self._influence)
            self._left, self._right = residual_factors(sketch.regressors, influence, products)
        spread = self._spread()
        self.mean = _symmetric((stands_for * sketch.adjusted).T @ spread)
        self._damped, self._steady = stands_for**0.25 * sketch.adjusted, np.zeros((rank, rank))
        if sketch.is_sample:
            seen = (stands_for * sketch.regressors[:, :rank]).T @ self._influence[:, :rank]
            ridge = unsampled(_symmetric(seen))
            self.truth, self.mean = self.truth + ridge, self.mean + ridge
            damped = np.sqrt(stands_for) * sketch.adjusted
            self._steady = self.mean - _symmetric(damped.T @ spread)

    def _spread(self) -> FloatArray:
        """The residuals' covariances, each weighted as the estimator weights that pair of rows,
        times the adjusted rows."""
        sketch, left, right, adjusted = self.sketch, self._left, self._right, self.sketch.adjusted
        if sketch.kernel is None and sketch.units is None:
            return adjusted * (1 - np.einsum("ij,ij->i", left, right))[:, None]
        spread = adjusted.copy()
        if sketch.kernel is None:
            for rows in sketch.batches:
                spread[rows] -= left[rows] @ right[rows].swapaxes(1, 2) @ adjusted[rows]
            return spread
        # Take the rows in blocks, in order of unit. Each block reaches only a range of the others.
        units = np.arange(len(left)) if sketch.units is None else sketch.units
        order, positions = stable_order(units), self.errors.positions
        units, longest = units[order], int(np.ptp(positions % STRIDE))
        for start in range(0, len(order), BLOCK_ROWS):
            rows, own = order[start : start + BLOCK_ROWS], units[start : start + BLOCK_ROWS]
            band = sketch.kernel[own[0] : own[-1] + 1]
            span = slice(*np.searchsorted(units, [band.indices.min(), band.indices.max() + 1]))
            others, first, last = order[span], units[span][0], units[span][-1]
            weights = band[:, first : last + 1].toarray()[own - own[0]][:, units[span] - first]
            gaps = np.abs(positions[rows, None] - positions[others])
            covariances = self.errors.covariance(gaps, min(longest, int(gaps[weights != 0].max())))
            spread[rows] = (weights * (covariances - left[rows] @ right[others].T)) @ adjusted[
                others
            ]
        return spread

    @property
    def cost(self) -> float:
        """Multiplications that `degrees` needs for each contrast."""
        (rows, width), units = self._left.shape, self.sketch.n_units
        if self.sketch.kernel is not None:
            return np.inf if self.sketch.is_sample else 300.0 * rows**2
        low_rank = 20.0 * rows * width + units * width * min(units, width)
        return min(low_rank, rows**2 * width / len(self.truth)) if units == rows else low_rank

    def degrees(self, contrasts: FloatArray, means: FloatArray) -> FloatArray:
        """Satterthwaite's degrees of freedom, tr(C)^2 / tr(C^2), of each contrast's variance.

        C is the covariance of the units' sums, times the kernel. ``means`` are its traces.
        """
        loads = self.sketch.adjusted @ contrasts.T
        if self.sketch.kernel is not None:
            return divide(means**2, self._serial_squares(loads), 1.0)
        if (
            self.sketch.n_units
            == len(loads)
            < min(len(contrasts), len(self.truth)) * self._left.shape[1]
        ):
            return divide(means**2, self._row_squares(loads), 1.0)
        step = max(4 * BATCH_CELLS // (self.sketch.n_units * self._left.shape[1]), 1)
        batches = np.split(loads, range(step, len(contrasts), step), axis=1)
        return divide(means**2, np.concatenate([self._squares(one) for one in batches]), 1.0)

    def _squares(self, loads: FloatArray) -> FloatArray:
        """C is diagonal, less a matrix of low rank. So it need never be formed."""
        sketch = self.sketch
        units = np.arange(len(loads)) if sketch.units is None else sketch.units
        stands_for = np.zeros(sketch.n_units)
        stands_for[units] = 1 / sketch.chances
        members = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
        own = members @ loads**2
        loads = loads / np.sqrt(sketch.chances)[:, None]
        left = right = sketch.unit_sums(loads, self._left).swapaxes(0, 1)
        if self._right is not self._left:
            right = sketch.unit_sums(loads, self._right).swapaxes(0, 1)
        lost, right = np.einsum("cuk,cuk->uc", left, right), right.swapaxes(1, 2)
        cross = right @ left if len(own) > left.shape[2] else left @ right
        diagonal = stands_for @ own**2 - 2 * np.sum(own * lost, axis=0)
        return diagonal + np.einsum("cij,cji->c", cross, cross)

    def _row_squares(self, loads: FloatArray) -> FloatArray:
        """For many contrasts on single rows, it is quicker to square the hat matrix."""
        squares, weighted = loads**2, loads**2 / self.sketch.chances[:, None]
        leverages = np.einsum("ij,ij->i", self._left, self._right)
        total = (1 - 2 * leverages) @ (squares * weighted)
        for rows in np.array_split(np.arange(len(loads)), len(loads) ** 2 // BATCH_CELLS + 1):
            hats = self._left[rows] @ self._right.T
            total += np.sum(weighted[rows] * (hats**2 @ weighted), axis=0)
        return total

    def _serial_squares(self, loads: FloatArray) -> FloatArray:
        sketch, count = self.sketch, len(loads)
        residual = self.errors.times(np.eye(count)) - self._left @ self._right.T
        squares = []
        for load in loads.T:
            if sketch.units is None:
                covariance = load[:, None] * residual * load
            else:
                sums = sparse.csr_array((load, (sketch.units, np.arange(count))))
                covariance = sums @ (sums @ residual).T
            smoothed = sketch.smoothed(covariance)
            squares.append(np.einsum("ij,ji", smoothed, smoothed))
        return np.array(squares)

    @cached_property
    def _unsampled_root(self) -> FloatArray:
        """Of the covariance of what the rows outside the sketch add to the scores."""
        seen = self._influence.T @ self.errors.times(self._influence)
        return symmetric_power(self._products - seen, 0.5)

    def simulate(
        self, along: FloatArray, count: int, rng: np.random.Generator, diagonal: bool = False
    ) -> FloatArray:
        """Estimates for the columns of ``along``, (count, J, J), or their diagonals."""
        sketch, loads, parts = self.sketch, self._damped @ along, []
        errors = self.errors.draw(rng, count)
        scores = errors @ self._influence
        if sketch.is_sample:
            scores += rng.standard_normal(scores.shape) @ self._unsampled_root
        residuals = np.ascontiguousarray((errors - scores @ sketch.regressors.T).T)
        step = max(
            BATCH_CELLS // (sketch.n_units * loads.shape[1]), 1 if sketch.units is None else 32
        )
        for start in range(0, count, step):
            sums = sketch.unit_sums(residuals[:, start : start + step], loads)
            smoothed = sketch.smoothed(sums)
            if diagonal:
                parts.append(np.einsum("udj,udj->dj", sums, smoothed))
            else:
                parts.append(sums.transpose(1, 2, 0) @ smoothed.swapaxes(0, 1))
        steady = (
            along.T @ self._steady @ along
            if not diagonal
            else (self._steady @ along * along).sum(0)
        )
        return np.concatenate(parts) + steady


def unsampled(products: FloatArray) -> FloatArray:
    """Fills in the directions that a sample missed, given cross products that should be I.

    Added to both the truth and the mean, it has them estimated without bias.
    """
    return symmetric_power(0.05 * np.eye(len(products)) - products, 1)


def _symmetric(matrix: FloatArray) -> FloatArray:
    return (matrix + matrix.T) / 2
