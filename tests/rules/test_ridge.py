"""Ridge: its penalty, its choices of k, its path and its inference."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, optimize, stats

import sm_biased as smb
from sm_biased.rules import Ridge
from sm_biased.rules.ridge.ordinary import LABELS
from tests.ridge_support import FRAME, WEIGHTS, deletion_error, matrices, model_of, solve_ridge
from tests.support import LONGLEY, collinear_frame, design_of, draws, formula_of

SEARCHES = ["gcv", "cp", "reml", "loo"]
WIDE = collinear_frame(nobs=12, slopes=20, correlation=0.7, seed=5)
ROWS = np.array([[0, 1, 1, 0, 0, 0], [0, 0, 0, 1, 0, 0], [1, 0, 0, 0, 2, 0]], dtype=float)
TARGET = np.array([0, 0.5, 0, 0, -0.2, 0])


def criterion(name, k, y, x, scales, restriction=None):
    """Each criterion from its definition, with explicit n by n matrices."""
    if name == "loo":
        return deletion_error(y, x, lambda y, x: solve_ridge(y, x, k * scales**2, 0, restriction))
    if name == "reml":
        z, contrasts = x[:, scales > 0] / scales[scales > 0], linalg.null_space(x[:, scales == 0].T)
        cov, e = contrasts.T @ (np.eye(len(y)) + z @ z.T / k) @ contrasts, contrasts.T @ y
        return len(e) * np.log(e @ np.linalg.solve(cov, e)) + np.linalg.slogdet(cov)[1]
    hat = x @ np.linalg.solve(x.T @ x + k * np.diag(scales**2), x.T)
    rss, df = np.sum((y - hat @ y) ** 2), np.trace(hat)
    if name == "gcv":
        return len(y) * rss / (len(y) - df) ** 2
    return rss / np.linalg.lstsq(x, y)[1][0] * (len(y) - x.shape[1]) - len(y) + 2 * df


def best_k(curve, low=-12, high=8):
    grid = np.linspace(low, high, 41)
    best = grid[np.argmin([curve(np.exp(x)) for x in grid])]

    def slope(x):
        return curve(np.exp(x + 1e-3)) - curve(np.exp(x - 1e-3))

    return np.exp(optimize.brentq(slope, best - 0.5, best + 0.5))


@pytest.mark.parametrize("scaling", ["correlation", "none"])
@pytest.mark.parametrize("rows", [None, [0], [1], [2], [0, 1, 2]])
@pytest.mark.parametrize("free", [[], [1], [1, 2, 3]])
def test_free_terms_target_and_restrictions_solve_the_penalised_problem(scaling, rows, free):
    y, x, scales = matrices(weights=WEIGHTS)
    penalties = 0.3 * (scales**2 if scaling == "correlation" else 1.0 * (scales > 0))
    penalties[free], penalties[5] = 0.0, 4 * penalties[5]
    restriction = rows and (ROWS[rows], np.array([1.0, 0.25, 2.0])[rows])
    rule = Ridge(
        0.3,
        scaling,
        unpenalized=[f"x{j}" for j in free],
        penalty_factors={"x5": 4},
        target={"x1": 0.5, "x4": -0.2},
        subject_to=restriction,
    )
    result = model_of(weights=WEIGHTS).fit_rule(rule)
    assert_allclose(result.params, solve_ridge(y, x, penalties, TARGET, restriction), rtol=1e-9)


def test_a_fixed_coefficient_is_exact_and_gets_no_test():
    result = model_of().fit_rule(Ridge(subject_to="x3 = 0.1, x1 + x2 = 1"))
    assert result.params["x3"] == 0.1
    assert result.bse["x3"] == 0
    assert np.isnan(result.pvalues["x3"])
    restricted = smb.RestrictedRegression.from_formula(formula_of(FRAME), FRAME)
    restricted = restricted.fit("x3 = 0.1, x1 + x2 = 1")
    assert np.all(result.bse >= restricted.bse)
    assert_allclose(
        model_of().fit_rule(Ridge(0, subject_to=result.rule.subject_to)).params, restricted.params
    )


@pytest.mark.parametrize(
    "target", ["x1 = 0.5, 2*x4 = -0.4", TARGET, pd.Series({"x4": -0.2, "x1": 0.5})]
)
def test_an_infinite_penalty_gives_exactly_the_target(target):
    result = model_of().fit_rule(Ridge(np.inf, target=target))
    assert np.array_equal(result.params.iloc[1:], TARGET[1:])
    assert result.resid.mean() == pytest.approx(0, abs=1e-12)


def test_almost_unbiased_ridge_takes_off_the_estimated_bias():
    y, x, scales = matrices()
    plain = solve_ridge(y, x, 0.2 * scales**2)
    bias = solve_ridge(x @ plain, x, 0.2 * scales**2) - plain
    assert_allclose(model_of().fit_rule(Ridge(0.2, almost_unbiased=True)).params, plain - bias)


@pytest.mark.parametrize("k", [1e-12, 1e3])
def test_unscaled_ridge_keeps_its_digits_in_wild_units(k):
    frame = collinear_frame(slopes=28) * np.append(1, 10.0 ** (np.arange(28) * 7 % 17 - 8))
    y, x, _ = matrices(frame)
    # Cholesky's accuracy does not depend on the scaling of the columns.
    z = (x - x.mean(axis=0))[:, 1:]
    exact = linalg.cho_solve(linalg.cho_factor(z.T @ z + k * np.eye(28)), z.T @ y)
    for options in ({}, {"target": {"x1": 0}}):
        result = model_of(frame).fit_rule(Ridge(k, "none", **options))
        assert_allclose(result.params.iloc[1:], exact, rtol=1e-9)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize(("weights", "free"), [(None, ()), (WEIGHTS, ()), (None, "x1")])
def test_searches_minimise_their_criteria(name, weights, free):
    y, x, scales = matrices(weights=weights)
    scales[1] *= not free
    tuning = model_of(weights=weights).fit_rule(Ridge(name, unpenalized=free)).tuning
    assert tuning["k"] == pytest.approx(best_k(lambda k: criterion(name, k, y, x, scales)), 2e-6)
    assert not tuning["at_edge"]


def test_leave_one_out_obeys_restrictions():
    restriction = (ROWS[:2], np.array([0.3, 0.0]))
    expected = best_k(lambda k: criterion("loo", k, *matrices(), restriction))
    result = model_of().fit_rule(Ridge("loo", subject_to=restriction))
    assert result.tuning["k"] == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("name", SEARCHES)
def test_searches_find_the_lowest_of_several_minima(name):
    rng, several = np.random.default_rng(0), 0
    for _ in range(25):
        x = rng.standard_normal((12, 4)) * [1, 30, 1e3, 3e4]
        frame = pd.DataFrame(x, columns=list("abcd"))
        frame["y"] = x @ (rng.normal(0, 0.5, 4) / x.std(axis=0)) + rng.standard_normal(12)
        result = model_of(frame).fit_rule(Ridge(name, "none"))
        grid = np.append(np.geomspace(1e-3, 1e14, 100), result.tuning["k"])
        if name == "reml":
            y, x, scales = matrices(frame)
            values = [criterion(name, k, y, x, np.sign(scales)) for k in grid]
        else:
            values = result.ridge_path(grid)[name].to_numpy()
        assert values[-1] <= np.min(values) + 1e-6 * abs(values[-1])
        several += np.sum(np.diff(np.sign(np.diff(values[:-1]))) > 0) > 1
    assert several


@pytest.mark.parametrize("name", ["gcv", "cp", "reml"])
def test_a_strong_signal_scales_k_with_the_error_variance(name):
    fit = smf.ols(formula_of(FRAME), FRAME).fit()
    small, tiny = (
        model_of(FRAME.assign(y=fit.fittedvalues + size * fit.resid)).fit_rule(Ridge(name))
        for size in (1e-4, 1e-7)
    )
    assert tiny.tuning["k"] / small.tuning["k"] == pytest.approx(1e-6, rel=1e-4)


@pytest.mark.parametrize("name", [*SEARCHES, "hk-iterated"])
def test_choices_at_either_edge_are_reported(name):
    fit = smf.ols(formula_of(FRAME), FRAME).fit()
    weak = model_of(FRAME.assign(y=fit.resid + 0.01 * fit.fittedvalues)).fit_rule(Ridge(name))
    perfect = model_of(FRAME.assign(y=fit.fittedvalues)).fit_rule(Ridge(name))
    assert (weak.tuning["k"], perfect.tuning["k"]) == (np.inf, 0)
    assert not weak.params.iloc[1:].any()
    for result in (weak, perfect):
        assert result.tuning["at_edge"]
        assert "edge of the range" in " ".join(str(result.summary()).split())


def test_longley_has_the_known_penalties(longley):
    k = smb.BiasedRegression.from_formula(LONGLEY, longley).fit().ridge_penalties()["k"]
    assert_allclose(k[["hkb", "lawless-wang", "gcv"]], [4.00815e-4, 3.02769e-3, 1.99727e-4], 3e-6)


def test_formulas_without_reference_values_follow_their_definitions():
    y, x, scales = matrices()
    z = (x - x.mean(axis=0))[:, 1:] / scales[1:]
    values, vectors = np.linalg.eigh(z.T @ z)
    alpha = vectors.T @ z.T @ y / values
    scale = np.linalg.lstsq(x, y)[1][0] / 24
    hkb = iterated = 5 * scale / (alpha @ alpha)
    limit = 1 + 20 * np.mean(1 / values) ** -1.3
    while (k := 5 * scale / np.sum((alpha * values / (values + iterated)) ** 2)) > limit * iterated:
        iterated = k
    expected = {
        "hk-iterated": iterated,
        "hk": scale / np.max(alpha**2),
        "kibria-am": np.mean(scale / alpha**2),
        "dorugade-kashid": hkb - 1 / (30 * np.linalg.inv(z.T @ z).diagonal().max()),
    }
    assert iterated > hkb
    assert_allclose(
        model_of().fit().ridge_penalties()["k"][list(expected)], list(expected.values())
    )


def test_targets_for_df_and_length_are_met():
    _, x, scales = matrices()
    k = model_of().fit_rule(Ridge(df=3.5)).tuning["k"]
    assert np.trace(np.linalg.solve(x.T @ x + k * np.diag(scales**2), x.T @ x)) == pytest.approx(
        3.5, 1e-11
    )
    assert [model_of().fit_rule(Ridge(df=df)).tuning["k"] for df in (1, 6)] == [np.inf, 0]
    bounded = model_of().fit_rule(Ridge(max_norm=1.5))
    assert np.linalg.norm(bounded.params * scales) == pytest.approx(1.5, rel=1e-12)
    assert model_of().fit_rule(Ridge(max_norm=1e6)).tuning["k"] == 0


@pytest.mark.parametrize(
    "rule",
    [
        *(Ridge(name) for name in LABELS if name != "loo"),
        Ridge(max_norm=5),
        Ridge(df=3),
        Ridge("gcv", subject_to="x1 = 0", unpenalized="x2"),
        Ridge(lambda fit: fit.scale / np.sum(fit.alpha**2)),
    ],
    ids=lambda rule: str(rule)[:30],
)
def test_draws_together_equal_draws_alone(rule):
    design = design_of(FRAME)
    flat = draws(design, design.truth(design.observed.params / 4, 1.0), 12)
    together = rule.apply(
        design, design.outcome(flat.scores.reshape(3, 4, -1), flat.rss.reshape(3, 4))
    )
    alone = [rule.apply(design, design.outcome(*draw)) for draw in zip(flat.scores, flat.rss)]
    assert_allclose(together.params.reshape(12, -1), [a.params for a in alone], 1e-8, 1e-13)
    assert {np.shape(value) for value in together.tuning.values()} == {(3, 4)}


def test_a_function_of_the_canonical_fit_chooses_k():
    result = model_of().fit_rule(Ridge(lambda fit: fit.rank * fit.scale / (fit.alpha @ fit.alpha)))
    assert_allclose(result.params, model_of().fit_rule(Ridge()).params)
    with pytest.raises(ValueError, match="from your function must be a number"):
        model_of().fit_rule(Ridge(lambda fit: -1))


@given(st.sampled_from(sorted(LABELS)), st.integers(0, 1000))
def test_units_and_origins_do_not_matter(name, seed):
    rng = np.random.default_rng(seed)
    units, origins = 10.0 ** rng.uniform(-5, 5, 6), rng.uniform(-100, 100, 6)
    before, after = (model_of(f).fit_rule(Ridge(name)) for f in (FRAME, (FRAME + origins) * units))
    assert after.tuning["k"] == pytest.approx(before.tuning["k"], rel=1e-7)
    assert_allclose(after.fittedvalues / units[0] - origins[0], before.fittedvalues, atol=1e-7)


@pytest.mark.parametrize(
    "rule",
    [
        *map(Ridge, [0.5, "hkb", "loo", "reml", "kibria-gm", "cule", "dorugade-kashid"]),
        Ridge(0.5, "none"),
        Ridge(0.5, unpenalized="firm"),
        Ridge("gcv", unpenalized="value", subject_to="capital = 0.2"),
    ],
    ids=str,
)
def test_the_coding_of_a_factor_does_not_matter(grunfeld, rule):
    codings = ["firm", "C(firm, Treatment('IBM'))", "C(firm, Sum)", "C(firm, Helmert)", "0 + firm"]
    models = [
        smb.BiasedRegression.from_formula(f"invest ~ {c} + value + capital", grunfeld)
        for c in codings
    ]
    first, *others = (model.fit_rule(rule).fittedvalues for model in models)
    assert_allclose(others, [first] * 4, atol=1e-6)


def test_a_factor_is_penalised_through_all_its_indicators(grunfeld):
    frame = pd.get_dummies(grunfeld[["value", "firm"]], dtype=float).assign(y=grunfeld["invest"])
    y, x, scales = matrices(frame)
    scales[1] = 0.0
    model = smb.RidgeRegression.from_formula("invest ~ value + firm", grunfeld)
    assert_allclose(
        model.fit(0.4, unpenalized="value").fittedvalues, x @ solve_ridge(y, x, 0.4 * scales**2)
    )
    with pytest.raises(ValueError, match="Name the whole factor"):
        model.fit(unpenalized="firm[T.IBM]")


@pytest.mark.parametrize("name", ["gcv", "reml", "loo"])
@pytest.mark.parametrize("scaling", ["correlation", "none"])
def test_more_columns_than_rows(name, scaling):
    y, x, scales = matrices(WIDE)
    scales = scales if scaling == "correlation" else np.sign(scales)
    result = model_of(WIDE).fit_rule(Ridge(name, scaling))
    k = max(result.tuning["k"], 1e-7)
    assert_allclose(result.params, solve_ridge(y, x, k * scales**2), rtol=1e-4)
    others = [criterion(name, other, y, x, scales) for other in np.geomspace(1e-3, 1e4, 30)]
    assert criterion(name, max(k, 1e-4), y, x, scales) <= min(others) + 1e-9
    assert result.ridge_path().index[0] > 0
    assert "k = " in str(result.summary())


def test_rules_that_need_the_error_variance_refuse_more_columns_than_rows():
    with pytest.raises(smb.NotApplicable, match="too few rows"):
        model_of(WIDE).fit_rule(Ridge())
    assert set(model_of(WIDE).fit_rule(Ridge(1)).ridge_penalties().index) == {
        "loo",
        "gcv",
        "reml",
        "cule",
    }


def test_leave_one_out_with_a_dummy_for_one_row():
    frame = FRAME.assign(single=1.0 * (FRAME.index == 4))
    path = model_of(frame).fit().ridge_path([0, 0.05])
    expected = [criterion("loo", k, *matrices(frame)) for k in (1e-9, 0.05)]
    assert_allclose(path["loo"], expected, rtol=1e-6)
    with pytest.raises(smb.NotApplicable, match="rests on a single row"):
        model_of(frame).fit_rule(Ridge("loo", unpenalized="single"))


def test_leave_one_out_needs_independent_rows_at_hand():
    correlated = model_of(sigma=linalg.toeplitz(0.5 ** np.arange(30)))
    with pytest.raises(smb.NotApplicable, match="independent rows"):
        correlated.fit_rule(Ridge("loo"))
    statistics = smb.SufficientStats.from_formula(formula_of(FRAME), FRAME)
    with pytest.raises(smb.NeedsRows):
        smb.compare(statistics, {"ridge": Ridge("loo")})
    for fit in (correlated.fit(), smb.compare(statistics)):
        assert "loo" not in fit.ridge_path()


def test_leave_one_out_over_many_blocks_is_exact_in_little_memory():
    y, x, scales = matrices(collinear_frame(nobs=40_000, slopes=4))
    fit, penalties = smb.BiasedRegression(y, x).fit(), np.geomspace(1e-4, 1, 300)
    tracemalloc.start()
    path = fit.ridge_path(penalties)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    smoother = np.linalg.solve(x.T @ x + np.diag(scales**2), x.T)
    deleted = (y - x @ (smoother @ y)) / (1 - np.sum(x * smoother.T, axis=1))
    assert path["loo"].iloc[-1] == pytest.approx(np.mean(deleted**2), rel=1e-11)
    assert peak < 8 * len(y) * len(penalties) / 10


def test_the_default_path_runs_from_ols_to_the_mean():
    fit = model_of().fit()
    path = fit.ridge_path()
    assert path.index[0] == 0
    assert np.array_equal(path["params"].iloc[0], fit.params)
    assert_allclose(path["vif"].iloc[0], fit.collinearity.vif.dropna())
    assert_allclose(path["standardized"], (path["params"] * matrices()[2]).iloc[:, 1:])
    assert isinstance(path["df"], pd.Series)
    assert path["df"].is_monotonic_decreasing
    assert path["df"].iloc[-1] < 1.02
    assert path["cp"].iloc[9] == pytest.approx(criterion("cp", path.index[9], *matrices()))
    assert_allclose(path["aic"] - path["bic"], path["df"] * (2 - np.log(30)))
    assert_allclose(fit.ridge_path(df=[2, 4.5])["df"], [2, 4.5])


def test_the_path_takes_the_options_of_the_fit():
    result = model_of().fit_rule(Ridge("gcv", "none", unpenalized="x1", target={"x2": 1}))
    assert_allclose(result.ridge_path(result.tuning["k"])["params"].iloc[0], result.params)


def test_sampling_covariance_is_the_sandwich_of_the_chosen_covariance():
    _, x, scales = matrices()
    shrink = np.linalg.solve(x.T @ x + 0.1 * np.diag(scales**2), x.T @ x)
    for cov_type in ("nonrobust", "HC3"):
        ols = smf.ols(formula_of(FRAME), FRAME).fit(cov_type=cov_type).cov_params().to_numpy()
        expected = shrink @ ols @ shrink.T
        result = model_of().fit_rule(Ridge(0.1), cov_type=cov_type)
        with pytest.warns(smb.InferenceWarning, match="ignore the bias"):
            assert_allclose(result.cov_params(kind="sampling"), expected, rtol=1e-8)
        path = result.ridge_path(0.1)
        assert_allclose(path["sampling_se"].iloc[0] ** 2, np.diag(expected))
        assert path["variance"].item() == pytest.approx(np.diag(expected) @ scales**2)
    for options in ({"kind": "posterior"}, {"kind": "sampling", "scale": "sas"}):
        with pytest.raises(smb.NotApplicable, match="classical"):
            result.standard_errors(**options)


def test_the_bias_aware_interval_covers_exactly_at_the_worst_coefficients():
    _, x, scales = matrices()
    with pytest.warns(smb.InferenceWarning, match="within 6 error"):
        limits = model_of().fit_rule(Ridge(0.1)).conf_int(kind="bias-aware", bound=6)
    smoother = np.linalg.solve(x.T @ x + 0.1 * np.diag(scales**2), x.T)
    worst = ((smoother @ x - np.eye(6))[:, 1:] / scales[1:])[1]
    deviation, scale = np.linalg.norm(smoother[1]), model_of().fit().scale
    shift = 6 * np.linalg.norm(worst) / deviation
    ratio = np.diff(limits.loc["x1"])[0] / 2 / (deviation * np.sqrt(scale))
    assert stats.nct.cdf(ratio, 24, shift) - stats.nct.cdf(-ratio, 24, shift) == pytest.approx(0.95)
    with pytest.raises(smb.NotApplicable, match="fixed in advance"):
        model_of().fit_rule(Ridge()).conf_int(kind="bias-aware", bound=6)
    with pytest.raises(ValueError, match="needs bound="):
        model_of().fit_rule(Ridge(0.1)).conf_int(kind="bias-aware")


def test_options_survive_saving():
    rule = Ridge("loo", unpenalized="x1", target=TARGET, penalty_factors={"x2": 2}, subject_to="x3")
    result = model_of().fit_rule(rule)
    loaded = pickle.loads(pickle.dumps(result))
    assert str(loaded.rule) == str(rule)
    pd.testing.assert_frame_equal(loaded.ridge_path(), result.ridge_path())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": -1}, "k must be a number"),
        ({"k": np.nan}, "k must be a number"),
        ({"k": [0.1, 1]}, "use ridge_path"),
        ({"k": "gvc"}, "Did you mean 'gcv'"),
        ({"k": 1, "df": 3}, "only one of"),
        ({"df": 7}, "between 1, for the unpenalised coefficients, and 6"),
        ({"max_norm": 0}, "max_norm must be"),
        ({"k": "loo", "almost_unbiased": True}, "needs a number or a formula"),
        ({"unpenalized": "x9"}, "x9"),
        ({"unpenalized": [1]}, "a list of names"),
        ({"penalty_factors": [1, 2]}, "must map names"),
        ({"penalty_factors": {"Intercept": 1}}, "never penalised"),
        ({"target": "x1 + x2 = 1"}, "one value each"),
        ({"target": [1, 2]}, "a value for each of Intercept"),
        ({"target": {"x1": np.nan}}, "Each value of target"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        model_of().fit_rule(Ridge(**options))
