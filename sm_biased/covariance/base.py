"""What every way of estimating the covariance of OLS has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from ..core.calibration import Calibration
from ..core.outcome import Outcome
from ..core.robust import RobustCovariance
from ..core.rows import Rows
from ..least_squares.absorbed.dummies import WithDummies
from ..least_squares.absorbed.nesting import Nesting
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray
from ..utility.checks import NeedsRows, no_rows
from ..utility.threads import one_blas_thread
from .sketch import Sketch, SketchCalibration

# Up to this many cells, repeated rows or absorbed dummies are written out, and simulated exactly.
FEW_CELLS = 500_000


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


Sums = TypeVar("Sums")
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
    ``nested`` says of each absorbed factor whether its levels lie within the clusters.
    """

    name: str = "nonrobust"
    use_t: bool = True
    positions: IntArray | None = None
    maxlags: int = 0
    nested: tuple[bool, ...] = ()
    is_robust: ClassVar[bool] = False
    is_clustered: ClassVar[bool] = False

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

    def with_effects(self, rows: Rows) -> Self:
        """The same covariance, knowing which of these rows' absorbed factors are nested."""
        if not (rows.codes and self.is_clustered) or self.positions is None:
            return self
        ways = [Nesting.of(rows.codes, way + 1).nested for way in np.atleast_2d(self.positions.T)]
        return replace(self, nested=tuple(map(any, zip(*ways))))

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
        return residuals * np.sqrt(design.moments.nobs / design.df_resid)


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
        nobs = design.moments.nobs
        spare = nobs - design.rank - self._counted_effects(design)
        spare = spare if spare > 0 else design.df_resid
        if self.correction == "cluster":
            return clusters / (clusters - 1) * (nobs - 1) / spare
        return nobs / spare if self.correction == "hac" else 1.0

    def _counted_effects(self, design: RegressionDesign) -> int:
        """The absorbed effects that count as coefficients. With clusters the rule is fixest's."""
        if not (cost := design.moments.absorbed) or not self.nested:
            return design.moments.n_absorbed
        counted = (levels - 1 for levels, stays in zip(cost.levels, self.nested) if not stays)
        return 1 + sum(counted) - cost.as_columns

    def with_dummies(self, design: RegressionDesign, rows: Rows) -> WithDummies | None:
        """The design with its absorbed dummies, if they are few and worth writing out."""
        count = self._counted_effects(design)
        is_few = 1 < count < 300 and max(count, 100) * len(rows) < FEW_CELLS
        return self._written_out(design, rows) if is_few else None

    def _written_out(self, design: RegressionDesign, rows: Rows) -> WithDummies | None:
        nested = self.nested or (False,) * len(rows.codes)
        if all(nested) or not rows.codes or design.has_constant:
            return None
        return design.memo(
            f"dummies {nested}", rows.codes, lambda: WithDummies.of(design, rows, nested)
        )

    def calibrated(self, design: RegressionDesign, sums: Sums, read: Reader) -> RobustCovariance:
        """`finish`, with how the estimator behaves on this design."""
        sketch, df = self.sketch(design, sums, read), self.df_denom(design)
        if sketch is not None and design.moments.absorbed:
            # The simulation has no absorbed effects, so shrink its residuals by the degrees of
            # freedom that the effects take, unless they are nested in the clusters.
            unseen = min(self._counted_effects(design), design.moments.n_absorbed)
            share = 1 - max(unseen - any(self.nested), 0) / design.moments.nobs
            sketch = replace(sketch, adjusted=sketch.adjusted * np.sqrt(share))
        calibration = Calibration(df) if sketch is None else SketchCalibration(sketch, df)
        return RobustCovariance(self.finish(design, sums), calibration)

    def for_draws(
        self, design: RegressionDesign, observed: Outcome, draws: Outcome, rows: Iterable[Rows]
    ) -> Outcome:
        assert observed.robust is not None
        estimates = np.array([self._matrix(design, *draw) for draw in zip(draws.params, rows)])
        return self.attach(design, draws, observed.robust.with_estimates(estimates))

    def _matrix(self, design: RegressionDesign, params: FloatArray, rows: Rows) -> FloatArray:
        return self.finish(design, self.accumulate(design, params, False, self.piece(rows)))

    def applied(self, design: RegressionDesign, outcome: Outcome, rows: Rows | None) -> Outcome:
        outcome.require_noise()
        if rows is None:
            raise NeedsRows(no_rows(f"cov_type={self.name!r}"))
        with one_blas_thread(design.rank):
            robust = self._in_memory(design, outcome, rows)
        return self.attach(design, replace(outcome, rows=rows), robust)

    def _in_memory(
        self, design: RegressionDesign, outcome: Outcome, rows: Rows
    ) -> RobustCovariance:
        if rows.counts is not None and rows.nobs * design.rank < FEW_CELLS:
            return self.take(rows.copies)._in_memory(design, outcome, rows.repeated())
        params = outcome.params
        if wide := self.with_dummies(design, rows):
            design, params, rows = wide.design, wide.params(outcome.scores), wide.rows(rows)
        piece = self.piece(rows)
        sums = self.accumulate(design, params, True, piece)
        robust = self.counted(sums).calibrated(design, sums, lambda accumulate: accumulate(piece))
        return wide.narrowed(robust) if wide else robust

    def adjusted_residuals(
        self, design: RegressionDesign, rows: Rows, residuals: FloatArray
    ) -> FloatArray:
        return residuals * np.sqrt(self.multiplier(design))
