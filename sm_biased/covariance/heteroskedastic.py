"""White's covariance and its small-sample variants, HC0 to HC3."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.robust import RobustCovariance, spanned
from ..core.rows import Blocks, Rows, residual_coefficients
from ..least_squares.absorbed.leverages import effect_leverages
from ..least_squares.orthonormal import (
    can_rotate_last,
    leverage_probe,
    orthonormal_rows,
)
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, cross_products, squared_lengths
from .base import Piece, Reader, Sandwich
from .sketch import (
    Sketch,
    canonical_order,
    chances,
    highest,
    is_negligible,
    priorities,
    sketch_rows,
)

# A leverage this close to 1 is 1 but for rounding.
SATURATED = 1e-9
# Each residual is divided by this power of one less its leverage.
LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0}


def inflation(leverages: FloatArray, power: float) -> FloatArray:
    """``(1 - leverage) ** -power``. A leverage of 1 leaves no residual, and gets zero."""
    slack = 1 - leverages
    return np.where(slack > SATURATED, np.maximum(slack, SATURATED) ** -power, float(not power))


@dataclass(frozen=True, eq=False)
class RowSample:
    """The orthonormal rows of highest priority, each of which stands for ``counts`` equal ones.

    ``leverages`` are rough, and of all those together.
    """

    regressors: FloatArray
    counts: FloatArray
    leverages: FloatArray
    priority: FloatArray

    @classmethod
    def of(cls, design: RegressionDesign, rows: Rows, leverages: FloatArray) -> "RowSample":
        priority = priorities(leverages)
        kept = highest(priority, sketch_rows(design.rank) + 1)
        counts = np.ones(len(kept)) * (1 if rows.counts is None else rows.counts[kept])
        regressors = orthonormal_rows(design, rows, kept) / np.sqrt(counts[:, None])
        return cls(regressors, counts, leverages[kept], priority[kept])

    def merge(self, other: "RowSample") -> "RowSample":
        parts = [np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values())]
        kept = highest(parts[-1], sketch_rows(self.regressors.shape[1]) + 1)
        return RowSample(*(part[kept] for part in parts))


@dataclass(frozen=True, eq=False)
class SquaredScores:
    """The sum of the squared scores, the rows that are fitted exactly, and a sample of all."""

    total: FloatArray
    saturated: FloatArray
    sample: RowSample | None

    def merge(self, other: "SquaredScores") -> "SquaredScores":
        sample = self.sample and other.sample and self.sample.merge(other.sample)
        saturated = np.vstack([self.saturated, other.saturated])
        return SquaredScores(self.total + other.total, saturated, sample)


@dataclass(frozen=True, eq=False, kw_only=True)
class Heteroskedastic(Sandwich[SquaredScores]):
    """Each residual is multiplied by `inflation` at some ``power``."""

    power: float = 0.0

    @classmethod
    def named(cls, name: str, use_t: bool = True) -> "Heteroskedastic":
        """HC0, HC1, HC2 or HC3."""
        power, correction = LEVERAGE_POWERS.get(name, 0.0), "hac" if name == "HC1" else "none"
        return cls(name=name, use_t=use_t, power=power, correction=correction)

    def accumulate(
        self, design: RegressionDesign, params: FloatArray, survey: bool, piece: Piece
    ) -> SquaredScores:
        rotate = bool(self.power) or not can_rotate_last(design)
        rows, probe, saturated = piece.rows, leverage_probe(design), [np.zeros((0, design.rank))]
        leverages, means = np.empty(len(rows)), design.moments.means
        absorbed = effect_leverages(design, rows) if self.power else leverages
        coefficients = residual_coefficients(params, means)

        def add(blocks: Blocks) -> FloatArray:
            total = np.zeros((design.rank if rotate else len(design.row_scores),) * 2)
            for span, centred in blocks:
                residuals, counts = (
                    centred @ coefficients,
                    1 if rows.counts is None else rows.counts[span],
                )
                block = centred @ design.row_scores if rotate else centred
                if survey or self.power:
                    leverages[span] = squared_lengths(block if rotate else block @ probe)
                if self.power:
                    factors = inflation((leverages[span] + absorbed[span]) / counts, self.power)
                    saturated.append(block[factors == 0])
                    residuals *= factors
                if rows.counts is not None:
                    residuals /= np.sqrt(counts)
                block *= residuals[:, None]
                total += cross_products(block)
            return total

        total = np.sum(rows.map(add, means), axis=0)
        return SquaredScores(
            total if rotate else design.row_scores.T @ total @ design.row_scores,
            np.vstack(saturated),
            RowSample.of(design, rows, leverages) if survey else None,
        )

    def finish(self, design: RegressionDesign, sums: SquaredScores) -> FloatArray:
        return self.multiplier(design) * sums.total

    def sketch(self, design: RegressionDesign, sums: SquaredScores, read: Reader) -> Sketch | None:
        assert sums.sample is not None
        sample = sums.sample
        if is_negligible(squared_lengths(sample.regressors).max(), design.rank):
            return None
        chance = chances(sample.leverages, sample.priority, sketch_rows(design.rank))
        order = canonical_order(sample.regressors)
        kept = order[chance[order] > 0]
        regressors = sample.regressors[kept]
        absorbed = design.moments.n_absorbed / design.moments.nobs
        leverages = squared_lengths(regressors)
        factors = inflation(leverages + absorbed * (1 - leverages), self.power)
        adjusted = regressors * (np.sqrt(self.multiplier(design)) * factors[:, None])
        return Sketch(regressors, adjusted, (chance / sample.counts)[kept])

    def calibrated(
        self, design: RegressionDesign, sums: SquaredScores, read: Reader
    ) -> RobustCovariance:
        return replace(super().calibrated(design, sums, read), undetermined=spanned(sums.saturated))

    def adjusted_residuals(
        self, design: RegressionDesign, rows: Rows, residuals: FloatArray
    ) -> FloatArray:
        if not self.power:
            return super().adjusted_residuals(design, rows, residuals)
        leverages = squared_lengths(orthonormal_rows(design, rows)) + effect_leverages(design, rows)
        return residuals * inflation(leverages, self.power)
