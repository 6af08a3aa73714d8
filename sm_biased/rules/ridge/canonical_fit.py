"""Least squares in canonical coordinates, and the criteria by which a shrunken fit is judged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ...core.canonical import Canonical, tie_starts
from ...core.design import Design
from ...core.outcome import Outcome
from ...core.rows import BLOCK_CELLS
from ...utility.arrays import BoolArray, FloatArray, IntArray, divide
from ...utility.checks import NotApplicable


def inner(left: FloatArray, right: FloatArray) -> FloatArray:
    """Sums of products over the components, without storing the broadcast products."""
    return np.einsum("...j,...j", left, right)


def slices(count: int, cells: int) -> list[slice]:
    """Runs of ``count`` items that fit the processor's cache, when each takes so many ``cells``."""
    step = BLOCK_CELLS // max(cells, 1) + 1
    return [slice(start, start + step) for start in range(0, count, step)]


@dataclass(frozen=True, eq=False)
class CanonicalFit:
    """What a rule for choosing a penalty sees. A function given as ``Ridge(k=...)`` receives one.

    Attributes
    ----------
    eigenvalues : ndarray, (p,)
        The nonzero eigenvalues of Z'Z, largest first.
    vectors : ndarray, m by p
        Their eigenvectors.
    alpha, departure : ndarray, (..., p)
        The OLS coefficients of the components, and those times the roots of the eigenvalues.
    rss, scale : ndarray, (...)
        The OLS residual sum of squares, and that over ``df_resid``.
    imposed : ndarray, (...)
        What exact restrictions add to the residual sum of squares.
    nobs, df_resid, n_free : int
        ``nobs`` leaves out a row for each absorbed effect. ``n_free`` counts the unpenalised
        coefficients, the intercept among them.
    pools : ndarray, (m,)
        Equal for the columns of an interaction with a factor, which are an arbitrary basis.
    residuals : ndarray, (..., rows), or None
        The whitened OLS residuals of simulated draws, which have no response to read them from.
    """

    eigenvalues: FloatArray
    vectors: FloatArray
    departure: FloatArray
    rss: FloatArray
    imposed: FloatArray
    nobs: int
    df_resid: int
    n_free: int
    pools: IntArray
    residuals: FloatArray | None = None

    @classmethod
    def of(
        cls,
        design: Design,
        components: Canonical,
        outcome: Outcome,
        residuals: FloatArray | None = None,
    ) -> "CanonicalFit":
        """An outcome, seen along the components."""
        departure, count = components.departure(outcome.scores), len(components.eigenvalues)
        return cls(
            components.eigenvalues,
            components.vectors,
            departure[..., :count],
            np.asarray(outcome.rss),
            inner(departure[..., count:], departure[..., count:]),
            outcome.df_resid + design.rank,
            outcome.df_resid,
            components.free_basis.shape[1],
            components.pools,
            residuals,
        )

    def flattened(self) -> "CanonicalFit":
        """The same draws on a single leading axis."""
        departure = self.departure.reshape(self.rss.size, self.rank)
        return replace(
            self, departure=departure, rss=self.rss.ravel(), imposed=np.ravel(self.imposed)
        )

    def take(
        self, index: slice | IntArray | BoolArray | tuple[int | slice | None, ...]
    ) -> "CanonicalFit":
        """Some of the draws."""
        return replace(
            self, departure=self.departure[index], rss=self.rss[index], imposed=self.imposed[index]
        )

    @property
    def rank(self) -> int:
        """p, the number of components."""
        return len(self.eigenvalues)

    @property
    def alpha(self) -> FloatArray:
        return self.departure / np.sqrt(self.eigenvalues)

    @cached_property
    def squares(self) -> FloatArray:
        """The sum of squares that each component explains."""
        return self.departure**2

    @property
    def pooled_alpha2(self) -> FloatArray:
        """Squares of `alpha`, averaged over tied eigenvalues, whose components are arbitrary."""
        starts = tie_starts(self.eigenvalues)
        sizes = np.diff(starts, append=self.rank)
        means = np.add.reduceat(self.squares, starts, axis=-1) / sizes
        return np.repeat(means, sizes, axis=-1) / self.eigenvalues

    @property
    def scale(self) -> FloatArray:
        if self.df_resid <= 0:
            raise NotApplicable(
                "This needs the error variance, and there are too few rows to estimate it: "
                "no more than there are independent columns. Add rows, drop columns, or use Ridge "
                "with a number for k or with k='loo', 'gcv' or 'reml'."
            )
        return self.rss / self.df_resid

    def kept(self, k: ArrayLike) -> FloatArray:
        """The share of each component that ridge keeps."""
        return self.eigenvalues / (self.eigenvalues + np.asarray(k)[..., None])

    def removed(self, k: ArrayLike) -> FloatArray:
        """One less `kept`, with its digits intact when k is small."""
        k = np.minimum(k, 1e300)[..., None]
        return k / (self.eigenvalues + k)

    def norm(self, kept: FloatArray) -> FloatArray:
        """Length of the penalised coefficients, from the shares that are kept."""
        return np.sqrt(inner(self.squares, kept**2 / self.eigenvalues))

    # The methods below take the share of each component that is removed, (..., p).

    def residual_squares(self, removed: FloatArray) -> FloatArray:
        """The residual sum of squares after shrinking."""
        return self.rss + self.imposed + inner(self.squares, removed**2)

    def residual_df(self, removed: FloatArray) -> FloatArray:
        """Rows less the trace of the hat matrix."""
        return self.nobs - self.n_free - self.rank + removed.sum(axis=-1)

    def gcv(self, removed: FloatArray) -> FloatArray:
        """Generalised cross-validation, with the intercept counted."""
        spare = self.residual_df(removed)
        return divide(self.nobs * self.residual_squares(removed), spare**2, np.nan)

    def cp(self, removed: FloatArray) -> FloatArray:
        """Mallows' criterion."""
        misfit = divide(self.residual_squares(removed), self.scale, np.nan)
        return misfit + self.nobs - 2 * self.residual_df(removed)
