"""Reads statsmodels' results."""

import copy
import math
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from statsmodels.stats import sandwich_covariance

from ..utility.arrays import BoolArray, FloatArray
from ..utility.layout import Layout
from . import coefficient_roles as roles
from .record import FittedModel, Foreign, covariance_label, require_convergence, require_tested
from .rows import Dependence, codes_by_way, count_clusters, steps_within
from .separation import require_multinomial_overlap, require_overlap
from .statsmodels_rows import SINGLE_INDEX, statsmodels_rows

BINARY = ("Logit", "Probit", "Binomial")
COUNTS = ("Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson")
LEAST_SQUARES = ("OLS", "WLS", "GLS", "GLSAR")
# Each parameter of these is a slope, or is known by its name not to be one.
SERIES = ("ARIMA", "SARIMAX", "VARMAX", "AutoReg", "ARDL", "RecursiveLS")
# These have levels, frequencies or smoothing parameters, for which zero is no natural guess.
COMPONENTS = ("UnobservedComponents", "DynamicFactor", "ETSModel", "MarkovRegression")

SANDWICHES = {
    "nonrobust": "classical",
    "fixed scale": "classical",
    "fixed_scale": "classical",
    "hc0": "robust",
    "hc1": "robust",
    "hc2": "HC2",
    "hc3": "HC3",
    "cluster": "clustered",
    "cluster-crv3": "CR3",
    "hac": "HAC",
    "hac-panel": "hac-panel",
    "hac-groupsum": "hac-groupsum",
}
OWN = {"nonrobust": "classical"}
INFORMATION = OWN | dict.fromkeys(
    ("opg", "oim", "approx", "robust", "robust_oim", "robust_approx"), "classical"
)
ESTIMATING_EQUATIONS = {"naive": "classical", "robust": "clustered", "bias_reduced": "CR3"}
# The models that are tested, each with the kind of every covariance that it computes rightly.
# IV2SLS and QuantReg inherit sandwiches that are those of OLS.
MODELS = {
    **dict.fromkeys([*LEAST_SQUARES, *SINGLE_INDEX, *COUNTS, "MNLogit"], SANDWICHES),
    **dict.fromkeys(["ZeroInflatedPoisson", "ZeroInflatedNegativeBinomialP"], SANDWICHES),
    **dict.fromkeys(["TruncatedLFPoisson", "OrderedModel", "BetaModel"], SANDWICHES),
    **dict.fromkeys(["IV2SLS", "RLM", "QuantReg", "MixedLM", "PHReg", "HurdleCountModel"], OWN),
    **dict.fromkeys(["ConditionalLogit", "ConditionalPoisson"], OWN),
    **dict.fromkeys(["GEE", "OrdinalGEE", "NominalGEE"], ESTIMATING_EQUATIONS),
    **dict.fromkeys([*SERIES, *COMPONENTS], INFORMATION),
}
KERNELS = {
    sandwich_covariance.weights_bartlett: "bartlett",
    sandwich_covariance.weights_uniform: "uniform",
}

# Some roles are marked only by name.
VARIANCES = re.compile(r"(sigma2|measurement_variance|(sqrt\.)?(var|cov)\.|p\[\d+->).*")
SEASONS = re.compile(r"s\(\d+,\d+\)")
THRESHOLDS = re.compile(r"I\(y>.*\)")
POSITIVE = re.compile(r"(zm_)?alpha|.* Var|(sigma2|measurement_variance|var\.).*")
SHARES = re.compile(r"(smoothing_|damping|p\[\d+->).*")


def read_statsmodels(wrapped: Foreign) -> FittedModel:
    """The results of any of `MODELS`."""
    result = getattr(wrapped, "_results", wrapped)
    model, name = result.model, type(result.model).__name__
    is_own = type(model).__module__.startswith("statsmodels.")
    require_tested(name, MODELS if is_own else (), "model")
    label = name.replace("IV2SLS", "2SLS")
    _refuse_penalty(wrapped, label)  # Some flags are set on the wrapper only.
    layout, dependence = _layout(result), _dependence(result)
    _refuse_separation(result, label, layout)
    # fit_constrained optimises a smaller model, and fills in this one without any step.
    require_convergence(_converged(getattr(wrapped, "results_constrained", wrapped), label), label)
    # MNLogit's covariance runs by equation. Ours runs by regressor, to keep each term together.
    order = np.arange(np.size(result.params)).reshape(np.shape(result.params), order="F").ravel()
    try:
        cov = np.atleast_2d(result.cov_params())[np.ix_(order, order)]
    except ValueError as error:
        raise ValueError(
            f"The {label} fit has no covariance: its Hessian was skipped or is singular. Refit it, "
            "without any collinear columns."
        ) from error
    n_clusters = count_clusters(dependence.clusters)
    df = getattr(result, "df_resid_inference", getattr(result, "df_resid", math.inf))
    constant, ancillary, unidentified = _roles(result, layout.names)
    is_stripped = model.endog is None
    can_predict = hasattr(result, "predict") and name not in ("RecursiveLS", "ETSModel")
    return FittedModel(
        layout,
        np.ravel(result.params),
        cov,
        label,
        covariance_label(_covariance_name(result, label), n_clusters),
        dependence.kind,
        nobs=_count_rows(result),
        df=float(df) if getattr(result, "use_t", False) else math.inf,
        n_clusters=n_clusters,
        constant=constant,
        ancillary=ancillary,
        # Without the rows, dummies that stand in for a constant cannot be found.
        knows_slopes=name not in COMPONENTS
        and not (is_stripped and model.data.k_constant and not constant),
        unidentified=unidentified,
        is_linear=name in ("OLS", "WLS", "IV2SLS"),
        is_instrumented=name == "IV2SLS",
        is_stripped=is_stripped,
        predict=partial(_predict, wrapped) if can_predict else None,
        is_feasible=partial(_is_feasible, model, layout.index, ancillary),
        rows=partial(statsmodels_rows, result, dependence),
    )


def _dependence(result: Foreign) -> Dependence:
    """What the result's covariance allows of the errors, with rows placed as statsmodels does."""
    model, cov_type = result.model, str(getattr(result, "cov_type", "nonrobust")).lower()
    name = type(model).__name__
    require_tested(cov_type, MODELS[name], f"{name} covariance")
    kind, keywords = MODELS[name][cov_type], getattr(result, "cov_kwds", None) or {}
    if name == "PHReg" and model.groups is not None:
        return Dependence(kind="clustered", clusters=codes_by_way(model.groups))
    if kind in ("clustered", "CR3"):
        groups = model.groups if name.endswith("GEE") else keywords["groups"]
        return Dependence(kind=kind, clusters=codes_by_way(groups), groups=groups)
    if "maxlags" not in keywords:
        # Only least squares has leverages; elsewhere HC2 and HC3 silently mean HC0.
        is_plain = kind.startswith("HC") and name not in LEAST_SQUARES
        return Dependence(kind="robust" if is_plain else kind)
    time, units = np.arange(_count_rows(result) if model.endog is None else len(model.endog)), []
    if kind == "hac-groupsum":
        time = np.asarray(keywords["time"])
        time = pd.factorize(time)[0] if time.max() > 2 * len(time) else time - time.min()
    elif kind == "hac-panel":  # A unit is a run of rows.
        if keywords["groups"] is None:
            starts = np.diff(np.asarray(keywords["time"], dtype=float)) < 0
        else:
            starts = np.diff(codes_by_way(keywords["groups"])[0]) != 0
        units = [np.cumsum([0, *starts])]
        time = steps_within(units[0], time)
    # In biennial data statsmodels counts lags in years, where we would count periods.
    is_spaced = np.gcd.reduce(time) > 1
    kernel = "other" if is_spaced else KERNELS.get(keywords["weights_func"], "other")
    return Dependence(
        kind=kind, clusters=units, time=time, maxlags=keywords["maxlags"], kernel=kernel
    )


def _refuse_penalty(result: Foreign, label: str) -> None:
    if (
        type(result).__name__.startswith(("Regularized", "L1"))
        or getattr(result, "regularized", False)
        # MixedLM.fit_regularized leaves no mark but the lack of what MixedLM.fit records.
        or (
            label == "MixedLM"
            and (result.model.fe_pen is not None or not hasattr(result, "freepat"))
        )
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
        used = _counted(model)
        exog, response, mean = model.exog[used], model.endog[used], result.predict()[used]
        require_overlap(layout.names, exog, response, mean, family in BINARY)


def _counted(model: Foreign) -> BoolArray:
    """The rows that do not have a weight of zero."""
    weights = [getattr(model, name, None) for name in ("iweights", "weights")]
    used = np.ones(len(model.exog), dtype=bool)
    return np.all([used, *(used & (one > 0) for one in weights if one is not None)], axis=0)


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


def formula_spec(model: Foreign) -> Foreign | None:
    """patsy's or formulaic's description of the terms, which statsmodels 0.15 renamed."""
    return getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)


def _layout(result: Foreign) -> Layout:
    data, count = result.model.data, len(result.params)
    names = getattr(result.model, "param_names", None) or data.param_names or ()
    names = [str(name) for name in names][:count]
    names += [f"x{number + 1}" for number in range(len(names), count)]
    responses = data.ynames if isinstance(data.ynames, list) else [data.ynames]
    response = ", ".join(map(str, responses))
    spec = formula_spec(result.model)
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
    exog = getattr(model, "exog", None)
    if type(model).__name__ in SERIES + COMPONENTS:
        found = roles.named_constants(names) + tuple(filter(SEASONS.fullmatch, names))
        found += _series_constant(model, names) if exog is not None else ()
        return tuple(dict.fromkeys(found)), tuple(filter(VARIANCES.fullmatch, names)), ()
    # The main equation follows that of any excess zeros, and precedes the extra parameters.
    start = sum(name.startswith(("inflate_", "zm_")) for name in names)
    start = start if hasattr(model, "k_inflate") or hasattr(model, "model1") else 0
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
            used = exog[_counted(model)]
            constant += roles.constant_columns(equation, used)
            unidentified += roles.unidentified_columns(equation, used)
    return constant, ancillary, unidentified


def _series_constant(model: Foreign, names: tuple[str, ...]) -> tuple[str, ...]:
    """The coefficients of the user's own constant, among the regressors of a time series."""
    exog = np.asarray(model.exog, dtype=float)
    given = model.data.orig_exog
    columns = getattr(given, "columns", None)
    columns = model.exog_names[-exog.shape[1] :] if columns is None else columns
    ones = "|".join(map(re.escape, roles.constant_columns(list(map(str, columns)), exog)))
    # VARMAX writes beta.ones.y, and ARDL ones.L0.
    spelling = re.compile(rf"({ones})(\.L\d+)?|beta\.({ones})\..+")
    return tuple(filter(spelling.fullmatch, names))


def _is_feasible(
    model: Foreign, names: pd.Index, ancillary: tuple[str, ...], params: FloatArray
) -> bool:
    values = pd.Series(params, names)
    values = values if type(model).__name__ in COMPONENTS else values[list(ancillary)]
    positive, shares = (
        values[list(filter(one.fullmatch, values.index))] for one in (POSITIVE, SHARES)
    )
    if (positive < 0).any() or not shares.between(0, 1).all():
        return False
    if type(model).__name__ not in ("ARIMA", "SARIMAX"):
        return True
    with np.errstate(all="ignore"):  # What is not stationary or invertible has no free form.
        return bool(np.isfinite(model.untransform_params(params)).all())


def _count_rows(result: Foreign) -> int:
    model = result.model
    if hasattr(model, "endog_orig"):  # Ordinal and nominal GEE repeat each row.
        return len(model.endog_orig)
    if type(model).__name__ == "GLM":
        return round(model.wnobs)
    counts = (getattr(owner, "nobs", None) for owner in (result, model))
    return int(next(filter(None, counts), None) or len(model.endog))


def _covariance_name(result: Foreign, label: str) -> str:
    """RLM, QuantReg and PHReg say "nonrobust" whatever they computed."""
    if label == "PHReg" and result.model.groups is not None:
        return "cluster"
    if label == "RLM":
        return str(result.fit_options["cov"]).upper()
    return "kernel" if label == "QuantReg" else str(getattr(result, "cov_type", "nonrobust"))


def _predict(wrapped: Foreign, params: FloatArray, /, *args: object, **options: object) -> object:
    result = getattr(wrapped, "_results", wrapped)
    params = np.array(params, dtype=float).reshape(np.shape(result.params))
    if hasattr(result.model, "ssm"):
        # smooth() changes the model's own coefficients, even through a copy, so restore them.
        try:
            return result.model.smooth(params, cov_type="none").predict(*args, **options)
        finally:
            result.model.update(result.params)
    return _with_params(wrapped, params).predict(*args, **options)


def _with_params(wrapped: Foreign, params: FloatArray) -> Foreign:
    result = getattr(wrapped, "_results", wrapped)
    changed = copy.copy(result)
    vars(changed).update(params=params, _params=params, _cache={})  # AutoReg reads the second.
    # The wrapper attaches dates.
    return changed if result is wrapped else wrapped.__class__(changed)  # type: ignore[call-arg]


def new_design(result: Foreign, frame: pd.DataFrame) -> pd.DataFrame:
    """A linear model's columns for new rows: its predictions under each unit coefficient."""
    names = result.model.exog_names
    return _with_params(result, np.eye(len(names))).predict(frame).set_axis(names, axis=1)
