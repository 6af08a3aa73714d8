"""What the estimators of one fit share, and what each of them found."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ModelWarning

from ..core.arrays import FloatArray, IntArray, divide, lengths
from ..core.checks import NotApplicable, check_level, listing
from ..core.design import Design
from ..core.inference import Inference
from ..core.outcome import Outcome
from ..core.restriction import RestrictionLike
from ..core.robust import RobustCovariance
from ..core.rows import Rows
from ..core.rule import OLS, Estimate, Guarantee, Rule
from ..inputs.covariance_options import CovarianceOptions, read_time
from ..inputs.sample import Sample, require_rows
from ..inputs.second_pass import has_groups, second_pass
from ..inputs.stats import SufficientStats
from ..least_squares.covariance import Covariance
from ..least_squares.residual_check import ResidualCheck, check_residuals


class InferenceWarning(ModelWarning):
    """Inference asked for by name that ignores bias or the choice made from the data."""


class SingularDesignWarning(ModelWarning):
    """Some columns of the design are combinations of others."""


@dataclass(frozen=True, eq=False)
class RowFindings:
    """What the rows showed before they were removed."""

    durbin_watson: float
    residual_check: ResidualCheck | None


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
    has_default_estimators: bool = False
    remembered: RowFindings | None = None

    @classmethod
    def build(
        cls,
        stats: SufficientStats,
        sample: Sample | None,
        model: Any = None,
        *,
        restriction: RestrictionLike = None,
        alpha: float = 0.05,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
    ) -> "Fit":
        """Check the arguments of ``fit`` and run OLS.

        Without a ``sample``, a robust covariance reads the statistics' sources again.
        """
        require_rows(stats.nobs, {})
        grouped = has_groups(stats) if sample is None else sample.groups is not None
        options = CovarianceOptions.read(cov_type, cov_kwds, use_t, grouped)
        design, alpha = stats.design.with_restriction(restriction), check_level(alpha)
        if sample is None and options.kind != "nonrobust":
            design.observed.require_noise()
            design.hypothesis()  # A mistake in the restriction should not wait for a long pass.
            covariance, robust = second_pass(stats, design, options)
            outcome = covariance.attach(design, design.observed, robust)
        else:
            covariance = options.placed(sample) if sample else options.unplaced(stats.nobs)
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
        if self.remembered:
            return self.remembered.durbin_watson
        if self.sample is None or not self.outcome.rss:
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
        with suppress(ValueError):  # An index with missing dates is no order.
            return read_time(self.sample.selection)
        return None

    @cached_property
    def residual_check(self) -> ResidualCheck | None:
        """Whether classical errors are tenable. None if there were never rows to check."""
        if self.covariance.is_robust:
            return ResidualCheck()
        if self.sample is None:
            return self.remembered.residual_check if self.remembered else None
        groups, time = self.sample.groups, self.time
        groups = None if groups is None else min(groups, key=np.max)
        if groups is None and time is not None and len(pd.unique(time)) < len(time):
            time = None
        return check_residuals(self.design, self.sample.rows, time, groups)

    @property
    def judged(self) -> Outcome:
        """The outcome with the covariance by which risks are judged, whatever the rules saw."""
        check = self.residual_check
        return (
            replace(self.outcome, robust=check.robust) if check and check.robust else self.outcome
        )

    def without_rows(self, members: Iterable["Member"]) -> "Fit":
        """The same fit, holding nothing that grows with the rows or could reveal one."""
        design, check = self.design, self.residual_check
        owned = [member.rule.own_hypothesis(design) for member in members]
        for hypothesis in filter(None, [design.hypothesis(), design.zero_slopes, *owned]):
            with suppress(NotApplicable):  # So that their tests stay exactly as they are.
                hypothesis.require_testable(self.outcome)
                hypothesis.reference(self.outcome)

        def stored(robust: RobustCovariance | None) -> RobustCovariance | None:
            contrasts = divide(design.root, lengths(design.root, axis=1)[:, None], 0.0)
            return robust and replace(robust, calibration=robust.calibration.stored(contrasts))

        return replace(
            self,
            stats=replace(self.stats, sources=()),
            outcome=replace(self.outcome, rows=None, robust=stored(self.outcome.robust)),
            covariance=self.covariance.without_rows(),
            sample=None,
            model=None,
            remembered=RowFindings(
                self.durbin_watson, check and replace(check, robust=stored(check.robust))
            ),
        )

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
class Findings:
    """What a rule says of its own estimate."""

    inference: Inference
    description: str
    guarantee: Guarantee


@dataclass(frozen=True, eq=False)
class Member:
    """One estimator within a fit.

    A default estimator that cannot apply has OLS for its ``rule``, and says why in ``problem``.
    """

    fit: Fit
    rule: Rule
    estimate: Estimate
    problem: str | None = None
    stored: Findings | None = None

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
        if self.stored:
            return self.stored.inference
        return self.rule.inference(self.fit.design, self.fit.outcome, self.estimate)

    @cached_property
    def findings(self) -> Findings:
        """As they were stored, or else from the rule."""
        if self.stored:
            return self.stored
        design, outcome = self.fit.design, self.fit.outcome
        description = self.problem and f"Equals OLS. {self.problem}"
        description = description or self.rule.describe(design, outcome, self.estimate)
        return Findings(self.inference, description, self.rule.guarantee(design, outcome))

    @property
    def description(self) -> str:
        """What the rule decided."""
        return self.findings.description

    @cached_property
    def guarantee(self) -> Guarantee:
        """The rule's guarantee, or what is left of it if the residuals contradict its proof."""
        claim, design = self.findings.guarantee, self.fit.design
        if claim.loss in (None, "every loss") or not claim.exact:
            return claim
        if not ((check := self.fit.residual_check) and check.robust):
            return claim
        hypothesis = self.rule.own_hypothesis(design) or design.zero_slopes
        scale = float(self.fit.outcome.scale)
        truth = check.robust.steadied(hypothesis.basis, hypothesis.free_basis, scale)
        if self.rule.dominates_despite(design, self.fit.outcome, truth):
            text = (
                f"No worse than OLS under {claim.loss} in large samples, despite {check.finding}."
            )
            return Guarantee(text, claim.loss, exact=False)
        return Guarantee(f"No guarantee: the residuals show {check.finding}.")

    def moved_to(self, fit: Fit) -> "Member":
        """The same findings, attached to a fit that may no longer have the rows behind them."""
        findings, inference = self.findings, self.inference
        if inference.robust is not None and inference.robust is self.fit.outcome.robust:
            findings = replace(findings, inference=replace(inference, robust=fit.outcome.robust))
        return replace(self, fit=fit, stored=findings)


class Views:
    """Base of the mixins that give results their methods.

    ``_members`` holds OLS first, under ``"ols"``, and then each estimator that the results show.
    """

    _fit: Fit
    _members: dict[str, Member]
