"""The scikit-learn adapter."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

pytest.importorskip("sklearn")

from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils import estimator_checks

import sm_biased as smb
from sm_biased import rules
from sm_biased.sklearn import RuleRegressor
from tests.support import collinear_frame, formula_of

DATA = collinear_frame()
X, Y = DATA.drop(columns="y"), DATA["y"]
COUNTS = np.random.default_rng(0).integers(0, 4, len(DATA))


@estimator_checks.parametrize_with_checks([RuleRegressor(rules.Ridge(0.1))])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_feature_names_are_checked():
    estimator_checks.check_dataframe_column_names_consistency("rule", RuleRegressor())


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, COUNTS, (COUNTS + 0.5) / (COUNTS + 0.5).sum(), 2.5])
def test_unscaled_ridge_is_that_of_scikit_learn(weights, intercept):
    ours = RuleRegressor(rules.Ridge(3.0, scaling="none"), fit_intercept=intercept)
    theirs = linear_model.Ridge(3.0, fit_intercept=intercept).fit(X, Y, weights)
    assert_allclose(ours.fit(X, Y, weights).coef_, theirs.coef_, rtol=1e-9)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-9)


@pytest.mark.parametrize(
    "rule",
    [rules.Stein(), rules.Ridge("hkb"), rules.Ridge("gcv"), rules.Ridge("loo"), rules.Pretest()],
    ids=str,
)
def test_weights_are_frequencies(rule):
    repeated = DATA.loc[DATA.index.repeat(COUNTS)]
    fitted = RuleRegressor(rule).fit(X, Y, sample_weight=COUNTS)
    expected = smb.BiasedRegression.from_formula(formula_of(DATA), repeated).fit_rule(rule)
    assert_allclose([fitted.intercept_, *fitted.coef_], expected.params, rtol=1e-7)
    ols, results = smf.ols(formula_of(DATA), repeated).fit(), smb.compare(fitted.stats_)
    assert_allclose(
        [*results.bse, results.df_resid, results.llf], [*ols.bse, ols.df_resid, ols.llf]
    )


def test_fractional_weights_count_too_unless_single_rows_are_needed():
    weights = np.full(len(X), 1.26)
    results = smb.compare(RuleRegressor(rules.Stein()).fit(X, Y, weights).stats_)
    assert results.df_resid == pytest.approx(50.4 - 6)
    assert "Stein" in str(results.summary())
    with pytest.raises(ValueError, match="whole numbers"):
        RuleRegressor(rules.Ridge("loo")).fit(X, Y, weights)


def test_restrictions_use_feature_names():
    named = RuleRegressor(rules.Restricted("x1 = x2, x5 = 0")).fit(X, Y)
    expected = smf.ols("y ~ I(x1 + x2) + x3 + x4", DATA).fit().params.to_numpy()
    assert_allclose(named.coef_, [*expected[[1, 1, 2, 3]], 0], rtol=1e-9)
    unnamed = RuleRegressor(rules.Restricted("x0 = x1, x4 = 0")).fit(X.to_numpy(), Y)
    assert_allclose(unnamed.coef_, named.coef_)
    pipeline = make_pipeline(StandardScaler(with_std=False), clone(named))
    assert_allclose(pipeline.set_output(transform="pandas").fit(X, Y)[-1].coef_, named.coef_)


def test_a_grid_search_in_a_pipeline_tunes_the_rules_arguments():
    rule, grid = rules.Ridge(0.1, scaling="none"), [0.01, 1.0, 10.0, 1000.0]
    ours, theirs = (
        GridSearchCV(make_pipeline(PolynomialFeatures(), StandardScaler(), last), {key: grid})
        for last, key in [
            (RuleRegressor(rule), "ruleregressor__rule__k"),
            (linear_model.Ridge(), "ridge__alpha"),
        ]
    )
    scores = (search.fit(X, Y).cv_results_["mean_test_score"] for search in (ours, theirs))
    assert_allclose(*scores, rtol=1e-6)
    assert ours.best_estimator_[-1].tuning_["k"] == theirs.best_params_["ridge__alpha"]
    assert rule.k == 0.1


def test_nested_parameters_apply_to_the_new_rule():
    estimator = RuleRegressor().set_params(rule__strength=0.5, rule=rules.Stein())
    assert clone(estimator).get_params()["rule__strength"] == 0.5
    with pytest.raises(ValueError, match="no parameter 'strenght'. Did you mean 'strength'"):
        estimator.set_params(rule__strenght=1)
    with pytest.raises(TypeError, match="must be a rule"):
        RuleRegressor("ridge").fit(X, Y)


def test_a_fitted_estimator_pickles_without_its_rows():
    small, large = (
        RuleRegressor(rules.Stein()).fit(data.drop(columns="y"), data["y"])
        for data in (DATA, collinear_frame(4000))
    )
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 100
    assert_allclose(pickle.loads(pickle.dumps(small)).predict(X), small.predict(X))


def test_importing_the_package_loads_no_extra():
    code = "import sys, sm_biased; assert not {'sklearn', 'dask', 'tqdm'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_without_an_intercept_a_full_set_of_dummies_is_penalised_as_in_scikit_learn():
    rng = np.random.default_rng(0)
    exog = np.column_stack([np.eye(3)[np.arange(30) % 3], rng.standard_normal(30)])
    endog = 5 + rng.standard_normal(30)
    ours = RuleRegressor(rules.Ridge(2.0, scaling="none"), fit_intercept=False).fit(exog, endog)
    expected = np.linalg.solve(exog.T @ exog + 2 * np.eye(4), exog.T @ endog)
    assert_allclose(ours.coef_, expected)
