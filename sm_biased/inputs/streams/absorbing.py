"""What absorbing effects needs from each chunk: first its labels, and then its sums by level."""

from dataclasses import dataclass

import pandas as pd

from ...core.rows import Rows
from ...least_squares.absorbed.level_sums import LevelSums
from ...least_squares.absorbed.within import add_rows
from ...utility.arrays import BoolArray
from ..absorbed_levels import Levels, own_levels
from ..formulas.values import Labels
from .levels import ValueType


@dataclass(frozen=True, eq=False)
class LevelsSoFar:
    """The labels of the absorbed terms in some chunks, and the type of each factor's."""

    levels: Levels
    types: dict[str, list[ValueType]]

    @classmethod
    def of(cls, labels: Labels, keep: BoolArray, where: str) -> "LevelsSoFar":
        return cls(
            {name: own_levels(parts, keep)[1] for name, parts in labels.items()},
            {
                name: [ValueType.of_labels(part.categories, where) for part in parts]
                for name, parts in labels.items()
            },
        )

    def merge(self, other: "LevelsSoFar") -> "LevelsSoFar":
        for name, types in self.types.items():
            for mine, theirs in zip(types, other.types[name]):
                mine.require_same(theirs, name)
        joined = {name: _union(own, other.levels[name]) for name, own in self.levels.items()}
        return LevelsSoFar(joined, self.types)


def _union(first: pd.Index, second: pd.Index) -> pd.Index:
    return first if first.equals(second) else first.union(second)


def chunk_sums(rows: Rows, levels: Levels) -> Rows | LevelSums:
    """The sums, unless they would be larger than the rows themselves."""
    return rows if len(rows) < sum(map(len, levels.values())) else add_rows(rows)


def as_sums(part: Rows | LevelSums) -> LevelSums:
    return add_rows(part) if isinstance(part, Rows) else part


def merge_sums(
    first: Rows | LevelSums | None, second: Rows | LevelSums | None
) -> Rows | LevelSums | None:
    """The sums of both parts, made in the place of the first."""
    if first is None or second is None:
        return second if first is None else first
    sums = as_sums(first)
    return add_rows(second, sums) if isinstance(second, Rows) else sums.update(second)
