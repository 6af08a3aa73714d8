"""Files that were written in each format open whole, and agree with fits made today."""

import json
import pickle

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased.storage.archive import FORMAT_VERSION
from tests.saved import write_labels, write_robust
from tests.saved.write import (
    FORMULA,
    FRAME,
    PANEL,
    PANEL_FORMULA,
    later_samples,
    latest_samples,
    samples,
)
from tests.support import ROOT

TODAY = samples()
WLS = smf.wls(PANEL_FORMULA, PANEL, weights=np.asarray(PANEL["value"]))


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def load(request):
    return lambda name: smb.load(ROOT / "tests" / "saved" / f"{name}-{request.param}.smb")


def figures(result):
    return result.tidy().select_dtypes(float)


def test_a_comparison(load):
    saved, today = load("comparison"), TODAY["comparison"]
    keywords = {"groups": PANEL["year"].astype(int)}
    expected = WLS.fit(cov_type="cluster", cov_kwds=keywords, use_t=True)
    assert_allclose(saved.bse, expected.bse, rtol=1e-7)
    is_textbook = "as saved" in saved._fit.reference_note
    assert_allclose(saved.conf_int(), (expected if is_textbook else today).conf_int(), rtol=1e-6)
    assert_allclose(saved.predict(PANEL[::7]), expected.fittedvalues[::7], rtol=1e-8)
    assert_allclose(saved.hypothesis.fvalue, today.hypothesis.fvalue, rtol=1e-7)
    assert_allclose(saved.params_table, today.params_table, rtol=1e-7, atol=1e-12)
    assert_allclose(saved.cross_validate()["mse"], today.cross_validate()["mse"], rtol=1e-6)
    assert saved.resid.index.equals(PANEL.index)
    assert "10 clusters" in str(saved.summary())


def test_every_rule_can_be_run_again(load):
    saved = load("rules")
    rules = {name: result.rule for name, result in saved.estimates.items()}
    again = smb.BiasedRegression.from_formula(FORMULA, FRAME).fit(rules)
    assert len(rules) >= 33
    assert_allclose(figures(saved), figures(again), rtol=1e-5, atol=1e-9)


def test_results_without_rows(load):
    saved = load("ridge")
    assert_allclose(figures(saved), figures(TODAY["ridge"]), rtol=1e-5)
    assert "leave-one-out" in str(saved.summary())


def test_statistics_and_a_model(load):
    expected = WLS.fit().params
    assert_allclose(smb.compare(load("statistics").update(PANEL)).params, expected, rtol=1e-8)
    assert_allclose(load("model").fit().params, expected, rtol=1e-8)


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_what_format_1_could_not_hold(version):
    for name, today in later_samples().items():
        saved = smb.load(ROOT / "tests" / "saved" / f"{name}-{version}.smb")
        assert_allclose([saved.params, saved.bse], [today.params, today.bse], rtol=1e-4)
        if version == FORMAT_VERSION:  # Robust intervals of earlier formats are pinned below.
            assert_allclose(figures(saved), figures(today), rtol=1e-4, atol=1e-9)
        assert "Stein" in str(saved.summary())
        if name != "shrunk":
            assert_allclose(saved.predict(PANEL), today.predict(PANEL))
            assert_allclose(*(fit.group_effects("firm").table for fit in (saved, today)), rtol=1e-4)


@pytest.mark.parametrize("name", write_labels.UNITS)
def test_zones_that_format_2_spelt_badly(name):
    saved = smb.load(ROOT / "tests" / "saved" / f"labels-{name}-2.smb").fit({})
    data = write_labels.DATA.assign(unit=write_labels.UNITS[name], code=write_labels.ROW % 6)
    assert_allclose(saved.predict(data), smf.ols("y ~ x * C(code)", data).fit().fittedvalues)
    assert list(saved.resid.index) == list(data.unit)


def test_dates_that_format_2_kept_as_text_still_order_the_rows():
    hac = {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}
    saved = smb.load(ROOT / "tests" / "saved" / "labels-dates-2.smb").fit({}, **hac)
    assert_allclose(saved.bse, smf.ols("y ~ x", write_labels.DATA).fit(**hac).bse)


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
@pytest.mark.parametrize("suffix", ["", "-rowless"])
@pytest.mark.parametrize("name", write_robust.COVARIANCES)
def test_robust_fits_keep_the_intervals_that_they_were_saved_with(name, suffix, version):
    folder = ROOT / "tests" / "saved" / "robust"
    printed = json.loads((folder / f"printed-{version}.json").read_text())[name]
    saved = smb.load(folder / f"{name}{suffix}-{version}.smb")
    for result in (saved, pickle.loads(pickle.dumps(saved))):
        assert_allclose(result.tidy()[write_robust.COLUMNS], printed, rtol=1e-7, atol=1e-12)
        assert result.f_test("capital").pvalue == pytest.approx(result.pvalues["capital"])
        assert "Stein" in str(result.summary())


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_what_format_2_could_not_hold(version):
    for name, today in latest_samples().items():
        saved = smb.load(ROOT / "tests" / "saved" / f"{name}-{version}.smb")
        if name == "effects":
            assert_allclose(saved.table, today.table, rtol=1e-4)
        else:
            assert_allclose(figures(saved), figures(today), rtol=1e-4)
        assert str(saved.summary())
