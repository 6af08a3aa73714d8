"""Draws that made the same discrete choice, so that each choice is fitted once."""

from collections.abc import Iterator

import numpy as np

from ...utility.arrays import BoolArray, IntArray


def groups(choices: BoolArray) -> Iterator[tuple[BoolArray, IntArray]]:
    """Each distinct row of ``choices``, with the positions at which it occurs."""
    order = np.lexsort([np.zeros(len(choices)), *choices.T])
    changes = np.flatnonzero((choices[order[1:]] != choices[order[:-1]]).any(axis=1)) + 1
    return ((choices[draws[0]], draws) for draws in np.split(order, changes))
