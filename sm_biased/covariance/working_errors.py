"""The working models of serial correlation, and how well each fits the residuals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ..utility.arrays import FloatArray, IntArray

_PLAIN = np.array([-0.4, -0.2, 0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.87, 0.92, 0.96, 0.985])
_JEFFREYS = np.gradient(_PLAIN) / np.sqrt(1 - _PLAIN**2)
# Without these, persistent errors that white noise disguises would look nearly independent.
_DISGUISED = [(rho, share) for share in (0.25, 0.5, 0.75, 0.9) for rho in (0.7, 0.87, 0.95, 0.985)]
MODELS = np.array([(rho, 1.0) for rho in _PLAIN] + _DISGUISED)
PRIOR = np.append(0.9 * _JEFFREYS / _JEFFREYS.sum(), [0.1 / len(_DISGUISED)] * len(_DISGUISED))
LEAST_WEIGHT = 0.002
STRIDE = 2**36  # The units of a panel lie this far apart: longer than any series with its lags.


@dataclass(frozen=True, eq=False)
class WorkingErrors:
    """Errors of unit variance at ascending ``positions``: a ``share`` of AR(1), plus white noise.

    By default they are independent.
    """

    positions: IntArray
    rho: float = 0.0
    share: float = 1.0

    def covariance(self, gaps: IntArray, longest: int) -> FloatArray:
        """At some distances in time. Those beyond the ``longest`` get zero."""
        table = np.r_[1.0, self.share * self.rho ** np.arange(1, longest + 1), 0.0]
        return table[np.minimum(gaps, longest + 1)]

    @cached_property
    def _bands(self) -> FloatArray:
        """The bidiagonal matrix that whitens the autoregression, in LAPACK's storage."""
        links = np.append(0.0, self.rho ** np.diff(self.positions).astype(float))
        deviations = np.sqrt(1 - links**2)
        return np.array([1 / deviations, np.roll(-links / deviations, -1)])

    def times(self, values: FloatArray) -> FloatArray:
        """The errors' covariance times some columns."""
        if not self.rho:
            return values
        smooth = _solve(self._bands, _solve(self._bands, values, "T"))
        return self.share * smooth + (1 - self.share) * values

    def draw(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Errors, (count, rows)."""
        white = rng.standard_normal((count, len(self.positions)))
        if not self.rho:
            return white
        return self._colour(white.T).T

    @cached_property
    def _mixer(self) -> FloatArray:
        """The Cholesky factor of the errors' covariance after `_bands` is applied, a band too."""
        diagonal, below = self._bands
        products = np.array([diagonal**2 + np.roll(below, 1) ** 2, diagonal * below])
        products *= 1 - self.share
        products[0] += self.share
        return lapack.dpbtrf(products, lower=1)[0]

    def _colour(self, white: FloatArray) -> FloatArray:
        return _solve(self._bands, white if self.share == 1 else _apply(self._mixer, white))

    def log_likelihood(self, columns: FloatArray) -> float:
        """The restricted log-likelihood of a regression of the last column on the others."""
        white, log_root = _apply(self._bands, columns), -np.log(self._bands[0]).sum()
        if self.share < 1:
            white, log_root = _solve(self._mixer, white), log_root + np.log(self._mixer[0]).sum()
        logs = np.log(np.diag(np.linalg.cholesky(white.T @ white)))
        return float(-log_root - logs[:-1].sum() - (len(columns) - len(logs) + 1) * logs[-1])


def _apply(bands: FloatArray, values: FloatArray) -> FloatArray:
    product = bands[0, :, None] * values
    product[1:] += bands[1, :-1, None] * values[:-1]
    return product


def _solve(bands: FloatArray, values: FloatArray, transposed: str = "N") -> FloatArray:
    return lapack.dtbtrs(bands, values, uplo="L", trans=transposed)[0]


@dataclass(frozen=True, eq=False)
class FittedErrors:
    """The ``rho`` and ``share`` of each model that some residuals allow, and its weight."""

    models: FloatArray
    weights: FloatArray

    @classmethod
    def of(
        cls, positions: IntArray, regressors: FloatArray, residuals: FloatArray
    ) -> "FittedErrors":
        values, vectors = np.linalg.eigh(regressors.T @ regressors)
        kept = values > 1e-10 * values[-1]  # A sample of rows may not determine every coefficient.
        basis = regressors @ (vectors[:, kept] / np.sqrt(values[kept]))
        left, logs = residuals - basis @ (basis.T @ residuals), np.log(PRIOR)
        if (size := np.linalg.norm(left)) > 1e-6 * np.linalg.norm(residuals):
            columns = np.asfortranarray(np.column_stack([basis, left / size]))
            logs = logs + [WorkingErrors(positions, *one).log_likelihood(columns) for one in MODELS]
        weights = np.exp(logs - logs.max())
        chosen = weights >= LEAST_WEIGHT * weights.sum()
        return cls(MODELS[chosen], weights[chosen] / weights[chosen].sum())

    def __str__(self) -> str:
        first = round(float(self.weights @ self.models.prod(axis=1)), 2) + 0.0  # Never "-0.00".
        return f"fitted serial correlation ({first:.2f} at lag 1)"
