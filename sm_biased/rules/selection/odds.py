"""Choosing between two nested models, or averaging them, by their posterior odds."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.outcome import Outcome
from ...core.rule import Estimate
from ...core.shapes import ScalarRule
from ...core.shrinkage import Shrinkage, Smooth, Threshold
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray
from ...utility.checks import check_flag, check_number
from ..information.bayes import check_g


@dataclass(frozen=True, eq=False)
class BayesPretest(ScalarRule):
    r"""Weigh a restriction against the full model by its posterior probability.

    Parameters
    ----------
    restriction : restriction, optional
        By default the one given to ``fit``, else all slopes are zero.
    g : float, optional
        Scale of the g-prior on the departure from the restriction; by default the number of rows.
    prior_probability : float
        Prior probability of the restriction.
    average : bool
        Report the posterior mean over both models, rather than least squares in the likelier.

    Notes
    -----
    With :math:`x = W / RSS`, the Bayes factor of the full model is
    :math:`(1 + g)^{n/2} (1 + g / (1 + x))^{-(n + J)/2}`. If P is the posterior probability of the
    restriction, the posterior mean puts :math:`(1 - P) g / (1 + g)` on OLS (Zellner, 1971;
    Leamer, 1978).
    """

    restriction: RestrictionLike = None
    g: float | None = None
    prior_probability: float = 0.5
    average: bool = False

    def __post_init__(self) -> None:
        check_g(self.g)
        check_number("prior_probability", self.prior_probability, 0, 1, strict=True)
        check_flag("average", self.average)

    def _log_factor(self, design: Design, rank: int, ratio: FloatArray) -> FloatArray:
        g = design.prior_g(self.g)
        explained = np.log1p(ratio) - np.log1p(ratio / (1 + g))
        return ((design.df_resid + rank) * explained - rank * math.log1p(g)) / 2

    def _probability(self, design: Design, rank: int, ratio: FloatArray) -> FloatArray:
        log_odds = special.logit(self.prior_probability)
        return special.expit(log_odds - self._log_factor(design, rank, ratio))

    def _cutoff(self, design: Design, rank: int) -> float:
        """The x at which the two models are equally likely."""
        g, total = design.prior_g(self.g), design.df_resid + rank
        needed = (rank * math.log1p(g) + 2 * special.logit(self.prior_probability)) / total
        rise = math.expm1(needed)
        return max(rise * (1 + g) / (g - rise), 0.0) if rise < g else math.inf

    def shrinkage(self, design: Design, hypothesis: Hypothesis, df_test: float) -> Shrinkage:
        rank, g = hypothesis.rank, design.prior_g(self.g)
        if not self.average:
            return Threshold(self._cutoff(design, rank))

        def phi(ratio: FloatArray) -> FloatArray:
            return (1 + g * self._probability(design, rank, ratio)) / (1 + g)

        def slope(ratio: FloatArray) -> FloatArray:
            posterior = self._probability(design, rank, ratio)
            evidence = (design.df_resid + rank) / 2 * g / ((1 + ratio) * (1 + ratio + g))
            return -g / (1 + g) * posterior * (1 - posterior) * evidence

        return Smooth(phi, slope, (self._cutoff(design, rank),))

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        # The Bayes factor is that of a normal likelihood, and so takes the classical F.
        estimate = super().apply(design, replace(outcome, robust=None))
        rank = self.hypothesis(design).rank
        ratio = estimate.tuning["fvalue"] * rank / design.df_resid
        critical = self._cutoff(design, rank) * design.df_resid / rank
        evidence = {
            "probability": self._probability(design, rank, ratio),
            "log_bayes_factor": self._log_factor(design, rank, ratio),
            "critical": np.full(np.shape(ratio), critical),
        }
        return Estimate(estimate.params, {**estimate.tuning, **evidence})

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        weight, base = estimate.tuning["weight"], design.base.label
        if self.average:
            choice = f"the weight on {base} is {weight:.4f}"
        else:
            choice = f"it equals {base if weight else 'the restricted fit'}"
        probability = estimate.tuning["probability"]
        assumed = "" if outcome.robust is None else " if the errors are classical"
        return f"The restriction has posterior probability {probability:.3f}{assumed}, so {choice}."
