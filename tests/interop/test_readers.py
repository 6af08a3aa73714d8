"""Reading other libraries' results: each figure is checked against what the source reports."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import sm_biased as smb
from sm_biased.interop import read_result
from sm_biased.restrictions.relations import parse_relations
from tests.interop.support import DATA

RIGHT = " ~ x + C(g)"
X = sm.add_constant(DATA[["x", "v"]])
PANEL = DATA.set_index(["firm", "year"])
BY_FIRM = {"cov_type": "cluster", "cov_kwds": {"groups": DATA["firm"]}}
TWO_WAYS = {"cov_type": "cluster", "cov_kwds": {"groups": DATA[["firm", "year"]].to_numpy()}}
# Every row with ``rare`` has the outcome 1 and the count 0.
RARE = DATA.assign(rare=1.0 * ((DATA["yes"] == 1) & (DATA["n"] == 0) & (DATA["choice"] == 2)))


def quietly(fit):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return fit()


def assert_same_inference(fitted, params, limits):
    """Equal limits show that the order, the covariance and the degrees of freedom are right."""
    half = stats.t.isf(0.025, fitted.df) * fitted.std_errs
    assert_array_equal(fitted.params, np.ravel(params))
    assert_allclose(np.c_[fitted.params - half, fitted.params + half], limits, atol=1e-9)


def restricted_names(fitted, text):
    (relation,) = parse_relations(text, fitted.layout)
    return [fitted.names[column] for column in relation.matrix.argmax(axis=1)]


# For each model: how to fit it, its ancillary coefficients, and its number of clusters.
STATSMODELS = {
    "OLS": (lambda: smf.ols("y" + RIGHT, DATA).fit(), (), None),
    "OLS arrays": (lambda: sm.OLS(DATA["y"].values, X.values).fit(cov_type="HC3"), (), None),
    "OLS unwrapped": (lambda: sm.OLS(DATA["y"], X).fit().get_robustcov_results(), (), None),
    "OLS two ways": (lambda: sm.OLS(DATA["y"], X).fit(use_t=True, **TWO_WAYS), (), 8),
    "WLS": (lambda: smf.wls("y" + RIGHT, DATA, weights=DATA["w"]).fit(**BY_FIRM), (), 20),
    "GLS": (lambda: sm.GLS(DATA["y"], X, sigma=DATA["w"].values).fit(), (), None),
    "GLSAR": (lambda: sm.GLSAR(DATA["y"], X, 1).iterative_fit(), (), None),
    "Logit": (lambda: smf.logit("yes" + RIGHT, DATA).fit(**BY_FIRM), (), 20),
    "Probit": (lambda: sm.Probit(DATA["yes"].values, X.values).fit(), (), None),
    "Poisson": (lambda: smf.poisson("n" + RIGHT, DATA, exposure=DATA["w"]).fit(), (), None),
    "NegativeBinomial": (lambda: smf.negativebinomial("n" + RIGHT, DATA).fit(), ("alpha",), None),
    "NegativeBinomialP": (lambda: sm.NegativeBinomialP(DATA["n"], X).fit(), ("alpha",), None),
    "ZeroInflatedPoisson": (
        lambda: sm.ZeroInflatedPoisson(DATA["n"], X).fit(), ("inflate_const",), None,
    ),
    "GLM": (lambda: smf.glm("n" + RIGHT, DATA, family=sm.families.Poisson()).fit(), (), None),
    "RLM": (lambda: smf.rlm("y" + RIGHT, DATA).fit(), (), None),
    "QuantReg": (lambda: smf.quantreg("y" + RIGHT, DATA).fit(0.3), (), None),
    "GEE": (
        lambda: smf.gee("yes" + RIGHT, "firm", DATA, family=sm.families.Binomial()).fit(), (), 20,
    ),
    "MixedLM": (lambda: smf.mixedlm("y" + RIGHT, DATA, groups="firm").fit(), ("firm Var",), None),
    "ARIMA": (lambda: sm.tsa.ARIMA(DATA["y"], DATA[["x"]], (1, 0, 0)).fit(), ("sigma2",), None),
    "SARIMAX": (lambda: sm.tsa.SARIMAX(DATA["y"].values, trend="c").fit(), ("sigma2",), None),
    "AutoReg": (lambda: sm.tsa.AutoReg(DATA["y"], 2).fit(), (), None),
}  # fmt: skip


@pytest.mark.parametrize("case", STATSMODELS)
def test_statsmodels(case, monkeypatch):
    monkeypatch.delattr("scipy.optimize.milp")  # A sound fit needs no slow search for separation.
    fit, ancillary, n_clusters = STATSMODELS[case]
    result = quietly(fit)
    fitted = read_result(result)
    assert_same_inference(fitted, result.params, result.conf_int())
    assert (fitted.label, fitted.nobs) == (case.split()[0], result.nobs)
    assert (fitted.ancillary, fitted.n_clusters) == (ancillary, n_clusters)
    assert [name.lower() for name in fitted.constant] in (["const"], ["intercept"])
    assert fitted.slopes.sum() == len(fitted.names) - 1 - len(ancillary)
    assert fitted.names == tuple(getattr(result.params, "index", fitted.names))
    assert fitted.layout.endog_name in ("y", "yes", "n")
    if hasattr(result.model, "formula"):
        assert restricted_names(fitted, "C(g) = 0") == ["C(g)[T.b]", "C(g)[T.c]"]
    before = np.array(result.predict())
    assert not np.allclose(fitted.predict(0.5 * fitted.params), before, equal_nan=True)
    assert_allclose(fitted.predict(fitted.params), before)
    fitted.predict(0.5 * fitted.params)
    assert_array_equal(result.predict(), before)
    assert_array_equal(result.params, fitted.params)
    fitted.require_nonsingular()


def test_variances_and_thresholds_are_not_slopes():
    ordered = read_result(OrderedModel(DATA["choice"], DATA[["x", "v"]]).fit(method="bfgs"))
    assert (ordered.constant, ordered.ancillary) == ((), ("0/1", "1/2"))
    level = sm.tsa.UnobservedComponents(DATA["y"], "llevel", exog=DATA[["x"]])
    assert read_result(level.fit()).slopes.tolist() == [False, False, True]
    vector = read_result(quietly(sm.tsa.VARMAX(DATA[["y", "x"]]).fit))
    assert vector.layout.index[vector.slopes].str.startswith("L1.").tolist() == [True] * 4


def test_multinomial_logit_keeps_each_term_together():
    result = smf.mnlogit("choice" + RIGHT, DATA).fit()
    fitted = read_result(result)
    assert_array_equal(fitted.params, result.params.to_numpy().ravel())
    assert_allclose(fitted.std_errs, result.bse.to_numpy().ravel())
    assert (fitted.layout.endog_name, fitted.ancillary) == ("choice", ())
    assert fitted.constant == ("Intercept[1]", "Intercept[2]")
    assert restricted_names(fitted, "x = 0") == ["x[1]", "x[2]"]
    assert restricted_names(fitted, "C(g)[T.c][2] = 0") == ["C(g)[T.c][2]"]
    assert_allclose(fitted.predict(fitted.params, DATA[:3]), result.predict(DATA[:3]))


def test_prediction_transforms_new_rows_and_passes_exposure_on():
    result = smf.poisson("n ~ C(g) + center(x)", DATA, exposure=DATA["w"]).fit()
    new = pd.DataFrame({"g": ["c", "c"], "x": [0.0, 2.0]}, index=[7, 9])
    predicted = read_result(result).predict([0.1, 9, 0.2, 0.5], new, exposure=[2.0, 3.0])
    expected = np.exp(0.3 + 0.5 * (new["x"] - DATA["x"].mean())) * [2, 3]
    pd.testing.assert_series_equal(predicted, expected, check_names=False)


def test_a_time_series_model_forecasts_with_new_coefficients():
    fitted = read_result(sm.tsa.ARIMA(DATA["y"], order=(1, 0, 0)).fit())
    forecast = fitted.predict([1.0, 0.5, 2.0], start=160, end=161)
    assert_allclose(forecast, 1 + (DATA["y"].iloc[-1] - 1) * np.array([0.5, 0.25]))


def test_terms_of_a_formula():
    fitted = read_result(smf.ols("y ~ 0 + C(g) + x:C(g) + bs(v, df=3)", DATA).fit())
    assert fitted.constant == ("C(g)[a]", "C(g)[b]", "C(g)[c]")
    assert len(restricted_names(fitted, "C(g):x = 0")) == 3
    term = fitted.layout.terms[0]
    assert (term.levels, term.contrast.tolist()) == (("a", "b", "c"), np.eye(3).tolist())


def test_formulaic_as_statsmodels_engine(monkeypatch):
    pytest.importorskip("formulaic")
    if not hasattr(statsmodels.formula, "options"):
        pytest.skip("statsmodels 0.14 has only patsy")
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", "formulaic")
    fitted = read_result(smf.logit("yes ~ g * x", DATA).fit())
    assert restricted_names(fitted, "x:g = 0") == ["g[T.b]:x", "g[T.c]:x"]


def test_a_constrained_fit_converged_and_is_singular():
    fitted = read_result(smf.glm("y ~ x + v", DATA).fit_constrained("x = v"))
    with pytest.raises(ValueError, match="rank 2 of 3, in x, v"):
        fitted.require_nonsingular()


def test_results_without_their_data():
    result = smf.negativebinomial("n" + RIGHT, DATA).fit()
    result.remove_data()
    fitted = read_result(result)
    assert (fitted.constant, fitted.ancillary, fitted.nobs) == (("Intercept",), ("alpha",), 160)


def test_our_own_results():
    model = smb.BiasedRegression.from_formula("y ~ v + x + C(g)", DATA)
    result = model.fit(restriction="v = x = C(g) = 0", calibrate=False, **BY_FIRM)
    fitted = read_result(result)
    assert_same_inference(fitted, result.params, result.conf_int())
    assert (fitted.n_clusters, fitted.constant) == (20, ("Intercept",))
    assert len(restricted_names(fitted, "g = 0")) == 2
    with pytest.raises(ValueError, match="Stein.* already shrunk"):
        read_result(result.estimates["stein"])


IV = "y ~ 1 + x + C(g) + [d ~ z1 + z2]"
FIRMS = {"cov_type": "clustered", "clusters": DATA["firm"]}
LINEARMODELS = {
    "2SLS": (lambda lm: lm.IV2SLS.from_formula(IV, DATA).fit(debiased=True, **FIRMS), 20),
    "OLS": (lambda lm: lm.IV2SLS.from_formula("y ~ 1 + x + C(g)", DATA).fit(), None),
    "LIML": (lambda lm: lm.IVLIML.from_formula(IV, DATA).fit(cov_type="kernel", bandwidth=7), None),
    "GMM": (lambda lm: lm.IVGMM.from_formula(IV, DATA).fit(**FIRMS), 20),
    "PanelOLS": (
        lambda lm: lm.PanelOLS.from_formula("y ~ 1 + x + C(g) + EntityEffects", PANEL).fit(
            cov_type="clustered", cluster_entity=True, cluster_time=True
        ),
        8,
    ),
    "RandomEffects": (
        lambda lm: lm.RandomEffects.from_formula("y ~ 1 + x + C(g)", PANEL).fit(),
        None,
    ),
    "BetweenOLS": (lambda lm: lm.BetweenOLS.from_formula("y ~ 1 + x + C(g)", PANEL).fit(), None),
    "FamaMacBeth": (lambda lm: lm.FamaMacBeth.from_formula("y ~ 1 + x + C(g)", PANEL).fit(), 8),
}


@pytest.mark.parametrize("label", LINEARMODELS)
def test_linearmodels(label):
    fit, n_clusters = LINEARMODELS[label]
    result = fit(pytest.importorskip("linearmodels"))
    fitted = read_result(result)
    assert_same_inference(fitted, result.params, result.conf_int())
    assert (fitted.label, fitted.n_clusters, fitted.nobs) == (label, n_clusters, result.nobs)
    assert (fitted.layout.endog_name, fitted.constant) == ("y", ("Intercept",))
    assert restricted_names(fitted, "g = 0") == ["C(g)[T.b]", "C(g)[T.c]"]
    assert_allclose(fitted.predict(1.0 * (fitted.layout.index == "x")), DATA["x"])


def test_linearmodels_predicts_only_from_finished_columns():
    model = pytest.importorskip("linearmodels").IV2SLS
    fitted = read_result(model.from_formula("y ~ 1 + x + [d ~ z1]", DATA).fit())
    assert fitted.predict([1, 2, 3], {"d": [1.0], "x": [10.0]}).tolist() == [24]
    with pytest.raises(ValueError, match=r"lack C\(g\)\[T.b\]"):
        read_result(model.from_formula(IV, DATA).fit()).predict(np.ones(5), DATA)


PYFIXEST = {
    "OLS": (lambda pf: pf.feols("y" + RIGHT, DATA, vcov="HC3"), None),
    "Fixed effects": (lambda pf: pf.feols(f"y{RIGHT} | firm", DATA, {"CRV1": "firm + year"}), 8),
    "2SLS": (lambda pf: pf.feols(f"y{RIGHT} | d ~ z1", DATA, vcov={"CRV1": "firm"}), 20),
    "Poisson": (lambda pf: pf.fepois(f"n{RIGHT} | year", DATA), None),
    "Logit": (lambda pf: pf.feglm("yes" + RIGHT, DATA, family="logit"), None),
}


@pytest.mark.parametrize("label", PYFIXEST)
def test_pyfixest(label):
    fit, n_clusters = PYFIXEST[label]
    pf = pytest.importorskip("pyfixest")
    result = quietly(lambda: fit(pf))
    fitted = read_result(result)
    assert_same_inference(fitted, result.coef(), result.confint())
    assert (fitted.label, fitted.n_clusters, fitted.nobs) == (label, n_clusters, 160)
    assert restricted_names(fitted, "C(g) = 0") == ["C(g)[T.b]", "C(g)[T.c]"]
    if label in ("OLS", "Logit"):
        only_x = 1.0 * (fitted.layout.index == "x")
        assert_allclose(fitted.predict(only_x), DATA["x"])
        assert_allclose(fitted.predict(only_x, newdata=DATA[5:7]), DATA["x"][5:7])
    else:
        assert fitted.predict is None


def test_pyfixest_event_studies_lean_fits_and_refusals():
    pf = pytest.importorskip("pyfixest")
    fitted = read_result(pf.feols("y ~ i(year, d, ref=0) + x | firm", DATA, lean=True))
    assert len(restricted_names(fitted, "year:d = 0")) == 7
    with pytest.raises(TypeError, match="fetch_model"):
        read_result(pf.feols("y ~ sw(x, v)", DATA))
    with pytest.raises(ValueError, match="did not converge"):
        read_result(pf.fepois("n ~ x", DATA, iwls_maxiter=2))
    with pytest.raises(ValueError, match="separation.* rare "):
        read_result(quietly(lambda: pf.fepois("n ~ x + rare | year", RARE)))


@pytest.mark.parametrize(
    "fit",
    [
        lambda: smf.logit("yes ~ x", DATA).fit(maxiter=1),
        lambda: smf.glm("n ~ x", DATA, family=sm.families.Poisson()).fit(maxiter=1),
        lambda: smf.rlm("y ~ x", DATA).fit(maxiter=2),
        lambda: smf.quantreg("y ~ x", DATA).fit(0.2, max_iter=3),
        lambda: smf.gee("y ~ x", "firm", DATA).fit(maxiter=1, start_params=np.zeros(2)),
        lambda: smf.mixedlm("y ~ x", DATA, groups="firm").fit(method="nm", maxiter=1),
        lambda: sm.tsa.SARIMAX(DATA["y"], order=(1, 0, 1)).fit(maxiter=1),
    ],
)
def test_fits_that_stopped_early_are_refused(fit):
    with pytest.raises(ValueError, match="did not converge"):
        read_result(quietly(fit))


@pytest.mark.parametrize(
    "fit",
    [
        lambda: smf.logit("yes ~ x + rare", RARE).fit(),
        lambda: smf.probit("yes ~ x + rare", RARE).fit(method="bfgs"),
        lambda: smf.glm("yes ~ x + rare", RARE, family=sm.families.Binomial()).fit(),
        lambda: smf.glm("n ~ x + rare", RARE, family=sm.families.Poisson()).fit(),
        lambda: smf.mnlogit("choice ~ x + rare", RARE).fit(method="bfgs"),
    ],
)
def test_separation_is_found_even_if_the_optimiser_is_content(fit):
    with pytest.raises(ValueError, match=r"separation: a combination of rare\b"):
        read_result(quietly(fit))


def test_extreme_probabilities_alone_are_not_separation():
    data = DATA.assign(x=np.r_[DATA["x"][:-1], 200], yes=np.r_[DATA["yes"][:-1], 1])
    assert read_result(quietly(smf.logit("yes ~ x", data).fit)).label == "Logit"


@pytest.mark.parametrize(
    "fit",
    [
        lambda: sm.OLS(DATA["y"], X).fit_regularized(alpha=0.1),
        lambda: sm.OLS(DATA["y"], X).fit_regularized(alpha=0.1, refit=True),
        lambda: sm.GLM(DATA["y"], X).fit_regularized(alpha=0.1),
        lambda: sm.Logit(DATA["yes"], X).fit_regularized(alpha=1),
        lambda: sm.MixedLM(DATA["y"].values, X.values, DATA["firm"]).fit_regularized(maxit=1),
    ],
)
def test_regularised_fits_are_refused(fit):
    with pytest.raises(ValueError, match="regularised"):
        read_result(quietly(fit))


@given(st.permutations("abc"), st.permutations("abc"))
def test_a_covariance_is_matched_by_name(rows, columns):
    cov = pd.DataFrame([[4, 1, 2], [1, 5, 3], [2, 3, 6]], list("abc"), list("abc"))
    for shuffled in (cov.loc[rows, columns], cov.loc[rows, columns].to_dict()):
        assert_array_equal(read_result(({"a": 1, "b": 2, "c": 3}, shuffled)).cov, cov)


def test_pairs_are_named_and_copied():
    params, cov = np.ones(2), np.eye(2)
    fitted = read_result((params, cov))
    assert (fitted.names, fitted.df, fitted.predict) == (("x1", "x2"), np.inf, None)
    assert not np.shares_memory(fitted.params, params) and not np.shares_memory(fitted.cov, cov)
    labelled = read_result((params, pd.DataFrame(cov, columns=["const", "b"])))
    assert labelled.slopes.tolist() == [False, True]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (([1, 2], [1, 1]), r"shapes \(2,\) and \(2,\).*np.diag"),
        (([1, 2], np.eye(3)), "a row for each"),
        (([], np.eye(0)), "one or more"),
        (([1, np.nan], np.eye(2)), "must be finite.* x2"),
        (([1, 2], [[1, 0], [0, np.inf]]), "must be finite.* for x2"),
        (([1, 2], [[1, np.nan], [np.nan, 1]]), "must be finite"),
        (([1, 2], [[-1, 0], [0, 1]]), "negative variance"),
        (([1, 2], [[1e-20, 5e-21], [0, 1e-20]]), "symmetric"),
        ((["a", "b"], np.eye(2)), "real numbers"),
        ((pd.Series([1, 2], ["a", "a"]), np.eye(2)), "distinct names"),
        (({"a": 1, "b": 2}, pd.DataFrame(np.eye(2), ["a", "c"], ["a", "c"])), "labelled with"),
        (sm.OLS(DATA["y"], X), r"fit\(\) returns.*got OLS"),
        ("logit", "got str"),
    ],
)
def test_unusable_input_is_refused(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read_result(given)


@given(st.lists(st.floats(-60, 60), min_size=3, max_size=3))
def test_singularity_does_not_depend_on_units(powers):
    units = np.outer(*[10.0 ** np.array(powers)] * 2)
    read_result((np.ones(3), units * (0.999 + 0.001 * np.eye(3)))).require_nonsingular()
    singular = read_result((np.ones(3), units * [[1, 0, 1], [0, 1, 0], [1, 0, 1]]))
    singular.require_nonsingular(np.eye(3)[:2])
    with pytest.raises(ValueError, match="rank 2 of 3, in x1, x3"):
        singular.require_nonsingular()


def test_singular_fits_say_why(longley):
    read_result(
        sm.OLS(longley["TOTEMP"], sm.add_constant(longley.iloc[:, 1:])).fit()
    ).require_nonsingular()
    collinear = read_result(quietly(smf.ols("y ~ x + v + I(2 * v)", DATA).fit))
    assert collinear.unidentified == ("v", "I(2 * v)")
    few = smf.ols("y ~ x + v + d", DATA).fit(
        cov_type="cluster", cov_kwds={"groups": DATA["firm"] % 3}
    )
    for fitted, message in [(collinear, "collinear"), (read_result(few), "3 clusters are too few")]:
        with pytest.raises(ValueError, match=message):
            fitted.require_nonsingular()
