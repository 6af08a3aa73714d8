"""The adaptive estimate from two estimates of one quantity, wherever they came from."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from scipy import special

from ..core.noncentral import f_pvalue
from ..fit.base import InferenceWarning
from ..report.plots.bias import draw_risk_by_bias
from ..report.summary import Summary
from ..report.summary.adapt import adaptive_summary
from ..rules.adaptive import (
    METHODS,
    Adaptation,
    EstimatePair,
    SoftThreshold,
    adaptation,
    oracle_risk,
)
from ..storage.archive import Saveable, State
from ..utility.checks import check_level, check_number, choose
from .adapt_inputs import TwoEstimates, read_estimates

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike

# Beyond this the restricted estimate is ten times as precise, and the worst risk is large.
EXTREME_RHO = 0.995


def adapt(
    unrestricted: object,
    restricted: object,
    corr: float | None = None,
    *,
    term: str | tuple[str, str] | None = None,
    method: str = "soft",
    max_risk: float | None = None,
    efficient: bool = False,
    df: float | None = None,
) -> AdaptiveEstimate:
    """Combine an unbiased estimate with a more precise one that may be biased.

    This is Armstrong, Kline and Sun's (2025) replacement for a pre-test. Its mean squared error
    stays as near as it can to that of an oracle who is told the size of the bias. It does not
    dominate the unrestricted estimate.

    Parameters
    ----------
    unrestricted, restricted : (estimate, std_err) or fitted results
        The unbiased estimate, such as 2SLS, and the doubtful one, such as OLS. Results may be those
        of statsmodels, linearmodels, pyfixest or sm_biased.
    corr : float, optional
        The correlation of the two estimates. It is computed for least-squares and 2SLS results on
        the same rows, with the same kind of classical, robust or clustered covariance.
    term : str or (str, str), optional
        The coefficient, or its name in each result. Needed unless they share just one slope.
    method : {"soft", "optimal"}
        Soft thresholding, or the rule of least regret, which has a longer interval.
    max_risk : float, optional
        A cap, such as 1.2, on the mean squared error over that of the unrestricted estimate.
    efficient : bool
        Assert, in place of ``corr``, that the restricted estimate is efficient when it is unbiased,
        as Hausman's test does. That seldom holds under robust or clustered errors.
    df : float, optional
        Degrees of freedom of the t reference. By default those of the results, and at most the
        number of clusters less one; for pairs, infinite.

    Returns
    -------
    AdaptiveEstimate
        With ``estimate``, ``conf_int()``, ``regret``, ``worst_risk`` and ``summary()``.

    Raises
    ------
    ValueError
        If the correlation is neither given nor knowable, the term is not clear, a fit did not
        converge, or a number is out of range.
    TypeError
        If an estimate is neither a pair nor fitted results.

    Warns
    -----
    InferenceWarning
        If the restricted estimate is so much more precise that a cap is advisable.

    Examples
    --------
    >>> turnout = adapt(unrestricted=(0.43, 0.14), restricted=(0.26, 0.09), corr=0.7236)
    >>> print(f"{turnout.estimate:.3f} {turnout.regret:.2f} {turnout.worst_risk:.2f}")
    0.361 1.46 1.25
    """
    method = choose("method", method, METHODS)
    given = read_estimates(unrestricted, restricted, corr, term, efficient, df)
    result = AdaptiveEstimate(given, method, max_risk)
    worst_risk = result.worst_risk  # This also checks the cap.
    if abs(result.rho) > EXTREME_RHO and max_risk is None:
        warnings.warn(
            f"The gap between the estimates is nearly all the unrestricted one's error (rho = "
            f"{result.rho:.4f}), so adapting can multiply its mean squared error by "
            f"{worst_risk:.1f}. Consider a cap such as max_risk=1.2.",
            InferenceWarning,
            stacklevel=2,
        )
    return result


@dataclass(frozen=True, eq=False, repr=False)
class AdaptiveEstimate(Saveable, kind="adaptive"):
    """What `adapt` returns.

    A risk is a mean squared error over that of the unrestricted estimate. Risks and regrets are
    exact for normal estimates of known covariance, and otherwise hold in large samples.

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
        # In units of the unrestricted standard error, and arranged so that nothing cancels.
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
        return float(self._rule.regret)

    @property
    def worst_risk(self) -> float:
        """The greatest risk at any bias."""
        return float(self._rule.worst_risk)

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
        return self._given.df

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """The lower and upper limits of an interval that covers whatever the bias.

        It is longer than the unrestricted estimate's interval, and need not hold that.
        """
        half = float(self._rule.critical_value(alpha, self.df)) * self._given.unrestricted.std_err
        return self.estimate - half, self.estimate + half

    def pvalue(self, null: float = 0.0) -> float:
        """The two-sided p-value: the ``alpha`` at which `conf_int` just reaches ``null``."""
        ratio = (self.estimate - check_number("null", null)) / self._given.unrestricted.std_err
        return float(self._rule.pvalue(ratio, self.df))

    def risk(self, bias: ArrayLike | None = None, alpha: float = 0.05) -> pd.DataFrame:
        """Each estimator's risk and the oracle's, with a row for each bias.

        ``bias`` is in standard errors of the gap, by default from 0 to 8. ``alpha`` is the level
        of the pre-test.

        Returns
        -------
        DataFrame
            The columns ``unrestricted``, ``restricted``, ``pretest``, ``adaptive`` and ``oracle``.
        """
        bias = np.linspace(0, 8, 161) if bias is None else np.array(bias, dtype=float).ravel()
        if not np.isfinite(bias).all():
            raise ValueError("bias must be finite; got NaN or infinity. See worst_risk too.")
        risks = {
            "unrestricted": np.ones(len(bias)),
            "restricted": self._pair.restricted_risk(bias),
            "pretest": self._pair.pretest_risk(bias, _quantile(alpha, math.inf)),
            "adaptive": self._rule.risk(bias),
            "oracle": oracle_risk(self.rho, bias),
        }
        return pd.DataFrame(risks, pd.Index(bias, name="bias"))

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each estimator: its estimate, interval, risks and regret.

        The restricted interval holds only without bias, and the pre-test, of level ``alpha``, has
        none. ``risk_unbiased`` is the risk if the restricted estimate is unbiased.

        Returns
        -------
        DataFrame
            ``estimate``, ``std_err``, ``lower``, ``upper``, ``risk_unbiased``, ``worst_risk`` and
            ``regret``.
        """
        pair, base, other = self._pair, self._given.unrestricted, self._given.restricted
        quantile, critical = _quantile(alpha, self.df), _quantile(alpha, math.inf)
        rows = {
            name: (one.value, one.std_err, *(one.value + one.std_err * quantile * np.r_[-1, 1]))
            for name, one in (("unrestricted", base), ("restricted", other))
        }
        # A gap without sampling error is all bias, so the pre-test rejects it.
        chosen = other if pair.spread and abs(self.statistic) < quantile else base
        rows["pretest"] = (chosen.value, math.nan, math.nan, math.nan)
        rows["adaptive"] = (self.estimate, math.nan, *self.conf_int(alpha))
        table = pd.DataFrame.from_dict(
            rows, "index", float, ["estimate", "std_err", "lower", "upper"]
        )
        return table.rename_axis("estimator").assign(
            risk_unbiased=self.risk(0, alpha).iloc[0],
            worst_risk=[1.0, math.inf, float(pair.pretest_worst_risk(critical)), self.worst_risk],
            regret=np.array(
                [pair.unrestricted_regret, math.inf, pair.pretest_regret(critical), self.regret]
            ),
        )

    def summary(self, *, title: str | None = None, alpha: float = 0.05) -> Summary:
        """The adaptive estimate beside the other two and the pre-test, with the risk of each."""
        gap_pvalue = float(f_pvalue(self.statistic**2, 1, self.df)) if self._pair.spread else None
        return adaptive_summary(self, self._given, gap_pvalue, title or "Adaptive Estimate", alpha)

    def plot(self, *, alpha: float = 0.05, ax: Axes | None = None) -> Figure:
        """Draw `risk` against the bias, on ``ax`` or on new axes."""
        size = abs(self.statistic)
        curves = self.risk(np.linspace(0, min(max(8, 1.1 * size), 20), 321), alpha)
        ceiling = max(1.5, curves[["pretest", "adaptive"]].max(axis=None))
        oracle = curves.pop("oracle").rename("Oracle")
        curves.columns = self._given.headings
        return draw_risk_by_bias(curves, oracle, size if self._pair.spread else None, ceiling, ax)


def _quantile(alpha: float, df: float) -> float:
    return float(-special.stdtrit(df, check_level(alpha) / 2))
