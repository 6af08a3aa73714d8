"""Expectations of shrinkage functions over the whole range of noncentralities and sizes."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from sm_biased.core.shrinkage import Smooth, Threshold
from sm_biased.utility.checks import NotApplicable

pytestmark = [
    pytest.mark.parametrize("noncentrality", [0, 0.5, 199, 201, 1e4, 1e7]),
    pytest.mark.parametrize("df_denom", [1, 20, 10**6]),
]


def by_laplace_transform(df_num, df_denom, noncentrality, shift):
    """The means of 1 / (x + shift) and its square, without the Poisson series."""
    logs = np.linspace(-50, 110, 1601)
    s = np.exp(logs) / (df_num + 2 * noncentrality + shift * df_denom)
    exponent = -df_num / 2 * np.log1p(2 * s) - 2 * noncentrality * s / (1 + 2 * s)
    exponent -= df_denom / 2 * np.log1p(2 * shift * s)
    ratio = s / (1 + 2 * shift * s)
    return [
        moment * integrate.trapezoid(ratio**power * np.exp(exponent), logs)
        for power, moment in [(1, df_denom), (2, df_denom * (df_denom + 2))]
    ]


def test_series_and_quadrature_match_the_laplace_transform(df_denom, noncentrality):
    for df_num in (1, 3, 5, 40, 10**6):
        sizes, shift = (df_num, df_denom, noncentrality), df_num / df_denom
        smooth = Smooth(lambda ratio, shift=shift: 1 / (ratio + shift)).expectations(*sizes)
        assert_allclose(smooth, by_laplace_transform(*sizes, shift), rtol=1e-9)
        if df_num > 4:
            stein = Threshold(0.0, 1.0).expectations(*sizes)
            assert_allclose(stein, by_laplace_transform(*sizes, 0.0), rtol=1e-10)


def test_a_threshold_in_the_thick_of_the_distribution(df_denom, noncentrality):
    for df_num in (3, 5, 40, 10**6):
        sizes, cutoff = (df_num, df_denom, noncentrality), (df_num + 2 * noncentrality) / df_denom
        for phi in (Threshold(cutoff), Threshold(cutoff, cutoff), Threshold(cutoff, cutoff / 3)):
            quadrature = Smooth(phi, kinks=(cutoff,)).expectations(*sizes)
            assert_allclose(phi.expectations(*sizes), quadrature, rtol=1e-9)
        law = stats.ncf(*sizes[:2], 2 * noncentrality) if noncentrality else stats.f(*sizes[:2])
        kept = law.cdf(cutoff * df_denom / df_num)
        assert Threshold(cutoff).expectations(*sizes)[0] == pytest.approx(kept, abs=1e-8)


def test_below_three_restrictions_only_the_positive_part_has_a_risk(df_denom, noncentrality):
    assert all(map(math.isfinite, Threshold(0.1, 0.1).expectations(4, df_denom, noncentrality)))
    with pytest.raises(NotApplicable, match="infinite"):
        Threshold(0.0, 0.1).expectations(4, df_denom, noncentrality)
