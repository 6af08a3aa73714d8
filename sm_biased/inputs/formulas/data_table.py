"""The columns that a formula reads, and which of their rows are selected."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...utility.arrays import IntArray

Columns = Mapping[Hashable, pd.Series | pd.DataFrame]


@dataclass(frozen=True, eq=False)
class DataTable:
    """``columns`` over all the ``count`` rows of a frame, and the ``positions`` of its subset."""

    columns: Columns
    count: int
    positions: IntArray | None = None

    def locate(self, rows: IntArray) -> IntArray:
        """Where some rows of the subset are in the frame."""
        return rows if self.positions is None else self.positions[rows]

    def spread(self, keep: np.ndarray) -> np.ndarray:
        """A mask or counts over the subset, as the same over the frame."""
        everywhere = np.zeros(self.count, keep.dtype)
        everywhere[self.locate(np.flatnonzero(keep))] = keep[keep > 0]
        return everywhere

    def rows(
        self, picked: IntArray | slice, labels: Iterable[Hashable]
    ) -> dict[Hashable, pd.Series | pd.DataFrame]:
        """Some columns, in some rows of the frame."""
        return {label: self.columns[label].iloc[picked] for label in labels}
