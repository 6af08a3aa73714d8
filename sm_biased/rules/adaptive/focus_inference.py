"""Intervals and p-values for adaptive estimates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ...core.inference import Inference
from ...utility.arrays import BoolArray, FloatArray, IntArray, divide
from .adaptation import Adaptation, adaptation

ADAPTIVE_NOTE = (
    "Intervals for the focus cover at every bias of the restricted fit, as far as the covariance "
    "can be trusted, and its std err is the root of the worst MSE."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveInference(Inference):
    """The default inference, except for the coefficients at ``columns``.

    Each of those has a correlation ``rho``, and an unbiased standard error ``errors`` of its
    unrestricted estimate on ``error_df`` degrees of freedom.
    """

    columns: IntArray
    rho: FloatArray
    errors: FloatArray
    error_df: FloatArray
    method: str
    max_risk: float | None

    @cached_property
    def _rule(self) -> Adaptation:
        return adaptation(self.rho, self.method, self.max_risk)

    def _find(self, contrasts: FloatArray | None) -> tuple[IntArray, IntArray, FloatArray]:
        """The rows that are multiples of one focus coefficient; which; and the multiples."""
        if contrasts is None:
            return self.columns, np.arange(len(self.columns)), np.ones(len(self.columns))
        part = contrasts[:, self.columns]
        rows, which = np.nonzero((np.count_nonzero(contrasts, axis=1) == 1)[:, None] & (part != 0))
        return rows, which, part[rows, which]

    def standard_errors(
        self, contrasts: FloatArray | None = None, noise: FloatArray | float = 0.0
    ) -> FloatArray:
        found = super().standard_errors(contrasts, noise)
        if not np.any(noise):
            rows, which, multiples = self._find(contrasts)
            worst = self.errors * np.sqrt(self._rule.worst_risk)
            found[..., rows] = np.abs(multiples) * worst[..., which]
        return found

    def covariance(self) -> FloatArray:
        ratios = divide(self.standard_errors(), super().standard_errors(), 1.0)
        return super().covariance() * np.outer(ratios, ratios)

    def interval(
        self, alpha: float, contrasts: FloatArray | None = None, noise: FloatArray | float = 0.0
    ) -> tuple[FloatArray, FloatArray]:
        lower, upper = super().interval(alpha, contrasts, noise)
        if not np.any(noise):
            rows, which, multiples = self._find(contrasts)
            width = (self.errors * self._rule.critical_value(alpha, self.error_df))[..., which]
            centre, width = (
                multiples * self.params[..., self.columns[which]],
                abs(multiples) * width,
            )
            lower[..., rows], upper[..., rows] = centre - width, centre + width
        return lower, upper

    def pvalues(
        self, contrasts: FloatArray | None = None, null: FloatArray | float = 0.0
    ) -> FloatArray:
        statistics = super().statistics(contrasts, null)
        found = self.reference(contrasts).pvalue(statistics)
        for row, which, ratio in self._ratios(contrasts, null):
            found[..., row] = self._rule.pvalue(ratio, self.error_df)[..., which]
        return found

    def statistics(
        self, contrasts: FloatArray | None = None, null: FloatArray | float = 0.0
    ) -> FloatArray:
        """For the focus, the t with the same p-value, unless that underflows."""
        found, pvalues = super().statistics(contrasts, null), self.pvalues(contrasts, null)
        matching = special.stdtrit(self.reference(contrasts).df, pvalues / 2)
        for row, which, ratio in self._ratios(contrasts, null):
            own = np.copysign(matching[..., row], ratio[..., which])
            found[..., row] = np.where(pvalues[..., row] > 1e-100, own, ratio[..., which])
        return found

    def uses_ols_test(self) -> BoolArray:
        return super().uses_ols_test() & ~np.isin(np.arange(self.params.shape[-1]), self.columns)

    def _ratios(
        self, contrasts: FloatArray | None, null: FloatArray | float
    ) -> Iterator[tuple[int, int, FloatArray]]:
        for row, which, multiple in zip(*self._find(contrasts)):
            value = null if np.ndim(null) == 0 else np.asarray(null)[row]
            gaps = multiple * self.params[..., self.columns] - value
            yield row, which, divide(gaps, abs(multiple) * self.errors, np.nan)
