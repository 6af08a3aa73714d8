"""The correlation of two linear estimates from the same rows.

Each estimate's error is a weighted sum of the rows' errors. The weights times the residuals are its
influence function, and the sandwich of two influence functions is the estimates' covariance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..covariance.leverage import inflation
from ..covariance.sampling import by_size
from ..utility.arrays import FloatArray, IntArray, divide, lengths, squared_lengths
from ..utility.checks import NotApplicable
from .record import FittedModel
from .rows import LinearRows, count_clusters, orthonormal_columns

# The power of one less the leverage by which a covariance divides residuals, and its plain form.
LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1.0, "CR2": 0.5, "CR3": 1.0}
FAMILIES = {"HC2": "robust", "HC3": "robust", "CR2": "clustered", "CR3": "clustered"}


@dataclass(frozen=True, eq=False)
class Influence:
    """One coefficient's weight on each row, and the residuals that estimate the rows' errors."""

    rows: LinearRows
    loadings: FloatArray
    residuals: FloatArray

    def covariance(self, other: "Influence") -> float:
        """The covariance with another coefficient, without a small-sample factor."""
        if self.rows.kind == "classical":
            scale = self.residuals @ other.residuals / len(self.residuals)
            return float(scale * self.loadings @ other.loadings)
        own, others = self.loadings * self.residuals, other.loadings * other.residuals
        ways = [(1, codes) for codes in self.rows.clusters]
        if len(ways) == 2:  # Rows that share both clusters were counted twice.
            both = np.unique(np.transpose(self.rows.clusters), axis=0, return_inverse=True)[1]
            ways.append((-1, both.ravel()))
        sums = [sign * np.bincount(c, own) @ np.bincount(c, others) for sign, c in ways]
        return float(sum(sums) if ways else own @ others)


def estimate_correlation(models: Sequence[FittedModel], columns: Sequence[int]) -> float:
    """The correlation of a coefficient of one fit with a coefficient of another.

    The fits must be least squares or 2SLS of one response, on the same rows and with the same kind
    of covariance. Otherwise this raises `NotApplicable`, with a clause that gives the reason.
    """
    rows = [model.linear_rows() for model in models]
    _require_same_rows(*rows)
    _require_same_covariance(*rows)
    influences = [_influence(own, column) for own, column in zip(rows, columns)]
    errors = np.array([model.std_errs[column] for model, column in zip(models, columns)])
    factors = [_small_sample_factor(*pair) for pair in zip(influences, errors)]
    large, small = sorted(influences, key=lambda influence: influence.rows.df_resid)
    feedback = _feedback(large, small) if large.rows.kind == "classical" else 0.0
    if not large.rows.clusters:
        small = replace(small, residuals=_less_fitted_noise(small, large))
    corr = large.covariance(small) / np.sqrt(large.covariance(large) * small.covariance(small))
    corr += feedback
    if len(large.rows.clusters) == 2 and not abs(corr) <= 1 + 1e-9:
        raise NotApplicable("two-way clustering gives them an impossible joint covariance")
    corr = float(np.clip(corr, -1, 1))
    corrections = {
        own.kind if own.kind in LEVERAGE_POWERS else abs(factor - 1) < 1e-6
        for own, factor in zip(rows, factors)
    }
    if len(corrections) > 1:
        plain = [_influence(replace(own, kind=_family(own)), at) for own, at in zip(rows, columns)]
        _require_harmless_corrections(corr, errors, np.sqrt([one.covariance(one) for one in plain]))
    return corr


def _require_same_rows(one: LinearRows, other: LinearRows) -> None:
    if len(one.response) != len(other.response):
        alone = "are alone at a level of an absorbed factor, or "
        raise NotApplicable(
            f"they were fitted to {len(one.response)} and {len(other.response)} rows; leave out of "
            f"both the rows that {alone if one.absorbed or other.absorbed else ''}have a missing "
            "value in either"
        )
    shared = [name for name in one.columns if name in other.columns]
    first, second = (
        np.column_stack([own.response, own.columns[shared].to_numpy(float)]) for own in (one, other)
    )
    # The tolerance lets one library hold in single precision what the other holds in double.
    same = np.isclose(first, second, rtol=2e-7, atol=1e-9 * np.ptp(first, axis=0)).all(axis=0)
    if not same.all():
        name = ["the response", *shared][same.argmin()]
        raise NotApplicable(f"their rows differ in {name}, or are in another order")
    if one.labels is None or other.labels is None or one.labels.equals(other.labels):
        return
    # Rows that tie in those columns could have been shuffled, and then only their labels tell.
    if set(one.labels) == set(other.labels) and len(np.unique(first, axis=0)) < len(first):
        raise NotApplicable("the labels of their rows are in another order")


def _family(rows: LinearRows) -> str:
    return FAMILIES.get(rows.kind, rows.kind)


def _require_same_covariance(one: LinearRows, other: LinearRows) -> None:
    kinds = _family(one), _family(other)
    if kinds[0] != kinds[1]:
        raise NotApplicable(
            f"one covariance is {kinds[0]} and the other {kinds[1]}; fit both with the same kind"
        )
    if {codes.tobytes() for codes in one.clusters} != {codes.tobytes() for codes in other.clusters}:
        raise NotApplicable("they are clustered differently; fit both with the same clusters")
    shares = [own.weights / own.weights.mean() for own in (one, other)]
    if one.kind == "classical" and not np.allclose(*shares):
        raise NotApplicable(
            "classical covariances under different weights cannot both be right; use robust ones"
        )


def _influence(rows: LinearRows, column: int) -> Influence:
    regressors = rows.instrumented
    # By Frisch and Waugh, only the part of a regressor that the others do not explain counts.
    others = orthonormal_columns(np.delete(regressors, column, axis=1))
    part = regressors[:, column] - others @ (others.T @ regressors[:, column])
    loadings = part / (part @ part)
    if power := LEVERAGE_POWERS.get(rows.kind):
        basis = np.column_stack([others, part / lengths(part)])
        codes = rows.clusters[0] if rows.clusters else None
        loadings = undo_leverage(loadings[:, None], basis, codes, power)[:, 0]
    return Influence(rows, loadings, rows.residuals)


def undo_leverage(
    columns: FloatArray, basis: FloatArray, codes: IntArray | None, power: float
) -> FloatArray:
    """Weights on residuals that make up for what fitting the orthonormal ``basis`` took from them.

    Each row of ``columns``, or each cluster's block, is multiplied by (I - H)^-power, with H its
    leverage. What is fitted perfectly gets no weight.
    """
    if codes is None or not basis.size:
        return columns * inflation(squared_lengths(basis), power)[:, None]
    adjusted = columns.copy()
    for members in by_size(codes):
        axes, values, _ = np.linalg.svd(basis[members], full_matrices=False)
        change = (inflation(values**2, power) - 1)[..., None] * (axes.mT @ columns[members])
        adjusted[members] += axes @ change
    return adjusted


def _feedback(one: Influence, other: Influence) -> float:
    """What the classical correlation misses if one fit's regressor predicts the other's errors.

    That is so for 2SLS and OLS under endogeneity. It is the third term of the fourth moment of
    normal variables (Isserlis, 1918), and is zero for nested least squares.
    """
    pairs = (one.loadings, other.residuals), (other.loadings, one.residuals)
    return float(np.prod([a @ b / (lengths(a) * lengths(b)) for a, b in pairs]))


def _small_sample_factor(influence: Influence, std_err: float) -> float:
    """The reported variance over ours, which shows whether we have rebuilt what was reported."""
    rows = influence.rows
    count = count_clusters(rows.clusters) or len(rows.residuals)
    factor = float(divide(std_err**2, influence.covariance(influence), np.nan))
    low, high = 0.9, 1.1 * len(rows.residuals) / rows.df_resid * count / (count - 1)
    # Two ways have three terms, each with its own factor. Absorbed effects add to leverage.
    if len(rows.clusters) == 2 or rows.kind in ("CR2", "CR3"):
        low, high = 0.5, 2 * high
    if not low < factor < high:
        raise NotApplicable("a reported standard error is not the one that its residuals give")
    return factor


def _less_fitted_noise(small: Influence, large: Influence) -> FloatArray:
    """The smaller model's residuals, turned towards the larger's by the degrees of freedom.

    Extra regressors fit some noise, so the two sets of residuals differ even if the errors are the
    same. Left so, a test of fixed effects would take that for variance of the gap between the
    estimates. For nested classical fits this gives the textbook covariance, s^2 (X'X)^-1 with the
    larger model's s and the smaller's X.
    """
    unit, own = (one.residuals / lengths(one.residuals) for one in (large, small))
    cosine = unit @ own
    rest = own - cosine * unit
    cosine = np.clip(cosine * np.sqrt(small.rows.df_resid / large.rows.df_resid), -1, 1)
    return cosine * unit + np.sqrt(1 - cosine**2) * divide(rest, lengths(rest), 0.0)


def _require_harmless_corrections(corr: float, reported: FloatArray, plain: FloatArray) -> None:
    """Between nearly equal estimates, unlike corrections would pass for a gain in precision."""
    rhos = []  # The correlation of the first estimate with the gap, with corrections and without.
    for first, second in (reported, plain):
        gap_error = np.hypot(first - second, np.sqrt(2 * first * second * (1 - corr)))
        rhos.append(divide(corr * second - first, gap_error * (gap_error > 1e-6 * first), 0.0))
    if abs(rhos[0] - rhos[1]) > 0.05:
        raise NotApplicable(
            "their small-sample corrections differ, which matters here; fit both with one library "
            "and covariance, or match them (statsmodels' HC1 is linearmodels' debiased=True)"
        )
