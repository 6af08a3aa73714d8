"""Missing cells that a comparison would hide, tracked through one evaluation of a factor."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from pandas.api import types

from .values import gaps


class Watcher:
    """Marks as ``undecided`` the rows, among ``count``, whose result rests on a missing cell."""

    def __init__(self, count: int):
        self.undecided = np.zeros(count, dtype=bool)

    def watch(self, operand: object, against_number: bool) -> object:
        """Note the gaps in something that is about to be compared."""
        if (
            isinstance(operand, pd.Series | np.ndarray)
            and operand.shape[:1] == self.undecided.shape
        ):
            self.undecided |= gaps(operand)
            is_text = against_number and types.infer_dtype(operand) == "string"
            if is_text and not self.undecided.all():
                raise TypeError("it compares text with a number; convert the column to numbers")
        return operand

    def carry(self, compute: Callable[[], object], _: object) -> object:
        """Put the gaps into a value that will move to other rows, as in ``(x > 0).shift()``."""
        outer, self.undecided = self.undecided, np.zeros_like(self.undecided)
        value = compute()
        inner, self.undecided = self.undecided, outer
        if not (inner.any() and isinstance(value, pd.Series) and len(value) == len(inner)):
            self.undecided |= inner
            return value
        return (value.astype("boolean") if value.dtype == bool else value).mask(inner)
