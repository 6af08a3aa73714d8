"""One estimator's results."""

import copy
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLSResults

from ..core.arrays import FloatArray, divide
from ..core.checks import NotApplicable, Unavailable, choose, no_rows
from ..core.inference import Inference
from ..core.layout import labels
from ..core.restriction import RestrictionLike, parse_restriction
from ..core.rows import Rows
from ..core.rule import Guarantee, Rule
from ..diagnostics import Collinearity, diagnose
from ..report.summary import Summary
from ..storage.archive import File, Saveable, State
from . import prediction
from . import saved_fit as storage
from . import statsmodels_bridge as bridge
from . import summary_blocks as summary
from .figures import PlotViews
from .fit import Fit, InferenceWarning, Member
from .restriction_test import HypothesisTest
from .ridge_tables import RidgeViews
from .risk_tables import RiskViews
from .validation import ResamplingViews

NO_ANOVA = "anova_lm, or a test with cov_p, means nothing for a biased estimate. Pass the OLS fit."


class Results(RiskViews, ResamplingViews, RidgeViews, PlotViews, Saveable, kind="results"):
    """The results of one estimator.

    They inherit nothing from statsmodels' results, most of which would be wrong for a biased
    estimator. Standard errors, intervals and p-values allow for the bias, or are conditional on
    information that the user asserted; the summary says which.

    Attributes
    ----------
    name : str
        The estimator's name in tables.
    """

    def __init__(self, fit: Fit, members: dict[str, Member], name: str):
        self._fit, self._members, self.name = fit, members, name

    def __repr__(self) -> str:
        return f"<{self.rule} fitted to {self._fit.stats.layout.endog_name}; see summary()>"

    def __getattr__(self, name: str) -> Any:
        if name == "effects":  # anova_lm asks for this first, and would go on to print nonsense.
            raise TypeError(NO_ANOVA)
        if hasattr(type(self), name):  # One of our own properties raised: let it say why.
            return object.__getattribute__(self, name)
        if hasattr(OLSResults, name) and not name.startswith("_"):
            raise AttributeError(
                f"{name} is not offered for a biased estimate, because its usual formula holds "
                f"only for least squares. The OLS fit has it: results.ols.{name}."
            )
        raise AttributeError(f"These results have no attribute {name!r}.")

    @property
    def _member(self) -> Member:
        return self._members[self.name]

    @property
    def rule(self) -> Rule:
        """The estimator."""
        return self._member.rule

    @cached_property
    def model(self) -> Any:
        """The model. Results that were loaded have a statsmodels one, or only its names."""
        if self._fit.model is not None:
            return self._fit.model
        if self._fit.sample is None:
            return bridge.NamesOnlyModel(self._fit.stats)
        return bridge.statsmodels_results(self._fit).model

    @cached_property
    def ols(self) -> Any:
        """The OLS results of the same data, with the same covariance."""
        from .comparison import Comparison

        return Comparison(self._fit, {"ols": self._members["ols"]})

    @cached_property
    def params(self) -> Any:
        """The coefficients, in the original units."""
        return self._fit.by_name(self._member.estimate.params)

    @cached_property
    def tuning(self) -> Mapping[str, Any]:
        """What the rule chose: ``k``, the ``weight`` on OLS, and so on."""

        def shown(value: Any) -> Any:
            if isinstance(value, np.ndarray) and value.shape == self._fit.outcome.params.shape:
                return self._fit.by_name(value)
            return value.item() if getattr(value, "ndim", None) == 0 else copy.copy(value)

        return {name: shown(value) for name, value in self._member.estimate.tuning.items()}

    @property
    def guarantee(self) -> Guarantee:
        """Whether the rule is never worse than OLS on this design, and under which loss."""
        return self._member.guarantee

    @cached_property
    def bse(self) -> Any:
        """Standard errors. For a shrunken estimate they include its distance from OLS."""
        return self.standard_errors()

    @cached_property
    def tvalues(self) -> Any:
        """The t statistics behind `pvalues`."""
        return self._identified(self._member.inference.statistics())

    @cached_property
    def pvalues(self) -> Any:
        """Two-sided p-values that agree with `conf_int`; NaN for a fixed coefficient."""
        return self._identified(self._member.inference.pvalues())

    def standard_errors(self, kind: str | None = None, **options: Any) -> Any:
        """`bse`, or another ``kind`` that the rule offers, such as ``"sampling"`` for ridge."""
        return self._identified(self._inference(kind, options).standard_errors())

    def cov_params(self, *, kind: str | None = None, **options: Any) -> Any:
        """The matrix whose diagonal gives `standard_errors`."""
        covariance = self._inference(kind, options).covariance()
        known = self._fit.design.identified
        return self._identified(np.where(known, covariance, np.nan), list(self._fit.design.names))

    def conf_int(self, alpha: float = 0.05, *, kind: str | None = None, **options: Any) -> Any:
        """Confidence limits. For a shrunken estimate they hold the OLS interval too."""
        return self._identified(np.column_stack(self._inference(kind, options).interval(alpha)))

    def _inference(self, kind: str | None, options: dict[str, Any]) -> Inference:
        if kind is None:
            if options:
                raise TypeError(f"Unexpected keywords without kind=: {', '.join(options)}.")
            return self._member.inference
        fit, member = self._fit, self._member
        offered = member.rule.named_inferences(fit.design, fit.outcome, member.estimate)
        if not offered:
            raise ValueError(f"{member.rule} offers only its default inference; got kind={kind!r}.")
        inference = offered[choose("kind", kind, offered)](**options)
        warnings.warn(inference.note, InferenceWarning, stacklevel=3)
        return inference

    def _identified(self, values: FloatArray, columns: Any = None) -> Any:
        known = self._fit.design.identified
        return self._fit.by_name(np.where(known, values.T, np.nan).T, columns)

    @property
    def identified(self) -> Any:
        """Whether the data determine each coefficient; all do unless the design is singular."""
        return self._fit.by_name(self._fit.design.identified)

    def is_estimable(self, combination: RestrictionLike) -> bool:
        """Whether the data determine a combination such as ``"a - b"``, or all of several."""
        design = self._fit.design
        return bool(design.estimable(parse_restriction(combination, design).matrix).all())

    @property
    def nobs(self) -> float:
        """Rows used."""
        return float(self._fit.design.nobs)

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
        return float(self._fit.design.moments.spread[-1] ** 2)

    @property
    def uncentered_tss(self) -> float:
        """Sum of squares of the response."""
        return float(self._fit.design.moments.size[-1] ** 2)

    @property
    def rsquared(self) -> float:
        """One less `ssr` over the total, which is uncentred without a constant."""
        total = self.centered_tss if self._fit.design.has_constant else self.uncentered_tss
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
    def hypothesis(self) -> HypothesisTest:
        """The test of the restriction, with its noncentrality and MSE tests."""
        return HypothesisTest(self._fit)

    @cached_property
    def collinearity(self) -> Collinearity:
        """Belsley's condition indexes and variance proportions, and VIFs."""
        return diagnose(self._fit.design)

    def t_test(self, r_matrix: RestrictionLike) -> bridge.OLSTest:
        """t tests of the OLS fit. For this estimator's own figures see `linear_combination`."""
        return bridge.t_test(self._fit, r_matrix)

    def f_test(self, r_matrix: RestrictionLike, cov_p: Any = None) -> Any:
        """The F-test of a restriction, on the OLS fit."""
        test = bridge.wald_test(self._fit, r_matrix, use_f=True)
        if cov_p is None:
            return test
        if self.name != "ols":  # anova_lm passes cov_p.
            raise TypeError(NO_ANOVA)
        if np.array_equal(cov_p, self.cov_params(), equal_nan=True):
            return test
        hypothesis = self._fit.design.hypothesis(r_matrix)
        ols = bridge.statsmodels_results(self._fit)
        return ols.f_test((hypothesis.matrix, hypothesis.value), cov_p=cov_p)

    def wald_test(
        self, r_matrix: RestrictionLike, use_f: bool | None = None, scalar: bool = True
    ) -> bridge.OLSTest:
        """The Wald test of a restriction, on the OLS fit. The statistic is always a scalar."""
        return bridge.wald_test(self._fit, r_matrix, self.use_t if use_f is None else use_f)

    def linear_combination(self, combination: RestrictionLike, alpha: float = 0.05) -> pd.DataFrame:
        """Estimate and inference for ``"a + b"``; ``"a + b = 1"`` also sets the null value."""
        return prediction.combination_table(self._member, combination, alpha)

    @cached_property
    def wresid(self) -> Any:
        """Whitened residuals."""
        rows, means = self._rows("A residual"), self._fit.design.moments.means
        return self._fit.by_row(rows.whitened_residuals(self._member.estimate.params, means))

    @cached_property
    def resid(self) -> Any:
        """The response less the fitted values."""
        return self._fit.by_row(self._rows("A residual").unwhiten(np.asarray(self.wresid)))

    @cached_property
    def fittedvalues(self) -> Any:
        """The estimate's predictions for the rows used."""
        self._rows("A fitted value")
        return self.predict()

    def _rows(self, purpose: str) -> Rows:
        if self._fit.sample is None:
            raise Unavailable(no_rows(purpose))
        return self._fit.sample.rows

    def predict(self, exog: Any = None, transform: bool = True, *, eval_env: Any = None) -> Any:
        """Predictions, one for each row; NaN where a row is incomplete.

        Parameters
        ----------
        exog : DataFrame, dict or array, optional
            New data, matched by column name. By default the rows used in the fit.
        transform : bool
            If False, ``exog`` already holds the columns that a formula would build.
        eval_env : dict, optional
            Functions of your own that a loaded formula calls.
        """
        design, index = prediction.prediction_rows(self._fit, exog, transform, eval_env)
        predicted = prediction.predict(self._member, design)
        return predicted if index is None else pd.Series(predicted, index)

    def get_prediction(
        self, exog: Any = None, transform: bool = True, weights: Any = None, *, eval_env: Any = None
    ) -> prediction.Prediction:
        """`predict` with standard errors and intervals: see the result's ``summary_frame``.

        ``weights`` are those of the new rows, and set the width of observation intervals.
        """
        design, index = prediction.prediction_rows(self._fit, exog, transform, eval_env)
        weights = prediction.prediction_weights(self._fit, exog, weights, len(design), index)
        return prediction.Prediction(self._member, design, index, weights)

    @cached_property
    def params_table(self) -> pd.DataFrame:
        """The coefficients, with a column for each estimator and OLS first."""
        params = np.column_stack([member.estimate.params for member in self._members.values()])
        return pd.DataFrame(params, self._fit.stats.layout.index, labels(tuple(self._members)))

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each estimator and term, with its estimate, standard error and interval."""
        names = list(self._fit.design.names)
        frames = [
            pd.DataFrame({"estimator": name, "term": names} | prediction.inference_table(m, alpha))
            for name, m in self._members.items()
        ]
        return pd.concat(frames, ignore_index=True)

    def summary(self, *, title: str | None = None, alpha: float = 0.05) -> Summary:
        """The estimates beside OLS, what each rule did, the test, and collinearity."""
        return summary.full_summary(self, title, alpha)

    def paper_table(self, *, title: str = "Estimates", digits: int = 4) -> Summary:
        """Only the coefficients, each above its standard error, for ``as_latex`` and the like."""
        return summary.paper_table(self, title, digits)

    def remove_data(self) -> None:
        """Forget the rows. The tables, tests, risk and predictions for new data remain."""
        fit = self._fit.without_rows(self._members.values())
        members = {name: member.moved_to(fit) for name, member in self._members.items()}
        name = self.name
        vars(self).clear()
        Results.__init__(self, fit, members, name)

    def save(self, fname: File, remove_data: bool = False) -> None:
        """Write to a file, without the rows if ``remove_data``. These results keep theirs."""
        saved = copy.copy(self)
        if remove_data:
            saved.remove_data()
        Saveable.save(saved, fname)

    def _to_state(self) -> State:
        return storage.save_fit(self._fit, self._members) | {"name": self.name}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        results = cls.__new__(cls)
        Results.__init__(results, *storage.load_fit(state), state["name"])
        return results


bridge.register_with_stargazer(Results)
