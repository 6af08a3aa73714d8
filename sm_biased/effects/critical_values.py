"""Critical values that allow for bias of known second moment and bounded kurtosis.

An estimate is normal with unit variance and a bias that differs from unit to unit. The critical
value is the smallest that covers on average under every distribution of biases with that mean
square and no more than that kurtosis (Armstrong, Kolesár and Plagborg-Møller 2022).
"""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize.elementwise import find_root
from scipy.special import ndtr, ndtri

from ..utility.arrays import FloatArray

# Beyond these mean squares the critical value, over the root mean squared error, is constant.
SMALLEST, LARGEST = 1e-9, 1e16
# Many values are interpolated between nodes this far apart in the logarithm of the mean square.
SPACING = 0.04
GRID, ZOOMS = np.linspace(0, 1, 13)[:, None], 6


def robust_critical(mean_squares: FloatArray, kurtosis: float, alpha: float) -> FloatArray:
    """The critical value for each mean square of the bias; ``kurtosis`` may be infinite."""
    logs = np.log(np.clip(mean_squares, SMALLEST, LARGEST))
    # The nodes are fixed, so that one unit's value does not depend on which others there are.
    steps = np.floor(logs / SPACING).astype(np.intp)
    occupied = np.flatnonzero(np.bincount(steps - steps.min())) + steps.min()
    nodes = SPACING * np.unique(occupied[:, None] + np.arange(-3, 5))
    if len(logs) <= len(nodes):
        ratios = _ratio(np.exp(logs), kurtosis, alpha)
    else:
        ratios = CubicSpline(nodes, _ratio(np.exp(nodes), kurtosis, alpha))(logs)
    return ratios * np.sqrt(1 + mean_squares)


def worst_noncoverage(
    critical: FloatArray, mean_squares: FloatArray, kurtosis: float
) -> FloatArray:
    """The most often, on average, that intervals of these half-lengths can miss."""

    def miss(squares: FloatArray) -> FloatArray:
        bias = np.sqrt(squares)
        return ndtr(bias - critical) + ndtr(-bias - critical)

    if kurtosis == 1:
        return miss(mean_squares)
    # The chance of a miss is convex in the squared bias and then concave. With no limit on the
    # kurtosis, the worst is to mix no bias with the bias at which a line from zero is tangent.
    at_zero = miss(np.zeros(()))
    tangent, slope = _maximise(lambda t: (miss(t) - at_zero) / t, 1e-6, (critical + 8) ** 2)
    worst = np.where(mean_squares < tangent, at_zero + slope * mean_squares, 0.0)
    if np.any(binds := kurtosis * mean_squares < tangent):
        # Where that mixture exceeds the kurtosis limit, the worst distribution is another one on
        # two points, whose kurtosis is at the limit.
        mean = np.where(binds, mean_squares, 1.0)
        variance, lowest = (kurtosis - 1) * mean**2, kurtosis * mean

        def two_points(upper: FloatArray) -> FloatArray:
            gap = np.maximum(upper, lowest) - mean
            share = variance / (variance + gap**2)
            return share * miss(mean + gap) + (1 - share) * miss(np.abs(mean - variance / gap))

        worst = np.where(
            binds, _maximise(two_points, lowest, np.maximum(tangent, lowest))[1], worst
        )
    return np.maximum(worst, miss(mean_squares))


def _ratio(mean_squares: FloatArray, kurtosis: float, alpha: float) -> FloatArray:
    """The critical value over the root mean squared error, which Chebyshev's inequality bounds."""

    def excess(ratio: FloatArray, squares: FloatArray) -> FloatArray:
        worst = worst_noncoverage(np.ravel(ratio * np.sqrt(1 + squares)), squares.ravel(), kurtosis)
        return np.log(np.maximum(worst, 1e-300) / alpha).reshape(ratio.shape)

    bracket = -0.99 * ndtri(alpha / 2) / np.sqrt(1 + mean_squares), 1.01 / np.sqrt(alpha)
    return find_root(excess, bracket, args=(mean_squares,), tolerances={"xrtol": 1e-10}).x


def _maximise(
    function: Callable[[FloatArray], FloatArray], lowest: FloatArray | float, highest: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Where a function of the squared bias peaks in each range, and its value, by finer grids.

    The peak is within a few units of the top of the range, or near the bottom, however wide the
    range is. So the grid is even in the logarithm of the distance from the top.
    """
    top = np.sqrt(highest)
    start, width = np.zeros_like(top), np.log1p(top - np.sqrt(lowest))
    limit, columns = width, np.arange(len(top))
    for _ in range(ZOOMS):
        points = np.clip(start + width * GRID, 0, limit)
        squares = np.maximum((top - np.expm1(points)) ** 2, lowest)
        values = function(squares)
        best = values.argmax(axis=0), columns
        width = 2 * width / (len(GRID) - 1)
        start = points[best] - width / 2
    return squares[best], values[best]
