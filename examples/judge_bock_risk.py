"""Judge and Bock's classic comparison: restricted, pre-test and Stein risk.

Five coefficients are all restricted to zero, with 20 residual degrees of freedom. Under prediction
loss the curves depend on nothing else, so any data of that shape will do. Every curve is exact.
"""

import numpy as np

import sm_biased as smb
from sm_biased import rules

ESTIMATORS = {
    "Restricted": rules.Restricted(),
    "Pre-test at 5%": rules.Pretest(),
    "James-Stein": rules.Stein(positive_part=False),
    "Positive part": rules.Stein(),
    "Stein pre-test at 5%": rules.SteinPretest(),
}


def main():
    rng = np.random.default_rng(0)
    exog = rng.standard_normal((25, 5))
    endog = exog @ np.full(5, 0.25) + rng.standard_normal(25)
    results = smb.BiasedRegression(endog, exog).fit(ESTIMATORS)

    table = results.risk_curve([0, 1.25, 2.5, 5, 10, 25])
    print(table.round(3).to_string())
    figure = results.plot_risk(np.linspace(0, 25, 101), alpha=None)
    figure.savefig("judge_bock_risk.png", dpi=200)
    return table


if __name__ == "__main__":
    main()
