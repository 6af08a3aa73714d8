"""Marginal effects, ours and through marginaleffects."""

import marginaleffects
import numpy as np
import pandas as pd
import polars
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_biased as smb
from tests.panel_support import PANEL, absorbed

DATA = PANEL.assign(hi=PANEL.x3 > 0, g=pd.Categorical(list("abc") * 300))
FORMULA = "y ~ x1 * hi + g * x2 + I(x1**2) + np.log(w)"
RESULT, THEIRS = (
    smb.BiasedRegression.from_formula(FORMULA, DATA).fit(),
    smf.ols(FORMULA, DATA).fit(),
)
on_polars_1 = pytest.mark.skipif(polars.__version__ >= "2", reason="run by make test-oldest")


@on_polars_1
@pytest.mark.filterwarnings("ignore")
def test_marginaleffects_takes_the_ols_fit():
    new = polars.from_pandas(DATA[DATA.g != "a"][:40])
    found = marginaleffects.predictions(RESULT.to_statsmodels(), newdata=new)
    expected = THEIRS.get_prediction(DATA[DATA.g != "a"][:40])
    assert_allclose(found["estimate"], expected.predicted_mean)
    assert_allclose(found["std_error"], expected.se_mean, rtol=1e-4)


@on_polars_1
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("variable", ["x1", "w", "hi", "g"])
def test_marginal_effects_are_those_of_marginaleffects(variable):
    ours = RESULT.marginal_effects(variable).loc["ols", ["estimate", "std_err"]]
    for fit in (THEIRS, RESULT.to_statsmodels()):
        theirs = marginaleffects.avg_slopes(fit, variables=[variable])
        assert_allclose(ours, theirs.select("estimate", "std_error").to_numpy(), rtol=1e-3)


def test_marginal_effects_of_each_estimator_are_their_derivatives():
    params = RESULT.params_table.T
    slope = (
        params["x1"] + params["x1:hi"] * DATA.hi.mean() + 2 * params["I(x1 ** 2)"] * DATA.x1.mean()
    )
    assert_allclose(RESULT.marginal_effects("x1")["estimate"], slope, rtol=1e-6)
    table = RESULT.estimates["stein"].marginal_effects("g", DATA.assign(x2=0.0))
    assert_allclose(table, RESULT.estimates["stein"].linear_combination("g[T.b], g[T.c]"))
    assert list(table.loc["stein"].index) == ["g: b - a", "g: c - a"]
    panel = absorbed(groups="worker").fit()
    assert np.isclose(panel.marginal_effects("x2").loc[("ols", "x2"), "std_err"], panel.bse["x2"])
    with pytest.raises(ValueError, match="not 'x3'"):
        RESULT.marginal_effects("x3")


AWKWARD = DATA.assign(k=DATA.year % 4, d=DATA.year % 2, s=np.exp(8 * DATA.x1))


def effect(right, variable, data=None):
    result = smb.BiasedRegression.from_formula(f"y ~ {right}", AWKWARD).fit({})
    return result.marginal_effects(variable, data)["estimate"].tolist(), result.params.tolist()


def test_marginal_effects_of_awkward_terms():
    found, params = effect("I(d == 1) + x2 | worker", "d")
    assert_allclose(found, params[:1])
    found, params = effect("np.log(s)", "s")
    assert_allclose(found, params[1] * np.mean(1 / AWKWARD.s), rtol=1e-4)
    for term in ('C(Q("k"))', "k.astype('category')"):
        found, params = effect(term, "k", AWKWARD[AWKWARD.k == 2])
        assert_allclose(found, params[1:])
    found, params = effect("x1 * x2.groupby(worker).shift()", "x1")
    assert_allclose(
        found, params[1] + params[3] * AWKWARD.x2.groupby(AWKWARD.worker).shift().mean()
    )


@pytest.mark.parametrize(
    ("right", "variable", "message"),
    [
        *(
            (right, "k", "jump")
            for right in ("k + I(k >= 2)", "C(k // 2)", "np.floor(k)", "np.sqrt(k)")
        ),
        ("np.floor(w)", "w", "jump"),
        ("x1:C(year) | year", "year", "absorbed"),
        ("x1 + x1:region | worker", "region", "absorbed"),
        ("x1.shift()", "x1", "other rows"),
    ],
)
def test_marginal_effects_that_do_not_exist_are_refused(right, variable, message):
    with pytest.raises(ValueError, match=message):
        effect(right, variable)
