"""Shrinking many noisy estimates, with the intervals of Armstrong, Kolesár and Plagborg-Møller."""

from dataclasses import dataclass

import numpy as np

from ..least_squares.absorbed.level_codes import averager
from ..utility.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    divide,
    lengths,
    squared_lengths,
    triangular,
)
from .critical_values import robust_critical

# The published formulas treat the regression as known. In simulations that holds up to this many
# coefficients and this leverage; with 50 coefficients a 95% interval can cover 57%.
FEW_COEFFICIENTS, LOW_LEVERAGE = 5, 0.499
# Shares of one below this are rounding.
NEGLIGIBLE = 1e-11


@dataclass(frozen=True)
class EffectMoments:
    """The variance and kurtosis of the true effects about their centre.

    The raw estimates are net of noise, and can be impossibly small. The others have a floor.
    """

    variance: float
    kurtosis: float
    raw_variance: float
    raw_kurtosis: float


@dataclass(frozen=True, eq=False)
class Shrunk:
    """Each unit's estimate and the half-length of its interval, and how they came about.

    ``params`` has the intercept first, and NaN for a coefficient that is not identified.
    """

    values: FloatArray
    half_lengths: FloatArray
    moments: EffectMoments
    params: FloatArray
    allows_for_regression: bool


@dataclass(frozen=True, eq=False)
class _Centre:
    """A weighted regression, whose hat matrix is ``basis @ basis.T * weights``."""

    residuals: FloatArray
    params: FloatArray
    basis: FloatArray
    is_estimable: BoolArray


def shrink_towards_centre(
    estimates: FloatArray,
    std_errs: FloatArray,
    covariates: FloatArray,
    weights: FloatArray,
    groups: IntArray,
    alpha: float,
) -> Shrunk:
    """Shrink each unit towards its group's mean plus a regression on the covariates.

    ``weights`` sum to one, and are zero where a standard error is infinite. With several groups
    the standard errors are those of the estimates less their group's weighted mean.
    """
    # In units of a typical standard error, eighth powers neither overflow nor underflow.
    unit = float(lengths(np.sqrt(weights) * np.where(weights > 0, std_errs, 0.0)))
    noise = (np.minimum(std_errs, 1e30 * unit) / unit) ** 2
    centre = _regress(estimates, covariates, weights, groups)
    residuals, rank = centre.residuals / unit, centre.basis.shape[1]
    leverage = weights * squared_lengths(centre.basis)
    allows = rank > FEW_COEFFICIENTS or (rank > 1 and leverage.max() > LOW_LEVERAGE)
    # Fitting the regression removes part of each unit's effect and noise from its residual, and
    # mixes in a little of the other units'.
    if allows:
        other_effects, other_noise = (_from_others(centre.basis, weights, v) for v in (1.0, noise))
    else:
        leverage = other_effects = other_noise = np.zeros(len(noise))
    in_group = _share_left_by_centring(weights, groups)
    effect_share = in_group * ((1 - leverage) ** 2 + other_effects)
    residual_noise = (1 - leverage) ** 2 * noise + other_noise
    informs = (weights > 0) & (effect_share > NEGLIGIBLE)
    if (spare := np.count_nonzero(weights) - rank - groups.max()) < 2:
        raise ValueError(
            "Shrinking needs at least two more units than there are means and coefficients to "
            f"estimate; got {spare} more. Use more units or fewer covariates."
        )
    moments = _moments(
        residuals[informs] ** 2 / effect_share[informs],
        residual_noise[informs] / effect_share[informs],
        weights[informs] / weights[informs].sum(),
    )
    signal = moments.variance * in_group
    kept, pulled = signal / (signal + noise), noise / (signal + noise)
    variance = (kept + pulled * leverage) ** 2 * noise + pulled**2 * other_noise
    squared_bias = pulled**2 * moments.variance * effect_share
    critical = robust_critical(divide(squared_bias, variance, 0.0), moments.kurtosis, alpha)
    values = estimates - pulled * centre.residuals
    return Shrunk(
        np.where(centre.is_estimable & (in_group > NEGLIGIBLE), values, np.nan),
        unit * critical * np.sqrt(variance),
        EffectMoments(
            unit * unit * moments.variance,
            moments.kurtosis,
            unit * unit * moments.raw_variance,
            moments.raw_kurtosis,
        ),
        centre.params,
        bool(allows),
    )


def _moments(squares: FloatArray, noise: FloatArray, weights: FloatArray) -> EffectMoments:
    """Method of moments, with the floors of the authors' posterior-mean truncation."""
    second = weights @ (squares - noise)
    fourth = weights @ (squares**2 - 6 * noise * squares + 3 * noise**2)
    variance = max(second, 2 * np.sum((weights * noise) ** 2) / (weights @ noise))
    floor = 1 + 32 * np.sum((weights * noise**2) ** 2) / (variance**2 * (weights @ noise**2))
    kurtosis = fourth / variance**2
    return EffectMoments(*map(float, (variance, max(kurtosis, floor), second, kurtosis)))


def _regress(
    estimates: FloatArray, covariates: FloatArray, weights: FloatArray, groups: IntArray
) -> _Centre:
    """Weighted least squares on the covariates and a constant for each group."""
    means, roots = averager(groups, weights), np.sqrt(weights)[:, None]
    within = np.column_stack([covariates, estimates])
    for _ in range(2):  # The second pass removes the rounding of a mean far from zero.
        within -= (means @ within)[groups]
    # Each column is measured against its uncentred length, which is the scale of its rounding.
    scale = lengths(roots * covariates)
    scale[scale == 0] = 1.0
    slopes, residuals = within[:, :-1] / scale, within[:, -1]
    _, singular, directions = np.linalg.svd(triangular(roots * slopes))
    rank = np.sum(singular > NEGLIGIBLE)
    root, null = directions[:rank].T / singular[:rank], directions[rank:].T
    basis = slopes @ root
    coordinates = (weights * residuals) @ basis
    params, typical = root @ coordinates / scale, weights @ covariates
    params = np.append(weights @ estimates - typical @ params, params)
    params[lengths(np.vstack([typical / scale @ null, null]), axis=1) > 1e-8] = np.nan
    # A unit without weight can have covariates about which the others say nothing.
    is_estimable = (weights > 0) | (lengths(slopes @ null, axis=1) < 1e-8)
    with_constant = np.column_stack([np.ones(len(basis)), basis])
    return _Centre(residuals - basis @ coordinates, params, with_constant, is_estimable)


def _from_others(
    basis: FloatArray, weights: FloatArray, variances: FloatArray | float
) -> FloatArray:
    """The variance that each unit's fit takes from the other units, which have these variances."""
    shares = weights**2 * variances
    everyone = np.einsum("ij,ij->i", basis @ (basis.T @ (shares[:, None] * basis)), basis)
    return np.maximum(everyone - shares * squared_lengths(basis) ** 2, 0.0)


def _share_left_by_centring(weights: FloatArray, groups: IntArray) -> FloatArray:
    """The variance of a true effect less its group's mean, over that of the effect.

    It is a half in a group of two, so small groups would otherwise understate the variance.
    """
    if not groups.any():
        return np.ones(len(groups))
    shares = averager(groups, weights).sum(axis=0)
    left = 1 - 2 * shares + np.bincount(groups, shares**2)[groups]
    return np.maximum(left, 0.0) * (np.bincount(groups, shares)[groups] > 0)
