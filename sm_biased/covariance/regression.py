"""What a covariance is given: a fitted regression, and a way to go through its rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from ..core.moments import Moments
from ..core.rows import Rows, residual_coefficients
from ..least_squares.orthonormal import orthonormal_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Regression:
    """Coefficients fitted to a design, or to some of its scores. It is light enough to send."""

    moments: Moments
    row_scores: FloatArray
    params: FloatArray

    @classmethod
    def of(cls, design: RegressionDesign, params: FloatArray) -> "Regression":
        return cls(design.moments, design.row_scores, params)

    def restricted(self, basis: FloatArray, params: FloatArray) -> "Regression":
        """The regression on some orthonormal combinations of the scores, given its fit."""
        return replace(self, row_scores=self.row_scores @ basis, params=params)

    @property
    def rank(self) -> int:
        return self.row_scores.shape[1]

    @property
    def df_resid(self) -> int:
        return self.moments.nobs - self.moments.n_absorbed - self.rank

    @property
    def to_residuals(self) -> FloatArray:
        """The vector that turns a block of centred rows into residuals."""
        return residual_coefficients(self.params, self.moments.means)

    def rows_and_residuals(self, rows: Rows, positions: IntArray | None = None) -> FloatArray:
        """Orthonormal rows, all or some, with their residuals as a last column."""
        columns = np.column_stack([self.row_scores, self.to_residuals])
        return orthonormal_rows(replace(self, row_scores=columns), rows, positions)


@dataclass(frozen=True, eq=False)
class Piece:
    """Some of the rows. ``units`` gives each one's cluster or period, as a place in ``labels``.

    A chunk that is summed by period also has each row's group as ``members``, if there are groups.
    """

    rows: Rows
    units: IntArray | None = None
    labels: pd.Index | None = None
    is_chunk: bool = False
    members: pd.Index | None = None

    def places(self, labels: pd.Index) -> IntArray:
        """Each row's place in other labels; -1 if they lack its own."""
        assert self.units is not None
        return self.units if labels is self.labels else labels.get_indexer(self.labels)[self.units]


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


Part = TypeVar("Part", bound=Mergeable)


@dataclass(frozen=True, eq=False)
class Reader:
    """Goes through the rows of a ``design``: here, as one ``whole`` piece in memory.

    A subclass goes through chunks, and merges what each gave.
    """

    design: RegressionDesign
    whole: Piece | None

    def __call__(self, accumulate: Callable[[Piece], Part]) -> Part:
        assert self.whole is not None
        return accumulate(self.whole)

    @property
    def level_counts(self) -> tuple[int, ...]:
        """A bound on the codes of each absorbed factor."""
        assert self.whole is not None
        return tuple(int(codes.max()) + 1 for codes in self.whole.rows.codes)
