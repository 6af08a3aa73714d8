"""Seconds for every public call, on data of several shapes and through each interface.

It has no targets: it shows whether any call is far from the work that it needs. Name shapes as
arguments to run only those. Run it with and without OPENBLAS_NUM_THREADS=1: no call should be
slower on more threads.
"""

import pickle
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd
from harness import frame, seconds

import sm_biased as smb

SHAPES = {
    "tiny": (500, 10),
    "tall": (1_000_000, 20),
    "10x tall": (10_000_000, 20),
    "wide": (5_000, 500),
    "factor": (100_000, 5),
}


def interfaces(formula, data):
    endog, exog = data["y"], data.select_dtypes(float).drop(columns="y").assign(const=1.0)
    by_row, by_column = (np.asarray(exog, order=order) for order in "CF")
    weights, size = np.linspace(1, 2, len(data)), max(len(data) // 10, 50)

    panel = data.assign(unit=np.arange(len(data)) // 10, period=np.arange(len(data)) % 10)
    absorbing = formula + " | unit + period"

    def chunks(data=data):
        return (data[start : start + size] for start in range(0, len(data), size))

    model, counts = smb.BiasedRegression, np.arange(len(data)) % 7 + 1
    rng = np.random.default_rng(1)
    firms = rng.integers(max(len(data) // 300, 4), size=len(data))
    firms = np.where(rng.random(len(data)) < 0.15, firms, firms[panel.unit * 10])
    movers = model.from_formula(formula + " | unit + firm", panel.assign(firm=firms)).fit()
    return {
        "fit, C array": lambda: model(endog.to_numpy(), by_row).fit(),
        "fit, Fortran array": lambda: model(endog.to_numpy(), by_column).fit(),
        "fit, weighted array": lambda: model(endog.to_numpy(), by_row, weights=weights).fit(),
        "fit, DataFrame": lambda: model(endog, exog).fit(),
        "fit, formula": lambda: model.from_formula(formula, data).fit(),
        "fit, chunks": lambda: smb.compare(
            smb.SufficientStats.from_formula(formula, chunks, progress=False)
        ),
        "fit, freq_weights": lambda: model(endog.to_numpy(), by_row, freq_weights=counts).fit(),
        "absorb, array": lambda: model(endog, by_row, absorb=panel[["unit", "period"]]).fit(),
        "absorb, formula": lambda: model.from_formula(absorbing, panel).fit(),
        "absorb, chunks": lambda: smb.compare(
            smb.SufficientStats.from_formula(absorbing, lambda: chunks(panel), progress=False)
        ),
        "absorb, group_effects": lambda: (
            model.from_formula(absorbing, panel).fit().group_effects("unit")
        ),
        "absorb, jackknife": lambda: (
            model.from_formula(absorbing, panel, groups="unit").fit().tidy()
        ),
        "absorb, jackknife, chunks": lambda: smb.compare(
            smb.SufficientStats.from_formula(
                absorbing, lambda: chunks(panel), groups="unit", progress=False
            )
        ).tidy(),
        "absorb, hac-groupsum": lambda: (
            model.from_formula(absorbing, panel, groups="unit")
            .fit(cov_type="hac-groupsum", cov_kwds={"time": "period"})
            .tidy()
        ),
        "movers, group_effects": lambda: movers.group_effects("firm"),
        "movers, variance_components": movers.variance_components,
        "shrink_effects, trend": lambda: smb.shrink_effects(endog, weights / 3, nobs=counts),
        "shrink_effects, flexible": lambda: smb.shrink_effects(
            endog, weights / 3, prior="flexible"
        ),
    }


def calls(formula, data):
    model = smb.BiasedRegression.from_formula(formula, data)
    groups = {"groups": np.arange(len(data)) % min(len(data) // 4, 2000)}
    result, periods = model.fit(), np.arange(len(data)) * 20 // len(data)
    ridge = result.estimates["ridge"]
    return {
        "restriction": lambda: model.fit(restriction="x1 = x2 = x3 = 0"),
        "HC1": lambda: model.fit(cov_type="HC1").tidy(),
        "HC3": lambda: model.fit(cov_type="HC3").tidy(),
        "HAC": lambda: model.fit(cov_type="HAC").tidy(),
        "cluster": lambda: model.fit(cov_type="cluster", cov_kwds=groups).tidy(),
        "CR2": lambda: model.fit(cov_type="CR2", cov_kwds=groups).tidy(),
        "CR3": lambda: model.fit(cov_kwds=groups).tidy(),
        "two-way": lambda: model.fit(cov_kwds={"groups": [groups["groups"], periods]}).tidy(),
        "AutoRidge": lambda: model.fit_rule(smb.rules.AutoRidge()),
        "focus, summary": lambda: str(model.fit(focus="x1").summary()),
        "shrink, summary": lambda: str(smb.shrink((result.params, result.cov_params())).summary()),
        "leave-one-out": lambda: model.fit_rule(smb.rules.Ridge("loo")),
        "summary": lambda: str(model.fit().summary()),
        "tidy": result.tidy,
        "resid": lambda: model.fit().resid,
        "predict": lambda: ridge.predict(data),
        "get_prediction": lambda: ridge.get_prediction(data).summary_frame(),
        "pickle and load": lambda: pickle.loads(pickle.dumps(result)),
        "ridge_path": result.ridge_path,
        "risk_curve": result.risk_curve,
        "risk": result.risk,
        "cross_validate": result.cross_validate,
        "bootstrap, 100 draws": lambda: result.bootstrap(100),
        "sensitivity": result.sensitivity,
    }


def sweep(shape):
    formula, data = frame(*SHAPES[shape], seed=7)
    if shape == "factor":
        levels = np.random.default_rng(7).integers(0, 500, len(data))
        formula, data = formula + " + plant", data.assign(plant=[f"plant {n}" for n in levels])
    times = {}
    for source in (interfaces, calls):  # One after the other, to hold fewer copies of the data.
        for name, work in source(formula, data).items():
            # The first use of fresh memory can cost more than the call, so slow calls run twice.
            times[name] = seconds(work, 0.2)
            times[name] = min(times[name], seconds(work, 0.2)) if times[name] < 5 else times[name]
    return times


def import_seconds(module):
    def once():
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", f"import {module}"], check=True)
        return time.perf_counter() - start

    return min(once() for _ in range(5))


if __name__ == "__main__":
    warnings.simplefilter("ignore", smb.InferenceWarning)
    table = pd.DataFrame({shape: sweep(shape) for shape in sys.argv[1:] or SHAPES})
    print(table.to_string(float_format="{:.4f}".format))
    for module in ("sm_biased", "statsmodels.api"):
        print(f"import {module}: {import_seconds(module):.2f} s")
