"""On which other rows a factor's value depends, found by evaluating it on parts of the frame."""

from typing import Literal

import numpy as np
import pandas as pd

from ...utility.arrays import BoolArray, IntArray
from .data_table import DataTable
from .expression import Expression
from .row_wise import COUNTED_BINS, cross_row_calls, is_row_wise
from .stateful import Unlearned
from .values import Categories, Value, agree, cells, gaps

# A value that needs its "neighbours", as a lag does, is missing without them. One that needs "all"
# the rows, as a rank does, is silently another.
Reach = Literal["row", "neighbours", "all"]

# With many ties these may give the same values on every part that is tried.
NEED_ALL = {COUNTED_BINS, "duplicated", "factorize", "interpolate", "qcut", "rank", "rankdata"}
RUN_ROWS = 256


def find_reach(expression: Expression, table: DataTable, value: Value, keep: BoolArray) -> Reach:
    """The reach of a factor that has this ``value``, of which the rows in ``keep`` are used."""
    if not (keep.any() and expression.columns):
        return "row"
    calls = cross_row_calls(expression)
    found = {"all"} if NEED_ALL.intersection(calls) else _try_runs(expression, table, value, keep)
    if "all" in found or "neighbours" in found:
        return "all" if "all" in found else "neighbours"
    # `is_row_wise` renumbers the rows, so it cannot judge code that reads the index.
    by_row = None if "index" in calls else is_row_wise(expression, table, value, keep)
    is_shown = "row" in found if by_row is None else by_row
    return "row" if is_shown and "groupby" not in calls else "all"


def reads_labels(expression: Expression) -> bool:
    """Whether the code uses a Series or frame of the caller's, which pandas matches by label."""
    return any(isinstance(v, pd.Series | pd.DataFrame) for v in expression.scope.values())


def _try_runs(
    expression: Expression, table: DataTable, value: Value, keep: BoolArray
) -> set[Reach | None]:
    """What each of some runs of consecutive rows shows; None where the code refuses one."""
    kept = np.flatnonzero(keep)
    place = np.full(table.count, -1)
    place[table.locate(kept)] = kept
    if isinstance(value, Categories):
        sizes, slack = value.values.codes[kept], 0.0
    else:  # A rolling standard deviation keeps rounding errors from the rows that it has passed.
        sizes = value.reshape(len(keep), -1)[kept, 0]
        slack = 1e-5 * np.ptp(np.nan_to_num(sizes, posinf=0, neginf=0))

    def try_run(start: int, stop: int) -> Reach | None:
        run = slice(max(start, 0), stop)
        used, part = place[run] >= 0, table.rows(run, expression.columns.values())
        try:
            again = expression.evaluate({k: _alone(c, expression) for k, c in part.items()}, used)
        except (ValueError, Unlearned):
            return None
        known = used & ~gaps(again)
        if not agree(cells(value)[place[run][known]], cells(again)[known], slack):
            return "all"
        return "row" if known.sum() == used.sum() else "neighbours"

    half, rows = table.count // 2, table.locate(kept)
    found = {try_run(0, min(half, RUN_ROWS))}
    for row in {rows[sizes.argmin()], rows[sizes.argmax()], *_filled(expression, table, rows)}:
        found |= {try_run(row, row + 1), try_run(row - 7, row + 8)}
    if "neighbours" in found:  # In a wide panel a short run holds only one row of each unit.
        found |= {try_run(0, half), try_run(half, table.count)}
    return found


def _filled(expression: Expression, table: DataTable, rows: IntArray) -> list[int]:
    """For each column, the first of ``rows`` in which the code has filled a gap."""
    columns = (table.columns[label] for label in expression.columns.values())
    return [row for column in columns for row in rows[gaps(column)[rows]][:1]]


def _alone(column: pd.Series | pd.DataFrame, expression: Expression) -> pd.Series | pd.DataFrame:
    """Some rows of a column as new data might hold them, with no trace of the others."""
    if column.ndim == 1 and isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.remove_unused_categories()
    return column.reset_index(drop=True) if reads_labels(expression) else column
