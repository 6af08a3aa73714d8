"""Orthonormal directions along which an estimate is shrunk."""

from dataclasses import dataclass

import numpy as np

from ..utility.arrays import FloatArray
from .outcome import ErrorMoments, Outcome, Truth


@dataclass(frozen=True, eq=False)
class Directions:
    """A split of the scores into J directions that may be shrunk and the rest, which are free.

    Attributes
    ----------
    basis, free_basis : ndarray, rank by J and rank by (rank - J)
        Together an orthogonal matrix.
    offset : ndarray, (J,)
        Where the target lies along ``basis``.
    loadings, free_loadings : ndarray, K by J and K by (rank - J)
        The change in the coefficients for a unit step along each direction.
    anchor : ndarray, (K,)
        The target's coefficients when the free scores are zero.
    """

    basis: FloatArray
    offset: FloatArray
    loadings: FloatArray
    free_basis: FloatArray
    free_loadings: FloatArray
    anchor: FloatArray

    @property
    def rank(self) -> int:
        """J, the number of directions."""
        return self.basis.shape[1]

    def departure(self, scores: FloatArray) -> FloatArray:
        """Distance from the target along each direction; its squares sum to the extra RSS."""
        return scores @ self.basis - self.offset

    def target(self, scores: FloatArray) -> FloatArray:
        """Coefficients after full shrinkage: restricted least squares."""
        return self.anchor + (scores @ self.free_basis) @ self.free_loadings.T

    def rotated(self, rotation: FloatArray) -> "Directions":
        """The same target, with the directions recombined by an orthogonal J by J matrix."""
        return Directions(
            self.basis @ rotation,
            self.offset @ rotation,
            self.loadings @ rotation,
            self.free_basis,
            self.free_loadings,
            self.anchor,
        )

    def blend(self, outcome: Outcome, weight: FloatArray) -> FloatArray:
        """``weight`` on OLS and the rest on the target; exact at weights of 0 and 1."""
        weight = np.asarray(weight)[..., None]
        return weight * outcome.params + (1 - weight) * self.target(outcome.scores)

    def shrink(self, outcome: Outcome, factors: FloatArray) -> FloatArray:
        """Coefficients after multiplying each departure by its factor; factors of 1 give OLS."""
        kept = factors * self.departure(outcome.scores)
        shrunk = self.target(outcome.scores) + kept @ self.loadings.T
        return np.where(np.all(factors == 1, axis=-1, keepdims=True), outcome.params, shrunk)

    def error_moments(self, truth: Truth, factors: FloatArray) -> ErrorMoments:
        """Exact moments of `shrink` for factors that do not depend on the response."""
        bias = self.basis @ ((factors - 1) * self.departure(truth.scores))
        variance = np.eye(len(bias)) - (self.basis * (1 - factors**2)) @ self.basis.T
        return ErrorMoments(bias, truth.scale * variance + np.outer(bias, bias))
