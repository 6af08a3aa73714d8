"""Recognising the caller's functions later, without saving them or any row that they saw.

A factor that uses one is evaluated on made-up numbers, and digests of the results are kept. Those
hold in any process and any version of Python. Made-up text tells little, so a digest of what the
functions are made of is kept too, which holds within one version of Python.
"""

import dis
import inspect
import math
import sys
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from ...storage.archive import State
from ..columns import as_numbers, is_boolean, is_numeric
from .digests import ARRAYS, COLLECTIONS, digest
from .stateful import transform_class
from .values import Categories, Value, cells

# Saved fingerprints depend on the probes, which must therefore never change.
PROBE_ROWS = 256
# Limits, and whether the numbers are whole. They are modest, since a function may loop over them.
COMMON_RANGES = ((0.0, 1.0, False), (-3.0, 3.0, False), (1.0, 100.0, True))
PYTHON = "{}.{}".format(*sys.version_info)

# A column's type ("numbers", "boolean" or "other") and, if known, its range as in COMMON_RANGES.
Outline = tuple[str, tuple[float, float, bool] | None]
Evaluator = Callable[[dict[Hashable, pd.Series]], Value]


@dataclass(frozen=True)
class Fingerprint:
    """Digests of a factor's ``results`` on each set of probes, and of its functions' ``make_up``.

    A result is None if the probes were refused or all gave one value. The last set of probes lies
    within the ``outlines`` of the data's columns, and the others are the same for all data.
    """

    outlines: dict[Hashable, Outline]
    results: list[str | None]
    make_up: str
    python: str = PYTHON

    @classmethod
    def take(
        cls, evaluate: Evaluator, scope: Mapping[str, Any], outlines: dict[Hashable, Outline]
    ) -> "Fingerprint":
        """The fingerprint of a factor that ``evaluate`` computes with the names in ``scope``."""
        results = [_result(evaluate, outlines, limits) for limits in (*COMMON_RANGES, None)]
        return cls(outlines, results, digest([list(_parts(v, set())) for v in scope.values()]))

    def matches(self, other: "Fingerprint") -> bool:
        """Whether nothing shows that the functions differ."""
        types = [[kind for kind, _ in one.outlines.values()] for one in (self, other)]
        same_probes = self.outlines == other.outlines
        compared = len(self.results) if same_probes else len(COMMON_RANGES) * (types[0] == types[1])
        if self.results[:compared] != other.results[:compared]:
            return False
        is_settled = same_probes and self.results[-1] and "other" not in types[0]
        return bool(is_settled) or self.python != other.python or self.make_up == other.make_up

    def to_state(self) -> State:
        """The saved form."""
        return {
            "outlines": self.outlines,
            "results": self.results,
            "make_up": self.make_up,
            "python": self.python,
        }

    @classmethod
    def from_state(cls, state: State) -> "Fingerprint":
        """The inverse of `to_state`."""
        return cls(state["outlines"], state["results"], state["make_up"], state["python"])


def outline(column: pd.Series | pd.DataFrame) -> Outline:
    """A column's type, and its range rounded inwards to a hundredth of its width or so."""
    if column.ndim > 1 or not is_numeric(column):
        return "other", None
    if is_boolean(column):
        return "boolean", None
    values = as_numbers(column, column.name)
    values = values[np.isfinite(values)]
    if not len(values) or not 1e-300 < np.ptp(values) < 1e300:
        return "numbers", None
    step = 10.0 ** math.floor(math.log10(np.ptp(values)) - 1)
    low, high = math.ceil(values.min() / step) * step, math.floor(values.max() / step) * step
    return "numbers", (low, high, bool((values == np.round(values)).all()))


def _result(
    evaluate: Evaluator, outlines: dict[Hashable, Outline], limits: tuple[float, float, bool] | None
) -> str | None:
    probes = {
        label: _probe(kind, limits or own or COMMON_RANGES[0], place).rename(label)
        for place, (label, (kind, own)) in enumerate(outlines.items())
    }
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), suppress(ValueError):
        value = evaluate(probes)
        # Single precision hides the last digits, in which machines and libraries differ.
        found = cells(value) if isinstance(value, Categories) else value.astype(np.float32).ravel()
        return digest(found) if len(pd.unique(found)) > 1 else None
    return None


def _probe(kind: str, limits: tuple[float, float, bool], place: int) -> pd.Series:
    """Evenly spread values, in an order that differs from column to column."""
    steps = (np.arange(PROBE_ROWS) * (54 * place + 1)) % PROBE_ROWS
    if kind == "boolean":
        return pd.Series(steps % 3 == 0)
    if kind == "other":
        return pd.Series(np.array(["a", "B c", " d-7", "12"])[steps % 4])
    shares, (low, high, is_whole) = (steps + 0.5) / PROBE_ROWS, limits
    # Every other value crowds towards the low end, as incomes and counts do.
    values = low + (high - low) * np.where(steps % 2, shares, (shares * shares) ** 2)
    if is_whole and max(-low, high) < 2**63:
        return pd.Series(np.round(values).astype("int64"))
    return pd.Series(np.where((steps == 7) & (low < 0), np.nan, values))  # One set has a gap.


def _parts(value: object, seen: set[int]) -> Iterator[object]:
    """What decides a function's results: its code, and the values and functions that it uses."""
    value = transform_class(value) or getattr(value, "__wrapped__", value)
    if isinstance(value, partial):
        yield from _parts([value.func, value.args, value.keywords], seen)
    elif isinstance(value, (*ARRAYS, pd.DataFrame)) and value.ndim:
        yield value[:: len(value) // 10_000 + 1]
    elif isinstance(value, dict):
        yield {key: list(_parts(item, seen)) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        yield [list(_parts(item, seen)) for item in value]
    elif isinstance(value, COLLECTIONS) or pd.api.types.is_scalar(value):
        yield value
    elif id(value) in seen:
        return
    elif inspect.isfunction(value):
        seen.add(id(value))
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        used = list(_instructions(value.__code__, value.__globals__))
        yield from _parts([used, closure, value.__defaults__, value.__kwdefaults__], seen)
    elif inspect.isclass(value) and hasattr(value, "memorize_chunk"):
        seen.add(id(value))
        yield from _parts(list(filter(inspect.isfunction, vars(value).values())), seen)
    else:
        yield getattr(value, "__name__", type(value).__name__)


def _instructions(code: CodeType, namespace: dict[str, Any]) -> Iterator[object]:
    """Constants, operators, attributes and globals; not what varies with how code is compiled."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval, namespace)
        elif step.opname == "LOAD_GLOBAL":
            value = namespace.get(step.argval, step.argval)
            is_imported = getattr(value, "__globals__", namespace) is not namespace
            yield step.argval if is_imported else value
        elif step.opcode in (*dis.hasconst, *dis.hasname):
            yield step.argval
        elif step.opname.endswith("_OP"):
            yield step.argrepr or step.argval
