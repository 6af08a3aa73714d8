"""The comparison for a model that another library has fitted."""

from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from statsmodels.stats import sandwich_covariance

from ..core.rule import Rule
from ..covariance.options import KEYWORDS
from ..fit.defaults import default_estimators
from ..fit.member import run_rules
from ..interop import read_result
from ..interop.record import Foreign
from ..restrictions.restriction import RestrictionLike
from ..restrictions.selecting import Terms, find_columns
from ..results.comparison import Comparison, run_all
from ..results.shrunk_results import ForeignFit, ShrunkResults
from ..utility.checks import check_level
from .regression import BiasedRegression

KERNELS = {
    sandwich_covariance.weights_bartlett: "bartlett",
    sandwich_covariance.weights_uniform: "uniform",
}


def shrink(
    result: Foreign | tuple[object, object],
    estimators: Mapping[str, Rule] | None = None,
    *,
    restriction: RestrictionLike = None,
    focus: Terms | None = None,
    alpha: float = 0.05,
) -> ShrunkResults | Comparison:
    """Stein, pre-test and restricted estimates beside those of any fitted model.

    Parameters
    ----------
    result : results, or (params, cov)
        Of statsmodels, linearmodels or pyfixest. Its own covariance is used.
    estimators : dict of str to rule, optional
        Any rules that need only a covariance.
    restriction, focus, alpha
        As for `BiasedRegression.fit`. By default all slopes are zero.

    Returns
    -------
    ShrunkResults
        With the columns ``base``, ``stein``, ``pretest`` and ``restricted``. An OLS or WLS result
        gives the `Comparison` of `BiasedRegression` instead.

    Raises
    ------
    TypeError
        If ``result`` is something else, such as a model that has not been fitted.
    ValueError
        If the fit did not converge or was penalised, or its covariance is singular or not finite.
    NotApplicable
        If an estimator that you named does not apply, such as one that needs a linear regression.

    Examples
    --------
    >>> import statsmodels.api as sm, statsmodels.formula.api as smf
    >>> data = sm.datasets.spector.load_pandas().data
    >>> logit = smf.logit("GRADE ~ GPA + TUCE + PSI", data).fit(disp=0)
    >>> print(f"{shrink(logit).estimates['stein'].tuning['weight']:.3f}")
    0.881
    """
    if isinstance(result, Comparison):
        old = result._fit
        columns = () if focus is None else find_columns(focus, old.design.layout)
        design = old.design.with_restriction(restriction, columns)
        return run_all(replace(old, design=design, alpha=check_level(alpha)), estimators)
    source = read_result(result)
    if not isinstance(result, tuple) and source.is_least_squares:
        keywords = _covariance_keywords(result)
        if keywords is not None:
            return _as_regression(result, _is_matrix(restriction)).fit(
                estimators,
                restriction=restriction,
                focus=focus,
                alpha=alpha,
                cov_type=result.cov_type,
                cov_kwds=keywords,
                use_t=bool(result.use_t),
            )
    fit = ForeignFit.build(source, restriction, focus, alpha)
    return ShrunkResults(*run_rules(fit, estimators, default_estimators(fit)), "base")


def _covariance_keywords(result: Foreign) -> dict[str, object] | None:
    """The same covariance in our terms, or None if it is not one of ours."""
    allowed = {kind.lower(): keys for kind, keys in KEYWORDS.items()}.get(result.cov_type.lower())
    given = dict(result.cov_kwds)
    kernel = KERNELS.get(given.get("weights_func", sandwich_covariance.weights_bartlett))
    if allowed is None or kernel is None:
        return None
    if result.cov_type.lower() == "hac":  # statsmodels takes the rows as they come.
        given["time"] = np.arange(len(result.model.endog))
    given |= {"kernel": kernel, "df_correction": given.get("adjust_df")}
    return {key: given[key] for key in allowed if given.get(key) is not None}


def _is_matrix(restriction: RestrictionLike) -> bool:
    parts = restriction if isinstance(restriction, list | tuple) else [restriction]
    return not all(isinstance(part, str | Mapping | None) for part in parts)


def _as_regression(result: Foreign, needs_order: bool) -> BiasedRegression:
    """From the formula, so that it can predict, if that still gives the same fit.

    A boolean gets another name and place here, which would misplace a restriction's matrix.
    """
    model, data = result.model, result.model.data
    weights = (
        None if np.all(model.weights == 1) else np.broadcast_to(model.weights, len(model.endog))
    )
    with suppress(AttributeError, ValueError, TypeError):
        used = np.ones(len(data.frame), dtype=bool)
        used[getattr(data, "missing_row_idx", [])] = False
        spread = np.zeros(len(used))
        spread[used] = 1.0 if weights is None else weights
        spec = getattr(data, "model_spec", None) or data.design_info
        scopes = [info.state["eval_env"].namespace for info in spec.factor_infos.values()]
        ours = BiasedRegression.from_formula(
            model.formula,
            data.frame,
            weights=None if weights is None else spread,
            eval_env=ChainMap(*scopes),
        )
        fitted = ours.exog @ ours.stats.design.observed.params
        is_in_order = not needs_order or list(ours.stats.names) == list(model.exog_names)
        if is_in_order and np.allclose(fitted, result.fittedvalues, 0, 1e-6 * np.std(model.endog)):
            return ours
    exog = pd.DataFrame(model.exog, data.row_labels, model.exog_names, copy=True)
    endog = pd.Series(model.endog, exog.index, name=model.endog_names, copy=True)
    if data.row_labels is None:
        return BiasedRegression(endog.to_numpy(), exog.to_numpy(), weights=weights)
    return BiasedRegression(endog, exog, weights=weights)
