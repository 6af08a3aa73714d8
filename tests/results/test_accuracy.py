"""Least squares against other programs, certified values and hard inputs."""

import functools
import json

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased import rules
from tests.support import CASES, LONGLEY, ROOT, reference

PINNED = json.loads((ROOT / "tests" / "pinned" / "ols.json").read_text())
NIST = ["filip", "longley", "noint1", "norris", "wampler1", "wampler3"]


def model_of(case):
    data, values = reference(case)
    return smb.BiasedRegression.from_formula(values["formula"], data), values


@pytest.mark.parametrize("case", CASES)
def test_ols_matches_r(case):
    model, values = model_of(case)
    result, expected = model.fit(), values["ols"]
    names = (
        "params bse tvalues pvalues scale ssr df_resid rsquared rsquared_adj fvalue f_pvalue llf"
    )
    for name in names.split():
        assert_allclose(getattr(result, name), expected[name], rtol=1e-8, err_msg=name)
    assert_allclose(result.cov_params(), expected["cov"], rtol=1e-7)
    assert_allclose(model.fit(cov_type="HC3").bse, expected["bse_hc3"], rtol=1e-7)


@pytest.mark.parametrize("case", CASES)
def test_restricted_fits_match_gretl_from_text_and_from_matrices(case):
    model, values = model_of(case)
    for expected in values["restricted"]:
        for restriction in (expected["restriction"], (expected["R"], expected["q"])):
            result = model.fit(restriction=restriction)
            test, restricted = result.hypothesis, result.estimates["restricted"]
            assert_allclose([test.fvalue, test.pvalue], [expected["F"], expected["p"]], rtol=1e-7)
            assert (test.df_num, test.df_denom) == (expected["df_num"], expected["df_denom"])
            for name in ("params", "bse", "ssr", "df_resid"):
                assert_allclose(getattr(restricted, name), expected[name], rtol=1e-7, atol=1e-11)


@pytest.mark.parametrize("case", CASES)
def test_collinearity_matches_r(case):
    model, values = model_of(case)
    found, expected = model.fit().collinearity, values["bkw"]["perturb"]
    assert_allclose(found.condition_indexes, expected["condition_indexes"], rtol=1e-9)
    assert_allclose(found.proportions, expected["proportions"], atol=1e-9)
    centered = values["bkw"]["centered"]["condition_indexes"][-1]
    assert_allclose(found.centered_index, centered, rtol=1e-9)
    assert_allclose(found.vif, values["vif"]["values"], rtol=1e-8)


@pytest.mark.parametrize("case", NIST)
def test_nist_digits_are_within_one_of_scaled_qr(case):
    model, values = model_of(f"nist_{case}")
    result, certified = model.fit(), values["certified"]
    digits = min(values["correct_digits"]["scaled_qr"], 11) - 1
    assert_allclose(result.params, certified["params"], rtol=10**-digits)
    assert_allclose(result.bse, certified["bse"], rtol=1e-7)
    assert_allclose(result.rsquared, certified["rsquared"], rtol=1e-9)


def test_longley_matches_values_pinned_from_r(longley):
    model, expected = smb.BiasedRegression.from_formula(LONGLEY, longley), PINNED["longley"]
    result = model.fit(restriction="GNPDEFL = POP = 0, UNEMP = ARMED")
    restricted = result.estimates["restricted"]
    free = ["Intercept", "GNP", "UNEMP", "YEAR"]
    assert_allclose(result.params, expected["params"], rtol=1e-10)
    assert_allclose(result.bse, expected["bse"], rtol=1e-10)
    assert_allclose(result.collinearity.vif, expected["vif"], rtol=1e-9)
    assert_allclose(restricted.params[free], expected["restricted_params"], rtol=1e-10)
    assert_allclose(restricted.bse[free], expected["restricted_bse"], rtol=1e-10)
    assert_allclose(result.hypothesis.fvalue, expected["restricted_f"], rtol=1e-10)
    for k, params in zip(expected["k"], expected["ridge"]):
        assert_allclose(model.fit_rule(rules.Ridge(k)).params, params, rtol=1e-9)


def test_longley_has_belsleys_published_indexes_and_dependencies(longley):
    found = smb.BiasedRegression.from_formula(LONGLEY, longley).fit().collinearity
    published = [1, 9.142, 12.256, 25.337, 230.424, 1048.080, 43275.04]
    assert_allclose(found.condition_indexes, published, rtol=5e-5)
    assert_allclose(found.eigenvalue_ratio, 43275.04**2, rtol=1e-6)
    assert found.dependencies == [["GNPDEFL", "POP"], ["Intercept", "GNP", "UNEMP", "YEAR"]]


@pytest.mark.parametrize(
    ("name", "cov_type", "cov_kwds"),
    [
        ("HC3", "HC3", None),
        ("HAC", "HAC", {"maxlags": 4}),
        ("cluster", "cluster", {"groups": "firm"}),
        ("two_way", "cluster", {"groups": ["firm", "year"]}),
    ],
)
def test_robust_errors_match_r_sandwich(grunfeld, name, cov_type, cov_kwds):
    model = smb.BiasedRegression.from_formula("invest ~ value + capital", grunfeld)
    bse = model.fit(cov_type=cov_type, cov_kwds=cov_kwds).bse
    assert_allclose(bse, PINNED["grunfeld"][name], rtol=1e-10)


def tall(nobs=120_000, noise=1.0):
    rng = np.random.default_rng(1)
    exog = sm.add_constant(rng.standard_normal((nobs, 4)))
    return exog @ np.arange(1.0, 6.0) + noise * rng.standard_normal(nobs), exog


def householder(endog, exog):
    upper = np.linalg.qr(np.column_stack([exog, endog]), mode="r")
    return np.linalg.solve(upper[:-1, :-1], upper[:-1, -1]), upper[-1, -1] ** 2


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("noise", [1.0, 1e-2, 1e-4, 1e-9])
def test_the_blocked_pass_is_as_accurate_as_qr_however_close_the_fit(noise, order):
    endog, exog = tall(noise=noise)
    result = smb.BiasedRegression(endog, np.asarray(exog, order=order)).fit()
    params, rss = householder(endog, exog)
    assert_allclose(result.params, params, rtol=1e-12)
    assert_allclose(result.ssr, rss, rtol=max(1e-10, 1e-15 / noise))


@pytest.mark.parametrize("row", [0, 77_777])
def test_one_huge_row_does_not_move_the_fit(row):
    endog, exog = tall()
    exog[row, 1:], endog[row] = 999_999_999, 999_999_999
    result = smb.BiasedRegression(endog, exog).fit()
    params, rss = householder(endog, exog)
    assert_allclose(result.params, params, rtol=1e-7)
    assert_allclose(result.ssr, rss, rtol=1e-7)


@pytest.mark.parametrize("nobs", [60, 30_000])
@pytest.mark.parametrize("unit", [1e16, 1e-16, 1e150, 1e-150, 1e-200])
def test_a_column_in_extreme_units_changes_only_its_own_coefficient(unit, nobs):
    endog, exog = tall(nobs)
    units = np.array([1, unit, 1, 1, 1])
    for cov_type in ("nonrobust", "HC1"):
        plain = smb.BiasedRegression(endog, exog).fit(cov_type=cov_type)
        scaled = smb.BiasedRegression(endog, exog * units).fit(cov_type=cov_type)
        assert_allclose(scaled.params_table.mul(units, axis=0), plain.params_table, rtol=1e-10)
        assert_allclose(scaled.bse * units, plain.bse, rtol=1e-10)
        assert "nan" not in str(scaled.summary()).replace("nonrobust", "")


def test_opposite_extreme_units_keep_finite_standard_errors():
    endog, exog = tall(60)
    scaled = smb.BiasedRegression(endog * 1e150, exog * 1e-150).fit()
    assert_allclose(scaled.bse, sm.OLS(endog, exog).fit().bse * 1e300, rtol=1e-10)
    with pytest.raises(ValueError, match="Change its units"):
        smb.BiasedRegression(endog * 1e160, exog)


@pytest.mark.parametrize("nobs", [60, 30_000])
def test_a_regressor_far_from_zero_keeps_its_slope_and_tests(nobs):
    endog, exog = tall(nobs)
    exog[:, 1] = np.round(exog[:, 1], 3) + 1e8 - 1e8
    near = smb.BiasedRegression(endog, exog).fit(restriction="x2 = x3 = x4 = 3", cov_type="HC1")
    far = smb.BiasedRegression(endog, exog + np.array([0, 1e8, 0, 0, 0]))
    far = far.fit(restriction="x2 = x3 = x4 = 3", cov_type="HC1")
    assert_allclose(far.params_table[1:], near.params_table[1:], rtol=1e-7)
    assert_allclose(far.bse[1:], near.bse[1:], rtol=1e-7)
    assert_allclose(far.hypothesis.fvalue, near.hypothesis.fvalue, rtol=1e-7)


def test_a_cubic_in_the_year_has_full_rank():
    year = np.arange(1981.0, 2021.0)
    endog = np.sin(year / 5)
    result = smb.BiasedRegression(endog, np.vander(year, 4)).fit()
    assert_allclose(result.ssr, sm.OLS(endog, np.vander(year - 2000, 4)).fit().ssr, rtol=1e-8)


def test_merging_keeps_the_digits_of_a_column_far_from_zero():
    endog, exog = tall(60)
    exog[:, 1] += 1e9
    parts = [smb.SufficientStats.from_arrays(endog[n::20], exog[n::20]) for n in range(20)]
    merged = smb.compare(functools.reduce(smb.SufficientStats.merge, parts))
    assert_allclose(merged.params[1:], smb.BiasedRegression(endog, exog).fit().params[1:], 1e-13)
