"""Test error of our rules and of other linear methods, relative to OLS, on real regressions.

Run: pip install fastridge; python benchmarks/prediction_study.py --plot docs/prediction-study.png
docs/prediction-study.md explains the figures.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from fastridge import RidgeEM
from horseshoe import horseshoe_slopes
from real_data import prepared, regressions, splits
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from sm_biased import rules

ROWS_PER_SLOPE = (3, 8, 20)
GUARANTEED = {
    "Stein": rules.Stein(),
    "BlockStein": rules.BlockStein(),
    "MultipleStein": rules.MultipleStein(),
}
RIDGES = {
    'Ridge("hkb")': rules.Ridge("hkb"),
    'Ridge("loo")': rules.Ridge("loo"),
    'Ridge("loo", min_k=1e-4)': rules.Ridge("loo", min_k=1e-4),
    "AutoRidge": rules.AutoRidge(),
}
PEERS = {
    "RidgeCV": linear_model.RidgeCV(),
    "BayesianRidge": linear_model.BayesianRidge(),
    "ElasticNetCV": linear_model.ElasticNetCV(),
    "ARDRegression": linear_model.ARDRegression(),
    "RidgeEM": RidgeEM(),
    "Horseshoe": horseshoe_slopes,
}
GROUPS = {
    "Ours, guaranteed": (GUARANTEED, "tab:blue"),
    "Ours, no guarantee": (RIDGES, "tab:orange"),
    "Peers": (PEERS, "tab:gray"),
}
# Its cost shares sum to one but for rounding, except in a few rows, which ruin OLS's predictions.
OUTLIER = "AER/Electricity1955"


def squared_error(method, train, test):
    if isinstance(method, rules.Rule):
        design, rows = prepared(train)
        params = method.apply(design, replace(design.observed, rows=rows)).params
        predicted = params[0] + test[:, :-1] @ params[1:]
    else:
        predicted = method.fit(train[:, :-1], train[:, -1]).predict(test[:, :-1])
    return np.sum((test[:, -1] - predicted) ** 2)


def total_error(method, case):
    """Summed over a data set's splits, which the sampler takes all at once."""
    if method is not horseshoe_slopes:
        return sum(squared_error(method, train, test) for train, test in case)
    fits = zip(horseshoe_slopes(np.stack([train for train, _ in case])), case)
    return sum(np.sum((test[:, -1] - test[:, :-1] @ slopes) ** 2) for slopes, (_, test) in fits)


def relative_errors(tables, rows_per_slope, cache):
    """Squared test error over OLS's, each summed over the splits: sets by methods."""
    cases = {
        name: found
        for name, table in tables.items()
        if (found := splits(table, rows_per_slope * (table.shape[1] - 1) + 2))
    }
    errors = {}
    for label, method in ({"OLS": rules.OLS()} | GUARANTEED | RIDGES | PEERS).items():
        saved = cache / f"{label}-{rows_per_slope}.txt" if cache and label in PEERS else None
        if saved and saved.exists():
            errors[label] = np.loadtxt(saved)
            continue
        errors[label] = [total_error(method, case) for case in cases.values()]
        if saved:
            np.savetxt(saved, errors[label])
    table = pd.DataFrame(errors, list(cases))
    return table.drop(columns="OLS").div(table["OLS"], axis=0)


def geometric_mean(errors):
    return np.exp(np.log(errors).mean())


def report(errors):
    gaps = np.log(errors.div(errors["AutoRidge"], axis=0)).drop(OUTLIER)
    figures = {
        "mean": geometric_mean(errors),
        "less outlier": geometric_mean(errors.drop(OUTLIER)),
        "median": errors.median(),
        "worst": errors.max(),
        "beats OLS": (errors < 1).mean(),
        "log gap to AutoRidge": gaps.mean(),
        "its std err": gaps.sem(),
    }
    print(pd.DataFrame(figures).round(3).to_string(), flush=True)


def plot(studies, path):
    order = list(geometric_mean(studies[3].drop(OUTLIER)).sort_values(ascending=False).index)
    figure, panels = plt.subplots(
        1, len(studies), figsize=(10, 4.4), sharex=True, sharey=True, layout="constrained"
    )
    for panel, (rows_per_slope, errors) in zip(panels, studies.items()):
        errors = errors.drop(OUTLIER)
        for label, (methods, colour) in GROUPS.items():
            own, places = errors[list(methods)], [order.index(name) for name in methods]
            for tail, width in ((0.05, 1), (0.25, 4)):
                limits = own.quantile([tail, 1 - tail]).to_numpy()
                panel.hlines(places, *limits, colour, linewidth=width, alpha=0.55)
            panel.plot(geometric_mean(own), places, "o", color=colour, label=label)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_title(f"{rows_per_slope} rows per slope")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(order)), order)
    figure.supxlabel(
        "Test error over OLS's: geometric mean, middle half and middle 90% of the data sets",
        fontsize="medium",
    )
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="where to write the figure")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' scores")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    tables, studies = regressions(), {}
    for size in ROWS_PER_SLOPE:
        studies[size] = relative_errors(tables, size, options.cache)
        print(f"\n{size} rows per slope, {len(studies[size])} data sets")
        report(studies[size])
    if options.plot:
        plot(studies, options.plot)
