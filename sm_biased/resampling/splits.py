"""Ways to split the rows into training and held-out sets, and the training sets' moments."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from ..core.moments import Moments
from ..core.rows import Rows
from ..covariance.clustered import recoded
from ..least_squares.reduction import reduce_rows
from ..utility.arrays import IntArray
from ..utility.checks import check_count, check_number
from ..utility.threads import over_ranges

MAX_FOLDS = 10_000
STRETCH_CELLS = 6_000_000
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
    def trains_both_ways(self) -> float:
        """1 if rows that train a fold are in turn predicted from that fold's rows, and else 0."""
        last = len(self.held_out) - 1
        pairs = ((0, last), (last, 0))
        return float(all(np.isin(self.held_out[a], self.training(b)).any() for a, b in pairs))

    def training(self, fold: int) -> IntArray:
        """Positions of a fold's training rows."""
        return np.delete(np.arange(self.count), self.held_out[fold])

    def folds(self, rows: Rows) -> Iterator[tuple[Moments, Rows]]:
        """Each fold's training moments and held-out rows."""
        nothing = Moments.empty(rows.exog.shape[1])
        moments = _complements(_moments_of(rows, self.held_out), nothing)
        return zip(moments, (_gathered(rows, part) for part in self.held_out))


def _gathered(rows: Rows, positions: IntArray) -> Rows:
    """`Rows.take`, as a view if they are neighbours, and otherwise by the quickest route."""
    if len(positions) and np.all(np.diff(positions) == 1):
        return rows.take(slice(positions[0], positions[-1] + 1))
    exog, weights = rows.exog, None if rows.weights is None else rows.weights[positions]
    if exog.flags.f_contiguous:
        exog = exog.T.take(positions, axis=1).T
    else:  # numpy's take would first copy the whole of an array that is not contiguous.
        exog = exog.take(positions, axis=0) if exog.flags.c_contiguous else exog[positions]
    return Rows(rows.endog[positions], exog, weights)


def _moments_of(rows: Rows, parts: list[IntArray]) -> list[Moments]:
    """The moments of disjoint sets of ascending positions, gathered a stretch at a time."""
    width = rows.exog.shape[1]
    step = max(STRETCH_CELLS // width, 100 * width * len(parts))

    def work(span: slice) -> list[Moments]:
        found = [Moments.empty(width)] * len(parts)
        for start in range(span.start, span.stop, step):
            ends = start, min(start + step, span.stop)
            some = (part[slice(*np.searchsorted(part, ends))] for part in parts)
            found = [old.merge(reduce_rows(_gathered(rows, new))) for old, new in zip(found, some)]
        return found

    return [reduce(Moments.merge, own) for own in zip(*over_ranges(work, len(rows), width))]


def _complements(parts: list[Moments], outside: Moments) -> Iterator[Moments]:
    """For each part, the merge of all that come before it and after it.

    Subtracting a part from the total would lose digits. Halving shares the merges among the parts
    and holds few of them at once.
    """
    if len(parts) == 1:
        yield outside
        return
    before, after = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    yield from _complements(before, reduce(Moments.merge, after, outside))
    yield from _complements(after, reduce(Moments.merge, before, outside))


@dataclass(frozen=True, eq=False)
class Expanding(Splits):
    """Each fold trains on the ``initial`` rows and on those of earlier folds."""

    initial: IntArray

    def training(self, fold: int) -> IntArray:
        return np.sort(np.concatenate([self.initial, *self.held_out[:fold]]))

    def folds(self, rows: Rows) -> Iterator[tuple[Moments, Rows]]:
        moments = accumulate(_moments_of(rows, [self.initial, *self.held_out[:-1]]), Moments.merge)
        return zip(moments, (_gathered(rows, part) for part in self.held_out))


@dataclass(frozen=True, eq=False)
class Listed(Splits):
    """Any splits at all. A fold that is not in ``trained`` trains on all its other rows."""

    trained: dict[int, IntArray]

    def training(self, fold: int) -> IntArray:
        return self.trained[fold] if fold in self.trained else super().training(fold)

    def folds(self, rows: Rows) -> Iterator[tuple[Moments, Rows]]:
        for fold, positions in enumerate(self.held_out):
            yield reduce_rows(rows.take(self.training(fold))), rows.take(positions)


def make_splits(
    kind: str,
    folds: object,
    units: IntArray,
    *,
    initial: float,
    gap: int,
    window: int | None,
    seed: int | np.random.Generator,
) -> Splits:
    """Deal whole ``units``, which are codes or steps in time, into folds: at random or in order.

    Rows within ``gap`` steps of a fold do not train it, nor those more than ``window`` before.
    """
    steps, units = units, recoded(units) if units.max() < 4 * len(units) else _ranks(units)
    count, total = len(units), int(units.max()) + 1
    folds, first = min(check_count("folds", folds, 2, MAX_FOLDS), count), 0
    if kind in FORWARD:
        first = max(int(check_number("initial", initial, 0, 1, strict=True) * total), 1)
    if total < 2:
        raise ValueError("Folds of whole groups need at least 2 groups; groups has a single value.")
    folds = min(folds, total - first)
    sizes = (total - first) // folds + (np.arange(folds) < (total - first) % folds)
    labels = np.repeat(np.arange(folds + 1, dtype=np.int16), [first, *sizes])
    if kind in ("shuffled", "grouped"):
        labels = np.random.default_rng(seed).permutation(labels)
    labels = labels[units]
    start, *held_out = np.split(
        np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1]
    )
    if not (gap or kind == "rolling"):
        return Expanding(count, held_out, start) if first else Splits(count, held_out)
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


def _ranks(values: IntArray) -> IntArray:
    return np.unique(values, return_inverse=True)[1]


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
