"""Whether an expression goes row by row, as it must if the data come in chunks.

Well-known ones are refused by name before any row is read. Code that is not known either way, such
as the caller's own function, is tested: a few rows must keep their values among other rows.
"""

import ast
import numbers
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...utility.arrays import BoolArray, IntArray
from .data_table import DataTable
from .expression import BUILTINS, Expression
from .stateful import Unlearned
from .syntax import name_of
from .values import Value, agree, cells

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
TRIAL_ROWS = 24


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
    """Those of `ACROSS_ROWS` that the code applies to a data column."""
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


def is_row_wise(
    expression: Expression, table: DataTable, value: Value, keep: BoolArray
) -> bool | None:
    """Whether a factor's ``value`` stays the same when some of its rows are put among others.

    None if the code refuses to work on them there.
    """
    kept = np.empty(0, dtype=np.intp) if is_arithmetic(expression) else np.flatnonzero(keep)
    rows = kept[:: -(len(kept) // TRIAL_ROWS + 1)]
    for stretches in ((2, -3), (2,), (1,)) if len(rows) else ():
        trial = {
            label: _among_others(table.columns[label], table.locate(rows), stretches)
            for label in expression.columns.values()
        }
        try:
            again = expression.evaluate(
                trial, np.ones(len(rows) * (len(stretches) + 1), dtype=bool)
            )
        except (ValueError, Unlearned):  # Made-up rows may be outside a function's domain.
            continue
        return agree(cells(value)[rows], cells(again)[-len(rows) :])
    return None if len(rows) else True


def _among_others(column: pd.Series, rows: IntArray, stretches: tuple[int, ...]) -> pd.Series:
    """Those rows, after copies of them in which numbers are stretched and shifted."""
    chosen = column.iloc[rows]
    numeric = chosen.ndim == 1 and chosen.dtype.kind in "iuf"
    chosen = chosen.astype(float) if numeric and chosen.hasnans else chosen
    base = chosen.astype("int64") if numeric and chosen.dtype.kind != "f" else chosen
    others = [base * times + (times - 1) if numeric else chosen for times in stretches]
    return pd.concat([*others, base], ignore_index=True)
