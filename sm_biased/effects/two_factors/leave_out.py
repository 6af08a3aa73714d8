"""The variances of worker and firm effects, less the bias that their noise causes.

Each is a quadratic form in the matches' means, so its bias is a weighted sum of their error
variances. Kline, Saggio and Sølvsten (2020) estimate each of those from a fit that leaves the
match out. Arrays of three hold the workers' variance, the firms' variance and the covariance.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...utility.arrays import FloatArray, totals
from .matches import Matches
from .moves import Moves


@dataclass(frozen=True, eq=False)
class Components:
    """The estimates, and the leave-out ones' derivatives by each mean and their covariance."""

    plug_in: FloatArray
    leave_out: FloatArray
    derivatives: FloatArray
    covariance: FloatArray


def leave_out(
    matches: Matches, means: FloatArray, within_noise: FloatArray, inflation: float
) -> Components:
    """The components of a leave-out set whose matches have these centred ``means``.

    ``within_noise`` is each mean's variance as its own rows show it. Only stayers use it: without
    their one match they would have no effect. ``inflation`` restores to movers' residuals the noise
    that other terms took up.
    """
    workers, firms, moved = matches.workers, matches.firms, matches.of_mover
    moves, total = Moves(matches.take(moved), matches.firm_weights), matches.weights.sum()
    firm_effects = moves.effects(means[moved, None])[firms, 0]
    worker_effects = totals(workers, matches.shares * (means - firm_effects))[workers]
    residuals = (means - worker_effects - firm_effects)[moved]
    products = [worker_effects**2, firm_effects**2, worker_effects * firm_effects]
    plug_in = np.array(products) @ matches.weights / total

    # The coefficient of each match's squared mean in each plug-in estimate.
    (firm_part, own, shared), slack = moves.forms()
    slack = slack / inflation
    loadings = np.zeros((3, len(means)))
    loadings[:, moved] = [firm_part - own - 2 * shared, firm_part, own + shared - firm_part]
    loadings[0] += 1 / matches.worker_weights[workers] - 1 / total
    loadings *= matches.weights**2 / total
    noise = within_noise.copy()
    noise[moved] = means[moved] * residuals / slack
    estimates = plug_in - loadings @ noise

    # The variance is at most the sum of each mean's variance times the squared derivative by it.
    derivatives = _plug_in_derivatives(matches, moves, worker_effects, firm_effects) / total
    scaled, weights = loadings[:, moved].T / slack[:, None], matches.weights[moved, None]
    derivatives[moved] -= scaled * residuals[:, None]
    derivatives[moved] -= weights * moves.residuals(scaled * means[moved, None] / weights)
    noise[moved] = residuals**2 / slack
    return Components(
        plug_in, estimates, derivatives, derivatives.T @ (noise[:, None] * derivatives)
    )


def with_uncertain_controls(
    found: Components, weights: FloatArray, loadings: list[FloatArray], covariance: FloatArray
) -> Components:
    """The components less the bias, and plus the variance, that the controls' coefficients cause.

    Those have this ``covariance``, and ``loadings`` says how each match's worker effect and firm
    effect move with them.
    """
    shares = weights / weights.sum()
    worker, firm = (one - shares @ one for one in loadings)
    pairs = (worker, worker), (firm, firm), (worker, firm)
    bias = np.array([np.sum(covariance * ((one.T * shares) @ other)) for one, other in pairs])
    gradient = found.derivatives.T @ (worker + firm)
    total = found.covariance + gradient @ covariance @ gradient.T
    return replace(found, leave_out=found.leave_out - bias, covariance=total)


def _plug_in_derivatives(
    matches: Matches, moves: Moves, worker_effects: FloatArray, firm_effects: FloatArray
) -> FloatArray:
    """The derivatives of the three weighted sums of products by each match's mean."""
    workers, moved, zeros = matches.workers, matches.of_mover, np.zeros(len(firm_effects))
    mean_firm_effects = totals(workers, matches.shares * firm_effects)[workers]
    through_worker = np.array([2 * worker_effects, zeros, mean_firm_effects])
    through_firm = np.array([zeros, 2 * firm_effects, worker_effects]) - through_worker
    by_firm = np.column_stack(
        [totals(matches.firms, matches.weights * one) for one in through_firm]
    )
    derivatives = through_worker.T
    derivatives[moved] += moves.fitted(moves.solve(by_firm, 1e-6))
    return matches.weights[:, None] * derivatives
