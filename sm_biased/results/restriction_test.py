"""The test of a restriction, and what it says about the gain from imposing it."""

from functools import cached_property

import pandas as pd

from ..core import noncentral
from ..core.hypothesis import Hypothesis
from ..core.loss import resolve_loss
from ..fit.base import Fit
from ..utility.checks import check_level


class HypothesisTest:
    """The F-test of a restriction under the fit's covariance.

    Attributes
    ----------
    restrictions : tuple of str
        The restriction as parsed.
    fvalue, pvalue : float
    df_num : int
    df_denom : float
        Under a robust covariance, those of the F that is nearest the reference.
    reference : Reference
        The null distribution: F, or under a robust covariance one simulated on this design.
        ``reference.critical(alpha)`` is the critical value.
    noncentrality : float
        The unbiased estimate of Judge and Bock's lambda, floored at zero. scipy's ``nc`` and R's
        ``ncp`` are twice as large. Under a robust covariance it is the squared bias of the
        restricted fit over twice the mean variance of the restricted directions.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> model = smb.BiasedRegression(data.endog, sm.add_constant(data.exog))
    >>> model.fit(restriction="ACIDCONC = 0").hypothesis
    <F(1, 17) = 0.9473, p = 0.344, for ACIDCONC = 0>
    """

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

    def __repr__(self) -> str:
        return (
            f"<{self.reference} = {self.fvalue:.4g}, p = {self.pvalue:.4g}, "
            f"for {', '.join(self.restrictions)}>"
        )

    def noncentrality_interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """A ``1 - alpha`` confidence interval for the noncentrality.

        Returns
        -------
        (float, float)
            The lower and upper limits.

        Raises
        ------
        ValueError
            If ``alpha`` is not between 0 and 1.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
        >>> [round(limit) for limit in result.hypothesis.noncentrality_interval()]
        [35, 165]
        """
        return self._evidence.interval(check_level(alpha))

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
        thresholds = {"strong": 1.0, "first weak": 1.0, "second weak": self.df_num}
        if self._design.base.is_exact:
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
