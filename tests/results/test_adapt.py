"""``adapt``: the authors' examples, correlations from stacked regressions, and the output."""

import pickle
import runpy
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from pytest import approx
from scipy import linalg, stats
from statsmodels.sandbox.regression.gmm import IV2SLS

import sm_biased as smb
from tests.interop.support import DATA, panel
from tests.support import ROOT

TURNOUT = (0.43, 0.14), (0.26, 0.09), 0.7236
LONG, SHORT = "y ~ d + x + v", "y ~ d"
own = smb.BiasedRegression.from_formula
PANEL = DATA.set_index(["firm", "year"])


def ols(formula, data=DATA, cov_type="nonrobust", groups=None):
    options = {"cov_kwds": {"groups": data[groups].to_numpy()}} if groups else {}
    return smf.ols(formula, data).fit(cov_type="cluster" if groups else cov_type, **options)


def test_the_authors_examples():
    corr = 211.4772**2 / (257.3961 * 220.6057)
    pairs = (2217.2312, 257.3961), (2408.8413, 220.6057), corr
    soft, optimal = smb.adapt(*pairs), smb.adapt(*pairs, method="optimal")
    assert (soft.statistic, soft.rho) == approx((1.2005, -0.5241), abs=1e-4)
    assert (soft.estimate, optimal.estimate) == approx((2286.82, 2302.29), abs=0.4)  # 0.002 se.
    assert soft.tidy()["regret"].tolist() == approx([1.3787, np.inf, 1.6839, 1.1536], rel=2e-3)
    soft, optimal = smb.adapt(*TURNOUT), smb.adapt(*TURNOUT, method="optimal")
    assert (soft.estimate, optimal.estimate) == approx((0.3605, 0.3563), abs=3e-4)
    assert (soft.regret, optimal.regret) == approx((1.461, 1.441), abs=1e-3)
    assert soft.tidy()["regret"].tolist() == approx([2.453, np.inf, 2.18, 1.461], rel=3e-3)
    assert soft.conf_int() == approx(soft.estimate + 0.14 * 2.178 * np.array([-1, 1]), abs=2e-4)
    assert soft.worst_risk == approx(1 + (0.7696 * 0.6446) ** 2, abs=1e-3)


@given(st.floats(-50, 50), st.floats(-100, 100), st.sampled_from([-1, 1]), st.booleans())
def test_units_and_origin_do_not_matter(origin, power, sign, optimal):
    options, scale = {"method": "optimal" if optimal else "soft", "df": 8}, sign * 10**power
    pairs = [((value + origin) * scale, error * abs(scale)) for value, error in TURNOUT[:2]]
    plain, moved = smb.adapt(*TURNOUT, **options), smb.adapt(*pairs, TURNOUT[2], **options)
    assert moved.estimate / scale - origin == approx(plain.estimate)
    assert moved.regret == approx(plain.regret)
    assert moved.pvalue(origin * scale) == approx(plain.pvalue())
    assert moved.pvalue(moved.conf_int(0.1)[1]) == approx(0.1)


def test_efficiency_gives_hausmans_statistic_and_stops_at_the_restricted_estimate():
    result = smb.adapt((1.0, 0.5), (1.1, 0.3), efficient=True)
    assert (result.statistic, result.estimate) == approx((0.1 / 0.4, 1.1))


def test_degenerate_pairs():
    for other, corr in [((3.0, 0.5), 1), ((3.0, 1.0), 0.5)]:  # No error in the gap; rho = 0.
        result = smb.adapt((1.0, 0.5), other, corr)
        assert (result.estimate, result.regret, result.worst_risk) == (1, 1, 1)
        assert result.conf_int() == approx(stats.norm.interval(0.95, 1, 0.5))
        assert "nan" not in result.summary().as_text()
    with pytest.warns(smb.InferenceWarning, match="max_risk"):
        assert smb.adapt((1.0, 0.5), (0.0, 0.0), 0).regret == np.inf
    assert smb.adapt((1.0, 0.5), (0.0, 0.0), 0, max_risk=1.25).estimate == approx(0.75)


@pytest.mark.parametrize("groups", ["firm", ["firm", "year"]])
def test_the_clustered_correlation_is_that_of_a_stacked_regression(groups):
    long, short = ols(LONG, groups=groups), ols(SHORT, groups=groups)
    stacked = sm.OLS(np.tile(DATA["y"], 2), linalg.block_diag(long.model.exog, short.model.exog))
    both = pd.concat([DATA, DATA])[groups].to_numpy()
    cov = stacked.fit(cov_type="cluster", cov_kwds={"groups": both, "use_correction": False})
    cov = cov.cov_params()
    result = smb.adapt(long, short)
    assert result.corr == approx(cov[1, 5] / np.sqrt(cov[1, 1] * cov[5, 5]))


@pytest.mark.parametrize("kind", ["HC0", "HC3"])
def test_the_robust_correlation_of_rival_controls(kind):
    fits = [ols(formula, cov_type=kind) for formula in ("y ~ d + x", "y ~ d + v")]
    # HC3's influence is the change in the estimate when a row is left out.
    changes = [fit.get_influence().dfbeta[:, 1] for fit in fits]
    if kind == "HC0":
        changes = [np.linalg.pinv(fit.model.exog)[1] * fit.resid for fit in fits]
    expected = changes[0] @ changes[1] / (fits[0].bse["d"] * fits[1].bse["d"])
    assert smb.adapt(*fits).corr == approx(expected)


def test_classical_correlations_are_the_textbook_ones():
    long, short = ols("y ~ d + x + C(firm)"), ols(SHORT)
    covariance = long.scale * short.normalized_cov_params.loc["d", "d"]
    assert smb.adapt(long, short).corr == approx(covariance / (long.bse["d"] * short.bse["d"]))


@pytest.mark.parametrize("endogeneity", [0.0, 0.9])
def test_the_classical_correlation_of_2sls_and_ols_is_the_one_across_samples(endogeneity):
    def sample(*shape):
        instrument, first, own = np.random.default_rng(0).standard_normal((3, *shape))
        error = endogeneity * first + np.sqrt(1 - endogeneity**2) * own
        return error, 0.5 * instrument + first, instrument

    y, x, z = sample(1000, 3000)
    across = np.corrcoef([np.sum(w * y, axis=0) / np.sum(w * x, axis=0) for w in (z, x)])[0, 1]
    y, x, z = sample(50_000)
    assert smb.adapt(IV2SLS(y, x, z).fit(), sm.OLS(y, x).fit()).corr == approx(across, abs=0.04)


def test_the_correlation_under_the_cluster_jackknife_is_that_of_leaving_out_each_cluster():
    data = DATA[DATA.index % 7 > DATA["firm"] % 3]  # Clusters of several sizes.
    changes = [
        [ols(formula, data[data["firm"] != firm]).params["d"] for firm in range(20)]
        - ols(formula, data).params["d"]
        for formula in (LONG, SHORT)
    ]
    fits = [own(formula, data, groups="firm").fit(cov_type="CR3") for formula in (LONG, SHORT)]
    expected = changes[0] @ changes[1] / np.prod(np.linalg.norm(changes, axis=1))
    assert smb.adapt(*fits).corr == approx(expected)


def test_the_correlation_under_cr2_is_that_of_a_stacked_regression():
    data = pd.concat([DATA.assign(part=0.0), DATA.assign(part=1.0)], ignore_index=True)
    stacked = own("y ~ C(part) / d + part:x + part:v", data, groups="firm").fit({}, cov_type="CR2")
    cov = stacked.cov_params().filter(like=":d", axis=0).filter(like=":d").to_numpy()
    fits = [own(formula, DATA, groups="firm").fit(cov_type="CR2") for formula in (LONG, SHORT)]
    assert smb.adapt(*fits).corr == approx(cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1]))


def treated(count):
    data = panel(40, 6)
    return data.assign(d=1.0 * (data["firm"] < count), x=data["x"] + 2.0 * (data["firm"] < count))


@pytest.mark.parametrize("cov_type", ["CR3", "CR2", "cluster"])
def test_few_treated_clusters_get_the_fits_own_reference(cov_type):
    fits = [own(one, treated(3), groups="firm").fit(cov_type=cov_type) for one in (LONG, SHORT)]
    expected = [fit.conf_int().loc["d"].tolist() for fit in fits]
    if cov_type == "cluster":  # statsmodels' fits get the same reference, though they lack it.
        fits = [ols(formula, treated(3), groups="firm") for formula in (LONG, SHORT)]
    result = pickle.loads(pickle.dumps(smb.adapt(*fits)))
    assert result.tidy()[["lower", "upper"]][:2].to_numpy() == approx(np.array(expected))
    assert smb.adapt(*fits, max_risk=1).conf_int() == approx(expected[0])
    assert np.ptp(result.conf_int()) > np.ptp(expected[0]) and result.df < 6
    assert smb.adapt(*fits, df=39).df == 39


def test_one_treated_cluster_is_refused():
    for fit in (lambda f, d: own(f, d, groups="firm").fit(), partial(ols, groups="firm")):
        with pytest.raises(smb.NotApplicable, match=r"no test of d.*one cluster"):
            smb.adapt(fit(LONG, treated(1)), fit(SHORT, treated(1)), corr=0.8)


def test_a_row_that_fixed_effects_drop_is_named_as_the_cause():
    data = DATA.assign(firm=DATA["firm"].where(DATA.index > 0, -1))
    with pytest.raises(ValueError, match=r"159 and 160 rows.*alone at a level"):
        smb.adapt(own("y ~ d | firm", data).fit(), own(SHORT, data).fit())


@pytest.mark.parametrize("kind", ["nonrobust", "HC1", "cluster"])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_library_gives_the_same_answer(kind, weighted):
    lm, pf = pytest.importorskip("linearmodels"), pytest.importorskip("pyfixest")
    weights = DATA["w"] if weighted else None
    usual = {"cov_type": kind, "cov_kwds": {"groups": DATA["firm"]} if kind == "cluster" else {}}
    linear = {
        "nonrobust": {"cov_type": "unadjusted"},
        "HC1": {"cov_type": "robust"},
        "cluster": {"cov_type": "clustered", "clusters": DATA["firm"]},
    }[kind] | {"debiased": True}
    fixest = {"nonrobust": "iid", "HC1": "HC1", "cluster": {"CRV1": "firm"}}[kind]
    fixest = {"vcov": fixest, "weights": "w" if weighted else None}
    instrumented = [
        lm.IV2SLS.from_formula("y ~ 1 + x + [d ~ z1 + z2]", DATA, weights=weights).fit(**linear),
        pf.feols("y ~ x | d ~ z1 + z2", DATA, **fixest),
    ]
    plain = [
        smf.wls("y ~ x + d", DATA, weights=weights if weighted else 1.0).fit(**usual),
        smb.BiasedRegression.from_formula("y ~ x + d", DATA, weights=weights).fit(**usual),
        lm.IV2SLS.from_formula("y ~ 1 + x + d", DATA, weights=weights).fit(**linear),
        pf.feols("y ~ x + d", DATA, **fixest),
    ]
    found = [smb.adapt(iv, fit, term="d") for iv in instrumented for fit in plain]
    assert [one.corr for one in found] == approx([found[0].corr] * 8)
    assert [one.estimate for one in found] == approx([found[0].estimate] * 8)


def test_absorbed_effects_equal_their_dummies():
    lm, pf = pytest.importorskip("linearmodels"), pytest.importorskip("pyfixest")
    within = lm.PanelOLS.from_formula("y ~ d + x + EntityEffects", PANEL)
    absorbing = lm.iv.AbsorbingLS(
        DATA["y"], DATA[["d", "x"]], absorb=DATA[["firm"]].astype("category")
    )
    for groups, fits in [
        (None, [within.fit(), pf.feols("y ~ d + x | firm", DATA, "iid")]),
        (
            "firm",
            [
                within.fit(cov_type="clustered", cluster_entity=True),
                pf.feols("y ~ d + x | firm", DATA, {"CRV1": "firm"}),
                absorbing.fit(cov_type="clustered", clusters=DATA["firm"], debiased=True),
            ],
        ),
    ]:
        pooled = ols("y ~ d + x", groups=groups)
        with np.errstate(invalid="ignore"):
            dummies = ols("y ~ d + x + C(firm)", groups=groups)
        expected = smb.adapt(dummies, pooled, term="d").corr
        assert [smb.adapt(fit, pooled, term="d").corr for fit in fits] == approx(
            [expected] * len(fits)
        )


def test_the_computed_correlation_is_the_one_across_samples():
    lm = pytest.importorskip("linearmodels")
    estimates = []
    for seed in range(400):
        data = panel(60, 4, seed)
        x, z = (np.c_[np.ones(240), data[name], data["x"]] for name in ("d", "z1"))
        estimates.append([np.linalg.solve(w.T @ x, w.T @ data["y"].to_numpy())[1] for w in (z, x)])
    data = panel(3000, 4)
    iv = lm.IV2SLS.from_formula("y ~ 1 + x + [d ~ z1]", data)
    iv = iv.fit(cov_type="clustered", clusters=data["firm"])
    corr = smb.adapt(iv, ols("y ~ d + x", data, groups="firm"), term="d").corr
    assert corr == approx(np.corrcoef(np.transpose(estimates))[0, 1], abs=0.08)


def tied_rows(shuffle):
    data = DATA.assign(y=DATA["yes"], d=1.0 * (DATA["d"] > 0))
    return data.sample(frac=1, random_state=shuffle).sort_values(["y", "d"])


@pytest.mark.parametrize(
    ("fits", "reason"),
    [
        (lambda: TURNOUT[:2], "standard errors alone"),
        (lambda: (ols(SHORT), (0.5, 0.1)), "standard errors alone"),
        (lambda: (ols(LONG), ols(SHORT, DATA[1:])), "160 and 159 rows"),
        (lambda: (ols(LONG, DATA[:-1]), ols(SHORT, DATA[1:])), "differ in the response"),
        (lambda: (ols(LONG), ols(SHORT, DATA[::-1])), "another order"),
        (lambda: (ols(LONG), ols(SHORT, DATA.assign(d=2 * DATA["d"]))), "differ in d"),
        (lambda: (ols(LONG, tied_rows(0)), ols(SHORT, tied_rows(1))), "labels of their rows"),
        (lambda: (ols(LONG), ols(SHORT, cov_type="HC1")), "classical and the other robust"),
        (lambda: (ols(LONG, groups="firm"), ols(SHORT, groups="year")), "clustered differently"),
        (lambda: (ols(LONG), smf.wls(SHORT, DATA, weights=DATA["w"]).fit()), "different weights"),
        (lambda: (ols(LONG), smf.rlm(SHORT, DATA).fit()), "not both least-squares"),
        (lambda: (ols(LONG), ols(SHORT).get_robustcov_results("HAC", maxlags=2)), "'hac'"),
        (lambda: (ols("y ~ d + v", cov_type="HC1"), ols(SHORT, cov_type="HC0")), "small-sample"),
        (lambda: (ols("y ~ d + v", cov_type="HC3"), ols(SHORT, cov_type="HC0")), "small-sample"),
    ],
)
def test_an_unknowable_correlation_is_asked_for(fits, reason):
    with pytest.raises(ValueError, match=f"needs corr.*{reason}.*bootstrap.*efficient=True"):
        smb.adapt(*fits())
    assert smb.adapt(*fits(), corr=0.5).corr == 0.5


def test_a_covariance_that_was_replaced_is_noticed():
    short = ols(SHORT, cov_type="HC1")
    short._results.cov_params_default = 3 * short._results.cov_params_default
    with pytest.raises(ValueError, match="not the one that its residuals give"):
        smb.adapt(ols(LONG, cov_type="HC1"), short)


def test_terms_may_be_named_apart_and_a_fit_adapts_to_itself():
    renamed = ols("y ~ dose", DATA.rename(columns={"d": "dose"}))
    expected = smb.adapt(ols(LONG), ols(SHORT)).estimate
    assert smb.adapt(ols(LONG), renamed, term=("d", "dose")).estimate == approx(expected)
    same = smb.adapt(ols(LONG), ols("y ~ v + x + d"), term="d")
    assert (same.estimate, same.regret) == (ols(LONG).params["d"], 1)


@pytest.mark.filterwarnings("ignore:The design matrix is rank")
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: smb.adapt(0.43, 0.26, 0.5), r"unrestricted must be \(estimate, std_err\)"),
        (lambda: smb.adapt((1, 0), (1, 1), 0.5), "positive standard error"),
        (lambda: smb.adapt((1, 1), (1, -1), 0.5), "restricted standard error must"),
        (lambda: smb.adapt((np.nan, 1), (1, 1), 0.5), "unrestricted estimate must"),
        (lambda: smb.adapt(*TURNOUT[:2], 1.2), "corr must"),
        (lambda: smb.adapt(*TURNOUT, efficient=True), "either it or corr"),
        (lambda: smb.adapt((1, 1), (1, 2), efficient=True), "order of the arguments"),
        (lambda: smb.adapt(*TURNOUT, max_risk=0.2), "max_risk must"),
        (lambda: smb.adapt(*TURNOUT, df=0), "df must"),
        (lambda: smb.adapt(*TURNOUT, term="d"), "these are pairs"),
        (lambda: smb.adapt(*TURNOUT).conf_int(95), "alpha must"),
        (lambda: smb.adapt(ols(LONG), ols("y ~ d + x")), "term=.* d, x"),
        (lambda: smb.adapt(ols(LONG), ols(SHORT), term="x"), "In the restricted result"),
        (lambda: smb.adapt(ols("y ~ g + x"), ols("y ~ g"), term="g"), "one coefficient"),
        (lambda: smb.adapt(ols("y ~ d + I(2 * d)"), ols(SHORT), 0.5), "does not determine d"),
    ],
)
def test_bad_arguments_say_what_to_do(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_the_table_agrees_with_the_risk_curves():
    result = smb.adapt(*TURNOUT, df=12)
    table, curves = result.tidy(0.1), result.risk(np.linspace(0, 12, 1201), alpha=0.1)
    rows = ["unrestricted", "pretest", "adaptive"]
    assert table.loc[rows, "worst_risk"].tolist() == approx(curves[rows].max().tolist(), rel=1e-4)
    regrets = curves[rows].div(curves["oracle"], axis=0).max()
    assert table.loc[rows, "regret"].tolist() == approx(regrets.tolist(), rel=1e-4)
    assert table.loc["restricted", "risk_unbiased"] == approx((0.09 / 0.14) ** 2)
    limits = table.loc["unrestricted", ["lower", "upper"]]
    assert limits.tolist() == approx(stats.t.interval(0.9, 12, 0.43, 0.14))
    # The gap is 1.747 standard errors, and t(12) has the critical values 1.782 and 1.356.
    assert [result.tidy(alpha)["estimate"]["pretest"] for alpha in (0.1, 0.2)] == [0.26, 0.43]


def test_names_stay_text_in_every_format():
    name = "=<b>$x_1$&"
    summary = smb.adapt(({name: 0.43}, [[0.0196]]), ({name: 0.26}, [[0.0081]]), 0.7236).summary()
    assert max(map(len, summary.as_text().splitlines())) <= 80
    assert "&lt;b&gt;" in summary.as_html() and r"\$x\_1\$\&" in summary.as_latex()
    assert f"'{name}" in summary.as_csv() and "Adaptive,0.360" in summary.as_csv()


def test_the_plot_draws_each_risk_on_the_users_axes():
    result = smb.adapt(*TURNOUT)
    figure, ax = pyplot.subplots()
    assert result.plot(ax=ax) is figure
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    line = ax.lines[names.index("Adaptive")]
    assert line.get_ydata() == approx(result.risk(line.get_xdata())["adaptive"].to_numpy())
    assert ax.get_ylim()[1] > result.tidy()["worst_risk"]["pretest"]
    pyplot.close(figure)


def test_it_is_saved_as_plain_data(tmp_path):
    result = smb.adapt(ols(LONG, groups="firm"), ols(SHORT, groups="firm"), method="optimal")
    result.save(tmp_path / "adaptive.smb")
    for loaded in (smb.load(tmp_path / "adaptive.smb"), pickle.loads(pickle.dumps(result))):
        assert loaded.summary().as_csv() == result.summary().as_csv()


def test_pickles_of_version_0_2_open_with_the_figures_that_it_printed():
    old = pickle.loads((ROOT / "tests" / "results" / "test_adapt-0.2.0.pickle").read_bytes())
    printed = [(0.289502, 0.033286, 0.545718, 1.283651), (0.359209, 0.028727, 0.689692, 1.467668)]
    for result, figures in zip([*old, *pickle.loads(pickle.dumps(old))], 2 * printed):
        assert (result.estimate, *result.conf_int(), result.regret) == approx(figures, abs=1e-6)
    assert "poverty" in str(old[0].summary())


def test_the_paper_table_has_each_estimate_over_its_error_and_interval():
    long, short = ols(LONG), ols(SHORT)
    result = smb.adapt(long, short, df=long.df_resid)
    labels = {"d": "Dose & $", "y": "Yield", "restricted": "Short"}
    paper = result.paper_table(labels=labels, stars=[0.05], digits=3)
    header, estimates, errors, intervals = paper.tables[0].data[:4]
    assert header == ["", "Unrestricted", "Short", "Adaptive"]
    values = long.params["d"], short.params["d"], result.estimate
    assert estimates == ["Dose & $", *(f"{value:.3f}*" for value in values)]
    assert errors == ["", f"({long.bse['d']:#.3g})", f"({short.bse['d']:#.3g})", ""]
    assert intervals[1] == "[{:#.3g}, {:#.3g}]".format(*long.conf_int().loc["d"])
    assert r"Dose \& \$" in paper.as_latex() and "Dependent variable: Yield." in str(paper)
    with pytest.raises(ValueError, match="Did you mean 'adaptive'"):
        result.paper_table(labels={"adaptiv": "x"})


def test_the_schooling_example(tmp_path, monkeypatch):
    pytest.importorskip("linearmodels")
    monkeypatch.chdir(tmp_path)
    adaptive, capped = runpy.run_path(str(ROOT / "examples" / "schooling.py"))["main"]()
    pyplot.close("all")
    estimates = adaptive.tidy()["estimate"]
    assert estimates[["unrestricted", "restricted"]].tolist() == approx([0.061, 0.107], abs=6e-4)
    assert estimates["unrestricted"] < capped.estimate < adaptive.estimate < estimates["restricted"]
    assert capped.worst_risk == approx(1.2)
    assert (tmp_path / "schooling.png").stat().st_size > 10_000
