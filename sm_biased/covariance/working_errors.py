"""The working models of serial correlation, and how well each fits the residuals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ..utility.arrays import FloatArray, IntArray

_RHOS = np.array([-0.4, -0.2, 0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.87, 0.92, 0.96, 0.985])
_JEFFREYS = np.gradient(_RHOS) / np.sqrt(1 - _RHOS**2)
# AR(1) plus white noise. Without these, such errors would look nearly independent.
_NOISY = [(rho, share) for share in (0.25, 0.5, 0.75, 0.9) for rho in (0.7, 0.87, 0.95, 0.985)]
MODELS = np.array([(rho, 1.0) for rho in _RHOS] + _NOISY)  # Each row is (rho, ar_share).
PRIOR = np.append(0.9 * _JEFFREYS / _JEFFREYS.sum(), [0.1 / len(_NOISY)] * len(_NOISY))
LEAST_WEIGHT = 0.002  # Models of less posterior weight are dropped, for speed.
STRIDE = 2**36  # The units of a panel lie this far apart: longer than any series with its lags.


@dataclass(frozen=True, eq=False)
class WorkingErrors:
    """Errors at ascending ``positions``, of covariance S = ar_share * rho^lag + (1 - ar_share) I.

    By default they are independent.
    """

    positions: IntArray
    rho: float = 0.0
    ar_share: float = 1.0

    @property
    def is_white(self) -> bool:
        return not self.rho

    def between(self, rows: IntArray, others: IntArray, longest: int) -> FloatArray:
        """A block of S, taken as zero for rows that are further apart than the ``longest`` lag."""
        lags = np.abs(self.positions[rows, None] - self.positions[others])
        return self.autocovariance(lags, longest)

    def autocovariance(self, lags: IntArray, longest: int) -> FloatArray:
        """S at some lags, taken as zero beyond the ``longest``."""
        table = np.r_[1.0, self.ar_share * self.rho ** np.arange(1, longest + 1), 0.0]
        return table[np.minimum(lags, longest + 1)]

    @cached_property
    def _whitener(self) -> FloatArray:
        """The bidiagonal B that whitens the autoregression, in LAPACK's storage of bands."""
        correlations = np.append(0.0, self.rho ** np.diff(self.positions).astype(float))
        deviations = np.sqrt(1 - correlations**2)
        return np.array([1 / deviations, np.roll(-correlations / deviations, -1)])

    def covariance_times(self, values: FloatArray) -> FloatArray:
        """S times some columns, in linear time."""
        if not self.rho:
            return values
        smooth = _solve(self._whitener, _solve(self._whitener, values, "T"))
        return self.ar_share * smooth + (1 - self.ar_share) * values

    def draw(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Errors, (count, rows)."""
        white = rng.standard_normal((count, len(self.positions)))
        if not self.rho:
            return white
        mixed = white.T if self.ar_share == 1 else _apply(self._whitened_root, white.T)
        return _solve(self._whitener, mixed).T

    @cached_property
    def _whitened_root(self) -> FloatArray:
        """The Cholesky factor of BSB', which is bidiagonal too."""
        diagonal, below = self._whitener
        bands = np.array([diagonal**2 + np.roll(below, 1) ** 2, diagonal * below])
        bands *= 1 - self.ar_share
        bands[0] += self.ar_share
        return lapack.dpbtrf(bands, lower=1)[0]

    def log_likelihood(self, columns: FloatArray) -> float:
        """The restricted log-likelihood of a regression of the last column on the others."""
        white, log_root = _apply(self._whitener, columns), -np.log(self._whitener[0]).sum()
        if self.ar_share < 1:
            white, log_root = (
                _solve(self._whitened_root, white),
                log_root + np.log(self._whitened_root[0]).sum(),
            )
        logs = np.log(np.diag(np.linalg.cholesky(white.T @ white)))
        return float(-log_root - logs[:-1].sum() - (len(columns) - len(logs) + 1) * logs[-1])


def _apply(bands: FloatArray, values: FloatArray) -> FloatArray:
    product = bands[0, :, None] * values
    product[1:] += bands[1, :-1, None] * values[:-1]
    return product


def _solve(bands: FloatArray, values: FloatArray, transposed: str = "N") -> FloatArray:
    if not values.size:  # Given no columns, the routine writes outside the array.
        return values
    return lapack.dtbtrs(bands, values, uplo="L", trans=transposed)[0]


@dataclass(frozen=True, eq=False)
class FittedErrors:
    """The rows of `MODELS` that some residuals allow, with their posterior weights."""

    models: FloatArray
    weights: FloatArray

    @classmethod
    def of(
        cls,
        positions: IntArray,
        regressors: FloatArray,
        residuals: FloatArray,
        clarity: FloatArray | float = 1.0,
    ) -> "FittedErrors":
        """Under each model the errors are a share ``clarity`` of the data; the rest is white."""
        values, vectors = np.linalg.eigh(regressors.T @ regressors)
        # A sample of rows may not determine every coefficient.
        kept = values > 1e-10 * values.max(initial=0)
        basis = regressors @ (vectors[:, kept] / np.sqrt(values[kept]))
        left, logs = residuals - basis @ (basis.T @ residuals), np.log(PRIOR)
        if (size := np.linalg.norm(left)) > 1e-6 * np.linalg.norm(residuals):
            columns = np.asfortranarray(np.column_stack([basis, left / size]))
            models = zip(MODELS[:, 0], MODELS[:, 1] * clarity)
            logs = logs + [WorkingErrors(positions, *one).log_likelihood(columns) for one in models]
        weights = np.exp(logs - logs.max())
        chosen = weights >= LEAST_WEIGHT * weights.sum()
        return cls(MODELS[chosen], weights[chosen] / weights[chosen].sum())

    def at(self, positions: IntArray) -> list[WorkingErrors]:
        """Errors at some positions, under each model."""
        return [WorkingErrors(positions, *model) for model in self.models]

    def __str__(self) -> str:
        first = round(float(self.weights @ self.models.prod(axis=1)), 2) + 0.0  # Never "-0.00".
        return f"fitted serial correlation ({first:.2f} at lag 1)"
