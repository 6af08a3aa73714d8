"""The caller's names that a formula uses, and which of them are saved."""

import importlib
import inspect
import sys
from collections import ChainMap
from collections.abc import Mapping, Sized
from dataclasses import astuple, dataclass
from types import FrameType, ModuleType
from typing import Any, TypeAlias

import numpy as np
from pandas.api.types import is_list_like, is_scalar
from patsy import EvalEnvironment

from ...storage.archive import State
from ...storage.plain_data import is_plain
from ...utility.checks import check_count
from .digests import ARRAYS, COLLECTIONS, digest
from .syntax import parameter_names

_LIBRARIES = {"builtins", "math", "numpy", "pandas", "patsy", "scipy", "sm_biased", "statsmodels"}

Environment: TypeAlias = Mapping[str, object] | EvalEnvironment | int | None


def caller_namespace(eval_env: Environment) -> Mapping[str, Any]:
    """The names visible to whoever called the function that calls this one.

    ``eval_env`` may instead be a mapping, a patsy environment, -1 for no names, or a number of
    further frames to search.
    """
    if isinstance(eval_env, Mapping):
        return eval_env
    if isinstance(eval_env, EvalEnvironment):  # Its names cannot be listed.
        return ChainMap(eval_env.namespace)
    frame: FrameType | None = sys._getframe(2)
    scopes = []
    for _ in range(check_count("eval_env", eval_env or 0, -1) + 1):
        if frame is not None:
            scopes += [frame.f_locals, frame.f_globals]
            frame = frame.f_back
    return ChainMap(*scopes)


@dataclass(frozen=True)
class Placeholder:
    """Stands for what a file does not hold.

    A ``module``, or an ``attribute`` of one, is imported when the formula is evaluated. Data leave
    only their ``digest``, and like a local function must be given again.
    """

    module: str | None
    attribute: str | None = None
    digest: str | None = None

    def resolve(self, name: str) -> object:
        """The object, or an error that says how to supply it."""
        try:
            module = importlib.import_module(self.module or "")
            return module if self.attribute is None else getattr(module, self.attribute)
        except (ImportError, AttributeError, ValueError):
            why = "as it may hold private data" if self.digest else "and cannot be imported"
            raise ValueError(
                f"The formula uses {name!r}, which is not saved with the results {why}. Define it "
                f"again and pass eval_env={{{name!r}: {name}}}."
            ) from None


def placeholder_for(value: object) -> Placeholder:
    """What a file holds in place of a value."""
    if isinstance(value, Placeholder):
        return value
    if isinstance(value, ModuleType):
        return Placeholder(value.__name__)
    if is_scalar(value) or isinstance(value, COLLECTIONS):
        return Placeholder(None, digest=digest(value))
    name = getattr(value, "__name__", "")
    for module in (inspect.getmodule(value), sys.modules["numpy"], sys.modules["scipy.special"]):
        if module is not None and getattr(module, name, None) is value:
            return Placeholder(module.__name__, name)
    return Placeholder(None)


def is_library(value: object) -> bool:
    """Whether a value is one of the well-known modules or their functions, which do not change."""
    is_code = callable(value) or isinstance(value, ModuleType | Placeholder)
    return is_code and (placeholder_for(value).module or "").partition(".")[0] in _LIBRARIES


def settings(scope: Mapping[str, Any], code: str) -> dict[str, Any]:
    """The values that any file may hold: scalars, and the knots or levels that ``code`` names."""
    found, parameters = {}, parameter_names(code) if scope else ()
    for name, value in scope.items():
        if name in parameters and isinstance(value, ARRAYS) and value.ndim == 1:
            is_numeric = isinstance(value, np.ndarray) and value.dtype != object
            value = value if is_numeric else list(value)
        is_single = is_scalar(value) or getattr(value, "shape", None) == ()
        if (is_single or name in parameters) and is_plain(value):
            found[name] = value
    return found


def save_scope(scope: Mapping[str, Any], code: str, rows: int) -> State:
    """The `settings`, and tables shorter than the ``rows`` that the file holds anyway."""
    values = {name: v for name, v in scope.items() if _longest(v) < rows and is_plain(v)}
    values |= settings(scope, code)
    absent = {name: astuple(placeholder_for(v)) for name, v in scope.items() if name not in values}
    return {"values": values, "references": absent}


def load_scope(state: State) -> dict[str, Any]:
    """The inverse of `save_scope`."""
    absent = {name: Placeholder(*parts) for name, parts in state["references"].items()}
    return state["values"] | absent


def _longest(value: object) -> int:
    """The length of the longest collection in or among nested ones."""
    if not (is_list_like(value) and isinstance(value, Sized)):
        return 0
    items = list(value.values()) if isinstance(value, dict) else value
    nested = map(_longest, items) if isinstance(items, list | tuple) else ()
    return max([len(value), *nested])
