"""Twelve distinct labels, in order and evenly spaced, in each way that users hold them."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from dateutil import tz

N = np.arange(12)
WORDS = [f"unit {letter}" for letter in "abcdefghijkl"]
DAYS = pd.date_range("2021-10-25", periods=12)
# These include the hour that comes twice when the clocks go back.
HOURS = pd.date_range("2021-10-30 21:00", periods=12, freq="h", tz="UTC")
BERLIN = HOURS.tz_convert("Europe/Berlin")


def fixed(*name, **offset):
    return HOURS.tz_convert(dt.timezone(dt.timedelta(**offset), *name))


def bins(edges):
    return pd.cut(edges[1:], edges)


PANDAS = {
    **{kind: pd.array(N, dtype=kind) for kind in ("int8", "uint16", "float32", "Int32", "Float64")},
    "float16": N.astype(np.float16),
    "long": N + 2**60,
    "long nullable": pd.array(N + 2**60, dtype="Int64"),
    "huge": N.astype(np.uint64) + np.uint64(2**63 - 5),
    "python integers": np.array([2**70 + int(n) for n in N], dtype=object),
    "tenths": N / 10,
    "float32 tenths": (N / 10).astype(np.float32),
    "sparse": pd.arrays.SparseArray(N),
    "text": WORDS,
    "object text": np.array(WORDS, dtype=object),
    "string": pd.array(WORDS, dtype="string"),
    "bytes": [word.encode() for word in WORDS],
    "numbers and text": [*range(6), *WORDS[6:]],
    "tuples": list(zip(WORDS, N.tolist())),
    "uuid": [uuid.UUID(int=int(n)) for n in N],
    "decimal": [Decimal(int(n)) / 4 for n in N],
    "category": pd.Categorical(WORDS, ["unused", *WORDS[::-1]]),
    "ordered": pd.Categorical(WORDS[::-1], WORDS[::-1], ordered=True),
    "category of long": pd.Categorical(N + 2**60),
    "category of zoned": pd.Categorical(BERLIN),
    "bins": bins(np.arange(13)),
    "bins across a change of clocks": bins(pd.date_range("2021-10-25", periods=13, tz="CET")),
    "intervals": pd.interval_range(0, 12),
    "days": DAYS,
    "seconds": DAYS.as_unit("s"),
    "nanoseconds": pd.to_datetime(N + 10**18),
    "date": DAYS.date,
    "distant date": [dt.date(9999, 12, 20 + n) for n in N],
    "datetime": np.array(BERLIN.to_pydatetime(), dtype=object),
    "own offsets": [dt.datetime.fromisoformat(moment.isoformat()) for moment in BERLIN],
    "time": [dt.time(n) for n in N],
    "zoned": BERLIN,
    # pandas 2 cannot read the zones of newer versions of dateutil.
    "dateutil": HOURS.tz_convert(tz.gettz("Europe/Berlin")) if pd.__version__ >= "3" else BERLIN,
    "dateutil offset": HOURS.tz_convert(tz.tzoffset("IST", 19800)),
    "named offset": fixed("Plant time", hours=5),
    "offset named like another": fixed("EST", hours=10),
    "offset with seconds": fixed(hours=5, seconds=30),
    "months": pd.period_range("1999-07", periods=12, freq="M"),
    "fiscal quarters": pd.period_range("1999Q1", periods=12, freq="Q-MAR"),
    "weeks": pd.period_range("1999-12", periods=12, freq="W"),
    "durations": pd.to_timedelta(N, unit="h"),
}
ARROW = {
    "int16": pa.array(N, pa.int16()),
    "long": pa.array(N + 2**60),
    "float32": pa.array(N / 10, pa.float32()),
    "string": pa.array(WORDS),
    "large string": pa.array(WORDS, pa.large_string()),
    "binary": pa.array(WORDS, pa.binary()),
    "dictionary": pa.DictionaryArray.from_arrays(12 - N, ["unused", *WORDS]),
    "ordered": pa.DictionaryArray.from_arrays(N, WORDS[::-1], ordered=True),
    "dictionary of long": pa.array(N + 2**60).dictionary_encode(),
    "decimal": pa.array(PANDAS["decimal"]),
    "date32": pa.array(DAYS.date),
    "date64": pa.array(DAYS.date, pa.date64()),
    "timestamp": pa.array(DAYS.as_unit("ms")),
    "zoned": pa.array(BERLIN),
    "time": pa.array(PANDAS["time"]),
    "duration": pa.array(PANDAS["durations"]),
}
POLARS = {
    "UInt8": pl.Series(N, dtype=pl.UInt8),
    "long": pl.Series(N + 2**60),
    "Float32": pl.Series(N / 10, dtype=pl.Float32),
    "String": pl.Series(WORDS),
    "Categorical": pl.Series(WORDS, dtype=pl.Categorical),
    "Enum": pl.Series(WORDS, dtype=pl.Enum([*WORDS, "unused"])),
    "Decimal": pl.Series(PANDAS["decimal"]),
    "Date": pl.Series(list(DAYS.date)),
    "zoned": pl.Series(ARROW["zoned"]),
    "Time": pl.Series(PANDAS["time"]),
    "Duration": pl.Series(ARROW["duration"]),
}
NAMES = [*PANDAS, *(f"Arrow {name}" for name in ARROW), *(f"Polars {name}" for name in POLARS)]


def with_labels(name, data):
    """The data with a column ``unit``, which spells its column ``code`` in that way."""
    library, _, kind = name.partition(" ")
    codes = data["code"].to_numpy()
    if library == "Polars":
        return pl.from_pandas(data).with_columns(unit=POLARS[kind].gather(codes))
    if library == "Arrow":
        return data.assign(unit=pd.arrays.ArrowExtensionArray(ARROW[kind].take(codes)))
    labels = PANDAS[name]
    is_object = getattr(labels, "dtype", None) == np.dtype(object)
    column = pd.Series(labels, dtype=object if is_object else None)
    return data.assign(unit=column.iloc[codes].set_axis(data.index))
