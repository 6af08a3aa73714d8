"""The posterior mean under a horseshoe prior, by Gibbs sampling: a peer for the prediction study.

Each slope is N(0, (sigma * local * overall)^2), with standard half-Cauchy scales (Carvalho, Polson
and Scott, 2010) and a flat prior on the intercept and on log sigma. Writing each half-Cauchy as a
mixture of inverse gammas makes every conditional standard (Makalic and Schmidt, 2016).
"""

import numpy as np


def horseshoe_slopes(tables, draws=2500, burn_in=500, seed=0):
    """Slopes for a stack of centred tables, the response last. Their chains run side by side."""
    rng = np.random.default_rng(seed)
    chains, rows, count = len(tables), tables.shape[1], tables.shape[2] - 1
    products = tables.mT @ tables
    gram, cross, total = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1:]
    root, identity = np.linalg.cholesky(gram), np.eye(count)

    def inverse_gamma(shape, scale):
        return scale / rng.standard_gamma(shape, scale.shape)

    local, overall = np.ones((chains, count)), np.ones((chains, 1))  # Both are squared scales.
    summed = np.zeros((chains, count))
    for step in range(burn_in + draws):
        penalty = 1 / (local * overall)
        # This noise has the posterior precision as its covariance, so one solve gives a draw.
        first, second = rng.standard_normal((2, chains, count))
        noise = np.vecdot(root, first[:, None]) + np.sqrt(penalty) * second
        solved = np.linalg.solve(gram + penalty[:, None] * identity, np.stack([cross, noise], -1))
        mean, error = solved[..., 0], solved[..., 1]
        variance = inverse_gamma((rows - 1) / 2, (total - np.vecdot(mean, cross)[:, None]) / 2)
        squares = (mean / np.sqrt(variance) + error) ** 2 / 2
        local = inverse_gamma(1, 1 / inverse_gamma(1, 1 + 1 / local) + squares / overall)
        spread = np.sum(squares / local, axis=1, keepdims=True)
        overall = inverse_gamma((count + 1) / 2, 1 / inverse_gamma(1, 1 + 1 / overall) + spread)
        if step >= burn_in:
            summed += mean  # Conditional means are less noisy than the draws.
    return summed / draws
