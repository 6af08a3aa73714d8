"""How a covariance estimator behaves on a design: its bias, its noise and its tests."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from ..utility.arrays import FloatArray, divide, symmetric_power
from ..utility.checks import NotApplicable
from .reference import Reference, fit_reference

# Where a covariance estimate is on average below this share of the true variance, the residuals say
# nothing about that variance. That is so for a cluster's own dummy.
BLIND = 0.01
SIZE_ERROR = 0.0025  # Simulation stops once it knows the size of a 5% test this well.


class Calibration:
    """How a covariance estimator behaves on one design, under independent unit normal errors.

    This base class is for an estimator so precise that its noise does not matter.

    Attributes
    ----------
    expectation : ndarray or None
        The estimator's mean, where the truth is the identity. None if it is unbiased.
    draws : ndarray, (draws, rank, rank), or None
        Simulated estimates.
    known : list of (ndarray, Reference)
        The references found so far, each with the basis of its hypothesis.
    """

    expectation: FloatArray | None = None
    draws: FloatArray | None = None

    def __init__(self, df_test: float):
        self.df_test = df_test
        self.known: list[tuple[FloatArray, Reference]] = []

    def reference(self, basis: FloatArray) -> Reference:
        """The null distribution of the Wald statistic over J, for these J directions."""
        for other, reference in reversed(self.known):
            if other is basis or _same_span(other, basis):
                return reference
        self.known = [*self.known[-63:], (basis, self._fit(basis))]
        return self.known[-1][1]

    def partial_reference(self, loadings: FloatArray) -> Reference:
        """`reference` for J differences of unit variance, of which only a part is estimated.

        ``loadings`` say how they depend on the scores. The rest of their variance is known.
        """
        known = np.diag(1 - np.sum(loadings**2, axis=0))
        return self._fitted(len(known), (batch + known for batch in self._batches(loadings)))

    def _fit(self, basis: FloatArray) -> Reference:
        return self._fitted(basis.shape[1], self._batches(basis))

    def _fitted(self, rank: int, batches: Iterable[FloatArray]) -> Reference:
        reference, found = Reference(rank, self.df_test), []
        for batch in batches:
            variances = np.linalg.eigvalsh(batch)
            # Where an estimate is not positive definite no test is made, so it does not count.
            found.append(variances[variances[:, 0] > 1e-12 * variances[:, -1]])
            if sum(map(len, found)) >= 4:
                reference, error = fit_reference(np.vstack(found))
                if error < SIZE_ERROR:
                    break
        if found and reference.kind == "F":
            raise NotApplicable(
                "This covariance is hardly ever positive definite for so many restrictions. Test "
                "fewer restrictions or choose another cov_type."
            )
        return reference

    def _batches(self, basis: FloatArray) -> Iterator[FloatArray]:
        """Simulated estimates along some directions, for as long as they are affordable."""
        if self.draws is not None:
            yield basis.T @ self.draws @ basis

    def contrast_df(self, contrasts: FloatArray) -> FloatArray | None:
        """Degrees of freedom for each row's combination of the scores, if they differ."""
        return None

    def effective_df(self, contrasts: FloatArray) -> FloatArray:
        """Satterthwaite's degrees of freedom of each row's variance, from the draws."""
        if self.draws is None:
            return np.full(len(contrasts), float(self.df_test))
        variances = np.array([np.sum(contrasts @ draw * contrasts, axis=1) for draw in self.draws])
        return divide(2 * variances.mean(axis=0) ** 2, variances.var(axis=0, ddof=1), np.inf)

    def stored(self, contrasts: FloatArray) -> "StoredCalibration":
        """The same without rows. The degrees of freedom of ``contrasts`` stay exact."""
        df = self.contrast_df(contrasts)
        known_df = None if df is None else (contrasts, df)
        return StoredCalibration(self.df_test, self.expectation, self.draws, self.known, known_df)

    @cached_property
    def blind(self) -> FloatArray | None:
        """Orthonormal directions about whose variance the estimator says nothing, if any."""
        if self.expectation is None:
            return None
        values, vectors = np.linalg.eigh(self.expectation)
        return vectors[:, values < BLIND] if values[0] < BLIND else None

    def corrector(self, basis: FloatArray) -> FloatArray:
        """The map to coordinates along ``basis`` in which the estimator is unbiased."""
        if self.expectation is None:
            return basis.T
        return symmetric_power(basis.T @ self.expectation @ basis, -0.5, BLIND) @ basis.T

    def trace_df(self, basis: FloatArray) -> float:
        """Satterthwaite's degrees of freedom of the corrected variances' sum along ``basis``."""
        if self.draws is None:
            return self.df_test * basis.shape[1]
        corrector = self.corrector(basis)
        traces = np.tensordot(self.draws, corrector.T @ corrector)
        return float(divide(2 * basis.shape[1] ** 2, traces.var(ddof=1), np.inf))

    def full_corrector(self, basis: FloatArray, rest: FloatArray) -> FloatArray:
        """`corrector`, followed by rows that correct the ``rest`` of the space."""
        first = self.corrector(basis)
        if self.expectation is not None:
            rest = rest - first.T @ (first @ self.expectation @ rest)
        return np.vstack([first, self.corrector(rest)])


def _same_span(one: FloatArray, other: FloatArray) -> bool:
    return one.shape == other.shape and np.sum((one.T @ other) ** 2) > one.shape[1] - 1e-9


class StoredCalibration(Calibration):
    """What is kept of a calibration when the rows are removed. It holds no row."""

    def __init__(
        self,
        df_test: float,
        expectation: FloatArray | None,
        draws: FloatArray | None,
        known: list[tuple[FloatArray, Reference]],
        known_df: tuple[FloatArray, FloatArray] | None,
    ):
        self.df_test, self.expectation, self.draws = df_test, expectation, draws
        self.known, self.known_df = known, known_df

    def contrast_df(self, contrasts: FloatArray) -> FloatArray | None:
        """Exact for the contrasts in ``known_df``, and estimated from the draws for others."""
        if self.known_df is None:
            return None
        known, df = self.known_df
        cosines = np.abs(contrasts @ known.T)
        exact = cosines.max(axis=1) > 1 - 1e-12
        found = df[cosines.argmax(axis=1)]
        found[~exact] = np.clip(self.effective_df(contrasts[~exact]), 1, self.df_test)
        return found
