"""Test error of BlockStein, the candidates it was chosen from and ridge, on real data.

Run ``python benchmarks/block_stein.py``; docs/block-stein.md explains the figures.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from real_data import HELD_ASIDE, regressions
from scipy.optimize import isotonic_regression

from sm_biased import rules
from sm_biased.core.design import Design
from sm_biased.core.layout import Layout
from sm_biased.core.reduction import reduce_rows
from sm_biased.core.rows import Rows


class StrongestThird(rules.BlockStein):
    """One split: the strongest third, and the rest."""

    def split_weights(self, eigenvalues):
        count = len(eigenvalues)
        return np.eye(count)[min(round(count / 3), count - 3)]


class EqualWeights(rules.BlockStein):
    """Every split that leaves three weak components, with equal weights."""

    def split_weights(self, eigenvalues):
        count = len(eigenvalues) - 2
        return np.pad(np.full(count, 1 / count), (0, 2))


class Mallows(rules.BlockStein):
    """Mallows averaging of nested blocks of four: block factors pooled until they decline."""

    def factors(self, design, outcome):
        edges = np.unique([0, *range(design.n_slopes, 0, -4)])
        squares = self.directions(design).departure(outcome.scores) ** 2 / outcome.rss
        sizes, ratios = np.diff(edges), np.add.reduceat(squares, edges[:-1])
        constants = self.strength * np.maximum(sizes - 2, 0) / (design.df_resid + 2)
        shares = isotonic_regression(constants / ratios, weights=ratios).x
        return np.repeat(1 - np.minimum(shares, 1), sizes), {}


RULES = {
    "Stein": rules.Stein(),
    "Stein, strength 2": rules.Stein(strength=2),
    "strongest third, strength 1": StrongestThird(1),
    "strongest third": StrongestThird(),
    "first component left alone": rules.SteinComponents(strength=2),
    "Mallows averaging": Mallows(),
    "equal weights": EqualWeights(),
    "BlockStein, strength 1": rules.BlockStein(1),
    "BlockStein": rules.BlockStein(),
    "HKB ridge": rules.Ridge("hkb"),
    "leave-one-out ridge": rules.Ridge("loo"),
}
HEADLINE = ["Stein", "BlockStein", "HKB ridge", "leave-one-out ridge"]


def relative_errors(endog, regressors, rows_per_slope, splits):
    """Each rule's squared test error over OLS's, both summed over random splits."""
    nobs, slopes = regressors.shape
    exog, size = (
        np.column_stack([np.ones(nobs), regressors]),
        min(rows_per_slope * slopes, 3 * nobs // 4),
    )
    layout = Layout("y", tuple(f"x{column}" for column in range(slopes + 1)))
    rng, errors = np.random.default_rng(0), []
    while len(errors) < splits:
        train, test = np.split(rng.permutation(nobs)[: size + 1000], [size])
        rows = Rows(endog[train], exog[train])
        design = Design(reduce_rows(rows), layout)  # The rules share its decomposition.
        if design.rank <= slopes:  # A rare dummy is missing, so OLS has no unique prediction.
            continue
        outcome = replace(design.observed, rows=rows)
        params = [outcome.params, *(rule.apply(design, outcome).params for rule in RULES.values())]
        errors.append(np.sum((endog[test] - np.array(params) @ exog[test].T) ** 2, axis=1))
    ols, *others = np.sum(errors, axis=0)
    return pd.Series(others / ols, list(RULES))


def report(errors, slopes):
    """Print the data sets' own figures, their geometric means and the contest with HKB."""
    groups = np.where(errors.index.isin(HELD_ASIDE), "held aside", "tuning")
    logs = np.log(errors).groupby(groups)
    print(
        errors[HEADLINE].assign(p=slopes, group=groups).sort_values("group", kind="stable").round(3)
    )
    print(np.exp(logs.mean()).T.assign(worst=errors.max()).round(3))
    sizes = np.where(np.array(slopes) < 5, "3 or 4 slopes", "5 or more")
    print(np.exp(np.log(errors[HEADLINE]).groupby([groups, sizes]).mean()).round(3))
    for group, table in logs:
        gaps = table["BlockStein"] - table["HKB ridge"]
        print(
            f"{group}: log error less HKB's {gaps.mean():+.3f} (standard error {gaps.sem():.3f}); "
            f"lower on {np.sum(gaps < 0)} of {len(gaps)}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=400)
    parser.add_argument("--rows-per-slope", type=int, default=3)
    options = parser.parse_args()
    cases = regressions()
    errors = {
        name: relative_errors(*data, options.rows_per_slope, options.splits)
        for name, data in cases.items()
    }
    with pd.option_context("display.width", 100, "display.max_columns", None):
        report(pd.DataFrame(errors).T, [regressors.shape[1] for _, regressors in cases.values()])
