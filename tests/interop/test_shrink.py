"""Shrinking other libraries' estimates."""

import pickle

import linearmodels
import numpy as np
import pandas as pd
import pyfixest
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import stats

import sm_biased as smb
from benchmarks.shrink_risk import MODELS, simulated_risks
from sm_biased import rules
from tests.core.test_rule_contract import KINDS, example

RNG = np.random.default_rng(0)
NAMES = [f"x{n}" for n in range(1, 7)]
DATA = pd.DataFrame(RNG.normal(size=(600, 6)), columns=NAMES).assign(g=np.arange(600) % 15)
DATA["y"] = DATA.x1 + DATA.x2 / 8 + RNG.normal(size=600)
DATA = DATA.assign(
    won=(DATA.y > 0) * 1, n=RNG.poisson(np.exp(DATA.x1 / 2 + RNG.normal(size=600) / 2))
)
DATA["z"] = DATA.x1 + RNG.normal(size=600)
RIGHT, DOUBTFUL = " + ".join(NAMES), "x2 = x3 = x4 = x5 = x6 = 0"
LOGIT = smf.logit(f"won ~ {RIGHT}", DATA).fit(disp=0)


def two_stage():
    iv = pytest.importorskip("linearmodels.iv")
    return iv.IV2SLS.from_formula(f"y ~ 1 + [x1 ~ z] + {RIGHT[5:]}", DATA).fit()


SOURCES = {
    "logit": lambda: LOGIT,
    "probit": lambda: smf.probit(f"won ~ {RIGHT}", DATA).fit(disp=0),
    "negative binomial": lambda: smf.negativebinomial(f"n ~ {RIGHT}", DATA).fit(disp=0),
    "glm": lambda: smf.glm(f"n ~ {RIGHT}", DATA, family=sm.families.Poisson()).fit(cov_type="HC0"),
    "huber": lambda: smf.rlm(f"y ~ {RIGHT}", DATA).fit(),
    "median": lambda: smf.quantreg(f"y ~ {RIGHT}", DATA).fit(),
    "gee": lambda: smf.gee(f"y ~ {RIGHT}", "g", DATA).fit(),
    "arima": lambda: sm.tsa.ARIMA(DATA.y, DATA[NAMES], order=(1, 0, 0)).fit(),
    "2sls": two_stage,
    "fixest": lambda: pytest.importorskip("pyfixest").feols(f"y ~ {RIGHT} | g", DATA),
    "pair": lambda: (LOGIT.params, LOGIT.cov_params()),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_the_columns_follow_from_the_wald_statistic(source):
    result = smb.shrink(source(), restriction=DOUBTFUL)
    params, cov, table = result.params, result.cov_params(), result.params_table
    wald = params[NAMES[1:]] @ np.linalg.solve(cov.loc[NAMES[1:], NAMES[1:]], params[NAMES[1:]])
    step = cov[NAMES[1:]] @ np.linalg.solve(cov.loc[NAMES[1:], NAMES[1:]], params[NAMES[1:]])
    assert list(table) == ["base", "stein", "pretest", "restricted"]
    assert_allclose(table["restricted"], params - step, atol=1e-10)
    assert_allclose(table["stein"], params - min(3 / wald, 1) * step, atol=1e-10)
    assert result.hypothesis.fvalue == pytest.approx(wald / 5)
    text = str(result.summary()) + str(result.paper_table()) + result.risk().to_string()
    assert "asymptotic" in text and "Guaranteed" not in text
    for word in ("OLS", "R-squared", "Durbin", "Condition", "least squares", "prediction"):
        assert word not in text.replace(result._fit.design.base.label, "")
    loaded = pickle.loads(pickle.dumps(result))
    assert str(loaded.summary()) == str(result.summary())
    assert_frame_equal(loaded.tidy(), result.tidy())


def test_the_base_keeps_its_own_inference_and_predictions():
    result = smb.shrink(LOGIT, restriction=DOUBTFUL)
    for name in ("params", "bse", "pvalues"):
        assert_allclose(getattr(result, name), getattr(LOGIT, name))
    assert result.hypothesis.pvalue == pytest.approx(
        LOGIT.wald_test(np.eye(7)[2:], scalar=True).pvalue
    )
    stein = result.estimates["stein"]
    expected = stats.logistic.cdf(sm.add_constant(DATA[NAMES]) @ stein.params.to_numpy())
    assert_allclose(stein.predict(DATA[:5]), expected[:5])
    with pytest.raises(ValueError, match="not saved"):
        pickle.loads(pickle.dumps(stein)).predict(DATA)


def test_the_default_restriction_spares_constants_and_dispersions():
    result = smb.shrink(SOURCES["negative binomial"]())
    restricted = result.params_table["restricted"]
    assert result.hypothesis.df_num == 6 and (restricted[NAMES] == 0).all()
    assert restricted["alpha"] > 0


@pytest.mark.parametrize("name", ["logit", "negative binomial"])
def test_a_smaller_model_keeps_the_constant_and_the_dispersion(name):
    source = SOURCES[name]()
    found, expected = (smb.shrink(source, restriction=text) for text in ("~ x1", DOUBTFUL))
    assert_frame_equal(found.params_table, expected.params_table)
    assert smb.shrink(source, restriction="~ 0 + x1").hypothesis.df_num == 6


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_each_rule_agrees_with_its_regression_form_or_is_refused_by_name(kind):
    rule, (params, cov) = example(kind), (LOGIT.params, LOGIT.cov_params())
    if rule.needs_regressors:
        with pytest.raises(smb.NotApplicable, match=kind.__name__):
            smb.shrink(LOGIT, {"rule": rule})
        return
    result = smb.shrink(LOGIT, {"rule": rule})
    assert (
        " nan" not in str(result.summary()) and "OLS" not in result.estimates["rule"].guarantee.text
    )
    if "Prior" not in kind.__name__ and kind is not rules.BayesPretest:  # Their g counts rows.
        # A regression with the same estimate, the same covariance and a huge number of rows.
        rows = np.linalg.qr(np.column_stack([np.ones(200_000), RNG.normal(size=(200_000, 7))]))[0]
        upper = np.linalg.cholesky(np.linalg.inv(cov)).T
        exog = pd.DataFrame(rows[:, :7] @ upper, columns=params.index)
        twin = smb.BiasedRegression(exog @ params + np.sqrt(200_000 - 7) * rows[:, 7], exog)
        assert_allclose(result.params_table["rule"], twin.fit_rule(rule).params, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cov_type": "HC3", "use_t": True},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 2}, "use_t": True},
        {"cov_type": "cluster", "cov_kwds": {"groups": DATA.g[1:]}, "use_t": True},
    ],
)
def test_a_least_squares_result_gives_the_regression_comparison(options):
    def half(values):
        return values / 2

    data, formula = DATA.assign(x2=DATA.x2.shift(), w=1 + DATA.g), "y ~ half(x1) + x2 + C(g % 3)"
    result = smb.shrink(smf.wls(formula, data, weights=data.w).fit(**options))
    expected = smb.BiasedRegression.from_formula(formula, data, weights="w").fit(**options)
    assert str(result.summary()) == str(expected.summary())
    assert_allclose(
        result.estimates["ridge"].predict(data), expected.estimates["ridge"].predict(data)
    )
    arrays = smb.shrink(sm.OLS(DATA.y.to_numpy(), DATA[NAMES].to_numpy()).fit())
    assert arrays.params_table.columns[0] == "ols"


def test_a_singular_covariance_is_refused():
    with pytest.raises(ValueError, match="singular"):
        smb.shrink((np.ones(3), np.ones((3, 3))))


@pytest.mark.parametrize("name", MODELS)
def test_steins_risk_is_near_the_printed_figure(name):
    simulated, printed = simulated_risks(name, 0, samples=100)
    assert simulated < 0.6 and simulated == pytest.approx(printed, abs=0.1)


def test_effects_do_not_turn_slopes_into_constants_or_make_the_covariance_singular():
    data = DATA.set_index(pd.MultiIndex.from_product([range(60), range(10)]))
    exog, unit = data[NAMES], data.index.to_frame()[[0]].astype("category")
    absorbing = linearmodels.iv.AbsorbingLS(data.y, exog, absorb=unit).fit()
    panel = linearmodels.PanelOLS(data.y, sm.add_constant(exog), entity_effects=True)
    for source in (absorbing, panel.fit(cov_type="clustered", cluster_entity=True)):
        result = smb.shrink(source)
        assert (result.params_table.loc[NAMES, "restricted"] == 0).all()
        assert_allclose(result.bse, source.std_errors, rtol=1e-6)


def test_ranges_of_levels_in_other_spellings():
    data = DATA.assign(t=np.random.default_rng(0).integers(6, size=600))
    event = smb.shrink(pyfixest.feols("y ~ x1 + i(t, ref=3) | g", data), restriction="t[0:2] = 0")
    assert event.hypothesis.df_num == 3
    assert len(event.plot_event_study("t").axes[0].get_xticks()) == 6
    fit = smf.ols("y ~ x1 + C(t)", data).fit()
    assert (
        smb.shrink((fit.params, fit.cov_params()), restriction="C(t)[2:] = 0").hypothesis.df_num
        == 4
    )


def test_least_squares_keeps_its_own_errors_and_order_of_columns():
    data = DATA.assign(hi=DATA.x3 > 0).set_axis(
        pd.Timestamp(0) + pd.to_timedelta(DATA.n.cumsum() + DATA.index, "D")
    )
    source = smf.ols("y ~ x1 + hi + x2", data).fit(cov_type="HAC", cov_kwds={"maxlags": 5})
    result = smb.shrink(source, restriction=np.eye(4)[[1]])
    assert_allclose(result.bse, source.bse)
    assert result.params_table.loc["hi[T.True]", "restricted"] == 0


GAPS = DATA.assign(x2=DATA.x2.where(DATA.x3 > 0), w=DATA.index % 4, f=DATA.g.astype(str))


@pytest.mark.parametrize(
    ("formula", "options", "engine"),
    [
        ("y ~ x2 + standardize(x3) + f", {}, "patsy"),
        ("y ~ x1 + np.exp(x3) + f", {"weights": GAPS.w}, "patsy"),
        ("y ~ x1 + x3 + x4 + f", {"drop_cols": ["x4"]}, "patsy"),
        ("y ~ x1 + np.exp(x3) + f", {}, "formulaic"),
        ("y ~ x2 + poly(x3, 2) + f", {}, "formulaic"),
    ],
)
def test_least_squares_keeps_its_coefficients_terms_and_formula(
    formula, options, engine, monkeypatch
):
    if engine == "formulaic":
        if not hasattr(statsmodels.formula, "options"):
            pytest.skip("statsmodels 0.14 has only patsy")
        monkeypatch.setattr(statsmodels.formula.options, "formula_engine", engine)
    source = smf.wls(formula, GAPS, **options).fit()
    result = smb.shrink(source, restriction="f = 0")
    assert_series_equal(result.params, source.params, check_index_type=False)
    assert result.hypothesis.df_num == 14
    new = GAPS[40:10:-1]
    assert_allclose(result.predict(new), source.predict(new))
    stein = result.estimates["stein"]
    assert_allclose(stein.predict(GAPS)[stein.fittedvalues.index], stein.fittedvalues)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"store_data": False}])
def test_dummies_that_stand_for_a_constant_are_spared(options):
    data, formula = GAPS.assign(w=GAPS.w + 1), "y ~ 0 + f + x1 + x3 + x4"
    assert smb.shrink(pyfixest.feols(formula, data, **options)).hypothesis.df_num == 3
    stripped = smf.poisson("n" + formula[1:], data).fit(disp=0)
    stripped.remove_data()
    for source in (pyfixest.feols(formula, data, lean=True), stripped):
        with pytest.raises(ValueError, match="Give restriction="):
            smb.shrink(source)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_estimate_outside_the_parameter_space_is_announced():
    rng = np.random.default_rng(1)
    series = rng.normal(size=200).cumsum() / 5 + rng.normal(size=200)
    source = sm.tsa.UnobservedComponents(series, "llevel").fit(disp=0)
    smb.shrink(source, restriction="sigma2.irregular = 1")
    with pytest.warns(smb.InferenceWarning, match="restricted.*parameter space"):
        result = smb.shrink(source, restriction="sigma2.irregular = 9")
    assert result.params_table.loc["sigma2.level", "restricted"] < 0
    assert "parameter space" in " ".join(str(pickle.loads(pickle.dumps(result)).summary()).split())
    with pytest.warns(smb.InferenceWarning, match="parameter space"):
        smb.shrink(sm.tsa.ARIMA(series, order=(1, 0, 0)).fit(), restriction="ar.L1 = 1.2")


def test_pyfixest_likelihoods_with_event_time():
    data = DATA.assign(t=DATA.index // 150)
    for source in (
        pyfixest.fepois("n ~ x1 + i(t, ref=0) | g", data),
        pyfixest.feglm("won ~ x1 + i(t, ref=0)", data, "logit"),
    ):
        assert_allclose(smb.shrink(source, restriction="t = 0").params, source.coef())


def singular_sources():
    data = DATA.set_index(pd.MultiIndex.from_product([range(60), range(10)]))
    exog, units = sm.add_constant(data[NAMES]), data.index.to_frame().astype("category")
    panel = linearmodels.PanelOLS(data.y, exog, entity_effects=True, time_effects=True)
    yield panel.fit(cov_type="clustered", cluster_entity=True)
    yield panel.fit(cov_type="clustered", cluster_entity=True, cluster_time=True)
    absorbing = linearmodels.AbsorbingLS(data.y, exog, absorb=units[[0]])
    yield absorbing.fit(cov_type="clustered", clusters=units[0].cat.codes)
    yield smf.logit(f"won ~ {RIGHT}", DATA).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": DATA.g % 6}
    )


@pytest.mark.parametrize("source", singular_sources())
def test_only_the_restricted_part_of_a_covariance_must_be_nonsingular(source):
    doubtful, cov = NAMES[3:], source.cov if hasattr(source, "cov") else source.cov_params()
    result = smb.shrink(source, restriction="x4 = x5 = x6 = 0")
    step = cov[doubtful] @ np.linalg.solve(cov.loc[doubtful, doubtful], source.params[doubtful])
    assert_allclose(result.params_table["restricted"], source.params - step, atol=1e-9)
    assert_allclose(result.bse[doubtful] ** 2, np.diag(cov)[-3:], rtol=1e-6)
    assert_frame_equal(pickle.loads(pickle.dumps(result)).tidy(), result.tidy())


def test_the_restricted_estimate_is_called_a_projection():
    text = " ".join(str(smb.shrink(two_stage(), focus="x1").summary()).split())
    assert "projection" in text and "adapt" in text


def test_frequencies_count_and_rows_of_no_weight_hide_nothing():
    counts, family = DATA.g.to_numpy() % 3, sm.families.Binomial()
    source = smf.glm(f"won ~ {RIGHT}", DATA, family=family, freq_weights=counts).fit()
    assert smb.shrink(source).nobs == len(DATA.loc[DATA.index.repeat(counts)])
    rare = DATA.assign(rare=1.0 * ((DATA.g < 2) & ((DATA.won == 1) | (DATA.g == 0))))
    with pytest.raises(ValueError, match="separation.*rare"):
        smb.shrink(smf.glm("won ~ x1 + rare", rare, family=family, freq_weights=counts).fit())


def test_adapt_needs_no_stored_data():
    def adapted(**options):
        fits = [pyfixest.feols(f"y ~ {right}", DATA, "HC1", **options) for right in (RIGHT, "x1")]
        return smb.adapt(*fits, term="x1").conf_int()

    assert_allclose(adapted(store_data=False), adapted())


def test_what_to_statsmodels_made_is_read_as_its_comparison():
    model = smb.BiasedRegression.from_formula(f"y ~ {RIGHT}", DATA, groups="g")
    result = model.fit(restriction=DOUBTFUL)
    assert_frame_equal(
        smb.shrink(result.to_statsmodels(), restriction=DOUBTFUL).tidy(), result.tidy()
    )
    found, expected = (
        smb.adapt(one, (1.0, 0.02), corr=0.5, term="x1")
        for one in (result.to_statsmodels(), result)
    )
    assert_allclose(found.conf_int(), expected.conf_int())
