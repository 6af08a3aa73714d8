"""Weighted-average least squares."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev, hermite_e
from scipy.linalg import polar, qr

from ...core.canonical import tie_starts
from ...core.design import Design
from ...core.directions import Directions
from ...core.inference import Inference
from ...core.outcome import Outcome
from ...core.rule import Estimate, Guarantee
from ...core.shapes import FactorRule
from ...restrictions.selecting import find_symbol
from ...utility.arrays import BoolArray, FloatArray, lengths
from ...utility.checks import NotApplicable, check_flag, choose, listing
from .base import POSTERIOR_NOTE, SAMPLING_NOTE, Tuning, shrunk_inference
from .penalty import Names, check_names

# Beyond this the prior's cusp at zero is too far off to matter, and Gauss-Hermite is exact.
FAR = 12.0


@dataclass(frozen=True)
class ShrinkagePrior:
    """A prior for theta, of which one t ~ N(theta, 1) is seen.

    Its density is proportional to ``|theta|**power * exp(-rate * |theta|**shape)``.
    """

    label: str
    shape: float
    power: float
    rate: float

    def factor(self, tvalues: FloatArray) -> FloatArray:
        """The posterior mean over t."""
        return self._moment(0, tvalues)

    def variance(self, tvalues: FloatArray) -> FloatArray:
        """The posterior variance."""
        return self._moment(1, tvalues)

    def _moment(self, which: int, tvalues: FloatArray) -> FloatArray:
        size = np.abs(tvalues)
        values, far = np.empty_like(size), size > FAR
        values[~far] = self._near[which](size[~far])
        values[far] = self._far(size[far])[which]
        return values

    @cached_property
    def _near(self) -> list[Chebyshev]:
        """Both moments on [0, FAR] as polynomials, from a double-exponential quadrature."""
        steps = np.arange(-4, 3.3, 0.02)
        theta = np.exp(steps - np.exp(-steps))
        mass = theta ** (self.power + 1) * (1 + np.exp(-steps))
        t = FAR / 2 * (1 + chebyshev.chebpts1(64))
        mass = mass * np.exp(-self.rate * theta**self.shape - (theta - t[:, None]) ** 2 / 2)
        mirror = np.expm1(-2 * theta * t[:, None])  # The mass at -theta over that at theta, less 1.
        total = np.sum(mass * (2 + mirror), axis=1)
        mean, square = -(mass * mirror) @ theta / total, (mass * (2 + mirror)) @ theta**2 / total
        return [Chebyshev.fit(t, y, len(t) - 1, [0, FAR]) for y in (mean / t, square - mean**2)]

    def _far(self, t: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The same by Gauss-Hermite about t, with the prior taken relative to its value there."""
        steps, weights = hermite_e.hermegauss(14)
        growth = np.log1p(steps / t[:, None])
        decay = self.rate * t[:, None] ** self.shape * np.expm1(self.shape * growth)
        mass = weights * np.exp(self.power * growth - decay)
        shift, square = np.array([steps, steps**2]) @ mass.T / mass.sum(axis=1)
        return 1 + shift / t, square - shift**2


# Each rate gives |theta| a median of 1, where dropping a regressor breaks even. The shapes below 1
# minimise the greatest regret (Magnus and De Luca, 2016).
PRIORS = {
    "weibull": ShrinkagePrior("Weibull", 0.887630085544086, 0.887630085544086 - 1, math.log(2)),
    "laplace": ShrinkagePrior("Laplace", 1.0, 0.0, math.log(2)),
    "subbotin": ShrinkagePrior("Subbotin", 0.799512530172489, 0.0, 0.937673273794677),
}


@dataclass(frozen=True, eq=False)
class WALS(FactorRule):
    r"""Average over every subset of the auxiliary regressors (Magnus, Powell and Prufer, 2010).

    Parameters
    ----------
    focus : str or list of str
        Terms that are in every model, as the intercept always is. The others are auxiliary, and
        must be linearly independent.
    prior : {"weibull", "laplace", "subbotin"}
        Densities in proportion to :math:`|\theta|^{q - 1} e^{-b |\theta|^q}` with q = 0.8876, to
        :math:`e^{-b |\theta|}`, and to :math:`e^{-b |\theta|^q}` with q = 0.7995. Each b gives
        :math:`|\theta|` a median of 1.
    symmetric : bool
        Orthonormalise by the symmetric root, not by the eigenvectors.

    Notes
    -----
    The auxiliary columns are purged of the focus ones, scaled to unit length and orthonormalised.
    Each t-ratio is then replaced by the posterior mean of :math:`\theta` given
    :math:`t \sim N(\theta, 1)` (Magnus and De Luca, 2016). Its risk is bounded, but it is not
    guaranteed to beat OLS. The standard errors that R and Stata print are ``kind="posterior"``.
    The t-ratios are classical under any covariance, so a robust one changes only the inference.
    """

    focus: Names = ()
    prior: str = "weibull"
    symmetric: bool = False

    def __post_init__(self) -> None:
        check_flag("symmetric", self.symmetric)
        self._set(focus=check_names("focus", self.focus), prior=choose("prior", self.prior, PRIORS))

    def directions(self, design: Design) -> Directions:
        return design.memo("wals", self, lambda: self._orthonormalize(design))

    def _auxiliary(self, design: Design) -> BoolArray:
        auxiliary = np.ones(len(design.names), dtype=bool)
        if design.constant is not None:
            auxiliary[design.constant != 0] = False
        elif design.n_slopes < design.rank:
            auxiliary &= design.slope_columns
        auxiliary[list(design.focus)] = False
        for name in self.focus:
            auxiliary[list(find_symbol(name, design.layout).columns)] = False
        if not auxiliary.any():
            raise NotApplicable(
                "WALS needs an auxiliary regressor, and all are in focus. Name fewer in focus."
            )
        if (dependent := auxiliary & ~design.identified).any():
            raise NotApplicable(
                "WALS needs auxiliary regressors that are linearly independent, and these are not: "
                f"{listing(np.array(design.names)[dependent])}. Drop one, or put them in focus."
            )
        return auxiliary

    def _orthonormalize(self, design: Design) -> Directions:
        auxiliary = self._auxiliary(design)
        hypothesis = design.hypothesis(np.eye(len(auxiliary))[auxiliary])
        purged = hypothesis.basis.T @ design.factor[:, auxiliary]
        left, values, right = np.linalg.svd(purged / lengths(purged))
        if self.symmetric:
            return hypothesis.rotated(left @ right)
        # Tied eigenvectors are arbitrary, so take those that lie nearest to single regressors.
        for tied in np.split(np.arange(len(values)), tie_starts(values**2)[1:]):
            if len(tied) > 1:
                nearest = qr(right[tied], mode="r", pivoting=True)[1][: len(tied)]
                left[:, tied] = left[:, tied] @ polar(right[tied][:, nearest])[0]
        return hypothesis.rotated(left)

    def _tvalues(self, design: Design, outcome: Outcome) -> FloatArray:
        outcome.require_noise()
        return self.directions(design).departure(outcome.scores) / np.sqrt(outcome.scale)[..., None]

    def factors(self, design: Design, outcome: Outcome) -> tuple[FloatArray, Tuning]:
        factors = PRIORS[self.prior].factor(self._tvalues(design, outcome))
        return factors, {"mean_weight": factors.mean(axis=-1)}

    def named_inferences(
        self, design: Design, outcome: Outcome, estimate: Estimate
    ) -> dict[str, Callable[..., Inference]]:
        directions = self.directions(design)
        variances = PRIORS[self.prior].variance(self._tvalues(design, outcome))

        def posterior() -> Inference:
            if outcome.robust is not None:
                raise NotApplicable(
                    "WALS is a posterior mean only under classical errors. Use kind='sampling', "
                    "or the default inference."
                )
            spread = np.sqrt(variances)
            return shrunk_inference(directions, outcome, estimate.params, spread, POSTERIOR_NOTE)

        def sampling() -> Inference:
            # The delta method: a posterior mean's derivative in t is the posterior variance.
            return shrunk_inference(directions, outcome, estimate.params, variances, SAMPLING_NOTE)

        return {"posterior": posterior, "sampling": sampling}

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        count = self.directions(design).rank
        noun = "component" if count == 1 else "components"
        focus = dict.fromkeys([*self.focus, *(design.names[column] for column in design.focus)])
        return (
            f"{PRIORS[self.prior].label} prior; keeps on average "
            f"{estimate.tuning['mean_weight']:.1%} of {count} auxiliary "
            f"{noun}. In focus: {listing(focus) or 'no slope'}."
        )

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        if outcome.robust is None:
            return Guarantee.none(design)
        return Guarantee("No guarantee: its bound on risk needs classical errors.")
