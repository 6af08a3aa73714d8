"""A rule's risk relative to OLS along a ray: exact if it can be, and simulated if not."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from scipy.interpolate import make_interp_spline

from ..core.hypothesis import Hypothesis
from ..core.loss import Loss
from ..core.outcome import Truth
from ..core.rule import Rule
from ..core.shapes import ScalarRule
from ..core.shrinkage import Shrinkage, risk_terms
from ..utility.arrays import FloatArray, unit_rows
from ..utility.progress import with_progress
from .experiment import Experiment
from .noise import MAX_GROUP_SIZE, Noise, group_size
from .rays import Ray, both_ways, extreme_rays, truths_along

CONTROLS = 7  # The rows of `RuleRisk._controls`.
FEW_AXES = 3  # Only so many of a loss's axes fit in the evenly spread leading coordinates.
# Risk bends most within a few standard errors of the restriction, and ever less beyond. So it is
# interpolated from nodes that are evenly spaced in asinh(distance / BEND).
BEND, SPACING = 4.0, 0.15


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
            isinstance(rule, ScalarRule) and rule.has_scalar_risk and self.experiment.is_classical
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

    def at(self, ray: Ray, point: float) -> float:
        """The risk at one noncentrality."""
        return float(self.along(ray, np.array([point])).risk[0])

    def exact(self, ray: Ray, points: FloatArray) -> Curve | None:
        """The risk by formula, or None."""
        experiment = self.experiment
        if self.rule.is_base:
            return Curve.exact(np.ones(len(points)))
        if not experiment.is_classical:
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
        """The risk by simulation. With the default draws, close points are interpolated."""
        nodes = _nodes(points)
        if self.draws or len(points) <= len(nodes):
            return self._simulate(ray, np.sqrt(2 * points))
        found, distances = self._simulate(ray, nodes), np.sqrt(2 * points)
        known, wanted = np.arcsinh(nodes / BEND), np.arcsinh(distances / BEND)
        rough, risk = (make_interp_spline(known, found.risk, order)(wanted) for order in (3, 5))
        std_err = np.interp(wanted, known, found.std_err)
        # Where two splines disagree the risk bends too sharply for either, so simulate it.
        if (is_sharp := np.abs(risk - rough) > np.maximum(std_err, 5e-4)).any():
            direct = self._simulate(ray, distances[is_sharp])
            risk[is_sharp], std_err[is_sharp] = direct.risk, direct.std_err
        return Curve(np.maximum(risk, 0), std_err, "simulated")

    def _simulate(self, ray: Ray, distances: FloatArray) -> Curve:
        """The mean loss, as the intercept of its regression on controls whose mean is zero."""
        truths, size = ray.origin + np.outer(distances, ray.step), group_size(self.count)
        groups = math.ceil(self.count / size)
        gram, cross = np.zeros((CONTROLS, CONTROLS)), np.zeros((CONTROLS, len(truths)))
        means = []  # Each group's, of the controls and then of the losses.
        for noise, losses in self._blocks(truths, self._noise(size, groups), groups * size):
            controls = self._controls(ray, noise)
            gram += controls @ controls.T
            cross += controls @ losses.T
            rows = np.vstack([controls, losses])
            means.append(rows.reshape(len(rows), -1, size).mean(axis=2))
        # Some controls coincide under some losses.
        slopes = np.linalg.pinv(gram, 1e-10, hermitian=True) @ cross
        controls, losses = np.split(np.hstack(means), [CONTROLS])
        std_err = np.std(losses - slopes.T @ controls, axis=1, ddof=1) / math.sqrt(groups)
        return Curve(np.maximum(slopes[0], 0), std_err, "simulated")

    def rough(self, truths: FloatArray, share: int) -> FloatArray:
        """The risk at many true scores, (..., rank), from one in ``share`` of the draws.

        They are other draws than `along` takes, so a point chosen here is measured there afresh.
        """
        size = 2 ** int(np.log2(np.clip(self.count / share / 2, 2, MAX_GROUP_SIZE)))
        noise = next(replace(self, seed=self.seed + 1)._noise(size, 1)).mirrored()
        ((_, losses),) = self._blocks(truths.reshape(-1, truths.shape[-1]), [noise], 2 * size)
        ols = self.losses(self.experiment.with_covariance(noise.white))
        return (1 + losses.mean(axis=1) - ols.mean()).reshape(truths.shape[:-1])

    def _noise(self, size: int, groups: int) -> Iterator[Noise]:
        """The first coordinates are the most evenly spread, so a loss of few axes gets them."""
        experiment, root = self.experiment, self.loss.root
        blocks = experiment.noise(self.seed, size, groups)
        if len(root) > FEW_AXES:
            return blocks
        basis = experiment.design.hypothesis().basis
        axes = experiment.with_covariance(np.vstack([root, root @ basis @ basis.T]))
        rotation = np.linalg.qr(axes.T, mode="complete")[0].T
        return (replace(noise, white=noise.white @ rotation) for noise in blocks)

    def _blocks(
        self, truths: FloatArray, blocks: Iterable[Noise], draws: int
    ) -> Iterator[tuple[Noise, FloatArray]]:
        """Each block of draws with its losses, (truths, draws)."""
        experiment, rule = self.experiment, self.rule
        at_once = 1 if experiment.is_slow(rule) else max(experiment.block_size // draws, 1)
        starts = range(0, len(truths), at_once)
        steps = ((noise, truths[at : at + at_once, None]) for noise in blocks for at in starts)
        total = math.ceil(draws / experiment.block_size) * len(starts)
        for noise, group in groupby(with_progress(steps, total, str(rule)), lambda step: step[0]):
            losses = [self.losses(experiment.errors(rule, some, noise)) for _, some in group]
            yield noise, np.vstack(losses)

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
        error, df = experiment.with_covariance(noise.white), experiment.design.df_resid
        weighted = root @ free
        free_risk = np.sum(experiment.with_covariance(weighted @ free.T) ** 2) / self._ols_risk
        lines = experiment.with_covariance(np.array([ray.step, (root @ ray.step) @ root]))
        along, across = unit_rows(lines) @ noise.white.T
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
        # Measure in full only the estimated ray, and those that are somewhere best or worst.
        distances = np.unique(np.quantile(np.sqrt(2 * points), np.linspace(0, 1, 7)))
        rough = self.rough(truths_along(rays, np.maximum(distances, 1)), 32)
        rays = [rays[n] for n in _envelope(rough)]
        curves = [self.along(ray, points) for ray in rays]
        risks = np.array([curve.risk for curve in curves])
        return np.array([risks.min(axis=0), risks.max(axis=0)]), f"searched, {curves[0].method}"


def _envelope(risks: FloatArray) -> list[int]:
    """The first row, and as few others as leave no column's range noticeably narrower."""
    chosen = [0]
    while True:
        excess = np.maximum(risks - risks[chosen].max(axis=0), risks[chosen].min(axis=0) - risks)
        if excess.max() < 0.002:
            return chosen
        chosen.append(int(np.argmax(excess.clip(0).sum(axis=1))))


def _nodes(points: FloatArray) -> FloatArray:
    """Distances along a ray, from which the risk at these noncentralities can be interpolated."""
    low, high = np.arcsinh(np.sqrt(2 * np.array([points.min(), points.max()])) / BEND)
    high = max(high, low + SPACING)
    return BEND * np.sinh(np.linspace(low, high, max(math.ceil((high - low) / SPACING) + 1, 6)))


def _same(one: Hypothesis, other: Hypothesis) -> bool:
    return np.array_equal(one.basis, other.basis) and np.array_equal(one.offset, other.offset)
