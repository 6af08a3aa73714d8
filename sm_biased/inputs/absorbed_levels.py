"""The levels of absorbed factors: from labels to codes."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..utility.arrays import BoolArray, IntArray
from .formulas.values import Labels
from .labels import as_categorical, locate
from .selection import Selection

# One factor's labels, or several factors as the columns of a table, a list or a dict.
Absorb: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike] | None
# The labels of each absorbed term, in the order of their codes.
Levels: TypeAlias = dict[str, pd.Index]


def read_absorb(selection: Selection, given: Absorb) -> Labels:
    """The factors given beside arrays. Those without names are factor1, factor2 and so on."""
    if isinstance(given, pd.MultiIndex):
        given = given.to_frame(index=False).to_dict("list")
    if isinstance(given, Mapping):
        parts = [pd.Series(selection.align(given[key], "absorb"), name=key) for key in given]
    elif isinstance(given, list | tuple) and all(np.ndim(part) for part in given[:1]):
        parts = [selection.align(part, "absorb") for part in given]
    else:
        parts = [] if given is None else [selection.align(given, "absorb")]
    columns = [column for part in parts for _, column in pd.DataFrame(part).items()]
    names = [c.name if isinstance(c.name, str) else f"factor{n}" for n, c in enumerate(columns, 1)]
    if len(set(names)) < len(names):
        raise ValueError(f"The factors in absorb need different names; got {names}.")
    return {name: [as_categorical(column, name)] for name, column in zip(names, columns)}


def missing_levels(labels: Labels) -> dict[str, BoolArray]:
    """Where each factor has no label."""
    return {name: parts[0].codes < 0 for name, parts in labels.items()}


def own_levels(parts: Sequence[pd.Categorical], keep: BoolArray) -> tuple[IntArray, pd.Index]:
    """The codes of the rows to ``keep``, and the labels that occur in them, in order."""
    columns = [(part.codes if keep.all() else part.codes[keep]).astype(np.intp) for part in parts]
    codes = columns[0]
    if len(parts) == 1:
        present = np.bincount(codes, minlength=len(parts[0].categories)) > 0
        codes = codes if present.all() else (np.cumsum(present) - 1)[codes]
        return codes, parts[0].categories[present]
    for part, column in zip(parts[1:], columns[1:]):
        codes = pd.factorize(codes * len(part.categories) + column, sort=True)[0]
    examples = np.zeros(codes.max(initial=-1) + 1, np.intp)
    examples[codes] = np.arange(len(codes))
    labels = pd.MultiIndex([p.categories for p in parts], [column[examples] for column in columns])
    return codes, labels.remove_unused_levels()


def known_codes(labels: Labels, levels: Levels, keep: BoolArray) -> tuple[IntArray, ...]:
    """The codes of the rows to ``keep`` among levels that are fixed; -1 for a new label."""
    found = (own_levels(parts, keep) for parts in labels.values())
    return tuple(
        locate(own, known, name)[codes]
        for (codes, own), (name, known) in zip(found, levels.items())
    )
