"""Reads linearmodels' instrumental-variable and panel results.

A panel result has no public way to its covariance's settings or to the transformed rows, nor has
any model to its absorbed factors. The private attributes that give them are used only here.
"""

import math
from functools import partial

import numpy as np
import pandas as pd

from ..inputs.columns import as_numbers, get_column, to_frame
from ..utility.arrays import FloatArray, IntArray
from ..utility.checks import listing
from ..utility.layout import Layout
from . import coefficient_roles as roles
from .record import FittedModel, Foreign, covariance_label, require_tested
from .rows import (
    Dependence,
    LinearRows,
    codes_by_way,
    count_clusters,
    orthonormal_columns,
    steps_within,
)

# These are least squares or 2SLS on a transformation of each row.
LINEAR = ("IV2SLS", "AbsorbingLS", "PanelOLS", "PooledOLS", "RandomEffects")
MODELS = (*LINEAR, "IVLIML", "IVGMM", "IVGMMCUE", "BetweenOLS", "FirstDifferenceOLS", "FamaMacBeth")
# A result of the IV module keeps whichever name its user gave the covariance.
IV_KINDS = {
    **dict.fromkeys(["unadjusted", "homoskedastic", "homo"], "classical"),
    **dict.fromkeys(["robust", "heteroskedastic", "hccm"], "robust"),
    **dict.fromkeys(["clustered", "one-way", "onewayclustered"], "clustered"),
    "kernel": "HAC",
}
PANEL_KINDS = {
    "Unadjusted": "classical",
    "Robust": "robust",
    "Clustered": "clustered",
    "Driscoll-Kraay": "hac-groupsum",
    "Autocorrelation Rob. Cov.": "hac-panel",
    "Fama-MacBeth Standard Cov": "clustered",
    "Fama-MacBeth Kernel Cov": "hac-groupsum",
}


def read_linearmodels(result: Foreign) -> FittedModel:
    """The results of one equation. None of them records whether an iteration converged."""
    model = getattr(result, "model", result)
    name = type(model).__name__
    require_tested(name, MODELS, "model")
    is_instrumented, estimator = hasattr(result, "first_stage"), _panel_estimator(result)
    label = "OLS" if name == "IV2SLS" and not is_instrumented else name.removeprefix("IV")
    design, response = _design(result), str(_frame(model.dependent).columns[0])
    names, has_formula = tuple(design.columns), getattr(model, "formula", None)
    dependence = _panel_dependence(result, estimator) if estimator else _iv_dependence(result)
    n_clusters, absorbed = count_clusters(dependence.clusters), _absorbed(model)
    is_debiased = estimator._debiased if estimator else result.debiased
    return FittedModel(
        roles.named_layout(response, names) if has_formula else Layout(response, names),
        result.params,
        result.cov,
        label,
        covariance_label((estimator.name if estimator else result.cov_type).lower(), n_clusters),
        dependence.kind,
        nobs=int(result.nobs),
        df=float(result.df_resid) if is_debiased else math.inf,
        n_clusters=n_clusters,
        constant=roles.constant_columns(names, design.to_numpy()) if model.has_constant else (),
        absorbed=tuple(absorbed),
        # Random effects mix an entity's rows, which only clusters allow for.
        is_linear=name in LINEAR and (name != "RandomEffects" or dependence.kind == "clustered"),
        is_instrumented=is_instrumented,
        predict=partial(_predict, design),
        rows=partial(_rows, result, dependence, list(absorbed.values())),
    )


def _panel_estimator(result: Foreign) -> Foreign | None:
    """What computed a panel result's covariance. The result keeps only one of its methods."""
    return result._deferred_cov.__self__ if hasattr(result, "entity_info") else None


def _iv_dependence(result: Foreign) -> Dependence:
    name, settings = result.cov_type.lower().removesuffix("covariance"), result.cov_config
    require_tested(name, IV_KINDS, "covariance")
    if name != "kernel":
        groups = settings.get("clusters")
        return Dependence(kind=IV_KINDS[name], clusters=codes_by_way(groups), groups=groups)
    time, kernel = np.arange(result.nobs), settings["kernel"].replace("newey-west", "bartlett")
    return Dependence(kind="HAC", time=time, maxlags=settings["bandwidth"], kernel=kernel)


def _panel_dependence(result: Foreign, estimator: Foreign) -> Dependence:
    require_tested(estimator.name, PANEL_KINDS, "covariance")
    kind, units = PANEL_KINDS[estimator.name], []
    if kind in ("classical", "robust"):
        return Dependence(kind=kind)
    if hasattr(result, "all_params"):  # Fama and MacBeth's rows are the periods' estimates.
        time = np.repeat(np.arange(len(result.all_params.dropna())), len(result.params))
    else:
        time = np.unique(np.ravel(estimator._time_ids), return_inverse=True)[1]
    if kind == "clustered":
        clusters = codes_by_way(getattr(estimator, "_clusters", time))
        entities = result.model.dependent.index.get_level_values(0)  # The fit keeps only codes.
        is_entity = np.array_equal(clusters, codes_by_way(entities))
        return Dependence(kind=kind, clusters=clusters, groups=entities if is_entity else None)
    usual = math.floor(4 * ((time.max() + 1) / 100) ** (2 / 9))
    lags = usual if estimator._bandwidth is None else estimator._bandwidth
    if kind == "hac-panel":
        units = codes_by_way(estimator._entity_ids)
        time = steps_within(units[0], time)
    kernel = estimator._kernel.lower().replace("newey-west", "bartlett")
    return Dependence(kind=kind, clusters=units, time=time, maxlags=lags, kernel=kernel)


def _absorbed(model: Foreign) -> dict[str, IntArray]:
    """Each absorbed factor's codes, by name."""
    factors = {}
    if type(model).__name__ == "AbsorbingLS":
        factors = dict(model._absorb_inter.cat.items())
    elif type(model).__name__ == "PanelOLS":
        index, flags = model.dependent.index, (model.entity_effects, model.time_effects)
        for level in np.flatnonzero(flags):
            factors[index.names[level] or ("entity", "time")[level]] = index.codes[level]
        if model.other_effects:
            factors |= dict(model._other_effect_cats.dataframe.items())
    return {str(name): pd.factorize(values)[0] for name, values in factors.items()}


def _frame(data: Foreign) -> pd.DataFrame:
    return data.dataframe if hasattr(data, "dataframe") else data.pandas


def _design(result: Foreign) -> pd.DataFrame:
    """The regressors as given, less any that absorbed effects made redundant."""
    parts = [getattr(result.model, name, None) for name in ("exog", "endog")]
    frames = [_frame(part) for part in parts if part is not None and part.shape[-1]]
    columns = [name for frame in frames for name in frame.columns]
    design = pd.DataFrame(np.hstack(frames), _frame(result.model.dependent).index, columns)
    return design[result.params.index].rename(columns=str)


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


def _rows(result: Foreign, dependence: Dependence, absorbed: list[IntArray]) -> LinearRows:
    model, name, design = result.model, type(result.model).__name__, _design(result)
    weights, instruments = np.ravel(_frame(model.weights)), None
    if name == "FamaMacBeth":  # The mean of each coefficient's series, in units of its spread.
        series = result.all_params.dropna().to_numpy()
        regressors = np.tile(np.diag(1 / series.std(axis=0)), (len(series), 1))
        residuals = np.ravel((series - series.mean(axis=0)) / series.std(axis=0))
    elif estimator := _panel_estimator(result):
        regressors, residuals = estimator._x, np.ravel(estimator.eps)
    elif name == "AbsorbingLS":
        regressors, residuals = model.absorbed_exog.to_numpy(), np.ravel(result.wresids)
    else:
        root = np.sqrt(weights)[:, None]
        regressors, residuals = design.to_numpy() * root, np.ravel(result.wresids)
        if hasattr(result, "first_stage"):
            instruments = _instruments(result, regressors, root)
    return LinearRows(
        **vars(dependence),
        regressors=regressors,
        residuals=residuals,
        weights=weights if name in LINEAR else np.ones(len(residuals)),
        df_resid=result.df_resid,
        instruments=instruments,
        absorbed=absorbed,
        response=np.ravel(_frame(model.dependent)),
        columns=design,
        labels=design.index,
    )


def _instruments(result: Foreign, regressors: FloatArray, root: FloatArray) -> FloatArray:
    """Instruments with which 2SLS gives the estimate: Z, or ZWZ'X for GMM, or X - kMX for LIML."""
    model = result.model
    given = np.hstack([model.exog.ndarray, model.instruments.ndarray]) * root
    if type(model).__name__ == "IV2SLS":
        return given
    if hasattr(result, "weight_matrix"):
        return given @ (np.asarray(result.weight_matrix) @ (given.T @ regressors))
    basis = orthonormal_columns(given)
    return regressors - result.kappa * (regressors - basis @ (basis.T @ regressors))
