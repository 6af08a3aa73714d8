"""A design whose base estimate is least squares, and which therefore has X'X."""

from functools import cached_property

import numpy as np

from ..core.base_estimate import BaseEstimate
from ..core.design import Design
from ..core.moments import Moments
from ..restrictions.restriction import RestrictionLike
from ..utility.arrays import EPSILON, BoolArray, FloatArray
from ..utility.checks import NotApplicable, listing
from ..utility.layout import Layout
from .solution import find_basis


class RegressionDesign(Design):
    """The `Design` of some rows' ``moments``."""

    nobs: int

    def __init__(self, moments: Moments, layout: Layout, restriction: RestrictionLike = None):
        super().__init__(_least_squares(moments, layout), layout, restriction)
        self.moments = moments

    def estimable_rows(self, exog: FloatArray) -> BoolArray:
        """`estimable` for rows of regressors, in which subtracting effects may leave rounding."""
        known = self.estimable(exog)
        if absorbed := self.moments.absorbed:
            rounding = absorbed.rounding[:-1] @ np.abs(self.null)
            known |= np.all(np.abs(exog @ self.null) <= rounding, axis=1)
        return known

    @cached_property
    def row_scores(self) -> FloatArray:
        """Takes a block of `Rows.blocks`, centred on the means, to rows of the orthonormal X."""
        matrix = np.vstack([self.moments.means[:-1] @ self.root, self.root, np.zeros(self.rank)])
        if self.has_constant:  # These entries are known exactly.
            matrix[0] = matrix[:, 0] = 0.0
            matrix[0, 0] = 1 / np.sqrt(self.moments.weight)
        return matrix


def as_regression(design: Design, purpose: object) -> RegressionDesign:
    """The design, if it is that of a regression; else a refusal that names ``purpose``."""
    if not isinstance(design, RegressionDesign):
        raise NotApplicable(
            f"{purpose} needs the regressors of a linear regression, and only an estimate with its "
            "covariance is here. Use a rule that needs no more, such as Stein, Pretest or Mixed."
        )
    return design


def _least_squares(moments: Moments, layout: Layout) -> BaseEstimate:
    basis, size = find_basis(moments, layout.hasconst, layout.precision), moments.size
    if not basis.rank and moments.absorbed:
        raise ValueError(
            f"The absorbed effects account for every regressor: {listing(layout.names)}. Absorb "
            "fewer factors, or for the effects alone write 'y ~ 1 | factor'."
        )
    if not basis.rank:
        raise ValueError("Every regressor is zero in every row, so there is nothing to fit.")
    nobs = moments.nobs - moments.n_absorbed
    first, df_resid = int(basis.constant is not None), nobs - basis.rank
    noise = moments.absorbed.rounding if moments.absorbed else 4 * EPSILON * size
    rounding = noise[-1] + np.abs(basis.params) @ noise[:-1]
    is_perfect = basis.resid_length <= rounding or df_resid == 0
    return BaseEstimate(
        label="OLS",
        params=basis.params,
        root=basis.root,
        factor=basis.factor,
        scores=basis.scores,
        rss=0.0 if is_perfect else basis.resid_length**2,
        df_resid=df_resid,
        is_least_squares=True,
        n_slopes=basis.rank - first,
        slope_columns=np.any(basis.factor[first:], axis=0),
        sizes=size[:-1],
        spreads=(moments.spread if first else size)[:-1],
        null_space=basis.null_space,
        nobs=nobs,
        df_interval=df_resid,
        constant=basis.constant,
        means=moments.means[:-1],
        absorbs_effects=moments.absorbed is not None,
    )
