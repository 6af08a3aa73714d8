import numpy as np
import pytest
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased import rules
from tests.risk_support import (
    MATRIX,
    RESTRICTION,
    VALUE,
    Opaque,
    assert_is_mean_of,
    model,
    raw_errors,
    textbook_rules,
)
from tests.support import collinear_frame, formula_of

TRUTH = np.array([1, 0.2, 0.1, 0.15, 0, -0.3])
PRIOR = 0.01 * (np.eye(6) + 0.5)


@pytest.mark.parametrize("prior", [None, PRIOR], ids=["point", "prior"])
def test_bias_and_mse_match_sampling_from_raw_rows(prior):
    results = model().fit(textbook_rules(), restriction=RESTRICTION)
    found, truth = results.accuracy(TRUTH, 2.0, prior_cov=prior), TRUTH
    if prior is not None:
        truth = np.random.default_rng(3).multivariate_normal(TRUTH, prior, 60_000)
    for name, error in raw_errors(results.model.exog, truth, 2.0).items():
        assert_is_mean_of(found.bias[name].values, error, found.bias_std_err[name].values)
        products = error[:, :, None] * error[:, None]
        assert_is_mean_of(found.mse[name].values, products, found.mse_std_err[name].values)
    simulated = [name for name, method in found.method.items() if method == "simulated"]
    assert simulated == (["ridge"] if prior is None else ["pretest", "stein", "ridge"])


def test_bayes_risk_of_the_bayes_rule_is_its_posterior_variance():
    slopes = (np.eye(6)[1:], TRUTH[1:])
    results = model().fit({"mixed": rules.Mixed(slopes, PRIOR[1:, 1:] / 2, relative=True)})
    gram, precision = results.model.exog.T @ results.model.exog, np.zeros((6, 6))
    precision[1:, 1:] = np.linalg.inv(PRIOR[1:, 1:])
    row = results.bayes_risk(TRUTH, PRIOR, scale=2.0).loc["mixed"]
    assert row["method"] == "exact"
    assert_allclose(row["expected_loss"], np.trace(gram @ np.linalg.inv(gram / 2 + precision)))


def test_simulation_is_exact_for_a_linear_rule():
    results = model().fit({"own": Opaque(rules.Ridge(0.2)), "exact": rules.Ridge(0.2)})
    found = results.accuracy(TRUTH, prior_cov=0.01, draws=200)
    assert found.method["own"] == "simulated"
    assert_allclose(found.mse["own"], found.mse["exact"], rtol=1e-7)


def test_standard_errors_describe_the_spread_over_seeds():
    results = model().fit({"own": Opaque(rules.Stein()), "exact": rules.Stein()})
    tables = [results.accuracy(TRUTH, draws=800, seed=seed).risk() for seed in range(100)]
    ratios = [(t["risk"]["own"] - t["risk"]["exact"]) / t["std_err"]["own"] for t in tables]
    assert abs(np.mean(ratios)) < 0.35
    assert 0.8 < np.std(ratios) < 1.3


@pytest.mark.parametrize(("noncentrality", "verdict"), [(0.49, "better"), (0.51, "neither")])
def test_restricting_wins_in_mse_matrix_up_to_a_noncentrality_of_a_half(noncentrality, verdict):
    results = model().fit(restriction=RESTRICTION)
    exog, miss = results.model.exog, MATRIX @ TRUTH - VALUE
    wald = miss @ np.linalg.solve(MATRIX @ np.linalg.solve(exog.T @ exog, MATRIX.T), miss)
    found = results.accuracy(TRUTH, wald / (2 * noncentrality), draws=200)
    comparison = found.compare("restricted")
    assert (comparison.verdict, comparison.method) == (verdict, "exact")
    assert comparison.min_ratio == pytest.approx(0, abs=1e-9)
    assert comparison.max_ratio == pytest.approx(max(1, 2 * noncentrality))
    assert found.compare("ols", "restricted").verdict == verdict.replace("better", "worse")
    assert found.compare("ridge", "ridge").verdict == "equal"


def test_simulated_comparison_does_not_mistake_noise_for_a_difference():
    results = model().fit({"own": Opaque(rules.Stein()), "exact": rules.Stein()})
    found = results.accuracy([1, 0, 0, 0, 0, 0])
    assert found.compare("own").verdict == "better"
    assert found.compare("own", "exact").verdict == "undecided"


def test_robust_risk_of_ols_is_that_of_the_unbiased_covariance():
    results = model().fit(cov_type="HC2")
    found = results.accuracy(TRUTH, 3 * results.scale, draws=200)
    gram = results.model.exog.T @ results.model.exog
    assert np.sum(gram * found.mse["ols"].to_numpy()) == pytest.approx(
        3 * np.sum(gram * np.asarray(results.cov_params()))
    )
    assert found.method["stein"] == "simulated"


def test_coefficients_are_matched_by_name():
    results = model().fit({"stein": rules.Stein()})
    expected = results.accuracy(results.params.to_numpy()).bias
    assert_allclose(results.accuracy(results.params[::-1]).bias, expected)
    assert_allclose(results.accuracy(dict(results.params[::-1])).bias, expected)


def test_coefficients_that_are_not_identified_get_nan():
    frame = collinear_frame(slopes=4).assign(x5=lambda f: 2 * f["x4"])
    with pytest.warns(smb.SingularDesignWarning):
        results = smb.BiasedRegression.from_formula(formula_of(frame), frame).fit()
    assert list(results.accuracy(TRUTH, draws=200).bias["stein"].isna()) == [False] * 4 + [True] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": [1, 2]}, "6 finite numbers"),
        ({"params": {"x1": 1}}, "add Intercept, x2"),
        ({"params": {"X1": 1}}, "Did you mean 'x1'"),
        ({"params": TRUTH, "scale": 0}, "scale must be"),
        ({"params": TRUTH, "prior_cov": -1}, "positive semidefinite"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        model().fit().accuracy(**options)


def test_noise_in_a_wide_mse_matrix_is_not_a_difference():
    frame = collinear_frame(150, slopes=80)
    estimators = {"own": Opaque(rules.Stein()), "exact": rules.Stein()}
    results = smb.BiasedRegression.from_formula(formula_of(frame), frame).fit(estimators)
    assert results.accuracy(np.zeros(81), draws=2000).compare("own", "exact").verdict == "undecided"
