"""Ridge with a guarantee, and ridge with a penalty for each component."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.canonical import SCALINGS
from ...core.design import Design
from ...core.loss import Loss
from ...core.outcome import Outcome
from ...core.rule import Estimate, Guarantee
from ...core.shapes import adaptive_risk_estimate
from ...utility.arrays import FloatArray, divide
from ...utility.checks import check_number, choose
from ..stein.james_stein import check_strength
from ..stein.judge_bock import component_loss_label
from .base import ComponentRule, Tuning
from .canonical_fit import CanonicalFit, inner
from .formulas import noise_ratio

GENERALIZED_LABELS = {"hk": "Hoerl-Kennard", "hk-iterated": "iterated Hoerl-Kennard"}


@dataclass(frozen=True, eq=False)
class MinimaxRidge(ComponentRule):
    r"""Ordinary ridge with a k that is small enough to dominate OLS (Judge and Bock, 1978).

    Parameters
    ----------
    strength : float
        Multiple of the constant a. The guarantee needs a strength of at most 2.
    scaling : {"correlation", "none"}
        As for `Ridge`. Judge and Bock work with the raw X'X: that is ``"none"`` in a model with
        ``hasconst=False``.

    Notes
    -----
    On the chosen scale :math:`k = a\,RSS / b'b` with :math:`a = (I - 2)_+ / (n + 2)`, where
    Thisted's minimaxity index :math:`I = \sum (l_{min} / l_i)^2` lies between 1 and p. The loss is
    the squared error of the slopes on that scale. Unless several eigenvalues are near the least,
    the index is below 2 and the estimate is OLS. ``tuning`` holds ``k``, ``index`` and ``df``.
    """

    strength: float = 1.0
    scaling: str = "correlation"

    def __post_init__(self) -> None:
        check_strength(self.strength)
        self._set(scaling=choose("scaling", self.scaling, SCALINGS))

    def index(self, design: Design) -> float:
        """Thisted's minimaxity index."""
        eigenvalues = self.directions(design).eigenvalues
        return float(np.sum((eigenvalues[-1:] / eigenvalues) ** 2))

    def _constant(self, design: Design) -> float:
        return self.strength * max(self.index(design) - 2, 0) / (design.df_resid + 2)

    def shares(
        self, design: Design, outcome: Outcome, fit: CanonicalFit
    ) -> tuple[FloatArray, Tuning]:
        ratio, constant = noise_ratio(fit), self._constant(design)
        k = constant * fit.df_resid * ratio if constant else np.zeros_like(ratio)
        return fit.kept(k), {"k": k, "index": np.full(k.shape, self.index(design))}

    def risk_estimate(self, design: Design, outcome: Outcome, loss: Loss) -> FloatArray | None:
        components, constant = self.directions(design), self._constant(design)
        eigenvalues = components.eigenvalues

        def removal(scaled: FloatArray) -> tuple[FloatArray, FloatArray]:
            total = constant + eigenvalues * inner(scaled**2, 1 / eigenvalues)[..., None]
            rate = -constant * eigenvalues / total**2
            return constant / total, rate[..., None] * (2 * scaled / eigenvalues)[..., None, :]

        return adaptive_risk_estimate(components, outcome, loss, removal)

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        k, index = estimate.tuning["k"], estimate.tuning["index"]
        if index <= 2:
            return (
                f"Equals {design.base.label}: Thisted's minimaxity index is {index:.4g}, and ridge "
                "is safe only above 2."
            )
        scale = self._describe_scale(design, estimate)
        return f"k = {k:.4g} (minimaxity index {index:.4g}) {scale}"

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        if not self._constant(design):
            return Guarantee.equal(design)
        loss = component_loss_label(design, self.scaling)
        return Guarantee.dominates(design, outcome, loss, self.strength)


@dataclass(frozen=True, eq=False)
class GeneralizedRidge(ComponentRule):
    r"""Ridge with its own penalty on each principal component (Hoerl and Kennard, 1970).

    Parameters
    ----------
    k : {"hk", "hk-iterated"} or sequence of float
        A penalty for each component, largest eigenvalue first, or a rule for them.
    scaling : {"correlation", "none"}

    Notes
    -----
    ``"hk"`` takes :math:`k_i = s^2 / \alpha_i^2`, so a component with t-ratio t keeps
    :math:`t^2 / (1 + t^2)`. Iterating converges to :math:`1/2 + \sqrt{1/4 - 1/t^2}`, or to zero if
    :math:`|t| < 2` (Hemmerle, 1975). Components with equal eigenvalues are not unique, and share
    their mean :math:`t^2`. Neither rule is guaranteed to beat OLS.
    """

    k: str | Sequence[float] = "hk"
    scaling: str = "correlation"

    def __post_init__(self) -> None:
        self._set(scaling=choose("scaling", self.scaling, SCALINGS))
        if isinstance(self.k, str):
            self._set(k=choose("k", self.k, GENERALIZED_LABELS))
        elif np.ndim(self.k) == 1:
            self._set(k=tuple(check_number("Each k", k, 0) for k in self.k))
        else:
            raise ValueError(
                f"k must be 'hk', 'hk-iterated' or a penalty for each component; got {self.k!r}. "
                "For a single penalty use Ridge."
            )

    @property
    def is_fixed(self) -> bool:
        return not isinstance(self.k, str)

    def shares(
        self, design: Design, outcome: Outcome, fit: CanonicalFit
    ) -> tuple[FloatArray, Tuning]:
        eigenvalues = fit.eigenvalues
        if not self.is_fixed:
            k = divide(fit.scale[..., None], fit.pooled_alpha2, np.inf)
            if self.k == "hk-iterated":
                room = 0.25 - k / eigenvalues
                k = np.where(room >= 0, k / (0.5 + np.sqrt(np.maximum(room, 0))) ** 2, np.inf)
        elif len(self.k) == fit.rank:
            k = np.full(fit.departure.shape, self.k)
        else:
            raise ValueError(
                f"k needs a penalty for each of the {fit.rank} components; got {len(self.k)}. "
                "For a penalty on each term use Ridge with penalty_factors."
            )
        # A list, because an array as long as the coefficients would be labelled with their names.
        return eigenvalues / (eigenvalues + k), {"k": k.tolist() if k.ndim == 1 else k}

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        if not len(k := estimate.tuning["k"]):
            return "There is no slope to penalise."
        chosen = f" ({GENERALIZED_LABELS[self.k]})" if isinstance(self.k, str) else ""
        scale = self._describe_scale(design, estimate)
        return f"A k for each component, from {min(k):.4g} to {max(k):.4g}{chosen}, {scale}"
