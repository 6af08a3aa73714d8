"""Risk to about two decimals in a few milliseconds, for the summary."""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from ..core.noncentral import Noncentrality
from ..utility.arrays import FloatArray, divide, lengths, totals
from .curves import RuleRisk
from .noise import Noise
from .rays import Ray, grid
from .worst import peak

PARTS = 8
# The parts of one Sobol sequence offset each other, so their spread overstates the error of their
# mean, usually twofold or more.
TOLERANCE = 0.0035
MAX_CELLS = 2**15  # Draws times coefficients, beyond which the figure stays rough.
PATIENCE_SECONDS = 0.25


@dataclass(frozen=True)
class QuickRisk:
    """Relative risk at the estimated noncentrality, and the most that the data allow.

    ``method`` is ``"exact"``, ``"simulated"``, or ``"rough"`` if only the first decimal is sure.
    """

    estimate: float
    cautious: float
    method: str


def quick_risk(risk: RuleRisk, ray: Ray, evidence: Noncentrality, alpha: float) -> QuickRisk | None:
    """The two figures, or None if even a rough one would keep the summary waiting."""
    low, high = evidence.interval(alpha)
    high = max(high, evidence.estimate)
    if (scalar := risk.scalar) and scalar.hypothesis is ray.hypothesis:
        return QuickRisk(*_exact(risk, ray, evidence.estimate, low, high), "exact")
    experiment, rank = risk.experiment, risk.experiment.design.rank
    is_slow = experiment.is_slow(risk.rule)
    if is_too_slow(risk, ray.at(evidence.estimate)):
        return None
    steps = 3 if is_slow else 4 if experiment.is_classical else 9
    # The risk of a rule that dominates has no hump to look for: it rises towards the base's.
    has_hump = not risk.rule.guarantee(experiment.design, experiment.observed).loss
    further = grid(ray.hypothesis.rank, low, high, steps) if has_hump else [high]
    points = [evidence.estimate, *further]
    truths = np.array([ray.at(point) for point in dict.fromkeys(points)])
    count = (256 if rank <= 12 else 32) if is_slow else 256 if rank < 100 else 64
    while True:
        noise = next(experiment.noise(0, count, 1))
        errors = experiment.errors(risk.rule, truths[:, None], noise)
        excess = _excess(risk, errors, noise)
        error = excess.reshape(len(truths), PARTS, -1).mean(axis=2).std(axis=1, ddof=1)
        error = error[0] / np.sqrt(PARTS)
        if is_slow or error < TOLERANCE or (count := 2 * count) * rank > MAX_CELLS:
            break
    worst = int(np.argmax(risks := excess.mean(axis=1)))
    # How many standard errors to move the truth: a t quantile, plus an allowance for bias in the
    # estimated direction, which grows with the number of restrictions.
    reach = rank**0.25 / 2 - special.stdtrit(max(evidence.df_denom, 3), alpha / 2)
    moved = [_uphill(risk, ray, truths[n], errors[n], noise, reach, high) for n in {0, worst}]
    errors = experiment.errors(risk.rule, np.array(moved)[:, None], noise)
    steeper = _excess(risk, errors, noise).mean(axis=1)
    cautious = max(risks[worst], steeper.max())
    if experiment.estimates and (matrices := experiment.estimates.estimates).ndim > 2:
        # The draws share a few simulated covariances, whose error more draws cannot reduce, so add
        # one standard error for it.
        turns = np.arange(count := excess.shape[1]) % min(len(matrices), count)
        means = totals(turns, excess[worst]) / np.bincount(turns)
        cautious += means.std() / np.sqrt(len(means))
    method = "simulated" if error < 4 * TOLERANCE else "rough"
    if exact := risk.exact(ray, np.array([evidence.estimate])):
        risks[0], method = exact.risk[0] - 1, "exact"
    return QuickRisk(max(1 + risks[0], 0.0), max(1 + cautious, 1 + risks[0], 0.0), method)


def _exact(
    risk: RuleRisk, ray: Ray, estimate: float, low: float, high: float
) -> tuple[float, float]:
    experiment, at = risk.experiment, partial(risk.at, ray)
    value = at(estimate)
    if risk.rule.guarantee(experiment.design, experiment.observed).loss == risk.loss.label:
        return value, max(value, at(high))
    points = grid(ray.hypothesis.rank, low, high, 4)
    risks = risk.along(ray, points).risk
    return value, max(risks.max() if np.ptp(risks) < 1e-4 else peak(at, points, risks, 0.05), value)


def _excess(risk: RuleRisk, errors: FloatArray, noise: Noise) -> FloatArray:
    """Each draw's loss less that of OLS."""
    return risk.losses(errors) - risk.losses(risk.experiment.with_covariance(noise.white))


def _uphill(
    risk: RuleRisk,
    ray: Ray,
    truth: FloatArray,
    errors: FloatArray,
    noise: Noise,
    reach: float,
    high: float,
) -> FloatArray:
    """The truth moved ``reach`` standard errors the way in which risk rises fastest.

    The data fix the direction of the truth no better than its distance, and for a rule such as
    ridge the direction matters. The gradient comes from the draws already made.
    The noncentrality stays within its limit.
    """
    experiment, hypothesis = risk.experiment, ray.hypothesis
    excess, root = _excess(risk, errors, noise), risk.loss.root
    # With the estimates held fixed, moving the truth changes their density and their error.
    shift = (errors - experiment.with_covariance(noise.white)).mean(axis=0) @ root.T @ root
    gradient = (excess - excess.mean()) @ noise.white / len(excess)
    gradient -= 2 * experiment.with_covariance(shift) / experiment.ols_risk(risk.loss)
    moved = truth + reach * experiment.with_covariance(divide(gradient, lengths(gradient), 0.0))
    departure = hypothesis.departure(moved)
    surplus = 1 - divide(np.sqrt(2 * high) * lengths(ray.step), lengths(departure), 1.0)
    return moved - np.maximum(surplus, 0.0) * hypothesis.basis @ departure


def is_too_slow(risk: RuleRisk, truth: FloatArray) -> bool:
    """Whether one draw takes so long that a few hundred would keep a summary waiting."""
    if not risk.experiment.is_slow(risk.rule):
        return False
    start = time.process_time()
    risk.experiment.errors(risk.rule, truth, next(risk.experiment.noise(0, 1, 1)))
    return time.process_time() - start > PATIENCE_SECONDS
