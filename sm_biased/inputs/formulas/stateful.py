"""patsy's stateful transforms, such as ``center`` and ``bs``, on rows with gaps and in chunks.

What a transform has learned is the dict of its attributes, which patsy offers no public way to
read, merge or save. Only this file knows their names, and a test holds patsy to them.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from patsy.mgcv_cubic_splines import CC, CR, TE
from patsy.splines import BS
from patsy.state import Center, Standardize, stateful_transform

from ...storage.archive import State
from ...utility.arrays import BoolArray, FloatArray, IntArray
from ..limits import check_cells, check_columns
from .values import gaps

T = TypeVar("T")

SPLINES = (BS, CR, CC)


class Unlearned(Exception):
    """Stops an evaluation at a stateful transform; ``missing`` marks gaps in its arguments."""

    def __init__(self, missing: BoolArray):
        self.missing = missing


def transform_class(function: object) -> type | None:
    """The class behind a stateful transform, or None for any other function."""
    return getattr(function, "__patsy_stateful_transform__", None)


@dataclass(frozen=True, eq=False)
class TransformCall:
    """A transform's class and its arguments, by position or keyword, over ``count`` rows."""

    kind: type
    arguments: dict[int | str, Any]
    count: int

    @property
    def first(self) -> Any:
        """The values to transform."""
        return self.arguments.get(0, self.arguments.get("x"))

    def _is_by_row(self, key: int | str) -> bool:
        value = self.arguments[key]
        # Knots may happen to be as many as the rows.
        may_be_column = key in (0, "x") or self.kind not in SPLINES
        return may_be_column and np.shape(value)[:1] == (self.count,)

    @property
    def missing(self) -> BoolArray:
        """Rows in which an argument has a gap."""
        found = [gaps(value) for key, value in self.arguments.items() if self._is_by_row(key)]
        if not found:
            raise TypeError("it needs a column to work on")
        return np.any(found, axis=0)

    def _call(self, method: Callable[..., T], rows: BoolArray | IntArray) -> T:
        cut: dict[Any, Any] = {
            key: np.repeat(np.asarray(value), rows, axis=0) if self._is_by_row(key) else value
            for key, value in self.arguments.items()
        }
        positional = [cut.pop(key) for key in list(cut) if isinstance(key, int)]
        return method(*positional, **cut)

    def memorize(self, state: State, rows: BoolArray | IntArray) -> State:
        """The unfinished state after seeing these rows too."""
        transform = _restored(self.kind, state)
        if self.kind in (*SPLINES, TE):
            bind = inspect.signature(transform.memorize_chunk).bind
            width = _spline_width(self._call(bind, rows).arguments)
            check_columns(width)
            check_cells(self.count, width)
        self._call(transform.memorize_chunk, rows)
        if self.kind in SPLINES:
            _forget_needless_values(vars(transform)["_tmp"])
        return vars(transform)

    def apply(self, state: State, keep: BoolArray) -> FloatArray | pd.Series:
        """The transformed values, NaN where they cannot be had in a row outside ``keep``."""
        transform, usable = _restored(self.kind, state), ~self.missing
        if not (usable & keep).any():
            raise Unlearned(np.ones_like(keep))
        if self.kind is BS:
            low, high = state["_all_knots"][[0, -1]]
            points = np.ravel(np.asarray(self.first, dtype=float))
            outside = (points < low) | (points > high)
            if (outside & keep).any():
                raise ValueError(
                    f"{points[outside & keep][0]:g} is outside the spline's range, {low:g} to "
                    f"{high:g}. Fit it with a wider lower_bound= and upper_bound=, or use cr(), "
                    "which continues as a line"
                )
            usable &= ~outside
        part = self._call(transform.transform, usable)
        result = np.full((self.count, *np.shape(part)[1:]), np.nan)
        result[usable] = part
        labelled = isinstance(self.first, pd.Series) and result.ndim == 1
        return pd.Series(result, index=self.first.index) if labelled else result


def _spline_width(given: dict[str, Any]) -> int:
    """At least how many columns a spline or a tensor product of them will have."""
    product = math.prod(np.shape(margin)[-1] for margin in given.get("args", ()) if margin.ndim > 1)
    knots = np.size(given.get("knots", ()))
    return int(max(given.get("df") or 0, given.get("degree", 0), knots, product))


def _forget_needless_values(seen: State) -> None:
    """A spline keeps every value that it has seen. With given knots it needs only their range."""
    is_centred = isinstance(seen["args"].get("constraints"), str)
    if seen["args"]["knots"] is not None and not is_centred:
        values = np.concatenate(seen["xs"])
        seen["xs"] = [np.array([values.min(), values.max()])]


def finished(kind: type, state: State) -> State:
    """What a transform has learned, once it has seen all the rows."""
    transform = _restored(kind, state)
    transform.memorize_finish()
    # Extended precision differs between machines, and saved states must not.
    return {
        name: value.astype(float) if getattr(value, "dtype", "") == np.longdouble else value
        for name, value in vars(transform).items()
    }


def _restored(kind: type, state: State) -> Any:
    transform = kind()
    vars(transform).update(state)
    return transform


class QuickStandardize(Standardize):
    """Learns the same state as patsy's, without its loop over the rows."""

    def memorize_chunk(self, x: FloatArray, *_: object, **__: object) -> None:
        values = np.asarray(x, dtype=np.longdouble).reshape(len(x), -1)
        mean = values.mean(axis=0)
        squares = np.sum((values - mean) ** 2, axis=0)
        state = {"current_n": len(values), "current_mean": mean, "current_M2": squares}
        self.__dict__.update(_pooled(self.__dict__, state) if self.current_n else state)


standardize = stateful_transform(QuickStandardize)


def _pooled(first: State, second: State) -> State:
    """The count, mean and sum of squares of two sets of rows (Chan, Golub and LeVeque, 1979)."""
    count = first["current_n"] + second["current_n"]
    gap, share = second["current_mean"] - first["current_mean"], second["current_n"] / count
    between = first["current_n"] * share * gap**2
    return {
        "current_n": count,
        "current_mean": first["current_mean"] + share * gap,
        "current_M2": first["current_M2"] + second["current_M2"] + between,
    }


def merged_states(kind: type, first: State, second: State, code: str) -> State:
    """The unfinished state of a transform that has seen the rows of both."""
    if kind is Center:
        return {key: first[key] + second[key] for key in ("_sum", "_count")}
    if kind in (Standardize, QuickStandardize):
        return first | _pooled(first, second)
    if kind in (*SPLINES, TE):
        mine, theirs = first["_tmp"], second["_tmp"]
        totals = {key: mine[key] + theirs[key] for key in ("xs", "sum", "count") if key in mine}
        return first | {"_tmp": mine | totals}
    raise ValueError(
        f"{code} uses a stateful transform of your own, which cannot learn from partitions side by "
        "side. Pass a function that yields the chunks in turn, or make it a column first."
    )
