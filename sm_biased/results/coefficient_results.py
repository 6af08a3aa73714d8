"""One estimator's coefficients, with their inference, risk and tables."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from types import SimpleNamespace
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.base.model import LikelihoodModelResults

from ..analysis import contrasts, risk_tables
from ..analysis.inference_tables import combination_table, inference_table
from ..core.inference import Inference
from ..core.rule import Guarantee, Rule
from ..fit.base import InferenceWarning, Labelled
from ..fit.member import AnyFit, BaseResults, with_one_blas_thread
from ..report import paper_table
from ..report.plots import figures
from ..report.plots import focus as focus_figures
from ..report.summary import Summary
from ..report.summary import blocks as summary_blocks
from ..report.table import Table
from ..restrictions.restriction import RestrictionLike, parse_restriction
from ..restrictions.selecting import Terms
from ..storage.archive import Saveable
from ..utility.arrays import FloatArray
from ..utility.checks import choose, suggest
from ..utility.layout import labels
from . import ellipsoid
from .accuracy import accuracy, bayes_risk
from .restriction_test import HypothesisTest

Own = TypeVar("Own")


class ResultsByName(dict[str, Own]):
    """Each estimator's results by name."""

    def __missing__(self, name: str) -> Own:
        raise KeyError(f"There is no estimator {name!r}. {suggest(name, self)}")


class CoefficientResults(BaseResults[AnyFit], Saveable):
    """The results of one estimator, whatever the model.

    Standard errors, intervals and p-values allow for the bias, or are conditional on information
    that the user asserted; the summary says which.

    Attributes
    ----------
    name : str
        The estimator's name in tables.
    """

    t_test = contrasts.t_test
    f_test = contrasts.f_test
    wald_test = contrasts.wald_test
    confidence_ellipsoid = ellipsoid.confidence_ellipsoid
    risk = with_one_blas_thread(risk_tables.risk)
    risk_curve = with_one_blas_thread(risk_tables.risk_curve)
    risk_band = with_one_blas_thread(risk_tables.risk_band)
    accuracy = with_one_blas_thread(accuracy)
    bayes_risk = with_one_blas_thread(bayes_risk)
    paper_table = paper_table.paper_table
    plot_coefficients = figures.plot_coefficients
    plot_risk = figures.plot_risk
    risk_by_bias = focus_figures.risk_by_bias
    plot_risk_by_bias = focus_figures.plot_risk_by_bias
    plot_event_study = focus_figures.plot_event_study

    def __repr__(self) -> str:
        endog = self._fit.design.layout.endog_name
        if self._is_base:
            return f"<Comparison of {', '.join(self._members)} for {endog}; see summary()>"
        return f"<{self.rule} fitted to {endog}; see summary()>"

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
            return (
                np.asarray(value).item() if getattr(value, "ndim", None) == 0 else copy.copy(value)
            )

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
        """`bse`, or another kind of standard error that the rule offers.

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

        Returns
        -------
        Series or ndarray
            A value for each coefficient; NaN if it is not identified.

        Raises
        ------
        ValueError
            If the rule does not offer this ``kind``, or an option is out of range.
        NotApplicable
            If that kind does not apply to this fit, as ``"bias-aware"`` does not when the data
            chose k.
        TypeError
            If an option is given that this kind does not take.

        Warns
        -----
        InferenceWarning
            With any ``kind``, to say what it ignores or assumes.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
        >>> print(result.standard_errors()["AIRFLOW"].round(3))
        0.163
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
        """The matrix whose diagonal gives `standard_errors`.

        Parameters
        ----------
        r_matrix, column, cov_p, other
            As in statsmodels.
        scale : float or str, optional
            A number replaces a classical error variance, as in statsmodels. A name is as for
            `standard_errors`.
        kind, bound, **options
            As for `standard_errors`, which lists their errors and warnings.

        Returns
        -------
        DataFrame or ndarray
            Labelled if it is the whole matrix and the data had labels.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
        >>> print(result.cov_params().loc["AIRFLOW", "WATERTEMP"].round(3))
        -0.039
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
        """Confidence limits. For a shrunken estimate they hold the OLS interval too.

        Parameters
        ----------
        alpha : float
            The limits cover with probability ``1 - alpha``.
        kind, scale, bound, **options
            As for `standard_errors`, which lists their errors and warnings.

        Returns
        -------
        DataFrame or ndarray
            A row for each coefficient: the lower limit, then the upper.

        Raises
        ------
        ValueError
            If ``alpha`` is not between 0 and 1.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
        >>> result.conf_int().loc["AIRFLOW"].round(2).tolist()
        [0.28, 1.0]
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
        """Whether the data determine a combination such as ``"a - b"``, or all of several.

        Returns
        -------
        bool

        Raises
        ------
        ValueError
            If the combination cannot be read.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
        >>> result.is_estimable("AIRFLOW - WATERTEMP")
        True
        """
        design = self._fit.design
        return bool(design.estimable(parse_restriction(combination, design).matrix).all())

    @cached_property
    def hypothesis(self) -> HypothesisTest:
        """The test of the restriction, with its noncentrality and MSE tests."""
        return HypothesisTest(self._fit)

    def linear_combination(self, combination: RestrictionLike, alpha: float = 0.05) -> pd.DataFrame:
        """Estimate and inference for ``"a + b"``; ``"a + b = 1"`` also sets the null value.

        Returns
        -------
        DataFrame
            ``estimate``, ``std_err``, ``statistic``, ``pvalue``, ``lower`` and ``upper``, with a
            row for each combination, and in a comparison for each estimator.

        Raises
        ------
        ValueError
            If the combination cannot be read, or is not estimable.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
        >>> result.linear_combination("AIRFLOW + WATERTEMP")["estimate"].round(2).to_dict()
        {'ols': 2.01, 'stein': 2.0, 'multiple_stein': 1.99, 'pretest': 2.01, 'ridge': 2.0}
        """
        if not self._is_base:
            return combination_table(self._member, combination, alpha)
        tables = {n: combination_table(m, combination, alpha) for n, m in self._members.items()}
        table = pd.concat(tables, names=["estimator"])
        return table.droplevel(1) if len(table) == len(tables) else table

    @cached_property
    def params_table(self) -> pd.DataFrame:
        """The coefficients, with a column for each estimator and OLS first."""
        params = np.array([member.estimate.params for member in self._members.values()]).T
        return pd.DataFrame(
            params, self._fit.design.layout.index, labels(tuple(self._members)), copy=False
        )

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The estimates and their inference, in long form.

        Returns
        -------
        DataFrame
            A row for each ``estimator`` and ``term``, with the columns of `linear_combination`. A
            shrunken estimate reports the less significant of its own test and that of OLS, and
            ``test`` names the estimator whose ``statistic`` and ``pvalue`` are shown.

        Raises
        ------
        ValueError
            If ``alpha`` is not between 0 and 1.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
        >>> result.tidy().query("term == 'AIRFLOW'")["estimate"].round(3).tolist()
        [0.716, 0.623]
        """
        names, frames = list(self._fit.design.names), []
        for name, member in self._members.items():
            tests = np.where(member.inference.uses_ols_test(), self._fit.base_name, name)
            columns = {"estimator": name, "term": names} | inference_table(member, alpha)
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
        terms: Terms | None = None,
    ) -> Summary:
        """The estimates beside OLS, what each rule did, its risk, the test, and collinearity.

        Parameters
        ----------
        yname, xname, title : optional
            Other names for the response, the coefficients and the whole.
        alpha : float
            Of the intervals.
        slim : bool
            Leave out the MSE tests and collinearity, as a fit with a focus does.
        terms : str or list of str, optional
            The coefficients or terms to show. By default the focus, or else all.

        Returns
        -------
        Summary
            It prints as text, and has ``as_html``, ``as_latex`` and ``as_csv``.

        Raises
        ------
        ValueError
            If a term is unknown, or ``xname`` has the wrong length.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
        >>> "Did shrinking help?" in result.summary().as_text()
        True
        """
        shown = summary_blocks.shown_names(self._fit, terms, xname)
        header = self._header()
        if yname is not None:
            (label, _, *rest), *others = header.rows
            header = replace(header, rows=[[label, str(yname), *rest], *others])
        slim = slim or bool(self._fit.design.focus)
        tables = [
            header,
            *summary_blocks.findings(self, shown, alpha, slim),
            *([] if slim else self._diagnostics()),
            summary_blocks.notes(self, self._source_notes()),
        ]
        return Summary(title or self._title, tables)

    _title = "Biased Regression Results"

    def _header(self) -> Table:
        """The first table of the summary, which starts with the response's name."""
        raise NotImplementedError

    def _diagnostics(self) -> Iterator[Table]:
        yield from ()

    def _source_notes(self) -> Iterator[str]:
        yield from ()
