"""Robust covariances for statistics, by reading their sources again."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import FloatArray
from ..core.checks import NeedsRows
from ..core.design import Design
from ..core.moments import Moments
from ..core.robust import Covariance, cluster_sums, squared_scores
from ..core.rows import audited
from .errors import check_clusters, cluster_codes, read_groups
from .formulas.encoder import Encoder
from .formulas.expression import columns_of
from .stats import SufficientStats
from .streams.chunks import read_chunk
from .streams.levels import Nature
from .streams.sources import Pass, Source, Whole
from .variables import Recipe

IN_MEMORY = "Fit with BiasedRegression on data in memory"
TWO_WAY = f"Two-way clusters need all the rows at once. {IN_MEMORY}."


@dataclass(frozen=True, eq=False)
class Scores:
    """The OLS scores of some rows, with the rows' ``moments`` to prove which they were.

    ``total`` is the sum of the scores' squares, or their sum in each of the ``clusters``.
    """

    moments: Moments
    total: FloatArray
    clusters: pd.Index | None = None
    nature: Nature | None = None

    def merge(self, other: "Scores") -> "Scores":
        """The scores of both sets of rows. A cluster may have rows in both."""
        if not (self.moments.nobs and other.moments.nobs):
            return self if self.moments.nobs else other
        moments = self.moments.merge(other.moments)
        if self.clusters is None:
            return Scores(moments, self.total + other.total)
        assert self.nature and other.nature
        self.nature.require_same(other.nature, "groups")
        codes, clusters = self.clusters.append(other.clusters).factorize()
        total = np.zeros((len(clusters), self.total.shape[1]))
        total[codes[: len(self.total)]] = self.total
        total[codes[len(self.total) :]] += other.total
        return Scores(moments, total, clusters, self.nature)


def second_pass(
    stats: SufficientStats, covariance: Covariance, groups: Any
) -> tuple[Covariance, FloatArray]:
    """The covariance with its count of clusters, and the robust covariance of the scores."""
    _require_sources(stats, covariance.kind)
    design, sources = stats.design.with_restriction(None), stats.sources
    finish = partial(_finish, design, covariance)
    clustered = covariance.kind == "cluster"
    jobs = []
    for source in sources:
        assert stats.encoder is not None
        given = _find_groups(source, groups, len(sources)) if clustered else None
        read = partial(_score, stats.encoder, source.recipe, design, covariance.kind, given)
        columns = columns_of(stats.encoder.expressions) + [given] * isinstance(given, str)
        jobs.append(Pass("Robust covariance", columns, read, Scores.merge))
    if len(sources) == 1:  # Then the clusters' sums, which may be many, stay on a worker.
        return sources[0].run(replace(jobs[0], finish=finish)) or finish(_no_scores(design))
    parts = (source.run(job) or _no_scores(design) for source, job in zip(sources, jobs))
    return finish(reduce(Scores.merge, parts))


def _require_sources(stats: SufficientStats, kind: str) -> None:
    if kind == "HAC":
        raise NeedsRows(f"cov_type='HAC' needs all the rows, in order. {IN_MEMORY}.")
    if stats.encoder is None:
        raise NeedsRows(
            f"cov_type={kind!r} needs the rows, and statistics from arrays keep none. {IN_MEMORY}, "
            "or use SufficientStats.from_formula, which can read its data again."
        )
    if not stats.sources:
        raise NeedsRows(
            f"cov_type={kind!r} needs the rows, and these statistics have no source to read: it is "
            "not saved, pickled or kept by remove_data. Supply all the rows again with "
            "compare(stats.with_source(data), ...), or fit with BiasedRegression in memory."
        )


def _find_groups(source: Source, given: Any, count: int) -> Any:
    given = source.recipe.groups if given is None else given
    if given is None:
        raise ValueError("cov_type='cluster' needs cov_kwds={'groups': ...}: a column's name.")
    if isinstance(given, list | tuple) and len(given) == 1:
        given = given[0]
    if isinstance(given, list | tuple) and len(given) == 2:
        raise NeedsRows(TWO_WAY)
    if not (isinstance(given, str) or (isinstance(source, Whole) and count == 1)):
        raise ValueError(
            f"With data in chunks, groups must be the name of one column; got "
            f"{type(given).__name__}. Add it to each chunk as a column."
        )
    return given


def _no_scores(design: Design) -> Scores:
    return Scores(Moments.empty(len(design.names)), np.zeros((0, design.rank)))


def _score(
    encoder: Encoder,
    recipe: Recipe,
    design: Design,
    kind: str,
    groups: Any,
    frame: pd.DataFrame,
    where: str,
) -> Scores:
    # An expression that is not row by row needs no trial here: it would change the moments.
    _, reading = read_chunk(encoder, recipe, frame, row_wise=False)
    if reading is None:
        return _no_scores(design)
    params, rows = design.observed.params, reading.sample.rows
    if groups is None:
        return Scores(reading.moments, squared_scores(design, params, rows, kind))
    labels = read_groups(reading.sample.selection, groups)
    if labels.shape[1] > 1:
        raise NeedsRows(TWO_WAY)
    (total,) = cluster_sums(design, params, rows, list(cluster_codes(labels)))
    clusters = pd.Index(np.asarray(labels[0].unique()))  # In order of appearance, as the codes are.
    return Scores(reading.moments, total, clusters, Nature.of_labels(clusters, where))


def _finish(
    design: Design, covariance: Covariance, scores: Scores
) -> tuple[Covariance, FloatArray]:
    _require_unchanged(design.moments, scores.moments)
    if scores.clusters is None:
        return covariance, covariance.correction(design) * scores.total
    covariance = replace(covariance, n_groups=check_clusters([len(scores.clusters)]))
    return covariance, covariance.cluster_meat(design, scores.total)


def _require_unchanged(expected: Moments, found: Moments) -> None:
    block = found.as_block(expected.means)
    difference = f"{found.nobs:,} rows are usable, not {expected.nobs:,}"
    if found.nobs == expected.nobs:
        try:
            list(audited(iter([(slice(None), block)]), expected.means, expected))
            return
        except RuntimeError:
            difference = "their values differ"
    raise RuntimeError(
        f"The data have changed since the statistics were made: {difference}. Give the same rows "
        "as then, or make the statistics again."
    )
