"""Coefficients, risk curves and variance proportions, drawn from plain frames."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .style import AS_TEXT, GUIDE, add_legend, canvas, marker_style, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def draw_sequence(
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
