"""The Stein rules through formulas, weights, robust covariances and summaries."""

import pickle

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.anova import anova_lm

import sm_biased as smb
from sm_biased import rules
from sm_biased.core.rule import BUILT_IN
from tests.support import collinear_frame, formula_of

FRAME = collinear_frame(nobs=48, slopes=5, correlation=0.5)
FORMULA = formula_of(FRAME)
GROUPED = FRAME.assign(g=np.tile(list("abcdef"), 8))
READ_COVARIANCE = (rules.Stein, rules.SteinComponents, rules.SteinPretest, rules.LimitedTranslation)
RULES = [kind() for kind in BUILT_IN.values() if ".stein." in kind.__module__]
every_rule = pytest.mark.parametrize("rule", RULES, ids=str)


def fit(rule, formula=FORMULA, frame=FRAME, weights=None, **options):
    return smb.BiasedRegression.from_formula(formula, frame, weights=weights).fit_rule(
        rule, **options
    )


def test_group_means_shrink_towards_the_grand_mean_by_the_anova_f():
    frame = GROUPED[5:].assign(y=lambda data: data["y"] + (data["g"] == "a") * 3)
    fvalue, df_resid = anova_lm(smf.ols("y ~ g", frame).fit())["F"].iloc[0], len(frame) - 6
    weight = 1 - 3 / (df_resid + 2) * df_resid / (5 * fvalue)
    expected = frame["y"].mean() + weight * (frame.groupby("g")["y"].mean() - frame["y"].mean())
    assert 0 < weight < 1
    assert_allclose(fit(rules.Stein(), "y ~ 0 + g", frame).params, expected)


def test_lindleys_form_shrinks_towards_a_common_slope():
    full = smf.ols(FORMULA, FRAME).fit()
    common = smf.ols("y ~ I(x1 + x2 + x3 + x4 + x5)", FRAME).fit()
    weight = max(1 - (5 - 3) / (full.df_resid + 2) * full.ssr / (common.ssr - full.ssr), 0)
    expected = weight * full.fittedvalues + (1 - weight) * common.fittedvalues
    assert_allclose(fit(rules.Stein("x1 = x2 = x3 = x4 = x5")).fittedvalues, expected)


@every_rule
def test_a_summary_states_the_guarantee_and_the_fit_survives_pickling(rule):
    results = fit(rule)
    text = results.summary().as_text()
    assert "uarantee" in text and max(map(len, text.splitlines())) <= 80
    assert_allclose(pickle.loads(pickle.dumps(results)).params, results.params)


@every_rule
def test_weights_act_as_a_known_error_covariance(rule):
    weights = np.linspace(0.2, 5, 48)
    known = smb.BiasedRegression.from_formula(FORMULA, FRAME, sigma=np.diag(7 / weights))
    assert_allclose(fit(rule, weights=weights).params, known.fit_rule(rule).params, rtol=1e-8)


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule.is_equivariant], ids=str)
def test_the_coding_of_a_balanced_factor_does_not_matter(rule):
    frame = GROUPED.assign(x1=np.repeat(np.arange(8.0), 6))  # Orthogonal to g, so components tie.
    codings = [
        "x1 + x2 + g",
        "C(g, Treatment('d')) + x2 + x1",
        "C(g, Helmert) + x1 + x2",
        "0 + g + x1 + x2",
    ]
    first, *others = (fit(rule, f"y ~ {terms}", frame).fittedvalues for terms in codings)
    assert_allclose(others, [first] * 3, atol=1e-9)


@every_rule
def test_a_singular_design_fits_as_if_the_redundant_column_were_absent(rule):
    with pytest.warns(UserWarning, match="singular"):
        doubled = fit(rule, FORMULA + " + " + " + ".join(f"I(2 * x{j})" for j in range(1, 6)))
    assert_allclose(doubled.fittedvalues, fit(rule).fittedvalues, atol=1e-9)


@every_rule
def test_a_robust_covariance_widens_the_intervals_and_never_keeps_the_exact_guarantee(rule):
    results = fit(rule, cov_type="HC1")
    assert "Guaranteed" not in results.summary().as_text()
    assert np.all(results.bse >= smf.ols(FORMULA, FRAME).fit(cov_type="HC1").bse * (1 - 1e-9))
    assert np.allclose(results.params, fit(rule).params) != isinstance(rule, READ_COVARIANCE)
