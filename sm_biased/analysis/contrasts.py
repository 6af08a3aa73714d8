"""t, F and Wald tests with statsmodels' signatures. They test the base estimate."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.stats.contrast import ContrastResults

from ..core.calibration import Calibration
from ..core.hypothesis import require_estimable
from ..core.inference import ols_inference
from ..core.outcome import Outcome
from ..core.reference import ContrastReference, Reference
from ..core.robust import RobustCovariance
from ..fit.base import Fit
from ..restrictions.restriction import RestrictionLike, parse_restriction
from ..utility.arrays import FloatArray, unit_rows


class BaseTest(ContrastResults):
    """A test of the base estimate, which says so: shrunken coefficients have no valid test."""

    label, withheld = "OLS", ""
    reference: Reference | None = None
    contrast_reference: ContrastReference | None = None

    def conf_int(self, alpha: float = 0.05) -> FloatArray:
        """The interval of each contrast in a t test."""
        if self.contrast_reference is None:
            return super().conf_int(alpha)
        half = self.contrast_reference.critical(alpha) * self.sd
        return np.column_stack([self.effect - half, self.effect + half])

    def __str__(self) -> str:
        if self.withheld:
            return f"No test: the contrast {self.withheld}."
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
    fit: Fit, r_matrix: RestrictionLike, cov_p: ArrayLike | None, use_t: bool | None
) -> ContrastResults:
    """t tests of the base estimate, row by row."""
    design, outcome = fit.design, _outcome_under(fit, cov_p)
    parsed, base = parse_restriction(r_matrix, design), ols_inference(design, outcome)
    require_estimable(design, parsed)
    if use_t is not None:
        robust = outcome.robust
        usual = robust.calibration.df_test if robust else outcome.reference(1).df_denom
        base = replace(base, df=usual if use_t else np.inf)
    statistic, reference = (
        base.statistics(parsed.matrix, parsed.value),
        base.reference(parsed.matrix),
    )
    how = (
        {"statistic": statistic, "distribution": "norm"} if np.isinf(base.df) else {"t": statistic}
    )
    test = BaseTest(
        effect=parsed.matrix @ base.params,
        sd=base.standard_errors(parsed.matrix),
        df_denom=np.squeeze(reference.df)[()],
        **how,
    )
    test.pvalue, test.contrast_reference = np.squeeze(reference.pvalue(statistic)), reference
    if outcome.robust and np.isnan(reference.df).all():
        test.withheld = outcome.robust.why_hidden(unit_rows(parsed.matrix @ design.root))
    test.label, test.c_names = design.base.label, parsed.rows
    return test


def wald_test(
    fit: Fit,
    r_matrix: RestrictionLike,
    cov_p: ArrayLike | None,
    invcov: None,
    use_f: bool | None,
    df_constraints: None,
    scalar: bool,
) -> ContrastResults:
    """The Wald test of a restriction on the base estimate."""
    if invcov is not None or df_constraints is not None:
        raise ValueError("invcov and df_constraints are for results.ols.to_statsmodels().")
    if isinstance(cov_p, bool):
        raise ValueError("The second argument is cov_p, as in statsmodels. Write use_f=.")
    design, outcome = fit.design, _outcome_under(fit, cov_p)
    hypothesis = design.hypothesis(r_matrix)
    rank, robust = hypothesis.rank, outcome.robust
    if rank == 1 and robust and len(robust.calibration.hidden_contrasts(hypothesis.basis)):
        fvalue = np.nan  # As for the same contrast in a t test.
    else:
        fvalue = float(hypothesis.fvalue(outcome))
    reference = hypothesis.reference(outcome)
    if np.isfinite(outcome.df_interval) if use_f is None else use_f:
        test = BaseTest(F=fvalue, df_num=rank, df_denom=reference.df_denom)
    else:
        test = BaseTest(
            statistic=fvalue * rank, distribution="chi2", df_denom=rank, dist_args=(rank,)
        )
    test.label = design.base.label
    if robust and np.isnan(fvalue):
        test.withheld = robust.why_hidden(hypothesis.basis.T)
    is_calibrated = robust is not None and bool(robust.calibration.assumes)
    if reference.kind != "F" or np.isinf(reference.df_denom) or is_calibrated:
        test.pvalue, test.reference = np.float64(reference.pvalue(fvalue)), reference
    return test
