"""The caterpillar plot of many effects, drawn from a plain frame."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...utility.arrays import IntArray
from .style import AS_TEXT, COLOURS, add_legend, canvas, label_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# More names than this would overlap, and more intervals would merge into a block.
MAX_NAMED, MAX_DRAWN = 40, 150
CURVE_POINTS = 2000


def draw_caterpillar(
    ranked: pd.DataFrame, name: Callable[[Hashable], str], level: float, unit: str, ax: Axes | None
) -> Figure:
    """A row for each unit, highest first: ``estimate``, ``shrunk``, ``lower`` and ``upper``."""
    count, is_named = len(ranked), len(ranked) <= MAX_NAMED
    figure, (panel,) = canvas(ax, max(0.9 + 0.2 * count, 2.0) if is_named else 5.0)
    rows = _evenly(count, MAX_DRAWN)
    drawn, heights = ranked.iloc[rows], rows + (not is_named)
    width, size = (2.0, 5.0) if is_named else (1.0, 2.5)
    bars = panel.hlines(heights, drawn["lower"], drawn["upper"], color="0.68", linewidth=width)
    if count <= MAX_DRAWN:
        (shrunk,) = panel.plot(drawn["shrunk"], heights, "o", markersize=size)
    else:
        curve = _evenly(count, CURVE_POINTS)
        (shrunk,) = panel.plot(ranked["shrunk"].iloc[curve], curve + 1, linewidth=1.8)
    shrunk.set(color=COLOURS[0], zorder=3)
    if not is_named:  # Among many, a few wild estimates would squeeze everything else.
        low, high = panel.get_xlim()
        lowest, highest = drawn["estimate"].quantile([0.05, 0.95])
        panel.set_xlim(min(low, lowest), max(high, highest))
    (raw,) = panel.plot(drawn["estimate"], heights, "x", color=COLOURS[1], markersize=size)
    raw.set_markeredgewidth(width / 2 + 0.1)
    if is_named:
        label_rows(panel, [name(label) for label in ranked.index])
    else:
        sample = f" ({len(rows)} of {count:,} units drawn)" if count > MAX_DRAWN else ""
        ticks = [tick for tick in panel.get_yticks() if 0.05 * count < tick <= count]
        panel.set_yticks([1, *ticks], [f"{tick:,.0f}" for tick in (1, *ticks)])
        panel.set(ylim=(1.02 * count + 1, -0.02 * count), ylabel=f"Rank{sample}")
    panel.set_xlabel(unit, **AS_TEXT)
    entries = [(shrunk, "Shrunk"), (bars, f"{100 * level:g}% interval"), (raw, "Estimate")]
    add_legend(panel, entries, ax is None)
    return figure


def _evenly(count: int, most: int) -> IntArray:
    """Up to ``most`` evenly spaced positions, with the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
