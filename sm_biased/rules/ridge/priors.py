"""Posterior moments of theta, given t ~ N(theta, 1), under the priors of WALS."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev, hermite_e

from ...utility.arrays import FloatArray

# Beyond this the prior's cusp at zero is too far off to matter, and Gauss-Hermite is exact.
FAR = 12.0


@dataclass(frozen=True)
class ShrinkagePrior:
    """A density proportional to ``|theta|**power * exp(-rate * |theta|**shape)``."""

    label: str
    shape: float
    power: float
    rate: float

    def factor(self, tvalues: FloatArray) -> FloatArray:
        """The posterior mean over t."""
        return self._moment(0, tvalues)

    def variance(self, tvalues: FloatArray) -> FloatArray:
        """The posterior variance."""
        return self._moment(1, tvalues)

    def _moment(self, which: int, tvalues: FloatArray) -> FloatArray:
        size = np.abs(tvalues)
        values, far = np.empty_like(size), size > FAR
        values[~far] = self._near[which](size[~far])
        values[far] = self._far(size[far])[which]
        return values

    @cached_property
    def _near(self) -> list[Chebyshev]:
        """Both moments on [0, FAR] as polynomials, from a double-exponential quadrature."""
        steps = np.arange(-4, 3.3, 0.02)
        theta = np.exp(steps - np.exp(-steps))
        mass = theta ** (self.power + 1) * (1 + np.exp(-steps))
        t = FAR / 2 * (1 + chebyshev.chebpts1(64))
        mass = mass * np.exp(-self.rate * theta**self.shape - (theta - t[:, None]) ** 2 / 2)
        mirror = np.expm1(-2 * theta * t[:, None])  # The mass at -theta over that at theta, less 1.
        total = np.sum(mass * (2 + mirror), axis=1)
        mean, square = -(mass * mirror) @ theta / total, (mass * (2 + mirror)) @ theta**2 / total
        return [Chebyshev.fit(t, y, len(t) - 1, [0, FAR]) for y in (mean / t, square - mean**2)]

    def _far(self, t: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The same by Gauss-Hermite about t, with the prior taken relative to its value there."""
        steps, weights = hermite_e.hermegauss(14)
        growth = np.log1p(steps / t[:, None])
        decay = self.rate * t[:, None] ** self.shape * np.expm1(self.shape * growth)
        mass = weights * np.exp(self.power * growth - decay)
        shift, square = np.array([steps, steps**2]) @ mass.T / mass.sum(axis=1)
        return 1 + shift / t, square - shift**2


# Each rate gives |theta| a median of 1, where dropping a regressor breaks even. The shapes below 1
# minimise the greatest regret (Magnus and De Luca, 2016).
PRIORS = {
    "weibull": ShrinkagePrior("Weibull", 0.887630085544086, 0.887630085544086 - 1, math.log(2)),
    "laplace": ShrinkagePrior("Laplace", 1.0, 0.0, math.log(2)),
    "subbotin": ShrinkagePrior("Subbotin", 0.799512530172489, 0.0, 0.937673273794677),
}
