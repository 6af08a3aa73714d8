"""The extremes of a rule's risk: over an interval of noncentralities, and over everything."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from ..core.rule import Guarantee
from ..utility.arrays import FloatArray, lengths
from ..utility.checks import NotApplicable
from .curves import RuleRisk
from .experiment import Noise
from .rays import Ray, both_ways, extreme_rays, grid

FAR = 1e7


def peak(
    function: Callable[[float], float], points: FloatArray, values: FloatArray, share: float = 1e-6
) -> float:
    """The maximum of a smooth function, placed to a ``share`` of the grid around its best value."""
    best = int(np.argmax(values))
    low, high = points[max(best - 1, 0)], points[min(best + 1, len(points) - 1)]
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

    def at(point: float) -> float:
        return float(risk.along(ray, np.array([point])).risk[0])

    return -peak(lambda point: -at(point), points, -curve.risk), peak(at, points, curve.risk)


def worst_case(risk: RuleRisk, guarantee: Guarantee) -> tuple[float, str]:
    """The greatest risk at any coefficients, and ``"exact"``, ``"unbounded"`` or ``"found"``."""
    # Two matrices share a label, so only a named loss can be matched with a guarantee.
    proved = guarantee.loss == risk.loss.label and risk.loss.is_named
    if risk.rule.is_base or (proved and risk.experiment.has_formulas):
        return 1.0, "exact" if risk.rule.is_base or risk.scalar else "guaranteed"
    rays = _rays(risk)
    if any(_is_unbounded(risk, ray) for ray in both_ways(rays)):
        return math.inf, "unbounded"
    if scalar := risk.scalar:
        points = grid(scalar.hypothesis.rank, 0, FAR**2, 200)
        values = np.array([scalar.band(point)[1] for point in points])
        return peak(lambda point: scalar.band(point)[1], points, values), "exact"
    return _search(risk, risk.signed(rays)), "found"


def _rays(risk: RuleRisk) -> list[Ray]:
    """From the fit's restriction, from the rule's own, and from zero slopes."""
    design, rays = risk.experiment.design, []
    hypotheses = [design.hypothesis(), risk.rule.hypothesis(design) or design.hypothesis()]
    for hypothesis in dict.fromkeys([*hypotheses, design.zero_slopes]):
        with suppress(NotApplicable):
            hypothesis.require_measurable(risk.experiment.observed)
            rays += extreme_rays(risk.experiment, hypothesis, risk.loss)
    return rays


def _is_unbounded(risk: RuleRisk, ray: Ray) -> bool:
    """Whether, a billion standard errors out, the error still grows in step with the distance."""
    experiment, design = risk.experiment, risk.experiment.design
    quiet = Noise(np.zeros((1, design.rank)), np.full(1, float(experiment.df_noise)))
    near, far = (
        risk.loss.root @ experiment.errors(risk.rule, ray.origin + size * ray.step, quiet)[0] / size
        for size in (1e9, 1e10)
    )
    rounding = 1e-10 * math.sqrt(experiment.ols_risk(risk.loss))
    return bool(lengths(far) > rounding and lengths(far - near) < 1e-3 * lengths(far))


def _search(risk: RuleRisk, rays: list[Ray]) -> float:
    """Find the worst point on few draws, then measure it on fresh ones to avoid selection bias."""
    scout = replace(risk, draws=max(risk.count // 16, 24), seed=risk.seed + 1)
    points = np.geomspace(1, FAR, 8 if risk.experiment.is_slow(risk.rule) else 22)
    risks = np.array([scout.along(ray, points).risk for ray in rays])
    which, where = np.unravel_index(np.argmax(risks), risks.shape)
    ray, spacing = rays[which], points[1] / points[0]
    closer = np.append(0, points[where] * spacing ** np.linspace(-1, 1, 9))
    scout = replace(scout, draws=max(risk.count // 2, 24))
    best = closer[[np.argmax(scout.along(ray, closer).risk)]]
    return float(risk.along(ray, best).risk[0])
