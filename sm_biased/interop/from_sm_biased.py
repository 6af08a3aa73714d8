"""Reads this package's own results. They are in a layer above this one, so it cannot name them."""

import itertools
from functools import partial

import numpy as np
import pandas as pd

from .record import FittedModel, Foreign
from .rows import COV_TYPES, LinearRows, codes_by_way, no_rows

KINDS = {"nonrobust": "classical", "HC1": "robust"} | {
    name: kind for kind, name in COV_TYPES.items()
}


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
    names, constant = fit.design.names, fit.design.constant
    return FittedModel(
        fit.design.layout,
        result.params,
        result.cov_params(),
        label,
        fit.covariance.label,
        KINDS[fit.covariance.name],
        nobs=int(result.nobs),
        df=float(result._member.inference.df),
        n_clusters=min(fit.n_clusters, default=None),
        constant=() if constant is None else tuple(itertools.compress(names, constant)),
        absorbed=fit.absorbed,
        own_reference=result._member.inference.reference(),
        is_linear=label == "OLS",
        rows=partial(_linear_rows, result) if label == "OLS" else no_rows,
    )


def _linear_rows(result: Foreign) -> LinearRows:
    fit = result._fit.repeated
    if fit.sample is None or fit.sample.rows.sigma_root is not None:
        no_rows()
    rows, effects, covariance = fit.sample.rows, fit.stats.effects, fit.covariance
    rows.verify()
    given = np.column_stack([rows.exog, rows.endog])
    if effects:
        solved = effects.within.effects
        given += solved.origin + sum(one[codes] for one, codes in zip(solved.values, rows.codes))
    return LinearRows(
        response=given[:, -1],
        columns=pd.DataFrame(given[:, :-1], columns=fit.design.layout.index),
        labels=fit.sample.selection.labels if fit.labelled else None,
        weights=np.ones(len(rows)) if rows.weights is None else rows.weights,
        regressors=rows.whiten(rows.exog * (fit.design.factor.any(axis=0))),
        residuals=rows.whitened_residuals(fit.outcome.params, fit.design.moments.means),
        df_resid=fit.design.df_resid,
        absorbed=rows.codes,
        kind=KINDS[covariance.name],
        clusters=codes_by_way(covariance.positions if covariance.ways else None),
    )
