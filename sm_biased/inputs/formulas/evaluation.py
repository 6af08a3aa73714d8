"""All the factors of a formula, evaluated over a frame and cut to its subset."""

from collections.abc import Mapping

import numpy as np

from ...utility.arrays import BoolArray, IntArray
from ..selection import DataTable
from .expression import Expression, Stage
from .other_rows import Excerpt, cross_row_calls
from .stateful import Unlearned
from .values import Value, gaps, take


def evaluate(
    expressions: Mapping[str, Expression],
    table: DataTable,
    keep: BoolArray | IntArray,
    stage: Stage = None,
) -> tuple[dict[str, Value], dict[str, BoolArray]]:
    """The value of each factor in the rows of the subset, and where it is missing.

    A factor has no value if it is stateful and has not learned, or has no row to work on.
    """
    if stage is None and any(expression.states for expression in expressions.values()):
        keep = complete(expressions, table, keep)
    values, missing = {}, {}
    for code, expression in expressions.items():
        try:
            values[code] = _in_subset(expression, table, keep, stage)
            missing[code] = gaps(values[code])
        except Unlearned as stop:
            missing[code] = stop.missing
    return values, missing


def complete(
    expressions: Mapping[str, Expression], table: DataTable, keep: np.ndarray
) -> BoolArray:
    """The rows among ``keep`` that lack nothing before any stateful transform is applied."""
    return keep & ~find_missing(evaluate(expressions, table, keep, "probe")[1], len(keep))


def find_missing(missing: Mapping[str, BoolArray], count: int) -> BoolArray:
    """Rows with a gap in any variable."""
    anywhere = np.zeros(count, dtype=bool)
    for gap in missing.values():
        anywhere |= gap
    return anywhere


def _in_subset(
    expression: Expression, table: DataTable, keep: BoolArray | IntArray, stage: Stage
) -> Value:
    """Code sees every row of the frame, so that a lag does not jump over rows that are left out."""
    if table.positions is None:
        return expression.evaluate(table.columns, keep, stage)
    try:
        return take(expression.evaluate(table.columns, table.spread(keep), stage), table.positions)
    except Unlearned as stop:
        raise Unlearned(stop.missing[table.positions]) from None
    except ValueError:
        # The subset may be there to leave out bad cells. Code that goes row by row can do without.
        if cross_row_calls(expression):
            raise
        selected = table.rows(table.positions, expression.columns.values())
        value = expression.evaluate(selected, keep, stage)
        part, used = DataTable(selected, len(keep)), (keep > 0) & ~gaps(value)
        if used.any() and not Excerpt.of(expression, part, value, used).is_row_wise(expression):
            raise
        return value
