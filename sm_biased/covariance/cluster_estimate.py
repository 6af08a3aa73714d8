"""The arithmetic of a one-way clustered covariance, at any number and size of clusters."""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..core.calibration import Calibration, Hidden, WorkingModels
from ..core.robust import RobustCovariance
from ..least_squares.absorbed.level_codes import indicator
from ..utility.arrays import BoolArray, FloatArray, IntArray, cross_products, divide, lengths
from .cluster_rows import ClusterRows, ClusterSums, fitted_products, level_weights
from .effect_columns import EffectColumns
from .leverage import SATURATED, adjust_clusters, residual_factors
from .regression import Reader, Regression
from .sampling import canonical_order, chances, sketch_rows
from .simulation import SketchCalibration
from .sketch import Sketch

if TYPE_CHECKING:
    from .clustered import Clustered

# Below this leverage the first term of a series replaces a cluster's inverse, to seven digits.
LIGHT = 3e-4
# Absorbed effects that cross the clusters are written out as columns, up to these sizes.
MAX_DUMMIES, FEW_DUMMIES, MAX_DUMMY_CELLS = 1000, 100, 60_000_000
MEMORY_CELLS, CHUNK_CELLS = 5_000_000, 200_000_000  # Of clusters that are adjusted at a time.
APPROXIMATE = (
    "The leverages are approximate: they allow for the absorbed effects that cross the clusters "
    "only by their degrees of freedom."
)


def crossing_effects(
    covariance: "Clustered",
    regression: Regression,
    read: Reader,
    labels: pd.Index,
    unweighted: bool = False,
) -> tuple[EffectColumns | None, float]:
    """Columns for the absorbed effects that bear on the hat matrix, where that is affordable.

    Where it is not, the share of the residuals' variance that they leave. Effects within clusters
    do not bear on it, unless the errors are ``unweighted``.
    """
    cost, nobs = regression.moments.absorbed, regression.moments.nobs
    if not cost or read.design.has_constant or (all(covariance.nested) and not unweighted):
        return None, 1.0
    inside = [levels * is_nested for levels, is_nested in zip(cost.levels, covariance.nested)]
    crossing = min(cost.rank - max(inside), sum(cost.levels) - sum(inside))
    is_slight = nobs > 50_000 and covariance.n_groups > 2000 and crossing < nobs / 100
    largest = int(np.argmax(inside)) if any(inside) else None
    for inner in (None, largest) if unweighted else (largest,):
        count = sum(cost.levels) - (0 if inner is None else inside[inner])
        limit = MAX_DUMMIES if covariance.power else 3 * FEW_DUMMIES
        fits = count <= FEW_DUMMIES or (count <= limit and count * nobs <= MAX_DUMMY_CELLS)
        if count and fits and (covariance.name == "CR2" or not is_slight):
            return EffectColumns.found(read, inner), 1.0
    spare = nobs - max(inside)
    if crossing > nobs / 100:
        # Effects that lie mostly within one cluster, as workers do in firms, take less than their
        # number says. So count the largest factor's levels by how far they are spread.
        factor = int(np.argmax(np.subtract(cost.levels, inside)))
        cells = read(partial(level_weights, factor, read.level_counts[factor], labels)).value
        whole = divide(cells.power(2).sum(axis=1), cells.sum(axis=1) ** 2, 0.0).sum()
        crossing, spare = max(crossing - whole, 0), max(spare - cost.levels[factor], 1)
    return None, max(1 - crossing / spare, 0.25)


class ClusterEstimate:
    """One estimate of a `Clustered` covariance, from the clusters' ``sums``.

    Clusters of some leverage are gathered and adjusted exactly. Those in the sketch are kept.
    """

    def __init__(
        self, covariance: "Clustered", regression: Regression, read: Reader, sums: ClusterSums
    ):
        self.covariance, self.regression, self.read, self.sums = covariance, regression, read, sums
        self.unweighted = sums.is_weighted and not covariance.inverse_variances
        self.effects, self.share = None, 1.0
        if covariance.power or covariance.calibrate:
            found = crossing_effects(covariance, regression, read, sums.labels, self.unweighted)
            self.effects, self.share = found
        self.width = regression.rank + (self.effects.root.shape[1] if self.effects else 0)
        self.multiplier = covariance.multiplier(regression) / self.share ** (2 * covariance.power)
        self.rows_each = np.minimum(sums.sizes, (1 + self.unweighted) * self.width + 2)

    def robust(self) -> RobustCovariance:
        """The estimate, with its calibration."""
        covariance, regression, sums = self.covariance, self.regression, self.sums
        products, chance = sums.products, self._chances()
        if covariance.power:
            is_heavy = (sums.leverages > LIGHT) | bool(self.effects or self.unweighted)
            products = products.copy()
            if not (is_heavy | (chance > 0)).all():
                fitted = self.read(partial(fitted_products, regression, sums))
                products += covariance.power * fitted.value
            for some in self._batches(is_heavy & (chance == 0)):
                rows = self._gather(some)
                products[some] = self._products(rows, self._adjust(rows, 0)[0])
        calibration = covariance.steady(regression, self.multiplier * self.share)
        if len(kept := np.flatnonzero(chance)):
            rows = self._gather(kept)
            adjusted, directions, owners = self._adjust(rows, regression.rank)
            if covariance.power:
                products[kept] = self._products(rows, adjusted)
            sketch = self._sketch(rows, adjusted[:, 1:], chance[kept])
            hidden = self._hidden(rows, directions, owners)
            calibration = SketchCalibration(sketch, calibration.df_test, hidden)
            if self.unweighted:
                calibration.models = _as_unbiased(calibration)
        return RobustCovariance(
            self.multiplier * cross_products(products),
            calibration,
            undetermined=calibration.hidden if covariance.power else None,
            notes=(APPROXIMATE,) if covariance.power and self.share < 1 else (),
        )

    def _chances(self) -> FloatArray:
        """The chance with which each cluster enters the sketch; 0 for those left out."""
        rank, leverages = self.regression.rank, self.sums.leverages
        # If no cluster has much leverage, the size of a 5% test is off by half a point at most.
        is_negligible = leverages.max() * np.sqrt(1 + rank / 15) < 0.014
        nobs = self.regression.moments.nobs
        # Those leverages leave out the effects' dummies, which bias the estimate by their mean one.
        is_negligible &= self.width - rank < nobs / 100
        if not self.covariance.calibrate or (nobs > sketch_rows(rank) and is_negligible):
            return np.zeros(len(leverages))
        count = max(sketch_rows(rank) / self.rows_each.mean() + 0.5, 2 * rank + 60)
        return np.where(leverages > 0.1, 1.0, chances(leverages, int(count)))

    def _batches(self, is_wanted: BoolArray) -> list[IntArray]:
        wanted = np.flatnonzero(is_wanted)
        cells = np.cumsum(self.rows_each[wanted] * self.width)
        most = CHUNK_CELLS if self.read.whole is None else MEMORY_CELLS
        return np.split(wanted, np.flatnonzero(np.diff(cells // most)) + 1) if len(wanted) else []

    def _gather(self, clusters: IntArray) -> ClusterRows:
        wanted, kept = self.sums.labels[clusters], self.sums.rows
        if kept and not (self.effects or self.unweighted):
            return kept.only(wanted)
        gather = partial(ClusterRows.of, self.regression, wanted, self.effects, self.unweighted)
        return self.read(gather)

    def _influence(self, rows: ClusterRows) -> FloatArray:
        """How each error moves the scores. If the errors are whitened, that is the regressors."""
        return rows.values[:, -2 - self.width : -2]

    @cached_property
    def _true_covariance(self) -> FloatArray:
        """Of the scores, if the unweighted errors are independent with unit variance."""
        parts = map(self._gather, self._batches(np.ones(len(self.rows_each), dtype=bool)))
        return np.sum([cross_products(self._influence(part)) for part in parts], axis=0)

    def _adjust(self, rows: ClusterRows, count: int) -> tuple[FloatArray, FloatArray, IntArray]:
        """`adjust_clusters` for the residuals, followed by ``count`` of the scores' columns."""
        left = right = rows.values[:, : self.width]
        if self.unweighted:
            left, right = residual_factors(left, self._influence(rows), self._true_covariance)
        values = np.hstack([rows.values[:, -2:-1], self._influence(rows)[:, :count]])
        return adjust_clusters(left, right, rows.units, values, self.covariance.power)

    def _products(self, rows: ClusterRows, adjusted: FloatArray) -> FloatArray:
        summing = indicator(rows.units, adjusted[:, 0], len(rows.labels))
        return summing @ self._influence(rows)[:, : self.regression.rank]

    def _sketch(self, rows: ClusterRows, adjusted: FloatArray, chance: FloatArray) -> Sketch:
        values, units = rows.values, rows.units
        order = canonical_order(values[:, : self.regression.rank], values[:, -2], units)
        order = order[lengths(values[order, :-2], axis=1) > 1e-12]
        return Sketch(
            values[order, : self.width],
            adjusted[order] * np.sqrt(self.multiplier * self.share),
            chance[units[order]],
            np.cumsum(np.diff(units[order], prepend=units[order[0]]) != 0),
            influence=self._influence(rows)[order] if self.unweighted else None,
            df_share=self.share,
        )

    def _hidden(self, rows: ClusterRows, directions: FloatArray, owners: IntArray) -> Hidden | None:
        if not len(directions):
            return None
        if self.unweighted:
            directions = np.linalg.qr(directions[:, : self.width].T)[0].T
        # If the fit has a cluster's own constant, that cluster's errors may share a shock of any
        # size. No contrast that it moves at all can be tested, so it counts many times over.
        ones = indicator(rows.units, rows.values[:, -1], len(rows.labels))
        fitted, moved = ones @ rows.values[:, : self.width], ones @ self._influence(rows)
        squares = ones @ rows.values[:, -1]
        own = np.flatnonzero(np.abs(np.sum(fitted * moved, axis=1) / squares - 1) < SATURATED)
        own = own[np.bincount(rows.units)[own] > 1]
        shocks = 1e4 * moved[own] / lengths(moved[own], axis=1)[:, None]
        directions = np.vstack([directions, shocks])[:, : self.regression.rank]
        labels, names = rows.labels[np.append(owners, own)], self.covariance.labels
        return Hidden.of(directions, labels if names is None else names[labels])


def _as_unbiased(calibration: Calibration) -> WorkingModels:
    """As clubSandwich does, take weighted CR2 for unbiased, but for what is hidden from it."""
    models, hidden = calibration.models, calibration.hidden
    assert models is not None
    rows = hidden.directions if hidden else models.means[0, :0]
    shares = cross_products(rows[lengths(rows, axis=1) < 2])  # Not those counted many times over.
    return replace(models, truths=models.means + shares @ models.truths @ shares)
