"""The columns that a formula reads, and which of their rows are selected."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import BoolArray, IntArray

Columns = Mapping[Hashable, Any]


@dataclass(frozen=True, eq=False)
class DataTable:
    """``columns`` over all the ``count`` rows of a frame, and the ``positions`` of its subset."""

    columns: Columns
    count: int
    positions: IntArray | None = None

    def locate(self, rows: IntArray) -> IntArray:
        """Where some rows of the subset are in the frame."""
        return rows if self.positions is None else self.positions[rows]

    def spread(self, keep: BoolArray) -> BoolArray:
        """A mask over the subset, as one over the frame."""
        everywhere = np.zeros(self.count, keep.dtype)
        everywhere[self.locate(np.flatnonzero(keep))] = keep[keep > 0]
        return everywhere

    def rows(self, picked: IntArray | slice, labels: Any) -> dict[Hashable, Any]:
        """Some columns, in some rows of the frame."""
        return {label: self.columns[label].iloc[picked] for label in labels}
