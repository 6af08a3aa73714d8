"""What statsmodels' own tools need from our results."""

import copy
import sys
from types import SimpleNamespace
from typing import NoReturn

import numpy as np
import pandas as pd
import patsy
import statsmodels.formula
from statsmodels.base.data import ModelData, PandasData
from statsmodels.regression import linear_model

from ..core.inference import ols_inference
from ..fit.base import Labelled
from ..fit.regression import RegressionFit
from ..inputs.columns import to_frame
from ..inputs.formulas.encoder import Encoder
from ..inputs.formulas.expression import columns_of
from ..inputs.new_data import new_rows
from ..inputs.sample import Sample
from ..inputs.stats import SufficientStats
from ..least_squares.orthonormal import orthonormal_rows
from ..storage.archive import File, write_whole
from ..utility.arrays import FloatArray
from ..utility.checks import Unavailable, no_rows
from ..utility.layout import Layout


def caller(depth: int = 1) -> str:
    """The module whose code called the function that calls this one, or one further up."""
    return str(sys._getframe(depth + 1).f_globals.get("__name__"))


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
    """Give a model's ``data`` its names and terms, under both versions' spellings."""
    data.xnames, data.ynames = list(stats.names), stats.layout.endog_name
    if stats.encoder is not None:
        data.formula = stats.encoder.formula
        data.design_info = data.model_spec = stats.encoder.design_info
        options = getattr(statsmodels.formula, "options", None)
        if getattr(options, "formula_engine", None) == "formulaic":
            data.model_spec = _as_formulaic(stats.layout)


def _as_formulaic(layout: Layout) -> SimpleNamespace:
    """As much of formulaic's description of the terms as statsmodels reads under that engine."""
    from formulaic.parser.types import Factor, Term

    terms = {Term(map(Factor, term.factors or ["1"])): term for term in layout.terms}
    slices = {key: slice(term.columns.start, term.columns.stop) for key, term in terms.items()}
    by_name = {str(key): columns for key, columns in slices.items()}
    main = {key.factors[0]: term for key, term in terms.items() if term.contrast is not None}
    spec = SimpleNamespace(
        terms=list(terms),
        column_names=list(layout.names),
        term_slices=slices,
        get_slice=lambda term: by_name[str(term)],
        structure=[],
        encoder_state={key: (None, {"categories": term.levels}) for key, term in main.items()},
        factor_contrasts={
            key: SimpleNamespace(get_coding_matrix=lambda reduced_rank, term=term: term.contrast)
            for key, term in main.items()
        },
    )
    spec.model_spec = spec  # statsmodels looks there when this is not formulaic's own class.
    return spec


class NamesOnlyModel:
    """Stands in for the model of results without rows, so that table makers find the names."""

    def __init__(self, stats: SufficientStats, endog_name: str | None = None):
        self.data = SimpleNamespace(param_names=list(stats.names))
        describe_data(self.data, stats)
        self.endog_names, self.exog_names = endog_name or self.data.ynames, self.data.xnames

    def __getattr__(self, name: str) -> NoReturn:
        raise Unavailable(no_rows(f"The model's {name}"))


class _BuildsDesign(patsy.DesignInfo):
    """marginaleffects calls this if it can. Otherwise it would code the formula in its own way."""

    def __init__(self, encoder: Encoder):
        self.__dict__ = {**vars(encoder.design_info), "_encoder": encoder}

    def __call__(self, data: object) -> tuple[None, FloatArray]:
        return None, self._encoder.transform(to_frame(data), {})[0]


class _KnowsItsFormula:
    """For the ``data`` of a statsmodels model. Unpickling would run patsy on the formula again."""

    stats: SufficientStats

    def __getstate__(self) -> dict[str, object]:
        return {k: v for k, v in vars(self).items() if k not in ("design_info", "model_spec")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        describe_data(self, self.stats)
        if encoder := self.stats.encoder:
            self.design_info = _BuildsDesign(encoder)


class _FrameData(_KnowsItsFormula, PandasData):
    pass


class _ArrayData(_KnowsItsFormula, ModelData):
    pass


class _PredictsByName:
    """For statsmodels' results, which would match new columns by position."""

    model: linear_model.RegressionModel

    def _design(self, exog: object, transform: bool) -> object:
        stats = self.model.data.stats
        if exog is None:
            return None
        new = new_rows(stats, exog, transform)
        return (
            new.exog
            if new.labels is None
            else pd.DataFrame(new.exog, new.labels, stats.layout.index)
        )

    def predict(self, exog: object = None, transform: bool = True) -> object:
        return linear_model.RegressionResults.predict(self, self._design(exog, transform), False)

    def get_prediction(
        self, exog: object = None, transform: bool = True, **options: object
    ) -> object:
        method = linear_model.RegressionResults.get_prediction
        return method(self, self._design(exog, transform), False, **options)


class _OLSResults(_PredictsByName, linear_model.OLSResults):
    pass


class _WhitenedResults(_PredictsByName, linear_model.RegressionResults):
    pass


class _Wrapper(linear_model.RegressionResultsWrapper):
    def save(self, fname: File, remove_data: bool = False) -> None:
        saved = copy.deepcopy(self) if remove_data else self
        if remove_data:
            saved.remove_data()
            saved.model.data.frame = None
        write_whole(fname, saved)


def statsmodels_model(stats: SufficientStats, sample: Sample) -> linear_model.RegressionModel:
    """statsmodels' own OLS, WLS or GLS model, filled with our more accurate inverse."""
    if stats.effects:
        raise Unavailable(
            "statsmodels has no absorbed effects, so its own model and results would be wrong for "
            "this fit. To use them, write the factors as dummies: + C(factor)."
        )
    sample = sample.repeated
    design, rows = stats.design, sample.rows
    data, hasconst = labelled_data(stats, sample), design.has_constant
    if rows.sigma_root is not None:
        model = linear_model.GLS(
            *data, sigma=rows.sigma_root @ rows.sigma_root.T, hasconst=hasconst
        )
    elif rows.weights is not None:
        model = linear_model.WLS(*data, weights=rows.weights, hasconst=hasconst)
    else:
        model = linear_model.OLS(*data, hasconst=hasconst)
    model.data.__class__ = _FrameData if stats.labelled else _ArrayData
    model.data.__setstate__({"stats": stats})
    if stats.encoder is not None:
        model.formula, selection = stats.encoder.formula, sample.selection
        if (frame := selection.frame) is not None:
            used = frame.loc[:, frame.columns.isin(columns_of(stats.encoder.expressions))]
            model.data.frame = (
                used if selection.positions is None else used.iloc[selection.positions]
            )
    model.rank, model.pinv_wexog = design.rank, design.root @ orthonormal_rows(design, rows).T
    model.normalized_cov_params = design.root @ design.root.T
    model.wexog_singular_values = np.linalg.svd(design.factor, compute_uv=False)
    return model


def statsmodels_results(fit: RegressionFit) -> linear_model.RegressionResultsWrapper:
    """statsmodels' own results for the OLS fit."""
    design, outcome = fit.design, fit.outcome
    model = statsmodels_model(fit.stats, fit.require_sample("This part of the OLS results"))
    kind = _OLSResults if isinstance(model, linear_model.OLS) else _WhitenedResults
    results = kind(
        model, outcome.params.copy(), model.normalized_cov_params, use_t=fit.covariance.use_t
    )
    if outcome.robust is not None:
        results.cov_type = fit.covariance.name
        results.cov_kwds = {"description": f"Standard errors are robust: {fit.covariance.label}."}
        results.cov_params_default = ols_inference(design, outcome).covariance()
        results.df_resid_inference = fit.covariance.df_denom(design)
    return _Wrapper(results)


def whitened_results(fit: RegressionFit) -> linear_model.RegressionResultsWrapper:
    """OLS on the whitened rows, on which the influence of a weighted fit is measured."""
    rows, names = fit.outcome.require_rows("Influence"), list(fit.design.names)
    endog, exog = fit.repeated.by_row(rows.whiten(rows.endog)), rows.whiten(rows.exog)
    labelled = pd.DataFrame(exog, endog.index, names) if isinstance(endog, pd.Series) else exog
    return linear_model.OLS(endog, labelled).fit()
