"""How a covariance estimator behaves on a design: its bias, its noise and its tests."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import ClassVar

import numpy as np

from ..utility.arrays import BoolArray, FloatArray, IntArray, divide, symmetric_power
from ..utility.checks import NotApplicable
from .reference import ContrastReference, Reference, fit_reference

# Where a covariance estimate is on average below this share of the true variance, the residuals say
# nothing about that variance. That is so for a cluster's own dummy.
BLIND = 0.01
SIZE_ERROR = 0.0025  # Simulation stops once it knows the size of a 5% test this well.
RISK_DRAWS = 128  # Simulated estimates that a risk is averaged over.
MAX_CACHED = 64  # References that are remembered, beyond two for each coefficient.
GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class WorkingModels:
    """Models of the errors, each with its weight, and what the scores' covariance is under it.

    ``truths`` are the true covariances and ``means`` those of the estimator, (models, rank, rank).
    """

    weights: FloatArray
    truths: FloatArray
    means: FloatArray

    @classmethod
    def single(cls, mean: FloatArray) -> "WorkingModels":
        """Independent errors of unit variance."""
        return cls(np.ones(1), np.eye(len(mean))[None], mean[None])

    def model_of_draws(self, start: int, count: int) -> IntArray:
        """The model of each simulated draw. Golden-ratio steps keep any run in proportion."""
        points = (np.arange(start, start + count) * GOLDEN + 0.5) % 1
        return np.searchsorted(np.cumsum(self.weights)[:-1], points)

    def relative(self, estimates: FloatArray, basis: FloatArray, models: IntArray) -> FloatArray:
        """T^(-1/2) V T^(-1/2) for each estimate V along ``basis``, with T its model's truth."""
        roots = symmetric_power(basis.T @ self.truths @ basis, -0.5)[models]
        return roots @ estimates @ roots


@dataclass(frozen=True, eq=False)
class Hidden:
    """Directions whose variance the residuals cannot show, because their leverage is 1.

    For a unit contrast c, the hidden share of its variance is the sum of (d @ c)^2 over the rows d
    of ``directions``. ``names`` has the cluster or row behind each.
    """

    directions: FloatArray
    names: tuple[str, ...]

    # The length given to a direction whose variance may be of any size, so that it dominates every
    # contrast that it moves by more than rounding.
    UNBOUNDED: ClassVar[float] = 1e4

    @classmethod
    def of(cls, directions: FloatArray, names: Iterable[object]) -> "Hidden | None":
        """Keep the directions that move a score, and not only absorbed effects; None if none do."""
        matters = np.sum(directions**2, axis=1) > 1e-9
        kept = tuple(str(name) for name, is_kept in zip(names, matters) if is_kept)
        return cls(directions[matters], kept) if kept else None

    def dominates(self, contrasts: FloatArray) -> BoolArray:
        """Whether most of each unit contrast's variance is hidden."""
        return np.sum((contrasts @ self.directions.T) ** 2, axis=-1) > 0.5

    def behind(self, contrasts: FloatArray) -> list[str]:
        """The names that matter for some unit contrasts, the most important first."""
        shares = np.minimum((contrasts @ self.directions.T) ** 2, 1).sum(axis=0)
        order = np.argsort(-shares.round(9), kind="stable")
        return list(dict.fromkeys(self.names[i] for i in order if shares[i] > 0.01 * shares.max()))


@dataclass(eq=False)
class Calibration:
    """How a covariance estimator behaves on one design. This class holds no row of the data.

    With nothing but ``df_test`` it takes the estimator as unbiased, and gives the textbook t and F.

    Attributes
    ----------
    assumes : str
        What the tests were calibrated for, in words; empty for the textbook.
    simulated : ndarray, (draws, rank, rank), or None
        Estimates under the ``models``, in the order of `WorkingModels.model_of_draws`.
    known : list of (ndarray, Reference)
        The joint references found so far, each with the basis of its hypothesis.
    known_contrasts : (ndarray, ContrastReference) or None
        The unit contrasts whose references have been found, and those references.
    """

    df_test: float
    assumes: str = ""
    models: WorkingModels | None = None
    hidden: Hidden | None = None
    simulated: FloatArray | None = None
    known: list[tuple[FloatArray, Reference]] = field(default_factory=list)
    known_contrasts: tuple[FloatArray, ContrastReference] | None = None

    def contrasts(self, contrasts: FloatArray) -> ContrastReference:
        """The reference for each row, a combination of the scores of unit length."""
        if not 0 < len(contrasts) <= 2 * contrasts.shape[1] + MAX_CACHED:
            return self._contrasts(contrasts)
        if self.known_contrasts is None:
            self.known_contrasts = contrasts, self._contrasts(contrasts)
        directions, known = self.known_contrasts
        cosines = np.abs(contrasts @ directions.T)
        # A contrast has the reference of a known one that is parallel to it.
        found, is_new = known.take(cosines.argmax(axis=1)), cosines.max(axis=1) < 1 - 1e-12
        if is_new.any():
            new = self._contrasts(contrasts[is_new])
            if len(new.weights) != len(known.weights):  # They were saved under other models.
                return self._contrasts(contrasts)
            found.scales[is_new], found.dfs[is_new] = new.scales, new.dfs
            if len(directions) < 2 * contrasts.shape[1] + MAX_CACHED:
                self.known_contrasts = np.vstack([directions, contrasts[is_new]]), known.joined(new)
        return found

    def _contrasts(self, contrasts: FloatArray) -> ContrastReference:
        """Match a scaled chi-squared to the mean and variance of each estimated variance."""
        if (models := self.models) is None:
            return ContrastReference.textbook(np.full(len(contrasts), self.df_test))
        means = variances_along(models.means, contrasts)
        scales = divide(means, variances_along(models.truths, contrasts), 1.0)
        is_testable = models.weights @ scales > BLIND
        if self.hidden:
            is_testable &= ~self.hidden.dominates(contrasts)
        dfs = np.ones(scales.shape)
        if is_testable.any():
            dfs[:, is_testable] = np.maximum(
                self._degrees(contrasts[is_testable], means[:, is_testable]), 1
            )
        scales = np.where(is_testable, np.maximum(scales, BLIND**2), np.nan)
        return ContrastReference(scales.T, dfs.T, models.weights)

    def _degrees(self, contrasts: FloatArray, means: FloatArray) -> FloatArray | float:
        """Satterthwaite's degrees of freedom, given each model's mean estimated variances."""
        if (draws := self.kept_draws) is None:
            return self.df_test
        parts = np.array_split(contrasts, len(contrasts) // 2000 + 1)
        variances = np.hstack([variances_along(draws, part) for part in parts])
        assert self.models is not None
        relative = divide(variances, means[self.models.model_of_draws(0, len(variances))], 1.0)
        return divide(2 * relative.mean(axis=0) ** 2, relative.var(axis=0, ddof=1), self.df_test)

    def reference(self, basis: FloatArray) -> Reference:
        """The null distribution of the Wald statistic over J, for these J directions."""
        for other, reference in reversed(self.known):
            if other is basis or _same_span(other, basis):
                return reference
        self.known = [
            *self.known[1 - MAX_CACHED :],
            (basis, self._fitted(basis.shape[1], self.batches(basis))),
        ]
        return self.known[-1][1]

    def partial_reference(self, loadings: FloatArray) -> Reference:
        """`reference` for J differences of unit variance, of which only a part is estimated.

        ``loadings`` say how they depend on the scores. The rest of their variance is known.
        """
        basis, sizes, axes = np.linalg.svd(loadings, full_matrices=False)
        shares = sizes[:, None] * axes
        known = np.eye(loadings.shape[1]) - shares.T @ shares
        batches = (shares.T @ batch @ shares + known for batch in self.batches(basis))
        return self._fitted(len(known), batches)

    def _fitted(self, rank: int, batches: Iterable[FloatArray]) -> Reference:
        """Fit a reference to batches of simulated estimates, until it is precise enough."""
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

    def batches(self, basis: FloatArray) -> Iterator[FloatArray]:
        """Simulated estimates along some directions, relative to the truth, while affordable."""
        if (models := self.models) is None:
            return
        if (draws := self.kept_draws) is None:  # The estimator may be biased, but has no noise.
            if np.allclose(models.means, models.truths):
                return
            draws = models.means[models.model_of_draws(0, 16)]
        yield models.relative(basis.T @ draws @ basis, basis, models.model_of_draws(0, len(draws)))

    @property
    def kept_draws(self) -> FloatArray | None:
        """The simulated estimates that outlive the rows."""
        return self.simulated

    @property
    def first_draws(self) -> FloatArray | None:
        """As many of `kept_draws` as risks need."""
        return None if self.kept_draws is None else self.kept_draws[:RISK_DRAWS]

    def stored(self, contrasts: FloatArray, with_draws: bool = True) -> "Calibration":
        """A copy without rows, which remembers the exact references of some unit ``contrasts``."""
        parts = np.array_split(contrasts, len(contrasts) // (contrasts.shape[1] + MAX_CACHED) + 1)
        references = (self.contrasts(part) for part in parts)
        known = (
            (contrasts, reduce(ContrastReference.joined, references)) if len(contrasts) else None
        )
        draws = self.kept_draws if with_draws else None
        return Calibration(
            self.df_test, self.assumes, self.models, self.hidden, draws, self.known, known
        )

    def rotated(self, rotation: FloatArray) -> "Calibration":
        """A stored calibration for other scores, which are ``rotation`` times these."""
        models, hidden = self.models, self.hidden
        draws, known = self.simulated, self.known_contrasts
        if models:
            models = WorkingModels(
                models.weights,
                *(rotation @ each @ rotation.T for each in (models.truths, models.means)),
            )
        return replace(
            self,
            models=models,
            hidden=hidden and Hidden(hidden.directions @ rotation.T, hidden.names),
            simulated=None if draws is None else rotation @ draws @ rotation.T,
            known=[(rotation @ basis, reference) for basis, reference in self.known],
            known_contrasts=known and (known[0] @ rotation.T, known[1]),
        )

    @cached_property
    def expectation(self) -> FloatArray | None:
        """The estimator's mean, where the truth is the identity. None if it is unbiased."""
        if (models := self.models) is None:
            return None
        axes, each = np.eye(models.means.shape[-1]), np.arange(len(models.weights))
        return np.tensordot(models.weights, models.relative(models.means, axes, each), 1)

    @cached_property
    def draws(self) -> FloatArray | None:
        """A few simulated estimates, where the truth is the identity."""
        if self.models is None or (draws := self.first_draws) is None:
            return None
        axes = np.eye(draws.shape[-1])
        return self.models.relative(draws, axes, self.models.model_of_draws(0, len(draws)))

    def hidden_contrasts(self, basis: FloatArray) -> FloatArray:
        """Unit contrasts within some directions whose variance the residuals cannot show."""
        found = np.zeros((0, len(basis)))
        if self.hidden:
            _, sizes, axes = np.linalg.svd(self.hidden.directions @ basis, full_matrices=False)
            found = axes[sizes**2 > 0.5] @ basis.T
        if self.expectation is None or len(found):
            return found
        values, vectors = np.linalg.eigh(basis.T @ self.expectation @ basis)
        return (basis @ vectors[:, values < BLIND]).T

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


def variances_along(matrices: FloatArray, contrasts: FloatArray) -> FloatArray:
    """Each covariance's variance of each row of ``contrasts``."""
    return np.einsum("...ij,...ij->...i", contrasts @ matrices, contrasts)


def _same_span(one: FloatArray, other: FloatArray) -> bool:
    return one.shape == other.shape and np.sum((one.T @ other) ** 2) > one.shape[1] - 1e-9
