"""Coverage and risk of the adaptive estimator of one coefficient, with estimated covariances.

An argument sets the draws at each bias, of which HAC takes a quarter.
"""

import sys

import numpy as np
import pandas as pd

import sm_biased as smb
from sm_biased import rules
from sm_biased.rules.adaptive import oracle_risk

ROWS = 240
HAC = "HAC, AR(0.8)"
CASES = ("classical", "40 clusters", "12 clusters", "3 treated of 40", HAC)


def design(case):
    """A treatment and four doubtful controls that predict it; the errors' covariance; options."""
    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    groups = rows % {"classical": ROWS, "12 clusters": 12}.get(case, 40)
    covariance = 0.7 * np.eye(ROWS) + 0.3 * (groups[:, None] == groups)
    options = {} if case == "classical" else {"cov_type": "CR3", "cov_kwds": {"groups": groups}}
    if case == HAC:
        covariance = 0.8 ** np.abs(rows[:, None] - rows)
        options = {"cov_type": "HAC", "cov_kwds": {"maxlags": 6}}
    shocks = np.linalg.cholesky(covariance) @ rng.standard_normal((ROWS, 5))
    controls, treatment = shocks[:, 1:], shocks[:, 1:].sum(axis=1) / 2 + shocks[:, 0]
    if case == "3 treated of 40":
        treatment = 1.0 * (groups < 3)
        controls = controls + 2 * treatment[:, None]
    return np.column_stack([np.ones(ROWS), treatment, controls]), covariance, options


def experiment(case, biases=(0, 1, 2, 3, 4, 6, 10), draws=10_000, method="soft"):
    """A row for each bias of the short regression, in standard errors of its gap."""
    exog, covariance, options = design(case)
    long, short = np.linalg.pinv(exog)[1], np.linalg.pinv(exog[:, :2])[1]
    gap, root = short - long, np.linalg.cholesky(covariance)
    spread = np.sqrt(gap @ covariance @ gap)
    rho = gap @ covariance @ long / spread / np.sqrt(long @ covariance @ long)
    restriction, rows = np.eye(6)[2:], {}
    estimators = {"adaptive": rules.Adaptive("x1", restriction, method)}
    if case != HAC:  # There the joint test's reference would be simulated afresh in every draw.
        estimators["pretest"] = rules.Pretest(restriction)
    for bias in biases:
        found = smb.monte_carlo(
            exog,
            [0, 1, *[bias * spread / (gap @ exog[:, 2:].sum(axis=1))] * 4],
            estimators,
            errors=lambda rng, _: root @ rng.standard_normal(ROWS),
            loss="x1",
            draws=draws,
            **options,
        )
        risks, coverage = found.risk["risk"], found.coverage.loc["x1", "adaptive"]
        rows[bias] = [coverage, *risks[list(estimators)], float(oracle_risk(rho, bias))]
    return pd.DataFrame.from_dict(rows, "index", columns=["coverage", *estimators, "oracle"])


if __name__ == "__main__":
    draws = int(sys.argv[1]) if len(sys.argv) > 1 else 4000
    print("Errors, least coverage, and worst regret of the adaptive estimate and of the pre-test")
    for case in CASES:
        table = experiment(case, draws=draws // 4 if case == HAC else draws)
        regrets = table.drop(columns=["coverage", "oracle"]).div(table["oracle"], axis=0).max()
        print(f"| {case} | {table.coverage.min():.3f} |", *(f"{r:.2f} |" for r in regrets))
