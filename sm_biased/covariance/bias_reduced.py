"""The clustered covariances CR2 and CR3, which make up for the fit within each cluster."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..core.calibration import Calibration
from ..core.reference import Reference
from ..core.robust import RobustCovariance, spanned
from ..core.rows import Rows
from ..least_squares.absorbed.dummies import WithDummies
from ..least_squares.orthonormal import orthonormal_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray, divide, squared_lengths, totals
from ..utility.checks import NotApplicable
from .base import Piece, Reader
from .cluster_sums import ClusterRows, ClusterSums
from .clustered import Clustered, cluster_chances, recoded
from .heteroskedastic import inflation
from .sketch import BATCH_CELLS, Sketch, SketchCalibration, by_size, canonical_order

MAX_DUMMIES, MAX_DUMMY_CELLS = 1000, 60_000_000


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The effect of multiplying each cluster's residuals by a power of I less its hat matrix.

    Attributes
    ----------
    regressors, scores : ndarray
        The adjusted rows, and the adjusted sums of the clusters' scores.
    shifts : ndarray
        A row for each cluster: its residuals gain their regressors times this.
    saturated : ndarray
        Directions, as rows, that one cluster alone determines.
    """

    regressors: FloatArray
    scores: FloatArray
    shifts: FloatArray
    saturated: FloatArray

    @classmethod
    def of(cls, sums: ClusterSums, power: float) -> "Adjustment":
        assert sums.rows is not None
        found, saturated = sums.rows, []
        regressors, scores = np.empty_like(found.regressors), sums.scores.copy()
        shifts = np.zeros_like(scores)
        for rows in by_size(found.units):
            blocks, units = found.regressors[rows], found.units[rows[:, 0]]
            leverages, axes = np.linalg.eigh(blocks @ blocks.swapaxes(1, 2))
            factors, rotated = inflation(leverages, power), axes.swapaxes(1, 2) @ blocks
            regressors[rows] = axes @ (factors[..., None] * rotated)
            leverages = np.where(leverages > 1e-12, leverages, 0.0)
            along = np.einsum("gik,gk->gi", rotated, scores[units]) * (factors - 1)
            scores[units] += np.einsum("gik,gi->gk", rotated, divide(along, leverages, 0.0))
            shifts[units] = np.einsum("gik,gi->gk", rotated, divide(along, leverages**2, 0.0))
            saturated.append(rotated[factors == 0])
        return cls(regressors, scores, shifts, np.concatenate(saturated))


class BellMcCaffrey(SketchCalibration):
    """Adds Satterthwaite's degrees of freedom for each contrast, from all the clusters."""

    def __init__(self, sketch: Sketch, df_test: float, rows: ClusterRows, adjusted: FloatArray):
        super().__init__(sketch, df_test)
        self._rows, self._all_adjusted = rows, adjusted

    def contrast_df(self, contrasts: FloatArray) -> FloatArray:
        step = max(BATCH_CELLS * 8 // self._rows.regressors.size, 1)
        batches = np.split(contrasts, range(step, len(contrasts), step))
        return np.concatenate([self._satterthwaite(batch) for batch in batches])

    def _satterthwaite(self, contrasts: FloatArray) -> FloatArray:
        """Degrees of freedom of a variance that is a quadratic form e'Ae: tr(A)^2 / tr(A^2)."""
        regressors, units = self._rows.regressors, self._rows.units
        members = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
        loads = self._all_adjusted @ contrasts.T
        own = members @ loads**2
        spread = (loads[:, :, None] * regressors[:, None, :]).reshape(len(units), -1)
        fitted = (members @ spread).reshape(*own.shape, regressors.shape[1]).swapaxes(0, 1)
        lost = np.sum(fitted**2, axis=2).T
        transposed = fitted.swapaxes(1, 2)
        cross = transposed @ fitted if len(own) > regressors.shape[1] else fitted @ transposed
        squares = np.sum(own**2 - 2 * own * lost, axis=0) + np.sum(cross**2, axis=(1, 2))
        return np.maximum(divide(np.sum(own - lost, axis=0) ** 2, squares, self.df_test), 1)

    def _fit(self, basis: FloatArray) -> Reference:
        if basis.shape[1] > 1:
            return super()._fit(basis)
        return Reference(1, float(self.contrast_df(basis.T)[0]))  # To agree with the t-test.


@dataclass(frozen=True, eq=False, kw_only=True)
class BiasReduced(Clustered):
    """CR2 (Bell and McCaffrey, 2002) or the jackknife CR3, scaled as in clubSandwich."""

    name: str = "CR2"
    correction: str = "none"

    @property
    def _power(self) -> float:
        return 0.5 if self.name == "CR2" else 1.0

    @property
    def label(self) -> str:
        return f"{self.name}, {super().label}"

    def with_dummies(self, design: RegressionDesign, rows: Rows) -> WithDummies | None:
        """The design with dummies for effects that cross clusters: the hat matrix needs them."""
        count = self._counted_effects(design)
        if count > MAX_DUMMIES or count * len(rows) > MAX_DUMMY_CELLS:
            raise NotApplicable(
                f"cov_type={self.name!r} needs a column for each absorbed effect that is not "
                "within "
                f"a cluster, and {count:,} on {len(rows):,} rows are too many. Use 'cluster'."
            )
        return self._written_out(design, rows)

    def _matrix(self, design: RegressionDesign, params: FloatArray, rows: Rows) -> FloatArray:
        if not (wide := self.with_dummies(design, rows)):
            return super()._matrix(design, params, rows)
        matrix = super()._matrix(wide.design, wide.params(design.factor @ params), wide.rows(rows))
        return wide.axes @ matrix @ wide.axes.T

    def accumulate(
        self, design: RegressionDesign, params: FloatArray, survey: bool, piece: Piece
    ) -> ClusterSums:
        sums = ClusterSums.of(design, params, False, piece)
        return replace(sums, rows=ClusterRows.of(design, None, piece), needed=True)

    def finish(self, design: RegressionDesign, sums: ClusterSums) -> FloatArray:
        scores = Adjustment.of(sums, self._power).scores
        return scores.T @ scores

    def calibrated(
        self, design: RegressionDesign, sums: ClusterSums, read: Reader
    ) -> RobustCovariance:
        assert sums.rows is not None
        rows, found, df = sums.rows, Adjustment.of(sums, self._power), self.df_denom(design)
        sketch = _sketch(design, rows.regressors, found.regressors, rows.units)
        calibration: Calibration = SketchCalibration(sketch, df)
        if self.name == "CR2":
            calibration = BellMcCaffrey(sketch, df, rows, found.regressors)
        alone = spanned(found.saturated)
        return RobustCovariance(found.scores.T @ found.scores, calibration, undetermined=alone)

    def adjusted_residuals(
        self, design: RegressionDesign, rows: Rows, residuals: FloatArray
    ) -> FloatArray:
        if wide := self.with_dummies(design, rows):
            design, rows = wide.design, wide.rows(rows)
        sums = self.accumulate(design, design.observed.params, False, self.piece(rows))
        shifts = Adjustment.of(sums, self._power).shifts[self.positions]
        return residuals + np.einsum("ij,ij->i", orthonormal_rows(design, rows), shifts)


def _sketch(
    design: RegressionDesign, regressors: FloatArray, adjusted: FloatArray, units: IntArray
) -> Sketch:
    chance = cluster_chances(design, totals(units, squared_lengths(regressors)))[units]
    kept = np.flatnonzero(chance)
    kept = kept[canonical_order(regressors[kept], units[kept])]
    return Sketch(regressors[kept], adjusted[kept], chance[kept], (recoded(units[kept]),))
