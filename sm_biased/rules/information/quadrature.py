"""Averages over the sampling distribution of the estimated error variance."""

import numpy as np
from scipy import special

from ...utility.arrays import FloatArray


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
