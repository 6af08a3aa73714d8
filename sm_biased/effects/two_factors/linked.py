"""What `group_effects` needs for a factor whose levels are told apart only through another's."""

from contextlib import suppress
from dataclasses import replace

from ...fit.regression import RegressionFit
from ...utility.arrays import FloatArray
from ...utility.checks import NeedsRows
from ..errors import Errors
from ..level_effects import LevelEffects
from ..residuals import MOST_DF, Noise
from .links import Links

FROM_MOVERS = (
    "Standard errors come from the rows that identify the effects, such as movers', and allow "
    "for shocks that the rows of a match share."
)
JOINTLY = "The units' errors are correlated, so they are shrunk together."
ALONE = (
    "The units' errors are correlated, but with weights= or a flexible prior each is shrunk alone."
)
WITHOUT_LINKS = "Each unit is shrunk alone: shrinking them together needs the rows."


def linked_noise(
    fit: RegressionFit, effects: LevelEffects, name: str, by_size: bool, may_join: bool
) -> tuple[Noise, str, tuple[FloatArray, Errors] | None] | None:
    """The effects' noise, a note, and what to shrink jointly. None if the factor is not linked."""
    from_slopes = fit.outcome.scale * effects.from_slopes
    if (links := Links.of(fit, name, by_size)) is None:
        if fit.stats.effects is None or name not in fit.stats.effects.noise:
            return None
        variances = fit.stats.effects.noise[name] * effects.variances + from_slopes
        return Noise(variances, variances, MOST_DF), f"{FROM_MOVERS} {WITHOUT_LINKS}", None
    by_level, level_noise = links.noise.factors, links.level_noise()
    # The slopes' error may come from all the rows or from the movers, so take the noisier.
    from_slopes *= max(level_noise.mean() / fit.outcome.scale, 1.0)
    own = level_noise * effects.variances
    cautious = own * by_level.cautious / by_level.variances
    noise = Noise(own + from_slopes, cautious + from_slopes, by_level.df)
    if not links.are_correlated:
        return noise, FROM_MOVERS, None
    if not may_join:
        return noise, f"{FROM_MOVERS} {ALONE}", None
    changes, errors = links.reweighted(noise.variances, from_slopes)
    return noise, f"{FROM_MOVERS} {JOINTLY}", (effects.estimates + changes, errors)


def with_noise_kept(fit: RegressionFit) -> RegressionFit:
    """The same fit with its linked factors' noise, for when the rows are removed."""
    effects = fit.stats.effects
    if effects is None or fit.sample is None:
        return fit
    noise, rowless = {}, effects.without_rows()
    for name in effects.levels:
        with suppress(NeedsRows):  # Its variances were too costly to keep.
            rowless.variances(name)
            if links := Links.of(fit, name, by_size=True):
                noise[name] = links.level_noise()
    return replace(fit, stats=replace(fit.stats, effects=replace(effects, noise=noise)))
