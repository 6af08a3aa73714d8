"""Requests past a stated size are refused before they take memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import sm_biased as smb

from .support import collinear_frame, formula_of

ROWS = np.arange(250_000.0)
FRAME = collinear_frame(80, 41)
MODEL = smb.BiasedRegression.from_formula(formula_of(FRAME), FRAME)
LONG = pd.DataFrame({"y": ROWS, "firm": ROWS % 9_000, "name": ROWS % 20_000})


def huge(*shape):
    return np.broadcast_to(np.float32(1), shape)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: smb.BiasedRegression(ROWS[:5000], huge(5000, 10**6)), "10,000 columns"),
        (
            lambda: smb.BiasedRegression.from_formula("y ~ C(name)", LONG),
            r"most of them from C\(name\)",
        ),
        (lambda: smb.BiasedRegression.from_formula("y ~ C(firm)", LONG), "in chunks"),
        (lambda: smb.BiasedRegression(ROWS, ROWS, sigma=huge(250_000, 250_000)), "15,000 rows"),
        (lambda: MODEL.fit_rule(smb.rules.BestSubset()), "Stepwise"),
        (lambda: MODEL.fit().risk(draws=10**9), "10,000,000"),
        (lambda: MODEL.fit().bootstrap(10**9), "100,000"),
        (lambda: smb.monte_carlo(MODEL.exog, np.ones(42), draws=10**9), "10,000,000"),
    ],
)
def test_a_request_past_a_limit_is_refused_in_little_memory(request_, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            request_()
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
