"""Least squares under inequalities, the F-bar tests, and the rules built on them."""

import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import sm_biased as smb
from sm_biased import rules
from sm_biased.rules.information import fbar
from tests.information_support import (
    FRAME,
    PINNED,
    arrays_of,
    assert_batch_equals_loop,
    assert_exact_moments,
    model_of,
    prose,
)
from tests.support import CASES, LONGLEY, collinear_frame, design_of, draws, reference

Y, X = arrays_of()
OLS = sm.OLS(Y, X).fit()
DESIGN = design_of(FRAME)
ZERO = DESIGN.truth(np.zeros(5), 2.0)
POSITIVE = "x1 >= 0, x2 >= 0, x3 >= 0, x4 >= 0"


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_the_reference(case):
    data, values = reference(case)
    model = smb.BiasedRegression.from_formula(values["formula"], data)
    for block in values.get("inequality", []):
        for given_as in (block["constraints"], (block["R"], block["q"])):
            result = model.fit_rule(rules.Inequality(given_as))
            assert_allclose(result.params, block["params"], rtol=3e-8, atol=1e-11)
            assert_allclose(result.tuning["multipliers"], block["multipliers"], rtol=3e-8)
            assert np.flatnonzero(result.tuning["binding"]).tolist() == sorted(block["active"])


def test_agrees_with_quadprog():
    data = sm.datasets.stackloss.load_pandas().data
    model = smb.BiasedRegression.from_formula("STACKLOSS ~ AIRFLOW + WATERTEMP + ACIDCONC", data)
    text = "AIRFLOW + WATERTEMP = 1.8, AIRFLOW <= 0.6, ACIDCONC >= 0, WATERTEMP >= 0"
    result = model.fit_rule(rules.Inequality(text))
    assert_allclose(result.params, PINNED["inequality"]["params"], atol=1e-10)
    assert_allclose(result.tuning["multipliers"], PINNED["inequality"]["multipliers"])
    assert result.params["ACIDCONC"] == 0 and "Test of the equalities" in prose(result)


@given(st.integers(0, 10_000), st.integers(1, 7))
def test_is_the_best_feasible_fit_over_all_faces(seed, count):
    rng = np.random.default_rng(seed)
    rows = rng.integers(-2, 3, (count, 5)) + np.eye(5)[rng.integers(5, size=count)] / 2
    limits = rows @ rng.standard_normal(5) - rng.uniform(0, 0.3, count)
    fits = [OLS.params]
    for size in range(1, 6):
        for face in map(list, itertools.combinations(range(count), size)):
            pull = OLS.normalized_cov_params @ rows[face].T
            gap = rows[face] @ OLS.params - limits[face]
            fits.append(OLS.params - pull @ np.linalg.pinv(rows[face] @ pull) @ gap)
    feasible = [fit for fit in fits if np.all(rows @ fit >= limits - 1e-9)]
    best = min(feasible, key=lambda fit: np.sum((Y - X @ fit) ** 2))
    result = model_of().fit_rule(rules.Inequality((rows, limits)))
    assert_allclose(result.params, best, atol=1e-8)
    assert_allclose(result.tuning["multipliers"] @ rows, X.T @ (X @ best - Y), atol=1e-6)


def test_feasible_ols_is_left_alone(longley):
    model = smb.BiasedRegression.from_formula(LONGLEY, longley)
    result = model.fit_rule(rules.Inequality("UNEMP <= 0, YEAR >= 0"))
    assert result.params.equals(result.ols.params) and result.tuning["pvalue"] == 1


def test_a_two_sided_bound_has_an_estimate_but_no_tests():
    result = model_of().fit_rule(rules.Inequality("5 <= x1 <= 6"))
    assert_allclose(result.params, model_of().fit_rule(rules.Restricted("x1 = 5")).params)
    assert result.tuning["constraints"] == ["x1 >= 5", "x1 <= 6"]
    assert np.isnan(result.tuning["pvalue"]) and "tests are not applicable" in prose(result)
    for rule in (rules.InequalityPretest, rules.InequalityStein):
        with pytest.raises(smb.NotApplicable, match="linearly independent"):
            model_of().fit_rule(rule("5 <= x1 <= 6"))


@pytest.mark.parametrize("text", ["1 <= x1 <= 1", "x1 = 1, x1 >= 0", "x1 >= 1, 2*x1 >= 2, x1 >= 0"])
def test_degenerate_sets_are_solved(text):
    expected = model_of().fit_rule(rules.Restricted("x1 = 1")).params
    assert_allclose(model_of().fit_rule(rules.Inequality(text)).params, expected)


@pytest.mark.parametrize(
    "text",
    [
        "x1 >= 1, x1 <= 0",
        "x1 >= 1e-12, x1 <= 0, x2 <= 1e9",
        "x1 >= 1, x2 >= 1, x1 + x2 <= 1.9999, x3 >= 0",
        "x1 + x2 = 1, x1 >= 1, x2 >= 0.1",
        "x1 = 1, x1 <= 0",
    ],
)
def test_an_infeasible_set_is_refused(text):
    with pytest.raises(ValueError, match="infeasible: no coefficients satisfy x1"):
        model_of().fit_rule(rules.Inequality(text))


def test_bad_constraints_are_explained():
    with pytest.raises(ValueError, match="use Restricted"):
        model_of().fit_rule(rules.Inequality("x1 = 1"))
    with pytest.raises(ValueError, match="constraints must be text"):
        rules.Inequality({"x1": 0})
    with pytest.raises(smb.NotApplicable, match="at least 3"):
        model_of().fit_rule(rules.InequalityStein("x1 >= 0, x2 >= 0"))


def test_intervals_are_cut_to_the_range_that_the_constraints_imply():
    result = model_of().fit_rule(rules.Inequality("x1 >= 0, x2 >= 0, x1 + 2*x2 <= 0.01"))
    limits = result.conf_int()
    assert_allclose(limits.loc[["x1", "x2"]], [[0, 0.01], [0, 0.005]], atol=1e-15)
    assert limits.loc["x3"].iloc[0] <= OLS.conf_int()[3, 0]
    fixed = model_of().fit_rule(rules.Inequality("x1 = 0.5, x2 >= 0"))
    assert fixed.bse["x1"] == 0 and np.isnan(fixed.pvalues["x1"])


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_for_one_inequality_the_tests_are_one_sided_t_tests(cov_type):
    ols = sm.OLS(Y, X).fit(cov_type=cov_type, use_t=True)
    wrong, right = ("x2 <= 0", "x2 >= 0")[:: int(np.sign(ols.params[2]))]
    wrong, right = (
        model_of().fit_rule(rules.Inequality(text), cov_type=cov_type, use_t=True).tuning
        for text in (wrong, right)
    )
    assert_allclose([wrong["fbar"], right["equality_fbar"]], ols.tvalues[2] ** 2)
    both = model_of().fit(cov_type=cov_type).f_test("x2 = 0").pvalue
    assert_allclose([wrong["pvalue"], right["equality_pvalue"]], both / 2)
    assert both == pytest.approx(ols.pvalues[2], rel=1e-7 if cov_type == "nonrobust" else 0.2)
    assert wrong["equality_pvalue"] == right["pvalue"] == 1


@pytest.mark.parametrize("text", [POSITIVE, "x1 + x2 = 0, x1 >= 0, x3 <= 0, x4 >= x3"])
def test_both_tests_have_their_size(text):
    tuning = rules.Inequality(text).apply(DESIGN, draws(DESIGN, ZERO, 20_000)).tuning
    for name in ("pvalue", "equality_pvalue"):
        assert np.mean(tuning[name] < 0.05) == pytest.approx(0.05, abs=0.005)
        assert np.mean(tuning[name] < 0.2) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("count", [2, 3, 5, 7, 8])
def test_weights_of_a_simple_order_are_stirling_numbers(count):
    stirling = np.abs(np.poly(np.arange(count + 1)))[-2::-1]
    found = fbar.slack_probabilities(np.diff(np.eye(count + 1), axis=0) / np.sqrt(2))
    tolerance = 1e-9 if count <= fbar.MAX_EXACT else 0.01
    assert_allclose(found, stirling / special.factorial(count + 1), atol=tolerance)


def test_weights_stay_accurate_under_extreme_collinearity():
    design = design_of(collinear_frame(slopes=6, correlation=0.99999))
    normals = design.factor[1:, 1:].T / design.scales[1:, None]
    weights = fbar.slack_probabilities(normals)
    assert weights[::2].sum() == pytest.approx(0.5, abs=1e-5)


@pytest.mark.parametrize(
    "rule",
    [
        rules.Inequality("x1 + x2 >= 0.1"),
        rules.Inequality("x3 = 0.2, x1 <= 0.1"),
        rules.InequalityPretest("x1 + x2 >= 0.2", alpha=0.1),
        rules.InequalityPretest("x3 = 0.2, x1 <= -0.2", critical=2),
    ],
    ids=str,
)
def test_exact_moments_for_one_inequality(rule):
    assert_exact_moments(rule, DESIGN, ZERO, 15_000)


@pytest.mark.parametrize("rule", [rules.Inequality, rules.InequalityPretest, rules.InequalityStein])
def test_a_batch_equals_a_loop(rule):
    assert_batch_equals_loop(rule(POSITIVE), DESIGN, DESIGN.truth(np.full(5, 0.1), 1.0))
    assert rule(POSITIVE).error_moments(DESIGN, ZERO) is None


def test_stein_version_follows_its_formula():
    limits = OLS.params[1:] - OLS.bse[1:] * [3, 3, 3, -3]
    rows = (np.eye(5)[1:], limits)
    fit = model_of().fit(
        {"i": rules.Inequality(rows), "s": rules.InequalityStein(rows), "r": rules.Restricted(rows)}
    )
    step = fit.params_table["i"] - fit.params_table["r"]
    assert sum(fit.estimates["i"].tuning["binding"]) == 1
    weight = 1 - OLS.ssr / (22 * np.sum((X @ step.to_numpy()) ** 2))
    assert_allclose(fit.params_table["s"], fit.params_table["r"] + weight * step)


def test_true_constraints_help_in_every_sample_and_stein_helps_more():
    design = design_of(collinear_frame(slopes=6, correlation=0.1))
    truth = design.truth(np.full(7, 0.05), 1.0)
    outcome, rows = draws(design, truth, 5000), np.eye(7)[1:]
    fits = [
        rule(rows).apply(design, outcome).params
        for rule in (rules.Inequality, rules.InequalityStein)
    ]
    ols, plain, stein = (
        np.sum((params @ design.factor.T - truth.scores) ** 2, axis=1)
        for params in (outcome.params, *fits)
    )
    assert np.all(plain <= ols + 1e-10) and np.all(fits[1][:, 1:] >= 0)
    assert stats.ttest_rel(stein, plain, alternative="less").pvalue < 1e-6
