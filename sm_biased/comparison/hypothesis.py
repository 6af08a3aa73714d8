"""The test of a restriction, and what it says about the gain from imposing it."""

from functools import cached_property

import pandas as pd

from ..core import noncentral
from ..core.checks import check_level
from ..core.hypothesis import Hypothesis
from ..core.loss import resolve_loss
from .fit import Fit


class HypothesisTest:
    """The F-test of a restriction under the fit's covariance.

    Attributes
    ----------
    restrictions : tuple of str
        The restriction as parsed.
    fvalue, pvalue : float
    df_num, df_denom : int
        ``df_denom`` is infinite under a robust covariance with ``use_t=False``: the reference is
        then chi-squared over J.
    noncentrality : float
        The unbiased estimate of Judge and Bock's lambda, floored at zero. scipy's ``nc`` and R's
        ``ncp`` are twice as large.
    """

    def __init__(self, fit: Fit, hypothesis: Hypothesis | None = None):
        self._design, self._hypothesis = fit.design, hypothesis or fit.design.hypothesis()
        self._alpha = fit.alpha
        self.restrictions = self._hypothesis.labels
        self.fvalue = float(self._hypothesis.fvalue(fit.outcome))
        self.df_num, self.df_denom = self._hypothesis.rank, fit.outcome.df_test
        self._test = (self.fvalue, self.df_num, self.df_denom)
        self.pvalue = float(noncentral.f_pvalue(*self._test))
        self.noncentrality = noncentral.unbiased_noncentrality(*self._test)

    def __repr__(self) -> str:
        return (
            f"<F({self.df_num}, {self.df_denom:.0f}) = {self.fvalue:.4g}, p = {self.pvalue:.4g}, "
            f"for {', '.join(self.restrictions)}>"
        )

    def noncentrality_interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """A ``1 - alpha`` confidence interval for the noncentrality."""
        level = check_level(alpha)
        key = repr((*self._test, level))
        return self._design.memo(
            "interval", key, lambda: noncentral.noncentrality_interval(*self._test, level)
        )

    @cached_property
    def mse_tests(self) -> pd.DataFrame:
        """Tests that restricted least squares is at least as good as OLS.

        The rows are ``strong`` (for every linear combination; Toro-Vizcarrondo and Wallace, 1968),
        ``first weak`` (total MSE of the standardised slopes) and ``second weak`` (prediction;
        Wallace, 1972). Each null is that the noncentrality is at most ``threshold``.
        """
        rows = self.mse_rows()
        return pd.DataFrame(list(rows.values()), list(rows), ["threshold", "pvalue", "rejected"])

    def mse_rows(self) -> dict[str, tuple[float, float, bool]]:
        """`mse_tests` as plain tuples."""
        dimension = resolve_loss(self._design, "standardized").dimension(self._hypothesis)
        thresholds = {"strong": 1, "first weak": max(dimension, 1), "second weak": self.df_num}
        rows = {}
        for name, doubled in thresholds.items():
            pvalue = noncentral.noncentral_pvalue(*self._test, doubled / 2)
            rows[name] = (doubled / 2, pvalue, pvalue < self._alpha)
        return rows
