"""One estimator's coefficients, with their inference, risk and tables."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, wraps
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.stats.contrast import ContrastResults

from ..analysis import contrasts, risk_tables
from ..analysis.accuracy import Coefficients, assess
from ..analysis.inference_tables import combination_table, tidy_table
from ..analysis.risk_setting import common_setting, risk_assumption
from ..core.inference import Inference
from ..core.loss import LossLike, resolve_loss
from ..core.rule import Guarantee, Rule
from ..fit.base import Fit, InferenceWarning, Labelled
from ..fit.member import Member
from ..interop import table_tools
from ..report.paper_table import paper_table
from ..report.plots.coefficients import plot_coefficients
from ..report.plots.focus import plot_event_study, plot_risk_by_bias
from ..report.plots.risk import plot_risk
from ..report.summary import Summary
from ..report.summary.assembly import summarize
from ..restrictions.restriction import RestrictionLike, parse_restriction
from ..restrictions.selecting import Terms
from ..storage.archive import Saveable
from ..utility.arrays import FloatArray
from ..utility.checks import check_flag, check_level, choose, suggest
from ..utility.layout import labels
from ..utility.threads import one_blas_thread
from .accuracy import Accuracy
from .ellipsoid import ConfidenceEllipsoid
from .restriction_test import HypothesisTest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Own = TypeVar("Own")
AnyFit = TypeVar("AnyFit", bound=Fit, covariant=True)
Method = TypeVar("Method", bound=Callable[..., object])


def with_one_blas_thread(method: Method) -> Method:
    """Run a method on one BLAS thread: more only slow down its many small products."""

    @wraps(method)
    def held(self: Any, *arguments: object, **options: object) -> object:
        with one_blas_thread(len(self._fit.design.names)):
            return method(self, *arguments, **options)

    return cast(Method, held)


class ResultsByName(dict[str, Own]):
    """Each estimator's results by name."""

    def __missing__(self, name: str) -> Own:
        raise KeyError(f"There is no estimator {name!r}. {suggest(name, self)}")


class CoefficientResults(Generic[AnyFit], Saveable):
    """The results of one estimator, whatever the model.

    Standard errors, intervals and p-values allow for the bias, or are conditional on information
    that the user asserted; the summary says which. ``name`` is the estimator's name in tables.
    """

    def __new__(cls, *arguments: object, **options: object) -> Self:
        table_tools.register_with_stargazer(CoefficientResults)
        return super().__new__(cls)

    def __init__(self, fit: AnyFit, members: dict[str, Member], name: str):
        # The members are the fit's estimators, with the base estimate first.
        self._fit, self._members, self.name = fit, members, name

    @property
    def _member(self) -> Member:
        return self._members[self.name]

    @property
    def _base(self) -> Member:
        return self._members[self._fit.base_name]

    @property
    def _is_base(self) -> bool:
        return self.name == self._fit.base_name

    def __repr__(self) -> str:
        endog = self._fit.design.layout.endog_name
        if self._is_base:
            return f"<Comparison of {', '.join(self._members)} for {endog}; see summary()>"
        return f"<{self.rule} fitted to {endog}; see summary()>"

    # Coefficients and their inference

    @property
    def rule(self) -> Rule:
        """The estimator."""
        return self._member.rule

    @cached_property
    def params(self) -> Labelled:
        """The coefficients, in the original units."""
        return self._fit.by_name(self._member.estimate.params)

    @cached_property
    def tuning(self) -> Mapping[str, object]:
        """What the rule chose: ``k``, the ``weight`` on OLS, and so on."""

        def shown(value: object) -> object:
            if isinstance(value, np.ndarray) and value.shape == self._fit.outcome.params.shape:
                return self._fit.by_name(value)
            is_scalar = getattr(value, "ndim", None) == 0
            return np.asarray(value).item() if is_scalar else copy.copy(value)

        return {name: shown(value) for name, value in self._member.estimate.tuning.items()}

    @property
    def guarantee(self) -> Guarantee:
        """Whether the rule is never worse than OLS on this design, and under which loss."""
        return self._member.guarantee

    @cached_property
    def bse(self) -> Labelled:
        """Standard errors. For a shrunken estimate they include its distance from OLS."""
        return self.standard_errors()

    @cached_property
    def tvalues(self) -> Labelled:
        """The t statistics behind `pvalues`."""
        return self._identified(self._member.inference.statistics())

    @cached_property
    def pvalues(self) -> Labelled:
        """Two-sided p-values that agree with `conf_int`; NaN for a fixed coefficient."""
        return self._identified(self._member.inference.pvalues())

    def standard_errors(
        self,
        kind: str | None = None,
        *,
        scale: str | None = None,
        bound: float | None = None,
        **options: object,
    ) -> Labelled:
        """`bse`, or another kind that the rule offers; NaN where a coefficient is not identified.

        Parameters
        ----------
        kind : str, optional
            ``"sampling"`` for ridge and its relatives, ``"bias-aware"`` if their shrinkage is fixed
            in advance, and ``"posterior"`` for ridge and WALS.
        scale : {"ols", "lmridge", "sas", "mgcv"}, optional
            Whose error variance the sampling and posterior kinds use; by default that of OLS. WALS
            takes none.
        bound : float, optional
            For the bias-aware kind, the greatest length that the penalised coefficients can have,
            in error standard deviations.
        **options
            For a kind that your own rule offers.

        Warns
        -----
        InferenceWarning
            With any ``kind``, to say what it ignores or assumes.
        """
        return self._identified(self._inference(kind, scale, bound, options).standard_errors())

    def cov_params(
        self,
        r_matrix: ArrayLike | None = None,
        column: ArrayLike | None = None,
        scale: float | str | None = None,
        cov_p: ArrayLike | None = None,
        other: ArrayLike | None = None,
        *,
        kind: str | None = None,
        bound: float | None = None,
        **options: object,
    ) -> Labelled:
        """The matrix whose diagonal gives `standard_errors`, labelled if the data were.

        ``r_matrix``, ``column``, ``cov_p`` and ``other`` are as in statsmodels, and give an array.
        A number for ``scale`` replaces a classical error variance, as it does there. A name for it,
        ``kind``, ``bound`` and any other options are as for `standard_errors`.
        """
        program, scale = (scale, None) if isinstance(scale, str) else (None, scale)
        inference, design = self._inference(kind, program, bound, options), self._fit.design
        if scale is not None and inference.robust is None:
            inference = replace(inference, scale=np.asarray(scale, dtype=float))
        known = np.outer(design.identified, design.identified)
        matrix = np.where(known, inference.covariance(), np.nan) if cov_p is None else cov_p
        source = SimpleNamespace(normalized_cov_params=matrix, params=inference.params)
        found = LikelihoodModelResults.cov_params(
            source, r_matrix, column, None, np.asarray(matrix), other
        )
        is_whole = r_matrix is None and column is None
        return self._fit.by_name(found, list(design.names)) if is_whole else found

    def conf_int(
        self,
        alpha: float = 0.05,
        *,
        kind: str | None = None,
        scale: str | None = None,
        bound: float | None = None,
        **options: object,
    ) -> Labelled:
        """Each coefficient's lower and upper limit, which cover with probability ``1 - alpha``.

        For a shrunken estimate they hold the OLS interval too. ``kind``, ``scale``, ``bound`` and
        any other options are as for `standard_errors`.
        """
        limits = self._inference(kind, scale, bound, options).interval(alpha)
        return self._identified(np.column_stack(limits))

    def _inference(
        self, kind: str | None, scale: str | None, bound: float | None, others: dict[str, object]
    ) -> Inference:
        named = {"scale": scale, "bound": bound}
        options = {key: value for key, value in named.items() if value is not None} | others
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

    def _identified(self, values: FloatArray, columns: list[str] | None = None) -> Labelled:
        known = self._fit.design.identified
        return self._fit.by_name(np.where(known, values.T, np.nan).T, columns)

    @property
    def identified(self) -> Labelled:
        """Whether the data determine each coefficient; all do unless the design is singular."""
        return self._fit.by_name(self._fit.design.identified)

    def is_estimable(self, combination: RestrictionLike) -> bool:
        """Whether the data determine a combination such as ``"a - b"``, or all of several."""
        design = self._fit.design
        return bool(design.estimable(parse_restriction(combination, design).matrix).all())

    # Tests and combinations

    @cached_property
    def hypothesis(self) -> HypothesisTest:
        """The test of the restriction, with its noncentrality and MSE tests."""
        return HypothesisTest(self._fit)

    def linear_combination(self, combination: RestrictionLike, alpha: float = 0.05) -> pd.DataFrame:
        """Estimate and inference for ``"a + b"``; ``"a + b = 1"`` also sets the null value.

        The table has ``estimate``, ``std_err``, ``statistic``, ``pvalue``, ``lower`` and ``upper``,
        with a row for each combination, and in a comparison for each estimator.
        """
        if not self._is_base:
            return combination_table(self._member, combination, alpha)
        tables = {n: combination_table(m, combination, alpha) for n, m in self._members.items()}
        table = pd.concat(tables, names=["estimator"])
        return table.droplevel(1) if len(table) == len(tables) else table

    def t_test(
        self,
        r_matrix: RestrictionLike,
        cov_p: ArrayLike | None = None,
        use_t: bool | None = None,
    ) -> ContrastResults:
        """t tests of the OLS fit, row by row. For an estimator's own see `linear_combination`.

        ``r_matrix``, ``cov_p`` and the result are as for `wald_test`. ``use_t`` chooses a t
        reference or the normal; by default as in the fit.
        """
        return contrasts.t_test(self._fit, r_matrix, cov_p, use_t)

    def f_test(
        self,
        r_matrix: RestrictionLike,
        cov_p: ArrayLike | None = None,
        invcov: None = None,
    ) -> ContrastResults:
        """The F-test of a restriction, on the OLS fit: `wald_test` with ``use_f=True``."""
        return self.wald_test(r_matrix, cov_p, invcov, use_f=True)

    def wald_test(
        self,
        r_matrix: RestrictionLike,
        cov_p: ArrayLike | None = None,
        invcov: None = None,
        use_f: bool | None = None,
        df_constraints: None = None,
        scalar: bool = True,
    ) -> ContrastResults:
        """The Wald test of a restriction on the OLS fit, as statsmodels' ``ContrastResults``.

        It is refused if the fit is perfect, or a robust covariance cannot support it.

        Parameters
        ----------
        r_matrix : str, list of str or (R, r)
            The restrictions.
        cov_p : array_like, optional
            A covariance to use in place of the fit's.
        use_f : bool, optional
            Whether to report F or chi-squared; by default F if the fit uses t.
        invcov, df_constraints, scalar
            For statsmodels' tools. The first two must be None, and the statistic is always a
            scalar.
        """
        return contrasts.wald_test(
            self._fit, r_matrix, cov_p, invcov, use_f, df_constraints, scalar
        )

    def confidence_ellipsoid(self, alpha: float = 0.05) -> ConfidenceEllipsoid:
        """A joint `ConfidenceEllipsoid` for the combinations of coefficients in the restriction.

        For OLS it inverts the F-test at level ``alpha``. For the positive-part Stein rule it is the
        same set moved to the Stein estimate (Hwang and Casella, 1982), which covers more often near
        the restriction. With an estimated error variance, that it never covers less rests on
        simulation. Any other rule is refused, and so is Stein under a robust covariance.
        """
        return ConfidenceEllipsoid(self._member, alpha)

    # Risk

    @with_one_blas_thread
    def risk(
        self,
        loss: LossLike | None = None,
        *,
        alpha: float = 0.05,
        draws: int | None = None,
        seed: int = 0,
        errors: str = "observed",
    ) -> pd.DataFrame:
        """What each estimator is likely to gain on OLS, and what it could lose.

        The arguments are those of `risk_curve`; ``alpha`` sets the noncentrality's interval.

        Returns
        -------
        DataFrame
            A row for each estimator. All risks are relative to OLS. Here and in `risk_curve`, the
            results of `shrink` say ``"asymptotic"`` in place of ``"exact"``.

            - ``risk``, ``std_err``, ``method``: at the estimated ``noncentrality``, which is that
              of the rule's own restriction if it has one.
            - ``lower``, ``upper``: its least and greatest value across the interval. ``upper`` also
              allows for the uncertain direction of the truth, where that matters.
            - ``worst``: the greatest risk at any coefficients. ``worst_is`` says ``"exact"``,
              ``"unbounded"``, ``"guaranteed"`` (a proved bound), or ``"found"`` (by a search, so
              the true worst case may be higher).
            - ``unbiased``: Stein's (1981) estimate, which is noisy and can be negative. NaN where
              none is valid, as for a pre-test or under a robust covariance.
            - ``guarantee``: what is proved about the rule, and under which loss.
        """
        return risk_tables.risk(
            self._fit, self._members, loss, alpha=alpha, draws=draws, seed=seed, errors=errors
        )

    @with_one_blas_thread
    def risk_curve(
        self,
        noncentrality: ArrayLike | None = None,
        loss: LossLike | None = None,
        *,
        detail: bool = False,
        draws: int | None = None,
        seed: int = 0,
        errors: str = "observed",
    ) -> pd.DataFrame:
        """Each estimator's risk relative to OLS, against the noncentrality of the restriction.

        The true coefficients leave the restricted estimate in the direction of the OLS estimate,
        and the error variance is at its estimate. All the curves share one restriction, which
        ``attrs`` names: the fit's, or if it was given none, one that the rules have in common.

        Parameters
        ----------
        noncentrality : float or array_like, optional
            Judge and Bock's, which is half of scipy's. By default 51 points from zero to beyond
            its 95% interval.
        loss : {"prediction", "coefficients", "standardized"}, names or matrix, optional
            Names mean the sum of those coefficients' squared errors. By default the fit's focus,
            and without one prediction loss.
        detail : bool
            Give a row for each estimator and point, with ``risk``, ``std_err`` and ``method``.
        draws : int, optional
            For rules without a formula: 100 to 10,000,000. By default up to 20,000, fewer on wide
            designs, and 256 for a costly rule.
        seed : int
        errors : {"observed", "classical"}
            Whether to allow for unequal variances or correlation that the residuals of a fit
            without ``cov_type`` show, as the summary does, or to take the textbook's errors.

        Returns
        -------
        DataFrame
            A column for each estimator. ``attrs`` holds each one's ``method`` (``"exact"`` or
            ``"simulated"``) and ``std_err``, and the ``assumption`` behind the figures. An
            estimator that cannot be run again gets NaN, with a warning.

        Raises
        ------
        NotApplicable
            If the noncentrality cannot be estimated: there is no slope, the fit is perfect, or a
            robust covariance says nothing about a restricted effect.
        """
        return risk_tables.risk_curve(
            self._fit,
            self._members,
            noncentrality,
            loss,
            detail=detail,
            draws=draws,
            seed=seed,
            errors=errors,
        )

    @with_one_blas_thread
    def risk_band(
        self,
        noncentrality: ArrayLike | None = None,
        loss: LossLike | None = None,
        *,
        draws: int | None = None,
        seed: int = 0,
        errors: str = "observed",
    ) -> pd.DataFrame:
        """The best and the worst of `risk_curve` over the directions of departure.

        The arguments are those of `risk_curve`.

        ``band["best"]`` and ``band["worst"]`` are each shaped like the curve. ``attrs["method"]``
        is ``"exact"`` for a rule that shrinks towards the fit's restriction by one factor. For any
        other it is ``"searched, exact"`` or ``"searched, simulated"``: the band then spans the
        estimated direction and a few principal axes, both ways, and the true one may be wider.
        """
        return risk_tables.risk_band(
            self._fit, self._members, noncentrality, loss, draws=draws, seed=seed, errors=errors
        )

    def risk_by_bias(self, term: str | None = None, bias: ArrayLike | None = None) -> pd.DataFrame:
        """Each estimator's MSE for one coefficient, relative to OLS's, against the bias.

        Parameters
        ----------
        term : str, optional
            A coefficient that the restriction moves. By default the focus.
        bias : array_like, optional
            That of the restricted estimate, in standard errors of its gap from OLS. By default from
            0 to 8. The restriction fails only in the one direction that causes this bias, which for
            Stein and the pre-test is the worst case under classical errors, but not under others.

        Returns
        -------
        DataFrame
            A column for each estimator. ``attrs["observed"]`` is the gap in the data, on that
            scale.
        """
        return risk_tables.risk_by_bias(self._fit, self._members, term, bias)

    @with_one_blas_thread
    def accuracy(
        self,
        params: Coefficients,
        scale: float | None = None,
        *,
        prior_cov: Coefficients | None = None,
        draws: int | None = None,
        seed: int = 0,
        errors: str = "observed",
    ) -> Accuracy:
        """An `Accuracy` with each estimator's bias and MSE matrix, were ``params`` the truth.

        Parameters
        ----------
        params : array_like, Series or dict
        scale : float, optional
            The true error variance; by default its estimate. A robust covariance is rescaled in
            proportion.
        prior_cov : matrix, variances or one variance, optional
            Average over true coefficients that are normal around ``params`` with this covariance.
            The figures are then exact only for linear estimators.
        draws : int, optional
            For rules without a formula; by default up to 100,000, and 1,024 for a costly rule.
            It is rounded up to fill 16 batches, and to ten for each random variable.
        seed, errors
            As for `risk_curve`.
        """
        found = assess(self._fit, self._members, params, scale, prior_cov, draws, seed, errors)
        return Accuracy(self._fit, found, risk_assumption(self._fit, errors))

    def bayes_risk(
        self,
        prior_mean: Coefficients,
        prior_cov: Coefficients,
        loss: LossLike | None = None,
        *,
        scale: float | None = None,
        draws: int | None = None,
        seed: int = 0,
        errors: str = "observed",
    ) -> pd.DataFrame:
        """A table of risks relative to OLS, averaged over a normal prior for the coefficients.

        Short for ``accuracy(prior_mean, scale, prior_cov=prior_cov, ...).risk(loss)``.
        """
        label = resolve_loss(self._fit.design, loss).label
        found = self.accuracy(
            prior_mean, scale, prior_cov=prior_cov, draws=draws, seed=seed, errors=errors
        )
        table = found.risk(loss)
        table.attrs = {"loss": label, "assumption": found.assumption}
        return table

    # Tables

    @cached_property
    def params_table(self) -> pd.DataFrame:
        """The coefficients, with a column for each estimator and OLS first."""
        params = np.array([member.estimate.params for member in self._members.values()]).T
        return pd.DataFrame(
            params, self._fit.design.layout.index, labels(tuple(self._members)), copy=False
        )

    @property
    def heading(self) -> str:
        """A heading for this estimate in another tool's table, such as "Stein, widened s.e."."""
        return table_tools.column_heading(self._member, self.name)

    def to_maketables(self) -> table_tools.MaketablesColumn:
        """This estimate for ``maketables.ETable``, with its heading, fixed effects and clusters."""
        return table_tools.MaketablesColumn(self)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The estimates and their inference, with a row for each ``estimator`` and ``term``.

        It has the columns of `linear_combination`, the reference's ``df``, and as ``critical`` the
        half-length in standard errors. A shrunken estimate reports the less significant of its own
        test and that of OLS, and ``test`` names the estimator whose ``statistic`` and ``pvalue``
        are shown. For ``Adaptive``'s focus, ``statistic`` is the t that has its p-value.
        """
        names, frames = list(self._fit.design.names), []
        for name, member in self._members.items():
            tests = np.where(member.inference.uses_ols_test(), self._fit.base_name, name)
            columns = {"estimator": name, "term": names} | tidy_table(member, alpha)
            frames.append(pd.DataFrame(columns | {"test": tests}))
        return pd.concat(frames, ignore_index=True)

    @with_one_blas_thread
    def summary(
        self,
        yname: str | None = None,
        xname: Sequence[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
        slim: bool = False,
        *,
        full: bool = False,
        terms: Terms | None = None,
    ) -> Summary:
        """The finding, then the estimates beside OLS, their risks, the test and collinearity.

        Parameters
        ----------
        yname, xname, title : optional
            Other names for the response, the coefficients and the whole.
        alpha : float
            Of the intervals.
        slim : bool
            Leave out collinearity.
        full : bool
            Leave nothing out: every coefficient and estimator, the MSE tests, Belsley's table and
            all the notes.
        terms : str or list of str, optional
            The coefficients or terms to show. By default the focus, or else all.

        Returns
        -------
        Summary
            It prints as text, and has ``as_html``, ``as_latex`` and ``as_csv``.
        """
        return summarize(
            self._fit,
            self._members,
            self.name,
            yname=yname,
            xname=xname,
            title=title,
            alpha=alpha,
            slim=slim,
            full=full,
            terms=terms,
            remarks=self._source_notes(),
        )

    def _source_notes(self) -> Iterator[str]:
        """What the summary should say about where the base estimate came from."""
        yield from ()

    def paper_table(
        self,
        *,
        title: str = "Estimates",
        digits: int = 4,
        terms: Terms | None = None,
        estimators: Terms | None = None,
        labels: Mapping[str, str] | None = None,
        stars: bool | Sequence[float] = False,
    ) -> Summary:
        """Only the coefficients, each above its standard error, for ``as_latex`` and the like.

        Parameters
        ----------
        title : str
        digits : int
        terms : str or list of str, optional
            The coefficients or terms to show, in this order. By default the focus, or else all.
        estimators : str or list of str, optional
            The columns to show, in this order. By default all but those that repeat another.
        labels : dict, optional
            Names to print for variables, coefficients, absorbed effects or estimators.
        stars : bool or sequence of float
            The levels below which a p-value earns a star. True stands for 0.1, 0.05 and 0.01.

        Returns
        -------
        Summary
            A column for each estimator, rows that describe the sample, and a note.
        """
        return paper_table(
            self._fit,
            self._members,
            title=title,
            digits=digits,
            terms=terms,
            estimators=estimators,
            labels=labels,
            stars=stars,
        )

    # Plots

    def plot_coefficients(
        self,
        terms: Terms | None = None,
        *,
        scale: str | None = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Figure:
        """A figure of each estimator's coefficients, over the OLS confidence intervals.

        Parameters
        ----------
        terms : list of str, optional
            Coefficients, or terms of the formula. By default the focus, or all but the intercept.
        scale : {"standardized", "original", "se"}
            Standard deviations of the response for one of the regressor; the original units; or
            OLS standard errors. By default the first for a regression without a focus, else the
            second.
        alpha : float
        ax : Axes, optional
        """
        return plot_coefficients(self._fit, self._members, terms, scale=scale, alpha=alpha, ax=ax)

    def plot_risk(
        self,
        noncentrality: ArrayLike | None = None,
        loss: LossLike | None = None,
        *,
        band: bool = False,
        alpha: float | None = 0.05,
        ax: Axes | None = None,
        draws: int | None = None,
        seed: int = 0,
        errors: str = "observed",
    ) -> Figure:
        """A figure of `risk_curve`, whose arguments it takes, on new axes or on ``ax``.

        The estimated noncentrality and its ``1 - alpha`` interval are marked, unless ``alpha`` is
        None. ``band`` shades `risk_band`, from the best direction of departure to the worst.
        """
        alpha = None if alpha is None else check_level(alpha)
        curves = self.risk_curve(noncentrality, loss, draws=draws, seed=seed, errors=errors)
        curves, limits = curves.sort_index(), None
        if check_flag("band", band):
            points = curves.index.to_numpy()
            limits = self.risk_band(points, loss, draws=draws, seed=seed, errors=errors)
        setting = common_setting(self._fit, self._members, errors)
        return plot_risk(self._fit, setting, curves, limits, alpha, ax)

    def plot_risk_by_bias(self, term: str | None = None, *, ax: Axes | None = None) -> Figure:
        """A figure of `risk_by_bias` for a coefficient, by default the focus."""
        return plot_risk_by_bias(self._fit, self._members, term, ax=ax)

    def plot_event_study(
        self,
        terms: Terms | None = None,
        *,
        reference: object = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Figure:
        """A figure of leads and lags from left to right, over the OLS intervals.

        One estimator's results also show its own.

        Parameters
        ----------
        terms : str or list of str, optional
            A factor such as the time since an event, or the coefficients of a distributed lag in
            their order. By default the focus.
        reference : optional
            The period that is zero by construction. By default a factor's base level.
        alpha : float
        ax : Axes, optional
        """
        return plot_event_study(
            self._fit, self._members, terms, reference=reference, alpha=alpha, ax=ax
        )
