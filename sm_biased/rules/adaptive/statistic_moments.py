"""Moments of functions of a statistic T that is normal with mean ``bias`` and variance one."""

import numpy as np
from scipy import special

from ...utility.arrays import FloatArray
from .lookup import spline_basis

# The trapezoid rule on these nodes integrates a spline in T to five digits.
NOISE = np.linspace(-7, 7, 141)


def density(value: FloatArray) -> FloatArray:
    """The standard normal density."""
    return np.exp(-np.square(value) / 2) / np.sqrt(2 * np.pi)


def inner_moments(
    limit: FloatArray | float, bias: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The expectations of 1, T - bias and its square over the event |T| < ``limit``."""
    low, high = -limit - bias, limit - bias
    mass = special.ndtr(high) - special.ndtr(low)
    return mass, density(low) - density(high), mass + low * density(low) - high * density(high)


def soft_threshold_error(threshold: FloatArray | float, bias: FloatArray) -> FloatArray:
    """The mean squared error of the soft-thresholded T as a guess of the bias."""
    size = np.minimum(np.abs(bias), 50)  # The limit is reached; infinity would give NaN.
    mass = inner_moments(threshold, size)[0]
    return (
        1
        + threshold**2
        + (size**2 - 1 - threshold**2) * mass
        - (threshold + size) * density(threshold - size)
        - (threshold - size) * density(threshold + size)
    )


def spline_error_terms(bias: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The MSE of T less a spline is ``1 - 2 linear @ knots + knots @ square @ knots``."""
    weights = density(NOISE) / density(NOISE).sum()
    basis = spline_basis(bias[..., None] + NOISE)
    return (weights * NOISE) @ basis, np.swapaxes(basis, -1, -2) @ (weights[:, None] * basis)
