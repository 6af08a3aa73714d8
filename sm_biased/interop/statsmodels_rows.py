"""The least-squares problem that a statsmodels fit solves, if only in its last step."""

import numpy as np
import pandas as pd

from ..utility.arrays import FloatArray, divide
from .record import Foreign
from .rows import Dependence, LinearRows, no_rows

SINGLE_INDEX = ("Logit", "Probit", "Poisson", "GLM")


def statsmodels_rows(result: Foreign, dependence: Dependence) -> LinearRows:
    """Weighted rows whose sandwich is the result's covariance, but for a constant factor."""
    model, params, name = result.model, np.asarray(result.params), type(result.model).__name__
    is_rescaled = getattr(result, "cov_kwds", {}).get("scaling_factor")
    if getattr(model, "exog", None) is None or is_rescaled:
        no_rows()
    if np.any(getattr(model, "freq_weights", 1) != 1) and dependence.kind != "clustered":
        no_rows()  # Only within a cluster do copies of a row act as its weight does.
    if name in ("GLS", "GLSAR"):
        return _whitened(dependence, model.wexog, result.wresid)
    if name == "GEE":
        return _estimating_equations(result, dependence)
    if name == "MNLogit" and dependence.kind == "clustered":
        return _multinomial(result, dependence)
    if getattr(model, "loglike_method", None) == "nb2" and dependence.kind == "clustered":
        return _negative_binomial(result, dependence)
    if name in SINGLE_INDEX:
        weights = np.abs(model.hessian_factor(params))
        residuals = divide(model.score_factor(params), weights, 0.0)
    elif name in ("OLS", "WLS", "IV2SLS"):
        weights = np.broadcast_to(getattr(model, "weights", 1.0), len(model.exog))
        residuals = model.endog - model.exog @ params
    else:
        no_rows()
    root, instruments = np.sqrt(weights), getattr(model, "instrument", None)
    return LinearRows(
        **vars(dependence),
        regressors=model.exog * root[:, None],
        residuals=residuals * root,
        weights=weights,
        df_resid=result.df_resid,
        instruments=None if instruments is None else np.asarray(instruments, dtype=float),
        response=model.endog,
        columns=pd.DataFrame(model.exog, columns=list(map(str, model.exog_names))),
        labels=model.data.row_labels,
    )


def _whitened(dependence: Dependence, regressors: FloatArray, residuals: FloatArray) -> LinearRows:
    count, width = regressors.shape
    return LinearRows(
        **vars(dependence),
        regressors=regressors,
        residuals=residuals,
        weights=np.ones(count),
        df_resid=count - width,
    )


def _estimating_equations(result: Foreign, dependence: Dependence) -> LinearRows:
    model, mean = result.model, np.asarray(result.fittedvalues)
    structure = type(model.cov_struct).__name__
    if structure not in ("Independence", "Exchangeable") or not dependence.clusters:
        no_rows()
    weights = model.family.weights(mean) * (1.0 if model.weights is None else model.weights)
    residuals = (model.endog - mean) * model.family.link.deriv(mean)
    rows = np.column_stack([model.exog, residuals]) * np.sqrt(weights)[:, None]
    if structure == "Exchangeable":  # Subtracting a share of each cluster's mean decorrelates it.
        (codes,), correlation = dependence.clusters, model.cov_struct.dep_params
        kept = np.sqrt((1 - correlation) / (1 + (np.bincount(codes) - 1) * correlation))
        rows -= (1 - kept[codes, None]) * pd.DataFrame(rows).groupby(codes).transform("mean").values
    return _whitened(dependence, rows[:, :-1], rows[:, -1])


def _multinomial(result: Foreign, dependence: Dependence) -> LinearRows:
    """Stack a row for each observation and outcome, with its Pearson residual."""
    model, probabilities = result.model, result.predict()
    count, root = probabilities.shape[1], np.sqrt(probabilities)
    slopes = root[:, :, None] * (np.eye(count) - probabilities[:, None, :])[:, :, 1:]
    regressors = np.einsum("ik,ijm->ijkm", model.exog, slopes).reshape(probabilities.size, -1)
    residuals = divide(model.wendog - probabilities, root, 0.0)
    return _whitened(_repeated(dependence, count), regressors, residuals.ravel())


def _negative_binomial(result: Foreign, dependence: Dependence) -> LinearRows:
    """Stack two rows for each observation: for its mean, and for what that leaves of alpha."""
    model, params, mean = result.model, np.asarray(result.params), result.predict()
    count, spread, information = len(mean), 1 + params[-1] * mean, -model.hessian(params)
    root = np.sqrt(mean * (1 + params[-1] * model.endog)) / spread
    slopes = np.linalg.solve(information[:-1, :-1], information[:-1, -1])
    if not (left := information[-1, -1] - information[-1, :-1] @ slopes) > 0:
        no_rows()  # Alpha is at zero.
    regressors = np.zeros((count, 2, len(params)))
    regressors[:, 0] = np.column_stack([model.exog, model.exog @ slopes]) * root[:, None]
    regressors[:, 1, -1] = np.sqrt(left / count)
    of_mean = (model.endog - mean) / spread / root
    of_alpha = model.score_obs(params) @ np.append(-slopes, 1) / np.sqrt(left / count)
    residuals = np.column_stack([of_mean, of_alpha]).ravel()
    return _whitened(_repeated(dependence, 2), regressors.reshape(2 * count, -1), residuals)


def _repeated(dependence: Dependence, times: int) -> Dependence:
    return Dependence(
        kind=dependence.kind,
        clusters=[np.repeat(codes, times) for codes in dependence.clusters],
        groups=np.repeat(np.asarray(dependence.groups), times, axis=0),
    )
