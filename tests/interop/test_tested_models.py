"""Every model and covariance that the readers accept, against the library that computed it."""

# ruff: noqa: E501 (the tables read best with a model to a line)
import linearmodels as lm
import numpy as np
import pyfixest as pf
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.discrete import conditional_models, truncated_model
from statsmodels.miscmodels.count import PoissonGMLE
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel
from statsmodels.sandbox.regression.gmm import IV2SLS

import sm_biased as smb
from sm_biased.interop import from_linearmodels, from_pyfixest, from_statsmodels, read_result
from tests.interop.support import DATA

pytestmark = pytest.mark.filterwarnings("ignore")

SLOPES, RIGHT = DATA[["x", "v", "z1"]], " ~ x + v + z1"
X, COUNTED = sm.add_constant(SLOPES), DATA.n > 0
Z = sm.add_constant(DATA[["x", "v", "z2"]])
STATSMODELS = {
    "OLS": lambda: sm.OLS(DATA.y, X),
    "WLS": lambda: sm.WLS(DATA.y, X, DATA.w),
    "GLS": lambda: sm.GLS(DATA.y, X, 0.3 ** abs(np.subtract.outer(DATA.index, DATA.index.values))),
    "GLSAR": lambda: sm.GLSAR(DATA.y, X, 0.3),
    "Logit": lambda: sm.Logit(DATA.yes, X),
    "Probit": lambda: sm.Probit(DATA.yes, X),
    "Poisson": lambda: sm.Poisson(DATA.n, X, exposure=DATA.w),
    "GLM": lambda: sm.GLM(DATA.n + 1, X, sm.families.Gamma(sm.families.links.Log()), var_weights=DATA.w),
    "NegativeBinomial": lambda: sm.NegativeBinomial(DATA.n, X),
    "NegativeBinomialP": lambda: sm.NegativeBinomialP(DATA.n, X),
    "GeneralizedPoisson": lambda: sm.GeneralizedPoisson(DATA.n, X),
    "MNLogit": lambda: sm.MNLogit(DATA.choice, X),
    "ZeroInflatedPoisson": lambda: sm.ZeroInflatedPoisson(DATA.n, X),
    "ZeroInflatedNegativeBinomialP": lambda: sm.ZeroInflatedNegativeBinomialP(DATA.n * (DATA.w > 1), X),
    "TruncatedLFPoisson": lambda: truncated_model.TruncatedLFPoisson(DATA.n + 1, X),
    "HurdleCountModel": lambda: truncated_model.HurdleCountModel(DATA.n, X),
    "OrderedModel": lambda: OrderedModel(DATA.choice, SLOPES),
    "BetaModel": lambda: BetaModel(stats.logistic.cdf(DATA.y / 3), X),
    "IV2SLS": lambda: IV2SLS(DATA.y, Z.assign(z2=DATA.d), Z),
    "RLM": lambda: sm.RLM(DATA.y, X),
    "QuantReg": lambda: sm.QuantReg(DATA.y, X),
    "MixedLM": lambda: sm.MixedLM(DATA.y + DATA.firm / 5, X, DATA.firm),
    "PHReg": lambda: sm.PHReg(np.exp(DATA.y), SLOPES, DATA.yes),
    "ConditionalLogit": lambda: conditional_models.ConditionalLogit(DATA.yes, SLOPES, groups=DATA.firm),
    "ConditionalPoisson": lambda: conditional_models.ConditionalPoisson(DATA.n, SLOPES, groups=DATA.firm),
    "GEE": lambda: sm.GEE(DATA.yes, X, DATA.firm, family=sm.families.Binomial()),
    "OrdinalGEE": lambda: sm.OrdinalGEE(DATA.choice, SLOPES, DATA.firm, cov_struct=sm.cov_struct.Independence()),
    "NominalGEE": lambda: sm.NominalGEE(DATA.choice, X, DATA.firm, cov_struct=sm.cov_struct.Independence()),
    "ARIMA": lambda: sm.tsa.ARIMA(DATA.y, SLOPES, (1, 0, 0)),
    "SARIMAX": lambda: sm.tsa.SARIMAX(DATA.y, SLOPES.assign(ones=1.0)),
    "VARMAX": lambda: sm.tsa.VARMAX(DATA[["y", "x"]], DATA[["v"]].assign(ones=1.0), trend="n"),
    "AutoReg": lambda: sm.tsa.AutoReg(DATA.y, 1, "n", True, SLOPES, period=4),
    "ARDL": lambda: sm.tsa.ARDL(DATA.y, 1, SLOPES, 1),
    "RecursiveLS": lambda: sm.RecursiveLS(DATA.y, SLOPES.assign(ones=1.0)),
    "UnobservedComponents": lambda: sm.tsa.UnobservedComponents(DATA.y, "llevel", exog=SLOPES),
    "DynamicFactor": lambda: sm.tsa.DynamicFactor(DATA[["y", "x", "d"]], 1, 1),
    "ETSModel": lambda: sm.tsa.ETSModel(DATA.y.cumsum() / 2 + 2 * DATA.v),
    "MarkovRegression": lambda: sm.tsa.MarkovRegression(DATA.v + 3 * (DATA.firm % 2), 2),
}  # fmt: skip
FIT = {
    "ZeroInflatedNegativeBinomialP": 500,
    "OrderedModel": 5000,
    "VARMAX": 500,
    "DynamicFactor": 500,
}
# What the default restriction spares, where that is more than ``const``.
SPARED = {
    **dict.fromkeys(["NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson"], "const alpha"),
    **dict.fromkeys(["PHReg", "ConditionalLogit", "ConditionalPoisson"], ""),
    "MNLogit": "const[1] const[2]",
    "ZeroInflatedPoisson": "inflate_const const",
    "ZeroInflatedNegativeBinomialP": "inflate_const const alpha",
    "HurdleCountModel": "zm_const zm_x1 zm_x2 zm_x3 const",
    "OrderedModel": "0/1 1/2",
    "BetaModel": "const precision",
    "MixedLM": "const Group Var",
    "OrdinalGEE": "I(y>0.0) I(y>1.0)",
    "NominalGEE": "const[0.0] const[1.0]",
    "ARIMA": "const sigma2",
    "SARIMAX": "ones sigma2",
    "VARMAX": "beta.ones.y beta.ones.x sqrt.var.y sqrt.cov.y.x sqrt.var.x",
    "AutoReg": "s(1,4) s(2,4) s(3,4) s(4,4)",
    "RecursiveLS": "ones",
}


def fit(name, **options):
    return STATSMODELS[name]().fit(**options | ({"maxiter": FIT[name]} if name in FIT else {}))


def test_the_lists_of_models_are_those_tested_here():
    assert STATSMODELS.keys() == from_statsmodels.MODELS.keys()
    assert LINEARMODELS.keys() == set(from_linearmodels.MODELS)
    assert PYFIXEST.keys() == from_pyfixest.MODELS.keys()


@pytest.mark.parametrize("name", STATSMODELS)
def test_statsmodels_models(name):
    source = fit(name)
    if name in from_statsmodels.COMPONENTS:
        with pytest.raises(ValueError, match="Give restriction="):
            smb.shrink(source)
        result = smb.shrink(source, restriction=np.eye(len(source.params))[-1:])
    else:
        result = smb.shrink(source, {"restricted": smb.rules.Restricted()})
        restricted = result.params_table["restricted"]
        assert " ".join(restricted.index[restricted != 0]) == SPARED.get(name, "const")
    assert_allclose(result.params, np.ravel(source.params))
    assert_allclose(result.bse, np.ravel(source.bse), rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in STATSMODELS if "Conditional" not in name])
def test_statsmodels_predictions_follow_the_coefficients(name):
    source = fit(name)
    fitted = read_result(source)
    if name in ("RecursiveLS", "ETSModel"):
        with pytest.raises(ValueError, match="cannot predict with other coefficients"):
            smb.shrink(source, restriction=np.eye(len(source.params))[-1:]).predict()
        return
    own, same, moved = (
        np.asarray(getattr(found, "predicted_values", found))
        for found in (source.predict(), *map(fitted.predict, [fitted.params, fitted.params * 0.9]))
    )
    assert_allclose(same, own)
    assert not np.allclose(moved, own, equal_nan=True)


def assert_rebuilt(source, rtol=1e-5):
    """Our own fit of the rows gives the source's estimates, and its covariance but for a factor."""
    fitted = read_result(source)
    rows = fitted.rows()
    regressors = rows.instrumented
    ours = rows.regress(regressors @ fitted.params + rows.residuals, regressors)
    columns, root = list(map(int, ours.design.names)), ours.design.root
    assert_allclose(ours.outcome.params, fitted.params[columns], atol=1e-4)
    cov, theirs = root @ ours.outcome.robust.matrix @ root.T, fitted.cov[np.ix_(columns, columns)]
    factor = np.trace(theirs) / np.trace(cov)
    assert_allclose(factor * cov, theirs, atol=rtol * np.trace(theirs))
    assert 0.75 < factor < 1.4


SANDWICHES = {
    "HC1": {},
    "HC2": {},
    "HC3": {},
    "cluster": {"groups": DATA.firm},
    "HAC": {"maxlags": 3},
    "hac-panel": {"maxlags": 2, "groups": DATA.firm % 7},  # A unit that returns counts anew.
    "hac-groupsum": {"maxlags": 2, "time": DATA.year.to_numpy() + 1990},
}


@pytest.mark.parametrize("cov_type", SANDWICHES)
@pytest.mark.parametrize("name", ["OLS", "WLS", "GLS", "Logit", "Probit", "Poisson", "GLM"])
def test_statsmodels_covariances(name, cov_type):
    source = fit(name, cov_type=cov_type, cov_kwds=SANDWICHES[cov_type])
    assert_rebuilt(source)
    assert_allclose(smb.shrink(source).bse, source.bse)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, kinds in from_statsmodels.MODELS.items()
        if "cluster" in kinds and name != "GLSAR"
    ],
)
def test_statsmodels_clusters_are_counted(name):
    source = fit(name, cov_type="cluster", cov_kwds={"groups": DATA.firm})
    fitted = read_result(source)
    assert fitted.n_clusters == 20
    assert_allclose(fitted.std_errs, np.ravel(source.bse))


@pytest.mark.parametrize("name", ["MNLogit", "NegativeBinomial"])
def test_models_with_several_rows_to_an_observation(name):
    assert_rebuilt(fit(name, cov_type="cluster", cov_kwds={"groups": DATA.firm}))


def test_estimating_equations():
    assert_rebuilt(fit("GEE"))
    data, family = DATA.sample(frac=0.7, random_state=0), sm.families.Poisson()
    model = smf.gee(
        "n ~ x + v", "firm", data, family=family, cov_struct=sm.cov_struct.Exchangeable()
    )
    assert_rebuilt(model.fit(ctol=1e-10))
    assert_rebuilt(model.fit(ctol=1e-10, cov_type="bias_reduced"))
    assert read_result(fit("GEE", cov_type="bias_reduced")).n_clusters == 20
    naive = fit("GEE", cov_type="naive")
    expected = naive.wald_test(np.eye(4)[1:], scalar=True).pvalue
    assert smb.shrink(naive).hypothesis.pvalue == pytest.approx(expected)


PANEL = DATA.set_index(["firm", "year"]).sample(frac=0.9, random_state=0)
IV, PLAIN = "y ~ 1 + x + v + [d ~ z1 + z2]", "y ~ 1 + x + v + z1"
LINEARMODELS = {
    **{name: lambda name=name: getattr(lm, name).from_formula(IV, DATA, weights=DATA.w) for name in ("IV2SLS", "IVLIML", "IVGMM", "IVGMMCUE")},
    **{name: lambda name=name: getattr(lm, name).from_formula(PLAIN, PANEL, weights=PANEL.w) for name in ("PooledOLS", "RandomEffects", "BetweenOLS", "FamaMacBeth")},
    "AbsorbingLS": lambda: lm.AbsorbingLS(DATA.y, X, absorb=DATA[["firm", "g"]].astype("category")),
    "PanelOLS": lambda: lm.PanelOLS.from_formula(PLAIN + " + EntityEffects + TimeEffects", PANEL, weights=PANEL.w),
    "FirstDifferenceOLS": lambda: lm.FirstDifferenceOLS.from_formula("y ~ x + v + z1", PANEL.sort_index()),
}  # fmt: skip


@pytest.mark.parametrize("name", LINEARMODELS)
def test_linearmodels_models(name):
    source = LINEARMODELS[name]().fit()
    result = smb.shrink(source)
    assert result.hypothesis.df_num == 3
    assert_allclose(result.params, source.params)
    assert_allclose(result.bse, source.std_errors)


BY_ENTITY = {"cov_type": "clustered", "cluster_entity": True}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            (name, options)
            for name in ("IV2SLS", "AbsorbingLS")
            for options in (
                {"cov_type": "hccm"},
                {"cov_type": "one-way", "clusters": DATA.firm},
                {"cov_type": "clustered", "clusters": DATA.year, "debiased": True},
                {"cov_type": "kernel"},
                {"cov_type": "kernel", "kernel": "newey-west", "bandwidth": 4},
            )
        ),
        *(
            (name, options)
            for name in ("PanelOLS", "PooledOLS", "FirstDifferenceOLS")
            for options in (
                {"cov_type": "robust"},
                BY_ENTITY,
                {"cov_type": "kernel"},
                {"cov_type": "autocorrelated", "bandwidth": 1},
            )
        ),
        ("IVGMM", {"cov_type": "robust"}),
        ("IVGMM", {"cov_type": "clustered", "clusters": DATA.firm}),
        ("IVGMM", {"cov_type": "kernel", "bandwidth": 3}),
        ("RandomEffects", BY_ENTITY),
        ("RandomEffects", {"cov_type": "kernel"}),
        ("BetweenOLS", {"cov_type": "robust"}),
        ("FamaMacBeth", {}),
        ("FamaMacBeth", {"cov_type": "kernel", "bandwidth": 2}),
    ],
)
def test_linearmodels_covariances(name, options):
    assert_rebuilt(LINEARMODELS[name]().fit(**options))


@pytest.mark.parametrize("name", ["IVLIML", "IVGMMCUE"])
def test_liml_and_cue_are_close_to_two_stage_fits(name):
    source = LINEARMODELS[name]().fit(cov_type="clustered", clusters=DATA.firm)
    assert smb.shrink(source).tidy()["df"].max() < 19


PYFIXEST = {
    "Feols": lambda **options: pf.feols(f"y{RIGHT} | year", DATA, weights="w", **options),
    "Feiv": lambda **options: pf.feols("y ~ x + v | year | d ~ z1 + z2", DATA, weights="w", **options),
    "Fepois": lambda **options: pf.fepois(f"n{RIGHT} | year", DATA, weights="w", **options),
    "Felogit": lambda **options: pf.feglm(f"yes{RIGHT} | year", DATA, "logit", **options),
    "Feprobit": lambda **options: pf.feglm("yes" + RIGHT, DATA, "probit", **options),
    "Fegaussian": lambda **options: pf.feglm("y" + RIGHT, DATA, "gaussian", **options),
    "Quantreg": lambda **options: pf.quantreg("y" + RIGHT, DATA, **options),
}  # fmt: skip


@pytest.mark.parametrize("name", PYFIXEST)
def test_pyfixest_models(name):
    source = PYFIXEST[name]()
    result = smb.shrink(source)
    assert result.hypothesis.df_num == 3
    assert_allclose(result.params, source.coef())
    assert_allclose(result.pvalues, source.pvalue(), atol=1e-12)


IN_PANEL = {"time_id": "year", "panel_id": "firm"}


def test_pyfixest_two_stage_covariances():
    for vcov in ("hetero", {"CRV1": "firm"}):
        assert_rebuilt(PYFIXEST["Feiv"](vcov=vcov))


@pytest.mark.parametrize("name", ["Feols", "Fepois", "Felogit", "Feprobit"])
@pytest.mark.parametrize(
    "options",
    [
        {"vcov": "hetero"},
        {"vcov": {"CRV1": "firm"}, "store_data": False},
        {"vcov": "NW", "vcov_kwargs": IN_PANEL | {"lag": 2}},
        {"vcov": "DK", "vcov_kwargs": IN_PANEL | {"lag": 1}},
    ],
)
def test_pyfixest_covariances(name, options):
    assert_rebuilt(PYFIXEST[name](**options))


@pytest.mark.parametrize(
    "options",
    [
        {"vcov": "HC2"},
        {"vcov": "HC3"},
        {"vcov": {"CRV3": "firm"}},
        {"vcov": "NW", "vcov_kwargs": {"time_id": "t", "lag": 3}},
    ],
)
def test_pyfixest_covariances_without_effects(options):
    data = DATA.assign(t=2 * np.random.default_rng(0).permutation(len(DATA)))
    assert_rebuilt(pf.feols("y" + RIGHT, data, **options))


@pytest.mark.parametrize("estimator", ["twfe", "did2s", "saturated"])
def test_pyfixest_event_studies(estimator):
    data = DATA.assign(first=DATA.firm % 3 * 3)
    source = pf.event_study(data, "y", "firm", "year", "first", estimator=estimator)
    fitted = read_result(source)
    assert fitted.n_clusters == 20
    assert_allclose(fitted.std_errs, source.se())


class OwnLogit(sm.Logit):
    pass


@pytest.mark.parametrize(
    "source",
    [
        lambda: OwnLogit(DATA.yes, X).fit(),
        lambda: PoissonGMLE(DATA.n, X).fit(method="bfgs"),
        lambda: sm.tsa.VAR(DATA[["y", "x"]]).fit(1),
        lambda: sm.tsa.ExponentialSmoothing(DATA.y).fit(),
        lambda: fit("IV2SLS").get_robustcov_results("HAC", maxlags=1),
        lambda: fit("QuantReg").get_robustcov_results("cluster", groups=DATA.firm),
        lambda: lm.SUR({"a": (DATA.y, X), "b": (DATA.d, X)}).fit(),
    ],
)
def test_what_is_not_tested_is_refused(source):
    source = source()
    with pytest.raises(ValueError, match=r"tested to read.*\(params, cov\)"):
        smb.shrink(source)
    with pytest.raises(ValueError, match="tested to read"):
        smb.adapt(source, (0.0, 1.0), corr=0.5, term="x")
