"""Ranks within groups, and what the posterior says of them. The largest effect has rank 1."""

import numpy as np
from scipy.special import ndtri

from ..covariance.sampling import by_size
from ..utility.arrays import FloatArray, IntArray
from .posterior import MAX_JOINT, Posterior

# Simulations draw about this many effects in all, within limits on the number of draws.
DRAWN_EFFECTS, MOST_DRAWS, FEWEST_DRAWS = 2_000_000, 4000, 200
# In larger groups of independent units, the ranks of all the others are as good as known.
MAX_SIMULATED = 150
MOST_BINS, HANDS = 2**18, 64


def rank_intervals(posterior: Posterior, groups: IntArray, alpha: float) -> FloatArray:
    """The best and the worst rank of each unit, between which its true one probably lies."""
    limits, rng = np.empty((2, len(groups))), np.random.default_rng(0)
    most = MAX_SIMULATED if posterior.correlations is None else MAX_JOINT
    for members in by_size(groups, batch_rows=len(groups)):
        if members.shape[1] > most:
            for units in members:
                means, deviations = posterior.means[units], posterior.deviations[units]
                limits[:, units] = _large_group_limits(means, deviations, alpha)
            continue
        count = int(np.clip(DRAWN_EFFECTS // (4 * members.size), FEWEST_DRAWS, MOST_DRAWS))
        draws = posterior.take(members.ravel()).draw(count, rng).reshape(count, *members.shape)
        ranks = np.empty(draws.shape, np.int16)
        np.put_along_axis(ranks, np.argsort(-draws), np.arange(members.shape[1]) + 1, axis=-1)
        ranks.sort(axis=0)
        beyond = int(count * alpha / 2)
        limits[:, members] = ranks[[beyond, -1 - beyond]]
    return limits


def top_chances(posterior: Posterior, groups: IntArray, share: float) -> FloatArray:
    """The chance that each unit is in the highest share of its group."""
    chances, rng = np.empty(len(groups)), np.random.default_rng(0)
    for members in by_size(groups, batch_rows=len(groups)):
        own, size = posterior.take(members.ravel()), members.shape[1]
        places, is_joint = max(round(share * size), 1), own.correlations is not None
        count = (
            MOST_DRAWS if is_joint else int(np.clip(DRAWN_EFFECTS // members.size, 2, MOST_DRAWS))
        )
        draws = own.draw(count, rng).reshape(count, *members.shape)
        ordered = np.sort(np.dstack([draws, np.full((count, len(members)), -np.inf)]))
        last_in, first_out = ordered[..., [-places]], ordered[..., [-places - 1]]
        is_top = (draws >= last_in).reshape(count, -1)
        # An independent unit's chance of beating the others' draws is known, and far less noisy.
        rivals = np.where(draws >= last_in, first_out, last_in).reshape(count, -1)
        chances[members.ravel()] = (is_top if is_joint else own.above(rivals)).mean(axis=0)
    return chances


def _large_group_limits(means: FloatArray, deviations: FloatArray, alpha: float) -> FloatArray:
    """Where the ends of each posterior interval rank, widened for the doubt about the others.

    Each posterior is stood in for by a few equally likely points, which are counted in fine bins.
    """
    n_bins = min(32 * len(means), MOST_BINS)
    centre, scale = means.mean(), deviations.mean()
    ends = np.arcsinh((np.array([means.min(), means.max()]) - centre) / scale) + np.array([-3, 3])
    gaps, spreads = (means - centre) / scale, deviations / scale

    def bins(shifts: FloatArray | float) -> IntArray:
        places = (np.arcsinh(gaps + shifts * spreads) - ends[0]) * (n_bins / np.ptp(ends))
        return np.clip(places, 0, n_bins - 1).astype(np.intp)

    points, middle = int(np.clip(DRAWN_EFFECTS // (10 * len(means)), 2, 200)), bins(0.0)
    # Neighbours take their points from different hands, so that between them they fill the tails.
    hands = middle * 25 % HANDS
    chances = (np.arange(points * HANDS).reshape(points, HANDS) + 0.5) / (points * HANDS)
    # The number of effects above each bin has this mean and variance, as a sum of coin tosses.
    expected, variance = np.zeros((2, n_bins))
    for row in chances:
        places = bins(ndtri(row)[hands])
        expected += np.bincount(places, minlength=n_bins) / points
        variance += np.bincount(places, (2 * row - 1)[hands], n_bins) / points
    expected, variance = (np.cumsum(v[::-1])[::-1] - v / 2 for v in (expected, variance))
    quantile = -ndtri(alpha / 2)
    rank, doubt = expected[middle] + 0.5, quantile**2 * np.maximum(variance[middle], 0.0)
    best = rank - np.sqrt((rank - expected[bins(quantile)] - 1) ** 2 + doubt)
    worst = rank + np.sqrt((rank - expected[bins(-quantile)]) ** 2 + doubt)
    return np.clip(np.rint([best, worst]), 1, len(means))
