"""Risk to two decimals in about a millisecond, for the summary."""

from functools import lru_cache

import numpy as np
from scipy import special
from scipy.stats import qmc

from ..core.arrays import FloatArray
from .curves import Curve, RuleRisk
from .experiment import Noise
from .rays import Ray

GROUPS = 8
# The groups of a Sobol sequence offset each other, so their spread overstates the error of their
# mean, usually twofold or more.
TOLERANCE = 0.0035
MAX_CELLS = 2**19


def quick_curve(risk: RuleRisk, ray: Ray, points: FloatArray) -> Curve | None:
    """`RuleRisk.along` on Sobol points, or None if two decimals would take too long."""
    if exact := risk.exact(ray, points):
        return exact
    experiment, design = risk.experiment, risk.experiment.design
    if experiment.is_slow(risk.rule):
        return None
    count = 512 if design.rank < 100 else 128
    while count * design.rank <= MAX_CELLS or count == 128:
        noise = _sobol_noise(design.rank, design.df_resid, count)
        losses = [risk.losses(experiment.errors(risk.rule, ray.at(at), noise)) for at in points]
        excess = np.array(losses) - risk.losses(experiment.coloured(noise.white))
        means = 1 + excess.reshape(len(points), GROUPS, -1).mean(axis=2)
        std_err = means.std(axis=1, ddof=1) / np.sqrt(GROUPS)
        if std_err.max() < TOLERANCE:
            return Curve(np.maximum(means.mean(axis=1), 0), std_err, "simulated")
        count *= 2
    return None


@lru_cache(maxsize=8)
def _sobol_noise(rank: int, df_resid: int, count: int) -> Noise:
    uniform = qmc.Sobol(rank + 1, seed=0).random(count) + 2.0**-31  # Never exactly zero.
    return Noise(special.ndtri(uniform[:, 1:]), special.chdtri(df_resid, uniform[:, 0]))
