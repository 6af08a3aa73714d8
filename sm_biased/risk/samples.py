"""Blocks of simulated OLS outcomes, for errors and regressors of any distribution."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ..core.outcome import Outcome
from ..core.rows import Rows
from ..least_squares.orthonormal import orthonormal_rows
from ..least_squares.reduction import reduce_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray
from .experiment import BLOCK_CELLS

if TYPE_CHECKING:
    from ..covariance.base import Covariance

Generator: TypeAlias = np.random.Generator
# Errors for ``count`` samples on these regressors, (count, rows).
ErrorDraw: TypeAlias = Callable[[Generator, FloatArray, int], FloatArray]


@dataclass(frozen=True, eq=False)
class Block:
    """Draws that share a design. ``rows`` has each one's data, unless none were generated."""

    design: RegressionDesign
    outcome: Outcome
    rows: list[Rows] | None = None

    def __len__(self) -> int:
        return len(self.outcome.rss)

    def singly(self) -> Iterator[Outcome]:
        """The draws one at a time."""
        for index in range(len(self)):
            rows = self.rows[index] if self.rows else None
            yield replace(self.outcome.one_draw(index), rows=rows)


@dataclass(frozen=True, eq=False)
class Population:
    """A design, its regressors, the true coefficients, and a fit under the covariance to use."""

    design: RegressionDesign
    exog: FloatArray
    params: FloatArray
    covariance: "Covariance"
    observed: Outcome

    @property
    def has_own_references(self) -> bool:
        """Whether each draw's reference is fitted to its own errors, so that draws come singly."""
        return self.covariance.fits_errors and self.covariance.calibrate

    def block_size(self, with_rows: bool) -> int:
        """Draws whose arrays take a few megabytes at most."""
        rank = self.design.rank
        if not with_rows:
            return max(BLOCK_CELLS // rank, 256)
        cells = rank**2 * self.covariance.is_robust
        return max(4 * BLOCK_CELLS // max(len(self.exog), cells), 1)

    def normal(self, rng: Generator, sizes: Iterable[int], scale: float) -> Iterator[Block]:
        """Under classical errors the scores and RSS are drawn directly, whatever the rows."""
        design, truth = self.design, self.design.factor @ self.params
        for size in sizes:
            scores = truth + np.sqrt(scale) * rng.standard_normal((size, design.rank))
            outcome = design.outcome(scores, scale * rng.chisquare(design.df_resid, size))
            yield Block(design, self.covariance.applied(design, outcome, None))

    def fixed(self, rng: Generator, sizes: Iterable[int], errors: ErrorDraw) -> Iterator[Block]:
        """New errors on the same regressors."""
        design, covariance, signal = self.design, self.covariance, self.exog @ self.params
        orthonormal = orthonormal_rows(design, Rows(signal, self.exog))
        for size in sizes:
            noise = errors(rng, self.exog, size)
            scores = noise @ orthonormal
            rss = np.sum((noise - scores @ orthonormal.T) ** 2, axis=1)
            outcome = design.outcome(design.factor @ self.params + scores, rss)
            outcome.require_noise()
            rows = [Rows(y, self.exog) for y in signal + noise]
            if self.has_own_references:
                robust = covariance.applied(design, outcome.one_draw(0), rows[0]).robust
                yield Block(design, covariance.attach(design, outcome, robust), rows)
            else:
                yield Block(
                    design, covariance.for_draws(design, self.observed, outcome, rows), rows
                )

    def random(
        self, rng: Generator, draws: int, errors: ErrorDraw, exog: Callable[[Generator], FloatArray]
    ) -> Iterator[Block]:
        """New regressors too, and so a design for each draw."""
        for _ in range(draws):
            regressors = exog(rng)
            rows = Rows(regressors @ self.params + errors(rng, regressors, 1)[0], regressors)
            design = RegressionDesign(
                reduce_rows(rows), self.design.layout, self.design.restriction
            )
            if design.rank != self.design.rank:
                raise ValueError(
                    f"Every design drawn must have the same rank; got {self.design.rank} and then "
                    f"{design.rank}. Make exog redraw a design in which a dummy is always zero."
                )
            outcome = design.outcome(design.observed.scores[None], design.observed.rss[None])
            one = self.covariance.applied(design, design.observed, rows)
            yield Block(design, self.covariance.attach(design, outcome, one.robust), [rows])
