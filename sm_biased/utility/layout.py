"""What the columns of a design are called and how they group into terms."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import pandas as pd

from .arrays import FloatArray

MAX_COLUMNS = 10_000

_cached_index = lru_cache(maxsize=32)(pd.Index)


def labels(names: tuple[str, ...]) -> pd.Index:
    """An index of text. Building one takes as long as a small fit, so a few are kept."""
    return _cached_index(names).view()


@dataclass(frozen=True, eq=False)
class Term:
    """Columns that enter a model together.

    ``categorical`` lists those of the ``factors`` that have levels. The main effect of such a
    factor also has its ``contrast`` (levels by columns) and the names of its ``levels``.
    ``flags`` lists the booleans that enter as a single column of zeros and ones.
    """

    name: str
    columns: range
    factors: tuple[str, ...]
    categorical: tuple[str, ...] = ()
    contrast: FloatArray | None = None
    levels: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()

    @property
    def numeric(self) -> frozenset[str]:
        """The factors that are neither categorical nor boolean."""
        return frozenset(self.factors).difference(self.categorical, self.flags)


@dataclass(frozen=True, eq=False)
class Layout:
    """Names of the response and the coefficients. ``hasconst`` is as the user gave it.

    ``precision`` is each column's relative rounding error as it arrived, if more than float64's.
    """

    endog_name: str
    names: tuple[str, ...]
    formula_terms: tuple[Term, ...] = ()
    hasconst: bool | None = None
    precision: FloatArray | float = 0.0

    @property
    def index(self) -> pd.Index:
        """The coefficients' names, as labels."""
        return labels(self.names)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The formula's terms; without a formula, each column is a term."""
        return self.formula_terms or tuple(
            Term(name, range(column, column + 1), (name,)) for column, name in enumerate(self.names)
        )
