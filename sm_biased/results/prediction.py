"""Predictions and linear combinations under any estimator."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import PredictionResults

from ..core.arrays import BoolArray, FloatArray
from ..core.inference import Inference
from ..core.rows import BLOCK_CELLS, MIN_BLOCK_ROWS
from ..inputs.error_model import ErrorModel
from ..inputs.new_data import new_design
from ..inputs.selection import Selection
from .fit import Fit, SingularDesignWarning
from .member import Member
from .regression_fit import RegressionFit


class Prediction(PredictionResults):
    """statsmodels' prediction results, with intervals that follow the estimator's inference."""

    def __init__(self, member: Member, exog: FloatArray, labels: Any, weights: Any):
        self._inference: Inference = member.inference
        unknown = _not_estimable(member.fit, exog)
        self._exog = np.where(unknown[:, None], np.nan, exog) if unknown.any() else exog
        step = max(BLOCK_CELLS // exog.shape[1], MIN_BLOCK_ROWS)
        self._blocks = [slice(start, start + step) for start in range(0, len(exog) or 1, step)]
        errors = [self._inference.standard_errors(self._exog[rows]) for rows in self._blocks]
        noise = self._inference.scale / (1.0 if weights is None else weights)
        variance, df = np.concatenate(errors) ** 2, self._inference.df
        super().__init__(predict(member, exog), variance, noise, df, "t", row_labels=labels)

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> FloatArray:
        """Limits for the mean, or for a new observation if ``obs``."""
        noise = np.broadcast_to(self.var_resid if obs else 0.0, len(self._exog))
        limits = [self._inference.interval(alpha, self._exog[r], noise[r]) for r in self._blocks]
        return np.hstack(limits).T


def _not_estimable(fit: Fit, exog: FloatArray) -> BoolArray:
    if fit.design.identified.all():
        return np.zeros(len(exog), dtype=bool)
    return ~fit.design.estimable(exog) & ~np.isnan(exog).any(axis=1)


def predict(member: Member, exog: FloatArray) -> FloatArray:
    """``exog @ params``, and NaN for rows about which a singular design says nothing."""
    predicted = exog @ member.estimate.params
    if not member.rule.resolves_singularity:
        unknown = _not_estimable(member.fit, exog)
        if unknown.any():
            warnings.warn(
                f"{unknown.sum()} rows break the exact dependency among the columns of the fitted "
                "data, so their predictions are not identified and are NaN.",
                SingularDesignWarning,
                stacklevel=3,
            )
            predicted[unknown] = np.nan
    return predicted


def prediction_rows(
    fit: RegressionFit, data: Any, transform: bool, eval_env: Any
) -> tuple[FloatArray, pd.Index | None]:
    """The design and labels of new data, or of the fitted rows if there are none."""
    if data is not None:
        return new_design(fit.stats, data, transform, eval_env)
    rows = fit.rows("Predicting without new data")
    rows.verify()
    return rows.exog, fit.sample.selection.labels if fit.sample and fit.stats.labelled else None


def prediction_weights(fit: RegressionFit, data: Any, weights: Any, count: int, labels: Any) -> Any:
    """Weights of the rows to predict: as given, else the fitted rows' own, else 1."""
    if weights is None and data is None:
        rows = fit.rows("Predicting without new data")
        return rows.weights if rows.sigma_root is None else 1 / np.sum(rows.sigma_root**2, axis=1)
    index = pd.RangeIndex(count) if labels is None else labels
    selection = Selection(
        index, labels is not None, data if isinstance(data, pd.DataFrame) else None
    )
    return ErrorModel.read(selection, weights, None, None).weights
