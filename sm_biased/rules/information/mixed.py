"""Theil and Goldberger's mixed estimator, and its minimax reading on an ellipsoid."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ...core.design import Design
from ...core.inference import Inference, ols_inference, on_scores
from ...core.outcome import ErrorMoments, Outcome, Truth
from ...core.rule import Estimate, Guarantee
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray
from ...utility.checks import check_flag
from .linear import PriorRule
from .prior import Prior, read_prior
from .spread import Spread

MIXED_NOTE = (
    "Standard errors and intervals hold only if the prior is unbiased and as precise as stated."
)
ELLIPSOID_NOTE = (
    "The std err is the root of the worst MSE in the ellipsoid. Intervals and p-values allow for "
    "the worst bias there, and hold only if the coefficients lie in it."
)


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

    @property
    def fixed_weight(self) -> float | None:
        return 1.0 if self.relative else None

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

    @property
    def fixed_weight(self) -> float | None:
        return 1.0 if self.relative else None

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
