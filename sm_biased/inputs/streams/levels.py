"""The levels of each factor and absorbed term, pieced together from chunks."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import pandas as pd

from ...utility.arrays import BoolArray
from ...utility.checks import listing
from ...utility.layout import MAX_COLUMNS
from ..absorbed_levels import Levels, own_levels
from ..formulas.kinds import Kind
from ..formulas.values import Categories, Labels, Value
from ..labels import LabelType, as_categorical, label_type, union
from ..limits import check_columns


@dataclass(frozen=True, eq=False)
class FactorSoFar:
    """A factor in some chunks.

    ``value_type`` is None if it has only been missing, when its dtype says nothing. ``fixed`` is
    True if other chunks cannot add to its ``kind``. ``order`` lists the categories of its dtype
    while the chunks agree on them, and ``rankings`` those of every dtype that is declared ordered.
    ``floats`` is True once a chunk has held its labels as floats.
    """

    kind: Kind
    value_type: LabelType | None
    fixed: bool = True
    order: list[Hashable] | None = None
    rankings: frozenset[tuple[Hashable, ...]] = frozenset()
    floats: bool = False

    @classmethod
    def of(cls, code: str, value: Value, kind: Kind, blank: bool, where: str) -> "FactorSoFar":
        """The factor in one chunk. It is ``blank`` if it is missing in every row."""
        if not isinstance(value, Categories):
            holds = "numbers" if kind == 1 else f"{kind} columns of numbers"
            return cls(kind, None if blank else LabelType(code, holds, where))
        if value.levels is not None:
            holds = "booleans" if value.is_boolean else f"the levels {listing(value.levels)}"
            return cls(kind, None if blank else LabelType(code, holds, where))
        known = value.values.categories
        value_type = None if blank else LabelType(code, label_type(known), where)
        order = known.tolist() if value.typed else None
        rankings = frozenset([tuple(known)] if value.values.ordered else [])
        return cls(kind, value_type, False, order, rankings, known.dtype.kind == "f")

    def merge(self, other: "FactorSoFar") -> "FactorSoFar":
        """The factor in both sets of chunks."""
        floats = self.floats or other.floats
        if self.value_type is None or other.value_type is None:
            return replace(other if self.value_type is None else self, floats=floats)
        value_type = self.value_type.merge(other.value_type)
        mine, theirs = self.kind, other.kind
        if isinstance(mine, int) or isinstance(theirs, int):
            return self
        levels = mine.levels
        if levels != theirs.levels:
            first, second = (pd.Index(one, tupleize_cols=False) for one in (levels, theirs.levels))
            levels = union(first, second, value_type.name).tolist()
        kind = replace(
            mine,
            levels=levels,
            origin=theirs.origin if mine.origin == "text" else mine.origin,
            unused=mine.unused | theirs.unused if len(mine.unused) < MAX_COLUMNS else mine.unused,
            mixture=mine.mixture or theirs.mixture,
        )
        check_columns(len(kind.levels), value_type.name)
        order = self.order if set(self.order or ()) == set(other.order or ()) else None
        rankings = self.rankings | other.rankings
        return FactorSoFar(kind, value_type, self.fixed, order, rankings, floats)

    def settled(self, code: str) -> Kind:
        """The kind that the chunks would give if they were joined in one frame."""
        if self.fixed or isinstance(self.kind, int):
            return self.kind
        if self.rankings:
            return replace(self.kind, levels=_common_ranking(self.rankings, self.kind.levels, code))
        if self.order is not None:
            present = set(self.kind.levels)
            return replace(self.kind, levels=[level for level in self.order if level in present])
        levels = pd.Series(self.kind.levels)
        if self.floats and levels.dtype.kind in "iu":
            levels = levels.astype(float)
        return replace(self.kind, levels=as_categorical(levels, code).categories.tolist())


def _common_ranking(
    rankings: frozenset[tuple[Hashable, ...]], levels: list[Hashable], code: str
) -> list[Hashable]:
    """The one order of the levels that all the chunks' ordered categories imply."""
    present, sorter = set(levels), TopologicalSorter[Hashable](dict.fromkeys(levels, ()))
    chains = [[level for level in ranking if level in present] for ranking in rankings]
    if not any(isinstance(level, str) for level in levels) and all(
        pd.Index(chain).is_monotonic_increasing for chain in chains
    ):
        chains.append(pd.Index(levels).sort_values().tolist())  # Numbers have their own order.
    steps = {step for chain in chains for step in pairwise(chain)}
    for lower, higher in steps:
        sorter.add(higher, lower)
    with suppress(CycleError):
        order = list(sorter.static_order())
        if steps.issuperset(pairwise(order)):
            return order
    shown = " and ".join(f"[{listing(ranking)}]" for ranking in sorted(rankings, key=str)[:3])
    raise ValueError(
        f"The chunks' ordered categories do not settle one order for {code}: they include {shown}. "
        "Give every chunk the same dtype, or list the order with C(..., levels=[...])."
    )


@dataclass(frozen=True, eq=False)
class LevelsSoFar:
    """The labels of the absorbed terms in some chunks, and the type of each of their factors."""

    levels: Levels
    types: list[LabelType]

    @classmethod
    def of(cls, labels: Labels, keep: BoolArray, where: str) -> "LevelsSoFar":
        levels = {name: own_levels(parts, keep)[1] for name, parts in labels.items()}
        parts = ((name, part.categories) for name in labels for part in labels[name])
        return cls(levels, [LabelType(name, label_type(own), where) for name, own in parts])

    def merge(self, other: "LevelsSoFar") -> "LevelsSoFar":
        types = [mine.merge(theirs) for mine, theirs in zip(self.types, other.types)]
        levels = {name: union(own, other.levels[name], name) for name, own in self.levels.items()}
        return LevelsSoFar(levels, types)
