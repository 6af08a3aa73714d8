"""What a prior is given, and what it gives back."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..least_squares.absorbed.level_codes import averager
from ..utility.arrays import BoolArray, FloatArray, IntArray, lengths, triangular
from .errors import Errors, IndependentErrors
from .posterior import Posterior

# Shares of one below this are rounding.
NEGLIGIBLE = 1e-11


@dataclass(frozen=True, eq=False)
class CovariateBasis:
    """Orthonormal ``columns`` that span a constant and the covariates less their groups' means.

    ``to_params`` takes coordinates on them to the intercept and the covariates' coefficients, with
    NaN for those that are not identified.
    """

    columns: FloatArray
    to_params: FloatArray
    is_estimable: BoolArray


@dataclass(frozen=True, eq=False)
class Evidence:
    """The units that have no missing cell.

    ``weights`` sum to one, and are zero where a standard error is infinite. With several ``groups``
    the errors are those of the estimates less their group's weighted mean.
    """

    estimates: FloatArray
    errors: Errors
    covariates: FloatArray
    nobs: FloatArray | None
    weights: FloatArray
    groups: IntArray

    @property
    def is_independent(self) -> bool:
        return isinstance(self.errors, IndependentErrors)

    def centred(self, values: FloatArray) -> FloatArray:
        """Less their group's weighted mean."""
        means = averager(self.groups, self.weights) if self.groups.any() else None
        for _ in range(2):  # The second pass removes the rounding of a mean far from zero.
            values = values - (
                self.weights @ values if means is None else (means @ values)[self.groups]
            )
        return values

    @cached_property
    def basis(self) -> CovariateBasis:
        """Orthonormal under the weights."""
        weights, roots = self.weights, np.sqrt(self.weights)[:, None]
        if not self.covariates.size:
            return CovariateBasis(np.ones_like(roots), np.ones((1, 1)), np.ones(len(roots), bool))
        # Each column is measured against its uncentred length, which is the scale of its rounding.
        scale = lengths(roots * self.covariates)
        scale[scale == 0] = 1.0
        slopes, typical = self.centred(self.covariates) / scale, weights @ self.covariates / scale
        _, singular, directions = np.linalg.svd(triangular(roots * slopes))
        rank = np.sum(singular > NEGLIGIBLE)
        root, null = directions[:rank].T / singular[:rank], directions[rank:].T
        to_params = np.block(
            [[np.ones(1), -typical @ root], [np.zeros((len(root), 1)), root / scale[:, None]]]
        )
        to_params[lengths(np.vstack([typical @ null, null]), axis=1) > 1e-8] = np.nan
        # A unit without weight can have covariates about which the others say nothing.
        is_estimable = (weights > 0) | (lengths(slopes @ null, axis=1) < 1e-8)
        columns = np.column_stack([np.ones(len(slopes)), slopes @ root])
        return CovariateBasis(columns, to_params, is_estimable)

    @cached_property
    def share_left_by_centring(self) -> FloatArray | float:
        """The variance of a true effect less its group's mean, over that of the effect.

        It is a half in a group of two, so small groups would otherwise understate the variance.
        """
        if not self.groups.any():
            return 1.0
        groups, shares = self.groups, averager(self.groups, self.weights).sum(axis=0)
        left = 1 - 2 * shares + np.bincount(groups, shares**2)[groups]
        return np.maximum(left, 0.0) * (np.bincount(groups, shares)[groups] > 0)


@dataclass(frozen=True)
class EffectMoments:
    """The variance and kurtosis of the true effects about their centre.

    The raw ones are moments net of noise, and can be impossibly small.
    """

    variance: float
    kurtosis: float
    raw_variance: float
    raw_kurtosis: float


@dataclass(frozen=True, eq=False)
class Shrunk:
    """What a prior makes of the evidence. The shrunken values are the posterior's means.

    ``coordinates`` are the centre's on the covariates' basis, and ``trend`` has its other terms.
    """

    posterior: Posterior
    lower: FloatArray
    upper: FloatArray
    moments: EffectMoments
    coordinates: FloatArray
    trend: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
