"""Published formulas for the ridge penalty."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...utility.arrays import FloatArray, divide, totals
from .canonical_fit import CanonicalFit, inner

MAX_ITERATIONS = 10_000


@dataclass(frozen=True)
class Selector:
    """A way to choose k for every draw, and its name in the summary."""

    label: str
    choose: Callable[[CanonicalFit], FloatArray]


def noise_ratio(fit: CanonicalFit) -> FloatArray:
    """The error variance over the squared length of the OLS slopes."""
    return divide(fit.scale, inner(fit.squares, 1 / fit.eigenvalues), np.inf)


def component_penalties(fit: CanonicalFit) -> FloatArray:
    """Hoerl and Kennard's penalty for each component, kept finite so that it can be averaged."""
    return np.clip(divide(fit.scale[..., None], fit.pooled_alpha2, np.inf), 1e-300, 1e300)


def _hkb(fit: CanonicalFit) -> FloatArray:
    return fit.rank * noise_ratio(fit)


def _thisted(fit: CanonicalFit) -> FloatArray:
    return (fit.rank - 2) * noise_ratio(fit) if fit.rank > 2 else np.zeros_like(fit.scale)


def _lawless_wang(fit: CanonicalFit) -> FloatArray:
    return divide(fit.rank * fit.scale, fit.squares.sum(axis=-1), np.inf)


def _iterated(fit: CanonicalFit) -> FloatArray:
    flat, tolerance = fit.flattened(), 20 * np.mean(1 / fit.eigenvalues) ** -1.3
    k = _hkb(flat)
    active = np.flatnonzero(np.isfinite(k))
    for _ in range(MAX_ITERATIONS):
        if not len(active):
            break
        draws = flat.take(active)
        update = divide(fit.rank * draws.scale, draws.norm(fit.kept(k[active])) ** 2, np.inf)
        rising = update > k[active] * (1 + max(tolerance, 1e-12))
        # Once k is this far above the eigenvalues the iteration diverges.
        update[update > 1e12 * fit.eigenvalues[0]] = np.inf
        k[active[rising]] = update[rising]
        active = active[rising & np.isfinite(update)]
    return k.reshape(fit.rss.shape)


def _dorugade_kashid(fit: CanonicalFit) -> FloatArray:
    # A coding can move inflation between an interaction's columns, but cannot change their mean.
    _, pools, sizes = np.unique(fit.pools, return_inverse=True, return_counts=True)
    variances, squares = (
        totals(pools, fit.vectors**2 @ fit.eigenvalues**power) / sizes for power in (-1, 1)
    )
    vif = variances * squares
    return np.maximum(_hkb(fit) - 1 / (fit.nobs * vif.max()), 0.0)


def _dorugade(fit: CanonicalFit) -> FloatArray:
    return 2 * fit.rank / fit.eigenvalues[0] * component_penalties(fit).sum(axis=-1)


def _cule(fit: CanonicalFit) -> FloatArray:
    """HKB on the first r components, for the r that is nearest its own variance df."""
    most = 1 + int(np.argmax(np.cumsum(fit.eigenvalues) >= 0.9 * fit.eigenvalues.sum()))
    alpha2, penalties, gaps = fit.pooled_alpha2, [], []
    for count in range(1, most + 1):
        rss = fit.rss + fit.imposed + alpha2[..., count:] @ fit.eigenvalues[count:]
        k = divide(count * rss, (fit.nobs - count) * alpha2[..., :count].sum(axis=-1), np.inf)
        penalties.append(k)
        gaps.append(np.abs(count - np.sum(fit.kept(k) ** 2, axis=-1)))
    return np.take_along_axis(np.array(penalties), np.argmin(gaps, axis=0)[None], axis=0)[0]


def _muniz(fit: CanonicalFit) -> FloatArray:
    return 1 / (fit.df_resid / fit.eigenvalues[0] + 1 / component_penalties(fit))


def _geometric_mean(values: FloatArray, axis: int) -> FloatArray:
    return np.exp(np.log(values).mean(axis=axis))


def _pooled(
    label: str,
    statistic: Callable[..., FloatArray],
    power: float = 1.0,
    penalties: Callable[[CanonicalFit], FloatArray] = component_penalties,
) -> Selector:
    """A statistic of a power of the components' own penalties."""
    return Selector(label, lambda fit: statistic(penalties(fit) ** power, axis=-1))


FORMULAS = {
    "hkb": Selector("Hoerl-Kennard-Baldwin", _hkb),
    "hk-iterated": Selector("iterated Hoerl-Kennard", _iterated),
    "lawless-wang": Selector("Lawless-Wang", _lawless_wang),
    "hk": _pooled("Hoerl-Kennard", np.min),
    "thisted": Selector("Thisted", _thisted),
    "dwivedi-srivastava": Selector("Dwivedi-Srivastava", noise_ratio),
    "kibria-am": _pooled("Kibria's mean", np.mean),
    "kibria-gm": _pooled("Kibria's geometric mean", _geometric_mean),
    "kibria-median": _pooled("Kibria's median", np.median),
    "km2": _pooled("Muniz-Kibria KM2", np.max, -0.5),
    "km3": _pooled("Muniz-Kibria KM3", np.max, 0.5),
    "km4": _pooled("Muniz-Kibria KM4", _geometric_mean, -0.5),
    "km5": _pooled("Muniz-Kibria KM5", _geometric_mean, 0.5),
    "km6": _pooled("Muniz-Kibria KM6", np.median, -0.5),
    "km8": _pooled("Muniz et al. KM8", np.max, -0.5, _muniz),
    "km9": _pooled("Muniz et al. KM9", np.max, 0.5, _muniz),
    "km10": _pooled("Muniz et al. KM10", _geometric_mean, -0.5, _muniz),
    "km11": _pooled("Muniz et al. KM11", _geometric_mean, 0.5, _muniz),
    "km12": _pooled("Muniz et al. KM12", np.median, -0.5, _muniz),
    "dorugade-kashid": Selector("Dorugade-Kashid", _dorugade_kashid),
    "dorugade": Selector("Dorugade", _dorugade),
    "cule": Selector("Cule-De Iorio", _cule),
}
