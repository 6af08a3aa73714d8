"""The correlation of two linear estimates from the same rows.

Each estimate's error is a weighted sum of the rows' errors. The weights times the residuals are its
influence function, and the sandwich of two influence functions is the estimates' covariance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..covariance.heteroskedastic import LEVERAGE_POWERS
from ..utility.arrays import FloatArray, divide, lengths
from ..utility.checks import NotApplicable
from .record import FittedModel, LinearRows, count_clusters, orthonormal_columns


@dataclass(frozen=True, eq=False)
class Influence:
    """One coefficient's weight on each row, and the residuals that estimate the rows' errors."""

    rows: LinearRows
    loadings: FloatArray
    residuals: FloatArray

    def covariance(self, other: "Influence") -> float:
        """With another coefficient, and without a small-sample factor."""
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

    Parameters
    ----------
    models : two FittedModel
        Least-squares or 2SLS fits of one response, on the same rows and with the same kind of
        covariance: classical, heteroskedasticity-robust or clustered.
    columns : two int
        The position of the coefficient in each.

    Raises
    ------
    NotApplicable
        If the correlation cannot be known. The message is a clause that gives the reason.
    """
    rows = [model.linear_rows() for model in models]
    _require_same_rows(*rows)
    _require_same_covariance(*rows)
    influences = [_influence(own, column) for own, column in zip(rows, columns)]
    errors = np.array([model.std_errs[column] for model, column in zip(models, columns)])
    factors = [_small_sample_factor(*pair) for pair in zip(influences, errors)]
    large, small = sorted(influences, key=lambda influence: influence.rows.df_resid)
    if not large.rows.clusters:
        small = replace(small, residuals=_less_fitted_noise(small, large))
    corr = large.covariance(small) / np.sqrt(large.covariance(large) * small.covariance(small))
    if not abs(corr) <= 1 + 1e-9:
        raise NotApplicable("two-way clustering gives them an impossible joint covariance")
    corr = float(np.clip(corr, -1, 1))
    if len({(own.kind, abs(factor - 1) < 1e-6) for own, factor in zip(rows, factors)}) > 1:
        plain = [_influence(replace(own, kind=_family(own)), at) for own, at in zip(rows, columns)]
        _require_harmless_corrections(corr, errors, np.sqrt([one.covariance(one) for one in plain]))
    return corr


def _require_same_rows(one: LinearRows, other: LinearRows) -> None:
    if len(one.response) != len(other.response):
        raise NotApplicable(
            f"they were fitted to {len(one.response)} and {len(other.response)} rows; "
            "fit both to the rows that are complete for both"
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
    return "robust" if rows.kind in LEVERAGE_POWERS else rows.kind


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
    if rows.kind in LEVERAGE_POWERS:
        slack = 1 - np.sum(others**2, axis=1) - part * loadings
        loadings = divide(loadings, np.maximum(slack, 0) ** LEVERAGE_POWERS[rows.kind], 0.0)
    return Influence(rows, loadings, rows.residuals)


def _small_sample_factor(influence: Influence, std_err: float) -> float:
    """The reported variance over ours, which shows whether we have rebuilt what was reported."""
    rows = influence.rows
    count = count_clusters(rows.clusters) or len(rows.residuals)
    factor = float(divide(std_err**2, influence.covariance(influence), np.nan))
    low, high = 0.9, 1.1 * len(rows.residuals) / rows.df_resid * count / (count - 1)
    if len(rows.clusters) == 2:  # Three terms, one subtracted, each have a factor of their own.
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
