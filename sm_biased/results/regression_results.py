"""What an estimator of a regression has besides its coefficients: fit, residuals, predictions."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.regression.linear_model import RegressionModel

from ..analysis import ridge_conventions, ridge_paths, validation
from ..analysis.marginal_effects import marginal_effects
from ..analysis.sensitivity import sensitivity
from ..analysis.validation import Folds
from ..core.rows import Rows
from ..diagnostics import Collinearity, diagnose
from ..effects.group_effects import group_effects
from ..effects.shrunk_effects import ShrunkEffects
from ..effects.two_factors.components import variance_components
from ..effects.two_factors.linked import with_noise_kept
from ..effects.units import ByUnit, Covariates
from ..fit import saved as saved_fit
from ..fit.base import Labelled
from ..fit.regression import RegressionFit
from ..inputs.absorbed_levels import Absorb
from ..inputs.columns import Data
from ..inputs.error_model import ByRow
from ..interop.to_statsmodels import NamesOnlyModel
from ..report.plots.collinearity import plot_collinearity
from ..report.plots.ridge import plot_ridge_ellipses, plot_ridge_trace
from ..resampling.bootstrap import Bootstrap
from ..resampling.cross_validation import CrossValidation
from ..restrictions.restriction import RestrictionLike
from ..restrictions.selecting import Terms
from ..rules import Liu, Ridge
from ..rules.ridge.penalty import Names, TargetLike
from ..storage.archive import File, Saveable, State
from ..utility.arrays import divide
from ..utility.checks import INHERITED, Inherited, NotApplicable, Unavailable, no_rows
from . import prediction
from .coefficient_results import CoefficientResults, with_one_blas_thread
from .restriction_test import HypothesisTest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Results(CoefficientResults[RegressionFit]):
    """The results of one estimator of a linear regression.

    They inherit nothing from statsmodels' results, most of which would be wrong for a biased
    estimator.
    """

    # The model and how well it fits

    @cached_property
    def model(self) -> RegressionModel:
        """The model. Results without rows have only its names."""
        if self._fit.model is not None:
            return self._fit.model
        if self._fit.sample is None:
            return NamesOnlyModel(self._fit.stats)
        return self._class_of("BiasedRegression")._of(self._fit.stats, self._fit.sample)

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
        return float(1 - divide(self.ssr, self._fit.total_squares, np.nan))

    @property
    def rsquared_within(self) -> float:
        """The same for what absorbed effects leave of the response; NaN if there are none."""
        total = self._fit.design.moments.spread[-1] ** 2 if self._fit.stats.effects else np.nan
        return float(1 - divide(self.ssr, total, np.nan))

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

    # Residuals and predictions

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
        """Predictions, one for each row, as a Series if the rows have labels.

        An incomplete row gets NaN. So does one that the fitted data do not determine, with a
        `SingularDesignWarning`. A factor's level that the fit lacks is an error.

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
        """`predict`, whose arguments it takes, as a `Prediction` with its errors and intervals.

        ``weights``, a column's name or values, are those of the new rows, and set the width of
        observation intervals. ``row_labels`` replace the rows' own. With absorbed effects it needs
        classical errors, and the fitted rows.
        """
        rows = prediction.prediction_rows(self._fit, exog, transform, eval_env, absorb)
        given = prediction.prediction_weights(self._fit, exog, weights, rows)
        labels = rows.labels if row_labels is None else row_labels
        return prediction.Prediction(self._fit, self._member, rows, labels, given)

    # Effects of variables and of levels

    def marginal_effects(
        self,
        variable: str,
        data: Data | None = None,
        alpha: float = 0.05,
        *,
        weights: ByRow = None,
    ) -> pd.DataFrame:
        """The average effect of a variable on the prediction, through every term that uses it.

        It needs a formula that uses the variable row by row, without a jump, and does not absorb
        it.

        Parameters
        ----------
        variable : str
            A column of the data. A number gets its average derivative. Each level of a factor, and
            the higher of only two values, is compared with the first.
        data : DataFrame, optional
            The rows to average over. By default those of the fit.
        alpha : float
        weights : str, array_like or 1, optional
            Of the rows in the average. By default the model's ``weights``; 1 counts them equally.

        Returns
        -------
        DataFrame
            The columns of `linear_combination`, with a row for each estimator and effect.
        """
        shown = self._members if self._is_base else {self.name: self._member}
        return marginal_effects(self._fit, shown, variable, data, alpha, weights)

    @with_one_blas_thread
    def group_effects(
        self,
        factor: str | None = None,
        *,
        covariates: Covariates | None = None,
        weights: ByUnit | None = None,
        alpha: float = 0.05,
        prior: str | None = None,
    ) -> ShrunkEffects:
        """The effect of each level of a factor, or its slope, shrunk and ranked as `ShrunkEffects`.

        The raw effects are those of OLS, less their mean; slopes are not centred. Levels that no
        rows connect are in different groups, and are not compared.

        Parameters
        ----------
        factor : str, optional
            An absorbed factor, one with dummies, or a term with a slope for each level, such as
            ``"treat:C(school)"``. By default the only absorbed factor.
        covariates : DataFrame or Series, optional
            Indexed by level. Effects are shrunk towards their regression on these.
        weights : Series, optional
            Each level's weight under the constant prior; by default equal.
        alpha : float
            The intervals cover at least ``1 - alpha`` of the true effects on average across levels.
        prior : {"trend", "constant", "flexible"}, optional
            As in `shrink_effects`. By default the trend in size, unless ``weights`` are given.

        Examples
        --------
        >>> firms = sm.datasets.grunfeld.load_pandas().data
        >>> panel = smb.BiasedRegression.from_formula("invest ~ value + capital | firm", firms)
        >>> panel.fit().group_effects("firm").table["rank"].idxmin()
        'US Steel'
        """
        return group_effects(self._fit, factor, covariates, weights, alpha, prior)

    @with_one_blas_thread
    def variance_components(
        self, first: str | None = None, second: str | None = None
    ) -> pd.DataFrame:
        """The variances, covariance and correlation of two absorbed factors' effects.

        The leave-out estimates of Kline, Saggio and Sølvsten (2020) remove the bias that noise
        gives the plug-in ones. Controls and other factors are taken out first. It needs the rows.

        Parameters
        ----------
        first, second : str, optional
            Absorbed factors, such as workers and firms; by default the first two.

        Returns
        -------
        DataFrame
            ``plug_in``, ``leave_out`` and the latter's conservative ``std_err``, for the largest
            set of firms that no one worker holds together. ``attrs`` has its ``nobs``, ``levels``
            and ``movers``, and the ``pruned_nobs`` and ``pruned_levels``.
        """
        return variance_components(self._fit, first, second)

    # Resampling and sensitivity

    @with_one_blas_thread
    def cross_validate(
        self,
        folds: Folds = 10,
        *,
        split: str | None = None,
        groups: ByRow = None,
        time: ByRow = None,
        initial: float = 0.5,
        gap: int | None = None,
        window: int | None = None,
        seed: int | np.random.Generator = 0,
    ) -> CrossValidation:
        """Out-of-sample squared error of each estimator, tuned afresh in every fold.

        Parameters
        ----------
        folds : int, scikit-learn splitter, or iterable of (train, test) positions
            With fewer groups than folds, each group is a fold.
        split : {"shuffled", "grouped", "blocks", "expanding", "rolling"}, optional
            Rows at random; whole groups at random; contiguous blocks of time; or blocks that are
            each predicted from all the earlier rows, or from a window of them. The default is
            ``"grouped"`` where there are groups, ``"blocks"`` where the covariance, the index or
            the residuals show time, and otherwise ``"shuffled"``. It passes over a split that
            cannot predict nearly every row; ``attrs["split"]`` names the one used.
        groups : str or array_like, optional
            Rows with the same label stay in one fold, and the standard errors are clustered on
            it. Blocks follow the labels' sorted order. By default the fit's, or the model's.
        time : str or array_like, optional
            Each row's date, period or number. By default the covariance's, or an index of dates,
            or else the row order.
        initial : float
            The share of the periods that only train, before the first forecast.
        gap : int, optional
            Steps in time next to a held-out block that do not train it. By default none, unless
            ``split`` is left out and the residuals are correlated: then as far as that reaches.
        window : int, optional
            The length of a rolling window, in steps. By default that of the first.
        seed : int or Generator

        Returns
        -------
        DataFrame
            A row for each estimator: ``mse``, its ``ratio`` to OLS's, its ``difference`` from
            OLS's with a ``std_err``, the rows ``scored``, and those ``left_out`` because their
            training rows cannot predict them. Where a rule cannot apply it equals OLS: a warning
            says why, and ``attrs["folds_as_ols"]`` counts those folds. Its ``predictions`` hold
            the held-out predictions, a column for each estimator.

        Notes
        -----
        ``mse`` is the mean over all scored rows, weighted if the model is. ``std_err`` is that of
        the mean of the rows' paired differences, clustered or HAC if the fit is. Where folds train
        each other every pair of rows enters twice, so its variance is doubled.

        Absorbed effects are estimated from the training rows. Where a fold holds out whole levels,
        such as firms, their effects come from the held-out rows, and only the rest is predicted.
        A fit with a full ``sigma`` is refused.
        """
        return validation.cross_validate(
            self._fit, self._members, folds, split, groups, time, initial, gap, window, seed
        )

    @with_one_blas_thread
    def bootstrap(
        self,
        draws: int = 999,
        *,
        method: str | None = None,
        seed: int | np.random.Generator = 0,
    ) -> Bootstrap:
        """A `Bootstrap` with the sampling spread of each estimator, tuned afresh in every draw.

        It leaves out the bias, so percentiles of the draws are not confidence limits. An
        `InferenceWarning` always says so.

        Parameters
        ----------
        draws : int
            At most 100,000.
        method : {"residual", "wild", "pairs"}, optional
            Add resampled residuals to the OLS fit (Efron, 1979); give the residuals random signs
            (Wu, 1986); or resample the rows (Freedman, 1981). The last two keep clusters whole
            and neighbouring rows together if the covariance does. The default is ``"residual"``
            under classical errors, and otherwise ``"wild"``.
        seed : int or Generator

        Raises
        ------
        NotApplicable
            If the method would break the dependence or the variances that the fit allows for, the
            fit is perfect, or an estimator cannot be run again.
        """
        return validation.bootstrap(self._fit, self._members, draws, method, seed)

    @with_one_blas_thread
    def sensitivity(
        self,
        alpha: ArrayLike | None = None,
        maxlags: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """How each estimate and decision moves with the test level and the HAC lag.

        Parameters
        ----------
        alpha : float or sequence of float, optional
            Levels for the built-in rules that have one. By default 1%, 5%, 10%, 25% and the fit's.
        maxlags : int or sequence of int, optional
            Lags of a HAC covariance, which replaces the fit's. By default a HAC fit is tried with
            none, half, all and twice its own lags, and any other keeps its covariance.

        Returns
        -------
        DataFrame
            A row for each estimator, lag and level. ``table["params"]`` and ``table["bse"]`` have
            a column for each coefficient. ``table["decision"]`` has the rule's ``fvalue``, its
            ``critical`` value, whether it ``rejected``, and its ``weight`` on OLS, where it has
            them. The OLS rows show the test of the fit's restriction.
        """
        return sensitivity(self._fit, self._members, alpha, maxlags)

    # Ridge paths and penalties

    @with_one_blas_thread
    def ridge_path(
        self,
        k: ArrayLike | None = None,
        *,
        df: ArrayLike | None = None,
        scaling: str | Inherited = INHERITED,
        unpenalized: Names | Inherited = INHERITED,
        penalty_factors: dict[str, float] | Inherited | None = INHERITED,
        target: TargetLike | Inherited = INHERITED,
        subject_to: RestrictionLike | Inherited = INHERITED,
        almost_unbiased: bool | Inherited = INHERITED,
    ) -> pd.DataFrame:
        """Ridge estimates and diagnostics, with a row for each k.

        Parameters
        ----------
        k : array_like, optional
            By default 0, if the design has full rank, and a grid that spans its eigenvalues.
        df : array_like, optional
            In place of k, effective degrees of freedom, the intercept included.
        scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
            As for `rules.Ridge`. By default those of this fit's ridge estimate, if it has one.

        Returns
        -------
        DataFrame
            ``path["params"]``, ``["standardized"]``, ``["sampling_se"]`` and ``["vif"]`` have a
            column for each coefficient. ``df``, ``norm``, ``rss``, ``rmse``, ``variance``,
            ``bias2``, ``mse``, ``gcv``, ``cp``, ``aic`` and ``bic`` are single columns, and so is
            ``loo`` where the rows are at hand and leave-one-out is defined.
        """
        options = scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
        rule = self._ridge(options)
        return ridge_paths.ridge_path(self._fit.design, self._fit.outcome, rule, k, df)

    @with_one_blas_thread
    def liu_path(
        self,
        d: ArrayLike | None = None,
        *,
        k: float | Inherited = INHERITED,
        scaling: str | Inherited = INHERITED,
        unpenalized: Names | Inherited = INHERITED,
        penalty_factors: dict[str, float] | Inherited | None = INHERITED,
        target: TargetLike | Inherited = INHERITED,
        subject_to: RestrictionLike | Inherited = INHERITED,
        almost_unbiased: bool | Inherited = INHERITED,
    ) -> pd.DataFrame:
        """The table of `ridge_path` for Liu's estimator, with a row for each ``d``.

        By default ``d`` takes 51 values from 0 to 1. The other arguments are as for `rules.Liu`,
        and by default those of this fit's Liu estimate, if it has one.
        """
        options = scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
        rule = Liu(1.0, **ridge_paths.path_options(self._members, Liu, *options, k=k))
        return ridge_paths.liu_path(self._fit.design, self._fit.outcome, rule, d)

    def ridge_penalties(
        self,
        *,
        df_resid: int | None = None,
        scaling: str | Inherited = INHERITED,
        unpenalized: Names | Inherited = INHERITED,
        penalty_factors: dict[str, float] | Inherited | None = INHERITED,
        target: TargetLike | Inherited = INHERITED,
        subject_to: RestrictionLike | Inherited = INHERITED,
        almost_unbiased: bool | Inherited = INHERITED,
    ) -> pd.DataFrame:
        """A table of ``k`` and the effective ``df`` for each named way of choosing k that applies.

        ``df_resid`` replaces the divisor of the error variance: R's lmridge uses one more than OLS
        does. The other arguments are as for `ridge_path`.
        """
        options = scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
        rule = self._ridge(options)
        return ridge_paths.ridge_penalties(self._fit.design, self._fit.outcome, rule, df_resid)

    def k_to(
        self,
        program: str,
        k: float | None = None,
        *,
        scaling: str | Inherited = INHERITED,
        unpenalized: Names | Inherited = INHERITED,
        penalty_factors: dict[str, float] | Inherited | None = INHERITED,
        target: TargetLike | Inherited = INHERITED,
        subject_to: RestrictionLike | Inherited = INHERITED,
        almost_unbiased: bool | Inherited = INHERITED,
    ) -> float | Labelled:
        """The penalty at which another program gives the same coefficients.

        Parameters
        ----------
        program : {"mass", "genridge", "lmridge", "glmnet", "scikit-learn", "sas", "statsmodels"}
            On the correlation scale, scikit-learn's ``alpha`` is for use after its
            ``StandardScaler``. It is a float, but for statsmodels one for each coefficient.
        k : float, optional
            By default that of this fit's ridge estimate.
        scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
            As for `ridge_path`.

        Raises
        ------
        NotApplicable
            If no penalty of that program gives this fit, as with factors, a focus or any option but
            ``scaling``.
        """
        if k is None:
            if (member := ridge_paths.first_of(self._members, Ridge)) is None:
                raise ValueError("These results have no Ridge estimate, so give the k to convert.")
            k = float(member.estimate.tuning["k"])
        options = scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
        return ridge_conventions.k_to(self._fit, self._ridge(options), program, k)

    def k_from(
        self,
        program: str,
        penalty: ArrayLike,
        *,
        scaling: str | Inherited = INHERITED,
        unpenalized: Names | Inherited = INHERITED,
        penalty_factors: dict[str, float] | Inherited | None = INHERITED,
        target: TargetLike | Inherited = INHERITED,
        subject_to: RestrictionLike | Inherited = INHERITED,
        almost_unbiased: bool | Inherited = INHERITED,
    ) -> float:
        """The k that reproduces the ``penalty`` of another ``program``: the inverse of `k_to`.

        It takes the same programs and options, and refuses the same fits. The penalty of
        statsmodels may have a value for each coefficient.
        """
        options = scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
        return ridge_conventions.k_from(self._fit, self._ridge(options), program, penalty)

    def _ridge(self, options: tuple[object, ...]) -> Ridge:
        return Ridge(0.0, **ridge_paths.path_options(self._members, Ridge, *options))

    # Plots

    def plot_collinearity(
        self,
        terms: Terms | None = None,
        *,
        largest: int = 10,
        ax: Axes | None = None,
    ) -> Figure:
        """A figure of Belsley, Kuh and Welsch's (1980) variance proportions, shaded by size.

        It shows some coefficients or ``terms``, by default all, at so many of the ``largest``
        condition indexes, on new axes or on ``ax``.
        """
        return plot_collinearity(self._fit, terms, largest=largest, ax=ax)

    def plot_ridge_trace(
        self,
        k: ArrayLike | None = None,
        *,
        terms: Terms | None = None,
        panels: Terms | None = None,
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Figure:
        """A figure of standardised coefficients, VIFs and criteria against k, with each chosen k.

        Parameters
        ----------
        k : array_like, optional
            As for `ridge_path`. Zero has no place on the logarithmic axis.
        terms : list of str, optional
            The coefficients to name; the others are grey. By default the eight largest.
        panels : str or list of str, optional
            Any of ``"coefficients"``, ``"vif"`` and ``"criteria"``. By default all, or as many as
            there are axes.
        ax : Axes or sequence of Axes, optional
            One for each panel.
        """
        return plot_ridge_trace(self._fit, self._members, k, terms=terms, panels=panels, ax=ax)

    def plot_ridge_ellipses(
        self,
        terms: Terms | None = None,
        k: ArrayLike | None = None,
        *,
        ax: Axes | None = None,
    ) -> Figure:
        """A figure of how two standardised coefficients move, and vary less, as k grows.

        Each ellipse spans one sampling standard error at a fixed k (Friendly, 2013). It leaves out
        the bias, and so is no confidence region.

        Parameters
        ----------
        terms : two str, optional
            By default the coefficient with the largest VIF, and the one most correlated with it.
        k : array_like, optional
            At most 12. By default OLS, the chosen k, and a few that shrink the ellipse by steps.
        ax : Axes, optional
        """
        return plot_ridge_ellipses(self._fit, self._members, terms, k, ax=ax)

    # Saving

    def remove_data(self) -> None:
        """Forget the rows. The tables, tests, risk and predictions for new data remain."""
        fit = with_noise_kept(self._fit).without_rows(self._members.values())
        members = {name: member.moved_to(fit) for name, member in self._members.items()}
        name = self.name
        vars(self).clear()
        Results.__init__(self, fit, members, name)

    def save(self, fname: File, remove_data: bool = False) -> None:
        """Write to ``fname``, a path or binary file, for `load` to read.

        ``remove_data`` leaves the rows out of the file; these results keep theirs. If writing
        fails, an older file of that name is left intact.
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
        Results.__init__(results, *saved_fit.load_fit(state), state["name"])
        return results
