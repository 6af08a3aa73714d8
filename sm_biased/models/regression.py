"""The public models."""

from collections.abc import Mapping
from typing import Any

from ..core.restriction import RestrictionLike
from ..core.rule import Rule
from ..results.comparison import Comparison, run_all
from ..results.fit import Fit
from ..results.regression_results import Results
from ..rules import Pretest, Restricted, Ridge, Stein
from .model import Model


class BiasedRegression(Model, kind="BiasedRegression"):
    __doc__ = (
        "OLS beside Stein, pre-test and ridge estimates.\n"
        + (Model.__doc__ or "").partition("\n")[2]
    )

    def fit(
        self,
        estimators: Mapping[str, Rule] | None = None,
        *,
        restriction: RestrictionLike = None,
        alpha: float = 0.05,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
    ) -> Comparison:
        """Fit OLS and the other estimators.

        Parameters
        ----------
        estimators : dict of str to rule, optional
            By default Stein, pre-test and ridge, and restricted least squares if there is a
            restriction. A default that cannot apply equals OLS, and the summary says why.
        restriction : str, list of str or (R, r), optional
            What to test and shrink towards, such as ``"a + b = 1, c = 0"`` or ``"~ a + b"``.
            By default all slopes are zero.
        alpha : float
            Level of the default pre-test and of the MSE tests.
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"}
            It drives the F-test, the pre-test and the Stein weight as well as the intervals.
        cov_kwds : dict, optional
            For HAC ``maxlags`` (by default ``floor(4 (nobs / 100) ** (2 / 9))``), ``kernel`` and
            ``use_correction``. For clusters ``groups`` (one or two columns, by name or value),
            ``use_correction`` and ``df_correction``.
        use_t : bool, optional
            True by default under every covariance: t and F references, with clusters less one
            degrees of freedom. False gives normal ones, and under a robust covariance
            chi-squared ones.
        """
        options: Any = {"cov_type": cov_type, "cov_kwds": cov_kwds, "use_t": use_t}
        fit = Fit.build(
            self.stats, self._sample, self, restriction=restriction, alpha=alpha, **options
        )
        return run_all(fit, estimators)


class _OneRule(Model):
    def _fit_with(self, rule: type[Rule], *arguments: Any, **options: Any) -> Results:
        """Covariance options go to the fit, and the others to the rule."""
        covariance = {
            key: options.pop(key) for key in ("cov_type", "cov_kwds", "use_t") if key in options
        }
        return self.fit_rule(rule(*arguments, **options), **covariance)


class RidgeRegression(_OneRule, kind="RidgeRegression"):
    """Ridge regression. The data are given as to `BiasedRegression`."""

    def fit(self, k: Any = "hkb", **options: Any) -> Results:
        """Fit `rules.Ridge`; ``options`` are its own or ``cov_type``, ``cov_kwds``, ``use_t``."""
        return self._fit_with(Ridge, k, **options)


class SteinRegression(_OneRule, kind="SteinRegression"):
    """The positive-part Stein rule. The data are given as to `BiasedRegression`."""

    def fit(self, restriction: RestrictionLike = None, **options: Any) -> Results:
        """Fit `rules.Stein`; ``options`` are its own or ``cov_type``, ``cov_kwds``, ``use_t``."""
        return self._fit_with(Stein, restriction, **options)


class PretestRegression(_OneRule, kind="PretestRegression"):
    """The pre-test estimator. The data are given as to `BiasedRegression`."""

    def fit(
        self, restriction: RestrictionLike = None, alpha: float = 0.05, **options: Any
    ) -> Results:
        """Fit `rules.Pretest`; ``options`` are its own or ``cov_type``, ``cov_kwds``, ``use_t``."""
        return self._fit_with(Pretest, restriction, alpha, **options)


class RestrictedRegression(_OneRule, kind="RestrictedRegression"):
    """Restricted least squares. The data are given as to `BiasedRegression`."""

    def fit(self, restriction: RestrictionLike, **options: Any) -> Results:
        """Fit `rules.Restricted`; ``options`` are ``cov_type``, ``cov_kwds`` and ``use_t``."""
        return self._fit_with(Restricted, restriction, **options)
