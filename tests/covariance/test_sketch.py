"""Joint tests hold their size, on short data and on the samples that stand for long ones."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import sm_biased as smb
from benchmarks.calibration import CASES
from benchmarks.designs import CLUSTERED, CROSS_SECTIONS, PANELS, SERIES
from benchmarks.intervals import SerialStudy, jackknife_figures, root


@pytest.mark.parametrize("design", [*CLUSTERED[-8:], *CROSS_SECTIONS[:7]], ids=str)
def test_the_jackknife_covers_on_real_designs(design):
    names = (None, "cluster") if design.groups else ("HC3", "HC1")
    figures = jackknife_figures(design, *names, 2000)
    assert min(figures["Independent"] - 1, figures["Dependent"], figures["Leverage"] + 1) > 92.5
    assert figures["Joint size"] < 6.8


@pytest.mark.parametrize("design", [*SERIES[:3], PANELS[2]], ids=str)
def test_serial_tests_keep_their_size_on_real_designs(design):
    white = np.random.default_rng(0).standard_normal((len(design.data), 1500))
    study = SerialStudy(design, "hac-groupsum" if design.groups else "HAC", white)
    for rho in (0, 0.9):
        errors = root(design.autoregression(rho)) @ white
        single, joint, *_ = study.pvalues(errors, study.weights(errors))
        assert (
            0.02 < (single < 0.05).mean(axis=0).max() < 0.07 and 0.01 < (joint < 0.05).mean() < 0.09
        )


def long_design(rows):
    """Four dummies of five rows each are influential, however many the other rows."""
    exog = np.random.default_rng(0).standard_normal((rows, 7))
    exog[:, 0], exog[:, 3:] = 1, np.arange(rows)[:, None] // 5 == 100 * np.arange(4)
    return exog


@pytest.mark.parametrize(
    ("cov_type", "keywords"),
    [
        ("HC1", {}),
        ("cluster", {"groups": np.arange(8000) % 2500}),
        ("CR3", {"groups": np.arange(8000) % 2500}),
        ("cluster", {"groups": np.arange(8000) % 12}),
    ],
)
def test_size_on_long_data_with_a_few_influential_rows(cov_type, keywords):
    exog, rng, seen = long_design(8000), np.random.default_rng(1), []

    class Noting(smb.rules.Pretest):
        def inference(self, design, outcome, estimate):
            seen.extend(np.ravel(estimate.tuning["fvalue"]))
            return super().inference(design, outcome, estimate)

    options = {"restriction": np.eye(7)[2:], "cov_type": cov_type, "cov_kwds": keywords}
    smb.monte_carlo(exog, np.zeros(7), {"noting": Noting()}, draws=500, **options)
    test = smb.BiasedRegression(rng.standard_normal(8000), exog).fit(**options).hypothesis
    assert 0.025 < np.mean(np.array(seen) > test.reference.critical(0.05)) < 0.075
    assert np.mean(np.array(seen) > stats.f.isf(0.05, 5, 7993)) > 0.1


@pytest.mark.parametrize("cov_type", ["HAC", "hac-groupsum"])
def test_serial_size_on_long_data_with_a_few_influential_rows(cov_type):
    exog, rng = long_design(8000), np.random.default_rng(1)
    keywords = {"maxlags": 2}
    if cov_type != "HAC":
        keywords |= {"time": np.arange(8000) % 800, "groups": np.arange(8000) // 800}
    options = {"restriction": np.eye(7)[2:], "cov_type": cov_type, "cov_kwds": keywords}
    models = [smb.BiasedRegression(rng.standard_normal(8000), exog) for _ in range(400)]
    critical = models[0].fit({}, **options).hypothesis.reference.critical(0.05)
    seen = [model.fit({}, calibrate=False, **options).hypothesis.fvalue for model in models]
    assert 0.02 < np.mean(np.array(seen) > critical) < 0.08


def test_long_balanced_data_need_no_simulation():
    rng = np.random.default_rng(0)
    result = smb.BiasedRegression(rng.normal(size=50_000), rng.normal(size=(50_000, 3))).fit(
        cov_type="HC1"
    )
    assert result.f_pvalue == pytest.approx(stats.f.sf(result.fvalue, 3, 49_997))


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from(["HC1", "cluster", "CR2"]))
def test_the_reference_ignores_the_response_units_and_row_order(seed, cov_type):
    rng = np.random.default_rng(seed)
    exog, groups = np.column_stack([np.ones(80), rng.normal(size=(80, 4))]), np.arange(80) % 13
    order, units = rng.permutation(80), np.append(1, rng.uniform(0.01, 100, 4))
    tests = [
        smb.BiasedRegression(rng.normal(size=80), x, groups=g).fit(cov_type=cov_type).hypothesis
        for x, g in [(exog, groups), ((exog * units + 3 * (units != 1))[order], groups[order])]
    ]
    assert tests[0].reference.critical(0.05) == pytest.approx(tests[1].reference.critical(0.05))


def test_every_joint_test_takes_the_reference_also_without_rows():
    case = CASES[7]
    result = case.fit(
        case.params(5), case.errors("independent", np.random.default_rng(0)), **case.robust
    )
    test, other = result.hypothesis, np.eye(7)[1:4]
    assert test.pvalue > 2 * stats.f.sf(test.fvalue, 5, 8)
    for found in (result.f_test(case.restriction), result.wald_test(case.restriction, use_f=False)):
        assert found.pvalue == pytest.approx(test.pvalue)
    critical = result.estimates["pretest"].tuning["critical"]
    assert result.confidence_ellipsoid().critical == pytest.approx(5 * critical)
    assert test.reference.pvalue(critical) == pytest.approx(0.05)
    assert test.mse_tests["pvalue"]["strong"] > test.pvalue
    summary, before = str(result.summary()), result.f_test(other).pvalue
    assert "calibrated for this design" in summary
    result.remove_data()
    loaded = pickle.loads(pickle.dumps(result))
    assert str(loaded.summary()) == summary
    assert loaded.f_test(np.eye(7)[[1, 2, 3]]).pvalue == pytest.approx(before, abs=0.02)


def test_stein_lies_between_ols_and_restricted_where_there_is_no_test():
    rng = np.random.default_rng(2)
    exog = np.column_stack([np.ones(600), rng.normal(size=(600, 30))])
    endog = rng.normal(size=600) + exog.sum(axis=1) / 30
    model = smb.BiasedRegression(endog, exog, groups=np.arange(600) % 20)
    result = model.fit(restriction=np.eye(31)[3:])
    weight, table = result.estimates["stein"].tuning["weight"], result.params_table
    assert 0 < weight < 0.8 and "No test" in str(result.summary())
    assert np.allclose(table["stein"], weight * table["ols"] + (1 - weight) * table["restricted"])


@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "HC3"},
        {"cov_type": "HAC"},
        {"cov_kwds": {"groups": np.arange(300) % 30}},
        {"cov_kwds": {"groups": np.arange(300) % 10}},
    ],
)
def test_simulated_degrees_of_freedom_are_near_the_exact_ones(options, monkeypatch):
    rng = np.random.default_rng(0)
    exog = rng.standard_normal((300, 7)) ** np.array([0, 1, 1, 1, 2, 3, 5])
    model = smb.BiasedRegression(rng.standard_normal(300), exog)
    exact = model.fit(**options).ols.tidy()
    monkeypatch.setattr("sm_biased.covariance.sketch_moments.SketchMoments.multiplications", np.inf)
    simulated = model.fit(**options).ols.tidy()
    assert not np.allclose(simulated["df"], exact["df"])
    assert np.allclose(simulated["critical"], exact["critical"], rtol=0.04)
