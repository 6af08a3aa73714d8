"""How cross-validation should split a fit's rows, given what ties them together."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..covariance.base import Covariance
from ..covariance.clustered import Clustered
from ..covariance.residual_check import serial_covariance
from ..fit.regression import RegressionFit
from ..inputs.error_model import ByRow, read_clusters, read_groups
from ..inputs.sample import Sample
from ..inputs.time_steps import read_time
from ..resampling.splits import IN_TIME
from ..utility.arrays import IntArray

# Long data are screened for serial correlation above WEAK in this many PAIRS of neighbouring rows,
# which are taken in RUNS from all over the data.
PAIRS, RUNS, WEAK = 20_000, 40, 0.03


@dataclass(frozen=True, eq=False)
class Plan:
    """A kind of split, the times or groups by which it deals the rows, and its default gap.

    ``dependence`` is what the standard errors allow for.
    """

    kind: str
    steps: IntArray | None
    dependence: Covariance
    gap: int = 0


def plans(
    fit: RegressionFit, sample: Sample, kind: str | None, groups: ByRow, time: ByRow, has_gap: bool
) -> Iterator[Plan]:
    """The split that was asked for, or else the usual ones, the most cautious first.

    A later one is for when the earlier hold out whole levels of a factor, and cannot predict them.
    """
    covariance = fit.covariance
    if groups is not None:
        if time is not None and kind in IN_TIME:
            raise ValueError(
                f"split={kind!r} follows either time or the sorted labels of groups; got both. "
                "Leave groups out, and cluster the fit if the standard errors should allow for it."
            )
        labels = read_groups(sample.selection, groups)
        if len(read_clusters(labels)[0]) > 1:
            raise ValueError("Folds keep the groups of one column whole; got two columns.")
        codes = pd.factorize(labels[0], sort=True)[0]
        yield Plan(kind or "grouped", codes, Clustered().placed_at(codes))
        return
    clusters = covariance.clusters
    if clusters is None and covariance.periods is None and sample.groups is not None:
        clusters = min(sample.groups, key=np.max)  # Of two ways the coarser matters more.
    if kind == "grouped" and clusters is None:
        raise ValueError("split='grouped' needs groups=: a column name or a label for each row.")
    steps = fit.time if time is None else read_time(sample.selection, time)
    by_cluster = covariance
    if clusters is not None and covariance.positions is None:
        by_cluster = Clustered().placed_at(clusters)

    if kind in ("grouped", "listed"):
        yield Plan(kind, clusters, by_cluster)
    elif kind == "shuffled":
        yield Plan(kind, None, covariance)
    elif kind or time is not None or has_gap:
        yield _in_time(fit, sample, kind, steps)
    elif clusters is not None:
        yield Plan("grouped", clusters, by_cluster)
        if steps is not None:
            yield Plan("blocks", steps, by_cluster)
        yield Plan("shuffled", None, by_cluster)
    else:
        blocks = _in_time(fit, sample, None, steps)
        if steps is not None or blocks.dependence is not covariance:
            yield blocks
        yield Plan("shuffled", None, blocks.dependence)


def _in_time(fit: RegressionFit, sample: Sample, kind: str | None, steps: IntArray | None) -> Plan:
    """A split in time. If none was named, it keeps a gap as long as the residuals' memory."""
    dependence, gap = fit.covariance, 0
    is_panel = steps is not None and len(pd.unique(steps)) < len(steps)
    is_series = not (is_panel or fit.stats.effects) and fit.outcome.rows is sample.rows
    serial = None
    if is_series and fit.outcome.rss and (steps is not None or _may_be_correlated(fit, sample)):
        serial = serial_covariance(fit.design, sample.rows, steps)
    if serial and kind is None:
        gap = min(serial.maxlags, fit.stats.nobs // 10)
    if dependence.positions is None and steps is not None and is_panel:
        dependence = Clustered().placed_at(steps)
    elif dependence.positions is None and serial:
        dependence = serial
    return Plan(kind or "blocks", steps, dependence, gap)


def _may_be_correlated(fit: RegressionFit, sample: Sample) -> bool:
    """Whether neighbouring residuals may be correlated. In long data a sample decides."""
    if (step := len(sample.rows) // PAIRS) < 4:
        return True
    rows, length = sample.rows, PAIRS // RUNS
    runs = (rows.take(slice(at, at + length + 1)) for at in step * length * np.arange(RUNS))
    residuals = np.array([run.whiten(run.endog - run.exog @ fit.outcome.params) for run in runs])
    first, second = residuals[:, :-1].ravel(), residuals[:, 1:].ravel()
    return not abs(first @ second) < WEAK * np.linalg.norm(first) * np.linalg.norm(second)
