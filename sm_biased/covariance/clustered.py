"""Covariances for errors that are correlated within clusters: Liang and Zeger's, CR2 and CR3.

They differ in ``power``: each cluster's residuals are multiplied by (I - H)^(-power), with H its
block of the hat matrix. That is 0, 1/2 and 1 for the three. `cluster_estimate` has the arithmetic.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from ..core.robust import RobustCovariance
from ..core.rows import Rows
from ..inputs.error_model import read_clusters, read_groups
from ..inputs.labels import require_one_spelling
from ..inputs.sample import Sample
from ..least_squares.orthonormal import orthonormal_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray
from .base import Covariance, Keywords, Sandwich
from .cluster_estimate import ClusterEstimate, crossing_effects
from .cluster_rows import ClusterSums
from .leverage import inflation
from .regression import Piece, Reader, Regression
from .sampling import by_size, recoded


def groups_of(sample: Sample, given: Keywords) -> tuple[IntArray | None, tuple[pd.Index, ...]]:
    """Codes for each way of grouping, with their labels: from ``cov_kwds``, or the model's."""
    if given.get("groups") is None:
        return sample.groups, sample.group_labels
    return read_clusters(read_groups(sample.selection, given["groups"]))


def check_clusters(count: int) -> int:
    """The number of clusters, if it is enough."""
    if count < 2:
        raise ValueError("Clustering needs at least 2 clusters; groups has a single value.")
    return int(count)


@dataclass(frozen=True, eq=False, kw_only=True)
class Clustered(Sandwich):
    """One-way clusters. ``positions`` are the codes of ``n_groups`` clusters, named ``labels``.

    ``inverse_variances`` says whether weights are taken for inverse variances, or for sampling
    weights. CR2 alone depends on that, and takes the latter, as R's clubSandwich does.
    """

    name: str = "cluster"
    correction: str = "cluster"
    power: float = 0.0
    inverse_variances: bool = True
    labels: pd.Index | None = None

    kind: ClassVar[str] = "clustered"
    keywords: ClassVar[tuple[str, ...]] = ("groups", "use_correction", "df_correction")
    unit_keyword: ClassVar[str | None] = "groups"
    ways: ClassVar[int] = 1

    def placed(self, sample: Sample, given: Keywords) -> Covariance:
        groups, labels = groups_of(sample, given)
        if groups is None and not self.power:
            raise ValueError("cov_type='cluster' needs cov_kwds={'groups': ...}: a name or values.")
        if groups is None:  # As in clubSandwich, each row is then a cluster.
            require_single_rows(self.name, sample.rows)
            groups, labels = np.arange(len(sample.rows))[None], (sample.selection.labels,)
        if len(groups) > 1:
            raise ValueError(
                f"cov_type={self.name!r} clusters in one way; got two columns of groups. Name one, "
                "or use cov_type='cluster'."
            )
        count = check_clusters(groups.max() + 1)
        return replace(self, positions=groups[0], n_groups=count, labels=next(iter(labels), None))

    @property
    def label(self) -> str:
        return (
            f"{self.name}, {self.n_groups} clusters" if self.power else f"{self.n_groups} clusters"
        )

    @property
    def safer(self) -> str:
        return "" if self.power else "CR3"

    @property
    def clusters(self) -> IntArray | None:
        return self.positions

    @property
    def cluster_counts(self) -> tuple[int, ...]:
        return (self.n_groups,)

    def placed_at(self, positions: IntArray) -> Self:
        codes = recoded(positions)
        count = int(codes.max()) + 1
        labels = self.labels if count == self.n_groups else None
        return replace(self, positions=codes, n_groups=count, labels=labels)

    def without_rows(self) -> Self:
        return replace(self, positions=None, labels=None)

    def piece(self, rows: Rows) -> Piece:
        return Piece(rows, self.positions, pd.RangeIndex(self.n_groups))

    def estimate(self, regression: Regression, read: Reader) -> tuple[Self, RobustCovariance]:
        sums = read(partial(ClusterSums.of, regression, self.calibrate or bool(self.power)))
        if self.positions is None:  # Each chunk's labels were checked, but not all together.
            require_one_spelling(sums.labels, sums.labels.name or "groups")
        nested = sums.nesting.nested if sums.nesting else self.nested
        counted = replace(self, n_groups=check_clusters(len(sums.labels)), nested=nested)
        return counted, ClusterEstimate(counted, regression, read, sums).robust()

    def adjusted_residuals(
        self, design: RegressionDesign, rows: Rows, residuals: FloatArray
    ) -> FloatArray:
        if not self.power:
            return super().adjusted_residuals(design, rows, residuals)
        assert self.positions is not None
        regression = Regression.of(design, design.observed.params)
        regressors, adjusted = orthonormal_rows(design, rows), residuals.copy()
        piece = self.piece(rows)
        effects, residual_share = crossing_effects(
            self, regression, Reader(design, piece), piece.labels
        )
        regressors = np.hstack([regressors, effects.at(rows)]) if effects else regressors
        for some in by_size(self.positions):
            axes, sizes, _ = np.linalg.svd(regressors[some], full_matrices=False)
            along = np.einsum("gik,gi->gk", axes, residuals[some])
            adjusted[some] += np.einsum(
                "gik,gk->gi", axes, along * (inflation(sizes**2, self.power) - 1)
            )
        return adjusted * residual_share**-self.power


@dataclass(frozen=True, eq=False, kw_only=True)
class BiasReduced(Clustered):
    """CR2 (Bell and McCaffrey, 2002) or the jackknife CR3, scaled as in clubSandwich."""

    name: str = "CR3"
    correction: str = "none"
    power: float = 1.0
    kind: ClassVar[str] = "bias-reduced"
    keywords: ClassVar[tuple[str, ...]] = ("groups",)


def require_single_rows(name: str, rows: Rows) -> None:
    """Refuse repeated rows, for a covariance that tells each row from the next."""
    if rows.counts is not None:
        raise ValueError(
            f"cov_type={name!r} tells each row from the next, which freq_weights do not. Use 'HC1' "
            "to 'HC3', or give groups to cluster on."
        )
