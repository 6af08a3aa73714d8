"""The two shapes that most rules take, each with its exact risk."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from ..restrictions.restriction import RestrictionLike
from ..utility.arrays import FloatArray
from .design import Design
from .directions import Directions
from .hypothesis import Hypothesis
from .loss import Loss
from .outcome import ErrorMoments, Outcome, Truth
from .reference import Reference
from .rule import Estimate, Rule
from .shrinkage import Shrinkage, risk_terms


class ScalarRule(Rule):
    """``b - phi(x) (b - b_R)``, where x = W / RSS is the F statistic times J / n.

    b is OLS and b_R the restricted fit. W is the rise in RSS under the J restrictions, and n the
    residual degrees of freedom. A subclass has a ``restriction`` field and supplies `shrinkage`.
    Under a robust covariance x comes from the robust F.
    """

    restriction: RestrictionLike

    @property
    def has_scalar_risk(self) -> bool:
        """Whether phi alone gives the risk. A subclass's own `error_moments` takes precedence."""
        return type(self).error_moments is ScalarRule.error_moments

    @abstractmethod
    def shrinkage(self, design: Design, hypothesis: Hypothesis, df_test: float) -> Shrinkage:
        """phi, as a function of x. Critical values take ``df_test`` degrees of freedom."""

    def shrinkage_for(
        self, design: Design, hypothesis: Hypothesis, reference: Reference
    ) -> Shrinkage:
        """`shrinkage` when the F statistic has this null distribution."""
        return self.shrinkage(design, hypothesis, reference.df_denom)

    def exact_shrinkage(self, design: Design) -> Shrinkage:
        """`shrinkage` under the base estimate's own covariance, on which exact risks rest."""
        hypothesis = self.hypothesis(design)
        return self.shrinkage_for(design, hypothesis, hypothesis.reference(design.observed))

    def hypothesis(self, design: Design) -> Hypothesis:
        """The restriction that the rule shrinks towards."""
        return design.hypothesis(self.restriction)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        hypothesis = self.hypothesis(design)
        fvalue = hypothesis.fvalue(outcome)
        phi = self.shrinkage_for(design, hypothesis, hypothesis.reference(outcome))
        weight = 1 - phi(fvalue * hypothesis.rank / design.df_resid)
        return Estimate(hypothesis.blend(outcome, weight), {"weight": weight, "fvalue": fvalue})

    def error_moments(self, design: Design, truth: Truth) -> ErrorMoments | None:
        phi = self.exact_shrinkage(design)
        return scalar_error_moments(self.hypothesis(design), phi, design.df_resid, truth)

    def risk_estimate(self, design: Design, outcome: Outcome, loss: Loss) -> FloatArray | None:
        if not admits_risk_estimate(outcome):
            return None
        hypothesis, phi = self.hypothesis(design), self.exact_shrinkage(design)
        departure = hypothesis.departure(outcome.scores)
        ratio = np.sum(departure**2, axis=-1) / outcome.rss
        value, slope = phi(ratio), phi.slope(ratio)
        if slope is None:
            return None
        weighted = loss.root @ hypothesis.basis
        moved = np.sum((departure @ weighted.T) ** 2, axis=-1) / outcome.rss
        curvature = (outcome.df_resid - 2) * value**2 - 4 * slope * (1 + ratio * value)
        return np.sum(loss.root**2) + moved * curvature - 2 * value * np.sum(weighted**2)


def scalar_error_moments(
    directions: Directions, phi: Shrinkage, df_resid: int, truth: Truth
) -> ErrorMoments:
    """Exact moments when all of ``directions`` are shrunk by one phi."""
    basis, departure = directions.basis, directions.departure(truth.scores)
    noncentrality = float(departure @ departure) / (2 * truth.scale)
    pull, saving, cost = risk_terms(phi, directions.rank, df_resid, noncentrality)
    gap = basis @ departure
    variance = np.eye(len(gap)) - saving * (basis @ basis.T)
    return ErrorMoments(-pull * gap, truth.scale * variance + cost * np.outer(gap, gap))


def admits_risk_estimate(outcome: Outcome) -> bool:
    """Stein's identity needs classical errors, some noise and a finite mean of 1 / RSS."""
    return outcome.robust is None and outcome.df_resid > 2 and bool(np.all(outcome.rss > 0))


def adaptive_risk_estimate(
    directions: Directions,
    outcome: Outcome,
    loss: Loss,
    removal: Callable[[FloatArray], tuple[FloatArray, FloatArray]],
) -> FloatArray | None:
    """Stein's unbiased risk estimate when the data decide how much of each departure is removed.

    ``removal`` takes the departures over the root of RSS. It gives the shares removed, (..., J),
    which must be continuous, and their Jacobian, (..., J, J), with a row for each share.
    """
    if not admits_risk_estimate(outcome):
        return None
    scaled = directions.departure(outcome.scores) / np.sqrt(outcome.rss)[..., None]
    shares, jacobian = removal(scaled)
    weighted = loss.root @ directions.basis
    metric = weighted.T @ weighted
    divergence = shares @ np.diag(metric) + np.einsum("...i,ij,...ij", scaled, metric, jacobian)
    radial = np.einsum("...ij,...j->...i", jacobian, scaled)
    step, response = shares * scaled, ((outcome.df_resid - 2) * shares - 2 * radial) * scaled
    return np.sum(loss.root**2) - 2 * divergence + np.sum((step @ metric) * response, axis=-1)


class FactorRule(Rule):
    """A factor for each of some orthonormal directions, such as the principal components.

    A subclass supplies `directions` and `factors`, and `fixed_factors` too when they do not
    depend on the response, which makes the risk exact.
    """

    @abstractmethod
    def directions(self, design: Design) -> Directions:
        """The directions to shrink."""

    @abstractmethod
    def factors(self, design: Design, outcome: Outcome) -> tuple[FloatArray, dict[str, FloatArray]]:
        """What each departure is multiplied by, (..., J) or (J,), and the tuning values."""

    def fixed_factors(self, design: Design) -> FloatArray | None:
        """The factors, if the design alone decides them."""
        return None

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        factors, tuning = self.factors(design, outcome)
        return Estimate(self.directions(design).shrink(outcome, factors), tuning)

    def error_moments(self, design: Design, truth: Truth) -> ErrorMoments | None:
        factors = self.fixed_factors(design)
        return None if factors is None else self.directions(design).error_moments(truth, factors)

    def risk_estimate(self, design: Design, outcome: Outcome, loss: Loss) -> FloatArray | None:
        factors = self.fixed_factors(design)
        if factors is None or not admits_risk_estimate(outcome):
            return None
        directions = self.directions(design)
        removed = (loss.root @ directions.basis) * (1 - factors)
        moved = np.sum((directions.departure(outcome.scores) @ removed.T) ** 2, axis=-1)
        saved = 2 * np.sum(removed * (loss.root @ directions.basis))
        return np.sum(loss.root**2) - saved + (outcome.df_resid - 2) * moved / outcome.rss
