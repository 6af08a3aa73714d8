"""Data and comparisons for the tests of chunked and distributed fits."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import sm_biased as smb

# NIST's certified Longley coefficients, intercept first.
LONGLEY_CERTIFIED = [
    -3482258.63459582, 15.0618722713733, -0.358191792925910e-01, -2.02022980381683,
    -1.03322686717359, -0.511041056535807e-01, 1829.15146461355,
]  # fmt: skip


def panel(nobs=240, seed=0):
    """Sorted by region, so that most chunks lack most levels; with gaps and zero weights."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": rng.normal(50, 3, nobs),
            "z": rng.gamma(3, 1, nobs),
            "v": rng.normal(0, 1, nobs),
            "region": np.sort(rng.choice(["east", "north", "south", "west"], nobs))[::-1],
            "year": rng.integers(1998, 2002, nobs),
            "firm": rng.integers(0, 25, nobs),
            "w": rng.uniform(0.2, 3, nobs),
        }
    )
    noise = rng.normal(0, 1, 25)[data.firm] + data.z * rng.normal(0, 0.5, nobs)
    data["y"] = 2 + 0.3 * data.x - data.z + 0.1 * data.v + (data.region == "east") + noise
    data.loc[[3, 77], "x"], data.loc[[5], "y"], data.loc[[8, 90], "w"] = np.nan, np.nan, 0.0
    return data


def pieces(data, size):
    return [data.iloc[start : start + size] for start in range(0, len(data), size)]


class Counted:
    """A source that counts how often it is read."""

    def __init__(self, frames):
        self.frames, self.calls = frames, 0

    def __call__(self):
        self.calls += 1
        return iter(self.frames)


def assert_same_fit(stats, formula, data, fit=None, **options):
    """Every estimator's estimates and inference equal those of the model in memory."""
    expected = smb.BiasedRegression.from_formula(formula, data, **options)
    assert stats.names == expected.stats.names
    assert (stats.nobs, stats.dropped) == (expected.stats.nobs, expected.stats.dropped)
    ours, theirs = smb.compare(stats, **(fit or {})), expected.fit(**(fit or {}))
    pd.testing.assert_frame_equal(ours.tidy(), theirs.tidy(), rtol=1e-9, atol=1e-11)
    assert_allclose(ours.llf, theirs.llf, rtol=1e-9)
    return ours, theirs
