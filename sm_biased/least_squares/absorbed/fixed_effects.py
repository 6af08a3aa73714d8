"""Fixed effects once they are solved for: plain arrays, to save or to send to other processes."""

from dataclasses import dataclass

import numpy as np

from ...core.rows import BLOCK_CELLS
from ...utility.arrays import BoolArray, FloatArray, IntArray
from .level_codes import Codes

# Entries of a null vector that differ by less than this are equal.
SAME = 1e-8


@dataclass(frozen=True, eq=False)
class FixedEffects:
    """The least-squares fit of each column of ``[X y]`` on the dummies of all the factors.

    Attributes
    ----------
    origin : ndarray
        A constant for each column. A row's fit is this plus the values of its levels.
    values : list of ndarray
        For each factor, levels by columns; NaN for a level without rows. They are one solution
        of many, so compare only levels that share one of the `groups`.
    null_vectors : list of ndarray
        For each factor, levels by a few changes to the effects that change no row's fit. They
        are chosen so that a contrast which they leave alone is estimable.
    """

    origin: FloatArray
    values: list[FloatArray]
    null_vectors: list[FloatArray]

    def demean(self, codes: Codes, exog: FloatArray, endog: FloatArray) -> FloatArray:
        """A new array of ``[X y]`` less its fit."""
        within = np.empty((len(endog), len(self.origin)))
        step = BLOCK_CELLS // (2 * len(self.origin)) + 1
        for span in (slice(start, start + step) for start in range(0, len(within), step)):
            block = within[span]
            block[:, :-1], block[:, -1] = exog[span], endog[span]
            # The origin goes first and alone, so that a column far from zero keeps its digits.
            block -= self.origin
            for values, column in zip(self.values, codes, strict=True):
                block -= values.take(column[span], axis=0)
        return within

    def of_response(self, codes: Codes) -> FloatArray:
        """The fit of the last column in some rows."""
        parts = (values[column, -1] for values, column in zip(self.values, codes))
        return self.origin[-1] + sum(parts)

    def estimable(self, codes: Codes) -> BoolArray:
        """Whether the data determine the fit of each new combination of levels.

        A code that is negative, or was never seen, stands for a new level.
        """
        known, change = np.ones(len(codes[0]), dtype=bool), np.zeros(())
        for factor, (vectors, column) in enumerate(zip(self.null_vectors, codes, strict=True)):
            known &= self.has_rows(factor, column)
            change = change + vectors.take(column, axis=0, mode="clip")
        return known & np.all(np.abs(change) <= SAME, axis=1)

    def has_rows(self, factor: int, codes: IntArray) -> BoolArray:
        """Whether each of some levels was in the data."""
        values = self.values[factor][:, 0]
        return (codes >= 0) & (codes < len(values)) & ~np.isnan(values.take(codes, mode="clip"))

    def groups(self, factor: int) -> IntArray:
        """A number for each level, shared by those whose difference the data determine.

        For two factors these are the connected groups. They are numbered from the most levels to
        the fewest, and a level without rows has -1.
        """
        seen = ~np.isnan(self.values[factor][:, 0])
        groups = np.full(len(seen), -1)
        groups[seen] = comparable_groups(self.null_vectors[factor][seen])
        return groups


def comparable_groups(null_vectors: FloatArray) -> IntArray:
    """A number for each row, shared by equal rows, from the largest group to the smallest."""
    labels = np.zeros(len(null_vectors), np.intp)
    for vector in null_vectors.T[np.ptp(null_vectors, axis=0) > SAME]:
        order = np.lexsort((vector, labels))
        starts = (np.diff(labels[order]) != 0) | (np.diff(vector[order]) > SAME)
        labels[order] = np.append(0, np.cumsum(starts))
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
