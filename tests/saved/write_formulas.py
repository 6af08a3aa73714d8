"""Wrote the files of formulas that are read differently since 0.1.0. Only that version can."""

from pathlib import Path

import numpy as np
import pandas as pd

import sm_biased as smb

ROW = np.arange(40)
DATA = pd.DataFrame({"x": np.sin(ROW), "z": ROW % 7 * 1.0, "i": ROW % 3})
DATA = DATA.assign(hi=ROW % 4 == 0, old=ROW > 22, y=np.cos(ROW**2) + ROW % 3)
NAMES = {"rates": {0: 1.5, 1: 4.25, 2: 2.75}, "twice": lambda values: 2 * values}

if __name__ == "__main__":
    assert smb.__version__ == "0.1.0"
    booleans = "y ~ 0 + old + x:hi + z"
    variables = "y ~ i.map(rates) + twice(x) + I(z - z.mean()) + (i | 1):x"
    samples = {
        "booleans": smb.BiasedRegression.from_formula(booleans, DATA).fit(restriction="~ 0 + old"),
        "boolean-statistics": smb.SufficientStats.from_formula(booleans, DATA),
        "variables": smb.BiasedRegression.from_formula(variables, DATA, eval_env=NAMES).fit(),
    }
    samples["variables"].remove_data()
    for name, sample in samples.items():
        with (Path(__file__).parent / f"{name}-1.smb").open("xb") as file:
            sample.save(file)
