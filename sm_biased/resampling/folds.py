"""Each fold's training moments, and the held-out rows that they can be scored on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..core.moments import Moments
from ..core.rows import Rows
from ..least_squares.absorbed.fixed_effects import FixedEffects
from ..least_squares.absorbed.within import Within, add_rows, refitted
from ..utility.arrays import IntArray
from .splits import Splits


@dataclass(frozen=True, eq=False)
class Fold:
    """The ``test`` rows at some ``positions``; and the ``training`` ones, if they were wanted."""

    moments: Moments
    test: Rows
    positions: IntArray
    training: IntArray | None = None
    rows: Rows | None = None


def folds_of(splits: Splits, rows: Rows, with_rows: bool) -> Iterator[Fold]:
    """The folds in turn."""
    if rows.codes:
        yield from _with_effects(splits, rows)
        return
    for number, (moments, test) in enumerate(splits.folds(rows)):
        training = splits.training(number) if with_rows else None
        taken = None if training is None else rows.take(training)
        yield Fold(moments, test, splits.held_out[number], training, taken)


def _with_effects(splits: Splits, rows: Rows) -> Iterator[Fold]:
    """Folds with their effects estimated afresh from the training rows.

    That the whole sample's effects were already subtracted changes nothing: each fold's own effects
    absorb them.
    """
    for number, positions in enumerate(splits.held_out):
        training = splits.training(number)
        taken, moments, within = refitted(rows.take(training))
        assert within is not None
        test, scored = _held_out(within.effects, rows.take(positions))
        yield Fold(moments, test, positions[scored], training, taken)


def _held_out(effects: FixedEffects, rows: Rows) -> tuple[Rows, IntArray]:
    """Rows less the effects that training found, and less their own where it saw no level."""
    seen = [effects.has_rows(factor, codes) for factor, codes in enumerate(rows.codes)]
    trained = [factor for factor, known in enumerate(seen) if known.any()]
    known = np.all([np.ones(len(rows), dtype=bool), *(seen[factor] for factor in trained)], axis=0)
    if len(trained) == len(seen):
        known = effects.estimable(rows.codes)
    scored = np.flatnonzero(known)
    rows = rows.take(scored)
    block = np.column_stack([rows.exog, rows.endog]) - effects.origin
    for factor in trained:
        block -= effects.values[factor][rows.codes[factor]]
    unseen = tuple(codes for factor, codes in enumerate(rows.codes) if factor not in trained)
    rows = replace(rows, endog=block[:, -1], exog=block[:, :-1], codes=unseen)
    if not (unseen and len(rows)):
        return rows, scored
    own, _ = Within.solve(add_rows(rows))
    kept = own.kept(rows)
    return own.demeaned(rows.take(kept)), scored[kept]
