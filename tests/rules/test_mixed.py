"""Mixed, Bayes, g-prior and ellipsoid estimators."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import inv, solve
from numpy.testing import assert_allclose
from scipy import stats

import sm_biased as smb
from sm_biased import rules
from sm_biased.core.loss import resolve_loss
from tests.information_support import (
    FRAME,
    arrays_of,
    assert_batch_equals_loop,
    assert_exact_moments,
    assert_moments_match,
    model_of,
    prose,
)
from tests.support import CASES, LONGLEY, design_of, draws, reference

TEXT = "x1 + x2 = 0.3, x3 = -0.1"
R, VALUE = np.array([[0, 1, 1, 0, 0], [0, 0, 0, 1, 0.0]]), np.array([0.3, -0.1])
COV = np.array([[0.04, 0.01], [0.01, 0.02]])
Y, X = arrays_of()
OLS = sm.OLS(Y, X).fit()
DESIGN = design_of(FRAME)
TRUTH = DESIGN.truth(np.array([1, 0.3, 0.2, 0.1, -0.2]), 1.7)


@pytest.mark.parametrize("case", CASES)
def test_mixed_and_restricted_agree_with_the_reference(case):
    data, values = reference(case)
    model = smb.BiasedRegression.from_formula(values["formula"], data)
    for block in values.get("mixed", []):
        result = model.fit_rule(rules.Mixed(block["prior"], block["prior_cov"]))
        assert_allclose(result.params, block["params"], rtol=3e-8)
        assert_allclose(result.bse, block["bse"], rtol=3e-8)
        assert result.tuning["compatibility"] == pytest.approx(block["compat_chi2"], rel=3e-8)
    for block in values["restricted"]:
        result = model.fit_rule(rules.Restricted(block["restriction"]))
        assert_allclose(result.params, block["params"], rtol=3e-8, atol=1e-11)
        assert_allclose(result.bse, block["bse"], rtol=3e-8, atol=1e-7)


def test_theils_textile_example():
    data, values = reference("theil_textile")
    rule = rules.Mixed("lincome = 1, lprice = -0.7", [[0.0225, -0.01], [-0.01, 0.0225]])
    result = smb.BiasedRegression.from_formula(values["formula"], data).fit_rule(rule)
    # Stata's tgmixed, from statsmodels.regression.tests.results.results_theil_textile.
    assert_allclose(result.params, [1.4666439879147, 1.0893571039001, -0.82054628653043], rtol=3e-6)
    assert_allclose(result.bse, [0.20347802665937, 0.10338923727975, 0.03496499383295], rtol=3e-6)
    assert result.tuning["prior_share"] == pytest.approx(0.2064629985014838, rel=1e-5)
    assert "20.6% of the precision" in prose(result)


def test_mixed_is_weighted_least_squares_on_the_stacked_data():
    weights = np.linspace(1, 3, len(Y))
    scale = sm.WLS(Y, X, weights).fit().scale
    sigma = np.diag(np.r_[scale / weights, 0, 0])
    sigma[-2:, -2:] = COV
    stacked = sm.GLS(np.r_[Y, VALUE], np.r_[X, R], sigma).fit()
    result = model_of(weights=weights).fit_rule(rules.Mixed(TEXT, COV))
    assert_allclose(result.params, stacked.params)
    assert_allclose(result.cov_params(), stacked.normalized_cov_params)
    assert result.tuning["compatibility"] == pytest.approx(stacked.ssr - OLS.df_resid)
    assert_allclose(
        result.conf_int().iloc[:, 1] - result.params, stats.t.isf(0.025, 20) * result.bse
    )


def test_a_robust_covariance_reaches_the_errors_and_the_test():
    robust = OLS.get_robustcov_results("HC1").cov_params()
    gain = OLS.cov_params() @ R.T @ inv(R @ OLS.cov_params() @ R.T + COV)
    keep, gap = np.eye(5) - gain @ R, R @ OLS.params - VALUE
    result = model_of().fit_rule(rules.Mixed(TEXT, COV), cov_type="HC1")
    assert_allclose(result.cov_params(), keep @ robust @ keep.T + gain @ COV @ gain.T)
    assert result.tuning["compatibility"] == pytest.approx(gap @ solve(R @ robust @ R.T + COV, gap))
    bayes = model_of().fit_rule(rules.Bayes(TEXT, COV), cov_type="HC1")
    assert_allclose(bayes.cov_params(), keep @ robust @ keep.T + gain @ COV @ gain.T)
    assert "robust, not credible" in prose(bayes)


def test_too_few_clusters_leave_the_estimate_but_not_its_test():
    options = {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(25) % 3}}
    result = model_of().fit_rule(rules.Mixed(sd=0.1), **options)
    assert np.isnan(result.tuning["pvalue"]) and "cannot test it" in prose(result)
    with pytest.raises(smb.NotApplicable, match="singular"):
        model_of().fit_rule(rules.MixedPretest(sd=0.1), **options)


def test_repeated_rows_are_further_evidence():
    twice = model_of().fit_rule(rules.Mixed("x1 = 0, x1 = 1", sd=0.2))
    once = model_of().fit_rule(rules.Mixed("x1 = 0.5", cov=0.02))
    assert_allclose([twice.params, twice.bse], [once.params, once.bse])
    assert twice.tuning["compatibility"] == pytest.approx(once.tuning["compatibility"] + 12.5)
    assert twice.tuning["df_num"] == 2


@pytest.mark.parametrize("cov", [np.diag([0, 0.02]), np.full((2, 2), 0.03), np.zeros((2, 2))])
def test_a_singular_covariance_makes_some_rows_exact(cov):
    gain = OLS.cov_params() @ R.T @ inv(R @ OLS.cov_params() @ R.T + cov)
    result = model_of().fit_rule(rules.Mixed(TEXT, cov))
    assert_allclose(result.params, OLS.params - gain @ (R @ OLS.params - VALUE))
    assert_allclose(result.cov_params(), (np.eye(5) - gain @ R) @ OLS.cov_params(), atol=1e-12)


def test_a_very_tight_row_does_not_disturb_a_vague_one():
    text = "x1 = 0.5, x2 = 0, x3 = 0.25"
    exact, tight = (model_of().fit_rule(rules.Mixed(text, sd=[0.3, 9, sd])) for sd in (0, 1e-14))
    assert exact.params["x3"] == 0.25 and exact.bse["x3"] == 0
    assert_allclose([tight.params, tight.bse], [exact.params, exact.bse], atol=1e-12)


def test_labelled_spreads_are_matched_by_name():
    text, plain = "x1 = 0, x2 = 1", rules.Mixed("x1 = 0, x2 = 1", sd=[0.1, 0.5])
    labelled = pd.DataFrame(np.diag([0.25, 0.01]), ["x2", "x1"], ["x2", "x1"])
    for spread in ({"sd": pd.Series({"x2": 0.5, "x1": 0.1})}, {"cov": labelled}):
        result = model_of().fit_rule(rules.Mixed(text, **spread))
        assert_allclose(result.params, model_of().fit_rule(plain).params)


@pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")
def test_a_prior_resolves_a_singular_design():
    frame = FRAME.assign(x5=FRAME.x1 + FRAME.x2)
    rows, x = np.eye(6)[[1, 5, 3]], arrays_of(frame)[1]
    covariance = inv(x.T @ x / OLS.scale + rows.T @ rows / 0.04)
    result = model_of(frame).fit_rule(rules.Mixed((rows, [0.1, 0.2, 0.3]), sd=0.2))
    expected = covariance @ (x.T @ Y / OLS.scale + rows.T @ [0.1, 0.2, 0.3] / 0.04)
    assert_allclose(result.params, expected)
    assert result.bse["x3"] == pytest.approx(np.sqrt(covariance[3, 3]))
    assert result.tuning["df_num"] == 2


def test_shillers_prior_runs_from_almons_polynomial_to_ols():
    smooth = smb.polynomial_lag(["x1", "x2", "x3", "x4"], degree=1)
    table = (
        model_of()
        .fit(
            {
                "almon": rules.Restricted(smooth),
                "tight": rules.Mixed(smooth, sd=1e-7),
                "loose": rules.Mixed(smooth, sd=1e7),
            }
        )
        .params_table
    )
    assert_allclose(table[["tight", "loose"]], table[["almon", "ols"]], atol=1e-9)


@pytest.mark.parametrize("k", [1e-6, 0.01, 3.0])
def test_ridge_is_the_mixed_bayes_and_minimax_estimate(longley, k):
    model = smb.BiasedRegression.from_formula(LONGLEY, longley)
    spread = 1 / (longley[model.exog_names[1:]].std() * np.sqrt(15 * k))
    table = model.fit(
        {
            "ridge": rules.Ridge(k),
            "mixed": rules.Mixed(sd=spread, relative=True),
            "bayes": rules.Bayes(sd=spread, relative=True),
            "minimax": rules.Ellipsoid(radius=spread, relative=True),
        }
    ).params_table
    for name in ("mixed", "bayes", "minimax"):
        assert_allclose(table[name], table["ridge"], rtol=1e-10)


def test_bayes_is_the_textbook_normal_gamma_posterior():
    mean, psi = np.arange(5) / 10, np.diag([4, 0.1, 0.2, 0.3, 0.4])
    precision = X.T @ X + inv(psi)
    centre = solve(precision, X.T @ Y + solve(psi, mean))
    squares = 6 * 2.0 + Y @ Y + mean @ solve(psi, mean) - centre @ precision @ centre
    posterior = stats.t(31, centre, np.sqrt(squares / 31 * np.diag(inv(precision))))
    for spread in ({"cov": psi, "relative": True}, {"cov": 2 * psi}):
        rule = rules.Bayes((np.eye(5), mean), prior_scale=2.0, prior_df=6, **spread)
        assert_allclose(model_of().fit_rule(rule).conf_int(0.1).T, posterior.interval(0.9))


def test_the_g_prior_is_the_conjugate_prior_shaped_like_the_data():
    psi = 3 * R @ OLS.normalized_cov_params @ R.T
    estimators = {"g": rules.GPrior(TEXT, g=3), "bayes": rules.Bayes(TEXT, psi, relative=True)}
    fit = model_of().fit(estimators | {"exact": rules.Restricted(TEXT), "unit": rules.GPrior()})
    table = fit.params_table
    assert_allclose(table["g"], 0.75 * table["ols"] + 0.25 * table["exact"])
    assert_allclose(fit.estimates["g"].conf_int(), fit.estimates["bayes"].conf_int())
    assert_allclose(table["unit"].iloc[1:], 25 / 26 * table["ols"].iloc[1:])


def test_ellipsoid_interval_covers_at_the_worst_point_and_not_far_outside():
    rule = rules.Ellipsoid(TEXT, shape=COV, relative=True)
    gain = inv(X.T @ X) @ R.T @ inv(R @ inv(X.T @ X) @ R.T + COV)
    worst = COV @ gain[3] / np.sqrt(gain[3] @ COV @ gain[3])

    def coverage(multiple):
        params = np.linalg.pinv(R) @ (VALUE + multiple * 2 * worst)
        outcome = draws(DESIGN, DESIGN.truth(params, 4.0), 40_000)
        lower, upper = rule.inference(DESIGN, outcome, rule.apply(DESIGN, outcome)).interval(0.05)
        return np.mean((lower[:, 3] < params[3]) & (params[3] < upper[:, 3]))

    assert coverage(1) == pytest.approx(0.95, abs=0.004)
    assert coverage(3) < 0.8 < 0.96 < coverage(0)
    worst_mse = OLS.scale * inv(X.T @ X + R.T @ inv(COV) @ R)
    assert_allclose(model_of().fit_rule(rule).cov_params(), worst_mse)


LINEAR = [
    rules.Mixed(TEXT, COV),
    rules.Mixed(TEXT + ", x3 = 0", sd=[0, 0.1, 0.3], relative=True),
    rules.Bayes(TEXT, COV, prior_scale=2, prior_df=3),
    rules.GPrior(TEXT, g=2),
    rules.Ellipsoid(radius=0.3),
]


@pytest.mark.parametrize("rule", LINEAR, ids=lambda rule: type(rule).__name__)
def test_exact_moments_and_batches(rule):
    assert_exact_moments(rule, DESIGN, TRUTH)
    assert_batch_equals_loop(rule, DESIGN, TRUTH)


def test_the_risk_estimate_is_unbiased():
    rule, loss = LINEAR[1], resolve_loss(DESIGN, "standardized")
    estimates = rule.risk_estimate(DESIGN, draws(DESIGN, TRUTH, 100_000), loss)
    exact = loss.risk(rule.error_moments(DESIGN, TRUTH).mse) / TRUTH.scale
    assert abs(estimates.mean() - exact) < 4 * estimates.std() / np.sqrt(100_000)


@pytest.mark.parametrize(
    "rule",
    [
        rules.Mixed(TEXT, COV),
        rules.Mixed(TEXT, COV, relative=True),
        rules.MixedPretest(TEXT, COV, relative=True, alpha=0.3),
    ],
    ids=["absolute", "relative", "pretest"],
)
def test_moments_when_the_guesses_are_random(rule):
    outcome = draws(DESIGN, TRUTH, 100_000)
    noise = np.random.default_rng(1).multivariate_normal(
        [0, 0], COV * TRUTH.scale**rule.relative, 100_000
    )
    # Moving the guesses is the same as moving the sample the other way, and then moving back.
    shift = noise @ np.linalg.pinv(R).T @ DESIGN.factor.T
    params = rule.apply(DESIGN, DESIGN.outcome(outcome.scores - shift, outcome.rss)).params
    errors = params @ DESIGN.factor.T + shift - TRUTH.scores
    assert_moments_match(rule.random_prior_moments(DESIGN, TRUTH), errors)


@pytest.mark.parametrize("relative", [True, False])
def test_size_of_the_compatibility_test(relative):
    guesses = np.random.default_rng(1).multivariate_normal(VALUE, COV, 100_000)
    noise = draws(DESIGN, DESIGN.truth(np.zeros(5), 1.0), 100_000)
    outcome = DESIGN.outcome(
        noise.scores + guesses @ np.linalg.pinv(R).T @ DESIGN.factor.T, noise.rss
    )
    tuning = rules.MixedPretest(TEXT, COV, relative=relative).apply(DESIGN, outcome).tuning
    assert np.array_equal(tuning["rejected"], tuning["pvalue"] < 0.05)
    assert (0.048 if relative else 0.017) < tuning["rejected"].mean() < 0.052


@given(st.floats(1e-6, 1e6), st.floats(-1e3, 1e3))
def test_a_prior_restated_in_new_units_gives_the_same_fit(unit, origin):
    moved = FRAME.assign(x3=(FRAME.x3 + origin) * unit)
    rule = rules.Mixed({"x1": 0.2, "x3": 0.1 / unit}, sd=[0.3, 0.05 / unit])
    expected = model_of().fit_rule(rules.Mixed("x1 = 0.2, x3 = 0.1", sd=[0.3, 0.05])).fittedvalues
    assert_allclose(model_of(moved).fit_rule(rule).fittedvalues, expected, atol=1e-9)


def test_a_whole_factor_gives_the_random_effects_predictor(grunfeld):
    data = grunfeld.iloc[3:]
    model = smb.BiasedRegression.from_formula("invest ~ 0 + C(firm)", data)
    result = model.fit_rule(rules.Mixed("C(firm) = 100", cov=1 / 5, relative=True))
    means, counts = smf.ols(model.formula, data).fit().params, model.exog.sum(axis=0)
    assert_allclose(result.params, 100 + counts / (counts + 5) * (means - 100))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: rules.Mixed(TEXT), "exactly one of sd and cov; got neither"),
        (lambda: rules.Mixed(TEXT, COV, sd=1), "got both"),
        (lambda: rules.Mixed(TEXT, sd=-1), "not negative"),
        (lambda: rules.Mixed(TEXT, sd=COV), "one for each"),
        (lambda: rules.Mixed(TEXT, sd=[1, 2, 3]), "there are 2 restrictions"),
        (lambda: rules.Mixed(TEXT, [[1, 2], [2, 1]]), "positive semidefinite"),
        (lambda: rules.Mixed(TEXT, sd=pd.Series({"a": 1, "b": 2})), "is labelled a, b"),
        (lambda: rules.Mixed("x1 = 0, x1 = 1", sd=0), "contradict"),
        (lambda: rules.Ellipsoid(TEXT), "exactly one of radius and shape"),
        (lambda: rules.Bayes(TEXT, COV, prior_df=3), "needs prior_scale"),
        (lambda: rules.GPrior(g=0), "g must be"),
    ],
)
def test_bad_priors_are_explained(build, message):
    with pytest.raises(ValueError, match=message):
        model_of().fit_rule(build())
