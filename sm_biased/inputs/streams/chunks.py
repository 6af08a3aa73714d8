"""The passes that reduce a source to moments, each chunk by the steps of a frame in memory."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd

from ...core.arrays import BoolArray
from ...core.moments import Moments
from ..columns import get_column
from ..formulas.data_table import Table
from ..formulas.encoder import Encoder
from ..formulas.expression import Expression, columns_of
from ..formulas.guards import Guard
from ..formulas.kinds import survey
from ..formulas.parsing import Formula
from ..formulas.row_wise import across_rows, is_row_wise, require_row_wise
from ..formulas.stateful import Unlearned
from ..formulas.values import Value
from ..sample import Reading, count_gaps, evaluate_rows, read_missing, reduce_values, require_rows
from ..variables import Recipe, Variables
from .levels import Sighting
from .partitions import Partitions
from .sources import Chunks, Pass, Source, Whole, is_chunked, is_dask, require_column_names
from .transforms import merge_learning, thin


def open_source(data: Any, recipe: Recipe, progress: bool) -> Source:
    """The source that suits the user's data."""
    read_missing(recipe.missing)
    if not is_chunked(data):
        return Whole(data, recipe, progress)
    require_column_names(recipe)
    return (Partitions if is_dask(data) else Chunks)(data, recipe, progress)


@dataclass(frozen=True, eq=False)
class Tally:
    """What some chunks gave: ``count`` rows in the subset, of which ``kept`` are used.

    ``learner`` is set while a stateful transform is still learning, and the rest is then void.
    ``reduced`` is None where the columns were not yet known.
    """

    count: int = 0
    kept: int = 0
    reduced: Moments | None = None
    gaps: Counter[str] = field(default_factory=Counter)
    factors: dict[str, Sighting] = field(default_factory=dict)
    learner: Formula | None = None

    def merge(self, other: "Tally") -> "Tally":
        """The tally of both sets of chunks."""
        if self.learner and other.learner:
            return Tally(learner=merge_learning(self.learner, other.learner))
        if self.learner or other.learner:
            return self if self.learner else other
        factors = self.factors | other.factors
        for code in (code for code in self.factors if code in other.factors):
            factors[code] = self.factors[code].merge(other.factors[code], code)
        reduced = self.reduced or other.reduced
        if self.reduced and other.reduced:
            reduced = self.reduced.merge(other.reduced)
        count, kept = self.count + other.count, self.kept + other.kept
        return Tally(count, kept, reduced, self.gaps + other.gaps, factors)


def read_source(text: str, source: Source, namespace: Mapping[str, Any]) -> tuple[Encoder, Tally]:
    """Learn a formula's transforms and levels from all the chunks, and reduce them.

    Each depth of stateful transform takes a pass, and levels take one more. Without them the first
    pass, which looks for them, is the only one.
    """
    example = source.example()
    formula = Formula.parse(text, example, namespace)
    require_row_wise(formula.expressions)
    doubtful = formula.doubtful
    columns = {label: get_column(example, label).copy() for label in columns_of(doubtful)}
    del example  # A chunk is large, and would stay in memory through every pass.
    guards = {code: Guard.of_types(item, columns) for code, item in doubtful.items()}
    explore = partial(_explore, formula, guards, source.recipe, {})
    job = Pass("Reading", formula.columns, explore, Tally.merge, _finish_learning)
    while isinstance(tally := source.run(job) or Tally(), dict):
        for code, states in tally.items():
            formula.expressions[code].states = states
    require_rows(tally.kept, tally.gaps, tally.count)
    kinds = {code: tally.factors[code].settled(code) for code in formula.expressions}
    formula.check(kinds, tally.kept)
    guards = {code: guards[code].with_fingerprint(item, columns) for code, item in doubtful.items()}
    encoder = formula.encoder(kinds, guards)
    if all(factor.fixed for factor in tally.factors.values()):
        return encoder, tally
    return encoder, reduce_source(encoder, source)


def _finish_learning(tally: Tally) -> Tally | dict[str, Any]:
    """The transforms' states if they have just learned, or else the tally."""
    if tally.learner is None:
        return tally
    tally.learner.finish_learning()
    return {code: item.states for code, item in tally.learner.expressions.items()}


def _explore(
    formula: Formula,
    guards: dict[str, Guard],
    recipe: Recipe,
    encoders: dict[Hashable, Encoder],
    frame: pd.DataFrame,
    where: str,
) -> Tally:
    """Learn from a chunk, or else survey it, and reduce it too if no other can add a column."""
    variables = _variables(formula.expressions, recipe, frame)
    if formula.is_stateful:
        formula.memorize(variables.table, variables.usable)
        if any(expression.pending for expression in formula.expressions.values()):
            thin(formula)
            return Tally(learner=formula)
    values, gaps, keep = evaluate_rows(formula.expressions, variables)
    _check_chunk(formula.expressions, guards, variables.table, values, keep)
    kinds, missing = survey(values, keep), count_gaps(gaps | variables.errors.gaps)
    factors = {
        code: Sighting.of(values[code], kind, missing[code] == len(keep), where)
        for code, kind in kinds.items()
    }
    reduced = None
    if keep.any() and all(factor.fixed for factor in factors.values()):
        key = tuple(factor.nature and factor.nature.holds for factor in factors.values())
        if key not in encoders:
            formula.check(kinds, int(keep.sum()))
            encoders[key] = formula.encoder(kinds, guards)
        reduced = reduce_values(encoders[key], values, variables, keep).moments
    return Tally(len(keep), int(keep.sum()), reduced, missing, factors)


def reduce_source(encoder: Encoder, source: Source) -> Tally:
    """Reduce all the chunks with an encoder that has learned."""
    read = partial(_reduce, encoder, source.recipe)
    job = Pass("Reducing", columns_of(encoder.expressions), read, Tally.merge)
    return source.run(job) or Tally()


def _reduce(encoder: Encoder, recipe: Recipe, frame: pd.DataFrame, where: str) -> Tally:
    count, reading = read_chunk(encoder, recipe, frame)
    if reading is None:
        return Tally(count)
    return Tally(count, reading.moments.nobs, reading.moments)


def read_chunk(
    encoder: Encoder, recipe: Recipe, frame: pd.DataFrame, row_wise: bool = True
) -> tuple[int, Reading | None]:
    """The number of rows in the subset, and their reading unless none can be used."""
    variables = _variables(encoder.expressions, recipe, frame)
    values, _, keep = evaluate_rows(encoder.expressions, variables)
    if row_wise:
        _check_chunk(encoder.expressions, encoder.guards, variables.table, values, keep)
    return len(keep), reduce_values(encoder, values, variables, keep) if keep.any() else None


def _check_chunk(
    expressions: Mapping[str, Expression],
    guards: Mapping[str, Guard],
    table: Table,
    values: Mapping[str, Value],
    keep: BoolArray,
) -> None:
    """Refuse a factor whose values would be others if the data were cut differently."""
    for code, guard in guards.items():
        guard.require_same_types(expressions[code], table)
    for code, value in values.items():
        if not is_row_wise(expressions[code], table, value, keep):
            raise across_rows(code)


def _variables(
    expressions: Mapping[str, Expression], recipe: Recipe, frame: pd.DataFrame
) -> Variables:
    """A column that is all missing arrives as floats; give it a dtype that its code can take."""
    variables = recipe.read(frame, columns_of(expressions))
    table, usable = dict(variables.table.columns), variables.table.spread(variables.usable)
    for item in (item for item in expressions.values() if item.is_computed):
        blank = [label for label in item.columns.values() if table[label].isna().to_numpy().all()]
        for dtype in (None, pd.Series([""]).dtype, "string", "boolean") if blank else ():
            retyped = {label: table[label].astype(dtype) for label in blank if dtype is not None}
            if _evaluates(item, table | retyped, usable):
                table |= retyped
                break
    return replace(variables, table=replace(variables.table, columns=table))


def _evaluates(expression: Expression, table: dict[Hashable, Any], usable: BoolArray) -> bool:
    try:
        expression.evaluate(table, usable, "probe")
    except (Unlearned, ValueError) as stop:
        return isinstance(stop, Unlearned)
    return True
