"""Refusing expressions whose value in a row depends on other rows, and so on the chunks.

Well-known ones are refused by name before any row is read. Code that is not known either way, such
as the caller's own function, is tried on a few rows of every chunk in other company.
"""

import ast
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import BoolArray
from ..formulas.expression import BUILTINS, Expression, Table, Unlearned
from ..formulas.values import Categories, Value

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
TRIAL_ROWS = 24


def _across_rows(code: str, reason: str) -> ValueError:
    return ValueError(
        f"{code} is not computed row by row ({reason}), so it would differ from one chunk of the "
        "data to another. Make it a column over all the data first, or use center(), standardize() "
        "or fixed numbers, as in pd.cut(x, [0, 10, 20])."
    )


def require_row_wise(expressions: Mapping[str, Expression]) -> None:
    """Refuse code that applies one of `ACROSS_ROWS` to a data column."""
    for code, expression in expressions.items():
        for node in ast.walk(ast.parse(code, mode="eval")) if _is_computed(expression) else ():
            if (name := _offence(node)) and _reads_data(node, expression):
                raise _across_rows(code, f"it uses {name}")


def _is_computed(expression: Expression) -> bool:
    return expression.code not in expression.columns


def _name(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _offence(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):  # Text has methods of the same names: g.str.count("a").
        return node.attr if node.attr in ACROSS_ROWS and _name(node.value) != "str" else None
    if not isinstance(node, ast.Call) or _name(getattr(node.func, "value", node)) == "str":
        return None
    name, keywords = _name(node.func), {item.arg: item.value for item in node.keywords}
    if name == "cut":
        bins = node.args[1] if len(node.args) > 1 else keywords.get("bins")
        return "cut with a number of bins" if isinstance(bins, ast.Constant) else None
    # With an axis it may run across columns, as np.mean([a, b], axis=0) does; a trial decides.
    return name if name in ACROSS_ROWS and "axis" not in keywords else None


def _reads_data(node: ast.AST, expression: Expression) -> bool:
    return any(getattr(part, "id", None) in (*expression.columns, "Q") for part in ast.walk(node))


def _is_surely_row_wise(expression: Expression) -> bool:
    """Whether the code is only arithmetic, NumPy's ufuncs and patsy's functions on columns."""
    known = BUILTINS | expression.scope

    def is_safe(node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute):
            is_numpy = isinstance(node.value, ast.Name) and known.get(node.value.id) is np
            return is_numpy and isinstance(getattr(np, node.attr, None), np.ufunc)
        if isinstance(node, ast.Name) and node.id not in expression.columns:
            value = known.get(node.id)
            is_ours = node.id in BUILTINS and value is BUILTINS[node.id]
            return is_ours or isinstance(value, numbers.Number | str | np.ufunc)
        return not isinstance(node, ast.Subscript | ast.MatMult | ast.comprehension)

    nodes = ast.walk(ast.parse(expression.code, mode="eval"))
    return bool(expression.columns) and all(map(is_safe, nodes))


def try_row_wise(
    expressions: Mapping[str, Expression],
    table: Table,
    values: Mapping[str, Value],
    keep: BoolArray,
) -> None:
    """Refuse a factor whose ``values`` change when their rows are put among others."""
    doubtful = [e for e in expressions.values() if _is_computed(e) and not _is_surely_row_wise(e)]
    kept = np.flatnonzero(keep) if doubtful else np.empty(0, dtype=int)
    rows = kept[:: -(len(kept) // TRIAL_ROWS + 1)]
    for expression in doubtful if len(rows) else ():
        again = None
        for stretches in ((2, -3), (2,), (1,)):
            trial = {label: _among_others(table[label], rows, stretches) for label in table}
            count = len(rows) * (len(stretches) + 1)
            try:
                value = expression.evaluate(trial, np.ones(count, dtype=bool))
            except (ValueError, Unlearned):  # Made-up rows may be outside a function's domain.
                continue
            again = _cells(value, slice(count - len(rows), None))
            break
        if again is None or not _agree(_cells(values[expression.code], rows), again):
            raise _across_rows(expression.code, "its value in a row depends on the others")


def _among_others(column: pd.Series, rows: Any, stretches: tuple[int, ...]) -> pd.Series:
    """Those rows, after copies of them in which numbers are stretched and shifted."""
    chosen = column.iloc[rows]
    numeric = chosen.dtype.kind in "iuf"
    chosen = chosen.astype(float) if numeric and chosen.hasnans else chosen
    base = chosen.astype("int64") if numeric and chosen.dtype.kind != "f" else chosen
    others = [base * times + (times - 1) if numeric else chosen for times in stretches]
    return pd.concat([*others, base], ignore_index=True)


def _cells(value: Value, rows: Any) -> Any:
    return np.asarray(value.values[rows] if isinstance(value, Categories) else value[rows])


def _agree(first: Any, second: Any) -> bool:
    if first.shape != second.shape or not first.dtype.kind == second.dtype.kind == "f":
        return np.array_equal(first, second)
    rounding = 1e-13 * np.abs(first[np.isfinite(first)]).max(initial=0.0)
    return np.allclose(first, second, rtol=1e-9, atol=rounding)
