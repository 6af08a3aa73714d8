"""Standard errors, intervals and p-values that stay honest after shrinking."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from .arrays import FloatArray, divide, lengths
from .checks import check_level
from .design import Design
from .outcome import Outcome

OLS_NOTE = "Standard errors and intervals are those of OLS."
CAUTIOUS_NOTE = (
    "The std err is the root of the OLS variance plus the squared distance from OLS, each "
    "interval also holds the OLS interval, and no p-value is below OLS's."
)


@dataclass(frozen=True, eq=False)
class Inference:
    """The uncertainty of linear combinations of an estimate. Leading axes are draws.

    The sampling covariance is ``loadings @ middle @ loadings.T``, where the middle is ``meat`` if
    there is one and ``scale`` times the identity otherwise. Methods take ``contrasts``, a row for
    each combination, or None for the coefficients themselves. ``noise`` adds a variance, as a
    prediction interval does.

    Attributes
    ----------
    df, df_resid : float
        Degrees of freedom of the t reference, and of ``scale``.
    note : str
        What the figures mean, for the summary.
    ols : ndarray or None
        If given, the covariance is that of these OLS coefficients, and the estimate's distance
        from them counts as error: see `cautious_inference`.
    """

    params: FloatArray
    loadings: FloatArray
    scale: FloatArray
    df: float
    df_resid: float
    note: str
    meat: FloatArray | None = None
    ols: FloatArray | None = None

    def covariance(self) -> FloatArray:
        """The matrix whose diagonal gives the standard errors."""
        inner = self.loadings * self.scale if self.meat is None else self.loadings @ self.meat
        gap = np.zeros_like(self.params) if self.ols is None else self.params - self.ols
        return inner @ self.loadings.T + np.outer(gap, gap)

    def standard_errors(
        self, contrasts: FloatArray | None = None, noise: FloatArray | float = 0.0
    ) -> FloatArray:
        """Root mean squared error of each combination."""
        return self._estimates(contrasts, noise)[0][1]

    def interval(
        self, alpha: float, contrasts: FloatArray | None = None, noise: FloatArray | float = 0.0
    ) -> tuple[FloatArray, FloatArray]:
        """Lower and upper limits at level ``1 - alpha``."""
        quantile = -special.stdtrit(self.df, check_level(alpha) / 2)
        estimates = self._estimates(contrasts, noise)
        return (
            np.min([value - quantile * error for value, error in estimates], axis=0),
            np.max([value + quantile * error for value, error in estimates], axis=0),
        )

    def statistics(
        self, contrasts: FloatArray | None = None, null: FloatArray | float = 0.0
    ) -> FloatArray:
        """t statistics that agree with `interval`; NaN for what has no sampling error."""
        ratios = [
            divide(value - null, error, np.nan) for value, error in self._estimates(contrasts)
        ]
        return np.where(np.abs(ratios[0]) <= np.abs(ratios[-1]), ratios[0], ratios[-1])

    def pvalues(
        self, contrasts: FloatArray | None = None, null: FloatArray | float = 0.0
    ) -> FloatArray:
        """Two-sided p-values of `statistics`."""
        return 2 * special.stdtr(self.df, -np.abs(self.statistics(contrasts, null)))

    def _estimates(
        self, contrasts: FloatArray | None, noise: FloatArray | float = 0.0
    ) -> list[tuple[FloatArray, FloatArray]]:
        """Value and standard error under the estimate, and then under OLS if that is a floor."""
        error = np.hypot(self._sampling_errors(contrasts), np.sqrt(noise))
        value = self.params if contrasts is None else self.params @ contrasts.T
        if self.ols is None:
            return [(value, error)]
        ols = self.ols if contrasts is None else self.ols @ contrasts.T
        return [(value, np.hypot(error, value - ols)), (ols, error)]

    def _sampling_errors(self, contrasts: FloatArray | None) -> FloatArray:
        loadings, scale = self.loadings, np.asarray(self.scale)[..., None]
        if contrasts is not None:
            # A combination that the restrictions fix cancels, but for rounding.
            loadings = contrasts @ self.loadings
            rounding = 1e-14 * (np.abs(contrasts) @ lengths(self.loadings, axis=1))
            loadings[lengths(loadings, axis=1) <= rounding] = 0.0
        size = lengths(loadings, axis=1)
        if self.meat is None:
            return size * np.sqrt(scale)
        unit = divide(loadings, size[:, None], 0.0)
        variance = np.einsum("...ij,ij->...i", unit @ self.meat, unit)
        variance = np.where(np.abs(variance) <= 1e-13 * scale, 0.0, variance)
        # Two-way clustering can give a negative variance, which has no standard error.
        return size * np.sqrt(np.where(variance >= 0, variance, np.nan))


def ols_inference(design: Design, outcome: Outcome) -> Inference:
    """The usual inference for the OLS coefficients, classical or robust."""
    scale = outcome.scale if outcome.df_resid > 0 else np.full_like(outcome.rss, np.nan)
    return Inference(
        outcome.params,
        design.root,
        scale,
        outcome.df_test,
        outcome.df_resid,
        OLS_NOTE,
        outcome.meat,
    )


def cautious_inference(design: Design, outcome: Outcome, params: FloatArray) -> Inference:
    """Inference that holds for any estimate, however the data chose it.

    The variance is the expected squared error under a flat prior. Intervals cover at least as
    often as OLS's, and ``params +- t * bse`` about 94% of the time or more at a nominal 95%.
    """
    ols = ols_inference(design, outcome)
    return replace(ols, params=params, ols=outcome.params, note=CAUTIOUS_NOTE)
