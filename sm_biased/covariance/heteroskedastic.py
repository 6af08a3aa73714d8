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
from .base import FEW_CELLS, Keywords, Sandwich
from .effect_columns import EffectColumns
from .leverage import inflation, is_hidden
from .regression import Piece, Reader, Regression
from .sampling import canonical_order, chances, priorities, sketch_rows
from .simulation import SketchCalibration
from .sketch import Sketch


@dataclass(frozen=True, eq=False)
class SquaredProducts:
    """The sum of squares of the regressors times the residuals, and the largest leverage."""

    total: FloatArray
    largest: float

    def merge(self, other: "SquaredProducts") -> "SquaredProducts":
        return SquaredProducts(self.total + other.total, max(self.largest, other.largest))


@dataclass(frozen=True, eq=False)
class RowSample:
    """The rows of highest priority. Each stands for ``counts`` equal ones, and is one of them.

    ``absorbed`` is the leverage due to absorbed effects. ``leverages`` are the rough ones by which
    the rows were drawn, and ``places`` are their positions within their piece.
    """

    regressors: FloatArray
    residuals: FloatArray
    absorbed: FloatArray
    counts: FloatArray
    leverages: FloatArray
    priority: FloatArray
    places: np.ndarray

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
    """Positions of one more than a sketch keeps; the last sets the threshold."""
    count = min(sketch_rows(rank) + 1, len(priority))
    return np.sort(np.argpartition(priority, -count)[-count:])


@dataclass(frozen=True, eq=False, kw_only=True)
class Heteroskedastic(Sandwich):
    """Each residual is multiplied by `inflation` at some ``power``. ``labels`` name the rows."""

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
            if read.whole is None:
                raise NeedsRows(
                    f"With absorbed effects, {self.name} needs all the rows. Fit with "
                    "BiasedRegression on data in memory, or give groups to cluster on."
                )
            absorbed = effect_leverages(read.design, read.whole.rows)
        found = read(partial(self._squared_products, regression, absorbed))
        calibration, moments = self.steady(regression), regression.moments
        # Is any row large enough to move the size of a 5% test by 0.3 points?
        matters = found.largest * np.sqrt(regression.rank) > 0.01
        is_short = moments.nobs <= sketch_rows(regression.rank)
        if self.calibrate and (matters or is_short or moments.n_absorbed > moments.nobs / 1000):
            if absorbed is None and read.whole and moments.absorbed:
                absorbed = rough_leverages(read.design, read.whole.rows)
            sample = read(partial(RowSample.of, regression, absorbed))
            calibration = self._calibration(regression, read, sample)
        undetermined = calibration.hidden if self.power else None
        matrix = self.multiplier(regression) * found.total
        return self, RobustCovariance(matrix, calibration, undetermined=undetermined)

    def _squared_products(
        self, regression: Regression, absorbed: FloatArray | None, piece: Piece
    ) -> SquaredProducts:
        rows, row_scores, probe = piece.rows, regression.row_scores, leverage_probe(regression)
        rotate, coefficients = (
            self.power or not can_rotate_last(regression),
            regression.to_residuals,
        )

        def add(blocks: Blocks) -> SquaredProducts:
            total, largest = np.zeros((regression.rank if rotate else len(row_scores),) * 2), 0.0
            for span, centred in blocks:
                residuals = centred @ coefficients
                counts = 1 if rows.counts is None else rows.counts[span]
                block = centred @ row_scores if rotate else centred
                if self.calibrate or self.power:
                    leverages = squared_lengths(block if rotate else block @ probe) / counts
                    largest = max(largest, leverages.max())
                if self.power:
                    leverages += 0.0 if absorbed is None else absorbed[span] / counts
                    residuals *= inflation(leverages, self.power)
                block *= (residuals / np.sqrt(counts))[:, None]
                total += cross_products(block)
            return SquaredProducts(total if rotate else row_scores.T @ total @ row_scores, largest)

        first, *others = rows.map(add, regression.moments.means)
        return reduce(SquaredProducts.merge, others, first)

    def _calibration(self, regression: Regression, read: Reader, sample: RowSample) -> Calibration:
        chance = chances(sample.leverages, sketch_rows(regression.rank), sample.priority)
        order = canonical_order(sample.regressors, sample.residuals)
        kept = order[chance[order] > 0]
        regressors, absorbed = sample.regressors[kept], sample.absorbed[kept]
        columns, own, cost = regressors, squared_lengths(regressors), regression.moments.absorbed
        # The share of each residual's variance left by the effects that have no columns.
        shares = np.clip(1 - divide(absorbed, 1 - own, 0.0), 0, 1)
        is_few = cost and sum(cost.levels) * regression.moments.nobs <= FEW_CELLS
        if (
            read.whole
            and is_few
            and read.whole.rows.counts is None
            and not read.design.has_constant
        ):
            extra = EffectColumns.found(read, None).of(read.whole.rows.take(sample.places[kept]))
            columns, absorbed, shares = (
                np.hstack([regressors, extra]),
                squared_lengths(extra),
                shares**0,
            )
        factors = inflation(own + absorbed, self.power) * np.sqrt(
            self.multiplier(regression) * shares
        )
        sketch = Sketch(
            columns,
            regressors * factors[:, None],
            (chance / sample.counts)[kept],
            df_share=float(shares.mean()),
        )
        alone = is_hidden(own + absorbed, self.power)
        places = sample.places[kept[alone]]
        names = ["a row"] * len(places)
        if read.whole and self.labels is not None and len(self.labels) == len(read.whole.rows):
            names = [f"row {label}" for label in self.labels[places]]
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
