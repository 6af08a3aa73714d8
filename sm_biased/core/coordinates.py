"""The named coefficients of a base estimate, and their orthonormal scores."""

from functools import cached_property

import numpy as np

from ..utility.arrays import BoolArray, FloatArray
from ..utility.layout import Layout
from .base_estimate import BaseEstimate


class Coordinates:
    """What is needed to read a restriction and to resolve it.

    Attributes
    ----------
    names : tuple of str
        The K coefficients.
    nobs, rank, df_resid, n_slopes : int
        ``nobs`` is net of any absorbed effects, and ``n_slopes`` is the rank less a constant.
    factor, root, constant, slope_columns : ndarray
        As in `BaseEstimate`. The first two map between coefficients and scores.
    """

    def __init__(self, base: BaseEstimate, layout: Layout):
        self.base, self.layout = base, layout
        self.factor, self.root, self.slope_columns = base.factor, base.root, base.slope_columns
        self.constant, self.n_slopes = base.constant, base.n_slopes
        self.names, self.nobs, self.rank = layout.names, base.nobs, len(base.scores)
        self.df_resid, self.has_constant = base.df_resid, base.constant is not None

    def estimable(self, contrasts: FloatArray) -> BoolArray:
        """Whether the data determine each row's combination of the coefficients."""
        return self.base.null_space.estimable(contrasts)

    @property
    def null(self) -> FloatArray:
        """Combinations of the coefficients that the data do not determine, K by (K - rank)."""
        return self.base.null_space.matrix

    @property
    def identified(self) -> BoolArray:
        """Whether the data determine each coefficient."""
        return self.base.null_space.identified

    @cached_property
    def scales(self) -> FloatArray:
        """Length of each column: centred if there is a constant, which itself gets zero."""
        return np.where(self.slope_columns, self.base.spreads, 0.0)
