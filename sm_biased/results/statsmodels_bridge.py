"""What `Comparison.to_statsmodels` returns. Pickles of 0.2.0 name these classes, so they stay."""

import copy
from operator import methodcaller
from typing import Any

import pandas as pd
from statsmodels.base.data import ModelData, PandasData
from statsmodels.regression import linear_model

from ..core.inference import ols_inference
from ..fit.regression import RegressionFit
from ..inputs.formulas.expression import columns_of
from ..inputs.new_data import new_rows
from ..inputs.sample import Sample
from ..inputs.stats import SufficientStats
from ..interop.to_statsmodels import describe_data, labelled_data, solved_model
from ..storage.archive import File, Saveable, write_whole


class _KnowsItsFormula:
    """Stops a statsmodels model's ``data`` from running patsy on our formula when unpickled."""

    stats: SufficientStats

    def __getstate__(self) -> dict[str, object]:
        return {k: v for k, v in vars(self).items() if k not in ("design_info", "model_spec")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        describe_data(self, self.stats)


class _FrameData(_KnowsItsFormula, PandasData):
    pass


class _ArrayData(_KnowsItsFormula, ModelData):
    pass


class _PredictsByName:
    """Makes statsmodels' results match new columns by name, and not by position."""

    model: linear_model.RegressionModel

    def _design(self, exog: object, transform: bool) -> object:
        if exog is None:
            return None
        stats = self.model.data.stats
        new = new_rows(stats, exog, transform)
        if new.labels is None:
            return new.exog
        return pd.DataFrame(new.exog, new.labels, stats.layout.index)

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
    """``origin`` is the comparison that made these results, as long as they have their rows."""

    origin: Saveable | None = None

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.origin is None:
            return object.__reduce_ex__(self, protocol)
        # The saved format holds no columns of the user's, which marginaleffects needs.
        frame = getattr(self.model.data, "frame", None)
        return methodcaller("to_statsmodels"), (self.origin,), {"frame": frame}

    def __setstate__(self, state: dict[str, object]) -> None:
        if "frame" in state:
            self.model.data.frame = state["frame"]
        else:
            super().__setstate__(state)

    def remove_data(self) -> None:
        self._results.remove_data()
        self.origin = self.model.data.frame = None

    def save(self, fname: File, remove_data: bool = False) -> None:
        saved = copy.deepcopy(self) if remove_data else self
        if remove_data:
            saved.remove_data()
        write_whole(fname, saved)


def statsmodels_model(stats: SufficientStats, sample: Sample) -> linear_model.RegressionModel:
    """statsmodels' own model of the rows, which knows our formula."""
    sample = sample.repeated
    model, kind = solved_model(stats, sample), _FrameData if stats.labelled else _ArrayData
    model.data = kind(*labelled_data(stats, sample), hasconst=stats.design.has_constant)
    model.data.stats = stats
    describe_data(model.data, stats)
    if stats.encoder is not None:
        model.formula, selection = stats.encoder.formula, sample.selection
        if (frame := selection.frame) is not None:
            used = frame.loc[:, frame.columns.isin(columns_of(stats.encoder.expressions))]
            model.data.frame = (
                used if selection.positions is None else used.iloc[selection.positions]
            )
    return model


def statsmodels_results(fit: RegressionFit, origin: Saveable | None = None) -> _Wrapper:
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
        results.df_resid_inference = fit.covariance.df_denom(design.df_resid)
    wrapper = _Wrapper(results)
    wrapper.origin = origin
    return wrapper
