"""The script reproduces a sample of the tables that are shipped."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from sm_biased.rules.adaptive import lookup, oracle_risk
from tools import adaptive_tables as script


@pytest.fixture(scope="module")
def oracle():
    return script.oracle_errors(lookup.table("oracle"))


@pytest.mark.parametrize("row", [0, 7, 33, 90])
def test_oracle(row):
    assert script.oracle_share(lookup.BOUNDS[row]) == approx(lookup.table("oracle")[row], abs=1e-6)


def test_the_oracle_beyond_its_table():
    assert oracle_risk(1, 12) == approx(script.oracle_share(12) * 144 / 145, abs=1e-4)


@pytest.mark.parametrize("row", [0, 123, 700])
def test_threshold(oracle, row):
    found = script.best_threshold(np.tanh(lookup.SOFT_Z[row]), oracle)
    assert found == approx(lookup.table("threshold")[row], abs=1e-5)


@pytest.mark.parametrize("row", [4, 17])
def test_optimal_rules(oracle, row):
    columns = [0, 9, -1]
    rho = np.tanh(lookup.OPTIMAL_Z[row])
    found = script.optimal_rules(rho, oracle, lookup.SHARES[columns])
    # The far tail barely affects the regret, so the optimiser fixes it to only a few digits.
    assert found[0] == approx(lookup.table("excess")[row], rel=2e-3)
    assert_allclose(found[1], lookup.table("noise")[row, columns], atol=5e-3)
    assert_allclose(found[2], lookup.table("bias")[row, columns], atol=5e-3)
