"""HAC in the order of time, with gaps, and in panels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_biased as smb

MACRO = sm.datasets.macrodata.load_pandas().data[:60]
FORMULA, LAGS = "infl ~ unemp + tbilrate", {"maxlags": 4}
PANEL = sm.datasets.grunfeld.load_pandas().data
PANEL_FORMULA = "invest ~ value + capital"


def hac(data, **keywords):
    model = smb.BiasedRegression.from_formula(FORMULA, data)
    return model.fit(cov_type="HAC", cov_kwds=LAGS | keywords)


def with_gaps(kept):
    """Rows of zeros keep their place in time and add nothing."""
    exog = sm.add_constant(MACRO[["unemp", "tbilrate"]]).mul(kept, axis=0)
    return sm.OLS(MACRO["infl"] * kept, exog).fit(cov_type="HAC", cov_kwds=LAGS).bse


@pytest.mark.parametrize(
    "time",
    [
        pd.period_range("1959", periods=60, freq="Q"),
        pd.date_range("1959", periods=60, freq="ME"),
        pd.date_range("2020-03-20", periods=60, freq="D", tz="Europe/Paris"),
        pd.date_range("2020-03-28", periods=60, freq="h", tz="Europe/Paris"),
        pd.bdate_range("2020", periods=60),
        pd.date_range("2020", periods=60, freq="W"),
        pd.Index(1700 + 5 * np.arange(60)),
        pd.Index(1959 + np.arange(60) / 12),
    ],
)
def test_order_and_gaps_come_from_time(time):
    kept = ~np.isin(np.arange(60), [7, 20, 21, 22, 40])
    data = MACRO.assign(when=time)[kept].sample(frac=1, random_state=0)
    assert_allclose(hac(data, time="when").bse, with_gaps(kept))
    if time.dtype.kind not in "if":
        assert_allclose(hac(data.set_index("when")).bse, with_gaps(kept))


def test_times_that_cannot_order_one_series_are_refused():
    with pytest.raises(ValueError, match="hac-panel"):
        hac(MACRO, time="year")
    with pytest.raises(ValueError, match="pd.to_datetime"):
        hac(MACRO.assign(when=[f"{n}Q1" for n in range(60)]), time="when")
    with pytest.raises(ValueError, match="time is missing"):
        hac(MACRO.assign(when=[np.nan, *range(59)]), time="when")


@pytest.mark.parametrize(
    "correction", [{}, {"use_correction": False}, {"use_correction": "cluster"}]
)
@pytest.mark.parametrize("cov_type", ["hac-panel", "hac-groupsum"])
def test_panels_equal_statsmodels_in_any_row_order(cov_type, correction):
    codes = {"groups": pd.factorize(PANEL["firm"])[0], "time": pd.factorize(PANEL["year"])[0]}
    expected = smf.ols(PANEL_FORMULA, PANEL).fit(
        cov_type=cov_type, cov_kwds=LAGS | codes | correction
    )
    model = smb.BiasedRegression.from_formula(PANEL_FORMULA, PANEL.sample(frac=1, random_state=1))
    keywords = LAGS | {"groups": "firm", "time": "year"} | correction
    result = model.fit(cov_type=cov_type, cov_kwds=keywords)
    assert_allclose([*result.bse, result.fvalue], [*expected.bse, expected.fvalue])


def test_groups_on_the_model_reach_the_covariance_and_the_folds():
    model = smb.BiasedRegression.from_formula(PANEL_FORMULA, PANEL, groups="firm")
    plain, codes = smf.ols(PANEL_FORMULA, PANEL), {"groups": pd.factorize(PANEL["firm"])[0]}
    assert_allclose(
        model.fit(cov_type="cluster").bse, plain.fit(cov_type="cluster", cov_kwds=codes).bse
    )
    assert_allclose(model.fit(cov_type="nonrobust").bse, plain.fit().bse)
    expected = plain.fit(cov_type="hac-panel", cov_kwds=LAGS | codes)
    assert_allclose(model.fit(cov_type="HAC", cov_kwds=LAGS).bse, expected.bse)
    for cov_type in (None, "nonrobust", "HAC"):
        assert model.fit(cov_type=cov_type).cross_validate().attrs["split"] == "grouped"


def test_group_sums_work_on_chunks():
    options = {"cov_type": "hac-groupsum", "cov_kwds": {"time": "year"}}
    stats = smb.SufficientStats.from_formula(PANEL_FORMULA, [PANEL[150:], PANEL[:150]])
    ours = smb.compare(stats, **options)
    expected = smb.BiasedRegression.from_formula(PANEL_FORMULA, PANEL).fit(**options)
    assert_allclose([*ours.bse, ours.f_pvalue], [*expected.bse, expected.f_pvalue])


@pytest.mark.parametrize("cov_type", ["hac-panel", "hac-groupsum"])
def test_panel_covariances_can_be_resampled(cov_type):
    model = smb.BiasedRegression.from_formula(PANEL_FORMULA, PANEL, groups="firm")
    keywords = {"time": "year", "use_correction": False}
    result = model.fit({}, cov_type=cov_type, cov_kwds=keywords)
    with pytest.warns(smb.InferenceWarning):
        assert_allclose(result.bootstrap(1500).std["ols"], result.bse, rtol=0.06)
        assert_allclose(result.bootstrap(100, method="pairs").std["ols"], result.bse, rtol=0.6)
    assert list(result.sensitivity(0.05).index.unique("maxlags")) == [0, 1, 2, 4]
