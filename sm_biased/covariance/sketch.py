"""A small design on which a sandwich covariance varies as it does on the whole one.

Short data are their own sketch. Long data keep every influential row or cluster, and a sample of
the others in which each stands for several.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..core.calibration import Calibration
from ..utility.arrays import FloatArray, IntArray, squared_lengths, symmetric_power

BATCH_CELLS = 500_000
MAX_DRAWS, NARROW = 4096, 30
MAX_PRODUCTS = 3e9  # Multiplications spent on one reference, about a third of a second.


def sketch_rows(rank: int) -> int:
    """How many rows a sketch keeps."""
    return max(1500, 12 * rank)


def is_negligible(largest_leverage: float, rank: int) -> bool:
    """Whether no row or cluster counts for enough to move the size of a 5% test by 0.3 points."""
    return largest_leverage * np.sqrt(rank) < 0.01


def priorities(leverages: FloatArray) -> FloatArray:
    """Those with the highest priority are a sample, drawn in proportion to leverage."""
    return leverages / (1 - np.random.default_rng(len(leverages)).random(len(leverages)))


def highest(priority: FloatArray, count: int) -> IntArray:
    """Positions of the ``count`` largest values, or of all."""
    if len(priority) <= count:
        return np.arange(len(priority))
    return np.sort(np.argpartition(priority, -count)[-count:])


def chances(leverages: FloatArray, priority: FloatArray, count: int) -> FloatArray:
    """The chance with which each of at most ``count`` units was drawn; 0 for the others.

    This is the priority sampling of Duffield, Lund and Thorup (2007).
    """
    if len(priority) <= count:
        return np.ones(len(priority))
    threshold = np.partition(priority, -count - 1)[-count - 1]
    return np.where(priority > threshold, leverages / np.maximum(leverages, threshold + 1e-300), 0)


def by_size(units: IntArray) -> Iterator[IntArray]:
    """Positions of the rows of units of equal size, (units, size), so that each size is a batch."""
    order, sizes = np.argsort(units, kind="stable"), np.bincount(units)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        yield order[starts[sizes == size, None] + np.arange(size)]


def canonical_order(regressors: FloatArray, units: IntArray | None = None) -> IntArray:
    """An order of rows, with each unit's together, that does not depend on the order given."""
    generic = regressors @ np.cos(np.arange(regressors.shape[1]) + 1.0)
    keys = [generic, squared_lengths(regressors)]
    if units is not None:
        keys += [units, *(np.bincount(units, key)[units] for key in keys)]
    return np.lexsort(np.floor(np.array(keys) * np.pi * 1e7))


@dataclass(frozen=True, eq=False)
class Sketch:
    """The covariance is ``U' kernel U``, where U sums ``adjusted`` times residuals within units.

    Attributes
    ----------
    regressors : ndarray
        Orthonormal rows of the design.
    adjusted : ndarray
        The same with the covariance's small-sample corrections.
    chances : ndarray or float
        The chance with which each row was kept.
    ways : list of ndarray
        Each row's unit, for every way of summing. Without any, each row is a unit.
    kernel : sparse matrix or None
        The weight of each pair of units; None for the identity.
    clipped : bool
        Whether negative eigenvalues are set to zero.
    """

    regressors: FloatArray
    adjusted: FloatArray
    chances: FloatArray | float = 1.0
    ways: tuple[IntArray, ...] = ()
    kernel: sparse.csr_array | None = None
    clipped: bool = False


class SketchCalibration(Calibration):
    """Calibration by simulating errors on a sketch.

    A unit that was kept with chance p stands for 1 / p units, and is scaled up to match. One large
    unit varies more than the sum of many small ones, so its noise is multiplied by the root of p.
    """

    def __init__(self, sketch: Sketch, df_test: float):
        super().__init__(df_test)
        self.sketch = sketch
        self._chances = np.reshape(sketch.chances, (-1, 1))
        self._is_sample = bool(np.any(self._chances < 1))
        self._regressors, self._adjusted = sketch.regressors, sketch.adjusted
        if self._is_sample:
            scaled = sketch.regressors / np.sqrt(self._chances)
            rotation = symmetric_power(scaled.T @ scaled, -0.5, 1e-9)
            self._regressors = scaled @ rotation
            self._adjusted = sketch.adjusted / np.sqrt(self._chances) @ rotation
        self._damped = self._adjusted * self._chances**0.25

    @cached_property
    def expectation(self) -> FloatArray:  # type: ignore[override]
        return self._mean(self._adjusted, self._regressors * np.sqrt(self._chances))

    @cached_property
    def draws(self) -> FloatArray:  # type: ignore[override]
        return self.draws_along(np.eye(self._regressors.shape[1]))

    def draws_along(self, basis: FloatArray) -> FloatArray:
        """A few simulated estimates along some directions."""
        count = int(np.clip(500_000 // basis.shape[1] ** 2, 4, 128))
        draws = self._simulate(basis, count, np.random.default_rng([1, self._seed]))
        # Rounded as a file holds them, so that results are the same after loading.
        draws = np.tril(draws.astype(np.float32).astype(float))
        return draws + np.swapaxes(np.tril(draws, -1), 1, 2)

    @cached_property
    def _seed(self) -> int:
        """A seed made from the rows, so that the saved draws cannot be used to recover them."""
        leverages = np.sort(squared_lengths(self.sketch.regressors))
        rounded = np.floor(leverages / leverages[-1] * np.pi * 1e4)
        return int.from_bytes(hashlib.sha256(rounded.astype("<i8").tobytes()).digest())

    def _batches(self, basis: FloatArray) -> Iterator[FloatArray]:
        (rows, rank), rng = self._regressors.shape, np.random.default_rng(self._seed)
        width = rank if self.sketch.clipped else basis.shape[1]
        cost = 20 * width**3 + rows * (2 * rank + 100 + 30 * width + width**2 // 4)
        most, done = min(MAX_PRODUCTS / cost, MAX_DRAWS), 0
        if rank <= NARROW:  # Start with the stored draws, which are often enough.
            done = len(self.draws)
            yield basis.T @ self.draws @ basis
        while done < most:
            count = done or int(np.clip(most / 8, 8, 128))
            done += count
            yield self._simulate(basis, count, rng)

    def _simulate(self, basis: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        """Estimates along ``basis``, (count, J, J)."""
        regressors, clipped = self._regressors, self.sketch.clipped
        along = np.eye(len(basis)) if clipped else basis
        adjusted, parts = self._damped @ along, []
        step = max(BATCH_CELLS // adjusted.size, 32 if self.sketch.ways else 1)
        for start in range(0, count, step):
            errors = rng.standard_normal((min(step, count - start), len(regressors)))
            parts.append(self._sandwiches(adjusted, errors - errors @ regressors @ regressors.T))
        estimates = np.concatenate(parts)
        if self._is_sample:
            estimates += along.T @ self._steady_part @ along
        return basis.T @ symmetric_power(estimates, 1) @ basis if clipped else estimates

    @cached_property
    def _steady_part(self) -> FloatArray:
        return self.expectation - self._mean(self._damped, self._regressors)

    @cached_property
    def _batched_units(self) -> list[tuple[IntArray, IntArray]]:
        """Units of equal size with the positions of their rows, numbered through all the ways."""
        found, first = [], 0
        for units in self.sketch.ways:
            found += [(first + units[rows[:, 0]], rows) for rows in by_size(units)]
            first += units.max() + 1
        return found

    def _sandwiches(self, adjusted: FloatArray, residuals: FloatArray) -> FloatArray:
        if not self.sketch.ways:
            sums = np.ascontiguousarray(residuals.T)[:, :, None] * adjusted[:, None, :]
        else:
            sums = np.zeros(
                (sum(way.max() + 1 for way in self.sketch.ways), len(residuals), adjusted.shape[1])
            )
            for units, rows in self._batched_units:
                sums[units] = residuals[:, rows].swapaxes(0, 1) @ adjusted[rows]
        kernel, weighted = self.sketch.kernel, sums
        if kernel is not None:
            weighted = (kernel @ sums.reshape(len(sums), -1)).reshape(sums.shape)
        return sums.transpose(1, 2, 0) @ weighted.swapaxes(0, 1)

    @cached_property
    def _membership(self) -> sparse.csr_array:
        """Units by rows."""
        rows = np.arange(len(self._regressors))
        ways = self.sketch.ways or (rows,)
        return sparse.vstack([sparse.csr_array((np.ones(len(rows)), (w, rows))) for w in ways])

    def _mean(self, adjusted: FloatArray, regressors: FloatArray) -> FloatArray:
        """The mean estimate, given that residuals have the covariance I less the hat matrix."""
        kernel = self.sketch.kernel
        if kernel is None and not self.sketch.ways:
            return (adjusted.T * (1 - squared_lengths(regressors))) @ adjusted
        if kernel is None:
            kept = adjusted.copy()
            for _, rows in self._batched_units:
                kept[rows] -= regressors[rows] @ regressors[rows].swapaxes(1, 2) @ adjusted[rows]
            return adjusted.T @ kept
        left = self._membership.T.tocsr()
        right = kernel @ self._membership
        total = np.zeros((adjusted.shape[1],) * 2)
        for start in range(0, len(adjusted), 256):
            rows = np.arange(start, min(start + 256, len(adjusted)))
            pairs = left[start : start + 256] @ right
            others = np.flatnonzero(np.bincount(pairs.indices))
            covariances = (rows[:, None] == others) - regressors[rows] @ regressors[others].T
            covariances *= pairs[:, others].toarray()
            total += adjusted[rows].T @ (covariances @ adjusted[others])
        return total
