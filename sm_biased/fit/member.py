"""One estimator within a fit, and a set of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from ..core.inference import Inference
from ..core.loss import PREDICTION_LOSS, resolve_loss
from ..core.rule import EVERY_LOSS, OLS, Estimate, Guarantee, Rule, with_own_arrays
from ..least_squares.regression_design import as_regression
from ..utility.checks import NotApplicable
from ..utility.threads import one_blas_thread
from .base import Fit

OneFit = TypeVar("OneFit", bound=Fit)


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
    ``stored`` holds the findings of a fit that was loaded, or whose rows were removed.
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
        rule = with_own_arrays(rule)
        try:
            if rule.needs_regressors:
                as_regression(fit.design, rule)
            estimate = rule.apply(fit.design, fit.outcome)
        except NotApplicable as error:
            if not optional:
                raise
            return cls(fit, OLS(), Estimate(fit.outcome.params, {"weight": 1.0}), str(error))
        if (
            np.shape(getattr(estimate, "params", 0)) != fit.outcome.params.shape
            or not np.isfinite(estimate.params).all()
        ):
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
        """The stored findings, or else those that the rule gives now."""
        if self.stored:
            return self.stored
        design, outcome = self.fit.design, self.fit.outcome
        if self.problem:
            description = f"Equals {design.base.label}. {self.problem}"
        else:
            description = self.rule.describe(design, outcome, self.estimate)
        claim = self.rule.guarantee(design, outcome)
        if claim.loss not in (None, EVERY_LOSS) and not design.base.is_least_squares:
            # Any other base estimate is normal only in large samples, and has no X'X.
            usual = resolve_loss(design, "prediction").label
            claim = Guarantee.asymptotic(
                design, usual if claim.loss == PREDICTION_LOSS else claim.loss
            )
        return Findings(self.inference, description, claim)

    @property
    def description(self) -> str:
        """What the rule decided."""
        return self.findings.description

    @cached_property
    def guarantee(self) -> Guarantee:
        """The rule's guarantee, or what is left of it for the focus and given the residuals."""
        claim, design = self.findings.guarantee, self.fit.design
        if claim.loss in (None, EVERY_LOSS):
            return claim
        if design.focus and claim.loss != resolve_loss(design, None).label:
            names = design.names[design.focus[0]] if len(design.focus) == 1 else "the focus"
            return Guarantee(
                f"No guarantee for {names}: its proof concerns all coefficients at once."
            )
        if not (claim.exact and (check := self.fit.residual_check) and check.robust):
            return claim
        hypothesis = self.rule.hypothesis(design) or design.zero_slopes
        scale = float(self.fit.outcome.scale)
        truth = check.robust.denoised(hypothesis.basis, hypothesis.free_basis, scale)
        if self.rule.dominates_despite(design, self.fit.outcome, truth):
            text = f"No worse than {design.base.label} under {claim.loss} in large samples"
            return Guarantee(f"{text}, despite {check.finding}.", claim.loss, exact=False)
        return Guarantee(f"No guarantee: the residuals show {check.finding}.")

    def moved_to(self, fit: Fit) -> "Member":
        """The same findings, attached to a fit that may no longer have the rows behind them."""
        findings, inference = self.findings, self.inference
        if own := inference.robust:
            is_shared = own is self.fit.outcome.robust
            robust = fit.outcome.robust if is_shared else inference.stored_robust()
            findings = replace(findings, inference=replace(inference, robust=robust))
        return replace(self, fit=fit, stored=findings)


def run_rules(
    fit: OneFit, estimators: Mapping[str, Rule] | None, defaults: Mapping[str, Rule]
) -> tuple[OneFit, dict[str, Member]]:
    """Apply the user's estimators, or else the default ones, after the base estimate."""
    fit.design.hypothesis()  # A mistake in the restriction is an error even if no rule reads it.
    optional, base = estimators is None, fit.base_name
    fit = replace(fit, has_default_estimators=optional)
    estimators = defaults if estimators is None else estimators
    if not (isinstance(estimators, Mapping) and all(isinstance(name, str) for name in estimators)):
        raise TypeError(
            "estimators must map names to rules, as in {'ridge': rules.Ridge(0.1)}; got "
            f"{estimators!r}. Pass a restriction as restriction=, and one rule to fit_rule."
        )
    if not isinstance(estimators.get(base, OLS()), OLS):
        label = fit.design.base.label
        raise ValueError(f"The name {base!r} is kept for {label}; give {estimators[base]} another.")
    rules = {base: OLS(), **estimators}
    with one_blas_thread(len(fit.design.names)):
        return fit, {name: Member.run(fit, rule, optional) for name, rule in rules.items()}
