"""An estimated covariance that need not be spherical, and how far it can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from ..utility.arrays import FloatArray, divide, symmetric_power, unit_rows
from ..utility.checks import NotApplicable, listing
from .calibration import Calibration, Hidden, variances_along
from .reference import ContrastReference, Reference, SquaredContrast

T = TypeVar("T")


@dataclass(eq=False)
class RobustCovariance:
    """The estimated covariance of the scores.

    Attributes
    ----------
    estimates : ndarray, (..., rank, rank)
        One matrix for all the draws, or one for each.
    calibration : Calibration
    cycled : int or None
        In simulation, a number of draws that take the few ``estimates`` in turn, so that each is
        factorised once.
    reported : ndarray or None
        The covariance that gives the standard errors, if tests use another as ``estimates``.
    no_std_err : Hidden or None
        The hidden directions, if they lose their standard errors as well as their tests.
    textbook_contrasts : bool
        Whether single contrasts take the textbook t, as they did in files of formats 1 and 2.
    notes : tuple of str
        What a reader should know of how it was estimated.
    refit : callable or None
        Given a basis of some of the scores and the coefficients of the regression on those alone,
        that regression's own covariance. It needs the rows.
    """

    estimates: FloatArray
    calibration: Calibration
    cycled: int | None = None
    reported: FloatArray | None = None
    no_std_err: Hidden | None = None
    textbook_contrasts: bool = False
    notes: tuple[str, ...] = ()
    refit: Callable[[FloatArray, FloatArray], "RobustCovariance"] | None = None
    _memo: dict[tuple[str, int], tuple[object, Any]] = field(default_factory=dict, init=False)

    @property
    def matrix(self) -> FloatArray:
        """The covariance that gives the standard errors, in each draw."""
        return self.per_draw(self.estimates) if self.reported is None else self.reported

    def contrast_reference(self, contrasts: FloatArray, df: float) -> ContrastReference:
        """The references of unit contrasts. An infinite ``df`` asks for the plain normal."""
        textbook = ContrastReference.textbook(np.full(len(contrasts), float(df)))
        if self.textbook_contrasts:
            return textbook
        reference = self.calibration.contrasts(contrasts)
        if np.isinf(df):
            return textbook.rescaled(np.where(np.isnan(reference.df), np.nan, 1.0))
        return reference.rescaled(self._reported_over_tested(contrasts))

    def joint_reference(self, basis: FloatArray, df: float) -> Reference:
        """The null distribution of `wald` over J. One restriction is a single contrast."""
        if basis.shape[1] > 1:
            return self.calibration.reference(basis)
        single = self.memo(f"single {df}", basis, lambda: self.contrast_reference(basis.T, df))
        return SquaredContrast.of(single.rescaled(1 / self._reported_over_tested(basis.T)).take(0))

    def _reported_over_tested(self, contrasts: FloatArray) -> FloatArray | float:
        if self.reported is None:
            return 1.0
        reported, tested = variances_along(np.array([self.reported, self.estimates]), contrasts)
        ratios = divide(reported, tested, 1.0)
        return np.where(ratios > 0, ratios, 1.0)

    def stored(self, contrasts: FloatArray, with_draws: bool = True) -> "RobustCovariance":
        """A copy without rows, which remembers the exact references of some ``contrasts``."""
        calibration = self.calibration.stored(unit_rows(contrasts), with_draws)
        return replace(self, calibration=calibration, refit=None)

    def per_draw(self, values: FloatArray) -> FloatArray:
        """Values that belong to the ``estimates``, laid out by draw."""
        return values if self.cycled is None else values[np.arange(self.cycled) % len(values)]

    def with_estimates(self, estimates: FloatArray) -> "RobustCovariance":
        """A copy with other estimates, by the same estimator on the same design."""
        return replace(self, estimates=estimates, cycled=None, reported=None, refit=None)

    def one_draw(self, index: int) -> "RobustCovariance":
        """The covariance of one draw."""
        if self.estimates.ndim == 2:
            return self
        return self.with_estimates(self.estimates[index % len(self.estimates)])

    def cycled_over(self, count: int) -> "RobustCovariance":
        """The same estimates, taken in turn by ``count`` draws."""
        if self.estimates.ndim == 2:
            return self
        cycled = replace(self, cycled=count)
        cycled._memo = self._memo  # The same estimates, factorised once.
        return cycled

    def memo(self, purpose: str, key: object, build: Callable[[], T]) -> T:
        """``build()``, computed once for these estimates, purpose and object."""
        if (purpose, id(key)) not in self._memo:
            self._memo[purpose, id(key)] = (key, build())
        return self._memo[purpose, id(key)][1]

    def spectrum(self, basis: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Eigenvalues and eigenvectors of each estimate along some directions."""
        return self.memo(
            "spectrum", basis, lambda: np.linalg.eigh(basis.T @ self.estimates @ basis)
        )

    def wald(self, basis: FloatArray, departure: FloatArray) -> FloatArray:
        """The Wald statistic of each draw's departure along ``basis``."""
        variances, axes = self.spectrum(basis)
        if axes.ndim == 2:
            return np.sum((departure @ axes) ** 2 / variances, axis=-1)
        # Draw i takes estimate i modulo their number, so lay the draws out in rounds of that many.
        rounds = np.resize(departure, (-(-departure.size // variances.size), *variances.shape))
        rotated = np.moveaxis(rounds, 0, -2) @ axes
        statistics = np.moveaxis(np.sum(rotated**2 / variances[..., None, :], axis=-1), -1, 0)
        return np.resize(statistics, departure.shape[:-1])

    def corrected(self, basis: FloatArray) -> FloatArray:
        """Each estimate along some directions, freed of its bias under the working errors."""

        def build() -> FloatArray:
            corrector = self.calibration.corrector(basis)
            return corrector @ self.estimates @ corrector.T

        return self.memo("corrected", basis, build)

    def unbiased(self, basis: FloatArray, rest: FloatArray) -> FloatArray:
        """Each estimate freed of its bias, in the coordinates of ``basis`` and the ``rest``."""
        corrector = self.calibration.full_corrector(basis, rest)
        return corrector @ self.estimates @ corrector.T

    def denoised(self, basis: FloatArray, rest: FloatArray, scale: float) -> FloatArray:
        """The best guess at the true covariance of the scores, from a single estimate.

        Noise spreads the eigenvalues of an estimate. So along ``basis``, and along the rest,
        `unbiased` is drawn towards equal variances as far as noise can explain their spread
        (Ledoit and Wolf, 2004). That keeps each part's trace. In hidden directions the
        variance is taken to be the classical ``scale``.
        """
        return self.memo("denoised", basis, lambda: self._denoised(basis, rest, scale))

    def _denoised(self, basis: FloatArray, rest: FloatArray, scale: float) -> FloatArray:
        calibration, matrix = self.calibration, self.unbiased(basis, rest)
        axes = np.hstack([basis, rest])
        if calibration.draws is not None and calibration.expectation is not None:
            corrector = calibration.full_corrector(basis, rest)
            hidden = np.eye(len(axes)) - corrector @ calibration.expectation @ corrector.T
            matrix, draws = matrix + scale * hidden, corrector @ calibration.draws @ corrector.T
            kept, level = np.ones(len(axes)), np.zeros(len(axes))
            for part in (np.s_[: basis.shape[1]], np.s_[basis.shape[1] :]):
                if len(block := matrix[part, part]) > 1:
                    noise = np.mean(_dispersion((draws + hidden)[:, part, part]))
                    kept[part] = np.sqrt(
                        max(1 - float(divide(noise, _dispersion(block), 1.0)), 0.0)
                    )
                    level[part] = np.trace(block) / len(block)
            matrix = matrix * np.outer(kept, kept) + np.diag((1 - kept**2) * level)
        return axes @ matrix @ axes.T

    def simulated(
        self, basis: FloatArray, rest: FloatArray, truth: FloatArray
    ) -> "RobustCovariance":
        """Estimates as biased and as noisy as this one, were the covariance really ``truth``."""
        calibration = self.calibration
        if calibration.draws is None or calibration.expectation is None:
            return self.with_estimates(truth)
        corrector, axes = calibration.full_corrector(basis, rest), np.hstack([basis, rest])
        root = symmetric_power(axes.T @ truth @ axes, 0.5)
        colour = calibration.expectation @ corrector.T @ root @ corrector
        draws = colour @ calibration.draws @ colour.T
        # A draw whose estimate is singular allows no test, so rules keep OLS. Adding a tiny
        # variance does the same, because the test then rejects.
        variances = np.linalg.eigvalsh(basis.T @ draws @ basis)
        lift = np.maximum(1e-8 * variances[:, -1] - variances[:, 0], 0)
        return self.with_estimates(draws + lift[:, None, None] * (basis @ basis.T))

    def tilt(self, basis: FloatArray) -> float:
        """How far a unit move along ``basis`` strays, at random, along each other direction.

        It does not, unless the scores were themselves made orthonormal by this estimate.
        """
        return 0.0

    def require_informative(self, basis: FloatArray) -> None:
        """Refuse directions in which the residuals cannot reveal the variance."""
        hidden = self.memo("hidden", basis, lambda: self.calibration.hidden_contrasts(basis))
        if len(hidden):
            raise NotApplicable(
                f"The restriction covers an effect that {self.why_hidden(hidden)}. Restrict only "
                "the other coefficients."
            )

    def why_hidden(self, contrasts: FloatArray) -> str:
        """A clause that says why some unit contrasts have no test."""
        hidden = self.calibration.hidden
        is_named = hidden is not None and hidden.dominates(contrasts).any()
        names = listing(hidden.behind(contrasts), 3) if hidden and is_named else ""
        return (
            f"rests on one cluster, period or row alone{f' ({names})' if names else ''}, so that "
            "the residuals cannot show its variance"
        )


def _dispersion(matrices: FloatArray) -> FloatArray:
    """The variance of the eigenvalues over their squared mean."""
    traces = np.trace(matrices, axis1=-2, axis2=-1)
    scaled = divide(matrices, traces[..., None, None], 0.0)
    return np.maximum(matrices.shape[-1] * np.sum(scaled**2, axis=(-2, -1)) - 1, 0.0)
