import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.tools.sm_exceptions import ModelWarning

import sm_biased as smb
from sm_biased import rules
from sm_biased.analysis.risk_tables import summary_risk
from tests.risk_support import (
    MATRIX,
    RESTRICTION,
    VALUE,
    OneSamplePretest,
    Opaque,
    RowPretest,
    assert_is_mean_of,
    model,
    orthonormal_stats,
    raw_errors,
    textbook_rules,
)
from tests.support import LONGLEY, reference_risks

POINTS = [0, 2, 9]


def true_params(results, noncentrality):
    """On the line from the restricted estimate through OLS, by the textbook's matrices."""
    exog, ols = results.model.exog, results.params.to_numpy()
    inverse, miss = np.linalg.inv(exog.T @ exog), MATRIX @ ols - VALUE
    step = inverse @ MATRIX.T @ np.linalg.solve(MATRIX @ inverse @ MATRIX.T, miss)
    wald = miss @ np.linalg.solve(MATRIX @ np.asarray(results.cov_params()) @ MATRIX.T, miss)
    return ols + (np.sqrt(2 * noncentrality / wald) - 1) * step


def assert_curves_agree(curve, simulated, exact):
    noise = np.array(curve.attrs["std_err"][simulated])
    assert curve.attrs["method"][simulated] == "simulated"
    assert np.all(np.abs(curve[simulated] - curve[exact]) <= 4 * noise + 1e-9)


@pytest.mark.parametrize("noncentrality", POINTS)
def test_curves_match_sampling_from_raw_rows(noncentrality):
    results = model().fit(textbook_rules(), restriction=RESTRICTION)
    exog = results.model.exog
    errors = raw_errors(exog, true_params(results, noncentrality), results.scale)
    for loss, matrix in {"prediction": exog.T @ exog, "coefficients": np.eye(6)}.items():
        curve = results.risk_curve(noncentrality, loss)
        benchmark = np.trace(matrix @ results.cov_params())
        for name, error in errors.items():
            losses = np.sum(error @ matrix * error, axis=1) / benchmark
            assert_is_mean_of(curve[name].item(), losses, curve.attrs["std_err"][name][0])


def test_curve_says_how_each_column_was_found():
    results = model().fit()
    curve, detail = results.risk_curve(), results.risk_curve(detail=True)
    assert list(curve) == ["ols", "stein", "multiple_stein", "pretest", "ridge"]
    assert [how == "exact" for how in curve.attrs["method"].values()] == [1, 1, 0, 1, 0]
    assert (curve["ols"] == 1).all()
    assert curve.index[0] == 0
    assert curve.index[-1] > results.hypothesis.noncentrality_interval()[1]
    assert len(pd.concat([curve, curve])) == 2 * len(curve)
    ridge = detail[detail["estimator"] == "ridge"]
    assert ridge["std_err"].tolist() == curve.attrs["std_err"]["ridge"]
    assert ridge["risk"].tolist() == curve["ridge"].tolist()


def test_curves_reproduce_the_reference_risks():
    makers = {
        "restricted": lambda _: rules.Restricted(),
        "pretest": lambda critical: rules.Pretest(critical=critical),
        "pretest_alpha": lambda alpha: rules.Pretest(alpha=alpha),
        "stein": lambda strength: rules.Stein(positive_part=False, strength=strength),
        "stein_positive": lambda strength: rules.Stein(strength=strength),
        "smr": lambda critical: rules.SteinPretest(critical=critical),
    }
    table = reference_risks()
    rows = table[table["estimator"].isin(makers)].to_numpy()
    assert len(rows) > 20
    for name, restricted, count, df, noncentrality, parameter, expected in rows:
        data, restriction = orthonormal_stats(restricted, count, df)
        results = smb.compare(data, {name: makers[name](parameter)}, restriction=restriction)
        assert results.risk_curve(noncentrality)[name].item() == pytest.approx(expected, abs=1e-9)


def test_risk_is_right_with_a_million_degrees_of_freedom():
    data, restriction = orthonormal_stats(6, 7, 10**6)
    curve = smb.compare(data, restriction=restriction).risk_curve([0, 4, 250, 1e5, 1e7])
    # From the series in 30 digits, and at the far end from E[1 / chi2] = 1 / (2 lambda + J - 4).
    stein = [0.33619434444741, 0.77216549879232, 0.99544686624912, 0.99998857156571]
    assert_allclose(
        curve["stein"], [*stein, 1 - 16 / 7 / (2e7 + 2) / (1 + 2e-6)], atol=1e-12, rtol=0
    )
    assert_allclose(curve["pretest"], [0.25145315749672, 1.2211485376011, 1, 1, 1], rtol=1e-10)
    assert_allclose(curve["restricted"], (1 + 2 * curve.index) / 7)
    assert curve["ridge"].iloc[-1] == pytest.approx(1, abs=1e-4)


def test_standard_errors_describe_the_spread_over_seeds():
    results = model().fit({"own": Opaque(rules.Pretest()), "exact": rules.Pretest()})
    curves = [results.risk_curve(4, draws=500, seed=seed) for seed in range(150)]
    ratios = [(c["own"] - c["exact"]).item() / c.attrs["std_err"]["own"][0] for c in curves]
    assert abs(np.mean(ratios)) < 0.3
    assert 0.85 < np.std(ratios) < 1.2


@pytest.mark.parametrize("critical", [2, 100])
def test_an_interpolated_curve_follows_the_formula_however_sharp_its_hump(critical):
    rule = rules.Pretest(critical=critical)
    data, restriction = orthonormal_stats(1, 2, 500)
    results = smb.compare(data, {"own": Opaque(rule), "exact": rule}, restriction=restriction)
    curve = results.risk_curve(np.linspace(0, 14, 200) ** 2 / 2)
    assert_allclose(curve["own"], curve["exact"], rtol=0.01, atol=critical / 300)


def test_rule_written_for_one_sample_is_given_one_at_a_time():
    results = model().fit({"own": OneSamplePretest(), "exact": rules.Pretest(critical=2)})
    assert_curves_agree(results.risk_curve(POINTS, draws=1000), "own", "exact")


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": np.linspace(1, 5, 30)}, {"sigma": np.eye(30) + np.eye(30)[::-1] / 3}],
    ids=["plain", "weights", "sigma"],
)
def test_rule_that_reads_rows_gets_the_rows_of_each_common_draw(options):
    estimators = {"rows": RowPretest(), "scores": Opaque(rules.Pretest(critical=2))}
    curve = model(**options).fit(estimators).risk_curve(POINTS, draws=100)
    assert_allclose(curve["rows"], curve["scores"], rtol=1e-9)


def test_rule_that_cannot_run_again_leaves_the_others():
    results = model().fit({"own": OneSamplePretest(), "stein": rules.Stein()})
    file = io.BytesIO()
    results.save(file)
    loaded = smb.load(io.BytesIO(file.getvalue()))
    with pytest.warns(ModelWarning, match="No risk for 'own'.*not saved"):
        table = loaded.risk()
    assert table.loc["own", "method"] == "unavailable"
    assert table.loc["stein", "risk"] == pytest.approx(results.risk().loc["stein", "risk"])
    assert list(summary_risk(loaded._fit, loaded._members, 0.05)) == ["stein"]


def test_without_a_departure_each_restriction_misses_by_equal_standard_errors():
    fitted = model().fit()
    truth = fitted.params.to_numpy()
    results = model().fit(restriction=(MATRIX, MATRIX @ truth))
    cov = np.asarray(fitted.cov_params())
    miss = np.sqrt(np.diag(MATRIX @ cov @ MATRIX.T))
    solved = np.linalg.solve(MATRIX @ cov @ MATRIX.T, miss)
    truth = truth + cov @ MATRIX.T @ solved * np.sqrt(2 * 3 / (miss @ solved))
    expected = results.accuracy(truth).risk("coefficients")["risk"]["restricted"]
    assert results.risk_curve(3, "coefficients")["restricted"].item() == pytest.approx(expected)


def test_band_of_a_scalar_rule_spans_the_extreme_eigenvalues():
    results = model().fit(textbook_rules(), restriction=RESTRICTION)
    band, curve = (
        f(POINTS, "coefficients", draws=500) for f in (results.risk_band, results.risk_curve)
    )
    cov = np.asarray(results.cov_params())
    saved = cov @ MATRIX.T @ np.linalg.solve(MATRIX @ cov @ MATRIX.T, MATRIX @ cov)
    weights = np.linalg.eigvalsh(saved)[-3:] / np.trace(cov)
    for side, weight in {"best": weights[0], "worst": weights[-1]}.items():
        assert_allclose(band[side, "restricted"], 1 - weights.sum() + 2 * curve.index * weight)
    assert ((band["best"] <= curve + 1e-12) & (curve <= band["worst"] + 1e-12)).all(axis=None)
    assert band.attrs["method"]["pretest"] == "exact"
    assert band.attrs["method"]["ridge"] == "searched, simulated"


@pytest.mark.parametrize(("restricted", "published"), [(1, 2.68), (4, 1.66)])
def test_worst_pretest_risk_is_the_published_one(restricted, published):
    data, restriction = orthonormal_stats(restricted, restricted, 20)
    row = smb.compare(data, {"p": rules.Pretest()}, restriction=restriction).risk().loc["p"]
    assert (round(row["worst"], 2), row["worst_is"]) == (published, "exact")


def test_table_agrees_with_a_dense_curve():
    results = model().fit(textbook_rules(), restriction=RESTRICTION)
    table, test = results.risk(), results.hypothesis
    dense = results.risk_curve(np.linspace(*test.noncentrality_interval(), 400), draws=1000)
    assert_allclose(table["risk"], results.risk_curve(test.noncentrality).iloc[0])
    assert_allclose(table["lower"][:-1], dense.min()[:-1], atol=1e-5)
    assert_allclose(table["upper"][:-2], dense.max()[:-2], atol=1e-5)
    assert (table["upper"][-2:] > dense.max()[-2:]).all()  # Ridge's also varies with direction.
    assert list(table["worst_is"]) == ["exact", "unbounded", "exact", "exact", "unbounded", "found"]
    assert list(np.isinf(table["worst"])) == list(table["worst_is"] == "unbounded")
    assert list(table["unbiased"].isna()) == [False, False, True, False, False, True]
    # Mallows' form for restricted least squares, with n - 2 for n.
    assert table.loc["restricted", "unbiased"] == pytest.approx(3 * test.fvalue * 22 / 24 / 6)


def test_search_finds_the_worst_case_that_a_formula_gives(longley):
    estimators = {"own": Opaque(rules.Pretest()), "exact": rules.Pretest()}
    table = smb.BiasedRegression.from_formula(LONGLEY, longley).fit(estimators).risk("standardized")
    assert table.loc["own", "worst"] == pytest.approx(table.loc["exact", "worst"], rel=0.04)
    assert table.loc["own", "worst_is"] == "found"


def test_guarantee_bounds_the_worst_case_only_under_its_own_loss(longley):
    results = smb.BiasedRegression.from_formula(LONGLEY, longley).fit({"stein": rules.Stein()})
    assert results.risk().loc["stein", "worst"] == 1
    assert results.risk("standardized").loc["stein", "worst"] > 1.5


def test_robust_risk_is_near_that_of_simulated_rows():
    rng = np.random.default_rng(0)
    exog = np.column_stack([np.ones(3000), rng.standard_normal((3000, 5))])
    deviations, truth = np.exp(exog[:, 1] / 2), np.array([1, 1, 0.04, 0.04, 0.04, 0.04])
    options = {"restriction": np.eye(6)[2:], "cov_type": "HC1"}
    errors = deviations * rng.standard_normal(3000)
    errors -= exog @ np.linalg.lstsq(exog, errors)[0]  # So that OLS points at the truth.
    results = smb.BiasedRegression(exog @ truth + errors, exog).fit(**options)
    expected = smb.monte_carlo(
        exog, truth, errors=lambda rng, _: deviations * rng.normal(size=3000), draws=2000, **options
    )
    curve = results.risk_curve(3000 * 4 * 0.04**2 / (2 * np.mean(deviations**2)))
    assert_allclose(curve.iloc[0], expected.risk["risk"], rtol=0.06)
    assert results.risk(draws=200)["unbiased"].isna().all()


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_summary_figures_are_good_to_two_decimals(cov_type):
    results = model().fit(restriction=RESTRICTION, cov_type=cov_type)
    test = results.hypothesis
    figures = summary_risk(results._fit, results._members, 0.05)
    points = [test.noncentrality, *np.linspace(*test.noncentrality_interval(), 12)]
    curve = results.risk_curve(points, draws=50_000)
    assert list(figures) == ["stein", "pretest", "ridge", "restricted"]
    for name, (risk, _) in figures.items():
        assert risk.estimate == pytest.approx(curve[name].iloc[0], abs=0.01)
        assert risk.cautious > curve[name].max() - 0.015
        assert risk.method == curve.attrs["method"][name]
        if risk.method == "exact":
            assert risk.cautious == pytest.approx(curve[name].max(), abs=0.01)


def test_the_summary_has_a_figure_for_costly_rules():
    results = model().fit({"rows": RowPretest(), "slow": OneSamplePretest()})
    figures, expected = summary_risk(results._fit, results._members, 0.05), results.risk(draws=2000)
    for name in ("rows", "slow"):
        assert figures[name][0].estimate == pytest.approx(expected.loc[name, "risk"], abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noncentrality": [-1]}, "numbers from 0"),
        ({"noncentrality": np.nan}, "numbers from 0"),
        ({"noncentrality": "prediction"}, "Name a loss as loss="),
        ({"draws": 10**9}, "from 100 to 10,000,000"),
        ({"loss": np.zeros((6, 6))}, "OLS has no risk"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        model().fit().risk_curve(**options)


def test_a_formula_is_not_called_exact_for_an_estimate_that_is_normal_only_in_large_samples():
    data = sm.datasets.spector.load_pandas()
    results = smb.shrink(sm.Logit(data.endog, sm.add_constant(data.exog)).fit(disp=0))
    table = results.risk()
    assert table.loc["pretest", ["method", "worst_is"]].tolist() == ["asymptotic"] * 2
    assert results.risk_curve(1).attrs["method"]["stein"] == "asymptotic"
    assert results.risk_band(1).attrs["method"]["stein"] == "asymptotic"


def test_model_without_slopes_has_no_curve():
    with pytest.raises(smb.NotApplicable, match="no slopes"):
        smb.BiasedRegression.from_formula("volume ~ 1", sm.datasets.nile.load().data).fit().risk()
