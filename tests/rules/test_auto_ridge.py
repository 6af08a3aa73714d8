"""AutoRidge against its definition, and on the designs that it promises to take."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg

import sm_biased as smb
from sm_biased.core.canonical import canonical
from sm_biased.rules import AutoRidge, Ridge
from sm_biased.sklearn import RuleRegressor
from tests.stein_support import excess_loss, truth_along
from tests.support import collinear_frame, design_of, formula_of


def fit(frame, formula=None, **options):
    model = smb.BiasedRegression.from_formula(formula or formula_of(frame), frame)
    return model.fit_rule(AutoRidge(**options))


def by_definition(y, x, free, terms):
    """The coefficients of x by the manual's steps, with solves on the rows and a fine grid."""
    units, purge = np.linalg.norm(x - x.mean(axis=0), axis=0), linalg.null_space(free.T)
    z, y = purge.T @ x / units, purge.T @ y
    ols, same = np.linalg.pinv(z, 1e-10) @ y, terms[:, None] == terms
    rank, eye = np.linalg.matrix_rank(z, 1e-10), np.eye(len(y))
    gram, span = z.T @ z, np.linalg.pinv(z, 1e-10) @ z

    def normalized(values):
        return values / np.exp(np.average(np.log(values), weights=1 / same.sum(axis=1)))

    vif = np.diag(span @ np.linalg.inv(gram + 0.03 * np.eye(len(gram))))
    marginal = same @ (z.T @ y) ** 2 / same.sum(axis=1)
    marginal /= np.average(marginal, weights=1 / same.sum(axis=1))
    variances = prior = normalized(same @ vif / (same @ np.diag(span)) * (0.5 + marginal))
    grid = np.geomspace(1e-7, 1e6, 300)
    for _ in range(4):
        covariance = eye + (z * variances) @ z.T / grid[:, None, None]
        makers = np.linalg.inv(covariance)  # Each takes y to its ridge residuals.
        removed = np.trace(makers, axis1=1, axis2=2) - (len(y) - rank)
        density = np.trace(makers - makers @ makers, axis1=1, axis2=2) * removed
        log_likelihood = -(np.linalg.slogdet(covariance)[1] + len(y) * np.log(makers @ y @ y)) / 2
        weights = np.exp((log_likelihood - log_likelihood.max()) / 2) * density
        weights /= weights.sum()
        maps = np.tensordot(weights / grid, (z * variances).T @ makers, 1)
        slopes, k = maps @ y, np.exp(weights @ np.log(grid))
        noise = weights @ (makers @ y @ y) / len(y)
        squares = k * slopes**2 / noise + variances * (1 - np.diag(maps @ z))
        variances = normalized((prior + same @ squares) / (1 + same.sum(axis=1)))
    if (df := len(y) - rank) > 2:
        dependencies = np.sum(0.003 / (np.linalg.eigvalsh(gram)[-rank:] + 0.003))
        allowed = (1.2 * weights @ removed + 2 * dependencies) * np.sum((y - z @ ols) ** 2)
        slopes = ols + min(allowed / (df - 2) / np.sum((z @ (slopes - ols)) ** 2), 1) * (
            slopes - ols
        )
    return slopes / units


@pytest.mark.parametrize("free", [[], ["x2"]])
@pytest.mark.parametrize(
    ("nobs", "slopes", "seed"), [(30, 5, 1), (30, 5, 2), (40, 18, 0), (12, 25, 0)]
)
def test_the_slopes_follow_the_definition(nobs, slopes, seed, free):
    frame = collinear_frame(nobs, slopes, correlation=0.8, seed=seed)
    x = frame.drop(columns=["y", *free])
    spared = np.column_stack([np.ones(nobs), frame[free]])
    expected = by_definition(frame["y"].to_numpy(), x.to_numpy(), spared, np.arange(x.shape[1]))
    result = fit(frame, unpenalized=free)
    assert_allclose(result.params[x.columns], expected, atol=2e-3 * np.abs(expected).max())
    assert_allclose(result.resid @ spared, 0, atol=1e-9)


def test_a_step_too_long_to_be_noise_is_shortened():
    frame = collinear_frame(30, 5, correlation=0.9, seed=1)
    x = frame.drop(columns="y")
    left = np.linalg.svd((x - x.mean()) / x.std())[0]
    frame["y"] = 4 * left[:, 4] + 5 * left[:, 9]
    x, result = frame.drop(columns="y").to_numpy(), fit(frame)
    expected = by_definition(frame["y"].to_numpy(), x, np.ones((30, 1)), np.arange(5))
    assert result.tuning["step"] < 0.9 and "of the step from OLS" in str(result.summary())
    assert_allclose(result.params[1:], expected, atol=2e-3 * np.abs(expected).max())


def test_the_levels_of_a_factor_share_one_variance():
    frame = collinear_frame(40, 3).assign(g=np.random.default_rng(0).integers(0, 4, 40))
    frame["y"] += frame["g"] == 2
    x = np.column_stack([frame[["x1", "x2", "x3"]], pd.get_dummies(frame["g"])]).astype(float)
    slopes = by_definition(frame["y"].to_numpy(), x, np.ones((40, 1)), np.minimum(range(7), 3))
    expected = frame["y"].mean() + (x - x.mean(axis=0)) @ slopes
    assert_allclose(fit(frame, "y ~ x1 + x2 + x3 + C(g)").fittedvalues, expected, atol=2e-3)


@given(st.integers(0, 10_000), st.sampled_from([3, 9, 10, 30]))
def test_units_origins_and_order_do_not_matter_for_new_rows(seed, slopes):
    frame, rng = collinear_frame(15, slopes, seed=seed), np.random.default_rng(seed)
    units = 10 ** rng.uniform(-20, 20, slopes + 1)
    moved = ((frame + 7) * units)[rng.permutation(frame.columns)]
    first, second = (fit(data[:12]).predict(data[12:]) for data in (frame, moved))
    assert_allclose(second / units[0] - 7, first, atol=1e-7)


def test_statistics_and_scikit_learn_give_the_same_fit():
    frame = collinear_frame()
    expected = fit(frame).params
    stats = smb.SufficientStats.from_formula(formula_of(frame), [frame[:15], frame[15:]])
    assert_allclose(smb.compare(stats, {"auto": AutoRidge()}).params_table["auto"], expected)
    regressor = RuleRegressor(AutoRidge()).fit(frame.drop(columns="y"), frame["y"])
    assert_allclose(regressor.coef_, expected[1:])


def test_a_strong_signal_is_hardly_shrunk():
    frame = collinear_frame()
    frame["y"] += 1e9 * frame.drop(columns="y").sum(axis=1)
    result = fit(frame)
    assert np.all(np.abs(result.params - result.ols.params) < 0.01 * result.ols.bse)


def test_a_known_variance_is_the_limit_of_many_degrees_of_freedom():
    design = design_of(collinear_frame())
    many, known = (
        AutoRidge().apply(design, replace(design.observed, df_resid=df, rss=np.array(df))).params
        for df in (1e7, 1e13)
    )
    assert_allclose(many, known, rtol=1e-5)


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ x1", "I(x2 - x1) ~ x1 + x2"])
def test_with_nothing_to_shrink_it_is_ols(formula):
    result = fit(collinear_frame(), formula, unpenalized="x1" if "x1" in formula else ())
    assert np.array_equal(result.params, result.ols.params)


def test_its_risk_stays_low_where_that_of_likelihood_ridge_does_not():
    design = design_of(collinear_frame(30, 8, correlation=0.95))
    truths = [truth_along(design, canonical(design).basis[:, -1], size) for size in (2, 4, 6, 9)]
    auto, reml = (
        max(excess_loss(rule, design, truth, count=500).mean() for truth in truths) / design.rank
        for rule in (AutoRidge(), Ridge("reml"))
    )
    assert auto < 0.3 < reml


def test_a_focus_on_one_level_frees_its_factor():
    frame = collinear_frame(40, 3).assign(g=list("abcd") * 10)
    model = smb.BiasedRegression.from_formula("y ~ x1 + x2 + x3 + g", frame)
    result = model.fit({"auto": AutoRidge()}, focus="g[T.b]").estimates["auto"]
    assert_allclose(result.resid.groupby(frame["g"]).sum(), 0, atol=1e-10)
    assert abs(result.resid @ frame["x1"]) > 0.01
