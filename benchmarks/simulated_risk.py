"""Simulated risk against a loop of statsmodels refits."""

import numpy as np
import statsmodels.api as sm
from harness import arrays, race, seconds

import sm_biased as smb
from sm_biased import rules

DRAWS = 100_000


def main():
    endog, exog = arrays(100, 6)
    tried = {"stein": rules.Stein(), "pretest": rules.Pretest(), "ridge": rules.Ridge()}
    results = smb.BiasedRegression(endog, exog).fit(tried)
    signal, noncentrality = exog @ results.params, results.hypothesis.noncentrality

    def refits():  # The least that a hand-written study does: draw a response and fit OLS.
        rng = np.random.default_rng(0)
        for _ in range(DRAWS):
            sm.OLS(signal + rng.standard_normal(len(signal)), exog).fit()

    label = f"Simulated risk, {DRAWS:,} draws, 100 x 6"
    met = race(label, lambda: results.risk_curve(noncentrality, draws=DRAWS), refits, 100)
    study = seconds(lambda: smb.monte_carlo(exog, results.params, tried, draws=DRAWS))
    print(f"{'The same with bias and coverage':<58}{study:>9.4f} s")
    return met


if __name__ == "__main__":
    raise SystemExit(not main())
