"""The part that a value plays in a factor's code, which decides the dtype that it is given."""

import ast
from collections.abc import Container

import numpy as np
import pandas as pd

from ..columns import as_numbers, is_boolean, is_numeric

# A value is computed with (NUMBER), is a label, position or mask (CODE), is added or multiplied to
# make one (COUNT), is compared (COMPARED), or goes to a function of the caller's (PASSED).
# Rewritten code finds each column under its role and its name. The prefixes also stop a column
# called ``C`` or ``scale`` from hiding a function.
NUMBER, CODE, COUNT, COMPARED, PASSED = "number ", "code ", "count ", "compared ", "passed "

Parents = dict[ast.AST, ast.AST]

_EXACT = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.USub)  # On integers.
_BITWISE = (ast.BitAnd, ast.BitOr, ast.LShift, ast.RShift, ast.Invert)
_PRODUCTS = {"cumprod", "dot", "mul", "multiply", "pow", "power", "prod", "square"}


def role_of(node: ast.AST, parents: Parents, own: Container[str]) -> str:
    """What becomes of a value. Labels, positions and bits are codes, for which no float will do.

    ``own`` are the names of the caller's functions.
    """
    parent = parents[node]
    if isinstance(parent, ast.BinOp | ast.UnaryOp):
        if isinstance(parent.op, _BITWISE):
            return CODE
        is_exact = isinstance(parent.op, _EXACT) and role_of(parent, parents, own) in (CODE, COUNT)
        return COUNT if is_exact else NUMBER
    if isinstance(parent, ast.Call):
        function, method = getattr(parent.func, "id", None), getattr(parent.func, "attr", None)
        if function in own:
            return CODE if role_of(parent, parents, own) == CODE else PASSED
        is_condition = method in ("mask", "select", "where") and parent.args[:1] == [node]
        return CODE if function == "C" or method == "groupby" or is_condition else NUMBER
    if isinstance(parent, ast.List | ast.Tuple):
        return role_of(parent, parents, own)
    if isinstance(parent, ast.Subscript):
        return CODE if parent.slice is node else NUMBER
    if isinstance(parent, ast.Attribute):
        call = parents[parent]
        arguments = " ".join(map(ast.unparse, call.args if isinstance(call, ast.Call) else []))
        is_code = {"astype": "float" not in arguments, "fillna": arguments in ("True", "False")}
        return CODE if is_code.get(parent.attr, parent.attr in ("apply", "isin", "map")) else NUMBER
    return COMPARED if isinstance(parent, ast.Compare) else NUMBER


def is_multiplied(node: ast.AST, parents: Parents) -> bool:
    """Whether a value goes into a product or a power, where integers could overflow."""
    parent = parents[node]
    if isinstance(parent, ast.BinOp):
        return isinstance(parent.op, ast.Mult | ast.Pow | ast.MatMult)
    called = parent.func if isinstance(parent, ast.Call) and parent.func is not node else parent
    return getattr(called, "attr", None) in _PRODUCTS


def promote(
    column: pd.Series | pd.DataFrame, role: str, handles_gaps: bool
) -> pd.Series | pd.DataFrame:
    """A copy of a column, since the caller's function might write to it, typed for its role."""
    if column.ndim > 1:  # The caller's own frame or matrix.
        frame = column.copy()
        for place in (place for place, dtype in enumerate(column.dtypes) if dtype.kind in "iu"):
            frame.isetitem(place, promote(column.iloc[:, place], CODE, handles_gaps))
        return frame
    # A float32 0.1 converted to float64 no longer equals the 0.1 in the formula.
    if not is_numeric(column) or (role == COMPARED and column.dtype == np.float32):
        return column.copy()
    if role == COMPARED and column.dtype.kind in "iu" and not column.hasnans:
        return column.copy()  # As floats, long identifiers would equal their neighbours.
    if is_boolean(column) and role in (CODE, COUNT, PASSED):
        flags = column.astype("boolean")
        if handles_gaps and flags.hasnans:
            return flags.astype("Int64") if role == COUNT else flags
        return flags.fillna(False).astype("int64" if role == COUNT else bool)
    if role in (CODE, COUNT):
        kind = column.dtype.kind
        fits = kind == "i" or (kind == "u" and not (column >= 2**63).any())
        return column.astype("Int64" if column.hasnans else "int64") if fits else column.copy()
    return pd.Series(as_numbers(column, column.name), column.index, name=column.name, copy=True)


def widen(value: object) -> object:
    """Float64 for an array of numbers that the code made itself, as ``d.a`` or ``t.dt.year``."""
    if not isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
        return value
    dtypes = value.dtypes if isinstance(value, pd.DataFrame) else [value.dtype]
    is_narrow = all(d.kind in "iuf" for d in dtypes) and any(d != np.float64 for d in dtypes)
    return value.astype(float) if is_narrow else value
