"""What statsmodels' own tools, and stargazer, need from our results."""

import importlib.util
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula
from statsmodels.regression import linear_model
from statsmodels.stats.contrast import ContrastResults

from ..core.checks import Unavailable, no_rows
from ..core.hypothesis import require_estimable
from ..core.inference import ols_inference
from ..core.layout import Layout
from ..core.reference import Reference
from ..core.restriction import RestrictionLike, parse_restriction
from ..inputs.sample import Sample
from ..inputs.stats import SufficientStats
from .fit import Fit
from .restriction_test import HypothesisTest


class OLSTest(ContrastResults):
    """A test of the OLS fit, which says so: shrunken coefficients have no valid test."""

    reference: Reference | None = None

    def __str__(self) -> str:
        text = f"{super().summary()}\nThis tests the OLS estimates."
        return text + (f" Its p-value is from {self.reference}." if self.reference else "")

    __repr__ = __str__


def t_test(fit: Fit, restriction: RestrictionLike) -> OLSTest:
    """Each row of a restriction, tested on its own."""
    parsed = parse_restriction(restriction, fit.design)
    require_estimable(fit.design, parsed)
    fit.outcome.require_noise()
    ols = ols_inference(fit.design, fit.outcome)
    statistic = ols.statistics(parsed.matrix, parsed.value)
    how = (
        {"t": statistic}
        if fit.covariance.use_t
        else {"statistic": statistic, "distribution": "norm"}
    )
    return OLSTest(
        effect=parsed.matrix @ ols.params,
        sd=ols.standard_errors(parsed.matrix),
        df_denom=ols.degrees(parsed.matrix),
        **how,
    )


def wald_test(fit: Fit, restriction: RestrictionLike, use_f: bool) -> OLSTest:
    """The rows of a restriction, tested jointly against F or chi-squared."""
    test = HypothesisTest(fit, fit.design.hypothesis(restriction))
    if use_f:
        found = OLSTest(F=test.fvalue, df_num=test.df_num, df_denom=test.df_denom)
    else:
        wald, rank = test.fvalue * test.df_num, test.df_num
        found = OLSTest(statistic=wald, distribution="chi2", df_denom=rank, dist_args=(rank,))
    if fit.outcome.robust is not None:
        found.pvalue, found.reference = np.float64(test.pvalue), test.reference
    return found


def labelled_data(stats: SufficientStats, sample: Sample) -> tuple[Any, Any]:
    """The response and the design, as pandas views if the input was labelled."""
    rows, labels = sample.rows, sample.selection.labels
    if not stats.labelled:
        return rows.endog, rows.exog
    return (
        pd.Series(rows.endog, labels, name=stats.layout.endog_name, copy=False),
        pd.DataFrame(rows.exog, labels, list(stats.names), copy=False),
    )


def describe_data(data: Any, stats: SufficientStats) -> None:
    """Give a model's ``data`` its names and terms, under both versions' spellings."""
    data.xnames, data.ynames = list(stats.names), stats.layout.endog_name
    if stats.encoder is not None:
        data.formula = stats.encoder.formula
        data.design_info = data.model_spec = stats.encoder.design_info
        options = getattr(statsmodels.formula, "options", None)
        if getattr(options, "formula_engine", None) == "formulaic":
            data.model_spec = _as_formulaic(stats.layout)


def _as_formulaic(layout: Layout) -> SimpleNamespace:
    """As much of formulaic's description of the terms as statsmodels reads under that engine."""
    from formulaic.parser.types import Factor, Term

    terms = {Term(map(Factor, term.factors or ["1"])): term for term in layout.terms}
    slices = {key: slice(term.columns.start, term.columns.stop) for key, term in terms.items()}
    by_name = {str(key): columns for key, columns in slices.items()}
    main = {key.factors[0]: term for key, term in terms.items() if term.contrast is not None}
    spec = SimpleNamespace(
        terms=list(terms),
        column_names=list(layout.names),
        term_slices=slices,
        get_slice=lambda term: by_name[str(term)],
        structure=[],
        encoder_state={key: (None, {"categories": term.levels}) for key, term in main.items()},
        factor_contrasts={
            key: SimpleNamespace(get_coding_matrix=lambda reduced_rank, term=term: term.contrast)
            for key, term in main.items()
        },
    )
    spec.model_spec = spec  # statsmodels looks there when this is not formulaic's own class.
    return spec


class NamesOnlyModel:
    """Stands in for the model of results without rows, so that table makers find the names."""

    def __init__(self, stats: SufficientStats):
        self.data = SimpleNamespace(param_names=list(stats.names))
        describe_data(self.data, stats)
        self.endog_names, self.exog_names = self.data.ynames, self.data.xnames

    def __getattr__(self, name: str) -> Any:
        raise Unavailable(no_rows(f"The model's {name}"))


def statsmodels_results(fit: Fit) -> Any:
    """statsmodels' own OLS, WLS or GLS results, filled with our more accurate solution."""
    design, outcome, rows = fit.design, fit.outcome, fit.rows("This part of the OLS results")
    assert fit.sample is not None
    blocks = rows.blocks(design.moments.means)
    orthonormal = np.vstack([block @ design.row_scores for _, block in blocks])
    data, hasconst = labelled_data(fit.stats, fit.sample), design.has_constant
    kind = linear_model.RegressionResults
    if rows.sigma_root is not None:
        sigma = rows.sigma_root @ rows.sigma_root.T
        model = linear_model.GLS(*data, sigma=sigma, hasconst=hasconst)
    elif rows.weights is not None:
        model = linear_model.WLS(*data, weights=rows.weights, hasconst=hasconst)
    else:
        model, kind = linear_model.OLS(*data, hasconst=hasconst), linear_model.OLSResults
    describe_data(model.data, fit.stats)
    model.rank, model.pinv_wexog = design.rank, design.root @ orthonormal.T
    model.normalized_cov_params = design.root @ design.root.T
    results = kind(
        model, outcome.params.copy(), model.normalized_cov_params, use_t=fit.covariance.use_t
    )
    if outcome.robust is not None:
        results.cov_type = fit.covariance.name
        results.cov_kwds = {"description": f"Standard errors are robust: {fit.covariance.label}."}
        results.cov_params_default = ols_inference(design, outcome).covariance()
        results.df_resid_inference = fit.covariance.df_denom(design)
    return linear_model.RegressionResultsWrapper(results)


def register_with_stargazer(results_class: type) -> None:
    """Left to itself, stargazer prints three stars where there is no p-value."""
    if importlib.util.find_spec("stargazer"):
        from stargazer import stargazer

        getattr(stargazer, "RESULTS_CLASSES", {})[results_class] = _stargazer_data


def _stargazer_data(results: Any) -> dict[str, Any]:
    table = results.tidy().query("estimator == @results.name").set_index("term")
    tested = not np.isnan(results.fvalue)
    return {
        "dependent_variable": results.model.endog_names,
        "cov_names": table.index.to_numpy(),
        "cov_values": table["estimate"],
        "cov_std_err": table["std_err"],
        "p_values": table["pvalue"].astype(object).where(table["pvalue"].notna(), None),
        "conf_int_low_values": table["lower"],
        "conf_int_high_values": table["upper"],
        "r2": results.rsquared,
        "r2_adj": getattr(results, "rsquared_adj", None),
        "pseudo_r2": None,
        "f_statistic": results.fvalue if tested else None,
        "f_p_value": results.f_pvalue if tested else None,
        "degree_freedom": results.df_model,
        "degree_freedom_resid": results.df_resid,
        "nobs": int(results.nobs),
        "resid_std_err": np.sqrt(results.scale),
    }
