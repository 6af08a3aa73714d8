"""The rows behind another library's fit, and how its covariance lets them depend on each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg

from ..fit.regression import RegressionFit
from ..inputs.array_data import read_arrays
from ..inputs.stats import SufficientStats
from ..utility.arrays import BoolArray, FloatArray, IntArray, divide, lengths
from ..utility.checks import NotApplicable

SERIAL = ("HAC", "hac-panel", "hac-groupsum")
# Each kind of robust covariance, and the ``cov_type`` that is the same but for a constant factor.
COV_TYPES = {"robust": "HC0", "clustered": "cluster"} | {
    kind: kind for kind in ("HC2", "HC3", "CR2", "CR3", *SERIAL)
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Dependence:
    """What a source's covariance allows of the errors.

    ``kind`` is "classical" or a key of `COV_TYPES`. ``clusters`` has codes for each way of
    clustering, or for a panel's units; ``groups`` has the user's labels for them, if known.
    ``time`` counts steps as the source did.
    """

    kind: str = "classical"
    clusters: Sequence[IntArray] = ()
    groups: ArrayLike | None = None
    time: IntArray | None = None
    maxlags: float = 0
    kernel: str = "bartlett"

    def cov_kwds(self, keep: BoolArray | slice = slice(None)) -> dict[str, object]:
        """The ``cov_kwds`` of `BiasedRegression.fit` that describe the rows in ``keep``."""
        keywords: dict[str, object] = {}
        if self.clusters:
            groups = np.transpose(self.clusters) if self.groups is None else np.asarray(self.groups)
            keywords["groups"] = groups[keep].squeeze()
        if self.kind in SERIAL:
            if self.kernel not in ("bartlett", "uniform") or self.maxlags % 1:
                raise NotApplicable("its kernel is not Bartlett's or uniform, over whole periods")
            assert self.time is not None
            keywords |= {"time": self.time[keep], "maxlags": int(self.maxlags)}
            keywords["kernel"] = self.kernel
        return keywords


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearRows(Dependence):
    """The rows behind a least-squares or 2SLS fit, or behind the last step of a likelihood's.

    ``regressors``, ``instruments`` and ``residuals`` are weighted, and free of the effects of the
    factors whose codes are in ``absorbed``. For least squares and 2SLS, ``response``, ``columns``
    and ``labels`` are as the user gave them, and identify the rows.
    """

    regressors: FloatArray
    residuals: FloatArray
    weights: FloatArray
    df_resid: float
    instruments: FloatArray | None = None
    absorbed: Sequence[IntArray] = ()
    response: FloatArray = field(default_factory=lambda: np.empty(0))
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    labels: pd.Index | None = None

    @property
    def instrumented(self) -> FloatArray:
        """The regressors; for 2SLS, as the first stage fits them."""
        regressors = np.asarray(self.regressors, dtype=float)
        if self.instruments is None:
            return regressors
        basis = orthonormal_columns(self.instruments)
        return basis @ (basis.T @ regressors)

    def regress(self, response: FloatArray, regressors: FloatArray) -> RegressionFit:
        """Our own OLS fit of some weighted columns, under these effects and this covariance.

        Coefficients are named by position. Absorbed effects take the place of a constant.
        """
        keep = self.weights > 0
        root = np.sqrt(self.weights[keep])
        exog = pd.DataFrame(regressors[keep] / root[:, None])
        if self.absorbed:
            exog = exog.loc[:, np.ptp(exog, axis=0) > 1e-9 * np.abs(exog).max()]
        reading = read_arrays(
            response[keep] / root,
            exog,
            weights=None if np.all(root == 1) else self.weights[keep],
            absorb=[codes[keep] for codes in self.absorbed] or None,
        )
        return RegressionFit.build(
            SufficientStats.from_reading(reading),
            reading.sample,
            cov_type=COV_TYPES.get(self.kind),
            cov_kwds=self.cov_kwds(keep),
            warn_singular=False,
        )


def orthonormal_columns(columns: FloatArray) -> FloatArray:
    """A basis of the columns' span, whatever their units."""
    return linalg.orth(divide(columns, lengths(columns), 0.0)) if columns.size else columns


def no_rows() -> NoReturn:
    """The ``rows`` of a model that has none."""
    raise NotApplicable("the rows of such a fit are not at hand")


def codes_by_way(groups: ArrayLike | None) -> list[IntArray]:
    """Number each column's labels in order of appearance; a column is a way of clustering."""
    if groups is None:
        return []
    columns = np.asarray(groups)
    return [pd.factorize(column)[0] for column in columns.reshape(len(columns), -1).T]


def count_clusters(clusters: Sequence[IntArray]) -> int | None:
    """The number of clusters, the smaller of two, or None."""
    return min((int(codes.max()) + 1 for codes in clusters), default=None)


def steps_within(units: IntArray, time: ArrayLike) -> IntArray:
    """Each row's rank in time within its unit: other libraries' lags ignore gaps."""
    return pd.Series(np.ravel(time)).groupby(units).rank(method="first").to_numpy(int)
