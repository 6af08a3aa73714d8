"""Which of the user's rows are in use, and how other per-row inputs line up with them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..utility.arrays import BoolArray, IntArray
from ..utility.checks import listing
from .columns import as_pandas, get_column, is_boolean

# A boolean mask or the name of one, or row labels.
Subset: TypeAlias = str | slice | ArrayLike | None
Columns: TypeAlias = Mapping[Hashable, pd.Series | pd.DataFrame]


@dataclass(frozen=True, eq=False)
class Selection:
    """Positions within the user's rows; None means all of them.

    ``index`` labels all those rows, and is only a count unless ``labelled``. ``frame`` is where
    columns are looked up by name.
    """

    index: pd.Index
    labelled: bool
    frame: pd.DataFrame | None = None
    positions: IntArray | None = None

    def __len__(self) -> int:
        return len(self.index if self.positions is None else self.positions)

    @cached_property
    def labels(self) -> pd.Index:
        """Labels of the rows in use."""
        return self.index if self.positions is None else self.index[self.positions]

    def keep(self, mask: BoolArray) -> "Selection":
        """The selection of those rows in use that ``mask`` marks."""
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def take(self, rows: IntArray) -> "Selection":
        """The selection of the rows at some positions among those in use."""
        return replace(self, positions=rows if self.positions is None else self.positions[rows])

    def subset(self, subset: Subset) -> "Selection":
        """The selection that a boolean mask, a list of labels or a slice of labels makes."""
        if subset is None:
            return self
        if isinstance(subset, slice):
            picked = self.index.slice_indexer(subset.start, subset.stop, subset.step)
            return replace(self, positions=np.arange(len(self))[picked])
        is_labels = isinstance(subset, pd.MultiIndex)
        if isinstance(subset, str) or (not is_labels and is_boolean(pd.Series(subset))):
            mask = self.align(subset, "subset")
            if not is_boolean(mask):
                raise ValueError(f"The subset column {subset!r} must be boolean; got {mask.dtype}.")
            return self.keep(mask.to_numpy(dtype=bool, na_value=False))
        labels: pd.Index = subset if is_labels else pd.Index(subset)
        if labels.nlevels == 1 and len(labels) == len(self) > 2 and labels.isin([0, 1]).all():
            raise ValueError(
                "subset holds only 0 and 1, which could be a mask or row labels. "
                "For a mask, pass subset.astype(bool)."
            )
        if not (known := labels.isin(self.index)).all():
            raise ValueError(f"subset has labels that the data lack: {listing(labels[~known])}.")
        if not (labels.is_unique or self.index.is_unique):
            raise ValueError(
                "subset repeats labels that the data repeat too, so they do not say which rows are "
                "meant. Pass a boolean mask."
            )
        return replace(self, positions=self.index.get_indexer_for(labels))

    def align(self, values: Any, name: str) -> pd.Series | pd.DataFrame:
        """A Series or DataFrame over the rows in use.

        ``values`` is a column name, a pandas object, which is matched by index, or an array as
        long as either the data or the rows in use.
        """
        if isinstance(values, str):
            if self.frame is None and values not in self.index.names:
                raise ValueError(
                    f"{name}={values!r} names a column, and this model has none to look in: it was "
                    "made from arrays, or loaded from a file, which keeps only the design. Pass "
                    "the values instead."
                )
            values = get_column(
                pd.DataFrame(index=self.index) if self.frame is None else self.frame, values
            )
        is_pandas = isinstance(values, pd.Series | pd.DataFrame)
        if is_pandas and self.labelled and not values.index.equals(self.index):
            return self._match(values, name)
        if not is_pandas:
            values = as_pandas(values)
            values = pd.DataFrame(values) if np.ndim(values) == 2 else pd.Series(values)
        if len(values) not in (len(self.index), len(self)):
            raise ValueError(
                f"{name} needs a value for each of the {len(self.index)} rows; got {len(values)}."
            )
        if self.positions is not None and len(values) == len(self.index):
            values = values.iloc[self.positions]
        return values if values.index is self.labels else values.set_axis(self.labels)

    def _match(self, values: pd.Series | pd.DataFrame, name: str) -> pd.Series | pd.DataFrame:
        if values.index.equals(self.labels):
            return values
        if not values.index.is_unique:
            raise ValueError(
                f"{name} has a different index from the data, with repeated labels, so its rows "
                "cannot be matched. Give both the same index, or pass an array in row order."
            )
        found = values.index.get_indexer(self.labels)
        if (found < 0).any():
            raise ValueError(
                f"{name} is matched to the data by index, and lacks the rows "
                f"{listing(self.labels[found < 0], 5)}. Give both the same index, or pass an "
                "array in row order."
            )
        return values.iloc[found]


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
