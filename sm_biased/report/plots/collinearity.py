"""Belsley's table of variance proportions, shaded."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...diagnostics import INDEX_LIMIT, PROPORTION_LIMIT, diagnose
from ...fit.regression import RegressionFit
from ...restrictions.selecting import Terms
from ...utility.checks import check_count
from .style import MAX_ROWS, brief, canvas, chosen_rows, label_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Characters that fit side by side along the axis, even beside long names.
TICK_ROOM = 40


def plot_collinearity(
    fit: RegressionFit, terms: Terms | None, *, largest: int, ax: Axes | None
) -> Figure:
    """A row for each variable and a column for each condition index, shaded by their share."""
    design, largest = fit.design, check_count("largest", largest, 1, MAX_ROWS)
    shown = chosen_rows(design, terms, np.ones(len(design.names), dtype=bool))
    proportions = diagnose(design).proportions.iloc[-largest:, shown]
    shares, indexes = proportions.to_numpy().T, proportions.index.to_numpy()
    figure, (panel,) = canvas(ax, 1.1 + len(shares) * (0.32 if len(shares) <= 15 else 0.19))
    edges = (np.arange(count + 1) - 0.5 for count in shares.shape[::-1])
    panel.pcolormesh(*edges, shares, cmap="Greys", vmin=-0.08, vmax=1.15, edgecolor="white")
    for row, column in np.argwhere(shares >= (0.005 if len(shares) <= 15 else 0.095)):
        share = shares[row, column]
        panel.text(
            column,
            row,
            f"{share:.2f}".removeprefix("0"),
            color="white" if share > PROPORTION_LIMIT + 0.1 else "black",
            fontweight="bold" if share > PROPORTION_LIMIT else "normal",
            fontsize="small" if len(shares) <= 15 else "x-small",
            horizontalalignment="center",
            verticalalignment="center_baseline",
        )
    ticks = [brief(index) for index in indexes]
    is_crowded = len(ticks) * max(map(len, ticks)) > TICK_ROOM
    panel.set_xticks(range(len(ticks)), ticks, fontsize="small", rotation=90 if is_crowded else 0)
    label = "Condition index"
    if (flagged := indexes > INDEX_LIMIT).any():
        panel.axvline(flagged.argmax() - 0.5, color="black", linewidth=1.5, clip_on=False)
        label += f" (above {INDEX_LIMIT:g} to the right of the line)"
    label_rows(panel, proportions.columns)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.set(xlabel=label, ylabel="Share of variance")
    return figure
