"""The fit, the summary and robust covariances, each beside its peer."""

import os

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import arrays, frame, peak_bytes, race
from threadpoolctl import ThreadpoolController

import sm_biased as smb


def fit(endog, exog, **options):
    return smb.BiasedRegression(endog, exog).fit(**options).params_table


def race_ols(label, data, target, **options):
    return race(label, lambda: fit(*data, **options), lambda: sm.OLS(*data).fit(**options), target)


def race_summary(label, formula, data, target):
    return race(
        label,
        lambda: str(smb.BiasedRegression.from_formula(formula, data).fit().summary()),
        lambda: str(smf.ols(formula, data).fit().summary()),
        target,
    )


def race_limit(slopes, cells=40_000_000):
    """One thread against X'X, and two threads against one."""
    endog, exog = arrays(cells // slopes, slopes)
    label = f"Fit, {len(exog):,} x {slopes}"
    pools = ThreadpoolController()

    def on(threads, work):
        def limited():
            with pools.limit(limits=threads):
                work()

        return limited

    alone = on(1, lambda: fit(endog, exog))
    met = race(f"{label} (X.T @ X, one thread)", alone, on(1, lambda: exog.T @ exog), 1 / 1.3)
    if os.cpu_count() > 1:
        both = on(2, lambda: fit(endog, exog))
        met &= race(f"{label}, two threads (one)", both, alone, 1.6 if slopes >= 50 else 1)
    return met


def main():
    met = [race_limit(slopes) for slopes in (20, 33, 50, 100, 170, 200)]
    endog, exog = tall = arrays(1_000_000, 50)
    share = peak_bytes(lambda: fit(endog, exog)) / exog.nbytes
    print(f"  extra memory: {share:.2%} of X, target under 10%")
    groups = {"groups": np.random.default_rng(0).integers(0, 1000, len(endog))}
    met += [
        share < 0.1,
        race_ols("Fit, 1,000,000 x 50, index 1e6 (sm.OLS)", arrays(1_000_000, 50, 1e6), 10),
        race_ols("Fit, 10,000 x 20 (sm.OLS)", arrays(10_000, 20), 3),
        race_ols("Fit, 20,000 x 500 (sm.OLS)", arrays(20_000, 500), 5),
        race_summary("Formula to summary, 1,000,000 x 50 (smf.ols)", *frame(1_000_000, 50), 4),
        race_summary("Formula to summary, 100 x 6 (smf.ols)", *frame(100, 6), 1),
        race_ols("HC1 fit, 1,000,000 x 50 (sm.OLS)", tall, 10, cov_type="HC1"),
        race_ols(
            "Clustered fit, 1,000,000 x 50 (sm.OLS)", tall, 10, cov_type="cluster", cov_kwds=groups
        ),
    ]
    return all(met)


if __name__ == "__main__":
    raise SystemExit(not main())
