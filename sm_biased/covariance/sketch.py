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

BATCH_CELLS, BLOCK_ROWS = 500_000, 96  # Sizes of work that stay in the processor's cache.


@dataclass(frozen=True, eq=False)
class Sketch:
    """Rows on which the estimate is U'KU, where U sums ``adjusted`` times residuals by cluster.

    Attributes
    ----------
    regressors : ndarray
        Orthonormal rows of the design: the scores' columns, and then any of absorbed effects.
    adjusted : ndarray
        The scores' columns, with the covariance's small-sample corrections.
    inclusion : ndarray
        The probability with which each row was kept.
    clusters : ndarray or None
        The code of each row's cluster or period. Without them each row is a cluster.
    kernel : sparse matrix or None
        K, the weight of each pair of clusters; None for the identity.
    influence : ndarray or None
        How each error moves the scores, if sampling weights make that differ from the regressors.
    df_share : float
        The share of the degrees of freedom left by absorbed effects that have no columns here.
    """

    regressors: FloatArray
    adjusted: FloatArray
    inclusion: FloatArray
    clusters: IntArray | None = None
    kernel: sparse.csr_array | None = None
    influence: FloatArray | None = None
    df_share: float = 1.0

    @cached_property
    def is_sample(self) -> bool:
        return bool(np.any(self.inclusion < 1))

    @cached_property
    def batches(self) -> list[IntArray]:
        """The rows of clusters of equal size."""
        return [] if self.clusters is None else list(by_size(self.clusters))

    @property
    def n_clusters(self) -> int:
        return len(self.inclusion) if self.clusters is None else int(self.clusters.max()) + 1

    def cluster_sums(self, first: FloatArray, second: FloatArray) -> FloatArray:
        """Each cluster's ``first.T @ second``, (clusters, columns of first, columns of second)."""
        if self.clusters is None:
            return first[:, :, None] * second[:, None, :]
        sums = np.zeros((self.n_clusters, first.shape[1], second.shape[1]))
        for rows in self.batches:
            sums[self.clusters[rows[:, 0]]] = first[rows].swapaxes(1, 2) @ second[rows]
        return sums

    def smoothed(self, sums: FloatArray) -> FloatArray:
        """The kernel times an array with a row for each cluster."""
        if self.kernel is None:
            return sums
        return (self.kernel @ sums.reshape(len(sums), -1)).reshape(sums.shape)


class Experiment:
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
        is_spherical = sketch.influence is None and not errors.rho
        scaled = np.sqrt(stands_for) * self._influence[:, : rank if is_spherical else None]
        score_covariance = scaled.T @ errors.covariance_times(scaled)
        self.truth = score_covariance[:rank, :rank]
        # The residuals' covariance is the errors' less left @ right.T.
        self._left = self._right = sketch.regressors
        self._score_covariance = (
            np.eye(sketch.regressors.shape[1]) if is_spherical else score_covariance
        )
        if not is_spherical:
            influence = errors.covariance_times(self._influence)
            self._left, self._right = residual_factors(
                sketch.regressors, influence, score_covariance
            )
        weighted = self._weighted_covariance()
        self.mean = _symmetric((stands_for * sketch.adjusted).T @ weighted)
        self._damped, self._constant = stands_for**0.25 * sketch.adjusted, np.zeros((rank, rank))
        if sketch.is_sample:
            sampled = (stands_for * sketch.regressors[:, :rank]).T @ self._influence[:, :rank]
            ridge = unsampled(_symmetric(sampled))
            self.truth, self.mean = self.truth + ridge, self.mean + ridge
            damped = np.sqrt(stands_for) * sketch.adjusted
            self._constant = self.mean - _symmetric(damped.T @ weighted)

    def _weighted_covariance(self) -> FloatArray:
        """M @ adjusted, where M is the residuals' covariance with each pair weighted by K."""
        sketch, left, right, adjusted = self.sketch, self._left, self._right, self.sketch.adjusted
        if sketch.kernel is None and sketch.clusters is None:
            return adjusted * (1 - np.einsum("ij,ij->i", left, right))[:, None]
        weighted = adjusted.copy()
        if sketch.kernel is None:
            for rows in sketch.batches:
                weighted[rows] -= left[rows] @ right[rows].swapaxes(1, 2) @ adjusted[rows]
            return weighted
        # Take the rows in blocks, by cluster. Each block reaches only a range of the others.
        clusters = np.arange(len(left)) if sketch.clusters is None else sketch.clusters
        order, positions = stable_order(clusters), self.errors.positions
        clusters, longest = clusters[order], int(np.ptp(positions % STRIDE))
        for start in range(0, len(order), BLOCK_ROWS):
            rows, own = order[start : start + BLOCK_ROWS], clusters[start : start + BLOCK_ROWS]
            band = sketch.kernel[own[0] : own[-1] + 1]
            span = slice(*np.searchsorted(clusters, [band.indices.min(), band.indices.max() + 1]))
            others, first, last = order[span], clusters[span][0], clusters[span][-1]
            weights = band[:, first : last + 1].toarray()[own - own[0]][:, clusters[span] - first]
            lags = np.abs(positions[rows, None] - positions[others])
            covariances = self.errors.autocovariance(
                lags, min(longest, int(lags[weights != 0].max()))
            )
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
        loads = self.sketch.adjusted @ contrasts.T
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
            BATCH_CELLS // (sketch.n_clusters * loads.shape[1]),
            1 if sketch.clusters is None else 32,
        )
        for start in range(0, count, step):
            sums = sketch.cluster_sums(residuals[:, start : start + step], loads)
            smoothed = sketch.smoothed(sums)
            if diagonal:
                parts.append(np.einsum("udj,udj->dj", sums, smoothed))
            else:
                parts.append(sums.transpose(1, 2, 0) @ smoothed.swapaxes(0, 1))
        if diagonal:
            return np.concatenate(parts) + np.sum(self._constant @ along * along, axis=0)
        return np.concatenate(parts) + along.T @ self._constant @ along


def unsampled(gram: FloatArray) -> FloatArray:
    """What raises a sample's Q'Q, which should be I, to 0.05 in the directions that it missed.

    Added to both the truth and the mean, it has those directions estimated without bias.
    """
    return symmetric_power(0.05 * np.eye(len(gram)) - gram, 1)


def _symmetric(matrix: FloatArray) -> FloatArray:
    return (matrix + matrix.T) / 2
