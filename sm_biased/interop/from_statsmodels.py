"""Reads statsmodels' results."""

import copy
import math
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS, WLS

from ..utility.arrays import FloatArray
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
    require_convergence,
)
from .separation import require_multinomial_overlap, require_overlap

KINDS = {
    "nonrobust": "classical",
    "hc0": "robust",
    "hc1": "robust",
    "hc2": "HC2",
    "hc3": "HC3",
    "cluster": "clustered",
    "cr2": "CR2",
    "cr3": "CR3",
}
BINARY = ("Logit", "Probit", "Binomial")
COUNTS = ("Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson")
# Time-series models mark their variances and transition probabilities only by name, and so does
# OrdinalGEE its thresholds.
VARIANCES = re.compile(r"(sigma2|measurement_variance|(sqrt\.)?(var|cov)\.|p\[\d+->).*")
THRESHOLDS = re.compile(r"I\(y>.*\)")


def read_statsmodels(wrapped: Foreign) -> FittedModel:
    """Any result with a vector of coefficients, and MNLogit's matrix of them."""
    result = getattr(wrapped, "_results", wrapped)
    model = result.model
    label = type(model).__name__.replace("IV2SLS", "2SLS")
    _refuse_penalty(wrapped, label)  # Some flags are set on the wrapper only.
    if label != "MNLogit" and (np.ndim(result.params) != 1 or not hasattr(result, "cov_params")):
        raise TypeError(f"{label} results are not supported. Pass (params, cov) instead.")
    layout = _layout(result)
    # MNLogit's covariance runs by equation. Ours runs by regressor, to keep each term together.
    order = np.arange(np.size(result.params)).reshape(np.shape(result.params), order="F").ravel()
    _refuse_separation(result, label, layout)
    # fit_constrained optimises a smaller model, and fills in this one without any step.
    require_convergence(_converged(getattr(wrapped, "results_constrained", wrapped), label), label)
    try:
        cov = np.atleast_2d(result.cov_params())[np.ix_(order, order)]
    except ValueError as error:
        raise ValueError(
            f"The {label} fit has no covariance: its Hessian was skipped or is singular. Refit it, "
            "without any collinear columns."
        ) from error
    n_clusters = getattr(model, "num_group", None) or count_clusters(codes_by_way(_groups(result)))
    is_plain = type(model) in (OLS, WLS) and model.exog is not None
    df = getattr(result, "df_resid_inference", getattr(result, "df_resid", math.inf))
    constant, ancillary, unidentified = _roles(result, layout.names)
    return FittedModel(
        layout,
        np.ravel(result.params),
        cov,
        label,
        covariance_label(_covariance_name(result, label), n_clusters),
        nobs=_count_rows(result),
        df=float(df) if getattr(result, "use_t", False) else math.inf,
        n_clusters=n_clusters or _kernel_clusters(result),
        constant=constant,
        ancillary=ancillary,
        unidentified=unidentified,
        is_least_squares=is_plain,
        is_instrumented=hasattr(model, "instrument"),
        predict=partial(_predict, wrapped) if hasattr(result, "predict") else None,
        linear_rows=partial(linear_rows, result) if is_plain or label == "2SLS" else not_linear,
    )


def _refuse_penalty(result: Foreign, label: str) -> None:
    model = result.model
    if (
        type(result).__name__.startswith(("Regularized", "L1"))
        or getattr(result, "regularized", False)
        or (hasattr(model, "penal") and np.any(getattr(model, "alpha", model.pen_weight)))
        # MixedLM.fit_regularized leaves no mark but the lack of what MixedLM.fit records.
        or (label == "MixedLM" and (model.fe_pen is not None or not hasattr(result, "freepat")))
    ):
        raise ValueError(
            f"This {label} fit is regularised, so it is already biased and has no valid "
            "covariance. Pass the result of an unpenalised fit()."
        )


def _refuse_separation(result: Foreign, label: str, layout: Layout) -> None:
    model = result.model
    family = type(getattr(model, "family", model)).__name__
    if getattr(model, "exog", None) is None:
        return
    if label == "MNLogit":
        require_multinomial_overlap(layout.names, model.exog, model.wendog, result.predict())
    elif family in BINARY + COUNTS:
        require_overlap(layout.names, model.exog, model.endog, result.predict(), family in BINARY)


def _converged(result: Foreign, label: str) -> bool:
    if label in ("RLM", "QuantReg"):
        # These keep no flag, so ask whether the last step was small beside the standard errors.
        steps = (result.fit_history if label == "RLM" else result.history)["params"]
        return len(steps) < 2 or not np.any(np.abs(steps[-1] - steps[-2]) > 0.01 * result.bse)
    details = getattr(result, "fit_details", None)  # ARIMA by other methods than the Kalman filter.
    flags = [
        (getattr(result, "mle_retvals", None) or {}).get("converged", True),
        label == "GLSAR" or getattr(result, "converged", True),  # Any step of GLSAR is valid.
        getattr(details, "converged", None) is not False,
        getattr(getattr(details, "minimize_results", None), "status", 0) != 1,  # Out of steps.
    ]
    return all(flags)


def _layout(result: Foreign) -> Layout:
    data, count = result.model.data, len(result.params)
    names = getattr(result.model, "param_names", None) or data.param_names or ()
    names = [str(name) for name in names][:count]
    names += [f"x{number + 1}" for number in range(len(names), count)]
    responses = data.ynames if isinstance(data.ynames, list) else [data.ynames]
    response = ", ".join(map(str, responses))
    # statsmodels 0.15 renamed this, and there it may be formulaic's.
    spec = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
    if hasattr(spec, "term_codings"):
        layout = roles.patsy_layout(response, names, spec)  # type: ignore[arg-type]
    elif spec is not None:
        layout = roles.named_layout(response, names)
    else:
        layout = Layout(response, tuple(names))
    return layout if np.ndim(result.params) == 1 else _by_outcome(layout, result.model)


def _by_outcome(layout: Layout, model: Foreign) -> Layout:
    """A coefficient ``x[outcome]`` for each outcome but the first, all in the term ``x``."""
    outcomes = [str(outcome) for outcome in model._ynames_map.values()]
    # A formula spells the outcomes as y[a], y[b].
    parts = [re.fullmatch(r"(.+?)\[(.*)\]", outcome) for outcome in outcomes]
    response = parts[0][1] if parts[0] else layout.endog_name
    outcomes = [part[2] if part else outcome for part, outcome in zip(parts, outcomes)][1:]
    width = len(outcomes)
    terms = (
        replace(
            term,
            columns=range(term.columns.start * width, term.columns.stop * width),
            contrast=None,
            levels=(),
        )
        for term in layout.terms
    )
    names = (f"{name}[{outcome}]" for name in layout.names for outcome in outcomes)
    return Layout(response, tuple(names), tuple(terms))


def _roles(result: Foreign, names: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    """The constant, the ancillary and the unidentified coefficients."""
    model = result.model
    if hasattr(model, "_index_dates"):  # A time-series model, whose exog is only a part.
        return roles.named_constants(names), tuple(filter(VARIANCES.fullmatch, names)), ()
    # The main equation follows that of any excess zeros, and precedes the extra parameters.
    start = sum(name.startswith(("inflate_", "zm_")) for name in names)
    start *= hasattr(model, "k_inflate") or hasattr(model, "model1")
    exog = getattr(model, "exog", None)
    count = getattr(model, "k_fe", len(result.params) - start - getattr(model, "k_extra", 0))
    count = count if exog is None else exog.shape[1]
    width = len(names) // len(result.params)
    main = names[start : start + count * width]
    ancillary = tuple(name for name in names if name not in main or THRESHOLDS.fullmatch(name))
    constant: tuple[str, ...] = ()
    unidentified: tuple[str, ...] = ()
    for equation in (main[first::width] for first in range(width)):
        if exog is None:
            index = model.data.const_idx
            constant += () if index is None else (equation[int(index)],)
        else:
            constant += roles.constant_columns(equation, exog) if model.data.k_constant else ()
            unidentified += roles.unidentified_columns(equation, exog)
    return constant, ancillary, unidentified


def _count_rows(result: Foreign) -> int:
    if hasattr(result.model, "endog_orig"):  # Ordinal and nominal GEE repeat each row.
        return len(result.model.endog_orig)
    return int(result.nobs if hasattr(result, "nobs") else len(result.model.endog))


def _covariance_name(result: Foreign, label: str) -> str:
    """RLM, QuantReg and PHReg say "nonrobust" whatever they computed."""
    if label == "PHReg" and _groups(result) is not None:
        return "cluster"
    if label == "RLM":
        return str(result.fit_options["cov"]).upper()
    return "kernel" if label == "QuantReg" else str(getattr(result, "cov_type", "nonrobust"))


def _kernel_clusters(result: Foreign) -> int | None:
    keywords = getattr(result, "cov_kwds", None) or {}
    if (lags := keywords.get("maxlags")) is None or result.cov_type.lower() == "hac-panel":
        return None
    periods = np.unique(keywords["time"]).size if "time" in keywords else len(result.model.endog)
    return kernel_clusters(periods, lags)


def _groups(result: Foreign) -> FloatArray | None:
    if type(result.model).__name__ == "PHReg":
        return result.model.groups
    clustered = str(getattr(result, "cov_type", "")).lower().startswith("cluster")
    return result.cov_kwds["groups"] if clustered else None


def _predict(wrapped: Foreign, params: FloatArray, /, *args: object, **options: object) -> object:
    result = getattr(wrapped, "_results", wrapped)
    params = np.array(params, dtype=float).reshape(np.shape(result.params))
    if hasattr(result.model, "ssm"):
        # smooth() changes the model's own coefficients, even through a copy, so restore them.
        try:
            return result.model.smooth(params, cov_type="none").predict(*args, **options)
        finally:
            result.model.update(result.params)
    changed = copy.copy(result)
    vars(changed).update(params=params, _params=params, _cache={})  # AutoReg reads the second.
    if result is not wrapped:  # The wrapper attaches dates.
        changed = wrapped.__class__(changed)  # type: ignore[call-arg]
    return changed.predict(*args, **options)


def linear_rows(result: Foreign) -> LinearRows:
    """The rows of an OLS, WLS or 2SLS result."""
    model = result.model
    if model.exog is None:
        not_linear()
    weights = np.broadcast_to(getattr(model, "weights", 1.0), len(model.endog))
    root, instruments = np.sqrt(weights), getattr(model, "instrument", None)
    return LinearRows(
        response=model.endog,
        columns=pd.DataFrame(model.exog, columns=list(map(str, model.exog_names))),
        labels=model.data.row_labels,
        weights=weights,
        regressors=model.exog * root[:, None],
        instruments=None if instruments is None else np.asarray(instruments, dtype=float),
        residuals=(model.endog - model.exog @ np.asarray(result.params)) * root,
        df_resid=result.df_resid,
        kind=covariance_kind(result.cov_type.lower(), KINDS),
        clusters=codes_by_way(_groups(result)),
    )
