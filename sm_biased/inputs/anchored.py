"""Moments that keep the digits of their means while many chunks are merged."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import FloatArray
from ..core.moments import Moments
from ..core.rows import Rows


@dataclass(frozen=True, eq=False)
class Anchored:
    """The moments of rows less an ``origin``.

    Merging uses the differences between the chunks' means. For a column far from zero, such as a
    year or a time stamp, rounding the means would cost those differences several digits.
    """

    origin: FloatArray
    shifted: Moments

    @classmethod
    def of(cls, moments: Moments, rows: Rows) -> "Anchored":
        """Anchor at the rounded means, and recover from the rows what rounding took."""
        remainder = np.zeros(len(moments.means))
        columns = (*rows.exog.T, rows.endog)
        for far in np.flatnonzero((moments.spread > 0) & (moments.spread < 0.1 * moments.size)):
            remainder[far] = np.average(columns[far] - moments.means[far], weights=rows.weights)
        return cls(moments.means, replace(moments, means=remainder))

    def merge(self, other: "Anchored") -> "Anchored":
        """Both sets of rows, anchored at the origin of the heavier."""
        if other.shifted.weight > self.shifted.weight:
            return other.merge(self)
        moved = replace(other.shifted, means=other.origin - self.origin + other.shifted.means)
        return Anchored(self.origin, self.shifted.merge(moved))

    @property
    def moments(self) -> Moments:
        """The moments of the rows themselves."""
        return replace(self.shifted, means=self.origin + self.shifted.means)
