"""What every way of estimating the covariance of OLS has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..core.calibration import Calibration, WorkingModels
from ..core.outcome import Outcome
from ..core.robust import RobustCovariance
from ..core.rows import Rows
from ..inputs.sample import Sample
from ..least_squares.absorbed.nesting import Nesting
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray
from ..utility.checks import NeedsRows, check_flag, no_rows
from ..utility.threads import one_blas_thread
from .regression import Piece, Reader, Regression

# Up to this many cells, it is cheap to expand repeated rows, or to gather chunks in memory.
FEW_CELLS = 500_000
DESIGN = "this design"  # What the summary says that tests were calibrated for.

Keywords = Mapping[str, Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class Covariance:
    """Classical errors, and the base of the robust covariances.

    Its fields, less any ``labels``, are its saved form.

    Attributes
    ----------
    calibrate : bool
        Whether tests take a reference fitted to the design, and not the textbook t and F.
    positions : ndarray or None
        Each row's cluster code or time. Errors may be correlated at the same position, and up to
        ``maxlags`` positions apart. It is None when rows are independent, or have been removed.
    nested : tuple of bool
        Whether each absorbed factor's levels lie within the clusters.
    """

    name: str = "nonrobust"
    use_t: bool = True
    calibrate: bool = True
    positions: IntArray | None = None
    maxlags: int = 0
    nested: tuple[bool, ...] = ()

    kind: ClassVar[str] = "classical"  # Its name in a saved file.
    keywords: ClassVar[tuple[str, ...]] = ()  # The keys of cov_kwds that it takes.
    unit_keyword: ClassVar[str | None] = None  # The one of them that names a column of each chunk.
    is_robust: ClassVar[bool] = False
    is_serial: ClassVar[bool] = False  # Whether it has lags.
    ways: ClassVar[int] = 0  # In how many ways it clusters.
    fits_errors: ClassVar[bool] = False  # Whether its reference depends on the response.

    def configured(self, given: Keywords, nobs: int) -> Self:
        """A copy with the options in ``cov_kwds``, before it has seen any clusters or times."""
        return self

    def placed(self, sample: Sample, given: Keywords) -> "Covariance":
        """A copy with the clusters or times of rows in memory."""
        return self

    @property
    def label(self) -> str:
        """The type and its settings, for the summary."""
        return self.name

    @property
    def safer(self) -> str:
        """The ``cov_type`` that does the same job, and copes better with high leverage, if any."""
        return ""

    @property
    def clusters(self) -> IntArray | None:
        """Codes of the groups of rows that are independent of each other, if there are any."""
        return None

    @property
    def cluster_counts(self) -> tuple[int, ...]:
        """How many clusters there are in each way."""
        return ()

    @property
    def periods(self) -> IntArray | None:
        """Each row's place in time, if the covariance has a use for it."""
        return None

    @property
    def is_degenerate(self) -> bool:
        """Whether all the rows share a cluster or a period, so that nothing can be estimated."""
        return self.positions is not None and not np.ptp(self.positions, axis=0).all()

    def df_denom(self, df_resid: int) -> int:
        """Degrees of freedom of the textbook t."""
        return df_resid

    def take(self, rows: IntArray) -> Self:
        """A copy for the rows at some indices."""
        return self if self.positions is None else self.placed_at(self.positions[rows])

    def placed_at(self, positions: IntArray) -> Self:
        """A copy for rows with these ``positions``."""
        return replace(self, positions=positions)

    def with_effects(self, rows: Rows) -> Self:
        """The same covariance, knowing which of these rows' absorbed factors are nested."""
        if not (rows.codes and self.ways) or self.positions is None:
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
        df = self.df_denom(design.df_resid) if self.use_t else np.inf
        return replace(outcome, robust=robust, df_interval=df)

    def applied(self, design: RegressionDesign, outcome: Outcome, rows: Rows | None) -> Outcome:
        """One draw's outcome under this covariance, with its rows attached."""
        return self.attach(design, replace(outcome, rows=rows), None)

    def for_draws(
        self, design: RegressionDesign, observed: Outcome, draws: Outcome, rows: Iterable[Rows]
    ) -> Outcome:
        """The outcome of other responses, each with its estimate and the ``observed`` reference."""
        return self.attach(design, draws, None)

    def adjusted_residuals(
        self, design: RegressionDesign, rows: Rows, residuals: FloatArray
    ) -> FloatArray:
        """The residuals with the small-sample corrections built in, for the wild bootstrap."""
        return residuals * np.sqrt(design.moments.nobs / design.df_resid)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sandwich(Covariance, ABC):
    """A robust covariance. A subclass supplies `estimate`.

    ``correction`` is ``"none"``, ``"hac"`` for n / (n - K), or ``"cluster"`` for Stata's. With
    ``df_correction`` the textbook t counts the ``n_groups`` clusters or periods, and not the rows.
    """

    correction: str = "none"
    df_correction: bool = True
    n_groups: int = 0
    is_robust: ClassVar[bool] = True

    @abstractmethod
    def estimate(self, regression: Regression, read: Reader) -> tuple[Self, RobustCovariance]:
        """Return a copy that has counted its clusters or periods, and the scores' covariance."""

    def configured(self, given: Keywords, nobs: int) -> Self:
        df_correction = check_flag("df_correction", given.get("df_correction", True))
        is_corrected = check_flag("use_correction", given.get("use_correction", True))
        correction = self.correction if is_corrected else "none"
        return replace(self, correction=correction, df_correction=df_correction)

    def df_denom(self, df_resid: int) -> int:
        return self.n_groups - 1 if self.df_correction and self.n_groups > 1 else df_resid

    def piece(self, rows: Rows) -> Piece:
        """Rows in memory as a single piece."""
        return Piece(rows)

    def multiplier(self, regression: Regression, clusters: int = 0) -> float:
        """The small-sample correction. With clusters, absorbed effects count as in fixest."""
        nobs, absorbed = regression.moments.nobs, regression.moments.absorbed
        df, clusters = regression.df_resid, clusters or max(self.n_groups, 2)
        if absorbed and self.nested:
            counted = (
                levels - 1 for levels, inside in zip(absorbed.levels, self.nested) if not inside
            )
            fixest_df = nobs - regression.rank - 1 - sum(counted) + absorbed.as_columns
            df = fixest_df if fixest_df > 0 else df
        if self.correction == "cluster":
            return clusters / (clusters - 1) * (nobs - 1) / df
        return nobs / df if self.correction == "hac" else 1.0

    def noiseless_calibration(self, regression: Regression, bias: float = 1.0) -> Calibration:
        """The calibration of an estimate that is ``bias`` times the truth, with the textbook df."""
        df = self.df_denom(regression.df_resid)
        if not self.calibrate:
            return Calibration(df)
        return Calibration(df, DESIGN, WorkingModels.single(bias * np.eye(regression.rank)))

    def estimated(self, params: FloatArray, read: Reader) -> tuple[Self, RobustCovariance]:
        """Run `estimate` on the whole design, and give the result a way to ``refit``."""
        regression = Regression.of(read.design, params)

        def refit(basis: FloatArray, restricted: FloatArray) -> RobustCovariance:
            return self.estimate(regression.restricted(basis, restricted), read)[1]

        with one_blas_thread(regression.rank):
            counted, robust = self.estimate(regression, read)
        return counted, replace(robust, refit=refit)

    def applied(self, design: RegressionDesign, outcome: Outcome, rows: Rows | None) -> Outcome:
        outcome.require_noise()
        if rows is None:
            raise NeedsRows(no_rows(f"cov_type={self.name!r}"))
        piece, covariance = self.piece(rows), self
        if rows.counts is not None and rows.nobs * design.rank < FEW_CELLS:
            covariance = self.take(rows.copies)
            piece = covariance.piece(rows.repeated())
        _, robust = covariance.estimated(outcome.params, Reader(design, piece))
        return self.attach(design, replace(outcome, rows=rows), robust)

    def for_draws(
        self, design: RegressionDesign, observed: Outcome, draws: Outcome, rows: Iterable[Rows]
    ) -> Outcome:
        assert observed.robust is not None
        plain, estimates = replace(self, calibrate=False), []
        for params, some in zip(draws.params, rows):
            read = Reader(design, self.piece(some))
            estimates.append(plain.estimate(Regression.of(design, params), read)[1].matrix)
        return self.attach(design, draws, observed.robust.with_estimates(np.array(estimates)))

    def adjusted_residuals(
        self, design: RegressionDesign, rows: Rows, residuals: FloatArray
    ) -> FloatArray:
        return residuals * np.sqrt(self.multiplier(Regression.of(design, design.observed.params)))
