"""Level sums merge, and know the singletons."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sm_biased.least_squares.absorbed import cross_tables
from sm_biased.least_squares.absorbed.absorption import absorb
from sm_biased.least_squares.absorbed.level_sums import LevelCounts, LevelSums
from tests.least_squares.dummy_support import (
    DESIGNS,
    absorbed,
    chain,
    dummies,
    dummy_residuals,
    each_design,
    summed,
)


@each_design
@pytest.mark.parametrize("merged", [False, True])
def test_chunks_with_growing_levels_equal_the_whole(codes, merged, monkeypatch):
    monkeypatch.setattr(cross_tables, "STRIPE", 16)
    monkeypatch.setattr(cross_tables, "BATCH", 20)
    rng, count = np.random.default_rng(0), len(codes[0])
    columns = rng.standard_normal((count, 3)) + np.arange(count)[:, None]
    weights = np.where(np.arange(count) < 50, 1.0, rng.uniform(0.2, 5, count))
    total = LevelSums(len(codes), 2)
    for rows in np.split(np.arange(count), [0, 1, 30, 50, 50, 77]):
        # The first chunks come without weights.
        given = None if np.all(weights[rows] == 1) else weights[rows]
        chunk = [column[rows] for column in codes]
        if merged:
            total.update(pickle.loads(pickle.dumps(summed(chunk, columns[rows], given))))
        else:
            total.add(chunk, columns[rows, :-1], columns[rows, -1], given)
        if total.nobs == 30:  # Solving on the way changes nothing.
            absorb(total)
    absorption = absorb(total)
    within = absorption.effects.demean(codes, columns[:, :-1], columns[:, -1])
    assert_allclose(within, dummy_residuals(codes, columns, weights), atol=1e-10)
    assert (total.nobs, absorption.rank) == (count, np.linalg.matrix_rank(dummies(codes)))
    assert_array_equal(np.concatenate(total.levels.counts), dummies(codes).sum(axis=0))


def rows_outside(counts, codes):
    return np.any([count[column] == 0 for count, column in zip(counts, codes)], axis=0)


def find_singletons(codes):
    counts = LevelCounts(len(codes))
    counts.add(codes)
    return rows_outside(counts.without_singletons(), codes)


def test_merging_and_adding_leave_earlier_results_and_the_data_alone():
    codes, columns = DESIGNS["three"], np.random.default_rng(1).standard_normal((240, 2))
    for array in columns, *(codes := [column.copy() for column in codes]):
        array.flags.writeable = False
    first, second = summed(codes, columns), summed([2 * column for column in codes], columns + 9)
    absorption, untouched = absorb(first), pickle.dumps(second)
    before = pickle.dumps(absorption)
    absorb(first.update(second))
    assert (pickle.dumps(absorption), pickle.dumps(second)) == (before, untouched)


@pytest.mark.parametrize("order", "CF")
def test_scattered_rows_are_summed_without_a_copy_of_the_columns(order):
    rng = np.random.default_rng(2)
    codes = rng.integers(8000, size=100_000)
    exog, weights = np.array(rng.random((100_000, 60)), order=order), rng.random(100_000)
    tracemalloc.start()
    sums = LevelSums(1, 60).add([codes], exog, exog[:, 0], weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = pd.DataFrame((exog - sums.origin[:-1]) * weights[:, None]).groupby(codes).sum()
    assert_allclose(sums.sums[0][expected.index, :-1], expected, atol=1e-12)
    assert peak < exog.nbytes / 3


@given(st.integers(1, 4), st.integers(1, 80), st.integers(0, 10_000))
def test_singletons_are_those_that_repeated_counting_removes(n_factors, count, seed):
    rng = np.random.default_rng(seed)
    codes = [rng.integers(rng.integers(1, 30), size=count) for _ in range(n_factors)]
    kept = np.ones(count, bool)
    for _ in range(count):
        for column in codes:
            kept &= np.bincount(column, kept)[column] > 1
    assert_array_equal(find_singletons(codes), ~kept)

    columns = rng.standard_normal((count, 2))
    halves = [summed([c[half::2] for c in codes], columns[half::2]) for half in (0, 1)]
    counts = halves[0].update(halves[1]).levels.without_singletons()
    assert_array_equal(rows_outside(counts, codes), ~kept)
    assert_array_equal(np.concatenate(counts), dummies(codes)[kept].sum(axis=0))

    if kept.any():  # Leaving them in changes only the rank, by one each.
        whole, within = absorbed(codes, columns)
        pruned, again = absorbed([column[kept] for column in codes], columns[kept])
        assert_allclose(within[kept], again, atol=1e-11)
        assert whole.rank - pruned.rank == np.sum(~kept)


def test_a_chain_unravels_unless_it_is_closed():
    first, second = chain(300)
    assert find_singletons([first, second]).all()
    assert not find_singletons([first, second % 300]).any()
