"""Whether a factor's value in a row depends on other rows, as a lag or a rank does.

If it does, chunks would change it and new data could give it another meaning. Well-known methods
are recognised by name. Any other code is run again on a few of the user's rows, which must keep
their values.
"""

import ast
import numbers
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ...utility.arrays import BoolArray, IntArray
from ..selection import Columns, DataTable
from .expression import BUILTINS, Expression
from .stateful import Unlearned
from .syntax import name_of
from .values import Categories, Value, agree, cells, gaps

# The rows on which a value depends. One that needs its "neighbours", as a lag does, is missing
# without them. One that needs "all" the rows, as a rank does, is silently another.
Reach = Literal["row", "neighbours", "all"]

ACROSS_ROWS = {
    *("all", "any", "argmax", "argmin", "argsort", "average", "bfill", "codes", "convolve"),
    *("corr", "count", "cov", "cumcount", "cummax", "cummin", "cumprod", "cumsum", "diff"),
    *("duplicated", "ewm", "expanding", "factorize", "ffill", "flip", "get_dummies", "gradient"),
    *("groupby", "iat", "idxmax", "idxmin", "iloc", "index", "interpolate", "len", "loc", "max"),
    *("mean", "median", "min", "mode", "nanmax", "nanmean", "nanmedian", "nanmin", "nanstd"),
    *("nansum", "nunique", "pct_change", "percentile", "prod", "ptp", "qcut", "quantile", "rank"),
    *("rankdata", "roll", "rolling", "shape", "shift", "size", "sort", "sort_values", "std"),
    *("sum", "unique", "value_counts", "var", "winsorize", "zscore"),
}
_CELL_METHODS = {"abs", "between", "clip", "isin", "isna", "notna"}
COUNTED_BINS = "cut with a number of bins"
# With many ties these may give the same values on every part that is tried.
NEED_ALL = {COUNTED_BINS, "duplicated", "factorize", "interpolate", "qcut", "rank", "rankdata"}
EXCERPT_ROWS = 200


def across_rows(code: str, reason: str = "its value in a row depends on the others") -> ValueError:
    """The error for a factor that cannot be computed a chunk at a time."""
    return ValueError(
        f"{code} is not computed row by row ({reason}), so it would differ from one chunk of the "
        "data to another. Make it a column over all the data first, or use center(), standardize() "
        "or fixed numbers, as in pd.cut(x, [0, 10, 20])."
    )


def require_row_wise(expressions: Mapping[str, Expression]) -> None:
    """Refuse code that applies one of `ACROSS_ROWS` to a data column."""
    for code, expression in expressions.items():
        for name in cross_row_calls(expression):
            raise across_rows(code, f"it uses {name}")


def cross_row_calls(expression: Expression) -> list[str]:
    """The names in `ACROSS_ROWS` that the code applies to a data column."""
    nodes = ast.walk(ast.parse(expression.code, mode="eval")) if expression.is_computed else ()
    return [
        name for node in nodes if (name := _cross_row_call(node)) and _reads_data(node, expression)
    ]


def _cross_row_call(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):  # Text has methods of the same names: g.str.count("a").
        return node.attr if node.attr in ACROSS_ROWS and name_of(node.value) != "str" else None
    if not isinstance(node, ast.Call) or name_of(getattr(node.func, "value", node)) == "str":
        return None
    name, keywords = name_of(node.func), {item.arg: item.value for item in node.keywords}
    if name == "cut":
        bins = node.args[1] if len(node.args) > 1 else keywords.get("bins")
        return COUNTED_BINS if isinstance(bins, ast.Constant) else None
    # With an axis it may run across columns, as np.mean([a, b], axis=0) does; a trial decides.
    return name if name in ACROSS_ROWS and "axis" not in keywords else None


def _reads_data(node: ast.AST, expression: Expression) -> bool:
    return any(getattr(part, "id", None) in (*expression.columns, "Q") for part in ast.walk(node))


def is_arithmetic(expression: Expression) -> bool:
    """Whether the code is only arithmetic and well-known functions that go cell by cell."""
    if not expression.is_computed:
        return True
    known = BUILTINS | expression.scope

    def is_safe(node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute):
            is_numpy = isinstance(node.value, ast.Name) and known.get(node.value.id) is np
            if is_numpy:
                return node.attr == "where" or isinstance(getattr(np, node.attr, None), np.ufunc)
            return node.attr in _CELL_METHODS
        if isinstance(node, ast.Call) and name_of(node.func) == "isin":
            return not any(_reads_data(part, expression) for part in [*node.args, *node.keywords])
        if isinstance(node, ast.Name) and node.id not in expression.columns:
            value = known.get(node.id)
            is_ours = node.id in BUILTINS and value is BUILTINS[node.id]
            return is_ours or isinstance(value, numbers.Number | str | np.ufunc)
        return not isinstance(node, ast.Subscript | ast.MatMult | ast.comprehension)

    nodes = ast.walk(ast.parse(expression.code, mode="eval"))
    return bool(expression.columns) and all(map(is_safe, nodes))


def reads_labels(expression: Expression) -> bool:
    """Whether the code uses a Series or frame of the caller's, which pandas matches by label."""
    return any(isinstance(v, pd.Series | pd.DataFrame) for v in expression.scope.values())


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Some rows of the ``columns`` that a factor reads, and the ``values`` that it had in them."""

    columns: Columns
    values: np.ndarray

    @classmethod
    def of(
        cls, expression: Expression, table: DataTable, value: Value, keep: BoolArray
    ) -> "Excerpt":
        """An excerpt of the rows to ``keep``, of which there must be at least one."""
        kept, labels = np.flatnonzero(keep), expression.columns.values()
        rows = table.locate(kept)
        blanks = [gaps(table.columns[label])[rows] for label in labels]
        picked = _trial_rows(_sort_key(cells(value))[kept], blanks)
        return cls(table.rows(rows[picked], labels), np.asarray(cells(value)[kept[picked]]))

    def merge(self, other: "Excerpt") -> "Excerpt":
        """An excerpt of the rows of both."""
        columns = {key: pd.concat([own, other.columns[key]]) for key, own in self.columns.items()}
        values = np.concatenate([self.values, other.values])
        picked = _trial_rows(_sort_key(values), list(map(gaps, columns.values())))
        return Excerpt({key: own.iloc[picked] for key, own in columns.items()}, values[picked])

    def is_row_wise(self, expression: Expression) -> bool:
        """Whether the rows with the lowest values keep them when alone, and those with the highest.

        Their mean, range and quantiles differ most from those of all the rows.
        """
        key = _sort_key(self.values)
        shuffled = np.random.default_rng(0).permutation(len(key))  # Mixes the chunks among ties.
        ascending = shuffled[np.argsort(key[shuffled], kind="stable")]
        filled = _first_gaps(list(map(gaps, self.columns.values())))
        for order in (ascending, ascending[::-1]):
            ties = np.count_nonzero(key == key[order[0]])
            # Taking every other row splits a group whose rows share one value.
            rows = np.unique([*order[: max(ties, 3) : 2], *filled])
            part = {label: column.iloc[rows] for label, column in self.columns.items()}
            again = _evaluate_alone(expression, part, np.ones(len(rows), dtype=bool))
            if again is None or not agree(self.values[rows], cells(again)):
                return False
        return True


def find_reach(expression: Expression, table: DataTable, value: Value, keep: BoolArray) -> Reach:
    """The reach of a factor that has this ``value``, of which the rows in ``keep`` are used."""
    if not (keep.any() and expression.columns):
        return "row"
    calls = cross_row_calls(expression)
    if NEED_ALL.intersection(calls):
        return "all"
    if "groupby" not in calls:  # A few rows may each be alone in their group, and so show nothing.
        excerpt = Excerpt.of(expression, table, value, keep)
        if excerpt.is_row_wise(expression):
            return "row"
    return "neighbours" if _is_like_a_lag(expression, table, value, keep) else "all"


def _is_like_a_lag(expression: Expression, table: DataTable, value: Value, keep: BoolArray) -> bool:
    """Whether each half of the frame, when alone, loses some values and changes none."""
    kept = np.flatnonzero(keep)
    place = np.full(table.count, -1)
    place[table.locate(kept)] = kept
    middle, has_lost = np.flatnonzero(place >= 0)[len(kept) // 2], False
    # A rolling standard deviation keeps rounding errors from the rows that it has passed.
    slack = 0.0
    if not isinstance(value, Categories):
        slack = 1e-5 * np.ptp(np.nan_to_num(value[kept], posinf=0, neginf=0))
    for half in (slice(middle + 1), slice(middle, None)):
        used = place[half] >= 0
        again = _evaluate_alone(expression, table.rows(half, expression.columns.values()), used)
        if again is None:
            return False
        known = used & ~gaps(again)
        if not agree(cells(value)[place[half][known]], cells(again)[known], slack):
            return False
        has_lost |= known.sum() < used.sum()
    return has_lost


def _evaluate_alone(expression: Expression, columns: Columns, keep: BoolArray) -> Value | None:
    """The factor in some rows that keep no trace of the others; None if the code refuses them."""
    alone: dict[Hashable, pd.Series | pd.DataFrame] = {}
    for label, column in columns.items():
        if column.ndim == 1 and isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.remove_unused_categories()
        alone[label] = column.reset_index(drop=True) if reads_labels(expression) else column
    try:
        return expression.evaluate(alone, keep)
    except (ValueError, Unlearned):
        return None


def _sort_key(values: np.ndarray | pd.Categorical) -> np.ndarray:
    """A number for each row that is equal for equal values."""
    if isinstance(values, pd.Categorical):
        return values.codes
    is_numeric = values.dtype == float
    return values.reshape(len(values), -1)[:, 0] if is_numeric else pd.factorize(values)[0]


def _trial_rows(key: np.ndarray, blanks: list[BoolArray]) -> IntArray:
    """A sample of rows, with both extremes and with gaps that the code has filled."""
    sample = np.random.default_rng(0).choice(len(key), min(len(key), EXCERPT_ROWS), replace=False)
    return np.unique([*sample, key.argmin(), key.argmax(), *_first_gaps(blanks)])


def _first_gaps(blanks: list[BoolArray]) -> list[int]:
    return [int(blank.argmax()) for blank in blanks if blank.any()]
