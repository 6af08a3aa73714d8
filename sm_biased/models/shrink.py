"""The comparison for a model that another library has fitted."""

import warnings
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS, WLS

from ..core.rule import Rule
from ..covariance.options import COV_TYPES
from ..fit.base import InferenceWarning
from ..fit.defaults import default_estimators
from ..fit.member import run_rules
from ..interop import FittedModel, read_result
from ..interop.from_statsmodels import formula_spec, new_design
from ..interop.reader import origin_of
from ..interop.record import Foreign
from ..restrictions.restriction import RestrictionLike
from ..restrictions.selecting import Terms, find_columns
from ..results.comparison import Comparison, run_all
from ..results.shrunk_results import ForeignFit, ShrunkResults
from ..utility.arrays import BoolArray, FloatArray
from ..utility.checks import check_flag, check_level, listing
from ..utility.layout import Layout
from .regression import BiasedRegression


def shrink(
    result: Foreign | tuple[object, object],
    estimators: Mapping[str, Rule] | None = None,
    *,
    restriction: RestrictionLike = None,
    focus: Terms | None = None,
    alpha: float = 0.05,
    calibrate: bool = True,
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
    calibrate : bool
        Whether tests and intervals under a robust covariance take a reference that allows for its
        bias and noise on this design. If False they are the textbook's, as the source prints them.

    Returns
    -------
    ShrunkResults
        With the columns ``base``, ``stein``, ``pretest`` and ``restricted``. An OLS or WLS result
        gives the `Comparison` of `BiasedRegression` instead.

    Raises
    ------
    ValueError
        If the model or its covariance is not among those tested, the fit did not converge or was
        penalised, or the covariance of what is restricted is singular.

    Warns
    -----
    InferenceWarning
        If an estimate lies outside the model's parameter space, as a negative variance does.

    Examples
    --------
    >>> grades = sm.datasets.spector.load_pandas().data
    >>> logit = sm.Logit.from_formula("GRADE ~ GPA + TUCE + PSI", grades).fit(disp=0)
    >>> print(f"{shrink(logit).estimates['stein'].tuning['weight']:.3f}")
    0.881
    """
    calibrate = check_flag("calibrate", calibrate)
    if isinstance(ours := origin_of(result), Comparison):
        old = ours._fit
        if not calibrate and old.outcome.robust and old.covariance.calibrate:
            raise ValueError("This fit is calibrated already. Pass calibrate=False to its fit().")
        columns = () if focus is None else find_columns(focus, old.design.layout)
        design = old.design.with_restriction(restriction, columns)
        return run_all(replace(old, design=design, alpha=check_level(alpha)), estimators)
    source = read_result(result)
    if (options := _as_our_covariance(result, source, calibrate)) is not None:
        model = _as_regression(result, source.layout, _is_matrix(restriction))
        return model.fit(estimators, restriction=restriction, focus=focus, alpha=alpha, **options)
    if restriction is None and not source.knows_slopes:
        raise ValueError(
            f"It cannot be told which parameters of this {source.label} fit are slopes, to be "
            f"shrunk towards zero. Give restriction=, in terms of {listing(source.names)}."
        )
    fit = ForeignFit.build(source, restriction, focus, alpha, calibrate)
    fit, members = run_rules(fit, estimators, default_estimators(fit))
    outside = (name for name, one in members.items() if not source.is_feasible(one.estimate.params))
    if (fit := replace(fit, infeasible=tuple(outside))).infeasible:
        warnings.warn(fit.infeasible_note, InferenceWarning, stacklevel=2)
    return ShrunkResults(fit, members, "base")


def _as_our_covariance(result: Any, source: FittedModel, calibrate: bool) -> dict[str, Any] | None:
    """The options of `BiasedRegression.fit` that repeat an OLS or WLS fit of statsmodels."""
    if type(getattr(result, "model", None)) not in (OLS, WLS) or result.model.exog is None:
        return None
    known = {name.lower(): one.keywords for name, one in COV_TYPES.items()}
    allowed = known.get(result.cov_type.lower())
    rows, given = source.rows(), result.cov_kwds
    if allowed is None or rows.kernel == "other":
        return None
    corrections = {
        "use_correction": given.get("use_correction"),
        "df_correction": given.get("adjust_df"),
    }
    keywords = {key: value for key, value in corrections.items() if key in allowed}
    return {
        "cov_type": result.cov_type,
        "cov_kwds": keywords | rows.cov_kwds(rows.weights > 0),
        # statsmodels gives the normal to a robust fit unasked, and that would not be calibrated.
        "use_t": bool(result.use_t) or (calibrate and rows.kind != "classical"),
        "calibrate": calibrate,
    }


def _is_matrix(restriction: RestrictionLike) -> bool:
    parts = restriction if isinstance(restriction, list | tuple) else [restriction]
    return not all(isinstance(part, str | Mapping | None) for part in parts)


def _as_regression(result: Any, layout: Layout, needs_order: bool) -> BiasedRegression:
    """A model of the result's own columns, which also has its formula if that gives the same."""
    model, data = result.model, result.model.data
    weights = np.broadcast_to(model.weights, len(model.endog))
    with suppress(AttributeError, ValueError, TypeError):  # No formula, or not one that we read.
        ours = _from_formula(model, weights)
        if _has_same_columns(ours, model, weights > 0, needs_order):
            return ours
    endog, exog = np.array(model.endog), np.array(model.exog)
    if data.row_labels is not None:
        exog = pd.DataFrame(exog, data.row_labels, model.exog_names)
        endog = pd.Series(endog, data.row_labels, name=model.endog_names)
    ours = BiasedRegression(endog, exog, weights=None if np.all(weights == 1) else weights)
    if hasattr(model, "formula"):
        stats = replace(ours.stats, layout=layout, build_columns=partial(new_design, result))
        ours._adopt(stats, ours._sample)
    return ours


def _from_formula(model: Foreign, weights: FloatArray) -> BiasedRegression:
    data = model.data
    spread = np.zeros(len(data.frame))
    spread[np.delete(np.arange(len(spread)), getattr(data, "missing_row_idx", []))] = weights
    # Only patsy keeps the names that the formula used. A formula of formulaic's may still use np.
    factors = getattr(formula_spec(model), "factor_infos", {}).values()
    scopes = ChainMap(*(factor.state["eval_env"].namespace for factor in factors), {"np": np})
    return BiasedRegression.from_formula(
        model.formula,
        data.frame,
        weights=None if np.all(weights == 1) else spread,
        eval_env=scopes,
    )


def _has_same_columns(
    ours: BiasedRegression, model: Foreign, used: BoolArray, needs_order: bool
) -> bool:
    """A boolean gets another name and place here, which would misplace a restriction's matrix."""
    own, names = list(ours.stats.names), list(model.exog_names)
    if own != names and (needs_order or len(own) != len(names)):
        return False
    places = [own.index(name if name in own else name.replace("[T.True]", "")) for name in names]
    found = np.column_stack([ours.endog, ours.exog[:, places]])
    given = np.column_stack([model.endog, model.exog])[used]
    return np.allclose(found, given, rtol=0, atol=1e-9 * np.abs(given).max(axis=0))
