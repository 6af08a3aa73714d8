"""White's covariance and its small-sample variants, HC0 to HC3."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from ..core.calibration import Calibration, Hidden
from ..core.robust import RobustCovariance
from ..core.rows import Blocks, Rows
from ..inputs.sample import Sample
from ..least_squares.absorbed.leverages import effect_leverages, rough_leverages
from ..least_squares.orthonormal import can_rotate_last, leverage_probe, orthonormal_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, cross_products, divide, squared_lengths
from ..utility.checks import NeedsRows
from ..utility.products import times_triangular
from .base import FEW_CELLS, Keywords, Sandwich
from .effect_columns import EffectColumns
from .leverage import inflation, is_hidden
from .regression import Piece, Reader, Regression
from .sampling import canonical_order, inclusion_probabilities, priorities, sketch_rows
from .simulation import SketchCalibration
from .sketch import Sketch


@dataclass(frozen=True, eq=False)
class Meat:
    """The middle of the sandwich, sum e_i^2 q_i q_i' with e adjusted, and the largest leverage."""

    total: FloatArray
    largest: float

    def merge(self, other: "Meat") -> "Meat":
        return Meat(self.total + other.total, max(self.largest, other.largest))


@dataclass(frozen=True, eq=False)
class RowSample:
    """The rows of highest priority. A row repeated ``counts`` times is held as a single copy.

    ``absorbed`` is the leverage due to absorbed effects. ``leverages`` are the rough ones by which
    the rows were drawn, and ``indices`` locate the rows within their piece.
    """

    regressors: FloatArray
    residuals: FloatArray
    absorbed: FloatArray
    counts: FloatArray
    leverages: FloatArray
    priority: FloatArray
    indices: np.ndarray

    @classmethod
    def of(cls, regression: Regression, absorbed: FloatArray | None, piece: Piece) -> "RowSample":
        rows, probe = piece.rows, leverage_probe(regression)
        leverages, residuals = np.empty(len(rows)), np.empty(len(rows))
        for span, block in rows.blocks(regression.moments.means):
            leverages[span] = squared_lengths(block @ probe)
            residuals[span] = block @ regression.to_residuals
        counts = np.ones(len(rows)) if rows.counts is None else rows.counts.astype(float)
        if absorbed is None:
            absorbed = counts * regression.moments.n_absorbed / regression.moments.nobs
        priority = priorities(leverages)
        kept = _highest(priority, regression.rank)
        regressors = orthonormal_rows(regression, rows, kept) / np.sqrt(counts[kept, None])
        parts = (residuals, absorbed / counts, counts, leverages, priority)
        return cls(regressors, *(part[kept] for part in parts), kept)  # type: ignore[call-arg]

    def merge(self, other: "RowSample") -> "RowSample":
        parts = [np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values())]
        kept = _highest(RowSample(*parts).priority, self.regressors.shape[1])
        return RowSample(*(part[kept] for part in parts))


def _highest(priority: FloatArray, rank: int) -> np.ndarray:
    """Indices of one row more than a sketch keeps, since the lowest sets the threshold."""
    count = min(sketch_rows(rank) + 1, len(priority))
    return np.sort(np.argpartition(priority, -count)[-count:])


@dataclass(frozen=True, eq=False, kw_only=True)
class Heteroskedastic(Sandwich):
    """Each residual is multiplied by (1 - leverage)^(-power). ``labels`` name the rows."""

    power: float = 0.0
    labels: pd.Index | None = None
    kind: ClassVar[str] = "heteroskedastic"

    def placed(self, sample: Sample, given: Keywords) -> Self:
        return replace(self, labels=sample.selection.labels)

    @property
    def safer(self) -> str:
        return "" if self.power else "HC3"

    def take(self, rows: np.ndarray) -> Self:
        return self if self.labels is None else replace(self, labels=self.labels[rows])

    def without_rows(self) -> Self:
        return replace(self, labels=None)

    def estimate(self, regression: Regression, read: Reader) -> tuple[Self, RobustCovariance]:
        absorbed = None
        if self.power and regression.moments.absorbed:
            if read.in_memory is None:
                raise NeedsRows(
                    f"With absorbed effects, {self.name} needs all the rows. Fit with "
                    "BiasedRegression on data in memory, or give groups to cluster on."
                )
            absorbed = effect_leverages(read.design, read.in_memory.rows)
        meat = read(partial(self._meat, regression, absorbed))
        calibration, moments = self.noiseless_calibration(regression), regression.moments
        # Is any row large enough to move the size of a 5% test by 0.3 points?
        matters = meat.largest * np.sqrt(regression.rank) > 0.01
        is_short = moments.nobs <= sketch_rows(regression.rank)
        has_many_effects = moments.n_absorbed > moments.nobs / 1000  # They add to each leverage.
        if self.calibrate and (matters or is_short or has_many_effects):
            if absorbed is None and read.in_memory and moments.absorbed:
                absorbed = rough_leverages(read.design, read.in_memory.rows)
            sample = read(partial(RowSample.of, regression, absorbed))
            calibration = self._calibration(regression, read, sample)
        no_std_err = calibration.hidden if self.power else None
        matrix = self.multiplier(regression) * meat.total
        return self, RobustCovariance(matrix, calibration, no_std_err=no_std_err)

    def _meat(self, regression: Regression, absorbed: FloatArray | None, piece: Piece) -> Meat:
        rows, row_scores, probe = piece.rows, regression.row_scores, leverage_probe(regression)
        rotate = self.power or not can_rotate_last(regression)
        coefficients = regression.to_residuals

        def add(blocks: Blocks) -> Meat:
            total, largest = np.zeros((regression.rank if rotate else len(row_scores),) * 2), 0.0
            for span, centred in blocks:
                residuals = centred @ coefficients
                counts = 1 if rows.counts is None else rows.counts[span]
                block = times_triangular(centred, row_scores) if rotate else centred
                if self.calibrate or self.power:
                    leverages = squared_lengths(block if rotate else block @ probe) / counts
                    largest = max(largest, leverages.max())
                if self.power:
                    leverages += 0.0 if absorbed is None else absorbed[span] / counts
                    residuals *= inflation(leverages, self.power)
                block *= (residuals / np.sqrt(counts))[:, None]
                total += cross_products(block)
            return Meat(total if rotate else row_scores.T @ total @ row_scores, largest)

        return reduce(Meat.merge, rows.map(add, regression.moments.means))

    def _calibration(self, regression: Regression, read: Reader, sample: RowSample) -> Calibration:
        inclusion = inclusion_probabilities(
            sample.leverages, sketch_rows(regression.rank), sample.priority
        )
        order = canonical_order(sample.regressors, sample.residuals)
        kept = order[inclusion[order] > 0]
        regressors, absorbed = sample.regressors[kept], sample.absorbed[kept]
        columns, own, moments = regressors, squared_lengths(regressors), regression.moments
        # The share of each residual's variance left by the effects that have no columns.
        shares = np.clip(1 - divide(absorbed, 1 - own, 0.0), 0, 1)
        is_few = moments.absorbed and sum(moments.absorbed.levels) * moments.nobs <= FEW_CELLS
        rows = read.in_memory.rows if read.in_memory else None
        if is_few and rows is not None and rows.counts is None and not read.design.has_constant:
            dummies = EffectColumns.from_reader(read, None).at(rows.take(sample.indices[kept]))
            columns, absorbed = np.hstack([regressors, dummies]), squared_lengths(dummies)
            shares = np.ones(len(kept))
        factors = inflation(own + absorbed, self.power) * np.sqrt(
            self.multiplier(regression) * shares
        )
        sketch = Sketch(
            columns,
            regressors * factors[:, None],
            (inclusion / sample.counts)[kept],
            df_share=float(shares.mean()),
        )
        alone = is_hidden(own + absorbed, self.power)
        indices = sample.indices[kept[alone]]
        names = ["a row"] * len(indices)
        if rows is not None and self.labels is not None and len(self.labels) == len(rows):
            names = [f"row {label}" for label in self.labels[indices]]
        hidden = Hidden.of(regressors[alone], names)
        return SketchCalibration(sketch, regression.df_resid, hidden)

    def adjusted_residuals(
        self, design: RegressionDesign, rows: Rows, residuals: FloatArray
    ) -> FloatArray:
        if not self.power:
            return super().adjusted_residuals(design, rows, residuals)
        leverages = squared_lengths(orthonormal_rows(design, rows)) + effect_leverages(design, rows)
        return residuals * inflation(leverages, self.power)


HC0 = Heteroskedastic(name="HC0")
HC1 = Heteroskedastic(name="HC1", correction="hac")
HC2 = Heteroskedastic(name="HC2", power=0.5)
HC3 = Heteroskedastic(name="HC3", power=1.0)
