"""A small design on which a sandwich covariance varies as it does on the whole one.

Short data are their own sketch. Long data keep every influential row or cluster, and a sample of
the others in which each stands for several.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..utility.arrays import FloatArray, IntArray, symmetric_power
from .sampling import by_size

BLOCK_ROWS = 64  # A kernel's band is multiplied so many rows at a time.


@dataclass(frozen=True, eq=False)
class Sketch:
    """Rows on which the estimate is U'KU, where U sums ``adjusted`` times residuals by cluster.

    Attributes
    ----------
    regressors : ndarray
        Orthonormal rows of the design: the scores' columns, and then any of absorbed effects.
    adjusted : ndarray
        The scores' columns, with the covariance's corrections for leverage.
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
    multiplier : float
        A factor on the whole estimate.
    places : ndarray or None
        Which of a draw's independent errors each row gets, if not in turn.
    """

    regressors: FloatArray
    adjusted: FloatArray
    inclusion: FloatArray
    clusters: IntArray | None = None
    kernel: sparse.csr_array | None = None
    influence: FloatArray | None = None
    df_share: float = 1.0
    multiplier: float = 1.0
    places: IntArray | None = None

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

    @cached_property
    def kernel_blocks(self) -> list[tuple[slice, slice, FloatArray]]:
        """The kernel's band as dense blocks, each with its rows and columns, for BLAS's sake."""
        assert self.kernel is not None
        blocks = []
        for start in range(0, self.n_clusters, BLOCK_ROWS):
            band = self.kernel[rows := slice(start, start + BLOCK_ROWS)]
            columns = slice(band.indices.min(), band.indices.max() + 1)
            blocks.append((rows, columns, band[:, columns].toarray()))
        return blocks

    def smoothed(self, sums: FloatArray) -> FloatArray:
        """The kernel times an array with a row for each cluster."""
        if self.kernel is None:
            return sums
        flat = sums.reshape(len(sums), -1)
        result = np.empty(flat.shape)
        for rows, columns, block in self.kernel_blocks:
            np.matmul(block, flat[columns], out=result[rows])
        return result.reshape(sums.shape)

    def quadratic(self, sums: FloatArray) -> FloatArray:
        """U'KU for each U in ``sums``, (clusters, count, columns)."""
        return sums.transpose(1, 2, 0) @ self.smoothed(sums).swapaxes(0, 1)


def unsampled(gram: FloatArray) -> FloatArray:
    """What raises a sample's Q'Q, which should be I, to 0.05 in the directions that it missed.

    Added to both the truth and the mean, it has those directions estimated without bias.
    """
    return symmetric_power(0.05 * np.eye(len(gram)) - gram, 1)
