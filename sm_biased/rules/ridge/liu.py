"""Liu's estimator: a weighted average of OLS and one ridge fit."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ...core.design import Design
from ...core.outcome import Outcome
from ...core.rule import Estimate, Rule
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray, divide
from ...utility.checks import NotApplicable, check_number, choose
from .base import PenaltyRule, Tuning, padded
from .canonical_fit import CanonicalFit, inner
from .leave_one_out import press
from .penalty import Names, TargetLike

LABELS = {
    "opt": "least estimated MSE",
    "mm": "unbiased MSE estimate",
    "cl": "Mallows' CL",
    "gcv": "GCV",
    "loo": "leave-one-out",
}


@dataclass(frozen=True, eq=False)
class Liu(PenaltyRule):
    r"""The estimator :math:`(S + kI)^{-1} (S + k d I) b`, with k = 1 in Liu (1993).

    Parameters
    ----------
    d : float or {"opt", "mm", "cl", "gcv", "loo"}
        The weight on OLS, the rest going to ridge, or a rule for it. A rule's choice is clipped to
        [0, 1], and ``tuning["unclipped"]`` keeps what it was before. ``"opt"`` minimises the MSE
        with OLS taken as the truth, ``"mm"`` an unbiased estimate of it, and ``"cl"`` Mallows'
        criterion; in R's liureg they are ``dopt``, ``dmm`` and ``dcl``.
    scaling : {"correlation", "none"}
    k : float
        The ridge penalty, which makes it the two-parameter form of Ozkale and Kaciranlar (2007).
    unpenalized, penalty_factors, target, subject_to, almost_unbiased
        As for `Ridge`.

    Notes
    -----
    A component with eigenvalue :math:`l` is multiplied by :math:`(l + kd) / (l + k)`. Being linear
    in d, every criterion has its minimum in closed form. It is not guaranteed to beat OLS.
    """

    d: float | str = "opt"
    scaling: str = "correlation"
    _: KW_ONLY
    k: float = 1.0
    unpenalized: Names = ()
    penalty_factors: dict[str, float] | None = None
    target: TargetLike = None
    subject_to: RestrictionLike = None
    almost_unbiased: bool = False

    def __post_init__(self) -> None:
        self._check_penalty()
        check_number("k", self.k, 0, strict=True)
        if isinstance(self.d, str):
            self._set(d=choose("d", self.d, LABELS))
        else:
            self._set(d=check_number("d", self.d, strict=True))
        if self.almost_unbiased and self.d in ("gcv", "loo"):
            raise ValueError(
                "The almost unbiased form needs a number or a formula for d, because searches "
                f"judge the ordinary form; got {self}."
            )

    @property
    def needs_rows(self) -> bool:
        return self.d == "loo"

    def simulated_as(self, design: Design) -> Rule:
        return self._with_gcv_if_long(design, "d")

    @property
    def is_fixed(self) -> bool:
        return not isinstance(self.d, str)

    def shares(
        self, design: Design, outcome: Outcome, fit: CanonicalFit
    ) -> tuple[FloatArray, Tuning]:
        if self.is_fixed:
            tuning = {"d": np.full(fit.rss.shape, self.d)}
        else:
            top, bottom = self._ridge_weight(design, outcome, fit)
            best = 1 - np.where(top == 0, 0.0, divide(top, bottom, np.inf))
            tuning = {"d": np.clip(best, 0, 1), "unclipped": best}
        return self._kept(fit, tuning["d"]), tuning

    def _kept(self, fit: CanonicalFit, d: FloatArray) -> FloatArray:
        pull = self.k * np.asarray(d)[..., None]
        return self.corrected((fit.eigenvalues + pull) / (fit.eigenvalues + self.k))

    def _ridge_weight(
        self, design: Design, outcome: Outcome, fit: CanonicalFit
    ) -> tuple[FloatArray, FloatArray]:
        """Numerator and denominator of the best 1 - d."""
        if self.d == "loo":
            sums = press(
                design, self.directions(design), outcome, np.array([self.k]), fit.residuals
            )
            if sums.interpolates:
                raise NotApplicable(
                    "Leave-one-out is undefined for Liu's estimator here: OLS fits some row "
                    "exactly, and cannot predict it from the others. Use d='gcv', or Ridge."
                )
            return -sums.cross[0], sums.square[0]
        scale, removed, inverse = fit.scale, fit.removed(self.k), 1 / fit.eigenvalues
        if self.d == "cl":
            return scale * removed.sum(), inner(fit.squares, removed**2)
        if self.d == "gcv":
            spare = fit.nobs - fit.n_free - fit.rank
            return (fit.rss + fit.imposed) * removed.sum(), spare * inner(fit.squares, removed**2)
        size = fit.squares + scale[..., None] if self.d == "opt" else fit.squares
        return scale * inner(removed, inverse), inner(size, removed**2 * inverse)

    def _used_factors(self, design: Design, outcome: Outcome, estimate: Estimate) -> FloatArray:
        components = self.directions(design)
        fit = CanonicalFit.of(design, components, outcome)
        return padded(components, self._kept(fit, estimate.tuning["d"]))

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        d, chosen = estimate.tuning["d"], ""
        if isinstance(self.d, str):
            best = estimate.tuning["unclipped"]
            chosen = f" ({LABELS[self.d]}{'' if best == d else f', clipped from {best:.4g}'})"
        second = "" if self.k == 1 else f" and k = {self.k:g}"
        scale = self._describe_scale(design, estimate)
        return f"d = {d:.4g}{chosen}{second} {scale}{self._describe_options(design)}"
