"""Coefficients, risk curves and variance proportions, drawn from plain frames."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...utility.arrays import FloatArray
from .style import (
    AS_TEXT,
    GUIDE,
    add_legend,
    canvas,
    label_rows,
    line_style,
    marker_style,
    shorten,
)

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def draw_coefficients(
    params: pd.DataFrame, limits: pd.DataFrame, level: float, unit: str, ax: Axes | None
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
    entries = [
        (tick, params.columns[0]),
        (bars[0], f"{params.columns[0]} {100 * level:g}% interval"),
    ]
    for index, (name, values) in enumerate(params.iloc[:, 1:].items()):
        places = rows + 0.7 * ((index + 0.5) / others - 0.5)
        (points,) = panel.plot(values, places, **marker_style(index, 5 if count <= 15 else 3.5))
        entries.append((points, name))
    panel.use_sticky_edges = False
    label_rows(panel, params.index)
    panel.set_xlabel(unit, **AS_TEXT)
    add_legend(panel, entries, ax is None)
    return figure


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


def draw_risk(
    curves: pd.DataFrame,
    band: pd.DataFrame | None,
    estimate: tuple[float, float, float, float] | None,
    unit: str,
    ax: Axes | None,
) -> Figure:
    """Risk against noncentrality, with OLS first.

    ``estimate`` is the estimated noncentrality, its confidence limits and their level.
    """
    figure, (panel,) = canvas(ax, 3.6)
    points = curves.index.to_numpy()
    entries: list[tuple[Artist, str]] = [(panel.axhline(1, **GUIDE), curves.columns[0])]
    for index, (name, risks) in enumerate(curves.iloc[:, 1:].items()):
        style = line_style(index)
        entries.append((panel.plot(points, risks, linewidth=1.7, **style)[0], name))
        if band is not None:
            best, worst = (band[side].iloc[:, index + 1] for side in ("best", "worst"))
            panel.fill_between(points, best, worst, color=style["color"], alpha=0.2, linewidth=0)
    if band is not None:
        entries.append((panel.fill([], [], color="0.8")[0], "Best to worst direction"))
    if estimate is not None:
        entries += _mark_estimate(panel, points, *estimate)
    if points.max() > 100:  # The curves do most of their turning near zero.
        linear = 10 ** np.ceil(np.log10(max(points[points > 0].min(), 1)))
        panel.set_xscale("symlog", linthresh=linear, linscale=0.7)
    if np.ptp(points):
        panel.set_xlim(points.min(), points.max())
    panel.set_ylim(0, 1.08 * _ceiling(curves if band is None else band["worst"]))
    panel.set(
        xlabel=r"Noncentrality $\lambda$", ylabel=f"Risk relative to {curves.columns[0]}\n({unit})"
    )
    add_legend(panel, entries, ax is None)
    return figure


def _mark_estimate(
    panel: Axes, points: FloatArray, value: float, low: float, high: float, level: float
) -> list[tuple[Artist, str]]:
    span = panel.axvspan(low, high, facecolor="0.93", edgecolor="0.8", linewidth=0.5, zorder=0)
    entries: list[tuple[Artist, str]] = [
        (span, f"{100 * level:g}% interval for \N{GREEK SMALL LETTER LAMDA}")
    ]
    if np.isfinite(value):
        mark = panel.axvline(value, color="0.35", linewidth=1, marker="v", markevery=[1])
        mark.set_clip_on(not points.min() <= value <= points.max())
        entries.insert(0, (mark, f"Estimated \N{GREEK SMALL LETTER LAMDA} = {_brief(value)}"))
    return entries


def _ceiling(curves: pd.DataFrame) -> float:
    """Show every peak, but let a curve that keeps rising leave the plot."""
    highest, ends = curves.max(), curves.iloc[curves.index.argmax()]
    rising = np.minimum(highest, np.maximum(1.5, 1.5 * curves.min()))
    return float(highest.where(highest > ends, rising).max())


def draw_proportions(
    proportions: pd.DataFrame, index_limit: float, share_limit: float, ax: Axes | None
) -> Figure:
    """Belsley's table, shaded: a row for each variable and a column for each condition index."""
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
            color="white" if share > share_limit + 0.1 else "black",
            fontweight="bold" if share > share_limit else "normal",
            fontsize="small" if len(shares) <= 15 else "x-small",
            horizontalalignment="center",
            verticalalignment="center_baseline",
        )
    panel.set_xticks(range(len(indexes)), map(_brief, indexes), fontsize="small")
    label = "Condition index"
    if (flagged := indexes > index_limit).any():
        panel.axvline(flagged.argmax() - 0.5, color="black", linewidth=1.5, clip_on=False)
        label += f" (above {index_limit:g} to the right of the line)"
    label_rows(panel, proportions.columns)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    panel.set(xlabel=label, ylabel="Share of variance")
    return figure


def _brief(value: float) -> str:
    if np.isinf(value):
        return "\N{INFINITY}"
    return f"{value:.1f}" if value < 100 else f"{value:,.0f}" if value < 1e6 else f"{value:.1e}"
