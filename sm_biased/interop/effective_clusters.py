"""How many equal clusters another library's robust covariance is worth.

Hotelling's reference is exact for equal clusters. With unequal ones, or with rows of high leverage,
it can reject most true restrictions. So for a linear fit the test is simulated on its own design,
and the number of clusters is lowered until Hotelling's reference agrees.
"""

from bisect import bisect_left

import numpy as np

from ..core.reference import Reference
from ..core.rows import Rows
from ..covariance.base import Covariance
from ..covariance.clustered import Clustered
from ..covariance.options import COV_TYPES
from ..covariance.two_way import TwoWayClustered
from ..least_squares.reduction import reduce_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray
from ..utility.checks import NotApplicable
from ..utility.layout import Layout
from .record import FittedModel, LinearRows

# A critical value this much above the usual one makes a 5% test about a 7% one.
TOLERANCE = 1.12


def effective_clusters(source: FittedModel, restriction: FloatArray) -> int | None:
    """For the test of some rows of a restriction: the source's own number, or fewer."""
    if source.kind == "classical":
        return None
    try:
        rows, rank = source.rows(), len(restriction)
        if rows.time is not None and not rows.clusters:
            periods = len(np.unique(rows.time))
            return int(min(1.5 * periods / (rows.maxlags + 1) + 1, periods))
        if rows.kind == "classical" or not rank:
            return source.n_clusters
        critical = _simulated_reference(rows, restriction).critical(0.05)
    except NotApplicable:
        return source.n_clusters
    most = source.n_clusters or len(rows.residuals)

    def usual(clusters: int) -> float:
        return Reference.hotelling(rank, max(clusters - 1, rank)).critical(0.05)

    if critical < TOLERANCE * usual(most):
        return source.n_clusters
    counts = range(rank + 1, most + 1)
    return rank + max(bisect_left(counts, -0.97 * critical, key=lambda n: -usual(n)), 1)


def _simulated_reference(rows: LinearRows, restriction: FloatArray) -> Reference:
    regressors = rows.instrumented
    data, names = Rows(rows.residuals, regressors), tuple(map(str, range(regressors.shape[1])))
    design = RegressionDesign(reduce_rows(data), Layout("y", names, hasconst=False))
    covariance: Covariance = COV_TYPES[rows.kind if "HC" in rows.kind else "HC1"]
    if len(rows.clusters) == 1:
        covariance = Clustered().placed_at(rows.clusters[0])
    elif rows.clusters:
        covariance = TwoWayClustered().placed_at(np.transpose(rows.clusters))
    robust = covariance.applied(design, design.observed, data).robust
    assert robust is not None
    return robust.calibration.reference(np.linalg.qr((restriction @ design.root).T)[0])
