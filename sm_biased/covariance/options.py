"""From ``cov_type`` and ``cov_kwds`` to a covariance that knows its clusters and its time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..inputs.error_model import cluster_codes, read_groups
from ..inputs.sample import Sample
from ..inputs.selection import Selection
from ..inputs.time_steps import is_time, time_steps
from ..utility.arrays import IntArray
from ..utility.checks import check_count, check_flag, choose, suggest
from .base import Covariance
from .bias_reduced import BiasReduced
from .clustered import Clustered, TwoWayClustered, check_clusters
from .heteroskedastic import Heteroskedastic
from .serial import (
    KERNELS,
    STRIDE,
    DriscollKraay,
    NeweyWest,
    PanelNeweyWest,
    usual_lags,
)

_LAGS = ("maxlags", "kernel", "time", "use_correction")
KEYWORDS = {
    "nonrobust": (),
    **dict.fromkeys(("HC0", "HC1", "HC2", "HC3"), ()),
    "cluster": ("groups", "use_correction", "df_correction"),
    "CR2": ("groups",),
    "CR3": ("groups",),
    "HAC": _LAGS,
    "hac-panel": (*_LAGS, "groups", "df_correction"),
    "hac-groupsum": (*_LAGS, "groups", "df_correction"),
}


@dataclass(frozen=True, eq=False)
class CovarianceOptions:
    """The checked arguments of ``fit``. ``keywords`` may name columns, or hold their values."""

    kind: str
    keywords: Mapping[str, object]
    use_t: bool

    @classmethod
    def read(
        cls,
        cov_type: str | None,
        cov_kwds: Mapping[str, object] | None,
        use_t: bool | None,
        has_groups: bool,
    ) -> "CovarianceOptions":
        """A model with groups is clustered by default, and its HAC stays within them."""
        given = dict(cov_kwds or {})
        usual = "cluster" if has_groups or "groups" in given else "nonrobust"
        kind = usual if cov_type is None else choose("cov_type", cov_type, KEYWORDS)
        allowed = (*KEYWORDS[kind], "use_t")
        for key in given.keys() - set(allowed):
            hint = "Use 'hac-panel'." if (kind, key) == ("HAC", "groups") else suggest(key, allowed)
            raise TypeError(f"cov_type={kind!r} does not take cov_kwds[{key!r}]. {hint}")
        use_t = check_flag("use_t", given.get("use_t", True) if use_t is None else use_t)
        return cls("hac-panel" if kind == "HAC" and has_groups else kind, given, use_t)

    def unplaced(self, nobs: int) -> Covariance:
        """The covariance before it has seen any clusters or times."""
        kind, use_t = self.kind, self.use_t
        if kind == "nonrobust":
            return Covariance(use_t=use_t)
        if kind.startswith("HC"):
            return Heteroskedastic.named(kind, use_t)
        if kind.startswith("CR"):
            return BiasReduced(name=kind, use_t=use_t)
        df_correction = check_flag("df_correction", self.keywords.get("df_correction", True))
        covariance: Covariance
        if kind == "cluster":
            correction = self._correction("cluster", True)
            return Clustered(use_t=use_t, correction=correction, df_correction=df_correction)
        if kind == "HAC":
            covariance = NeweyWest(correction=self._correction("hac", False))
        elif kind == "hac-panel":
            correction = self._correction("hac", True)
            covariance = PanelNeweyWest(correction=correction, df_correction=df_correction)
        else:
            correction = self._correction("cluster", True)
            covariance = DriscollKraay(correction=correction, df_correction=df_correction)
        lags = self.keywords.get("maxlags")
        lags = -1 if lags is None else check_count("maxlags", lags, 0, nobs - 1)
        kernel = choose("kernel", self.keywords.get("kernel", "bartlett"), KERNELS)
        return replace(covariance, use_t=use_t, maxlags=lags, kernel=kernel)

    def _correction(self, usual: str, by_default: bool) -> str:
        given = self.keywords.get("use_correction", by_default)
        if isinstance(given, str) and self.kind.startswith("hac-"):
            return choose("use_correction", given, ("hac", "cluster"))
        return usual if check_flag("use_correction", given) else "none"

    def placed(self, sample: Sample) -> Covariance:
        """The covariance for rows in memory."""
        return self._placed(sample).with_effects(sample.rows)

    def _placed(self, sample: Sample) -> Covariance:
        count = len(sample.rows)
        covariance, groups = self.unplaced(count), sample.groups
        if (given := self.keywords.get("groups")) is not None:
            groups = cluster_codes(read_groups(sample.selection, given))
        is_by_row = isinstance(covariance, BiasReduced) and groups is None
        if sample.rows.counts is not None and (is_by_row or isinstance(covariance, NeweyWest)):
            raise ValueError(
                f"cov_type={self.kind!r} tells each row from the next, which freq_weights do not. "
                "Use 'HC1' to 'HC3', or give groups to cluster on."
            )
        if isinstance(covariance, Clustered):
            return _clustered(covariance, groups, count)
        if not isinstance(covariance, NeweyWest | DriscollKraay):
            return covariance
        time = read_time(sample.selection, self.keywords.get("time"))
        if isinstance(covariance, PanelNeweyWest):
            return _panel(covariance, groups, time)
        if isinstance(covariance, DriscollKraay) and time is None:
            raise ValueError(
                "cov_type='hac-groupsum' needs each row's period: cov_kwds={'time': ...}, a name "
                "or values."
            )
        time = np.arange(count) if time is None else time
        return with_periods(covariance, time)


def with_periods(covariance: NeweyWest | DriscollKraay, time: IntArray) -> Covariance:
    """The covariance for rows at these steps in time, with the usual lags unless it has its own."""
    periods = len(pd.unique(time))
    if isinstance(covariance, NeweyWest) and periods < len(time):
        raise ValueError(
            f"cov_type='HAC' is for one series, and these {len(time):,} rows have only {periods:,} "
            "distinct times. For a panel use 'hac-panel' with groups, or 'hac-groupsum'."
        )
    if periods < 2:
        raise ValueError(f"cov_type={covariance.name!r} needs at least 2 periods; got 1.")
    lags = usual_lags(periods) if covariance.maxlags < 0 else covariance.maxlags
    return replace(covariance, maxlags=lags).placed_at(time)


def read_time(selection: Selection, given: object = None) -> IntArray | None:
    """Each row's step in time: as given, or else from an index of dates or periods."""
    if given is not None:
        values = selection.align(given, "time")
        if values.ndim != 1:
            raise ValueError(f"time must be one column; got {values.shape[1]}.")
        return time_steps(pd.Index(values))
    index = selection.labels
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    timed = [place for place, level in enumerate(levels) if is_time(level)]
    return time_steps(index.get_level_values(timed[0])) if len(timed) == 1 else None


def _clustered(covariance: Clustered, groups: IntArray | None, count: int) -> Covariance:
    is_reduced = isinstance(covariance, BiasReduced)
    if groups is None:
        if not is_reduced:
            raise ValueError("cov_type='cluster' needs cov_kwds={'groups': ...}: a name or values.")
        groups = np.arange(count)[None]  # As in clubSandwich, each row is then a cluster.
    check_clusters(groups.max(axis=1).min() + 1)
    if len(groups) == 1:
        return covariance.placed_at(groups[0])
    if is_reduced:
        raise ValueError(
            f"cov_type={covariance.name!r} clusters in one way; got two columns of groups. Name "
            "one, or use cov_type='cluster'."
        )
    return TwoWayClustered(
        use_t=covariance.use_t,
        correction=covariance.correction,
        df_correction=covariance.df_correction,
    ).placed_at(groups.T)


def _panel(
    covariance: PanelNeweyWest, groups: IntArray | None, time: IntArray | None
) -> Covariance:
    if groups is None and time is not None:  # As in statsmodels, time restarts for each unit.
        groups = np.cumsum(np.diff(time, prepend=time[0]) < 0, dtype=np.intp)[None]
    if groups is None or len(groups) != 1:
        raise ValueError(
            "cov_type='hac-panel' needs one column of units, and takes their periods too: "
            "cov_kwds={'groups': ..., 'time': ...}."
        )
    if time is None:
        time = pd.Series(groups[0]).groupby(groups[0]).cumcount().to_numpy()
    lags = usual_lags(len(pd.unique(time))) if covariance.maxlags < 0 else covariance.maxlags
    positions = groups[0] * STRIDE + time
    if len(pd.unique(positions)) < len(positions):
        raise ValueError(
            "cov_type='hac-panel' needs at most one row for each unit and time, and some repeat. "
            "Check groups and time, or use cov_type='cluster'."
        )
    return replace(covariance, maxlags=lags).placed_at(positions)
