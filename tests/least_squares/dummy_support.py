"""Least squares on explicit dummies, and awkward designs to compare with it."""

import numpy as np
import pytest
from scipy import linalg

from sm_biased.least_squares.absorbed import elimination, preconditioners
from sm_biased.least_squares.absorbed.absorption import absorb
from sm_biased.least_squares.absorbed.level_sums import LevelSums


def dummies(codes, sizes=None):
    sizes = sizes or [column.max() + 1 for column in codes]
    return np.hstack([np.eye(size)[column] for size, column in zip(sizes, codes)])


def dummy_residuals(codes, columns, weights=None):
    roots = np.ones((len(columns), 1)) if weights is None else np.sqrt(weights)[:, None]
    basis = linalg.orth(roots * dummies(codes), 1e-11)
    return columns - basis @ (basis.T @ (roots * columns)) / roots


def summed(codes, columns, weights=None):
    empty = LevelSums(len(codes), columns.shape[1] - 1)
    return empty.add(codes, columns[:, :-1], columns[:, -1], weights)


def absorbed(codes, columns, weights=None):
    """The absorption, and the columns less their effects."""
    absorption = absorb(summed(codes, columns, weights))
    return absorption, absorption.effects.demean(codes, columns[:, :-1], columns[:, -1])


def chain(links):
    """Each level of the first factor joins two neighbouring levels of the second."""
    rows = np.arange(2 * links)
    return [rows // 2, (rows + 1) // 2]


def designs(seed=0, workers=60):
    rng, count = np.random.default_rng(seed), 4 * workers
    worker, year = np.divmod(np.arange(count), 4)
    moves = rng.integers(25, size=(workers, 4)) * (rng.random((workers, 4)) < [1, 0.2, 0.2, 0.2])
    firm = moves.cumsum(axis=1).ravel() % 25
    island = worker // 6 * 3 + rng.integers(3, size=count)
    exporter, importer, time = np.indices((5, 5, 4)).reshape(3, -1)[:, rng.random(100) < 0.9]
    return {
        "one factor": [rng.integers(30, size=count)],
        "balanced": [worker, year],
        "movers": [worker, firm],
        "smaller first": [firm, worker],
        "islands": [worker, island],
        "chain": chain(workers),
        "nested": [worker // 5, worker],
        "twice": [firm, firm],
        "unused codes": [3 * worker + 2, 2 * firm + 1],
        "three": [worker, firm, year],
        "islands and years": [year, worker, island],
        "age and period": [worker, year, year + rng.integers(8, size=workers)[worker]],
        "managers": [worker, firm, 2 * firm + rng.integers(2, size=count)],
        "industry by year": [worker, firm, firm // 9 * 4 + year, year],
        "trade": [exporter * 4 + time, importer * 4 + time, exporter * 5 + importer],
        "four": [rng.integers(size, size=count) for size in (70, 50, 20, 3)],
    }


DESIGNS = designs()
each_design = pytest.mark.parametrize("codes", DESIGNS.values(), ids=DESIGNS)
each_method = pytest.mark.parametrize("method", ["factorised", "diagonal", "unformed", "multigrid"])


def force(method, monkeypatch):
    """Send a small design down the path that a large one would take."""
    if method != "factorised":
        monkeypatch.setattr(preconditioners, "CHEAP_PER_CELL", 0)
        monkeypatch.setattr(preconditioners, "CHEAP_ANYWAY", 60)
        monkeypatch.setattr(elimination, "MAX_FACTOR_WORK", 0)
        monkeypatch.setattr(elimination, "DIAGONAL_STEPS", 0 if method == "multigrid" else 1000)
    if method == "unformed":
        monkeypatch.setattr(elimination.Elimination, "matrix_cells", 1e12)


def dummy_variances(codes, factor, groups, weights=None, centre_weights=None):
    """The variance of each centred effect, from the pseudo-inverse of the dummies."""
    roots = 1.0 if weights is None else np.sqrt(weights)[:, None]
    start = sum(column.max() + 1 for column in codes[:factor])
    inverse = np.linalg.pinv(roots * dummies(codes), 1e-11)[start : start + len(groups)]
    means = (groups[:, None] == groups) * (1.0 if centre_weights is None else centre_weights)
    centred = inverse - means / means.sum(axis=1, keepdims=True) @ inverse
    return np.where(groups < 0, np.nan, np.sum(centred**2, axis=1)), centred * np.transpose(roots)
