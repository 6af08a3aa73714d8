"""What every way of estimating the covariance of OLS has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from ..core.arrays import FloatArray, IntArray
from ..core.calibration import Calibration
from ..core.outcome import Outcome
from ..core.robust import RobustCovariance
from ..core.rows import Rows
from .regression_design import RegressionDesign
from .sketch import Sketch, SketchCalibration


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


Sums = TypeVar("Sums", bound=Mergeable)
Part = TypeVar("Part", bound=Mergeable)


@dataclass(frozen=True, eq=False)
class Piece:
    """Some of the rows. ``units`` gives each one's cluster or period, as a place in ``labels``.

    A chunk is costly to read again.
    """

    rows: Rows
    units: IntArray | None = None
    labels: pd.Index | None = None
    is_chunk: bool = False


class Reader(Protocol):
    """Goes through all the rows, in one piece or many, and merges what each piece gave."""

    def __call__(self, accumulate: Callable[[Piece], Part], /) -> Part: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Covariance:
    """Classical errors, and the base of the robust covariances.

    ``positions`` places the rows on a line. Errors may be correlated at the same position, and up
    to ``maxlags`` positions apart. It is None when rows are independent, or have been removed.
    """

    name: str = "nonrobust"
    use_t: bool = True
    positions: IntArray | None = None
    maxlags: int = 0
    is_robust: ClassVar[bool] = False

    @property
    def label(self) -> str:
        """The type and its settings, for the summary."""
        return self.name

    @property
    def clusters(self) -> IntArray | None:
        """Codes of the groups of rows that are independent of each other, if there are any."""
        return None

    @property
    def periods(self) -> IntArray | None:
        """Each row's place in time, if the covariance has a use for it."""
        return None

    @property
    def is_degenerate(self) -> bool:
        """Whether all the rows share a cluster or a period, so that nothing can be estimated."""
        return self.positions is not None and not np.ptp(self.positions, axis=0).all()

    def df_denom(self, design: RegressionDesign) -> int:
        """Degrees of freedom of the t reference."""
        return design.df_resid

    def take(self, rows: IntArray) -> Self:
        """The same covariance for the rows at some positions."""
        return self if self.positions is None else self.placed_at(self.positions[rows])

    def placed_at(self, positions: IntArray) -> Self:
        """The same covariance for other rows."""
        return replace(self, positions=positions)

    def without_rows(self) -> Self:
        """The settings alone."""
        return replace(self, positions=None)

    def attach(
        self, design: RegressionDesign, outcome: Outcome, robust: RobustCovariance | None
    ) -> Outcome:
        """The outcome with an estimate of this covariance."""
        df = self.df_denom(design) if self.use_t else np.inf
        return replace(outcome, robust=robust, df_interval=df)

    def applied(self, design: RegressionDesign, outcome: Outcome, rows: Rows | None) -> Outcome:
        """One draw's outcome under this covariance, with its rows attached."""
        return self.attach(design, replace(outcome, rows=rows), None)

    def for_draws(
        self, design: RegressionDesign, observed: Outcome, draws: Outcome, rows: Iterable[Rows]
    ) -> Outcome:
        """`applied` for other responses on the design of an ``observed`` outcome."""
        return self.attach(design, draws, None)

    def adjusted_residuals(
        self, design: RegressionDesign, rows: Rows, residuals: FloatArray
    ) -> FloatArray:
        """The residuals with the small-sample corrections built in, for the wild bootstrap."""
        return residuals * np.sqrt(design.nobs / design.df_resid)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sandwich(Covariance, ABC, Generic[Sums]):
    """A robust covariance: `accumulate` for each piece of the rows, merge, and `finish`.

    statsmodels' functions hold several copies of X; these agree with them and hold one block.
    ``correction`` is ``"none"``, ``"hac"`` for n / (n - K), or ``"cluster"`` for Stata's.
    """

    correction: str = "none"
    is_robust: ClassVar[bool] = True

    @abstractmethod
    def accumulate(
        self, design: RegressionDesign, params: FloatArray, survey: bool, piece: Piece
    ) -> Sums:
        """What some rows contribute; if ``survey``, also what `sketch` needs to know of them."""

    @abstractmethod
    def finish(self, design: RegressionDesign, sums: Sums) -> FloatArray:
        """The covariance of the scores."""

    @abstractmethod
    def sketch(self, design: RegressionDesign, sums: Sums, read: Reader) -> Sketch | None:
        """A design on which to simulate the estimator, or None if its noise is negligible."""

    def counted(self, sums: Sums) -> Self:
        """The covariance with what only all the rows could tell, such as how many clusters."""
        return self

    def piece(self, rows: Rows) -> Piece:
        """Rows in memory as a single piece."""
        return Piece(rows)

    def multiplier(self, design: RegressionDesign, clusters: int = 0) -> float:
        """The small-sample correction."""
        if self.correction == "cluster":
            return clusters / (clusters - 1) * (design.nobs - 1) / design.df_resid
        return design.nobs / design.df_resid if self.correction == "hac" else 1.0

    def estimate(
        self, design: RegressionDesign, params: FloatArray, read: Reader
    ) -> tuple[Self, RobustCovariance]:
        """Read the rows; returns `counted` and the calibrated estimate."""
        sums = read(partial(self.accumulate, design, params, True))
        counted = self.counted(sums)
        return counted, counted.calibrated(design, sums, read)

    def calibrated(self, design: RegressionDesign, sums: Sums, read: Reader) -> RobustCovariance:
        """`finish`, with how the estimator behaves on this design."""
        sketch, df = self.sketch(design, sums, read), self.df_denom(design)
        calibration = Calibration(df) if sketch is None else SketchCalibration(sketch, df)
        return RobustCovariance(self.finish(design, sums), calibration)

    def for_draws(
        self, design: RegressionDesign, observed: Outcome, draws: Outcome, rows: Iterable[Rows]
    ) -> Outcome:
        assert observed.robust is not None
        pieces = zip(draws.params, map(self.piece, rows))
        sums = (self.accumulate(design, params, False, piece) for params, piece in pieces)
        estimates = np.array([self.finish(design, one) for one in sums])
        return self.attach(design, draws, observed.robust.with_estimates(estimates))

    def applied(self, design: RegressionDesign, outcome: Outcome, rows: Rows | None) -> Outcome:
        outcome = replace(outcome, rows=rows)
        outcome.require_noise()
        piece = self.piece(outcome.require_rows(f"cov_type={self.name!r}"))
        _, robust = self.estimate(design, outcome.params, lambda accumulate: accumulate(piece))
        return self.attach(design, outcome, robust)

    def adjusted_residuals(
        self, design: RegressionDesign, rows: Rows, residuals: FloatArray
    ) -> FloatArray:
        return residuals * np.sqrt(self.multiplier(design))
