"""The James-Stein rule towards a linear restriction."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import FloatArray, divide
from ...core.checks import NotApplicable, check_flag, check_number
from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.loss import LossLike, check_loss, resolve_loss
from ...core.outcome import Outcome
from ...core.restriction import RestrictionLike
from ...core.rule import Estimate, Guarantee
from ...core.shapes import ScalarRule
from ...core.shrinkage import Threshold


def require_stein_rank(rank: int) -> None:
    """Refuse to shrink in fewer than three directions."""
    if rank < 3:
        raise NotApplicable(
            f"A Stein rule needs at least 3 independent restrictions; got {rank}. "
            "With fewer it cannot dominate OLS. Add restrictions, or use Pretest or Ridge."
        )


@dataclass(frozen=True, eq=False)
class Stein(ScalarRule):
    r"""Shrink OLS towards restricted least squares.

    Parameters
    ----------
    restriction : restriction, optional
        Three or more. By default those given to ``fit``, else all slopes are zero.
    loss : {"prediction", "coefficients", "standardized"} or matrix
        The loss under which the rule is to dominate OLS.
    positive_part : bool
        Stop at the restricted fit rather than pass it. That can only lower the risk.
    strength : float
        Multiple of the constant a. The guarantee holds up to 2.

    Notes
    -----
    The weight on OLS is :math:`1 - a\,RSS / W` with :math:`a = (d - 2) / (n + 2)`, where W is the
    rise in RSS under the restriction and d the effective dimension of the loss, which is the
    number of restrictions under prediction loss (James and Stein, 1961; Judge and Bock, 1983).
    Under a robust covariance it takes the form of Hansen (2016), which dominates asymptotically.
    """

    restriction: RestrictionLike = None
    loss: LossLike = "prediction"
    positive_part: bool = True
    strength: float = 1.0

    def __post_init__(self) -> None:
        check_flag("positive_part", self.positive_part)
        check_number("strength", self.strength, 0, 1e6)
        self._set(loss=check_loss(self.loss))

    @property
    def is_equivariant(self) -> bool:
        return isinstance(self.loss, str) and self.loss != "coefficients"

    def shrinkage(self, design: Design, hypothesis: Hypothesis, df_test: float) -> Threshold:
        require_stein_rank(hypothesis.rank)
        loss = resolve_loss(design, self.loss)
        dimension = loss.dimension(hypothesis)
        if dimension <= 2:
            raise NotApplicable(
                f"Under {loss.label} these restrictions have an effective dimension of "
                f"{dimension:.3g}, and a Stein rule needs more than 2 to dominate OLS. "
                "Use loss='prediction', or the Berger rule."
            )
        constant = self.strength * (dimension - 2) / (design.df_resid + 2)
        return Threshold(constant if self.positive_part else 0.0, constant)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        if outcome.meat is None:
            return super().apply(design, outcome)
        return self._apply_robust(design, outcome, outcome.meat)

    def _apply_robust(self, design: Design, outcome: Outcome, meat: FloatArray) -> Estimate:
        """Hansen's rule, which moves towards the minimum-distance restricted estimate."""
        hypothesis, root = self.hypothesis(design), resolve_loss(design, self.loss).root
        require_stein_rank(hypothesis.rank)
        fvalue = hypothesis.fvalue(outcome)
        lower = np.linalg.cholesky(hypothesis.basis.T @ meat @ hypothesis.basis)
        # The step to the target is spread @ white, and white has an identity covariance.
        spread = np.swapaxes(np.linalg.solve(lower, hypothesis.basis.T @ meat), -1, -2)
        white = np.linalg.solve(lower, hypothesis.departure(outcome.scores)[..., None])
        step = (spread @ white)[..., 0]
        weights = np.linalg.svd(root @ spread, compute_uv=False) ** 2
        dimension = divide(weights.sum(axis=-1), weights[..., 0], 0.0)
        # The last factor makes a classical covariance reproduce the classical rule.
        tau = np.maximum(dimension - 2, 0) * weights[..., 0] * (1 - 2 / (design.df_resid + 2))
        phi = divide(self.strength * tau, np.sum((step @ root.T) ** 2, axis=-1), 1.0)
        phi = (np.minimum(phi, 1) if self.positive_part else phi)[..., None]
        params = (1 - phi) * outcome.params + phi * hypothesis.target(outcome.scores - step)
        return Estimate(
            params, {"weight": 1 - phi[..., 0], "fvalue": fvalue, "dimension": dimension}
        )

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        weight, dimension = estimate.tuning["weight"], estimate.tuning.get("dimension", np.inf)
        if dimension <= 2:
            return (
                f"Equals OLS: under this covariance the effective dimension is {dimension:.3g}, "
                "and shrinking is safe only above 2."
            )
        return f"Weight {weight:.4f} on OLS, {1 - weight:.4f} on the restricted fit."

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        label = resolve_loss(design, self.loss).label
        if self.strength > 2:
            return Guarantee("No guarantee: the strength is above 2.")
        if outcome.meat is None:
            return Guarantee.dominates(label, outcome)
        text = f"No worse than OLS under {label}, but only asymptotically."
        return Guarantee(text, label, exact=False)
