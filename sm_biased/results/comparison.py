"""OLS with other estimators beside it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLSResults, RegressionResultsWrapper

from ..core.arrays import divide
from ..core.checks import suggest
from ..core.restriction import RestrictionLike
from ..core.rule import OLS, Rule
from ..inputs.stats import SufficientStats
from ..rules import Pretest, Restricted, Ridge, Stein
from . import statsmodels_bridge as bridge
from .fit import Fit, Member
from .prediction import combination_table
from .regression_results import Results

# statsmodels' own methods that work through our t_test and wald_test, and so share their refusals.
TESTS_ON_OURS = ("t_test_pairwise", "wald_test_terms")
UNGUARDED = ("HC", "conf_int_el", "cov_HC", "el_test", "summary2")


class Estimates(dict[str, Results]):
    """Each estimator's results by name."""

    def __missing__(self, name: str) -> Results:
        raise KeyError(f"There is no estimator {name!r}. {suggest(name, self)}")


class Comparison(Results, RegressionResultsWrapper, kind="comparison"):
    """OLS results that carry the other estimators.

    ``params``, ``bse``, ``resid`` and the rest are those of OLS. Whatever else statsmodels' OLS
    results offer, such as ``get_influence``, is passed on to them.
    """

    # The wrapper class is a base only because some statsmodels functions test for it.
    __getattribute__ = object.__getattribute__
    __dir__ = object.__dir__

    def __init__(self, fit: Fit, members: dict[str, Member]):
        Results.__init__(self, fit, members, "ols")

    def __repr__(self) -> str:
        endog = self._fit.stats.layout.endog_name
        return f"<Comparison of {', '.join(self._members)} for {endog}; see summary()>"

    def __getattr__(self, name: str) -> Any:
        if hasattr(type(self), name):  # One of our own properties raised: let it say why.
            return object.__getattribute__(self, name)
        if name.startswith("_") or not (hasattr(OLSResults, name) or name == "cov_kwds"):
            raise AttributeError(f"These results have no attribute {name!r}.")
        if name in TESTS_ON_OURS:
            return partial(getattr(OLSResults, name), self)
        if name.startswith(UNGUARDED) and np.isnan(self.pvalues).any():
            raise AttributeError(
                f"{name} would treat every coefficient as testable, and in this fit some are not: "
                "see the notes of summary()."
            )
        return getattr(self.to_statsmodels(), name)

    def to_statsmodels(self) -> Any:
        """The OLS fit as statsmodels' own results object."""
        self._rows("This part of the OLS results").verify()
        return self._statsmodels

    @cached_property
    def _statsmodels(self) -> Any:
        results = bridge.statsmodels_results(self._fit)
        # Its own would match columns by position, because patsy did not build the design.
        results.predict, results.get_prediction = self.predict, self.get_prediction
        return results

    @property
    def _results(self) -> Any:
        return self.to_statsmodels()._results

    @cached_property
    def estimates(self) -> Mapping[str, Results]:
        """Each estimator's own results, by name."""
        ols = self._members["ols"]
        return Estimates(
            {
                name: Results(self._fit, {"ols": ols, name: member}, name)
                for name, member in self._members.items()
            }
            | {"ols": self.ols}
        )

    def linear_combination(self, combination: RestrictionLike, alpha: float = 0.05) -> pd.DataFrame:
        """Estimate and inference for a combination such as ``"a + b"``, a row per estimator."""
        tables = {n: combination_table(m, combination, alpha) for n, m in self._members.items()}
        table = pd.concat(tables, names=["estimator"])
        return table.droplevel(1) if len(table) == len(tables) else table

    def get_robustcov_results(
        self, cov_type: str = "HC1", use_t: bool | None = None, **cov_kwds: Any
    ) -> "Comparison":
        """Fit again under another covariance, which changes the test and what is built on it."""
        old = self._fit
        options: Any = {"cov_type": cov_type, "cov_kwds": cov_kwds, "use_t": use_t}
        restriction = old.design.restriction
        fit = Fit.build(
            old.stats, old.sample, old.model, restriction=restriction, alpha=old.alpha, **options
        )
        rules = {name: member.rule for name, member in self._members.items() if name != "ols"}
        return run_all(fit, None if old.has_default_estimators else rules)

    @property
    def k_constant(self) -> int:
        """1 if the model has a constant, explicit or implied."""
        return int(self._fit.design.has_constant)

    @property
    def rsquared_adj(self) -> float:
        """R-squared adjusted for degrees of freedom."""
        return 1 - (1 - self.rsquared) * (self.nobs - self.k_constant) / self.df_resid

    @property
    def ess(self) -> float:
        """Explained sum of squares."""
        return float(self._fit.design.zero_slopes.distance(self._fit.outcome.scores))

    @property
    def mse_model(self) -> float:
        """Explained sum of squares per slope."""
        return float(divide(self.ess, self.df_model, np.nan))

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
        return 2 * (self._fit.design.rank - self.llf)

    @property
    def bic(self) -> float:
        """Schwarz's criterion, counting the coefficients as statsmodels does."""
        return math.log(self.nobs) * self._fit.design.rank - 2 * self.llf

    @property
    def normalized_cov_params(self) -> Any:
        """The inverse of X'X."""
        design = self._fit.design
        return self._fit.by_name(design.root @ design.root.T, list(design.names))

    @property
    def durbin_watson(self) -> float:
        """The Durbin-Watson statistic; NaN for a fit from statistics."""
        return self._fit.durbin_watson


def default_estimators(fit: Fit) -> dict[str, Rule]:
    """What the comparison shows unless the user chooses."""
    rules = {"stein": Stein(), "pretest": Pretest(alpha=fit.alpha), "ridge": Ridge()}
    return rules if fit.design.restriction is None else rules | {"restricted": Restricted()}


def run_all(fit: Fit, estimators: Mapping[str, Rule] | None) -> Comparison:
    """Apply the user's estimators, or else the default ones."""
    design = fit.design
    if design.df_resid <= 0:
        raise ValueError(
            f"There are too few rows: {design.nobs} for {len(design.names)} coefficients, and OLS "
            "needs more rows than independent columns. Add rows, drop columns, or use "
            "RidgeRegression with a number for k or with k='loo'."
        )
    design.hypothesis()
    optional = estimators is None
    fit = replace(fit, has_default_estimators=optional)
    estimators = default_estimators(fit) if estimators is None else estimators
    if not (isinstance(estimators, Mapping) and all(isinstance(name, str) for name in estimators)):
        raise TypeError(
            "estimators must map names to rules, as in {'ridge': rules.Ridge(0.1)}; got "
            f"{estimators!r}. Pass a restriction as restriction=, and one rule to fit_rule."
        )
    if not isinstance(estimators.get("ols", OLS()), OLS):
        raise ValueError(f"The name 'ols' is kept for OLS; give {estimators['ols']} another.")
    rules = {"ols": OLS(), **estimators}
    return Comparison(fit, {name: Member.run(fit, rule, optional) for name, rule in rules.items()})


def run_one(fit: Fit, rule: Rule) -> Results:
    """Apply one rule, with OLS beside it."""
    member = Member.run(fit, rule)
    name = type(rule).__name__.lower()
    return Results(fit, {"ols": Member.run(fit, OLS()), name: member}, name)


def compare(
    stats: SufficientStats,
    estimators: Mapping[str, Rule] | None = None,
    *,
    restriction: RestrictionLike = None,
    alpha: float = 0.05,
    cov_type: str | None = None,
    cov_kwds: Mapping[str, Any] | None = None,
    use_t: bool | None = None,
) -> Comparison:
    """The comparison of `BiasedRegression.fit`, from sufficient statistics alone.

    Parameters
    ----------
    stats : SufficientStats
    estimators, restriction, alpha, cov_type, cov_kwds, use_t
        As for `BiasedRegression.fit`.
    """
    if not isinstance(stats, SufficientStats):
        raise TypeError(
            f"compare needs SufficientStats; got {type(stats).__name__}. Make them with "
            "SufficientStats.from_formula or from_arrays."
        )
    options: Any = {"cov_type": cov_type, "cov_kwds": cov_kwds, "use_t": use_t}
    fit = Fit.build(stats, None, restriction=restriction, alpha=alpha, **options)
    return run_all(fit, estimators)
