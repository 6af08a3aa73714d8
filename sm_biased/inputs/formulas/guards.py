"""What is noted about a factor when it is fitted, so that new rows cannot give it a new meaning."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...utility.arrays import BoolArray
from ..selection import Columns, DataTable
from .digests import digest
from .expression import Expression
from .other_rows import Reach, find_reach, reads_labels
from .stateful import Unlearned
from .values import Value, agree, cells

TRIAL_VALUES = 256  # So many are tried both as integers and as floats.


@dataclass(frozen=True)
class Guard:
    """The facts about one factor whose code is not plain arithmetic.

    ``integers`` says of each numeric column whether it held integers. If the ``reach`` is "all",
    ``fitted_rows`` are the number and the digest of the rows that the factor was computed from.
    """

    integers: dict[Hashable, bool]
    reach: Reach = "row"
    fitted_rows: tuple[int, str] | None = None

    @classmethod
    def of_types(cls, expression: Expression, columns: Columns) -> "Guard":
        """A guard that knows only the columns' types."""
        kinds = {label: _number_kind(columns[label]) for label in expression.columns.values()}
        return cls({label: kind == "integers" for label, kind in kinds.items() if kind})

    def with_reach(
        self, expression: Expression, table: DataTable, value: Value, keep: BoolArray
    ) -> "Guard":
        """The guard of a factor that has this ``value`` in a whole frame."""
        reach = find_reach(expression, table, value, keep)
        fitted = (table.count, _digest(expression, table, table.count)) if reach == "all" else None
        return replace(self, reach=reach, fitted_rows=fitted)

    def require_same_types(self, expression: Expression, table: DataTable) -> None:
        """Refuse floats for integers, or the reverse, if the code tells 1 from 1.0."""
        for label, held_integers in self.integers.items():
            then = "integers" if held_integers else "floats"
            now = _number_kind(table.columns[label])
            if now not in (None, then) and _tells_types_apart(expression, table, label):
                raise ValueError(
                    f"{label!r} held {then} at first and holds {now} here, and {expression.code} "
                    "takes 1 and 1.0 for different values. Give the column one type throughout, "
                    "such as 'Int64', which allows gaps: read_csv takes dtype=."
                )

    def require_fitted_rows(self, expression: Expression, table: DataTable) -> None:
        """A factor that depends on all the rows is right only if the new ones start with them.

        Further rows must leave their values alone, as they do for a running total or a trend.
        """
        if self.fitted_rows is None:
            return
        count, expected = self.fitted_rows
        if table.count >= count and _digest(expression, table, count) == expected:
            if table.count == count:
                return
            first = table.rows(slice(count), expression.columns.values())
            before = expression.evaluate(first, np.ones(count, dtype=bool))
            after = expression.evaluate(table.columns, np.ones(table.count, dtype=bool))
            if agree(cells(before), cells(after)[:count]):
                return
        raise ValueError(
            f"{expression.code} depends on the other rows of the data, so it would mean "
            "something else in these rows than in the fit. Make it a column first, or use "
            "center(), standardize() or fixed numbers, as in pd.cut(x, [0, 10, 20])."
        )


def _number_kind(column: pd.Series | pd.DataFrame) -> str | None:
    kind = column.dtype.kind if column.ndim == 1 else ""
    return {"i": "integers", "u": "integers", "f": "floats"}.get(kind)


def _tells_types_apart(expression: Expression, table: DataTable, label: Hashable) -> bool:
    column = table.columns[label].reset_index(drop=True).dropna().drop_duplicates()
    rows = column.index[(column == column.round()) & (column.abs() < 2**63)][:TRIAL_VALUES]
    part, keep = table.rows(rows, expression.columns.values()), np.ones(len(rows), dtype=bool)
    with suppress(ValueError, Unlearned):  # Code that takes only one of the types says so itself.
        first, second = (
            cells(expression.evaluate(part | {label: part[label].astype(dtype)}, keep))
            for dtype in ("int64", "float64")
        )
        return not agree(first, second)
    return False


def _digest(expression: Expression, table: DataTable, count: int) -> str:
    columns = table.rows(slice(count), expression.columns.values()).values()
    return digest([c if reads_labels(expression) else c.reset_index(drop=True) for c in columns])
