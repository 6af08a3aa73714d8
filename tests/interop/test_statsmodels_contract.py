"""Every public member of statsmodels' results and model, and the tools that read them."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.stats import diagnostic, sandwich_covariance

import sm_biased as smb
from tests.support import ROOT

DATA = sm.datasets.stackloss.load_pandas().data.assign(g=list("abc") * 7, w=np.arange(1.0, 22))
FORMULA, TESTED = "STACKLOSS ~ g + AIRFLOW + WATERTEMP + ACIDCONC", "AIRFLOW = 1, ACIDCONC = 0"
SMALL = smf.ols("STACKLOSS ~ AIRFLOW", DATA).fit()
PARAMS = np.linspace(-1, 1, 6)
ARGUMENTS = {
    **dict.fromkeys(["compare_f_test", "compare_lm_test", "compare_lr_test"], (SMALL._results,)),
    **dict.fromkeys(["t_test", "f_test", "wald_test"], (TESTED,)),
    **dict.fromkeys(["loglike", "score", "hessian"], (PARAMS,)),
    "hessian_factor": (PARAMS,),
    "info_criteria": ("hqic",),
    "t_test_pairwise": ("g",),
    "wald_test_terms": (False, None, None, True),
    "whiten": (np.ones(21),),
    "get_distribution": (PARAMS, 2.0),
}
# Those that change or rebuild the object, are slow, or are not implemented by statsmodels.
SKIPPED = {
    "conf_int_el",
    "el_test",
    "from_formula",
    "information",
    "initialize",
    "load",
    "remove_data",
    "save",
}
SKIPPED |= {"cov_kwds", "data", "model", "summary", "summary2", "weights", "het_scale"}


def numbers(value):
    """What a member gives, as an array."""
    for name in ("summary_frame", "result_frame", "table", "statistic", "params", "mean"):
        if not isinstance(value, np.ndarray | np.generic | pd.Series | pd.DataFrame):
            if name == "summary_frame" and hasattr(value, "statistic"):
                continue
            part = getattr(value, name, value)
            value = part() if inspect.ismethod(part) else part
    return np.asarray(value, dtype=None if isinstance(value, str | list) else float)


def found(source, name, *arguments):
    member = getattr(source, name)
    return numbers(member(*arguments or ARGUMENTS.get(name, ())) if callable(member) else member)


def public(source):
    return [name for name in dir(source) if name[0] != "_" and name not in SKIPPED]


def ours(weights=None, **options):
    return smb.BiasedRegression.from_formula(FORMULA, DATA, weights=weights).fit(**options)


def assert_same(mine, theirs, name):
    if theirs.dtype.kind in "UO":
        assert mine.tolist() == theirs.tolist(), name
    else:
        assert_allclose(mine, theirs, rtol=1e-6, atol=1e-9, err_msg=name)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_each_member_of_the_comparison_agrees(cov_type):
    theirs = smf.ols(FORMULA, DATA).fit(cov_type=cov_type, use_t=True)
    mine = ours(cov_type=cov_type, calibrate=False)
    for name in public(theirs):
        assert_same(found(mine, name), found(theirs, name), name)


@pytest.mark.filterwarnings("ignore")
def test_each_member_of_the_model_agrees():
    theirs, mine = smf.ols(FORMULA, DATA).fit().model, ours().model
    for name in public(theirs):
        arguments = (PARAMS,) * (name == "predict")
        assert_same(found(mine, name, *arguments), found(theirs, name, *arguments), name)
    weighted, model = smf.wls(FORMULA, DATA, weights=DATA.w), ours("w").model
    assert model.loglike(PARAMS) == pytest.approx(weighted.loglike(PARAMS))
    assert_allclose(
        type(model)(model.endog, model.exog, **model._get_init_kwds()).fit().params,
        weighted.fit().params,
    )


@pytest.mark.parametrize("name", ["stein", "ridge", "restricted"])
def test_each_member_of_a_biased_estimate_is_right_or_points_to_ols(name):
    theirs = smf.ols(FORMULA, DATA).fit()
    biased = ours(restriction="g = ACIDCONC = 0").estimates[name]
    exog, params = theirs.model.exog, biased.params.to_numpy()
    resid = DATA.STACKLOSS - exog @ params
    own = {"params": params, "resid": resid, "wresid": resid, "ssr": resid @ resid}
    own |= {"fittedvalues": exog @ params, "predict": exog @ params}
    own |= {"rsquared": 1 - resid @ resid / theirs.centered_tss}
    inference = {"bse", "conf_int", "cov_params", "get_prediction", "pvalues", "tvalues"}
    inference |= {"df_resid", "scale"} if name == "restricted" else set()
    for member in set(public(theirs)) - inference:
        try:
            mine = found(biased, member)
        except (AttributeError, ValueError) as error:
            assert ".ols" in str(error), member
        else:
            assert_same(
                mine, numbers(own[member]) if member in own else found(theirs, member), member
            )


def test_statsmodels_own_options_work():
    mine, theirs = ours(), smf.ols(FORMULA, DATA).fit()
    calls = [
        lambda r: r.t_test(TESTED, use_t=False).pvalue,
        lambda r: r.t_test(TESTED, cov_p=theirs.cov_HC3).pvalue,
        lambda r: r.wald_test(TESTED, cov_p=theirs.cov_HC3, scalar=True).pvalue,
        lambda r: r.wald_test(TESTED, use_f=False, scalar=True).pvalue,
        lambda r: r.cov_params(scale=2),
        lambda r: r.get_prediction(DATA[:2], row_labels=[7, 9]).summary_frame().index,
        lambda r: diagnostic.linear_reset(r).pvalue,
    ]
    for call in calls:
        assert_allclose(call(mine), call(theirs), rtol=1e-6)
    for options in ({"column": [1, 3]}, {"r_matrix": np.ones((1, 6))}):
        assert_allclose(mine.cov_params(**options), theirs._results.cov_params(**options))
    summary = mine.summary(yname="Loss", xname=list("ABCDEF"), slim=True)
    assert "Loss" in str(summary) and "Collinearity" not in str(summary)
    assert ">F</td>" in summary.tables[1].as_html()
    assert ours(use_t=False).get_robustcov_results("HC1").use_t is False
    assert list(mine.t_test("AIRFLOW = ACIDCONC = 0").summary_frame().index) == [
        "AIRFLOW = 0",
        "ACIDCONC = 0",
    ]


def test_to_statsmodels_is_a_formula_result_that_pickles(tmp_path):
    result = ours().to_statsmodels()
    result.save(tmp_path / "ols.pickle")
    backwards = DATA[DATA.columns[::-1]]
    for one in (result.get_robustcov_results("HC3"), sm.load(tmp_path / "ols.pickle")):
        assert_allclose(one.predict(backwards), result.fittedvalues)
        assert_allclose(one.get_prediction(backwards).predicted_mean, result.fittedvalues)
    assert "w" not in result.model.data.frame


def test_statsmodels_own_refits_predict_through_our_formula():
    formula, new = "STACKLOSS ~ g * center(AIRFLOW) + bs(WATERTEMP, 3)", DATA[DATA.g != "a"][::-1]
    new = new.assign(g=new.g.where(new.w != 2), AIRFLOW=new.AIRFLOW.where(new.w != 3))
    result, expected = (
        smb.BiasedRegression.from_formula(formula, DATA).fit(),
        smf.ols(formula, DATA),
    )
    for refit in (result.to_statsmodels().model.fit(), result.model.fit_regularized(L1_wt=0)):
        assert_allclose(refit.predict(new), expected.fit().predict(new))


def test_a_pickle_goes_through_the_saved_format_unless_its_rows_are_removed(tmp_path):
    result = ours(cov_type="HC1").to_statsmodels()
    content = pickle.dumps(result)
    assert b"sm_biased." not in content
    assert_frame_equal(pickle.loads(content).model.data.frame, result.model.data.frame)
    result.save(tmp_path / "lean.pickle", remove_data=True)
    lean = sm.load(tmp_path / "lean.pickle")
    assert lean.model.exog is None and result.model.exog is not None
    assert DATA.STACKLOSS.to_numpy(float).tobytes() not in (tmp_path / "lean.pickle").read_bytes()
    for loaded in (pickle.loads(content), lean):
        assert_allclose(loaded.bse, result.bse)
        assert_allclose(loaded.predict(DATA), result.fittedvalues)


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 cannot read the pickles of pandas 3")
def test_pickles_of_version_0_2_open():
    formula, weighted = pickle.loads((ROOT / "tests/interop/statsmodels-0.2.0.pickle").read_bytes())
    expected = smf.ols(FORMULA, DATA).fit()
    assert_allclose(formula.predict(DATA[::-1]), expected.fittedvalues[::-1])
    assert_allclose(sm.stats.anova_lm(formula), sm.stats.anova_lm(expected))
    exog = expected.model.exog
    expected = sm.WLS(expected.model.endog, exog, DATA.w).fit(cov_type="HC1")
    assert_allclose(pickle.loads(pickle.dumps(weighted)).bse, expected.bse)
    assert_allclose(weighted.predict(exog), expected.fittedvalues)


def test_summary2_does_not_contradict_calibrated_tests():
    calibrated = ours(cov_type="HC1")
    assert_allclose(calibrated.summary2().tables[1]["P>|t|"], calibrated.pvalues)
    textbook = ours(cov_type="HC1", calibrate=False)
    assert_allclose(textbook.summary2().tables[1]["P>|t|"], textbook.pvalues)


def test_influence_is_that_of_the_whitened_rows():
    whitened = smf.wls(FORMULA, DATA, weights=DATA.w)
    expected = sm.OLS(whitened.wendog, whitened.wexog).fit().get_influence().cooks_distance[0]
    assert_allclose(ours("w").get_influence().cooks_distance[0], expected)


def test_tools_on_a_biased_estimate_give_a_result_or_a_pointer():
    ridge = ours().estimates["ridge"]
    assert not hasattr(ridge, "effects")
    for call in (SMALL.compare_lr_test, sandwich_covariance.cov_hac):
        with pytest.raises(AttributeError, match=r"\.ols"):
            call(ridge)
    line = sm.graphics.plot_ccpr(ridge, "AIRFLOW").axes[0].lines[0]
    assert_allclose(line.get_ydata(), DATA.AIRFLOW * ridge.params["AIRFLOW"] + ridge.resid)


def test_tidy_says_whose_test_it_shows():
    table = ours(restriction="g = ACIDCONC = 0").tidy().set_index(["estimator", "term"])
    for (name, term), row in table.dropna().iterrows():
        source = table.loc[row["test"], term]
        assert row["statistic"] == pytest.approx(source["estimate"] / source["std_err"]), name
    assert set(table.loc["ridge", "test"]) == {"ols", "ridge"}


def test_a_failed_save_leaves_the_old_file_and_damage_is_one_error(tmp_path, monkeypatch):
    path, result = tmp_path / "fit.smb", ours()
    result.save(path)
    content = path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError("disk full")))
        for saved in (result, result.to_statsmodels()):
            with pytest.raises(OSError, match="disk full"):
                saved.save(path)
    assert path.read_bytes() == content and list(tmp_path.iterdir()) == [path]
    for place in range(0, len(content), 97):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        try:
            assert_allclose(smb.load(path).params_table, result.params_table)
        except ValueError as error:
            assert "saved by sm_biased" in str(error)


@pytest.mark.parametrize("zone", ["dateutil/Europe/Paris", "dateutil/UTC", "+05:30", "Asia/Tokyo"])
def test_time_zones_survive_saving(zone):
    if zone == "dateutil/Europe/Paris" and pd.__version__ < "3":
        pytest.skip("pandas 2 cannot read every system's zone files")
    data = DATA.set_axis(pd.date_range("2020-03-20", periods=21, tz=zone))
    loaded = pickle.loads(pickle.dumps(smb.BiasedRegression.from_formula(FORMULA, data).fit()))
    assert list(map(str, loaded.resid.index)) == list(map(str, data.index))


def test_one_enormous_weight_is_not_mistaken_for_an_edit():
    rng = np.random.default_rng(0)
    for row in range(30):
        exog, weights = sm.add_constant(rng.normal(size=(20_000, 3))), np.ones(20_000)
        weights[row] = 1e16
        result = smb.BiasedRegression(rng.normal(size=20_000), exog, weights=weights).fit()
        assert abs(result.resid[row]) < 1e-8
