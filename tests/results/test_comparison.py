"""The default comparison: its estimators by independent routes, and its OLS face."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from statsmodels.regression.linear_model import OLSResults, RegressionModel

import sm_biased as smb
from sm_biased import rules
from tests.support import collinear_frame, design_of, draws, formula_of

FRAME = collinear_frame()
FORMULA = formula_of(FRAME)


def fit(frame=FRAME, formula=FORMULA, **options):
    return smb.BiasedRegression.from_formula(formula, frame).fit(**options)


def test_stein_and_pretest_follow_from_two_statsmodels_fits():
    full, small = smf.ols(FORMULA, FRAME).fit(), smf.ols("y ~ x4 + x5", FRAME).fit()
    target = small.params.reindex(full.params.index, fill_value=0)
    fvalue, pvalue, _ = full.compare_f_test(small)
    weight = max(1 - (3 - 2) / (34 + 2) * full.ssr / (small.ssr - full.ssr), 0)
    assert 0 < weight < 1
    for alpha, chosen in ((pvalue * 0.99, target), (pvalue * 1.01, full.params)):
        result = fit(restriction="x1 = x2 = x3 = 0", alpha=alpha)
        assert_allclose(result.params_table["pretest"], chosen, rtol=1e-10)
    assert_allclose(result.params_table["stein"], target + weight * (full.params - target))
    assert_allclose(result.estimates["stein"].tuning["weight"], weight)
    assert_allclose([result.hypothesis.fvalue, result.hypothesis.pvalue], [fvalue, pvalue])
    assert list(result.params_table) == ["ols", "stein", "pretest", "ridge", "restricted"]


@given(
    st.lists(st.floats(-6, 6), min_size=6, max_size=6),
    st.lists(st.floats(-1e3, 1e3), min_size=6, max_size=6),
)
def test_fits_ignore_the_units_and_origins_of_the_variables(powers, origins):
    units = 10 ** np.array(powers)
    before, after = fit(), fit((FRAME + origins) * units)
    for name, estimate in before.estimates.items():
        moved = after.estimates[name]
        assert_allclose(
            moved.fittedvalues / units[0] - origins[0], estimate.fittedvalues, atol=1e-8
        )
        assert moved.tuning == pytest.approx(estimate.tuning, rel=1e-8)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_the_comparison_is_a_truthful_ols_result(grunfeld, cov_type):
    formula = "invest ~ np.log(value) * np.log(capital) + C(firm)"
    ours = fit(grunfeld, formula, cov_type=cov_type, calibrate=False)
    theirs = smf.ols(formula, grunfeld).fit(cov_type=cov_type, use_t=True)
    for name in (name for name in dir(OLSResults) if not name.startswith("_")):
        expected = getattr(theirs, name)
        if not callable(expected):
            assert_allclose(getattr(ours, name), expected, rtol=1e-6, atol=1e-9, err_msg=name)
    assert_frame_equal(ours.conf_int(0.1), theirs.conf_int(0.1), check_column_type=False)
    assert_frame_equal(ours.cov_params(), theirs.cov_params())
    shown = 2 if cov_type == "nonrobust" else 1  # Robust joint tests have their own reference.
    for kind in (1, 2, 3):
        mine, other = (sm.stats.anova_lm(r, typ=kind).to_numpy() for r in (ours, theirs))
        assert_allclose(mine[:, : 2 + shown], other[:, : 2 + shown], rtol=1e-6)
    assert_frame_equal(ours.get_influence().summary_frame(), theirs.get_influence().summary_frame())
    for method in ("f_test", "t_test"):
        mine, other = (
            getattr(r, method)("np.log(value) = 1, Intercept = 2") for r in (ours, theirs)
        )
        assert_allclose(
            [mine.statistic, mine.pvalue][:shown],
            [other.statistic, other.pvalue][:shown],
            rtol=1e-7,
        )
    mine, other = (r.wald_test_terms(scalar=True).table for r in (ours, theirs))
    assert_allclose(mine.to_numpy(float)[:, :shown], other.to_numpy(float)[:, :shown], rtol=1e-6)
    assert ours.durbin_watson == pytest.approx(sm.stats.durbin_watson(theirs.resid))
    assert isinstance(ours.model, RegressionModel)
    assert (ours.model.k_constant, ours.model.df_resid) == (1, theirs.df_resid)


def test_nested_comparisons_and_residual_tests_accept_it():
    ours, theirs = fit(), smf.ols(FORMULA, FRAME).fit()
    small = smf.ols("y ~ x1", FRAME).fit()
    assert_frame_equal(
        sm.stats.anova_lm(fit(formula="y ~ x1"), ours), sm.stats.anova_lm(small, theirs)
    )
    assert_allclose(sm.stats.linear_rainbow(ours.to_statsmodels()), sm.stats.linear_rainbow(theirs))
    assert_allclose(ours.compare_f_test(fit(formula="y ~ x1")), theirs.compare_f_test(small))


def test_a_biased_result_offers_only_members_that_were_written_for_it():
    ridge = fit().estimates["ridge"]
    offered = {name for name in dir(OLSResults) if name[0] != "_" and hasattr(ridge, name)}
    written = (
        "bse centered_tss conf_int cov_params f_pvalue f_test fittedvalues fvalue get_prediction "
        "load nobs predict pvalues remove_data resid rsquared save scale ssr summary t_test "
        "tvalues uncentered_tss use_t wald_test wresid"
    )
    assert offered == set(written.split())
    with pytest.raises(AttributeError, match=r"results\.ols\.aic"):
        _ = ridge.aic


def test_inference_after_shrinking_follows_its_definition():
    ols, ridge = smf.ols(FORMULA, FRAME).fit(), fit().estimates["ridge"]
    gap, quantile = ridge.params - ols.params, stats.t.ppf(0.975, 34)
    assert_allclose(ridge.cov_params(), ols.cov_params() + np.outer(gap, gap))
    lower = np.minimum(ols.conf_int()[0], ridge.params - quantile * ridge.bse)
    assert_allclose(ridge.conf_int()[0], lower)
    own = 2 * stats.t.sf(np.abs(ridge.params / np.hypot(ols.bse, gap)), 34)
    assert_allclose(ridge.pvalues, np.maximum(ols.pvalues, own))
    assert_allclose([ridge.scale, ridge.fvalue], [ols.scale, ols.fvalue])
    assert_allclose(ridge.resid, FRAME["y"] - ols.model.exog @ ridge.params)
    assert_allclose(ridge.ssr, np.sum(ridge.resid**2))
    assert_allclose(ridge.t_test("x1 = x2").pvalue, ols.t_test("x1 = x2").pvalue)
    assert "tests the OLS estimates" in str(ridge.f_test("x1 = x2"))


@pytest.mark.parametrize("rule", [rules.Stein(), rules.Pretest(), rules.Ridge(), rules.Ridge(5.0)])
def test_default_intervals_cover_on_a_collinear_design(rule):
    design = design_of(collinear_frame(30, correlation=0.99))
    quantile = stats.t.ppf(0.975, design.df_resid)
    for size in (0, 1, 2, 3, 5, 10):
        for direction in np.eye(6)[[1, 5]]:
            params = design.root @ (size * direction)
            outcome = draws(design, design.truth(params, 1.0), 20_000)
            estimate = rule.apply(design, outcome)
            inference = rule.inference(design, outcome, estimate)
            lower, upper = inference.interval(0.05)
            assert np.mean((lower <= params) & (params <= upper), axis=0).min() > 0.945
            within = np.abs(estimate.params - params) <= quantile * inference.standard_errors()
            assert within.mean(axis=0).min() > 0.935


def test_the_hypothesis_figures_match_scipy():
    test = fit(restriction="x1 = x2 = x3 = 0").hypothesis
    assert test.noncentrality == pytest.approx(max((3 * test.fvalue * 32 / 34 - 3) / 2, 0))
    test = fit().hypothesis
    limits = np.array(test.noncentrality_interval(0.1))
    assert_allclose(stats.ncf.cdf(test.fvalue, 5, 34, 2 * limits), [0.95, 0.05], rtol=1e-8)
    inverse = 1 / np.linalg.eigvalsh(FRAME.drop(columns="y").corr())
    thresholds = np.array([1, inverse.sum() / inverse.max(), 5]) / 2
    assert_allclose(test.mse_tests["threshold"], thresholds)
    assert_allclose(test.mse_tests["pvalue"], stats.ncf.sf(test.fvalue, 5, 34, 2 * thresholds))


def test_the_three_error_variances_divide_the_same_rss():
    rss = smf.ols(FORMULA, FRAME).fit().ssr
    assert_allclose(fit().estimates["ridge"].error_variance, rss / np.array([34, 40, 36]))


def test_the_constant_may_be_anywhere_of_any_size_or_implied_by_dummies():
    frame = FRAME.assign(a=np.arange(40) % 2, b=1 - np.arange(40) % 2, five=5.0)
    expected = fit(frame, "y ~ x1 + x2 + x3 + a")
    for formula in ("y ~ 0 + x1 + x2 + five + x3 + a", "y ~ 0 + x1 + a + x2 + x3 + b"):
        result = fit(frame, formula)
        assert result.hypothesis.fvalue == pytest.approx(expected.fvalue)
        assert result.rsquared == pytest.approx(expected.rsquared)
        for name in ("ols", "stein", "pretest") + ("ridge",) * ("five" in formula):
            assert_allclose(result.estimates[name].resid, expected.estimates[name].resid)


def test_without_a_constant_everything_is_shrunk_towards_zero():
    result, ols = fit(formula=FORMULA + " - 1"), smf.ols(FORMULA + " - 1", FRAME).fit()
    assert_allclose([result.fvalue, result.rsquared], [ols.fvalue, ols.rsquared])
    weight = 1 - 3 / 37 * ols.ssr / ols.ess
    assert_allclose(result.params_table["stein"], weight * ols.params)
    exog, k = ols.model.exog, result.estimates["ridge"].tuning["k"]
    gram = exog.T @ exog
    expected = np.linalg.solve(gram + k * np.diag(np.diag(gram)), exog.T @ FRAME["y"])
    assert_allclose(result.params_table["ridge"], expected)


def test_a_default_that_cannot_apply_equals_ols_but_by_name_it_raises():
    result = fit(formula="y ~ x1 + x2")
    assert result.params_table["stein"].equals(result.params_table["ols"])
    assert "at least 3" in str(result.summary())
    with pytest.raises(ValueError, match="at least 3 independent restrictions; got 2"):
        fit(formula="y ~ x1 + x2", estimators={"stein": rules.Stein()})


def test_with_only_an_intercept_every_column_is_the_mean():
    result = fit(formula="y ~ 1")
    assert_allclose(result.params_table, FRAME["y"].mean() * np.ones((1, 5)))
    assert "no slopes" in str(result.summary())


@pytest.mark.parametrize("slope", [2.0, 0.0])
def test_nothing_is_tested_on_rounding_noise(slope):
    result = fit(FRAME.assign(y=0.1 + slope * FRAME["x1"]))
    assert_allclose(result.params_table.T, np.tile([0.1, slope, 0, 0, 0, 0], (5, 1)), atol=1e-12)
    assert result.pvalues.isna().all()
    assert "perfect" in str(result.summary())


def test_each_named_model_is_its_rule():
    restriction = "x1 = x2 = x3 = 0"
    table = fit(restriction=restriction, alpha=0.9, cov_type="HC1").params_table
    for name, model, options in [
        ("ridge", smb.RidgeRegression, {}),
        ("stein", smb.SteinRegression, {"restriction": restriction}),
        ("pretest", smb.PretestRegression, {"restriction": restriction, "alpha": 0.9}),
        ("restricted", smb.RestrictedRegression, {"restriction": restriction}),
    ]:
        result = model(FRAME["y"], sm.add_constant(FRAME.drop(columns="y")))
        result = result.fit(cov_type="HC1", **options)
        assert_allclose(result.params, table[name])
        assert list(result.params_table) == ["ols", name]


def test_outputs_are_labelled_only_for_labelled_input():
    exog = sm.add_constant(FRAME[["x1", "x2"]], prepend=False)
    plain = smb.BiasedRegression(FRAME["y"].to_numpy(), exog.to_numpy()).fit()
    assert isinstance(plain.params, np.ndarray)
    assert isinstance(plain.estimates["ridge"].resid, np.ndarray)
    assert list(plain.params_table.index) == ["x1", "x2", "const"]
    assert isinstance(
        smb.BiasedRegression(FRAME["y"], exog).fit().estimates["ridge"].bse, pd.Series
    )


def test_tidy_has_a_row_for_each_estimator_and_term():
    result = fit()
    tidy = result.tidy().set_index(["estimator", "term"])
    assert len(tidy) == 30
    ridge = result.estimates["ridge"]
    expected = np.column_stack(
        [ridge.params, ridge.bse, ridge.tvalues, ridge.pvalues, ridge.conf_int()]
    )
    assert_allclose(tidy.loc["ridge"].drop(columns=["df", "critical", "test"]), expected)


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
def test_tests_of_terms_work_under_either_formula_engine(engine, grunfeld, monkeypatch):
    formula = "invest ~ firm + value * capital"

    def tables(result):
        anovas = [sm.stats.anova_lm(result, typ=kind)["F"] for kind in (1, 2, 3)]
        robust = sm.stats.anova_lm(result, typ=2, robust="hc3")["F"]
        terms = result.wald_test_terms(scalar=True).table["pvalue"].astype(float)
        return np.hstack([*anovas, robust, terms, result.t_test_pairwise("firm").result_frame["t"]])

    expected = tables(smf.ols(formula, grunfeld).fit())
    if hasattr(statsmodels.formula, "options"):
        monkeypatch.setattr(statsmodels.formula.options, "formula_engine", engine)
    assert_allclose(tables(fit(grunfeld, formula)), expected, rtol=1e-5)


def test_the_statsmodels_twin_predicts_by_name():
    result = fit(formula="y ~ x2 + x1")
    assert_allclose(result.to_statsmodels().predict(FRAME[["y", "x1", "x2"]]), result.fittedvalues)


def test_under_classical_errors_use_t_changes_only_the_intervals():
    normal, usual = (fit(restriction="x1 = x2 = x3 = 0", use_t=flag) for flag in (False, True))
    assert_allclose(normal.conf_int(), smf.ols(FORMULA, FRAME).fit(use_t=False).conf_int())
    assert normal.estimates["pretest"].tuning == usual.estimates["pretest"].tuning
    assert_frame_equal(normal.risk(), usual.risk())


@pytest.mark.parametrize("rule", [rules.Restricted("x2 = 0"), rules.Mixed("x2 = 0", sd=1e-9)])
def test_a_rule_is_judged_against_its_own_restriction(rule):
    test = fit(restriction="x2 = 0").hypothesis
    textbook = (5 + 2 * np.array([test.noncentrality, test.noncentrality_interval()[1]])) / 6
    for others in ({}, {"stein": rules.Stein()}):
        result = fit(estimators={"own": rule} | others)
        assert_allclose(result.risk().loc["own", ["risk", "upper"]].astype(float), textbook, 0.01)
        assert "Noncentrality of its restriction" in str(result.summary())
    assert_allclose(fit(estimators={"own": rule}).risk_curve([5])["own"], 15 / 6, 0.01)


def test_the_summary_says_when_inference_rests_on_asserted_information():
    result = fit(estimators={"sign": rules.Inequality("x1 >= 0")})
    for summary in (result.summary(full=True), result.estimates["sign"].summary()):
        assert "hold only if the constraints are true" in " ".join(str(summary).split())
