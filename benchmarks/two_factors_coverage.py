"""How near two factors' variances and intervals come to the truth, in simulated panels.

Run it from the repository's root, with that on PYTHONPATH.
"""

import numpy as np

import sm_biased as smb
from tests.effects.two_factors.panels import (
    careers,
    pruned,
    true_components,
    with_effects,
    with_wages,
)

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


def components(data, errors, rng, draws=400):
    """The two estimates and the standard error, each over what it should be."""
    tables = np.array(
        [fit(with_wages(data, rng, errors)).variance_components() for _ in range(draws)]
    )
    plug_in, leave_out, std_err = tables[:, :3].transpose(2, 0, 1)
    truth, spread = true_components(data)[:3], leave_out.std(axis=0)
    return (
        plug_in.mean(axis=0) / truth,
        leave_out.mean(axis=0) / truth,
        std_err.mean(axis=0) / spread,
    )


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    data = with_effects(pruned(careers(**PANELS["well connected"])), rng)
    for errors in "small firms", "matches":
        print(f"variance_components, {errors}: workers, firms and covariance")
        for name, ratios in zip(("plug-in", "leave-out", "std_err"), components(data, errors, rng)):
            print(f"{name:<16}{ratios.round(3)}")
    print(f"{'group_effects':<32}variance  coverage  loss")
    for name, options in PANELS.items():
        for errors in "equal", "movers", "small firms", "matches":
            data = careers(**options)
            means = np.mean([shrinkage(data, errors, rng) for _ in range(20)], axis=0)
            print(f"{name:<16}{errors:<16}" + "     ".join(f"{one:.3f}" for one in means))
