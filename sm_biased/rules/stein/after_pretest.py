"""The pre-test estimator that falls back on James-Stein rather than OLS."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize_scalar

from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.outcome import Outcome
from ...core.reference import Reference
from ...core.rule import Estimate, Guarantee
from ...core.shrinkage import Threshold, prediction_gain
from ..selection.pretest import Pretest, describe_test
from .james_stein import describe_weight, stein_constant


@dataclass(frozen=True, eq=False)
class SteinPretest(Pretest):
    """Restricted least squares unless the F-test rejects, and then the James-Stein estimate.

    ``restriction``, ``alpha`` and ``critical`` are as for `Pretest`, but it needs three or more
    restrictions.

    Under prediction loss it dominates `Pretest` with the same critical value (Sclove, Morris and
    Radhakrishnan, 1972). It dominates OLS only if that value is small, which the summary settles
    from the exact risk curve. Under a robust covariance it uses the robust F, with no guarantee.
    """

    def shrinkage_for(
        self, design: Design, hypothesis: Hypothesis, reference: Reference
    ) -> Threshold:
        constant = stein_constant(hypothesis.rank, design.df_resid)
        return Threshold(super().shrinkage_for(design, hypothesis, reference).cutoff, constant)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        estimate = super().apply(design, outcome)
        rejected = estimate.tuning["fvalue"] >= estimate.tuning["critical"]
        return Estimate(estimate.params, {**estimate.tuning, "rejected": rejected})

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        test = describe_test(estimate.tuning, "the restriction")
        return f"{test}. {describe_weight(design, estimate.tuning['weight'])}"

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        hypothesis = self.hypothesis(design)
        phi = self.shrinkage_for(design, hypothesis, hypothesis.reference(design.observed))
        if outcome.robust is not None or phi.cutoff == math.inf:
            return Guarantee.none(design)
        excess = _worst_excess(phi, hypothesis.rank, design.df_resid)
        if excess <= 0:
            return Guarantee.dominates(design, outcome)
        return Guarantee(
            f"No guarantee: its prediction risk can exceed {design.base.label}'s by "
            f"{100 * excess / design.rank:.3g}%. It is never above the pre-test's."
        )


def _worst_excess(phi: Threshold, rank: int, df_resid: int) -> float:
    """The peak of prediction risk less OLS's, over the error variance."""
    gain = partial(prediction_gain, phi, rank, df_resid)
    # The curve has one hump, where the test is in doubt; beyond it the rule is James-Stein's.
    grid = (rank + phi.cutoff * df_resid) * np.geomspace(1e-3, 30, 60)
    peak = int(np.argmin([gain(point) for point in grid[1:-1]]))
    return -float(minimize_scalar(gain, bounds=(grid[peak], grid[peak + 2])).fun)
