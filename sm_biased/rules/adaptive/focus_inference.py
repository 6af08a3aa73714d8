"""Intervals and p-values for adaptive estimates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ...core.inference import Inference
from ...core.reference import ContrastReference
from ...utility.arrays import BoolArray, FloatArray, IntArray, divide
from .adaptation import Adaptation, adaptation

ADAPTIVE_NOTE = (
    "Intervals for the focus cover at every bias of the restricted fit, as far as the covariance "
    "can be trusted, and its std err is the root of the worst MSE."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveInference(Inference):
    """The default inference, except for the coefficients at ``columns``.

    Each of those has a correlation ``rho``, and a standard error ``errors`` of its unrestricted
    estimate. Files of format 2 gave that a t reference on ``error_df`` degrees of freedom.
    """

    columns: IntArray
    rho: FloatArray
    errors: FloatArray
    error_df: FloatArray | None
    method: str
    max_risk: float | None

    @cached_property
    def _rule(self) -> Adaptation:
        return adaptation(self.rho, self.method, self.max_risk)

    @cached_property
    def _focus_reference(self) -> ContrastReference:
        """The fit's own for each focus coefficient, in units of ``errors``."""
        if self.error_df is not None:
            return ContrastReference.textbook(self.error_df)
        ratios = self.errors / self._sampling_errors(None)[..., self.columns]
        return self.reference().take(self.columns).rescaled(ratios**2)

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
            worst = np.abs(multiples) * worst[..., which]
            found[..., rows] = np.where(np.isnan(found[..., rows]), np.nan, worst)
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
            critical = self._rule.critical_value(alpha, self._focus_reference)
            width = np.abs(multiples) * (self.errors * critical)[..., which]
            centre = multiples * self.params[..., self.columns[which]]
            lower[..., rows], upper[..., rows] = centre - width, centre + width
        return lower, upper

    def pvalues(
        self, contrasts: FloatArray | None = None, null: FloatArray | float = 0.0
    ) -> FloatArray:
        found = self.reference(contrasts).pvalue(super().statistics(contrasts, null))
        rows, which, ratios = self._ratios(contrasts, null)
        rule = adaptation(self.rho[..., which], self.method, self.max_risk)
        found[..., rows] = rule.pvalue(ratios, self._focus_reference.take(which))
        return found

    def statistics(
        self, contrasts: FloatArray | None = None, null: FloatArray | float = 0.0
    ) -> FloatArray:
        """The t statistics. Those of the focus match its p-values, unless these underflow."""
        found, pvalues = super().statistics(contrasts, null), self.pvalues(contrasts, null)
        rows, _, ratios = self._ratios(contrasts, null)
        matching = special.stdtrit(self.reference(contrasts).df, pvalues / 2)[..., rows]
        matching = np.copysign(matching, ratios)
        found[..., rows] = np.where(pvalues[..., rows] > 1e-100, matching, ratios)
        return found

    def uses_ols_test(self) -> BoolArray:
        return super().uses_ols_test() & ~np.isin(np.arange(self.params.shape[-1]), self.columns)

    def _ratios(
        self, contrasts: FloatArray | None, null: FloatArray | float
    ) -> tuple[IntArray, IntArray, FloatArray]:
        """The rows and coefficients of `_find`, and (estimate - null) / ``errors`` for each."""
        rows, which, multiples = self._find(contrasts)
        values = null if np.ndim(null) == 0 else np.asarray(null)[rows]
        gaps = multiples * self.params[..., self.columns[which]] - values
        return rows, which, divide(gaps, np.abs(multiples) * self.errors[..., which], np.nan)
