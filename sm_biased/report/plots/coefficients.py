"""The estimates side by side, over the base estimate's intervals."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...fit.base import Fit
from ...fit.member import Member
from ...least_squares.regression_design import RegressionDesign, as_regression
from ...restrictions.selecting import Terms
from ...utility.arrays import FloatArray, divide
from ...utility.checks import choose
from ..headings import heading, merge_equal
from .style import AS_TEXT, GUIDE, add_legend, canvas, chosen_rows, label_rows, marker_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

UNITS = {
    "standardized": "Standardised coefficient",
    "original": "Coefficient",
    "se": "Coefficient over its {} standard error",
}


def plot_coefficients(
    fit: Fit,
    members: Mapping[str, Member],
    terms: Terms | None,
    *,
    scale: str | None,
    alpha: float,
    ax: Axes | None,
) -> Figure:
    """Each estimator's coefficients, over the OLS confidence intervals."""
    design, ols = fit.design, members[fit.base_name].inference
    usual = "standardized" if design.base.is_least_squares and not design.focus else "original"
    scale = choose("scale", usual if scale is None else scale, UNITS)
    is_focused = terms is None and design.focus
    shown = list(design.focus) if is_focused else chosen_rows(design, terms, design.slope_columns)
    units = np.ones(len(design.names))
    if scale == "standardized":
        units = standardizers(as_regression(design, "scale='standardized'"))
        if not design.slope_columns[shown].all():
            raise ValueError("A constant has no standardised coefficient. Use scale='original'.")
    elif scale == "se":
        units = np.where(np.isnan(fit.degrees), np.nan, divide(1.0, ols.standard_errors(), np.nan))
    known = np.where(design.identified, units, np.nan)
    params = {
        heading(fit, name): m.estimate.params * (units if m.rule.resolves_singularity else known)
        for name, m in members.items()
    }
    limits = pd.DataFrame(np.column_stack(ols.interval(alpha)) * known[:, None])
    table = merge_equal(pd.DataFrame(params, list(design.names)).iloc[shown])
    base = design.base.label
    interval = f"{base} {100 * (1 - alpha):g}% interval"
    return _draw_coefficients(table, limits.iloc[shown], interval, UNITS[scale].format(base), ax)


def standardizers(design: RegressionDesign) -> FloatArray:
    """sd(x) / sd(y) for each column, which standardises its coefficient."""
    response = (design.moments.spread if design.has_constant else design.moments.size)[-1]
    return design.scales / (response or 1.0)


def _draw_coefficients(
    params: pd.DataFrame, limits: pd.DataFrame, interval: str, unit: str, ax: Axes | None
) -> Figure:
    """A row for each term. OLS, the first column of ``params``, is drawn within its ``limits``."""
    count, others = len(params), params.shape[1] - 1
    pitch = (0.16 + 0.07 * others) * (1 if count <= 15 else 0.6)
    figure, (panel,) = canvas(ax, max(0.8 + pitch * count, 1.5 + 0.2 * others))
    rows, (lower, upper) = np.arange(count), limits.to_numpy().T
    panel.axvline(0, **GUIDE)
    bars = panel.barh(rows, upper - lower, 0.8, lower, color="0.88", zorder=0)
    panel.vlines(params.iloc[:, 0], rows - 0.4, rows + 0.4, color="black", linewidth=1.3)
    (tick,) = panel.plot([], [], "k|", markersize=10, markeredgewidth=1.3)
    entries = [(tick, params.columns[0]), (bars[0], interval)]
    for index, (name, values) in enumerate(params.iloc[:, 1:].items()):
        places = rows + 0.7 * ((index + 0.5) / others - 0.5)
        (points,) = panel.plot(values, places, **marker_style(index, 5 if count <= 15 else 3.5))
        entries.append((points, name))
    panel.use_sticky_edges = False
    panel.locator_params(axis="x", nbins=3)  # Long names and the legend leave little room.
    label_rows(panel, params.index)
    panel.set_xlabel(unit, **AS_TEXT)
    add_legend(panel, entries, ax is None)
    return figure
