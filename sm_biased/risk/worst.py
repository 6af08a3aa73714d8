"""The extremes of a rule's risk: over an interval of noncentralities, and over everything."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar

from ..core.rule import Guarantee
from ..core.shrinkage import Threshold
from ..utility.arrays import FloatArray, lengths
from ..utility.checks import NotApplicable
from .curves import RuleRisk, ScalarRisk
from .noise import Noise
from .rays import Ray, both_ways, extreme_rays, grid, truths_along

FAR = 1e7  # A noncentrality by which the risk of a bounded rule has reached its limit.
FINALISTS = 6  # With fewer rays, the first round's noise sometimes hid the worst.
MANY_AXES = 100  # A loss with so many varies little from draw to draw, so a search needs fewer.
NOISY = 0.03  # A worst case with this standard error, as at a pre-test's hump, gets more draws.


def peak(
    function: Callable[[float], float], points: FloatArray, values: FloatArray, share: float = 1e-4
) -> float:
    """The maximum of a smooth function, placed to a ``share`` of the grid around its best value."""
    best = int(np.argmax(values))
    low, high = points[max(best - 1, 0)], points[min(best + 1, len(points) - 1)]
    if best in (0, len(points) - 1):
        inside = points[best] + (high + low - 2 * points[best]) / 1000
        if function(inside) <= values[best]:  # It rises all the way to the end.
            return float(values[best])
    found = minimize_scalar(
        lambda point: -function(point), bounds=(low, high), options={"xatol": share * (high - low)}
    )
    return float(max(values[best], -found.fun))


def risk_range(risk: RuleRisk, ray: Ray, low: float, high: float) -> tuple[float, float]:
    """The least and the greatest risk on part of a ray."""
    points = grid(ray.hypothesis.rank, low, high, 13) if high > low else np.array([low])
    curve = risk.along(ray, points)
    if curve.method != "exact" or np.ptp(curve.risk) == 0:
        return float(curve.risk.min()), float(curve.risk.max())
    at = partial(risk.at, ray)
    return -peak(lambda point: -at(point), points, -curve.risk), peak(at, points, curve.risk)


def worst_case(risk: RuleRisk, guarantee: Guarantee) -> tuple[float, str]:
    """The greatest risk at any coefficients, and how it is known.

    That is ``"exact"``, ``"guaranteed"``, ``"unbounded"`` or ``"found"``.
    """
    # Two matrices share a label, so only a named loss can be matched with a guarantee.
    proved = guarantee.loss == risk.loss.label and risk.loss.is_named
    if risk.rule.is_base or (proved and risk.experiment.is_classical):
        return 1.0, "exact" if risk.rule.is_base or risk.scalar else "guaranteed"
    if risk.scalar:
        worst = _worst_by_formula(risk.scalar)
        return worst, "unbounded" if math.isinf(worst) else "exact"
    rays = _rays(risk)
    if _is_unbounded(risk, both_ways(rays)):
        return math.inf, "unbounded"
    return _search(risk, risk.signed(rays)), "found"


def _worst_by_formula(scalar: ScalarRisk) -> float:
    def worst_at(point: float) -> float:
        return float(scalar.band(point)[1])

    limit, further = worst_at(FAR**2), worst_at(100 * FAR**2)
    if further > 50 * limit:  # It grows in step with the noncentrality.
        return math.inf
    rank, phi = scalar.hypothesis.rank, scalar.phi
    if isinstance(phi, Threshold) and math.isfinite(phi.cutoff):
        # Its one hump ends soon after the statistic passes the cutoff.
        points = grid(rank, 0, 2 * scalar.df_resid * max(phi.cutoff, phi.constant) + rank + 20, 7)
    else:
        points = grid(rank, 0, FAR**2, 200)
    return max(peak(worst_at, points, np.array([worst_at(at) for at in points]), 0.01), limit)


def _rays(risk: RuleRisk) -> list[Ray]:
    """The rays to search. They leave the fit's restriction, the rule's own, and zero slopes."""
    design, rays = risk.experiment.design, []
    hypotheses = [design.hypothesis(), risk.rule.hypothesis(design) or design.hypothesis()]
    for hypothesis in dict.fromkeys([*hypotheses, design.zero_slopes]):
        with suppress(NotApplicable):
            hypothesis.require_measurable(risk.experiment.observed)
            rays += extreme_rays(risk.experiment, hypothesis, risk.loss)
    return rays


def _is_unbounded(risk: RuleRisk, rays: list[Ray]) -> bool:
    """Whether, a billion standard errors out, the error still grows in step with the distance."""
    experiment, distances = risk.experiment, np.array([1e9, 1e10])
    quiet = Noise(
        np.zeros((1, experiment.design.rank)), np.full(1, float(experiment.design.df_resid))
    )
    errors = experiment.errors(risk.rule, truths_along(rays, distances)[:, :, None], quiet)
    near, far = (errors[:, n, 0] @ risk.loss.root.T / size for n, size in enumerate(distances))
    rounding, sizes = 1e-10 * math.sqrt(experiment.ols_risk(risk.loss)), lengths(far, axis=1)
    return bool(np.any((sizes > rounding) & (lengths(far - near, axis=1) < 1e-3 * sizes)))


def _search(risk: RuleRisk, rays: list[Ray]) -> float:
    """Close in on the worst point with few draws, then measure it on fresh ones."""
    logs = np.linspace(-0.5, np.log(2 * FAR) / 2, 8 if risk.experiment.is_slow(risk.rule) else 12)
    thinning = 2 if len(risk.loss.root) >= MANY_AXES else 1
    risks = risk.rough(truths_along(rays, np.exp(logs)), 128 * thinning)
    # Look more closely around the worst point of each of the worst few rays.
    finalists = np.argsort(-risks.max(axis=1))[:FINALISTS]
    offsets = np.linspace(-1, 1, 7) * (logs[1] - logs[0])
    around = logs[risks.argmax(axis=1)[finalists], None] + offsets
    truths = [truths_along([rays[n]], np.exp(near))[0] for n, near in zip(finalists, around)]
    finer = np.linspace(offsets[0], offsets[-1], 61)
    risks = CubicSpline(offsets, risk.rough(np.array(truths), 16 * thinning), axis=1)(finer)
    which, where = np.unravel_index(np.argmax(risks), risks.shape)
    distance = np.exp(around[which].mean() + finer[where])
    ray, point = rays[finalists[which]], np.array([distance**2 / 2])
    found = risk.along(ray, point)
    if found.std_err[0] > NOISY and not risk.experiment.is_slow(risk.rule):
        found = replace(risk, draws=5 * risk.count).along(ray, point)
    return float(found.risk[0])
