import tracemalloc

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased import monte_carlo, rules
from tests.risk_support import RESTRICTION, OneSamplePretest, RowPretest, model, textbook_rules
from tests.support import collinear_frame

TRUTH = np.array([1, 0.2, 0.1, 0.15, 0, -0.3])


@pytest.fixture
def exog():
    return sm.add_constant(collinear_frame(30, correlation=0.8).drop(columns="y"))


def assert_within_noise(table, measure, expected):
    gaps = np.abs(table[measure] - expected)
    assert np.all(gaps <= 4 * table[f"{measure}_std_err"] + 1e-12)


@pytest.mark.parametrize("errors", ["normal", lambda rng, x: rng.standard_normal(len(x))])
def test_normal_errors_give_the_exact_moments(exog, errors):
    estimators = {name: rule for name, rule in textbook_rules().items() if name != "ridge"}
    exact = model().fit(estimators, restriction=RESTRICTION).accuracy(TRUTH, 2.0)
    found = monte_carlo(exog, TRUTH, estimators, errors=errors, scale=2, restriction=RESTRICTION)
    assert np.all(np.abs(found.risk["risk"] - exact.risk()["risk"]) <= 4 * found.risk["std_err"])
    for name in exact.method:
        assert_within_noise(found.coefficients.loc[name], "bias", exact.bias[name].values)
        assert_within_noise(found.coefficients.loc[name], "mse", np.diag(exact.mse[name]))
    assert_within_noise(found.coefficients.loc["ols"], "coverage", 0.95)
    assert (found.coverage["pretest"] >= found.coverage["ols"]).all()


def test_every_figure_equals_that_of_refitting_the_same_samples(exog):
    samples = []

    def errors(rng, regressors):
        samples.append(rng.standard_t(4, 30) * regressors[:, 1])
        return samples[-1]

    estimators = {"stein": rules.Stein(), "loo": rules.Ridge("loo")}
    found = monte_carlo(exog, TRUTH, estimators, errors=errors, cov_type="HC1", draws=100)
    fits = [
        smb.BiasedRegression(exog @ TRUTH + e, exog).fit(estimators, cov_type="HC1")
        for e in samples[-100:]
    ]
    losses = {}
    for name in ["ols", *estimators]:
        gaps = np.array([fit.estimates[name].params for fit in fits]) - TRUTH
        lower, upper = np.transpose([fit.estimates[name].conf_int() for fit in fits], (2, 0, 1))
        table, losses[name] = found.coefficients.loc[name], np.sum((gaps @ exog.values.T) ** 2, 1)
        assert_allclose(table["bias"], gaps.mean(axis=0), atol=1e-5)
        assert_allclose(table["bias_std_err"], gaps.std(axis=0, ddof=1) / 10, rtol=1e-5)
        assert_allclose(table["coverage"], np.mean((lower <= TRUTH) & (upper >= TRUTH), axis=0))
        assert_allclose(table["length"], np.mean(upper - lower, axis=0), rtol=1e-5)
        ratio = losses[name].mean() / losses["ols"].mean()
        spread = np.std(losses[name] - ratio * losses["ols"], ddof=1) / 10 / losses["ols"].mean()
        assert_allclose(found.risk.loc[name, ["risk", "std_err"]], [ratio, spread], rtol=1e-5)


@pytest.mark.parametrize("errors", ["t", "heteroskedastic"])
def test_named_errors_have_the_stated_variances(exog, errors):
    inverse = np.linalg.pinv(exog)
    variances = np.diag(exog.values @ inverse) * 30 / 6 if errors == "heteroskedastic" else 1
    found = monte_carlo(exog, TRUTH, {}, errors=errors, scale=3, draws=40_000)
    assert_within_noise(found.coefficients.loc["ols"], "mse", 3 * np.sum(inverse**2 * variances, 1))


def test_random_regressors_give_baranchiks_exact_risk():
    def exog(rng):
        return np.column_stack([np.ones(20), rng.standard_normal((20, 5))])

    rule, loss = rules.Baranchik(), np.diag([0, 1, 1, 1, 1, 1])
    row = monte_carlo(exog, [1, 0.5, 0, 0, 0, 0], {"b": rule}, loss=loss, draws=1500).risk.loc["b"]
    assert abs(row["risk"] - rule.random_regressor_risk(20, 5, 0.2)) < 4 * row["std_err"] < 0.04


def test_users_rules_see_the_same_draws(exog):
    estimators = {
        "one": OneSamplePretest(),
        "rows": RowPretest(),
        "ours": rules.Pretest(critical=2),
    }
    risk = monte_carlo(exog, TRUTH / 2, estimators, draws=300).risk["risk"]
    assert risk["ours"] != 1
    assert_allclose(risk[["one", "rows"]], risk["ours"])


def test_true_restriction_covers_what_it_fixes(exog):
    found = monte_carlo(exog, TRUTH, restriction="x1 + x2 = 0.3, x1 - x2 = 0.1", draws=100)
    assert (found.coverage["restricted"][["x1", "x2"]] == 1).all()
    assert "stein equals OLS. A Stein rule needs at least 3" in str(found)


def test_seed_decides_the_draws(exog):
    first, again, other = (monte_carlo(exog, TRUTH, draws=100, seed=s).bias for s in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_memory_does_not_grow_with_the_draws(exog):
    peaks = []
    for draws in (30_000, 300_000):
        tracemalloc.start()
        monte_carlo(exog, TRUTH, {}, draws=draws)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_progress_shows_only_after_a_wait(exog, capsys, monkeypatch):
    pytest.importorskip("tqdm")
    for patience, shown in [(1000, False), (0, True)]:
        monkeypatch.setattr("sm_biased.utility.progress.PATIENCE_SECONDS", patience)
        monte_carlo(exog, TRUTH, draws=100)
        assert ("Monte Carlo" in capsys.readouterr().err) == shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 10**8}, "from 100 to 10,000,000"),
        ({"errors": "cauchy"}, "errors must be one of"),
        ({"errors": "t", "df": 2}, "df must be"),
        ({"df": 5}, "df is for errors='t'"),
        ({"errors": lambda rng, x: rng.normal()}, r"finite numbers of shape \(30,\)"),
        ({"errors": lambda rng, x: x.fill(0)}, "read-only"),
        ({"errors": lambda rng, x: np.zeros(30)}, "The fit is perfect"),
    ],
)
def test_bad_arguments_are_explained(exog, options, message):
    with pytest.raises(ValueError, match=message):
        monte_carlo(exog, TRUTH, **options)
