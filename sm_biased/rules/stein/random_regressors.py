"""Rules for predicting a new case when the regressors are random, and their exact risk."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.outcome import ErrorMoments, Outcome, Truth
from ...core.rule import Estimate, Guarantee
from ...core.shapes import ScalarRule
from ...core.shrinkage import Shrinkage, Smooth, Threshold, risk_terms
from ...utility.checks import NotApplicable, check_count, check_flag, check_number
from .james_stein import check_strength, describe_weight, stein_constant
from .judge_bock import Numerator, check_numerator, numerator_guarantee, numerator_shrinkage


class RandomRegressorRule(ScalarRule):
    """One factor for all the slopes, which depends only on R-squared and the model's size."""

    restriction = None
    needs_regressors = True

    @abstractmethod
    def phi(self, n_slopes: int, df_resid: int) -> Shrinkage:
        """The share removed from the slopes, as a function of R2 / (1 - R2)."""

    def hypothesis(self, design: Design) -> Hypothesis:
        if not design.has_constant:
            raise NotApplicable(
                f"{type(self).__name__} shrinks predictions towards the mean, so it needs an "
                "intercept. Add one, or use Stein."
            )
        return design.zero_slopes

    def shrinkage(self, design: Design, hypothesis: Hypothesis, df_test: float) -> Shrinkage:
        return self.phi(hypothesis.rank, design.df_resid)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        # Only the classical F is a function of R-squared.
        return super().apply(design, replace(outcome, robust=None))

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        return describe_weight(design, estimate.tuning["weight"], "the mean")

    def random_regressor_risk(self, nobs: int, n_slopes: int, rsquared: float) -> float:
        r"""Exact risk of the slopes relative to OLS's, when rows are independent normal draws.

        Parameters
        ----------
        nobs, n_slopes : int
            T rows and p regressors besides the intercept, with T > p + 2.
        rsquared : float
            The population R-squared, from 0 up to but not including 1.

        Returns
        -------
        float
            The ratio r of risks, in the metric of the regressors' covariance. The mean squared
            error in predicting a new case is :math:`\sigma^2 (1 + 1/T)(1 + r p / (T - p - 2))`.
        """
        slopes = check_count("n_slopes", n_slopes, 1)
        nobs = check_count("nobs", nobs, slopes + 3, 1e9)
        if check_number("rsquared", rsquared, 0, 1) == 1:
            raise ValueError("rsquared must be below 1, or there is no error to predict; got 1.")
        df_resid, signal = nobs - slopes - 1, rsquared / (1 - rsquared)
        phi = self.phi(slopes, df_resid)
        # Given the sample's sum of squares along the true slopes, a chi-squared variable, the
        # fixed-design moments apply. In its log the trapezoid rule converges geometrically.
        low = math.log(2 * special.gammaincinv((nobs - 3) / 2, 1e-15) / (nobs - 1))
        high = math.log(special.chdtri(nobs + 1, 1e-15) / (nobs - 1))
        logs = np.arange(low, high, min(0.25, 0.7 / math.sqrt(nobs)))
        squares = (nobs - 1) * np.exp(logs)
        density = np.exp((nobs - 1) / 2 * (logs - np.expm1(logs)))
        terms = [risk_terms(phi, slopes, df_resid, signal * square / 2) for square in squares]
        _, saving, cost = np.transpose(terms)
        risks = (1 - saving) * (slopes - 1 + (nobs - 3) / squares) + cost * signal * (df_resid - 1)
        return float(np.average(risks, weights=density)) / slopes


@dataclass(frozen=True, eq=False)
class Baranchik(RandomRegressorRule):
    r"""Multiply the slopes by :math:`1 - a (1 - R^2) / R^2` (Baranchik, 1973).

    With :math:`a = (p - 2) / (T - p + 1)`, for T rows and p slopes, this is the default `Stein`
    estimate. It dominates OLS both for the regressors at hand and in predicting a new case from
    normal regressors; `random_regressor_risk` gives that risk.

    Parameters
    ----------
    positive_part : bool
        Stop at zero slopes rather than reverse their signs.
    strength : float
        Multiple of a. The guarantee needs a strength of at most 2.
    h : callable, optional
        In place of a, a function of an array of :math:`R^2 / (1 - R^2)`. The rule dominates OLS if
        h never falls and stays between 0 and 2a, which is for you to check.
    """

    positive_part: bool = True
    strength: float = 1.0
    h: Numerator | None = None

    def __post_init__(self) -> None:
        check_flag("positive_part", self.positive_part)
        check_strength(self.strength)
        check_numerator(self.h, self.strength)

    def phi(self, n_slopes: int, df_resid: int) -> Shrinkage:
        constant = self.strength * stein_constant(n_slopes, df_resid)
        if self.h is not None:
            return numerator_shrinkage(self.h, self.positive_part)
        return Threshold(constant if self.positive_part else 0.0, constant)

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        if self.h is not None:
            bound = 2 * stein_constant(design.n_slopes, design.df_resid)
            return numerator_guarantee(design, outcome, bound)
        return Guarantee.dominates(design, outcome, strength=self.strength)

    def error_moments(self, design: Design, truth: Truth) -> ErrorMoments | None:
        # The quadrature must know where phi has kinks, and those of a user's h are not known.
        return super().error_moments(design, truth) if self.h is None else None


@dataclass(frozen=True, eq=False)
class King(RandomRegressorRule):
    r"""Multiply the slopes by the estimate of the best constant factor (King, 1972).

    For T rows and p slopes the factor is :math:`(T - p - 2) R^2 / (p + (T - 2p - 2) R^2)`.
    For the regressors at hand it dominates OLS under prediction loss when
    :math:`p (n + 2) \le 2 (p - 2)(n - 1)`, with n = T - p - 1, which takes five or more slopes.
    `random_regressor_risk` gives its risk with normal regressors.
    """

    def phi(self, n_slopes: int, df_resid: int) -> Smooth:
        if df_resid < 2:
            raise NotApplicable(
                f"King's rule needs at least 2 residual degrees of freedom; got {df_resid}. "
                "Add rows or drop regressors."
            )
        noise = n_slopes / (df_resid - 1)
        return Smooth(
            lambda ratio: noise / (ratio + noise), lambda ratio: -noise / (ratio + noise) ** 2
        )

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        # Baranchik's (1970) condition: x phi(x) rises, to no more than twice the Stein constant.
        slopes, df_resid = design.n_slopes, design.df_resid
        if slopes * (df_resid + 2) > 2 * (slopes - 2) * (df_resid - 1):
            return Guarantee("No guarantee with so few slopes or rows.")
        return Guarantee.dominates(design, outcome)
