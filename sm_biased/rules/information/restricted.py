"""Least squares under exact linear restrictions."""

import math
from dataclasses import dataclass

import numpy as np

from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.inference import Inference, on_scores
from ...core.outcome import Outcome
from ...core.rule import Estimate, Guarantee
from ...core.shapes import ScalarRule
from ...core.shrinkage import Threshold
from ...restrictions.restriction import RestrictionLike

CONDITIONAL_NOTE = "Standard errors and intervals hold only if the restriction is true."


@dataclass(frozen=True, eq=False)
class Restricted(ScalarRule):
    r"""Restricted least squares.

    By default the ``restriction`` is the one given to ``fit``, else that all slopes are zero.

    Relative to OLS its prediction risk is :math:`(K - J + 2\lambda) / K`, which has no bound.
    Inference is conditional on the restriction, and pools the J degrees of freedom that it frees.
    """

    restriction: RestrictionLike = None

    is_linear = True

    def shrinkage(self, design: Design, hypothesis: Hypothesis, df_test: float) -> Threshold:
        return Threshold(math.inf)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        # No test is involved, so this stands even where the F statistic does not.
        params = self.hypothesis(design).target(outcome.scores)
        return Estimate(params, {"weight": np.zeros_like(outcome.rss)})

    def inference(self, design: Design, outcome: Outcome, estimate: Estimate) -> Inference:
        hypothesis = self.hypothesis(design)
        df_resid = design.df_resid + hypothesis.rank
        scale = (outcome.rss + hypothesis.distance(outcome.scores)) / df_resid
        df = outcome.df_interval + (hypothesis.rank if outcome.robust is None else 0)
        loadings, robust = hypothesis.free_loadings, hypothesis.restricted_covariance(outcome)
        if robust is None:  # In simulation there are no rows, so the full fit's residuals serve.
            loadings, robust = on_scores(outcome, loadings, hypothesis.free_basis), outcome.robust
        return Inference(estimate.params, loadings, scale, df, df_resid, CONDITIONAL_NOTE, robust)

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        return "Imposes the restriction."

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        return Guarantee("No guarantee: its risk has no bound if the restriction is false.")
