"""Ten-fold cross-validation of the default estimators against scikit-learn's, of one ridge.

Run as ``python benchmarks/cross_validation.py``. With ``--coverage`` it measures instead how often
``difference +- 1.96 std_err`` holds the true difference in error between the folds' estimates.
"""

import sys
from dataclasses import dataclass, field

import numpy as np
from harness import arrays, peak_bytes, race
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

import sm_biased as smb
from sm_biased import rules


def main():
    endog, exog = arrays(200_000, 50)
    slopes = exog[:, 1:].copy()

    ours = smb.BiasedRegression(endog, exog).fit().cross_validate

    def with_fit():
        return smb.BiasedRegression(endog, exog).fit().cross_validate()

    def peer():
        return cross_val_score(Ridge(), slopes, endog, cv=10, scoring="neg_mean_squared_error")

    met = race("10-fold cross-validation, 200,000 x 50", ours, peer, 8)
    race("The same, with the fit on all the rows", with_fit, peer, 1)
    memory = peak_bytes(ours) / exog.nbytes
    print(f"Extra memory: {memory:.0%} of X  target 10%")
    return met and memory <= 0.1


@dataclass(frozen=True, eq=False)
class Recorded(rules.Rule):
    """A rule that keeps each of its estimates, beside OLS's."""

    rule: rules.Rule
    seen: list = field(default_factory=list)

    def apply(self, design, outcome):
        estimate = self.rule.apply(design, outcome)
        self.seen.append((estimate.params, outcome.params))
        return estimate


def coverage(nobs=100, slopes=6, samples=1000):
    """The regressors are standard normal, so excess error is squared distance from the truth."""
    rng = np.random.default_rng(0)
    tried = {"stein": rules.Stein(), "pretest": rules.Pretest(), "ridge": rules.Ridge()}
    for size in (0, 0.1, 0.3, 1):
        truth, hits = np.append(1, np.full(slopes, size)), dict.fromkeys(tried, 0)
        for _ in range(samples):
            exog = np.column_stack([np.ones(nobs), rng.standard_normal((nobs, slopes))])
            recorded = {name: Recorded(rule) for name, rule in tried.items()}
            model = smb.BiasedRegression(exog @ truth + rng.standard_normal(nobs), exog)
            table = model.fit(recorded).cross_validate()
            for name, rule in recorded.items():
                own, ols = np.sum((np.array(rule.seen[-10:]) - truth) ** 2, axis=-1).mean(axis=0)
                difference, error = table.loc[name, ["difference", "std_err"]]
                hits[name] += abs(difference - (own - ols)) <= 1.96 * error
        print(f"Slopes of {size}:", *(f"{name} {n / samples:.2f}" for name, n in hits.items()))


if __name__ == "__main__":
    sys.exit(coverage() if "--coverage" in sys.argv else not main())
