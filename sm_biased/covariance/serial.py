"""Covariances for errors that are correlated over time: of one series, or of a panel."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from ..core.robust import RobustCovariance
from ..core.rows import Rows
from ..inputs.sample import Sample
from ..inputs.time_steps import read_time, require_rows_in_order, time_steps
from ..utility.arrays import IntArray, squared_lengths
from ..utility.checks import check_count, choose
from ..utility.layout import Layout
from .base import Keywords, Sandwich
from .cluster_rows import ClusterSums
from .clustered import groups_of, require_single_rows
from .kernel import Kernel
from .regression import Piece, Reader, Regression
from .sampling import recoded
from .serial_sketch import SerialSketcher
from .working_errors import STRIDE

NO_UNITS = (
    "The serial correlation was fitted to the periods' sums, which say little about it. "
    "For a panel, give its units as groups in memory, or absorb them."
)


def usual_lags(periods: int) -> int:
    """The rule of thumb of Newey and West (1994)."""
    return min(int(4 * (periods / 100) ** (2 / 9)), periods - 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Serial(Sandwich):
    """Rows up to ``maxlags`` positions apart are weighted by a ``kernel``.

    A ``maxlags`` of -1 stands for the usual number, until the periods have been counted.
    """

    kernel: str = "bartlett"
    keywords: ClassVar[tuple[str, ...]] = ("maxlags", "kernel", "time", "use_correction")
    is_serial: ClassVar[bool] = True
    fits_errors: ClassVar[bool] = True

    def configured(self, given: Keywords, nobs: int) -> Self:
        lags, correction = given.get("maxlags"), given.get("use_correction")
        chosen = replace(
            self,
            maxlags=-1 if lags is None else check_count("maxlags", lags, 0, nobs - 1),
            kernel=choose("kernel", given.get("kernel", "bartlett"), ("bartlett", "uniform")),
        )
        if isinstance(correction, str):
            chosen = replace(
                chosen, correction=choose("use_correction", correction, ("hac", "cluster"))
            )
            given = {**given, "use_correction": True}
        return Sandwich.configured(chosen, given, nobs)

    @property
    def label(self) -> str:
        return f"{self.name}, {self.maxlags} {'lag' if self.maxlags == 1 else 'lags'}"

    @property
    def periods(self) -> IntArray | None:
        return self.positions

    def with_default_lags(self, periods: int) -> Self:
        """A copy with the usual lags for so many periods, unless the user chose them."""
        if periods < 2:
            raise ValueError(f"cov_type={self.name!r} needs at least 2 periods; got 1.")
        return replace(self, maxlags=usual_lags(periods)) if self.maxlags < 0 else self

    def _sketcher(self, regression: Regression) -> SerialSketcher:
        kernel = Kernel(self.maxlags, self.kernel == "bartlett")
        df = self.df_denom(regression.df_resid)
        return SerialSketcher(regression, kernel, self.multiplier(regression), df)


def _gap_notes(steps: IntArray) -> tuple[str, ...]:
    """A note for the summary, if the ascending times have gaps."""
    if not (gaps := np.sum(np.diff(steps) > 1)):
        return ()
    return (
        f"The times have {gaps:,} gaps, which count among the lags. If the periods follow each "
        "other, number them 1, 2, 3 and pass that as cov_kwds['time'].",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class NeweyWest(Serial):
    """HAC for one series, whose ``positions`` are distinct but may be in any order."""

    name: str = "HAC"
    kind: ClassVar[str] = "series"

    def configured(self, given: Keywords, nobs: int) -> Self:
        usual = {"use_correction": self.correction != "none"}
        return Serial.configured(replace(self, correction="hac"), {**usual, **given}, nobs)

    def placed(self, sample: Sample, given: Keywords) -> Self:
        require_single_rows(self.name, sample.rows)
        time = read_time(sample.selection, given.get("time"))
        if time is None:
            require_rows_in_order(sample.selection.labels, None)
            time = np.arange(len(sample.rows))
        elif (periods := len(pd.unique(time))) < len(time):
            raise ValueError(
                f"cov_type='HAC' is for one series, and these {len(time):,} rows have only "
                f"{periods:,} distinct times. For a panel use 'hac-panel' with groups, or "
                "'hac-groupsum'."
            )
        return self.with_default_lags(len(time)).placed_at(time)

    def estimate(self, regression: Regression, read: Reader) -> tuple[Self, RobustCovariance]:
        assert read.in_memory is not None and self.positions is not None
        rows, order = read.in_memory.rows, np.argsort(self.positions, kind="stable")
        positions, is_sorted = self.positions[order], np.all(order[1:] > order[:-1])
        indices = None if is_sorted else order
        regressors, residuals = regression.regressors_and_residuals(rows, indices)
        sketcher, calibration = self._sketcher(regression), self.noiseless_calibration(regression)
        if self.calibrate:
            calibration = sketcher.for_series(rows, order, positions, squared_lengths(regressors))
        regressors *= residuals[:, None]  # In place, since long data have no room for a copy.
        matrix = sketcher.multiplier * sketcher.kernel.long_run(positions, regressors)
        steps = positions if positions[-1] < STRIDE else np.unique(positions % STRIDE)
        return self, RobustCovariance(matrix, calibration, notes=_gap_notes(steps))


@dataclass(frozen=True, eq=False, kw_only=True)
class PanelNeweyWest(NeweyWest):
    """HAC within each of ``n_groups`` units, laid end to end `STRIDE` positions apart."""

    name: str = "hac-panel"
    correction: str = "hac"
    kind: ClassVar[str] = "panel"
    keywords: ClassVar[tuple[str, ...]] = (*Serial.keywords, "groups", "df_correction")

    def placed(self, sample: Sample, given: Keywords) -> Self:
        require_single_rows(self.name, sample.rows)
        groups, time = groups_of(sample, given)[0], read_time(sample.selection, given.get("time"))
        if groups is None and time is not None:  # As in statsmodels, time restarts for each unit.
            groups = np.cumsum(np.diff(time, prepend=time[0]) < 0, dtype=np.intp)[None]
        if groups is None or len(groups) != 1:
            raise ValueError(
                "cov_type='hac-panel' needs one column of units, and takes their periods too: "
                "cov_kwds={'groups': ..., 'time': ...}."
            )
        if time is None:
            require_rows_in_order(sample.selection.labels, groups[0])
            time = pd.Series(groups[0]).groupby(groups[0]).cumcount().to_numpy()
        positions = groups[0] * STRIDE + time
        if len(pd.unique(positions)) < len(positions):
            raise ValueError(
                "cov_type='hac-panel' needs at most one row for each unit and time, and some "
                "repeat. Check groups and time, or leave out cov_type to cluster on the groups."
            )
        return self.with_default_lags(len(pd.unique(time))).placed_at(positions)

    @property
    def clusters(self) -> IntArray | None:
        return None if self.positions is None else recoded(self.positions // STRIDE)

    @property
    def periods(self) -> IntArray | None:
        return None if self.positions is None else self.positions % STRIDE

    def placed_at(self, positions: IntArray) -> Self:
        return replace(self, positions=positions, n_groups=len(pd.unique(positions // STRIDE)))


@dataclass(frozen=True, eq=False, kw_only=True)
class DriscollKraay(Serial):
    """HAC of the contributions of ``n_groups`` periods. ``units`` are the panel's, if given."""

    name: str = "hac-groupsum"
    correction: str = "cluster"
    units: IntArray | None = None
    kind: ClassVar[str] = "group sums"
    keywords: ClassVar[tuple[str, ...]] = (*Serial.keywords, "groups", "df_correction")
    unit_keyword: ClassVar[str | None] = "time"

    def placed(self, sample: Sample, given: Keywords) -> Self:
        if (time := read_time(sample.selection, given.get("time"))) is None:
            raise ValueError(
                "cov_type='hac-groupsum' needs each row's period: cov_kwds={'time': ...}, a name "
                "or values."
            )
        groups = groups_of(sample, given)[0]
        return replace(self.placed_at(time), units=None if groups is None else groups[0])

    def placed_at(self, positions: IntArray) -> Self:
        count = len(pd.unique(positions))
        return replace(
            self.with_default_lags(max(count, 2)), positions=positions, n_groups=count, units=None
        )

    def take(self, rows: IntArray) -> Self:
        return replace(super().take(rows), units=None if self.units is None else self.units[rows])

    def without_rows(self) -> Self:
        return replace(self, positions=None, units=None)

    def piece(self, rows: Rows) -> Piece:
        assert self.positions is not None
        units, labels = pd.factorize(self.positions, sort=True)
        return Piece(rows, units, pd.Index(labels))

    def estimate(self, regression: Regression, read: Reader) -> tuple[Self, RobustCovariance]:
        sums = read(partial(ClusterSums.of, regression, self.calibrate))
        counted = replace(self.with_default_lags(len(sums.labels)), n_groups=len(sums.labels))
        steps = time_steps(sums.labels) if self.positions is None else sums.labels.to_numpy()
        order, sketcher = np.argsort(steps), counted._sketcher(regression)
        calibration = counted.noiseless_calibration(regression)
        notes: tuple[str, ...] = ()
        piece, share = read.some_units() if self.calibrate else (None, 1.0)
        if piece and (units := self._units(piece, read.design.layout)) is not None:
            periods = np.argsort(order)[piece.codes_in(sums.labels)]
            calibration = sketcher.for_panel(
                piece.rows, units, periods, steps[order], sums.labels[order], share
            )
        elif self.calibrate:
            calibration, notes = sketcher.for_period_sums(read, steps, sums), (NO_UNITS,)
        matrix = sketcher.multiplier * sketcher.kernel.long_run(
            steps[order], sums.contributions[order]
        )
        return counted, RobustCovariance(
            matrix, calibration, notes=(*notes, *_gap_notes(steps[order]))
        )

    def _units(self, piece: Piece, layout: Layout) -> IntArray | None:
        """Each row's panel unit: the groups or else a factor, if no unit repeats in a period."""
        rows, labelled, periods = piece.rows, piece.panel_units, piece.codes
        given = self.units if labelled is None else labelled.factorize()[0]
        factors = (term.columns for term in layout.formula_terms if term.categorical)
        dummies = (rows.exog[:, columns] @ np.arange(1, len(columns) + 1) for columns in factors)
        for labels in chain(
            [] if given is None else [given], rows.codes, [] if rows.codes else dummies
        ):
            units = pd.factorize(labels)[0]
            is_repeated = units.max() < len(units) / 2
            if is_repeated and len(pd.unique(units * STRIDE + periods)) == len(units):
                return units
        return None
