"""Fitting the rules to each fold's training rows, and their errors on the rows held out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from ..core.moments import Moments
from ..core.rows import Rows
from ..covariance.base import Covariance
from ..least_squares.absorbed.fixed_effects import FixedEffects
from ..least_squares.absorbed.within import Within, add_rows, refitted
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray
from ..utility.threads import over_ranges
from .parts import stretches
from .refit import PartialDesign, Refitter, refitted_outcome
from .splits import Splits

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Errors:
    """On some held-out rows, the errors of OLS, and each other rule's prediction less OLS's."""

    positions: IntArray
    of_ols: FloatArray
    differences: FloatArray


@dataclass(frozen=True, eq=False)
class FittedFolds:
    """What the rules learnt in each fold.

    A fold that can predict all its held-out rows keeps just their ``positions`` and its ``params``:
    those of OLS, then each rule's less those. Any other has its errors ``finished``.
    """

    rows: Rows
    params: list[FloatArray]
    positions: list[IntArray]
    finished: list[Errors]

    @classmethod
    def fit(
        cls,
        design: RegressionDesign,
        rows: Rows,
        covariance: Covariance,
        refitter: Refitter,
        splits: Splits,
    ) -> Self:
        """Run the rules, under ``covariance``, on each fold's training rows."""
        folds, needs_rows = cls(rows, [], [], []), covariance.is_robust or refitter.needs_rows
        for number, (training, moments, within) in enumerate(_training(splits, rows, needs_rows)):
            positions, test = splits.held_out[number], None
            if (part := PartialDesign.of(design, moments)) is None:
                continue
            if within is not None:
                test, scored = _held_out(within.effects, rows.take(positions))
                positions = positions[scored]
            # With no more rows than columns no row is estimable, and OLS is the shortest solution.
            if part.lacks_rank and design.df_resid > 0:
                test = rows.take(positions) if test is None else test
                known = part.estimable_rows(test.exog)
                positions, test = positions[known], test.take(known)
            if not len(positions):
                continue
            placed = covariance if training is None else covariance.take(splits.training(number))
            params = refitter.apply_all(part, refitted_outcome(placed, part, training))
            params[1:] -= params[0]  # Differences of predictions would lose digits.
            if test is None:
                folds.params.append(params)
                folds.positions.append(positions)
            else:
                fitted = params @ test.exog.T
                folds.finished.append(Errors(positions, test.endog - fitted[0], fitted[1:]))
        return folds

    @property
    def scored(self) -> list[IntArray]:
        """The positions of the rows that each fold predicts."""
        return [*self.positions, *(errors.positions for errors in self.finished)]

    def map(self, work: Callable[[Iterable[Errors]], T]) -> list[T]:
        """``work`` on a few shares of all the errors. Those that run together share no row."""

        def errors(span: slice) -> Iterator[Errors]:
            for positions, test, places in stretches(self.rows, self.positions, span):
                fitted = np.hstack([own @ test.exog[at].T for own, at in zip(self.params, places)])
                yield Errors(positions, test.endog - fitted[0], fitted[1:])

        shape = self.rows.exog.shape
        shares = over_ranges(lambda span: work(errors(span)), *shape) if self.params else []
        return [work(self.finished), *shares]


def _training(
    splits: Splits, rows: Rows, needs_rows: bool
) -> Iterator[tuple[Rows | None, Moments, Within | None]]:
    """Each fold's training rows if they are needed, their moments, and any effects found in them.

    That the whole sample's effects were already subtracted changes nothing: each fold's own effects
    absorb them.
    """
    if rows.codes:
        rows.verify()
        yield from (refitted(rows.take(splits.training(n))) for n in range(len(splits.held_out)))
    else:
        for number, moments in enumerate(splits.training_moments(rows)):
            yield rows.take(splits.training(number)) if needs_rows else None, moments, None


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
