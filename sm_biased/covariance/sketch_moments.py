"""The mean, the noise and simulated values of a sandwich covariance on a sketch."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from ..core.calibration import variances_along
from ..utility.arrays import FloatArray, IntArray, divide, squared_lengths, symmetric_power
from ..utility.products import symmetric_product, times_triangular
from .leverage import residual_factors
from .sampling import stable_order
from .sketch import BLOCK_ROWS, Sketch, unsampled
from .working_errors import STRIDE, WorkingErrors

BATCH_CELLS = 500_000  # So many stay in the processor's cache.


class SketchMoments:
    """The estimator on a sketch, under one working model of the errors.

    A cluster kept with probability p stands for 1 / p independent ones, which multiply both the
    mean and the variance of its term by 1 / p. So simulation multiplies the term by 1 / sqrt(p),
    which gives that variance, and adds the rest of the mean as a constant.

    Attributes
    ----------
    truth, mean : ndarray
        The covariance of the scores, and the mean of its estimate.
    """

    def __init__(self, sketch: Sketch, errors: WorkingErrors):
        self.sketch, self.errors = sketch, errors
        rank, stands_for = sketch.adjusted.shape[1], 1 / sketch.inclusion[:, None]
        self._influence = sketch.regressors if sketch.influence is None else sketch.influence
        # The residuals' covariance is the errors' less left @ right.T.
        self._left = self._right = sketch.regressors
        if sketch.influence is None and errors.is_white:
            self._score_covariance = np.eye(sketch.regressors.shape[1])
            self.truth = sampled = self._sampled_gram()
        else:
            scaled = np.sqrt(stands_for) * self._influence
            self._score_covariance = scaled.T @ errors.covariance_times(scaled)
            self.truth, sampled = self._score_covariance[:rank, :rank], None
            self._left, self._right = residual_factors(
                sketch.regressors, errors.covariance_times(self._influence), self._score_covariance
            )
        self.mean, self._constant = np.zeros((2, rank, rank))
        # A kernel links rows of unequal inclusion, so only without one is each term symmetric.
        product = symmetric_product if sketch.kernel is None else _symmetrized_product
        for rows, weighted in self._weighted_covariance():
            adjusted, count = sketch.multiplier * sketch.adjusted[rows], stands_for[rows]
            if np.any(count > 1):
                self._constant += product((count - np.sqrt(count)) * adjusted, weighted)
            self.mean += product(count * adjusted, weighted)
        if sketch.is_sample:
            ridge = unsampled(self._sampled_gram() if sampled is None else sampled)
            self.truth, self.mean = self.truth + ridge, self.mean + ridge
            self._constant += ridge

    def _sampled_gram(self) -> FloatArray:
        """The scores' Q'Q, as the sample estimates it."""
        sketch, rank = self.sketch, self.sketch.adjusted.shape[1]
        regressors = sketch.regressors[:, :rank]
        is_plain = sketch.kernel is None and sketch.influence is None and not sketch.is_sample
        if is_plain and squared_lengths(regressors).sum() > rank - 1e-9:  # No row is missing.
            return np.eye(rank)
        return symmetric_product(regressors / sketch.inclusion[:, None], self._influence[:, :rank])

    def _weighted_covariance(self) -> Iterator[tuple[IntArray | slice, FloatArray]]:
        """Batches of the rows of M @ adjusted, with their indices.

        M is the residuals' covariance, with each pair of rows weighted by K.
        """
        sketch, left, right, adjusted = self.sketch, self._left, self._right, self.sketch.adjusted
        if sketch.kernel is not None:
            yield slice(None), self._serial_covariance(sketch.kernel)
        elif sketch.clusters is None:
            yield slice(None), adjusted * (1 - np.einsum("ij,ij->i", left, right))[:, None]
        else:
            for rows in sketch.batches:
                hats = left[rows] @ right[rows].swapaxes(1, 2)
                weighted = (np.eye(rows.shape[1]) - hats) @ adjusted[rows]
                yield rows.ravel(), weighted.reshape(rows.size, -1)

    def _serial_covariance(self, kernel: sparse.csr_array) -> FloatArray:
        sketch, left, right, adjusted = self.sketch, self._left, self._right, self.sketch.adjusted
        weighted = np.empty(adjusted.shape)
        # Take the rows in blocks, by cluster. Each block reaches only a range of the others.
        clusters = np.arange(len(left)) if sketch.clusters is None else sketch.clusters
        order, times = stable_order(clusters), self.errors.positions % STRIDE
        clusters = clusters[order]
        for start in range(0, len(order), BLOCK_ROWS):
            rows, own = order[start : start + BLOCK_ROWS], clusters[start : start + BLOCK_ROWS]
            band = kernel[own[0] : own[-1] + 1]
            span = slice(*np.searchsorted(clusters, [band.indices.min(), band.indices.max() + 1]))
            others, first, last = order[span], clusters[span][0], clusters[span][-1]
            weights = band[:, first : last + 1].toarray()[own - own[0]][:, clusters[span] - first]
            longest = np.abs(times[rows, None] - times[others])[weights != 0].max()
            covariances = self.errors.between(rows, others, int(longest))
            covariances -= left[rows] @ right[others].T
            weighted[rows] = (weights * covariances) @ adjusted[others]
        return weighted

    @property
    def multiplications(self) -> float:
        """Roughly how many multiplications `degrees` needs for each contrast."""
        (rows, width), clusters = self._left.shape, self.sketch.n_clusters
        if self.sketch.kernel is not None:
            return np.inf if self.sketch.is_sample else 300.0 * rows**2
        low_rank = 20.0 * rows * width + clusters * width * min(clusters, width)
        return min(low_rank, rows**2 * width / len(self.truth)) if clusters == rows else low_rank

    def degrees(self, contrasts: FloatArray, means: FloatArray) -> FloatArray:
        """Satterthwaite's degrees of freedom, tr(C)^2 / tr(C^2), of each contrast's variance.

        C is the covariance of the clusters' sums, times the kernel. ``means`` are its traces.
        """
        loads = self.sketch.adjusted @ (np.sqrt(self.sketch.multiplier) * contrasts.T)
        if self.sketch.kernel is not None:
            return divide(means**2, self._serial_squares(loads), 1.0)
        low_rank = min(len(contrasts), len(self.truth)) * self._left.shape[1]
        if self.sketch.n_clusters == len(loads) < low_rank:
            return divide(means**2, self._row_squares(loads), 1.0)
        step = max(4 * BATCH_CELLS // (self.sketch.n_clusters * self._left.shape[1]), 1)
        batches = np.split(loads, range(step, len(contrasts), step), axis=1)
        return divide(
            means**2, np.concatenate([self._cluster_squares(one) for one in batches]), 1.0
        )

    def _cluster_squares(self, loads: FloatArray) -> FloatArray:
        """tr(C^2) without a kernel. C is diagonal less a low rank, so it is never formed."""
        sketch = self.sketch
        clusters = np.arange(len(loads)) if sketch.clusters is None else sketch.clusters
        stands_for = np.zeros(sketch.n_clusters)
        stands_for[clusters] = 1 / sketch.inclusion
        summing = sparse.csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))
        own = summing @ loads**2
        loads = loads / np.sqrt(sketch.inclusion)[:, None]
        left = right = sketch.cluster_sums(loads, self._left).swapaxes(0, 1)
        if self._right is not self._left:
            right = sketch.cluster_sums(loads, self._right).swapaxes(0, 1)
        lost, right = np.einsum("cuk,cuk->uc", left, right), right.swapaxes(1, 2)
        cross = right @ left if len(own) > left.shape[2] else left @ right
        diagonal = stands_for @ own**2 - 2 * np.sum(own * lost, axis=0)
        return diagonal + np.einsum("cij,cji->c", cross, cross)

    def _row_squares(self, loads: FloatArray) -> FloatArray:
        """tr(C^2) from the squared hat matrix, which is quicker for many contrasts on rows."""
        squares, weighted = loads**2, loads**2 / self.sketch.inclusion[:, None]
        leverages = np.einsum("ij,ij->i", self._left, self._right)
        total = (1 - 2 * leverages) @ (squares * weighted)
        for rows in np.array_split(np.arange(len(loads)), len(loads) ** 2 // BATCH_CELLS + 1):
            hats = self._left[rows] @ self._right.T
            total += np.sum(weighted[rows] * (hats**2 @ weighted), axis=0)
        return total

    def _serial_squares(self, loads: FloatArray) -> FloatArray:
        """tr(C^2) with a kernel, from the residuals' whole covariance."""
        sketch, count = self.sketch, len(loads)
        residual = self.errors.covariance_times(np.eye(count)) - self._left @ self._right.T
        squares = []
        for load in loads.T:
            if sketch.clusters is None:
                covariance = load[:, None] * residual * load
            else:
                sums = sparse.csr_array((load, (sketch.clusters, np.arange(count))))
                covariance = sums @ (sums @ residual).T
            smoothed = sketch.smoothed(covariance)
            squares.append(np.einsum("ij,ji", smoothed, smoothed))
        return np.array(squares)

    @cached_property
    def _unsampled_root(self) -> FloatArray:
        """A root of the covariance of what the rows outside the sketch add to the scores."""
        sampled = self._influence.T @ self.errors.covariance_times(self._influence)
        return symmetric_power(self._score_covariance - sampled, 0.5)

    def simulate(self, along: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        """Estimates for the columns of ``along``, (count, J, J)."""
        return self._products(along, count, rng, by_draw=True) + along.T @ self._constant @ along

    def simulated_degrees(
        self, contrasts: FloatArray, count: int, rng: np.random.Generator
    ) -> FloatArray:
        """`degrees`, from a few draws.

        For the clusters' sums u and v in two draws, u'Ku has the mean tr(C), and (u'Kv)^2 the mean
        tr(C^2). So each pair of draws is an observation, and a few dozen draws are enough.
        """
        products, pairs = self._products(contrasts.T, count, rng, False), np.triu_indices(count, 1)
        constant = variances_along(self._constant, contrasts)[:, None]
        own = np.diagonal(products, axis1=1, axis2=2) + constant
        means_squared = np.sum(own[:, pairs[0]] * own[:, pairs[1]], axis=1)
        return divide(means_squared, squared_lengths(products[:, pairs[0], pairs[1]]), 1.0)

    def _products(
        self, along: FloatArray, count: int, rng: np.random.Generator, by_draw: bool
    ) -> FloatArray:
        """U'KU, with the columns of U running over ``along`` in each draw, or the other way."""
        sketch, errors = self.sketch, self.errors.draw(rng, count)
        errors = errors if sketch.places is None else errors[:, sketch.places]
        scores = errors @ self._influence
        if sketch.is_sample:
            scores += rng.standard_normal(scores.shape) @ self._unsampled_root
        residuals = errors.T - sketch.regressors @ scores.T
        residuals *= np.sqrt(sketch.multiplier / np.sqrt(sketch.inclusion))[:, None]
        size, (rank, width) = len(residuals) // sketch.n_clusters, along.shape
        if count * (size + width) * rank < size * width * (rank + count):
            # With few draws of large clusters, there are fewer sums to project than rows.
            sums = sketch.cluster_sums(residuals, sketch.adjusted).reshape(-1, rank)
            found = times_triangular(sums, along).reshape(-1, count, width)
            return sketch.quadratic(found if by_draw else found.swapaxes(1, 2).copy())
        loads = times_triangular(sketch.adjusted, along)
        outer, inner = (residuals, loads) if by_draw else (loads, residuals)
        step = max(BATCH_CELLS // (sketch.n_clusters * inner.shape[1]), min(size, 32))
        parts = np.split(outer, range(step, outer.shape[1], step), axis=1)
        return np.concatenate([sketch.quadratic(sketch.cluster_sums(one, inner)) for one in parts])


def _symmetrized_product(left: FloatArray, right: FloatArray) -> FloatArray:
    product = left.T @ right
    return (product + product.T) / 2
