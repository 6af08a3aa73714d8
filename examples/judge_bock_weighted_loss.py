"""Positive-part rules for weighted loss, on five coefficients with unequal variances.

The OLS estimates are independent with variances 3, 2.5, 2, 1.5 and 1, and the loss is the sum of
their squared errors. Risk now depends on which coefficient departs from zero, so each panel follows
one of the two extremes. Every rule is minimax: no curve rises above 1.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import sm_biased as smb
from sm_biased import rules

VARIANCES = np.array([3, 2.5, 2, 1.5, 1])
ESTIMATORS = {
    "James-Stein": rules.Stein(loss="coefficients"),
    "Berger": rules.Berger(loss="coefficients"),
    "Loss-weighted": rules.JudgeBock(loss="coefficients"),
    "Berger-Strawderman": rules.BergerStrawderman(loss="coefficients"),
}


def fit_along(coefficient):
    """A fit with 20 residual degrees of freedom in which one coefficient's estimate is not zero."""
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((25, 6)))[0]
    endog = 3.5 * axes[:, coefficient] + np.sqrt(20) * axes[:, 5]
    return smb.BiasedRegression(endog, axes[:, :5] / np.sqrt(VARIANCES)).fit(ESTIMATORS)


def main():
    figure, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
    tables = {}
    for ax, coefficient in zip(axes, [0, 4]):
        results, variance = fit_along(coefficient), VARIANCES[coefficient]
        tables[variance] = results.risk_curve([0, 2, 5, 15], loss="coefficients")
        results.plot_risk(np.linspace(0, 4, 21) ** 2, loss="coefficients", alpha=None, ax=ax)
        ax.set_title(f"Along the coefficient with variance {variance:g}")
        ax.label_outer()
    axes[0].get_legend().remove()

    table = pd.concat(tables, names=["variance"])
    print(table.round(3).to_string())
    figure.savefig("judge_bock_weighted_loss.png", dpi=200)
    return table


if __name__ == "__main__":
    main()
