"""A Stein rule that, like ridge, shrinks weak principal components more than strong ones."""

from dataclasses import dataclass

import numpy as np

from ...core.canonical import Canonical, canonical
from ...core.design import Design
from ...core.loss import Loss
from ...core.outcome import Outcome
from ...core.rule import Estimate, Guarantee
from ...core.shapes import FactorRule, adaptive_risk_estimate
from ...utility.arrays import FloatArray, divide
from .james_stein import check_strength, require_stein_rank
from .weighted import factor_range


@dataclass(frozen=True, eq=False)
class BlockStein(FactorRule):
    r"""Shrink weak components hard and strong ones lightly, yet never do worse than OLS.

    Parameters
    ----------
    strength : float
        Multiple of the Stein constant in each block. The guarantee needs a strength of at most 2,
        and 2 predicted best on real data.

    Notes
    -----
    A threshold splits the principal components of the standardised slopes into a strong block and
    a weak one; if fewer than three are weak, all form one block. A block of m components with sum
    of squares W is multiplied by :math:`(1 - s (m - 2)_+ RSS / ((n + 2) W))_+`, for strength s and
    n residual degrees of freedom. The estimate is the average over thresholds spread evenly from
    zero to the largest eigenvalue.

    Prediction loss adds over blocks, so each split dominates OLS. The loss is convex, so their
    average does too. A split has the weight of the gap between eigenvalues that it falls in, so
    tied components are never parted. Under a robust covariance the point estimate is unchanged, the
    intervals are robust and there is no guarantee.
    """

    strength: float = 2.0

    def __post_init__(self) -> None:
        check_strength(self.strength)

    def directions(self, design: Design) -> Canonical:
        require_stein_rank(design.n_slopes)
        return canonical(design)

    def split_weights(self, eigenvalues: FloatArray) -> FloatArray:
        """The weight of the split whose weak block starts at each component; they sum to 1."""
        gaps = np.concatenate([eigenvalues[-3:-2], -np.diff(eigenvalues[:-2]), [0.0, 0.0]])
        return gaps / eigenvalues[0]

    def _blocks(self, design: Design, scaled: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The share removed and W / RSS, (2, ..., p), for each split's strong and weak block."""
        squares, starts = scaled**2, np.arange(design.n_slopes)
        ratios = np.stack([_sum_before(squares), _sum_from(squares)])
        sizes = np.stack([starts, design.n_slopes - starts])
        constants = self.strength * np.maximum(sizes - 2, 0) / (design.df_resid + 2)
        constants = np.expand_dims(constants, tuple(range(1, scaled.ndim)))
        return divide(constants, np.maximum(ratios, constants), 0.0), ratios

    def _average(self, design: Design, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each component's weighted sum of values over the splits that make it strong, and weak."""
        strong, weak = values * self.split_weights(self.directions(design).eigenvalues)
        return _sum_before(strong[..., ::-1])[..., ::-1], np.cumsum(weak, axis=-1)

    def factors(self, design: Design, outcome: Outcome) -> tuple[FloatArray, dict[str, FloatArray]]:
        departure = self.directions(design).departure(outcome.scores)
        outcome.require_noise()
        shares, _ = self._blocks(design, departure / np.sqrt(outcome.rss)[..., None])
        factors = np.add(*self._average(design, 1 - shares))
        return factors, factor_range(factors) | {"df": design.rank - np.sum(1 - factors, axis=-1)}

    def risk_estimate(self, design: Design, outcome: Outcome, loss: Loss) -> FloatArray | None:
        def shares_and_jacobian(scaled: FloatArray) -> tuple[FloatArray, FloatArray]:
            shares, ratios = self._blocks(design, scaled)
            strong, weak = self._average(design, -divide(shares * (shares < 1), ratios, 0.0))
            # Two components share a block when the later is strong or the earlier is weak.
            pairs = np.indices((design.n_slopes,) * 2)
            derivatives = strong[..., pairs.max(axis=0)] + weak[..., pairs.min(axis=0)]
            return np.add(*self._average(design, shares)), 2 * derivatives * scaled[..., None, :]

        return adaptive_risk_estimate(self.directions(design), outcome, loss, shares_and_jacobian)

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        tuning = estimate.tuning
        return (
            f"Keeps {tuning['min_weight']:.3f} to {tuning['max_weight']:.3f} of each principal "
            f"component; {tuning['df']:.2f} effective df of {design.rank}."
        )

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        return Guarantee.dominates(design, outcome, strength=self.strength)


def _sum_before(values: FloatArray) -> FloatArray:
    """Sums of the entries before each one along the last axis, without subtraction."""
    return np.insert(np.cumsum(values[..., :-1], axis=-1), 0, 0.0, axis=-1)


def _sum_from(values: FloatArray) -> FloatArray:
    """Sums of each entry and those after it."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]
