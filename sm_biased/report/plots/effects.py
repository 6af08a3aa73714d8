"""The forest plot of many effects, and their distribution, drawn from a plain frame."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...utility.arrays import FloatArray, IntArray
from .style import AS_TEXT, COLOURS, add_legend, canvas, label_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_DRAWN, CURVE_POINTS = 200, 2000
# Inches for each row. A name needs the narrow one.
WIDE_ROW, NARROW_ROW = 0.2, 0.125


def draw_forest(
    ranked: pd.DataFrame, name: Callable[[Hashable], str], level: float, unit: str, ax: Axes | None
) -> Figure:
    """A row for each unit, highest first: ``estimate``, ``shrunk``, ``lower`` and ``upper``."""
    count, is_whole = len(ranked), len(ranked) <= MAX_DRAWN
    height = max(min(WIDE_ROW * count, 8.0), NARROW_ROW * count, 1.1) + 0.9 if is_whole else 5.0
    figure, (panel,) = canvas(ax, height)
    room = panel.get_window_extent().height / figure.dpi
    is_named = is_whole and (ax is None or room >= 0.7 * NARROW_ROW * count)
    rows = _evenly(count, MAX_DRAWN)
    drawn, heights = ranked.iloc[rows], rows if is_named else rows + 1
    width, size = (2.0, 5.0) if is_named else (1.0, 2.5)
    bars = panel.hlines(heights, drawn["lower"], drawn["upper"], color="0.68", linewidth=width)
    if is_whole:
        (shrunk,) = panel.plot(drawn["shrunk"], heights, "o", markersize=size)
    else:
        curve = _evenly(count, CURVE_POINTS)
        (shrunk,) = panel.plot(ranked["shrunk"].iloc[curve], curve + 1, linewidth=1.8)
    shrunk.set(color=COLOURS[0], zorder=3)
    (raw,) = panel.plot(drawn["estimate"], heights, "x", color=COLOURS[1], markersize=size)
    raw.set_markeredgewidth(width / 2 + 0.1)
    if is_named:
        label_rows(panel, [name(label) for label in ranked.index])
        panel.tick_params(axis="x", top=count > 60, labeltop=count > 60)
    else:
        sample = "" if is_whole else f" ({len(rows)} of {count:,} units drawn)"
        ticks = [tick for tick in panel.get_yticks() if 0.05 * count < tick <= count]
        panel.set_yticks([1, *ticks], [f"{tick:,.0f}" for tick in (1, *ticks)])
        panel.set(ylim=(1.02 * count + 1, -0.02 * count), ylabel=f"Rank{sample}")
    panel.set_xlabel(unit, **AS_TEXT)
    entries = [(shrunk, "Shrunk"), (bars, f"{100 * level:g}% interval"), (raw, "Estimate")]
    add_legend(panel, entries, ax is None)
    return figure


def draw_distribution(
    table: pd.DataFrame, cdf: Callable[[FloatArray], FloatArray], ax: Axes | None
) -> Figure:
    """The slope of ``cdf``, over histograms of the columns ``estimate`` and ``shrunk``."""
    figure, (panel,) = canvas(ax, 3.5)
    # A few wild estimates would squeeze everything else.
    low = min(
        table["estimate"].quantile(0.005), table["shrunk"].min(), table["lower"].quantile(0.05)
    )
    high = max(
        table["estimate"].quantile(0.995), table["shrunk"].max(), table["upper"].quantile(0.95)
    )
    edges = np.linspace(low, high, int(np.clip(2 * np.sqrt(len(table)), 10, 60)))
    raw, shrunk = (
        np.histogram(table[column], edges)[0] / (len(table) * np.diff(edges))
        for column in ("estimate", "shrunk")
    )
    filled = panel.stairs(raw, edges, fill=True, color=COLOURS[1], alpha=0.3)
    outline = panel.stairs(shrunk, edges, color=COLOURS[0], linewidth=1.2)
    points = np.linspace(low, high, 301)
    density = np.diff(cdf(points)) / np.diff(points)
    (curve,) = panel.plot((points[1:] + points[:-1]) / 2, density, color="black", linewidth=1.8)
    panel.set(xlabel="Effect", ylabel="Density")
    entries = [(curve, "True (model-based)"), (outline, "Shrunk"), (filled, "Estimate")]
    add_legend(panel, entries, ax is None)
    return figure


def _evenly(count: int, most: int) -> IntArray:
    """Up to ``most`` evenly spaced positions, with the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
