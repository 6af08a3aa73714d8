"""Robust covariances for statistics, by reading their sources again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Generic, cast

import numpy as np
import pandas as pd

from ..core.moments import Moments
from ..core.robust import RobustCovariance
from ..core.rows import Audit, Rows
from ..inputs.error_model import read_groups
from ..inputs.labels import LabelType, cluster_labels, comparable
from ..inputs.stats import SufficientStats
from ..inputs.streams.chunks import EncodedChunks, merged
from ..inputs.streams.sources import Pass, Source, Whole
from ..inputs.time_steps import time_labels
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import BoolArray
from ..utility.checks import NeedsRows
from .base import Covariance, Sandwich
from .cluster_rows import GATHER_CELLS
from .options import CovarianceOptions
from .regression import Part, Piece, Reader
from .sampling import sketch_rows

# A sample of a long panel has at least about this many units, if they fit in this many cells.
FEWEST_UNITS, MOST_CELLS = 30, 20 * GATHER_CELLS
IN_MEMORY = "Fit with BiasedRegression on data in memory"
TWO_WAY = f"Two-way clusters need all the rows at once. {IN_MEMORY}."


@dataclass(frozen=True, eq=False)
class Reread(Generic[Part]):
    """What some rows gave, with their ``moments`` to prove which they were."""

    moments: Moments
    part: Part | None = None
    label_type: LabelType | None = None

    def merge(self, other: "Reread[Part]") -> "Reread[Part]":
        label_type = merged(self.label_type, other.label_type)
        return Reread(self.moments.merge(other.moments), merged(self.part, other.part), label_type)


@dataclass(frozen=True, eq=False)
class ChunkReader(Reader):
    """Reads the sources of ``stats``. Each has in ``groupings`` the value of ``keyword``."""

    stats: SufficientStats
    keyword: str | None
    groupings: list[object]

    def __call__(self, accumulate: Callable[[Piece], Part]) -> Part:
        encoder, effects = self.stats.encoder, self.stats.effects
        assert encoder is not None
        parts = [Reread[Part](Moments.empty(len(self.design.names)))]
        effects = effects and effects.without_system()
        for source, grouping in zip(self.stats.sources, self.groupings):
            chunks = EncodedChunks(
                encoder, source.recipe, effects.levels if effects else {}, effects
            )
            each = partial(_reread, chunks, accumulate, self.keyword, grouping)
            columns = chunks.columns + ([grouping] if isinstance(grouping, str) else [])
            most_held = 2 if effects else 64
            job = Pass("Robust covariance", columns, each, Reread.merge, most_held=most_held)
            parts.append(source.run(job))
        whole = reduce(Reread.merge, filter(None, parts))
        _require_unchanged(self.design.moments, whole.moments)
        return cast(Part, whole.part)

    def some_units(self) -> tuple[Piece | None, float]:
        if self.stats.effects is None:
            return None, 1.0
        factor, count = int(np.argmax(self.level_counts)), max(self.level_counts)
        share = max(GATHER_CELLS / self.design.rank / self.stats.nobs, FEWEST_UNITS / count)
        is_kept = np.random.default_rng(0).random(count) < share
        is_kept &= (counts := self.stats.effects.counts[factor]) > 0
        if not 0 < (kept := counts[is_kept].sum()) * self.design.rank < MOST_CELLS:
            return None, 1.0
        return self(partial(Gathered.of_units, factor, is_kept)).joined(), kept / counts.sum()

    @property
    def level_counts(self) -> tuple[int, ...]:
        assert self.stats.effects is not None
        return tuple(map(len, self.stats.effects.counts))


@dataclass(frozen=True, eq=False)
class Gathered:
    """All the pieces of short data, kept so that they can be `joined` in memory."""

    pieces: list[Piece]

    @classmethod
    def of(cls, piece: Piece) -> "Gathered":
        return cls([piece])

    @classmethod
    def of_units(cls, factor: int, is_kept: BoolArray, piece: Piece) -> "Gathered":
        """Only the rows at some levels of an absorbed factor."""
        assert piece.codes is not None
        rows = is_kept[piece.rows.codes[factor]]
        return cls([Piece(piece.rows.take(rows), piece.codes[rows], piece.labels)])

    def merge(self, other: "Gathered") -> "Gathered":
        return Gathered(self.pieces + other.pieces)

    def joined(self) -> Piece:
        rows = Rows.joined([piece.rows for piece in self.pieces])
        by_row = [piece.labels[piece.codes] for piece in self.pieces if piece.labels is not None]
        codes, labels = by_row[0].append(by_row[1:]).factorize() if by_row else (None, None)
        units = [piece.panel_units for piece in self.pieces if piece.panel_units is not None]
        labels = None if labels is None else labels.rename(by_row[0].name)
        return Piece(rows, codes, labels, True, units[0].append(units[1:]) if units else None)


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
    if covariance.is_serial and not covariance.unit_keyword:
        raise NeedsRows(f"cov_type={covariance.name!r} needs all the rows, in order. {IN_MEMORY}.")
    _require_sources(stats, covariance.name)
    keyword = covariance.unit_keyword
    groupings = [
        keyword
        and _find_grouping(source, keyword, options.keywords.get(keyword), len(stats.sources))
        for source in stats.sources
    ]
    read: Reader = ChunkReader(design, None, stats, keyword, groupings)
    max_rows = GATHER_CELLS / design.rank if covariance.is_serial else sketch_rows(design.rank)
    if (stats.effects or covariance.is_serial) and stats.nobs <= max_rows:
        # Leverages of effects, and correlation within units, need all the rows at once.
        read = Reader(design, read(Gathered.of).joined())
    return covariance.estimated(design.observed.params, read)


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


def _find_grouping(source: Source, keyword: str, given: object, count: int) -> object:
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
    chunks: EncodedChunks,
    accumulate: Callable[[Piece], Part],
    keyword: str | None,
    grouping: object,
    frame: pd.DataFrame,
    where: str,
) -> Reread[Part]:
    reading = chunks.reduced(chunks.read(frame)[1])
    if reading is None:
        return Reread(Moments.empty(len(chunks.encoder.names)))
    if keyword is None:
        return Reread(reading.moments, accumulate(Piece(reading.sample.rows, is_chunk=True)))
    given = read_groups(reading.sample.selection, grouping)
    if given.shape[1] > 1:
        raise NeedsRows(TWO_WAY)
    read, name = (
        (time_labels, "time") if keyword == "time" else (cluster_labels, given.columns.name)
    )
    codes, labels, label_type = read(given[0], name, where)
    sample, units = reading.sample, None
    if keyword == "time" and sample.groups is not None:
        units = comparable(sample.group_labels[0])[sample.groups[0]]
    piece = Piece(sample.rows, codes, labels.rename(name), True, units)
    return Reread(reading.moments, accumulate(piece), label_type)


def _require_unchanged(expected: Moments, found: Moments) -> None:
    block = found.as_block(expected.means)
    difference = f"{found.nobs:,} rows are usable, not {expected.nobs:,}"
    if found.nobs == expected.nobs:
        try:
            audit = Audit(expected.means, expected)
            audit.add(block)
            audit.verify()
            return
        except RuntimeError:
            difference = "their values differ"
    raise RuntimeError(
        f"The data have changed since the statistics were made: {difference}. Give the same rows "
        "as then, or make the statistics again."
    )
