"""Weights, known error covariances and robust covariances, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import toeplitz

import sm_biased as smb
from tests.support import collinear_frame, formula_of

RESTRICTION = "x1 = 0, x2 = 0, x3 = 0, x4 + x5 = 0"


def panel(nobs, correlation=0.5):
    frame = collinear_frame(nobs, correlation=correlation)
    formula, rng = formula_of(frame), np.random.default_rng(3)
    extra = {"w": rng.uniform(0.2, 3, nobs), "a": rng.integers(0, max(30, nobs // 50), nobs)}
    return formula, frame.assign(**extra, b=np.arange(nobs) * 45 // nobs)


def assert_same_ols(ours, theirs):
    names = "params bse pvalues resid wresid fittedvalues scale rsquared_adj fvalue llf aic"
    for name in names.split():
        assert_allclose(
            getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-10, err_msg=name
        )
    assert_allclose(ours.conf_int(), theirs.conf_int(), rtol=1e-7)


@pytest.mark.parametrize(("nobs", "correlation"), [(90, 0.5), (20_000, 0.5), (9_000, 0.999999)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("cov_type", "cov_kwds"),
    [
        ("nonrobust", {}),
        *((f"HC{number}", {}) for number in range(4)),
        ("HAC", {"maxlags": 0}),
        ("HAC", {"maxlags": 5}),
        ("HAC", {"maxlags": 2, "kernel": "uniform", "use_correction": True}),
        ("cluster", {"groups": "a"}),
        ("cluster", {"groups": "b", "use_correction": False, "df_correction": False}),
        ("cluster", {"groups": ["a", "b"]}),
    ],
)
def test_every_covariance_matches_statsmodels(nobs, correlation, weighted, cov_type, cov_kwds):
    formula, data = panel(nobs, correlation)
    weights = data["w"] if weighted else None
    model = smb.BiasedRegression.from_formula(formula, data, weights=weights)
    ours = model.fit(cov_type=cov_type.lower(), cov_kwds=cov_kwds, calibrate=False)
    values = {key: data[v].to_numpy() if key == "groups" else v for key, v in cov_kwds.items()}
    theirs = smf.wls(formula, data, weights=data["w"] if weighted else 1.0)
    theirs = theirs.fit(cov_type=cov_type, cov_kwds=values, use_t=True)
    if correlation > 0.9:  # statsmodels' own sandwich loses digits here.
        assert_allclose(ours.bse, theirs.bse, rtol=1e-6)
        return
    assert_same_ols(ours, theirs)
    mine, other = ours.f_test(RESTRICTION), theirs.f_test(RESTRICTION)
    assert_allclose(mine.fvalue, other.fvalue, rtol=1e-7)
    assert [mine.pvalue, ours.f_pvalue] == pytest.approx([other.pvalue, theirs.f_pvalue])
    assert_allclose(model.fit(cov_type=cov_type, cov_kwds=cov_kwds).bse, theirs.bse, rtol=1e-7)


def test_normal_references_are_available():
    formula, data = panel(90)
    ours = smb.BiasedRegression.from_formula(formula, data).fit(cov_type="HC1", use_t=False)
    assert_same_ols(ours, smf.ols(formula, data).fit(cov_type="HC1"))
    assert ours.hypothesis.pvalue > stats.chi2.sf(5 * ours.fvalue, 5)
    assert "P>|z|" in str(ours.summary())


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_a_known_covariance_matches_gls_on_the_complete_rows(cov_type):
    formula, data = panel(50)
    sigma = toeplitz(0.6 ** np.arange(50)) * np.sqrt(np.outer(data["w"], data["w"]))
    data.loc[7, "x1"] = np.nan
    ours = smb.BiasedRegression.from_formula(formula, data, sigma=sigma)
    ours = ours.fit(cov_type=cov_type, calibrate=False)
    kept = np.delete(np.delete(sigma, 7, 0), 7, 1)
    assert_same_ols(
        ours, smf.gls(formula, data.dropna(), sigma=kept).fit(cov_type=cov_type, use_t=True)
    )
    diagonal = smb.BiasedRegression.from_formula(formula, data, sigma="w").fit()
    assert_same_ols(diagonal, smf.gls(formula, data.dropna(), sigma=data.dropna()["w"]).fit())


def test_whole_number_weights_repeat_rows_for_a_fixed_penalty():
    formula, data = panel(50)
    counts = 1 + np.arange(50) % 3
    weighted = smb.RidgeRegression.from_formula(formula, data, weights=counts).fit(0.3)
    repeated = smb.RidgeRegression.from_formula(formula, data.loc[data.index.repeat(counts)]).fit(
        0.3
    )
    assert_allclose(weighted.params, repeated.params)


def test_the_robust_covariance_drives_every_estimator():
    formula, data = panel(200)
    ols = smf.ols(formula, data).fit(cov_type="HC2", use_t=True)
    ours = smb.BiasedRegression.from_formula(formula, data).fit(
        restriction=RESTRICTION, cov_type="HC2"
    )
    gram, omega, b = ols.model.exog.T @ ols.model.exog, ols.cov_params().to_numpy(), ols.params
    matrix = np.vstack([np.eye(6)[1:4], [0, 0, 0, 0, 1, 1]])

    def gain(covariance):
        return covariance @ matrix.T @ np.linalg.inv(matrix @ covariance @ matrix.T)

    usual = gain(np.linalg.inv(gram)) @ matrix
    step, weights = usual @ b, np.linalg.eigvals(gram @ usual @ omega @ usual.T).real
    tau = weights.sum() - 2 * weights.max()  # HC2 is unbiased, and so needs no correction.
    assert 0 < tau < step @ gram @ step
    assert_allclose(ours.params_table["stein"], b - tau / (step @ gram @ step) * step)
    assert_allclose(ours.estimates["pretest"].tuning["fvalue"], ols.f_test(RESTRICTION).fvalue)
    short = smf.ols("y ~ I(x4 - x5)", data).fit(cov_type="HC2")
    assert_allclose(ours.estimates["restricted"].bse[["Intercept", "x4"]], short.bse)
    assert_allclose(ours.estimates["ridge"].bse, np.hypot(ols.bse, ours.params_table["ridge"] - b))
    assert "only asymptotically" in str(ours.summary())


def test_hac_states_its_default_lag_and_leaves_the_options_alone():
    formula, data = panel(199)
    options = {"use_t": False}
    result = smb.BiasedRegression.from_formula(formula, data).fit(cov_type="HAC", cov_kwds=options)
    expected = smf.ols(formula, data).fit(cov_type="HAC", cov_kwds={"maxlags": 4})
    assert_allclose(result.pvalues, expected.pvalues)
    assert "HAC, 4 lags" in str(result.summary())
    assert options == {"use_t": False}


def test_a_singular_clustered_test_is_refused_and_nothing_is_shrunk_on_it(grunfeld):
    model = smb.BiasedRegression.from_formula("invest ~ value + capital + C(firm)", grunfeld)
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}
    with pytest.raises(ValueError, match="rank 2 for 10 restrictions"):
        model.fit_rule(smb.rules.Pretest("C(firm) = 0"), **clustered)
    with pytest.raises(ValueError, match="rests on one cluster"):
        model.fit_rule(smb.rules.Stein("C(firm) = 0"), **clustered)
    for result in (
        model.fit(**clustered),
        model.fit().get_robustcov_results("cluster", groups="firm"),
    ):
        table = result.params_table
        assert table["stein"].equals(table["ols"])
        assert table["pretest"].equals(table["ols"])
        assert np.isnan(result.fvalue)
        assert "rank 2 for 12" in " ".join(str(result.summary()).split())
        assert 0.001 < result.pvalues["capital"] < 0.2


def test_covariances_that_cannot_be_formed_are_explained():
    formula, data = panel(40)
    model = smb.BiasedRegression.from_formula(formula + " + own", data.assign(own=data.index == 3))
    with pytest.raises(ValueError, match="at least 2 clusters"):
        model.fit(cov_type="cluster", cov_kwds={"groups": np.zeros(40)})
    with pytest.raises(ValueError, match="needs cov_kwds"):
        model.fit(cov_type="cluster")
    with pytest.raises(ValueError, match="names a column"):
        smb.BiasedRegression(data["y"], sm.add_constant(data["x1"]), weights="w")


def test_no_other_route_gives_the_singular_clustered_test(grunfeld):
    model = smb.BiasedRegression.from_formula("invest ~ value + capital + firm", grunfeld)
    result = model.fit(cov_type="cluster", cov_kwds={"groups": "firm"})
    for call in (result.wald_test_terms, lambda: sm.stats.anova_lm(result, typ=2)):
        with pytest.raises(ValueError, match="rank 2 for 10|rests on one cluster"):
            call()


def test_a_clustered_variance_of_zero_is_no_standard_error(grunfeld):
    model = smb.BiasedRegression.from_formula("invest ~ firm", grunfeld, groups="firm")
    result = model.fit(cov_type="cluster")
    assert result.conf_int().isna().all(axis=None)
    assert "No test or interval" in str(result.summary())
