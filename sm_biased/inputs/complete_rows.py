"""Which rows are complete, and what to say of those that are not."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from statsmodels.tools.sm_exceptions import MissingDataError

from ..utility.arrays import BoolArray
from ..utility.checks import choose, listing
from .error_model import ErrorModel
from .formulas.evaluation import find_missing


class BadDataError(MissingDataError, ValueError):
    """A cell is missing or infinite. Both statsmodels' error and a ValueError catch it."""


def count_gaps(gaps: Mapping[str, BoolArray]) -> Counter[str]:
    """The number of rows in which each variable is missing."""
    return Counter({name: int(np.count_nonzero(gap)) for name, gap in gaps.items()})


def read_missing(missing: str) -> str:
    """The policy for incomplete rows. "none" raises too: NaN estimates would help nobody."""
    return choose("missing", missing, ("none", "drop", "raise"))


def complete_rows(errors: ErrorModel, gaps: Mapping[str, BoolArray], missing: str) -> BoolArray:
    """The one mask that governs every input: rows with weight and without gaps."""
    counted = errors.counted
    if read_missing(missing) != "drop":
        for name, gap in gaps.items():
            if (gap & counted).any():
                raise bad_cell(name, np.nan, errors.selection.labels[(gap & counted).argmax()])
    return counted & ~find_missing(gaps, len(counted))


def require_rows(count: int, missing: Mapping[str, int], total: int = 0) -> None:
    """Explain a ``count`` of 0, given how many of the ``total`` rows lack each variable."""
    if count:
        return
    reason = "the data are empty, or every row is incomplete, outside the subset or of zero weight"
    if blank := listing(repr(name) for name, rows in missing.items() if rows == total > 0):
        reason = f"no values at all in {blank}"
    if causes := listing(f"{name} in {rows}" for name, rows in missing.items() if rows):
        reason += f". Rows missing: {causes}"
    raise ValueError(f"There are no rows to fit: {reason}.")


def bad_cell(name: str, value: float, label: object) -> BadDataError:
    """The error for a value that is not finite, in the row with that ``label``."""
    if np.isnan(value):
        return BadDataError(
            f"{name!r} is missing (NaN) in row {label}. Fill it in, or pass missing='drop' to "
            "leave incomplete rows out."
        )
    return BadDataError(
        f"{name!r} is infinite ({value}) in row {label}, and must be finite. Correct it (a log of "
        "zero or a division by zero?), or leave that row out."
    )
