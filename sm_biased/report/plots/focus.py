"""Plots for the coefficients that matter: their risk against the bias, and their path in time."""

from __future__ import annotations

import itertools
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
from ...utility.arrays import FloatArray, IntArray
from ...utility.checks import import_extra
from ...utility.layout import Term
from ..headings import heading, merge_equal
from .bias import draw_risk_by_bias
from .style import AS_TEXT, GUIDE, add_legend, canvas, marker_style, shorten

if TYPE_CHECKING:
    from matplotlib.artist import Artist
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
    mark = observed if observed < 8 else None
    return draw_risk_by_bias(merge_equal(curves), None, mark, ceiling, ax)


def plot_event_study(
    fit: Fit,
    members: Mapping[str, Member],
    terms: Terms | None,
    *,
    reference: object,
    alpha: float,
    ax: Axes | None,
) -> Figure:
    """Leads and lags from left to right, over OLS's intervals. A lone estimator gets its own."""
    design = fit.design
    columns = list(design.focus if terms is None else find_columns(terms, design.layout))
    if not columns:
        raise ValueError("Name the leads and lags to draw: terms='C(event_time)', or a list.")
    if not design.identified[columns].any():
        raise ValueError(
            "None of these coefficients is identified, so there is nothing to draw. One period "
            "must be the reference: write treated + treated:C(year), and not the second term alone."
        )
    labels, base, name = _periods(design, columns)
    known = np.where(design.identified, 1.0, np.nan)[columns]
    figures = {}
    for key, member in members.items():
        estimate = member.estimate.params
        has_interval = key == fit.base_name or len(members) == 2
        limits = member.inference.interval(alpha) if has_interval else ()
        for part, values in zip(("estimate", "lower", "upper"), (estimate, *limits)):
            figures[part, heading(fit, key)] = values[columns] * known
    table = pd.DataFrame(figures, labels)
    reference = base if reference is None else _plain(str(reference))
    if reference in labels:
        raise ValueError(f"The reference period has no coefficient, and {reference} has one.")
    if reference is not None:
        table.loc[reference] = 0.0
    numbers = pd.to_numeric(table.index, errors="coerce")
    order = table.index[numbers.argsort()] if not numbers.hasnans else table.index
    if numbers.hasnans and (term := _term_of(design, columns)) and term.levels:
        order = [level for level in map(_plain, term.levels) if level in table.index]
    figure, (panel,) = canvas(ax, 3.4)
    places = np.sort(numbers) if np.isfinite(numbers).all() else np.arange(len(order), dtype=float)
    entries = _draw(panel, places, table.loc[order], 1 - alpha, reference)
    panel.set_xlabel(shorten(name), **AS_TEXT)
    panel.set_ylabel(shorten(design.layout.endog_name), **AS_TEXT)
    legend = add_legend(panel, entries, ax is None)
    # The layout is made only when the figure is drawn, so leave room for what it will take.
    width = figure.bbox.width - figure.dpi - legend.get_window_extent().width
    inches = (width if ax is None else 0.8 * panel.bbox.width) / figure.dpi
    _label_periods(panel, places, list(map(shorten, order)), inches)
    return figure


def _draw(
    panel: Axes, places: FloatArray, table: pd.DataFrame, level: float, reference: str | None
) -> list[tuple[Artist, str]]:
    """Draw the estimates, and give the legend's entries. ``reference`` is zero by construction."""
    params, lower, upper = merge_equal(table["estimate"]), table["lower"], table["upper"]
    step, (base, *others) = _step(places), params.columns
    panel.axhline(0, **GUIDE)
    panel.use_sticky_edges = False  # Or the lowest interval would touch the axis.
    heights = (upper - lower).iloc[:, 0]
    bars = panel.bar(places, heights, 0.7 * step, lower.iloc[:, 0], color="0.88", zorder=0)
    panel.hlines(params[base], places - 0.35 * step, places + 0.35 * step, color="black")
    (tick,) = panel.plot([], [], "k_", markersize=10, markeredgewidth=1.3)
    entries: list[tuple[Artist, str]] = [(tick, base)]
    entries.append((bars[0], f"{lower.columns[0]} {100 * level:g}% interval"))
    is_shown = params.index != reference
    for index, name in enumerate(others):
        shifted = (places + 0.6 * step * ((index + 0.5) / len(others) - 0.5))[is_shown]
        style = marker_style(index, 4)
        entries.append((panel.plot(shifted, params[name][is_shown], **style)[0], name))
        if name in lower:
            ends = lower[name][is_shown], upper[name][is_shown]
            whiskers = panel.vlines(shifted, *ends, color=style["color"], linewidth=1.2)
            entries.append((whiskers, f"{name} {100 * level:g}% interval"))
    if reference is not None:
        entries.append((panel.plot(places[~is_shown], [0], "kx", markersize=7)[0], "Reference"))
    return entries


def _step(places: FloatArray) -> float:
    return float(np.diff(places).min()) if len(places) > 1 else 1.0


def _label_periods(panel: Axes, places: FloatArray, labels: list[str], inches: float) -> None:
    """Label as many periods as an axis so wide has room for. Crowded words are turned upright."""
    font = panel.xaxis.get_major_ticks(1)[0].label1.get_fontproperties()
    measure = import_extra("matplotlib.textpath", "plot").text_to_path.get_text_width_height_descent
    widths = np.array([measure(label, font, ismath=False)[0] for label in labels])
    size, points = font.get_size_in_points(), places * 72 * inches / np.ptp(panel.get_xlim())

    def fit(kept: IntArray) -> bool:
        needed = (widths[kept][1:] + widths[kept][:-1] + size) / 2
        return bool(np.all(np.diff(points[kept]) >= needed))

    kept, rotation = np.arange(len(labels)), 0
    if not fit(kept) and pd.to_numeric(pd.Index(labels), errors="coerce").hasnans:
        widths[:], rotation = 0.8 * size, 90
    periods = np.floor(places / _step(places) + 1e-9)
    strides = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    while not fit(kept):
        kept = np.flatnonzero(periods % next(strides) == 0)
    panel.set_xticks(places[kept], [labels[n] for n in kept], rotation=rotation, **AS_TEXT)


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
