"""Computes the adaptive estimator's tables: ``PYTHONPATH=. python tools/adaptive_tables.py``.

It takes a few minutes. Nothing here reads the tables, so they can be rebuilt from nothing.
"""

from pathlib import Path

import numpy as np
from scipy import optimize, special
from scipy.interpolate import CubicSpline

from sm_biased.rules.adaptive import lookup
from sm_biased.rules.adaptive.oracle import BIASES, bounded_mean_risk, combined_risk
from sm_biased.rules.adaptive.statistic_moments import (
    density,
    soft_threshold_error,
    spline_error_terms,
)

# Far from zero many rules are almost equally good. A slight price on shifting picks one of them.
PRICE = 1e-6
LINEAR, SQUARE = spline_error_terms(BIASES)


def oracle_share(bound):
    """The minimax risk for a bounded normal mean, over that of the best linear rule.

    It is the Bayes risk of the least favourable prior, which is symmetric. The gradient of the
    Bayes risk in the prior's masses is the risk of the posterior mean at their points.
    """
    if bound == 0:
        return 1.0
    points, step = np.linspace(0, bound, 81)[:, None], 0.1
    statistic = np.arange(-bound - 7, bound + 7, step)
    right, left = density(statistic - points), density(statistic + points)

    def objective(prior):
        mean = prior @ (points * (right - left)) / (prior @ (right + left) + 1e-300)
        risks = step * np.sum(right * (mean - points) ** 2, axis=1) * (1 + bound**-2)
        return -prior @ risks, -risks

    start = np.full(len(points), 1 / len(points))
    total = optimize.LinearConstraint(np.ones(len(points)), 1, 1)
    return -minimise(objective, start, [total], [(0, 1)] * len(points)).fun


def minimise(objective, start, constraints, bounds=None):
    """SLSQP, for an objective that returns its gradient too."""
    options = {"ftol": 1e-12, "maxiter": 3000}
    found = optimize.minimize(
        objective, start, method="SLSQP", jac=True, bounds=bounds, constraints=constraints,
        options=options,
    )  # fmt: skip
    if found.status not in (0, 8):  # 8: rounding error stopped the last line search.
        raise RuntimeError(found.message)
    return found


def oracle_errors(shares):
    """The oracle's error at each of ``BIASES``, from its tabulated shares."""
    return bounded_mean_risk(BIASES, CubicSpline(lookup.BOUNDS, shares))


def excess_regret(rho, errors, oracle):
    """(Regret - 1) / rho^2 at each bias. Unlike the regret, it still ranks rules at rho = 0."""
    return (errors - oracle) / combined_risk(rho, oracle)


def best_threshold(rho, oracle):
    """The soft threshold of least worst-case regret."""

    def worst(threshold):
        return excess_regret(rho, soft_threshold_error(threshold, BIASES), oracle).max()

    return optimize.minimize_scalar(worst, bounds=(0, 6), options={"xatol": 1e-9}).x


def spline_errors(knots):
    """The error of a spline as a guess of each bias, and the gradient of that in its knots."""
    slope = SQUARE @ knots
    return 1 + (slope - 2 * LINEAR) @ knots, 2 * (slope - LINEAR)


def best_spline(rho, oracle, excess=None):
    """The spline of least worst-case regret, whose error stays below 1 + ``excess`` if given.

    The errors are convex in the knots, so the minimum is global. The unknowns are the knots and a
    bound on the regret, in units of the regret of the soft threshold from which the search starts.
    """
    if excess == 0:
        return np.zeros(len(lookup.KNOTS) - 1)
    threshold = min(best_threshold(rho, oracle), np.sqrt(excess or np.inf))
    unit = excess_regret(rho, soft_threshold_error(threshold, BIASES), oracle).max()
    weights = 1 / (unit * combined_risk(rho, oracle))

    def slack(unknowns):
        errors = spline_errors(unknowns[1:])[0]
        below_bound = unknowns[0] - weights * (errors - oracle)
        return below_bound if excess is None else np.r_[below_bound, 1 + excess - errors]

    def slack_gradient(unknowns):
        gradient, ones = spline_errors(unknowns[1:])[1], np.ones(len(BIASES))
        below_bound = np.c_[ones, -weights[:, None] * gradient]
        return below_bound if excess is None else np.r_[below_bound, np.c_[0 * ones, -gradient]]

    def objective(unknowns):
        knots = unknowns[1:]
        return unknowns[0] + PRICE * knots @ knots, np.r_[1, 2 * PRICE * knots]

    start = np.r_[1, np.minimum(lookup.KNOTS[1:], threshold)]
    constraint = {"type": "ineq", "fun": slack, "jac": slack_gradient}
    knots = minimise(objective, start, [constraint]).x[1:]
    if excess is None:
        return knots
    # The margin keeps the cap between the biases of the grid, and after rounding to float32.
    return knots * min(1, (1 - 2e-4) * excess / (spline_errors(knots)[0].max() - 1))


def squared_biases(rho, knots):
    """(Equivalent bias / rho)^2 at each half-width, from the least coverage at any bias."""
    rho = max(rho, 0.02)  # The ratio has a limit at zero.
    rest = np.sqrt(1 - rho**2)  # The spread of the error that the statistic does not predict.
    step, biases = min(0.05, rest), BIASES[::4, None]
    statistic = np.arange(-9, biases.max() + 9, step)
    guess = statistic - lookup.spline_basis(statistic) @ knots
    mean, weights = rho * (guess - biases), step * density(statistic - biases)
    near = weights > 1e-18
    rows, mean, weights = np.nonzero(near)[0], mean[near], weights[near]

    def equivalent(width):
        tails = special.ndtr((mean - width) / rest) + special.ndtr((-mean - width) / rest)
        worst = np.bincount(rows, weights * tails).max()

        def gap(bias):
            return special.ndtr(bias - width) + special.ndtr(-bias - width) - worst

        return optimize.brentq(gap, 0, 20) if knots.any() and gap(0) < 0 else 0.0

    found = [equivalent(width) for width in np.maximum(lookup.HALF_WIDTHS, 0.05)]
    found[-1] = max(found[-1], equivalent(5), equivalent(6))  # It serves all wider intervals.
    return (np.array(found) / rho) ** 2


def optimal_rules(rho, oracle, shares=lookup.SHARES):
    """The uncapped rule's excess error, and each share's knots and squared biases."""
    uncapped = best_spline(rho, oracle)
    excess = (spline_errors(uncapped)[0].max() - 1) * (1 + 2e-4)
    splines = [uncapped if s == 1 else best_spline(rho, oracle, s * excess) for s in shares]
    return excess, splines, [squared_biases(rho, knots) for knots in splines]


def main():
    shares = [oracle_share(bound) for bound in lookup.BOUNDS]
    oracle = oracle_errors(shares)
    excess, noise, bias = zip(*(optimal_rules(rho, oracle) for rho in np.tanh(lookup.OPTIMAL_Z)))
    tables = {
        "oracle": shares,
        "threshold": [best_threshold(rho, oracle) for rho in np.tanh(lookup.SOFT_Z)],
        "excess": excess,
        "noise": noise,
        "bias": bias,
    }
    np.savez_compressed(
        Path(lookup.__file__).with_name(lookup.FILE_NAME),
        **{name: np.array(values, dtype=np.float32) for name, values in tables.items()},
    )


if __name__ == "__main__":
    main()
