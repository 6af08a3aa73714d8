"""Absorbed effects equal least squares on dummies, by every method of solution."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg

from sm_biased.least_squares.absorbed import absorption as solving
from sm_biased.least_squares.absorbed import elimination
from tests.least_squares.dummy_support import (
    DESIGNS,
    absorbed,
    chain,
    dummies,
    dummy_residuals,
    each_design,
    each_method,
    force,
)


def noise(codes, width=3):
    return np.random.default_rng(0).standard_normal((len(codes[0]), width))


@each_design
@each_method
@pytest.mark.parametrize("spread", [None, 2.0])
def test_residuals_and_rank_are_those_of_the_dummies(codes, method, spread, monkeypatch):
    force(method, monkeypatch)
    columns = noise(codes)
    weights = spread and np.random.default_rng(1).lognormal(0, spread, len(columns))
    absorption, within = absorbed(codes, columns, weights)
    assert_allclose(within, dummy_residuals(codes, columns, weights), rtol=0, atol=1e-8)
    assert absorption.rank == np.linalg.matrix_rank(dummies(codes))
    assert absorption.rank_is_exact


@each_design
@each_method
def test_groups_and_new_rows_follow_the_null_space_of_the_dummies(codes, method, monkeypatch):
    force(method, monkeypatch)
    effects, rng = absorbed(codes, noise(codes))[0].effects, np.random.default_rng(2)
    sizes, null = [column.max() + 1 for column in codes], linalg.null_space(dummies(codes), 1e-10)
    for factor, rows in enumerate(np.split(null, np.cumsum(sizes)[:-1])):
        groups, seen = effects.groups(factor), np.bincount(codes[factor]) > 0
        comparable = np.abs(rows[:, None] - rows).max(axis=2, initial=0) < 1e-9
        assert_array_equal((groups[:, None] == groups)[seen], comparable[seen])
        assert_array_equal(groups < 0, ~seen)
        assert np.all(np.diff(np.bincount(groups[seen])) <= 0)
    # Old rows with some of their levels changed.
    changed = rng.random((len(codes), len(codes[0]))) < 0.3
    new = list(np.where(changed, rng.integers(sizes, size=changed.T.shape).T, codes))
    expected = np.abs(dummies(new, sizes) @ null).max(axis=1, initial=0) < 1e-9
    assert_array_equal(effects.estimable(new), expected)


def test_a_new_level_is_not_estimable():
    effects = absorbed(DESIGNS["balanced"], noise(DESIGNS["balanced"]))[0].effects
    new = [np.array([0, -1, 60, 5]), np.array([3, 0, 0, 4])]
    assert effects.estimable(new).tolist() == [True, False, False, False]


def large_designs():
    rng = np.random.default_rng(3)
    mixed = [np.repeat(np.arange(6000), 3), rng.integers(1500, size=18_000)]
    tail = chain(3000)
    tailed = [np.append(mixed[0], tail[0] + 6000), np.append(mixed[1], tail[1] + 1499)]
    strays = rng.random(18_000) < 0.03
    manager = np.where(strays, rng.integers(3000, size=18_000), 2 * mixed[1] + mixed[0] % 2)
    return {
        "mixed": mixed,
        "chain": chain(70_000),
        "mixed with a tail": tailed,
        "tail and years": [*tailed, rng.integers(5, size=len(tailed[0]))],
        "nearly nested": [*mixed, manager],
    }


@pytest.mark.parametrize("name", large_designs())
@pytest.mark.parametrize("spread", [0, 1.5])
def test_large_designs_keep_ten_digits(name, spread):
    # Each row comes twice with opposite errors, so those errors are exactly the residuals.
    codes, rng = [np.tile(column, 2) for column in large_designs()[name]], np.random.default_rng(4)
    half = rng.standard_normal((len(codes[0]) // 2, 2))
    errors, weights = np.vstack([half, -half]), np.tile(rng.lognormal(0, spread, len(half)), 2)
    effects = sum(np.sin(column / 999) + rng.normal(size=70_001)[column] for column in codes)
    within = absorbed(codes, errors + 10 * effects[:, None], weights)[1]
    assert np.all(weights @ (within - errors) ** 2 < 1e-20 * (weights @ errors**2))


@pytest.mark.parametrize("name", ["one factor", "movers", "age and period"])
def test_columns_of_any_size_or_origin_keep_their_digits(name):
    codes = DESIGNS[name]
    whole = np.round(1000 * noise(codes, 1))
    columns = np.hstack([whole + 1.7e15, whole * 1e-200, whole * 1e200])
    absorption, within = absorbed(codes, columns)
    expected = np.tile(dummy_residuals(codes, whole), 3)
    assert_allclose(within / [1, 1e-200, 1e200], expected, rtol=0, atol=1e-9)
    assert np.all(np.hypot.reduce(within) > absorption.rounding)


@each_design
def test_absorbed_columns_are_told_from_barely_varying_ones(codes):
    effects = sum(np.cos(column) for column in codes)
    columns = np.column_stack(
        [
            effects,
            1e9 + effects,
            0 * effects,
            0.1 + 0 * effects,
            effects + 1e-6 * noise(codes)[:, 0],
        ]
    )
    absorption, within = absorbed(codes, columns)
    is_saturated = absorption.rank == len(columns)
    flat = np.linalg.norm(within, axis=0) <= absorption.rounding
    assert flat.tolist() == [True, True, True, True, is_saturated]


def test_a_rank_that_is_too_dear_to_find_is_flagged_and_not_too_low(monkeypatch):
    monkeypatch.setattr(solving, "CHEAP_PROBES", 4)
    monkeypatch.setattr(solving, "PROBE_WORK", 0)
    codes = DESIGNS["trade"]
    absorption, rank = absorbed(codes, noise(codes))[0], np.linalg.matrix_rank(dummies(codes))
    assert not absorption.rank_is_exact
    assert rank <= absorption.rank <= rank + 3


def test_failure_to_converge_is_an_error(monkeypatch):
    force("diagonal", monkeypatch)
    for name in "DIAGONAL_STEPS", "MULTILEVEL_STEPS", "LAST_STEPS":
        monkeypatch.setattr(elimination, name, 2)
    with pytest.raises(RuntimeError, match="did not converge.*Absorb fewer factors"):
        absorbed(DESIGNS["chain"], noise(DESIGNS["chain"]))


@pytest.mark.parametrize("order", "CF")
def test_blocks_are_demeaned_also_after_pickling(order):
    codes, columns = DESIGNS["three"], noise(DESIGNS["three"])
    effects = pickle.loads(pickle.dumps(absorbed(codes, columns)[0])).effects
    block = np.array(columns[50:90], order=order)
    block = effects.demean([column[50:90] for column in codes], block[:, :-1], block[:, -1])
    assert_allclose(block, dummy_residuals(codes, columns)[50:90], atol=1e-12)


@given(st.integers(1, 4), st.integers(1, 40), st.integers(0, 10_000))
def test_the_order_of_rows_levels_and_factors_does_not_matter(n_factors, count, seed):
    rng = np.random.default_rng(seed)
    codes = [rng.integers(rng.integers(1, 12), size=count) for _ in range(n_factors)]
    columns, weights, rows = noise(codes), rng.uniform(0.1, 9, count), rng.permutation(count)
    shuffled = [rng.permutation(15)[column[rows]] for column in reversed(codes)]
    first, within = absorbed(codes, columns, weights)
    second, again = absorbed(shuffled, columns[rows], 1e-30 * weights[rows])
    assert_allclose(again, within[rows], atol=1e-11)
    assert first.rank == second.rank == np.linalg.matrix_rank(dummies(codes))
