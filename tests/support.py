"""Data and reference values that several test modules use."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sm_biased.core.rows import Rows
from sm_biased.least_squares.reduction import reduce_rows
from sm_biased.least_squares.regression_design import RegressionDesign
from sm_biased.utility.layout import Layout
from tests.nist_values import CERTIFIED
from tests.packaged_data import LOADERS

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT.parent / "shared" / "reference"
CASES = [
    "acetylene", "bkw_consumption", "bodyfat", "french_imports", "gorman_toman", "growth", "gruber",
    "hald", "klein_goldberger", "longley", "manpower", "prostate", "theil_textile",
]  # fmt: skip
LONGLEY = "TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR"


def reference_file(name):
    if not REFERENCE.is_dir():
        pytest.skip("the reference values in ../shared/reference are not part of the repository")
    return REFERENCE / name


def shared_reference(name):
    """A case's data and values from ../shared, with recomputed values replacing inexact ones."""

    def prefer_exact(block):
        return {key: block.get(f"{key}_exact", value) for key, value in block.items()}

    values = json.loads(reference_file(f"{name}.json").read_text(), object_hook=prefer_exact)
    return pd.read_csv(reference_file(f"{name}.csv")), values


def reference(name):
    """A reference case's data and values. Without ../shared, data in no package skip the test."""
    if name not in LOADERS:
        return shared_reference(name)
    values = CERTIFIED | json.loads((ROOT / "tests" / "pinned" / "cases.json").read_text())
    return LOADERS[name](), values[name]


def reference_risks():
    """Exact risks relative to OLS; tests/pinned/risks.R explains the columns."""
    return pd.DataFrame(json.loads((ROOT / "tests" / "pinned" / "risks.json").read_text()))


def collinear_frame(nobs=40, slopes=5, correlation=0.9, seed=0):
    """Columns y and x1, x2, ..., equicorrelated, in assorted units and far from the origin."""
    rng = np.random.default_rng(seed)
    common, own = rng.standard_normal((nobs, 1)), rng.standard_normal((nobs, slopes))
    x = np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own
    y = 1 + x @ rng.normal(0, 0.4, slopes) + rng.standard_normal(nobs)
    x = (x + rng.uniform(-3, 3, slopes)) * rng.uniform(0.5, 4, slopes)
    return pd.DataFrame({"y": y} | {f"x{j + 1}": x[:, j] for j in range(slopes)})


def formula_of(frame):
    return "y ~ " + " + ".join(frame.columns.drop("y"))


def design_of(frame, restriction=None):
    """The design of y on an intercept and the frame's other columns."""
    x = frame.drop(columns="y")
    rows = Rows(frame["y"].to_numpy(float), np.column_stack([np.ones(len(x)), x]))
    return RegressionDesign(reduce_rows(rows), Layout("y", ("Intercept", *x.columns)), restriction)


def draws(design, truth, count, seed=0):
    """OLS outcomes under normal errors, one for each draw on the leading axis."""
    rng = np.random.default_rng(seed)
    scores = truth.scores + np.sqrt(truth.scale) * rng.standard_normal((count, design.rank))
    return design.outcome(scores, truth.scale * rng.chisquare(design.df_resid, count))
