"""Dates, periods or numbers as whole steps in time, so that gaps can be seen."""

import numpy as np
import pandas as pd
from pandas.api import types

from ..utility.arrays import IntArray


def is_time(index: pd.Index) -> bool:
    """Whether labels are dates or periods, and so cannot be mere row numbers."""
    return index.inferred_type in ("date", "datetime", "datetime64", "period")


def time_steps(times: pd.Index) -> IntArray:
    """Each time's distance from the first, in the data's own step: a month, a weekday, five years.

    Irregular times are spaced by their median distance, and never less than a step apart.
    """
    if times.hasnans:
        raise ValueError("time is missing in some rows that the model uses. Fill in or drop them.")
    codes, distinct = pd.factorize(times, sort=True)
    gaps = np.diff(_as_numbers(distinct))
    if not len(gaps):
        return codes
    multiples = gaps / gaps.min()
    regular = np.all(np.abs(multiples - multiples.round()) < 0.1) and np.mean(multiples < 1.5) > 0.1
    steps = np.clip(np.round(multiples if regular else gaps / np.median(gaps)), 1, 2**24)
    return np.concatenate([[0], np.cumsum(steps.astype(np.intp))])[codes]


def _as_numbers(distinct: pd.Index) -> np.ndarray:
    if isinstance(distinct, pd.CategoricalIndex):
        if distinct.ordered and not types.is_numeric_dtype(distinct.categories):
            return distinct.codes.astype(float)
        distinct = distinct.astype(distinct.categories.dtype)
        if not distinct.is_monotonic_increasing:
            raise ValueError("The categories of time are out of order. Pass dates or numbers.")
    if isinstance(distinct, pd.PeriodIndex):
        distinct = distinct.to_timestamp()
    if is_time(distinct):
        return _calendar_numbers(pd.DatetimeIndex(distinct))
    if distinct.inferred_type == "timedelta64":
        return distinct.total_seconds().to_numpy()
    if distinct.inferred_type not in ("integer", "floating", "mixed-integer-float", "decimal"):
        raise ValueError(
            f"time must hold dates, periods or numbers; it holds {distinct.inferred_type} values "
            f"such as {distinct[0]!r}. Convert it, for example with pd.to_datetime."
        )
    if distinct[0] > 16_000 and (coded := _decoded(distinct.to_numpy(dtype=float))) is not None:
        return coded
    return (distinct - distinct[0]).to_numpy(dtype=float)


def _decoded(numbers: np.ndarray) -> np.ndarray | None:
    """Codes such as 20004, 200012 and 20001231 jump at each new year, where time does not."""
    for base, parts in ((10, 4), (100, 4), (100, 12), (10_000, 1231)):
        years, rest = np.divmod(numbers, base)
        is_coded = np.all((years >= 1600) & (years < 2200) & (rest >= 1) & (rest <= parts))
        if is_coded and not np.any(rest % 1):
            if base < 10_000:
                return years * parts + rest
            dates = pd.to_datetime(
                numbers.astype(int).astype(str), format="%Y%m%d", errors="coerce"
            )
            return None if dates.hasnans else _calendar_numbers(dates)
    return None


def _calendar_numbers(dates: pd.DatetimeIndex) -> np.ndarray:
    """Months differ in length, and data that skip every weekend have no gap there."""
    seconds, local = (dates - dates[0]).total_seconds().to_numpy(), dates.tz_localize(None)
    days = local.to_numpy().astype("datetime64[D]")
    months = (12 * local.year + local.month).to_numpy(dtype=float)
    shortest = np.diff(days).astype(int).min(initial=10**6)
    if shortest >= 20 and np.all(np.diff(months) > 0):
        return months
    if shortest == 1 and np.is_busday(days).all():
        return np.busday_count(days[0], days).astype(float)
    return (days - days[0]).astype(float) if shortest >= 1 else seconds
