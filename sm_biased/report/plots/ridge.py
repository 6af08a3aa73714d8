"""The ridge trace, and covariance ellipses along it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...analysis.ridge_paths import path_options, ridge_path
from ...core.design import Design
from ...fit.member import Member
from ...fit.regression import RegressionFit
from ...restrictions.selecting import Terms, find_columns
from ...rules import Ridge
from ...utility.arrays import FloatArray, divide
from ...utility.checks import NotApplicable, choose
from ..headings import heading
from .coefficients import standardizers
from .style import AS_TEXT, DASHES, GUIDE, add_legend, canvas, line_style, shorten

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANELS = {
    "coefficients": "Standardised\ncoefficient",
    "vif": "Variance\ninflation factor",
    "criteria": "Criterion over\nits minimum",
}
VIF_LIMIT = 10
MAX_ELLIPSES = 12
CRITERIA = {"gcv": "GCV", "loo": "Leave-one-out"}
# Ellipses are drawn where the first coefficient keeps these shares of its standard error.
ELLIPSE_SIZES = (1.0, 0.7, 0.45, 0.25, 0.1)


def plot_ridge_trace(
    fit: RegressionFit,
    members: Mapping[str, Member],
    k: ArrayLike | None,
    *,
    terms: Terms | None,
    panels: Terms | None,
    ax: Axes | Sequence[Axes] | None,
) -> Figure:
    """Standardised coefficients, VIFs and criteria against k, with the chosen k marked."""
    design, chosen = fit.design, _chosen_penalties(fit, members)
    if panels is None:
        panels = list(PANELS)[: None if ax is None else np.asarray(ax).size]
    panels = [panels] if isinstance(panels, str) else panels
    panels = [choose("panels", name, PANELS) for name in panels]
    if not panels:
        raise ValueError("panels must name at least one panel; got none.")
    path = _path(fit, members, k, chosen)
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
    return _draw_trace({name: frames[name] for name in panels}, named, chosen, ax)


def _draw_trace(
    panels: Mapping[str, pd.DataFrame],
    named: Sequence[str],
    chosen: Mapping[str, float],
    ax: Axes | Sequence[Axes] | None,
) -> Figure:
    """Some of `PANELS` against k. Terms not ``named`` are grey; each chosen k is marked."""
    heights = [3.0 if name == "coefficients" else 1.6 for name in panels]
    figure, axes = canvas(ax, 0.6 + sum(heights), len(panels), height_ratios=heights)
    terms_are_keyed = False
    for panel, (name, frame) in zip(axes, panels.items()):
        entries: list[tuple[Artist, str]] = []
        if name == "criteria":
            entries = _criteria(panel, frame)
        else:
            lines = _terms(panel, frame, named)
            entries, terms_are_keyed = [] if terms_are_keyed else lines, True
            panel.axhline(VIF_LIMIT if name == "vif" else 0, **GUIDE)
        if name == "vif":  # Every factor tends to zero, which is of no interest.
            panel.set(yscale="log", ylim=(0.1, 2 * max(frame.max().max(), VIF_LIMIT)))
        for index, (label, k) in enumerate(chosen.items()):
            style = {"color": "0.2", "linewidth": 0.9, "linestyle": line_style(index)["linestyle"]}
            if panel is axes[0]:
                style |= {"marker": "v", "markevery": [1], "markersize": 5}
            is_shown = frame.index.min() <= k <= frame.index.max()
            mark = panel.axvline(k, clip_on=False, **style) if is_shown else panel.plot([], " ")[0]
            if panel is axes[0]:
                entries.append((mark, f"{label}: k = {k:.3g}"))
        panel.set(xscale="log", xlim=(frame.index.min(), frame.index.max()), ylabel=PANELS[name])
        if entries:
            add_legend(panel, entries, ax is None)
    for panel in axes[-1:] if ax is None else axes:
        panel.set_xlabel("Ridge penalty $k$")
    if ax is None:
        figure.align_ylabels()
    return figure


def _terms(panel: Axes, frame: pd.DataFrame, named: Sequence[str]) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = [
        (panel.plot(frame[name], linewidth=1.3, zorder=3, **line_style(index))[0], name)
        for index, name in enumerate(named)
    ]
    if len(rest := frame.columns.drop(named)):
        lines = panel.plot(frame.index, frame[rest].to_numpy(), color="0.78", linewidth=0.6)
        entries.append((lines[0], f"{len(rest)} more"))
    return entries


def _criteria(panel: Axes, frame: pd.DataFrame) -> list[tuple[Artist, str]]:
    """Close up on the minima, since the criteria grow many times over for a large k."""
    ratios = frame / frame.min()
    entries: list[tuple[Artist, str]] = []
    for index, (name, values) in enumerate(ratios.items()):
        least = [int(values.to_numpy().argmin())]
        style = {"marker": "os"[index], "markevery": least, "markersize": 4, **line_style(index)}
        entries.append((panel.plot(values, **style)[0], name))
    if entries:
        room = np.clip(2 * (ratios.iloc[0].max() - 1), 0.02, 2)
        panel.set_ylim(1 - 0.08 * room, 1 + room)
    return entries


def plot_ridge_ellipses(
    fit: RegressionFit,
    members: Mapping[str, Member],
    terms: Terms | None,
    k: ArrayLike | None,
    *,
    ax: Axes | None,
) -> Figure:
    """How two standardised coefficients move, and vary less, as k grows (Friendly, 2013)."""
    design, chosen = fit.design, _chosen_penalties(fit, members)
    path = _path(fit, members, None, chosen)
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
        member = Member.run(fit, Ridge(value, **path_options(members, Ridge)))
        sampling = member.rule.named_inferences(design, fit.outcome, member.estimate)["sampling"]
        covariance = sampling().covariance()[np.ix_(columns, columns)] * np.outer(units, units)
        if not np.isfinite(covariance).all():
            raise NotApplicable("There are too few rows to estimate the sampling variance.")
        label = f"{labels.get(value, '')}k = {value:.3g}"
        ellipses.append((label, member.estimate.params[columns] * units, covariance))
    return _draw_ellipses(path["params"][pair] * units, ellipses, ax)


def _draw_ellipses(
    path: pd.DataFrame, ellipses: Sequence[tuple[str, FloatArray, FloatArray]], ax: Axes | None
) -> Figure:
    """The ``path`` of two coefficients, and ellipses along it: a label, centre and covariance."""
    figure, (panel,) = canvas(ax, 4.2)
    angles = np.linspace(0, 2 * np.pi, 200)
    circle, entries = np.array([np.cos(angles), np.sin(angles)]), []
    for index, (label, centre, covariance) in enumerate(ellipses):
        variances, axes = np.linalg.eigh(covariance)
        outline = centre[:, None] + (axes * np.sqrt(np.maximum(variances, 0))) @ circle
        style = line_style(index)
        style.update(marker="os^DvP"[index % 6], markersize=4.5)
        (line,) = panel.plot(*outline, linewidth=1.3, markevery=[], **style)
        panel.plot(*centre, zorder=3, **style)
        entries.append((line, label))
    panel.set(xlim=panel.get_xlim(), ylim=panel.get_ylim())  # The path's far end may be cut off.
    entries.append((panel.plot(*path.to_numpy().T, **GUIDE)[0], "Ridge path"))
    panel.set_xlabel(f"{shorten(path.columns[0])} (standardised)", **AS_TEXT)
    panel.set_ylabel(f"{shorten(path.columns[1])} (standardised)", **AS_TEXT)
    legend = add_legend(panel, entries, ax is None)
    legend.set_title("One sampling std err")
    legend.get_title().set_fontsize("small")
    return figure


def _chosen_penalties(fit: RegressionFit, members: Mapping[str, Member]) -> dict[str, float]:
    """The k of each ridge estimate that lies on the fit's ridge path."""
    options = path_options(members, Ridge)
    return {
        heading(fit, name): float(member.estimate.tuning["k"])
        for name, member in members.items()
        if isinstance(member.rule, Ridge)
        and all(repr(getattr(member.rule, key)) == repr(v) for key, v in options.items())
    }


def _path(
    fit: RegressionFit, members: Mapping[str, Member], k: ArrayLike | None, chosen: dict[str, float]
) -> pd.DataFrame:
    """The ridge path; by default on a grid that looks smooth and reaches every chosen k."""
    if not fit.design.n_slopes:
        raise NotApplicable("The model has no slopes, so there is no ridge path to draw.")
    rule = Ridge(0.0, **path_options(members, Ridge))
    if k is None:
        coarse = ridge_path(fit.design, fit.outcome, rule, None, None).index.to_numpy()
        marks = np.array([value for value in chosen.values() if 0 < value < np.inf])
        span = np.concatenate([coarse[coarse > 0], marks / 3, marks * 3])
        k = [*coarse[coarse == 0], *np.geomspace(span.min(), span.max(), 150)]
    return ridge_path(fit.design, fit.outcome, rule, k, None).sort_index()


def _slope_names(design: Design, terms: Terms) -> list[str]:
    return [design.names[c] for c in find_columns(terms, design.layout) if design.slope_columns[c]]


def _most_collinear_pair(design: Design, path: pd.DataFrame) -> list[str]:
    first = design.names.index(path["vif"].iloc[0].idxmax())
    root = divide(design.root, np.linalg.norm(design.root, axis=1, keepdims=True), 0.0)
    order = [first, *np.argsort(-np.abs(root @ root[first]), kind="stable")]
    return [design.names[c] for c in dict.fromkeys(order) if design.slope_columns[c]][:2]
