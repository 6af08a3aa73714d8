"""A rule's risk relative to OLS along a ray: exact if it can be, and simulated if not."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from ..core.hypothesis import Hypothesis
from ..core.loss import Loss
from ..core.outcome import Truth
from ..core.rule import Rule
from ..core.shapes import ScalarRule
from ..core.shrinkage import Shrinkage, risk_terms
from ..utility.arrays import FloatArray, divide, lengths, squared_lengths
from ..utility.progress import with_progress
from .experiment import Experiment, Noise
from .rays import Ray, both_ways, extreme_rays

CONTROLS = 7
MAX_LOSSES = 2**21


@dataclass(frozen=True, eq=False)
class Curve:
    """Relative risks, and their standard errors if they were simulated."""

    risk: FloatArray
    std_err: FloatArray
    method: str

    @classmethod
    def exact(cls, risk: Iterable[float]) -> "Curve":
        values = np.fromiter(risk, float)
        return cls(values, np.zeros_like(values), "exact")


@dataclass(frozen=True, eq=False)
class ScalarRisk:
    """The exact relative risk of ``b - phi (b - b_R)``, without forming its MSE matrix."""

    hypothesis: Hypothesis
    phi: Shrinkage
    df_resid: int
    loss: Loss

    @cached_property
    def _weighted(self) -> FloatArray:
        basis, loss = self.hypothesis.basis, self.loss
        return (basis if loss.is_prediction else loss.root @ basis) / np.sqrt(np.sum(loss.root**2))

    def _risk(self, noncentrality: float, gap_loss: FloatArray | float) -> FloatArray:
        _, saving, cost = risk_terms(self.phi, self.hypothesis.rank, self.df_resid, noncentrality)
        return 1 - saving * np.sum(self._weighted**2) + cost * np.asarray(gap_loss)

    def at(self, truth: Truth) -> float:
        """The risk at given coefficients."""
        gap = self.hypothesis.departure(truth.scores) / math.sqrt(truth.scale)
        return float(self._risk(float(gap @ gap) / 2, np.sum((self._weighted @ gap) ** 2)))

    @cached_property
    def _extreme_weights(self) -> FloatArray:
        return self.loss.weighted(self.hypothesis)[0][[0, -1]] / np.sum(self.loss.root**2)

    def band(self, noncentrality: float) -> FloatArray:
        """The least and the greatest risk over all directions."""
        return np.sort(self._risk(noncentrality, 2 * noncentrality * self._extreme_weights))


@dataclass(frozen=True, eq=False)
class RuleRisk:
    """One rule's risk in an experiment. Equal seeds give every rule the same draws."""

    experiment: Experiment
    rule: Rule
    loss: Loss
    draws: int | None = None
    seed: int = 0

    @cached_property
    def scalar(self) -> ScalarRisk | None:
        """The closed form, for a rule that has it."""
        rule, design = self.rule, self.experiment.design
        if not (
            isinstance(rule, ScalarRule) and rule.has_scalar_risk and self.experiment.has_formulas
        ):
            return None
        phi = rule.exact_shrinkage(design)
        return ScalarRisk(rule.hypothesis(design), phi, design.df_resid, self.loss)

    @cached_property
    def _ols_risk(self) -> float:
        return self.experiment.ols_risk(self.loss)

    @cached_property
    def count(self) -> int:
        """The number of draws."""
        return self.draws or self.experiment.default_draws(self.rule)

    def along(self, ray: Ray, points: FloatArray) -> Curve:
        """The risk at each noncentrality."""
        return self.exact(ray, points) or self.simulated(ray, points)

    def exact(self, ray: Ray, points: FloatArray) -> Curve | None:
        """The risk by formula, or None."""
        experiment = self.experiment
        if self.rule.is_base:
            return Curve.exact(np.ones(len(points)))
        if not experiment.has_formulas:
            return None
        truths = (Truth(ray.at(point), experiment.scale) for point in points)
        if self.scalar:
            return Curve.exact(map(self.scalar.at, truths))
        risks = []
        for truth in truths:
            moments = self.rule.error_moments(experiment.design, truth)
            if moments is None:
                return None
            risks.append(self.loss.risk(moments.mse) / self._ols_risk)
        return Curve.exact(risks)

    def simulated(self, ray: Ray, points: FloatArray) -> Curve:
        """The mean loss, as the intercept of its regression on controls whose mean is zero."""
        gram, cross = np.zeros((CONTROLS, CONTROLS)), np.zeros((CONTROLS, len(points)))
        squares, centre = np.zeros(len(points)), np.zeros(len(points))
        for block, (noise, losses) in enumerate(self._blocks(ray, points)):
            centre = centre if block else losses.mean(axis=1)
            losses -= centre[:, None]
            controls = self._controls(ray, noise)
            gram += controls @ controls.T
            cross += controls @ losses.T
            squares += squared_lengths(losses)
        values, vectors = np.linalg.eigh(gram)
        used = values > 1e-10 * values[-1]  # Some controls coincide under some losses.
        inverse = (vectors[:, used] / values[used]) @ vectors[:, used].T
        slopes = inverse @ cross
        residual = np.maximum(squares - np.sum(slopes * cross, axis=0), 0)
        variance = inverse[0, 0] * residual / (self.count - used.sum())
        return Curve(np.maximum(centre + slopes[0], 0), np.sqrt(variance), "simulated")

    def _blocks(self, ray: Ray, points: FloatArray) -> Iterator[tuple[Noise, FloatArray]]:
        """Each block of draws with its losses, (points, draws)."""
        experiment, rule = self.experiment, self.rule
        size = min(experiment.block_size, MAX_LOSSES // len(points))
        blocks = experiment.noise(self.count, self.seed, size)
        steps = ((noise, ray.at(point)) for noise in blocks for point in points)
        total = math.ceil(self.count / size) * len(points)
        for noise, group in groupby(with_progress(steps, total, str(rule)), lambda step: step[0]):
            yield (
                noise,
                np.array([self.losses(experiment.errors(rule, t, noise)) for _, t in group]),
            )

    def losses(self, errors: FloatArray) -> FloatArray:
        """Each draw's loss over the risk of OLS."""
        weighted = errors if self.loss.is_prediction else errors @ self.loss.root.T
        return np.einsum("...j,...j", weighted, weighted) / self._ols_risk

    def _controls(self, ray: Ray, noise: Noise) -> FloatArray:
        """A row of ones, and rows that track the loss but have a mean of zero.

        They come from the losses of OLS and of its free part, from RSS, and from the OLS error
        along the ray: plain, squared, and weighted by the loss.
        """
        experiment, root, free = self.experiment, self.loss.root, ray.hypothesis.free_basis
        error, df = experiment.with_covariance(noise.white), experiment.df_noise
        weighted = root @ free
        free_risk = np.sum(experiment.with_covariance(weighted @ free.T) ** 2) / self._ols_risk
        lines = experiment.with_covariance(np.array([ray.step, (root @ ray.step) @ root]))
        along, across = divide(lines, lengths(lines, axis=1)[:, None], 0.0) @ noise.white.T
        return np.array(
            [
                np.ones(len(error)),
                self.losses(error) - 1,
                self.losses(error @ free @ free.T) - free_risk,
                (noise.chisquare - df) / math.sqrt(2 * df),
                along,
                along**2 - 1,
                across,
            ]
        )

    def signed(self, rays: list[Ray]) -> list[Ray]:
        """The rays and their opposites, unless those only change the sign of the response."""
        from_zero = all(ray.hypothesis is self.experiment.design.zero_slopes for ray in rays)
        plain = from_zero and self.rule.is_equivariant and self.rule.tested_restriction is None
        return rays if plain else both_ways(rays)

    def band(self, hypothesis: Hypothesis, points: FloatArray) -> tuple[FloatArray, str]:
        """The least and the greatest risk over directions, (2, points), and how they were found."""
        if self.rule.is_base:
            return np.ones((2, len(points))), "exact"
        if self.scalar and _same(self.scalar.hypothesis, hypothesis):
            return np.transpose([self.scalar.band(point) for point in points]), "exact"
        rays = self.signed(extreme_rays(self.experiment, hypothesis, self.loss))
        curves = [self.along(ray, points) for ray in rays]
        risks = np.array([curve.risk for curve in curves])
        return np.array([risks.min(axis=0), risks.max(axis=0)]), f"searched, {curves[0].method}"


def _same(one: Hypothesis, other: Hypothesis) -> bool:
    return np.array_equal(one.basis, other.basis) and np.array_equal(one.offset, other.offset)
