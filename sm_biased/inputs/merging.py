"""Whether two sets of statistics describe the same regression."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import listing
from ..core.layout import Layout
from .formulas.encoder import Encoder
from .formulas.scope import save_scope
from .streams.row_wise import require_row_wise

INSTEAD = (
    "Pass all the chunks to one call of SufficientStats.from_formula, or add rows with update()."
)


def require_same_layout(first: Layout, second: Layout, by_name: bool) -> None:
    """Columns without labels are matched by position."""
    if len(first.names) != len(second.names) or (by_name and first.names != second.names):
        raise ValueError(
            f"Statistics with different columns cannot be merged: {listing(first.names)} against "
            f"{listing(second.names)}. They need the same columns in the same order."
        )
    if first.endog_name != second.endog_name:
        raise ValueError(
            "Statistics of different responses cannot be merged; got "
            f"{first.endog_name!r} and {second.endog_name!r}."
        )
    if first.hasconst != second.hasconst:
        raise ValueError(
            f"Statistics need the same hasconst to be merged; got {first.hasconst} and "
            f"{second.hasconst}."
        )


def require_same_meaning(first: Encoder, second: Encoder) -> None:
    """Columns of the same name may still stand for different levels, centres or knots."""
    require_row_wise(first.expressions)
    for code in (code for code in first.kinds if code in second.kinds):
        mine, theirs = first.expressions[code], second.expressions[code]
        levels: Any = first.kinds[code], second.kinds[code]
        if levels[0] != levels[1] and _texts(levels[0]) != _texts(levels[1]):
            raise ValueError(
                f"Statistics with different columns cannot be merged: the levels of {code} are "
                f"{listing(_texts(levels[0]))} in one and {listing(_texts(levels[1]))} in the "
                f"other. {INSTEAD}"
            )
        if not _equal(mine.states, theirs.states):
            raise ValueError(
                f"These statistics cannot be merged: the transform in {code} was learned from "
                f"different rows in each, so its columns differ. {INSTEAD}"
            )
        scopes = [_scope(item.scope) for item in (mine, theirs)]
        contrasts = [_contrasts(encoder, code) for encoder in (first, second)]
        if not (_equal(*scopes) and (first.names != second.names or _equal(*contrasts))):
            raise ValueError(
                f"These statistics cannot be merged: {code} was computed with different values of "
                f"{listing(mine.scope | theirs.scope)} in each, so its columns differ."
            )


def _texts(kind: list[Any] | int) -> list[str]:
    """Saving keeps levels of unusual types as text."""
    return ["none"] if isinstance(kind, int) else list(map(str, kind))


def _scope(scope: dict[str, Any]) -> dict[str, Any]:
    """The caller's values, and the names of its functions, whose modules differ by process."""
    saved = save_scope(scope)
    return saved["values"] | {name: path[1] for name, path in saved["references"].items()}


def _contrasts(encoder: Encoder, code: str) -> list[Any]:
    return [part.contrasts.get(code) for parts in encoder.codings.values() for part in parts]


def _equal(first: Any, second: Any) -> bool:
    """Equality of plain data, but for rounding."""
    if isinstance(first, pd.Series | pd.DataFrame):
        return first.equals(second)
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(_equal(first[k], second[k]) for k in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_equal, first, second))
    first, second = np.asarray(first), np.asarray(second)
    if first.shape == second.shape and first.dtype.kind == second.dtype.kind == "f":
        return np.allclose(first, second, rtol=1e-14, atol=0, equal_nan=True)
    return np.array_equal(first, second)


def with_functions(encoder: Encoder, functions: Mapping[str, Any]) -> Encoder:
    """The encoder with the caller's own objects in place of those that saving left out."""
    expressions = {}
    for code, item in encoder.expressions.items():
        unsaved = save_scope(item.scope)["references"].keys() & functions.keys()
        expressions[code] = replace(item, scope=item.scope | {n: functions[n] for n in unsaved})
    return replace(encoder, expressions=expressions)
