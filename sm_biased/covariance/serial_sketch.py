"""Sketches of series and panels, calibrated under the serial correlation that they show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ..core.calibration import Calibration, Hidden, WorkingModels
from ..core.rows import Rows
from ..least_squares.orthonormal import leverage_probe
from ..utility.arrays import FloatArray, IntArray, divide, squared_lengths, symmetric_power, totals
from .cluster_rows import ClusterRows, ClusterSums
from .effect_columns import EffectColumns
from .kernel import Kernel
from .leverage import adjust_clusters
from .regression import Reader, Regression
from .sampling import by_size, chances, recoded, sketch_rows
from .simulation import SketchCalibration
from .sketch import Sketch, unsampled
from .working_errors import STRIDE, FittedErrors, WorkingErrors

STRETCH = 400  # Steps in time: much longer than the errors' memory.
MAX_PAIRS = 160_000  # Of the times that the kernel links.
EFFECT_CELLS = 300_000  # Of the units' dummies.


@dataclass(frozen=True, eq=False)
class TimeSample:
    """Which of some ascending times enter a sketch.

    Whole stretches are drawn, each with its ``chances``. A wide kernel changes slowly, so within
    them it can make do with some times, each scaled up by ``scales``; the others have zero. The
    likelihood needs neighbours, so it takes the first times of each stretch, ``for_likelihood``.
    """

    kept: IntArray
    chances: FloatArray
    scales: FloatArray
    for_likelihood: np.ndarray

    @classmethod
    def of(
        cls, positions: IntArray, leverages: FloatArray, kernel: Kernel, most: float, rank: int
    ) -> "TimeSample":
        """About ``most`` times, or as many more as ``rank`` coefficients need."""
        places = np.arange(len(positions))
        if positions[-1] >= STRIDE:  # A stretch stays within one unit.
            places -= np.maximum.accumulate(places * (np.diff(positions // STRIDE, prepend=0) != 0))
        places %= max(STRETCH, 10 * (kernel.maxlags + 1))
        stretches = np.cumsum(places == 0) - 1
        length = len(places) / (stretches[-1] + 1)
        count = int(max(most / length + 1, rank // 2 + 10))
        chance = chances(totals(stretches, leverages), count)[stretches]
        kept = np.flatnonzero(chance)
        width = min(kernel.maxlags + 1, length)
        thin = chances(leverages[kept], int(max(np.sqrt(MAX_PAIRS * len(kept) / width), 12 * rank)))
        first = max(STRETCH, most / (count - 1)) / 2 if len(kept) > most else np.inf
        return cls(kept, chance[kept], np.sqrt(divide(1.0, thin, 0.0)), places[kept] < first)


@dataclass(frozen=True, eq=False)
class SerialSketcher:
    """Calibrates the covariance of a ``regression`` that is ``multiplier`` times a kernel's sum."""

    regression: Regression
    kernel: Kernel
    multiplier: float
    df_test: float

    def series(
        self, rows: Rows, order: IntArray, positions: IntArray, leverages: FloatArray
    ) -> Calibration:
        """For the rows of one series, or of a panel's units end to end, taken in some ``order``."""
        rank, most = self.regression.rank, float(sketch_rows(self.regression.rank))
        if rows.codes and positions[-1] >= STRIDE:  # Each unit may need a dummy.
            length = len(rows) / (np.count_nonzero(np.diff(positions // STRIDE)) + 1)
            most = min(most, np.sqrt(EFFECT_CELLS * length))
        times = TimeSample.of(positions, leverages, self.kernel, most, rank)
        positions, is_used = positions[times.kept], times.scales > 0
        columns, residuals, share = self._columns(rows, order[times.kept])
        some = times.for_likelihood
        fitted = FittedErrors.of(positions[some], columns[some], residuals[some])
        windows = np.add.reduceat(leverages, np.arange(0, len(rows), self.kernel.maxlags + 1))
        is_steady = windows.max() * np.sqrt(rank) < 0.01 and not rows.codes
        hidden = (
            None
            if is_steady
            else self._hidden(columns, np.arange(len(columns)), ["a row"] * len(columns))
        )
        columns, positions = (columns * times.scales[:, None])[is_used], positions[is_used]
        sketch = self._sketch(columns, times.chances[is_used], None, positions, share)
        if is_steady:
            return self._steady(sketch, positions, fitted)
        return self._calibration(sketch, positions, fitted, hidden)

    def panel(
        self, rows: Rows, units: IntArray, periods: IntArray, steps: IntArray, names: pd.Index
    ) -> Calibration:
        """For sums within ``periods``: places in the ascending ``steps``, and in ``names``."""
        regression, leverages = self.regression, np.empty(len(rows))
        rank, probe = regression.rank, leverage_probe(regression)
        for span, block in rows.blocks(regression.moments.means):
            leverages[span] = squared_lengths(block @ probe)
        times = TimeSample.of(steps, totals(periods, leverages), self.kernel, STRETCH, 0)
        places = np.full(len(steps), -1)
        places[times.kept] = np.arange(len(times.kept))
        length = len(rows) / (units.max() + 1) * len(times.kept) / len(steps)
        count = min(
            sketch_rows(rank) / length, np.sqrt(EFFECT_CELLS / length) if rows.codes else np.inf
        )
        # A sample of the units, scaled up, has sums that behave as those of all the units do.
        unit_chance = chances(totals(units, leverages), int(max(count, 12 * rank / length, 10)))
        kept = np.flatnonzero((unit_chance[units] > 0) & (places[periods] >= 0))
        positions = units[kept] * STRIDE + steps[periods[kept]]
        kept, positions = kept[np.argsort(positions)], np.sort(positions)
        (columns, residuals, share), places = self._columns(rows, kept), places[periods[kept]]
        some = times.for_likelihood[places]
        fitted = FittedErrors.of(positions[some], columns[some], residuals[some])
        columns[:, :rank] /= np.sqrt(unit_chance[units[kept], None])
        return self._by_period(
            columns, positions, places, times, steps, names[times.kept], fitted, share
        )

    def periods(self, read: Reader, steps: IntArray, sums: ClusterSums) -> Calibration:
        """For sums within periods, where the units are not known. ``steps`` are the periods'.

        Each period's rows are replaced by a root of their cross products, and each score's row of
        that stands for a unit. Those say little, so the most persistent one speaks for all.
        """
        rank, order = self.regression.rank, np.argsort(steps)
        steps = steps[order]
        times = TimeSample.of(steps, sums.leverages[order], self.kernel, STRETCH, 0)
        labels, count = sums.labels[order[times.kept]], len(times.kept)
        gather = partial(ClusterRows.of, self.regression, labels, None, False)
        rows = sums.rows.only(labels) if sums.rows else read(gather)
        products = np.zeros((count, rank, rank))
        for some in by_size(rows.units):
            blocks = rows.values[some, :rank]
            products[rows.units[some[:, 0]]] = blocks.swapaxes(1, 2) @ blocks
        roots, inverse = symmetric_power(products, 0.5), symmetric_power(products, -0.5, 1e-12)
        residuals = np.einsum("tij,tj->it", inverse, sums.products[order[times.kept]])
        kept, some = steps[times.kept], times.for_likelihood
        most = np.argmax(
            divide(
                np.sum(residuals[:, 1:] * residuals[:, :-1], axis=1), squared_lengths(residuals), -1
            )
        )
        fitted = FittedErrors.of(kept[some], roots[some, most, most, None], residuals[most, some])
        positions, places = (
            (np.arange(rank)[:, None] * STRIDE + kept).ravel(),
            np.tile(np.arange(count), rank),
        )
        columns = roots.swapaxes(0, 1).reshape(-1, rank)
        return self._by_period(columns, positions, places, times, steps, labels, fitted, 1.0)

    def _by_period(
        self,
        columns: FloatArray,
        positions: IntArray,
        places: IntArray,
        times: TimeSample,
        steps: IntArray,
        names: Sequence[object],
        fitted: FittedErrors,
        share: float,
    ) -> Calibration:
        """``places`` gives each row's period among those kept."""
        hidden, is_used = self._hidden(columns, places, names), times.scales[places] > 0
        columns, places = (columns * times.scales[places, None])[is_used], places[is_used]
        steps = steps[times.kept[np.unique(places)]]
        sketch = self._sketch(columns, times.chances[places], recoded(places), steps, share)
        return self._calibration(sketch, positions[is_used], fitted, hidden)

    def _columns(self, rows: Rows, kept: IntArray) -> tuple[FloatArray, FloatArray, float]:
        """Some orthonormal rows, and their residuals.

        They get columns for each absorbed factor whose levels they hold whole, if those are few.
        The last result is the share of the residuals' variance that the other factors leave.
        """
        values, cost = (
            self.regression.rows_and_residuals(rows, kept),
            self.regression.moments.absorbed,
        )
        columns, written, others = values[:, :-1], [], 0
        for codes, levels in zip(rows.codes, cost.levels) if cost and not cost.as_columns else ():
            counts = np.bincount(own := codes[kept])
            is_whole = np.array_equal(np.bincount(codes)[own], counts[own])
            if is_whole and np.count_nonzero(counts) * len(kept) <= 2 * EFFECT_CELLS:
                written.append(recoded(own))
            else:
                others += levels - 1
        if written:
            extra = EffectColumns.of_rows(replace(rows.take(kept), codes=tuple(written)))
            columns = np.hstack([columns, extra])
        moments = self.regression.moments
        return columns, values[:, -1], 1 - min(others, moments.n_absorbed) / moments.nobs

    def _hidden(
        self, columns: FloatArray, units: IntArray, names: Sequence[object]
    ) -> Hidden | None:
        _, directions, owners = adjust_clusters(columns, columns, units, columns[:, :0], 0)
        return Hidden.of(directions[:, : self.regression.rank], [names[one] for one in owners])

    def _sketch(
        self,
        columns: FloatArray,
        chance: FloatArray,
        units: IntArray | None,
        times: IntArray,
        share: float,
    ) -> Sketch:
        adjusted = columns[:, : self.regression.rank] * np.sqrt(self.multiplier * share)
        return Sketch(columns, adjusted, chance, units, self.kernel.matrix(times))

    def _calibration(
        self, sketch: Sketch, positions: IntArray, fitted: FittedErrors, hidden: Hidden | None
    ) -> Calibration:
        errors = [WorkingErrors(positions, *model) for model in fitted.models]
        return SketchCalibration(sketch, self.df_test, hidden, errors, fitted.weights, str(fitted))

    def _steady(self, sketch: Sketch, positions: IntArray, fitted: FittedErrors) -> Calibration:
        """For so long a series that the only fault is the correlation that the kernel cuts off."""
        assert sketch.kernel is not None
        rows, pairs = sketch.regressors / np.sqrt(sketch.chances[:, None]), sketch.kernel.tocoo()
        gaps, truths, means = np.abs(positions[pairs.row] - positions[pairs.col]), [], []
        for errors in (WorkingErrors(positions, *model) for model in fitted.models):
            kept = sketch.kernel.copy()
            kept.data *= errors.covariance(gaps, self.kernel.maxlags) * self.multiplier
            truths.append(rows.T @ errors.times(rows))
            means.append(rows.T @ (kept @ rows))
        missed = unsampled(rows.T @ rows)
        models = WorkingModels(fitted.weights, np.array(truths) + missed, np.array(means) + missed)
        return Calibration(self.df_test, str(fitted), models)
