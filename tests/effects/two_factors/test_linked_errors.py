"""The sparse form of the effects' covariance agrees with the dummies' own, written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse

from sm_biased.core.rows import Rows
from sm_biased.effects.two_factors import linked_errors
from tests.least_squares.dummy_support import absorbed, designs, dummy_variances

NAMES = ["movers", "islands", "chain", "three", "age and period", "industry by year", "four"]


def both_forms(codes, factor, leave_out=False, own_variance=0.0):
    """The marginal; and (T + V)⁻¹ for contrasts within groups, T and V as matrices."""
    rng = np.random.default_rng(0)
    weights, zeros = rng.uniform(0.5, 4, len(codes[0])), np.zeros((len(codes[0]), 1))
    solved = absorbed(codes, zeros, weights)[0]
    groups = solved.effects.groups(factor)
    variances, loadings = dummy_variances(codes, factor, groups, weights)
    extra, units = np.full(len(groups), own_variance), np.arange(len(groups))
    neighbours = sparse.eye_array(len(groups), format="csr")
    rows = Rows(zeros, zeros, weights, codes=codes)
    errors = linked_errors.LinkedErrors(
        solved.system, rows, factor, groups, extra, 0 * extra, variances, units, neighbours
    )
    used = rng.random(len(groups)) > 0.2 * leave_out
    noise = ((loadings / weights) @ loadings.T + np.diag(extra))[np.ix_(used, used)]
    prior = rng.uniform(0.2, 1, used.sum())
    same = groups[used, None] == groups[used]
    contrasts = linalg.null_space(same.astype(float))
    inverse = contrasts @ np.linalg.inv(contrasts.T @ (np.diag(prior) + noise) @ contrasts)
    centring = np.eye(len(prior)) - same / same.sum(axis=1)
    return errors.take(used).plus(prior), inverse @ contrasts.T, prior, noise, centring


def squared_errors(inverse, prior, noise, centring):
    """The variance and the squared bias of the centred shrunken values."""
    kept = prior[:, None] * inverse
    return (
        np.diag(kept @ noise @ kept.T),
        (centring @ (np.eye(len(prior)) - kept)) ** 2 @ prior,
        (np.diag(centring @ kept @ noise @ kept.T @ centring)),
    )


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("factor", [0, 1])
@pytest.mark.parametrize("options", [{}, {"leave_out": True, "own_variance": 0.05}])
def test_small_systems_are_exact(name, factor, options):
    marginal, inverse, prior, noise, centring = both_forms(designs()[name], factor, **options)
    assert_allclose(marginal.solve(np.eye(len(prior))), inverse, atol=1e-6)
    assert_allclose(marginal.inverse_diagonal(), np.diag(inverse), atol=1e-6)
    uncentred, bias, variance = squared_errors(inverse, prior, noise, centring)
    found = marginal.shrinkage_errors(0 * prior)
    assert_allclose(sum(found), bias + variance, atol=1e-6)
    assert_allclose(found[0], np.minimum(uncentred, bias + variance), atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("factor", [0, 1])
def test_large_systems_are_solved_and_simulated_closely(name, factor, monkeypatch):
    monkeypatch.setattr(linked_errors, "DENSE_SIZE", 0)
    marginal, inverse, prior, noise, centring = both_forms(designs(workers=300)[name], factor)
    assert_allclose(marginal.solve(np.eye(len(prior))), inverse, atol=1e-6)
    assert (
        abs(prior @ (marginal.inverse_diagonal() - np.diag(inverse)))
        < 0.1 * len(prior) ** 0.5 + 0.5
    )
    _, bias, variance = squared_errors(inverse, prior, noise, centring)
    assert_allclose(sum(marginal.shrinkage_errors(0 * prior)), bias + variance, rtol=0.3, atol=1e-9)


def test_a_system_of_many_levels_gives_the_same_solution_twice():
    rng = np.random.default_rng(0)
    codes = [np.repeat(np.arange(100_000), 2), rng.permutation(200_000) % 40_000]
    zeros, units = np.zeros((200_000, 1)), np.arange(40_000)
    solved, ones = absorbed(codes, zeros)[0], np.ones(40_000)
    groups, neighbours = solved.effects.groups(1), sparse.eye_array(40_000, format="csr")
    errors = linked_errors.LinkedErrors(
        solved.system, Rows(zeros, zeros), 1, groups, 0 * ones, 0 * ones, ones, units, neighbours
    )
    marginal, column = errors.plus(ones), rng.normal(size=(40_000, 1))
    assert_allclose(marginal.solve(column), marginal.solve(column), rtol=0)
