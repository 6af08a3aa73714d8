"""Ways to split the rows into training and held-out sets, and the training sets' moments."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.moments import Moments
from ..core.rows import Rows
from ..least_squares.reduction import reduce_rows
from ..utility.arrays import IntArray
from ..utility.checks import check_count, check_number
from .parts import complements, moments_of

MAX_FOLDS = 10_000
FORWARD = ("expanding", "rolling")
IN_TIME = ("blocks", *FORWARD)
SPLITS = ("shuffled", "grouped", *IN_TIME)

# The positions of a fold's training rows and of its held-out rows.
Pair = tuple[ArrayLike, ArrayLike]


@dataclass(frozen=True, eq=False)
class Splits:
    """Positions of the rows that each fold holds out, of ``count`` in all.

    This base class is a partition: every row is held out once, and all the others train.
    """

    count: int
    held_out: list[IntArray]

    @property
    def trains_both_ways(self) -> bool:
        """Whether rows that train a fold are in turn predicted from that fold's rows."""
        return True

    @property
    def distinct_rows(self) -> int:
        """How many rows are held out at least once."""
        return sum(map(len, self.held_out))

    def training(self, fold: int) -> IntArray:
        """Positions of a fold's training rows."""
        return np.delete(np.arange(self.count), self.held_out[fold])

    def training_moments(self, rows: Rows) -> Iterable[Moments]:
        """The moments of each fold's training rows, in turn."""
        parts = moments_of(rows, self.held_out)
        rows.verify(reduce(Moments.merge, parts))
        return complements(parts, Moments.empty(rows.exog.shape[1]))


@dataclass(frozen=True, eq=False)
class Expanding(Splits):
    """Each fold trains on the ``initial`` rows and on those of earlier folds."""

    initial: IntArray

    @property
    def trains_both_ways(self) -> bool:
        return False

    def training(self, fold: int) -> IntArray:
        return np.sort(np.concatenate([self.initial, *self.held_out[:fold]]))

    def training_moments(self, rows: Rows) -> Iterable[Moments]:
        rows.verify()
        return accumulate(moments_of(rows, [self.initial, *self.held_out[:-1]]), Moments.merge)


@dataclass(frozen=True, eq=False)
class Listed(Splits):
    """Any splits at all. A fold that is not in ``trained`` trains on all its other rows."""

    trained: dict[int, IntArray]

    def training(self, fold: int) -> IntArray:
        return self.trained[fold] if fold in self.trained else super().training(fold)

    @property
    def trains_both_ways(self) -> bool:
        pairs = ((0, len(self.held_out) - 1), (len(self.held_out) - 1, 0))
        return all(np.isin(self.held_out[a], self.training(b)).any() for a, b in pairs)

    @property
    def distinct_rows(self) -> int:
        return len(pd.unique(np.concatenate(self.held_out)))

    def training_moments(self, rows: Rows) -> Iterable[Moments]:
        rows.verify()
        return (reduce_rows(rows.take(self.training(fold))) for fold in range(len(self.held_out)))


def make_splits(
    kind: str,
    folds: object,
    count: int,
    steps: IntArray | None,
    initial: float,
    gap: int,
    window: int | None,
    seed: int | np.random.Generator,
) -> Splits:
    """Deal ``count`` rows into folds, at random or in order.

    Rows with equal ``steps``, which are times or the codes of groups, stay together. Those
    within ``gap`` steps of a fold do not train it, nor those more than ``window`` before.
    """
    gap = check_count("gap", gap)
    window = None if window is None else check_count("window", window, 1)
    units = None if steps is None else pd.factorize(steps, sort=True)[0]
    total = count if units is None else int(units.max()) + 1
    folds, first = min(check_count("folds", folds, 2, MAX_FOLDS), count), 0
    if kind in FORWARD:
        first = max(int(check_number("initial", initial, 0, 1, strict=True) * total), 1)
    if total < 2:
        raise ValueError("Folds need at least 2 groups or times; all the rows have the same one.")
    folds = min(folds, total - first)
    sizes = (total - first) // folds + (np.arange(folds) < (total - first) % folds)
    # Each unit's fold, counted from 1. Those of fold 0 only train.
    labels = np.repeat(np.arange(folds + 1, dtype=np.int16), [first, *sizes])
    if kind in ("shuffled", "grouped"):
        labels = np.random.default_rng(seed).permutation(labels)
    labels = labels if units is None else labels[units]
    ends = np.bincount(labels).cumsum()
    start, *held_out = np.split(np.argsort(labels, kind="stable"), ends[:-1])
    if not (gap or kind == "rolling"):
        return Expanding(count, held_out, start) if first else Splits(count, held_out)
    steps = np.arange(count) if steps is None else steps
    if kind == "rolling" and window is None:
        window = max(int(steps[held_out[0]].min() - steps.min()) - gap, 1)
    trained = {}
    for fold, rows in enumerate(held_out):
        before, after = steps[rows].min() - gap - steps, steps - steps[rows].max() - gap
        usable = (before > 0) & (before <= (window or np.inf)) | (after > 0) & (not first)
        if not usable.any():
            raise ValueError(f"A gap of {gap} steps leaves a fold no rows to train on. Shorten it.")
        trained[fold] = np.flatnonzero(usable)
    return Listed(count, held_out, trained)


def read_splits(pairs: Iterable[Pair], count: int) -> Splits:
    """Check pairs of training and held-out positions, such as a scikit-learn splitter yields."""
    held_out, trained = [], {}
    for fold, pair in enumerate(pairs):
        if fold == MAX_FOLDS:
            raise ValueError(f"There may be at most {MAX_FOLDS:,} folds; got more.")
        train, test = _read_pair(pair, count)
        uses = np.bincount(train, minlength=count)
        if uses[test].any() or not np.diff(test).all():
            raise ValueError(
                f"Fold {fold} trains on a row that it holds out, or holds one out twice. Its "
                "error would not be out of sample."
            )
        uses[test] = 1
        held_out.append(test)
        if (uses != 1).any():
            trained[fold] = train
    if not held_out:
        raise ValueError("folds gave no splits. If it is a generator, it may have been used up.")
    if not trained and (np.bincount(np.concatenate(held_out), minlength=count) == 1).all():
        return Splits(count, held_out)
    return Listed(count, held_out, trained)


def _read_pair(pair: Pair, count: int) -> list[IntArray]:
    sides = [np.asarray(side) for side in pair] if isinstance(pair, tuple | list) else []
    whole = [side for side in sides if side.ndim == 1 and side.size and side.dtype.kind in "iu"]
    if not len(sides) == len(whole) == 2 or any(s.min() < 0 or s.max() >= count for s in whole):
        raise ValueError(
            "Each split must be a pair (train, test) of positions among the rows that the fit "
            f"used, from 0 to {count - 1}, and neither may be empty; got {pair!r:.200}."
        )
    return [np.sort(side).astype(np.intp) for side in sides]
