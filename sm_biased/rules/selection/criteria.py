"""Model-selection criteria, and the critical values of F that they and regret imply."""

import functools
import math

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from ...core.design import Design
from ...core.outcome import Outcome
from ...core.shrinkage import Threshold, prediction_gain
from ...least_squares.regression_design import as_regression
from ...utility.arrays import FloatArray

CRITERIA = {
    "cp": "Mallows's Cp",
    "aic": "AIC",
    "bic": "BIC",
    "pc": "Amemiya's PC",
    "adjusted-r2": "adjusted R-squared",
}


def badness(criterion: str, design: Design, ratio: FloatArray, size: FloatArray) -> FloatArray:
    """The criterion on a scale where less is better and a column costs 1 or more.

    ``ratio`` is a model's extra RSS over the full model's RSS, and ``size`` its number of columns.
    """
    if criterion == "cp":
        return design.df_resid * ratio + 2 * size
    nobs = design.require_nobs(criterion)
    return nobs * (np.log1p(ratio) + _log_penalty(criterion, nobs, size))


def _log_penalty(criterion: str, nobs: int, size: FloatArray | int) -> FloatArray | float:
    share = size / nobs
    if criterion in ("aic", "bic"):
        return share * (2 if criterion == "aic" else math.log(nobs))
    return np.log1p(share) - np.log1p(-share) if criterion == "pc" else -np.log1p(-share)


def criterion_value(
    criterion: str, design: Design, outcome: Outcome, rss: FloatArray, size: FloatArray
) -> FloatArray:
    """The criterion as it is reported; AIC, BIC and adjusted R-squared are statsmodels'."""
    moments = as_regression(design, criterion).moments
    nobs = moments.nobs
    if criterion == "cp":
        return rss / outcome.scale - nobs + 2 * size
    if criterion == "pc":
        return rss / (nobs - size) * (1 + size / nobs)
    if criterion == "adjusted-r2":
        total = outcome.rss + design.zero_slopes.distance(outcome.scores)
        return 1 - rss / (nobs - size) * (nobs - design.has_constant) / total
    deviance = nobs * (np.log(2 * np.pi * rss / nobs) + 1) - moments.log_weight
    return deviance + nobs * _log_penalty(criterion, nobs, size)


def implied_critical(criterion: str, design: Design, rank: int) -> float:
    """The F below which the criterion prefers the model with ``rank`` fewer columns."""
    if criterion == "cp":
        return 2.0
    if not design.base.is_least_squares:  # The limits of what follows, in large samples.
        limit = {"aic": 2.0, "pc": 2.0, "adjusted-r2": 1.0}.get(criterion)
        return limit or math.log(design.require_nobs("BIC"))
    nobs = design.require_nobs(criterion)
    full, small = (_log_penalty(criterion, nobs, design.rank - less) for less in (0, rank))
    return math.expm1(full - small) * design.df_resid / rank


@functools.lru_cache(maxsize=256)
def minimax_regret(rank: int, df_resid: int) -> float:
    """The critical F whose worst regret under prediction loss is least (Brook, 1976).

    Regret is the risk above the better of OLS and the restricted fit. One peak lies on each side
    of the noncentrality J / 2, and the answer makes them equal.
    """

    def imbalance(critical: float) -> float:
        phi = Threshold(critical * rank / df_resid)

        def gain(noncentrality: float) -> float:
            """Over the better of OLS and the restricted fit: the negative of the regret."""
            over_ols = prediction_gain(phi, rank, df_resid, noncentrality)
            return over_ols + min(2 * noncentrality - rank, 0)

        def worst(side: int) -> float:
            def along(distance: float) -> float:
                return gain(max(rank / 2 + side * distance, 0))

            # Regret is flat far from its peak, so widen the search only while it still rises.
            reach = math.sqrt(rank)
            while along(reach) < along(reach / 2):
                reach *= 2
            reach = reach if side > 0 else min(reach, rank / 2)
            return minimize_scalar(along, bounds=(0, reach)).fun

        return min(gain(0), worst(-1)) - worst(1)

    return brentq(imbalance, 1.0, 3.0, xtol=1e-9)
