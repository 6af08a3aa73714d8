"""The test of a restriction, and what it says about the gain from imposing it."""

from functools import cached_property

from ..core import noncentral
from ..core.hypothesis import Hypothesis
from ..core.loss import resolve_loss
from ..fit.base import Fit
from ..utility.checks import check_level


class FTest:
    """The F-test of a hypothesis, by default the fit's, under the fit's covariance."""

    def __init__(self, fit: Fit, hypothesis: Hypothesis | None = None):
        self._design, self._hypothesis = fit.design, hypothesis or fit.design.hypothesis()
        self._alpha = fit.alpha
        self.restrictions = self._hypothesis.labels
        self.fvalue = float(self._hypothesis.fvalue(fit.outcome))
        self.reference = self._hypothesis.reference(fit.outcome)
        self.df_num, self.df_denom = self.reference.df_num, self.reference.df_denom
        self.pvalue = float(self.reference.pvalue(self.fvalue))
        self._outcome = fit.outcome

    @cached_property
    def _evidence(self) -> noncentral.Noncentrality:
        return self._hypothesis.evidence(self._outcome)

    @property
    def noncentrality(self) -> float:
        return self._evidence.estimate

    def noncentrality_interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """The limits of a ``1 - alpha`` confidence interval for the noncentrality."""
        return self._evidence.interval(check_level(alpha))

    def mse_rows(self) -> dict[str, tuple[float, float, bool]]:
        """The threshold, p-value and decision of each test that imposing it lowers the MSE."""
        thresholds = {"strong": 1.0, "first weak": 1.0, "second weak": self.df_num}
        if self._design.base.is_least_squares:
            dimension = resolve_loss(self._design, "standardized").dimension(self._hypothesis)
            thresholds["first weak"] = max(dimension, 1)
        else:
            del thresholds["first weak"]  # It is about standardised regressors.
        rows, fvalue = {}, float(self.reference.equivalent(self.fvalue))
        for name, doubled in thresholds.items():
            pvalue = noncentral.noncentral_pvalue(fvalue, self.df_num, self.df_denom, doubled / 2)
            # Prediction loss is unweighted, so use the unweighted statistic.
            if name == "second weak":
                pvalue = self._evidence.pvalue(doubled / 2)
            rows[name] = (doubled / 2, pvalue, pvalue < self._alpha)
        return rows
