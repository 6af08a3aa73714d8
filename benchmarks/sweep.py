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
    "tiny": (100, 6),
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
    }


def calls(formula, data):
    model = smb.BiasedRegression.from_formula(formula, data)
    groups = {"groups": np.arange(len(data)) % min(len(data) // 4, 2000)}
    result = model.fit()
    ridge = result.estimates["ridge"]
    return {
        "restriction": lambda: model.fit(restriction="x1 = x2 = x3 = 0"),
        "HC1": lambda: model.fit(cov_type="HC1"),
        "HC3": lambda: model.fit(cov_type="HC3"),
        "HAC": lambda: model.fit(cov_type="HAC"),
        "cluster": lambda: model.fit(cov_type="cluster", cov_kwds=groups),
        "CR2": lambda: model.fit(cov_type="CR2", cov_kwds=groups),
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
        formula, data = formula + " + firm", data.assign(firm=[f"firm {n}" for n in levels])
    times = {}
    for source in (interfaces, calls):  # One after the other, to hold fewer copies of the data.
        for name, work in source(formula, data).items():
            # The first use of fresh memory can cost more than the call, so slow calls run twice.
            times[name] = min(seconds(work, 0.2) for _ in range(2))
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
