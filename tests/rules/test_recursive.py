"""The Kalman form of the mixed estimator."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

import sm_biased as smb
from sm_biased import rules
from tests.information_support import FRAME, arrays_of, model_of
from tests.support import LONGLEY

Y, X = arrays_of()
recursive = smb.BiasedRegression.fit_recursive


def test_without_a_prior_each_row_is_least_squares_so_far():
    weights = np.linspace(1, 2, 25)
    frame = FRAME.set_axis(range(100, 125))
    path = recursive(model_of(frame, weights=weights))
    assert path.index.equals(frame.index) and path.iloc[:4].isna().all(axis=None)
    for end in (5, 6, 25):
        assert_allclose(path.iloc[end - 1], sm.WLS(Y[:end], X[:end], weights[:end]).fit().params)


@pytest.mark.parametrize("sd", [[0.2, 0.1], [0, 0.1], [1e9, 1e-9]])
def test_the_last_row_is_the_mixed_estimate_in_any_order(sd):
    expected = model_of().fit_rule(rules.Mixed("x1 + x2 = 0.3, x3 = 0", sd=sd)).params
    for frame in (FRAME, FRAME.iloc[::-1]):
        assert_allclose(
            recursive(model_of(frame), "x1 + x2 = 0.3, x3 = 0", sd=sd).iloc[-1], expected, atol=1e-9
        )


@pytest.mark.parametrize("k", [1e-6, 0.01, 3.0])
def test_ridge_is_the_recursive_estimate(longley, k):
    model = smb.BiasedRegression.from_formula(LONGLEY, longley)
    spread = 1 / (longley[model.exog_names[1:]].std() * np.sqrt(15 * k))
    path = recursive(model, sd=spread, relative=True)
    assert_allclose(path.iloc[-1], model.fit_rule(rules.Ridge(k)).params, rtol=1e-8)
    assert path.notna().all(axis=None)


def test_drift_and_transition_follow_the_textbook_recursion():
    mean, spread, steps = np.arange(5) / 10, np.eye(5) / 4, np.diag([0, 0.01, 0, 0.04, 0])
    transition = 0.9 * np.eye(5) + 0.05 * np.eye(5, k=1)
    options = {"drift": {"x1": 0.1, "x3": 0.2}, "transition": transition, "scale": 2.0}
    path = recursive(model_of(), (np.eye(5), mean), spread, **options)
    for row, (x, y) in enumerate(zip(X, Y)):
        mean, spread = transition @ mean, transition @ spread @ transition.T + steps
        gain = spread @ x / (2.0 + x @ spread @ x)
        mean, spread = mean + gain * (y - x @ mean), spread - np.outer(gain, x @ spread)
        assert_allclose(path.iloc[row], mean, atol=1e-10)


def test_a_drifting_intercept_from_a_flat_start_is_generalised_least_squares():
    path = recursive(model_of(), drift={"Intercept": 0.5}, scale=1.0)
    remaining = np.arange(25)[::-1]
    sigma = np.eye(25) + 0.25 * np.minimum.outer(remaining, remaining)
    assert_allclose(path.iloc[-1], sm.GLS(Y, X, sigma).fit().params)


@pytest.mark.parametrize("unit", [1.0, 1e-7])
def test_under_drift_the_error_variance_maximises_the_restricted_likelihood(unit):
    rng, remaining = np.random.default_rng(0), np.arange(80)[::-1]
    x = sm.add_constant(rng.standard_normal(80))
    y = x[:, 1] + rng.standard_normal(80).cumsum() + rng.standard_normal(80)

    def gls(scale):
        return sm.GLS(y, x, scale * np.eye(80) + np.minimum.outer(remaining, remaining)).fit()

    def deviance(scale):
        fit = gls(scale)
        volume = np.linalg.slogdet(fit.model.sigma)[1]
        return fit.ssr + volume - np.linalg.slogdet(fit.normalized_cov_params)[1]

    expected = gls(minimize_scalar(deviance, bounds=(0.1, 10)).x).params
    path = recursive(smb.BiasedRegression(y * unit, x), drift={"const": unit})
    assert_allclose(path.iloc[-1] / unit, expected, rtol=1e-3)


@pytest.mark.parametrize(("nobs", "degree"), [(200, 3), (2000, 2), (20_000, 1), (20_000, 3)])
def test_a_slow_trend_does_not_cost_accuracy(nobs, degree):
    x = np.vander(np.linspace(0, 1, nobs), degree + 1)
    y = x.sum(axis=1) + np.random.default_rng(0).standard_normal(nobs)
    path = recursive(smb.BiasedRegression(y, x))
    for end in (20, nobs // 10, nobs):
        ols = sm.OLS(y[:end], x[:end] / x[end - 1]).fit()
        assert np.all(np.abs(path.iloc[end - 1] * x[end - 1] - ols.params) < 1e-5 * ols.bse)


def test_rows_are_missing_until_a_late_dummy_appears():
    path = recursive(model_of(FRAME.assign(late=1.0 * (np.arange(25) >= 17))))
    assert path.notna().all(axis=1).tolist() == [False] * 17 + [True] * 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drift": 0.1}, "drift must map names"),
        ({"drift": {"x9": 0.1}}, "not a coefficient"),
        ({"drift": pd.Series({"x1": -1.0})}, "drift of x1"),
        ({"transition": np.eye(2)}, "5 by 5"),
        ({"scale": 0}, "scale must be"),
        ({"restriction": "x1 = 0"}, "exactly one of sd and cov"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        recursive(model_of(), **options)


def test_singular_designs_and_drift_with_correlated_errors_are_refused():
    with pytest.raises(smb.NotApplicable, match="x1, x5"):
        recursive(model_of(FRAME.assign(x5=2 * FRAME.x1)))
    with pytest.raises(smb.NotApplicable, match="correlated errors"):
        recursive(model_of(sigma=np.eye(25) + 0.1), drift={"x1": 0.1})
