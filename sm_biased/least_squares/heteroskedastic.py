"""White's covariance and its small-sample variants, HC0 to HC3."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import FloatArray, add_cross_products, mirrored
from ..core.robust import RobustCovariance
from ..core.rows import Rows
from .covariance import Piece, Reader, Sandwich
from .orthonormal import (
    can_rotate_last,
    leverage_probe,
    orthonormal_rows,
    residual_blocks,
    squared_lengths,
)
from .regression_design import RegressionDesign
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


def inflation(leverages: FloatArray, power: float) -> FloatArray:
    """``(1 - leverage) ** -power``. A leverage of 1 leaves no residual, and gets zero."""
    slack = 1 - leverages
    return np.where(slack > SATURATED, np.maximum(slack, SATURATED) ** -power, float(not power))


@dataclass(frozen=True, eq=False)
class RowSample:
    """The orthonormal rows of highest priority, with their rough leverages."""

    regressors: FloatArray
    leverages: FloatArray
    priority: FloatArray

    @classmethod
    def of(cls, design: RegressionDesign, rows: Rows, leverages: FloatArray) -> "RowSample":
        priority = priorities(leverages)
        kept = highest(priority, sketch_rows(design.rank) + 1)
        return cls(orthonormal_rows(design, rows, kept), leverages[kept], priority[kept])

    def merge(self, other: "RowSample") -> "RowSample":
        parts = [np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values())]
        kept = highest(parts[-1], sketch_rows(self.regressors.shape[1]) + 1)
        return RowSample(*(part[kept] for part in parts))


@dataclass(frozen=True, eq=False)
class SquaredScores:
    """The sum of the rows' squared scores, and a sample of the rows."""

    total: FloatArray
    sample: RowSample | None

    def merge(self, other: "SquaredScores") -> "SquaredScores":
        sample = self.sample and other.sample and self.sample.merge(other.sample)
        return SquaredScores(self.total + other.total, sample)


@dataclass(frozen=True, eq=False, kw_only=True)
class Heteroskedastic(Sandwich[SquaredScores]):
    """Each residual is multiplied by `inflation` at some ``power``."""

    power: float = 0.0

    @classmethod
    def named(cls, name: str, use_t: bool = True) -> "Heteroskedastic":
        """HC0, HC1, HC2 or HC3."""
        power, correction = (
            {"HC2": 0.5, "HC3": 1.0}.get(name, 0.0),
            {"HC1": "hac"}.get(name, "none"),
        )
        return cls(name=name, use_t=use_t, power=power, correction=correction)

    def accumulate(
        self, design: RegressionDesign, params: FloatArray, survey: bool, piece: Piece
    ) -> SquaredScores:
        rotate = bool(self.power) or not can_rotate_last(design)
        total = np.zeros((design.rank if rotate else len(design.row_scores),) * 2)
        leverages, probe = np.empty(len(piece.rows)), leverage_probe(design)
        for span, residuals, block in residual_blocks(design, params, piece.rows):
            block = block @ design.row_scores if rotate else block
            if survey or self.power:
                leverages[span] = squared_lengths(block if rotate else block @ probe)
            if self.power:
                residuals *= inflation(leverages[span], self.power)
            block *= residuals[:, None]
            add_cross_products(total, block)
        total = mirrored(total)
        return SquaredScores(
            total if rotate else design.row_scores.T @ total @ design.row_scores,
            RowSample.of(design, piece.rows, leverages) if survey else None,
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
        factors = inflation(squared_lengths(regressors), self.power)
        adjusted = regressors * (np.sqrt(self.multiplier(design)) * factors[:, None])
        return Sketch(regressors, adjusted, chance[kept])

    def calibrated(
        self, design: RegressionDesign, sums: SquaredScores, read: Reader
    ) -> RobustCovariance:
        robust = super().calibrated(design, sums, read)
        assert sums.sample is not None
        regressors = sums.sample.regressors
        alone = regressors[inflation(squared_lengths(regressors), self.power) == 0]
        return replace(robust, undetermined=alone.T) if len(alone) else robust

    def adjusted_residuals(
        self, design: RegressionDesign, rows: Rows, residuals: FloatArray
    ) -> FloatArray:
        if not self.power:
            return super().adjusted_residuals(design, rows, residuals)
        return residuals * inflation(squared_lengths(orthonormal_rows(design, rows)), self.power)
