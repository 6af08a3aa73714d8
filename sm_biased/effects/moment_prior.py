"""One prior for all units, by the moments of Armstrong, Kolesár and Plagborg-Møller (2022)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..utility.arrays import FloatArray, divide, squared_lengths
from .critical_values import robust_critical
from .errors import DenseErrors
from .evidence import NEGLIGIBLE, EffectMoments, Evidence, Shrunk
from .posterior import NormalPosterior

# The published formulas treat the regression as known. In simulations that holds up to this many
# coefficients and this leverage; with 50 coefficients a 95% interval can cover 57%.
FEW_COEFFICIENTS, LOW_LEVERAGE = 5, 0.499


@dataclass(frozen=True, eq=False)
class Regression:
    """The weighted regression of the estimates on the covariates, and what its residuals show.

    Fitting removes a unit's ``leverage`` from its residual, and mixes in a little of the other
    units' effects and noise. So a residual holds ``effect_share`` times the variance of the
    effects, and ``other_noise`` besides its own.
    """

    coordinates: FloatArray
    residuals: FloatArray
    moments: EffectMoments
    leverage: FloatArray | float
    effect_share: FloatArray
    other_noise: FloatArray | float


def shrink_by_moments(evidence: Evidence, alpha: float) -> Shrunk:
    """Shrink independent estimates towards their regression."""
    fit, noise = regress(evidence), evidence.errors.variances
    moments = fit.moments
    signal = moments.variance * evidence.share_left_by_centring
    kept, pulled = signal / (signal + noise), 1 / (1 + signal / noise)
    # A unit with infinite noise keeps none of it, and has no leverage.
    own_noise = (kept + pulled * fit.leverage) ** 2 * np.minimum(noise, np.finfo(float).max)
    variance = own_noise + pulled**2 * fit.other_noise
    squared_bias = pulled**2 * moments.variance * fit.effect_share
    variance = np.maximum(variance, 1e-60 * squared_bias)
    critical = robust_critical(divide(squared_bias, variance, 0.0), moments.kurtosis, alpha)
    values, half_lengths = evidence.estimates - pulled * fit.residuals, critical * np.sqrt(variance)
    posterior = NormalPosterior(values, np.sqrt(variance + squared_bias))
    limits, notes = (
        (values - half_lengths, values + half_lengths),
        moment_notes(moments, bool(np.any(fit.leverage))),
    )
    return Shrunk(posterior, *limits, moments, fit.coordinates, notes=tuple(notes))


def moment_notes(moments: EffectMoments, allows_for_regression: bool) -> Iterator[str]:
    """What the summary says of the floors and the regression."""
    if moments.raw_variance < moments.variance:
        yield (
            "The variance is a floor, not an estimate: net of noise it is "
            f"{moments.raw_variance:.4g}. The effects may not differ at all."
        )
    if moments.raw_kurtosis < moments.kurtosis:
        yield f"The kurtosis is a floor; its estimate is {moments.raw_kurtosis:.4g}."
    if allows_for_regression:
        yield "The moments and intervals allow for the error in the regression's coefficients."


def regress(evidence: Evidence) -> Regression:
    """Weighted least squares on the covariates and a constant for each group."""
    weights, basis = evidence.weights, evidence.basis.columns
    noise, rank = np.where(weights > 0, evidence.errors.variances, 0.0), basis.shape[1]
    if isinstance(errors := evidence.errors, DenseErrors):
        # What all the errors share goes with their mean, and is in no residual.
        shared = (errors.matrix.sum() - noise.sum()) / (len(noise) * (len(noise) - 1))
        noise = np.maximum(noise - shared, NEGLIGIBLE * noise)
    residuals = evidence.centred(evidence.estimates)
    coordinates = (weights * residuals) @ basis
    residuals = residuals - basis @ coordinates
    coordinates[0] = weights @ evidence.estimates
    leverage: FloatArray | float = weights * squared_lengths(basis)
    other_effects: FloatArray | float
    other_noise: FloatArray | float
    if rank > FEW_COEFFICIENTS or (rank > 1 and np.max(leverage) > LOW_LEVERAGE):
        other_effects, other_noise = (_from_others(basis, weights, v) for v in (1.0, noise))
    else:
        leverage = other_effects = other_noise = 0.0
    share = evidence.share_left_by_centring * ((1 - leverage) ** 2 + other_effects)
    share = np.broadcast_to(share, weights.shape)
    informs = (weights > 0) & (share > NEGLIGIBLE)
    # In units of a typical error variance, fourth powers neither overflow nor underflow.
    unit = float(weights @ noise)
    divisors = unit * share[informs]
    moments = _moments(
        residuals[informs] ** 2 / divisors,
        ((1 - leverage) ** 2 * noise + other_noise)[informs] / divisors,
        weights[informs] / weights[informs].sum(),
    )
    moments = replace(
        moments, variance=unit * moments.variance, raw_variance=unit * moments.raw_variance
    )
    return Regression(coordinates, residuals, moments, leverage, share, other_noise)


def _moments(squares: FloatArray, noise: FloatArray, weights: FloatArray) -> EffectMoments:
    """Method of moments, with the floors of the authors' posterior-mean truncation."""
    second = weights @ (squares - noise)
    fourth = weights @ (squares**2 - 6 * noise * squares + 3 * noise**2)
    variance = max(second, 2 * np.sum((weights * noise) ** 2) / (weights @ noise))
    floor = 1 + 32 * np.sum((weights * noise**2) ** 2) / (variance**2 * (weights @ noise**2))
    kurtosis = fourth / variance**2
    return EffectMoments(*map(float, (variance, max(kurtosis, floor), second, kurtosis)))


def _from_others(
    basis: FloatArray, weights: FloatArray, variances: FloatArray | float
) -> FloatArray:
    """The variance that each unit's fit takes from the other units, which have these variances."""
    shares = weights**2 * variances
    everyone = np.einsum("ij,ij->i", basis @ (basis.T @ (shares[:, None] * basis)), basis)
    return np.maximum(everyone - shares * squared_lengths(basis) ** 2, 0.0)
