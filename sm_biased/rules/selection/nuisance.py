"""Maddala's three ways to treat a nuisance variable that is collinear with one of interest."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.regression.linear_model import RegressionResultsWrapper

from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.noncentral import noncentrality_interval
from ...core.outcome import Outcome
from ...core.rule import OLS, Estimate, Rule
from ...core.shapes import ScalarRule
from ...core.shrinkage import Shrinkage, Smooth, Threshold, risk_terms
from ...restrictions.restriction import RestrictionLike
from ...utility.checks import NotApplicable, check_count, check_number, suggest
from ..information.restricted import Restricted
from .pretest import Pretest


def _weighted(slope: float) -> Smooth:
    """phi = 1 / (1 + F), where F is ``slope`` times x."""
    return Smooth(lambda x: 1 / (1 + slope * x), lambda x: -slope / (1 + slope * x) ** 2)


@dataclass(frozen=True, eq=False)
class Weighted(ScalarRule):
    """Average OLS and restricted least squares, with the weight :math:`F / (1 + F)` on OLS.

    Parameters
    ----------
    restriction : restriction, optional
        Usually one nuisance coefficient, ``"x2 = 0"``. By default the one given to ``fit``, else
        all slopes are zero.

    Notes
    -----
    For one restriction it beats OLS when the true t ratio is below about 1.45, and at worst has
    about 1.25 times its MSE (Huntsberger, 1955; Feldstein, 1973).
    """

    restriction: RestrictionLike = None

    def shrinkage(self, design: Design, hypothesis: Hypothesis, df_test: float) -> Smooth:
        return _weighted(design.df_resid / hypothesis.rank)

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        weight, fvalue = estimate.tuning["weight"], estimate.tuning["fvalue"]
        base = design.base.label
        return f"Weight {weight:.4f} on {base} (F = {fvalue:.4g}), the rest on the restricted fit."


def nuisance_rules(nuisance: str) -> dict[str, Rule]:
    """Three rules for a nuisance variable, by name and ready for ``fit`` (Maddala, 1992).

    ``omit`` drops it, ``conditional`` drops it when its t ratio is below 1 in size, and
    ``weighted`` is `Weighted`.
    """
    restriction = f"{nuisance} = 0"
    return {
        "omit": Restricted(restriction),
        "conditional": Pretest(restriction, critical=1),
        "weighted": Weighted(restriction),
    }


def feldstein_table(t: ArrayLike, df_resid: int, correlation: float = 1.0) -> pd.DataFrame:
    r"""The MSE of the coefficient of interest under each of `nuisance_rules`, over that of OLS.

    Parameters
    ----------
    t : float or sequence
        True t ratios of the nuisance variable, one for each row of the table.
    df_resid : int
    correlation : float
        Between the OLS estimates of the two coefficients.

    Returns
    -------
    DataFrame
        A row for each t, and the columns ``omit``, ``conditional`` and ``weighted``.

    Notes
    -----
    Each entry is :math:`1 + r^2 (\rho - 1)`, where :math:`\rho` is the exact relative MSE of the
    nuisance coefficient itself (Feldstein, 1973).
    """
    df = check_count("df_resid", df_resid, 1)
    squared = check_number("correlation", correlation, -1, 1) ** 2
    ratios = [check_number("t", value, strict=True) for value in np.atleast_1d(t).tolist()]

    def relative(phi: Shrinkage, ratio: float) -> float:
        _, saving, cost = risk_terms(phi, 1, df, ratio**2 / 2)
        return 1 + squared * (cost * ratio**2 - saving)

    shapes: dict[str, Shrinkage] = {
        "omit": Threshold(np.inf),
        "conditional": Threshold(1 / df),
        "weighted": _weighted(df),
    }
    table = {name: [relative(phi, ratio) for ratio in ratios] for name, phi in shapes.items()}
    return pd.DataFrame(table, index=pd.Index(ratios, name="t"))


def nuisance_mse_ratio(
    results: RegressionResultsWrapper, interest: str, nuisance: str
) -> pd.DataFrame:
    """`feldstein_table` for a fitted model, over the t ratios that its data allow.

    ``results`` are a comparison or statsmodels' OLS results, under classical errors. ``interest``
    and ``nuisance`` name two of their coefficients. The rows are for the observed size of the
    nuisance variable's t ratio, and for the limits of the 95% interval for its true size.
    """
    if not isinstance(getattr(results, "rule", OLS()), OLS) or results.cov_type != "nonrobust":
        raise NotApplicable(
            "The MSE ratio needs OLS results under classical errors. Pass what fit returns, "
            "without cov_type."
        )
    names = list(results.model.exog_names)
    for name in (interest, nuisance):
        if name not in names:
            raise ValueError(f"{name!r} is not a coefficient of the model. {suggest(name, names)}")
    pair = [names.index(interest), names.index(nuisance)]
    covariance = np.asarray(results.cov_params())[np.ix_(pair, pair)]
    observed, df = abs(np.asarray(results.tvalues)[pair[1]]), int(results.df_resid)
    if not (np.isfinite([*covariance.ravel(), observed]).all() and np.diag(covariance).all()):
        raise NotApplicable(f"{interest} and {nuisance} must both have standard errors.")
    correlation = np.clip(covariance[0, 1] / np.sqrt(np.diag(covariance)).prod(), -1, 1)
    lower, upper = np.sqrt(2 * np.array(noncentrality_interval(observed**2, 1, df, 0.05)))
    table = feldstein_table([lower, observed, max(upper, observed)], df, correlation)
    return table.reset_index().set_axis(["lower", "observed", "upper"])
