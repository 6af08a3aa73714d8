"""The fixed side of a regression, as every rule sees it."""

import copy
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .arrays import EPSILON, BoolArray, FloatArray
from .basis import find_basis
from .hypothesis import Hypothesis, all_slopes_zero, impose
from .layout import Layout
from .moments import Moments
from .outcome import Outcome, Truth
from .restriction import RestrictionLike, parse_restriction

T = TypeVar("T")


class Design:
    """The regressors, reduced to what estimators need.

    Parameters
    ----------
    moments : Moments
    layout : Layout
    restriction : restriction, optional
        What rules shrink towards when they name nothing. By default all slopes are zero.

    Attributes
    ----------
    names : tuple of str
        The K coefficients.
    nobs, rank, df_resid, n_slopes : int
        ``n_slopes`` is the rank less one for a constant.
    factor, root, null, constant : ndarray
        The maps between coefficients and orthonormal scores; see `Basis`.
    """

    def __init__(self, moments: Moments, layout: Layout, restriction: RestrictionLike = None):
        self.moments, self.layout, self.restriction = moments, layout, restriction
        self.basis = basis = find_basis(moments, layout.hasconst)
        self.factor, self.root = basis.factor, basis.root
        self.null, self.constant = basis.null, basis.constant
        self.names, self.nobs, self.rank = layout.names, moments.nobs, basis.rank
        if not self.rank:
            raise ValueError("Every regressor is zero in every row, so there is nothing to fit.")
        self.df_resid = self.nobs - self.rank
        self.has_constant = self.constant is not None
        self.n_slopes = self.rank - self.has_constant
        self._memo: dict[Hashable, tuple[object, Any]] = {}

    def with_restriction(self, restriction: RestrictionLike) -> "Design":
        """The same regressors under another default restriction, with nothing remembered."""
        design = copy.copy(self)
        design.restriction, design._memo = copy.deepcopy(restriction), {}
        return design

    def memo(self, purpose: str, key: object, build: Callable[[], T]) -> T:
        """``build()``, computed once for this design, purpose and key.

        Text and numbers are matched by value, any other key (a rule, a matrix) by identity.
        """
        by_value = key is None or isinstance(key, str | int | float)
        slot = (purpose, by_value, key if by_value else id(key))
        if slot not in self._memo:
            self._memo[slot] = (key, build())  # Holding the key stops its id from being reused.
        return self._memo[slot][1]

    def hypothesis(self, restriction: RestrictionLike = None) -> Hypothesis:
        """A restriction resolved on this design; None stands for the design's own."""
        given = self.restriction if restriction is None else restriction
        if given is None:
            return self.zero_slopes
        return self.memo("hypothesis", given, lambda: impose(self, parse_restriction(given, self)))

    @cached_property
    def zero_slopes(self) -> Hypothesis:
        """The hypothesis that the fit is constant, or zero in a model without a constant."""
        return all_slopes_zero(self)

    @cached_property
    def observed(self) -> Outcome:
        """The OLS fit of the response that came with the moments, under classical errors."""
        basis, size = self.basis, self.moments.size
        rounding = 4 * EPSILON * (size[-1] + np.abs(basis.params) @ size[:-1])
        perfect = basis.resid_length <= rounding or self.df_resid == 0
        rss = np.array(0.0 if perfect else basis.resid_length**2)
        return Outcome(basis.params, basis.scores, rss, self.df_resid, self.df_resid)

    def outcome(self, scores: FloatArray, rss: FloatArray) -> Outcome:
        """The classical outcome of draws with these scores and residual sums of squares."""
        return Outcome(scores @ self.root.T, scores, rss, self.df_resid, self.df_resid)

    def truth(self, params: FloatArray, scale: float) -> Truth:
        """True coefficients and error variance, in the form that exact risks take."""
        return Truth(self.factor @ params, scale)

    def estimable(self, contrasts: FloatArray) -> BoolArray:
        """Whether the data determine each row's combination of the coefficients."""
        bound = 1e-7 * (np.abs(contrasts) @ np.abs(self.null))
        return np.all(np.abs(contrasts @ self.null) <= bound, axis=-1)

    @cached_property
    def identified(self) -> BoolArray:
        """Whether the data determine each coefficient."""
        return ~self.null.any(axis=1)

    @cached_property
    def scales(self) -> FloatArray:
        """Length of each column: centred if there is a constant, which itself gets zero."""
        return np.where(self.slope_columns, self._lengths, 0.0)

    @cached_property
    def slope_columns(self) -> BoolArray:
        """Columns that vary, or all but columns of zeros in a model without a constant."""
        return self.factor[int(self.has_constant) :].any(axis=0)

    @property
    def _lengths(self) -> FloatArray:
        return (self.moments.spread if self.has_constant else self.moments.size)[:-1]

    def recentred(self, slopes: FloatArray) -> FloatArray:
        """Columns of coefficients, each with the intercept that leaves the mean fit unchanged."""
        if self.constant is None:
            return slopes
        return slopes - np.outer(self.constant, self.moments.means[:-1] @ slopes)

    @cached_property
    def row_scores(self) -> FloatArray:
        """Takes a block of `Rows.blocks`, centred on the means, to rows of the orthonormal X."""
        matrix = np.vstack([self.moments.means[:-1] @ self.root, self.root, np.zeros(self.rank)])
        if self.has_constant:  # These entries are known exactly.
            matrix[0] = matrix[:, 0] = 0.0
            matrix[0, 0] = 1 / np.sqrt(self.moments.weight)
        return matrix
