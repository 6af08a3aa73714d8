"""BestSubset beside R's leaps, and the cost of each prior, pre-test and selection rule.

Run ``python benchmarks/subsets.py``; it needs Rscript with the leaps package.
"""

import subprocess
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from harness import arrays, seconds

import sm_biased as smb
from sm_biased import rules

LEAPS = """
data <- read.csv(commandArgs(TRUE)[1]); x <- as.matrix(data[-1]); runs <- 0
start <- proc.time()[[3]]
while (!runs || proc.time()[[3]] - start < 1) {
  found <- summary(leaps::regsubsets(x, data$y, nvmax = ncol(x))); runs <- runs + 1
}
cat((proc.time()[[3]] - start) / runs, min(found$cp))
"""
# Correlation between any two regressors, and the true t ratio of every second one.
PROBLEMS = {"strong": (0.3, 5.0), "weak": (0.3, 1.5), "collinear": (0.95, 1.0), "noise": (0.0, 0.0)}


def problem(slopes, correlation, ratio, nobs=200):
    rng = np.random.default_rng(0)
    own, common = rng.standard_normal((nobs, slopes)), rng.standard_normal((nobs, 1))
    x = np.sqrt(1 - correlation) * own + np.sqrt(correlation) * common
    params = np.arange(slopes) % 2 * ratio / np.sqrt(nobs * (1 - correlation))
    return x @ params + rng.standard_normal(nobs), np.column_stack([np.ones(nobs), x])


def leaps(endog, exog):
    """Seconds for one search, and the least Cp."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table = pd.DataFrame(exog[:, 1:])
        table.insert(0, "y", endog)
        table.to_csv(file.name, index=False)
        output = subprocess.check_output(["Rscript", "-e", LEAPS, file.name], text=True)
    return map(float, output.split())


def fit(endog, exog, rule):
    return smb.BiasedRegression(endog, exog).fit_rule(rule)


def searches():
    print("Least Cp on 200 rows. leaps finds the best subset of every size on the way.")
    for slopes in (15, 25, 32, 40):
        for name, settings in PROBLEMS.items():
            data = problem(slopes, *settings)
            search = partial(fit, *data, rules.BestSubset("cp"))
            line = f"{slopes} terms, {name:<10} ours {seconds(search, 0.5):8.4f} s"
            if slopes < 40:  # There leaps is too slow to wait for.
                theirs, least = leaps(*data)
                assert np.isclose(search().tuning["criterion"], least, atol=1e-4)
                line += f"   leaps {theirs:8.4f} s"
            print(line)


def costs(nobs, slopes):
    endog, exog = arrays(nobs, slopes)
    one_pass = seconds(lambda: smb.BiasedRegression(endog, exog), 1)
    print(f"\n{nobs:,} x {slopes}: the pass takes {1e3 * one_pass:.1f} ms, and each rule adds")
    model, signs = smb.BiasedRegression(endog, exog), "x1 >= 0, x2 >= 0, x3 >= 0, x4 <= 0"
    builders = [
        partial(rules.Mixed, sd=0.1),
        partial(rules.Bayes, sd=0.1),
        rules.GPrior,
        partial(rules.Ellipsoid, radius=1),
        partial(rules.MixedPretest, sd=0.1),
        partial(rules.Pretest, critical="aic"),
        rules.BayesPretest,
        rules.Weighted,
        *(
            partial(rule, signs)
            for rule in (rules.Inequality, rules.InequalityPretest, rules.InequalityStein)
        ),
        partial(rules.BestSubset, keep=[f"x{column}" for column in range(41, slopes + 1)]),
        rules.Stepwise,
    ]

    def run(build):
        return model.fit_rule(build()).params

    for build in builders:
        print(f"  {type(build()).__name__:<20}{1e3 * seconds(partial(run, build), 0.2):8.2f} ms")


if __name__ == "__main__":
    costs(100, 6)
    costs(1_000_000, 50)
    searches()
