"""Driscoll and Kraay's tests when a persistent shock hits all the units."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import signal

import sm_biased as smb
from sm_biased.covariance import second_pass
from sm_biased.covariance.common_shock import ShockedErrors
from sm_biased.covariance.working_errors import STRIDE

PERIODS, FORMULA = 15, "y ~ x | unit"
OPTIONS = {"cov_type": "hac-groupsum", "cov_kwds": {"time": "year"}}


def series(rng, rho, count=1):
    values = signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=(count, 99)))
    return values[:, -PERIODS:]


def panel(seed, units, shock, own_rho=0.0):
    rng = np.random.default_rng(seed)
    x = series(rng, 0.9, units) + series(rng, 0.9)
    y = series(rng, own_rho, units) + shock * series(rng, 0.8)
    unit, year = np.divmod(np.arange(x.size), PERIODS)
    return pd.DataFrame({"unit": unit, "year": year, "x": x.ravel(), "y": y.ravel()})


def fit(data, formula=FORMULA, **options):
    return smb.BiasedRegression.from_formula(formula, data).fit({}, **OPTIONS, **options)


def has_shock(result):
    return "common shock" in " ".join(result.summary(full=True).as_text().split())


def test_the_three_views_of_the_covariance_agree_with_its_definition():
    rng, (unit, time) = np.random.default_rng(0), np.divmod(np.delete(np.arange(12), 5), 4)
    loadings, lags = rng.normal(size=3)[unit], np.abs(time[:, None] - time)
    expected = 0.5**lags * (unit[:, None] == unit)
    expected += np.outer(loadings, loadings) * (0.7 * 0.9**lags + 0.3 * (lags == 0))
    errors = ShockedErrors(unit * STRIDE + time, 0.5, loadings=loadings, shock=(0.9, 0.7))
    assert_allclose(errors.covariance_times(np.eye(11)), expected)
    assert_allclose(errors.between(np.arange(11), np.arange(11), 3), expected)
    assert_allclose(np.cov(errors.draw(rng, 100_000).T), expected, atol=0.03)


def test_critical_values_reach_the_true_quantile_under_a_weak_shock():
    """It is 8% of the errors' variance, so the units' own series look all but independent."""
    design = panel(0, 100, 0.3)
    samples = [design.assign(y=panel(seed, 100, 0.3).y) for seed in range(200)]
    statistics = [fit(one, calibrate=False).tvalues["x"] for one in samples]
    critical = np.mean([fit(one).tidy().critical.iloc[0] for one in samples[:9]])
    assert 1 < critical / np.quantile(np.abs(statistics), 0.95) < 1.5


def test_no_shock_is_found_where_there_is_none_or_years_absorb_it():
    assert has_shock(fit(panel(0, 500, 0.3)))
    assert not has_shock(fit(panel(0, 500, 0.0, own_rho=0.8)))
    assert not has_shock(fit(panel(0, 500, 0.3), "y ~ x | unit + year"))


def test_long_chunks_are_calibrated_on_a_sample_of_their_units(monkeypatch):
    monkeypatch.setattr(second_pass, "GATHER_CELLS", 10_000)
    for shock in 0.0, 0.5:
        data = panel(1, 2000, shock, own_rho=0.6)
        stats = smb.SufficientStats.from_formula(FORMULA, [data[:11_111], data[11_111:]])
        chunked, whole = smb.compare(stats, {}, **OPTIONS), fit(data)
        assert has_shock(chunked) == has_shock(whole) == (shock > 0)
        assert_allclose(chunked.bse, whole.bse)
        assert_allclose(chunked.tidy().critical, whole.tidy().critical, rtol=0.15)
