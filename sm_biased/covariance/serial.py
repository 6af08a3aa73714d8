"""Covariances for errors that are correlated over time: of one series, or of a panel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..core.rows import Rows
from ..inputs.time_steps import time_steps
from ..least_squares.orthonormal import orthonormal_rows, residual_blocks
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray, squared_lengths, totals
from .base import Piece, Reader, Sandwich, Sums
from .cluster_sums import ClusterSums
from .clustered import recoded
from .sketch import Sketch, chances, is_negligible, priorities, sketch_rows

KERNELS = ("bartlett", "uniform")
STRIDE = 2**36  # Longer than any series with its lags.


def usual_lags(periods: int) -> int:
    """The rule of thumb of Newey and West (1994)."""
    return min(int(4 * (periods / 100) ** (2 / 9)), periods - 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Serial(Sandwich[Sums]):
    """Scores up to ``maxlags`` positions apart are weighted by a ``kernel``."""

    kernel: str = "bartlett"

    @property
    def label(self) -> str:
        return f"{self.name}, {self.maxlags} lag{'s' * (self.maxlags != 1)}"

    @property
    def periods(self) -> IntArray | None:
        return self.positions

    @property
    def n_gaps(self) -> int:
        """How often the steps in time skip some, if the rows are still at hand."""
        return 0 if self.periods is None else int(np.sum(np.diff(np.unique(self.periods)) > 1))

    def with_lags(self, maxlags: int) -> Self:
        """The same covariance with a longer or shorter kernel."""
        return replace(self, maxlags=maxlags)

    def _earlier(self, positions: IntArray) -> sparse.csr_array:
        """The weight of each of some ascending positions on those before it, and half on itself.

        The kernel is this matrix plus its transpose.
        """
        lags, count = np.arange(self.maxlags + 2), len(positions)
        weights = 1 - lags / (self.maxlags + 1) * (self.kernel == "bartlett")
        weights[[0, -1]] = 0.5, 0.0
        columns = np.arange(count)[:, None] - lags[min(self.maxlags, count - 1) :: -1]
        exists, columns = columns >= 0, np.maximum(columns, 0)
        values = weights[np.minimum(positions[:, None] - positions[columns], lags[-1])] * exists
        starts = np.arange(count + 1) * columns.shape[1]
        return sparse.csr_array((values.ravel(), columns.ravel(), starts), (count, count))

    def _kernel(self, positions: IntArray) -> sparse.csr_array:
        earlier = self._earlier(positions)
        return earlier + earlier.T

    def _chances(
        self, design: RegressionDesign, leverages: FloatArray, most: int
    ) -> FloatArray | None:
        """For positions in order, the chance of entering a sketch, or None if none is needed.

        Whole stretches are drawn, each much longer than the kernel.
        """
        width = self.maxlags + 1
        nearby = np.bincount(np.arange(len(leverages)) // width, leverages)
        if is_negligible(nearby.max(), design.rank):
            return None
        stretches = np.arange(len(leverages)) // (10 * width)
        sums = totals(stretches, leverages)
        count = max(most // (10 * width) + 1, design.rank // 2 + 10)
        return chances(sums, priorities(sums), count)[stretches]


@dataclass(frozen=True, eq=False)
class LaggedScores:
    """The weighted products of each score with earlier ones, and the leverages in time order."""

    half: FloatArray
    leverages: FloatArray


@dataclass(frozen=True, eq=False, kw_only=True)
class NeweyWest(Serial[LaggedScores]):
    """HAC for one series, whose ``positions`` are distinct but may be in any order."""

    name: str = "HAC"

    def _in_order(
        self, design: RegressionDesign, params: FloatArray, rows: Rows
    ) -> Iterator[tuple[IntArray, FloatArray, FloatArray]]:
        """Blocks of positions, residuals and orthonormal rows, from the earliest on."""
        assert self.positions is not None
        if np.all(np.diff(self.positions) > 0):
            for span, residuals, block in residual_blocks(design, params, rows):
                yield self.positions[span], residuals, block @ design.row_scores
            return
        residuals = rows.whitened_residuals(params, design.moments.means)
        for some in np.array_split(np.argsort(self.positions), len(rows) // 15_001 + 1):
            yield self.positions[some], residuals[some], orthonormal_rows(design, rows, some)

    def accumulate(
        self, design: RegressionDesign, params: FloatArray, survey: bool, piece: Piece
    ) -> LaggedScores:
        half, leverages = np.zeros((design.rank,) * 2), []
        times, scores = np.zeros(0, dtype=np.intp), np.zeros((0, design.rank))
        for positions, residuals, regressors in self._in_order(design, params, piece.rows):
            carried = min(self.maxlags, len(times))
            times = np.append(times[len(times) - carried :], positions)
            scores = np.vstack([scores[len(scores) - carried :], regressors * residuals[:, None]])
            half += scores[carried:].T @ (self._earlier(times) @ scores)[carried:]
            leverages.append(squared_lengths(regressors))
        return LaggedScores(half, np.concatenate(leverages))

    def finish(self, design: RegressionDesign, sums: LaggedScores) -> FloatArray:
        return self.multiplier(design) * (sums.half + sums.half.T)

    def sketch(self, design: RegressionDesign, sums: LaggedScores, read: Reader) -> Sketch | None:
        chance = self._chances(design, sums.leverages, sketch_rows(design.rank))
        if chance is None:
            return None

        def thin(piece: Piece) -> Sketch:
            assert self.positions is not None
            kept = np.argsort(self.positions, kind="stable")[chance > 0]
            regressors = orthonormal_rows(design, piece.rows, kept)
            adjusted = regressors * np.sqrt(self.multiplier(design))
            kernel = self._kernel(self.positions[kept])
            return Sketch(regressors, adjusted, chance[chance > 0], kernel=kernel)

        return read(thin)  # type: ignore[type-var]


@dataclass(frozen=True, eq=False, kw_only=True)
class PanelNeweyWest(NeweyWest):
    """HAC within each of ``n_groups`` units, laid end to end `STRIDE` positions apart."""

    name: str = "hac-panel"
    correction: str = "hac"
    df_correction: bool = True
    n_groups: int = 0

    @property
    def clusters(self) -> IntArray | None:
        return None if self.positions is None else recoded(self.positions // STRIDE)

    @property
    def periods(self) -> IntArray | None:
        return None if self.positions is None else self.positions % STRIDE

    def placed_at(self, positions: IntArray) -> Self:
        return replace(self, positions=positions, n_groups=len(np.unique(positions // STRIDE)))

    def df_denom(self, design: RegressionDesign) -> int:
        return self.n_groups - 1 if self.df_correction and self.n_groups > 1 else design.df_resid

    def multiplier(self, design: RegressionDesign, clusters: int = 0) -> float:
        return super().multiplier(design, max(self.n_groups, 2))


@dataclass(frozen=True, eq=False, kw_only=True)
class DriscollKraay(Serial[ClusterSums]):
    """HAC of the scores summed within each of ``n_groups`` periods.

    A ``maxlags`` of -1 stands for the usual number, until the periods have been counted.
    """

    name: str = "hac-groupsum"
    correction: str = "cluster"
    df_correction: bool = True
    n_groups: int = 0

    def placed_at(self, positions: IntArray) -> Self:
        return replace(self, positions=positions, n_groups=len(np.unique(positions)))

    def df_denom(self, design: RegressionDesign) -> int:
        return self.n_groups - 1 if self.df_correction else design.df_resid

    def multiplier(self, design: RegressionDesign, clusters: int = 0) -> float:
        return super().multiplier(design, self.n_groups)

    def piece(self, rows: Rows) -> Piece:
        assert self.positions is not None
        units, labels = pd.factorize(self.positions, sort=True)
        return Piece(rows, units, pd.Index(labels))

    def accumulate(
        self, design: RegressionDesign, params: FloatArray, survey: bool, piece: Piece
    ) -> ClusterSums:
        return ClusterSums.of(design, params, survey, piece)

    def counted(self, sums: ClusterSums) -> Self:
        count = len(sums.labels)
        if count < 2:
            raise ValueError("hac-groupsum needs at least 2 periods; time has a single value.")
        lags = usual_lags(count) if self.maxlags < 0 else self.maxlags
        return replace(self, n_groups=count, maxlags=lags)

    def finish(self, design: RegressionDesign, sums: ClusterSums) -> FloatArray:
        steps = time_steps(sums.labels)
        scores = sums.scores[np.argsort(steps)]
        return self.multiplier(design) * (scores.T @ (self._kernel(np.sort(steps)) @ scores))

    def sketch(self, design: RegressionDesign, sums: ClusterSums, read: Reader) -> Sketch | None:
        steps = time_steps(sums.labels)
        order, most = np.argsort(steps), sketch_rows(design.rank) // design.rank
        chance = self._chances(design, sums.leverages[order], most)
        if chance is None:
            return None
        kept, multiplier = order[chance > 0], self.multiplier(design)
        sketch = sums.sketch(design, read, sums.labels[kept], chance[chance > 0], multiplier)
        return replace(sketch, kernel=self._kernel(steps[kept]))
