"""Reads linearmodels' instrumental-variable and panel results."""

import math
from functools import partial

import numpy as np
import pandas as pd

from ..inputs.columns import as_numbers, get_column, to_frame
from ..utility.arrays import FloatArray, divide
from ..utility.checks import NotApplicable, listing
from ..utility.layout import Layout
from . import coefficient_roles as roles
from .record import (
    FittedModel,
    Foreign,
    LinearRows,
    codes_by_way,
    count_clusters,
    covariance_kind,
    covariance_label,
    kernel_clusters,
    not_linear,
)

KINDS = {
    "HomoskedasticCovariance": "classical",
    "HeteroskedasticCovariance": "robust",
    "ClusteredCovariance": "clustered",
}
# The estimators that are least squares or 2SLS on a transformation of each row.
LINEAR = ("OLS", "2SLS", "AbsorbingLS", "PanelOLS", "PooledOLS", "RandomEffects")


def read_linearmodels(result: Foreign) -> FittedModel:
    """The results of one equation. None of them records whether an iteration converged."""
    model = getattr(result, "model", None)
    if model is None or not hasattr(model, "dependent"):
        raise TypeError(f"{type(result).__name__} is not supported. Pass (params, cov) instead.")
    label = type(model).__name__.removeprefix("IV")
    label = "OLS" if label == "2SLS" and not model.endog.shape[1] else label
    names = [str(name) for name in result.params.index]
    response = str(_frame(model.dependent).columns[0])
    has_formula = getattr(model, "formula", None)
    n_clusters = count_clusters(codes_by_way(_groups(result)))
    design = _design(result)
    constant = roles.constant_columns(names, design.to_numpy()) if model.has_constant else ()
    return FittedModel(
        roles.named_layout(response, names) if has_formula else Layout(response, tuple(names)),
        result.params,
        _covariance(result, constant),
        label,
        covariance_label(str(result._cov_type).lower(), n_clusters),
        nobs=int(result.nobs),
        df=float(result.df_resid) if result._debiased else math.inf,
        n_clusters=n_clusters or _kernel_clusters(result),
        constant=constant,
        is_instrumented=hasattr(result, "first_stage"),
        predict=partial(_predict, design),
        linear_rows=partial(_linear_rows, result, label) if label in LINEAR else not_linear,
    )


def _covariance(result: Foreign, constant: tuple[str, ...]) -> FloatArray:
    """The fit's, made invertible if the effects leave the intercept no variance of its own."""
    cov = np.array(result.cov, dtype=float)
    scaled = divide(cov, np.outer(result.std_errors, result.std_errors), 0.0)
    has_effects = getattr(result, "included_effects", None) and np.isfinite(scaled).all()
    if has_effects and abs(np.linalg.eigvalsh(scaled)[0]) < 1e-8:
        places = np.flatnonzero(result.params.index.isin(constant))
        cov[places, places] *= 1 + 1e-7
    return cov


def _kernel_clusters(result: Foreign) -> int | None:
    if result._cov_type == "Driscoll-Kraay":
        estimator, periods = _estimator(result), int(result.time_info.total)
        usual = np.floor(4 * (periods / 100) ** (2 / 9))
        return kernel_clusters(
            periods, usual if estimator._bandwidth is None else estimator._bandwidth
        )
    lags = getattr(result, "cov_config", {}).get("bandwidth")
    return None if lags is None else kernel_clusters(int(result.nobs), lags)


def _frame(data: Foreign) -> pd.DataFrame:
    return data.dataframe if hasattr(data, "dataframe") else data.pandas


def _design(result: Foreign) -> pd.DataFrame:
    """The regressors as given, less any that absorbed effects made redundant."""
    parts = [getattr(result.model, name, None) for name in ("exog", "endog")]
    frames = [_frame(part) for part in parts if part is not None and part.shape[-1]]
    columns = [name for frame in frames for name in frame.columns]
    design = pd.DataFrame(np.hstack(frames), _frame(result.model.dependent).index, columns)
    return design[result.params.index].rename(columns=str)


def _estimator(result: Foreign) -> Foreign:
    """The object that computed the covariance. Panel results keep only one of its methods."""
    return getattr(result, "_cov_estimator", None) or result._deferred_cov.__self__


def _groups(result: Foreign) -> FloatArray | None:
    if not str(result._cov_type).lower().startswith("cluster"):
        return None
    estimator = _estimator(result)  # That of GMM keeps them among its settings.
    return estimator._clusters if hasattr(estimator, "_clusters") else estimator.config["clusters"]


def _predict(
    design: pd.DataFrame, params: FloatArray, /, *args: object, **options: object
) -> object:
    """The linear index, without any effects, for the fitted rows or for ``exog``.

    linearmodels' own ``predict`` learns levels and transforms afresh from new data, which can
    silently change what the coefficients mean. So new data must hold the finished columns.
    """
    return _new_design(design, *args, **options) @ np.asarray(params, dtype=float)


def _new_design(design: pd.DataFrame, exog: object = None) -> pd.DataFrame:
    if exog is None:
        return design
    frame = to_frame(exog, "exog").rename(columns=str)
    ones = [name for name in roles.named_constants(design.columns) if name not in frame]
    frame = frame.assign(**dict.fromkeys(ones, 1.0))
    if absent := [name for name in design.columns if name not in frame]:
        raise ValueError(
            "To predict from a linearmodels fit, new data need a column for each coefficient; "
            f"they lack {listing(absent)}. Add columns of those names."
        )
    columns = {name: as_numbers(get_column(frame, name), name) for name in design.columns}
    return pd.DataFrame(columns, frame.index)


def _linear_rows(result: Foreign, label: str) -> LinearRows:
    model, estimator, design = result.model, _estimator(result), _design(result)
    kind = covariance_kind(type(estimator).__name__, KINDS)
    if label == "RandomEffects" and kind != "clustered":
        raise NotApplicable("random effects mix an entity's rows, and the fit is not clustered")
    return LinearRows(
        response=np.ravel(_frame(model.dependent)),
        columns=design,
        labels=design.index,
        weights=np.ravel(_frame(model.weights)),
        regressors=estimator.x if hasattr(estimator, "x") else estimator._x,
        instruments=estimator.z if label == "2SLS" else None,
        residuals=np.ravel(estimator.eps),
        df_resid=result.df_resid,
        kind=kind,
        clusters=codes_by_way(_groups(result)),
    )
