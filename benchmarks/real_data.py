"""Real regressions for prediction studies, in two groups fixed before any rule was tried."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn import datasets

# Classic collinear data, which the repository may not redistribute: used when present.
CLASSICS = Path(__file__).resolve().parents[2] / "shared" / "reference"
CLASSIC_NAMES = [
    "acetylene", "bkw_consumption", "bodyfat", "french_imports", "gorman_toman", "growth", "gruber",
    "hald", "klein_goldberger", "manpower", "prostate",
]  # fmt: skip

# The response, and the columns that are not regressors.
STATSMODELS = {
    "anes96": ("PID", ["popul", "vote"]),
    "ccard": ("AVGEXP", []),
    "committee": ("BILLS104", []),
    "copper": ("WORLDCONSUMPTION", []),
    "cpunish": ("EXECUTIONS", []),
    "danish_data": ("lrm", []),
    "elnino": ("DEC", ["YEAR"]),
    "fair": ("affairs", []),
    "longley": ("TOTEMP", []),
    "macrodata": ("unemp", ["year", "quarter", "realint"]),
    "randhie": ("mdvis", []),
    "scotland": ("YES", []),
    "stackloss": ("STACKLOSS", []),
    "statecrime": ("murder", []),
}


def regressions() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each data set's response and regressors, without a constant."""
    frames = {
        name: (getattr(sm.datasets, name).load_pandas().data.drop(columns=unused), response)
        for name, (response, unused) in STATSMODELS.items()
    }
    schools = sm.datasets.star98.load_pandas().data
    share = schools["NABOVE"] / (schools["NABOVE"] + schools["NBELOW"])
    frames["star98"] = schools.drop(columns="NBELOW").assign(NABOVE=share), "NABOVE"
    years = [str(year) for year in range(1960, 2011, 5)]
    frames["fertility"] = sm.datasets.fertility.load_pandas().data[years].dropna(), "2010"
    frames["breast_cancer"] = datasets.load_breast_cancer(as_frame=True).frame, "target"
    frames["diabetes"] = datasets.load_diabetes(as_frame=True).frame, "target"
    frames["wine"] = datasets.load_wine(as_frame=True).data, "alcohol"
    for name in CLASSIC_NAMES if CLASSICS.is_dir() else []:
        formula = json.loads((CLASSICS / f"{name}.json").read_text())["formula"]
        columns = formula.replace("~", " ").replace("+", " ").split()
        frames[name] = pd.read_csv(CLASSICS / f"{name}.csv")[columns], columns[0]
    return {
        name: (frame[response].to_numpy(float), frame.drop(columns=response).to_numpy(float))
        for name, (frame, response) in sorted(frames.items())
    }


# Every second name in alphabetical order is held aside.
HELD_ASIDE = sorted(
    [*STATSMODELS, *CLASSIC_NAMES, "star98", "fertility", "breast_cancer", "diabetes", "wine"]
)[1::2]
