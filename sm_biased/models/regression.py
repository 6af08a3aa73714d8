"""The public models."""

from collections.abc import Callable, Mapping

from ..core.loss import LossLike
from ..core.rule import Rule
from ..fit.regression import RegressionFit
from ..restrictions.restriction import RestrictionLike
from ..restrictions.selecting import Terms
from ..results.comparison import Comparison, run_all
from ..results.regression_results import Results
from ..rules import CanonicalFit, Pretest, Restricted, Ridge, Stein
from ..rules.ridge.penalty import Names, TargetLike
from ..utility.checks import choose
from .model import Model


class BiasedRegression(Model, kind="BiasedRegression"):
    """OLS beside Stein, pre-test and ridge estimates.

    Parameters
    ----------
    endog : array_like
        The response.
    exog : array_like
        The regressors. No constant is added: use ``sm.add_constant``, or `from_formula`.
    weights : array_like, optional
        Inverse error variances, as in ``sm.WLS``. A zero leaves its row out.
    sigma : array_like, optional
        The error covariance up to a factor, or its diagonal, as in ``sm.GLS``.
    groups : array_like, optional
        Clusters, in one or two columns. Errors are then clustered and folds grouped by default,
        and a row without a cluster counts as incomplete.
    freq_weights : array_like, optional
        Whole numbers: the fit is that of each row repeated so many times.
    absorb : array_like, optional
        Factors whose fixed effects are removed, as the columns of a table, a list or a dict. A
        constant in ``exog`` is dropped, and so are rows that are alone at a level.
    missing : {"none", "drop", "raise"}
        Incomplete rows raise an error unless this is "drop".
    hasconst : bool, optional
        A constant is detected, also one implied by dummies. False treats it as a slope.

    Attributes
    ----------
    stats : SufficientStats
        The rows, reduced to what the estimators need.

    Examples
    --------
    >>> list(model.fit().estimates)
    ['ols', 'stein', 'multiple_stein', 'pretest', 'ridge']
    """

    def fit(
        self,
        estimators: Mapping[str, Rule] | None = None,
        *,
        restriction: RestrictionLike = None,
        focus: Terms | None = None,
        alpha: float = 0.05,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, object] | None = None,
        use_t: bool | None = None,
        calibrate: bool = True,
        method: str = "qr",
        cov_kwargs: Mapping[str, object] | None = None,
    ) -> Comparison:
        """Fit OLS and the other estimators.

        Parameters
        ----------
        estimators : dict of str to rule, optional
            By default Stein, pre-test and ridge, and restricted least squares if there is a
            restriction. A default that cannot apply equals OLS, and the summary says why; one that
            you name raises `NotApplicable`.
        restriction : str, list of str or (R, r), optional
            What to test and shrink towards, such as ``"a + b = 1, c = 0"`` or ``"~ a + b"``.
            By default all slopes are zero.
        focus : str or list of str, optional
            The coefficients or terms that matter. The default restriction is then that the other
            slopes are zero, risks are those of the focus, and `rules.Adaptive` joins the defaults.
        alpha : float
            Level of the default pre-test and of the MSE tests.
        cov_type : str, optional
            ``"nonrobust"``, ``"HC0"`` to ``"HC3"``, ``"cluster"``, ``"CR2"``, ``"CR3"``, ``"HAC"``,
            ``"hac-panel"`` or ``"hac-groupsum"``. With groups the default is the jackknife
            ``"CR3"``, or for two ways ``"cluster"``. It drives the F-test, the pre-test and the
            Stein weight as well as the intervals.
        cov_kwds : dict, optional
            ``groups`` and ``time``, by name or value; ``maxlags`` (by default
            ``floor(4 (periods / 100) ** (2 / 9))``) and ``kernel``; ``use_correction`` and
            ``df_correction``.
        use_t : bool, optional
            False gives single contrasts the normal reference. True by default.
        calibrate : bool
            Whether robust tests and intervals take a reference fitted to this design. False gives
            the textbook t and F, as Stata and fixest print them, which can be far too generous.
        method, cov_kwargs
            For statsmodels' tools that pass them. The first has no effect, and the second is
            ``cov_kwds``.

        Returns
        -------
        Comparison
            OLS results that carry the other estimators in ``estimates``.

        Warns
        -----
        SingularDesignWarning
            If some coefficients are not identified.

        Examples
        --------
        >>> round(model.fit().estimates["stein"].tuning["weight"], 3)
        0.995
        """
        choose("method", method, ("pinv", "qr"))
        fit = RegressionFit.build(
            self.stats,
            self._sample,
            self,
            restriction=restriction,
            focus=focus,
            alpha=alpha,
            cov_type=cov_type,
            cov_kwds=cov_kwds or cov_kwargs,
            use_t=use_t,
            calibrate=calibrate,
        )
        return run_all(fit, estimators)


class RidgeRegression(Model, kind="RidgeRegression"):
    """Ridge regression. The data are given as to `BiasedRegression`."""

    def fit(
        self,
        k: float | str | Callable[[CanonicalFit], float] = "hkb",
        *,
        scaling: str = "correlation",
        df: float | None = None,
        max_norm: float | None = None,
        rss_increase: float | None = None,
        min_k: float = 0.0,
        unpenalized: Names = (),
        penalty_factors: dict[str, float] | None = None,
        target: TargetLike = None,
        subject_to: RestrictionLike = None,
        almost_unbiased: bool = False,
        focus: Terms | None = None,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, object] | None = None,
        use_t: bool | None = None,
        calibrate: bool = True,
    ) -> Results:
        """The `Results` of ridge regression, with ``k`` and the effective ``df`` in ``tuning``.

        ``focus`` and the arguments after it are as for `BiasedRegression.fit`, and those before it
        as for `rules.Ridge`. By default k is Hoerl, Kennard and Baldwin's.
        """
        rule = Ridge(
            k,
            scaling=scaling,
            df=df,
            max_norm=max_norm,
            rss_increase=rss_increase,
            min_k=min_k,
            unpenalized=unpenalized,
            penalty_factors=penalty_factors,
            target=target,
            subject_to=subject_to,
            almost_unbiased=almost_unbiased,
        )
        return self.fit_rule(
            rule,
            focus=focus,
            cov_type=cov_type,
            cov_kwds=cov_kwds,
            use_t=use_t,
            calibrate=calibrate,
        )


class SteinRegression(Model, kind="SteinRegression"):
    """The positive-part Stein rule. The data are given as to `BiasedRegression`."""

    def fit(
        self,
        restriction: RestrictionLike = None,
        *,
        loss: LossLike = "prediction",
        positive_part: bool = True,
        strength: float = 1.0,
        focus: Terms | None = None,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, object] | None = None,
        use_t: bool | None = None,
        calibrate: bool = True,
    ) -> Results:
        """The `Results` of shrinking OLS towards restricted least squares, as by `rules.Stein`.

        By default the ``restriction`` is that all slopes are zero; it must have 3 rows or more.
        ``focus`` and the arguments after it are as for `BiasedRegression.fit`. ``tuning`` holds the
        ``weight`` on OLS.
        """
        rule = Stein(restriction, loss=loss, positive_part=positive_part, strength=strength)
        return self.fit_rule(
            rule,
            focus=focus,
            cov_type=cov_type,
            cov_kwds=cov_kwds,
            use_t=use_t,
            calibrate=calibrate,
        )


class PretestRegression(Model, kind="PretestRegression"):
    """The pre-test estimator. The data are given as to `BiasedRegression`."""

    def fit(
        self,
        restriction: RestrictionLike = None,
        alpha: float = 0.05,
        *,
        critical: float | str | None = None,
        focus: Terms | None = None,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, object] | None = None,
        use_t: bool | None = None,
        calibrate: bool = True,
    ) -> Results:
        """The `Results` of imposing a restriction unless it is rejected, as by `rules.Pretest`.

        By default the ``restriction`` is that all slopes are zero. ``focus`` and the arguments
        after it are as for `BiasedRegression.fit`. ``tuning`` holds the ``fvalue`` and whether it
        ``rejected``.
        """
        rule = Pretest(restriction, alpha=alpha, critical=critical)
        return self.fit_rule(
            rule,
            focus=focus,
            cov_type=cov_type,
            cov_kwds=cov_kwds,
            use_t=use_t,
            calibrate=calibrate,
        )


class RestrictedRegression(Model, kind="RestrictedRegression"):
    """Restricted least squares. The data are given as to `BiasedRegression`."""

    def fit(
        self,
        restriction: RestrictionLike,
        *,
        focus: Terms | None = None,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, object] | None = None,
        use_t: bool | None = None,
        calibrate: bool = True,
    ) -> Results:
        """The `Results` of least squares under a ``restriction``, such as ``"a + b = 1, c = 0"``.

        Their inference holds only if it is true. All arguments are as for `BiasedRegression.fit`.
        """
        rule = Restricted(restriction)
        return self.fit_rule(
            rule,
            focus=focus,
            cov_type=cov_type,
            cov_kwds=cov_kwds,
            use_t=use_t,
            calibrate=calibrate,
        )
