"""The worked analyses reproduce figures that were found with statsmodels, scikit-learn and R."""

import runpy

import pytest
from pytest import approx

from .support import ROOT


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]()


def test_consumption(run):
    classical, robust = run("consumption")
    assert classical.nobs == 199
    assert classical.collinearity.condition_indexes[-1] == approx(4767, abs=0.5)
    assert classical.durbin_watson == approx(0.22, abs=0.005)
    assert [fit.hypothesis.fvalue for fit in (classical, robust)] == approx([42.2, 8.6], abs=0.05)
    assert classical.estimates["stein"].tuning["weight"] == approx(0.986, abs=5e-4)
    # Five restrictions, but under HAC too few effective dimensions to shrink safely.
    assert 1.3 <= round(robust.estimates["stein"].tuning["dimension"], 1) <= 1.4
    assert robust.estimates["stein"].tuning["weight"] == 1
    long_run = robust.linear_combination(" + ".join(f"income{lag}" for lag in range(5)))
    assert long_run["estimate"][["ols", "restricted"]].tolist() == approx([1.022, 1], abs=5e-4)


def test_grunfeld(run):
    pooled, clustered = run("grunfeld")
    assert pooled.hypothesis.fvalue == approx(49.2, abs=0.05)
    assert pooled.estimates["stein"].tuning["weight"] == approx(0.984, abs=5e-4)
    slopes = pooled.params_table.loc["capital", ["ols", "restricted"]]
    assert slopes.tolist() == approx([0.310, 0.228], abs=5e-4)
    assert clustered.pvalues["capital"] == approx(2e-4, abs=5e-5)


def test_longley_ridge(run, tmp_path):
    result = run("longley_ridge")
    chosen = [result.estimates[name].k_to("MASS") for name in ("hkb", "gcv", "loo")]
    assert chosen == approx([0.0064, 0.0032, 0.0028], abs=5e-5)
    assert result.params_table.loc["GNPDEFL", "0.01"] == approx(73.0, abs=0.05)
    assert "GNPDEFL &" in (tmp_path / "longley_ridge.tex").read_text()
    assert (tmp_path / "longley_trace.png").stat().st_size > 10_000
