"""Values as JSON and arrays, and back. Every label is written and read here."""

import datetime as dt
import re
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias
from uuid import UUID

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

# A time zone's name in the world's database, or a fixed offset in seconds with its own name.
Zone: TypeAlias = str | tuple[float, str | None] | None


class NotPlain(TypeError, ValueError):
    """A value has no saved form."""


def is_plain(value: object) -> bool:
    """Whether the format can hold ``value``."""
    try:
        pack(value, {})
    except NotPlain:
        return False
    return True


def pack(value: object, arrays: dict[str, np.ndarray]) -> object:
    """JSON for ``value``, whose arrays go into ``arrays``, each only once.

    Anything but a number, a text and None becomes an object whose one key names its form.
    """
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return float(value) if value.dtype.kind == "f" else value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        name = next((n for n, known in arrays.items() if known is value), f"array{len(arrays)}")
        arrays[name] = value
        return {"array": name}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: pack(item, arrays) for key, item in value.items()}}
    for name, form in _FORMS.items():
        if isinstance(value, form.kind):
            return {name: [pack(item, arrays) for item in form.split(value)]}
    raise NotPlain(
        f"Cannot save {value!r:.60}: a file holds numbers, text, dates and their like, and no "
        f"{type(value).__name__}. If it is a label of the index, a factor or the groups, convert "
        "those, as .astype(str) does, and fit again."
    )


def unpack(packed: object, arrays: dict[str, np.ndarray]) -> Any:
    """The inverse of `pack`."""
    if not isinstance(packed, dict):
        return packed
    ((name, content),) = packed.items()
    if name == "array":
        return arrays[content]
    if name == "dict":
        return {key: unpack(item, arrays) for key, item in content.items()}
    join = _FORMS[name].join if name in _FORMS else _EARLIER_FORMS[name]
    return join(*(unpack(item, arrays) for item in content))


def _split_zone(zone: dt.tzinfo, moment: dt.datetime | None = None) -> Zone:
    """A zone that has neither a known name nor one offset gives its offset at that ``moment``."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None) or _dateutil_name(zone):
        return name
    offset = zone.utcoffset(None) if moment is None else moment.utcoffset()
    name = zone.tzname(None) if isinstance(zone, dt.timezone) else None
    return None if offset is None else (offset.total_seconds(), name)


def _dateutil_name(zone: object) -> str | None:
    place = re.fullmatch(r"tzfile\('(?:.*zoneinfo[/\\]+)?(\w.*)'\)", str(zone))
    return place and f"dateutil/{place[1]}"


def _in_zone(utc: Any, zone: Zone | dt.tzinfo) -> Any:
    """A time or an index of them, which is in UTC if it has a ``zone``."""
    if zone is None:
        return utc
    if isinstance(zone, tuple):
        offset, name = dt.timedelta(seconds=zone[0]), zone[1]
        unnamed = dt.timezone(offset)
        zone = dt.timezone(offset, name) if name and name != str(unnamed) else unnamed
    return utc.tz_localize("UTC").tz_convert(zone)


def _split_instant(moment: dt.datetime) -> list[object]:
    stamp = pd.Timestamp(moment)
    return [int(stamp.asm8.view("i8")), stamp.unit, stamp.tz and _split_zone(stamp.tz, stamp)]


def _instant(count: int, unit: str, zone: Zone) -> pd.Timestamp:
    return _in_zone(pd.Timestamp(np.int64(count).astype(f"datetime64[{unit}]")), zone)


def _interval(left: Any, right: Any, closed: str) -> pd.Interval:
    """Ends saved with only their offsets differ in zone across a change of the clocks."""
    if getattr(left, "tz", None) and left.tz != right.tz:
        right = right.tz_convert(left.tz)
    return pd.Interval(left, right, closed)


def _in_one_zone(labels: Any) -> Any:
    """Intervals that make one index, in UTC if they came from both sides of such a change."""
    listed = labels if isinstance(labels, list) else []
    ends = {one: (one.left, one.right) for one in listed if isinstance(one, pd.Interval)}
    if len({str(getattr(left, "tz", None)) for left, _ in ends.values()}) < 2:
        return labels
    utc = {one: [end.tz_convert("UTC") for end in pair] for one, pair in ends.items()}
    return [pd.Interval(*utc[one], one.closed) if one in utc else None for one in labels]


def _split_labels(index: pd.Index) -> list[object]:
    """The values, their dtype or zone if they do not show it, and the name."""
    if isinstance(index.dtype, np.dtype) and index.dtype != object:
        return [index.to_numpy(), None, None, index.name]
    if isinstance(index, pd.DatetimeIndex):
        zone = _split_zone(index.tz)
        if zone:
            return [index.tz_convert(None).to_numpy(), None, zone, index.name]
        index = index.astype(object)
    dtype = None if isinstance(index, pd.IntervalIndex) else str(index.dtype)
    return [index.tolist(), dtype, None, index.name]


def _labels(values: ArrayLike, dtype: str | None, zone: Zone, name: Hashable) -> pd.Index:
    if dtype not in (None, "str"):
        # Without Arrow, or with one of its dtypes that pandas cannot spell, the values remain.
        with suppress(ImportError, NotImplementedError, TypeError, ValueError):
            return pd.Index(values, dtype=dtype, name=name, tupleize_cols=False)
    return _in_zone(pd.Index(_in_one_zone(values), name=name, tupleize_cols=False), zone)


class _Form(NamedTuple):
    """A type, how to take a value of it apart, and how to put it together again."""

    kind: type
    split: Callable[[Any], Iterable[object]]
    join: Callable[..., object]


# A subclass comes before its base.
_FORMS = {
    "list": _Form(list, list, lambda *items: list(items)),
    "tuple": _Form(tuple, list, lambda *items: items),
    "mapping": _Form(dict, lambda d: d.items(), lambda *items: dict(items)),
    "range": _Form(range, lambda r: [r.start, r.stop, r.step], range),
    "NA": _Form(type(pd.NA), lambda _: [], lambda: pd.NA),
    "NaT": _Form(type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "instant": _Form(pd.Timestamp, _split_instant, _instant),
    "datetime": _Form(dt.datetime, _split_instant, lambda *parts: _instant(*parts).to_pydatetime()),
    "date": _Form(dt.date, lambda d: [d.isoformat()], dt.date.fromisoformat),
    "time": _Form(dt.time, lambda t: [t.isoformat()], dt.time.fromisoformat),
    "duration": _Form(
        pd.Timedelta,
        lambda t: [int(t.asm8.view("i8")), t.unit],
        lambda count, unit: pd.Timedelta(np.timedelta64(count, unit)),
    ),
    "timedelta": _Form(dt.timedelta, lambda t: [t.days, t.seconds, t.microseconds], dt.timedelta),
    "period": _Form(
        pd.Period, lambda p: [p.ordinal, p.freqstr], lambda n, freq: pd.Period(ordinal=n, freq=freq)
    ),
    "interval": _Form(pd.Interval, lambda i: [i.left, i.right, i.closed], _interval),
    "decimal": _Form(Decimal, lambda d: [str(d)], Decimal),
    "fraction": _Form(Fraction, lambda f: [str(f)], Fraction),
    "uuid": _Form(UUID, lambda u: [u.hex], UUID),
    "bytes": _Form(bytes, lambda b: [b.hex()], bytes.fromhex),
    "range_index": _Form(
        pd.RangeIndex,
        lambda i: [i.start, i.stop, i.step, i.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    "multi_index": _Form(
        pd.MultiIndex,
        lambda i: map(i.get_level_values, range(i.nlevels)),
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    "categorical_index": _Form(
        pd.CategoricalIndex,
        lambda i: [i.codes, i.categories, i.ordered, i.name],
        lambda *parts: pd.Index(pd.Categorical.from_codes(*parts[:3]), name=parts[3]),
    ),
    "period_index": _Form(
        pd.PeriodIndex,
        lambda i: [i.array.asi8, i.freqstr, i.name],
        lambda ordinals, freq, name: pd.PeriodIndex.from_ordinals(ordinals, freq=freq, name=name),
    ),
    "labels": _Form(pd.Index, _split_labels, _labels),
    "series": _Form(pd.Series, lambda s: [s.to_numpy(), s.index], pd.Series),
    "frame": _Form(pd.DataFrame, lambda f: [f.to_numpy(), f.index, f.columns], pd.DataFrame),
}


def _earlier_index(
    values: ArrayLike, dtype: str | None, zone: str | None, name: Hashable
) -> pd.Index:
    """These files hold a zone as it printed. If that names none, the same instants come in UTC."""
    index = pd.Index(_in_one_zone(values), dtype=dtype, name=name, tupleize_cols=False)
    if not zone:
        return index
    if offset := re.fullmatch(r"(tzoffset\(.*, |pytz.FixedOffset\()(-?\d+)\)", zone):
        return _in_zone(index, (int(offset[2]) * (60 if zone.startswith("pytz") else 1), None))
    with suppress(KeyError, ValueError, OSError):
        if zone.startswith(("UTC+", "UTC-")):
            return _in_zone(index, dt.datetime.strptime(zone, "UTC%z").tzinfo)
        return _in_zone(index, _dateutil_name(zone) or zone)
    return _in_zone(index, "UTC")


def _earlier_timestamp(text: str) -> pd.Timestamp:
    has_seconds_in_offset = re.search(r"[-+]\d\d:\d\d:\d\d$", text)  # pandas cannot read those.
    return pd.Timestamp(dt.datetime.fromisoformat(text) if has_seconds_in_offset else text)


# Formats 1 and 2 had these forms too, and kept labels of other types as text.
_EARLIER_FORMS: dict[str, Callable[..., object]] = {
    "index": _earlier_index,
    "timestamp": _earlier_timestamp,
}
