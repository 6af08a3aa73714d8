"""Dates, periods or numbers as whole steps in time, so that gaps can be seen."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..utility.arrays import FloatArray, IntArray
from ..utility.checks import listing
from .labels import LabelType, as_categorical, comparable, label_codes, label_type
from .selection import Selection

_ISO_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
# Codes such as 20004 are a year times one of these keys, plus one of so many periods.
_PARTS_OF_A_YEAR = {10: (2, 3, 4, 6), 100: (2, 4, 12, 13, 24, 26, 36, 53), 1000: (4, 12)}
# Numbers that spell a date, by their count of digits.
_DATE_FORMATS = {
    6: "%y%m%d",
    7: "%Y%j",
    8: "%Y%m%d",
    10: "%Y%m%d%H",
    12: "%Y%m%d%H%M",
    14: "%Y%m%d%H%M%S",
}


def read_time(selection: Selection, given: object = None) -> IntArray | None:
    """Each row's step in time: as given, or else from an index of dates or periods."""
    if given is not None:
        values = selection.align(given, "time")
        if values.ndim != 1:
            raise ValueError(f"time must be one column; got {values.shape[1]}.")
        return time_steps(values)
    index = selection.labels
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    timed = [place for place, level in enumerate(levels) if _is_calendar(level)]
    return time_steps(index.get_level_values(timed[0])) if len(timed) == 1 else None


def require_rows_in_order(index: pd.Index, units: IntArray | None = None) -> None:
    """Refuse to take the order of the rows for time if an index such as (firm, year) denies it.

    An index without a name only numbers the rows, and sorting them by date shuffles it.
    """
    if index.nlevels == 1 and index.name is None:
        return
    levels = [index.get_level_values(place) for place in range(index.nlevels)]
    timed = [level for level in levels if _are_numbers(level) or _is_calendar(level)]
    ranks = [pd.factorize(np.asarray(level), sort=True)[0] for level in reversed(timed)]
    units = np.zeros(len(index), np.intp) if units is None else units
    as_given = np.argsort(units, kind="stable")
    for sign in (1, -1):  # Lags are the same backwards.
        if np.array_equal(as_given, np.lexsort([*(sign * rank for rank in ranks), units])):
            return
    raise ValueError(
        f"The rows are not in the order of their index ({listing(index.names)}), so their order in "
        "time is unknown. Name it with cov_kwds={'time': ...}, or sort the rows. If they are in "
        "order as they stand, reset the index."
    )


def time_labels(values: pd.Series, name: str, where: str) -> tuple[IntArray, pd.Index, LabelType]:
    """`label_codes` for one chunk, with labels that `time_steps` can read once all are joined."""
    codes, labels = label_codes(values, name)
    holds = LabelType(name, label_type(labels), where)
    if (ranked := _ranked(values)) is not None:
        labels = pd.CategoricalIndex(labels, dtype=ranked.dtype)
    return codes, labels, holds


def time_steps(times: pd.Index | pd.Series) -> IntArray:
    """Each time's distance from the first, in the data's own step: a month, a weekday, five years.

    Irregular times are spaced by their median distance, and never less than a step apart.
    """
    name = "time" if times.name in (None, "time") else f"Column {times.name!r} of time"
    codes, labels = label_codes(times, name)
    if _is_calendar(labels):
        labels = _as_dates(labels)
    elif (ranked := _ranked(times)) is not None:
        codes, labels = label_codes(ranked.codes, name)
    elif labels.inferred_type == "timedelta64":
        labels = labels.total_seconds()
    elif labels.inferred_type not in ("integer", "floating", "decimal"):
        raise ValueError(
            f"{name} must hold dates, periods or numbers; it holds {label_type(labels)} such as "
            f"{labels[0]!r}. Convert it, for example with pd.to_datetime."
        )
    else:
        labels = comparable(labels)
        _refuse_calendar_codes(labels, name)
    ranks, labels = labels.factorize(sort=True)
    if len(labels) < 2:
        return ranks[codes]
    is_dates = isinstance(labels, pd.DatetimeIndex)
    steps = _calendar_steps(labels) if is_dates else _steps(np.diff(labels).astype(float))
    return np.concatenate([[0], np.cumsum(steps)])[ranks[codes]]


def _first_few(labels: pd.Index) -> pd.Index:
    """Enough of an index to show its type, without any categorical or Arrow dtype."""
    return pd.Index(labels[:100].dropna().tolist(), tupleize_cols=False)


def _are_numbers(labels: pd.Index) -> bool:
    return _first_few(labels).inferred_type in ("integer", "floating", "decimal", "timedelta64")


def _is_calendar(labels: pd.Index) -> bool:
    """Whether labels are dates, periods or text such as 2000-12-31, and so no mere row numbers."""
    if labels.dtype.kind in "biuf":
        return False
    first = _first_few(labels)
    if first.inferred_type == "string" and len(first) and first.str.fullmatch(_ISO_DATE).all():
        return bool(pd.to_datetime(labels, format="ISO8601", errors="coerce").notna().all())
    return first.inferred_type in ("date", "datetime", "datetime64", "period")


def _as_dates(labels: pd.Index) -> pd.DatetimeIndex:
    if isinstance(labels, pd.PeriodIndex):
        return labels.to_timestamp()
    if isinstance(labels, pd.DatetimeIndex):
        return labels
    return pd.to_datetime(comparable(labels), format="ISO8601")


def _ranked(times: ArrayLike) -> pd.Categorical | None:
    """Ordered categories that have no distances of their own, such as the names of months."""
    values = pd.Series(times)
    if "ordered=1" in str(values.dtype) or getattr(values.dtype, "ordered", False):
        found = as_categorical(values, "time")
        if not (_are_numbers(found.categories) or _is_calendar(found.categories)):
            return found
    return None


def _steps(gaps: FloatArray) -> IntArray:
    """Positive distances in the data's own step."""
    multiples = gaps / gaps.min()
    regular = np.all(np.abs(multiples - multiples.round()) < 0.1) and np.mean(multiples < 1.5) > 0.1
    steps = np.round(multiples if regular else gaps / np.median(gaps))
    return np.clip(steps, 1, 2**24).astype(np.intp)


def _calendar_steps(dates: pd.DatetimeIndex) -> IntArray:
    """The steps between sorted dates.

    Months differ in length. Days of the week and times of day at which the data never have a row,
    such as weekends and nights, are no gap.
    """
    local = dates.tz_localize(None)
    days = local.to_numpy().astype("datetime64[D]")
    months, day_gaps = np.diff(12 * local.year + local.month), np.diff(days).astype(float)
    if day_gaps.min() >= 20 and months.min() > 0:
        return _steps(months)
    open_days = np.busday_count(days[0], days, weekmask=np.isin(range(7), local.day_of_week))
    if day_gaps.min() >= 1:
        return np.minimum(_steps(day_gaps), _steps(np.diff(open_days)))
    steps = _steps((dates[1:] - dates[:-1]).total_seconds().to_numpy())
    weeks = days.astype("datetime64[W]")
    for cycles, starts in ((open_days, days), (weeks.astype(np.intp), weeks)):
        slots, timetable = pd.factorize(local.to_numpy() - starts, sort=True)
        if len(dates) >= 1.5 * len(timetable):  # Times that do not recur show no timetable.
            steps = np.clip(np.diff(cycles * len(timetable) + slots), 1, steps)
    return steps


def _refuse_calendar_codes(labels: pd.Index, name: str) -> None:
    """Numbers such as 200012, 2000.4 and 20001231 jump at each new year, where time does not."""
    numbers = np.sort(labels.to_numpy())
    # By way of text, a float32 2000.1 stays 2000.1.
    numbers = (numbers.astype(str) if numbers.dtype == np.float32 else numbers).astype(float)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} must be finite; got {numbers[~np.isfinite(numbers)][0]}.")
    gaps = np.diff(numbers)
    if len(gaps) < 2 or np.allclose(gaps, gaps[0]) or not (cure := _conversion(numbers)):
        return
    before, after = numbers[gaps.argmax() :][:2]
    raise ValueError(
        f"{name} jumps from {before:.15g} to {after:.15g}, which could be a gap or a code for a "
        f"date. If it is a code, convert it: {cure}. If it counts plain steps, pass "
        "time - time.min()."
    )


def _conversion(numbers: FloatArray) -> str | None:
    """The code that turns sorted numbers into steps or dates, if they could be a year and more."""
    for scale in (1, 10, 100):
        if np.allclose(numbers * scale, whole := np.round(numbers * scale), rtol=0, atol=1e-6):
            break
    else:
        return None
    codes = "time" if scale == 1 else f"(time * {scale}).round()"
    as_text = f'{codes}.astype("int64").astype(str)'
    for base, usual_parts in _PARTS_OF_A_YEAR.items():
        years, rest = np.divmod(whole, base)
        most = rest.max() + 1 if rest.min() == 0 else rest.max()
        if scale in (1, base) and most <= usual_parts[-1] and _are_years(years, rest, base):
            parts = next(count for count in usual_parts if count >= most)
            if parts == 53:
                return f'pd.to_datetime({as_text} + "1", format="%G%V%u"), for weeks'
            return f"{codes} // {base} * {parts} + {codes} % {base}, for {parts} periods a year"
    if scale == 1 and (spelling := _DATE_FORMATS.get(len(f"{whole[0]:.0f}"))):
        text = whole.astype(np.int64).astype(str)
        if pd.to_datetime(text, format=spelling, errors="coerce").notna().all():
            return f'pd.to_datetime({as_text}, format="{spelling}")'
    return None


def _are_years(years: FloatArray, rest: FloatArray, base: int) -> bool:
    """Whether numbers that were split in two could be years and their parts.

    Plain steps, such as 2000.0, 2000.5 and 2001.0, run evenly from one year into the next.
    """
    parts, count = np.unique(rest), len(np.unique(years))
    if count < 2 or len(parts) < 2 or np.ptp(parts) + np.diff(parts).min() >= base:
        return False
    if years[0] >= 1000 and years[-1] < 3000:
        return True
    # Years such as 99 or 1 must show the pattern more clearly.
    return (
        years[-1] < 100
        and len(rest) >= max(2 * count, 6)
        and count >= 3
        and parts[0] == 1
        and parts[-1] == len(parts)
    )
