"""How strong the instruments of a 2SLS fit are, and a test that holds however weak they are.

Anderson and Rubin (1949) ask whether the instruments predict the errors that a supposed value of
the coefficient implies. A robust variance is estimated here under that supposition too, which keeps
the level with many instruments, high leverage or few clusters, where a Wald test does not.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import linalg, special

from ..risk.worst import peak
from ..utility.arrays import FloatArray, IntArray, cross_products, totals
from .influence import undo_leverage
from .rows import LinearRows, count_clusters, orthonormal_columns

# Risks take 2SLS as unbiased and normal. In simulation they understate by at most about a tenth
# once the first-stage F reaches both of these.
STRONG_F, STRONG_F_EACH = 40, 20
WEAK_F = 10  # The test estimates other endogenous regressors' coefficients, and fails below this.


@dataclass(frozen=True, eq=False)
class Instruments:
    """What the instruments say of one coefficient.

    At the value ``estimate + shift * std_err`` the errors are the residuals less ``shift`` times
    the regressor, which is in units of ``std_err``.

    Attributes
    ----------
    first_stage_f : float
        Under the fit's kind of covariance, and given any other endogenous regressors (Sanderson
        and Windmeijer, 2016). NaN if there are too few clusters for it.
    effective_f : float
        Montiel Olea and Pflueger's (2013), which few clusters do not inflate as they do the other.
    moments : ndarray, (2, instruments)
        The products of the orthonormal instruments with the residuals, and with the regressor.
    covariance : ndarray, (2, instruments, 2, instruments)
    count : float
        The independent rows or clusters behind that covariance.
    others_f : float
        Cragg and Donald's (1993) F for the other endogenous regressors; infinite if there are none.
    """

    estimate: float
    std_err: float
    first_stage_f: float
    effective_f: float
    moments: FloatArray
    covariance: FloatArray
    count: float
    others_f: float

    @property
    def rank(self) -> int:
        """The number of instruments, less those that other endogenous regressors use up."""
        return self.moments.shape[1]

    @property
    def is_strong(self) -> bool:
        """Whether risks can take 2SLS as unbiased and normal."""
        is_alone = math.isinf(self.others_f)
        return is_alone and self.effective_f >= max(STRONG_F, STRONG_F_EACH * self.rank)

    @property
    def obstacle(self) -> str | None:
        """Why no value can be tested, if that is so."""
        if self.count <= self.rank:
            return "there are no more clusters than instruments"
        if self.others_f < WEAK_F:
            return "another endogenous regressor has weak instruments"
        return None

    def _statistic(self, shift: float) -> float:
        weights = np.array([1.0, -shift])
        moments, covariance = weights @ self.moments, self._covariance(weights, weights)
        return float(moments @ np.linalg.lstsq(covariance, moments)[0])

    def _covariance(self, left: FloatArray, right: FloatArray) -> FloatArray:
        return np.einsum("a,aibj,b->ij", left, self.covariance, right)

    @property
    def _shapes(self) -> tuple[float, float]:
        """The statistic over ``count`` has this beta distribution: an F-test, rewritten."""
        return self.rank / 2, (self.count - self.rank) / 2

    def confidence_set(self, alpha: float) -> list[tuple[float, float]]:
        """The values that the test accepts, as intervals. They may be unbounded, or none."""
        if self.obstacle:
            return [(-math.inf, math.inf)]
        critical = self.count * special.betainccinv(*self._shapes, alpha)
        # The statistic is critical where a matrix that is quadratic in the shift is singular.
        terms = critical * self.covariance - np.multiply.outer(self.moments, self.moments)
        terms /= np.abs(terms).max()
        zero, one = np.zeros((self.rank, self.rank)), np.eye(self.rank)
        roots = linalg.eigvals(
            np.block([[zero, one], [-terms[0, :, 0], terms[0, :, 1] + terms[1, :, 0]]]),
            np.block([[one, zero], [zero, terms[1, :, 1]]]),
        )
        roots = roots[np.isfinite(roots)]
        edges = [-math.inf, *np.unique(roots.real[np.abs(roots.imag) < 1e-6]), math.inf]
        found: list[list[float]] = []
        for low, high in pairwise(edges):
            if self._statistic(math.tan((math.atan(low) + math.atan(high)) / 2)) <= critical:
                start = found.pop()[0] if found and found[-1][1] == low else low
                found.append([start, high])
        limits = self.estimate + self.std_err * np.reshape(found, (-1, 2))
        return [(float(low), float(high)) for low, high in limits]

    def pvalue_beyond(self, null: float, upwards: bool) -> float:
        """The greatest p-value from ``null`` on: the level at which the set just reaches it."""
        if self.obstacle:
            return 1.0

        def fit(angle: float) -> float:
            return -self._statistic(math.tan(angle))

        start = math.atan((null - self.estimate) / self.std_err)
        angles = np.sort(np.linspace(start, math.pi / 2 if upwards else -math.pi / 2, 65))
        statistic = -peak(fit, angles, np.array([fit(angle) for angle in angles]))
        return float(special.betaincc(*self._shapes, np.clip(statistic / self.count, 0, 1)))


def read_instruments(rows: LinearRows, column: int, estimate: float, std_err: float) -> Instruments:
    """The first stage and the test's moments for the coefficient at ``column`` of a 2SLS fit."""
    assert rows.instruments is not None
    regressors, basis = np.asarray(rows.regressors, float), orthonormal_columns(rows.instruments)
    others = orthonormal_columns(np.delete(regressors, column, axis=1))
    # The other regressors use up some of the instruments' span; the rest is what is tested.
    rotation, upper = np.linalg.qr(basis.T @ others, mode="complete")
    used, spare = np.split(basis @ rotation, [others.shape[1]], axis=1)
    # Under each supposed value the other coefficients are those of 2SLS.
    parts = np.column_stack([rows.residuals, regressors[:, column] * std_err])
    parts -= others @ np.linalg.solve(upper[: others.shape[1]], used.T @ parts)
    moments, df = parts.T @ spare, rows.df_resid + 1
    first_stage_f, effective_f = _first_stage(rows, spare, parts[:, 1], df - spare.shape[1])
    return Instruments(
        estimate=estimate,
        std_err=std_err,
        first_stage_f=first_stage_f,
        effective_f=effective_f,
        moments=moments,
        covariance=_null_covariance(rows, used, spare, parts, df),
        count=count_clusters(rows.clusters) or df,
        others_f=_weakest_f(upper, spare.shape[1], df),
    )


def _weakest_f(fitted: FloatArray, spare: int, df: float) -> float:
    """Cragg and Donald's F. ``fitted`` has the orthonormal other regressors' first stage."""
    shares = np.linalg.svd(fitted, compute_uv=False) ** 2
    shares = shares[shares < 1 - 1e-9]  # An exogenous regressor is its own instrument.
    if not shares.size:
        return math.inf
    return float(shares[-1] / (1 - shares[-1]) * df / (spare + len(shares)))


def _null_covariance(
    rows: LinearRows, used: FloatArray, spare: FloatArray, parts: FloatArray, df: float
) -> FloatArray:
    """Two ways of clustering add their covariances, which errs on the safe side."""
    rank = spare.shape[1]
    if rows.kind == "classical":
        return np.einsum("ab,ij->aibj", parts.T @ parts / df, np.eye(rank))
    covariance = np.zeros((2 * rank, 2 * rank))
    for codes in _ways(rows):
        weights = undo_leverage(spare, used, codes, 0.5)
        covariance += _meat(np.hstack([weights * part[:, None] for part in parts.T]), codes)
    if not rows.clusters:  # Absorbed effects have leverage too.
        covariance *= (len(parts) - used.shape[1]) / df
    return covariance.reshape(2, rank, 2, rank)


def _first_stage(
    rows: LinearRows, spare: FloatArray, regressor: FloatArray, df: float
) -> tuple[float, float]:
    """The usual and the effective F, with Stata's small-sample factors."""
    (nobs, rank), slopes = spare.shape, regressor @ spare
    residuals, groups = regressor - spare @ slopes, count_clusters(rows.clusters)
    if groups and groups <= rank:
        return math.nan, math.nan
    if not residuals.any():
        return math.inf, math.inf
    if rows.kind == "classical":
        covariance = np.eye(rank) * (residuals @ residuals) / df
    else:
        terms = spare * residuals[:, None]
        covariance = np.sum([_meat(terms, codes) for codes in _ways(rows)], axis=0)
        # Effects nested in clusters cost no degrees of freedom, so count only the columns.
        columns = rows.regressors.shape[1] - 1 + rank
        covariance *= groups / (groups - 1) * (nobs - 1) / (nobs - columns) if groups else nobs / df
    wald = slopes @ np.linalg.lstsq(covariance, slopes)[0]
    return float(wald / rank), float(slopes @ slopes / np.trace(covariance))


def _ways(rows: LinearRows) -> list[IntArray | None]:
    """The codes of each way of clustering; None stands for single rows."""
    return [*rows.clusters] or [None]


def _meat(terms: FloatArray, codes: IntArray | None) -> FloatArray:
    """The sum of the outer products of the rows, or of their totals in each cluster."""
    if codes is not None:
        terms = np.column_stack([totals(codes, column) for column in terms.T])
    return cross_products(terms)
