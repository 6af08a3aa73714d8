"""Which absorbed factors lie within clusters. Those cost a clustered covariance nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...utility.arrays import IntArray


@dataclass(frozen=True, eq=False)
class Nesting:
    """For each factor, a key to each level's cluster, or None once a level has been in two.

    The key of a level without rows is zero.
    """

    clusters: list[IntArray | None]

    @classmethod
    def of(cls, codes: Sequence[IntArray], keys: IntArray) -> "Nesting":
        """The nesting of rows that have these levels, and these positive keys to their clusters."""
        clusters: list[IntArray | None] = []
        for column in codes:
            cluster = np.zeros(column.max() + 1, np.intp)
            cluster[column] = keys
            clusters.append(cluster if np.array_equal(cluster[column], keys) else None)
        return cls(clusters)

    @property
    def nested(self) -> tuple[bool, ...]:
        return tuple(cluster is not None for cluster in self.clusters)

    def merge(self, other: "Nesting") -> "Nesting":
        return Nesting([_joined(*pair) for pair in zip(self.clusters, other.clusters)])


def _joined(one: IntArray | None, other: IntArray | None) -> IntArray | None:
    if one is None or other is None:
        return None
    size = max(len(one), len(other))
    one, other = (np.pad(side, (0, size - len(side))) for side in (one, other))
    return None if np.any((one != other) & (one > 0) & (other > 0)) else np.maximum(one, other)


def cluster_keys(labels: pd.Index) -> IntArray:
    """Positive numbers that are the same for a label in every chunk, whether 1 or 1.0."""
    if labels.dtype.kind == "f" and not np.any(labels % 1):
        labels = labels.astype(np.int64)
    return (pd.util.hash_array(labels.to_numpy()) >> np.uint64(2)).astype(np.intp) + 1
