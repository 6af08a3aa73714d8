"""What the plots share: axes, styles that survive greyscale, and names drawn as plain text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.design import Design
from ...restrictions.selecting import Terms, find_columns
from ...utility.arrays import BoolArray
from ...utility.checks import import_extra

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend


WIDTH = 6.5  # Inches: the text width of a paper.
MAX_LABEL, MAX_LEGEND = 36, 24
MAX_ROWS = 150
# Okabe and Ito's palette, which colour-blind readers can tell apart, less its pale yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#AA4488", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvPX<>"
DASHES = (
    (), (5, 1.5), (1, 1.2), (6, 1.5, 1, 1.5), (2.5, 2.5), (10, 2), (4, 1.2, 1, 1.2, 1, 1.2), (1, 3),
)  # fmt: skip
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.7, "zorder": 1}


def canvas(
    ax: Axes | Sequence[Axes] | None, height: float, panels: int = 1, **options: object
) -> tuple[Figure, list[Axes]]:
    """The figure and its axes: the user's, or new ones stacked on a common horizontal axis."""
    pyplot = import_extra("matplotlib.pyplot", "plot")
    if ax is None:
        size = (WIDTH, height)
        ax = pyplot.subplots(panels, sharex=True, figsize=size, layout="constrained", **options)[1]
        for panel in np.asarray(ax).ravel():
            panel.spines[["top", "right"]].set_visible(False)
    axes = list(np.asarray(ax).ravel())
    if len(axes) != panels or not all(isinstance(panel, pyplot.Axes) for panel in axes):
        raise TypeError(f"ax must be {panels} matplotlib Axes; got {ax!r}.")
    return axes[0].figure.figure, axes  # The first may be a subfigure.


def line_style(index: int) -> dict[str, Any]:
    """The colour and dashes of a series. Either alone tells the first few apart."""
    dashes = DASHES[index % len(DASHES)]
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": (0, dashes) if dashes else "-"}


def marker_style(index: int, size: float) -> dict[str, Any]:
    """The colour and shape of a series of points. Every other one is hollow."""
    colour = COLOURS[index % len(COLOURS)]
    shape = {"marker": MARKERS[index % len(MARKERS)], "markersize": size, "linestyle": ""}
    return shape | {"color": colour, "markerfacecolor": "white" if index % 2 else colour}


def shorten(name: str) -> str:
    """A name that leaves room for the plot. Its end is kept, because it names a factor's level."""
    if len(name) <= MAX_LABEL:
        return name
    half = MAX_LABEL // 2
    return f"{name[: half - 1]}\N{HORIZONTAL ELLIPSIS}{name[-half:]}"


def label_rows(ax: Axes, names: Sequence[str]) -> None:
    """Name the rows 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), [shorten(name) for name in names], **AS_TEXT)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0, labelsize="small" if len(names) > 15 else "medium")


def add_legend(ax: Axes, entries: Sequence[tuple[Artist, str]], beside: bool) -> Legend:
    """A legend of artists and names, to the right of the axes or within them."""
    place: dict[str, Any] = {"loc": "best", "edgecolor": "none"}
    if beside:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    # Named afterwards, since matplotlib may drop a label that starts with an underscore.
    artists = [artist for artist, _ in entries]
    legend = ax.legend(artists, ["-"] * len(artists), fontsize="small", handlelength=3, **place)
    for text, (_, name) in zip(legend.get_texts(), entries):
        # A long "OLS = Stein = Pre-test" gets a line for each.
        parts = name.split(" = ") if len(name) > MAX_LEGEND else [name]
        text.set(text="\n= ".join(map(shorten, parts)), **AS_TEXT)
    return legend


def chosen_rows(design: Design, terms: Terms | None, usual: BoolArray) -> list[int]:
    """The coefficients that ``terms`` names, or else the ``usual`` ones, if a plot has room."""
    shown = np.flatnonzero(usual).tolist() if terms is None else find_columns(terms, design.layout)
    if not 0 < len(shown) <= MAX_ROWS:
        raise ValueError(
            f"This plot has room for 1 to {MAX_ROWS} coefficients; got {len(shown)}. "
            "Choose them with terms=."
        )
    return list(shown)


def brief(value: float) -> str:
    """A positive number, short enough for a tick or a legend."""
    if np.isinf(value):
        return "\N{INFINITY}"
    return f"{value:.1f}" if value < 100 else f"{value:,.0f}" if value < 1e6 else f"{value:.1e}"
