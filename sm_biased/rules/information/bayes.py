"""Posterior means and credible intervals under the normal-gamma conjugate prior."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from ...core.design import Design
from ...core.inference import Inference
from ...core.outcome import Outcome
from ...core.rule import Estimate
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import divide
from ...utility.checks import check_number
from .mixed import PriorRule, StatedPrior, mixed_inference
from .prior import Prior, proportional_prior

CREDIBLE_NOTE = (
    "Intervals are credible intervals, the std err is the scale of the posterior t, and p-values "
    "are twice its tail beyond zero. They hold only under the prior."
)


def check_g(g: float | None) -> None:
    """Zellner's g is positive and finite, or None for the number of rows."""
    if g is not None:
        check_number("g", g, 0, strict=True)


class ConjugateRule(PriorRule):
    """Reads the estimate as the centre of a multivariate t posterior.

    That needs classical errors, so under a robust covariance the intervals are those of `Mixed`.
    """

    @property
    def variance_prior(self) -> tuple[float, float]:
        """Degrees of freedom and sum of squares of the prior on the error variance."""
        return 0.0, 0.0

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        estimate, prior = super().apply(design, outcome), self.prior(design)
        df, squares = self.variance_prior
        df += outcome.df_resid + prior.df
        total = squares + outcome.rss + prior.distance(outcome.scores, self.weight(outcome))
        posterior = {
            "posterior_df": np.full(np.shape(total), df),
            "posterior_scale": divide(total, df, np.nan),
        }
        return Estimate(estimate.params, {**estimate.tuning, **posterior})

    def inference(self, design: Design, outcome: Outcome, estimate: Estimate) -> Inference:
        if outcome.robust is not None:
            robust = mixed_inference(self, design, outcome, estimate)
            return replace(robust, note=f"Intervals are robust, not credible. {robust.note}")
        prior = self.prior(design)
        loadings = np.concatenate(prior.loadings(self.weight(outcome)), axis=-1)
        df = self.variance_prior[0] + outcome.df_resid + prior.df
        scale = estimate.tuning["posterior_scale"]
        return Inference(estimate.params, loadings, scale, df, df, CREDIBLE_NOTE)


@dataclass(frozen=True, eq=False)
class Bayes(ConjugateRule, StatedPrior):
    r"""The posterior mean under a conjugate prior that is flat in the other directions.

    Parameters
    ----------
    restriction, cov, sd : as for `Mixed`
        The prior mean and covariance of :math:`R\beta`.
    relative : bool
        Whether ``cov`` is :math:`\Psi` itself, in units of the error variance. If not,
        :math:`\Psi` is ``cov`` over ``prior_scale``, or over the OLS s2 if there is none.
    prior_scale : float, optional
        A prior guess :math:`s_0^2` at the error variance.
    prior_df : float
        How many observations that guess is worth, :math:`\nu_0`.

    Notes
    -----
    With :math:`R\beta \mid \sigma \sim N(r, \sigma^2 \Psi)` the posterior is multivariate t,
    centred on the mixed estimate, with :math:`\nu_0 + n + J` degrees of freedom and the scale
    matrix :math:`s_1^2 (X'X + R'\Psi^{-1}R)^{-1}` (Zellner, 1971). Under a robust covariance
    the estimate is the same, and its intervals are those of `Mixed`.
    """

    _: KW_ONLY
    prior_scale: float | None = None
    prior_df: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("prior_df", self.prior_df, 0, 1e15)
        if self.prior_scale is not None:
            check_number("prior_scale", self.prior_scale, 0, strict=True)
        elif self.prior_df:
            raise ValueError("prior_df needs prior_scale, the guess at the error variance.")

    @property
    def fixed_weight(self) -> float | None:
        return 1.0 if self.relative else self.prior_scale

    @property
    def variance_prior(self) -> tuple[float, float]:
        return float(self.prior_df), self.prior_df * (self.prior_scale or 0.0)

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        text = super().describe(design, outcome, estimate)
        if self.fixed_weight is None:
            text += f" The {design.base.label} error variance scales the prior."
        return text


@dataclass(frozen=True, eq=False)
class GPrior(ConjugateRule):
    """The posterior mean under Zellner's (1986) g-prior, centred on a restriction.

    Parameters
    ----------
    restriction : restriction, optional
        By default the one given to ``fit``, else all slopes are zero.
    g : float, optional
        The prior covariance over that of OLS. By default the number of rows, which makes the prior
        worth one observation.

    Notes
    -----
    The weight on OLS is :math:`g / (1 + g)`, and the rest is on restricted least squares.
    """

    restriction: RestrictionLike = None
    g: float | None = None

    relative = True
    is_equivariant = True

    def __post_init__(self) -> None:
        check_g(self.g)

    @property
    def tested_restriction(self) -> RestrictionLike:
        return self.restriction

    def read(self, design: Design) -> Prior:
        hypothesis = design.hypothesis(self.restriction)
        return proportional_prior(design, hypothesis, design.prior_g(self.g))

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        estimate = super().apply(design, outcome)
        g = np.full(np.shape(outcome.rss), float(design.prior_g(self.g)))
        return Estimate(estimate.params, {"g": g, "weight": g / (1 + g), **estimate.tuning})

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        tuning = estimate.tuning
        return (
            f"g = {tuning['g']:.6g}: weight {tuning['weight']:.4f} on {design.base.label}, "
            "the rest on the restricted fit."
        )
