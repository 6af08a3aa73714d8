"""The rows in use, and their reduction to moments, less any absorbed effects."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..core.moments import Moments
from ..core.rows import Rows
from ..least_squares.absorbed.within import Within, add_rows, response_moments
from ..least_squares.reduction import reduce_rows
from ..storage.archive import State
from ..utility.arrays import BoolArray, FloatArray, IntArray
from ..utility.checks import check_flag
from ..utility.layout import Layout
from ..utility.threads import one_blas_thread
from .absorbed_effects import LabelledEffects
from .absorbed_levels import own_levels
from .complete_rows import bad_cell
from .error_model import ErrorModel, read_clusters
from .formulas.encoder import Encoder
from .formulas.values import Labels
from .selection import Selection
from .variables import Recipe

# Sums of squares of the response must stay within the range of a float.
RESPONSE_RANGE = (1e-151, 1e153)


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows in use, where they came from, and any clusters that were given with them.

    For each way of clustering, ``groups`` has the rows' codes and ``group_labels`` the label of
    each code. Files before format 3 lack the labels.
    """

    rows: Rows
    selection: Selection
    groups: IntArray | None = None
    group_labels: tuple[pd.Index, ...] = ()

    @cached_property
    def repeated(self) -> "Sample":
        """The sample with each row written out as often as its frequency weight says."""
        if self.rows.counts is None:
            return self
        return replace(self.take(self.rows.copies), rows=self.rows.repeated())

    def take(self, positions: IntArray) -> "Sample":
        """Some of the rows."""
        rows, selection = self.rows.take(positions), self.selection.take(positions)
        if self.groups is None:
            return Sample(rows, selection)
        codes, used = zip(*(pd.factorize(way[positions]) for way in self.groups))
        labels = tuple(way[kept] for way, kept in zip(self.group_labels, used))
        return Sample(rows, selection, np.array(codes), labels)

    def to_state(self) -> State:
        """The saved form: only the rows and columns that the model used."""
        self.rows.verify()
        return {
            "rows": [self.rows.endog, self.rows.exog, self.rows.weights, self.rows.sigma_root],
            "counts": self.rows.counts,
            "codes": self.rows.codes,
            "labels": self.selection.labels,
            "labelled": self.selection.labelled,
            "groups": self.groups,
            "group_labels": self.group_labels,
        }

    @classmethod
    def from_state(cls, state: State) -> "Sample":
        """The inverse of `to_state`."""
        selection = Selection(state["labels"], state["labelled"])
        rows = replace(Rows(*state["rows"]), counts=state["counts"], codes=state["codes"])
        return cls(rows, selection, state["groups"], state["group_labels"])


@dataclass(frozen=True, eq=False)
class Reading:
    """What one reading of the data gives. ``dropped`` counts the rows left out."""

    sample: Sample
    moments: Moments
    layout: Layout
    dropped: int
    encoder: Encoder | None = None
    recipe: Recipe | None = None
    effects: LabelledEffects | None = None
    response: Moments | None = None  # Before any effects were removed.


def read_hasconst(hasconst: object) -> bool | None:
    """None, or a flag."""
    return None if hasconst is None else check_flag("hasconst", hasconst)


def make_sample(endog: FloatArray, exog: FloatArray, errors: ErrorModel, keep: BoolArray) -> Sample:
    """The sample for a response and a design that have already been cut to ``keep``."""
    weights = None if errors.weights is None else errors.weights[keep]
    counts = None if (counts := errors.counts) is None else counts[keep]
    rows = Rows(endog, exog, weights, errors.sigma_root(keep), counts=counts)
    if errors.groups is None:
        return Sample(rows, errors.selection.keep(keep))
    clusters = read_clusters(errors.groups if keep.all() else errors.groups[keep])
    return Sample(rows, errors.selection.keep(keep), *clusters)


@one_blas_thread()
def absorb_sample(sample: Sample, layout: Layout, labels: Labels, keep: BoolArray) -> Reading:
    """`reduce_sample` for the rows less their effects. Singletons are left out."""
    found = {name: own_levels(parts, keep) for name, parts in labels.items()}
    sample = with_codes(sample, tuple(codes for codes, _ in found.values()))
    sums = add_rows(sample.rows)
    if not np.isfinite(sums.size).all():
        refuse_bad_cells(sample, layout)
    levels = {name: own for name, (_, own) in found.items()}
    effects = LabelledEffects.solve(levels, sums, layout.precision, sample.rows)
    reading = reduce_within(sample, effects.within, within_layout(layout, effects), len(keep))
    assert reading is not None and reading.response is not None
    moments = effects.within.with_cost(reading.moments, reading.response.spread[0] ** 2)
    return replace(reading, moments=moments, effects=effects)


def with_codes(sample: Sample, codes: tuple[IntArray, ...]) -> Sample:
    """The sample with each row's level of each absorbed factor."""
    if sample.rows.sigma_root is not None:
        raise ValueError("Effects cannot be absorbed under a full sigma. Add them as dummies.")
    return replace(sample, rows=replace(sample.rows, codes=codes))


def reduce_within(sample: Sample, within: Within, layout: Layout, total: int) -> Reading | None:
    """`reduce_sample` for the rows that are not singletons, less their effects; None if all are."""
    if not (kept := within.kept(sample.rows)).any():
        return None
    sample = sample if kept.all() else sample.take(np.flatnonzero(kept))
    reading = reduce_sample(replace(sample, rows=within.demeaned(sample.rows)), layout, total)
    return replace(reading, response=response_moments(sample.rows))


def within_layout(layout: Layout, effects: LabelledEffects) -> Layout:
    """The layout after absorbing, in which no combination of slopes counts as the constant."""
    return replace(layout, hasconst=None if effects.within.cost.as_columns else False)


def refuse_bad_cells(sample: Sample, layout: Layout) -> None:
    """Say why sums of the rows are not finite."""
    rows = sample.rows
    for name, column in zip((layout.endog_name, *layout.names), (rows.endog, *rows.exog.T)):
        for row in np.flatnonzero(~np.isfinite(column))[:1]:
            raise bad_cell(name, column[row], sample.selection.labels[row])
    raise ValueError("The data are too large for sums of their squares. Change their units.")


def reduce_sample(sample: Sample, layout: Layout, total: int) -> Reading:
    """Reduce the rows that were kept of the ``total``, naming any cell that is not finite."""
    for name, count in Counter(layout.names).items():
        if count > 1:
            raise ValueError(f"{count} columns are named {name!r}. Give each its own name.")
    moments = reduce_rows(sample.rows)
    if not (np.isfinite(moments.factor).all() and np.isfinite(moments.means).all()):
        refuse_bad_cells(sample, layout)
    if moments.size[-1] and not RESPONSE_RANGE[0] < moments.size[-1] < RESPONSE_RANGE[1]:
        raise ValueError(
            f"The squares of {layout.endog_name!r} are beyond the range of a float: its values "
            f"reach {np.abs(sample.rows.endog).max():.3g}. Change its units."
        )
    return Reading(sample, moments, layout, total - len(sample.rows))
