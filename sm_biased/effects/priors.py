"""The priors that users can name. A new one is a subclass of `Prior` and a line in `PRIORS`."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np

from ..utility.checks import choose
from .evidence import Evidence, Shrunk
from .flexible_prior import fit_mixture
from .moment_prior import shrink_by_moments
from .normal_prior import fit_normal, robust_intervals
from .posterior import MixturePosterior


class Prior(ABC):
    """A model of the true effects.

    ``uses_sizes`` also lets the error variance of a regression's effects move with size.
    """

    uses_sizes: ClassVar[bool] = True
    takes_weights: ClassVar[bool] = False
    takes_correlations: ClassVar[bool] = True

    @abstractmethod
    def shrink(self, evidence: Evidence, alpha: float) -> Shrunk:
        """The posterior, and intervals that miss a share ``alpha`` of the effects."""


class Constant(Prior):
    """One variance for all: by moments as in ebci, or for correlated estimates by likelihood."""

    uses_sizes, takes_weights = False, True

    def shrink(self, evidence: Evidence, alpha: float) -> Shrunk:
        if evidence.is_independent:
            return shrink_by_moments(evidence, alpha)
        return robust_intervals(evidence, fit_normal(replace(evidence, nobs=None)), alpha)


class Trend(Prior):
    """A centre and a spread that move with size."""

    def shrink(self, evidence: Evidence, alpha: float) -> Shrunk:
        if evidence.nobs is None:
            raise ValueError(
                'prior="trend" needs the size of each unit. Pass nobs=, or use prior="constant".'
            )
        return robust_intervals(evidence, fit_normal(evidence), alpha)


class Flexible(Prior):
    """Any shape, about the centre and spread of the normal prior."""

    takes_correlations = False

    def shrink(self, evidence: Evidence, alpha: float) -> Shrunk:
        fit = fit_normal(evidence)
        normal, scales = robust_intervals(evidence, fit, alpha), np.sqrt(fit.variances)
        residuals = fit.model.estimates - fit.centres
        # The limit keeps a unit with infinite noise finite.
        standard = residuals / scales, np.minimum(evidence.errors.variances / fit.variances, 1e60)
        mixture = fit_mixture(*(values[evidence.weights > 0] for values in standard))
        posterior = MixturePosterior(evidence.estimates - residuals, scales, *standard, mixture)
        # Posterior intervals cover too seldom, so these are the robust ones, widened if need be.
        lower, upper = (
            np.minimum(normal.lower, posterior.means),
            np.maximum(normal.upper, posterior.means),
        )
        return replace(normal, posterior=posterior, lower=lower, upper=upper)


PRIORS: dict[str, Prior] = {"trend": Trend(), "constant": Constant(), "flexible": Flexible()}


def choose_prior(name: str | None, has_sizes: bool, has_weights: bool) -> str:
    """The prior's name in `PRIORS`: by default the trend wherever it can serve."""
    if name is None:
        return "trend" if has_sizes and not has_weights else "constant"
    name = choose("prior", name, PRIORS)
    if has_weights and not PRIORS[name].takes_weights:
        raise ValueError(
            f'prior="{name}" weighs each unit by its precision, and takes no weights. Leave them '
            'out, or use prior="constant".'
        )
    return name
