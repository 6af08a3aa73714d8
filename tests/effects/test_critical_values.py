"""Robust critical values against the authors' values and a linear programme."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

from sm_biased.effects.critical_values import robust_critical


def critical(mean_square, kurtosis, alpha):
    return robust_critical(np.array([mean_square], float), kurtosis, alpha)[0]


@pytest.mark.parametrize(
    ("mean_square", "kurtosis", "alpha", "published"),
    [
        (4, np.inf, 0.05, 7.216351),
        (4, 3, 0.05, 4.619513),
        (25, 3, 0.05, 11.88358367),
        (100, 3, 0.05, 24.86172217),
        (1, 3, 0.2, 1.8494683),
        (7.84, 8, 0.1, 7.0779747158),
    ],
)
def test_values_are_those_of_the_authors_package(mean_square, kurtosis, alpha, published):
    assert critical(mean_square, kurtosis, alpha) == pytest.approx(published, rel=1e-7)


@given(st.floats(-4, 6), st.floats(-4, 4), st.sampled_from([0.01, 0.05, 0.2]))
def test_the_worst_distribution_of_biases_misses_with_probability_alpha(size, excess, alpha):
    mean_square, kurtosis = np.exp(size), 1 + np.exp(excess)
    value = critical(mean_square, kurtosis, alpha)
    biases = np.append(np.linspace(0, value + 5, 1000), np.sqrt(mean_square))
    misses = stats.norm.sf(value - biases) + stats.norm.sf(value + biases)
    squares = biases**2 / mean_square
    worst = optimize.linprog(-misses, [squares**2], [kurtosis], [squares**0, squares], [1, 1])
    assert alpha * (1 - 1e-3) < -worst.fun < alpha * (1 + 1e-5)


def test_the_limits_are_the_normal_the_folded_normal_and_chebyshev():
    assert critical(0, 3, 0.05) == pytest.approx(stats.norm.isf(0.025), rel=1e-9)
    assert critical(9, 1, 0.05) == pytest.approx(stats.foldnorm.isf(0.05, 3), rel=1e-9)
    assert critical(1e40, np.inf, 0.04) == pytest.approx(5e20, rel=1e-6)
    # Cantelli's inequality for the squared bias.
    assert critical(1e40, 3, 0.05) == pytest.approx(1e20 * np.sqrt(1 + np.sqrt(2 * 19)), rel=1e-6)


@pytest.mark.parametrize("kurtosis", [1.1, 3, 30, np.inf])
def test_many_values_are_interpolated_to_five_digits(kurtosis):
    squares = np.append(np.random.default_rng(0).lognormal(1, 3, 20_000), [0, 1e30])
    few = robust_critical(squares[-200:], kurtosis, 0.05)
    assert_allclose(robust_critical(squares, kurtosis, 0.05)[-200:], few, rtol=1e-5)
