"""True coefficients that leave a hypothesis in a fixed direction."""

from dataclasses import dataclass

import numpy as np

from ..core.hypothesis import Hypothesis
from ..core.loss import Loss, resolve_loss
from ..utility.arrays import FloatArray, lengths
from .experiment import Experiment

MAX_NONCENTRALITY = 1e18
AXES_TRIED = 5  # Principal axes along which to search; risk varies smoothly between them.


@dataclass(frozen=True, eq=False)
class Ray:
    """True scores ``origin + sqrt(2 lambda) step``, for Judge and Bock's noncentrality lambda."""

    hypothesis: Hypothesis
    origin: FloatArray
    step: FloatArray

    @classmethod
    def towards(cls, experiment: Experiment, hypothesis: Hypothesis, way: FloatArray) -> "Ray":
        """The ray from the restricted estimate along ``way``, a departure of any length."""
        observed, basis, free = experiment.observed, hypothesis.basis, hypothesis.free_basis
        variance = np.sum(experiment.with_covariance(basis.T) ** 2) / hypothesis.rank
        origin = free @ (observed.scores @ free) + basis @ hypothesis.offset
        return cls(hypothesis, origin, basis @ (way / lengths(way)) * np.sqrt(variance))

    @classmethod
    def estimated(cls, experiment: Experiment, hypothesis: Hypothesis) -> "Ray":
        """The ray through the OLS estimate.

        If that satisfies the restrictions, each is missed by equally many of its standard errors.
        """
        scores = experiment.observed.scores
        way = hypothesis.departure(scores)
        if lengths(way) <= 1e-13 * max(lengths(scores), np.sqrt(experiment.observed.rss)):
            misses = hypothesis.matrix @ hypothesis.loadings
            way = np.asarray(
                np.linalg.solve(misses / lengths(misses, 1)[:, None], np.ones(len(way)))
            )
        return cls.towards(experiment, hypothesis, way)

    def at(self, noncentrality: float) -> FloatArray:
        """The true scores."""
        return self.origin + np.sqrt(2 * noncentrality) * self.step


def extreme_rays(experiment: Experiment, hypothesis: Hypothesis, loss: Loss) -> list[Ray]:
    """The estimated ray, then those on which a rule is likely to be at its best or worst.

    They are principal axes from the weakest to the strongest, the even mix of all of them, and the
    axes that the loss, or a robust covariance, weighs most and least.
    """
    basis = hypothesis.basis

    def axes(weighted: FloatArray) -> FloatArray:
        """The departures that a loss weighs, in order of weight."""
        if len(weighted) == 1:  # The same axes, far more quickly for one coefficient of many.
            return np.linalg.svd(weighted)[2][::-1]
        return np.linalg.eigh(weighted.T @ weighted)[1].T

    design = experiment.design
    standardized = resolve_loss(design, "standardized").root
    principal = design.memo("principal axes", hypothesis, lambda: axes(standardized @ basis))
    spaced = np.unique(np.linspace(0, len(principal) - 1, AXES_TRIED).round().astype(int))
    ways = [*principal[spaced], principal.sum(axis=0) / np.sqrt(len(principal))]
    if not loss.is_prediction:
        known: dict[Loss, FloatArray] = design.memo("loss's axes", hypothesis, dict)
        if loss not in known:
            known[loss] = axes(loss.root @ basis)[[0, -1]]
        ways += [*known[loss]]
    if not experiment.is_classical:
        ways += [*axes(experiment.with_covariance(basis.T).T)[[0, -1]]]
    repeats = np.triu(np.abs(np.inner(ways, ways)) > 1 - 1e-12, 1).any(axis=0)
    first = Ray.estimated(experiment, hypothesis)
    steps = np.array(ways)[~repeats] @ basis.T * lengths(first.step)
    return [first, *(Ray(hypothesis, first.origin, step) for step in steps)]


def truths_along(rays: list[Ray], distances: FloatArray) -> FloatArray:
    """True scores, (rays, distances, rank). A distance is the root of twice the noncentrality."""
    return np.array([ray.origin + np.outer(distances, ray.step) for ray in rays])


def both_ways(rays: list[Ray]) -> list[Ray]:
    """Each ray and its opposite."""
    return [*rays, *(Ray(ray.hypothesis, ray.origin, -ray.step) for ray in rays)]


def grid(rank: int, low: float, high: float, count: int) -> FloatArray:
    """Noncentralities evenly spaced near zero, where risk bends, and geometrically far from it."""
    points = np.geomspace(low + rank / 2, high + rank / 2, count) - rank / 2
    points[[0, -1]] = low, high
    return np.clip(points, low, high)  # Rounding could leave one just under zero.
