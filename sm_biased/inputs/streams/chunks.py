"""The passes that reduce a source to moments, each chunk by the steps of a frame in memory."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd

from ...core.moments import Moments
from ..formulas.encoder import Encoder
from ..formulas.expression import Expression, Unlearned, columns_of
from ..formulas.parsing import Formula, survey
from ..sample import Reading, count_gaps, evaluate_rows, read_missing, reduce_values, require_rows
from ..variables import Recipe, Variables
from .levels import Sighting
from .partitions import Partitions
from .row_wise import require_row_wise, try_row_wise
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
    formula = Formula.parse(text, source.example(), namespace)
    require_row_wise(formula.expressions)
    explore = partial(_explore, formula, source.recipe, {})
    job = Pass("Reading", formula.columns, explore, Tally.merge, _finish_learning)
    while isinstance(tally := source.run(job) or Tally(), dict):
        for code, states in tally.items():
            formula.expressions[code].states = states
    require_rows(tally.kept, tally.gaps)
    encoder = formula.encoder({code: tally.factors[code].settled() for code in formula.expressions})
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
    try_row_wise(formula.expressions, variables.table, values, keep)
    kinds, missing = survey(values, keep), count_gaps(gaps)
    factors = {
        code: Sighting.of(values[code], kind, missing[code] == len(keep), where)
        for code, kind in kinds.items()
    }
    reduced = None
    if keep.any() and all(factor.fixed for factor in factors.values()):
        key = tuple(factor.nature and factor.nature.holds for factor in factors.values())
        if key not in encoders:
            encoders[key] = formula.encoder(kinds)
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
        try_row_wise(encoder.expressions, variables.table, values, keep)
    return len(keep), reduce_values(encoder, values, variables, keep) if keep.any() else None


def _variables(
    expressions: Mapping[str, Expression], recipe: Recipe, frame: pd.DataFrame
) -> Variables:
    """A column that is all missing arrives as floats; give it a dtype that its code can take."""
    variables = recipe.read(frame, columns_of(expressions))
    table, usable = dict(variables.table), variables.usable
    for item in (item for item in expressions.values() if item.code not in item.columns):
        blank = [label for label in item.columns.values() if table[label].isna().to_numpy().all()]
        for dtype in (None, pd.Series([""]).dtype, "string", "boolean") if blank else ():
            retyped = {label: table[label].astype(dtype) for label in blank if dtype is not None}
            if _evaluates(item, table | retyped, usable):
                table |= retyped
                break
    return replace(variables, table=table)


def _evaluates(expression: Expression, table: dict[Hashable, Any], usable: Any) -> bool:
    try:
        expression.evaluate(table, usable, "probe")
    except (Unlearned, ValueError) as stop:
        return isinstance(stop, Unlearned)
    return True
