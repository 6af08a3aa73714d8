"""From estimates, lined up and checked, to a ranked table."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd
from scipy import special

from ..inputs.selection import Selection
from ..utility.arrays import BoolArray, FloatArray, IntArray
from ..utility.checks import check_level
from .errors import Errors, IndependentErrors
from .evidence import Evidence
from .priors import PRIORS, choose_prior
from .ranks import rank_intervals
from .shrunk_effects import ShrunkEffects, unit_records
from .units import ByUnit, Covariates, Units, encode

MIN_UNITS = 3
# With nearly all the weight on one unit, 95% intervals for the others can cover less than half.
MAX_SHARE = 0.75


def shrink_units(
    raw: pd.DataFrame,
    covariates: Covariates | None = None,
    weights: ByUnit | None = None,
    alpha: float = 0.05,
    prior: str | None = None,
    *,
    joint: tuple[FloatArray, Errors] | None = None,
    notes: Sequence[str] = (),
) -> ShrunkEffects:
    """Shrink a table with ``estimate`` and ``std_err``, and perhaps ``nobs`` and ``group``.

    Each group has its own centre and ranks, and all share the prior. Standard errors must be those
    of the estimates less their group's mean, and the intervals are for such differences. A unit
    alone in its group is not shrunk. If the errors are correlated, ``joint`` has the estimates to
    shrink and their errors, in the order of the table. ``notes`` go into the summary. Tests use the
    columns ``test_err`` and ``test_df``, if there are any, in place of a known standard error.
    Shrinkage likewise uses ``weight_err``, and intervals are widened where ``std_err`` is larger.
    """
    alpha, prior = check_level(alpha), choose_prior(prior, "nobs" in raw, weights is not None)
    units = Units(Selection(raw.index, labelled=True))
    values, std_errs = raw["estimate"].to_numpy(), raw["std_err"].to_numpy()
    nobs = raw["nobs"].to_numpy(float) if "nobs" in raw and PRIORS[prior].uses_sizes else None
    shares = np.ones(len(raw)) if weights is None else units.numbers(weights, "weights")
    frame = units.frame(covariates)
    used = ~(np.isnan(values) | np.isnan(std_errs) | np.isnan(shares))
    used &= frame.notna().to_numpy(bool).all(axis=1)
    if nobs is not None:
        used &= ~np.isnan(nobs)
    groups = np.zeros(len(raw), np.intp)
    if "group" in raw:
        groups = pd.factorize(raw["group"])[0]
        used &= np.bincount(groups, used)[groups] > 1
        groups[used] = pd.factorize(groups[used])[0]
    _check_values(units, used, values, std_errs, shares, nobs)
    shares = _shares(units, np.where(used & np.isfinite(std_errs), shares, 0.0))
    design, names = encode(frame[used])
    weight_errs = raw.get("weight_err", raw["std_err"]).to_numpy()
    values, errors = joint or (values, IndependentErrors(weight_errs**2))
    evidence = Evidence(
        values[used],
        errors if used.all() else errors.take(used),
        design,
        None if nobs is None else nobs[used],
        shares[used],
        groups[used],
    )
    _require_spare_units(evidence)
    fit = PRIORS[prior].shrink(evidence, alpha)

    # A unit that has no weight can have covariates, or a group, of which nothing is known.
    is_known = evidence.basis.is_estimable & (evidence.share_left_by_centring > 0)
    posterior = fit.posterior if is_known.all() else fit.posterior.take(np.flatnonzero(is_known))
    used[used] = is_known
    ranks = _ranks(posterior.means, groups[used])
    best, worst = rank_intervals(posterior, groups[used], alpha)
    lower, upper = fit.lower[is_known], fit.upper[is_known]
    if (noisier := (std_errs > weight_errs)[used]).any():
        errors_of = weight_errs[used][noisier], std_errs[used][noisier]
        margin = _margin((upper - lower)[noisier] / 2, *errors_of, alpha)
        lower[noisier], upper[noisier] = lower[noisier] - margin, upper[noisier] + margin
    columns = {
        "shrunk": posterior.means,
        "lower": lower,
        "upper": upper,
        "rank": ranks,
        "rank_lower": np.minimum(best, ranks).astype(np.int64),
        "rank_upper": np.maximum(worst, ranks).astype(np.int64),
    }
    table = raw.filter(["nobs", "estimate", "std_err"])
    table = table.assign(**{name: _padded(column, used) for name, column in columns.items()})
    params = dict(zip(["Intercept", *names], evidence.basis.to_params @ fit.coordinates))
    if "group" in raw:  # Groups have a centre each, and no intercept in common.
        table["group"] = raw["group"].to_numpy()
        del params["Intercept"]
    return ShrunkEffects(
        table,
        pd.Series(params | fit.trend, dtype=float),
        **asdict(fit.moments),
        alpha=alpha,
        effective_units=float(1 / (shares @ shares)),
        is_weighted=weights is not None,
        notes=(*fit.notes, *notes),
        prior=prior,
        posterior=posterior,
        units=unit_records(raw, np.where(used, groups, -1)),
    )


def _margin(halves: FloatArray, assumed: FloatArray, own: FloatArray, alpha: float) -> FloatArray:
    """What to add to half-lengths whose units are noisier than their shrinkage assumed."""
    raw_halves = -special.ndtri(alpha / 2) * assumed
    # The share of its estimate that a unit keeps is the posterior variance over the noise's.
    kept = np.minimum(halves / raw_halves, 1.0) ** 2
    return np.sqrt(halves**2 + (kept * raw_halves) ** 2 * ((own / assumed) ** 2 - 1)) - halves


def _ranks(values: FloatArray, groups: IntArray) -> IntArray:
    """From the largest in each group. Ties share the best of their ranks."""
    order = np.lexsort((-values, groups)) if groups.any() else np.argsort(-values)
    places, ranks = np.arange(len(order)), np.empty(len(order), np.int64)
    starts_group = np.diff(groups[order], prepend=-1) != 0
    starts_tie = starts_group | (np.diff(values[order], prepend=np.inf) != 0)
    first_tied, first = (np.maximum.accumulate(places * s) for s in (starts_tie, starts_group))
    ranks[order] = first_tied - first + 1
    return ranks


def _padded(values: np.ndarray, used: BoolArray) -> np.ndarray:
    """A column of the whole table, with NaN for the units not used."""
    if used.all():
        return values
    column = np.full(len(used), np.nan)
    column[used] = values
    return column


def _require_spare_units(evidence: Evidence) -> None:
    means = evidence.basis.columns.shape[1] + evidence.groups.max()
    if (spare := np.count_nonzero(evidence.weights) - means) < 2:
        raise ValueError(
            "Shrinking needs at least two more units than there are means and coefficients to "
            f"estimate; got {spare} more. Use more units or fewer covariates."
        )


def _check_values(
    units: Units,
    used: BoolArray,
    values: FloatArray,
    errors: FloatArray,
    weights: FloatArray,
    nobs: FloatArray | None,
) -> None:
    if nobs is not None:
        units.refuse(
            used & ((nobs <= 0) | np.isinf(nobs)),
            "nobs must be positive and finite, and is not",
            "Give the number of rows behind each estimate.",
        )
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
