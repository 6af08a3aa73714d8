"""The test of a restriction, as results present it."""

from functools import cached_property

import pandas as pd

from ..analysis.f_tests import FTest


class HypothesisTest(FTest):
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
        The null distribution: F, or under a robust covariance one fitted to this design.
        ``reference.critical(alpha)`` is the critical value.
    noncentrality : float
        The unbiased estimate of Judge and Bock's lambda, floored at zero. scipy's ``nc`` and R's
        ``ncp`` are twice as large. Under a robust covariance it is the squared bias of the
        restricted fit over twice the mean variance of the restricted directions.
    """

    def __repr__(self) -> str:
        return (
            f"<{self.reference} = {self.fvalue:.4g}, p = {self.pvalue:.4g}, "
            f"for {', '.join(self.restrictions)}>"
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
