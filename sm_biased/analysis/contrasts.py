"""t, F and Wald tests with statsmodels' signatures. They test the base estimate."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.stats.contrast import ContrastResults

from ..core.calibration import Calibration
from ..core.hypothesis import require_estimable
from ..core.inference import ols_inference
from ..core.outcome import Outcome
from ..core.reference import Reference
from ..core.robust import RobustCovariance
from ..fit.base import Fit
from ..fit.member import BaseResults
from ..restrictions.restriction import RestrictionLike, parse_restriction


class BaseTest(ContrastResults):
    """A test of the base estimate, which says so: shrunken coefficients have no valid test."""

    label = "OLS"
    reference: Reference | None = None

    def __str__(self) -> str:
        text = f"{super().summary()}\nThis tests the {self.label} estimates."
        return text + (f" Its p-value is from {self.reference}." if self.reference else "")

    __repr__ = __str__


def _outcome_under(fit: Fit, cov_p: ArrayLike | None) -> Outcome:
    """The outcome under the user's covariance, unless that is the fit's own."""
    design, outcome = fit.design, fit.outcome
    outcome.require_noise()
    if cov_p is None:
        return outcome
    given = np.asarray(cov_p, dtype=float)
    if given.shape != (len(design.names),) * 2:
        raise ValueError(f"cov_p needs a row and a column for each coefficient; got {given.shape}.")
    if np.all((given == ols_inference(design, outcome).covariance()) | np.isnan(given)):
        return outcome
    calibration = Calibration(outcome.reference(1).df_denom)
    return replace(
        outcome, robust=RobustCovariance(design.factor @ given @ design.factor.T, calibration)
    )


def t_test(
    results: BaseResults[Fit],
    r_matrix: RestrictionLike,
    cov_p: ArrayLike | None = None,
    use_t: bool | None = None,
) -> ContrastResults:
    """t tests of the OLS fit, row by row. For an estimator's own see `linear_combination`.

    Parameters
    ----------
    r_matrix : str, list of str or (R, r)
        The restrictions.
    cov_p : array_like, optional
        A covariance to use in place of the fit's.
    use_t : bool, optional
        Whether to use a t reference or the normal; by default as in the fit.

    Returns
    -------
    ContrastResults
        statsmodels' object, with ``statistic`` and ``pvalue``.

    Raises
    ------
    ValueError
        If a restriction cannot be read, or is not estimable.
    NotApplicable
        If the fit is perfect.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> print(f"{result.t_test('AIRFLOW = 1').pvalue:.3f}")
    0.050
    """
    design, outcome = results._fit.design, _outcome_under(results._fit, cov_p)
    parsed, base = parse_restriction(r_matrix, design), ols_inference(design, outcome)
    require_estimable(design, parsed)
    if use_t is not None:
        usual = (
            outcome.robust.calibration.df_test if outcome.robust else outcome.reference(1).df_denom
        )
        base = replace(base, df=usual if use_t else np.inf)
    statistic = base.statistics(parsed.matrix, parsed.value)
    how = (
        {"statistic": statistic, "distribution": "norm"} if np.isinf(base.df) else {"t": statistic}
    )
    test = BaseTest(
        effect=parsed.matrix @ base.params,
        sd=base.standard_errors(parsed.matrix),
        df_denom=base.degrees(parsed.matrix),
        **how,
    )
    test.label, test.c_names = design.base.label, parsed.rows
    return test


def f_test(
    results: BaseResults[Fit],
    r_matrix: RestrictionLike,
    cov_p: ArrayLike | None = None,
    invcov: None = None,
) -> ContrastResults:
    """The F-test of a restriction, on the OLS fit: `wald_test` with ``use_f=True``.

    Returns
    -------
    ContrastResults
        statsmodels' object, with ``statistic`` and ``pvalue``.

    Raises
    ------
    ValueError
        If a restriction cannot be read, or is not estimable.
    NotApplicable
        If the fit is perfect, or a robust covariance cannot support the test.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> print(f"{result.f_test('AIRFLOW = WATERTEMP').pvalue:.3f}")
    0.240
    """
    return wald_test(results, r_matrix, cov_p, invcov, use_f=True)


def wald_test(
    results: BaseResults[Fit],
    r_matrix: RestrictionLike,
    cov_p: ArrayLike | None = None,
    invcov: None = None,
    use_f: bool | None = None,
    df_constraints: None = None,
    scalar: bool = True,
) -> ContrastResults:
    """The Wald test of a restriction, on the OLS fit.

    Parameters
    ----------
    r_matrix : str, list of str or (R, r)
        The restrictions.
    cov_p : array_like, optional
        A covariance to use in place of the fit's.
    use_f : bool, optional
        Whether to report F or chi-squared; by default F if the fit uses t.
    invcov, df_constraints, scalar
        For statsmodels' tools. The first two must be None, and the statistic is always a scalar.

    Returns
    -------
    ContrastResults
        statsmodels' object, with ``statistic`` and ``pvalue``.

    Raises
    ------
    ValueError
        If a restriction cannot be read, or is not estimable.
    NotApplicable
        If the fit is perfect, or a robust covariance cannot support the test.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> print(f"{result.wald_test('AIRFLOW = WATERTEMP = 0').statistic:.1f}")
    74.1
    """
    if invcov is not None or df_constraints is not None:
        raise ValueError("invcov and df_constraints are for results.ols.to_statsmodels().")
    if isinstance(cov_p, bool):
        raise ValueError("The second argument is cov_p, as in statsmodels. Write use_f=.")
    design, outcome = results._fit.design, _outcome_under(results._fit, cov_p)
    hypothesis = design.hypothesis(r_matrix)
    fvalue, reference, rank = (
        float(hypothesis.fvalue(outcome)),
        hypothesis.reference(outcome),
        hypothesis.rank,
    )
    if np.isfinite(outcome.df_interval) if use_f is None else use_f:
        test = BaseTest(F=fvalue, df_num=rank, df_denom=reference.df_denom)
    else:
        test = BaseTest(
            statistic=fvalue * rank, distribution="chi2", df_denom=rank, dist_args=(rank,)
        )
    test.label = design.base.label
    if reference.kind != "F" or np.isinf(reference.df_denom) or (outcome.robust and cov_p is None):
        test.pvalue, test.reference = np.float64(reference.pvalue(fvalue)), reference
    return test
