"""What the mixed, Bayes and ellipsoid estimators share: OLS averaged with a prior."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from ...core.design import Design
from ...core.loss import Loss
from ...core.noncentral import pvalue_text
from ...core.outcome import ErrorMoments, Outcome, Truth
from ...core.rule import Estimate, Guarantee, Rule
from ...core.shapes import admits_risk_estimate
from ...core.shrinkage import variance_ratios
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray
from ...utility.checks import NotApplicable, listing
from .prior import Prior


class PriorRule(Rule):
    """The precision-weighted average of OLS and a `Prior`."""

    subject: ClassVar[str] = "prior"

    @abstractmethod
    def read(self, design: Design) -> Prior:
        """The prior, resolved on a design."""

    @property
    @abstractmethod
    def fixed_weight(self) -> float | None:
        """The error variance in the prior's units, or None if s2 has to stand in for it."""

    @property
    def is_equivariant(self) -> bool:
        return False

    @property
    def is_linear(self) -> bool:
        return True

    @property
    def tested_restriction(self) -> RestrictionLike:
        """The summary tests nothing further, because the description has the prior's own test."""
        return None

    def prior(self, design: Design) -> Prior:
        """`read`, once for each design."""
        return design.memo("prior", self, lambda: self.read(design))

    def weight(self, outcome: Outcome) -> FloatArray:
        """The error variance in the prior's units, for each draw."""
        fixed = self.fixed_weight
        return np.asarray(outcome.scale) if fixed is None else np.full(np.shape(outcome.rss), fixed)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        prior, weight = self.prior(design), self.weight(outcome)
        try:
            fvalue = prior.fvalue(design, outcome, weight)
            pvalue = prior.reference(design, outcome, weight).pvalue(fvalue)
        except NotApplicable:  # The estimate stands without its test.
            fvalue = pvalue = np.full(weight.shape, np.nan)
        tuning = {
            "prior_share": prior.share(weight),
            "compatibility": prior.df * fvalue,
            "fvalue": fvalue,
            "df_num": np.full(weight.shape, prior.df),
            "pvalue": pvalue,
        }
        return Estimate(prior.params(outcome.scores, weight), tuning)

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        tuning, test = estimate.tuning, "These data cannot test it."
        if not np.isnan(tuning["fvalue"]):
            reference = self.prior(design).reference(design, outcome, self.weight(outcome))
            test = (
                f"Compatibility with the sample: {reference} = "
                f"{tuning['fvalue']:.4g}, {pvalue_text(tuning['pvalue'])}."
            )
        return (
            f"The {self.subject} ({listing(self.prior(design).labels, 6)}) supplies "
            f"{tuning['prior_share']:.1%} of the precision. {test}"
        )

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        return Guarantee("No guarantee: its risk has no bound if the prior is wrong.")

    def error_moments(self, design: Design, truth: Truth) -> ErrorMoments | None:
        """Exact moments with the prior's values held fixed."""
        return self._moments(design, truth, 0.0)

    def _moments(self, design: Design, truth: Truth, reading_variance: float) -> ErrorMoments:
        """Exact moments: given s2 the rule is linear, and s2 is independent of the scores."""
        prior = self.prior(design)
        if self.fixed_weight is None:
            ratios, mass = variance_ratios(design.df_resid)
            weights = truth.scale * ratios
        else:
            weights, mass = np.array([self.fixed_weight]), np.ones(1)
        exact, gains = prior.exact, prior.gains(weights)
        biases = -(gains * prior.gaps(truth.scores)) @ exact.free_basis.T
        biases -= exact.basis @ exact.departure(truth.scores)
        variances = mass @ (truth.scale * prior.kept(weights) ** 2 + reading_variance * gains**2)
        covariance = (exact.free_basis * variances) @ exact.free_basis.T
        return ErrorMoments(mass @ biases, covariance + (biases.T * mass) @ biases)

    def risk_estimate(self, design: Design, outcome: Outcome, loss: Loss) -> FloatArray | None:
        if self.fixed_weight is None or not admits_risk_estimate(outcome):
            return None
        gaps, basis, sampled = self.prior(design).discrepancies(
            outcome.scores, np.array(self.fixed_weight)
        )
        moves = loss.root @ basis * sampled
        moved = np.sum((gaps @ moves.T) ** 2, axis=-1) / outcome.rss
        return np.sum(loss.root**2) - 2 * np.sum(moves**2) + (outcome.df_resid - 2) * moved
