"""The central and noncentral F distributions, in Judge and Bock's convention.

The noncentrality here is half of scipy's. Given a Poisson count i with that mean, the ratio
x = W / RSS is beta prime with shapes (df_num / 2 + i, df_denom / 2), so everything is a Poisson
mixture. scipy's own ``ncf`` is wrong at zero noncentrality and gives NaN in its far tails.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special
from scipy.optimize import brentq

from ..utility.arrays import FloatArray

# Stands in for infinite denominator degrees of freedom, that is, for a chi-squared reference.
MANY = 1e12


def f_pvalue(fvalue: FloatArray | float, df_num: float, df_denom: float) -> FloatArray:
    """Upper tail of the central F distribution."""
    if math.isinf(df_denom):
        return special.chdtrc(df_num, df_num * fvalue)
    return special.fdtrc(df_num, df_denom, fvalue)


def pvalue_text(pvalue: FloatArray | float) -> str:
    """A p-value as the summary prints it."""
    return "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.3f}"


@lru_cache(maxsize=256)
def f_critical(alpha: float, df_num: float, df_denom: float) -> float:
    """The value that the central F exceeds with probability ``alpha``."""
    if math.isinf(df_denom):
        return float(special.chdtri(df_num, alpha) / df_num)
    share = special.betainccinv(df_num / 2, df_denom / 2, alpha)
    rest = special.betaincinv(df_denom / 2, df_num / 2, alpha)
    return float(df_denom / df_num * share / rest) if rest else math.inf


def poisson_mixture(mean: float) -> tuple[FloatArray, FloatArray]:
    """Counts and weights that average any smooth function over a Poisson distribution.

    A large mean makes the summand smooth on the scale of its standard deviation, so a sum over
    widely spaced counts is exact to rounding, and the cost does not grow with the mean.
    """
    deviation = math.sqrt(mean)
    if mean < 200:
        counts = np.arange(int(mean + 10 * deviation + 30) if mean else 1, dtype=float)
        logs = special.xlogy(counts, mean) - special.gammaln(counts + 1)
    else:
        excess = np.arange(-30, 36) / (3 * deviation)
        counts = mean * (1 + excess)
        # Stirling's series, arranged so that nothing large cancels.
        logs = -mean * ((1 + excess) * np.log1p(excess) - excess) - np.log(counts) / 2
        logs -= 1 / (12 * counts) - (1 / counts) ** 3 / 360 + (1 / counts) ** 5 / 1260
    weights = np.exp(logs - logs.max())
    return counts, weights / weights.sum()


def beta_prime_sf(
    ratio: float, first: FloatArray | float, second: FloatArray | float
) -> FloatArray:
    """The probability that a beta prime variable exceeds ``ratio``."""
    if ratio < 1e-3:  # Here 1 / (1 + ratio) would lose digits. Elsewhere betainc is far quicker.
        return special.betaincc(first, second, ratio / (1 + ratio))
    return special.betainc(second, first, 1 / (1 + ratio))


def noncentral_pvalue(fvalue: float, df_num: float, df_denom: float, noncentrality: float) -> float:
    """Upper tail of the noncentral F distribution."""
    df_denom = min(df_denom, MANY)
    counts, weights = poisson_mixture(noncentrality)
    tails = beta_prime_sf(fvalue * df_num / df_denom, df_num / 2 + counts, df_denom / 2)
    return min(float(weights @ tails), 1.0)


def unbiased_noncentrality(fvalue: float, df_num: float, df_denom: float) -> float:
    """The unbiased estimate, floored at zero. None exists below three degrees of freedom."""
    if df_denom <= 2:
        return math.nan
    return max(df_num * (fvalue * (1 - 2 / df_denom) - 1) / 2, 0.0)


@lru_cache(maxsize=64)
def noncentrality_interval(
    fvalue: float, df_num: float, df_denom: float, alpha: float
) -> tuple[float, float]:
    """The confidence interval that inverts the F-test; a limit without a root is zero."""

    def limit(tail: float) -> float:
        def gap(root: float) -> float:  # Nearly linear in the square root, so few steps are needed.
            pvalue = noncentral_pvalue(fvalue, df_num, df_denom, root * root)
            return float(special.ndtri(min(max(pvalue, 1e-300), 1 - 1e-16)) - special.ndtri(tail))

        if f_pvalue(fvalue, df_num, df_denom) >= tail:
            return 0.0
        low, high = 0.0, math.sqrt(df_num * fvalue / 2) + 1
        while gap(high) < 0:
            low, high = high, 1.5 * high
        return brentq(gap, low, high, xtol=1e-12, rtol=1e-12) ** 2

    return limit(alpha / 2), limit(1 - alpha / 2)


@dataclass(frozen=True)
class Noncentrality:
    """Evidence on a noncentrality: ``fvalue`` is noncentral F, at that over ``multiple``."""

    fvalue: float
    df_num: float
    df_denom: float
    estimate: float
    multiple: float = 1.0

    def interval(self, alpha: float) -> tuple[float, float]:
        """The ``1 - alpha`` confidence interval."""
        lower, upper = noncentrality_interval(self.fvalue, self.df_num, self.df_denom, alpha)
        return self.multiple * lower, self.multiple * upper

    def pvalue(self, threshold: float) -> float:
        """Of the hypothesis that the noncentrality is at most ``threshold``."""
        return noncentral_pvalue(self.fvalue, self.df_num, self.df_denom, threshold / self.multiple)
