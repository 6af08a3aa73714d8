"""Smooth minimax rules, whose factors stay between 0 and 1 without a positive part."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ...core.design import Design
from ...core.loss import LossLike, check_loss
from ...core.outcome import Outcome
from ...core.rule import Guarantee
from ...core.shrinkage import Smooth
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray
from ...utility.checks import NotApplicable, check_number
from .james_stein import check_strength, stein_constant
from .weighted import WeightedRule


@dataclass(frozen=True, eq=False)
class BergerStrawderman(WeightedRule):
    r"""The minimax rule from a hierarchical prior (Strawderman, 1971; Berger, 1976).

    Parameters
    ----------
    restriction, loss
        As for `JudgeBock`.
    c : float
        The share t that is removed has a prior density proportional to :math:`t^{-c}`, so smaller
        values shrink harder. It must be below 1 + J/2, and the guarantee holds from 3 - J/2.

    Notes
    -----
    In the coordinates of `JudgeBock`, with :math:`\kappa_i = \min(q) / q_i`, direction i loses
    :math:`\kappa_i` times the mean of a density proportional to :math:`t^{J/2 - c} e^{-wt}` on
    (0, 1), where :math:`w = (n + 2) \sum \kappa_i z_i^2 / (2\,RSS)`. With the error variance
    estimated it is minimax but not known to be admissible.
    """

    restriction: RestrictionLike = None
    loss: LossLike = "prediction"
    c: float = 2.0

    def __post_init__(self) -> None:
        check_number("c", self.c, -1e6, 1e6)
        self._set(loss=check_loss(self.loss))

    def shrinkage(self, weights: FloatArray, df_resid: int, kappa: float) -> Smooth:
        shape, rate = len(weights) / 2 + 1 - self.c, (df_resid + 2) / 2
        if shape <= 0:
            raise NotApplicable(
                f"With {len(weights)} restrictions c must be below {len(weights) / 2 + 1:g}, or "
                f"the posterior is improper; got {self.c:g}."
            )

        def slope(size: FloatArray) -> FloatArray:  # The mean falls at the rate of the variance.
            mean = _truncated_gamma_mean(shape, rate * size)
            return -kappa * rate * mean * (_truncated_gamma_mean(shape + 1, rate * size) - mean)

        return Smooth(lambda size: kappa * _truncated_gamma_mean(shape, rate * size), slope)

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        least = 3 - len(self.coordinates(design)[0]) / 2
        if self.c < least:
            return Guarantee(f"No guarantee: c is below {least:g}.")
        return Guarantee.dominates(design, outcome, self.loss_label(design))


def _truncated_gamma_mean(shape: float, rate: FloatArray) -> FloatArray:
    """The mean of a gamma variable confined to (0, 1)."""
    # Incomplete gamma functions underflow at low rates, and Kummer's overflow at high ones.
    low, high = np.minimum(rate, shape), np.maximum(rate, shape)
    series = special.hyp1f1(1, shape + 2, low)
    tails = special.gammainc(shape + 1, high) / special.gammainc(shape, high)
    return shape * np.where(rate < shape, series / (shape + 1 + low * series), tails / high)


@dataclass(frozen=True, eq=False)
class Strawderman(WeightedRule):
    r"""The adaptive generalised ridge rule that is minimax under any loss (Strawderman, 1978).

    ``restriction``, ``loss`` and ``strength`` are as for `JudgeBock`.

    Towards zero it is :math:`[I + a\,RSS\,Q^{-1} S / (b'Sb + g\,RSS)]^{-1} b`, with
    :math:`S = X'X`, :math:`g = 2J / (n + 2)` and :math:`a = (J - 2) \min(q) / (n + 2)` for the
    weights q of `JudgeBock`. The loss :math:`Q = S^2` makes it ordinary ridge. Under collinearity
    it is close to OLS except under prediction loss.
    """

    restriction: RestrictionLike = None
    loss: LossLike = "prediction"
    strength: float = 1.0

    def __post_init__(self) -> None:
        check_strength(self.strength)
        self._set(loss=check_loss(self.loss))

    def emphasis(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        return weights.min() / weights, np.ones_like(weights)

    def shrinkage(self, weights: FloatArray, df_resid: int, kappa: float) -> Smooth:
        constant = kappa * self.strength * stein_constant(len(weights), df_resid)
        shift = constant + 2 * len(weights) / (df_resid + 2)
        return Smooth(
            lambda size: constant / (size + shift), lambda size: -constant / (size + shift) ** 2
        )

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        return Guarantee.dominates(design, outcome, self.loss_label(design), self.strength)
