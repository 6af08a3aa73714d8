"""Short codes that tell whether data are the same without holding them."""

import hashlib
from collections.abc import Iterator, Mapping, Set

import numpy as np
import pandas as pd

from ..columns import as_numbers, is_numeric

ARRAYS = (np.ndarray, pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
COLLECTIONS = (*ARRAYS, pd.DataFrame, Mapping, Set, list, tuple, range)


def digest(value: object) -> str:
    """A hash that equal data share, whatever their dtype, process or libraries' versions."""
    total = hashlib.sha256()
    for piece in _pieces(value):
        total.update(b"%d:%b" % (len(piece), piece))
    return total.hexdigest()[:16]


def _pieces(value: object) -> Iterator[bytes]:
    if not isinstance(value, COLLECTIONS) or getattr(value, "ndim", None) == 0:
        yield _spell(value)
    elif isinstance(value, pd.DataFrame):
        yield from _pieces(list(value.items()))
    elif isinstance(value, pd.Series):
        yield from _pieces([value.index.to_flat_index(), value.array])
    elif isinstance(value, ARRAYS):
        column = pd.Series(value.ravel() if value.ndim > 1 else value)
        if is_numeric(column):  # Adding zero makes -0.0 into 0.0.
            floats = as_numbers(column, "")
            yield np.where(np.isnan(floats), np.nan, floats + 0.0).astype("<f8").tobytes()
        else:
            is_hashable = pd.api.types.infer_dtype(column) != "mixed"
            codes, labels = (column if is_hashable else column.map(str)).factorize()
            yield from (codes.astype("<i8").tobytes(), *map(_spell, labels))
    elif isinstance(value, Mapping | Set):
        items = value.items() if isinstance(value, Mapping) else value
        yield from sorted(digest(item).encode() for item in items)
    else:
        yield from (digest(item).encode() for item in value)


def _spell(value: object) -> bytes:
    if isinstance(value, float | np.floating):
        value = int(value) if value.is_integer() else float(value)
    return str(value).encode(errors="backslashreplace")
