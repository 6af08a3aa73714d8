"""The adaptive estimate from two estimates of one quantity, wherever they came from."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from scipy import special

from ..core.reference import ContrastReference
from ..report.headings import merge_equal
from ..report.paper_table import PaperStyle
from ..report.plots.bias import draw_risk_by_bias
from ..report.summary import Summary
from ..report.summary.adapt import adaptive_summary, adaptive_table
from ..rules.adaptive import (
    Adaptation,
    EstimatePair,
    SoftThreshold,
    adaptation,
    oracle_risk,
)
from ..storage.archive import Saveable, State
from ..utility.arrays import divide
from ..utility.checks import NotApplicable, check_level, check_number
from .adapt_inputs import TwoEstimates

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False, repr=False)
class AdaptiveEstimate(Saveable, kind="adaptive"):
    """What `adapt` returns.

    A risk is a mean squared error over that of the unrestricted estimate. Risks and regrets are
    exact for normal estimates of known covariance, and otherwise hold in large samples. Where
    instruments may be weak they would be false, and are NaN.

    Attributes
    ----------
    method : str
    max_risk : float or None
    """

    _given: TwoEstimates
    method: str
    max_risk: float | None

    def __repr__(self) -> str:
        return f"<Adaptive estimate {self.estimate:.5g}; see summary()>"

    def _to_state(self) -> State:
        return {"given": self._given.to_state(), "method": self.method, "max_risk": self.max_risk}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        return cls(TwoEstimates.from_state(state["given"]), state["method"], state["max_risk"])

    @cached_property
    def _pair(self) -> EstimatePair:
        base, other, corr = self._given.unrestricted, self._given.restricted, self.corr
        # The unit is the unrestricted standard error. No term of the variance cancels.
        gap, ratio = (other.value - base.value) / base.std_err, other.std_err / base.std_err
        gap_variance = (1 - ratio) ** 2 + 2 * ratio * (1 - corr)
        return EstimatePair.from_gap(gap, 1.0, gap_variance, corr * ratio - 1)

    @cached_property
    def _rule(self) -> Adaptation:
        return adaptation(self.rho, self.method, self.max_risk)

    @property
    def estimate(self) -> float:
        """The adaptive estimate."""
        base = self._given.unrestricted
        return base.value + base.std_err * float(self._rule.shift(self.statistic))

    @property
    def regret(self) -> float:
        """The greatest ratio, at any bias, of the risk to the oracle's: 1.44 is 44% more."""
        return math.nan if self._given.may_be_weak else float(self._rule.regret)

    @property
    def worst_risk(self) -> float:
        """The greatest risk at any bias."""
        return math.nan if self._given.may_be_weak else float(self._rule.worst_risk)

    @property
    def corr(self) -> float:
        """The correlation of the two estimates, as given or computed."""
        return self._given.corr

    @property
    def statistic(self) -> float:
        """The gap, restricted less unrestricted, over its standard error; 0 if it has none."""
        return float(self._pair.statistic)

    @property
    def rho(self) -> float:
        """The correlation of the gap with the unrestricted estimate, which sets the rule."""
        return float(self._pair.rho)

    @property
    def threshold(self) -> float | None:
        """How much of `statistic` the soft threshold puts down to chance; None for "optimal"."""
        return float(self._rule.threshold) if isinstance(self._rule, SoftThreshold) else None

    @property
    def df(self) -> float:
        """Degrees of freedom of the t reference."""
        return float(self._reference.df)

    @property
    def _reference(self) -> ContrastReference:
        return self._given.references[0]

    @property
    def first_stage_f(self) -> float | None:
        """The F of the instruments under the fit's kind of covariance; None unless it is 2SLS."""
        instruments = self._given.instruments
        return instruments.first_stage_f if instruments else None

    @property
    def anderson_rubin(self) -> list[tuple[float, float]] | None:
        """The 95% confidence set that holds however weak the instruments; None unless 2SLS.

        It is a list of intervals, which may be unbounded. It is empty if the data reject the
        instruments at every value.
        """
        instruments = self._given.instruments
        return instruments.confidence_set(0.05) if instruments else None

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """The lower and upper limits of an interval that covers whatever the bias.

        It is longer than the unrestricted estimate's usual interval, and need not hold that. For
        2SLS it also holds the Anderson-Rubin set, and so may be unbounded.
        """
        critical = float(self._rule.critical_value(alpha, self._reference))
        half = critical * self._given.unrestricted.std_err
        return self._widened(self.estimate - half, self.estimate + half, alpha)

    def _widened(self, lower: float, upper: float, alpha: float) -> tuple[float, float]:
        """The least interval that also holds the Anderson-Rubin set, if there is one."""
        instruments = self._given.instruments
        accepted = instruments.confidence_set(alpha) if instruments else []
        if not accepted:
            return lower, upper
        return min(lower, accepted[0][0]), max(upper, accepted[-1][1])

    def pvalue(self, null: float = 0.0) -> float:
        """The two-sided p-value: the ``alpha`` at which `conf_int` just reaches ``null``."""
        ratio = (self.estimate - check_number("null", null)) / self._given.unrestricted.std_err
        return self._raised(float(self._rule.pvalue(ratio, self._reference)), null, self.estimate)

    def _raised(self, pvalue: float, null: float, estimate: float) -> float:
        """The p-value that goes with a `_widened` interval around the estimate."""
        if (instruments := self._given.instruments) is None:
            return pvalue
        return max(pvalue, instruments.pvalue_beyond(null, upwards=null > estimate))

    def risk(self, bias: ArrayLike | None = None, alpha: float = 0.05) -> pd.DataFrame:
        """Each estimator's risk and the oracle's, with a row for each bias.

        ``bias`` is in standard errors of the gap, by default from 0 to 8. ``alpha`` is the level
        of the pre-test.

        Returns
        -------
        DataFrame
            The columns ``unrestricted``, ``restricted``, ``pretest``, ``adaptive`` and ``oracle``.
        """
        if self._given.may_be_weak:
            raise NotApplicable(
                f"There are no risks. {self._given.why_no_risks} For those of normal estimates, "
                f"give adapt the two (estimate, std_err) pairs and corr={self.corr:.4f}."
            )
        bias = np.linspace(0, 8, 161) if bias is None else np.array(bias, dtype=float).ravel()
        if not np.isfinite(bias).all():
            raise ValueError("bias must be finite; got NaN or infinity. See worst_risk too.")
        risks = {
            "unrestricted": np.ones(len(bias)),
            "restricted": self._pair.restricted_risk(bias),
            "pretest": self._pair.pretest_risk(bias, _normal_quantile(alpha)),
            "adaptive": self._rule.risk(bias),
            "oracle": oracle_risk(self.rho, bias),
        }
        return pd.DataFrame(risks, pd.Index(bias, name="bias"))

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each estimator: its estimate, interval, risks and regret.

        The restricted interval holds only without bias, and the pre-test, of level ``alpha``, has
        none. That of 2SLS also holds the Anderson-Rubin set. ``risk_unbiased`` is the risk if the
        restricted estimate is unbiased.

        Returns
        -------
        DataFrame
            ``estimate``, ``std_err``, ``lower``, ``upper``, ``risk_unbiased``, ``worst_risk`` and
            ``regret``.
        """
        pair, base, other = self._pair, self._given.unrestricted, self._given.restricted
        quantiles = [one.critical(check_level(alpha)) for one in self._given.references]
        own, others = (
            one.value + one.std_err * quantile * np.array([-1, 1])
            for one, quantile in zip((base, other), quantiles)
        )
        rows = {
            "unrestricted": (base.value, base.std_err, *self._widened(own[0], own[1], alpha)),
            "restricted": (other.value, other.std_err, *others),
        }
        # A gap without sampling error is all bias, so the pre-test rejects it.
        chosen = other if pair.spread and abs(self.statistic) < quantiles[0] else base
        rows["pretest"] = (chosen.value, math.nan, math.nan, math.nan)
        rows["adaptive"] = (self.estimate, math.nan, *self.conf_int(alpha))
        table = pd.DataFrame.from_dict(
            rows, "index", float, ["estimate", "std_err", "lower", "upper"]
        )
        table = table.rename_axis("estimator")
        if self._given.may_be_weak:
            return table.assign(risk_unbiased=math.nan, worst_risk=math.nan, regret=math.nan)
        critical = _normal_quantile(alpha)
        return table.assign(
            risk_unbiased=self.risk(0, alpha).iloc[0],
            worst_risk=[1.0, math.inf, float(pair.pretest_worst_risk(critical)), self.worst_risk],
            regret=np.array(
                [pair.unrestricted_regret, math.inf, pair.pretest_regret(critical), self.regret]
            ),
        )

    def summary(self, *, title: str | None = None, alpha: float = 0.05) -> Summary:
        """The adaptive estimate beside the other two and the pre-test, with the risk of each."""
        gap_pvalue = float(self._reference.pvalue(self.statistic)) if self._pair.spread else None
        return adaptive_summary(self, self._given, gap_pvalue, title or "Adaptive Estimate", alpha)

    def paper_table(
        self,
        *,
        title: str = "Estimates",
        digits: int = 4,
        labels: Mapping[str, str] | None = None,
        stars: bool | Sequence[float] = False,
        alpha: float = 0.05,
    ) -> Summary:
        """The two estimates and the adaptive one with their intervals, for ``as_latex`` and so on.

        Parameters
        ----------
        title : str
        digits : int
        labels : dict, optional
            Names to print for the coefficient, the response, or the columns ``"unrestricted"``,
            ``"restricted"`` and ``"adaptive"``.
        stars : bool or sequence of float
            The levels below which a p-value earns a star. True stands for 0.1, 0.05 and 0.01.
        alpha : float
        """
        base, other = self._given.unrestricted, self._given.restricted
        own, others = (
            float(reference.pvalue(divide(one.value, one.std_err, np.nan)))
            for one, reference in zip((base, other), self._given.references)
        )
        table = self.tidy(alpha).drop("pretest")
        table["pvalue"] = [self._raised(own, 0.0, base.value), others, self.pvalue()]
        return adaptive_table(table, self._given, PaperStyle(digits, stars), title, labels, alpha)

    def plot(self, *, alpha: float = 0.05, ax: Axes | None = None) -> Figure:
        """Draw `risk` against the bias, on ``ax`` or on new axes."""
        size = abs(self.statistic)
        curves = self.risk(np.linspace(0, min(max(8, 1.1 * size), 20), 321), alpha)
        ceiling = max(1.5, curves[["pretest", "adaptive"]].max(axis=None))
        oracle = curves.pop("oracle").rename("Oracle")
        curves.columns = self._given.headings
        mark = size if self._pair.spread else None
        return draw_risk_by_bias(merge_equal(curves), oracle, mark, ceiling, ax)


def _normal_quantile(alpha: float) -> float:
    return float(-special.ndtri(check_level(alpha) / 2))
