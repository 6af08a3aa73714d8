"""The variances of centred effects equal those from the pseudo-inverse of the dummies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sm_biased import NeedsRows
from sm_biased.core.rows import Rows
from sm_biased.least_squares.absorbed import cross_tables, variances
from sm_biased.least_squares.absorbed.variances import centred_variances
from tests.least_squares.dummy_support import (
    DESIGNS,
    absorbed,
    designs,
    dummy_variances,
    each_design,
)


@each_design
@pytest.mark.parametrize("weighted", [False, True])
def test_exact_variances(codes, weighted, monkeypatch):
    monkeypatch.setattr(cross_tables, "STRIPE", 16)
    monkeypatch.setattr(variances, "BLOCK_CELLS", 1)
    weights = np.random.default_rng(0).lognormal(0, 1, len(codes[0])) if weighted else None
    absorption = absorbed(codes, np.zeros((len(codes[0]), 1)), weights)[0]
    for factor in range(len(codes)):
        expected = dummy_variances(codes, factor, absorption.effects.groups(factor), weights)[0]
        assert_allclose(centred_variances(absorption, factor), expected, rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("name", ["movers", "islands", "chain", "three", "industry by year"])
def test_simulated_standard_errors_are_repeatable_and_close(name, monkeypatch):
    monkeypatch.setattr(variances, "EXACT_WORK", -1)
    codes = designs(workers=120)[name]
    weights = np.random.default_rng(1).uniform(0.2, 5, len(codes[0]))
    zeros = np.zeros((len(weights), 1))
    absorption, rows = absorbed(codes, zeros, weights)[0], Rows(zeros, zeros, weights, codes=codes)
    for factor in 0, 1:
        found, again = (centred_variances(absorption, factor, rows) for _ in "12")
        expected = dummy_variances(codes, factor, absorption.effects.groups(factor), weights)[0]
        compared = expected > 1e-12
        errors = np.sqrt(found[compared] / expected[compared]) - 1
        assert 0 < np.sqrt(np.mean(errors**2)) < 2 * 0.045
        assert np.abs(errors).max() < 4 * 0.045
        assert_allclose(found, again, rtol=0)


def test_simulation_for_three_factors_asks_for_the_rows(monkeypatch):
    monkeypatch.setattr(variances, "EXACT_WORK", -1)
    absorption = absorbed(DESIGNS["three"], np.zeros((240, 1)))[0]
    with pytest.raises(NeedsRows, match="needs the levels of each row"):
        centred_variances(absorption, 0)
