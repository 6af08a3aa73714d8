"""Each estimator's risk against the noncentrality of the restriction."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...analysis.risk_setting import RiskSetting
from ...core.noncentral import Noncentrality
from ...fit.base import Fit
from ...utility.arrays import FloatArray
from ..headings import equal_groups, heading
from .style import AS_TEXT, GUIDE, add_legend, brief, canvas, line_style

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_risk(
    fit: Fit,
    setting: RiskSetting,
    curves: pd.DataFrame,
    band: pd.DataFrame | None,
    alpha: float | None,
    ax: Axes | None,
) -> Figure:
    """The tables of `risk_curve` and `risk_band`, with the estimated noncentrality marked."""
    groups = equal_groups({name: curves[name].to_numpy() for name in curves})
    names = {}
    for first, others in groups.items():
        method = " (simulated)" if curves.attrs["method"][first] == "simulated" else ""
        names[first] = " = ".join(heading(fit, name) for name in (first, *others)) + method
    loss = curves.attrs["loss"]
    if not (setting.experiment.is_classical and fit.design.base.is_least_squares):
        loss += ", large samples"

    figure, (panel,) = canvas(ax, 3.6)
    curves = curves[list(groups)]
    points = curves.index.to_numpy()
    entries: list[tuple[Artist, str]] = [(panel.axhline(1, **GUIDE), names[curves.columns[0]])]
    for index, (name, risks) in enumerate(curves.iloc[:, 1:].items()):
        style = line_style(index)
        entries.append((panel.plot(points, risks, linewidth=1.7, **style)[0], names[name]))
        if band is not None:
            best, worst = (band[side][name] for side in ("best", "worst"))
            panel.fill_between(points, best, worst, color=style["color"], alpha=0.2, linewidth=0)
    if band is not None:
        entries.append((panel.fill([], [], color="0.8")[0], "Best to worst direction"))
    if alpha is not None:
        entries += _mark_estimate(panel, points, setting.evidence, alpha)
    if points.max() > 100:  # The curves do most of their turning near zero.
        linear = 10 ** np.ceil(np.log10(max(points[points > 0].min(), 1)))
        panel.set_xscale("symlog", linthresh=linear, linscale=0.7)
    if np.ptp(points):
        panel.set_xlim(points.min(), points.max())
    panel.set_ylim(0, 1.08 * _ceiling(curves if band is None else band["worst"]))
    panel.set_xlabel(r"Noncentrality $\lambda$")
    panel.set_ylabel(f"Risk relative to {fit.design.base.label}\n({loss})", **AS_TEXT)
    add_legend(panel, entries, ax is None)
    return figure


def _mark_estimate(
    panel: Axes, points: FloatArray, evidence: Noncentrality, alpha: float
) -> list[tuple[Artist, str]]:
    value, (low, high) = evidence.estimate, evidence.interval(alpha)
    span = panel.axvspan(low, high, facecolor="0.93", edgecolor="0.8", linewidth=0.5, zorder=0)
    entries: list[tuple[Artist, str]] = [
        (span, f"{100 * (1 - alpha):g}% interval for \N{GREEK SMALL LETTER LAMDA}")
    ]
    if np.isfinite(value):
        mark = panel.axvline(value, color="0.35", linewidth=1, marker="v", markevery=[1])
        mark.set_clip_on(not points.min() <= value <= points.max())
        entries.insert(0, (mark, f"Estimated \N{GREEK SMALL LETTER LAMDA} = {brief(value)}"))
    return entries


def _ceiling(curves: pd.DataFrame) -> float:
    """Show every peak, but let a curve that keeps rising leave the plot."""
    highest, ends = curves.max(), curves.iloc[curves.index.argmax()]
    rising = np.minimum(highest, np.maximum(1.5, 1.5 * curves.min()))
    return float(highest.where(highest > ends, rising).max())
