"""The shape shared by the minimax rules for a weighted loss."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from ...core.design import Design
from ...core.directions import Directions
from ...core.loss import Loss, LossLike, resolve_loss
from ...core.outcome import ErrorMoments, Outcome, Truth
from ...core.rule import Estimate
from ...core.shapes import FactorRule, adaptive_risk_estimate, scalar_error_moments
from ...core.shrinkage import Shrinkage
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray
from ...utility.checks import NotApplicable
from .james_stein import is_unit_free, require_stein_rank


@dataclass(frozen=True, eq=False)
class Profile:
    """Departure i loses the share ``phis[which[i]](v)``, with ``v = sum(omega z**2) / RSS``."""

    omega: FloatArray
    phis: list[Shrinkage]
    which: list[int]

    def shares(self, scaled: FloatArray) -> FloatArray:
        """The share removed from each departure, given those over the root of RSS."""
        size = scaled**2 @ self.omega
        return np.stack([phi(size) for phi in self.phis], axis=-1)[..., self.which]

    def removal(self, scaled: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The shares and their Jacobian."""
        size = scaled**2 @ self.omega
        slopes = np.array([phi.slope(size) for phi in self.phis], dtype=float)[self.which]
        return self.shares(scaled), np.einsum("i...,...j->...ij", slopes, 2 * self.omega * scaled)


class WeightedRule(FactorRule):
    """Shrink along the directions in which a loss is a weighted sum of squares, ``sum(q e**2)``.

    A subclass has ``restriction`` and ``loss`` fields and supplies `shrinkage`.
    Directions that the loss ignores are left as OLS has them. A robust covariance leaves the
    estimate as it is.
    """

    restriction: RestrictionLike
    loss: LossLike

    def emphasis(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """kappa, how hard each direction is shrunk, and omega, how much it counts as evidence.

        Each has a largest value of 1. The default is Berger's: inverse to the loss's weights.
        """
        return (weights.min() / weights,) * 2

    @abstractmethod
    def shrinkage(self, weights: FloatArray, df_resid: int, kappa: float) -> Shrinkage:
        """The share removed from a direction with this kappa, as a function of `Profile`'s v."""

    @property
    def is_equivariant(self) -> bool:
        return is_unit_free(self.loss)

    def loss_label(self, design: Design) -> str:
        """The loss under which the rule is minimax."""
        return resolve_loss(design, self.loss).label

    def coordinates(self, design: Design) -> tuple[FloatArray, Directions]:
        """The positive weights, heaviest first, and the directions, those of weight 0 last."""
        return design.memo("loss coordinates", self, lambda: self._coordinates(design))

    def _coordinates(self, design: Design) -> tuple[FloatArray, Directions]:
        hypothesis, loss = design.hypothesis(self.restriction), resolve_loss(design, self.loss)
        require_stein_rank(hypothesis.rank)
        weights, directions = loss.weighted(hypothesis)
        # These are squared singular values, so rounding alone leaves about 1e-32.
        weights = weights[weights > 1e-26 * np.sum(loss.root**2)]
        if len(weights) < 3:
            raise NotApplicable(
                f"A Stein rule needs at least 3 directions that matter, and {loss.label} weighs "
                f"only {len(weights)} of the {hypothesis.rank} restricted ones. Use another loss."
            )
        return weights, directions

    def directions(self, design: Design) -> Directions:
        return self.coordinates(design)[1]

    def _profile(self, design: Design) -> Profile:
        def build() -> Profile:
            weights, directions = self.coordinates(design)
            ignored = (0, directions.rank - len(weights))
            kappa, omega = (np.pad(values, ignored) for values in self.emphasis(weights))
            distinct, which = np.unique(kappa, return_inverse=True)
            phis = [self.shrinkage(weights, design.df_resid, value) for value in distinct]
            return Profile(omega, phis, which.tolist())

        return design.memo("profile", self, build)

    def factors(self, design: Design, outcome: Outcome) -> tuple[FloatArray, dict[str, FloatArray]]:
        outcome.require_noise()
        factors = 1 - self._profile(design).shares(self._scaled(design, outcome))
        return factors, factor_range(factors)

    def _scaled(self, design: Design, outcome: Outcome) -> FloatArray:
        return self.directions(design).departure(outcome.scores) / np.sqrt(outcome.rss)[..., None]

    def error_moments(self, design: Design, truth: Truth) -> ErrorMoments | None:
        """Exact when one factor serves all directions, as under prediction loss."""
        profile = self._profile(design)
        if len(profile.phis) > 1 or np.any(profile.omega != 1):
            return None
        phi, directions = profile.phis[0], self.directions(design)
        return scalar_error_moments(directions, phi, design.df_resid, truth)

    def risk_estimate(self, design: Design, outcome: Outcome, loss: Loss) -> FloatArray | None:
        removal = self._profile(design).removal
        return adaptive_risk_estimate(self.directions(design), outcome, loss, removal)

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        low, high = (f"{estimate.tuning[name]:.4f}" for name in ("min_weight", "max_weight"))
        if low == high:
            return f"Weight {low} on {design.base.label} in every restricted direction."
        return f"Weight on {design.base.label} from {low} to {high}, depending on the direction."


def factor_range(factors: FloatArray) -> dict[str, FloatArray]:
    """The least and the greatest weight on OLS, as tuning values."""
    return {"min_weight": factors.min(axis=-1), "max_weight": factors.max(axis=-1)}
