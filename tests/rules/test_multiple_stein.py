"""MultipleStein against its definition, its guarantee and its invariances."""

from dataclasses import replace

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, signal, special, stats

import sm_biased as smb
from sm_biased.core.canonical import canonical
from sm_biased.rules import MultipleStein, Stein
from sm_biased.rules.stein.multiple import variance_nodes
from tests.stein_support import excess_loss, t_ratio, truth_along
from tests.support import collinear_frame, design_of, draws, formula_of


def fit(frame, formula=None, rule=None):
    model = smb.BiasedRegression.from_formula(formula or formula_of(frame), frame)
    return model.fit_rule(rule or MultipleStein())


def by_definition(y, terms):
    """Fitted values from projection matrices on the rows, and a numerical gradient of log H."""
    terms = [(term - term.mean(axis=0)) / term.std(axis=0) for term in terms]
    left = linalg.orth(np.hstack(terms), rcond=1e-9)
    slopes, whole = left.shape[1], left @ left.T
    families = [
        [left[:, :cut] for cut in range(slopes - 2)],
        [linalg.orth(term, rcond=1e-9) for term in terms if slopes > 3],
    ]

    def log_h(projection, z, variance):
        c, r = 2 * (round(np.trace(projection)) - 2), z @ projection @ z / variance
        return 0 if c <= 0 else (c - r) / 4 if r < c else -c / 4 * np.log(r / c)

    def log_mixture(z, variance):
        splits = [(b @ b.T, len(family)) for family in families for b in family]
        return special.logsumexp(
            [log_h(s, z, variance) + log_h(whole - s, z, variance) - np.log(n) for s, n in splits]
        )

    z, df = whole @ y, len(y) - 1 - slopes
    rss, first = np.sum((y - y.mean() - z) ** 2), max(0.4 * df, 3)
    nodes, masses = special.roots_jacobi(3, (df - first) / 2, first / 2 - 2)
    kappa, fitted = (first - 2) * (df - first + 2) / (df - first), y.mean() + z
    for variance, mass in zip((nodes + 1) / 2 * rss / kappa, masses / masses.sum()):
        rises = [log_mixture(z + d, variance) - log_mixture(z - d, variance) for d in 1e-5 * left.T]
        fitted = fitted + mass * 2 * variance * left @ rises / 2e-5
    return fitted


@pytest.mark.parametrize(("nobs", "slopes"), [(8, 3), (30, 4), (14, 9), (60, 17)])
def test_the_fit_follows_the_gradient_of_the_mixture(nobs, slopes):
    frame = collinear_frame(nobs, slopes, correlation=0.4, seed=4)
    terms = [frame[[name]].to_numpy() for name in frame.columns[1:]]
    assert_allclose(fit(frame).fittedvalues, by_definition(frame["y"].to_numpy(), terms), atol=1e-7)


@pytest.mark.parametrize("slopes", [1, 4])
def test_a_factor_is_one_term(slopes):
    frame = collinear_frame(50, slopes, correlation=0.4)
    formula, frame["g"] = formula_of(frame) + " + C(g)", np.random.default_rng(0).integers(0, 5, 50)
    terms = [frame[[name]].to_numpy() for name in frame.columns[1:-1]]
    expected = by_definition(frame["y"].to_numpy(), [*terms, patsy.dmatrix("0 + C(g)", frame)])
    assert_allclose(fit(frame, formula).fittedvalues, expected, atol=1e-7)


@pytest.mark.parametrize("df", [4, 7.5, 30, 10**6, 10**12])
def test_the_nodes_have_the_moments_of_their_beta_distribution(df):
    variances, masses = variance_nodes(df)
    first = max(0.4 * df, 3)
    share = stats.beta(first / 2 - 1, (df - first) / 2 + 1)
    nodes = variances * (first - 2) * (df - first + 2) / (df - first)
    assert_allclose([masses.sum(), masses @ nodes], [1, share.mean()], rtol=1e-12)
    assert_allclose(masses @ (nodes - share.mean()) ** 2, share.var(), rtol=1e-6)


@pytest.mark.parametrize("df", [4, 6, 40])
@pytest.mark.parametrize(("slopes", "correlation"), [(3, 0.5), (4, 0.99), (8, 0.6)])
def test_simulated_risk_is_nowhere_above_that_of_ols(slopes, correlation, df):
    design = design_of(collinear_frame(slopes + 1 + df, slopes, correlation))
    variable = np.append(0, design.factor[1:, 1])
    for direction in (*canonical(design).basis.T[[0, -1]], variable):
        truths = [truth_along(design, direction, distance) for distance in (0, 3, 5, 9)]
        ratios = [t_ratio(excess_loss(MultipleStein(), design, truth)) for truth in truths]
        assert max(ratios) < 3 and ratios[0] < -30


def test_it_gains_where_one_strong_variable_stops_the_scalar_rule():
    design = design_of(collinear_frame(40, 8, correlation=0.3))
    truth = truth_along(design, np.append(0, design.factor[1:, 3]), 1000)
    multiple, scalar = (excess_loss(x, design, truth).mean() for x in (MultipleStein(), Stein()))
    assert multiple < -5 and scalar > -0.1


def test_a_known_variance_is_the_limit_of_many_degrees_of_freedom():
    design = design_of(collinear_frame(40, 7, correlation=0.5))
    outcome = draws(design, design.truth(design.observed.params, 1.0), 200)
    many, known = (
        MultipleStein().apply(design, replace(outcome, df_resid=df, rss=np.full(200, df))).params
        for df in (1e7, 1e12)
    )
    assert_allclose(many, known, atol=1e-3)
    assert np.abs(known - outcome.params).max() > 0.1


def test_many_draws_equal_each_alone():
    design = design_of(collinear_frame(60, 20, correlation=0.5))
    outcome = draws(design, design.truth(design.observed.params / 3, 1.0), 700)
    together = MultipleStein().apply(design, outcome).params
    for index in (0, 350, 699):
        alone = MultipleStein().apply(design, outcome.one_draw(index))
        assert_allclose(together[index], alone.params, atol=1e-12)


@given(st.integers(0, 10_000), st.sampled_from([0.0, 0.3]), st.booleans())
def test_units_origins_and_order_do_not_matter_even_with_tied_eigenvalues(seed, mix, noisy):
    rng = np.random.default_rng(seed)
    x = linalg.hadamard(16)[:, 1:8] + mix * linalg.hadamard(16)[:, 8:9]
    x = x + noisy * rng.standard_normal(x.shape)
    y = x @ rng.normal(0, 0.5, 7) + rng.standard_normal(16)
    moved = rng.permutation((x + rng.normal(0, 10, 7)) * 10 ** rng.uniform(-6, 6, 7), axis=1)
    first, second = (
        fit(pd.DataFrame(columns).add_prefix("x").assign(y=response)).fittedvalues
        for columns, response in ((x, y), (moved, 3 - 1e20 * y))
    )
    assert_allclose((3 - second) / 1e20, first, atol=1e-9)


def test_a_perfect_fit_is_left_alone():
    result = fit(collinear_frame().assign(y=lambda data: data["x1"] - data["x2"]))
    assert np.array_equal(result.params, result.ols.params)
    assert "Equals OLS: the fit is perfect" in str(result.summary())


@pytest.mark.parametrize(("nobs", "slopes", "got"), [(30, 2, "2 and 27"), (9, 5, "5 and 3")])
def test_too_small_a_design_is_refused(nobs, slopes, got):
    with pytest.raises(smb.NotApplicable, match=f"at least 3 slopes and 4 residual.*got {got}"):
        fit(collinear_frame(nobs, slopes))


@pytest.mark.parametrize("correlation", [0.5, 0.8, -0.5])
def test_serial_correlation_costs_little_on_a_forecasting_design(correlation):
    series = ["realgdp", "realcons", "realinv", "realgovt", "realdpi", "m1", "cpi"]
    growth = sm.datasets.macrodata.load_pandas().data[series].pct_change()
    frame = growth.shift().assign(y=growth["realgdp"]).dropna()
    design, rng = design_of(frame), np.random.default_rng(0)
    shocks = rng.standard_normal((4000, len(frame) + 50))
    errors = signal.lfilter([1], [1, -correlation], shocks)[:, 50:]
    noise = errors @ sm.add_constant(frame[series].to_numpy()) @ design.root
    rss = np.sum(errors**2, axis=1) - np.sum(noise**2, axis=1)
    axes = np.linalg.eigh(np.cov(noise[:, 1:].T))[1].T
    ratios = []
    for direction in [design.observed.scores[1:], *rng.standard_normal((8, 7)), *axes]:
        for length in errors.std() * np.array([2, 4, 6, 10, 20]):
            truth = np.append(0, length * direction / np.linalg.norm(direction))
            params = MultipleStein().apply(design, design.outcome(truth + noise, rss)).params
            ratios.append(np.sum((params @ design.factor.T - truth) ** 2) / np.sum(noise**2))
    assert min(ratios) < 0.8 and max(ratios) < 1.035
