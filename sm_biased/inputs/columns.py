"""Columns as users hold them, turned into float64 or refused by name."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import filterfalse
from typing import Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types

from ..utility.arrays import FloatArray
from ..utility.checks import suggest

_NUMERIC_OBJECTS = {"boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"}
_NUMBER_TEXT = re.compile(r"[-+(\u2212]?[$€£]?[-+]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*[%)$€£]?")
_DATE_TEXT = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T]\d.*)?")


class Convertible(Protocol):
    """A Polars or Arrow table or column."""

    def to_pandas(self) -> pd.DataFrame | pd.Series: ...


# Data in memory; or chunks, from a function or a Dask DataFrame.
Data: TypeAlias = (
    pd.DataFrame
    | ArrayLike
    | Convertible
    | Mapping[str, ArrayLike]
    | Callable[[], Iterable[object]]
)


def as_pandas(data: object) -> pd.DataFrame | pd.Series:
    """A Polars or Arrow object as pandas' own, and anything else as it is."""
    return data.to_pandas() if hasattr(data, "to_pandas") else data


def to_frame(data: object, name: str = "data") -> pd.DataFrame:
    """A DataFrame from one, from a Polars or Arrow table, or from a mapping of columns."""
    data = as_pandas(data)
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        scalars = not any(map(types.is_list_like, data.values()))
        return pd.DataFrame(dict(data), index=[0] if scalars else None)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(data)
    raise TypeError(
        f"{name} must be a DataFrame, a Polars or Arrow table or a dict of columns; got "
        f"{type(data).__name__}. For data in chunks use SufficientStats.from_formula."
    )


def variable_names(frame: pd.DataFrame) -> list[Hashable]:
    """The labels of the columns, and the names of the index's levels."""
    return [*frame.columns, *(name for name in frame.index.names if name is not None)]


def get_column(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    """The one column of that name, or else that level of the index."""
    if name not in frame.columns:
        if name not in (names := variable_names(frame)):
            raise ValueError(f"The data have no column {name!r}. {suggest(name, names)}")
        return pd.Series(frame.index.get_level_values(name), frame.index)
    column = frame[name]
    if column.ndim > 1:
        raise ValueError(f"The data have {column.shape[1]} columns named {name!r}. Rename them.")
    return column


def is_numeric(column: pd.Series) -> bool:
    """Whether a column holds real numbers or booleans, in whatever dtype."""
    if column.dtype == object:
        return types.infer_dtype(column.dropna()) in _NUMERIC_OBJECTS
    return column.dtype.kind in "biuf" or str(column.dtype).startswith(("decimal", "null"))


def is_boolean(column: pd.Series) -> bool:
    """Whether a column holds True and False, with or without missing cells."""
    return column.dtype.kind == "b" or (
        column.dtype == object and types.infer_dtype(column.dropna()) == "boolean"
    )


def as_numbers(column: pd.Series, name: Hashable) -> FloatArray:
    """Float64 values, with NaN for missing cells. A float64 column is not copied."""
    if column.dtype == np.float64:
        return column.to_numpy()
    if not is_numeric(column):
        present = column.dropna()
        if present.empty:  # Its dtype, such as that of NaT, says nothing.
            return np.full(len(column), np.nan)
        raise ValueError(
            f"{name!r} must hold numbers; it holds {types.infer_dtype(present)} values, such as "
            f"{odd_cell(present)!r}. Convert it to numbers, or use C({name}) in a formula for a "
            "dummy per value."
        )
    return column.to_numpy(dtype=float, na_value=np.nan)


def precision_of(data: object) -> FloatArray | float:
    """The relative rounding error of each column that came in float32, and 0 for others.

    Whole numbers, such as years and dummies, are exact. A spread of rows tells which those are.
    """
    if not isinstance(data, pd.DataFrame | pd.Series | np.ndarray):
        return 0.0
    dtypes = data.dtypes if isinstance(data, pd.DataFrame) else [data.dtype]
    is_single = np.array([getattr(one, "numpy_dtype", one) == np.float32 for one in dtypes])
    if not (is_single.any() and len(data)):
        return 0.0
    some = getattr(data, "iloc", data)[:: len(data) // 2000 + 1]
    values = np.nan_to_num(as_matrix(some, "exog")).reshape(len(some), -1)
    is_rounded = ((values != values.round()) | (np.abs(values) > 2**24)).any(axis=0)
    return np.where(is_single & is_rounded, 2.0 * np.finfo(np.float32).eps, 0.0)


def looks_like_number(value: object) -> bool:
    """Whether a reader would take a value for a number, as they would "1,200" or "5%"."""
    return bool(_NUMBER_TEXT.fullmatch(str(value).strip()))


def odd_cell(values: Iterable[object]) -> str:
    """What most likely made a column text: a word, a value such as "(000)", or else the first."""
    texts = pd.Series(list(values), dtype=object).astype(str)
    odd = texts[pd.to_numeric(texts, errors="coerce").isna()].tolist()
    return str(next(filterfalse(looks_like_number, odd), odd[0] if odd else texts.iloc[0]))


def as_matrix(values: object, name: str) -> FloatArray:
    """A float64 array from a frame, column, array or nested list, copied only if it must be."""
    if isinstance(values, pd.Series):
        return as_numbers(values, name if values.name is None else values.name)
    if isinstance(values, pd.DataFrame):
        if all(dtype == np.float64 for dtype in values.dtypes):
            return values.to_numpy()
        matrix = np.empty(values.shape, order="F")
        for position, (label, column) in enumerate(values.items()):
            matrix[:, position] = as_numbers(column, label)
        return matrix
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be rectangular; its rows differ in length.") from None
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    return as_numbers(pd.Series(array.ravel()), name).reshape(array.shape)


def refuse_disguised_numbers(
    levels: Iterable[object], name: str, unused: Iterable[object] = ()
) -> None:
    """Text that is mostly numbers or dates would silently become a dummy for each value.

    The cause may be among the ``unused`` values, such as a row of units that was left out.
    """
    texts = [str(level).strip() for level in levels]
    for pattern, kind in ((_DATE_TEXT, "dates"), (_NUMBER_TEXT, "numbers")):
        matches = [text for text in texts if pattern.fullmatch(text)]
        if matches and 2 * len(matches) >= len(texts):
            odd = odd_cell([matches[-1], *texts, *unused]) if kind == "numbers" else matches[-1]
            other = "" if odd == matches[-1] else f", but also {odd!r}"
            raise ValueError(
                f"{name!r} holds text that looks like {kind}, such as {matches[-1]!r}{other}. "
                "Convert it to numbers (read_csv takes skiprows=, na_values=, decimal= and "
                f"thousands=), or write C({name}) for a dummy per value."
            )
