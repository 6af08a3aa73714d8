"""Pre-test rules, their critical values, and the reference risks of this family."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import sm_biased as smb
from sm_biased import rules
from sm_biased.core.loss import resolve_loss
from sm_biased.core.outcome import Truth
from sm_biased.rules.selection.criteria import CRITERIA, minimax_regret
from tests.information_support import (
    FRAME,
    arrays_of,
    assert_batch_equals_loop,
    assert_exact_moments,
    model_of,
    prose,
)
from tests.support import collinear_frame, design_of, draws, reference_risks

DESIGN = design_of(FRAME)
TRUTH = DESIGN.truth(np.array([1, 0.3, 0.2, 0.1, -0.1]), 1.7)
TEXT = "x3 = 0, x4 = 0"


def relative_risk(name, rank, count, df, noncentrality, parameter):
    design = design_of(collinear_frame(count + df, count - 1))
    rows, variance = np.eye(count)[-rank:], (design.root @ design.root.T)[-rank:, -rank:]
    rule = {
        "restricted": lambda: rules.Restricted(rows),
        "mixed": lambda: rules.Mixed(rows, parameter * variance, relative=True),
        "pretest": lambda: rules.Pretest(rows, critical=parameter),
        "pretest_alpha": lambda: rules.Pretest(rows, alpha=parameter),
        "wtd": lambda: rules.Weighted(rows),
        "inequality": lambda: rules.Inequality(rows),
        "inequality_pretest": lambda: rules.InequalityPretest(rows, critical=parameter**2),
    }[name.removesuffix("_true").removesuffix("_false")]()
    length = math.sqrt(2 * noncentrality * (1 + parameter if name == "mixed" else 1))
    direction = design.root[-1] / np.linalg.norm(design.root[-1])
    truth = Truth(direction * length * (-1 if name.endswith("_false") else 1), 1.0)
    moments = rule.random_prior_moments if name == "mixed" else rule.error_moments
    return np.trace(moments(design, truth).mse) / count


def test_reference_risks():
    table = reference_risks()
    ours = table[table.estimator.str.match("restricted|mixed|pretest|wtd|inequality")]
    assert len(ours) == 36
    for *case, expected in ours.itertuples(index=False):
        assert relative_risk(*case) == pytest.approx(expected, abs=1e-9), case


@pytest.mark.parametrize(
    ("df", "expected"),
    [(20, [1.884, 1.917, 1.953, 1.983, 2.002]), (60, [1.878, 1.904, 1.942, 1.972, 1.988])],
)
def test_minimax_regret_values(df, expected):
    assert_allclose([minimax_regret(rank, df) for rank in (1, 2, 4, 8, 16)], expected, atol=5e-4)


@pytest.mark.parametrize(("rank", "df"), [(1, 1), (3, 2), (30, 1), (50, 10**9), (500, 20_000)])
def test_minimax_regret_equalises_the_two_peaks(rank, df):
    critical, df = minimax_regret(rank, df), min(df, 10**6)
    noncentrality = np.r_[
        1e-9, rank * np.geomspace(0.01, (9 + 4 * rank) / rank * (1 + 5 / df), 2000), rank
    ]
    h2, h4 = (
        stats.ncf.cdf(critical * rank / (rank + k), rank + k, df, noncentrality) for k in (2, 4)
    )
    regret = noncentrality * (2 * h2 - h4) - rank * h2 - np.minimum(noncentrality - rank, 0)
    near = noncentrality <= rank
    assert regret[near].max() == pytest.approx(regret[~near].max(), rel=0.01, abs=1e-6)


def test_named_critical_values_reach_the_summary():
    result = model_of().fit_rule(rules.Pretest(TEXT, critical="Minimax regret"))
    assert result.tuning["critical"] == pytest.approx(1.917, abs=5e-4)
    assert "by minimax regret" in prose(result)
    with pytest.raises(ValueError, match="Did you mean 'aic'"):
        rules.Pretest(critical="aicc")


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_criterion_between_two_models_is_a_pretest(criterion):
    outcome = draws(DESIGN, TRUTH, 2000)
    search = rules.BestSubset(criterion, keep=["x1", "x2", "x3"]).apply(DESIGN, outcome)
    pretest = rules.Pretest("x4 = 0", critical=criterion).apply(DESIGN, outcome)
    assert_allclose(pretest.params, search.params, atol=1e-12)
    formula = {
        "cp": 2,
        "adjusted-r2": 1,
        "pc": 2 * 25 / (25 + 5 - 2),
        "aic": 10 * (math.exp(4 / 25) - 1),
        "bic": 10 * (25 ** (2 / 25) - 1),
    }
    tuning = model_of().fit_rule(rules.Pretest(TEXT, critical=criterion)).tuning
    assert tuning["critical"] == pytest.approx(formula[criterion])


def test_the_bayes_factor_is_a_ratio_of_marginal_likelihoods():
    y, x = arrays_of()
    rest = np.linalg.qr(x[:, :3], mode="complete")[0][:, 3:]  # Integrates out the free part.
    y, tested = rest.T @ y, rest.T @ x[:, 3:]
    spread = np.eye(22) + 7 * tested @ np.linalg.pinv(tested)
    factor = (y @ y / (y @ np.linalg.solve(spread, y))) ** 11 / np.sqrt(np.linalg.det(spread))
    probability = 0.3 / (0.3 + 0.7 * factor)
    table = (
        fit := model_of().fit(
            {
                "mean": rules.BayesPretest(TEXT, 7, 0.3, average=True),
                "null": rules.Restricted(TEXT),
                "full": rules.GPrior(TEXT, 7),
            }
        )
    ).params_table
    assert fit.estimates["mean"].tuning["probability"] == pytest.approx(probability)
    assert_allclose(table["mean"], probability * table["null"] + (1 - probability) * table["full"])


@pytest.mark.parametrize("prior", [1e-9, 0.2, 0.5, 1 - 1e-15])
def test_the_bayesian_choice_is_the_likelier_model(prior):
    rule = rules.BayesPretest(TEXT, prior_probability=prior)
    tuning = rule.apply(DESIGN, draws(DESIGN, TRUTH, 2000)).tuning
    assert np.array_equal(tuning["weight"] == 0, tuning["probability"] > 0.5)


@pytest.mark.parametrize(
    "rule",
    [
        rules.Pretest(TEXT, critical="minimax-regret"),
        rules.BayesPretest(TEXT),
        rules.BayesPretest(TEXT, average=True),
        rules.Weighted(TEXT),
    ],
    ids=str,
)
def test_exact_moments_batches_and_risk_estimates(rule):
    assert_exact_moments(rule, DESIGN, TRUTH)
    assert_batch_equals_loop(rule, DESIGN, TRUTH)
    estimates = rule.risk_estimate(
        DESIGN, draws(DESIGN, TRUTH, 90_000), resolve_loss(DESIGN, "prediction")
    )
    if estimates is not None:
        exact = np.trace(rule.error_moments(DESIGN, TRUTH).mse) / TRUTH.scale
        assert abs(estimates.mean() - exact) < 4 * estimates.std() / 300


def test_a_rejected_prior_or_inequality_gives_ols():
    fit = model_of().fit(
        {
            "far": rules.MixedPretest("x1 = 9", sd=0.1),
            "near": rules.MixedPretest("x1 = 0", sd=1),
            "mixed": rules.Mixed("x1 = 0", sd=1),
            "false": rules.InequalityPretest("x1 >= 9"),
        }
    )
    table = fit.params_table
    assert_allclose(table[["far", "false", "near"]], table[["ols", "ols", "mixed"]], rtol=0)
    assert "Rejects x1 >= 9 at 5%" in prose(fit)
    assert_allclose(fit.estimates["false"].conf_int(), fit.conf_int())
    assert np.all(fit.estimates["near"].bse >= fit.bse)


def test_feldsteins_table():
    table = rules.feldstein_table(np.arange(0, 4.01, 0.05).round(2), 20)
    assert_allclose(table["omit"], table.index**2, atol=1e-12)
    assert_allclose(table.loc[0.0], [0, 0.80, 0.48], atol=0.005)
    assert_allclose(table.max().iloc[1:], [1.27, 1.25], atol=0.006)
    assert_allclose(table.idxmax().iloc[1:], [1.75, 2.75], atol=0.101)
    assert_allclose((table > 1).idxmax().iloc[1:], [0.75, 1.45], atol=0.051)


def test_the_mse_ratio_is_that_of_the_three_rules():
    fit = model_of().fit(rules.nuisance_rules("x2"))
    table = rules.nuisance_mse_ratio(fit, "x1", "x2")
    theirs = smf.ols("y ~ x1 + x2 + x3 + x4", FRAME).fit()
    assert_allclose(rules.nuisance_mse_ratio(theirs, "x1", "x2"), table)
    assert table.loc["observed", "t"] == pytest.approx(abs(theirs.tvalues["x2"]))
    truth = DESIGN.truth(theirs.params.to_numpy(), theirs.scale)
    for name, rule in rules.nuisance_rules("x2").items():
        mse = DESIGN.root[1] @ rule.error_moments(DESIGN, truth).mse @ DESIGN.root[1]
        assert table.loc["observed", name] == pytest.approx(mse / theirs.bse["x1"] ** 2)


def test_the_mse_ratio_refuses_what_it_cannot_describe():
    with pytest.raises(ValueError, match="Did you mean"):
        rules.nuisance_mse_ratio(model_of().fit(), "x1", "x22")
    for results in (
        sm.OLS(*arrays_of()).fit(cov_type="HC1"),
        model_of().fit_rule(rules.Weighted()),
    ):
        with pytest.raises(smb.NotApplicable, match="classical errors"):
            rules.nuisance_mse_ratio(results, "x1", "x2")
