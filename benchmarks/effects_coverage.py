"""Coverage of 95% intervals for many effects, and the share of discoveries that are false.

Each design returns the true effects and what the package makes of one sample.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import sm_biased as smb

SHAPES = {
    "normal": lambda rng, count: rng.standard_normal(count),
    "skewed": lambda rng, count: rng.exponential(size=count) - 1,
    "sparse": lambda rng, count: (rng.random(count) < 0.1) * rng.normal(0, 10**0.5, count),
}


def fitted(formula, data, **options):
    return smb.BiasedRegression.from_formula(formula, data, **options).fit({})


def sized(rng, count, spread, shape="skewed", moves=False, most=100, prior=None):
    """Sizes from 1 to ``most``. ``spread`` is in median standard errors."""
    nobs = np.rint(most ** rng.random(count))
    errors, size = (most**0.5 / nobs) ** 0.5, np.log(nobs) / np.log(most) - 0.5
    truth = spread * SHAPES[shape](rng, count)
    if moves:
        truth = truth * np.exp(-1.5 * size) + 3 * spread * size
    estimates = truth + errors * rng.standard_normal(count)
    return truth, smb.shrink_effects(estimates, errors, nobs=nobs, prior=prior)


def binary(rng, count, spread, base=-1.0, **options):
    unit = np.repeat(np.arange(count), np.rint(2 * 50 ** rng.random(count)).astype(int))
    chances = expit(base + spread / 2 * rng.standard_normal(count))
    data = pd.DataFrame({"unit": unit, "y": 1.0 * (rng.random(len(unit)) < chances[unit])})
    return chances - chances.mean(), fitted("y ~ 1 | unit", data, **options).group_effects()


def unequal_noise(rng, count, spread):
    """Each unit has its own error variance, and the fit is clustered by unit."""
    unit = np.repeat(np.arange(count), np.rint(2 * 25 ** rng.random(count)).astype(int))
    truth, x = 0.3 * spread * SHAPES["skewed"](rng, count), rng.standard_normal(len(unit))
    y = truth[unit] + x + rng.lognormal(0, 0.5, count)[unit] * rng.standard_normal(len(unit))
    fit = fitted("y ~ x | unit", pd.DataFrame({"unit": unit, "x": x, "y": y}), groups="unit")
    return truth - truth.mean(), fit.group_effects()


def correlated(rng, count, spread, kind):
    lags = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    correlations = {
        "shared control": np.where(lags, 0.75, 1.0),
        "neighbours": 0.9**lags,
        "alternating": (-0.8) ** lags,
    }[kind]
    errors = rng.lognormal(0, 0.2, count)
    cov, truth = correlations * np.outer(errors, errors), spread * SHAPES["skewed"](rng, count)
    return truth, smb.shrink_effects(rng.multivariate_normal(truth, cov), cov=cov)


def sites(rng, count, spread, rooms):
    """Pupils are treated one by one, or with ``rooms`` by class. The treated are noisier."""
    units = rng.integers(3, 7 if rooms else 20, count)
    site = np.repeat(np.arange(count), units)
    treat = np.concatenate([np.arange(size) % 3 == 0 for size in units])
    room = np.repeat(np.arange(len(site)), rng.integers(4, 12, len(site)) if rooms else 1)
    data = pd.DataFrame({"site": site[room], "treat": 1.0 * treat[room], "room": room})
    truth = 0.2 + 0.7 * spread * SHAPES["skewed"](rng, count)
    noise = rng.standard_normal(len(room)) + rooms * 0.6 * rng.standard_normal(len(site))[room]
    noise *= rng.lognormal(0, 0.3, count)[data.site] * (1 + 0.5 * data.treat)
    data["y"] = truth[data.site] * data.treat + noise
    fit = fitted("y ~ treat:C(site) | site", data, groups="room" if rooms else "site")
    return truth, fit.group_effects("treat:C(site)")


DESIGNS = {
    "normal effects": partial(sized, shape="normal"),
    "skewed effects": sized,
    "sparse effects": partial(sized, shape="sparse"),
    "sparse effects, flexible prior": partial(sized, shape="sparse", prior="flexible"),
    "effects that depend on size": partial(sized, moves=True),
    "errors that vary a hundredfold": partial(sized, most=10_000),
    "binary response": binary,
    "rare binary response": partial(binary, base=-3.0),
    "rare binary response, clustered": partial(binary, base=-3.0, groups="unit"),
    "unequal error variances": unequal_noise,
    "shared control": partial(correlated, kind="shared control"),
    "correlated neighbours": partial(correlated, kind="neighbours"),
    "negative correlations": partial(correlated, kind="alternating"),
    "sites with few pupils": partial(sites, rooms=False),
    "sites with few classes": partial(sites, rooms=True),
}


def rates(design, count, spread, samples):
    """Percentages: of effects and of ranks covered, and of false discoveries at a stated 10%."""
    rng, found = np.random.default_rng(0), []
    for _ in range(samples):
        truth, effects = design(rng, count, spread)
        table, ranks = effects.table, pd.Series(truth).rank(ascending=False).to_numpy()
        threshold = np.quantile(truth, 0.8)
        picked = effects.discoveries(threshold).to_numpy()
        found.append(
            [
                np.mean((table.lower <= truth) & (truth <= table.upper)),
                np.mean((table.rank_lower <= ranks) & (ranks <= table.rank_upper)),
                np.sum(picked & (truth <= threshold)) / max(picked.sum(), 1),
            ]
        )
    return 100 * np.mean(found, axis=0)


def main(count=30, samples=400):
    print(f"{count} units. Covered, ranks covered and falsely discovered, at spreads 0.01 to 3.")
    for name, design in DESIGNS.items():
        rows = [rates(design, count, spread, samples) for spread in (0.01, 0.5, 1, 3)]
        cells = ("".join(f"{rate:6.1f}" for rate in column) for column in np.transpose(rows))
        print(f"{name:<32}", " |".join(cells), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
