"""OLS with other estimators beside it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from statsmodels.regression.linear_model import (
    OLSResults,
    RegressionModel,
    RegressionResultsWrapper,
)

from ..core.rule import OLS, Rule
from ..fit.base import Labelled
from ..fit.defaults import default_estimators
from ..fit.member import Member, run_rules
from ..fit.regression import RegressionFit
from ..inputs.error_model import ByRow, Groups
from ..interop.to_statsmodels import whitened_results
from ..utility.arrays import divide
from ..utility.threads import one_blas_thread
from .coefficient_results import ResultsByName
from .regression_results import Results
from .statsmodels_bridge import statsmodels_results

# statsmodels' own methods that work through our t_test and wald_test, and so share their refusals.
TESTS_ON_OURS = ("t_test_pairwise", "wald_test_terms")
INFLUENCE = ("get_influence", "outlier_test")
# Attributes that statsmodels sets while fitting, and that its class therefore lacks.
SET_BY_FIT = ("cov_kwds", "cov_params_default", "df_resid_inference", "het_scale", "n_groups")
# Members that would print tests of coefficients that the fit cannot test.
TEST_EVERY_COEFFICIENT = ("HC", "conf_int_el", "cov_HC", "el_test", "summary2")


def _is_statsmodels(name: str) -> bool:
    return name in SET_BY_FIT or (hasattr(OLSResults, name) and not name.startswith("_"))


class BiasedResults(Results, kind="results"):
    """The results of an estimator other than OLS."""

    def __getattr__(self, name: str) -> Any:
        if hasattr(type(self), name):  # One of our own properties raised: let it say why.
            return object.__getattribute__(self, name)
        if _is_statsmodels(name):
            raise AttributeError(
                f"{name} is not offered for a biased estimate, because its usual formula holds "
                f"only for least squares. The OLS fit has it: results.ols.{name}."
            )
        raise AttributeError(f"These results have no attribute {name!r}.")

    @cached_property
    def ols(self) -> "Comparison":
        """The OLS results of the same data, with the same covariance."""
        return Comparison(self._fit, {"ols": self._base})

    @property
    def model(self) -> RegressionModel:
        """The model. Results that were loaded have a statsmodels one, or only its names."""
        return self.ols.model

    @property
    def _results(self) -> "BiasedResults":
        """These results without labels, for statsmodels' tools that index by position."""
        return BiasedResults(replace(self._fit, labelled=False), self._members, self.name)


class Comparison(Results, RegressionResultsWrapper, kind="comparison"):
    """OLS results that carry the other estimators.

    ``params``, ``bse``, ``resid`` and the rest are those of OLS. Whatever else statsmodels' OLS
    results offer, such as ``get_influence``, is passed on to them.
    """

    # The wrapper class is a base only because some statsmodels functions test for it.
    __getattribute__ = object.__getattribute__
    __dir__ = object.__dir__

    def __init__(self, fit: RegressionFit, members: dict[str, Member]):
        Results.__init__(self, fit, members, "ols")

    __repr__ = Results.__repr__

    def __getattr__(self, name: str) -> Any:
        if hasattr(type(self), name):  # One of our own properties raised: let it say why.
            return object.__getattribute__(self, name)
        if not _is_statsmodels(name):
            raise AttributeError(f"These results have no attribute {name!r}.")
        if name in TESTS_ON_OURS:
            return partial(getattr(OLSResults, name), self)
        if name.startswith(TEST_EVERY_COEFFICIENT) and np.isnan(self.pvalues).any():
            raise AttributeError(
                f"{name} would treat every coefficient as testable, and in this fit some are not: "
                "see the notes of summary()."
            )
        if name == "summary2" and self._fit.outcome.robust and self._fit.covariance.calibrate:
            return partial(OLSResults.summary2, self)  # So that it prints our p-values.
        if name in INFLUENCE and not hasattr(self.to_statsmodels(), name):
            return getattr(whitened_results(self._fit), name)
        return getattr(self.to_statsmodels(), name)

    def to_statsmodels(self) -> RegressionResultsWrapper:
        """The OLS fit as statsmodels' own results object.

        Raises
        ------
        NeedsRows
            If the rows are not at hand, or effects are absorbed.
        """
        self._rows("This part of the OLS results").verify()
        return self._statsmodels

    @cached_property
    def _statsmodels(self) -> RegressionResultsWrapper:
        return statsmodels_results(self._fit, self.ols)

    @property
    def _results(self) -> OLSResults:
        return self.to_statsmodels()._results

    @cached_property
    def ols(self) -> "Comparison":
        """The same results without the other estimators."""
        return Comparison(self._fit, {"ols": self._base})

    @cached_property
    def estimates(self) -> Mapping[str, Results]:
        """Each estimator's own results, by name."""
        found: ResultsByName[Results] = ResultsByName(ols=self.ols)
        for name, member in list(self._members.items())[1:]:
            found[name] = BiasedResults(self._fit, {"ols": self._base, name: member}, name)
        return found

    def get_robustcov_results(
        self,
        cov_type: str = "HC1",
        use_t: bool | None = None,
        *,
        groups: Groups = None,
        time: ByRow = None,
        maxlags: int | None = None,
        kernel: str | None = None,
        use_correction: bool | str | None = None,
        df_correction: bool | None = None,
    ) -> "Comparison":
        """Fit again under another covariance, which changes the test and what is built on it.

        Parameters
        ----------
        cov_type, use_t
            As for `BiasedRegression.fit`. By default ``use_t`` is as in this fit.
        groups, time, maxlags, kernel, use_correction, df_correction
            The keys of its ``cov_kwds``.

        Returns
        -------
        Comparison
            With the same estimators, restriction and focus.
        """
        keywords = {
            "groups": groups,
            "time": time,
            "maxlags": maxlags,
            "kernel": kernel,
            "use_correction": use_correction,
            "df_correction": df_correction,
        }
        old, design = self._fit, self._fit.design
        fit = RegressionFit.build(
            old.stats,
            old.sample,
            old.model,
            restriction=design.restriction,
            focus=[design.names[column] for column in design.focus] or None,
            alpha=old.alpha,
            cov_type=cov_type,
            cov_kwds={key: value for key, value in keywords.items() if value is not None},
            use_t=self.use_t if use_t is None else use_t,
            calibrate=old.covariance.calibrate,
        )
        rules = {name: member.rule for name, member in self._members.items()}
        return run_all(fit, None if old.has_default_estimators else rules)

    @property
    def rsquared_adj(self) -> float:
        """R-squared adjusted for degrees of freedom."""
        return 1 - (1 - self.rsquared) * (self.nobs - self.k_constant) / self.df_resid

    @property
    def ess(self) -> float:
        """Explained sum of squares, that of any absorbed effects included."""
        return self.centered_tss - self.ssr if self._fit.stats.effects else self._slope_squares

    @property
    def _slope_squares(self) -> float:
        return float(self._fit.design.zero_slopes.distance(self._fit.outcome.scores))

    @property
    def mse_model(self) -> float:
        """The sum of squares that the slopes explain, per slope."""
        return float(divide(self._slope_squares, self.df_model, np.nan))

    @property
    def mse_resid(self) -> float:
        """The unbiased error variance."""
        return self.scale

    @property
    def llf(self) -> float:
        """The normal log-likelihood."""
        if not self.ssr:
            return math.inf
        spread = math.log(2 * math.pi * self.ssr / self.nobs) + 1
        return (self._fit.design.moments.log_weight - self.nobs * spread) / 2

    @property
    def aic(self) -> float:
        """Akaike's criterion, counting the coefficients as statsmodels does."""
        return 2 * (self.nobs - self.df_resid - self.llf)

    @property
    def bic(self) -> float:
        """Schwarz's criterion, counting the coefficients as statsmodels does."""
        return math.log(self.nobs) * (self.nobs - self.df_resid) - 2 * self.llf

    @property
    def normalized_cov_params(self) -> Labelled:
        """The inverse of X'X."""
        design = self._fit.design
        return self._fit.by_name(design.root @ design.root.T, list(design.names))

    @property
    def durbin_watson(self) -> float:
        """The Durbin-Watson statistic; NaN for a fit from statistics."""
        return self._fit.durbin_watson


def run_all(fit: RegressionFit, estimators: Mapping[str, Rule] | None) -> Comparison:
    """Apply the user's estimators, or else the default ones."""
    design = fit.design
    if design.df_resid <= 0:
        count = len(design.names) + design.moments.n_absorbed
        raise ValueError(
            f"There are too few rows: {fit.stats.nobs} for {count} coefficients, and OLS "
            "needs more rows than independent columns. Add rows, drop columns, or use "
            "fit_rule with rules.AutoRidge(), or ridge with a number for k or with k='loo'."
        )
    return Comparison(*run_rules(fit, estimators, default_estimators(fit)))


def run_one(fit: RegressionFit, rule: Rule) -> Results:
    """Apply one rule, with OLS beside it."""
    with one_blas_thread(fit.design.rank):
        member = Member.run(fit, rule)
    name = type(rule).__name__.lower()
    members = {"ols": Member.run(fit, OLS()), name: member}
    return Comparison(fit, members) if name == "ols" else BiasedResults(fit, members, name)
