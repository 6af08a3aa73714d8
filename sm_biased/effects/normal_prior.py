"""A normal prior fitted by restricted likelihood, whose centre and spread may move with size.

The estimates y have mean Xβ and covariance T + V. V is their errors', and T is diagonal, with
log t = c + dx for a standardised log size x. This is a penalised, parametric form of Chen's
CLOSE-Gauss, and serves independent and correlated estimates alike.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..utility.arrays import FloatArray, IntArray, lengths
from .critical_values import robust_critical
from .errors import Errors, IndependentErrors
from .evidence import Evidence, Shrunk
from .moment_prior import regress
from .posterior import MAX_JOINT, NormalPosterior

# Prior standard deviations: of the centre's terms in size, over the effects' own; and of d.
TREND_SPREADS = {"size_trend": 0.5, "size_trend_squared": 0.15}
SLOPE_SPREAD = 0.5
# The search stops when a step would add less than this per unit to twice the log-likelihood.
TOLERANCE, MAX_STEPS, LONGEST_STEP = 3e-8, 200, 2.0
LINKED_TOLERANCE = 2e-6  # There each step is costly, and the likelihood is simulated.
# The search starts from where it ends for about this many units, taken to be independent.
PILOT_UNITS = 50_000
# The 95% points of chi-squared with one and two degrees of freedom.
CLEAR_SPREAD, CLEAR_CENTRE = 3.84, 5.99


@dataclass(frozen=True, eq=False)
class _Model:
    """The estimates less their mean, with the regressors of their centre and of log t.

    ``penalties`` are the prior precisions of β. ``baseline`` is t where c and d are zero.
    """

    estimates: FloatArray
    errors: Errors
    regressors: FloatArray
    penalties: FloatArray
    spread_regressors: FloatArray
    baseline: FloatArray

    def pilot(self, kept: IntArray) -> "_Model":
        """A cheap stand-in: some of the units, taken to be independent."""
        return _Model(
            self.estimates[kept],
            IndependentErrors(self.errors.variances[kept]),
            self.regressors[kept],
            self.penalties,
            self.spread_regressors[kept],
            self.baseline[kept],
        )


class NormalFit:
    """Generalised least squares for β, at given values of c and d.

    P stands for (T + V)⁻¹ less its projection on X. The ``pulls`` are Py, and the shrunken values
    are Xβ + TPy.
    """

    def __init__(self, model: _Model, log_terms: FloatArray, floor: float):
        self.model, self.log_terms, self.floor = model, log_terms, floor
        self.variances = model.baseline * np.exp(model.spread_regressors @ log_terms)
        self.marginal = model.errors.plus(self.variances)
        self.weighted = self.marginal.solve(model.regressors)
        precision = model.regressors.T @ self.weighted + np.diag(model.penalties)
        self.covariance: FloatArray = np.linalg.pinv(precision, hermitian=True).astype(float)
        self.coefficients = self.covariance @ (model.estimates @ self.weighted)
        self.centres = model.regressors @ self.coefficients
        self.pulls = self.marginal.solve((model.estimates - self.centres)[:, None])[:, 0]

    def project(self, columns: FloatArray) -> FloatArray:
        """P times some columns."""
        fitted = self.covariance @ (self.weighted.T @ columns)
        return self.marginal.solve(columns) - _times(self.weighted, fitted)

    @cached_property
    def kept(self) -> FloatArray:
        """The diagonal of TP: the share of its own residual that each unit keeps."""
        from_centre = _diagonal(self.weighted, self.covariance, self.weighted)
        return self.variances * (self.marginal.inverse_diagonal() - from_centre)

    @cached_property
    def changes(self) -> tuple[FloatArray, FloatArray]:
        """The derivatives of T in c and d, times the pulls; and P times those."""
        direct = (self.variances * self.pulls)[:, None] * self.model.spread_regressors
        return direct, self.project(direct)

    @cached_property
    def derivatives(self) -> tuple[FloatArray, FloatArray]:
        """The gradient and average information of -2 log-likelihood - floor * c + (d / spread)².

        A ``floor`` of one keeps the variance positive.
        """
        count, (direct, projected) = len(self.log_terms), self.changes
        gradient = (self.kept - self.variances * self.pulls**2) @ self.model.spread_regressors
        curvatures = np.array([max(self.floor, 1e-6), 2 / SLOPE_SPREAD**2])[:count]
        gradient += np.append(-self.floor, curvatures[1:] * self.log_terms[1:])
        return gradient, direct.T @ projected + np.diag(curvatures)

    @cached_property
    def log_covariance(self) -> FloatArray:
        """Of c and d."""
        return 2 * np.linalg.inv(self.derivatives[1])

    def error_parts(self) -> tuple[FloatArray, FloatArray]:
        """Each shrunken value's variance and mean squared bias, with the error in β, c and d."""
        variance, squared_bias = self.marginal.shrinkage_errors(self.pulls)
        prior, covariance, (direct, projected) = self.variances, self.covariance, self.changes
        reach = self.reach
        spread = covariance @ (self.weighted.T @ reach) @ covariance
        shared = 2 * prior[:, None] * self.marginal.solve(reach)
        from_noise = _diagonal(reach, spread, reach) + _diagonal(shared, covariance, reach)
        from_effects = _diagonal(reach, covariance, reach) - from_noise
        # The delta method for c and d.
        slopes = direct - prior[:, None] * projected
        from_prior = _diagonal(slopes, self.log_covariance, slopes)
        return variance + from_noise + from_prior, np.maximum(squared_bias + from_effects, 0.0)

    @cached_property
    def reach(self) -> FloatArray:
        """How the shrunken values move with β."""
        return self.model.regressors - self.variances[:, None] * self.weighted

    def correlations(self) -> FloatArray:
        """Of the true effects, given the estimates."""
        prior = np.diag(self.variances)
        matrix = prior - self.variances[:, None] * self.marginal.solve(prior)
        matrix += self.reach @ self.covariance @ self.reach.T
        deviations = np.sqrt(np.maximum(np.diag(matrix), 1e-14 * self.variances))
        return matrix / np.outer(deviations, deviations)

    def kurtosis(self) -> float:
        """From the standardised residuals, weighted by how much of each is effect."""
        kept = np.maximum(self.kept, 0.0)
        squares = self.variances * self.pulls**2  # Of the standardised residuals, times kept.
        return 3 + np.sum(squares**2 - 6 * squares * kept + 3 * kept**2) / np.sum((kept**2) ** 2)


def fit_normal(evidence: Evidence) -> NormalFit:
    """Fit a constant prior for the scale of the penalties, and then the penalised one."""
    errors, estimates = evidence.errors, evidence.centred(evidence.estimates)
    basis = np.asfortranarray(evidence.basis.columns[:, int(errors.only_contrasts) :])
    ones = np.ones((len(estimates), 1))
    some = np.flatnonzero(evidence.weights)
    some = some[:: len(some) // PILOT_UNITS + 1]
    guess = np.median(estimates[some] ** 2 + errors.variances[some] / 10)
    baseline = guess * ones[:, 0]
    if evidence.is_independent:
        baseline *= evidence.share_left_by_centring
    model = _Model(estimates, errors, basis, np.zeros(basis.shape[1]), ones, baseline)
    plain = _maximise(model.pilot(some), np.zeros(1), floor=0.0)
    # The variance of the effects plus its standard error, which is never zero.
    unit = guess * np.exp(plain.log_terms[0]) + 2**0.5 / lengths(plain.marginal.inverse_diagonal())
    start = np.log([unit / guess])
    if (sizes := _standard_sizes(evidence.nobs)) is not None:
        trend = [evidence.centred(sizes), evidence.centred(sizes**2)]
        penalties = 1 / (unit * np.square(list(TREND_SPREADS.values())))
        model = replace(
            model,
            regressors=np.array([*basis.T, *trend]).T,
            penalties=np.append(model.penalties, penalties),
            spread_regressors=np.array([ones[:, 0], sizes]).T,
        )
        start = np.append(start, 0.0)
    return _maximise(model, _maximise(model.pilot(some), start, floor=1.0).log_terms, floor=1.0)


def robust_intervals(evidence: Evidence, fit: NormalFit, alpha: float) -> Shrunk:
    """The shrunken values, with intervals that do not take the effects to be normal."""
    values = fit.centres + fit.variances * fit.pulls
    if evidence.errors.only_contrasts:
        values = evidence.centred(values)
    values += evidence.estimates - fit.model.estimates
    (variance, squared_bias), kurtosis = fit.error_parts(), max(fit.kurtosis(), 3.0)
    variance = np.maximum(variance, 1e-60 * fit.variances)
    # The bias is in proportion to t, whose mean exceeds its estimate where that is in doubt.
    sizes = fit.model.spread_regressors
    doubt = np.exp(_diagonal(sizes, fit.log_covariance, sizes) / 2)
    half_lengths = robust_critical(doubt * squared_bias / variance, kurtosis, alpha) * np.sqrt(
        variance
    )
    is_joint = not evidence.is_independent and len(values) <= MAX_JOINT
    posterior = NormalPosterior(
        values, np.sqrt(variance + squared_bias), fit.correlations() if is_joint else None
    )
    shares = evidence.share_left_by_centring if evidence.is_independent else 1.0
    moments = replace(
        regress(evidence).moments,
        variance=float(np.mean(fit.variances / shares)),
        kurtosis=kurtosis,
    )
    coefficients = np.append([0.0] * evidence.errors.only_contrasts, fit.coefficients)
    coordinates, trend = np.split(coefficients, [evidence.basis.columns.shape[1]])
    coordinates[0] += evidence.weights @ evidence.estimates
    notes = () if evidence.nobs is None or not len(trend) else _trend_notes(fit, evidence.nobs)
    limits = values - half_lengths, values + half_lengths
    return Shrunk(posterior, *limits, moments, coordinates, dict(zip(TREND_SPREADS, trend)), notes)


def _standard_sizes(nobs: FloatArray | None) -> FloatArray | None:
    """Log size, clipped so that no unit sets the trend alone; None if sizes do not vary."""
    if nobs is None:
        return None
    logs = np.log(nobs)
    low, high = np.quantile(logs, [0.01, 0.99])
    if high - low < 1e-9:
        return None
    logs = np.clip(logs, low, high)
    return (logs - logs.mean()) / logs.std()


def _maximise(model: _Model, log_terms: FloatArray, floor: float) -> NormalFit:
    """Newton's method for c and d, with shorter steps each time that it overshoots."""
    last, damping = np.zeros(len(log_terms)), 1.0
    tolerance = LINKED_TOLERANCE if model.errors.only_contrasts else TOLERANCE
    for _ in range(MAX_STEPS):
        fit = NormalFit(model, log_terms, floor)
        gradient, information = fit.derivatives
        step = -np.linalg.solve(information, gradient)
        step /= max(np.abs(step).max() / LONGEST_STEP, 1.0)
        if -gradient @ step < tolerance * len(model.estimates):
            break
        overshot = gradient @ last > -0.5 * gradient @ step * damping
        damping = damping / 2 if overshot else min(1.5 * damping, 1.0)
        last = damping * step
        log_terms = log_terms + last
    return fit


def _trend_notes(fit: NormalFit, nobs: FloatArray) -> tuple[str, ...]:
    """What clearly moves with size, from the smallest tenth of the units to the largest."""
    ends = np.quantile(nobs, [0.1, 0.9], method="nearest")
    ends = ends if np.ptp(ends) else np.array([nobs.min(), nobs.max()])
    small, large = (np.argmax(nobs == size) for size in ends)
    span = f"from units of {nobs[small]:,.0f} rows to those of {nobs[large]:,.0f}"
    trend, notes = fit.coefficients[-2:], []
    if trend @ np.linalg.solve(fit.covariance[-2:, -2:], trend) > CLEAR_CENTRE:
        change = (fit.model.regressors[large, -2:] - fit.model.regressors[small, -2:]) @ trend
        notes.append(
            f"The centre moves with size, by {change:+.3g} {span}. Each unit is shrunk towards "
            "those of its own size, which moves the ranks."
        )
    if (slope := fit.log_terms[1]) ** 2 > CLEAR_SPREAD * fit.log_covariance[1, 1]:
        sizes = fit.model.spread_regressors[:, 1]
        ratio = np.exp(slope * (sizes[large] - sizes[small]) / 2)
        notes.append(
            f"The spread moves with size, by a factor of {ratio:.3g} {span}. Where it is wider "
            "units are shrunk less, which moves the ranks."
        )
    return tuple(notes)


def _times(tall: FloatArray, small: FloatArray) -> FloatArray:
    """Their product, stored by column, which is the quick layout for a few long columns."""
    return (small.T @ tall.T).T


def _diagonal(left: FloatArray, middle: FloatArray, right: FloatArray) -> FloatArray:
    """The diagonal of ``left @ middle @ right.T``."""
    return np.einsum("ij,ij->i", _times(left, middle), right)
