"""Ridge by the textbook route, on raw matrices, for the tests of the ridge family."""

import numpy as np

import sm_biased as smb
from tests.support import collinear_frame, formula_of

FRAME = collinear_frame(nobs=30, slopes=5, correlation=0.95, seed=3)
WEIGHTS = 0.5 + np.arange(len(FRAME)) % 4


def model_of(frame=FRAME, **options):
    return smb.BiasedRegression.from_formula(formula_of(frame), frame, **options)


def matrices(frame=FRAME, weights=None):
    """Whitened y and X, and the length of each centred column; the intercept's is 0."""
    x = np.column_stack([np.ones(len(frame)), frame.drop(columns="y")])
    weights = np.ones(len(frame)) if weights is None else weights
    scales = np.sqrt(weights @ (x - np.average(x, axis=0, weights=weights)) ** 2)
    scales[0] = 0.0
    return np.sqrt(weights) * frame["y"].to_numpy(), np.sqrt(weights)[:, None] * x, scales


def solve_ridge(y, x, penalties, target=0.0, restriction=None):
    """Solve the first-order conditions, with a multiplier for each restriction."""
    count = x.shape[1]
    rows, value = restriction or (np.zeros((0, count)), np.zeros(0))
    system = np.block([[x.T @ x + np.diag(penalties), rows.T], [rows, np.zeros((len(rows),) * 2)]])
    return np.linalg.solve(system, np.concatenate([x.T @ y + penalties * target, value]))[:count]


def deletion_error(y, x, estimate):
    """Mean squared error of ``estimate(y, x)`` on each row, when fitted to the others."""
    return np.mean(
        [(y[t] - x[t] @ estimate(np.delete(y, t), np.delete(x, t, 0))) ** 2 for t in range(len(y))]
    )
