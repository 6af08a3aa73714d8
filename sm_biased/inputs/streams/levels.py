"""What each factor is, pieced together from chunks whose dtypes need not agree."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from pandas.api import types

from ...core.checks import listing
from ..columns import is_numeric
from ..formulas.parsing import Kind, Levels
from ..formulas.values import Categories, Value
from ..limits import check_columns
from .sources import ChunkError


@dataclass(frozen=True)
class Nature:
    """What sort of values a variable ``holds``, and ``where`` that was seen."""

    holds: str
    where: str

    @classmethod
    def of_labels(cls, labels: pd.Index, where: str) -> "Nature":
        """The nature of some levels or clusters. The number 1 and the text "1" must not meet."""
        sort = "numeric" if is_numeric(labels) else types.infer_dtype(labels)
        return cls(f"{sort} labels", where)

    def require_same(self, other: "Nature", name: str) -> None:
        """Refuse a variable that changes its nature between chunks."""
        if self.holds != other.holds:
            raise ChunkError(
                f"{name} holds {self.holds} in {self.where} but {other.holds} in {other.where} "
                "(counting from 0). Give it one type throughout: read_csv takes dtype= and "
                "na_values=."
            )


@dataclass(frozen=True, eq=False)
class Sighting:
    """A factor in some chunks.

    ``nature`` is None if it has only been missing, when its dtype says nothing. ``fixed`` is True
    if other chunks cannot add to its ``kind``. ``order`` lists the categories of its dtype while
    the chunks agree on them, and ``floats`` is True once a chunk has held its labels as floats.
    """

    kind: Kind
    nature: Nature | None
    fixed: bool = True
    order: list[Any] | None = None
    floats: bool = False

    @classmethod
    def of(cls, value: Value, kind: Kind, blank: bool, where: str) -> "Sighting":
        """From one chunk's value and its `survey`."""
        if not isinstance(value, Categories):
            holds = "numbers" if kind == 1 else f"{kind} columns of numbers"
            return cls(kind, None if blank else Nature(holds, where))
        if value.levels is not None:
            return cls(kind, Nature(f"the levels {listing(value.levels)}", where))
        known = value.values.categories
        nature = None if blank else Nature.of_labels(known, where)
        order = known.tolist() if value.ordered else None
        return cls(kind, nature, False, order, known.dtype.kind == "f")

    def merge(self, other: "Sighting", code: str) -> "Sighting":
        """The factor in both sets of chunks."""
        floats = self.floats or other.floats
        if self.nature is None or other.nature is None:
            return replace(other if self.nature is None else self, floats=floats)
        self.nature.require_same(other.nature, code)
        if self.fixed:
            return self
        assert isinstance(self.kind, Levels) and isinstance(other.kind, Levels)
        levels = list(dict.fromkeys(self.kind.levels + other.kind.levels))
        check_columns(len(levels), code)
        kind = replace(self.kind, levels=levels, declared=self.kind.declared or other.kind.declared)
        agreed = set(self.order or ()) == set(other.order or ())
        return Sighting(kind, self.nature, False, self.order if agreed else None, floats)

    def settled(self) -> Kind:
        """The kind that the chunks would give if they were joined in one frame."""
        if self.fixed or isinstance(self.kind, int):
            return self.kind
        if self.order is not None:
            present = set(self.kind.levels)
            return replace(self.kind, levels=[level for level in self.order if level in present])
        levels = pd.Series(self.kind.levels)
        if self.floats and levels.dtype.kind in "iu":
            levels = levels.astype(float)
        return replace(self.kind, levels=pd.Categorical(levels).categories.tolist(), ordered=False)
