"""The covariance V of the estimates' errors, as far as shrinking needs to know it."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy.linalg import cho_factor, lapack

from ..utility.arrays import BoolArray, FloatArray

MAX_DENSE = 5000


class Marginal(Protocol):
    """The covariance T + V of the estimates, if the true effects have the diagonal covariance T."""

    def solve(self, columns: FloatArray) -> FloatArray:
        """Its inverse times a matrix with a row for each unit."""

    def inverse_diagonal(self) -> FloatArray:
        """The diagonal of its inverse."""

    def shrinkage_errors(self, pulls: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each shrunken value's variance and mean squared bias, were the centre known.

        With S = T(T + V)⁻¹, these are the diagonals of SVS' and (I - S)T(I - S)'. The
        ``pulls``, the inverse times the residuals, may show that T understates the bias.
        """


class Errors(Protocol):
    """The errors of some estimates. ``variances`` is the diagonal of V.

    If ``only_contrasts``, the estimates say nothing of the mean of any connected group: the
    inverse of the `Marginal` takes a group's constant to zero, and no intercept is fitted.
    """

    only_contrasts: ClassVar[bool]

    @property
    def variances(self) -> FloatArray: ...

    def take(self, used: BoolArray) -> Self:
        """The errors of some of the units."""

    def plus(self, prior_variances: FloatArray) -> Marginal:
        """T + V, for the diagonal of T."""


@dataclass(frozen=True, eq=False)
class IndependentErrors:
    """A diagonal V, which may have infinite entries."""

    variances: FloatArray
    only_contrasts: ClassVar[bool] = False

    def take(self, used: BoolArray) -> "IndependentErrors":
        return IndependentErrors(self.variances[used])

    def plus(self, prior_variances: FloatArray) -> Marginal:
        return _Diagonal(prior_variances, self.variances, 1 / (prior_variances + self.variances))


@dataclass(frozen=True, eq=False)
class DenseErrors:
    """Any positive semidefinite V."""

    matrix: FloatArray
    only_contrasts: ClassVar[bool] = False

    @staticmethod
    def require_room(count: int) -> None:
        """Refuse more units than can be shrunk together in about a minute."""
        if count > MAX_DENSE:
            raise ValueError(
                f"At most {MAX_DENSE:,} correlated estimates can be shrunk together; got "
                f"{count:,}. If they are nearly independent, give shrink_effects their std_errs."
            )

    @property
    def variances(self) -> FloatArray:
        return np.diag(self.matrix)

    @property
    def typical_correlation(self) -> float:
        """The root mean square of the correlations between units."""
        known = self.take(self.variances > 0)
        count, deviations = len(known.matrix), np.sqrt(known.variances)
        squares = np.sum((known.matrix / deviations / deviations[:, None]) ** 2)
        return float(np.sqrt(max(squares - count, 0) / max(count * (count - 1), 1)))

    def take(self, used: BoolArray) -> "DenseErrors":
        return DenseErrors(self.matrix[np.ix_(used, used)])

    def plus(self, prior_variances: FloatArray) -> Marginal:
        root, _ = cho_factor(self.matrix + np.diag(prior_variances), check_finite=False)
        upper = np.triu(lapack.dpotri(root, overwrite_c=True)[0])
        return _Dense(prior_variances, self.matrix, upper + np.triu(upper, 1).T)


@dataclass(frozen=True, eq=False)
class _Diagonal:
    prior: FloatArray
    noise: FloatArray
    inverse: FloatArray

    def solve(self, columns: FloatArray) -> FloatArray:
        return self.inverse[:, None] * columns

    def inverse_diagonal(self) -> FloatArray:
        return self.inverse

    def shrinkage_errors(self, pulls: FloatArray) -> tuple[FloatArray, FloatArray]:
        kept, pulled = self.prior * self.inverse, 1 / (1 + self.prior / self.noise)
        return kept * pulled * self.prior, pulled**2 * self.prior


@dataclass(frozen=True, eq=False)
class _Dense:
    prior: FloatArray
    noise: FloatArray
    inverse: FloatArray

    def solve(self, columns: FloatArray) -> FloatArray:
        return self.inverse @ columns

    def inverse_diagonal(self) -> FloatArray:
        return np.diag(self.inverse)

    def shrinkage_errors(self, pulls: FloatArray) -> tuple[FloatArray, FloatArray]:
        kept, pulled = self.prior[:, None] * self.inverse, self.noise @ self.inverse
        # SV = T(I - S)', which saves a product.
        return np.einsum("ij,ji->i", kept, pulled) * self.prior, pulled**2 @ self.prior
