"""Coverage and risk of the adaptive estimator of one coefficient, with estimated covariances."""

import numpy as np
import pandas as pd

import sm_biased as smb
from sm_biased import rules
from sm_biased.rules.adaptive import oracle_risk

ROWS = 240


def experiment(clusters, biases=(0, 1, 2, 3, 4, 6, 10), draws=10_000, method="soft"):
    """A treatment with four doubtful controls that predict it. A row for each bias."""
    rng, groups = np.random.default_rng(0), np.arange(ROWS) % (clusters or ROWS)
    controls = rng.standard_normal((ROWS, 4)) + rng.standard_normal((ROWS, 4))[groups]
    treatment = controls.sum(axis=1) / 2 + rng.standard_normal(ROWS)
    exog, share = np.column_stack([np.ones(ROWS), treatment, controls]), 0.3 * bool(clusters)
    covariance = (1 - share) * np.eye(ROWS) + share * (groups[:, None] == groups)
    long, short = np.linalg.pinv(exog)[1], np.linalg.pinv(exog[:, :2])[1]
    gap = short - long
    spread = np.sqrt(gap @ covariance @ gap)
    rho = gap @ covariance @ long / spread / np.sqrt(long @ covariance @ long)
    restriction, rows = np.eye(6)[2:], {}
    estimators = {
        "adaptive": rules.Adaptive("x1", restriction, method),
        "pretest": rules.Pretest(restriction),
    }

    def errors(rng, _):
        own, common = rng.standard_normal((2, ROWS))
        return np.sqrt(1 - share) * own + np.sqrt(share) * common[groups]

    for bias in biases:
        found = smb.monte_carlo(
            exog,
            [0, 1, *[bias * spread / (gap @ controls.sum(axis=1))] * 4],
            estimators,
            errors=errors,
            loss="x1",
            draws=draws,
            cov_kwds={"groups": groups} if clusters else None,
        )
        risks, coverage = found.risk["risk"], found.coverage.loc["x1", "adaptive"]
        rows[bias] = [coverage, risks["adaptive"], risks["pretest"], float(oracle_risk(rho, bias))]
    return pd.DataFrame.from_dict(rows, "index", columns=["coverage", *estimators, "oracle"])


if __name__ == "__main__":
    for clusters in (None, 40, 12):
        for method in ("soft", "optimal"):
            table = experiment(clusters, method=method)
            regrets = table[["adaptive", "pretest"]].div(table["oracle"], axis=0).max()
            print(f"| {clusters} | {method} | {table.coverage.min():.3f} |", *regrets.round(2))
