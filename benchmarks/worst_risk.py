"""The highest prediction risk, over OLS's, that a search of the true coefficients can find.

The designs are real and the errors normal. Each figure comes from fresh draws at the point found,
so the search does not bias it, but the true worst may be higher.

Run: python benchmarks/worst_risk.py
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from real_data import prepared, regressions, splits

from sm_biased import rules
from sm_biased.core.canonical import canonical

RULES = {
    "MultipleStein": rules.MultipleStein(),
    "AutoRidge": rules.AutoRidge(),
    'Ridge("loo")': rules.Ridge("loo"),
    'Ridge("hkb")': rules.Ridge("hkb"),
}
# The number of training rows for p slopes.
SIZES = {
    "4 residual df": lambda slopes: slopes + 5,
    "3 rows per slope": lambda slopes: 3 * slopes + 2,
    "8 rows per slope": lambda slopes: 8 * slopes + 2,
}


class Simulation:
    """Draws of standard normal errors on a design, in pairs of opposite sign."""

    def __init__(self, design, rows, draws, rng):
        errors = rng.standard_normal((draws // 2, len(rows)))
        errors, axes = np.vstack([errors, -errors]), rows.exog @ design.root
        self.design, self.rows, self.noise = design, rows, errors @ axes
        self.residuals = errors - self.noise @ axes.T

    def excess(self, rule, truth):
        """Each pair's loss less OLS's, over OLS's risk, when the true scores are ``truth``."""
        design = self.design
        outcome = design.outcome(truth + self.noise, np.sum(self.residuals**2, axis=1))
        if rule.needs_rows:
            params = rule.apply_to_draws(design, replace(outcome, rows=self.rows), self.residuals)
        else:
            params = rule.apply(design, outcome).params
        losses = np.sum((params @ design.factor.T - truth) ** 2 - self.noise**2, axis=1)
        return losses.reshape(2, -1).mean(axis=0) / design.rank


def worst_risk(rule, design, rows):
    """The risk and its standard error, after a climb from the worst of many starting points."""
    rng = np.random.default_rng(0)
    rough, fine, fresh = (Simulation(design, rows, draws, rng) for draws in (40, 200, 10_000))
    # Each component, each regressor, and each regressor purged of the others.
    purged = design.root[1:] * (np.arange(design.rank) > 0)
    lines = np.vstack([canonical(design).basis.T, design.factor.T[1:], purged])
    lines[:, 0] = 0.0
    lines /= np.linalg.norm(lines, axis=1, keepdims=True)
    starts = [size * line for line in lines for size in (2, 3, 4.5, 7, 12)]
    starts.sort(key=lambda truth: -rough.excess(rule, truth).mean())
    best, truth = -np.inf, starts[0]
    for step in range(70):
        if step < 10:
            trial = starts[step]
        elif step % 2:
            trial = truth * np.exp(rng.normal(0, 0.15))
        else:
            trial = truth + rng.normal(0, 1.5) * rng.choice(lines)
        if (found := fine.excess(rule, trial).mean()) > best:
            best, truth = found, trial
    excess = fresh.excess(rule, truth)
    return 1 + excess.mean(), excess.std() / np.sqrt(len(excess))


if __name__ == "__main__":
    tables = dict(list(regressions().items())[::15])
    for label, size in SIZES.items():
        found = {}
        for name, table in tables.items():
            for train, _ in splits(table, size(table.shape[1] - 1))[:1]:
                design, rows = prepared(train)
                found[name, design.n_slopes] = [worst_risk(r, design, rows) for r in RULES.values()]
        index = pd.MultiIndex.from_tuples(found, names=["design", "slopes"])
        risks, errors = (
            pd.DataFrame(x.T, index, list(RULES)) for x in np.transpose([*found.values()])
        )
        print(f"\n{label}\n{risks.round(3).to_string()}")
        summary = {"median": risks.median(), "highest": risks.max(), "std err": errors.median()}
        summary["highest t"] = ((risks - 1) / errors).max()
        print(pd.DataFrame(summary).T.round(3).to_string(), flush=True)
