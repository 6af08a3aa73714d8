"""Clusters in two ways."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from ..core.calibration import Calibration, Hidden, WorkingModels, variances_along
from ..core.reference import ContrastReference
from ..core.robust import RobustCovariance
from ..inputs.sample import Sample
from ..utility.arrays import FloatArray, IntArray, cross_products, divide, symmetric_power
from .base import Keywords, Sandwich
from .cluster_estimate import ClusterEstimate
from .cluster_rows import ClusterSums
from .clustered import BiasReduced, Clustered, check_clusters, groups_of
from .regression import Reader, Regression
from .sampling import recoded

CLIPPED = "The two-way covariance had negative eigenvalues, which were set to zero."
FEW_CLUSTERS = 5  # With no more, a way often shows no dependence by luck alone.


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoWayClustered(Sandwich):
    """The covariance of Cameron, Gelbach and Miller (2011). ``positions`` has two columns.

    It subtracts, so it need not be positive semidefinite. Negative eigenvalues are set to zero, in
    the scores so that units do not matter. Calibrated tests subtract nothing: they add the
    jackknives of the two ways.
    """

    name: str = "cluster"
    correction: str = "cluster"
    cluster_counts: tuple[int, ...] = ()
    labels: tuple[pd.Index, ...] = ()

    kind: ClassVar[str] = "two-way"
    # A time is not needed: the reference finds the dependence within each way, in any order.
    keywords: ClassVar[tuple[str, ...]] = (*Clustered.keywords, "time")
    ways: ClassVar[int] = 2
    fits_errors: ClassVar[bool] = True

    def placed(self, sample: Sample, given: Keywords) -> Self:
        groups, labels = groups_of(sample, given)
        assert groups is not None
        check_clusters(groups.max(axis=1).min() + 1)
        return replace(self.placed_at(groups.T), labels=labels)

    @property
    def label(self) -> str:
        return f"{' x '.join(map(str, self.cluster_counts))} clusters"

    @property
    def clusters(self) -> IntArray | None:
        """The coarser of the two ways, since a fold can keep only one of them whole."""
        return None if self.positions is None else self.positions[:, np.argmin(self.cluster_counts)]

    def placed_at(self, positions: IntArray) -> Self:
        codes = np.column_stack([recoded(way) for way in positions.T])
        counts = tuple((codes.max(axis=0) + 1).tolist())
        labels = self.labels if counts == self.cluster_counts else ()
        return replace(
            self, positions=codes, cluster_counts=counts, n_groups=min(counts), labels=labels
        )

    def without_rows(self) -> Self:
        return replace(self, positions=None, labels=())

    def estimate(self, regression: Regression, read: Reader) -> tuple[Self, RobustCovariance]:
        assert self.positions is not None and read.in_memory is not None
        first, second = self.positions.T
        cells = pd.factorize(first * self.cluster_counts[1] + second)[0]
        ways, reported = [], np.zeros((regression.rank,) * 2)
        rows, jackknife = read.in_memory.rows, BiasReduced()
        # Rows that share both clusters were counted twice, so the third way is subtracted.
        for codes, sign, labels in zip_longest((first, second, cells), (1, 1, -1), self.labels):
            way = replace(jackknife.placed_at(codes), labels=labels).with_effects(rows)
            reader = Reader(read.design, way.piece(rows))
            # With absorbed effects, as in fixest. Otherwise each has its own, as in statsmodels.
            count = self.n_groups if regression.moments.absorbed else way.n_groups
            sums = reader(partial(ClusterSums.of, regression, self.calibrate))
            check_clusters(way.n_groups)
            reported += (
                sign * self.multiplier(regression, count) * cross_products(sums.contributions)
            )
            if self.calibrate:  # Tests rest on the jackknife of each way.
                ways.append(ClusterEstimate(way, regression, reader, sums).robust())
        values = np.linalg.eigvalsh(reported)
        notes = (CLIPPED,) if values[0] < -1e-10 * values[-1] else ()
        reported, df = symmetric_power(reported, 1), self.df_denom(regression.df_resid)
        if not self.calibrate:
            return self, RobustCovariance(reported, Calibration(df), notes=notes)
        tested = ways[0].estimates + ways[1].estimates
        counts = [_effective_count(codes) for codes in (first, second, cells)]
        calibration = TwoWayCalibration(df, ways, counts)
        return self, RobustCovariance(tested, calibration, reported=reported, notes=notes)


def _effective_count(codes: IntArray) -> float:
    """The number of equal clusters in which as many pairs of rows would share one."""
    return float(len(codes) ** 2 / np.sum(np.bincount(codes) ** 2.0))


class TwoWayCalibration(Calibration):
    """Calibrates the sum of the two one-way jackknives, given those and that of their cells.

    The truth has a part for the cells, and what each way adds to that. The sum counts the cells'
    part twice. So its mean runs from the truth to twice the truth, and the parts must be estimated
    for each hypothesis. None is taken to be negative. ``counts`` are the three's effective numbers
    of clusters.
    """

    def __init__(self, df_test: float, ways: list[RobustCovariance], counts: list[float]):
        self._ways = ways
        # Ways that nearly coincide have nearly the same noise, so the coarser supplies both's.
        self._share_noise = counts[2] < 2 * min(counts[:2])
        self._simulated_ways = [ways[int(np.argmin(counts[:2]))]] if self._share_noise else ways[:2]
        found = [way.calibration.hidden for way in ways[:2] if way.calibration.hidden]
        directions = [one.directions for one in found] or [np.zeros((0, 0))]
        hidden = Hidden.of(np.vstack(directions), [name for one in found for name in one.names])
        axes = np.eye(len(ways[0].estimates))
        truth, roots = self._parts(axes)
        means = (root @ _mean(way, axes) @ root.T for way, root in zip(ways, roots))
        # Where the estimates are all zero, the truth cannot be told from them.
        truth = truth + 1e-9 * np.trace(truth) * axes
        models = WorkingModels(np.ones(1), truth[None], np.sum(list(means), axis=0)[None])
        super().__init__(df_test, "the dependence found in each way", models, hidden)

    def _parts(self, basis: FloatArray) -> tuple[FloatArray, list[FloatArray]]:
        """The truth along some directions, and a root of what each one-way covariance estimates."""
        first, second, cells = (way.corrected(basis) for way in self._ways)
        root = symmetric_power(first + second + cells, 0.5)
        inverse = symmetric_power(root, -1, 1e-7 * np.trace(root))
        added = [
            root @ symmetric_power(inverse @ (way - cells) @ inverse, 1) @ root
            for way in (first, second)
        ]
        return cells + added[0] + added[1], [symmetric_power(cells + one, 0.5) for one in added]

    def _contrasts(self, contrasts: FloatArray) -> ContrastReference:
        references = [way.calibration.contrasts(contrasts) for way in self._ways]
        variances = np.array([variances_along(way.estimates, contrasts) for way in self._ways])
        scales = np.array([reference.scales[:, 0] for reference in references])
        # Only ratios matter, and the squares below would overflow in extreme units.
        *ways, cells = divide(variances, variances.max(axis=0), 0.0) / scales
        sizes = np.maximum(ways, cells)
        truth, means = sizes.sum(axis=0) - cells, sizes * scales[:2]
        # A way's noise reaches the estimate only through what it adds to the cells' part. With few
        # clusters, that it adds little is no evidence, so all its noise counts.
        has_many = [[way.calibration.df_test + 1 > FEW_CLUSTERS] for way in self._ways[:2]]
        parts = np.vstack([sizes**2 - np.where(has_many, cells**2, 0.0), cells**2])
        dfs = divide(truth**2, np.sum(parts / [one.df for one in references], axis=0), 1.0)
        return ContrastReference(divide(means.sum(axis=0), truth, 1.0)[:, None], dfs[:, None])

    def batches(self, basis: FloatArray) -> Iterator[FloatArray]:
        truth, roots = self._parts(basis)
        root = symmetric_power(truth, -0.5)
        runs = [way.calibration.batches(basis) for way in self._simulated_ways]
        for total in self._sums(roots, runs):
            yield root @ total @ root

    def _sums(
        self, roots: list[FloatArray], runs: list[Iterator[FloatArray]]
    ) -> Iterator[FloatArray]:
        """Each way's draws, scaled by its root and added. A way may have none, or run out."""
        batches = [np.eye(len(roots[0]))[None]] * len(runs)
        for new in zip_longest(*runs):
            batches = [old if one is None else one for old, one in zip(batches, new)]
            shape = (max(map(len, batches)), *batches[0].shape[1:])
            first = np.resize(batches[0], shape)
            # Reverse the second, since both may have come from the same random numbers.
            second = first if self._share_noise else np.resize(batches[1], shape)[::-1]
            yield roots[0] @ first @ roots[0] + roots[1] @ second @ roots[1]

    @cached_property
    def kept_draws(self) -> FloatArray | None:
        roots = self._parts(np.eye(len(self._ways[0].estimates)))[1]
        draws = [way.calibration.draws for way in self._simulated_ways]
        runs = [iter([] if one is None else [one]) for one in draws]
        return next(self._sums(roots, runs), None)


def _mean(way: RobustCovariance, axes: FloatArray) -> FloatArray:
    return axes if way.calibration.expectation is None else way.calibration.expectation
