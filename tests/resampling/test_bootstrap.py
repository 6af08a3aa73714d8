"""The bootstrap, the recentred ellipsoid and the sensitivity table."""

from dataclasses import dataclass

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import linalg, stats

import sm_biased as smb
from sm_biased import rules
from tests.support import collinear_frame, draws, formula_of

pytestmark = pytest.mark.filterwarnings("ignore::sm_biased.InferenceWarning")

FRAME = collinear_frame(48, 4)
FORMULA = formula_of(FRAME)
DATA = FRAME.assign(w=np.linspace(0.3, 4, 48), g=np.arange(48) % 8)
SIGMA = linalg.toeplitz(0.6 ** np.arange(48))
HAC = {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}
CLUSTER = {"cov_type": "cluster", "cov_kwds": {"groups": DATA.g}}


def model(data=DATA, **options):
    return smb.BiasedRegression.from_formula(FORMULA, data, **options)


@dataclass(frozen=True, eq=False)
class Spy(rules.Rule):
    """OLS that keeps the rows of each draw."""

    seen: list
    needs_rows = True

    def apply(self, design, outcome):
        self.seen.append(outcome.rows)
        return rules.Estimate(outcome.params)


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC0"}, {"cov_type": "HC3"}, HAC])
def test_the_spread_of_ols_is_its_standard_error(options):
    found = model(weights="w").fit({}, **options).bootstrap(2500)
    expected = smf.wls(FORMULA, DATA, weights=DATA.w).fit(**options)
    assert_allclose(found.std["ols"], expected.bse, rtol=0.04)
    assert (np.abs(found.mean["ols"] - expected.params) < 0.08 * expected.bse).all()


def test_the_wild_cluster_draws_have_exactly_the_clustered_covariance():
    found = model().fit({}, **CLUSTER).bootstrap(4000)
    ols = smf.ols(FORMULA, DATA).fit(**CLUSTER)
    steps = (found.draws["ols"] - ols.params).round(9).drop_duplicates()
    assert len(steps) == 2**8 - 1  # Flipping every sign, like flipping none, leaves OLS as it is.
    assert_allclose(steps.T @ steps / 2**8, ols.cov_params(), rtol=1e-6)


@pytest.mark.parametrize(
    ("method", "errors", "options"),
    [
        ("residual", {"weights": "w"}, {}),
        ("residual", {"sigma": SIGMA}, {}),
        ("wild", {"weights": "w"}, {"cov_type": "HC2"}),
        ("wild", {}, CLUSTER),
        ("wild", {}, HAC | {"calibrate": False}),  # Wild draws keep the fit's reference.
        ("pairs", {"weights": "w"}, {"cov_type": "HC1"}),
        ("pairs", {}, HAC),
    ],
)
def test_each_draw_is_what_a_fit_to_its_rows_gives(method, errors, options):
    tried = {"stein": rules.Stein(), "test": rules.Pretest(alpha=0.2), "ridge": rules.Ridge()}
    tried |= {} if "sigma" in errors else {"loo": rules.Ridge("loo")}
    spy, matrix = Spy([]), np.eye(5)[2:]
    results = model(**errors).fit(tried | {"spy": spy}, restriction=matrix, **options)
    found = results.bootstrap(4, method=method)
    assert len(spy.seen) == 5
    for draw, rows in enumerate(spy.seen[1:]):
        again = smb.BiasedRegression(
            rows.endog, rows.exog, weights=rows.weights, sigma=errors.get("sigma")
        ).fit(tried, restriction=matrix, **options)
        for name, params in again.params_table.items():
            assert_allclose(found.draws[name].loc[draw], params, rtol=1e-7, atol=1e-10)


def test_pairs_keeps_clusters_and_blocks_whole():
    position = {y: row for row, y in enumerate(DATA.y)}
    by_cluster, by_block = Spy([]), Spy([])
    model().fit({"spy": by_cluster}, **CLUSTER).bootstrap(5, method="pairs")
    model().fit({"spy": by_block}, **HAC).bootstrap(5, method="pairs")
    for clustered, blocked in zip(by_cluster.seen[1:], by_block.seen[1:], strict=True):
        times = np.bincount([position[y] for y in clustered.endog], minlength=48).reshape(6, 8)
        assert (times == times[0]).all() and times.sum() == 48 and times.max() > 1
        blocks = np.reshape([position[y] for y in blocked.endog], (12, 4))
        assert (np.diff(blocks) % 48 == 1).all()


def test_a_draw_that_lacks_a_level_leaves_only_its_coefficient_missing():
    data = DATA.assign(rare=np.eye(48)[5])
    results = smb.BiasedRegression.from_formula(FORMULA + " + rare", data).fit()
    missing = results.bootstrap(100, method="pairs").draws["ridge"].isna().mean()
    assert missing.pop("rare") == pytest.approx(np.exp(-1), abs=0.15)
    assert not missing.any()


def test_a_rule_written_for_one_sample_is_not_given_many():
    class Median(rules.Rule):
        def apply(self, design, outcome):
            return rules.Estimate((outcome.params + np.median(outcome.params)) / 2)

    found = model().fit({"mine": Median()}).bootstrap(20).draws
    assert_allclose(found["mine"], found["ols"].add(found["ols"].median(axis=1), axis=0) / 2)


def test_draws_that_a_rule_refuses_equal_ols_and_are_counted():
    results = model().fit({})

    class Picky(rules.Rule):
        def apply(self, design, outcome):
            if np.any(outcome.rss > 1.001 * results.ssr):
                raise smb.NotApplicable("Too noisy.")
            return rules.Estimate(0 * outcome.params)

    with pytest.warns(Warning, match="could not apply in .* of 50 draws.*Too noisy"):
        found = model().fit({"picky": Picky()}).bootstrap(50)
    assert 0 < found.draws_as_ols["picky"] == found.draws["picky"].any(axis=1).sum() < 50


def test_the_bootstrap_is_seeded_warns_and_leaves_a_fixed_coefficient_still():
    results = model().fit_rule(rules.Restricted("x1 = 0.1"))
    with pytest.warns(smb.InferenceWarning, match="no confidence interval"):
        first, again, other = (results.bootstrap(30, seed=seed) for seed in (0, 0, 1))
    assert first.std.equals(again.std) and not first.std.equals(other.std)
    assert first.std.loc["x1", "restricted"] == 0
    assert "30 draws of the residual bootstrap" in repr(first)


@pytest.mark.parametrize(
    ("errors", "options", "arguments", "message"),
    [
        ({}, {}, {"draws": 10**9}, "from 2 to 100,000"),
        ({}, {}, {"method": "pair"}, "Did you mean 'pairs'"),
        ({}, {"cov_type": "HC1"}, {"method": "residual"}, "equal variance"),
        ({"sigma": SIGMA}, {}, {"method": "pairs"}, "independent rows"),
        ({}, {"cov_type": "cluster", "cov_kwds": {"groups": ["g", "w"]}}, {}, "two-way"),
    ],
)
def test_unsuitable_bootstraps_are_refused(errors, options, arguments, message):
    with pytest.raises(ValueError, match=message):
        model(**errors).fit({}, **options).bootstrap(**arguments)


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC1", "use_t": True}])
def test_the_ols_ellipsoid_inverts_the_f_test(options):
    region = model().fit(restriction="x1 = x2, x3 = 1", **options).confidence_ellipsoid(0.3)
    ols = model().fit(**options) if options else smf.ols(FORMULA, DATA).fit()
    rng = np.random.default_rng(0)
    points = rng.multivariate_normal(region.center, region.covariance, 40)
    kept = [ols.f_test((region.matrix.to_numpy(), point)).pvalue > 0.3 for point in points]
    assert [region.contains(point) for point in points] == kept and 0 < sum(kept) < 40


def test_the_stein_ellipsoid_is_that_of_ols_moved_to_the_estimate():
    stein = model().fit().estimates["stein"]
    region, ols = stein.confidence_ellipsoid(), smf.ols(FORMULA, DATA).fit()
    assert_allclose(region.center, stein.params[1:])
    assert_allclose(region.covariance, ols.cov_params().iloc[1:, 1:])
    assert_allclose(region.critical, 4 * stats.f.ppf(0.95, 4, 43))
    assert region.contains(stein.params[::-1]) and not region.contains(100)
    with pytest.raises(ValueError, match="a finite value for each of x1, x2, x3, x4"):
        region.contains([0, 0])


@pytest.mark.parametrize(("nobs", "slopes"), [(7, 3), (30, 3), (20, 8)])
def test_the_recentred_ellipsoid_keeps_its_coverage(nobs, slopes):
    frame = collinear_frame(nobs, slopes)
    results = smb.BiasedRegression.from_formula(formula_of(frame), frame).fit_rule(rules.Stein())
    design, critical = results._fit.design, results.confidence_ellipsoid().critical
    for distance in (0, 1, 2, 3, 4, 6, 10):
        truth = design.truth(distance * design.root[:, 1], 1.0)
        outcome = draws(design, truth, 20_000)
        errors = rules.Stein().apply(design, outcome).params @ design.factor.T - truth.scores
        assert np.mean(np.sum(errors[:, 1:] ** 2, axis=1) <= critical * outcome.scale) > 0.946


@pytest.mark.parametrize(
    ("rule", "options"),
    [(rules.Ridge(), {}), (rules.Stein(strength=2), {}), (rules.Stein(), {"cov_type": "HC1"})],
)
def test_an_ellipsoid_without_known_coverage_is_refused(rule, options):
    with pytest.raises(smb.NotApplicable, match="results.ols.confidence_ellipsoid"):
        model().fit_rule(rule, **options).confidence_ellipsoid()


def test_sensitivity_matches_fits_at_each_level_and_lag():
    restriction = "x1 = 0, x2 = 0, x3 = 0"
    table = model().fit(restriction=restriction, **HAC).sensitivity([1e-9, 0.9])
    assert table.index.unique("maxlags").tolist() == [0, 1, 3, 6]
    assert set(table["decision", "rejected"]["pretest"]) == {True, False}
    for (lags, alpha), rows in table.groupby(level=["maxlags", "alpha"]):
        options = {"cov_type": "HAC", "cov_kwds": {"maxlags": lags}, "use_t": True}
        again = model().fit(restriction=restriction, alpha=alpha, **options)
        test = smf.ols(FORMULA, DATA).fit(**options).f_test(restriction)
        assert_allclose(rows["params"].T, again.params_table)
        assert_allclose(rows["bse"], [each.bse for each in again.estimates.values()])
        assert_allclose(rows["decision", "fvalue"][["ols", "stein", "pretest"]], test.fvalue)
        assert (rows["decision", "rejected"].dropna() == (test.pvalue < alpha)).all()


def test_sensitivity_works_from_statistics_and_spares_a_users_alpha():
    @dataclass(frozen=True, eq=False)
    class Scaled(rules.Rule):
        alpha: float = 0.5

        def apply(self, design, outcome):
            return rules.Estimate(self.alpha * outcome.params)

    results = smb.compare(smb.SufficientStats.from_formula(FORMULA, DATA), {"mine": Scaled()})
    table = results.sensitivity()
    assert table.loc["mine"].index.tolist() == [0.01, 0.05, 0.1, 0.25]
    assert_allclose(table["params"].loc["mine"], table["params"].loc["ols"] / 2)
    with pytest.raises(smb.NeedsRows):
        results.sensitivity(maxlags=2)
    with pytest.raises(ValueError, match="alpha must be"):
        results.sensitivity(5)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
@pytest.mark.parametrize(("other", "focus"), [("x1", "x1"), ("treated:x1", "treated")])
def test_a_draw_without_a_treated_unit_is_counted_and_aborts_nothing(other, focus):
    unit, period = np.divmod(np.arange(80), 8)
    data = collinear_frame(80).assign(unit=unit, treated=1.0 * ((unit < 2) & (period > 3)))
    model = smb.BiasedRegression.from_formula(f"y ~ treated + {other} | unit", data)
    spread = model.fit({"short": rules.Restricted()}, focus=focus).bootstrap(100, method="pairs")
    untreated = spread.draws["ols"]["treated"].isna().sum()
    assert spread.draws_as_ols.to_dict() == {"ols": 0, "short": untreated}
    assert 3 <= untreated <= 21  # Each draw lacks both with probability 0.8 ** 10.
    assert np.isfinite(spread.std).all(axis=None)


def test_very_many_residuals_keep_the_variance_of_ols():
    rng = np.random.default_rng(0)
    exog = np.column_stack([np.ones(270_000), np.arange(270_000) < 1000])
    endog = rng.lognormal(0, 1.2, len(exog))
    spread = smb.BiasedRegression(endog, exog).fit({}).bootstrap(400)
    assert_allclose(spread.std["ols"], sm.OLS(endog, exog).fit().bse, rtol=0.12)
