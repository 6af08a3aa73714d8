"""Penalties that minimise a criterion or meet a target, found for all draws at once.

The criteria are too flat at their minima for their values to fix k, so the searches find where
the derivative in log k changes sign, and use values only to choose among several minima.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ...utility.arrays import FloatArray, divide
from ...utility.checks import NotApplicable
from .canonical_fit import CanonicalFit, inner
from .formulas import Selector

# Takes a fit and the shares that are kept and removed.
Criterion = Callable[[CanonicalFit, FloatArray, FloatArray], FloatArray]

DECADE = math.log(10)
BATCH = 4096  # Draws searched at a time.


def search_grid(fit: CanonicalFit, per_decade: int, tail_step: float) -> FloatArray:
    """Values of log k: close together around the eigenvalues, where a criterion can turn often.

    Beyond them the steps are ``tail_step`` decades. Strong signals want a k far below the least
    eigenvalue, so the lower tail runs on until it is past the noise-to-signal ratio.
    """
    low, high = np.log(fit.eigenvalues[[-1, 0]]) + DECADE * np.array([-1.5, 1.5])
    noise = divide(fit.rss + fit.imposed, fit.nobs * fit.squares.sum(axis=-1), 1.0)
    decades = max(6.0, 1 - math.log10(np.min(noise, where=noise > 0, initial=1.0)))
    below, above = (DECADE * tail_step * np.arange(1, 1 + d / tail_step) for d in (decades, 6.0))
    core = np.linspace(low, high, 1 + math.ceil(per_decade * (high - low) / DECADE))
    return np.concatenate([low - below[::-1], core, high + above])


def solve(
    rising: Callable[[FloatArray], FloatArray], low: FloatArray, high: FloatArray
) -> FloatArray:
    """The root of a function that is negative at ``low`` and not at ``high``, for each element."""
    while np.max(high - low, initial=0.0) > 1e-7:
        middle = (low + high) / 2
        below = rising(middle) < 0
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    # The function is now a straight line to fourteen digits.
    start = rising(low)
    return low + (high - low) * np.clip(divide(start, start - rising(high), 0.5), 0, 1)


def minimize(value: Criterion, slope: Criterion, fit: CanonicalFit) -> FloatArray:
    """The k in [0, inf] with the least ``value``; ``slope`` has the sign of its derivative."""
    flat, grid = fit.flattened(), search_grid(fit, per_decade=8, tail_step=1)
    batches = (flat.take(slice(start, start + BATCH)) for start in range(0, fit.rss.size, BATCH))
    found = [_minimize_batch(value, slope, batch, grid) for batch in batches]
    return np.concatenate(found).reshape(fit.rss.shape)


def _minimize_batch(
    value: Criterion, slope: Criterion, fit: CanonicalFit, grid: FloatArray
) -> FloatArray:
    def at(curve: Criterion, draws: CanonicalFit, log_k: FloatArray) -> FloatArray:
        k = np.exp(log_k)
        return curve(draws, fit.kept(k), fit.removed(k))

    # Padding makes an end of the grid a minimum if the criterion falls towards it.
    falling = at(slope, fit.take(np.s_[:, None]), grid) < 0
    falling = np.pad(falling, [(0, 0), (1, 1)], constant_values=[(0, 0), (True, False)])
    draw, cell = np.nonzero(falling[:, :-1] & ~falling[:, 1:])
    minima, edges = fit.take(draw), np.pad(grid, 1, mode="edge")
    log_k = solve(partial(at, slope, minima), edges[cell], edges[cell + 1])
    k = np.select([cell == 0, cell == len(grid)], [0.0, np.inf], np.exp(log_k))
    order = np.lexsort([at(value, minima, log_k), draw])
    return k[order][np.unique(draw, return_index=True)[1]]


def _gcv_slope(fit: CanonicalFit, kept: FloatArray, removed: FloatArray) -> FloatArray:
    misfit = fit.residual_df(removed) * inner(fit.squares, kept * removed**2)
    return misfit - fit.residual_squares(removed) * inner(kept, removed)


def _cp_slope(fit: CanonicalFit, kept: FloatArray, removed: FloatArray) -> FloatArray:
    return inner(fit.squares, kept * removed**2) - fit.scale * inner(kept, removed)


def _penalized_squares(fit: CanonicalFit, removed: FloatArray) -> FloatArray:
    return fit.rss + fit.imposed + inner(fit.squares, removed)


def _reml(fit: CanonicalFit, kept: FloatArray, removed: FloatArray) -> FloatArray:
    """The restricted likelihood, to a negative power."""
    volume = np.exp(-np.log(removed).sum(axis=-1) / (fit.nobs - fit.n_free))
    return _penalized_squares(fit, removed) * volume


def _reml_slope(fit: CanonicalFit, kept: FloatArray, removed: FloatArray) -> FloatArray:
    misfit = (fit.nobs - fit.n_free) * inner(fit.squares, kept * removed)
    return misfit - _penalized_squares(fit, removed) * kept.sum(axis=-1)


SEARCHES = {
    "gcv": Selector("GCV", partial(minimize, lambda fit, _, removed: fit.gcv(removed), _gcv_slope)),
    "cp": Selector("Cp", partial(minimize, lambda fit, _, removed: fit.cp(removed), _cp_slope)),
    "reml": Selector("REML", partial(minimize, _reml, _reml_slope)),
}


def penalty_for_df(eigenvalues: FloatArray, n_free: int, df: float) -> float:
    """The k at which the hat matrix has trace ``df``."""
    count, wanted = len(eigenvalues), df - n_free
    if not 0 <= wanted <= count:
        raise NotApplicable(
            f"df must be between {n_free}, for the unpenalised coefficients, and "
            f"{n_free + count}, for no shrinkage; got {df:g}. It counts the intercept."
        )
    if wanted in (0, count):
        return 0.0 if wanted == count else math.inf

    def shortfall(log_k: FloatArray) -> FloatArray:
        return np.asarray(wanted - np.sum(eigenvalues / (eigenvalues + np.exp(log_k))))

    # The answer for equal eigenvalues, at the least and the greatest, brackets the root.
    low, high = np.log(eigenvalues[[-1, 0]] * (count - wanted) / wanted)
    return math.exp(solve(shortfall, low, high))


def penalty_for_norm(fit: CanonicalFit, bound: float) -> FloatArray:
    """The least k at which the penalised coefficients are no longer than ``bound``."""
    flat = fit.flattened()
    excess = flat.norm(np.ones(fit.rank)) / bound - 1
    long = flat.take(excess > 0)
    low, high = np.log(np.outer(fit.eigenvalues[[-1, 0]], excess[excess > 0]))
    k = np.zeros(len(excess))
    k[excess > 0] = np.exp(solve(lambda x: bound - long.norm(fit.kept(np.exp(x))), low, high))
    return k.reshape(fit.rss.shape)


def penalty_for_rss(fit: CanonicalFit, increase: float) -> FloatArray:
    """The k at which the residual sum of squares has risen so much; infinite if it cannot."""
    flat = fit.flattened()
    if not increase:
        return np.zeros(fit.rss.shape)
    # With equal eigenvalues k would be the eigenvalue over these odds, which brackets the root.
    odds = np.sqrt(flat.squares.sum(axis=-1) / increase) - 1
    within = flat.take(odds > 0)
    low, high = np.log(np.outer(fit.eigenvalues[[-1, 0]], 1 / odds[odds > 0]))

    def surplus(log_k: FloatArray) -> FloatArray:
        return inner(within.squares, fit.removed(np.exp(log_k)) ** 2) - increase

    k = np.full(len(odds), np.inf)
    k[odds > 0] = np.exp(solve(surplus, low, high))
    return k.reshape(fit.rss.shape)
