"""The soft-threshold and optimal rules: their shift, risk and intervals."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.reference import ContrastReference
from ...utility.arrays import FloatArray, divide
from ...utility.checks import check_level, check_number, choose
from . import lookup
from .oracle import BIASES, combined_risk, worst_regret
from .statistic_moments import soft_threshold_error, spline_error_terms

METHODS = ("soft", "optimal")
NORMAL = ContrastReference.textbook(math.inf)


def adaptation(rho: ArrayLike, method: str = "soft", max_risk: float | None = None) -> "Adaptation":
    """The rule of least worst-case regret at each correlation.

    ``rho`` runs from -1 to 1, and NaN gives NaN throughout. ``method`` and ``max_risk`` are as for
    `sm_biased.adapt`.
    """
    method = choose("method", method, METHODS)
    cap = math.inf if max_risk is None else check_number("max_risk", max_risk, 1)
    rho = np.asarray(rho, dtype=float)
    if (np.abs(rho) > 1).any():
        raise ValueError(f"rho must lie in [-1, 1]; got one of size {np.nanmax(np.abs(rho)):g}.")
    z = lookup.fisher_z(rho)
    allowed = (cap - 1) / np.maximum(rho**2, 1e-100)  # The most by which `bias_error` may exceed 1.
    if method == "soft":
        best = np.interp(z, lookup.SOFT_Z, lookup.table("threshold"))
        return SoftThreshold(rho, np.minimum(best, np.sqrt(allowed)))
    # Interpolating between tabulated rules respects the cap, because risk is convex in the rule.
    uncapped = np.interp(z, lookup.OPTIMAL_Z, lookup.table("excess"))
    share = np.minimum(allowed / uncapped, 1)
    return OptimalShift(rho, lookup.blend("noise", z, share), lookup.blend("bias", z, share))


@dataclass(frozen=True, eq=False)
class Adaptation(ABC):
    """A rule for each of the correlations ``rho``.

    It splits the statistic into a guess of the bias and a guess of the noise, and takes from the
    unrestricted estimate the error that this noise predicts. Risks assume normal estimates with a
    known covariance.
    """

    rho: FloatArray

    @abstractmethod
    def noise(self, statistic: FloatArray) -> FloatArray:
        """The part of the statistic that is put down to chance: T - delta(T) in the paper."""

    @abstractmethod
    def bias_error(self, bias: FloatArray) -> FloatArray:
        """The mean squared error of the rest as a guess of the bias: r(b) in the paper."""

    @abstractmethod
    def equivalent_bias(self, half_width: FloatArray) -> FloatArray:
        """The fixed bias with which an interval this wide would miss as often as ours at worst."""

    def shift(self, statistic: ArrayLike) -> FloatArray:
        """The adaptive less the unrestricted estimate, in standard errors of the latter."""
        return -self.rho * self.noise(np.asarray(statistic, dtype=float))

    def risk(self, bias: ArrayLike) -> FloatArray:
        """The risk at this bias."""
        return combined_risk(self.rho, self.bias_error(np.asarray(bias, dtype=float)))

    @cached_property
    def _risk_curve(self) -> FloatArray:
        return np.moveaxis(self.risk(BIASES.reshape(-1, *[1] * self.rho.ndim)), 0, -1)

    @property
    def worst_risk(self) -> FloatArray:
        """The greatest risk at any bias."""
        return np.max(self._risk_curve, axis=-1)

    @property
    def regret(self) -> FloatArray:
        """The greatest ratio of the risk to the oracle's; infinite if ``rho`` is 1 or -1."""
        return worst_regret(self.rho, self._risk_curve)

    def pvalue(self, ratio: ArrayLike, reference: ContrastReference = NORMAL) -> FloatArray:
        """The two-sided p-value that inverts `critical_value`.

        ``ratio`` is the adaptive estimate less the null value, over the unrestricted standard
        error. ``reference`` is the unrestricted estimate's own.
        """
        size = np.abs(np.asarray(ratio, dtype=float))
        bias = self.equivalent_bias(size)
        # The shift is a multiple of the estimated standard error, so it moves a central t. A
        # noncentral t would suit a bias that is a multiple of the true one.
        near, far = reference.pvalue(size - bias) / 2, reference.pvalue(size + bias) / 2
        return np.where(size < bias, 1 - near, near) + far

    def critical_value(self, alpha: float, reference: ContrastReference = NORMAL) -> FloatArray:
        """The half-width, in unrestricted standard errors, that covers at every bias."""
        target = special.ndtri(check_level(alpha))

        def miss(width: FloatArray) -> FloatArray:  # Nearly linear on the normal scale.
            return special.ndtri(np.minimum(self.pvalue(width, reference), 1 - 1e-16)) - target

        # The secant method, from the usual width or, if wider, that of a one-sided interval.
        usual = reference.critical(alpha)
        one_sided = reference.critical(2 * alpha) if alpha < 0.5 else special.ndtri(1 - alpha)
        width = np.maximum(usual, one_sided + self.equivalent_bias(usual))
        step, error = 1e-3 * width, miss(width)
        for _ in range(30):
            width = width + step
            previous, error = error, miss(width)
            unsettled = np.abs(error) > 1e-11
            if not unsettled.any():
                break
            step = np.where(unsettled, divide(step * error, previous - error, 0.0), 0.0)
        return width


@dataclass(frozen=True, eq=False)
class SoftThreshold(Adaptation):
    """Counts the statistic as noise up to ``threshold``, and whatever is beyond as bias."""

    threshold: FloatArray

    def noise(self, statistic: FloatArray) -> FloatArray:
        return np.clip(statistic, -self.threshold, self.threshold)

    def bias_error(self, bias: FloatArray) -> FloatArray:
        return soft_threshold_error(self.threshold, bias)

    def equivalent_bias(self, half_width: FloatArray) -> FloatArray:
        # Coverage is least under an infinite bias, when the shift is always at its limit.
        return np.abs(self.rho) * self.threshold


@dataclass(frozen=True, eq=False)
class OptimalShift(Adaptation):
    """The rule of least regret, as a spline.

    The last axis of ``at_knots`` holds `noise` at `lookup.KNOTS`, and that of ``squared_biases``
    the square of `equivalent_bias` over ``rho`` at `lookup.HALF_WIDTHS`.
    """

    at_knots: FloatArray
    squared_biases: FloatArray

    def noise(self, statistic: FloatArray) -> FloatArray:
        return np.einsum("...k,...k->...", lookup.spline_basis(statistic), self.at_knots)

    def bias_error(self, bias: FloatArray) -> FloatArray:
        linear, square = spline_error_terms(bias)
        slope = np.einsum("...jk,...k->...j", square, self.at_knots) - 2 * linear
        return 1 + np.einsum("...k,...k->...", slope, self.at_knots)

    def equivalent_bias(self, half_width: FloatArray) -> FloatArray:
        cell, along = lookup.locate(half_width, lookup.HALF_WIDTHS)
        first = np.arange(self.rho.size).reshape(self.rho.shape) * len(lookup.HALF_WIDTHS) + cell
        squares = self.squared_biases.ravel()
        return np.abs(self.rho) * np.sqrt((1 - along) * squares[first] + along * squares[first + 1])
