"""Rules of the form b - phi(x) (b - b_R), and their exact risk.

b is OLS and b_R the restricted fit. x = W / RSS, where W is the rise in RSS under the restriction.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..utility.arrays import FloatArray, divide
from ..utility.checks import NotApplicable
from .noncentral import beta_prime_sf, poisson_mixture

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)


@dataclass(frozen=True)
class Threshold:
    """phi is 1 below ``cutoff`` and ``constant / x`` from there on.

    That covers restricted least squares (infinite cutoff), the pre-test (zero constant),
    James-Stein (zero cutoff) and its positive part (cutoff equal to the constant).
    """

    cutoff: float
    constant: float = 0.0

    def __call__(self, ratio: FloatArray) -> FloatArray:
        # At x = 0 the two estimates coincide, so any finite phi serves.
        tail = divide(self.constant, ratio, float(self.constant > 0))
        return np.where(ratio < self.cutoff, 1.0, tail)

    def slope(self, ratio: FloatArray) -> FloatArray | None:
        """The derivative; None if phi jumps, which rules out an unbiased risk estimate."""
        if self.cutoff not in (0, self.constant, math.inf):
            return None
        return np.where(ratio < self.cutoff, 0.0, -divide(self.constant, ratio**2, 0.0))

    def expectations(self, df_num: int, df_denom: int, noncentrality: float) -> tuple[float, float]:
        """The means of phi and its square when W has ``df_num`` degrees of freedom."""
        if self.cutoff == math.inf:
            return 1.0, 1.0
        # The series below needs 1 / x to have a variance, and so df_num > 4. `risk_terms` passes
        # at least J + 2, so for J restrictions this branch means J < 3.
        if self.constant and df_num <= 4:
            if not self.cutoff:
                raise NotApplicable("The James-Stein risk is infinite below 3 restrictions.")
            return Smooth(self, kinks=(self.cutoff,)).expectations(df_num, df_denom, noncentrality)
        counts, weights = poisson_mixture(noncentrality)
        shape_num, shape_denom = df_num / 2 + counts, df_denom / 2
        below = np.zeros_like(shape_num)
        if self.cutoff > 0:  # 1 / x is beta prime with the shapes exchanged.
            below = beta_prime_sf(1 / self.cutoff, shape_denom, shape_num)
        means, moment = [], np.ones_like(shape_num)
        for power in (1, 2):
            above = np.zeros_like(shape_num)
            if self.constant:
                moment = moment * self.constant * (shape_denom + power - 1) / (shape_num - power)
                above = moment * beta_prime_sf(self.cutoff, shape_num - power, shape_denom + power)
            means.append(float(weights @ (below + above)))
        return means[0], means[1]


@dataclass(frozen=True)
class Smooth:
    """A shrinkage function phi for `ScalarRule`: the share of the step to the restricted fit.

    Parameters
    ----------
    function : callable
        Bounded, and applied to an array of x = W / RSS, where W is the rise in RSS under the
        restriction.
    derivative : callable, optional
        It gives the rule an unbiased estimate of its risk.
    kinks : tuple of float
        The values of x at which phi is not smooth, which exact risks need to know.
    """

    function: Callable[[FloatArray], FloatArray]
    derivative: Callable[[FloatArray], FloatArray] | None = None
    kinks: tuple[float, ...] = ()

    def __call__(self, ratio: FloatArray) -> FloatArray:
        return self.function(ratio)

    def slope(self, ratio: FloatArray) -> FloatArray | None:
        """The derivative, if it was given."""
        return None if self.derivative is None else self.derivative(ratio)

    def expectations(self, df_num: int, df_denom: int, noncentrality: float) -> tuple[float, float]:
        """The means of phi and its square, by Gauss-Legendre panels in log x."""
        counts, weights = poisson_mixture(noncentrality)
        total = df_num + 2 * noncentrality
        centre = math.log(total / df_denom)
        spread = math.sqrt(2 * (total + 2 * noncentrality) / total**2 + 2 / df_denom)
        edges = centre + spread * np.sinh(np.linspace(-4.5, 4.5, 61))
        kinks = np.log([kink for kink in self.kinks if 0 < kink < math.inf])
        edges = np.sort(np.concatenate([edges, np.clip(kinks, edges[0], edges[-1])]))
        half = np.diff(edges)[:, None] / 2
        nodes = (edges[:-1, None] + half * (1 + _NODES)).ravel()
        logs = -np.outer(df_num / 2 + counts, np.logaddexp(0, -nodes))
        logs -= df_denom / 2 * np.logaddexp(0, nodes)
        density = np.exp(logs - logs.max(axis=1, keepdims=True)) * (half * _WEIGHTS).ravel()
        mass = (weights / density.sum(axis=1)) @ density
        phi = self.function(np.exp(nodes))
        return float(mass @ phi), float(mass @ phi**2)


Shrinkage = Threshold | Smooth


def risk_terms(
    phi: Shrinkage, rank: int, df_resid: int, noncentrality: float
) -> tuple[float, float, float]:
    """The three scalars in the exact moments of ``b - phi (b - b_R)``.

    With g the true departure and V the covariance of ``b - b_R`` they are ``(pull, saving,
    cost)``: the bias is ``-pull g`` and the MSE matrix is OLS's less ``saving V`` plus
    ``cost g g'`` (Judge and Bock, 1978).
    """
    # The means of phi and its square when W has J + 2 degrees of freedom, and J + 4.
    mean_2, square_2 = phi.expectations(rank + 2, df_resid, noncentrality)
    mean_4, square_4 = phi.expectations(rank + 4, df_resid, noncentrality)
    return mean_2, 2 * mean_2 - square_2, 2 * (mean_2 - mean_4) + square_4


def prediction_gain(phi: Shrinkage, rank: int, df_resid: int, noncentrality: float) -> float:
    """OLS's prediction risk less the rule's, over the error variance."""
    _, saving, cost = risk_terms(phi, rank, df_resid, noncentrality)
    return rank * saving - 2 * noncentrality * cost


def variance_ratios(df_resid: int) -> tuple[FloatArray, FloatArray]:
    """Values of s2 over the true variance, and weights that average a smooth function of it.

    The trapezoidal rule in the logarithm converges geometrically for such integrands.
    """
    shape = df_resid / 2
    ends = np.array([special.gammaincinv(shape, 1e-18), special.gammainccinv(shape, 1e-18)])
    low, high = np.log(ends / shape)
    logs = np.linspace(low, high, 800 if df_resid < 10 else 200)
    weights = np.exp(shape * (logs - np.expm1(logs)))
    return np.exp(logs), weights / weights.sum()
