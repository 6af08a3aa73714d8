"""What each factor is in the rows used, and the kinds that are surely a mistake."""

import math
import numbers
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...restrictions.terms import Factors
from ...utility.arrays import BoolArray
from ...utility.checks import listing
from ...utility.layout import MAX_COLUMNS
from ..columns import looks_like_number, odd_cell, refuse_disguised_numbers
from ..labels import require_one_spelling
from ..limits import check_identifier
from .values import BOOLEANS, Categories, Origin, Value


@dataclass(frozen=True, eq=False)
class FactorLevels:
    """The levels of a factor that occur in the rows used, in order.

    ``fixed`` is True if the formula lists them. ``unused`` are those that occur only
    in other rows. ``mixture`` is a number and a text, if the categories include both.
    """

    levels: list[Any]
    contrast: object
    origin: Origin
    fixed: bool
    unused: frozenset[Hashable] = frozenset()
    mixture: tuple[Hashable, Hashable] | None = None


# What a factor is: its levels, or its number of numeric columns.
Kind = FactorLevels | int


def kind_of(value: Value, keep: BoolArray) -> Kind:
    """What a factor is in the rows that ``keep`` marks."""
    if not isinstance(value, Categories):
        return math.prod(value.shape[1:])
    if value.is_boolean:
        return FactorLevels([False, True], None, value.origin, fixed=True)
    known, codes, fixed = value.values.categories, value.values.codes, value.levels is not None
    present = np.bincount(codes[keep], minlength=len(known)) > 0
    occurs = np.zeros(len(known) + 1, dtype=bool)  # The last is for the code of a missing cell.
    occurs[codes[~keep]] = True
    if value.elsewhere is not None:
        occurs[value.elsewhere] = True
    unused = frozenset(known[occurs[:-1] & ~present][:MAX_COLUMNS])
    levels = known[present].tolist() if value.levels is None else list(value.levels)
    return FactorLevels(levels, value.contrast, value.origin, fixed, unused, _mixture(known))


def _mixture(labels: pd.Index) -> tuple[Hashable, Hashable] | None:
    if labels.inferred_type not in ("mixed", "mixed-integer"):
        return None
    number: Any = next((label for label in labels if isinstance(label, numbers.Real)), None)
    text = next((label for label in labels if isinstance(label, str)), None)
    return None if number is None or text is None else (number, text)


def is_number(kind: Kind) -> bool:
    """Whether a factor has no levels to learn from the rows."""
    return isinstance(kind, int) or kind.origin == "flag"


def require_numeric_response(kind: Kind, code: str) -> None:
    """Refuse a response that is not one column of numbers or booleans."""
    if kind == 1 or (isinstance(kind, FactorLevels) and kind.origin in BOOLEANS):
        return
    holds = "several"
    if isinstance(kind, FactorLevels):
        holds = f"text or categories, such as {odd_cell([*kind.levels, *kind.unused])!r}"
    raise ValueError(
        f"The response {code!r} must be one column of numbers; it holds {holds}. Convert it, as "
        "pd.to_numeric(..., errors='coerce') does, which makes other cells missing."
    )


def require_meant_levels(kind: FactorLevels, code: str) -> None:
    """Refuse levels that nobody would want a dummy for, unless ``C()`` asks for them."""
    is_declared = kind.origin == "declared"
    if kind.origin == "text":
        refuse_disguised_numbers(kind.levels, code, kind.unused)
    if kind.mixture and not is_declared:
        raise ValueError(
            f"{code!r} mixes numbers with labels, such as {kind.mixture[0]} and "
            f"{kind.mixture[1]!r}. Convert it to numbers (pd.to_numeric(..., errors='coerce') "
            f"makes the labels missing), or write C({code}) for a dummy per value."
        )
    require_one_spelling(pd.Index(kind.levels, tupleize_cols=False), code, is_declared)


def require_named_base(kind: FactorLevels, code: str) -> None:
    """patsy takes a number that is not a level for a position, so that -1 means the last level."""
    base = getattr(kind.contrast, "reference", getattr(kind.contrast, "omit", None))
    if not isinstance(base, int) or base in kind.levels:
        return
    spelt = [level for level in kind.levels if str(level).strip() == str(base)]
    if spelt or 2 * sum(map(looks_like_number, kind.levels)) >= len(kind.levels):
        cure = f"They are text: write {spelt[0]!r} in quotes" if spelt else "Name one of them"
        raise ValueError(
            f"{code} asks for the base level {base}, which is not among the levels in the rows "
            f"used: {listing(map(repr, kind.levels))}. {cure}."
        )


def refuse_saturation(terms: list[Factors], values: Mapping[str, Value], keep: BoolArray) -> None:
    """Name an interaction with a cell for each row, as firm by year. A small one may be meant."""
    rows = int(np.count_nonzero(keep))
    factors = {code: value for code, value in values.items() if isinstance(value, Categories)}
    found = {code: value.values for code, value in factors.items() if value.levels is None}
    for crossed in dict.fromkeys(tuple(code for code in term if code in found) for term in terms):
        if len(crossed) > 1 and 2 * math.prod(len(found[c].categories) for c in crossed) > rows:
            cells = pd.DataFrame({code: found[code].codes[keep] for code in crossed})
            check_identifier(":".join(crossed), len(cells.drop_duplicates()), rows, least=1000)
