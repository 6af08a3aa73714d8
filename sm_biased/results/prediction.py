"""Predictions under any estimator."""

import warnings
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import PredictionResults

from ..core.rows import BLOCK_CELLS, MIN_BLOCK_ROWS
from ..fit.base import SingularDesignWarning
from ..fit.member import Member
from ..fit.regression import RegressionFit
from ..inputs.absorbed_levels import Absorb
from ..inputs.error_model import ByRow, ErrorModel
from ..inputs.new_data import NewRows, new_rows
from ..inputs.selection import Selection
from ..least_squares.absorbed.leverages import effect_leverages, fit_variances
from ..utility.arrays import BoolArray, FloatArray
from ..utility.checks import NotApplicable, check_level

WITHOUT_DATA = "Predicting without new data"
COLUMNS = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper"]


class Prediction(PredictionResults):
    """statsmodels' prediction results, with intervals that follow the estimator's inference."""

    def __init__(
        self,
        fit: RegressionFit,
        member: Member,
        rows: NewRows,
        labels: Sequence[Hashable] | None,
        weights: FloatArray | None,
    ):
        self._inference, exog = member.inference, rows.exog
        unknown = _not_estimable(fit, exog)
        self._exog = np.where(unknown[:, None], np.nan, exog) if unknown.any() else exog
        self._offset, self._effect_variances = rows.offset, _effect_variances(fit, rows)
        step = max(BLOCK_CELLS // exog.shape[1], MIN_BLOCK_ROWS)  # Rows that fit the cache.
        self._spans = [slice(start, start + step) for start in range(0, len(exog), step)]
        variance = np.empty(len(exog))
        for span in self._spans:
            variance[span] = self._inference.standard_errors(self._exog[span]) ** 2
        variance += self._effect_variances
        noise = self._inference.scale / (1.0 if weights is None else weights)
        predicted = predict(fit, member, rows)
        super().__init__(predicted, variance, noise, self._inference.df, "t", row_labels=labels)

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> FloatArray:
        """Each row's lower and upper limit for the mean, or for a new observation if ``obs``."""
        limits = np.empty((1, 2, len(self._exog)))
        self._fill_limits(limits, alpha, [self.var_resid if obs else 0.0])
        return limits[0].T

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The ``mean`` with its standard error and limits, and the limits for a new observation."""
        table = np.empty((3, 2, len(self._exog)))
        table[0, 0], table[0, 1] = self.predicted_mean, self.se_mean
        self._fill_limits(table[1:], alpha, [0.0, self.var_resid])
        return pd.DataFrame(table.reshape(6, -1).T, self.row_labels, COLUMNS, copy=False)

    def _fill_limits(self, out: FloatArray, alpha: float, noises: list[FloatArray | float]) -> None:
        """Lower and upper limits for each added variance, all from one reference for each row."""
        offset, effects, *added = np.broadcast_arrays(
            self._offset, self._effect_variances, *noises, self.predicted_mean
        )[:-1]
        check_level(alpha)
        for span in self._spans:
            noise = np.array([one[span] + effects[span] for one in added])
            out[:, 0, span], out[:, 1, span] = self._inference.interval(
                alpha, self._exog[span], noise
            )
            out[..., span] += offset[span]


def _effect_variances(fit: RegressionFit, rows: NewRows) -> FloatArray | float:
    """What estimating the absorbed effects adds to the variance of each prediction."""
    effects, own = fit.stats.effects, fit.sample and fit.sample.rows
    if effects is None:
        return 0.0
    if fit.covariance.is_robust:
        raise NotApplicable(
            "A robust covariance says nothing about the errors of absorbed effects, so predictions "
            "have no interval. Use predict(), or fit with cov_type='nonrobust'."
        )
    if own and rows.codes is own.codes:
        return fit.outcome.scale * own.unwhiten(own.unwhiten(effect_leverages(fit.design, own)))
    if effects.absorption is None:
        raise NotApplicable(
            "Intervals for new rows need the table of absorbed levels, which is not saved or kept "
            "by remove_data. Use predict(), or fit again."
        )
    constant = fit.design.has_constant / fit.design.moments.weight
    return fit.outcome.scale * (fit_variances(effects.absorption, rows.codes) - constant)


def _not_estimable(fit: RegressionFit, exog: FloatArray) -> BoolArray:
    if fit.design.identified.all():
        return np.zeros(len(exog), dtype=bool)
    return ~fit.design.estimable_rows(exog) & ~np.isnan(exog).any(axis=1)


def predict(fit: RegressionFit, member: Member, rows: NewRows) -> FloatArray:
    """The predictions, and NaN for rows about which the data say nothing."""
    predicted = rows.exog @ member.estimate.params + rows.offset
    if rows.unknown:
        warnings.warn(
            f"{rows.unknown} rows have a new absorbed level, or levels that no fitted rows "
            "connect, so their predictions are not identified and are NaN.",
            SingularDesignWarning,
            stacklevel=3,
        )
    unknown = member.rule.undetermined(fit.design, rows.exog)
    if unknown.any():  # Subtracting absorbed effects leaves rounding, which this allows for.
        unknown &= _not_estimable(fit, rows.exog)
    if unknown.any():
        warnings.warn(
            f"{unknown.sum()} rows have a combination of levels that the fitted data lack, or "
            "break another exact dependency among its columns, so their predictions are not "
            "identified and are NaN.",
            SingularDesignWarning,
            stacklevel=3,
        )
        predicted[unknown] = np.nan
    return predicted


def prediction_rows(
    fit: RegressionFit,
    data: object,
    transform: bool,
    eval_env: Mapping[str, object] | None,
    absorb: Absorb,
) -> NewRows:
    """New data, or the fitted rows if there are none."""
    if data is not None:
        return new_rows(fit.stats, data, transform, eval_env, absorb)
    sample, effects = fit.require_sample(WITHOUT_DATA), fit.stats.effects
    rows, labels = sample.rows, sample.selection.labels if fit.stats.labelled else None
    rows.verify()
    offset = effects.within.effects.of_response(rows.codes) if effects else 0.0
    return NewRows(rows.exog, labels, offset, rows.codes)


def prediction_weights(
    fit: RegressionFit, data: object, weights: ByRow, new: NewRows
) -> FloatArray | None:
    """Weights of the rows to predict: as given, else the fitted rows' own, else 1."""
    if weights is None and data is None:
        rows = fit.require_sample(WITHOUT_DATA).rows
        root = rows.sigma_root
        return rows.own_weights if root is None else 1 / np.sum(root**2, axis=1)
    index = pd.RangeIndex(len(new.exog)) if new.labels is None else new.labels
    frame = data if isinstance(data, pd.DataFrame) else None
    return ErrorModel.read(Selection(index, new.labels is not None, frame), weights).weights
