"""Absorbed effects against the dummy-variable fit and against fixest."""

import json
import pickle

import numpy as np
import pandas as pd
import pyfixest
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sm_biased as smb
from sm_biased import rules
from tests.chunk_support import Counted, assert_same_fit, pieces
from tests.panel_support import CORE, MODEL, PANEL, SLOPES, absorbed, with_dummies
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:The design is singular", "ignore:The bootstrap")
FIXEST = json.loads((ROOT / "tests/pinned/fixest.json").read_text())
ZERO = "x1 = x2 = x3 = 0"
EFFECTS = ["worker", "worker + year", "worker + firm", "worker + firm + year", "worker + region"]


@pytest.mark.parametrize(
    "case", FIXEST, ids=lambda c: f"{c['effects']} {c['vcov']} {c['weighted']}"
)
def test_fixests_values(case):
    vcov = case["vcov"].strip('"')
    options = {
        "iid": {},
        "hetero": {"cov_type": "HC1"},
        "DK(2) ~ year": {"cov_type": "hac-groupsum", "cov_kwds": {"time": "year", "maxlags": 2}},
    }.get(vcov, {"cov_type": "cluster", "cov_kwds": {"groups": vcov[1:].split(" + ")}})
    result = absorbed(case["effects"], weights="w" if case["weighted"] else None)
    result = result.fit(calibrate=False, **options)
    assert result.nobs == case["nobs"]
    for name in ("params", "bse", "pvalues"):
        assert_allclose(getattr(result, name), case[name], rtol=1e-6, err_msg=name)
    assert_allclose([result.rsquared, result.rsquared_within], case["r2"], rtol=1e-8)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("effects", EFFECTS)
def test_the_dummy_variable_fit(effects, weights):
    ours = absorbed(effects, CORE, weights=weights).fit()
    theirs = with_dummies(effects, weights=weights).fit(restriction=ZERO)
    for name in ("df_resid", "scale", "rsquared", "rsquared_adj", "llf", "aic", "bic"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name)), name
    assert ours.f_pvalue == pytest.approx(theirs.hypothesis.pvalue)
    for name in ("ols", "stein", "pretest"):
        one, other = ours.estimates[name], theirs.estimates[name]
        assert_allclose(one.conf_int(), other.conf_int().loc[SLOPES])
        assert_allclose(one.fittedvalues, other.fittedvalues)
        assert_allclose(one.resid, other.resid, atol=1e-10)
        new = CORE[::9].assign(x1=3.0)
        assert_allclose(one.predict(new), other.predict(new))
    for rows in (None, new):
        frames = (fit.get_prediction(rows).summary_frame() for fit in (ours, theirs))
        assert_frame_equal(*frames, rtol=1e-6)


@pytest.mark.parametrize("cov_type", ["HC0", "HC1", "HC2", "HC3", "CR2", "CR3", "hac-panel"])
@pytest.mark.parametrize("effects", ["worker", "worker + year"])
def test_robust_errors_are_the_dummy_variable_fits(effects, cov_type):
    keywords = None if cov_type.startswith("HC") else {"groups": "worker"}
    options = {"estimators": {}, "cov_type": cov_type, "cov_kwds": keywords}
    ours = absorbed(effects, weights="w").fit(**options)
    theirs = with_dummies(effects, weights="w").fit(**options)
    assert_allclose(ours.bse, theirs.bse[SLOPES], rtol=1e-7)
    tolerance = 0.01 if cov_type == "hac-panel" else 1e-7  # Its df are simulated at this size.
    assert_allclose(ours.tidy().critical, theirs.tidy().critical[-3:], rtol=tolerance)
    restriction = "x2 = x3 = 0"
    assert ours.f_test(restriction).pvalue == pytest.approx(
        theirs.f_test(restriction).pvalue, abs=0.02
    )


def test_ridge_leaves_the_effects_alone():
    for k in (3.0, "gcv", "loo"):
        ours = absorbed().fit_rule(rules.Ridge(k, scaling="none"))
        rule = rules.Ridge(k, scaling="none", unpenalized=["C(worker)", "C(year)"])
        assert_allclose(ours.params, with_dummies().fit_rule(rule).params[SLOPES], rtol=1e-5)


@given(st.integers(0, 1000))
def test_order_labels_and_added_effects_change_nothing(seed):
    rng = np.random.default_rng(seed)
    shift = 1e4 * rng.normal(size=200)[PANEL.worker] + rng.normal(size=11)[PANEL.year]
    names = rng.permutation(200).astype(str)[PANEL.worker]
    data = PANEL.assign(y=PANEL.y + shift, x2=PANEL.x2 - shift, worker=names).sample(
        frac=1, random_state=seed
    )
    assert_frame_equal(
        absorbed("year + worker", data).fit().tidy(), absorbed().fit().tidy(), rtol=1e-6
    )


def test_singletons_and_gaps_are_dropped_and_singletons_are_predicted():
    data = PANEL.assign(
        firm=PANEL.firm.mask(PANEL.index == 500), x1=PANEL.x1.mask(PANEL.index == 600)
    )
    result = absorbed("worker + firm", data).fit()
    assert result.nobs == len(CORE) - 2 and "dropped: 13" in str(result.summary())
    predicted = result.predict(data)
    assert list(predicted.index[predicted.isna()]) == [500, 600]
    assert_allclose(predicted.drop(CORE.index), PANEL.y.drop(CORE.index))


def test_new_and_unconnected_levels_have_no_prediction():
    new = PANEL.loc[[100, 100, 100]].assign(worker=[50, 999, 50], firm=[3, 3, 15])
    with pytest.warns(smb.SingularDesignWarning, match="2 rows"):
        assert absorbed("worker + firm").fit().predict(new).isna().tolist() == [False, True, True]


def test_factors_among_the_slopes_keep_their_base_level():
    for slopes in ("y ~ C(year) * x1", "y ~ 0 + C(year) * x1"):
        ours = absorbed("worker", slopes=slopes).fit().params
        theirs = with_dummies("worker", slopes="y ~ C(year) * x1").fit().params
        assert_allclose(ours, theirs[ours.index])


def test_interactions_in_each_spelling():
    expected = absorbed("worker + cell", PANEL.assign(cell=PANEL.region * 100 + PANEL.year)).fit()
    for term in ("region:year", "region^year", "C(region):year", "I(region * 100 + year)"):
        result = absorbed(f"worker + {term}").fit()
        assert_allclose(result.bse, expected.bse)
        assert_allclose(result.predict(CORE[-50:]), expected.fittedvalues[-50:])


def test_long_identifiers_stay_apart():
    result = absorbed("worker", PANEL.assign(worker=PANEL.worker + 10**18)).fit()
    assert_allclose(result.params, absorbed("worker").fit().params)


@pytest.mark.parametrize(
    ("extra", "named"),
    [("np.sqrt(worker)", ["np.sqrt(worker)"]), ("I(x3 + 1e3 * year)", ["x3", "1000.0"])],
)
def test_an_absorbed_regressor_is_named(extra, named):
    with pytest.warns(smb.SingularDesignWarning, match="absorbed effects") as caught:
        result = absorbed(slopes=f"{MODEL} + {extra}").fit()
    assert named[0] in str(caught[0].message) and result.bse.isna().sum() == len(named)
    plain = absorbed().fit()
    assert_allclose(result.bse[["x1", "x2"]], plain.bse[["x1", "x2"]])
    assert_allclose(result.predict(PANEL), plain.predict(PANEL))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x1 | worker | x2 ~ x3", r"smb\.shrink.*smb\.adapt"),
        ("y ~ region | worker", "every regressor: region"),
        ("y ~ x1 | x2", "each is alone"),
        ("y ~ x1 | worker[year]", "slopes that vary"),
        ("y ~ x1 | town", "'north' and 'north '"),
        ("y ~ np.log(year) | worker", "infinite"),
    ],
)
def test_refusals_name_the_cause(formula, message):
    data = PANEL.assign(town=["north", "north ", "south"] * 300, x2=np.arange(900.0))
    with pytest.raises(ValueError, match=message):
        smb.BiasedRegression.from_formula(formula, data).fit()


def test_statsmodels_own_figures_are_not_offered():
    result = absorbed().fit()
    for call in (result.to_statsmodels, lambda: result.get_influence(), lambda: result.HC3_se):
        with pytest.raises(AttributeError, match="dummies"):
            call()


def test_arrays_in_each_form():
    expected, exog = absorbed().fit(), PANEL[SLOPES]
    factors = PANEL[["worker", "year"]]
    forms = [
        factors,
        factors.to_numpy(),
        [PANEL.worker, PANEL.year.to_numpy()],
        dict(factors.items()),
    ]
    for absorb in forms:
        for design in (exog, sm.add_constant(exog.to_numpy())):
            result = smb.BiasedRegression(PANEL.y, design, absorb=absorb).fit()
            assert_allclose(result.bse, expected.bse)
            assert_allclose(result.predict(design, absorb=absorb), expected.predict(PANEL))
    assert_allclose(
        smb.BiasedRegression(PANEL.y, exog, absorb=factors).fit().predict(PANEL),
        expected.predict(PANEL),
    )
    with pytest.raises(ValueError, match="absorb="):
        result.predict(design)


@pytest.mark.parametrize("remove_data", [False, True])
def test_saving(tmp_path, remove_data):
    data = PANEL.assign(year=[pd.Timestamp(2000 + year, 1, 1).date() for year in PANEL.year])
    result = absorbed("worker + region:year", data, groups="worker", weights="w").fit()
    result.save(tmp_path / "fit.smb", remove_data)
    loaded = smb.load(tmp_path / "fit.smb")
    assert str(loaded.summary()) == str(result.summary())
    assert_allclose(
        loaded.estimates["ridge"].predict(data), result.estimates["ridge"].predict(data)
    )
    model = pickle.loads(pickle.dumps(result.model))
    assert_frame_equal(model.fit().tidy(), result.tidy())


@pytest.mark.parametrize("size", [37, 400])
@pytest.mark.parametrize("groups", [None, "region", "firm"])
@pytest.mark.parametrize("gathered", [0, 5000])
def test_chunks(size, groups, gathered, monkeypatch):
    monkeypatch.setattr("sm_biased.covariance.second_pass.sketch_rows", lambda rank: gathered)
    data = PANEL.sample(frac=1, random_state=0)
    data = data.assign(x1=data.x1.mask(data.index == 5), year=data.year.mask(data.index == 9))
    source, options = Counted(pieces(data, size)), {"weights": "w", "groups": groups}
    formula = f"{MODEL} | worker + region:year"
    stats = smb.SufficientStats.from_formula(formula, source, **options)
    assert source.calls == 3
    ours, theirs = assert_same_fit(stats, formula, data, {"estimators": {}}, **options)
    assert_allclose(ours.predict(data), theirs.predict(data))
    assert ours.rsquared == pytest.approx(theirs.rsquared)
    with pytest.raises(ValueError, match="no more rows"):
        stats.update(data)


@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "HC1"},
        {"cov_type": "CR2", "cov_kwds": {"groups": "worker"}},
        {"cov_type": "hac-groupsum", "cov_kwds": {"time": "year"}},
    ],
)
def test_short_chunks_are_tested_as_in_memory(options):
    stats = smb.SufficientStats.from_formula(f"{MODEL} | worker + year", pieces(PANEL, 70))
    ours, theirs = smb.compare(stats, **options), absorbed().fit(**options)
    assert_frame_equal(ours.tidy(), theirs.tidy())
    assert ours.f_test("x2 = x3 = 0").pvalue == pytest.approx(theirs.f_test("x2 = x3 = 0").pvalue)


def test_adapt_takes_absorbed_fits():
    formulas = [f"{slopes} | worker + year" for slopes in (MODEL, "y ~ x3")]
    ours = [
        smb.BiasedRegression.from_formula(one, PANEL, groups="worker").fit(cov_type="cluster")
        for one in formulas
    ]
    theirs = [pyfixest.feols(one, CORE, vcov={"CRV1": "worker"}) for one in formulas]
    assert smb.adapt(*ours, term="x3").estimate == pytest.approx(
        smb.adapt(*theirs, term="x3").estimate
    )


def test_removing_the_rows_keeps_every_interval():
    result = absorbed(groups="region").fit(restriction="x2 = x3", cov_type="CR2")
    before = result.tidy()
    result.remove_data()
    assert_frame_equal(result.tidy(), before, rtol=1e-9)


def test_identifiers_that_floats_have_rounded_are_refused():
    data = PANEL.assign(worker=(PANEL.worker + 10**17).mask(PANEL.index == 0))
    for build in (
        lambda: absorbed("worker", data),
        lambda: absorbed("year", data, groups="worker"),
    ):
        with pytest.raises(ValueError, match="Int64"):
            build()


def test_dask():
    frame = pytest.importorskip("dask.dataframe").from_pandas(PANEL, npartitions=11)
    formula = f"{MODEL} | worker + year"
    stats = smb.SufficientStats.from_formula(formula, frame, groups="worker")
    assert_same_fit(stats, formula, PANEL, {"estimators": {}}, groups="worker")


def test_cross_validation_estimates_the_effects_in_each_fold():
    estimators = {"stein": rules.Stein(ZERO)}
    ours, theirs = (
        model.fit(estimators).cross_validate(5, split="shuffled")
        for model in (absorbed(data=CORE), with_dummies())
    )
    assert_frame_equal(ours, theirs)
    assert_frame_equal(ours.predictions, theirs.predictions)


def test_held_out_units_are_scored_within():
    table = absorbed("worker", CORE, groups="worker").fit({}).cross_validate(1000)
    columns = CORE[["y", *SLOPES]]
    within = columns - columns.groupby(CORE.worker).transform("mean")
    errors = []
    for _, test in within.groupby(CORE.worker):
        train = within.drop(test.index)
        errors += list(test.y - test[SLOPES] @ sm.OLS(train.y, train[SLOPES]).fit().params)
    assert table.mse["ols"] == pytest.approx(np.mean(np.square(errors)))


@pytest.mark.parametrize(
    ("method", "cov_type"),
    [
        ("residual", "nonrobust"),
        ("wild", "cluster"),
        ("wild", "CR2"),
        ("pairs", "cluster"),
        ("pairs", "HC1"),
    ],
)
def test_the_bootstrap_has_the_fits_spread(method, cov_type):
    result = absorbed(groups="worker").fit({"stein": rules.Stein()}, cov_type=cov_type)
    assert_allclose(result.bootstrap(200, method=method).std["ols"], result.bse, rtol=0.17)


def test_the_residual_check_allows_for_demeaning():
    rng, flagged = np.random.default_rng(0), {0.0: 0, 0.8: 0}
    unit = np.repeat(np.arange(40), 8)

    def series(rho):
        values = rng.normal(size=(8, 40))
        for step in range(1, 8):
            values[step] += rho * values[step - 1]
        return values.T.ravel()

    exog = np.column_stack([series(0.9) for _ in range(4)])
    for rho in [0.0, 0.8] * 40:
        flagged[rho] += "The residuals show" in str(
            smb.BiasedRegression(series(rho), exog, absorb=unit).fit({}).summary()
        )
    assert flagged[0.0] <= 4 and flagged[0.8] >= 36
