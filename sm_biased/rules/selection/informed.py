"""Pre-tests of uncertain restrictions and of inequalities."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from ...core.design import Design
from ...core.inference import Inference
from ...core.loss import Loss
from ...core.noncentral import f_critical, pvalue_text
from ...core.outcome import ErrorMoments, Outcome, Truth
from ...core.reference import Reference
from ...core.rule import Estimate, Guarantee
from ...core.shrinkage import Threshold, risk_terms
from ...utility.checks import check_level, check_number, listing
from ..information.inequality import Inequality, one_sided_moments
from ..information.mixed import StatedPrior
from .pretest import describe_test


def _check_test(alpha: float, critical: float | None) -> None:
    check_level(alpha)
    if critical is not None:
        check_number("critical", critical, 0)


@dataclass(frozen=True, eq=False)
class MixedPretest(StatedPrior):
    """The mixed estimate unless Theil's compatibility test rejects the prior, and then OLS.

    Parameters
    ----------
    restriction, cov, sd, relative : as for `Mixed`
    alpha : float
        Level of the test.
    critical : float, optional
        Critical value of the compatibility F, in place of the level.
    """

    _: KW_ONLY
    alpha: float = 0.05
    critical: float | None = None

    is_linear = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_test(self.alpha, self.critical)

    def _critical(self, reference: Reference) -> float:
        return reference.critical(self.alpha) if self.critical is None else self.critical

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        # Here the estimate depends on the test, so a test that does not apply is an error.
        prior, weight = self.prior(design), self.weight(outcome)
        fvalue, mixed = prior.fvalue(design, outcome, weight), super().apply(design, outcome)
        critical = self._critical(prior.reference(design, outcome, weight))
        rejected = np.asarray(fvalue >= critical)
        decision = {"critical": np.full(rejected.shape, critical), "rejected": rejected}
        params = np.where(rejected[..., None], outcome.params, mixed.params)
        return Estimate(params, {**mixed.tuning, **decision})

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        level = f" at {100 * self.alpha:g}%" if self.critical is None else ""
        tested = f"the prior {listing(self.prior(design).labels, 6)}{level}"
        choice = design.base.label if estimate.tuning["rejected"] else "the mixed estimate"
        return f"{describe_test(estimate.tuning, tested)}, so it equals {choice}."

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        return Guarantee.none(design)

    def error_moments(self, design: Design, truth: Truth) -> None:
        """The risk must be simulated: for fixed guesses the test has no standard distribution."""

    def risk_estimate(self, design: Design, outcome: Outcome, loss: Loss) -> None:
        """There is no unbiased estimate, because Stein's identity needs a continuous rule."""

    def random_prior_moments(self, design: Design, truth: Truth) -> ErrorMoments | None:
        """Exact moments when the guesses are redrawn with each sample, around the values given.

        None unless the prior is ``relative`` (Judge and Bock, 1978).
        """
        if not self.relative:
            return None
        prior, df, weight = self.prior(design), design.df_resid, np.ones(())
        gaps, basis, sampled = prior.discrepancies(truth.scores, weight)
        noncentrality = float(prior.distance(truth.scores, weight)) / (2 * truth.scale)
        phi = Threshold(self._critical(design.observed.reference(prior.df)) * prior.df / df)
        pull, saving, cost = risk_terms(phi, prior.df, df, noncentrality)
        moves = basis * sampled
        variance, gap = np.eye(design.rank) - saving * moves @ moves.T, moves @ gaps
        return ErrorMoments(-pull * gap, truth.scale * variance + cost * np.outer(gap, gap))


@dataclass(frozen=True, eq=False)
class InequalityPretest(Inequality):
    """The inequality estimate unless the F-bar test rejects the inequalities, and then OLS.

    Parameters
    ----------
    constraints : str, list of str or (R, r)
        Linearly independent inequalities, as for `Inequality`. Equalities among them are not
        tested, and stay imposed either way.
    alpha : float
        Level of the test.
    critical : float, optional
        Critical value of F-bar, in place of the level. For one inequality it is the square of the
        one-sided t point.

    Notes
    -----
    Bias and risk are exact for one inequality (Judge and Yancey, 1986).
    """

    alpha: float = 0.05
    critical: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_test(self.alpha, self.critical)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        constraints = self.resolve(design)
        constraints.require_testable(outcome)
        kept = super().apply(design, outcome)
        if self.critical is None:
            rejected = np.asarray(kept.tuning["pvalue"] < self.alpha)
        else:
            rejected = np.asarray(kept.tuning["fbar"] > self.critical)
        base = constraints.base
        free = base.target(outcome.scores) if base.rank else outcome.params
        params = np.where(rejected[..., None], free, kept.params)
        return Estimate(params, {**kept.tuning, "rejected": rejected})

    def inference(self, design: Design, outcome: Outcome, estimate: Estimate) -> Inference:
        return self.unclipped_inference(design, outcome, estimate)

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        tuning, constraints = estimate.tuning, self.resolve(design)
        level = f" at {100 * self.alpha:g}%" if self.critical is None else ""
        free = "the fit under the equalities" if constraints.base.rank else design.base.label
        verb = "Rejects" if tuning["rejected"] else "Keeps"
        choice = free if tuning["rejected"] else "the inequality estimate"
        decision = (
            f"{verb} {listing(constraints.labels)}{level} (F-bar = {tuning['fbar']:.4g}, "
            f"{pvalue_text(tuning['pvalue'])}), so it equals {choice}."
        )
        return " ".join([decision, *self.describe_equalities(design, outcome)])

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        return Guarantee.none(design)

    def error_moments(self, design: Design, truth: Truth) -> ErrorMoments | None:
        critical = self.critical
        if critical is None:
            critical = f_critical(min(2 * self.alpha, 1), 1, design.df_resid)
        return one_sided_moments(self.resolve(design), truth, math.sqrt(critical))
