"""Repeated samples from a fit's design, drawn as OLS outcomes rather than as rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.design import Design
from ..core.hypothesis import Hypothesis
from ..core.loss import Loss
from ..core.outcome import Outcome
from ..core.robust import RobustCovariance
from ..core.rows import Rows
from ..core.rule import Rule, is_built_in
from ..least_squares.absorbed.within import less_effects
from ..least_squares.orthonormal import orthonormal_rows
from ..least_squares.regression_design import as_regression
from ..utility.arrays import FloatArray, lengths, symmetric_power
from ..utility.checks import check_count
from .noise import Noise, draw_noise

MIN_DRAWS, MAX_DRAWS = 100, 10_000_000
USUAL_DRAWS, COSTLY_DRAWS = 4096, 256
BLOCK_CELLS, ROW_CELLS = 2**16, 2**20  # Numbers in one batch of scores, and of simulated rows.


def check_draws(draws: int) -> int:
    """A number of draws within the stated limits."""
    return check_count("draws", draws, MIN_DRAWS, MAX_DRAWS)


@dataclass(frozen=True, eq=False)
class Experiment:
    """Normal scores on the design of an ``observed`` fit, whose error variance is ``scale``.

    Attributes
    ----------
    covariance : ndarray or None
        The true covariance of the scores, unless it is the classical one.
    estimates : RobustCovariance or None
        For a fit with a robust covariance, what the draws estimate it to be. These vary and are
        biased as that estimator is on this design.
    tilted : (Hypothesis, float) or None
        A restriction whose directions were found from a noisy covariance, and their `tilt`.
    """

    design: Design
    observed: Outcome
    scale: float
    covariance: FloatArray | None = None
    estimates: RobustCovariance | None = None
    tilted: tuple[Hypothesis, float] | None = None

    @classmethod
    def of(
        cls,
        design: Design,
        observed: Outcome,
        hypothesis: Hypothesis,
        errors: RobustCovariance | None,
        scale: float | None = None,
    ) -> "Experiment":
        """The experiment whose true covariance ``errors`` estimate, rescaled to any ``scale``."""
        if scale is None or errors is not None:
            observed.require_noise()
        scale = float(observed.scale) if scale is None else scale
        if errors is None:
            return cls(design, observed, scale)
        axes = hypothesis.basis, hypothesis.free_basis
        covariance = errors.denoised(*axes, float(observed.scale)) * (scale / observed.scale)
        estimates = observed.robust and observed.robust.simulated(*axes, covariance)
        tilt = errors.tilt(hypothesis.basis)
        tilted = (hypothesis, tilt) if tilt else None
        return cls(design, observed, scale, covariance, estimates, tilted)

    @property
    def is_classical(self) -> bool:
        """Whether the formulas for risk apply."""
        return self.covariance is None

    @cached_property
    def _root(self) -> FloatArray:
        return symmetric_power(np.asarray(self.covariance), 0.5)

    def with_covariance(self, white: FloatArray) -> FloatArray:
        """Standard normal rows, transformed to have the covariance of the scores."""
        return white * np.sqrt(self.scale) if self.is_classical else white @ self._root

    def ols_risk(self, loss: Loss) -> float:
        """The risk to which all others are relative."""
        risk = float(np.sum(self.with_covariance(loss.root) ** 2))
        if not risk > 0:
            raise ValueError(f"OLS has no risk under {loss.label}, so nothing is relative to it.")
        return risk

    def is_slow(self, rule: Rule) -> bool:
        """Whether a rule can afford only a few hundred draws."""
        rule = rule.simulated_as(self.design)
        return rule.is_costly or not takes_many_draws(rule, self.design, self.observed)

    def default_draws(self, rule: Rule) -> int:
        """Fewer for wide designs, where each draw costs more and its loss varies less."""
        if self.is_slow(rule):
            return COSTLY_DRAWS
        affordable = 2 ** int(np.log2(2**19 / self.design.rank))
        return min(max(affordable, COSTLY_DRAWS), USUAL_DRAWS)

    def noise(self, seed: int, size: int, groups: int) -> Iterator[Noise]:
        """Blocks that hold so many ``groups`` of ``size`` draws in all."""
        design = self.design
        return draw_noise(design.rank, design.df_resid, seed, size, groups, self.block_size)

    @property
    def block_size(self) -> int:
        """Draws that fit the processor's cache, but enough for matrix products to be quick."""
        return max(BLOCK_CELLS // self.design.rank, 256)

    def errors(self, rule: Rule, truth: FloatArray, noise: Noise) -> FloatArray:
        """A rule's error in the scores, (..., draws, rank), when the true scores are ``truth``.

        That broadcasts, so several truths, (truths, 1, rank), each get the same draws.
        """
        design, observed, error = self.design, self.observed, self.with_covariance(noise.white)
        scores = truth + error
        rss = np.broadcast_to(self.scale * noise.chisquare, scores.shape[:-1]).ravel()
        outcome = design.outcome(scores.reshape(len(rss), -1), rss)
        robust = self.estimates and self.estimates.cycled_over(len(rss))
        outcome = replace(outcome, df_interval=observed.df_interval, robust=robust)
        rule = rule.simulated_as(design)
        if takes_many_draws(rule, design, observed):
            params = rule.apply(design, outcome).params
        elif rule.needs_rows:
            params = self._with_rows(rule, outcome, noise)
        else:
            draws = (outcome.one_draw(index) for index in range(len(rss)))
            params = np.array([rule.apply(design, draw).params for draw in draws])
        require_finite(rule, params)
        moves = ((params - outcome.params) @ design.factor.T).reshape(scores.shape)
        if self.tilted:  # Another draw's noise supplies the random direction.
            hypothesis, tilt = self.tilted
            other = np.random.default_rng(0).permutation(noise.white)
            strays = tilt * other @ hypothesis.free_basis @ hypothesis.free_basis.T
            moves += lengths(moves @ hypothesis.basis, axis=-1)[..., None] * strays
        return error + moves

    def _with_rows(self, rule: Rule, outcome: Outcome, noise: Noise) -> FloatArray:
        """The rule's coefficients on rows that have exactly these OLS outcomes."""
        rng, (rows, axes, deviations) = np.random.default_rng(noise.seed), self._regressors
        step, parts = max(ROW_CELLS // len(rows), 1), []
        for start in range(0, len(outcome.rss), step):
            some = replace(outcome.some_draws(slice(start, start + step)), rows=rows)
            residuals = rng.standard_normal((len(some.rss), len(rows))) * deviations
            residuals = less_effects(rows, residuals)
            residuals -= residuals @ axes @ axes.T
            residuals *= (np.sqrt(some.rss) / lengths(residuals, axis=1))[:, None]
            params = rule.apply_to_draws(self.design, some, residuals)
            if params is None:
                responses = some.params @ rows.exog.T + rows.unwhiten(residuals.T).T
                draws = (
                    replace(some.one_draw(n), rows=replace(rows, endog=y))
                    for n, y in enumerate(responses)
                )
                params = np.array([rule.apply(self.design, draw).params for draw in draws])
            parts.append(params)
        return np.concatenate(parts)

    @cached_property
    def _regressors(self) -> tuple[Rows, FloatArray, FloatArray | float]:
        """The rows, the same made orthonormal, and the size of each one's errors."""
        purpose = "The risk of this rule"
        design, rows = as_regression(self.design, purpose), self.observed.require_rows(purpose)
        # Reading the rows also checks that they have not been edited.
        residuals = rows.whitened_residuals(self.observed.params, design.moments.means)
        rows = replace(rows, expected=None)
        return rows, orthonormal_rows(design, rows), 1.0 if self.is_classical else residuals


def require_finite(rule: Rule, params: FloatArray) -> None:
    """Refuse to average over draws in which a rule failed."""
    if not np.isfinite(params).all():
        raise ValueError(f"{rule} must give finite coefficients; in a simulated sample it did not.")


def takes_many_draws(rule: Rule, design: Design, observed: Outcome) -> bool:
    """Whether `apply` treats a leading axis as draws.

    A user's rule may be written for one sample, and would then fail or, worse, mix the draws. So
    it is tried both ways on outcomes of very different strength.
    """
    if rule.needs_rows or is_built_in(rule):
        return not rule.needs_rows

    def agrees() -> bool:
        sizes = np.geomspace(0.01, 1000, 11)
        white = np.random.default_rng(0).standard_normal((len(sizes), design.rank))
        hypothesis = design.hypothesis()
        scores = hypothesis.basis @ hypothesis.offset
        scores = scores + np.sqrt(observed.scale) * sizes[:, None] * white
        many = design.outcome(scores, observed.rss * np.linspace(0.5, 1.5, len(sizes)))
        robust = observed.robust
        if robust is not None:
            robust = robust.with_estimates(np.multiply.outer(np.sqrt(sizes), robust.matrix))
        many = replace(many, robust=robust)
        singly = np.array([rule.apply(design, many.one_draw(i)).params for i in range(len(sizes))])
        with suppress(ValueError, TypeError, IndexError):
            together = rule.apply(design, many).params
            gaps = (together - singly) @ design.factor.T / np.sqrt(observed.scale)
            return np.shape(together) == singly.shape and bool(np.abs(gaps).max() < 1e-6)
        return False

    return design.memo(f"takes many draws, classical: {observed.robust is None}", rule, agrees)
