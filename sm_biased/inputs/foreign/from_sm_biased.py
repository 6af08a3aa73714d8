"""Reads this package's own results. They are in a layer above this one, so it cannot name them."""

import copy
import itertools
from functools import partial

import numpy as np

from ...core.checks import NeedsRows
from .from_statsmodels import linear_rows
from .record import FittedModel, Foreign, LinearRows, not_linear


def read_sm_biased(result: Foreign) -> FittedModel:
    """The OLS fit of a comparison, or a restricted fit. The others have no sampling covariance."""
    label = type(result.rule).__name__
    if label not in ("OLS", "Restricted"):
        raise ValueError(
            f"{label} estimates are already shrunk, and their standard errors are not those of a "
            "normal estimate. Pass the OLS fit, results.ols, instead."
        )
    fit = result._fit
    if fit.base_name != "ols":
        raise ValueError("Pass the fitted model itself, not what shrink made of it.")
    counts = getattr(fit.covariance, "n_groups", ())
    names, constant = fit.design.names, fit.design.constant
    return FittedModel(
        fit.design.layout,
        result.params,
        result.cov_params(),
        label,
        fit.covariance.label,
        nobs=int(result.nobs),
        df=float(result._member.inference.df),
        n_clusters=int(np.min(counts)) if np.size(counts) else None,
        constant=() if constant is None else tuple(itertools.compress(names, constant)),
        linear_rows=partial(_linear_rows, result) if label == "OLS" else not_linear,
    )


def _linear_rows(result: Foreign) -> LinearRows:
    try:
        ols = copy.copy(result.ols.to_statsmodels()._results)
    except NeedsRows:
        not_linear()
    if getattr(ols.model, "sigma", None) is not None:
        not_linear()
    ols.cov_kwds = {"groups": result._fit.covariance.positions}
    return linear_rows(ols)
