"""The ridge trace and its covariance ellipses, drawn from plain frames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...utility.arrays import FloatArray
from .style import AS_TEXT, GUIDE, add_legend, canvas, line_style, shorten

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


def draw_trace(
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


def draw_ellipses(
    path: pd.DataFrame,
    ellipses: Sequence[tuple[str, FloatArray, FloatArray]],
    ax: Axes | None,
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
