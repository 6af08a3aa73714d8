"""Predictions and linear combinations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sm_biased as smb
from tests.support import collinear_frame

DATA = collinear_frame(45).assign(g=list("abc") * 15, w=np.linspace(1, 3, 45))
FORMULA = "y ~ center(x1) + x2 * g + I(x3**2)"
RESULT = smb.BiasedRegression.from_formula(FORMULA, DATA).fit()


@pytest.mark.parametrize(
    ("new", "weights"), [(None, None), (DATA[5:9], None), (DATA[5:9], [1, 2, 3, 4])]
)
def test_ols_predictions_match_statsmodels(new, weights):
    ours = smb.BiasedRegression.from_formula(FORMULA, DATA, weights="w").fit()
    theirs = smf.wls(FORMULA, DATA, weights=DATA["w"]).fit()
    frames = [r.get_prediction(new, weights=weights).summary_frame(0.1) for r in (ours, theirs)]
    assert_allclose(*frames)
    assert frames[0].index.equals((DATA if new is None else new).index)


def test_shrunken_prediction_intervals_hold_the_ols_ones_and_their_own_centre():
    ols, ridge = (
        RESULT.estimates[n].get_prediction(DATA).summary_frame() for n in ("ols", "ridge")
    )
    assert_allclose(ridge["mean_se"], np.hypot(ols["mean_se"], ridge["mean"] - ols["mean"]))
    for kind in ("mean", "obs"):
        assert (ridge[f"{kind}_ci_lower"] <= ols[f"{kind}_ci_lower"]).all()
        assert (ridge[f"{kind}_ci_upper"] >= ols[f"{kind}_ci_upper"]).all()


@pytest.mark.parametrize("name", ["ols", "stein", "ridge"])
def test_one_row_comes_out_for_each_row_that_goes_in(name):
    result = RESULT.estimates[name]
    new = DATA.drop(columns="y")[:4].set_axis([7, 7, 8, 8])
    new = new.assign(x1=new["x1"].where([True, False, True, True]), g=["a", "b", None, "a"])
    expected = result.fittedvalues[:4].where([True, False, False, True])
    assert_allclose(result.predict(new), expected)
    assert list(result.predict(new).index) == [7, 7, 8, 8]
    assert result.get_prediction(new).summary_frame().isna().all(axis=1).tolist() == [0, 1, 1, 0]
    for single in (DATA[3:4], DATA.loc[3], DATA.loc[3].to_dict()):
        assert_allclose(result.predict(single), expected[3])
    assert result.predict(new[1:2]).isna().all()
    assert result.predict(new[:0]).empty


def test_new_data_are_checked():
    x3 = DATA["x3"]  # noqa: F841 - a variable in scope must not stand in for the column
    with pytest.raises(ValueError, match="no column 'x3'"):
        RESULT.predict(DATA.drop(columns="x3"))
    with pytest.raises(ValueError, match="g has levels that the model does not know: z"):
        RESULT.predict(DATA.assign(g="z"))
    with pytest.raises(ValueError, match="x2 was numeric"):
        RESULT.predict(DATA.assign(x2="high"))


def test_array_models_match_columns_by_name():
    exog = sm.add_constant(DATA[["x1", "x2"]])
    result = smb.RidgeRegression(DATA["y"], exog).fit()
    assert_allclose(result.predict(exog.iloc[:, ::-1].assign(other="text")), exog @ result.params)
    assert_allclose(result.predict([1, 0, 0]), result.params["const"])
    with pytest.raises(ValueError, match="no column 'const'"):
        result.predict(exog[["x1", "x2"]])
    with pytest.raises(ValueError, match="need the 3 columns"):
        result.predict(np.ones((4, 2)))


def test_a_linear_combination_is_given_under_each_estimator():
    table = RESULT.linear_combination("x2 + 2 * I(x3**2) = 0.5")
    test = smf.ols(FORMULA, DATA).fit().t_test("x2 + 2 * I(x3 ** 2) = 0.5")
    expected = np.hstack(
        [np.ravel(v) for v in (test.effect, test.sd, test.tvalue, test.pvalue, test.conf_int())]
    )
    assert_allclose(table.loc["ols"], expected)
    params = RESULT.params_table
    assert_allclose(table["estimate"], params.loc["x2"] + 2 * params.loc["I(x3 ** 2)"])
    single = RESULT.estimates["ridge"].linear_combination("x2")
    tidy = RESULT.tidy().set_index(["estimator", "term"]).loc[[("ridge", "x2")]]
    tidy = tidy.drop(columns=["df", "critical", "test"])
    assert_frame_equal(single, tidy.set_axis(pd.Index(["x2"], name="combination")))


CLUSTERS = np.arange(len(DATA)) % 9
ROBUST = [
    {"cov_type": "HC3"},
    {"cov_type": "HAC"},
    {"cov_type": "CR3", "cov_kwds": {"groups": CLUSTERS}},
    {"cov_type": "cluster", "cov_kwds": {"groups": np.c_[CLUSTERS, np.arange(len(DATA)) // 5]}},
]


@pytest.mark.parametrize("options", ROBUST)
def test_a_contrast_gets_one_interval_however_it_is_asked_for(options):
    model = smb.BiasedRegression.from_formula("y ~ x1 + x2", DATA)
    result = model.fit({"ridge": smb.rules.Ridge(0.2)}, restriction="x1", **options)
    new = pd.DataFrame({"x1": [2.0, 0.0], "x2": [-1.0, 0.0]})
    for own in result.estimates.values():
        prediction = own.get_prediction(new)
        table = prediction.summary_frame(0.1)
        expected = own.linear_combination("Intercept + 2*x1 - x2, Intercept", 0.1)
        assert_allclose(table.iloc[:, :4], expected[["estimate", "std_err", "lower", "upper"]])
        assert_allclose(table.iloc[:, 2:4], prediction.conf_int(alpha=0.1))
        assert_allclose(table.iloc[:, 4:], prediction.conf_int(obs=True, alpha=0.1))
        effect = own.marginal_effects("x1")[["lower", "upper"]].iloc[0]
        assert_allclose(effect, own.conf_int().loc["x1"], rtol=1e-6)

    (lower, upper), region = result.conf_int().loc["x1"], result.confidence_ellipsoid()
    inside = [
        region.contains(upper + step * (upper - lower)) for step in (-1.001, -0.999, -0.001, 0.001)
    ]
    assert inside == [False, True, True, False]
    assert_allclose(result.hypothesis.pvalue, result.pvalues["x1"])
    decision = result.sensitivity(result.pvalues["x1"]).loc["ols", "decision"]
    assert np.isclose(decision["fvalue"], decision["critical"]).any()


def test_an_observations_interval_holds_the_means_under_hac():
    data = sm.datasets.macrodata.load_pandas().data
    result = smb.BiasedRegression.from_formula("unemp ~ infl + tbilrate", data).fit(cov_type="HAC")
    for one in result.estimates.values():
        table = one.get_prediction().summary_frame()
        assert (table.obs_ci_upper > table.mean_ci_upper).all()
