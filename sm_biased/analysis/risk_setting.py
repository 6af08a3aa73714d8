"""What a fit's risks are measured against: the true covariance, and the restriction."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from statsmodels.tools.sm_exceptions import ModelWarning

from ..core.hypothesis import Hypothesis
from ..core.noncentral import Noncentrality
from ..core.outcome import Outcome
from ..fit.base import Fit
from ..fit.member import Member
from ..risk.experiment import Experiment, check_draws
from ..risk.rays import Ray
from ..utility.checks import NeedsRows, NotApplicable, check_count, choose

T = TypeVar("T")
ERRORS = ("observed", "classical")


def risk_assumption(fit: Fit, errors: str = "observed") -> str:
    """What the risks of a fit take for granted, as a sentence."""
    if not fit.design.base.is_least_squares:
        return f"Risks take the {fit.design.base.label} estimate as normal, as in large samples."
    if risk_outcome(fit, errors).robust is None:
        return "Risks assume independent normal errors of equal variance (after any weighting)."
    check = fit.residual_check
    source = f"allows for {check.finding}" if check and check.robust else "was estimated"
    return f"Risks take the OLS estimate as normal, with the covariance that {source}."


def method_label(fit: Fit, method: str) -> str:
    """A formula is exact only if the base estimate is normal in small samples too."""
    return method if fit.design.base.is_least_squares else method.replace("exact", "asymptotic")


def risk_outcome(fit: Fit, errors: str) -> Outcome:
    """The outcome whose covariance risks take as the truth."""
    return fit.risk_outcome if choose("errors", errors, ERRORS) == "observed" else fit.outcome


def own_hypothesis(member: Member) -> Hypothesis | None:
    """The rule's restriction, if it has one whose noncentrality can be estimated."""
    hypothesis = member.rule.hypothesis(member.fit.design)
    with suppress(NotApplicable):
        if hypothesis is not None:
            hypothesis.require_measurable(member.fit.outcome)
            return hypothesis
    return None


@dataclass(frozen=True, eq=False)
class RiskSetting:
    """The experiment in which risks are judged, along a restriction, and what the data say of
    how false that is."""

    experiment: Experiment
    ray: Ray
    evidence: Noncentrality

    @classmethod
    def of(cls, fit: Fit, hypothesis: Hypothesis, errors: str = "observed") -> "RiskSetting":
        hypothesis.require_measurable(fit.outcome)
        outcome = risk_outcome(fit, errors)
        experiment = Experiment.of(fit.design, fit.outcome, hypothesis, outcome.robust)
        return cls(experiment, Ray.estimated(experiment, hypothesis), hypothesis.evidence(outcome))


def common_hypothesis(fit: Fit, members: Mapping[str, Member]) -> Hypothesis:
    """The restriction given to the fit; else the one that the rules share; else zero slopes."""
    if fit.design.restriction is None:
        owned = {own.labels: own for own in map(own_hypothesis, members.values()) if own}
        if len(owned) == 1:
            return owned.popitem()[1]
    return fit.design.hypothesis()


def common_setting(fit: Fit, members: Mapping[str, Member], errors: str) -> RiskSetting:
    """The setting of the restriction that all the fit's curves share."""
    return RiskSetting.of(fit, common_hypothesis(fit, members), errors)


def each_estimator(
    members: Mapping[str, Member], work: Callable[[Member], T], missing: T
) -> dict[str, T]:
    """``work`` for each estimator. One that cannot be run again does not stop the others."""
    found = {}
    for name, member in members.items():
        try:
            found[name] = work(member)
        except (NotApplicable, NeedsRows) as error:
            warnings.warn(f"No risk for {name!r}. {error}", ModelWarning, stacklevel=4)
            found[name] = missing
    return found


def check_simulation(draws: int | None, seed: int) -> tuple[int | None, int]:
    """The checked number of draws and seed."""
    return None if draws is None else check_draws(draws), check_count("seed", seed)
