"""Covariances for errors that are correlated within clusters, in one way or two."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..core.robust import RobustCovariance
from ..core.rows import Rows
from ..least_squares.absorbed.dummies import WithDummies
from ..least_squares.orthonormal import leverage_probe, orthonormal_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray, squared_lengths, symmetric_power
from .base import Piece, Reader, Sandwich
from .cluster_sums import ClusterSums
from .sketch import Sketch, canonical_order, chances, is_negligible, priorities, sketch_rows


def recoded(codes: IntArray) -> IntArray:
    """Codes that run from zero without a gap."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def check_clusters(count: int) -> int:
    """The number of clusters, if it is enough."""
    if count < 2:
        raise ValueError("Clustering needs at least 2 clusters; groups has a single value.")
    return int(count)


def cluster_chances(design: RegressionDesign, leverages: FloatArray) -> FloatArray:
    """The chance with which each cluster enters a sketch; 0 for those left out."""
    rows_each = min(design.moments.nobs / len(leverages), design.rank)
    count = max(sketch_rows(design.rank) // rows_each, 2 * design.rank + 60)
    return chances(leverages, priorities(leverages), int(count))


@dataclass(frozen=True, eq=False, kw_only=True)
class Clustered(Sandwich[ClusterSums]):
    """Liang and Zeger's covariance. ``positions`` are the codes of ``n_groups`` clusters."""

    name: str = "cluster"
    correction: str = "cluster"
    df_correction: bool = True
    n_groups: int = 0
    is_clustered: ClassVar[bool] = True

    @property
    def label(self) -> str:
        return f"{self.n_groups} clusters"

    @property
    def clusters(self) -> IntArray | None:
        return self.positions

    def df_denom(self, design: RegressionDesign) -> int:
        return self.n_groups - 1 if self.df_correction else design.df_resid

    def placed_at(self, positions: IntArray) -> Self:
        codes = recoded(positions)
        return replace(self, positions=codes, n_groups=int(codes.max()) + 1)

    def piece(self, rows: Rows) -> Piece:
        return Piece(rows, self.positions, pd.RangeIndex(self.n_groups))

    def accumulate(
        self, design: RegressionDesign, params: FloatArray, survey: bool, piece: Piece
    ) -> ClusterSums:
        return ClusterSums.of(design, params, survey, piece)

    def counted(self, sums: ClusterSums) -> Self:
        return replace(self, n_groups=check_clusters(len(sums.labels)))

    def multiplier(self, design: RegressionDesign, clusters: int = 0) -> float:
        return super().multiplier(design, clusters or self.n_groups)

    def finish(self, design: RegressionDesign, sums: ClusterSums) -> FloatArray:
        return self.multiplier(design) * (sums.scores.T @ sums.scores)

    def sketch(self, design: RegressionDesign, sums: ClusterSums, read: Reader) -> Sketch | None:
        # If no cluster has much leverage, skip the simulation: the size of a 5% test is then off by
        # half a point at most.
        if sums.leverages.max() * np.sqrt(1 + design.rank / 15) < 0.014:
            return None
        chance = cluster_chances(design, sums.leverages)
        kept = chance > 0
        return sums.sketch(design, read, sums.labels[kept], chance[kept], self.multiplier(design))


# The sums within each kind of cluster, and within their intersections.
TwoWaySums = list[ClusterSums]


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoWayClustered(Sandwich[TwoWaySums]):
    """The covariance of Cameron, Gelbach and Miller (2011). ``positions`` has two columns.

    It need not be positive semidefinite. Negative eigenvalues are set to zero, in the scores so
    that units do not matter.
    """

    name: str = "cluster"
    correction: str = "cluster"
    df_correction: bool = True
    n_groups: tuple[int, ...] = ()
    is_clustered: ClassVar[bool] = True

    @property
    def label(self) -> str:
        return f"{' x '.join(map(str, self.n_groups))} clusters"

    @property
    def clusters(self) -> IntArray | None:
        """The coarser of the two ways, since a fold can keep only one of them whole."""
        return None if self.positions is None else self.positions[:, np.argmin(self.n_groups)]

    def df_denom(self, design: RegressionDesign) -> int:
        return min(self.n_groups) - 1 if self.df_correction else design.df_resid

    def placed_at(self, positions: IntArray) -> Self:
        codes = np.column_stack([recoded(way) for way in positions.T])
        return replace(self, positions=codes, n_groups=tuple((codes.max(axis=0) + 1).tolist()))

    def _ways(self) -> list[IntArray]:
        assert self.positions is not None
        first, second = self.positions.T
        return [first, second, pd.factorize(first * self.n_groups[1] + second)[0]]

    def _weights(self, design: RegressionDesign, sums: TwoWaySums) -> list[float]:
        """Rows that share both clusters were counted twice, so the third way is subtracted."""
        counts = [len(way.labels) for way in sums]
        if design.moments.absorbed:  # As in fixest. Otherwise each has its own, as in statsmodels.
            counts = [min(counts)] * 3
        return [sign * self.multiplier(design, count) for sign, count in zip((1, 1, -1), counts)]

    def with_dummies(self, design: RegressionDesign, rows: Rows) -> WithDummies | None:
        """None: with the dummies in it, zeroing negative eigenvalues would change the result."""
        return None

    def accumulate(
        self, design: RegressionDesign, params: FloatArray, survey: bool, piece: Piece
    ) -> TwoWaySums:
        pieces = (Piece(piece.rows, way, pd.RangeIndex(way.max() + 1)) for way in self._ways())
        return [ClusterSums.of(design, params, survey, one) for one in pieces]

    def _unclipped(self, design: RegressionDesign, sums: TwoWaySums) -> FloatArray:
        weighted = zip(self._weights(design, sums), sums)
        return np.sum([weight * (way.scores.T @ way.scores) for weight, way in weighted], axis=0)

    def calibrated(
        self, design: RegressionDesign, sums: TwoWaySums, read: Reader
    ) -> RobustCovariance:
        values = np.linalg.eigvalsh(self._unclipped(design, sums))
        clipped = bool(values[0] < -1e-10 * values[-1])
        return replace(super().calibrated(design, sums, read), clipped=clipped)

    def finish(self, design: RegressionDesign, sums: TwoWaySums) -> FloatArray:
        return symmetric_power(self._unclipped(design, sums), 1)

    def sketch(self, design: RegressionDesign, sums: TwoWaySums, read: Reader) -> Sketch | None:
        """Long data are thinned by rows, which keeps the clusters of both ways in proportion."""
        if is_negligible(max(way.leverages.max() for way in sums), design.rank):
            return None

        def thin(piece: Piece) -> Sketch:
            probe, blocks = leverage_probe(design), piece.rows.blocks(design.moments.means)
            leverages = np.concatenate([squared_lengths(block @ probe) for _, block in blocks])
            chance = chances(leverages, priorities(leverages), 3 * sketch_rows(design.rank))
            kept = np.flatnonzero(chance)
            regressors = orthonormal_rows(design, piece.rows, kept) / np.sqrt(chance[kept, None])
            order = canonical_order(regressors)
            regressors = regressors[order] @ symmetric_power(regressors.T @ regressors, -0.5, 1e-9)
            ways = tuple(recoded(way[kept[order]]) for way in self._ways())
            weights = np.repeat(self._weights(design, sums), [way.max() + 1 for way in ways])
            kernel = sparse.diags_array(weights, format="csr")
            return Sketch(regressors, regressors, 1.0, ways, kernel, clipped=True)

        return read(thin)  # type: ignore[type-var]
