"""Two estimates of one quantity, and the risks of the usual ways to choose between them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ...utility.arrays import FloatArray, divide
from .oracle import BIASES, worst_regret
from .statistic_moments import inner_moments

# A variance of the gap below this share of the unrestricted variance is rounding error.
NEGLIGIBLE = 1e-13


@dataclass(frozen=True, eq=False)
class EstimatePair:
    """An unrestricted and a restricted estimate, free of units. Axes are draws.

    Attributes
    ----------
    statistic : ndarray
        The gap, restricted less unrestricted, over its standard error.
    rho : ndarray
        The correlation of the gap with the unrestricted estimate.
    spread : ndarray
        The standard error of the gap over that of the unrestricted estimate. It equals ``-rho``
        if the restricted estimate is efficient.
    """

    statistic: FloatArray
    rho: FloatArray
    spread: FloatArray

    @classmethod
    def from_gap(
        cls, gap: ArrayLike, variance: ArrayLike, gap_variance: ArrayLike, covariance: ArrayLike
    ) -> Self:
        """Standardize a gap, given the unrestricted variance, its own, and their covariance.

        A gap without sampling error says nothing about the unrestricted estimate's error, so it
        gives zeros, with which every rule returns the unrestricted estimate.
        """
        share = divide(gap_variance, variance, 0.0)
        spread = np.sqrt(np.where(share < NEGLIGIBLE, 0.0, share))
        rho = np.clip(divide(covariance, spread * variance, 0.0), -1, 1)
        return cls(divide(gap, spread * np.sqrt(variance), 0.0), rho, spread)

    @property
    def unrestricted_regret(self) -> FloatArray:
        """The regret of ignoring the restricted estimate, which is greatest if that is unbiased."""
        return divide(1.0, 1 - self.rho**2, np.inf)

    def restricted_risk(self, bias: ArrayLike) -> FloatArray:
        """The risk of the restricted estimate, which has no bound."""
        return 1 + 2 * self.rho * self.spread + self.spread**2 * (1 + np.square(bias))

    def pretest_risk(self, bias: ArrayLike, critical: float) -> FloatArray:
        """The risk of taking the restricted estimate when |statistic| < ``critical``."""
        return _pretest_risk(self.rho, self.spread, np.asarray(bias, dtype=float), critical)

    def pretest_worst_risk(self, critical: float) -> FloatArray:
        """The greatest `pretest_risk` at any bias."""
        return np.max(self._pretest_curve(critical), axis=-1)

    def pretest_regret(self, critical: float) -> FloatArray:
        """The greatest ratio of `pretest_risk` to the oracle's risk."""
        return worst_regret(self.rho, self._pretest_curve(critical))

    def _pretest_curve(self, critical: float) -> FloatArray:
        return _pretest_risk(self.rho[..., None], self.spread[..., None], BIASES, critical)


def _pretest_risk(
    rho: FloatArray, spread: FloatArray, bias: FloatArray, critical: float
) -> FloatArray:
    """Where the test passes, ``spread * T`` is added to an error of mean ``rho * (T - bias)``."""
    mass, first, second = inner_moments(critical, bias)
    cross = second + bias * first
    return 1 + 2 * rho * spread * cross + spread**2 * (cross + bias * first + bias**2 * mass)
