"""What `group_effects` needs for a factor whose levels are told apart only through another's."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...fit.regression import RegressionFit
from ...least_squares.absorbed.variances import Centring
from ...utility.arrays import FloatArray, divide, totals
from ...utility.checks import NeedsRows
from ..errors import Errors, IndependentErrors
from ..level_effects import LevelEffects, absorbed_effects
from ..residuals import MOST_DF, Noise
from ..shrinking import shrink_units
from .links import SLIGHT, Links

FROM_MOVERS = "Standard errors come from the rows that identify the effects, such as movers'."
JOINTLY = "The units' errors are correlated, so they are shrunk together."
ALONE = "Those errors are correlated, but with weights= or a flexible prior each is shrunk alone."
WITHOUT_LINKS = "Each unit is shrunk alone: shrinking them together needs the rows."
# Fewer levels than this say too little of their prior to be shrunk on another factor's behalf.
FEW_FIRMS = 30
# The error from further factors is ignored if they have no more than this share of the levels.
FEW_OTHERS = 0.1


def linked_noise(
    fit: RegressionFit, effects: LevelEffects, name: str, by_size: bool, may_join: bool
) -> tuple[Noise, str, tuple[FloatArray, Errors] | None] | None:
    """The effects' noise, a note, and any better estimates to shrink; None if not linked."""
    if (links := Links.of(fit, name, by_size)) is None:
        if fit.stats.effects is None or name not in fit.stats.effects.noise:
            return None
        own = fit.stats.effects.noise[name]
        variances = own * effects.variances + _from_slopes(fit, effects, own)
        return Noise(variances, variances, MOST_DF), f"{FROM_MOVERS} {WITHOUT_LINKS}", None
    noise, from_slopes = _noise(fit, effects, links)
    if not links.noise.of_firms:
        net = _net_of_shrunken_firms(fit, effects, links, from_slopes)
        note = f" They are shrunk net of the shrunken effects of {links.other}." if net else ""
        return noise, FROM_MOVERS + note, net
    shared = divide(from_slopes, noise.variances, 0.0)
    if not links.are_correlated and shared.mean() < SLIGHT - 1:
        return noise, FROM_MOVERS, None
    if not may_join:
        return noise, f"{FROM_MOVERS} {ALONE}", None
    return noise, f"{FROM_MOVERS} {JOINTLY}", links.reweighted(effects, noise, from_slopes)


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


def _noise(fit: RegressionFit, effects: LevelEffects, links: Links) -> tuple[Noise, FloatArray]:
    """The errors of the least-squares effects, and the part of them that the slopes add."""
    factors, level_noise = links.noise.factors, links.level_noise()
    own, from_slopes = level_noise * effects.variances, _from_slopes(fit, effects, level_noise)
    cautious = own * factors.cautious / factors.variances
    return Noise(own + from_slopes, cautious + from_slopes, factors.df, factors.doubt), from_slopes


def _from_slopes(fit: RegressionFit, effects: LevelEffects, noise: FloatArray) -> FloatArray:
    """The slopes may rest on all the rows or on the movers', so take the noisier."""
    return max(noise.mean(), fit.outcome.scale) * effects.from_slopes


def _net_of_shrunken_firms(
    fit: RegressionFit, effects: LevelEffects, links: Links, from_slopes: FloatArray
) -> tuple[FloatArray, Errors] | None:
    """Workers' effects given the firms' shrunken ones, which removes most of their shared error.

    Shrinking workers jointly would take those at one firm to be average. Where like works with
    like, 95% intervals would then cover about 80%.
    """
    matches, levels = links.noise.matches, links.effects.levels
    further = sum(len(one) for name, one in levels.items() if name not in (links.name, links.other))
    of_firms = replace(links.noise, of_firms=True)
    firm_links = Links(links.effects, links.other, links.name, of_firms)
    count = np.count_nonzero(Centring(firm_links.groups).sizes > 2)
    if count < max(FEW_FIRMS, further / FEW_OTHERS) or not firm_links.are_correlated:
        return None
    firms = absorbed_effects(fit, links.other)
    # The workers' own ``from_slopes`` already has all the error that the slopes cause them.
    noise, no_slopes = _noise(fit, firms, firm_links)[0], np.zeros(len(firms.estimates))
    found = shrink_units(firms.table(noise), joint=firm_links.reweighted(firms, noise, no_slopes))
    changes, deviations = np.zeros((2, len(firms.estimates)))
    is_shrunk = found.table["shrunk"].notna().to_numpy()
    changes[is_shrunk] = firms.estimates[is_shrunk] - found.posterior.means
    deviations[is_shrunk] = found.posterior.deviations
    # A mover's firms are neighbours, so their errors are taken to move together.
    change, deviation, own = (
        totals(matches.workers, matches.shares * values)
        for values in (changes[matches.firms], deviations[matches.firms], links.noise.by_match)
    )
    centring = Centring(effects.groups)
    own = own / matches.worker_weights + links.noise.from_clusters
    variances = centring.variances(own + deviation**2) + from_slopes
    return centring.apply(effects.estimates + change), IndependentErrors(variances)
