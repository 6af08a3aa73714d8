"""Calibration on a sketch: in closed form where that is quick, and otherwise by simulation."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ..core.calibration import RISK_DRAWS, Calibration, Hidden, WorkingModels
from ..utility.arrays import FloatArray, squared_lengths
from .base import DESIGN
from .sketch import Sketch
from .sketch_moments import SketchMoments
from .working_errors import WorkingErrors

PILOT_DRAWS, FEW_DRAWS = 12, 32
# A pilot finds degrees of freedom to about a fifth, which will do where t is nearly normal. Below
# each of these limits they matter more, and are found again from so many draws.
REFINEMENTS = ((150, FEW_DRAWS), (20, 128))
# Draws in a saved file (within so many cells), and for one joint test.
KEPT_DRAWS, MAX_DRAWS, KEPT_CELLS = 512, 4096, 500_000
MAX_MULTIPLICATIONS = 3e9  # Spent on one reference, about a third of a second.


class SketchCalibration(Calibration):
    """Calibrates under some working ``errors`` with ``weights``; by default, independent ones."""

    def __init__(
        self,
        sketch: Sketch,
        df_test: float,
        hidden: Hidden | None = None,
        errors: Sequence[WorkingErrors] = (),
        weights: FloatArray | None = None,
        assumes: str = DESIGN,
    ):
        errors = errors or [WorkingErrors(np.arange(len(sketch.inclusion)))]
        self._sketch, self._rank = sketch, sketch.adjusted.shape[1]
        self._moments = [SketchMoments(sketch, one) for one in errors]
        truths, means = np.swapaxes([(one.truth, one.mean) for one in self._moments], 0, 1)
        models = WorkingModels(np.ones(1) if weights is None else weights, truths, means)
        super().__init__(df_test, assumes, models, hidden)

    def _degrees(self, contrasts: FloatArray, means: FloatArray) -> FloatArray | float:
        # The method depends on the design alone, so that a contrast has one reference. Only for
        # very many contrasts, as in predicting many rows, do the kept draws take over.
        work, df_share = (
            sum(one.multiplications for one in self._moments),
            self._sketch.df_share,
        )
        is_exact = work * self._rank <= MAX_MULTIPLICATIONS
        work = work if is_exact else 20 * KEPT_DRAWS * len(self._sketch.inclusion)
        if len(contrasts) > max(self._rank, 10 * MAX_MULTIPLICATIONS / work):
            return df_share * super()._degrees(contrasts, means)
        if is_exact:
            pairs = zip(self._moments, means)
            return df_share * np.array([one.degrees(contrasts, mean) for one, mean in pairs])
        assert self.models is not None
        likeliest, rng = self._moments[self.models.weights.argmax()], self._generator
        dfs = np.tile(likeliest.simulated_degrees(contrasts, PILOT_DRAWS, rng(0)), (len(means), 1))
        for below, count in REFINEMENTS:
            for row, one in zip(dfs, self._moments):
                if (noisy := row < below).any():
                    row[noisy] = one.simulated_degrees(contrasts[noisy], count, rng(count))
        return df_share * dfs

    @cached_property
    def first_draws(self) -> FloatArray:
        return self._as_saved(0, int(np.clip(KEPT_CELLS // self._rank**2, 4, RISK_DRAWS)))

    @cached_property
    def kept_draws(self) -> FloatArray:
        draws = self.first_draws
        while 2 * len(draws) <= min(KEPT_DRAWS, KEPT_CELLS // self._rank**2):
            draws = np.concatenate([draws, self._as_saved(len(draws), len(draws))])
        return draws

    def _as_saved(self, start: int, count: int) -> FloatArray:
        """Draws rounded as a file holds them, so that results are the same after loading."""
        draws = np.tril(self._simulate(np.eye(self._rank), start, count).astype(np.float32))
        return (draws + np.swapaxes(np.tril(draws, -1), 1, 2)).astype(float)

    def batches(self, basis: FloatArray) -> Iterator[FloatArray]:
        assert self.models is not None
        (rows, columns), width = self._sketch.regressors.shape, basis.shape[1]
        work = 20 * width**3 + rows * (2 * columns + 100 + 30 * width + width**2 // 4)
        affordable, done = min(MAX_MULTIPLICATIONS / work, MAX_DRAWS), 0
        while not done or done < affordable:
            count = done or int(
                np.clip(affordable / 4, 8, FEW_DRAWS if rows > 2000 else RISK_DRAWS)
            )
            draws = self._simulate(basis, done, count)
            yield self.models.relative(draws, basis, self.models.model_of_draws(done, count))
            done += count

    def _simulate(self, along: FloatArray, start: int, count: int) -> FloatArray:
        """Estimates for the draws from ``start`` on, each under its working model."""
        assert self.models is not None
        models, rng = self.models.model_of_draws(start, count), self._generator(start)
        draws = np.empty((count, along.shape[1], along.shape[1]))
        for model in np.unique(models):
            own = np.flatnonzero(models == model)
            draws[own] = self._moments[model].simulate(along, len(own), rng)
        return draws

    def _generator(self, start: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, start])

    @cached_property
    def _seed(self) -> int:
        """A seed made from the rows, so that the saved draws cannot be used to recover them."""
        leverages = np.sort(squared_lengths(self._sketch.regressors[:, : self._rank]))
        rounded = np.floor(leverages / leverages[-1] * np.pi * 1e4)
        return int.from_bytes(hashlib.sha256(rounded.astype("<i8").tobytes()).digest())
