"""Requests past a stated size are refused before they take memory."""

import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import sm_biased as smb
from sm_biased.inputs.formulas.parsing import Formula
from tests.support import collinear_frame, formula_of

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


PEOPLE = pd.DataFrame({"y": np.sin(ROWS[:4000]), "x": np.cos(ROWS[:4000] ** 2)})
PEOPLE = PEOPLE.assign(name=[f"p{row}" for row in PEOPLE.index], firm=PEOPLE.index // 10)
PEOPLE["year"] = PEOPLE.index % 10


def names(count):
    return " + ".join(f"v{place}" for place in range(count))


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x + name", "name has 4,000 levels in 4,000 rows"),
        ("x:C(y)", r"C\(y\) has 4,000 levels"),
        ("C(firm) * C(year)", r"C\(firm\):C\(year\) has 4,000 levels"),
        ("bs(x, df=20000)", "at most 10,000 columns"),
        ("cr(x, 20000)", "at most 10,000 columns"),
        ("te(cr(x, 150), cr(y, 150))", "at most 10,000 columns"),
        pytest.param(names(10_001), "more terms", id="a long sum"),
        pytest.param(f"({names(200)})**5", "more terms", id="a high power"),
    ],
)
def test_a_formula_too_large_to_be_meant_is_refused_at_once(right, message):
    start = time.process_time()
    with pytest.raises(ValueError, match=message):
        smb.BiasedRegression.from_formula(f"y ~ {right}", PEOPLE)
    assert time.process_time() - start < 3


def test_an_identifier_is_named_in_chunks_and_allowed_if_its_levels_are_listed():
    with pytest.raises(ValueError, match="name has 4,000 levels"):
        smb.SufficientStats.from_formula("y ~ name", [PEOPLE[:900], PEOPLE[900:]])
    listed = {"everyone": list(PEOPLE["name"][:120])}
    formula = "y ~ C(name, levels=everyone)"
    assert smb.SufficientStats.from_formula(formula, PEOPLE[:120], eval_env=listed).nobs == 120


def test_reading_a_formula_takes_time_in_proportion_to_its_terms():
    def seconds(count):
        frame = pd.DataFrame(np.ones((2, count + 1))).add_prefix("v")
        text = f"v{count} ~ " + " + ".join(f"np.log(v{place})" for place in range(count))
        start = time.process_time()
        Formula.parse(text, frame, {})
        return time.process_time() - start

    assert min(seconds(4000), seconds(4000)) < 30 * seconds(400)
