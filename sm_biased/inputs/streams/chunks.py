"""The passes that reduce a source to moments, each chunk by the steps of a frame in memory."""

import operator
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from ...core.moments import Moments
from ...core.rows import Rows
from ...least_squares.absorbed.level_sums import LevelSums
from ...least_squares.absorbed.within import add_rows
from ...utility.arrays import BoolArray, FloatArray
from ..absorbed_effects import LabelledEffects
from ..absorbed_levels import Levels, known_codes
from ..columns import Data, get_column
from ..complete_rows import count_gaps, read_missing, require_rows
from ..formulas.encoder import Encoder
from ..formulas.expression import Expression, columns_of
from ..formulas.guards import Guard
from ..formulas.other_rows import Excerpt, across_rows, require_row_wise
from ..formulas.parsing import Formula
from ..formulas.stateful import Unlearned
from ..formulas.values import Value, absorbed_values
from ..sample import (
    Reading,
    Sample,
    make_sample,
    reduce_sample,
    reduce_within,
    refuse_bad_cells,
    with_codes,
)
from ..variables import BY_ROW, Recipe, Variables
from .levels import FactorSoFar, LevelsSoFar
from .partitions import Partitions
from .sources import Chunks, Pass, Source, Whole, is_chunked, is_dask


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


Part = TypeVar("Part", bound=Mergeable)


def open_source(data: Data, recipe: Recipe, progress: bool) -> Source:
    """The source that suits the user's data."""
    read_missing(recipe.missing)
    if not is_chunked(data):
        return Whole(data, recipe, progress)
    if as_values := [name for name in BY_ROW if name not in recipe.portable]:
        raise ValueError(
            f"With data in chunks, {as_values[0]} must be the name of one column; got "
            f"{type(getattr(recipe, as_values[0])).__name__}. Add it to each chunk as a column."
        )
    return (Partitions if is_dask(data) else Chunks)(data, recipe, progress)


@dataclass(frozen=True, eq=False)
class ChunkSummary:
    """What some chunks gave.

    Attributes
    ----------
    count, kept, nobs : int
        The rows in the subset, those of them that are used, and the same with their repeats.
    reduced : Moments or None
        None while the columns are not yet known.
    gaps : Counter
        In how many rows each variable is missing.
    excerpts : dict
        A few rows for each factor that may depend on other rows.
    precisions : dict
        Those of the factors that read a column in float32.
    levels, effects, response
        The absorbed levels, their solved effects, and the response before those were removed.
    learner : Formula or None
        Set while a stateful transform is still learning. Everything else is then empty.
    """

    count: int = 0
    kept: int = 0
    nobs: int = 0
    reduced: Moments | None = None
    gaps: Counter[str] = field(default_factory=Counter)
    factors: dict[str, FactorSoFar] = field(default_factory=dict)
    excerpts: dict[str, Excerpt] = field(default_factory=dict)
    precisions: dict[str, float] = field(default_factory=dict)
    levels: LevelsSoFar | None = None
    effects: LabelledEffects | None = None
    response: Moments | None = None
    learner: Formula | None = None

    def merge(self, other: "ChunkSummary") -> "ChunkSummary":
        """The summary of both sets of chunks."""
        if self.learner or other.learner:
            return ChunkSummary(learner=merged(self.learner, other.learner))
        return ChunkSummary(
            self.count + other.count,
            self.kept + other.kept,
            self.nobs + other.nobs,
            merged(self.reduced, other.reduced),
            self.gaps + other.gaps,
            factors=_merged_by_key(self.factors, other.factors),
            levels=merged(self.levels, other.levels),
            excerpts=_merged_by_key(self.excerpts, other.excerpts),
            precisions=self.precisions | other.precisions,
            response=merged(self.response, other.response),
        )


def _merged_by_key(first: dict[str, Part], second: dict[str, Part]) -> dict[str, Part]:
    both = {key: part.merge(second[key]) for key, part in first.items() if key in second}
    return first | second | both


def merged(first: Part | None, second: Part | None) -> Part | None:
    """The merge of two summaries, of which either may be absent."""
    if first is None or second is None:
        return second if first is None else first
    return first.merge(second)


def read_source(
    text: str, source: Source, namespace: Mapping[str, Any]
) -> tuple[Encoder, ChunkSummary]:
    """Learn a formula's transforms and levels from all the chunks, and reduce them.

    Each depth of stateful transform takes a pass, and levels take one more. Without them the first
    pass, which looks for them, is the only one. Absorbed effects take one between those two.
    """
    example = source.example()
    formula = Formula.parse(text, example, namespace)
    require_row_wise(formula.expressions)
    guarded = formula.needing_guards
    columns = {label: get_column(example, label).copy() for label in columns_of(guarded)}
    del example  # A chunk is large, and would stay in memory through every pass.
    guards = {code: Guard.of_types(item, columns) for code, item in guarded.items()}
    explore = partial(_explore, formula, guards, source.recipe, {})
    finish = partial(_finish, formula.expressions)
    job = Pass("Reading", formula.columns, explore, ChunkSummary.merge, finish)
    while isinstance(summary := source.run(job) or ChunkSummary(), dict):
        for code, states in summary.items():
            formula.expressions[code].states = states
    require_rows(summary.kept, summary.gaps, summary.count)
    kinds = {code: factor.settled(code) for code, factor in summary.factors.items()}
    formula.check(kinds, summary.nobs)
    encoder = formula.encoder(kinds, guards)
    if summary.levels:
        chunks = EncodedChunks(encoder, source.recipe, summary.levels.levels)
        summary = chunks.absorb(source, encoder.layout(None, summary.precisions).precision)
    elif not all(factor.fixed for factor in summary.factors.values()):
        summary = EncodedChunks(encoder, source.recipe).reduce(source)
    return encoder, summary


def _finish(
    expressions: Mapping[str, Expression], summary: ChunkSummary
) -> ChunkSummary | dict[str, Any]:
    """The transforms' states if they have just learned, or else the summary without its rows."""
    if summary.learner:
        summary.learner.finish_learning()
        return {code: item.states for code, item in summary.learner.expressions.items()}
    for code, excerpt in summary.excerpts.items():
        if not excerpt.is_row_wise(expressions[code]):
            raise across_rows(code)
    return replace(summary, excerpts={})


def _explore(
    formula: Formula,
    guards: dict[str, Guard],
    recipe: Recipe,
    encoders: dict[Hashable, Encoder],
    frame: pd.DataFrame,
    where: str,
) -> ChunkSummary:
    """Learn from a chunk, or else survey it, and reduce it too if no other can add a column.

    ``encoders`` keeps those already made, by the types of the factors, since making one is slow.
    """
    variables = _variables(formula.expressions, recipe, frame)
    if formula.is_stateful:
        formula.memorize(variables)
        if any(expression.pending for expression in formula.expressions.values()):
            return ChunkSummary(learner=formula)
    values, gaps, keep = variables.evaluate(formula.expressions)
    excerpts = _check_chunk(formula.expressions, guards, variables, values, keep)
    kinds, missing = formula.survey(values, keep), count_gaps(gaps)
    factors = {
        code: FactorSoFar.of(code, values[code], kind, missing[code] == len(keep), where)
        for code, kind in kinds.items()
    }
    reduced, levels, nobs = None, None, variables.errors.nobs(keep)
    precisions = variables.precisions(formula.expressions)
    if keep.any() and formula.absorbed:
        levels = LevelsSoFar.of(absorbed_values(formula.absorbed, values), keep, where)
    elif keep.any() and all(factor.fixed for factor in factors.values()):
        key = tuple(factor.value_type and factor.value_type.holds for factor in factors.values())
        if key not in encoders:
            formula.check(kinds, nobs)
            encoders[key] = formula.encoder(kinds, guards)
        sample = make_sample(*encoders[key].encode(values, keep), variables.errors, keep)
        reduced = reduce_sample(sample, encoders[key].layout(None), len(keep)).moments
    return ChunkSummary(
        len(keep), int(keep.sum()), nobs, reduced, missing, factors, excerpts, precisions, levels
    )


@dataclass(frozen=True, eq=False)
class EncodedChunks:
    """The passes over chunks with an ``encoder`` that has learned. It is sent to Dask's workers.

    Absorbed terms need their ``levels``, and their ``effects`` once those are solved. ``guards``
    are given only for rows that have not been read before.
    """

    encoder: Encoder
    recipe: Recipe
    levels: Levels = field(default_factory=dict)
    effects: LabelledEffects | None = None
    guards: Mapping[str, Guard] = field(default_factory=dict)

    def reduce(self, source: Source) -> ChunkSummary:
        """Reduce all the chunks, less any effects."""
        finish = partial(_finish, self.encoder.expressions)
        job = Pass("Reducing", self.columns, self._summary, ChunkSummary.merge, finish)
        return source.run(job) or ChunkSummary()

    def absorb(self, source: Source, precision: FloatArray | float) -> ChunkSummary:
        """Solve for the effects in one pass, and `reduce` in another."""
        job = Pass("Absorbing", self.columns, self._sums, _merge_sums, most_held=1)
        effects = LabelledEffects.solve(self.levels, _as_sums(source.run(job)), precision)
        found = replace(self, effects=effects.without_system()).reduce(source)
        assert found.reduced and found.response
        moments = effects.within.with_cost(found.reduced, found.response.spread[0] ** 2)
        return replace(found, reduced=moments, effects=effects)

    def read(self, frame: pd.DataFrame) -> tuple[ChunkSummary, Sample | None]:
        """A chunk's summary, still without moments, and its usable rows if it has any."""
        encoder, variables = self.encoder, _variables(self.encoder.expressions, self.recipe, frame)
        values, _, keep = variables.evaluate(encoder.expressions)
        excerpts = _check_chunk(encoder.expressions, self.guards, variables, values, keep)
        precisions = variables.precisions(encoder.expressions)
        summary = ChunkSummary(len(keep), excerpts=excerpts, precisions=precisions)
        if not keep.any():
            return summary, None
        sample = make_sample(*encoder.encode(values, keep), variables.errors, keep)
        if self.levels:
            codes = known_codes(absorbed_values(encoder.absorbed, values), self.levels, keep)
            if any(column.min() < 0 for column in codes):
                raise ValueError("The data have changed since they were read: a level is new.")
            sample = with_codes(sample, codes)
        return summary, sample

    def reduced(self, sample: Sample | None) -> Reading | None:
        """The reading of a chunk's rows, unless none can be used."""
        if sample is None:
            return None
        layout = self.encoder.layout(None)
        if self.effects:
            return reduce_within(sample, self.effects.within, layout, len(sample.rows))
        return reduce_sample(sample, layout, len(sample.rows))

    @property
    def columns(self) -> list[Hashable]:
        return columns_of(self.encoder.expressions)

    def _summary(self, frame: pd.DataFrame, where: str) -> ChunkSummary:
        summary, sample = self.read(frame)
        if (reading := self.reduced(sample)) is None:
            return summary
        kept = len(reading.sample.rows)
        return replace(summary, kept=kept, reduced=reading.moments, response=reading.response)

    def _sums(self, frame: pd.DataFrame, where: str) -> Rows | LevelSums | None:
        if (sample := self.read(frame)[1]) is None:
            return None
        if not np.isfinite(sample.rows.exog.sum() + sample.rows.endog.sum()):
            refuse_bad_cells(sample, self.encoder.layout(None))
        is_short = len(sample.rows) < sum(map(len, self.levels.values()))
        return sample.rows if is_short else add_rows(sample.rows)  # Whichever is smaller.


def _as_sums(part: Rows | LevelSums) -> LevelSums:
    return add_rows(part) if isinstance(part, Rows) else part


def _merge_sums(
    first: Rows | LevelSums | None, second: Rows | LevelSums | None
) -> Rows | LevelSums | None:
    """The sums of both parts, made in the place of the first."""
    if first is None or second is None:
        return second if first is None else first
    sums = _as_sums(first)
    return add_rows(second, sums) if isinstance(second, Rows) else sums.update(second)


def read_residuals(
    encoder: Encoder, source: Source, effects: LabelledEffects, params: FloatArray
) -> Rows:
    """All the rows, singletons included, with their residual as response and no regressors."""
    chunks, within = EncodedChunks(encoder, source.recipe, effects.levels), effects.within

    def residuals(frame: pd.DataFrame, where: str) -> list[Rows]:
        if (sample := chunks.read(frame)[1]) is None:
            return []
        rows = within.demeaned(sample.rows)
        return [replace(rows, endog=rows.endog - rows.exog @ params, exog=np.empty((len(rows), 0)))]

    return Rows.joined(source.run(Pass("Residuals", chunks.columns, residuals, operator.add)))


def _check_chunk(
    expressions: Mapping[str, Expression],
    guards: Mapping[str, Guard],
    variables: Variables,
    values: Mapping[str, Value],
    keep: BoolArray,
) -> dict[str, Excerpt]:
    """Check the types that guarded factors get, and keep a few rows to try them on at the end."""
    excerpts = {}
    for code, guard in guards.items():
        guard.require_same_types(expressions[code], variables.table)
        if keep.any():
            excerpts[code] = Excerpt.of(expressions[code], variables.table, values[code], keep)
    return excerpts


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
    except (Unlearned, ValueError) as stop:  # Reaching a stateful transform is no failure.
        return isinstance(stop, Unlearned)
    return True
