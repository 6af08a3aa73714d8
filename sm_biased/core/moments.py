"""The mergeable summary of a set of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..utility.arrays import FloatArray, lengths, triangular


@dataclass(frozen=True, eq=False)
class EffectsCost:
    """What removing fixed effects from the rows has cost.

    Attributes
    ----------
    rank : int
        The degrees of freedom that they take.
    levels : tuple of int
        How many each factor has.
    rounding : ndarray
        For each column of ``[X y]``, the length below which what is left of it is only rounding.
    total : float
        The response's sum of squares about its mean, before the effects were removed.
    as_columns : int
        How many more of the effects the design holds as columns.
    """

    rank: int
    levels: tuple[int, ...]
    rounding: FloatArray
    total: float = 0.0
    as_columns: int = 0


@dataclass(frozen=True, eq=False)
class Moments:
    """Counts, means and a triangular factor of the centred ``[X y]``.

    With weights or a known error covariance everything refers to the whitened rows, and
    centring projects out the whitened constant.

    Attributes
    ----------
    nobs : int
        Number of rows.
    weight : float
        Sum of the weights: the squared length of the whitened constant.
    means : ndarray
        Weighted means of the columns of X, then of y.
    factor : ndarray
        Upper triangular, with ``factor.T @ factor`` the centred cross products. It has fewer
        rows than columns when the data have.
    log_weight : float
        Log-determinant of the errors' precision, which the likelihood needs.
    remainder : ndarray or float
        What rounding took from the means. Merging uses their differences, which for a column far
        from zero, such as a year or a time stamp, would otherwise lose several digits.
    absorbed : EffectsCost or None
        Set if these are rows less their fixed effects. Such moments do not merge.
    """

    nobs: int
    weight: float
    means: FloatArray
    factor: FloatArray
    log_weight: float = 0.0
    remainder: FloatArray | float = 0.0
    absorbed: EffectsCost | None = None

    def __post_init__(self) -> None:
        self.means.flags.writeable = False
        self.factor.flags.writeable = False

    @classmethod
    def empty(cls, n_columns: int) -> "Moments":
        """The moments of no rows of a design with ``n_columns`` regressors."""
        return cls(0, 0.0, np.zeros(n_columns + 1), np.zeros((0, n_columns + 1)))

    @cached_property
    def spread(self) -> FloatArray:
        """Length of each centred column."""
        return lengths(self.factor)

    @cached_property
    def size(self) -> FloatArray:
        """Length of each uncentred column."""
        return np.hypot(self.spread, np.sqrt(self.weight) * self.means)

    @property
    def n_absorbed(self) -> int:
        """The degrees of freedom that fixed effects took."""
        return self.absorbed.rank if self.absorbed else 0

    @property
    def uncentred(self) -> FloatArray:
        """A small matrix with the same cross products as the uncentred ``[X y]``."""
        return np.vstack([np.sqrt(self.weight) * self.means, self.factor])

    def as_block(self, origin: FloatArray) -> FloatArray:
        """A few rows with the same cross products as the whitened ``[1, X, y]`` less ``origin``."""
        block = np.zeros((len(self.factor) + 1, len(origin) + 1))
        block[0] = np.sqrt(self.weight) * np.concatenate([[1.0], self.means - origin])
        block[1:, 1:] = self.factor
        return block

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows together."""
        # Updating the means of the heavier part loses fewest digits.
        if other.weight > self.weight:
            return other.merge(self)
        if not other.nobs:
            return self
        weight = self.weight + other.weight
        share = other.weight / weight
        gap = (other.means - self.means) + (other.remainder - self.remainder)
        stacked = np.vstack([self.factor, other.factor, np.sqrt(self.weight * share) * gap])
        means, remainder = rounded_sum(self.means, self.remainder + share * gap)
        log_weight = self.log_weight + other.log_weight
        return Moments(
            self.nobs + other.nobs, weight, means, triangular(stacked), log_weight, remainder
        )


def rounded_sum(large: FloatArray, small: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The sum, and what rounding took from it."""
    total = large + small
    return total, (large - total) + small
