"""Calibration of HAC covariances: sketch the series, and fit working models to its residuals.

There are three ways in, by what the kernel links: the rows themselves (`for_series`), or sums
within periods, of a panel whose units are known (`for_panel`) or are not (`for_period_sums`).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ..core.calibration import Calibration, Hidden, WorkingModels
from ..core.rows import Rows
from ..least_squares.orthonormal import leverage_probe
from ..utility.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    divide,
    squared_lengths,
    symmetric_power,
    totals,
)
from .cluster_rows import ClusterRows, ClusterSums
from .common_shock import CommonShock
from .effect_columns import EffectColumns
from .kernel import Kernel
from .leverage import adjust_clusters
from .regression import Reader, Regression
from .sampling import by_size, inclusion_probabilities, recoded, sketch_rows
from .simulation import SketchCalibration
from .sketch import Sketch, unsampled
from .working_errors import STRIDE, FittedErrors

BLOCK_LENGTH = 400  # Long enough that even a correlation of 0.985 dies out within a block.
LIKELIHOOD_WORK = 1e9  # Multiplications for each working model, in very wide designs.
MAX_PAIRS = 160_000  # How many pairs of times the kernel of a sketch may link.
EFFECT_CELLS = 300_000  # The rows of a sketch times its dummies for absorbed effects.


@dataclass(frozen=True, eq=False)
class TimeSample:
    """Which of some ascending times enter a sketch. It is drawn in two stages, both by leverage.

    Attributes
    ----------
    kept, inclusion : ndarray
        The first stage draws blocks of consecutive times. These are the indices of their times,
        and each one's probability of inclusion. The other arrays also run over these times.
    scales : ndarray
        A wide kernel changes slowly, so the second stage thins the blocks. A time kept with
        probability p is scaled by 1 / sqrt(p); the others have 0.
    for_likelihood : ndarray of bool
        The likelihood needs neighbours, so it takes the start of each block, without thinning.
    """

    kept: IntArray
    inclusion: FloatArray
    scales: FloatArray
    for_likelihood: BoolArray

    @classmethod
    def of(
        cls, positions: IntArray, leverages: FloatArray, kernel: Kernel, size: float, rank: int
    ) -> "TimeSample":
        """Draw about ``size`` times, or as many more as ``rank`` coefficients need."""
        offsets = np.arange(len(positions))  # Each time's distance from the start of its block.
        if positions[-1] >= STRIDE:  # In a panel, each unit starts a block.
            starts_unit = np.diff(positions // STRIDE, prepend=0) != 0
            offsets -= np.maximum.accumulate(offsets * starts_unit)
        offsets %= max(BLOCK_LENGTH, 10 * (kernel.maxlags + 1))  # Few lags cross a block's edge.
        blocks = np.cumsum(offsets == 0) - 1
        block_length = len(offsets) / (blocks[-1] + 1)
        # The estimate is as noisy as its windows are few, so keep two for each coefficient.
        reach = min(kernel.maxlags + 1, block_length)
        needed = 10 + min(rank // 2, (2 * rank + 60) * reach / block_length)
        n_blocks = int(max(size / block_length + 1, needed))
        inclusion = inclusion_probabilities(totals(blocks, leverages), n_blocks)[blocks]
        kept = np.flatnonzero(inclusion)
        # Thinning to m times leaves about m^2 * reach / len(kept) pairs.
        n_times = int(max(np.sqrt(MAX_PAIRS * len(kept) / reach), 12 * rank))
        scales = np.sqrt(divide(1.0, inclusion_probabilities(leverages[kept], n_times), 0.0))
        start = max(BLOCK_LENGTH, size / (n_blocks - 1)) / 2 if len(kept) > size else np.inf
        start = min(start, max(LIKELIHOOD_WORK / max(rank, 1) ** 2 / n_blocks, 50))
        return cls(kept, inclusion[kept], scales, offsets[kept] < start)


@dataclass(frozen=True, eq=False)
class SampledRows:
    """Rows on their way into a sketch, in ascending order of ``positions``.

    ``regressors`` are orthonormal, and may end with dummies for absorbed effects. The effects that
    have none leave a ``residual_share`` of the variance. ``times`` are indices into a `TimeSample`.
    """

    regressors: FloatArray
    positions: IntArray
    times: IntArray
    residual_share: float = 1.0


@dataclass(frozen=True, eq=False)
class SerialSketcher:
    """Calibrates the covariance of a ``regression`` that is ``multiplier`` times a kernel's sum."""

    regression: Regression
    kernel: Kernel
    multiplier: float
    df_test: float

    def for_series(
        self, rows: Rows, order: IntArray, positions: IntArray, leverages: FloatArray
    ) -> Calibration:
        """Calibrate on one series, or on a panel's units laid end to end.

        ``order`` sorts the rows by position; ``positions`` and ``leverages`` are sorted already.
        """
        rank, size = self.regression.rank, float(sketch_rows(self.regression.rank))
        if rows.codes and positions[-1] >= STRIDE:  # Each unit may need a dummy.
            unit_length = len(rows) / (np.count_nonzero(np.diff(positions // STRIDE)) + 1)
            size = min(size, np.sqrt(EFFECT_CELLS * unit_length))
        sample = TimeSample.of(positions, leverages, self.kernel, size, rank)
        positions, times = positions[sample.kept], np.arange(len(sample.kept))
        sampled, fitted = self._read(rows, order[sample.kept], positions, times, sample)
        # If no window of the kernel has much leverage, the estimate's noise is negligible.
        windows = np.add.reduceat(leverages, np.arange(0, len(rows), self.kernel.maxlags + 1))
        sketch, used = self._sketch(sampled, sample, positions, by_period=False)
        if windows.max() * np.sqrt(rank) < 0.01 and not rows.codes:
            return self._noiseless(sketch, used, fitted)
        return self._calibration(
            sketch, used, fitted, self._hidden(sampled, ["a row"] * len(times))
        )

    def for_panel(
        self,
        rows: Rows,
        units: IntArray,
        periods: IntArray,
        steps: IntArray,
        names: pd.Index,
        share: float,
    ) -> Calibration:
        """Calibrate sums within periods, given each row's unit and period.

        ``periods`` are indices into the ascending times ``steps``, and into their ``names``. The
        rows are those of a ``share`` of the units.
        """
        regression, leverages = self.regression, np.empty(len(rows))
        rank, probe = regression.rank, leverage_probe(regression)
        for span, block in rows.blocks(regression.moments.means):
            leverages[span] = squared_lengths(block @ probe)
        sample = TimeSample.of(steps, totals(periods, leverages), self.kernel, BLOCK_LENGTH, 0)
        time_of_period = np.full(len(steps), -1)
        time_of_period[sample.kept] = np.arange(len(sample.kept))
        # Sample the units too. Scaled up, their sums behave as those of all the units do.
        unit_length = len(rows) / (units.max() + 1) * len(sample.kept) / len(steps)
        n_units = sketch_rows(rank) / unit_length
        if rows.codes:  # Each unit may need a dummy.
            n_units = min(n_units, np.sqrt(EFFECT_CELLS / unit_length))
        n_units = int(max(n_units, 12 * rank / unit_length, 10))
        inclusion = share * inclusion_probabilities(totals(units, leverages), n_units)
        kept = np.flatnonzero((inclusion[units] > 0) & (time_of_period[periods] >= 0))
        positions = units[kept] * STRIDE + steps[periods[kept]]
        kept, positions = kept[np.argsort(positions)], np.sort(positions)
        sampled, fitted = self._read(rows, kept, positions, time_of_period[periods[kept]], sample)
        sampled.regressors[:, :rank] /= np.sqrt(inclusion[units[kept], None])
        sketch, used = self._sketch(sampled, sample, steps[sample.kept], by_period=True)
        hidden = self._hidden(sampled, names[sample.kept])
        if (shock := CommonShock.of(regression, rows, units, periods, steps, share)) is None:
            return self._calibration(sketch, used, fitted, hidden)
        shock = shock.on_sample(sampled.regressors[:, :rank], units[kept], periods[kept])
        errors, weights = shock.added_to(fitted, used)
        assumes = f"{fitted} and a common shock"
        return SketchCalibration(sketch, self.df_test, hidden, errors, weights, assumes)

    def for_period_sums(self, read: Reader, steps: IntArray, sums: ClusterSums) -> Calibration:
        """Calibrate ``sums`` within periods at the times ``steps``, where no units are known.

        Period t's rows Q become R = (Q'Q)^(1/2) and its residuals R^-1 Q'e, which keeps its sums.
        Row j of every R then stands for a unit j. These few series say little about the
        correlation, so it is fitted to the most persistent of them.
        """
        rank, order = self.regression.rank, np.argsort(steps)
        sample = TimeSample.of(steps[order], sums.leverages[order], self.kernel, BLOCK_LENGTH, 0)
        kept = order[sample.kept]
        labels, steps = sums.labels[kept], steps[kept]
        gather = partial(ClusterRows.of, self.regression, labels, None, False)
        rows = sums.rows.only(labels) if sums.rows else read(gather)
        grams = np.zeros((len(kept), rank, rank))
        for batch in by_size(rows.codes):
            blocks = rows.regressors[batch]
            grams[rows.codes[batch[:, 0]]] = blocks.swapaxes(1, 2) @ blocks
        roots, inverses = symmetric_power(grams, 0.5), symmetric_power(grams, -0.5, 1e-12)
        residuals = np.einsum("tij,tj->it", inverses, sums.contributions[kept])
        lagged = np.sum(residuals[:, 1:] * residuals[:, :-1], axis=1)
        unit, some = (
            np.argmax(divide(lagged, squared_lengths(residuals), -1)),
            sample.for_likelihood,
        )
        fitted = FittedErrors.of(steps[some], roots[some, unit, unit, None], residuals[unit, some])
        sampled = SampledRows(
            roots.swapaxes(0, 1).reshape(-1, rank),
            positions=(np.arange(rank)[:, None] * STRIDE + steps).ravel(),
            times=np.tile(np.arange(len(kept)), rank),
        )
        sketch, used = self._sketch(sampled, sample, steps, by_period=True)
        return self._calibration(sketch, used, fitted, self._hidden(sampled, labels))

    def _read(
        self, rows: Rows, kept: IntArray, positions: IntArray, times: IntArray, sample: TimeSample
    ) -> tuple[SampledRows, FittedErrors]:
        """The ``kept`` rows, and the working models fitted to their residuals.

        An absorbed factor gets dummies if they are few, and no level is only partly kept.
        """
        moments, absorbed = self.regression.moments, self.regression.moments.absorbed
        regressors, residuals = self.regression.regressors_and_residuals(rows, kept)
        expanded, other_df = [], 0
        if absorbed and not absorbed.as_columns:
            for codes, levels in zip(rows.codes, absorbed.levels):
                counts = np.bincount(own := codes[kept])
                is_complete = np.array_equal(np.bincount(codes)[own], counts[own])
                if is_complete and np.count_nonzero(counts) * len(kept) <= 2 * EFFECT_CELLS:
                    expanded.append(recoded(own))
                else:
                    other_df += levels - 1
        if expanded:
            dummies = EffectColumns.expand_all(replace(rows.take(kept), codes=tuple(expanded)))
            regressors = np.hstack([regressors, dummies])
        some = sample.for_likelihood[times]
        fitted = FittedErrors.of(positions[some], regressors[some], residuals[some])
        residual_share = 1 - min(other_df, moments.n_absorbed) / moments.nobs
        return SampledRows(regressors, positions, times, residual_share), fitted

    def _hidden(self, sampled: SampledRows, names: Sequence[object]) -> Hidden | None:
        """The directions in which one time has a leverage of about 1."""
        columns = sampled.regressors
        _, directions, owners = adjust_clusters(columns, columns, sampled.times, 0)
        return Hidden.of(directions[:, : self.regression.rank], [names[one] for one in owners])

    def _sketch(
        self, sampled: SampledRows, sample: TimeSample, steps: IntArray, by_period: bool
    ) -> tuple[Sketch, IntArray]:
        """The sketch of the rows that survive thinning, and their positions.

        ``steps`` are the sample's times, as the kernel measures them.
        """
        is_used = sample.scales[sampled.times] > 0
        times = sampled.times[is_used]
        regressors = sampled.regressors[is_used] * sample.scales[times, None]
        sketch = Sketch(
            regressors,
            regressors[:, : self.regression.rank],
            sample.inclusion[times],
            recoded(times) if by_period else None,
            self.kernel.matrix(steps[np.unique(times)]),
            multiplier=self.multiplier * sampled.residual_share,
        )
        return sketch, sampled.positions[is_used]

    def _calibration(
        self, sketch: Sketch, positions: IntArray, fitted: FittedErrors, hidden: Hidden | None
    ) -> Calibration:
        errors = fitted.at(positions)
        return SketchCalibration(sketch, self.df_test, hidden, errors, fitted.weights, str(fitted))

    def _noiseless(self, sketch: Sketch, positions: IntArray, fitted: FittedErrors) -> Calibration:
        """Calibrate a series so long that the only fault is the correlation the kernel cuts off.

        For errors of covariance S the truth is Q'SQ, and the mean Q'(kernel * S)Q, cell by cell.
        """
        assert sketch.kernel is not None
        rows, pairs = sketch.regressors / np.sqrt(sketch.inclusion[:, None]), sketch.kernel.tocoo()
        lags, truths, means = np.abs(positions[pairs.row] - positions[pairs.col]), [], []
        for errors in fitted.at(positions):
            tapered = sketch.kernel.copy()
            tapered.data *= errors.autocovariance(lags, self.kernel.maxlags) * self.multiplier
            truths.append(rows.T @ errors.covariance_times(rows))
            means.append(rows.T @ (tapered @ rows))
        missed = unsampled(rows.T @ rows)
        models = WorkingModels(fitted.weights, np.array(truths) + missed, np.array(means) + missed)
        return Calibration(self.df_test, str(fitted), models)
