"""Reads pyfixest's results.

Only the coefficients are public. The private attributes that give the rest are used only here.
"""

import copy
import math
from functools import partial

import numpy as np
import pandas as pd

from ..utility.arrays import FloatArray, divide
from . import coefficient_roles as roles
from .record import FittedModel, Foreign, covariance_label, require_convergence, require_tested
from .rows import SERIAL, LinearRows, codes_by_way, no_rows, steps_within
from .separation import require_overlap

# The models that pyfixest iterates, and for which it uses a normal reference.
LIKELIHOODS = {"Fepois": "Poisson", "Felogit": "Logit", "Feprobit": "Probit", "Fegaussian": "GLM"}
MODELS = {"Feols": "OLS", "Feiv": "2SLS", "Quantreg": "QuantReg", **LIKELIHOODS}
KINDS = {
    **dict.fromkeys(["iid", "nid"], "classical"),
    **dict.fromkeys(["hetero", "HC1"], "robust"),
    "HC2": "HC2",
    "HC3": "HC3",
    "CRV1": "clustered",
    "CRV3": "CR3",
    "NW": "HAC",
    "DK": "hac-groupsum",
}


def read_pyfixest(result: Foreign) -> FittedModel:
    """The results of feols, fepois, feglm, quantreg, did2s and event_study."""
    name, is_two_step = type(result).__name__, getattr(result, "_method", None) == "did2s"
    require_tested(name, MODELS, "model")
    if not len(result._vcov):
        raise ValueError("The fit has only absorbed effects. Add a regressor before the |.")
    # did2s overwrites the covariance of its second step, and not always that covariance's name.
    cov_type = "CRV1" if is_two_step else result._vcov_type_detail
    require_tested(cov_type, KINDS, "covariance")
    kind, params = KINDS[cov_type], result.coef()
    kind = "hac-panel" if kind == "HAC" and result._panel_id else kind
    names, absorbed = list(map(str, params.index)), _absorbed(result)
    label = "did2s" if is_two_step else MODELS[name]
    label = "Fixed effects" if absorbed and label == "OLS" else label
    if label in ("Poisson", "Logit", "Probit") and hasattr(result, "_data"):
        _refuse_separation(result, names, binary=label != "Poisson")
    require_convergence(getattr(result, "convergence", getattr(result, "_has_converged", 1)), label)
    n_clusters = int(np.min(result._G)) if cov_type.startswith("CRV") else None
    constant, has_rows = roles.named_constants(names), hasattr(result, "_X")
    if has_rows and not (constant or absorbed):
        used = np.ravel(result._weights) > 0
        constant = roles.constant_columns(
            names, divide(result._X, np.sqrt(result._weights), 0)[used]
        )
    # Absorbed effects would have to be estimated again, and pyfixest cannot predict from the rest.
    can_predict = label in ("OLS", *LIKELIHOODS.values()) and not (absorbed or result._icovars)
    return FittedModel(
        roles.named_layout(str(result._depvar), names),
        params,
        result._vcov,
        label,
        covariance_label(cov_type, n_clusters),
        kind,
        nobs=int(result._N),
        df=math.inf if name in LIKELIHOODS else float(result._df_t),
        n_clusters=n_clusters,
        constant=constant,
        # Without the rows, dummies that stand in for a constant cannot be found.
        knows_slopes=bool(has_rows or constant or absorbed),
        absorbed=absorbed,
        is_linear=label in ("OLS", "Fixed effects", "2SLS") and result._weights_type == "aweights",
        is_instrumented=name == "Feiv",
        is_stripped=not hasattr(result, "_data" if kind in SERIAL else "_X"),
        predict=partial(_predict, result) if can_predict and hasattr(result, "_data") else None,
        rows=partial(_rows, result, kind) if label not in ("did2s", "QuantReg") else no_rows,
    )


def _absorbed(result: Foreign) -> tuple[str, ...]:
    return tuple(result._fixef.replace(" ", "").split("+")) if result._fe is not None else ()


def _refuse_separation(result: Foreign, names: list[str], binary: bool) -> None:
    """pyfixest drops rows that absorbed effects separate, but not those that regressors do."""
    unfitted = copy.copy(result)  # The fit overwrote the response and the regressors.
    unfitted._data = result._data.copy()
    unfitted.prepare_model_matrix()
    exog, used = unfitted._X[names].to_numpy(float), np.ravel(unfitted._weights) > 0
    if result._fe is not None:
        exog, names = np.column_stack([exog, np.ones(len(exog))]), [*names, "the absorbed effects"]
    response, mean = np.ravel(unfitted._Y), np.ravel(result._Y_hat_response)
    require_overlap(names, exog[used], response[used], mean[used], binary)


def _predict(result: Foreign, params: FloatArray, /, *args: object, **options: object) -> object:
    changed = copy.copy(result)
    changed._beta_hat = np.array(params, dtype=float)
    # Without new data pyfixest would return the fitted values that it stored.
    newdata, *rest = args or [options.pop("newdata", None)]
    return changed.predict(result._data if newdata is None else newdata, *rest, **options)


def _rows(result: Foreign, kind: str) -> LinearRows:
    # Only within a cluster do copies of a row act as its weight does.
    has_copies = result._weights_type == "fweights" and kind != "clustered"
    if has_copies or not hasattr(result, "_data" if kind in SERIAL else "_X"):
        no_rows()
    data = getattr(result, "_data", pd.DataFrame(index=range(len(result._X))))
    groups, time, lags = None, None, 0
    if kind in ("clustered", "CR3"):  # After two ways comes their intersection.
        groups = result._cluster_df.iloc[:, :2]
    elif kind in SERIAL:
        time = np.unique(data[result._time_id], return_inverse=True)[1]
        lags = int((time.max() + 1) ** 0.25) if result._lag is None else result._lag
        if kind == "hac-panel":
            groups = data[result._panel_id]
            time = steps_within(pd.factorize(groups)[0], time)
    return LinearRows(
        kind=kind,
        clusters=codes_by_way(groups),
        groups=groups,
        time=time,
        maxlags=lags,
        regressors=result._X,
        residuals=np.ravel(result._u_hat),
        weights=np.ravel(result._weights),
        df_resid=result._N - result._df_k,
        instruments=result._Z if type(result).__name__ == "Feiv" else None,
        absorbed=codes_by_way(result._fe),
        response=np.ravel(result._Y_untransformed),
        columns=data[[name for name in result.coef().index if name in data]],
        labels=None,  # pyfixest renumbers the rows.
    )
