"""One factor of a formula, such as ``np.log(x)`` or ``C(firm)``, evaluated on whole columns.

patsy's own evaluation lets integers overflow, lets one NaN spoil ``center(x)``, and keeps its
state in objects that cannot be saved. Here the same functions run on float64 columns, and what
stateful transforms learn is plain data.
"""

import ast
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import patsy.builtins

from ...storage.archive import State
from ...utility.arrays import BoolArray, FloatArray, IntArray
from ..columns import is_boolean, looks_like_number, odd_cell
from ..selection import Columns
from . import roles, syntax
from .scope import Placeholder
from .stateful import TransformCall, Unlearned, finished, standardize, transform_class
from .values import Categories, Value, blanked, cells, classify, declare, gaps

# What a stateful transform does in place of transforming. "probe" stops at it, and "memorize" lets
# it learn.
Stage = Literal["probe", "memorize"] | None

BUILTINS = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}
BUILTINS |= {"C": declare, "np": np, "pd": pd, "scale": standardize, "standardize": standardize}


@dataclass(eq=False)
class Expression:
    """Python code, what its names stand for, and what it has learned.

    Attributes
    ----------
    columns, scope : dict
        The data columns and the caller's values that it uses, by their names in the code.
    states : list of dict
        Those of its stateful transforms, in the order of their calls.
    summaries : dict or None
        What parts such as ``x.mean()`` gave when first evaluated, by their place in the code.
        None if they are computed afresh each time.
    arrays : tuple of str
        Those ``columns`` that the caller holds as arrays, and that the code must get as arrays.
    legacy : bool
        True if it was saved in format 1, and so is evaluated by the rules of that time.
    has_levels : bool
        True for a column that was fitted as a factor, and is one whatever dtype it has now.
    pending : tuple or None
        The class and the unfinished state of a transform that is still learning.
    """

    code: str
    columns: dict[str, Hashable] = field(default_factory=dict)
    scope: dict[str, Any] = field(default_factory=dict)
    states: list[State] = field(default_factory=list)
    summaries: dict[str, Any] | None = None
    arrays: tuple[str, ...] = ()
    legacy: bool = False
    has_levels: bool = False
    pending: tuple[type, State] | None = None

    @property
    def is_computed(self) -> bool:
        """Whether the code is more than the name of a column."""
        return self.code not in self.columns

    def evaluate(self, table: Columns, keep: BoolArray | IntArray, stage: Stage = None) -> Value:
        """The factor's value in every row of ``table``, of which only ``keep`` will be used.

        Raises `Unlearned` at the first stateful transform without a state, after showing it
        these rows if ``stage`` is "memorize", or at the very first one if it is "probe". A row that
        ``keep`` gives a count is shown so many times.
        """
        if not self.is_computed:
            column = table[self.columns[self.code]]
            return classify(declare(column) if self.has_levels else column, self.code, None, True)
        names = frozenset(self.columns), frozenset(self.scope)
        program = syntax.rewrite(self.code, *names, self.legacy)
        run = partial(self._run, program, table, keep, stage)
        if not program.passes_numbers:
            return run(roles.PASSED)
        # The caller's function gets floats, which cannot overflow, unless it wants integers.
        with suppress(ValueError):
            value = run(roles.PASSED)
            if not isinstance(value, Categories) or value.levels is not None:
                return value
        return run(roles.CODE)

    def _run(
        self,
        program: syntax.Program,
        table: Columns,
        keep: BoolArray | IntArray,
        stage: Stage,
        passed_as: str,
    ) -> Value:
        variables, tracker, is_flag = {}, GapTracker(len(keep)), False
        for role, name in program.reads:
            column, cast = table[self.columns[name]], passed_as if role == roles.PASSED else role
            typed = roles.promote(column, cast, program.handles_gaps)
            variables[role + name] = np.array(typed) if name in self.arrays else typed
            if column.ndim == 1 and is_boolean(column):
                if name == program.returned_column:
                    is_flag = True
                elif not program.handles_gaps:
                    tracker.undecided |= gaps(column)

        def widen(operand: object, role: str) -> object:
            wants_integers = role == roles.PASSED and passed_as == roles.CODE
            return operand if wants_integers else roles.widen(operand)

        functions, calls = BUILTINS | self.resolved_scope(), itertools.count()
        for name, function in functions.items():
            if kind := transform_class(function):
                functions[name] = partial(self._transform, kind, calls, keep, stage)
        hooks = {
            syntax.WATCH: tracker.watch,
            syntax.CARRY: tracker.carry,
            syntax.WIDEN: widen,
            syntax.RECALL: self._recall,
            syntax.SUMMED: _checked_sum,
        }
        try:
            with np.errstate(all="ignore"):
                result = eval(program.code, functions | variables | hooks)
                result = pd.array(np.asarray(result), dtype="boolean") if is_flag else result
        except Unlearned:
            raise
        except Exception as error:
            raise ValueError(
                f"Cannot evaluate {self.code} in the formula: {str(error).rstrip('.')}."
                + self._hint(table)
            ) from error
        index = next((table[label].index for label in self.columns.values()), None)
        value = classify(result, self.code, index, plain=is_flag)
        if (count := len(cells(value))) != len(keep):
            raise ValueError(
                f"{self.code} must give a value for each of {len(keep)} rows; got {count}."
            )
        return blanked(value, tracker.undecided)

    def _hint(self, table: Columns) -> str:
        """A sentence on the likely cause of a failure, or nothing."""
        for label in self.columns.values():
            if len(table[label]) and gaps(table[label]).all():
                return f" The column {label!r} has no values at all."
            text = table[label].dropna()
            is_text = len(text) and text.ndim == 1 and pd.api.types.infer_dtype(text) == "string"
            if is_text and looks_like_number(text.iloc[-1]):
                return f" The column {label!r} holds text, such as {odd_cell(text)!r}."
        if self.code.startswith("{"):
            return " Braces are formulaic's: write I(...)."
        if "^" in self.code:
            return " For a power write **, not ^."
        dotted = "." in self.code and all(map(str.isidentifier, self.code.split(".")))
        return f' If that is the name of a column, write Q("{self.code}").' if dotted else ""

    def _recall(self, value: object, place: str) -> object:
        """The value that a summary such as ``x.mean()`` had in the fit, so new rows keep its scale.

        Integers are not kept: they count rows, as in ``np.arange(len(x))``.
        """
        if self.summaries is None:
            return value
        is_summary = isinstance(value, float | np.floating | pd.Timestamp)
        first = self.summaries.setdefault(place, value if is_summary else None)
        return value if first is None else first

    def resolved_scope(self) -> dict[str, Any]:
        """The caller's values, with whatever a file refers to imported."""
        return {
            name: value.resolve(name) if isinstance(value, Placeholder) else value
            for name, value in self.scope.items()
        }

    @property
    def is_stateful(self) -> bool:
        """Whether the code calls a transform that learns from the data, such as ``center``."""
        if not self.is_computed:
            return False
        known = BUILTINS | self.resolved_scope()
        calls = [node for node in ast.walk(syntax.parse(self.code)) if isinstance(node, ast.Call)]
        return any(transform_class(known.get(getattr(call.func, "id", ""))) for call in calls)

    def _transform(
        self,
        kind: type,
        calls: Iterator[int],
        keep: BoolArray | IntArray,
        stage: Stage,
        /,
        *args: Any,
        **kwargs: object,
    ) -> FloatArray | pd.Series:
        position, arguments = next(calls), dict[int | str, Any](enumerate(args)) | kwargs
        call = TransformCall(kind, arguments, len(keep))
        if stage != "probe" and position < len(self.states):
            return call.apply(self.states[position], keep > 0)
        missing = call.missing
        if stage == "memorize" and (repeats := keep * ~missing).any():
            self.pending = kind, call.memorize(self.pending[1] if self.pending else {}, repeats)
        raise Unlearned(missing)

    def finish_learning(self) -> bool:
        """Close a pass over the data; returns whether a transform learned anything in it."""
        if self.pending is None:
            return False
        pending, self.pending = self.pending, None
        self.states.append(finished(*pending))
        return True


class GapTracker:
    """Marks as ``undecided`` the rows, among ``count``, whose result rests on a missing cell."""

    def __init__(self, count: int):
        self.undecided = np.zeros(count, dtype=bool)

    def watch(self, operand: object, against_number: bool) -> object:
        """Note the gaps in something that is about to be compared."""
        shape = operand.shape if isinstance(operand, pd.Series | np.ndarray) else ()
        if shape[:1] == self.undecided.shape:
            self.undecided |= gaps(operand)
            is_text = against_number and pd.api.types.infer_dtype(operand) == "string"
            if is_text and not self.undecided.all():
                raise TypeError("it compares text with a number; convert the column to numbers")
        return operand

    def carry(self, compute: Callable[[], object], _: object) -> object:
        """Put the gaps into a value that will move to other rows, as in ``(x > 0).shift()``."""
        outer, self.undecided = self.undecided, np.zeros_like(self.undecided)
        value = compute()
        inner, self.undecided = self.undecided, outer
        if not (inner.any() and isinstance(value, pd.Series) and len(value) == len(inner)):
            self.undecided |= inner
            return value
        return (value.astype("boolean") if value.dtype == bool else value).mask(inner)


def _checked_sum(total: object, _: object) -> object:
    if getattr(getattr(total, "dtype", None), "kind", None) == "b":
        raise TypeError(
            'Python takes + between conditions for "or". To count them multiply each by 1, and '
            'for "or" write |'
        )
    return total


def columns_of(expressions: Mapping[str, Expression]) -> list[Hashable]:
    """The data columns that some factors read."""
    return list({label: None for item in expressions.values() for label in item.columns.values()})
