"""The ridge family against other programs' numbers."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.preprocessing import StandardScaler

import sm_biased as smb
from sm_biased.core.outcome import Truth
from sm_biased.rules import WALS, Liu, PrincipalComponents, Ridge
from tests.ridge_support import FRAME, WEIGHTS, model_of
from tests.support import CASES, ROOT, design_of, reference, reference_risks

pytestmark = pytest.mark.filterwarnings("ignore::sm_biased.InferenceWarning")
every_case = pytest.mark.parametrize("case", CASES)
PINNED = json.loads((ROOT / "tests" / "pinned" / "ridge.json").read_text())
LMRIDGE_NAMES = {
    "HKB": "hkb", "mHKB": "thisted", "DSk": "dwivedi-srivastava", "LW76": "lawless-wang",
    "KibGM": "kibria-gm", "KibMED": "kibria-median", "KAD4": "dorugade",
    **{f"KM{i}": f"km{i}" for i in range(2, 7)}, **{f"KMN{i}": f"km{i}" for i in range(8, 13)},
}  # fmt: skip


@cache
def load(case):
    data, values = reference(case)
    return smb.BiasedRegression.from_formula(values["formula"], data), values


def close(actual, expected, rtol=2e-8):
    assert_allclose(actual, expected, rtol=rtol, atol=1e-13 * np.max(np.abs(expected)))


@every_case
def test_path_matches_mass_lmridge_mgcv_genridge_and_sklearn(case):
    model, values = load(case)
    blocks, nobs, fit = values["ridge"], values["nobs"], model.fit()
    path, lmridge = fit.ridge_path(blocks["mass"]["k"]), blocks["lmridge"]

    for program in ("mass", "lmridge", "mgcv"):
        close(path["params"], blocks[program]["params"])
    close([fit.k_to("mass", k) for k in path.index], blocks["mass"]["lambda"])
    close(path["rss"] / (nobs + 1 - path["df"]) ** 2, blocks["mass"]["gcv"])
    close(path["df"], blocks["mgcv"]["edf"])
    close(path["gcv"], blocks["mgcv"]["gcv"])
    close(path["sampling_se"].iloc[:, 1:], blocks["genridge"]["slope_bse"])
    close(path["vif"], lmridge["vif"])
    close(path["bias2"], lmridge["bias2"])
    close(path["variance"] / fit.scale * lmridge["scale"], lmridge["variance"])
    close(path["loo"] * nobs, lmridge["press"])
    close(path["loo"].iloc[1:], blocks["sklearn"]["loo_mse"])
    centered = blocks["sklearn_centered"]
    close(fit.ridge_path(centered["alpha"], scaling="none")["params"], centered["params"])


@every_case
def test_named_standard_errors_match_lmridge_mgcv_and_genridge(case):
    model, values = load(case)
    blocks = values["ridge"]
    for row, k in enumerate(blocks["mass"]["k"]):
        errors = model.fit_rule(Ridge(k)).standard_errors
        close(errors("sampling").iloc[1:], blocks["genridge"]["slope_bse"][row])
        close(errors("sampling", scale="lmridge").iloc[1:], blocks["lmridge"]["slope_bse"][row])
        close(errors("sampling", scale="mgcv"), blocks["mgcv"]["bse"][row])
        close(errors("posterior", scale="mgcv"), blocks["mgcv"]["bse_bayes"][row])


@every_case
def test_published_formulas_for_k_match_r(case):
    model, values = load(case)
    blocks, fit = values["ridge"], model.fit()
    ours = fit.ridge_penalties(df_resid=fit.df_resid + 1)["k"]
    for theirs, name in LMRIDGE_NAMES.items():
        assert_allclose(ours[name], blocks["lmridge"]["k_rules"][theirs], rtol=2e-8, err_msg=name)
    close(model.fit_rule(Ridge("thisted")).k_to("mass"), blocks["mass"]["kHKB"])
    cule = model.fit_rule(Ridge("cule"))
    close(cule.tuning["k"], blocks["cule"]["k"])
    close(cule.params, blocks["cule"]["params"])


@every_case
def test_searches_do_no_worse_than_the_grids_of_other_programs(case):
    model, values = load(case)
    fit = model.fit()
    chosen = fit.ridge_penalties()["k"]
    assert fit.ridge_path(chosen["loo"])["loo"].item() <= min(values["ridge"]["sklearn"]["loo_mse"])
    assert fit.ridge_path(chosen["gcv"])["gcv"].item() <= min(values["ridge"]["mgcv"]["gcv"])


@pytest.mark.parametrize("case", sorted(set(CASES) - {"acetylene", "longley"}))
def test_a_penalised_intercept_matches_lrmest(case):
    model, values = load(case)
    fit = smb.BiasedRegression(model.endog, model.exog, hasconst=False).fit()
    ridge, liu = values["ridge"]["lrmest"], values["liu"]["lrmest"]
    paths = fit.ridge_path(ridge["k"], scaling="none"), fit.liu_path(liu["d"], scaling="none")
    for path, block in zip(paths, (ridge, liu)):
        close(path["params"], block["params"])
        close(path["sampling_se"], block["bse"])
        close(path["mse"], block["mse"])


@every_case
@pytest.mark.parametrize(("key", "scaling"), [("unit_length", "correlation"), ("centered", "none")])
def test_liu_matches_liureg(case, key, scaling):
    model, values = load(case)
    block, fit = values["liu"][key], model.fit()
    close(fit.liu_path(block["d"], scaling=scaling)["gcv"] / values["nobs"], block["gcv"])
    for d, params, bse in zip(block["d"], block["params"], block["slope_bse"]):
        result = model.fit_rule(Liu(d, scaling))
        close(result.params, params)
        close(result.standard_errors("sampling", scale="lmridge").iloc[1:], bse)
    # liureg divides RSS by one more degree of freedom than is left.
    design = model.stats.design
    rss = design.observed.rss * fit.df_resid / (fit.df_resid + 1)
    for name in ("opt", "mm", "cl"):
        estimate = Liu(name, scaling).apply(design, design.outcome(design.observed.scores, rss))
        close(estimate.tuning["unclipped"], block["d_rules"][f"d{name}"], 1e-7)


@every_case
@pytest.mark.parametrize(("key", "scaling"), [("scaled", "correlation"), ("centered", "none")])
def test_principal_components_match_pls(case, key, scaling):
    model, values = load(case)
    block = values["pcr"][key]
    for row, count in enumerate(block["ncomp"]):
        result = model.fit_rule(PrincipalComponents(count, scaling=scaling))
        close(result.params, block["params"][row])
        close(result.ssr, block["ssr"][row])
        close(result.tuning["explained"], sum(block["explained"][:count]))
    errors = model.fit_rule(PrincipalComponents(1, scaling=scaling)).cross_validate(values["nobs"])
    close(errors["mse"].iloc[-1] * values["nobs"], block["press"][0])


@every_case
def test_wals_matches_r(case):
    model, values = load(case)
    for block in values["wals"]:
        result = model.fit_rule(WALS(block["focus"], block["prior"], block["symmetric"]))
        close(result.params, block["params"])
        close(result.standard_errors("posterior"), block["bse"])


def test_dropping_a_component_imposes_maddalas_restriction():
    model, values = load("french_imports")
    rule = PrincipalComponents(2)
    ((_, doprod, stock, consum),) = rule.hypothesis(model.stats.design).matrix
    assert -doprod / consum == pytest.approx(values["published"][0]["sd_ratio"], abs=5e-4)
    assert abs(stock / consum) < 0.001
    # The book rounds the two loadings to equality, which makes the ratio that of the deviations.
    assert "-1.453*doprod - 0.0007878*stock + consum = 0" in " ".join(
        str(model.fit_rule(rule).summary()).split()
    )


def test_path_matches_recorded_sas_output():
    model, values = load("acetylene")
    sas = values["published"][0]
    path = model.fit().ridge_path(sas["k"])
    assert np.all(
        np.abs(path["params"].to_numpy() - sas["params"])
        <= 0.6 * 0.1 ** np.array(sas["params_decimals"])
    )
    assert_allclose(path["rmse"], sas["rmse"], atol=1e-5)
    assert_allclose(path["vif"], sas["vif"], atol=0.006)
    result = model.fit_rule(Ridge(sas["k"][1]))
    ratio = result.standard_errors("sampling", scale="sas") / result.standard_errors("sampling")
    assert_allclose(ratio, sas["rmse"][1] / np.sqrt(result.scale), rtol=1e-5)


def test_exact_risk_matches_the_tabulated_values():
    table = reference_risks().query("estimator == 'ridge_orthonormal'")
    assert len(table)
    for row in table.to_dict("records"):
        noise = np.random.default_rng(0).standard_normal((row["dof"] + row["K"], row["K"]))
        columns = np.linalg.qr(noise - noise.mean(axis=0))[0]
        design = design_of(pd.DataFrame(columns, columns=["y", *"abcd"]))
        truth = Truth(np.sqrt(2 * row["lambda"]) * np.eye(row["K"])[-1], 1.0)
        risk = np.trace(Ridge(row["parameter"]).error_moments(design, truth).mse) / row["K"]
        assert risk == pytest.approx(row["relative_risk"], abs=1e-9)


def stackloss(**options):
    data = sm.datasets.stackloss.load_pandas()
    return smb.BiasedRegression(data.endog, sm.add_constant(data.exog), **options)


@pytest.mark.parametrize(
    ("program", "key", "scaling", "weights"),
    [
        ("mass", "params", "correlation", None),
        ("glmnet", "params", "correlation", None),
        ("glmnet", "unscaled", "none", None),
        ("glmnet", "weighted", "correlation", 1.0 + np.arange(1, 22) % 3),
    ],
)
def test_converted_penalties_reproduce_r(program, key, scaling, weights):
    model, block = stackloss(weights=weights), PINNED[program]
    k = model.fit().k_from(program, block["lambda"], scaling=scaling)
    result = model.fit_rule(Ridge(k, scaling))
    assert_allclose(result.params, block[key], rtol=1e-8)
    assert result.k_to(program) == pytest.approx(block["lambda"])


def test_choices_on_stackloss_match_mgcv_mass_and_pls():
    model = stackloss()
    for name, expected in PINNED["mgcv"].items():
        tuning = model.fit_rule(Ridge(name)).tuning
        assert_allclose([tuning["k"], tuning["df"]], [expected["k"], expected["df"]], rtol=1e-6)
    close(model.fit_rule(Ridge("thisted")).k_to("lm.ridge"), PINNED["mass"]["kHKB"])
    close(model.fit_rule(PrincipalComponents(2, scaling="none")).params, PINNED["pcr"])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("scaling", ["correlation", "none"])
def test_converted_penalties_reproduce_sklearn_and_statsmodels(scaling, weights):
    result = model_of(weights=weights).fit_rule(Ridge(0.3, scaling))
    y, x = FRAME["y"], FRAME.drop(columns="y")

    columns = x if scaling == "none" else StandardScaler().fit_transform(x, sample_weight=weights)
    peer = linear_model.Ridge(result.k_to("scikit-learn")).fit(columns, y, sample_weight=weights)
    assert_allclose(result.fittedvalues, peer.predict(columns), rtol=1e-10)

    alpha = result.k_to("statsmodels")
    peer = sm.WLS(y, sm.add_constant(x), 1.0 if weights is None else weights)
    assert_allclose(result.params, peer.fit_regularized(alpha=alpha.to_numpy(), L1_wt=0).params)
    assert result.k_from("statsmodels", alpha[::-1]) == pytest.approx(0.3)


def test_conversions_that_would_mislead_are_refused(grunfeld):
    fit = model_of().fit()
    with pytest.raises(ValueError, match="No k reproduces"):
        fit.k_from("statsmodels", 1.0)
    with pytest.raises(ValueError, match="always scales"):
        fit.k_to("sas", scaling="none")
    with pytest.raises(ValueError, match="Only plain ridge"):
        model_of().fit_rule(Ridge(unpenalized="x1")).k_to("mass")
    with pytest.raises(ValueError, match="weighted fit"):
        model_of(weights=WEIGHTS).fit().k_to("mass")
    with pytest.raises(ValueError, match="with sigma"):
        model_of(sigma=np.eye(30) + 0.1).fit().k_to("statsmodels")
    with pytest.raises(ValueError, match="give the k"):
        fit.estimates["stein"].k_to("mass")
    with pytest.raises(ValueError, match="base level"):
        smb.RidgeRegression.from_formula("invest ~ value + firm", grunfeld).fit().k_to("glmnet")
    with pytest.raises(ValueError, match="without a constant"):
        smb.RidgeRegression.from_formula("y ~ 0 + x1 + x2", FRAME).fit().k_to("mass")
