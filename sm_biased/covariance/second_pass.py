"""Robust covariances for statistics, by reading their sources again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Generic, cast

import numpy as np
import pandas as pd

from ..core.moments import Moments
from ..core.robust import RobustCovariance
from ..core.rows import Audit, Rows
from ..inputs.absorbed_effects import LabelledEffects
from ..inputs.error_model import cluster_codes, read_groups
from ..inputs.formulas.encoder import Encoder
from ..inputs.formulas.expression import columns_of
from ..inputs.stats import SufficientStats
from ..inputs.streams.chunks import merged, read_chunk
from ..inputs.streams.levels import ValueType
from ..inputs.streams.sources import Pass, Source, Whole
from ..inputs.time_steps import time_steps
from ..inputs.variables import Recipe
from ..least_squares.absorbed.nesting import Nesting, cluster_keys
from ..least_squares.regression_design import RegressionDesign
from ..utility.checks import NeedsRows
from .base import FEW_CELLS, Covariance, Part, Piece, Sandwich
from .bias_reduced import BiasReduced
from .clustered import Clustered, check_clusters
from .heteroskedastic import Heteroskedastic
from .options import CovarianceOptions, with_periods
from .serial import DriscollKraay, NeweyWest

IN_MEMORY = "Fit with BiasedRegression on data in memory"
TWO_WAY = f"Two-way clusters need all the rows at once. {IN_MEMORY}."


@dataclass(frozen=True, eq=False)
class Reread(Generic[Part]):
    """What some rows gave, with their ``moments`` to prove which they were."""

    moments: Moments
    part: Part | None = None
    value_type: ValueType | None = None
    nesting: Nesting | None = None

    def merge(self, other: "Reread[Part]") -> "Reread[Part]":
        if self.part is None or other.part is None:
            return other if self.part is None else self
        if self.value_type and other.value_type:
            self.value_type.require_same(other.value_type, "groups")
        return Reread(
            self.moments.merge(other.moments),
            self.part.merge(other.part),
            self.value_type,
            merged(self.nesting, other.nesting),
        )


@dataclass(frozen=True, eq=False)
class Gathered:
    """The pieces themselves."""

    pieces: list[Piece]

    @classmethod
    def of(cls, piece: Piece) -> "Gathered":
        return cls([piece])

    def merge(self, other: "Gathered") -> "Gathered":
        return Gathered(self.pieces + other.pieces)


def _in_memory(
    covariance: Covariance, design: RegressionDesign, found: Gathered
) -> tuple[Covariance, RobustCovariance]:
    rows = Rows.joined([piece.rows for piece in found.pieces])
    units = [piece.labels[piece.units] for piece in found.pieces if piece.labels is not None]
    if units and isinstance(covariance, DriscollKraay):
        covariance = with_periods(covariance, time_steps(units[0].append(units[1:])))
    elif units:
        codes, labels = units[0].append(units[1:]).factorize()
        check_clusters(len(labels))
        covariance = covariance.placed_at(codes).with_effects(rows)
    robust = covariance.applied(design, design.observed, rows).robust
    assert robust is not None
    return covariance.without_rows(), robust


def has_groups(stats: SufficientStats) -> bool:
    """Whether the statistics were made with ``groups``."""
    if stats.sources:
        return all(source.recipe.groups is not None for source in stats.sources)
    return stats.options.get("groups") is not None


def second_pass(
    stats: SufficientStats, design: RegressionDesign, options: CovarianceOptions
) -> tuple[Covariance, RobustCovariance]:
    """The covariance with its count of clusters, and its estimate for the scores."""
    covariance = options.unplaced(stats.nobs)
    assert isinstance(covariance, Sandwich)
    if isinstance(covariance, NeweyWest):
        raise NeedsRows(f"cov_type={covariance.name!r} needs all the rows, in order. {IN_MEMORY}.")
    _require_sources(stats, covariance.name)
    is_small = stats.effects is not None and stats.nobs * 100 < FEW_CELLS
    if (
        stats.effects
        and not is_small
        and isinstance(covariance, Heteroskedastic)
        and covariance.power
    ):
        raise NeedsRows(
            f"With absorbed effects, {covariance.name} needs all the rows. {IN_MEMORY}."
        )
    effects = stats.effects and stats.effects.without_system()
    keyword = "time" if isinstance(covariance, DriscollKraay) else "groups"
    units = [
        _find_units(source, keyword, options.keywords.get(keyword), len(stats.sources))
        if isinstance(covariance, Clustered | DriscollKraay)
        else None
        for source in stats.sources
    ]

    def reread(accumulate: Callable[[Piece], Part]) -> Reread[Part]:
        assert stats.encoder is not None
        parts = [Reread[Part](Moments.empty(len(design.names)))]
        for source, given in zip(stats.sources, units):
            each = partial(_reread, stats.encoder, source.recipe, effects, accumulate, given)
            columns = columns_of(stats.encoder.expressions) + [given] * isinstance(given, str)
            job = Pass(
                "Robust covariance", columns, each, Reread.merge, most_held=2 if effects else 64
            )
            parts.append(source.run(job))
        whole = reduce(Reread.merge, filter(None, parts))
        _require_unchanged(design.moments, whole.moments)
        return whole

    def read(accumulate: Callable[[Piece], Part]) -> Part:
        return cast(Part, reread(accumulate).part)

    if is_small:  # Its calibration needs the levels of single rows, and they are few.
        return _in_memory(covariance, design, read(Gathered.of))
    # Workers are sent the design, which is lighter without what it has remembered.
    design = design.with_restriction(None)
    first = reread(partial(covariance.accumulate, design, design.observed.params, True))
    nested = first.nesting.nested if first.nesting and covariance.is_clustered else ()
    if isinstance(covariance, BiasReduced) and not all(nested):
        raise NeedsRows(
            f"With absorbed effects that cross the clusters, {covariance.name} needs all the rows. "
            f"{IN_MEMORY}, or write those factors as dummies."
        )
    covariance = replace(covariance.counted(first.part), nested=nested)
    return covariance, covariance.calibrated(design, first.part, read)


def _require_sources(stats: SufficientStats, kind: str) -> None:
    if stats.encoder is None:
        raise NeedsRows(
            f"cov_type={kind!r} needs the rows, and statistics from arrays keep none. {IN_MEMORY}, "
            "or use SufficientStats.from_formula, which can read its data again."
        )
    if not stats.sources:
        raise NeedsRows(
            f"cov_type={kind!r} needs the rows, and these statistics have no source to read: it is "
            "not saved, pickled or kept by remove_data. Supply all the rows again with "
            "compare(stats.with_source(data), ...), or pass cov_type='nonrobust'."
        )


def _find_units(source: Source, keyword: str, given: object, count: int) -> object:
    given = source.recipe.groups if given is None and keyword == "groups" else given
    if given is None:
        raise ValueError(f"This cov_type needs cov_kwds={{{keyword!r}: ...}}: a column's name.")
    if isinstance(given, list | tuple) and len(given) == 1:
        given = given[0]
    if isinstance(given, list | tuple) and len(given) == 2:
        raise NeedsRows(TWO_WAY)
    if not (isinstance(given, str) or (isinstance(source, Whole) and count == 1)):
        raise ValueError(
            f"With data in chunks, {keyword} must be the name of one column; got "
            f"{type(given).__name__}. Add it to each chunk as a column."
        )
    return given


def _reread(
    encoder: Encoder,
    recipe: Recipe,
    effects: LabelledEffects | None,
    accumulate: Callable[[Piece], Part],
    units: object,
    frame: pd.DataFrame,
    where: str,
) -> Reread[Part]:
    # Skip the row-by-row test: an expression that failed it would also fail the check of moments.
    _, reading = read_chunk(encoder, recipe, effects, frame, row_wise=False)
    if reading is None:
        return Reread(Moments.empty(len(encoder.names)))
    if units is None:
        return Reread(reading.moments, accumulate(Piece(reading.sample.rows)))
    given = read_groups(reading.sample.selection, units)
    if given.shape[1] > 1:
        raise NeedsRows(TWO_WAY)
    labels = pd.Index(np.asarray(given[0].unique()))  # In order of appearance, as the codes are.
    rows, codes = reading.sample.rows, cluster_codes(given)[0]
    nesting = Nesting.of(rows.codes, cluster_keys(labels)[codes]) if rows.codes else None
    part = accumulate(Piece(rows, codes, labels, True))
    return Reread(reading.moments, part, ValueType.of_labels(labels, where), nesting)


def _require_unchanged(expected: Moments, found: Moments) -> None:
    block = found.as_block(expected.means)
    difference = f"{found.nobs:,} rows are usable, not {expected.nobs:,}"
    if found.nobs == expected.nobs:
        try:
            audit = Audit(expected.means, expected)
            list(audit.watched(iter([(slice(None), block)])))
            audit.verify()
            return
        except RuntimeError:
            difference = "their values differ"
    raise RuntimeError(
        f"The data have changed since the statistics were made: {difference}. Give the same rows "
        "as then, or make the statistics again."
    )
