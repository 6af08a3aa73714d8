"""Standard errors, intervals and p-values that stay honest after shrinking."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq

from ..utility.arrays import BoolArray, FloatArray, divide, lengths, unit_rows
from ..utility.checks import check_level
from .calibration import variances_along
from .design import Design
from .noncentral import noncentral_pvalue
from .outcome import Outcome
from .reference import ContrastReference
from .robust import RobustCovariance

OLS_NOTE = "Standard errors and intervals are those of {base}."
CAUTIOUS_NOTE = (
    "The std err is the root of the {base} variance plus the squared distance from {base}, each "
    "interval also holds the {base} interval, and no p-value is below {base}'s."
)
# Keeps the ratio of bias to sampling error finite for an estimate that is all bias.
MAX_BIAS_RATIO = 1e5
SPLINE_NODES = 150


@dataclass(frozen=True, eq=False)
class Inference:
    """The uncertainty of linear combinations of an estimate. Leading axes are draws.

    The sampling covariance is ``loadings @ middle @ loadings.T``. The middle is ``scale`` times the
    identity, except for the first columns, which are the scores', if there is a ``robust`` one.
    Methods take ``contrasts``, a row for each combination, or None for the coefficients themselves.
    ``noise`` adds a variance, as a prediction interval does.

    Attributes
    ----------
    df, df_resid : float
        Degrees of freedom of the t reference, and of ``scale``.
    note : str
        What the figures mean, for the summary.
    ols : ndarray or None
        If given, the covariance is that of these OLS coefficients, and the estimate's distance
        from them counts as error: see `cautious_inference`.
    bias_root : ndarray, K by m, or None
        If given, the bias of ``c @ params`` is at most sigma times ``|c @ bias_root|``. Standard
        errors are then the root of the worst MSE, and intervals and p-values allow for the worst
        bias (Armstrong and Kolesar, 2018). It is an alternative to ``ols``.
    bounds : ndarray, K by 2, or None
        The least and greatest feasible value of each coefficient, to which its interval is cut.
    """

    params: FloatArray
    loadings: FloatArray
    scale: FloatArray
    df: float
    df_resid: float
    note: str
    robust: RobustCovariance | None = None
    ols: FloatArray | None = None
    bias_root: FloatArray | None = None
    bounds: FloatArray | None = None

    def covariance(self) -> FloatArray:
        """The matrix whose diagonal gives the standard errors."""
        inner = self.loadings * self.scale
        if self.robust is not None:
            count = len(self.robust.matrix)
            inner[:, :count] = self.loadings[:, :count] @ self.robust.matrix
        gap = np.zeros_like(self.params) if self.ols is None else self.params - self.ols
        worst = 0.0 if self.bias_root is None else self.scale * self.bias_root @ self.bias_root.T
        return inner @ self.loadings.T + np.outer(gap, gap) + worst

    def standard_errors(
        self, contrasts: FloatArray | None = None, noise: FloatArray | float = 0.0
    ) -> FloatArray:
        """Root mean squared error of each combination."""
        return self._estimates(contrasts, noise)[0][1]

    def interval(
        self, alpha: float, contrasts: FloatArray | None = None, noise: FloatArray | float = 0.0
    ) -> tuple[FloatArray, FloatArray]:
        """Lower and upper limits at level ``1 - alpha``."""
        alpha = check_level(alpha)
        if self.bias_root is not None:
            error, shift = self._worst_case(contrasts, noise)
            value = self._estimates(contrasts)[0][0]
            halves = [(value, error * _shifted_quantile(alpha, shift, self.df))]
        else:
            quantile = self.reference(contrasts).critical(alpha)
            # A new observation's noise is not estimated robustly, so it needs no adjustment.
            df = self.df_resid if self._is_calibrated else self.df
            added = np.sqrt(noise) * ContrastReference.textbook(df).critical(alpha)
            estimates = self._estimates(contrasts)
            halves = [(value, _with_error(quantile * error, added)) for value, error in estimates]
        lower = np.min([value - half for value, half in halves], axis=0)
        upper = np.max([value + half for value, half in halves], axis=0)
        if self.bounds is not None and contrasts is None:
            return np.clip(lower, *self.bounds.T), np.clip(upper, *self.bounds.T)
        return lower, upper

    def statistics(
        self, contrasts: FloatArray | None = None, null: FloatArray | float = 0.0
    ) -> FloatArray:
        """t statistics that agree with `interval`; NaN for what has no sampling error."""
        ratios = [
            divide(value - null, error, np.nan) for value, error in self._estimates(contrasts)
        ]
        # Report the t that has the same p-value, unless p underflows.
        if self.bias_root is not None:
            pvalues = self.pvalues(contrasts, null)
            matching = np.copysign(special.stdtrit(self.df, pvalues / 2), ratios[0])
            return np.where(pvalues > 1e-100, matching, ratios[0])
        return np.where(np.abs(ratios[0]) <= np.abs(ratios[-1]), ratios[0], ratios[-1])

    def uses_ols_test(self) -> BoolArray:
        """Whether each coefficient's statistic is that of ``ols`` rather than its own."""
        ratios = [np.abs(divide(value, error, np.nan)) for value, error in self._estimates(None)]
        return ratios[0] > ratios[-1]

    def pvalues(
        self, contrasts: FloatArray | None = None, null: FloatArray | float = 0.0
    ) -> FloatArray:
        """Two-sided p-values of `statistics`."""
        if self.bias_root is None:
            return self.reference(contrasts).pvalue(self.statistics(contrasts, null))
        error, shift = self._worst_case(contrasts)
        ratio = divide(self._estimates(contrasts)[0][0] - null, error, np.nan)
        return np.vectorize(_shifted_pvalue, otypes=[float])(ratio, shift, self.df)

    @property
    def _is_calibrated(self) -> bool:
        robust = self.robust
        is_textbook = robust is None or robust.textbook_contrasts or not robust.calibration.assumes
        return not (is_textbook or math.isinf(self.df))

    def stored_robust(self) -> RobustCovariance | None:
        """The robust covariance without rows, which remembers each coefficient's reference."""
        return self.robust and self.robust.stored(self.loadings[:, : len(self.robust.estimates)])

    def reference(self, contrasts: FloatArray | None = None) -> ContrastReference:
        """The null distribution of each combination over its standard error."""
        if (robust := self.robust) is None or self.loadings.ndim > 2:
            return ContrastReference.textbook(self.df)
        rank, loadings = robust.estimates.shape[-1], self._loadings(contrasts)

        def build() -> ContrastReference:
            return robust.contrast_reference(unit_rows(loadings[:, :rank]), self.df)

        reference = (
            robust.memo(f"contrasts {self.df}", loadings, build) if contrasts is None else build()
        )
        if not (self._is_calibrated and loadings[:, rank:].any()):
            return reference
        # The part of the variance that is not estimated robustly needs no adjustment.
        sampled = variances_along(robust.matrix, loadings[:, :rank])
        total = self._sampling_errors(contrasts) ** 2
        return reference.as_share(np.clip(divide(sampled, total, 0.0), 0, 1), self.df_resid)

    def _worst_case(
        self, contrasts: FloatArray | None, noise: FloatArray | float = 0.0
    ) -> tuple[FloatArray, FloatArray]:
        """The sampling error, and the largest bias in units of it."""
        bias = self._largest_bias(contrasts)
        error = self._sampling_errors(contrasts)
        if self.robust is not None:  # Stretch it, so that the textbook t has the right 5% point.
            usual = ContrastReference.textbook(self.df).critical(0.05)
            error = error * self.reference(contrasts).critical(0.05) / usual
        error = _with_error(error, np.sqrt(noise))
        error = np.maximum(error, bias / MAX_BIAS_RATIO)
        return error, divide(bias, error, 0.0)

    def _largest_bias(self, contrasts: FloatArray | None) -> FloatArray:
        if self.bias_root is None:
            return np.zeros(())
        root = self.bias_root if contrasts is None else contrasts @ self.bias_root
        return lengths(root, axis=-1) * np.sqrt(self.scale)[..., None]

    def _estimates(
        self, contrasts: FloatArray | None, noise: FloatArray | float = 0.0
    ) -> list[tuple[FloatArray, FloatArray]]:
        """The value and its standard error; then OLS's too, if intervals must also hold OLS's."""
        error = _with_error(self._sampling_errors(contrasts), np.sqrt(noise))
        value = self.params if contrasts is None else self.params @ contrasts.T
        if self.ols is None:
            return [(value, _with_error(error, self._largest_bias(contrasts)))]
        ols = self.ols if contrasts is None else self.ols @ contrasts.T
        return [(value, np.hypot(error, value - ols)), (ols, error)]

    def _loadings(self, contrasts: FloatArray | None) -> FloatArray:
        if contrasts is None:
            return self.loadings
        # A combination that the restrictions fix cancels, but for rounding.
        loadings = contrasts @ self.loadings
        rounding = 1e-14 * (lengths(self.loadings, axis=-1) @ np.abs(contrasts).T)
        loadings[lengths(loadings, axis=-1) <= rounding] = 0.0
        return loadings

    def _sampling_errors(self, contrasts: FloatArray | None) -> FloatArray:
        loadings, scale = self._loadings(contrasts), np.asarray(self.scale)[..., None]
        size = lengths(loadings, axis=-1)
        if self.robust is None:
            return size * np.sqrt(scale)
        matrix = self.robust.matrix
        unit, rest = np.split(unit_rows(loadings), [matrix.shape[-1]], axis=-1)
        variance = variances_along(matrix, unit) + scale * np.sum(rest**2, axis=-1)
        # Clustering can give a variance of zero, and a uniform kernel a negative one.
        known = variance > 1e-13 * scale
        if self.robust.no_std_err:
            known &= ~self.robust.no_std_err.dominates(unit)
        variance = np.where(known, variance, np.nan)
        return np.where(size == 0, 0.0, size * np.sqrt(variance))


def _with_error(error: FloatArray, other: FloatArray) -> FloatArray:
    """The root of the sum of squares, which is slow and is skipped if there is nothing to add."""
    return np.hypot(error, other) if np.ndim(other) or other else error


def _shifted_pvalue(ratio: float, shift: float, df: float) -> float:
    """Two-sided p-value of a t ratio whose numerator has the mean ``shift``."""
    if math.isnan(ratio + shift):
        return math.nan
    return noncentral_pvalue(ratio**2, 1, df, shift**2 / 2)


def _shifted_quantile(alpha: float, shifts: FloatArray, df: float) -> FloatArray:
    """The critical values of `_shifted_pvalue`; interpolated when there are many."""

    def solve(shift: float) -> float:
        high = shift + 4
        while _shifted_pvalue(high, shift, df) > alpha:
            high *= 2
        return brentq(lambda ratio: _shifted_pvalue(ratio, shift, df) - alpha, 0, high)

    shifts = np.nan_to_num(shifts)  # The standard error is NaN there too.
    distinct, position = np.unique(shifts, return_inverse=True)
    if len(distinct) <= SPLINE_NODES:
        return np.array([solve(shift) for shift in distinct])[position].reshape(shifts.shape)
    nodes = np.linspace(0, np.arcsinh(distinct[-1]), SPLINE_NODES)
    spline = CubicSpline(nodes, [solve(np.sinh(node)) / np.cosh(node) for node in nodes])
    return spline(np.arcsinh(shifts)) * np.hypot(1, shifts)


def ols_inference(design: Design, outcome: Outcome) -> Inference:
    """The usual inference for the OLS coefficients, classical or robust."""
    scale = outcome.scale if outcome.df_resid > 0 else np.full_like(outcome.rss, np.nan)
    return Inference(
        outcome.params,
        design.root,
        scale,
        outcome.df_interval,
        outcome.df_resid,
        OLS_NOTE.format(base=design.base.label),
        outcome.robust,
    )


def on_scores(outcome: Outcome, loadings: FloatArray, axes: FloatArray) -> FloatArray:
    """Loadings on orthonormal ``axes``, put on the scores if a robust covariance needs that."""
    return loadings if outcome.robust is None else loadings @ axes.T


def cautious_inference(design: Design, outcome: Outcome, params: FloatArray) -> Inference:
    """Inference that holds for any estimate, however the data chose it.

    The variance is the expected squared error under a flat prior. Intervals cover at least as
    often as OLS's, and ``params +- t * bse`` about 94% of the time or more at a nominal 95%.
    """
    ols = ols_inference(design, outcome)
    return replace(
        ols, params=params, ols=outcome.params, note=CAUTIOUS_NOTE.format(base=design.base.label)
    )
