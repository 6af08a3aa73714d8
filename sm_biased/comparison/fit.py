"""What the estimators of one fit share, and what each of them found."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ModelWarning

from ..core.arrays import FloatArray
from ..core.checks import NotApplicable, check_level, listing
from ..core.design import Design
from ..core.inference import Inference
from ..core.outcome import Outcome
from ..core.restriction import RestrictionLike
from ..core.robust import Covariance
from ..core.rows import Rows
from ..core.rule import OLS, Estimate, Guarantee, Rule
from ..inputs.errors import read_covariance
from ..inputs.sample import Sample, require_rows
from ..inputs.second_pass import second_pass
from ..inputs.stats import SufficientStats


class InferenceWarning(ModelWarning):
    """Inference asked for by name that ignores bias or the choice made from the data."""


class SingularDesignWarning(ModelWarning):
    """Some columns of the design are combinations of others."""


@dataclass(frozen=True, eq=False)
class Fit:
    """The data, the design and the OLS outcome under the chosen covariance.

    ``sample`` is None for a fit from statistics and after ``remove_data``; ``model`` is None
    then too, and after loading.
    """

    stats: SufficientStats
    design: Design
    outcome: Outcome
    covariance: Covariance
    alpha: float
    sample: Sample | None = None
    model: Any = None

    @classmethod
    def build(
        cls,
        stats: SufficientStats,
        sample: Sample | None,
        model: Any = None,
        *,
        restriction: RestrictionLike = None,
        alpha: float = 0.05,
        cov_type: str = "nonrobust",
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
    ) -> "Fit":
        """Check the arguments of ``fit`` and run OLS.

        Without a ``sample``, a robust covariance reads the statistics' sources again.
        """
        require_rows(stats.nobs, {})
        find_groups = sample.find_groups if sample else lambda _: None
        covariance = read_covariance(cov_type, cov_kwds, use_t, stats.nobs, find_groups)
        design, alpha = stats.design.with_restriction(restriction), check_level(alpha)
        if sample is None and covariance.kind != "nonrobust":
            design.observed.require_noise()
            design.hypothesis()  # A mistake in the restriction should not wait for a long pass.
            covariance, meat = second_pass(stats, covariance, (cov_kwds or {}).get("groups"))
            outcome = covariance.attach(design, design.observed, meat)
        else:
            outcome = covariance.applied(design, design.observed, sample.rows if sample else None)
        if design.df_resid > 0 and not design.identified.all():
            warnings.warn(singularity_note(design), SingularDesignWarning, stacklevel=3)
        return cls(stats, design, outcome, covariance, alpha, sample, model)

    def rows(self, purpose: str) -> Rows:
        """The rows, or an error that says how to get them."""
        return self.outcome.require_rows(purpose)

    @cached_property
    def durbin_watson(self) -> float:
        """Of the whitened OLS residuals; NaN without rows or without residuals."""
        if self.sample is None or not self.outcome.rss:
            return np.nan
        residuals = self.sample.rows.whitened_residuals(
            self.outcome.params, self.design.moments.means
        )
        return float(np.sum(np.diff(residuals) ** 2) / self.outcome.rss)

    def without_rows(self) -> "Fit":
        """The same fit, holding nothing that grows with the rows."""
        fit = Fit(
            replace(self.stats, sources=()),
            self.design,
            replace(self.outcome, rows=None),
            replace(self.covariance, groups=None),
            self.alpha,
        )
        vars(fit)["durbin_watson"] = self.durbin_watson
        return fit

    def by_name(self, values: FloatArray, columns: Any = None) -> Any:
        """A copy of an array with a row per coefficient, labelled if the input was."""
        return self._label(values, self.stats.layout.index, columns)

    def by_row(self, values: FloatArray) -> Any:
        """A copy of an array with a value per row used, labelled if the input was."""
        return self._label(values, self.sample.selection.labels if self.sample else None, None)

    def _label(self, values: FloatArray, index: Any, columns: Any) -> Any:
        if not self.stats.labelled:
            return np.array(values)
        if values.ndim == 1:
            return pd.Series(values, index, copy=True)
        return pd.DataFrame(values, index, columns, copy=True)


def singularity_note(design: Design) -> str:
    """Names the dependent columns."""
    dependent = [name for name, known in zip(design.names, design.identified) if not known]
    return (
        f"The design is singular (rank {design.rank} of {len(design.names)}): these columns are "
        f"linearly dependent: {listing(dependent)}. Their coefficients are not identified and get "
        "no test; fitted values and estimable combinations are unaffected."
    )


@dataclass(frozen=True, eq=False)
class Member:
    """One estimator within a fit.

    A default estimator that cannot apply has OLS for its ``rule``, and says why in ``problem``.
    """

    fit: Fit
    rule: Rule
    estimate: Estimate
    problem: str | None = None

    @classmethod
    def run(cls, fit: Fit, rule: Rule, optional: bool = False) -> "Member":
        """Apply a rule; if ``optional``, one that does not apply falls back to OLS."""
        if not isinstance(rule, Rule):
            raise TypeError(
                "An estimator must be a rule, such as rules.Stein() with its brackets, or an "
                f"instance of your own subclass of rules.Rule; got {rule!r}."
            )
        rule = rule.detached()
        try:
            estimate = rule.apply(fit.design, fit.outcome)
        except NotApplicable as error:
            if not optional:
                raise
            return cls(fit, OLS(), Estimate(fit.outcome.params, {"weight": 1.0}), str(error))
        params: Any = getattr(estimate, "params", None)
        if np.shape(params) != fit.outcome.params.shape or not np.isfinite(estimate.params).all():
            raise ValueError(
                f"{rule} must return an Estimate of {len(fit.design.names)} finite coefficients; "
                f"got {estimate!r}."
            )
        return cls(fit, rule, estimate)

    @cached_property
    def inference(self) -> Inference:
        return self.rule.inference(self.fit.design, self.fit.outcome, self.estimate)

    @cached_property
    def description(self) -> str:
        """What the rule decided."""
        if self.problem:
            return f"Equals OLS. {self.problem}"
        return self.rule.describe(self.fit.design, self.fit.outcome, self.estimate)

    @cached_property
    def guarantee(self) -> Guarantee:
        return self.rule.guarantee(self.fit.design, self.fit.outcome)

    def moved_to(self, fit: Fit) -> "Member":
        """The same findings, attached to a fit that may no longer have the rows behind them."""
        member = replace(self, fit=fit)
        vars(member).update(
            inference=self.inference, description=self.description, guarantee=self.guarantee
        )
        return member


class Views:
    """Base of the mixins that give results their methods.

    ``_members`` holds OLS first, under ``"ols"``, and then each estimator that the results show.
    """

    _fit: Fit
    _members: dict[str, Member]
