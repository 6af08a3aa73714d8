"""The Python code of a factor, rewritten so that it cannot overflow or hide a missing cell."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any

from . import roles

QUOTED = "`"
# Functions that rewritten code calls on its parts. No name in a formula can have a space.
WATCH, CARRY = "watch missing", "carry missing"
WIDEN, RECALL, SUMMED = "widen numbers", "recall summary", "check sum"

_TESTS = {"between", "eq", "ge", "gt", "isin", "le", "lt", "ne", "str"}
_TESTS |= {"equal", "greater", "greater_equal", "isclose", "less", "less_equal", "not_equal"}
_TESTS |= {"digitize", "searchsorted"}
_ASKS_FOR_GAPS = {"isna", "isnan", "isnull", "notna", "notnull"}
_TAKES_PARAMETERS = {"C", "Categorical", "bs", "cc", "cr", "cut", "digitize"}
_REPEATED = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class _Unquote(ast.NodeTransformer):
    """Turns ``Q("odd name")`` into a variable of that name, which compiles although it is odd."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        quoted = isinstance(node.func, ast.Name) and node.func.id == "Q" and len(node.args) == 1
        if quoted and isinstance(node.args[0], ast.Constant):
            return ast.copy_location(ast.Name(f"{QUOTED}{node.args[0].value!s}", ast.Load()), node)
        return self.generic_visit(node)


def parse(code: str) -> ast.Expression:
    """The code's tree, in which a quoted name is a variable."""
    try:
        return _Unquote().visit(ast.parse(code, mode="eval"))
    except SyntaxError:
        raise ValueError(f"The formula uses {code!r}, which is not a column of the data.") from None


def name_of(node: ast.AST) -> str:
    """The last name in ``f``, ``np.f`` or ``x.f``, and nothing for other code."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _parameter_nodes(tree: ast.AST) -> Iterator[ast.AST]:
    """Arguments that give knots, bins, levels or a contrast."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if name_of(call.func) in _TAKES_PARAMETERS:
            yield from call.args[1:]
            yield from (k.value for k in call.keywords if k.arg not in ("x", "data", "values"))
        elif name_of(call.func) == "Poly":
            yield from (*call.args, *(k.value for k in call.keywords))


def parameter_names(code: str) -> set[str]:
    """The names that stand for knots, bins, levels or a contrast."""
    return {node.id for node in _parameter_nodes(parse(code)) if isinstance(node, ast.Name)}


def lookup_tables(tree: ast.AST) -> set[ast.AST]:
    """The parts in which values are looked up, and which are not rows whatever their length."""
    tables = set(_parameter_nodes(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and name_of(node.func) in ("isin", "map", "replace"):
            tables.update(node.args[-1:])
    return tables


@dataclass(frozen=True)
class Program:
    """Compiled ``code``, and each role and column that it ``reads``.

    ``handles_gaps`` is True if it asks where cells are missing or fills them in, and
    ``passes_numbers`` if it gives data to a caller's function. ``returned_column`` is the column,
    if any, whose values it returns unchanged.
    """

    code: CodeType
    reads: frozenset[tuple[str, str]]
    handles_gaps: bool
    passes_numbers: bool
    returned_column: str | None


@lru_cache(maxsize=4096)
def rewrite(code: str, columns: frozenset[str], own: frozenset[str], legacy: bool) -> Program:
    """Compile a factor. ``own`` are the caller's names; ``legacy`` asks for format 1's rules."""
    tree = parse(code)
    returned_column = None if legacy else _returned_column(tree.body)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    methods = {getattr(node, "attr", None) for node in parents}
    asks = not methods.isdisjoint(_ASKS_FOR_GAPS)
    reads, hooks = set(), {}
    for node, parent in parents.items():
        if not isinstance(node, ast.expr) or getattr(parent, "func", None) is node:
            continue
        role = roles.role_of(node, parents, own)
        if isinstance(node, ast.Name) and node.id in columns:
            reads.add((role, node.id))
            node.id = role + node.id
        elif not legacy:
            hooks[node] = list(_hooks(node, role, parents))
    passed = [role for role, _ in reads] + [note for pairs in hooks.values() for _, note in pairs]
    tree = _Hook(hooks).visit(tree)
    tree = ast.fix_missing_locations(tree if asks else _Watch(legacy).visit(tree))
    return Program(
        compile(tree, "<formula>", "eval"),
        frozenset(reads),
        asks or "fillna" in methods,
        roles.PASSED in passed,
        returned_column,
    )


def _returned_column(node: ast.AST) -> str | None:
    """The variable in ``b``, ``I(b)``, ``b.shift()`` or ``b.groupby(g).shift()``."""
    match node:
        case ast.Name(id=name):
            return name
        case (
            ast.Call(func=ast.Name(id="I"), args=[inner])
            | ast.Call(func=ast.Attribute(ast.Call(ast.Attribute(inner, "groupby")), "shift"))
            | ast.Call(func=ast.Attribute(inner, "shift"))
        ):
            return _returned_column(inner)
    return None


def _hooks(node: ast.expr, role: str, parents: roles.Parents) -> Iterator[tuple[str, str]]:
    """The functions that a part of the code must go through, each with its second argument."""
    if isinstance(node, ast.Call | ast.Subscript) and not _is_repeated(node, parents):
        yield RECALL, f"{node.col_offset}:{node.end_col_offset}"
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        yield SUMMED, ""
    is_picked = isinstance(node, ast.Attribute | ast.Subscript)
    is_multiplied = role == roles.NUMBER and roles.is_multiplied(node, parents)
    if (is_picked and role == roles.PASSED) or (
        is_multiplied and not isinstance(node, ast.Constant | ast.Starred)
    ):
        yield WIDEN, role


def _is_repeated(node: ast.AST, parents: roles.Parents) -> bool:
    """Whether a part may run more than once in one evaluation."""
    return node in parents and (isinstance(node, _REPEATED) or _is_repeated(parents[node], parents))


class _Hook(ast.NodeTransformer):
    """Wraps each part of the code in the calls that `_hooks` chose for it."""

    def __init__(self, hooks: dict[ast.expr, list[tuple[str, str]]]):
        self.hooks = hooks

    def visit(self, node: ast.AST) -> Any:
        self.generic_visit(node)
        if isinstance(node, ast.expr):
            for name, note in self.hooks.get(node, ()):
                node = _through(name, node, note)
        return node


class _Watch(ast.NodeTransformer):
    """Shows `WATCH` whatever is compared, since a comparison turns a missing cell into False."""

    def __init__(self, legacy: bool):
        self.legacy = legacy

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        sides = [node.left, *node.comparators]
        numeric = any(type(getattr(side, "value", None)) in (int, float) for side in sides)
        node.left, *node.comparators = (_through(WATCH, side, numeric) for side in sides)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr in _TESTS:
            node.value = _through(WATCH, node.value)
        elif node.attr in ("groupby", "rolling", "shift") and not self.legacy:
            deferred = ast.Lambda(ast.arguments([], [], None, [], [], None, []), node.value)
            node.value = _through(CARRY, deferred)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.func, ast.Attribute):
            return node
        # Taking a number as true or false compares it with zero.
        is_logical = node.func.attr.startswith("logical_") and not self.legacy
        if node.func.attr in _TESTS or is_logical:
            node.args = [a if isinstance(a, ast.Starred) else _through(WATCH, a) for a in node.args]
        elif node.func.attr == "astype" and "bool" in map(name_of, node.args) and not self.legacy:
            node.func.value = _through(WATCH, node.func.value)
        return node


def _through(hook: str, node: ast.expr, note: str | bool = False) -> ast.expr:
    """The code ``hook(node, note)``."""
    return ast.Call(ast.Name(hook, ast.Load()), [node, ast.Constant(note)], [])
