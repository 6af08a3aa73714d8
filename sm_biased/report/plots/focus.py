"""Plots for the coefficients that matter: their risk against the bias, and their path in time."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...analysis.risk_tables import risk_by_bias
from ...core.design import Design
from ...fit.base import Fit
from ...fit.member import Member
from ...restrictions.selecting import Terms, find_columns
from ...restrictions.vocabulary import column_levels
from ...utility.layout import Term
from ..headings import heading
from .bias import draw_risk_by_bias
from .style import AS_TEXT, GUIDE, add_legend, canvas, marker_style, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_risk_by_bias(
    fit: Fit, members: Mapping[str, Member], term: str | None, *, ax: Axes | None
) -> Figure:
    """Draw `risk_by_bias` for a coefficient, by default the focus."""
    curves = risk_by_bias(fit, members, term)
    # Curves that keep rising may leave the plot, so they do not set its height.
    peaks = curves.max()[curves.iloc[-1] < curves.iloc[-2] + 0.05]
    observed, ceiling = curves.attrs["observed"], min(max(peaks.max(), 1.5), 4)
    curves.columns = [heading(fit, name) for name in curves]
    return draw_risk_by_bias(curves, None, observed if observed < 8 else None, ceiling, ax)


def plot_event_study(
    fit: Fit,
    members: Mapping[str, Member],
    terms: Terms | None,
    *,
    reference: object,
    alpha: float,
    ax: Axes | None,
) -> Figure:
    """Leads and lags from left to right, each estimator's over the OLS confidence intervals."""
    design = fit.design
    columns = list(design.focus if terms is None else find_columns(terms, design.layout))
    if not columns:
        raise ValueError("Name the leads and lags to draw: terms='C(event_time)', or a list.")
    labels, base, name = _periods(design, columns)
    known = np.where(design.identified, 1.0, np.nan)[columns]
    params = {heading(fit, n): m.estimate.params[columns] * known for n, m in members.items()}
    limits = (
        np.column_stack(members[fit.base_name].inference.interval(alpha))[columns] * known[:, None]
    )
    table, bounds = pd.DataFrame(params, labels), pd.DataFrame(limits, labels)
    reference = base if reference is None else _plain(str(reference))
    if reference in labels:
        raise ValueError(f"The reference period has no coefficient, and {reference} has one.")
    if reference is not None:
        table.loc[reference], bounds.loc[reference] = 0.0, 0.0
    numbers = pd.to_numeric(table.index, errors="coerce")
    order = table.index[numbers.argsort()] if not numbers.hasnans else table.index
    if numbers.hasnans and (term := _term_of(design, columns)) and term.levels:
        order = [level for level in map(_plain, term.levels) if level in table.index]
    names = name, design.layout.endog_name
    return _draw(table.loc[order], bounds.loc[order], 1 - alpha, reference, names, ax)


def _draw(
    params: pd.DataFrame,
    limits: pd.DataFrame,
    level: float,
    reference: str | None,
    names: tuple[str, str],
    ax: Axes | None,
) -> Figure:
    """Coefficients from left to right. The first column of ``params`` is drawn with its ``limits``.

    ``reference`` is the row that is zero by construction, and ``names`` label the two axes.
    """
    figure, (panel,) = canvas(ax, 3.4)
    numbers = pd.to_numeric(params.index, errors="coerce").to_numpy(dtype=float)
    places = numbers if np.isfinite(numbers).all() else np.arange(len(params), dtype=float)
    step, others = (
        np.diff(places).min(initial=np.inf) if len(places) > 1 else 1.0,
        params.shape[1] - 1,
    )
    lower, upper = limits.to_numpy().T
    panel.axhline(0, **GUIDE)
    panel.use_sticky_edges = False  # Or the lowest interval would touch the axis.
    bars = panel.bar(places, upper - lower, 0.7 * step, lower, color="0.88", zorder=0)
    panel.hlines(params.iloc[:, 0], places - 0.35 * step, places + 0.35 * step, color="black")
    (tick,) = panel.plot([], [], "k_", markersize=10, markeredgewidth=1.3)
    entries = [
        (tick, params.columns[0]),
        (bars[0], f"{params.columns[0]} {100 * level:g}% interval"),
    ]
    is_shown = params.index != reference
    for index, (name, values) in enumerate(params.iloc[:, 1:].items()):
        shifted = places + 0.6 * step * ((index + 0.5) / others - 0.5)
        (points,) = panel.plot(shifted[is_shown], values[is_shown], **marker_style(index, 4))
        entries.append((points, name))
    if reference is not None:
        (mark,) = panel.plot(places[~is_shown], [0], "kx", markersize=7)
        entries.append((mark, "Reference"))
    every = len(params) // 20 + 1
    is_crowded = sum(map(len, params.index[::every])) > 50
    text = dict(AS_TEXT, rotation=45, ha="right") if is_crowded else AS_TEXT
    panel.set_xticks(places[::every], map(shorten, params.index[::every]), **text)
    panel.set_xlabel(shorten(names[0]), **AS_TEXT)
    panel.set_ylabel(shorten(names[1]), **AS_TEXT)
    add_legend(panel, entries, ax is None)
    return figure


def _term_of(design: Design, columns: list[int]) -> Term | None:
    return next((term for term in design.layout.terms if set(columns) <= set(term.columns)), None)


def _periods(design: Design, columns: list[int]) -> tuple[list[str], str | None, str]:
    """Plain labels for some columns, the base level if they are a factor's, and the axis's name."""
    term = _term_of(design, columns)
    if term and (levels := column_levels(term, design.layout)):
        kin = (
            other.levels for other in design.layout.terms if other.factors[:1] == term.categorical
        )
        base = [level for level in term.levels or next(kin, ()) if level not in levels]
        labels = [_plain(levels[column - term.columns[0]]) for column in columns]
        if not base and all(re.fullmatch(r"-?\d+", label) for label in labels):
            numbers = set(map(int, labels))  # Names alone show the base level only as a hole.
            base = [str(n + 1) for n in numbers if n + 1 not in numbers and n + 2 in numbers]
            base = base if len(columns) == len(term.columns) and not term.levels else []
        name = re.sub(r"^C\((\w+).*", r"\1", term.categorical[-1])
        return labels, _plain(base[0]) if len(base) == 1 else None, name
    names = [design.names[column] for column in columns]
    # Lags named x, x_1, x_2 or x.shift(1), x.shift(2) are labelled by their numbers alone.
    parts = [re.fullmatch(r"(.*?)(-?\d+)\)?", name) for name in names]
    stems = {part[1] for part in parts if part}
    if len(stems) == 1 and sum(part is None for part in parts) <= 1:
        labels = [part[2] if part else "0" for part in parts]
        if len(set(labels)) == len(labels):
            return labels, None, re.sub(r"\.shift\($|[\W_]+$", "", stems.pop())
    return names, None, ""


def _plain(level: str) -> str:
    return re.sub(r"^(-?\d+)\.0$", r"\1", level)
