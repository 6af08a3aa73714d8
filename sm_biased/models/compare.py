"""The comparison from sufficient statistics."""

from collections.abc import Mapping

from ..core.rule import Rule
from ..fit.regression import RegressionFit
from ..inputs.stats import SufficientStats
from ..restrictions.restriction import RestrictionLike
from ..restrictions.selecting import Terms
from ..results.comparison import Comparison, run_all


def compare(
    stats: SufficientStats,
    estimators: Mapping[str, Rule] | None = None,
    *,
    restriction: RestrictionLike = None,
    focus: Terms | None = None,
    alpha: float = 0.05,
    cov_type: str | None = None,
    cov_kwds: Mapping[str, object] | None = None,
    use_t: bool | None = None,
    calibrate: bool = True,
) -> Comparison:
    """The `Comparison` of `BiasedRegression.fit`, from the `SufficientStats` in ``stats`` alone.

    The other arguments are those of `BiasedRegression.fit`. The results lack residuals, fitted
    values and whatever else needs single rows. `NeedsRows` is raised if an estimator needs them,
    or a robust covariance cannot read them again.

    Examples
    --------
    >>> stats = smb.SufficientStats.from_formula("STACKLOSS ~ AIRFLOW + WATERTEMP", data)
    >>> round(smb.compare(stats).rsquared, 3)
    0.909
    """
    if not isinstance(stats, SufficientStats):
        raise TypeError(
            f"compare needs SufficientStats; got {type(stats).__name__}. Make them with "
            "SufficientStats.from_formula or from_arrays."
        )
    fit = RegressionFit.build(
        stats,
        None,
        restriction=restriction,
        focus=focus,
        alpha=alpha,
        cov_type=cov_type,
        cov_kwds=cov_kwds,
        use_t=use_t,
        calibrate=calibrate,
    )
    return run_all(fit, estimators)
