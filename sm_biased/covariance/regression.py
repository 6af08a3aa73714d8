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
    """Coefficients fitted to a design, or to some of its scores. It holds no rows.

    A block of centred rows times ``row_scores`` gives the orthonormal regressors.
    """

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

    def regressors_and_residuals(
        self, rows: Rows, indices: IntArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """The orthonormal regressors and the whitened residuals, of all the rows or of some."""
        columns = np.column_stack([self.row_scores, self.to_residuals])
        values = orthonormal_rows(replace(self, row_scores=columns), rows, indices)
        return values[:, :-1], values[:, -1]


@dataclass(frozen=True, eq=False)
class Piece:
    """Some of the rows, with each one's cluster or period as ``codes`` into ``labels``.

    If the codes are of periods, a chunk also has each row's group, if any, as ``panel_units``.
    """

    rows: Rows
    codes: IntArray | None = None
    labels: pd.Index | None = None
    is_chunk: bool = False
    panel_units: pd.Index | None = None

    def codes_in(self, labels: pd.Index) -> IntArray:
        """Each row's code among other labels; -1 if they lack its own."""
        assert self.codes is not None
        return self.codes if labels is self.labels else labels.get_indexer(self.labels)[self.codes]


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


Part = TypeVar("Part", bound=Mergeable)


@dataclass(frozen=True, eq=False)
class Reader:
    """Applies a function to each piece of a design's rows, and returns the merged results.

    Here there is one piece, ``in_memory``. A subclass reads chunks, and has None there.
    """

    design: RegressionDesign
    in_memory: Piece | None

    def __call__(self, accumulate: Callable[[Piece], Part]) -> Part:
        assert self.in_memory is not None
        return accumulate(self.in_memory)

    def some_units(self) -> tuple[Piece | None, float]:
        """All the rows of a share of a panel's units, if they can be had, and that share."""
        return self.in_memory, 1.0

    @property
    def level_counts(self) -> tuple[int, ...]:
        """A bound on the codes of each absorbed factor."""
        assert self.in_memory is not None
        return tuple(int(codes.max()) + 1 for codes in self.in_memory.rows.codes)
