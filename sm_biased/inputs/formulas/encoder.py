"""A formula that has learned its levels and transforms, and can turn any rows into a design."""

import itertools
from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...restrictions.terms import Factors
from ...storage.archive import State
from ...utility.arrays import BoolArray, FloatArray, IntArray
from ...utility.checks import listing
from ...utility.layout import Layout, Term
from ..columns import get_column, variable_names
from ..labels import as_categorical, locate
from ..limits import check_cells
from ..selection import DataTable, Selection
from .coding import Subterm
from .digests import digest
from .evaluation import evaluate, find_missing
from .expression import Expression, columns_of
from .guards import Guard
from .scope import is_library, load_scope, save_scope, settings
from .values import Categories, Labels, Value, absorbed_values

# Those fields of an Expression that are saved as they are.
_PLAIN_FIELDS = ("columns", "states", "summaries", "arrays", "legacy")


@dataclass(frozen=True, eq=False)
class Encoder:
    """Everything needed to build the design, as plain data.

    ``kinds`` gives each factor's levels or number of columns, and ``codings`` patsy's choice of
    columns for each term, which is keyed by its factors. ``flags`` are the booleans that enter as
    zeros and ones. ``unused`` holds digests of the levels that occurred only in rows left out.
    ``absorbed`` is as in `Formula`; its factors have no kind.
    """

    formula: str
    response: str
    expressions: dict[str, Expression]
    kinds: dict[str, list[Any] | int]
    codings: dict[Factors, list[Subterm]]
    names: tuple[str, ...]
    flags: frozenset[str]
    unused: dict[str, frozenset[str]]
    guards: dict[str, Guard]
    absorbed: dict[str, Factors]

    def layout(self, hasconst: bool | None, precisions: dict[str, float] | None = None) -> Layout:
        """Names and terms, for the core. ``precisions`` are from `Variables.precisions`."""
        terms, start, precision = [], 0, np.zeros(len(self.names))
        for factors, parts in self.codings.items():
            columns = range(start, start := start + sum(part.width for part in parts))
            categorical = tuple(code for code in factors if isinstance(self.kinds[code], list))
            flags = tuple(code for code in factors if code in self.flags)
            name = ":".join(factors) or "Intercept"
            term = Term(name, columns, factors, categorical, flags=flags)
            if len(factors) == len(categorical) == len(parts) == 1:
                levels: Any = self.kinds[name]
                term = replace(term, contrast=parts[0].contrasts[name], levels=(*map(str, levels),))
            if precisions and term.numeric:
                precision[columns] = max(precisions.get(code, 0.0) for code in term.numeric)
            terms.append(term)
        return Layout(self.response, self.names, tuple(terms), hasconst, precision)

    def encode(self, values: Mapping[str, Value], keep: BoolArray) -> tuple[FloatArray, FloatArray]:
        """A copy of the response, and the design, in the rows that ``keep`` marks."""
        endog = self._prepared(self.response, values[self.response], keep)
        return endog.ravel().astype(float), self.exog(values, keep)

    def exog(self, values: Mapping[str, Value], keep: BoolArray) -> FloatArray:
        """The design in those rows, filled in place a column at a time."""
        count = int(np.count_nonzero(keep))
        check_cells(count, len(self.names))
        exog = np.empty((count, len(self.names)), order="F")
        targets = iter(exog.T)
        for part in itertools.chain.from_iterable(self.codings.values() if count else []):
            data = [self._prepared(code, values[code], keep) for code in part.factors]
            contrasts = [part.contrasts.get(code) for code in part.factors]
            widths = [(x if c is None else c).shape[1] for x, c in zip(data, contrasts)]
            # As in patsy, the leftmost factor's columns vary fastest.
            for picks in itertools.product(*map(range, reversed(widths))):
                columns = (
                    x[:, pick] if contrast is None else contrast[:, pick][x]
                    for x, contrast, pick in zip(data, contrasts, reversed(picks))
                )
                target = next(targets)
                target[:] = next(columns, 1.0)
                with np.errstate(all="ignore"):
                    for column in columns:
                        target *= column
        return exog

    def _prepared(self, code: str, value: Value, keep: BoolArray) -> np.ndarray:
        """Numbers as a matrix, or each row's position among the levels."""
        kind, rows = self.kinds[code], slice(None) if keep.all() else keep
        if isinstance(kind, int):
            if isinstance(value, Categories) and value.is_boolean:
                value = value.values.codes.astype(float)
            if isinstance(value, Categories) or value.size != kind * len(keep):
                raise ValueError(f"{code} was numeric when the model was fitted; now it is not.")
            return value.reshape(len(keep), kind)[rows]
        found, places = _match_levels(value, kind, code)
        positions = places[found.codes[rows]]
        if (positions < 0).any():
            unseen = found[rows][positions < 0].unique()
            raise ValueError(
                f"{code} has levels that the model does not know: {listing(unseen)}. "
                f"Its levels are {listing(kind)}. Leave those rows out or recode them."
            )
        return positions

    def supplied(self, names: Mapping[str, Any]) -> "Encoder":
        """The encoder with the caller's functions and tables in place of its own.

        Scalars, knots and library functions stay as they were fitted.
        """
        expressions = dict(self.expressions)
        for code, item in expressions.items():
            if given := [name for name in item.scope if name in names]:
                kept = settings(item.scope, code)
                given = [n for n in given if n not in kept and not is_library(item.scope[n])]
                expressions[code] = replace(item, scope=item.scope | {n: names[n] for n in given})
        return replace(self, expressions=expressions)

    def transform(self, frame: pd.DataFrame, names: Mapping[str, Any]) -> tuple[FloatArray, Labels]:
        """The design for new data, with NaN in incomplete rows, and the labels of absorbed terms.

        ``names`` are the caller's.
        """
        expressions = self.supplied(names).expressions
        terms = [*self.codings, *self.absorbed.values()]
        used = {code: expressions[code] for factors in terms for code in factors}
        for code in (code for code, item in used.items() if not item.columns):
            raise ValueError(
                f"{code} uses no column of the data, so it has no values for new rows. Make it a "
                "column and fit again."
            )
        table = DataTable(_new_columns(frame, used, names), len(frame))
        guards = {code: guard for code, guard in self.guards.items() if code in used}
        for code, guard in guards.items():
            guard.require_fitted_rows(used[code], table)
            guard.require_same_types(used[code], table)
        values, gaps = evaluate(used, table, np.ones(len(frame), dtype=bool))
        for code in self.unused.keys() & values.keys():
            gaps[code] = gaps[code] | self._has_unused_level(code, values[code])
        complete = ~find_missing(gaps, len(frame))
        exog = known = self.exog(values, complete)
        if not complete.all():
            exog = np.full((len(frame), len(self.names)), np.nan)
            exog[complete] = known
        return exog, absorbed_values(self.absorbed, values)

    def _has_unused_level(self, code: str, value: Value) -> BoolArray:
        found, places = _match_levels(value, self.kinds[code], code)
        unknown = np.flatnonzero(places < 0)
        spare = [i for i in unknown if digest(found.categories[i]) in self.unused[code]]
        return np.isin(found.codes, spare)

    def to_state(self, rows: int) -> State:
        """The saved form, for a file that holds so many ``rows`` of the data."""
        return {
            "formula": self.formula,
            "response": self.response,
            "names": self.names,
            "factors": {code: self._save_factor(code, rows) for code in self.expressions},
            "terms": [
                [codes, [[part.factors, part.contrasts, part.width] for part in parts]]
                for codes, parts in self.codings.items()
            ],
            "flags": sorted(self.flags),
            "unused": {code: sorted(digests) for code, digests in self.unused.items()},
            "guards": {code: asdict(guard) for code, guard in self.guards.items()},
            "absorbed": self.absorbed,
        }

    def _save_factor(self, code: str, rows: int) -> State:
        item, kind = self.expressions[code], self.kinds.get(code, 0)
        return {name: getattr(item, name) for name in _PLAIN_FIELDS} | {
            "scope": save_scope(item.scope, code, rows),
            "kind": kind if isinstance(kind, int) else pd.Index(kind, object, tupleize_cols=False),
        }

    @classmethod
    def from_state(cls, state: State) -> "Encoder":
        """The inverse of `to_state`."""
        expressions, kinds = {}, {}
        for code, factor in state["factors"].items():
            plain = {name: factor[name] for name in _PLAIN_FIELDS}
            expressions[code] = Expression(code, scope=load_scope(factor["scope"]), **plain)
            if not isinstance(kind := factor["kind"], int):
                kinds[code] = kind.tolist()
            elif kind:  # An absorbed factor has none, and is saved with 0.
                kinds[code] = kind
        return cls(
            state["formula"],
            state["response"],
            with_levels(expressions, kinds),
            kinds,
            {codes: [Subterm(*part) for part in parts] for codes, parts in state["terms"]},
            state["names"],
            frozenset(state["flags"]),
            {code: frozenset(digests) for code, digests in state["unused"].items()},
            {code: Guard(**guard) for code, guard in state["guards"].items()},
            state["absorbed"],
        )


def _new_columns(
    frame: pd.DataFrame, expressions: Mapping[str, Expression], names: Mapping[Any, Any]
) -> dict[Hashable, Any]:
    """Columns of new data. A matrix cannot be one, so ``names`` may hold its new rows."""
    known, selection = set(variable_names(frame)), Selection(frame.index, True)
    return {
        label: selection.align(names[label], str(label))
        if label not in known and getattr(names.get(label), "shape", ())[:-1] == (len(frame),)
        else get_column(frame, label)
        for label in columns_of(expressions)
    }


def with_levels(
    expressions: Mapping[str, Expression], kinds: Mapping[str, list[Any] | int]
) -> dict[str, Expression]:
    """The factors, with those marked that were fitted with levels."""
    return {
        code: replace(item, has_levels=True) if isinstance(kinds.get(code), list) else item
        for code, item in expressions.items()
    }


def _match_levels(value: Value, levels: Any, code: str) -> tuple[pd.Categorical, IntArray]:
    """A factor's values, and the place of each of their categories among the levels, or -1."""
    found = value.values if isinstance(value, Categories) else as_categorical(value, code)
    if found.categories.tolist() == levels:
        return found, np.arange(len(levels))
    return found, locate(found.categories, pd.Index(levels, tupleize_cols=False), code)
