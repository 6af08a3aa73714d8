"""The yardstick of regret: an oracle who is told a bound on the bias."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from ...utility.arrays import FloatArray, divide
from .lookup import BOUNDS, table

# Every rule here has all but reached its limiting risk by the last of these.
BIASES = np.linspace(0, 13, 521)


def bounded_mean_risk(bound: ArrayLike, shares: CubicSpline | None = None) -> FloatArray:
    """The minimax squared error in estimating the mean of N(b, 1), given |b| <= ``bound``.

    It is tabulated as ``shares`` of the best linear rule's error, which keep their digits near
    zero. The script that computes the table passes its own.
    """
    shares = shares or _tabulated_shares()
    size = np.abs(np.asarray(bound, dtype=float))
    near = np.minimum(size, BOUNDS[-1])
    # Bickel's (1981) limit, 1 - (pi / bound)^2, moved to meet the table: good to 0.0001.
    far = 1 - (np.pi / (size + 3.332)) ** 2
    return np.where(size > BOUNDS[-1], far, shares(near) * near**2 / (1 + near**2))


@cache
def _tabulated_shares() -> CubicSpline:
    return CubicSpline(BOUNDS, table("oracle"))


def combined_risk(rho: ArrayLike, bias_error: FloatArray) -> FloatArray:
    """The risk of correcting the efficient estimate by a guess of the bias with this MSE."""
    return 1 - np.square(rho) + np.square(rho) * bias_error


def oracle_risk(rho: ArrayLike, bias: ArrayLike) -> FloatArray:
    """The least worst-case risk of any estimator that is told the size of the bias."""
    return combined_risk(rho, bounded_mean_risk(bias))


def worst_regret(rho: FloatArray, risks: FloatArray) -> FloatArray:
    """The largest ratio to the oracle of ``risks``, whose last axis runs over `BIASES`."""
    oracle = oracle_risk(rho[..., None], BIASES)
    return np.max(divide(risks, oracle, np.inf), axis=-1)
