"""Reads pyfixest's results, which keep nearly everything in private attributes."""

import copy
import math
from functools import partial

import numpy as np
import pandas as pd

from ..utility.arrays import FloatArray
from . import coefficient_roles as roles
from .record import (
    FittedModel,
    Foreign,
    LinearRows,
    codes_by_way,
    covariance_kind,
    covariance_label,
    kernel_clusters,
    not_linear,
    require_convergence,
)
from .separation import require_overlap

# The models that pyfixest iterates, and for which it uses a normal reference.
LIKELIHOODS = {
    "fepois": "Poisson",
    "feglm-logit": "Logit",
    "feglm-probit": "Probit",
    "feglm-gaussian": "GLM",
}
KINDS = {
    "iid": "classical",
    "hetero": "robust",
    "HC1": "robust",
    "HC2": "HC2",
    "HC3": "HC3",
    "CRV1": "clustered",
    "CRV3": "CR3",
}


def read_pyfixest(result: Foreign) -> FittedModel:
    """The results of feols, fepois, feglm, quantreg and the difference-in-differences functions."""
    method, names = result._method, [str(name) for name in result._coefnames]
    if not names:
        raise ValueError("The fit has only absorbed effects. Add a regressor before the |.")
    is_linear = method in ("feols", "twfe")
    label = LIKELIHOODS.get(method, method)
    if is_linear:
        label = "2SLS" if result._is_iv else "Fixed effects" if result._has_fixef else "OLS"
    if label in ("Poisson", "Logit", "Probit") and hasattr(result, "_data"):
        _refuse_separation(result, names, binary=label != "Poisson")
    require_convergence(getattr(result, "convergence", getattr(result, "_has_converged", 1)), label)
    # Two-way clustering lists the intersections too. did2s sets the count but not the flag.
    is_clustered = result._vcov_type.startswith("CRV") or method == "did2s"
    n_clusters = int(np.min(result._G)) if is_clustered else None
    # Absorbed effects would have to be estimated again, and pyfixest cannot predict from the rest.
    can_predict = (method == "feols" or method in LIKELIHOODS) and hasattr(result, "_data")
    can_predict &= not (result._has_fixef or result._is_iv or result._icovars)
    return FittedModel(
        roles.named_layout(str(result._depvar), names),
        result._beta_hat,
        result._vcov,
        label,
        covariance_label("cluster" if method == "did2s" else result._vcov_type_detail, n_clusters),
        nobs=int(result._N),
        df=math.inf if method in LIKELIHOODS else float(result._df_t),
        n_clusters=n_clusters or _kernel_clusters(result),
        constant=_constant(result, names),
        is_instrumented=result._is_iv,
        predict=partial(_predict, result) if can_predict else None,
        linear_rows=partial(_linear_rows, result) if is_linear else not_linear,
    )


def _constant(result: Foreign, names: list[str]) -> tuple[str, ...]:
    named = roles.named_constants(names)
    if named or result._has_fixef or result._method != "feols" or result._has_weights:
        return named
    return roles.constant_columns(names, result._X) if hasattr(result, "_X") else ()


def _kernel_clusters(result: Foreign) -> int | None:
    is_one_series = result._vcov_type_detail == "DK" or not getattr(result, "_panel_id", None)
    if result._vcov_type != "HAC" or not is_one_series:
        return None
    periods = int(result._df_t) + 1
    return kernel_clusters(periods, periods**0.25 if result._lag is None else result._lag)


def _design(result: Foreign) -> pd.DataFrame:
    """The regressors as given. The fit overwrote its own copy."""
    spec = result._model_spec.second_stage.rhs
    return pd.DataFrame(spec.get_model_matrix(result._data, context=result._context))


def _refuse_separation(result: Foreign, names: list[str], binary: bool) -> None:
    """pyfixest drops rows that absorbed effects separate, but not those that regressors do."""
    exog = _design(result)[names].to_numpy(float)
    if result._has_fixef:
        exog, names = np.column_stack([exog, np.ones(len(exog))]), [*names, "the absorbed effects"]
    response = np.ravel(result._Y_untransformed.loc[result._data.index])
    require_overlap(names, exog, response, np.ravel(result._Y_hat_response), binary)


def _predict(result: Foreign, params: FloatArray, /, *args: object, **options: object) -> object:
    changed = copy.copy(result)
    changed._beta_hat = np.array(params, dtype=float)
    # Without new data pyfixest would return the fitted values that it stored.
    newdata, *rest = args or [options.pop("newdata", None)]
    return changed.predict(result._data if newdata is None else newdata, *rest, **options)


def _linear_rows(result: Foreign) -> LinearRows:
    if not hasattr(result, "_X") or (result._has_weights and result._weights_type != "aweights"):
        not_linear()
    kind = covariance_kind(result._vcov_type_detail, KINDS)
    ways = result._cluster_df.iloc[:, : len(result._clustervar)] if result._is_clustered else None
    data = getattr(result, "_data", pd.DataFrame())
    return LinearRows(
        response=np.ravel(result._Y_untransformed),
        columns=data[[name for name in result._coefnames if name in data]],
        labels=None,  # pyfixest renumbers the rows.
        weights=np.ravel(result._weights),
        regressors=result._X,
        instruments=result._Z if result._is_iv else None,
        residuals=np.ravel(result._u_hat),
        df_resid=result._N - result._df_k,
        kind=kind,
        clusters=codes_by_way(ways),
    )
