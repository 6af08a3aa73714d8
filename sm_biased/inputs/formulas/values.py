"""What a factor evaluates to: numbers, or categories."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ...core.arrays import BoolArray, FloatArray
from ..columns import as_matrix, as_numbers, is_boolean, is_numeric


@dataclass(frozen=True, eq=False)
class Categories:
    """The values of a factor with levels.

    ``levels`` is set when the formula fixes them. ``declared`` is False for plain text, which
    might be numbers in disguise, and ``ordered`` is True if the column's dtype sets their order.
    """

    values: Any
    contrast: Any = None
    levels: Any = None
    declared: bool = True
    ordered: bool = False


Value = FloatArray | Categories


def declare(data: Any, contrast: Any = None, levels: Any = None) -> Categories:
    """patsy's ``C``."""
    if isinstance(data, Categories):
        contrast = data.contrast if contrast is None else contrast
        return Categories(data.values, contrast, data.levels if levels is None else levels)
    return Categories(data, contrast, levels)


def classify(result: Any, code: str, sources: list[Any], plain: bool) -> Value:
    """Numbers or categories. A boolean column is a number; a boolean result has two levels."""
    if isinstance(result, Categories):
        return _categorize(replace(result, values=_column(result.values, sources)))
    if np.ndim(result) == 2:
        return as_matrix(result, code)
    column = _column(result, sources)
    if not plain and is_boolean(column):
        return _categorize(Categories(column, levels=[False, True]))
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _categorize(Categories(column))
    if not is_numeric(column) and types.infer_dtype(column.dropna()) == "string":
        return _categorize(Categories(column, declared=False))
    return as_numbers(column, code)


def _column(result: Any, sources: list[Any]) -> pd.Series:
    column = result if isinstance(result, pd.Series) else pd.Series(result)
    if str(column.dtype).startswith("dictionary"):  # Arrow's categorical type.
        return pd.Series(pd.Categorical(column.astype(object)))
    if sources and isinstance(result, pd.Series):
        index = sources[0].index
        if not column.index.equals(index) and index.is_unique:
            return column.reindex(index)
    return column


def gaps(values: Any) -> BoolArray:
    """Rows with a missing cell."""
    missing = np.asarray(pd.isna(values))
    return missing.any(axis=tuple(range(1, missing.ndim)))


def blanked(value: Value, rows: BoolArray) -> Value:
    """The same value, missing in ``rows``."""
    if not rows.any():
        return value
    if not isinstance(value, Categories):
        return np.where(rows, np.nan, value.T).T
    codes = np.where(rows, -1, value.values.codes)
    return replace(value, values=pd.Categorical.from_codes(codes, dtype=value.values.dtype))


def _categorize(given: Categories) -> Categories:
    """The same with ``values`` as a pandas Categorical."""
    ordered = isinstance(given.values.dtype, pd.CategoricalDtype)
    return replace(given, values=pd.Categorical(given.values), ordered=ordered)
