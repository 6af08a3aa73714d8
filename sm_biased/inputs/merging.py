"""Whether two sets of statistics describe the same regression."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..utility.checks import listing
from ..utility.layout import Layout
from .formulas.encoder import Encoder
from .formulas.expression import Expression
from .formulas.other_rows import across_rows, require_row_wise
from .formulas.scope import placeholder_for, settings

_CURE = (
    "Pass all the chunks to one call of SufficientStats.from_formula, or add rows with update()."
)


def require_same_layout(first: Layout, second: Layout, by_name: bool) -> None:
    """Refuse other columns or another response. Columns without labels match by position."""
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


def require_mergeable(encoder: Encoder) -> None:
    """Refuse a formula with a factor that uses other rows, since no rows can be added to it."""
    require_row_wise(encoder.expressions)
    for code in (code for code, guard in encoder.guards.items() if guard.reach != "row"):
        raise across_rows(code)


def require_same_meaning(first: Encoder, second: Encoder) -> None:
    """Refuse columns of the same name that stand for different levels, centres or knots."""
    require_mergeable(first)
    require_mergeable(second)
    for code in (code for code in first.kinds if code in second.kinds):
        mine, theirs = first.expressions[code], second.expressions[code]
        levels = first.kinds[code], second.kinds[code]
        if levels[0] != levels[1] and _texts(levels[0]) != _texts(levels[1]):
            raise ValueError(
                f"Statistics with different columns cannot be merged: the levels of {code} are "
                f"{listing(_texts(levels[0]))} in one and {listing(_texts(levels[1]))} in the "
                f"other. {_CURE}"
            )
        if not _equal(_learned(mine), _learned(theirs)):
            raise ValueError(
                f"These statistics cannot be merged: the transform in {code} was learned from "
                f"different rows in each, so its columns differ. {_CURE}"
            )
        contrasts = [_contrasts(encoder, code) for encoder in (first, second)]
        same_contrasts = first.names != second.names or _equal(*contrasts)
        if not (same_contrasts and _scope_names(mine) == _scope_names(theirs)):
            raise ValueError(
                f"These statistics cannot be merged: {code} was computed with different values of "
                f"{listing(mine.scope | theirs.scope)} in each, so its columns differ."
            )


def _texts(kind: list[Any] | int) -> list[str]:
    """Levels as text, which is how files before format 3 kept those of unusual types."""
    return ["none"] if isinstance(kind, int) else list(map(str, kind))


def _learned(expression: Expression) -> list[object]:
    """The states of its transforms, and its summaries such as ``x.mean()``."""
    summaries = (expression.summaries or {}).values()
    return [expression.states, [value for value in summaries if value is not None]]


def _scope_names(expression: Expression) -> dict[str, tuple[str | None, str | None]]:
    """The digests of the caller's data, and the names of functions, whose modules may differ."""
    scope = expression.scope
    as_saved = scope | settings(scope, expression.code)
    references = {name: placeholder_for(value) for name, value in as_saved.items()}
    return {name: (one.attribute, one.digest) for name, one in references.items()}


def _contrasts(encoder: Encoder, code: str) -> list[Any]:
    return [part.contrasts.get(code) for parts in encoder.codings.values() for part in parts]


def _equal(first: object, second: object) -> bool:
    """Equality of plain data, but for rounding."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(_equal(first[k], second[k]) for k in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_equal, first, second))
    first, second = np.asarray(first), np.asarray(second)
    if first.shape == second.shape and first.dtype.kind == second.dtype.kind == "f":
        return np.allclose(first, second, rtol=1e-14, atol=0, equal_nan=True)
    return np.array_equal(first, second)
