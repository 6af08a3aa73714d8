"""The arithmetic of a one-way clustered covariance, at any number and size of clusters.

With Q_g the orthonormal regressors of cluster g and e_g its residuals, the covariance is

    multiplier * sum_g u_g u_g',  where  u_g = Q_g' (I - Q_g Q_g')^(-power) e_g.

u_g is the cluster's contribution. Within the inverse, Q_g also has the dummies of absorbed effects.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..core.calibration import Calibration, Hidden, WorkingModels
from ..core.robust import RobustCovariance
from ..utility.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    cross_products,
    divide,
    squared_lengths,
    unit_rows,
)
from .cluster_rows import ClusterRows, ClusterSums, first_order_terms, level_weights
from .effect_columns import EffectColumns
from .leverage import SATURATED, adjust_clusters, residual_factors
from .regression import Reader, Regression
from .sampling import canonical_order, inclusion_probabilities, recoded, sketch_rows
from .simulation import SketchCalibration
from .sketch import Sketch

if TYPE_CHECKING:
    from .clustered import Clustered

# Below this leverage, (I - H)^(-power) is I + power * H to seven digits.
SMALL_LEVERAGE = 3e-4
# Limits on expanding absorbed effects to dummies, which costs rows * dummies^2.
MAX_DUMMIES, FEW_DUMMIES, MAX_DUMMY_CELLS = 1000, 100, 60_000_000
# Cells gathered at a time. From chunks the batches are larger, since each takes another reading.
MEMORY_CELLS, CHUNK_CELLS = 5_000_000, 200_000_000
APPROXIMATE = (
    "The leverages are approximate: they allow for the absorbed effects that cross the clusters "
    "only by their degrees of freedom."
)


def crossing_effects(
    covariance: "Clustered",
    regression: Regression,
    read: Reader,
    labels: pd.Index,
    sampling_weights: bool = False,
) -> tuple[EffectColumns | None, float]:
    """Allow for the absorbed effects that change the clusters' hat matrices.

    Those are the effects that cross clusters, or with ``sampling_weights`` all of them. Returns
    their dummies and 1 if that is affordable. Otherwise returns None and the share of the
    residuals' variance that they leave.
    """
    absorbed, nobs = regression.moments.absorbed, regression.moments.nobs
    is_harmless = all(covariance.nested) and not sampling_weights
    if not absorbed or read.design.has_constant or is_harmless:
        return None, 1.0
    levels = absorbed.levels
    nested_levels = [count * is_nested for count, is_nested in zip(levels, covariance.nested)]
    crossing_df = min(absorbed.rank - max(nested_levels), sum(levels) - sum(nested_levels))
    # With so many rows and clusters the effects hardly matter. CR2 alone promises to be exact.
    is_slight = nobs > 50_000 and covariance.n_groups > 2000 and crossing_df < nobs / 100
    limit = MAX_DUMMIES if covariance.power else 3 * FEW_DUMMIES
    largest_nested = int(np.argmax(nested_levels)) if any(nested_levels) else None
    for kept_absorbed in (None, largest_nested) if sampling_weights else (largest_nested,):
        count = sum(levels) - (0 if kept_absorbed is None else levels[kept_absorbed])
        # The sketch holds the dummies of at least so many clusters at once.
        held = (2 * regression.rank + 60) * min(nobs / covariance.n_groups, count + regression.rank)
        is_small = (
            count * nobs <= MAX_DUMMY_CELLS and count * min(held, nobs) <= MAX_DUMMY_CELLS / 6
        )
        is_affordable = count <= FEW_DUMMIES or (count <= limit and is_small)
        if count and is_affordable and (covariance.name == "CR2" or not is_slight):
            return EffectColumns.from_reader(read, kept_absorbed), 1.0
    df = nobs - max(nested_levels)
    if crossing_df > nobs / 100:
        # A level that lies mostly in one cluster, as a worker does in a firm, is nearly nested. So
        # discount each level of the largest factor by the Herfindahl index of its clusters.
        factor = int(np.argmax(np.subtract(levels, nested_levels)))
        weights = read(partial(level_weights, factor, read.level_counts[factor], labels)).value
        discount = divide((weights * weights).sum(axis=1), weights.sum(axis=1) ** 2, 0.0).sum()
        crossing_df, df = max(crossing_df - discount, 0), max(df - levels[factor], 1)
    return None, max(1 - crossing_df / df, 0.25)  # The count is rough, so bound its effect.


class ClusterEstimate:
    """One estimate of a `Clustered` covariance, from the clusters' ``sums``.

    Rows are gathered only for the clusters that need the exact inverse, or that enter the sketch.

    Attributes
    ----------
    sampling_weights : bool
        Whether the working model gives equal variances to the errors before they are weighted.
    effects, residual_share
        See `crossing_effects`.
    width : int
        The number of regressors, with the effects' dummies.
    """

    def __init__(
        self, covariance: "Clustered", regression: Regression, read: Reader, sums: ClusterSums
    ):
        self.covariance, self.regression, self.read, self.sums = covariance, regression, read, sums
        self.sampling_weights = sums.is_weighted and not covariance.inverse_variances
        self.effects, self.residual_share = None, 1.0
        if covariance.power or covariance.calibrate:
            self.effects, self.residual_share = crossing_effects(
                covariance, regression, read, sums.labels, self.sampling_weights
            )
        self.width = regression.rank + (self.effects.root.shape[1] if self.effects else 0)
        # Effects without dummies give each row the leverage 1 - residual_share.
        deflation = self.residual_share ** (2 * covariance.power)
        self.multiplier = covariance.multiplier(regression) / deflation
        self.bias = self.multiplier * self.residual_share
        columns = (2 if self.sampling_weights else 1) * self.width + 2  # Those of `ClusterRows`.
        self.compressed_sizes = np.minimum(sums.sizes, columns)

    def robust(self) -> RobustCovariance:
        """The estimate, with its calibration."""
        covariance, regression, sums = self.covariance, self.regression, self.sums
        contributions, inclusion = sums.contributions, self._inclusion()
        if covariance.power:
            needs_inverse = sums.leverages > SMALL_LEVERAGE
            needs_inverse |= bool(self.effects or self.sampling_weights)
            contributions = contributions.copy()
            if not (needs_inverse | (inclusion > 0)).all():
                terms = self.read(partial(first_order_terms, regression, sums))
                contributions += covariance.power * terms.value
            for clusters in self._batches(needs_inverse & (inclusion == 0)):
                rows = self._gather(clusters)
                contributions[clusters] = self._contributions(rows, self._adjust(rows, 0)[0])
        calibration = covariance.noiseless_calibration(regression, self.bias)
        if len(sampled := np.flatnonzero(inclusion)):
            rows = self._gather(sampled)
            adjusted, directions, owners = self._adjust(rows, regression.rank)
            if covariance.power:
                contributions[sampled] = self._contributions(rows, adjusted)
            loads = adjusted[:, 1:] if covariance.power else rows.influence[:, : regression.rank]
            sketch = self._sketch(rows, loads, inclusion[sampled])
            if self.sampling_weights:  # Only then are they not orthonormal already.
                directions = np.linalg.qr(directions[:, : self.width].T)[0].T
            directions = directions[:, : regression.rank]
            hidden = self._hidden(rows, directions, owners)
            calibration = SketchCalibration(sketch, calibration.df_test, hidden)
            if self.sampling_weights:
                calibration.models = _as_unbiased(calibration, directions)
        return RobustCovariance(
            self.multiplier * cross_products(contributions),
            calibration,
            no_std_err=calibration.hidden if covariance.power else None,
            notes=(APPROXIMATE,) if covariance.power and self.residual_share < 1 else (),
        )

    def _inclusion(self) -> FloatArray:
        """Each cluster's probability of inclusion in the sketch; 0 if it was not drawn."""
        rank, nobs = self.regression.rank, self.regression.moments.nobs
        leverages = self.sums.leverages
        # If no cluster has much leverage, the size of a 5% test is off by half a point at most.
        is_negligible = leverages.max() * np.sqrt(1 + rank / 15) < 0.014
        # Those leverages leave out the effects' dummies, which bias the estimate by their mean one.
        is_negligible &= self.width - rank < nobs / 100
        if not self.covariance.calibrate or (nobs > sketch_rows(rank) and is_negligible):
            return np.zeros(len(leverages))
        # A joint test needs well over `rank` clusters, however large they are.
        count = max(sketch_rows(rank) / self.compressed_sizes.mean() + 0.5, 2 * rank + 60)
        may_hide = leverages > 0.1  # A rough leverage this large may really be 1.
        return np.where(may_hide, 1.0, inclusion_probabilities(leverages, int(count)))

    def _batches(self, is_wanted: BoolArray) -> list[IntArray]:
        """The wanted clusters, split into batches whose rows fit in memory."""
        wanted = np.flatnonzero(is_wanted)
        limit = CHUNK_CELLS if self.read.in_memory is None else MEMORY_CELLS
        batch = np.cumsum(self.compressed_sizes[wanted] * self.width) // limit
        return np.split(wanted, np.flatnonzero(np.diff(batch)) + 1) if len(wanted) else []

    def _gather(self, clusters: IntArray) -> ClusterRows:
        wanted, kept = self.sums.labels[clusters], self.sums.rows
        if kept and not (self.effects or self.sampling_weights):
            return kept.only(wanted)
        return self.read(
            partial(ClusterRows.of, self.regression, wanted, self.effects, self.sampling_weights)
        )

    @cached_property
    def _true_covariance(self) -> FloatArray:
        """The scores' covariance under sampling weights, for errors of unit variance."""
        parts = map(self._gather, self._batches(np.ones(len(self.sums.labels), dtype=bool)))
        return np.sum([cross_products(part.influence) for part in parts], axis=0)

    def _adjust(self, rows: ClusterRows, count: int) -> tuple[FloatArray, FloatArray, IntArray]:
        """Apply `adjust_clusters` to the residuals, followed by ``count`` columns of influence."""
        left = right = rows.regressors
        if self.sampling_weights:
            left, right = residual_factors(left, rows.influence, self._true_covariance)
        power = self.covariance.power
        values = (rows.residuals[:, None], rows.influence[:, :count]) if power else ()
        return adjust_clusters(left, right, rows.codes, power, *values)

    def _contributions(self, rows: ClusterRows, adjusted: FloatArray) -> FloatArray:
        return rows.sums(adjusted[:, 0]).influence[:, : self.regression.rank]

    def _sketch(self, rows: ClusterRows, adjusted: FloatArray, inclusion: FloatArray) -> Sketch:
        # Rows of zeros are dropped. Without any, nothing is copied: the rows may fill the memory.
        is_used = squared_lengths(rows.design_columns) > 1e-24
        used = slice(None) if is_used.all() else is_used
        rows = replace(rows, values=rows.values[used], codes=rows.codes[used])
        scores_columns = rows.regressors[:, : self.regression.rank]
        return Sketch(
            rows.regressors,
            adjusted[used],
            inclusion[rows.codes],
            recoded(rows.codes),
            influence=rows.influence if self.sampling_weights else None,
            df_share=self.residual_share,
            multiplier=self.bias,
            places=np.argsort(canonical_order(scores_columns, rows.residuals, rows.codes)),
        )

    def _hidden(self, rows: ClusterRows, directions: FloatArray, owners: IntArray) -> Hidden | None:
        """The ``directions`` of leverage 1, with those of the clusters' own dummies.

        If the design spans a cluster's dummy, a shock common to that cluster leaves no residual and
        may be of any size. So no contrast that it moves can be tested.
        """
        if not len(directions):
            return None
        dummies = rows.sums(rows.constant)
        explained = np.sum(dummies.regressors * dummies.influence, axis=1) / dummies.constant
        spanned = np.flatnonzero(np.abs(explained - 1) < SATURATED)
        spanned = spanned[np.bincount(rows.codes)[spanned] > 1]  # One row has no common shock.
        shocks = Hidden.UNBOUNDED * unit_rows(dummies.influence[spanned])
        directions = np.vstack([directions, shocks[:, : self.regression.rank]])
        labels, names = rows.labels[np.append(owners, spanned)], self.covariance.labels
        return Hidden.of(directions, labels if names is None else names[labels])


def _as_unbiased(calibration: Calibration, hidden: FloatArray) -> WorkingModels:
    """Take weighted CR2 for unbiased, as clubSandwich does, except in ``hidden`` directions."""
    models, projection = calibration.models, hidden.T @ hidden
    assert models is not None
    return replace(models, truths=models.means + projection @ models.truths @ projection)
