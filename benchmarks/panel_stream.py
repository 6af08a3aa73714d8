"""Time and peak memory of a two-way panel read in chunks. Arguments: rows, units."""

import resource
import sys
import time

import numpy as np
import pandas as pd

import sm_biased as smb

CHUNK, SLOPES = 500_000, [f"x{n + 1}" for n in range(10)]


def chunks(nobs, units):
    """Each period's rows in turn, so that every unit is spread over all the chunks."""
    effects = np.random.default_rng(0).standard_normal(units)
    for start in range(0, nobs, CHUNK):
        rng = np.random.default_rng(start + 1)
        period, unit = np.divmod(np.arange(start, min(start + CHUNK, nobs)), units)
        exog = rng.random((len(SLOPES), len(unit))).T + effects[unit, None]
        y = 0.1 * exog.sum(axis=1) + effects[unit] + np.sin(period) + rng.random(len(unit))
        yield pd.DataFrame(exog, columns=SLOPES).assign(y=y, unit=unit, period=period)


def main(nobs=50_000_000, units=1_000_000):
    formula, start = f"y ~ {' + '.join(SLOPES)} | unit + period", time.perf_counter()

    def report(step):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{step}: {time.perf_counter() - start:.0f} s so far, peak {peak:.2f} GB")

    stats = smb.SufficientStats.from_formula(
        formula, lambda: chunks(nobs, units), groups="unit", progress=False
    )
    report("Absorbed")
    result = smb.compare(stats)
    report("Clustered")
    print(
        "Largest |t| of a slope against its true value: "
        f"{abs((result.params - 0.1) / result.bse).max():.2f}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
