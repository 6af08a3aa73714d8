"""The Python code of a factor, rewritten so that it cannot overflow or hide a missing cell."""

import ast
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from ..columns import as_numbers, is_boolean, is_numeric

# Rewritten code finds each column under the role that it plays there, which decides its dtype (see
# `promote`). The prefixes also stop a column called ``C`` or ``scale`` from hiding a function.
NUMBER, CODE, COUNT, COMPARED, PASSED = "number ", "code ", "count ", "compared ", "passed "
QUOTED, WATCH = "`", "watch missing"

_EXACT = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.USub)
_BITWISE = (ast.BitAnd, ast.BitOr, ast.LShift, ast.RShift, ast.Invert)
_TESTS = {"between", "eq", "ge", "gt", "isin", "le", "lt", "ne", "str"}
_TESTS |= {"equal", "greater", "greater_equal", "isclose", "less", "less_equal", "not_equal"}
_TESTS |= {"digitize", "searchsorted"}
_SMALL_INTEGERS = ("int8", "int16", "int32", "uint8", "uint16", "uint32")
_ASKS_FOR_GAPS = {"isna", "isnan", "isnull", "notna", "notnull"}


class _Unquote(ast.NodeTransformer):
    """Turns ``Q("odd name")`` into a variable of that name, which compiles although it is odd."""

    def visit_Call(self, node: ast.Call) -> Any:
        quoted = isinstance(node.func, ast.Name) and node.func.id == "Q" and len(node.args) == 1
        if quoted and isinstance(node.args[0], ast.Constant):
            return ast.copy_location(ast.Name(f"{QUOTED}{node.args[0].value!s}", ast.Load()), node)
        return self.generic_visit(node)


def parse(code: str) -> ast.Expression:
    """The code's tree, in which a quoted name is a variable."""
    try:
        return _Unquote().visit(ast.parse(code, mode="eval"))
    except SyntaxError:
        raise ValueError(
            f'Cannot read {code!r} in the formula. Write an odd name as Q("{code}").'
        ) from None


@dataclass(frozen=True)
class Program:
    """Compiled ``code``, and each role and column that it ``reads``.

    ``handles_gaps`` is True if it asks where cells are missing or fills them in.
    """

    code: CodeType
    reads: frozenset[tuple[str, str]]
    handles_gaps: bool


@lru_cache(maxsize=1024)
def rewrite(code: str, columns: frozenset[str], own: frozenset[str]) -> Program:
    """Compile a factor. ``own`` are the names of the caller's functions."""
    tree = parse(code)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    methods, reads = {getattr(node, "attr", None) for node in parents}, set()
    for node, parent in parents.items():
        is_called = isinstance(parent, ast.Call) and parent.func is node
        if isinstance(node, ast.Name) and node.id in columns and not is_called:
            role = _role(node, parents, own)
            reads.add((role, node.id))
            node.id = role + node.id
    asks = not methods.isdisjoint(_ASKS_FOR_GAPS)
    tree = tree if asks else ast.fix_missing_locations(_Watch().visit(tree))
    return Program(
        compile(tree, "<formula>", "eval"), frozenset(reads), asks or "fillna" in methods
    )


def _role(node: ast.AST, parents: dict[ast.AST, ast.AST], own: Container[str]) -> str:
    """What becomes of a value. Labels, positions and bits are codes, for which no float will do."""
    parent: Any = parents[node]
    if isinstance(parent, ast.BinOp | ast.UnaryOp):
        if isinstance(parent.op, _BITWISE):
            return CODE
        is_exact = isinstance(parent.op, _EXACT) and _role(parent, parents, own) in (CODE, COUNT)
        return COUNT if is_exact else NUMBER
    if isinstance(parent, ast.Call):
        function = getattr(parent.func, "id", None)
        if function in own:
            return CODE if _role(parent, parents, own) == CODE else PASSED
        is_condition = getattr(parent.func, "attr", None) in ("mask", "select", "where")
        return CODE if function == "C" or (is_condition and parent.args[:1] == [node]) else NUMBER
    if isinstance(parent, ast.List | ast.Tuple):
        return _role(parent, parents, own)
    if isinstance(parent, ast.Subscript):
        return CODE if parent.slice is node else NUMBER
    if isinstance(parent, ast.Attribute):
        arguments = " ".join(map(ast.unparse, getattr(parents[parent], "args", [])))
        is_code = {"astype": "float" not in arguments, "fillna": arguments in ("True", "False")}
        return CODE if is_code.get(parent.attr, parent.attr in ("apply", "isin", "map")) else NUMBER
    return COMPARED if isinstance(parent, ast.Compare) else NUMBER


def promote(column: Any, role: str, handles_gaps: bool) -> Any:
    """A copy of a column, since the caller's function might write to it, typed for its role."""
    if column.ndim > 1:  # The caller's own frame or matrix.
        small = {name: "int64" for name, kind in column.dtypes.items() if kind in _SMALL_INTEGERS}
        return column.astype(small).copy()
    # Widening 0.1 would make it unequal to the 0.1 with which it is compared.
    if not is_numeric(column) or (role == COMPARED and column.dtype == np.float32):
        return column.copy()
    if is_boolean(column) and role in (CODE, COUNT, PASSED):
        flags = column.astype("boolean")
        if handles_gaps and flags.hasnans:
            return flags.astype("Int64") if role == COUNT else flags
        return flags.fillna(False).astype("int64" if role == COUNT else bool)
    if role in (CODE, COUNT):
        fits = column.dtype.kind == "i" or (
            column.dtype.kind == "u" and not (column >= 2**63).any()
        )
        return column.astype("Int64" if column.hasnans else "int64") if fits else column.copy()
    return pd.Series(as_numbers(column, column.name), column.index, name=column.name, copy=True)


class _Watch(ast.NodeTransformer):
    """Shows `WATCH` whatever is compared, since a comparison turns a missing cell into False."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        sides = [node.left, *node.comparators]
        numeric = any(type(getattr(side, "value", None)) in (int, float) for side in sides)
        node.left, *node.comparators = (_watched(side, numeric) for side in sides)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        node.value = _watched(node.value) if node.attr in _TESTS else node.value
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if getattr(node.func, "attr", None) in _TESTS:
            node.args = [a if isinstance(a, ast.Starred) else _watched(a) for a in node.args]
        return node


def _watched(node: ast.expr, against_number: bool = False) -> ast.expr:
    return ast.Call(ast.Name(WATCH, ast.Load()), [node, ast.Constant(against_number)], [])
