"""Plots of the ridge path of a fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...analysis.ridge_tables import own_options, ridge_path
from ...core.design import Design
from ...fit.member import BaseResults, Member
from ...fit.regression import RegressionFit
from ...restrictions.selecting import Terms, find_columns
from ...rules import Ridge
from ...utility.arrays import divide
from ...utility.checks import NotApplicable, choose
from . import ridge_frames as plots_ridge
from .figures import standardizers
from .style import DASHES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_ELLIPSES = 12
CRITERIA = {"gcv": "GCV", "loo": "Leave-one-out"}
# Ellipses are drawn where the first coefficient keeps these shares of its standard error.
ELLIPSE_SIZES = (1.0, 0.7, 0.45, 0.25, 0.1)


def plot_ridge_trace(
    results: BaseResults[RegressionFit],
    k: ArrayLike | None = None,
    *,
    terms: Terms | None = None,
    panels: Terms | None = None,
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """Standardised coefficients, VIFs and criteria against k, with the chosen k marked.

    Parameters
    ----------
    k : array_like, optional
        As for `ridge_path`. Zero has no place on the logarithmic axis.
    terms : list of str, optional
        The coefficients to name; the others are grey. By default the eight largest.
    panels : str or list of str, optional
        Any of ``"coefficients"``, ``"vif"`` and ``"criteria"``. By default all, or as many as
        there are axes.
    ax : Axes or sequence of Axes, optional
        One for each panel.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the axes.

    Raises
    ------
    NotApplicable
        If the model has no slopes.
    ValueError
        If a term or a panel is unknown, or fewer than two values of k are positive.
    ImportError
        If matplotlib is not installed.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
    >>> result.plot_ridge_trace(panels="coefficients").savefig("trace.svg")
    """
    design, chosen = results._fit.design, _chosen_penalties(results)
    if panels is None:
        panels = list(plots_ridge.PANELS)[: None if ax is None else np.asarray(ax).size]
    panels = [
        choose("panels", name, plots_ridge.PANELS)
        for name in ([panels] if isinstance(panels, str) else panels)
    ]
    if not panels:
        raise ValueError("panels must name at least one panel; got none.")
    path = _path(results, k, chosen)
    path = path[(path.index > 0) & np.isfinite(path.index)]
    if len(path) < 2:
        raise ValueError(f"A trace needs at least 2 positive values of k; got {k!r}.")
    slopes = (path["params"] * standardizers(design)).loc[:, design.slope_columns]
    if terms is None:  # In the order in which their lines start, from the top down.
        largest = slopes.abs().max().nlargest(len(DASHES)).index
        terms = slopes.iloc[0][largest].sort_values(ascending=False).index
    named = _slope_names(design, terms)
    criteria = pd.DataFrame({label: path[key] for key, label in CRITERIA.items() if key in path})
    criteria = criteria.loc[:, criteria.min() > 0]
    frames = {"coefficients": slopes, "vif": path["vif"], "criteria": criteria}
    return plots_ridge.draw_trace({name: frames[name] for name in panels}, named, chosen, ax)


def plot_ridge_ellipses(
    results: BaseResults[RegressionFit],
    terms: Terms | None = None,
    k: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Figure:
    """How two standardised coefficients move, and vary less, as k grows (Friendly, 2013).

    Each ellipse spans one sampling standard error at a fixed k. It leaves out the bias, and so
    is no confidence region.

    Parameters
    ----------
    terms : two str, optional
        By default the coefficient with the largest VIF, and the one most correlated with it.
    k : array_like, optional
        At most 12. By default OLS, the chosen k, and a few that shrink the ellipse by steps.
    ax : Axes, optional

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the axes.

    Raises
    ------
    NotApplicable
        If the model has no slopes, or too few rows to estimate their variance.
    ValueError
        Unless there are exactly two slopes to draw, and at most 12 values of k.
    ImportError
        If matplotlib is not installed.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
    >>> result.plot_ridge_ellipses(["AIRFLOW", "WATERTEMP"]).savefig("ellipses.svg")
    """
    fit, design, chosen = results._fit, results._fit.design, _chosen_penalties(results)
    path = _path(results, None, chosen)
    pair = _most_collinear_pair(design, path) if terms is None else _slope_names(design, terms)
    if len(pair) != 2:
        raise ValueError(f"An ellipse needs exactly 2 slopes; got {len(pair)}.")
    labels = {value: f"{name}: " for name, value in chosen.items()}
    if k is None:
        errors = path["vif"][pair[0]] ** 0.5
        steps = ((errors / errors.iloc[0] - size).abs().idxmin() for size in ELLIPSE_SIZES)
        rounded = {float(f"{step:.1g}") for step in steps}
        apart = {s for s in rounded if not any(c / 1.5 <= s <= c * 1.5 for c in labels)}
        k = sorted(apart | labels.keys())
    elif not 0 < np.size(k) <= MAX_ELLIPSES:
        raise ValueError(f"k needs from 1 to {MAX_ELLIPSES} values; got {np.size(k)}.")
    columns = [design.names.index(name) for name in pair]
    units, ellipses = standardizers(design)[columns], []
    for value in np.ravel(k).tolist():
        member = Member.run(fit, Ridge(value, **own_options(results, Ridge)))
        sampling = member.rule.named_inferences(design, fit.outcome, member.estimate)["sampling"]
        covariance = sampling().covariance()[np.ix_(columns, columns)] * np.outer(units, units)
        if not np.isfinite(covariance).all():
            raise NotApplicable("There are too few rows to estimate the sampling variance.")
        label = f"{labels.get(value, '')}k = {value:.3g}"
        ellipses.append((label, member.estimate.params[columns] * units, covariance))
    return plots_ridge.draw_ellipses(path["params"][pair] * units, ellipses, ax)


def _chosen_penalties(results: BaseResults[RegressionFit]) -> dict[str, float]:
    """The k of each ridge estimate that lies on the fit's ridge path."""
    options = own_options(results, Ridge)
    return {
        results._heading(name): float(member.estimate.tuning["k"])
        for name, member in results._members.items()
        if isinstance(member.rule, Ridge)
        and all(repr(getattr(member.rule, key)) == repr(v) for key, v in options.items())
    }


def _path(
    results: BaseResults[RegressionFit], k: ArrayLike | None, chosen: dict[str, float]
) -> pd.DataFrame:
    """By default on a grid that is fine enough to look smooth and reaches every chosen k."""
    if not results._fit.design.n_slopes:
        raise NotApplicable("The model has no slopes, so there is no ridge path to draw.")
    if k is None:
        coarse = ridge_path(results).index.to_numpy()
        marks = np.array([value for value in chosen.values() if 0 < value < np.inf])
        span = np.concatenate([coarse[coarse > 0], marks / 3, marks * 3])
        k = [*coarse[coarse == 0], *np.geomspace(span.min(), span.max(), 150)]
    return ridge_path(results, k).sort_index()


def _slope_names(design: Design, terms: Terms) -> list[str]:
    return [design.names[c] for c in find_columns(terms, design.layout) if design.slope_columns[c]]


def _most_collinear_pair(design: Design, path: pd.DataFrame) -> list[str]:
    first = design.names.index(path["vif"].iloc[0].idxmax())
    root = divide(design.root, np.linalg.norm(design.root, axis=1, keepdims=True), 0.0)
    order = [first, *np.argsort(-np.abs(root @ root[first]), kind="stable")]
    return [design.names[c] for c in dict.fromkeys(order) if design.slope_columns[c]][:2]
