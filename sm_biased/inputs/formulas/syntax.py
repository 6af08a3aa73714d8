"""The Python code of a factor, rewritten so that it cannot overflow or hide a missing cell."""

import ast
from collections.abc import Container
from functools import lru_cache
from types import CodeType
from typing import Any

# Rewritten code finds each column under one of these prefixes, so that a column called ``C`` or
# ``scale`` hides no function. Neither can start a name that the user wrote.
AS_FLOAT, AS_GIVEN, QUOTED, WATCH = "float ", "given ", "`", "watch missing"

_EXACT = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.USub)
_BITWISE = (ast.BitAnd, ast.BitOr, ast.LShift, ast.RShift, ast.Invert)
_TESTS = {"between", "eq", "ge", "gt", "isin", "le", "lt", "ne", "str"}
_TESTS |= {"equal", "greater", "greater_equal", "isclose", "less", "less_equal", "not_equal"}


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


@lru_cache(maxsize=1024)
def rewrite(code: str, columns: frozenset[str]) -> tuple[CodeType, frozenset[tuple[str, str]]]:
    """Compiled code, and each prefix and column that it reads."""
    tree = parse(code)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    used = set()
    for node, parent in parents.items():
        is_called = isinstance(parent, ast.Call) and parent.func is node
        if isinstance(node, ast.Name) and node.id in columns and not is_called:
            prefix = AS_GIVEN if _is_code(node, parents) else AS_FLOAT
            used.add((prefix, node.id))
            node.id = prefix + node.id
    tree = ast.fix_missing_locations(_Watch().visit(tree))
    return compile(tree, "<formula>", "eval"), frozenset(used)


def _is_code(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> bool:
    """Whether a column ends up as a label, a position or bits, for which a float will not do."""
    parent = parents[node]
    if isinstance(parent, ast.BinOp | ast.UnaryOp):
        is_exact = isinstance(parent.op, _EXACT)
        return _is_code(parent, parents) if is_exact else isinstance(parent.op, _BITWISE)
    if isinstance(parent, ast.Call):
        return getattr(parent.func, "id", None) == "C" or _calls(parent, ("where", "mask"), node)
    if isinstance(parent, ast.Subscript):
        return parent.slice is node
    return getattr(parent, "attr", None) in ("apply", "astype", "isin", "map")


def _calls(call: ast.Call, methods: Container[str], argument: ast.AST) -> bool:
    """Whether ``argument`` is the first of a column's method, such as the mask in ``x.where``."""
    method: Any = call.func
    is_method = getattr(method, "attr", None) in methods and not _is_library(method.value)
    return is_method and call.args[:1] == [argument]


def _is_library(node: ast.AST) -> bool:
    return getattr(node, "id", None) in ("np", "numpy")


class _Watch(ast.NodeTransformer):
    """Shows `WATCH` whatever is compared, since a comparison turns a missing cell into False."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        node.left, *node.comparators = map(_watched, [node.left, *node.comparators])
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


def _watched(node: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(WATCH, ast.Load()), [node], [])
