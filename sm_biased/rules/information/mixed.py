"""OLS averaged with a prior: the mixed estimator, and its minimax reading on an ellipsoid."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ...core.design import Design
from ...core.inference import Inference, ols_inference, on_scores
from ...core.loss import Loss
from ...core.noncentral import pvalue_text
from ...core.outcome import ErrorMoments, Outcome, Truth
from ...core.rule import Estimate, Guarantee, Rule
from ...core.shapes import admits_risk_estimate
from ...core.shrinkage import variance_ratios
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray
from ...utility.checks import NotApplicable, check_flag, listing
from .prior import Prior, read_prior
from .spread import Spread

MIXED_NOTE = (
    "Standard errors and intervals hold only if the prior is unbiased and as precise as stated."
)
ELLIPSOID_NOTE = (
    "The std err is the root of the worst MSE in the ellipsoid. Intervals and p-values allow for "
    "the worst bias there, and hold only if the coefficients lie in it."
)


class PriorRule(Rule):
    """The precision-weighted average of OLS and a `Prior`."""

    relative: bool  # Whether the prior is in units of the error variance.
    subject: ClassVar[str] = "prior"
    is_equivariant = False
    is_linear = True

    @abstractmethod
    def read(self, design: Design) -> Prior:
        """The prior, resolved on a design."""

    @property
    def fixed_weight(self) -> float | None:
        """The error variance in the prior's units, or None if s2 has to stand in for it."""
        return 1.0 if self.relative else None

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


@dataclass(frozen=True, eq=False)
class StatedPrior(PriorRule):
    """A prior that the user states as restrictions with a covariance."""

    restriction: RestrictionLike = None
    cov: ArrayLike | None = None
    _: KW_ONLY
    sd: ArrayLike | None = None
    relative: bool = False

    def __post_init__(self) -> None:
        Spread(self.cov, self.sd).check()
        check_flag("relative", self.relative)

    def read(self, design: Design) -> Prior:
        return read_prior(design, self.restriction, Spread(self.cov, self.sd))


@dataclass(frozen=True, eq=False)
class Mixed(StatedPrior):
    """Least squares with uncertain restrictions as extra observations.

    Parameters
    ----------
    restriction : restriction, optional
        The prior's best guesses, such as ``"income = 1, price = -0.7"``. By default those given
        to ``fit``, else all slopes are zero. A repeated row counts as further evidence.
    cov : matrix, vector or float
        Covariance of the guesses' errors, in the order written; a vector or a number gives
        variances. A variance of zero makes a row exact.
    sd : vector or float
        Their standard deviations, in place of ``cov``.
    relative : bool
        Whether ``cov`` is in units of the error variance, rather than absolute.

    Notes
    -----
    The estimate is :math:`(X'X / s^2 + R'V^{-1}R)^{-1} (X'y / s^2 + R'V^{-1}r)`, and the first
    factor is its covariance (Theil and Goldberger, 1961). The tuning values hold Theil's (1963)
    ``prior_share`` and ``compatibility`` statistic, whose ``pvalue`` is from the F distribution.
    With `polynomial_lag` for the restriction it is Shiller's (1973) smoothness prior.
    """

    def inference(self, design: Design, outcome: Outcome, estimate: Estimate) -> Inference:
        return mixed_inference(self, design, outcome, estimate)

    def random_prior_moments(self, design: Design, truth: Truth) -> ErrorMoments:
        """Exact moments when the guesses are redrawn with each sample, around the values given.

        `error_moments` holds them fixed instead.
        """
        return self._moments(design, truth, truth.scale if self.relative else 1.0)


@dataclass(frozen=True, eq=False)
class Ellipsoid(PriorRule):
    r"""The linear estimator with the least worst-case MSE over an ellipsoid of coefficients.

    Parameters
    ----------
    restriction : restriction, optional
        The centre, :math:`R\beta = r`. By default the one given to ``fit``, else all slopes are
        zero.
    radius : float or vector
        The greatest distance of :math:`R\beta` from the centre, or one for each axis.
    shape : matrix
        H in :math:`(R\beta - r)' H^{-1} (R\beta - r) \le 1`, in place of ``radius``.
    relative : bool
        Whether distances are in units of the error's standard deviation. If so the minimax
        property and the coverage are exact; if not, s stands in for it and they are approximate.

    Notes
    -----
    It is the mixed estimate with H for the covariance, and is minimax for each single combination
    of the coefficients, not for a sum of squared errors (Kuks and Olman, 1972). Intervals allow
    for the largest bias in the ellipsoid (Armstrong and Kolesar, 2018).
    """

    subject = "ellipsoid"

    restriction: RestrictionLike = None
    radius: ArrayLike | None = None
    _: KW_ONLY
    shape: ArrayLike | None = None
    relative: bool = False

    def __post_init__(self) -> None:
        self._spread.check()
        check_flag("relative", self.relative)

    @property
    def _spread(self) -> Spread:
        return Spread(self.shape, self.radius, ("shape", "radius"))

    def read(self, design: Design) -> Prior:
        return read_prior(design, self.restriction, self._spread)

    def inference(self, design: Design, outcome: Outcome, estimate: Estimate) -> Inference:
        sampling, prior = _sampling_inference(self, design, outcome, estimate)
        return replace(sampling, bias_root=prior, note=ELLIPSOID_NOTE)

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        return Guarantee("No guarantee: its risk has no bound outside the ellipsoid.")


def mixed_inference(
    rule: PriorRule, design: Design, outcome: Outcome, estimate: Estimate
) -> Inference:
    """Inference that adds the prior's error to the sample's, which may be robust."""
    sampling, prior = _sampling_inference(rule, design, outcome, estimate)
    loadings = np.concatenate([sampling.loadings, prior], axis=-1)
    return replace(sampling, loadings=loadings, note=MIXED_NOTE)


def _sampling_inference(
    rule: PriorRule, design: Design, outcome: Outcome, estimate: Estimate
) -> tuple[Inference, FloatArray]:
    """Inference for the sample's part of the error alone, and the loadings of the prior's part."""
    prior = rule.prior(design)
    sample, rest = prior.loadings(rule.weight(outcome))
    sample = on_scores(outcome, sample, prior.exact.free_basis)
    ols = ols_inference(design, outcome)
    return replace(ols, params=estimate.params, loadings=sample), rest
