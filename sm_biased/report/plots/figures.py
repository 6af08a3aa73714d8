"""Plots of a fit. The numbers are gathered here, and drawn in `report`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...analysis.risk_setting import common_setting
from ...analysis.risk_tables import risk_band, risk_curve
from ...core.design import Design
from ...core.loss import LossLike
from ...diagnostics import INDEX_LIMIT, PROPORTION_LIMIT, diagnose
from ...fit.base import Fit
from ...fit.member import BaseResults
from ...fit.regression import RegressionFit
from ...least_squares.regression_design import RegressionDesign, as_regression
from ...restrictions.selecting import Terms, find_columns
from ...utility.arrays import BoolArray, FloatArray, divide
from ...utility.checks import check_count, check_flag, check_level, choose
from . import frames as plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_ROWS = 150
UNITS = {
    "standardized": "Standardised coefficient",
    "original": "Coefficient",
    "se": "Coefficient over its OLS standard error",
}


def plot_coefficients(
    results: BaseResults[Fit],
    terms: Terms | None = None,
    *,
    scale: str | None = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Figure:
    """Each estimator's coefficients, over the OLS confidence intervals.

    Parameters
    ----------
    terms : list of str, optional
        Coefficients, or terms of the formula. By default the focus, or all but the intercept.
    scale : {"standardized", "original", "se"}
        Standard deviations of the response for one of the regressor; the original units; or
        OLS standard errors. By default the first for a regression without a focus, else the second.
    alpha : float
    ax : Axes, optional

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the axes.

    Raises
    ------
    ValueError
        If a term is unknown, there are more than 150 coefficients, or a constant is asked for on
        the standardised scale.
    ImportError
        If matplotlib is not installed.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> result.plot_coefficients().savefig("coefficients.svg")
    """
    design, ols = results._fit.design, results._base.inference
    usual = "standardized" if design.base.is_exact and not design.focus else "original"
    scale = choose("scale", usual if scale is None else scale, UNITS)
    shown = list(design.focus if terms is None else ()) or _rows(
        design, terms, design.slope_columns
    )
    units = np.ones(len(design.names))
    if scale == "standardized":
        units = standardizers(as_regression(design, "scale='standardized'"))
    elif scale == "se":
        units = divide(1.0, ols.standard_errors(), np.nan)
    if scale == "standardized" and not design.slope_columns[shown].all():
        raise ValueError("A constant has no standardised coefficient. Use scale='original'.")
    known = np.where(design.identified, units, np.nan)
    params = {
        results._heading(name): m.estimate.params
        * (units if m.rule.resolves_singularity else known)
        for name, m in results._members.items()
    }
    limits = pd.DataFrame(np.column_stack(ols.interval(alpha)) * known[:, None])
    table = pd.DataFrame(params, list(design.names)).iloc[shown]
    return plots.draw_coefficients(
        table, limits.iloc[shown], 1 - alpha, design.base.relabel(UNITS[scale]), ax
    )


def plot_risk(
    results: BaseResults[Fit],
    noncentrality: ArrayLike | None = None,
    loss: LossLike | None = None,
    *,
    band: bool = False,
    alpha: float | None = 0.05,
    ax: Axes | None = None,
    draws: int | None = None,
    seed: int = 0,
    errors: str = "observed",
) -> Figure:
    """`risk_curve`, with the estimated noncentrality and its interval marked.

    Parameters
    ----------
    noncentrality, loss, draws, seed, errors
        As for `risk_curve`.
    band : bool
        Shade `risk_band`, from the best direction of departure to the worst.
    alpha : float or None
        Of the interval. None leaves out the estimate and its interval.
    ax : Axes, optional

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the axes.

    Raises
    ------
    NotApplicable, ValueError
        As for `risk_curve`.
    ImportError
        If matplotlib is not installed.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.SteinRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> result.plot_risk().savefig("risk.svg")
    """
    setting, band, estimate = common_setting(results, errors), check_flag("band", band), None
    if alpha is not None:
        interval = setting.evidence.interval(check_level(alpha))
        estimate = (setting.evidence.estimate, *interval, 1 - alpha)
    curves = risk_curve(results, noncentrality, loss, draws=draws, seed=seed, errors=errors)
    notes, curves, limits = curves.attrs, curves.sort_index(), None
    if band:
        points = curves.index.to_numpy()
        limits = risk_band(results, points, loss, draws=draws, seed=seed, errors=errors)
    curves.columns = [
        results._heading(name) + ("" if method == "exact" else f" ({method})")
        for name, method in notes["method"].items()
    ]
    is_exact = setting.experiment.is_classical and results._fit.design.base.is_exact
    unit = notes["loss"] + ("" if is_exact else ", large samples")
    return plots.draw_risk(curves, limits, estimate, unit, ax)


def plot_collinearity(
    results: BaseResults[RegressionFit],
    terms: Terms | None = None,
    *,
    largest: int = 10,
    ax: Axes | None = None,
) -> Figure:
    """The variance proportions of Belsley, Kuh and Welsch (1980), shaded by size.

    Parameters
    ----------
    terms : list of str, optional
        Coefficients, or terms of the formula. By default all.
    largest : int
        How many of the largest condition indexes to show.
    ax : Axes, optional

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the axes.

    Raises
    ------
    ValueError
        If a term is unknown, or there are more than 150 coefficients.
    ImportError
        If matplotlib is not installed.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> result.plot_collinearity().savefig("collinearity.svg")
    """
    design, largest = results._fit.design, check_count("largest", largest, 1, MAX_ROWS)
    shown = _rows(design, terms, np.ones(len(design.names), dtype=bool))
    table = diagnose(design).proportions.iloc[-largest:, shown]
    return plots.draw_proportions(table, INDEX_LIMIT, PROPORTION_LIMIT, ax)


def standardizers(design: RegressionDesign) -> FloatArray:
    """What turns coefficients into standard deviations of the response for one of the column."""
    response = (design.moments.spread if design.has_constant else design.moments.size)[-1]
    return design.scales / (response or 1.0)


def _rows(design: Design, terms: Terms | None, usual: BoolArray) -> list[int]:
    shown = (
        np.flatnonzero(usual).tolist()
        if terms is None
        else list(find_columns(terms, design.layout))
    )
    if not 0 < len(shown) <= MAX_ROWS:
        raise ValueError(
            f"This plot has room for 1 to {MAX_ROWS} coefficients; got {len(shown)}. "
            "Choose them with terms=."
        )
    return shown
