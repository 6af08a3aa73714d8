"""What a factor evaluates to: numbers, or categories."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from ...utility.arrays import BoolArray, FloatArray, IntArray
from ..columns import as_matrix, as_numbers, is_boolean, is_numeric
from ..labels import as_categorical

# Why a factor has levels: it is in C(), it holds text, it has a categorical dtype, it is a boolean
# column, or it is a boolean that the formula computes.
Origin = Literal["declared", "text", "categorical", "flag", "condition"]
BOOLEANS = ("flag", "condition")

_FALSE_TRUE = pd.CategoricalDtype([False, True])


@dataclass(frozen=True, eq=False)
class Categories:
    """The values of a factor with levels.

    ``levels`` is set when the formula fixes them, and ``typed`` is True if the column's dtype lists
    them. ``elsewhere`` holds the codes that occur in rows outside the subset.
    """

    values: pd.Categorical
    contrast: object = None
    levels: Sequence[Hashable] | None = None
    origin: Origin = "declared"
    typed: bool = False
    elsewhere: IntArray | None = None

    @property
    def is_boolean(self) -> bool:
        """Whether the codes are zeros and ones that may stand as numbers."""
        return self.origin in BOOLEANS


Value = FloatArray | Categories
# For each absorbed term, the rows' labels in each of its factors.
Labels = dict[str, list[pd.Categorical]]


def absorbed_values(terms: Mapping[str, tuple[str, ...]], values: Mapping[str, Value]) -> Labels:
    """The labels of terms whose factors are all in ``C()``."""
    return {name: [cells(values[code]) for code in codes] for name, codes in terms.items()}


def declare(
    data: object, contrast: object = None, levels: Sequence[Hashable] | None = None
) -> Categories:
    """patsy's ``C``."""
    if isinstance(data, Categories):
        contrast = data.contrast if contrast is None else contrast
        return Categories(data.values, contrast, data.levels if levels is None else levels)
    return Categories(data, contrast, levels)


def classify(result: Any, code: str, index: pd.Index | None, plain: bool) -> Value:
    """Numbers or categories, in the order of ``index``. ``plain`` is True for a mere column."""
    if isinstance(result, Categories):
        return _categorize(replace(result, values=_column(result.values, code, index)), code)
    if np.ndim(result) == 2:
        return as_matrix(_in_order(result, code, index), code)
    column = _column(result, code, index)
    if is_boolean(column):
        codes = np.nan_to_num(as_numbers(column, code), nan=-1).astype(np.int8)
        values = pd.Categorical.from_codes(codes, dtype=_FALSE_TRUE, validate=False)
        return Categories(values, None, [False, True], "flag" if plain else "condition")
    if column.dtype.kind == "O" and str(column.dtype).startswith(("category", "dictionary")):
        return _categorize(Categories(column, origin="categorical"), code)
    if not is_numeric(column) and types.infer_dtype(column.dropna()) == "string":
        return _categorize(Categories(column, origin="text"), code)
    return as_numbers(column, code)


def _column(result: object, code: str, index: pd.Index | None) -> pd.Series:
    return _in_order(result, code, index) if isinstance(result, pd.Series) else pd.Series(result)


def _in_order(result: Any, code: str, index: pd.Index | None) -> Any:
    """Code such as ``x.sort_values().shift()`` gives its rows in another order, by their labels."""
    labels = result.index if isinstance(result, pd.Series | pd.DataFrame) else None
    if labels is None or index is None or labels.equals(index):
        return result
    if isinstance(labels, pd.RangeIndex) and labels.equals(pd.RangeIndex(len(index))):
        # pd.Series(array) numbers its rows afresh. Those numbers may be the data's labels too.
        if not (index.nlevels == 1 and index.is_unique and index.isin(labels).all()):
            return result
    elif index.is_unique and labels.is_unique and labels.nlevels == index.nlevels:
        return result.reindex(index)
    raise ValueError(
        f"{code} gives values whose index does not say which rows of the data they belong to. Keep "
        "the column's index, give an array in the order of the rows, or make it a column first."
    )


def _categorize(given: Categories, code: str) -> Categories:
    """A copy whose ``values`` are a pandas Categorical."""
    values = as_categorical(given.values, code)
    typed = values.ordered or isinstance(given.values.dtype, pd.CategoricalDtype)
    return replace(given, values=values, typed=typed)


def gaps(values: object) -> BoolArray:
    """Rows with a missing cell."""
    missing = np.asarray(pd.isna(values.values if isinstance(values, Categories) else values))
    return missing if missing.ndim == 1 else np.any(missing, axis=tuple(range(1, missing.ndim)))


def cells(value: Value) -> pd.Categorical | FloatArray:
    """An array with a row for each row of the data."""
    return value.values if isinstance(value, Categories) else value


def take(value: Value, rows: IntArray) -> Value:
    """The value in the rows at some positions."""
    if not isinstance(value, Categories):
        return value[rows]
    elsewhere = pd.unique(np.delete(value.values.codes, rows))
    return replace(value, values=value.values[rows], elsewhere=elsewhere)


def blanked(value: Value, rows: BoolArray) -> Value:
    """The value, made missing in ``rows``."""
    if not rows.any():
        return value
    if not isinstance(value, Categories):
        return np.where(rows, np.nan, value.T).T
    codes = np.where(rows, -1, value.values.codes)
    return replace(value, values=pd.Categorical.from_codes(codes, dtype=value.values.dtype))


def agree(
    first: FloatArray | pd.Categorical, second: FloatArray | pd.Categorical, slack: float = 0.0
) -> bool:
    """Whether two arrays of `cells` are equal but for rounding, and for ``slack`` in numbers."""
    missing = gaps(first)
    if not np.array_equal(missing, gaps(second)):
        return False
    first, second = np.asarray(first[~missing]), np.asarray(second[~missing])
    if first.shape != second.shape or not first.dtype.kind == second.dtype.kind == "f":
        return np.array_equal(first, second)
    rounding = 1e-13 * np.abs(first[np.isfinite(first)]).max(initial=0.0)
    return np.allclose(first, second, rtol=1e-9, atol=rounding + slack)
