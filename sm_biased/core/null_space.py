"""The exact dependencies among a design's columns, kept small enough for very wide designs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..utility.arrays import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Dependencies:
    """The columns at ``dependent`` equal those at ``kept`` times ``shares``."""

    kept: IntArray
    dependent: IntArray
    shares: FloatArray

    def vectors(self, which: slice | IntArray) -> FloatArray:
        """Some of the dependencies, each as a column of coefficients whose fit is zero."""
        dependent = self.dependent[which]
        vectors = np.zeros((len(self.kept) + len(self.dependent), len(dependent)))
        vectors[dependent, np.arange(len(dependent))] = 1.0
        vectors[self.kept] -= self.shares[:, which]
        return vectors


@dataclass(frozen=True, eq=False)
class NullSpace:
    """Combinations of ``width`` columns that vanish.

    ``find`` is None if there are none. It is called only when needed, because in a wide design it
    takes longer than the fit.
    """

    width: int
    find: Callable[[], Dependencies] | None = None

    @cached_property
    def dependencies(self) -> Dependencies:
        if self.find is None:
            return Dependencies(np.arange(self.width), np.arange(0), np.zeros((self.width, 0)))
        return self.find()

    @cached_property
    def matrix(self) -> FloatArray:
        """A column for each combination, K by (K - rank): large in a wide design."""
        return self.dependencies.vectors(slice(None))

    @cached_property
    def identified(self) -> BoolArray:
        """Whether the data determine each coefficient."""
        identified = np.zeros(self.width, dtype=bool)
        identified[self.dependencies.kept] = ~self.dependencies.shares.any(axis=1)
        return identified

    def estimable(self, contrasts: FloatArray) -> BoolArray:
        """Whether the data determine each row's combination of the coefficients."""
        if self.find is None:
            return np.ones(contrasts.shape[:-1], dtype=bool)
        found = self.dependencies
        kept, dependent = contrasts[..., found.kept], contrasts[..., found.dependent]
        bound = 1e-7 * (np.abs(dependent) + np.abs(kept) @ np.abs(found.shares))
        return np.all(np.abs(dependent - kept @ found.shares) <= bound, axis=-1)
