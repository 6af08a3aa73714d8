"""A formula that has learned its levels and transforms, and can turn any rows into a design."""

import itertools
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ...core.arrays import BoolArray, FloatArray
from ...core.checks import listing
from ...core.layout import Layout, Term
from ...storage.archive import State
from ..columns import get_column
from ..limits import check_cells
from .expression import Expression, Table, Unlearned, columns_of
from .scope import load_scope, save_scope
from .values import Categories, Value


@dataclass(frozen=True, eq=False)
class Subterm:
    """``width`` products of the columns of some factors, each categorical one by its contrast."""

    factors: tuple[str, ...]
    contrasts: dict[str, FloatArray]
    width: int


def evaluate(
    expressions: Mapping[str, Expression],
    table: Table,
    keep: BoolArray,
    learning: str | None = None,
) -> tuple[dict[str, Value], dict[str, BoolArray]]:
    """The value of each factor in all the rows of ``table``, and where it is missing.

    A factor has no value if it is stateful and has not learned, or has no row to work on.
    """
    if learning is None and any(expression.states for expression in expressions.values()):
        keep = keep & ~find_missing(evaluate(expressions, table, keep, "probe")[1], len(keep))
    values, gaps = {}, {}
    for code, expression in expressions.items():
        try:
            value = values[code] = expression.evaluate(table, keep, learning)
        except Unlearned as stop:
            gaps[code] = stop.missing
            continue
        gap = value.values.codes < 0 if isinstance(value, Categories) else np.isnan(value)
        if len(gap) != len(keep):
            raise ValueError(
                f"{code} must give a value for each of {len(keep)} rows; got {len(gap)}."
            )
        gaps[code] = gap if gap.ndim == 1 else gap.any(axis=1)
    return values, gaps


def find_missing(gaps: Mapping[str, BoolArray], count: int) -> BoolArray:
    """Rows with a gap in any variable."""
    missing = np.zeros(count, dtype=bool)
    for gap in gaps.values():
        missing |= gap
    return missing


@dataclass(frozen=True, eq=False)
class Encoder:
    """Everything needed to build the design, as plain data.

    ``kinds`` gives each factor's levels or number of columns, and ``codings`` patsy's choice of
    columns for each term, which is keyed by its factors.
    """

    formula: str
    response: str
    expressions: dict[str, Expression]
    kinds: dict[str, list[Any] | int]
    codings: dict[tuple[str, ...], list[Subterm]]
    names: tuple[str, ...]

    def layout(self, hasconst: bool | None) -> Layout:
        """Names and terms, for the core."""
        terms, start = [], 0
        for factors, parts in self.codings.items():
            columns = range(start, start := start + sum(part.width for part in parts))
            categorical = tuple(code for code in factors if isinstance(self.kinds[code], list))
            term = Term(":".join(factors) or "Intercept", columns, factors, categorical)
            if len(factors) == len(categorical) == len(parts) == 1:
                levels: Any = self.kinds[factors[0]]
                contrast = parts[0].contrasts[factors[0]]
                term = replace(term, contrast=contrast, levels=tuple(map(str, levels)))
            terms.append(term)
        return Layout(self.response, self.names, tuple(terms), hasconst)

    def endog(self, values: Mapping[str, Value], keep: BoolArray) -> FloatArray:
        """A copy of the response in the rows that ``keep`` marks."""
        return np.ravel(self._prepared(self.response, values[self.response], keep)).astype(float)

    def exog(self, values: Mapping[str, Value], keep: BoolArray) -> FloatArray:
        """The design in those rows, filled in place a column at a time."""
        count = int(np.count_nonzero(keep))
        check_cells(count, len(self.names))
        exog = np.empty((count, len(self.names)), order="F")
        targets = iter(exog.T)
        for part in itertools.chain.from_iterable(self.codings.values() if count else []):
            data = [self._prepared(code, values[code], keep) for code in part.factors]
            tables = [part.contrasts.get(code) for code in part.factors]
            widths = [
                (one if table is None else table).shape[1] for one, table in zip(data, tables)
            ]
            # As in patsy, the leftmost factor's columns vary fastest.
            for picks in itertools.product(*map(range, reversed(widths))):
                columns = (
                    one[:, pick] if table is None else table[:, pick][one]
                    for one, table, pick in zip(data, tables, reversed(picks))
                )
                target = next(targets)
                target[:] = next(columns, 1.0)
                with np.errstate(all="ignore"):
                    for column in columns:
                        target *= column
        return exog

    def _prepared(self, code: str, value: Value, keep: BoolArray) -> Any:
        """Numbers as a matrix, or each row's position among the levels."""
        kind, rows = self.kinds[code], slice(None) if keep.all() else keep
        if isinstance(kind, int):
            if isinstance(value, Categories) or value.size != kind * len(keep):
                raise ValueError(f"{code} was numeric when the model was fitted; now it is not.")
            return value.reshape(len(keep), kind)[rows]
        found = value.values if isinstance(value, Categories) else pd.Categorical(value)
        # Saving keeps levels of unusual types as text, so those match by their text.
        lookup = {str(level): place for place, level in enumerate(kind)}
        lookup |= {level: place for place, level in enumerate(kind)}
        places = [lookup.get(level, lookup.get(str(level), -1)) for level in found.categories]
        positions = np.array(places, dtype=np.intp)[found.codes[rows]]
        if (positions < 0).any():
            unseen = found[rows][positions < 0].unique()
            raise ValueError(
                f"{code} has levels that the model does not know: {listing(unseen)}. "
                f"Its levels are {listing(kind)}. Leave those rows out or recode them."
            )
        return positions

    def transform(self, frame: pd.DataFrame, scope: Mapping[str, Any]) -> FloatArray:
        """The design for new data, with NaN in incomplete rows. ``scope`` replaces saved names."""
        used = {code: self.expressions[code] for factors in self.codings for code in factors}
        used = {
            code: replace(item, scope={name: scope.get(name, v) for name, v in item.scope.items()})
            for code, item in used.items()
        }
        for code in (code for code, item in used.items() if not item.columns):
            raise ValueError(
                f"{code} uses no column of the data, so it has no values for new rows. Make it a "
                "column and fit again."
            )
        table = {label: get_column(frame, label) for label in columns_of(used)}
        values, gaps = evaluate(used, table, np.ones(len(frame), dtype=bool))
        complete = ~find_missing(gaps, len(frame))
        if complete.all():
            return self.exog(values, complete)
        exog = np.full((len(frame), len(self.names)), np.nan)
        exog[complete] = self.exog(values, complete)
        return exog

    @cached_property
    def design_info(self) -> patsy.DesignInfo:
        """The description of the terms that ``anova_lm`` and other statsmodels tools read."""
        factors = {code: patsy.EvalFactor(code) for codes in self.codings for code in codes}
        infos = {}
        for code, factor in factors.items():
            kind = self.kinds[code]
            infos[factor] = (
                patsy.FactorInfo(factor, "numerical", {}, num_columns=kind)
                if isinstance(kind, int)
                else patsy.FactorInfo(factor, "categorical", {}, categories=kind)
            )

        def describe(part: Subterm) -> patsy.SubtermInfo:
            contrasts = {
                factors[code]: patsy.ContrastMatrix(matrix, [""] * matrix.shape[1])
                for code, matrix in part.contrasts.items()
            }
            return patsy.SubtermInfo([factors[c] for c in part.factors], contrasts, int(part.width))

        codings = OrderedDict(
            (patsy.Term([factors[code] for code in codes]), list(map(describe, parts)))
            for codes, parts in self.codings.items()
        )
        return patsy.DesignInfo(list(self.names), infos, codings)

    def __getstate__(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "design_info"}

    def to_state(self, nobs: int) -> State:
        """The saved form, for a fit to ``nobs`` rows."""
        return {
            "formula": self.formula,
            "response": self.response,
            "names": self.names,
            "factors": {
                code: {
                    "columns": item.columns,
                    "scope": save_scope(item.scope, nobs),
                    "states": item.states,
                    "kind": kind if isinstance(kind := self.kinds[code], int) else _labels(kind),
                }
                for code, item in self.expressions.items()
            },
            "terms": [
                [codes, [[part.factors, part.contrasts, part.width] for part in parts]]
                for codes, parts in self.codings.items()
            ],
        }

    @classmethod
    def from_state(cls, state: State) -> "Encoder":
        """The inverse of `to_state`."""
        factors = state["factors"].items()
        return cls(
            state["formula"],
            state["response"],
            {
                c: Expression(c, f["columns"], load_scope(f["scope"]), f["states"])
                for c, f in factors
            },
            {
                c: f["kind"] if isinstance(f["kind"], int) else f["kind"].tolist()
                for c, f in factors
            },
            {codes: [Subterm(*part) for part in parts] for codes, parts in state["terms"]},
            state["names"],
        )


def _labels(levels: list[Any]) -> pd.Index:
    return pd.Index(levels, dtype=object, tupleize_cols=False)
