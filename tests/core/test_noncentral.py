import math

import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sm_biased.core import noncentral


@pytest.mark.parametrize("df_denom", [1, 20, 5000])
@pytest.mark.parametrize("noncentrality", [0.01, 3, 199, 201, 5000])
@pytest.mark.parametrize("multiple", [0.8, 1.0, 1.5])
def test_tail_agrees_with_scipy_where_that_is_sound(df_denom, noncentrality, multiple):
    fvalue = multiple * (4 + 2 * noncentrality) / 4
    found = noncentral.noncentral_pvalue(fvalue, 4, df_denom, noncentrality)
    assert_allclose(found, stats.ncf.sf(fvalue, 4, df_denom, 2 * noncentrality), rtol=1e-8)


# Every term of the Poisson series, summed in 30 digits with mpmath.
@pytest.mark.parametrize(
    ("fvalue", "df_num", "df_denom", "noncentrality", "expected"),
    [
        (1.0005, 1, 20, 0, 0.329138583845361),
        (5002501.0005, 4, 20, 1e7, 0.541444767460964),
        (2.50125, 4, 1e6, 3, 0.434123773751084),
        (1201.6005, 50, 1e6, 3e4, 0.475155281015937),
        (5002501.0005, 4, 1e6, 1e7, 0.368214029992787),
    ],
)
def test_tail_is_right_at_the_extremes(fvalue, df_num, df_denom, noncentrality, expected):
    found = noncentral.noncentral_pvalue(fvalue, df_num, df_denom, noncentrality)
    assert_allclose(found, expected, rtol=1e-11)


def test_tail_is_one_where_scipy_gives_nan():
    assert noncentral.noncentral_pvalue(2, 6, 20, 1000) == pytest.approx(1, abs=1e-15)


def test_infinite_denominator_gives_the_noncentral_chi_squared():
    found = noncentral.noncentral_pvalue(4, 3, math.inf, 2.5)
    assert_allclose(found, stats.ncx2.sf(12, 3, 5), rtol=1e-9)


def test_interval_limits_put_the_statistic_in_each_tail():
    lower, upper = noncentral.noncentrality_interval(9, 4, 25, 0.1)
    assert_allclose(stats.ncf.sf(9, 4, 25, [2 * lower, 2 * upper]), [0.05, 0.95], rtol=1e-8)
