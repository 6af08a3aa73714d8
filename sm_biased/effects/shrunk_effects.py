"""The result of shrinking many effects, and what its summary says."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..report.plots.effects import draw_caterpillar
from ..report.plots.style import shorten
from ..report.summary import Summary
from ..report.table import Table, decimals, numbered_notes, significant
from ..utility.checks import listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The summary lists this many units at each end of the ranking.
SHOWN = 5
# Below this many units the moments are noisy enough to cost some coverage.
FEW_UNITS = 50
HEADINGS = {
    "estimate": "estimate",
    "std_err": "std err",
    "shrunk": "shrunk",
    "lower": "lower",
    "upper": "upper",
}


@dataclass(frozen=True, eq=False, repr=False)
class ShrunkEffects:
    """Empirical Bayes estimates of many effects, with robust intervals and ranks.

    Attributes
    ----------
    table : DataFrame
        A row for each unit, in the order given: ``nobs`` where known, ``estimate``, ``std_err``,
        ``shrunk``, ``lower``, ``upper`` and ``rank``, which is 1 for the largest shrunken effect.
        If some units cannot be compared there is also ``group``, and ranks are within it.
    params : Series
        The mean, or the regression, that the units are shrunk towards.
    variance, kurtosis : float
        Of the true effects about that, net of noise. Each has a floor, which keeps the intervals
        from being too short when the data say little about it.
    raw_variance, raw_kurtosis : float
        The same before the floors. They can be negative.
    alpha : float
        The share of true effects that the intervals may miss, on average across units.
    effective_units : float
        The number of equally weighted units that the weights are worth.
    """

    table: pd.DataFrame
    params: pd.Series
    variance: float
    kurtosis: float
    raw_variance: float
    raw_kurtosis: float
    alpha: float
    effective_units: float
    is_weighted: bool
    allows_for_regression: bool
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<ShrunkEffects of {len(self.table):,} units, variance {self.variance:.4g}>"

    def summary(self, title: str = "Empirical Bayes Effects") -> Summary:
        """The spread of the effects, the highest and lowest units, and what is promised."""
        return Summary(title, [self._overview(), self._ranking(), numbered_notes(self._notes())])

    def plot(self, ax: Axes | None = None, *, group: int | None = None) -> Figure:
        """A caterpillar plot: the shrunken effects in order, with their intervals.

        Up to 40 units are named. Of more than 150, that many are drawn, evenly spaced in rank.
        Where units are not named, the wildest raw estimates can fall outside the plot.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        group : int, optional
            Which connected group to show, if there are several; by default the largest.
        """
        ranked, scope = self._ranked(group)
        return draw_caterpillar(ranked, _name, 1 - self.alpha, f"Effect{scope}", ax)

    def _ranked(self, group: int | None = None) -> tuple[pd.DataFrame, str]:
        """The units of one group from the highest down, and words that say which group."""
        table = self.table.dropna(subset="shrunk")
        sizes = table.get("group", pd.Series([0])).value_counts()
        if group is not None and group not in sizes.index:
            raise ValueError(f"group must be one of {listing(sorted(sizes.index))}; got {group!r}.")
        scope = ""
        if "group" in table:
            group = sizes.index[0] if group is None else group
            table, scope = table[table["group"] == group], f" in connected group {group}"
        return table.sort_values("shrunk", ascending=False, kind="stable"), scope

    def _overview(self) -> Table:
        table = self.table.dropna(subset="shrunk")
        count = len(self.params.index.drop("Intercept", errors="ignore"))
        centre = "Group means" if "group" in table else "Mean"
        left = [
            ("No. Units:", decimals(len(table), 0)),
            ("Shrunk Towards:", "Regression" if count else centre),
            ("Weights:", "Given" if self.is_weighted else "Equal"),
            ("Median Std. Err.:", significant(table["std_err"].median(), 4)),
        ]
        right = [
            ("Variance of Effects:", significant(self.variance, 4)),
            ("Std. Dev. of Effects:", significant(np.sqrt(self.variance), 4)),
            ("Kurtosis of Effects:", significant(self.kurtosis, 4)),
            ("Median Half-Length:", significant((table["upper"] - table["shrunk"]).median(), 4)),
        ]
        return Table([(*one, *other) for one, other in zip(left, right)], style="pairs")

    def _ranking(self) -> Table:
        ranked, scope = self._ranked()
        title = "Effects"
        if len(ranked) > 2 * SHOWN:
            title = f"Highest and lowest {SHOWN} of {len(ranked):,} effects"
            ranked = ranked.iloc[np.r_[:SHOWN, -SHOWN:0]]
        counts = [name for name in ("rank", "nobs") if name in ranked]
        rows = [
            [
                shorten(_name(label)),
                *(decimals(row[name], 0) for name in counts),
                *(significant(row[name], 4) for name in HEADINGS),
            ]
            for label, row in ranked.astype(float).iterrows()
        ]
        title += f"{scope}, with robust {100 * (1 - self.alpha):g}% intervals"
        return Table(rows, ["", *counts, *HEADINGS.values()], title)

    def _notes(self) -> Iterator[str]:
        table, level = self.table, f"{100 * (1 - self.alpha):g}%"
        yield (
            f"The intervals cover at least {level} of the true effects on average across units, "
            "whatever their distribution. They promise nothing for any one unit, nor for units "
            "picked as extreme. Ranks are estimates too."
        )
        if (count := round(self.effective_units)) < FEW_UNITS:
            units = f"weights worth {count} units" if self.is_weighted else count
            yield f"That promise is for many units. With {units} it can fail by a few points."
        if self.raw_variance < self.variance:
            yield (
                f"The variance is a floor, not an estimate: net of noise it is "
                f"{self.raw_variance:.4g}. The effects may not differ at all."
            )
        if self.raw_kurtosis < self.kurtosis:
            yield f"The kurtosis is a floor; its estimate is {self.raw_kurtosis:.4g}."
        if self.allows_for_regression:
            yield "The moments and intervals allow for the error in the regression's coefficients."
        if "group" in table:
            yield (
                f"The units form {table['group'].nunique():,} connected groups, which cannot be "
                "compared. Each has its own centre and ranks."
            )
        if left_out := table["shrunk"].isna().sum():
            yield (
                f"{left_out:,} of {len(table):,} units are not shrunk or ranked, for a missing "
                "cell or for want of others to compare them with."
            )
        yield from self.notes


def _name(label: Hashable) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
