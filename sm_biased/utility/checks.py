"""Argument checks. Each error says what was needed and what arrived."""

import difflib
import importlib
import math
import numbers
import re
from collections.abc import Iterable
from enum import Enum
from types import ModuleType
from typing import Any, TypeGuard


class NotApplicable(ValueError):
    """A rule or test is sound in general but does not apply to this design or these data."""


class NeedsRows(ValueError):
    """The request needs the rows themselves, and only their statistics are at hand."""


class Unavailable(AttributeError, NeedsRows):
    """An attribute that needs the rows. Table makers skip it, as they do any absent one."""


def no_rows(purpose: str) -> str:
    """What to say when ``purpose`` needs rows that are not there."""
    return (
        f"{purpose} needs the rows, and only their statistics are here. Fit with "
        "BiasedRegression on data in memory, and do not call remove_data."
    )


def suggest(word: object, candidates: Iterable[object]) -> str:
    """A sentence that lists the nearest candidates, or the first few if none is near."""
    names = {str(candidate).lower(): str(candidate) for candidate in candidates}
    near = difflib.get_close_matches(str(word).lower(), names, n=3, cutoff=0.5)
    if near:
        return f"Did you mean {' or '.join(repr(names[name]) for name in near)}?"
    return f"The choices are {listing(names.values())}."


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names joined by commas, cut short when there are many."""
    items = [str(name) for name in names]
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def choose(name: str, value: object, options: Iterable[str]) -> str:
    """The option that ``value`` spells, ignoring case, spaces, hyphens and underscores."""
    options = list(options)
    if isinstance(value, str) and value in options:
        return value
    by_key = {_squash(option): option for option in options}
    if isinstance(value, str) and _squash(value) in by_key:
        return by_key[_squash(value)]
    raise ValueError(
        f"{name} must be one of {', '.join(map(repr, by_key.values()))}; got {value!r}."
        + (f" {hint}" if (hint := suggest(value, by_key.values())).startswith("Did") else "")
    )


def _squash(text: str) -> str:
    return re.sub(r"[\s_-]", "", text).lower()


def _is_real(value: object) -> TypeGuard[float]:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def check_number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    strict: bool = False,
) -> float:
    """``value`` as a float between the limits, which are excluded if ``strict``."""
    if not (_is_real(value) and (low < value < high if strict else low <= value <= high)):
        limits = f"({low:g}, {high:g})" if strict else f"[{low:g}, {high:g}]"
        raise ValueError(f"{name} must be a number in {limits}; got {value!r}.")
    return float(value)


def check_level(alpha: object) -> float:
    """A significance level."""
    return check_number("alpha", alpha, 0, 1, strict=True)


def check_count(name: str, value: object, low: int = 0, high: float = math.inf) -> int:
    """``value`` as a whole number between the limits, which are included."""
    if not (_is_real(value) and low <= value <= high and float(value).is_integer()):
        limits = f"at least {low}" if high == math.inf else f"from {low} to {high:,.0f}"
        raise ValueError(f"{name} must be a whole number, {limits}; got {value!r}.")
    return int(value)


def check_flag(name: str, value: object) -> bool:
    """``value`` as a bool; text such as "False" is refused because it would count as true."""
    if isinstance(value, str) or value not in (True, False):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, naming the extra that supplies it if it is absent."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, which comes with sm_biased's {extra!r} "
            f'extra. In a clone of sm_biased, run: pip install ".[{extra}]"'
        ) from error


class Inherited(Enum):
    """The default of an option that keeps its earlier value, where None means something else."""

    INHERITED = "inherited"

    def __repr__(self) -> str:
        return "INHERITED"


INHERITED = Inherited.INHERITED


def given(**options: object) -> dict[str, Any]:
    """The options that the caller gave, without those left as `INHERITED`."""
    return {name: value for name, value in options.items() if value is not INHERITED}
