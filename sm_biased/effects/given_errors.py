"""Given standard errors that move with their estimates, as those of rates and counts do.

A unit that is low by luck then looks precise. Weighting by such errors drags the centre towards
those units and hides the spread of the effects, so that 95% intervals can cover 72%.
"""

import numpy as np
import pandas as pd
from scipy import special

STEADIED = (
    "The standard errors move with the estimates (correlation {:.2f}), as those of rates and "
    "counts do. So that no unit looks precise by luck, that relation is kept out of the shrinkage."
)
# The correlation must exceed this by two of its standard errors.
STRONG = 0.3
# No error is raised by more than this factor, since its unit may really be that precise.
MOST_RAISED = 3
# The relation is fitted on about this many units.
SAMPLED_UNITS = 5000


def steadied(raw: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The raw table; with a ``weight_err`` and a note if its errors are clearly so related."""
    with np.errstate(divide="ignore", invalid="ignore"):  # Bad values are refused later.
        sample = raw[:: len(raw) // SAMPLED_UNITS + 1]
        logs = np.log(sample.filter(["std_err", "nobs"]).to_numpy(float))
    kept = np.isfinite(logs).all(axis=1) & np.isfinite(sample["estimate"].to_numpy())
    estimates, logs, count = sample["estimate"][kept], logs[kept], np.count_nonzero(kept)
    if count < (2 / (1 - STRONG)) ** 2:
        return raw, []
    # Normal scores of the ranks, so that no outlier makes or hides the relation.
    scores = special.ndtri(estimates.rank().to_numpy() / (count + 1))
    pair, sizes = np.column_stack([scores, logs[:, 0]]), logs.copy()
    sizes[:, 0] = 1.0
    # What size explains of either is left to the prior's trend.
    pair -= sizes @ np.linalg.lstsq(sizes, pair)[0]
    (spread, product), (_, noise) = pair.T @ pair
    if min(spread, noise) < 1e-12 * count:
        return raw, []
    if abs(correlation := product / np.sqrt(spread * noise)) < STRONG + 2 / np.sqrt(count):
        return raw, []
    order, factors = np.argsort(estimates.to_numpy()), np.exp(product / spread * scores)
    factors = np.maximum(factors / np.sqrt(np.mean(factors**2)), 1 / MOST_RAISED)
    factors = np.interp(raw["estimate"], estimates.to_numpy()[order], factors[order])
    return raw.assign(weight_err=raw["std_err"] / factors), [STEADIED.format(correlation)]
