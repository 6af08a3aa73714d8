"""Our data as statsmodels' models hold them."""

from types import SimpleNamespace
from typing import NoReturn

import numpy as np
import pandas as pd
import statsmodels.formula
from statsmodels.base.data import ModelData
from statsmodels.regression import linear_model

from ..fit.base import Labelled
from ..fit.regression import RegressionFit
from ..inputs.sample import Sample
from ..inputs.stats import SufficientStats
from ..least_squares.orthonormal import orthonormal_rows
from ..utility.checks import Unavailable, no_rows
from .formula_terms import PatsyTerms, formulaic_terms


def labelled_data(stats: SufficientStats, sample: Sample) -> tuple[Labelled, Labelled]:
    """The response and the design, as pandas views if the input was labelled."""
    rows, labels = sample.rows, sample.selection.labels
    if not stats.labelled:
        return rows.endog, rows.exog
    return (
        pd.Series(rows.endog, labels, name=stats.layout.endog_name, copy=False),
        pd.DataFrame(rows.exog, labels, list(stats.names), copy=False),
    )


def describe_data(data: ModelData, stats: SufficientStats) -> None:
    """Give a model's ``data`` its names and terms, as statsmodels 0.14 and 0.15 spell them."""
    data.xnames, data.ynames = list(stats.names), stats.layout.endog_name
    if stats.encoder is not None:
        data.formula = stats.encoder.formula
        data.design_info = data.model_spec = PatsyTerms(stats.encoder)
        options = getattr(statsmodels.formula, "options", None)
        if getattr(options, "formula_engine", None) == "formulaic":
            data.model_spec = formulaic_terms(stats.layout)


class NamesOnlyModel:
    """Stands in for the model of results without rows, so that table makers find the names."""

    def __init__(self, stats: SufficientStats):
        self.data = SimpleNamespace(param_names=list(stats.names))
        describe_data(self.data, stats)
        self.endog_names, self.exog_names = self.data.ynames, self.data.xnames

    def __getattr__(self, name: str) -> NoReturn:
        raise Unavailable(no_rows(f"The model's {name}"))


def solved_model(stats: SufficientStats, sample: Sample) -> linear_model.RegressionModel:
    """statsmodels' own OLS, WLS or GLS model, filled with our more accurate inverse."""
    if stats.effects:
        raise Unavailable(
            "statsmodels has no absorbed effects, so its own model and results would be wrong for "
            "this fit. To use them, write the factors as dummies: + C(factor)."
        )
    design, rows = stats.design, sample.rows
    data, hasconst = labelled_data(stats, sample), design.has_constant
    if rows.sigma_root is not None:
        sigma = rows.sigma_root @ rows.sigma_root.T
        model = linear_model.GLS(*data, sigma=sigma, hasconst=hasconst)
    elif rows.weights is not None:
        model = linear_model.WLS(*data, weights=rows.weights, hasconst=hasconst)
    else:
        model = linear_model.OLS(*data, hasconst=hasconst)
    model.rank, model.pinv_wexog = design.rank, design.root @ orthonormal_rows(design, rows).T
    model.normalized_cov_params = design.root @ design.root.T
    model.wexog_singular_values = np.linalg.svd(design.factor, compute_uv=False)
    return model


def whitened_results(fit: RegressionFit) -> linear_model.RegressionResultsWrapper:
    """OLS on the whitened rows, on which the influence of a weighted fit is measured."""
    rows, names = fit.outcome.require_rows("Influence"), list(fit.design.names)
    endog, exog = fit.repeated.by_row(rows.whiten(rows.endog)), rows.whiten(rows.exog)
    labelled = pd.DataFrame(exog, endog.index, names) if isinstance(endog, pd.Series) else exog
    return linear_model.OLS(endog, labelled).fit()
