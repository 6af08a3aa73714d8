"""A fit whose base estimate is least squares on data, or on their statistics."""

import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import RegressionModel

from ..core.design import Design
from ..covariance.base import Covariance
from ..covariance.options import CovarianceOptions
from ..covariance.residual_check import ResidualCheck, check_residuals
from ..covariance.second_pass import has_groups, second_pass
from ..inputs.complete_rows import require_rows
from ..inputs.sample import Sample
from ..inputs.stats import SufficientStats
from ..inputs.time_steps import read_time
from ..least_squares.regression_design import RegressionDesign
from ..restrictions.restriction import RestrictionLike
from ..restrictions.selecting import Terms, find_columns
from ..utility.arrays import FloatArray, IntArray
from ..utility.checks import NeedsRows, check_level, listing, no_rows
from .base import Fit, Labelled, SingularDesignWarning
from .member import Member

FEW_DEGREES = 10


@dataclass(frozen=True, eq=False)
class RowFindings:
    """What the rows showed before they were removed."""

    durbin_watson: float
    residual_check: ResidualCheck | None


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionFit(Fit):
    """The data, the design and the OLS outcome under the chosen covariance.

    ``sample`` is None for a fit from statistics and after ``remove_data``; ``model`` is None
    then too, and after loading.
    """

    design: RegressionDesign
    stats: SufficientStats
    covariance: Covariance
    sample: Sample | None = None
    model: RegressionModel | None = None
    row_findings: RowFindings | None = None
    base_name: ClassVar[str] = "ols"

    @classmethod
    def build(
        cls,
        stats: SufficientStats,
        sample: Sample | None,
        model: RegressionModel | None = None,
        *,
        restriction: RestrictionLike = None,
        focus: Terms | None = None,
        alpha: float = 0.05,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, object] | None = None,
        use_t: bool | None = None,
        calibrate: bool = True,
        warn_singular: bool = True,
    ) -> "RegressionFit":
        """Check the arguments of ``fit`` and run OLS.

        Without a ``sample``, a robust covariance reads the statistics' sources again.
        """
        require_rows(stats.nobs, {})
        grouped = has_groups(stats) if sample is None else sample.groups is not None
        options = CovarianceOptions.read(cov_type, cov_kwds, use_t, grouped, calibrate)
        columns = () if focus is None else find_columns(focus, stats.layout)
        design, alpha = stats.design.with_restriction(restriction, columns), check_level(alpha)
        if unknown := [design.names[column] for column in columns if not design.identified[column]]:
            raise ValueError(
                f"The focus {listing(unknown)} has no estimate. {singularity_note(design)}"
            )
        if sample is None and options.name != "nonrobust":
            design.observed.require_noise()
            design.hypothesis()  # A mistake in the restriction should not wait for a long pass.
            covariance, robust = second_pass(stats, design, options)
            outcome = covariance.attach(design, design.observed, robust)
            if restriction is not None or columns:  # Read for it now: the source may not last.
                design.hypothesis().restricted_covariance(outcome)
        else:
            covariance = options.placed(sample) if sample else options.unplaced(stats.nobs)
            outcome = covariance.applied(design, design.observed, sample.rows if sample else None)
        if warn_singular and design.df_resid > 0 and not design.identified.all():
            warnings.warn(singularity_note(design), SingularDesignWarning, stacklevel=3)
        return cls(
            design=design,
            outcome=outcome,
            alpha=alpha,
            labelled=stats.labelled,
            stats=stats,
            covariance=covariance,
            sample=sample,
            model=model,
        )

    def require_sample(self, purpose: str) -> Sample:
        """The rows with their labels, or an error that says how to get them."""
        if self.sample is None:
            raise NeedsRows(no_rows(purpose))
        return self.sample

    @cached_property
    def repeated(self) -> "RegressionFit":
        """The same fit with a row for each observation."""
        if self.sample is None or self.sample.rows.counts is None:
            return self
        covariance = self.covariance.take(self.sample.rows.copies)
        return replace(self, sample=self.sample.repeated, covariance=covariance)

    @property
    def covariance_label(self) -> str:
        return self.covariance.label

    @property
    def absorbed(self) -> tuple[str, ...]:
        return tuple(self.stats.effects.levels) if self.stats.effects else ()

    @property
    def n_clusters(self) -> tuple[int, ...]:
        return self.covariance.cluster_counts

    @property
    def cautions(self) -> list[str]:
        found, safer = super().cautions, self.covariance.safer
        if safer and np.any(self.degrees[self.design.slope_columns] < FEW_DEGREES):
            found.append(
                "Few rows or clusters carry some slopes. If those have larger errors, only the "
                f'jackknife keeps its level: use cov_type="{safer}".'
            )
        return found

    @property
    def has_constant(self) -> bool:
        """Whether the columns or any absorbed effects span one."""
        return self.design.has_constant or self.stats.effects is not None

    @property
    def total_squares(self) -> float:
        """Of the response, about its mean if there is a constant."""
        moments = self.design.moments
        if moments.absorbed:
            return moments.absorbed.total
        return float((moments.spread if self.has_constant else moments.size)[-1] ** 2)

    @cached_property
    def durbin_watson(self) -> float:
        """Of the whitened OLS residuals; NaN without them, or if the rows have no order."""
        if self.row_findings:
            return self.row_findings.durbin_watson
        if self.sample is None or not self.outcome.rss or self.sample.rows.counts is not None:
            return np.nan
        residuals = self.sample.rows.whitened_residuals(
            self.outcome.params, self.design.moments.means
        )
        return float(np.sum(np.diff(residuals) ** 2) / self.outcome.rss)

    @cached_property
    def time(self) -> IntArray | None:
        """Each row's step in time, from the covariance or from an index of dates."""
        if self.covariance.periods is not None or self.sample is None:
            return self.covariance.periods
        with suppress(ValueError):  # Missing dates give no order.
            return read_time(self.sample.selection)
        return None

    @cached_property
    def residual_check(self) -> ResidualCheck | None:
        """Whether classical errors are tenable. None without rows, or with too many repeats."""
        if self.covariance.is_robust:
            return ResidualCheck()
        if self.sample is None:
            return self.row_findings.residual_check if self.row_findings else None
        if self.sample.rows.counts is not None and self.stats.nobs * self.design.rank > 5e6:
            return None
        groups, time = self.sample.groups, self.time
        groups = None if groups is None else min(groups, key=np.max)
        if groups is None and time is not None and len(pd.unique(time)) < len(time):
            time = None
        return check_residuals(self.design, self.sample.rows, time, groups)

    @property
    def has_unknown_variances(self) -> bool:
        robust = self.outcome.robust
        return self.covariance.ways == 1 and robust is not None and bool(robust.calibration.hidden)

    def without_rows(self, members: Collection[Member]) -> "RegressionFit":
        """The same fit, holding nothing that grows with the rows or could reveal one."""
        check, effects = self.residual_check, self.stats.effects
        robust = self.stored_covariance(members)
        doubted = check.robust.stored(self.design.root[:0]) if check and check.robust else None
        return replace(
            self,
            stats=replace(self.stats, sources=(), effects=effects and effects.without_rows()),
            outcome=replace(self.outcome, rows=None, robust=robust),
            covariance=self.covariance.without_rows(),
            sample=None,
            model=None,
            row_findings=RowFindings(self.durbin_watson, check and replace(check, robust=doubted)),
        )

    def by_row(self, values: FloatArray) -> Labelled:
        """A copy of an array with a value per row used, labelled if the input was."""
        return self._label(values, self.sample.selection.labels if self.sample else None, None)


def singularity_note(design: Design) -> str:
    """Names the dependent columns."""
    dependent = [name for name, known in zip(design.names, design.identified) if not known]
    if design.base.absorbs_effects:
        return (
            f"The absorbed effects account for {listing(dependent)}, alone or in combination. "
            "These coefficients are not identified and get no test; the other slopes are "
            "unaffected."
        )
    return (
        f"The design is singular (rank {design.rank} of {len(design.names)}): these columns are "
        f"linearly dependent: {listing(dependent)}. Their coefficients are not identified and get "
        "no test; fitted values and estimable combinations are unaffected."
    )
