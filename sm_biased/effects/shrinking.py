"""From estimates, lined up and checked, to a ranked table."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from ..utility.arrays import BoolArray, FloatArray, IntArray
from ..utility.checks import check_level
from .empirical_bayes import shrink_towards_centre
from .shrunk_effects import ShrunkEffects
from .units import ByUnit, Covariates, Units, encode

MIN_UNITS = 3
# With nearly all the weight on one unit, 95% intervals for the others can cover less than half.
MAX_SHARE = 0.75


def shrink_within_groups(
    estimates: ByUnit,
    std_errs: ByUnit,
    covariates: Covariates | None = None,
    weights: ByUnit | None = None,
    alpha: float = 0.05,
    *,
    nobs: IntArray | None = None,
    groups: IntArray | None = None,
    notes: Sequence[str] = (),
) -> ShrunkEffects:
    """`shrink_effects` for the effects of a regression, which compare only within ``groups``.

    ``nobs`` and ``groups`` are in the order of the estimates, and ``notes`` go into the summary.
    Each group has its own centre and ranks, and all share the variance of the effects. Standard
    errors must be those of the estimates less their group's mean, taken with ``weights``, and the
    intervals are for such differences. A unit alone in its group is not shrunk or ranked.
    """
    alpha, units = check_level(alpha), Units.of(estimates, std_errs, covariates, weights)
    values, errors = units.numbers(estimates, "estimates"), units.numbers(std_errs, "std_errs")
    shares = units.numbers(1.0 if weights is None else weights, "weights")
    frame = units.frame(covariates)
    labels = np.zeros(len(values), np.intp) if groups is None else np.asarray(groups)
    codes = pd.factorize(labels)[0]
    used = ~(np.isnan(values) | np.isnan(errors) | np.isnan(shares))
    used &= frame.notna().to_numpy(bool).all(axis=1)
    if groups is not None:
        used &= np.bincount(codes, used)[codes] > 1
    _check_values(units, used, values, errors, shares)
    shares = _shares(units, np.where(used & np.isfinite(errors), shares, 0.0))[used]
    design, names = encode(frame[used])
    codes = pd.factorize(codes[used])[0]
    fit = shrink_towards_centre(values[used], errors[used], design, shares, codes, alpha)
    shrunk, half_lengths = np.full((2, len(used)), np.nan)
    shrunk[used], half_lengths[used] = fit.values, fit.half_lengths
    is_grouped = bool(np.any(labels != labels[0]))
    ranked = pd.Series(shrunk).groupby(labels) if is_grouped else pd.Series(shrunk)
    ranks = ranked.rank(method="min", ascending=False).to_numpy()
    columns = {
        "nobs": None if nobs is None else np.asarray(nobs),
        "estimate": values,
        "std_err": errors,
        "shrunk": shrunk,
        "lower": shrunk - half_lengths,
        "upper": shrunk + half_lengths,
        "rank": ranks if np.isnan(ranks).any() else ranks.astype(np.int64),
        "group": labels if is_grouped else None,
    }
    given = {name: column for name, column in columns.items() if column is not None}
    # Groups have a centre each, and no intercept in common.
    params = pd.Series(fit.params, ["Intercept", *names]).iloc[int(is_grouped) :]
    return ShrunkEffects(
        pd.DataFrame(given, units.labels.copy(), copy=True),
        params,
        **asdict(fit.moments),
        alpha=alpha,
        effective_units=float(1 / (shares @ shares)),
        is_weighted=weights is not None,
        allows_for_regression=fit.allows_for_regression,
        notes=tuple(notes),
    )


def _check_values(
    units: Units, used: BoolArray, values: FloatArray, errors: FloatArray, weights: FloatArray
) -> None:
    units.refuse(used & np.isinf(values), "estimates must be finite, and are not", "Drop them.")
    units.refuse(
        used & (errors <= 0),
        "std_errs must be positive, and are zero or negative",
        "Zero would claim that an effect is known exactly. It usually marks a reference level, or "
        "a unit whose few rows agree: centre the effects, or pool the variance across units.",
    )
    units.refuse(
        used & ((weights < 0) | np.isinf(weights)),
        "weights must be finite and not negative, and are not",
        "Give a weight of zero to keep a unit out of the mean and the variance.",
    )


def _shares(units: Units, weights: FloatArray) -> FloatArray:
    """The weights over their sum, if they are spread over enough units to estimate a variance."""
    if (count := np.count_nonzero(weights)) < MIN_UNITS:
        raise ValueError(
            f"Shrinking needs at least {MIN_UNITS} units with no missing cell, a finite standard "
            f"error, some weight and others to be compared with; got {count} of {len(weights)}."
        )
    shares = weights / weights.max()
    shares /= shares.sum()
    units.refuse(
        shares > MAX_SHARE,
        f"weights must be spread out, and are over {MAX_SHARE:.0%} of their total",
        "The variance of the effects would rest on one unit. Cap the weights, or leave them out.",
    )
    return shares
