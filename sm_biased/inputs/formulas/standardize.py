"""patsy's ``standardize``, without its loop over the rows."""

import numpy as np
import patsy.state

from ...storage.archive import State
from ...utility.arrays import FloatArray


class Standardize(patsy.state.Standardize):
    """Learns the same state as patsy's, a whole chunk at a time."""

    def memorize_chunk(self, x: FloatArray, *_: object, **__: object) -> None:
        values = np.asarray(x, dtype=np.longdouble).reshape(len(x), -1)
        mean = values.mean(axis=0)
        squares = np.sum((values - mean) ** 2, axis=0)
        state = {"current_n": len(values), "current_mean": mean, "current_M2": squares}
        self.__dict__.update(pooled(self.__dict__, state) if self.current_n else state)


standardize = patsy.state.stateful_transform(Standardize)


def pooled(first: State, second: State) -> State:
    """The count, mean and sum of squares of two sets of rows (Chan, Golub and LeVeque, 1979)."""
    count = first["current_n"] + second["current_n"]
    gap, share = second["current_mean"] - first["current_mean"], second["current_n"] / count
    between = first["current_n"] * share * gap**2
    return {
        "current_n": count,
        "current_mean": first["current_mean"] + share * gap,
        "current_M2": first["current_M2"] + second["current_M2"] + between,
    }
