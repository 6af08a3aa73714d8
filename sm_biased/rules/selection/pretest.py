"""Pre-test estimators: test a restriction, then impose it or not."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.outcome import Outcome
from ...core.reference import Reference
from ...core.rule import Estimate
from ...core.shapes import ScalarRule
from ...core.shrinkage import Threshold
from ...restrictions.restriction import RestrictionLike
from ...utility.checks import check_level, check_number, choose
from .criteria import CRITERIA, implied_critical, minimax_regret

NAMED_CRITICAL = {"minimax-regret": "minimax regret", **CRITERIA}


@dataclass(frozen=True, eq=False)
class Pretest(ScalarRule):
    r"""Restricted least squares unless the F-test rejects the restriction, and then OLS.

    Parameters
    ----------
    restriction : restriction, optional
        By default the one given to ``fit``, else all slopes are zero.
    alpha : float
        Level of the test.
    critical : float or str, optional
        Critical value of F, in place of the level. ``"minimax-regret"`` gives Brook's (1976),
        which is near 2. ``"cp"``, ``"aic"``, ``"bic"``, ``"pc"`` and ``"adjusted-r2"`` give the
        value at which that criterion is indifferent between the two models.

    Notes
    -----
    Under prediction loss it beats OLS for :math:`\lambda \le J/4` and loses for
    :math:`\lambda \ge J/2`, whatever the critical value (Bock, Yancey and Judge, 1973).
    """

    restriction: RestrictionLike = None
    alpha: float = 0.05
    critical: float | str | None = None

    def __post_init__(self) -> None:
        check_level(self.alpha)
        if isinstance(self.critical, str):
            self._set(critical=choose("critical", self.critical, NAMED_CRITICAL))
        elif self.critical is not None:
            check_number("critical", self.critical, 0)

    def critical_value(self, design: Design, reference: Reference) -> float:
        """The F below which the restriction is kept."""
        if self.critical == "minimax-regret":
            return minimax_regret(reference.df_num, int(min(design.df_resid, 1e9)))
        if isinstance(self.critical, str):
            return implied_critical(self.critical, design, reference.df_num)
        return reference.critical(self.alpha) if self.critical is None else self.critical

    def shrinkage(self, design: Design, hypothesis: Hypothesis, df_test: float) -> Threshold:
        return self.shrinkage_for(design, hypothesis, Reference(hypothesis.rank, df_test))

    def shrinkage_for(
        self, design: Design, hypothesis: Hypothesis, reference: Reference
    ) -> Threshold:
        critical = self.critical_value(design, reference)
        return Threshold(critical * hypothesis.rank / design.df_resid)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        estimate = super().apply(design, outcome)
        critical = self.critical_value(design, self.hypothesis(design).reference(outcome))
        rejected = estimate.tuning["weight"] == 1
        decision = {"critical": np.full(np.shape(rejected), critical), "rejected": rejected}
        return Estimate(estimate.params, {**estimate.tuning, **decision})

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        tuning = estimate.tuning
        basis = f" at {100 * self.alpha:g}%" if self.critical is None else ""
        if isinstance(self.critical, str):
            basis = f" by {NAMED_CRITICAL[self.critical]}"
        choice = design.base.label if tuning["rejected"] else "the restricted fit"
        return f"{describe_test(tuning, f'the restriction{basis}')}, so it equals {choice}."


def describe_test(tuning: Mapping[str, Any], tested: str) -> str:
    """The verdict of a preliminary F-test, as a clause."""
    verb, sign = ("Rejects", ">") if tuning["rejected"] else ("Keeps", "<")
    return f"{verb} {tested} (F = {tuning['fvalue']:.4g} {sign} {tuning['critical']:.4g})"
