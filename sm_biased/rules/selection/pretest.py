"""Pre-test estimators: test a restriction, then impose it or not."""

from dataclasses import dataclass

import numpy as np

from ...core.checks import check_level, check_number
from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.noncentral import f_critical
from ...core.outcome import Outcome
from ...core.restriction import RestrictionLike
from ...core.rule import Estimate
from ...core.shapes import ScalarRule
from ...core.shrinkage import Threshold


@dataclass(frozen=True, eq=False)
class Pretest(ScalarRule):
    """Restricted least squares unless the F-test rejects the restriction, and then OLS.

    Parameters
    ----------
    restriction : restriction, optional
        By default the one given to ``fit``, else all slopes are zero.
    alpha : float
        Level of the test.
    critical : float, optional
        Critical value of F, in place of the level.
    """

    restriction: RestrictionLike = None
    alpha: float = 0.05
    critical: float | None = None

    def __post_init__(self) -> None:
        check_level(self.alpha)
        if self.critical is not None:
            check_number("critical", self.critical, 0)

    def critical_value(self, design: Design, rank: int, df_test: float) -> float:
        """The F below which the restriction is kept."""
        return f_critical(self.alpha, rank, df_test) if self.critical is None else self.critical

    def shrinkage(self, design: Design, hypothesis: Hypothesis, df_test: float) -> Threshold:
        critical = self.critical_value(design, hypothesis.rank, df_test)
        return Threshold(critical * hypothesis.rank / design.df_resid)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        estimate = super().apply(design, outcome)
        critical = self.critical_value(design, self.hypothesis(design).rank, outcome.df_test)
        rejected = estimate.tuning["weight"] == 1
        decision = {"critical": np.full(np.shape(rejected), critical), "rejected": rejected}
        return Estimate(estimate.params, {**estimate.tuning, **decision})

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        tuning = estimate.tuning
        level = f" at {100 * self.alpha:g}%" if self.critical is None else ""
        verb, sign, choice = (
            ("Rejects", ">", "OLS") if tuning["rejected"] else ("Keeps", "<", "the restricted fit")
        )
        return (
            f"{verb} the restriction{level} (F = {tuning['fvalue']:.4g} {sign} "
            f"{tuning['critical']:.4g}), so it equals {choice}."
        )
