"""One factor of a formula, such as ``np.log(x)`` or ``C(firm)``, evaluated on whole columns.

patsy's own evaluation lets integers overflow, lets one NaN spoil ``center(x)``, and keeps its
state in objects that cannot be saved. Here the same functions run on float64 columns, and what
stateful transforms learn is plain data.
"""

import ast
import copy
import itertools
import unicodedata
from collections.abc import Callable, Hashable, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins
from pandas.api import types

from ...core.arrays import BoolArray
from ...core.checks import suggest
from ..columns import is_boolean
from . import syntax
from .scope import Reference
from .standardize import standardize
from .values import Categories, Value, blanked, classify, declare, gaps

Table = Mapping[Hashable, Any]


BUILTINS = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}
BUILTINS |= {"C": declare, "np": np, "pd": pd, "scale": standardize, "standardize": standardize}


class Unlearned(Exception):
    """Stops an evaluation at a stateful transform; ``missing`` marks gaps in its arguments."""

    def __init__(self, missing: BoolArray):
        self.missing = missing


@dataclass(eq=False)
class Expression:
    """Python code, the data ``columns`` and caller's names (``scope``) it uses, and the
    ``states`` of its stateful transforms in the order of their calls."""

    code: str
    columns: dict[str, Hashable] = field(default_factory=dict)
    scope: dict[str, Any] = field(default_factory=dict)
    states: list[dict[str, Any]] = field(default_factory=list)
    pending: tuple[type, dict[str, Any]] | None = None

    @classmethod
    def resolve(
        cls, code: str, frame: pd.DataFrame, namespace: Mapping[str, Any], by_row: bool
    ) -> "Expression":
        """Find each name among the columns, then the caller's names, then the built-in ones.

        If ``by_row``, a caller's array as long as the frame counts as a column.
        """
        if code.isidentifier() and code in frame.columns:
            return cls(code, {code: code})
        expression = cls(code)
        # Python normalises the letters of a name, such as a micro sign to a Greek mu.
        labels = {unicodedata.normalize("NFKC", str(label)): label for label in frame.columns}
        labels |= {str(label): label for label in frame.columns}
        nodes = list(ast.walk(syntax.parse(code)))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        names = [node for node in nodes if isinstance(node, ast.Name)]
        bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
        bound |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
        for node in (node for node in names if node.id not in bound):
            name = node.id.removeprefix(syntax.QUOTED)
            value: Any = namespace.get(name)
            sized = isinstance(value, np.ndarray | pd.Series | pd.DataFrame | list) or name == code
            if node in called:
                if callable(value) and value is not getattr(patsy.builtins, name, None):
                    expression.scope[name] = value
            elif name in labels:
                expression.columns[node.id] = labels[name]
            elif by_row and sized and _length(value) == len(frame):
                expression.columns[node.id] = name
            elif name in namespace and name != code:
                copied = isinstance(value, list | dict | np.ndarray | pd.Series)
                expression.scope[node.id] = copy.deepcopy(value) if copied else value
            elif name == code or name not in (*BUILTINS, "bool", "float", "int", "str"):
                raise ValueError(
                    f"The formula uses {name!r}, which is not a column of the data. "
                    + suggest(name, labels)
                    + ' Write Q("...") round a name with spaces or signs.'
                )
        return expression

    def evaluate(self, table: Table, keep: BoolArray, learning: str | None = None) -> Value:
        """The factor's value in every row of ``table``, of which only ``keep`` will be used.

        Raises `Unlearned` at the first stateful transform without a state, after showing it
        these rows if ``learning`` is "memorize", or at the very first one if it is "probe".
        """
        if self.code in self.columns:
            return classify(table[self.columns[self.code]], self.code, [], plain=True)
        program = syntax.rewrite(self.code, frozenset(self.columns), frozenset(self.scope))
        run = partial(self._run, program, table, keep, learning)
        if all(role != syntax.PASSED for role, _ in program.reads):
            return run(syntax.PASSED)
        # The caller's function gets floats, which cannot overflow, unless it wants integers.
        with suppress(ValueError):
            value = run(syntax.PASSED)
            if not isinstance(value, Categories) or value.levels is not None:
                return value
        return run(syntax.CODE)

    def _run(
        self,
        program: syntax.Program,
        table: Table,
        keep: BoolArray,
        learning: str | None,
        passed_as: str,
    ) -> Value:
        variables, undecided = {}, np.zeros(len(keep), dtype=bool)
        for role, name in program.reads:
            column, cast = table[self.columns[name]], passed_as if role == syntax.PASSED else role
            variables[role + name] = syntax.promote(column, cast, program.handles_gaps)
            if column.ndim == 1 and is_boolean(column) and not program.handles_gaps:
                undecided |= gaps(column)

        def watch(operand: Any, against_number: bool) -> Any:
            if isinstance(operand, pd.Series | np.ndarray) and operand.shape[:1] == keep.shape:
                undecided[gaps(operand)] = True
                if (
                    against_number
                    and types.infer_dtype(operand) == "string"
                    and not undecided.all()
                ):
                    raise TypeError("it compares text with a number; convert the column to numbers")
            return operand

        functions, calls = BUILTINS | self._resolved_scope(), itertools.count()
        for name, function in functions.items():
            if kind := getattr(function, "__patsy_stateful_transform__", None):
                functions[name] = partial(self._transform, kind, calls.__next__, keep, learning)
        try:
            with np.errstate(all="ignore"):
                result = eval(program.code, functions | variables | {syntax.WATCH: watch})
        except Unlearned:
            raise
        except Exception as error:
            hint = " For a power write **, not ^." if "^" in self.code else ""
            raise ValueError(
                f"Cannot evaluate {self.code} in the formula: {error}.{hint}"
            ) from error
        sources = [table[label] for label in self.columns.values()]
        return blanked(classify(result, self.code, sources, plain=False), undecided)

    def _resolved_scope(self) -> dict[str, Any]:
        return {
            name: value.resolve(name) if isinstance(value, Reference) else value
            for name, value in self.scope.items()
        }

    @property
    def is_stateful(self) -> bool:
        """Whether the code calls a transform that learns from the data, such as ``center``."""
        if self.code in self.columns:
            return False
        known = BUILTINS | self._resolved_scope()
        calls = (
            node.func for node in ast.walk(syntax.parse(self.code)) if isinstance(node, ast.Call)
        )
        functions = (known.get(getattr(call, "id", "")) for call in calls)
        return any(hasattr(function, "__patsy_stateful_transform__") for function in functions)

    def _transform(
        self,
        kind: type,
        next_call: Callable[[], int],
        keep: BoolArray,
        learning: str | None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        position = next_call()
        by_row = [np.shape(arg)[:1] == keep.shape for arg in args]
        missing = np.any([gaps(arg) for arg, is_row in zip(args, by_row) if is_row], axis=0)

        def cut(mask: BoolArray) -> list[Any]:
            return [np.asarray(arg)[mask] if is_row else arg for arg, is_row in zip(args, by_row)]

        transform = kind()
        if learning == "probe" or position >= len(self.states):
            if learning == "memorize" and (keep & ~missing).any():
                vars(transform).update(self.pending[1] if self.pending else {})
                transform.memorize_chunk(*cut(keep & ~missing), **kwargs)
                self.pending = (kind, vars(transform))
            raise Unlearned(missing)
        vars(transform).update(self.states[position])
        usable = ~missing
        if not (usable & keep).any():
            raise Unlearned(np.ones_like(keep))
        try:
            part = transform.transform(*cut(usable), **kwargs)
        except NotImplementedError:  # A spline refuses values beyond its knots, used or not.
            usable = usable & keep
            part = transform.transform(*cut(usable), **kwargs)
        result = np.full((len(keep), *np.shape(part)[1:]), np.nan)
        result[usable] = part
        labelled = isinstance(args[0], pd.Series) and result.ndim == 1
        return pd.Series(result, index=args[0].index) if labelled else result

    def finish_learning(self) -> bool:
        """Close a pass over the data; returns whether a transform learned anything in it."""
        if self.pending is None:
            return False
        (kind, state), self.pending = self.pending, None
        transform = kind()
        vars(transform).update(state)
        transform.memorize_finish()
        # Extended precision differs between machines, and saved states must not.
        self.states.append(
            {
                name: value.astype(float) if getattr(value, "dtype", "") == np.longdouble else value
                for name, value in vars(transform).items()
            }
        )
        return True


def columns_of(expressions: Mapping[str, Expression]) -> list[Hashable]:
    """The data columns that some factors read."""
    return list({label: None for item in expressions.values() for label in item.columns.values()})


def _length(value: Any) -> int | None:
    return len(value) if types.is_list_like(value) and isinstance(value, Sized) else None
