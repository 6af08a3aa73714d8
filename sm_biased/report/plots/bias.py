"""The risk of estimators of one coefficient against the bias, drawn from a plain frame."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from .style import AS_TEXT, GUIDE, add_legend, canvas, line_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def draw_risk_by_bias(
    curves: pd.DataFrame,
    oracle: pd.Series | None,
    observed: float | None,
    ceiling: float,
    ax: Axes | None,
) -> Figure:
    """A line for each column of ``curves``, whose index is the bias in standard errors of the gap.

    The first column is the unbiased estimator, to whose risk the others are relative. ``observed``
    is the gap in the data, and ``ceiling`` the greatest risk that must be seen.
    """
    figure, (panel,) = canvas(ax, 3.6)
    biases = curves.index.to_numpy()
    entries = [(panel.axhline(1, **GUIDE), curves.columns[0])]
    for index, (name, risks) in enumerate(curves.iloc[:, 1:].items()):
        entries.append((panel.plot(biases, risks, linewidth=1.7, **line_style(index))[0], name))
    if oracle is not None:
        (line,) = panel.plot(oracle.index, oracle, color="0.8", linewidth=3, zorder=0)
        entries.append((line, str(oracle.name)))
    if observed is not None:
        mark = panel.axvline(observed, color="0.35", linewidth=0.8, marker="v", markevery=[1])
        mark.set_clip_on(observed > biases.max())
        entries.append((mark, f"Observed gap = {observed:.3g}"))
    panel.set(xlim=(biases.min(), biases.max()), ylim=(0, 1.15 * ceiling))
    panel.set_xlabel("Bias of the restricted estimate,\nin standard errors of the gap")
    panel.set_ylabel(f"MSE relative to {curves.columns[0].partition(' = ')[0]}", **AS_TEXT)
    add_legend(panel, entries, ax is None)
    return figure
