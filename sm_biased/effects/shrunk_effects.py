"""The result of shrinking many effects, and what its summary says."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr
from scipy.stats import false_discovery_control

from ..report.plots.effects import draw_distribution, draw_forest
from ..report.plots.style import shorten
from ..report.summary import Summary
from ..report.table import Table, decimals, numbered_notes, significant
from ..storage.archive import Saveable, State
from ..utility.arrays import FloatArray, IntArray
from ..utility.checks import check_level, check_number, listing
from .evidence import EffectMoments
from .moment_prior import moment_notes
from .posterior import NormalPosterior, Posterior, posterior_from_state
from .ranks import top_chances

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The summary lists this many units at each end of the ranking.
SHOWN = 5
# Below this many units the moments are noisy enough to cost some coverage.
FEW_UNITS = 30
# The curve of the distribution averages the posteriors of about this many units.
CURVE_UNITS = 5000
HEADINGS = {
    "estimate": "estimate",
    "std_err": "std err",
    "shrunk": "shrunk",
    "lower": "lower",
    "upper": "upper",
}


@dataclass(frozen=True, eq=False, repr=False)
class ShrunkEffects(Saveable, kind="effects"):
    """Empirical Bayes estimates of many effects, with robust intervals and ranks.

    What is *promised* holds whatever the distribution of the true effects. What is *model-based*
    comes from the posterior, and is right only as far as the prior is.

    Attributes
    ----------
    table : DataFrame
        A row for each unit, in the order given: ``nobs`` where known, ``estimate``, ``std_err``,
        ``shrunk``, the promised interval ``lower`` to ``upper``, ``rank``, which is 1 for the
        largest shrunken effect, and the model-based interval ``rank_lower`` to ``rank_upper``.
        If some units cannot be compared there is also ``group``, and ranks are within it.
    params : Series
        The mean, or the regression, that the units are shrunk towards. ``size_trend`` and
        ``size_trend_squared`` multiply the standardised log size, and its square less one.
    prior : str
        The name of the prior.
    variance, kurtosis : float
        Of the true effects about their centre, net of noise; under a trend, the mean variance.
    raw_variance, raw_kurtosis : float
        The same by moments, about a centre with no trend and with no floor. They can be negative.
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
    notes: tuple[str, ...]
    prior: str
    units: pd.DataFrame
    posterior: Posterior

    def __repr__(self) -> str:
        return f"<ShrunkEffects of {len(self.table):,} units, variance {self.variance:.4g}>"

    def summary(self, title: str = "Empirical Bayes Effects") -> Summary:
        """The spread of the effects, the highest and lowest units, and what is promised."""
        return Summary(title, [self._overview(), self._ranking(), numbered_notes(self._notes())])

    def top_probability(self, share: float) -> pd.Series:
        """Each unit's probability of being in the highest share of the true effects. Model-based.

        Parameters
        ----------
        share : float
            Of the units in the same group, rounded to a whole number of them and at least one.
        """
        share, groups = (
            check_number("share", share, 0, 1, strict=True),
            self.units["group"].to_numpy(np.intp),
        )
        chances = np.full(len(groups), np.nan)
        chances[groups >= 0] = top_chances(self.posterior, groups[groups >= 0], share)
        return pd.Series(chances, self.units.index, name="top_probability (model-based)")

    def discoveries(self, threshold: float = 0.0, alpha: float = 0.1) -> pd.Series:
        """Whether each unit's effect is found to be above a threshold. Promised.

        This is Benjamini and Hochberg's procedure on the raw estimates, so it uses no prior.

        Parameters
        ----------
        threshold : float
            On the scale of the estimates.
        alpha : float
            The expected share of the discoveries that are false is at most this.
        """
        threshold, alpha = check_number("threshold", threshold), check_level(alpha)
        estimates, errors, df = self.units[["estimate", "test_err", "test_df"]].to_numpy().T
        tested = (errors > 0) & np.isfinite(errors) & np.isfinite(estimates)
        found = np.zeros(len(tested), dtype=bool)
        pvalues = stdtr(df[tested], (threshold - estimates[tested]) / errors[tested])
        found[tested] = false_discovery_control(pvalues) <= alpha
        return pd.Series(found, self.units.index, name="discovery (promised)")

    def cdf(self, x: float | ArrayLike) -> float | pd.Series:
        """The estimated share of the true effects that are at most ``x``. Model-based.

        It is the mean of the units' posterior distributions, and so is wider than the shrunken
        effects and narrower than the raw ones.

        Parameters
        ----------
        x : float or array_like
            Several values give a Series that they index.
        """
        points = np.ravel(np.asarray(x, dtype=float))
        shares = _shares_below(self.posterior, points)
        if np.ndim(x) == 0:
            return float(shares[0])
        return pd.Series(shares, pd.Index(points, name="x"), name="cdf (model-based)")

    def plot_distribution(self, ax: Axes | None = None) -> Figure:
        """The estimated density of the true effects, over histograms of the raw and shrunken ones.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        """
        count = len(self.posterior.means)
        some = np.argsort(self.posterior.means)[
            count // CURVE_UNITS // 2 :: count // CURVE_UNITS + 1
        ]
        sample, table = self.posterior.take(some), self.table.dropna(subset="shrunk")
        return draw_distribution(table, lambda points: _shares_below(sample, points), ax)

    def plot(self, ax: Axes | None = None, *, group: int | None = None) -> Figure:
        """A forest plot: the shrunken effects in order, with their intervals and raw estimates.

        Up to 200 units are all drawn and named. Of more, 200 are drawn, evenly spaced in rank.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        group : int, optional
            Which connected group to show, if there are several; by default the largest.
        """
        ranked, scope = self._ranked(group)
        return draw_forest(ranked, _name, 1 - self.alpha, f"Effect{scope}", ax)

    def _to_state(self) -> State:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        # Column by column, so that each keeps its type.
        columns = {name: pd.Index(column) for name, column in self.table.items()}
        return state | {"table": (columns, self.table.index), "posterior": asdict(self.posterior)}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        state["table"] = pd.DataFrame(*state["table"])
        state["posterior"] = posterior_from_state(state["posterior"])
        return cls(**state)

    def __setstate__(self, state: State) -> None:
        """Open a pickle of 0.2.0, which had only the constant prior and kept no posterior."""
        table = state["table"]
        used = table["shrunk"].notna().to_numpy()
        codes = pd.factorize(table["group"])[0] if "group" in table else 0
        precisions = 1 / state["variance"] + table["std_err"].to_numpy()[used] ** -2
        moments = EffectMoments(*(state[field.name] for field in fields(EffectMoments)))
        state["notes"] = *moment_notes(moments, state.pop("allows_for_regression")), *state["notes"]
        vars(self).update(
            state,
            prior="constant",
            units=unit_records(table, np.where(used, codes, -1)),
            posterior=NormalPosterior(table["shrunk"].to_numpy()[used], precisions**-0.5),
        )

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
        prior = (
            f"{self.prior.capitalize()}, weighted" if self.is_weighted else self.prior.capitalize()
        )
        centre = "Group means" if "group" in table else "Mean"
        left = [
            ("No. Units:", decimals(len(table), 0)),
            ("Shrunk Towards:", "Regression" if count else centre),
            ("Prior:", prior),
            ("Median Std. Err.:", significant(table["std_err"].median(), 4)),
        ]
        right = [
            ("Variance of Effects:", significant(self.variance, 4)),
            ("Std. Dev. of Effects:", significant(np.sqrt(self.variance), 4)),
            ("Kurtosis of Effects:", significant(self.kurtosis, 4)),
            ("Median Half-Length:", significant((table["upper"] - table["lower"]).median() / 2, 4)),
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
            for label, row in ranked[[*counts, *HEADINGS]].astype(float).iterrows()
        ]
        title += f"{scope}, with robust {100 * (1 - self.alpha):g}% intervals"
        return Table(rows, ["", *counts, *HEADINGS.values()], title)

    def _notes(self) -> Iterator[str]:
        table, level = self.table, f"{100 * (1 - self.alpha):g}%"
        yield (
            f"The intervals cover at least {level} of the true effects on average across units, "
            "whatever their distribution. They promise nothing for any one unit, nor for units "
            "picked as extreme. The rate of false discoveries() is also promised. Rank intervals, "
            "top_probability() and cdf() are model-based: they rest on the prior."
        )
        if (count := round(self.effective_units)) < FEW_UNITS:
            units = f"weights worth {count} units" if self.is_weighted else count
            yield f"That promise is for many units. With {units} it can fail by a few points."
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


def unit_records(raw: pd.DataFrame, groups: IntArray) -> pd.DataFrame:
    """What the methods need of each unit, apart from the table, which users may sort or cut.

    The posterior leaves out the units whose group is -1.
    """
    errors, df = raw.get("test_err", raw["std_err"]), raw.get("test_df", np.inf)
    return raw[["estimate"]].assign(test_err=errors, test_df=df, group=groups)


def _shares_below(posterior: Posterior, points: FloatArray) -> FloatArray:
    step = 1_000_000 // len(posterior.means) + 1
    parts = np.split(points[:, None], range(step, len(points), step))
    return np.concatenate([1 - posterior.above(part).mean(axis=1) for part in parts])


def _name(label: Hashable) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
