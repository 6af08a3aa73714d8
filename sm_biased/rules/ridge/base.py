"""What ridge and its relatives share: a factor for each component, and sampling inference."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...core.canonical import SCALINGS, Canonical, canonical
from ...core.design import Design
from ...core.directions import Directions
from ...core.inference import Inference, on_scores
from ...core.outcome import Outcome
from ...core.rule import Estimate, Rule
from ...core.shapes import FactorRule
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray, divide
from ...utility.checks import NotApplicable, check_flag, check_number, choose
from ..information.restricted import Restricted
from .canonical_fit import CanonicalFit
from .penalty import (
    Names,
    TargetLike,
    check_names,
    check_penalty_factors,
    check_target,
    describe_free,
    penalized_components,
)

Tuning = dict[str, FloatArray]

SCALES = ("ols", "lmridge", "sas", "mgcv")
SAMPLING_NOTE = (
    "Sampling standard errors ignore the bias and treat the amount of shrinkage as fixed. "
    "Intervals and tests built on them can fail every time."
)
POSTERIOR_NOTE = (
    "Posterior standard deviations hold on average over the prior, not for each value of the "
    "coefficients. Intervals built on them can cover far less often than stated."
)
BIAS_AWARE_NOTE = (
    "Bias-aware inference holds only if the penalised coefficients are within {bound:g} error "
    "standard deviations of their target. The data cannot confirm that."
)
RESTRICTED_NOTE = (
    "Standard errors and intervals hold only if the restriction is true. They are those of "
    "the restricted fit, widened by the distance from it."
)

# From so many residual degrees of freedom, simulations let GCV stand in for leave-one-out.
MANY_ROWS = 2000


def shrunk_inference(
    directions: Directions, outcome: Outcome, params: FloatArray, factors: FloatArray, note: str
) -> Inference:
    """Inference with each direction's standard deviation multiplied by its factor."""
    loadings = np.hstack([directions.free_loadings, directions.loadings * factors])
    loadings = on_scores(outcome, loadings, np.hstack([directions.free_basis, directions.basis]))
    scale = outcome.scale if outcome.df_resid > 0 else np.array(np.nan)
    return Inference(
        params, loadings, scale, outcome.df_interval, outcome.df_resid, note, outcome.robust
    )


def padded(components: Canonical, kept: FloatArray) -> FloatArray:
    """The components' factors, then zeros for the directions that restrictions remove."""
    if not (imposed := components.rank - kept.shape[-1]):
        return kept
    return np.concatenate([kept, np.zeros((*kept.shape[:-1], imposed))], axis=-1)


class ComponentRule(FactorRule):
    """A rule that keeps a share of each principal component. A subclass supplies `shares`."""

    scaling: str

    @abstractmethod
    def shares(
        self, design: Design, outcome: Outcome, fit: CanonicalFit
    ) -> tuple[FloatArray, Tuning]:
        """The share kept of each component, (..., p) or (p,), and the tuning values."""

    @property
    def is_fixed(self) -> bool:
        """Whether the design alone decides the shares."""
        return False

    @property
    def is_linear(self) -> bool:
        return self.is_fixed

    @property
    def is_equivariant(self) -> bool:
        return self.scaling == "correlation"

    def directions(self, design: Design) -> Canonical:
        return canonical(design, self.scaling)

    def factors(
        self, design: Design, outcome: Outcome, residuals: FloatArray | None = None
    ) -> tuple[FloatArray, Tuning]:
        components = self.directions(design)
        fit = CanonicalFit.of(design, components, outcome, residuals)
        kept, tuning = self.shares(design, outcome, fit)
        df = np.full(fit.rss.shape, fit.n_free + kept.sum(axis=-1))
        return padded(components, kept), tuning | {"df": df}

    def fixed_factors(self, design: Design) -> FloatArray | None:
        return self.factors(design, design.observed)[0] if self.is_fixed else None

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        factors, tuning = self.factors(design, outcome)
        return Estimate(self._shrunk(design, outcome, factors), tuning)

    def _shrunk(self, design: Design, outcome: Outcome, factors: FloatArray) -> FloatArray:
        components = self.directions(design)
        if design.rank == len(design.names) or not self.resolves_singularity:
            return components.shrink(outcome, factors)
        # `shrink` returns OLS at k = 0, but in a singular design ridge tends to another solution.
        kept = (factors * components.departure(outcome.scores)) @ components.loadings.T
        return components.target(outcome.scores) + kept

    def named_inferences(
        self, design: Design, outcome: Outcome, estimate: Estimate
    ) -> dict[str, Callable[..., Inference]]:
        return {
            "sampling": partial(self._with_scale, design, outcome, estimate, 1.0, SAMPLING_NOTE),
            "bias-aware": partial(self._bias_aware, design, outcome, estimate),
        }

    def _used_factors(self, design: Design, outcome: Outcome, estimate: Estimate) -> FloatArray:
        """The factors behind an estimate. A rule that reads rows recovers them from its tuning."""
        return self.factors(design, outcome)[0]

    def _with_scale(
        self,
        design: Design,
        outcome: Outcome,
        estimate: Estimate,
        power: float,
        note: str,
        scale: str = "ols",
    ) -> Inference:
        """Inference from a power of the factors, with the error variance of some program."""
        components, factors = self.directions(design), self._used_factors(design, outcome, estimate)
        inference = shrunk_inference(components, outcome, estimate.params, factors**power, note)
        if (scale := choose("scale", scale, SCALES)) == "ols":
            return replace(inference, scale=outcome.scale)
        if outcome.robust is not None:
            raise NotApplicable(
                f"scale={scale!r} is a classical error variance, and this fit has a robust "
                "covariance. Leave scale out, or fit without cov_type."
            )
        fit = CanonicalFit.of(design, components, outcome)
        removed = 1 - factors[: fit.rank]
        spent = {
            "lmridge": np.sum(1 - removed**2) - design.has_constant,
            "mgcv": np.sum(1 - removed),
            "sas": fit.rank,
        }
        df = fit.nobs - fit.n_free - float(spent[scale])
        variance = divide(fit.residual_squares(removed), df, np.nan)
        return replace(inference, scale=variance, df=df, df_resid=df)

    def _bias_aware(
        self, design: Design, outcome: Outcome, estimate: Estimate, bound: float | None = None
    ) -> Inference:
        if not self.is_fixed:
            raise NotApplicable(
                f"Bias-aware inference needs shrinkage that was fixed in advance, and {self} "
                "chooses it from the data. Give a number, or use the default conf_int()."
            )
        if bound is None:
            raise ValueError(
                "Bias-aware inference needs bound=, the greatest length that you believe the "
                "penalised coefficients can have, in error standard deviations."
            )
        bound = check_number("bound", bound, 0, 1e100)
        components, factors = self.directions(design), self._used_factors(design, outcome, estimate)
        count = len(components.eigenvalues)
        worst = bound * (1 - factors[:count]) * np.sqrt(components.eigenvalues)
        note = BIAS_AWARE_NOTE.format(bound=bound)
        sampling = self._with_scale(design, outcome, estimate, 1.0, note)
        return replace(sampling, bias_root=components.loadings[:, :count] * worst)

    def _describe_scale(self, design: Design, estimate: Estimate) -> str:
        scale = "correlation" if self.scaling == "correlation" else "original"
        return f"on the {scale} scale; {estimate.tuning['df']:.2f} effective df of {design.rank}."


class PenaltyRule(ComponentRule):
    """A component rule whose penalty may spare terms, aim at a target or obey restrictions."""

    unpenalized: Names
    penalty_factors: dict[str, float] | None
    target: TargetLike
    subject_to: RestrictionLike
    almost_unbiased: bool

    def _check_penalty(self) -> None:
        self._set(
            scaling=choose("scaling", self.scaling, SCALINGS),
            unpenalized=check_names("unpenalized", self.unpenalized),
            penalty_factors=check_penalty_factors(self.penalty_factors),
            target=check_target(self.target),
            almost_unbiased=check_flag("almost_unbiased", self.almost_unbiased),
        )

    @property
    def multiples(self) -> dict[str, float]:
        """The multiple of the penalty on each term that does not get the usual one."""
        return (self.penalty_factors or {}) | dict.fromkeys(self.unpenalized, 0.0)

    @property
    def tested_restriction(self) -> RestrictionLike:
        return self.subject_to

    def directions(self, design: Design) -> Canonical:
        options = self.scaling, self.multiples, self.target, self.subject_to
        return design.memo("penalty", self, lambda: penalized_components(design, *options))

    def apply_to_draws(self, design: Design, outcome: Outcome, residuals: FloatArray) -> FloatArray:
        """Here leave-one-out finds each k only to a few percent, which is ample for a risk."""
        return self._shrunk(design, outcome, self.factors(design, outcome, residuals)[0])

    def _with_gcv_if_long(self, design: Design, option: str) -> Rule:
        """The rule with GCV for leave-one-out if rows are many, as the two then choose alike."""
        if not self.needs_rows or design.df_resid < max(MANY_ROWS, 20 * design.rank):
            return self
        return design.memo("by GCV", self, lambda: replace(self, **{option: "gcv"}))  # type: ignore[type-var]

    def corrected(self, kept: FloatArray) -> FloatArray:
        """The shares after the estimated bias is taken off, if that was asked for."""
        return kept * (2 - kept) if self.almost_unbiased else kept

    def inference(self, design: Design, outcome: Outcome, estimate: Estimate) -> Inference:
        if self.subject_to is None:
            return super().inference(design, outcome, estimate)
        rule = Restricted(self.subject_to)
        restricted = rule.inference(design, outcome, rule.apply(design, outcome))
        return replace(
            restricted, params=estimate.params, ols=restricted.params, note=RESTRICTED_NOTE
        )

    def _describe_options(self, design: Design) -> str:
        sentences = {
            "Almost unbiased form.": self.almost_unbiased,
            "The penalty differs by term.": self.penalty_factors,
            "Shrinks towards the target.": self.target is not None,
            "Imposes the restriction.": self.subject_to is not None,
        }
        options = "".join(f" {text}" for text, applies in sentences.items() if applies)
        return describe_free(design, self.unpenalized) + options
