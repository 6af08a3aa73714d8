"""Centred effects and their variances equal those from the pseudo-inverse of the dummies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sm_biased import NeedsRows
from sm_biased.least_squares.absorbed import cross_tables, variances
from sm_biased.least_squares.absorbed.variances import effect_variances
from tests.least_squares.dummy_support import (
    DESIGNS,
    absorbed,
    designs,
    dummy_variances,
    each_design,
)


@each_design
@pytest.mark.parametrize("weighted", [False, True])
def test_exact_variances_and_effects(codes, weighted, monkeypatch):
    monkeypatch.setattr(cross_tables, "STRIPE", 16)
    monkeypatch.setattr(variances, "BLOCK_CELLS", 1)
    rng = np.random.default_rng(0)
    columns = rng.standard_normal((len(codes[0]), 2))
    weights = rng.lognormal(0, 1, len(columns)) if weighted else None
    absorption = absorbed(codes, columns, weights)[0]
    for factor, column in enumerate(codes):
        shares = rng.uniform(0.1, 1, column.max() + 1) if weighted else None
        found = effect_variances(absorption, factor, shares)
        expected, loadings = dummy_variances(codes, factor, found.groups, weights, shares)
        seen = found.groups >= 0
        assert found.error == 0
        assert_allclose(found.variances, expected, rtol=1e-8, atol=1e-11)
        assert_allclose(found.effects[seen], (loadings @ columns)[seen], atol=1e-9)
        assert np.isnan(found.effects[~seen]).all()


@pytest.mark.parametrize("name", ["movers", "islands", "chain", "three", "industry by year"])
def test_simulated_variances_are_repeatable_and_as_accurate_as_they_say(name, monkeypatch):
    monkeypatch.setattr(variances, "EXACT_WORK", -1)
    codes = designs(workers=120)[name]
    weights = np.random.default_rng(1).uniform(0.2, 5, len(codes[0]))
    absorption = absorbed(codes, np.zeros((len(weights), 1)), weights)[0]
    for factor in 0, 1:
        found, again = (effect_variances(absorption, factor, None, codes, weights) for _ in "12")
        expected = dummy_variances(codes, factor, found.groups, weights)[0]
        compared = expected > 1e-12
        errors = np.sqrt(found.variances[compared] / expected[compared]) - 1
        assert 0 < found.error < 0.045
        assert np.sqrt(np.mean(errors**2)) < 2 * found.error
        assert np.abs(errors).max() < 4 * 0.045
        assert_allclose(found.variances, again.variances, rtol=0)


def test_simulation_for_three_factors_asks_for_the_rows(monkeypatch):
    monkeypatch.setattr(variances, "EXACT_WORK", -1)
    absorption = absorbed(DESIGNS["three"], np.zeros((240, 1)))[0]
    with pytest.raises(NeedsRows, match="needs the levels of each row"):
        effect_variances(absorption, 0)
