"""What an estimator of a regression has besides its coefficients: fit, residuals, predictions."""

import copy
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import RegressionModel

from ..analysis import ridge_tables, sensitivity, validation
from ..analysis.marginal_effects import marginal_effects
from ..core.rows import Rows
from ..diagnostics import Collinearity, diagnose
from ..effects.group_effects import group_effects
from ..fit import saved as saved_fit
from ..fit.base import Labelled
from ..fit.member import BaseResults, with_one_blas_thread
from ..fit.regression import RegressionFit
from ..inputs.absorbed_levels import Absorb
from ..inputs.error_model import ByRow
from ..report.plots import figures
from ..report.plots import ridge as ridge_figures
from ..report.summary import regression as regression_blocks
from ..report.table import Table
from ..storage.archive import File, Saveable, State
from ..utility.arrays import divide
from ..utility.checks import NotApplicable, Unavailable, no_rows
from . import prediction
from . import statsmodels_bridge as bridge
from .coefficient_results import CoefficientResults
from .restriction_test import HypothesisTest


class Results(CoefficientResults[RegressionFit]):
    """The results of one estimator of a linear regression.

    They inherit nothing from statsmodels' results, most of which would be wrong for a biased
    estimator.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
    >>> result.params.round(2).to_dict()
    {'const': -41.8, 'AIRFLOW': 0.62, 'WATERTEMP': 1.32, 'ACIDCONC': -0.07}
    """

    cross_validate = with_one_blas_thread(validation.cross_validate)
    bootstrap = with_one_blas_thread(validation.bootstrap)
    group_effects = with_one_blas_thread(group_effects)
    marginal_effects = marginal_effects
    sensitivity = with_one_blas_thread(sensitivity.sensitivity)
    ridge_path = with_one_blas_thread(ridge_tables.ridge_path)
    liu_path = with_one_blas_thread(ridge_tables.liu_path)
    ridge_penalties = ridge_tables.ridge_penalties
    k_to = ridge_tables.k_to
    k_from = ridge_tables.k_from
    plot_collinearity = figures.plot_collinearity
    plot_ridge_trace = ridge_figures.plot_ridge_trace
    plot_ridge_ellipses = ridge_figures.plot_ridge_ellipses

    def _header(self) -> Table:
        return regression_blocks.model_block(self._fit)

    def _diagnostics(self) -> Iterator[Table]:
        return regression_blocks.collinearity_blocks(self._fit, self.collinearity)

    def _source_notes(self) -> Iterator[str]:
        return regression_blocks.error_notes(self._fit)

    @cached_property
    def model(self) -> RegressionModel:
        """The model. Results that were loaded have a statsmodels one, or only its names."""
        if self._fit.model is not None:
            return self._fit.model
        if self._fit.sample is None or self._fit.stats.effects:
            return bridge.NamesOnlyModel(self._fit.stats)
        return bridge.statsmodels_results(self._fit).model

    @property
    def nobs(self) -> float:
        """Rows used."""
        return float(self._fit.stats.nobs)

    @property
    def k_constant(self) -> int:
        """1 if the model has a constant, explicit or implied."""
        return int(self._fit.has_constant)

    @property
    def df_model(self) -> float:
        """Independent slopes. A rule's effective degrees of freedom are in `tuning`."""
        return float(self._fit.design.n_slopes)

    @property
    def df_resid(self) -> float:
        """Degrees of freedom of `scale`."""
        return float(self._member.inference.df_resid)

    @property
    def scale(self) -> float:
        """The error variance, from the OLS residuals unless restrictions are asserted."""
        return float(self._member.inference.scale)

    @property
    def error_variance(self) -> pd.Series:
        """Three estimates from the OLS residuals: unbiased, maximum likelihood and least MSE."""
        design, rss = self._fit.design, self._fit.outcome.rss
        divisors = np.array([design.df_resid, design.nobs, design.df_resid + 2])
        return pd.Series(divide(rss, divisors, np.nan), ["unbiased", "ml", "min_mse"])

    @property
    def cov_type(self) -> str:
        """The covariance behind the tests and intervals."""
        return self._fit.covariance.name

    @property
    def use_t(self) -> bool:
        """Whether single coefficients take a t reference rather than the normal."""
        return self._fit.covariance.use_t

    @property
    def ssr(self) -> float:
        """This estimate's (weighted) sum of squared residuals."""
        return self._residual_squares()

    def _residual_squares(self) -> float:
        step = self._fit.design.factor @ (self._member.estimate.params - self._fit.outcome.params)
        return float(self._fit.outcome.rss + step @ step)

    @property
    def centered_tss(self) -> float:
        """Sum of squares of the response about its mean."""
        moments = self._fit.design.moments
        return moments.absorbed.total if moments.absorbed else float(moments.spread[-1] ** 2)

    @property
    def uncentered_tss(self) -> float:
        """Sum of squares of the response; NaN with absorbed effects, which remove its level."""
        return np.nan if self._fit.stats.effects else float(self._fit.design.moments.size[-1] ** 2)

    @property
    def rsquared(self) -> float:
        """One less `ssr` over the total, which is uncentred without a constant."""
        return float(1 - divide(self._residual_squares(), self._fit.total_squares, np.nan))

    @property
    def rsquared_within(self) -> float:
        """The same for what absorbed effects leave of the response; NaN if there are none."""
        total = self._fit.design.moments.spread[-1] ** 2 * bool(self._fit.stats.effects)
        return float(1 - divide(self._residual_squares(), total, np.nan))

    @property
    def fvalue(self) -> float:
        """The OLS F statistic that all slopes are zero; NaN where that test is refused."""
        try:
            return float(self._fit.design.zero_slopes.fvalue(self._fit.outcome))
        except NotApplicable:
            return np.nan

    @property
    def f_pvalue(self) -> float:
        """The p-value of `fvalue`."""
        try:
            return HypothesisTest(self._fit, self._fit.design.zero_slopes).pvalue
        except NotApplicable:
            return np.nan

    @cached_property
    def collinearity(self) -> Collinearity:
        """Belsley's condition indexes and variance proportions, and VIFs."""
        return diagnose(self._fit.design)

    @cached_property
    def wresid(self) -> Labelled:
        """Whitened residuals."""
        rows, means = self._rows("A residual"), self._fit.design.moments.means
        return self._fit.by_row(rows.whitened_residuals(self._member.estimate.params, means))

    @cached_property
    def resid(self) -> Labelled:
        """The response less the fitted values."""
        return self._fit.by_row(self._rows("A residual").unwhiten(np.asarray(self.wresid)))

    @cached_property
    def fittedvalues(self) -> Labelled:
        """The estimate's predictions for the rows used."""
        self._rows("A fitted value")
        return self.predict()

    def _rows(self, purpose: str) -> Rows:
        if self._fit.sample is None:
            raise Unavailable(no_rows(purpose))
        return self._fit.sample.rows

    def predict(
        self,
        exog: object = None,
        transform: bool = True,
        *,
        eval_env: Mapping[str, object] | None = None,
        absorb: Absorb = None,
    ) -> Labelled:
        """Predictions, one for each row; NaN where a row is incomplete.

        Parameters
        ----------
        exog : DataFrame, dict or array, optional
            New data, matched by column name. By default the rows used in the fit.
        transform : bool
            If False, ``exog`` already holds the columns that a formula would build.
        eval_env : dict, optional
            Functions and tables of your own that a loaded formula uses.
        absorb : array_like, optional
            The new rows' levels, if the model was given ``absorb``.

        Returns
        -------
        Series or ndarray
            A Series if the rows have labels.

        Raises
        ------
        ValueError
            If a column is absent, a cell is infinite, or a factor has a level that the fit lacks.
        NeedsRows
            If there are no new data, and the fit's rows are not at hand.

        Warns
        -----
        SingularDesignWarning
            If the fitted data do not determine some predictions, which are then NaN.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
        >>> new = {"const": 1, "AIRFLOW": 60, "WATERTEMP": 20, "ACIDCONC": 85}
        >>> result.predict(new).round(1).tolist()
        [15.9]
        """
        rows = prediction.prediction_rows(self._fit, exog, transform, eval_env, absorb)
        predicted = prediction.predict(self._fit, self._member, rows)
        return predicted if rows.labels is None else pd.Series(predicted, rows.labels)

    def get_prediction(
        self,
        exog: object = None,
        transform: bool = True,
        weights: ByRow = None,
        row_labels: Sequence[Hashable] | None = None,
        *,
        eval_env: Mapping[str, object] | None = None,
        absorb: Absorb = None,
    ) -> prediction.Prediction:
        """`predict` with standard errors and intervals.

        Parameters
        ----------
        exog, transform, eval_env, absorb
            As for `predict`.
        weights : str or array_like, optional
            Those of the new rows, which set the width of observation intervals.
        row_labels : sequence, optional

        Returns
        -------
        Prediction
            With statsmodels' ``predicted_mean``, ``se_mean``, ``conf_int`` and ``summary_frame``.

        Raises
        ------
        ValueError, NeedsRows
            As for `predict`.
        NotApplicable
            With absorbed effects, under a robust covariance or once the rows are removed.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
        >>> new = {"const": 1, "AIRFLOW": 60, "WATERTEMP": 20, "ACIDCONC": 85}
        >>> result.get_prediction(new).conf_int(obs=True).round(1).tolist()
        [[8.8, 23.0]]
        """
        rows = prediction.prediction_rows(self._fit, exog, transform, eval_env, absorb)
        given = prediction.prediction_weights(self._fit, exog, weights, rows)
        labels = rows.labels if row_labels is None else row_labels
        return prediction.Prediction(self._fit, self._member, rows, labels, given)

    def remove_data(self) -> None:
        """Forget the rows. The tables, tests, risk and predictions for new data remain."""
        fit = self._fit.without_rows(self._members.values())
        members = {name: member.moved_to(fit) for name, member in self._members.items()}
        name = self.name
        vars(self).clear()
        BaseResults.__init__(self, fit, members, name)

    def save(self, fname: File, remove_data: bool = False) -> None:
        """Write to a file, without the rows if ``remove_data``. These results keep theirs.

        Parameters
        ----------
        fname : path or binary file
            To be read by `load`.
        remove_data : bool

        Raises
        ------
        OSError
            If the file cannot be written. An older file of that name is then left intact.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
        >>> result.save("ridge.fit", remove_data=True)
        >>> smb.load("ridge.fit").tuning["k"]
        0.1
        """
        saved = copy.copy(self)
        if remove_data:
            saved.remove_data()
        Saveable.save(saved, fname)

    def _to_state(self) -> State:
        return saved_fit.save_fit(self._fit, self._members) | {"name": self.name}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        results = cls.__new__(cls)
        BaseResults.__init__(results, *saved_fit.load_fit(state), state["name"])
        return results
