"""The caller's names that a formula uses, and how they are saved."""

import importlib
import inspect
import math
import sys
from collections import ChainMap
from collections.abc import Mapping, Sized
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from pandas.api.types import is_list_like

from ...core.checks import check_count
from ...storage.archive import State, is_plain


def caller_namespace(eval_env: Any) -> Mapping[str, Any]:
    """The names visible to whoever called the function that calls this one.

    ``eval_env`` may instead be a mapping, a patsy environment, -1 for no names, or a number of
    further frames to search.
    """
    if isinstance(eval_env, Mapping):
        return eval_env
    if hasattr(eval_env, "namespace"):  # patsy's EvalEnvironment, whose names cannot be listed.
        return ChainMap(eval_env.namespace)
    frame: Any = sys._getframe(2)
    scopes = []
    for _ in range(check_count("eval_env", eval_env or 0, -1) + 1):
        if frame is not None:
            scopes += [frame.f_locals, frame.f_globals]
            frame = frame.f_back
    return ChainMap(*scopes)


@dataclass(frozen=True)
class Reference:
    """A module, or a function in one, that a loaded formula imports when it is first evaluated."""

    module: str | None
    attribute: str | None = None

    def resolve(self, name: str) -> Any:
        """The object, or an error that says how to supply it."""
        try:
            module = importlib.import_module(self.module or "")
            return module if self.attribute is None else getattr(module, self.attribute)
        except (ImportError, AttributeError, ValueError):
            raise ValueError(
                f"The formula uses {name!r}, which is not saved with the results and cannot be "
                f"imported. Define it again and pass eval_env={{{name!r}: {name}}}."
            ) from None


def save_scope(scope: dict[str, Any], nobs: float = math.inf) -> State:
    """Plain values unless they could be rows of data; modules and functions by import path."""
    values = {name: v for name, v in scope.items() if _longest(v) < max(nobs, 5) and is_plain(v)}
    references = {name: _refer(value) for name, value in scope.items() if name not in values}
    return {
        "values": values,
        "references": {name: [item.module, item.attribute] for name, item in references.items()},
    }


def load_scope(state: State) -> dict[str, Any]:
    """The inverse of `save_scope`."""
    return state["values"] | {name: Reference(*path) for name, path in state["references"].items()}


def _longest(value: Any) -> int:
    """The length of the longest collection in or among nested ones."""
    if not (is_list_like(value) and isinstance(value, Sized)):
        return 0
    items: Any = value.values() if isinstance(value, dict) else value
    nested = map(_longest, items) if isinstance(value, dict | list | tuple) else ()
    return max([len(value), *nested])


def _refer(value: Any) -> Reference:
    if isinstance(value, Reference):
        return value
    if isinstance(value, ModuleType):
        return Reference(value.__name__)
    name = getattr(value, "__name__", "")
    for module in (inspect.getmodule(value), sys.modules["numpy"], sys.modules["scipy.special"]):
        if module is not None and getattr(module, name, None) is value:
            return Reference(module.__name__, name)
    return Reference(None)
