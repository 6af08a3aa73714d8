"""How near two factors' variances and intervals come to the truth, in simulated panels.

Run it from the repository's root, with that on PYTHONPATH.
"""

import numpy as np

import sm_biased as smb
from tests.effects.two_factors.panels import careers, with_effects, with_wages

PANELS = {
    "well connected": {"workers": 6000, "firms": 400},
    "two years": {"workers": 12_000, "firms": 600, "years": 2, "mobility": 0.2},
    "ring": {"workers": 8000, "firms": 500, "reach": 3},
}


def fit(data):
    return smb.BiasedRegression.from_formula("wage ~ 1 | worker + firm", data).fit({})


def shrinkage(data, errors, rng, factor="firm"):
    """The variance over the truth, the coverage, and the squared error over the raw effects'."""
    data = with_wages(with_effects(data, rng), rng, errors)
    found = fit(data).group_effects(factor)
    table = found.table.dropna()
    truth = data.groupby(factor)[f"{factor}_effect"].first()[table.index]
    spread = truth.var()
    truth -= truth.groupby(table.get("group", 0 * truth)).transform("mean")
    shrunk, raw = (np.mean((table[column] - truth) ** 2) for column in ("shrunk", "estimate"))
    return found.variance / spread, truth.between(table.lower, table.upper).mean(), shrunk / raw


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    print(f"{'group_effects':<32}variance  coverage  loss")
    for name, options in PANELS.items():
        for errors in "equal", "movers", "small firms", "matches":
            data = careers(**options)
            means = np.mean([shrinkage(data, errors, rng) for _ in range(20)], axis=0)
            print(f"{name:<16}{errors:<16}" + "     ".join(f"{one:.3f}" for one in means))
