"""The adaptive rules, against the authors' figures, quadrature and simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, stats

from sm_biased.core.reference import ContrastReference
from sm_biased.rules.adaptive import METHODS, EstimatePair, adaptation, oracle_risk

student = ContrastReference.textbook
either_method = pytest.mark.parametrize("method", METHODS)
correlations = st.floats(-1, 1)
caps = st.none() | st.floats(1, 4)


@pytest.mark.parametrize(
    ("z", "threshold", "soft", "optimal"),
    [
        (0.30, 0.4685, 1.041, 1.039),
        (0.55, 0.5098, 1.138, 1.131),
        (1.00, 0.6378, 1.444, 1.425),
        (1.50, 0.8416, 1.962, 1.926),
        (2.00, 1.0844, 2.641, 2.580),
        (3.00, 1.6116, 4.428, 4.229),
    ],
)
def test_thresholds_and_regrets_are_the_authors(z, threshold, soft, optimal):
    # Their figures once their oracle is made exact at no bias. Elsewhere it is 0.0005 too high.
    assert adaptation(np.tanh(z)).threshold == approx(threshold, abs=5e-4)
    assert adaptation(np.tanh(z)).regret == approx(soft, rel=1e-3)
    assert adaptation(np.tanh(z), "optimal").regret == approx(optimal, rel=1e-3)


def test_the_optimal_rule_is_the_authors():
    statistic = np.array([1.0, 2.0, 3.0])
    guess = statistic - adaptation(0.7616, "optimal").noise(statistic)
    assert guess == approx([0.308, 1.412, 2.330], abs=0.002)


def test_the_oracle_has_the_minimax_risk_of_a_bounded_mean():
    known = [0.44960, 0.64480, 0.75062, 0.85730, 0.93511]
    assert oracle_risk(1, [1, -2, 3, 5, 9]) == approx(known, abs=2e-5)
    assert oracle_risk(0.6, [0, np.inf]) == approx([0.64, 1])
    for bound in (0.03, 0.47, 0.96):  # The rule is bound * tanh(bound * T) up to 1.05.
        exact = stats.norm(bound).expect(lambda t, b=bound: (b * np.tanh(b * t) - b) ** 2)
        assert oracle_risk(1, bound) == approx(exact, rel=2e-4)


@pytest.mark.parametrize("rho", [0.43, 0.88, 0.998])
def test_no_rule_has_much_less_regret_than_the_optimal_one(rho):
    # The Bayes regret under any prior is a lower bound. Reweighting finds a nearly worst prior.
    bias, statistic = np.arange(0, 10, 0.1)[:, None], np.arange(-17, 17, 0.1)
    right, left = stats.norm.pdf(statistic - bias), stats.norm.pdf(statistic + bias)
    weights, prior = 1 / oracle_risk(rho, bias[:, 0]), np.full(len(bias), 1 / len(bias))
    for _ in range(800):
        mean = (prior * weights) @ (bias * (right - left)) / ((prior * weights) @ (right + left))
        regrets = weights * (1 - rho**2 + rho**2 * 0.1 * np.sum(right * (mean - bias) ** 2, 1))
        bound, prior = prior @ regrets, prior * regrets / (prior @ regrets)
    assert bound <= adaptation(rho, "optimal").regret <= 1.004 * bound


@either_method
@pytest.mark.parametrize("max_risk", [None, 1.1])
def test_every_risk_matches_simulation(method, max_risk):
    cov = np.array([[4.0, 1.1], [1.1, 1.5]])  # The restricted estimate is not efficient.
    errors = np.random.default_rng(1).multivariate_normal([0, 0], cov, 60_000)
    gap_variance = cov[0, 0] + cov[1, 1] - 2 * cov[0, 1]
    for bias in (0, -1.3, 2.5, 11):
        base, other = errors[:, 0], errors[:, 1] + bias * np.sqrt(gap_variance)
        pair = EstimatePair.from_gap(other - base, 4.0, gap_variance, cov[0, 1] - 4)
        rule = adaptation(pair.rho, method, max_risk)
        pretest = np.where(np.abs(pair.statistic) < 1.7, other, base)
        for estimates, risk in [
            (base + 2 * rule.shift(pair.statistic), rule.risk(bias)),
            (other, pair.restricted_risk(bias)),
            (pretest, pair.pretest_risk(bias, 1.7)),
        ]:
            losses = estimates**2 / 4
            assert losses.mean() == approx(risk, abs=3.5 * stats.sem(losses))


@either_method
def test_risk_matches_quadrature_to_five_digits(method):
    rule = adaptation(-0.9, method)
    for bias in (0, 0.8, 7.7):
        statistic = np.linspace(bias - 9, bias + 9, 20_001)
        squares = (-0.9 * (statistic - bias) + rule.shift(statistic)) ** 2
        mean = integrate.trapezoid(squares * stats.norm.pdf(statistic, bias), statistic)
        assert rule.risk(bias) == approx(1 - 0.81 + mean, abs=2e-5)


@either_method
@given(correlations, caps)
def test_worst_risk_and_regret_hold_at_every_bias(method, rho, max_risk):
    rule, bias = adaptation(rho, method, max_risk), np.r_[np.linspace(0, 15, 173), 40, 1e9]
    risks = rule.risk(bias)
    assert risks.max() == approx(rule.worst_risk, rel=2e-3)
    assert risks.max() <= (max_risk or np.inf) + 1e-12
    assert abs(rho) == 1 or (risks / oracle_risk(rho, bias)).max() <= rule.regret * (1 + 1e-4)


@pytest.mark.parametrize("max_risk", [1.02, 1.2, 1.5])
def test_a_cap_is_used_up_and_the_optimal_rule_uses_it_better(max_risk):
    rho = np.array([0.9, 0.97, 0.9997])
    soft, optimal = (adaptation(rho, method, max_risk) for method in METHODS)
    assert_allclose(soft.threshold, np.sqrt(max_risk - 1) / rho)
    assert_allclose(optimal.worst_risk - 1, max_risk - 1, rtol=0.07)
    assert (optimal.regret < soft.regret).all()


def test_soft_critical_values_are_those_of_a_folded_normal():
    rule = adaptation([0.5, -0.76, 0.905])
    assert rule.critical_value(0.05) == approx([2.02, 2.17, 2.41], abs=0.005)
    folded = stats.foldnorm(np.abs(rule.rho) * rule.threshold)
    assert_allclose(rule.critical_value(0.01), folded.isf(0.01), rtol=1e-8)


@either_method
@pytest.mark.parametrize(("rho", "max_risk"), [(0.33, None), (-0.77, None), (0.985, 1.2)])
def test_least_coverage_is_the_nominal_level(method, rho, max_risk):
    rule, rest = adaptation(rho, method, max_risk), np.sqrt(1 - rho**2)
    statistic, bias = np.arange(-8, 21, 0.02), np.arange(0, 13, 0.2)[:, None]
    error = stats.norm(rho * (statistic - bias) + rule.shift(statistic), rest)
    weights = 0.02 * stats.norm.pdf(statistic - bias)
    for alpha in (0.001, 0.05, 0.6):
        width = rule.critical_value(alpha)
        misses = np.sum(weights * (error.sf(width) + error.cdf(-width)), axis=1)
        assert 0.96 * alpha < misses.max() < 1.002 * alpha


@either_method
@pytest.mark.parametrize("rho", [0.5, -0.95])
@pytest.mark.parametrize("estimated", ["scale", "covariance"])
def test_coverage_holds_with_five_degrees_of_freedom(method, rho, estimated):
    rng, count, truth = np.random.default_rng(2), 12_000, np.array([[1, rho], [rho, 1]])
    base, noise = rng.multivariate_normal([0, 0], truth, count).T
    cov = stats.wishart(5, truth / 5).rvs(count, rng)
    if estimated == "scale":
        cov = truth * cov[:, :1, :1]
    gap = noise + np.array([0, 1, 2, 4, 50])[:, None]
    pair = EstimatePair.from_gap(gap, cov[:, 0, 0], cov[:, 1, 1], cov[:, 0, 1])
    rule = adaptation(pair.rho, method)
    ratios = np.abs(base / np.sqrt(cov[:, 0, 0]) + rule.shift(pair.statistic))
    assert 0.94 < np.mean(ratios < rule.critical_value(0.05, student(5)), axis=1).min() < 0.96
    assert np.mean(ratios < rule.critical_value(0.05), axis=1).min() < 0.93


@either_method
@given(correlations, caps, st.floats(1e-9, 0.99), st.sampled_from([1, 3.5, 40, np.inf]))
def test_the_pvalue_inverts_the_interval(method, rho, max_risk, alpha, df):
    rule = adaptation(rho, method, max_risk)
    width = rule.critical_value(alpha, student(df))
    assert rule.pvalue(-width, student(df)) == approx(alpha, rel=1e-7)
    assert rule.pvalue(1.01 * width, student(df)) < alpha < rule.pvalue(0.99 * width, student(df))


@either_method
@given(st.lists(st.tuples(correlations, st.floats(-30, 30)), min_size=1, max_size=4), caps)
def test_a_batch_equals_its_draws_and_signs_are_symmetric(method, draws, max_risk):
    def findings(rho, statistic):
        rule = adaptation(rho, method, max_risk)
        found = [
            rule.shift(statistic),
            rule.pvalue(statistic, student(7)),
            rule.critical_value(0.1, student(7)),
        ]
        return np.array([*found, rule.risk(statistic), rule.worst_risk, rule.regret]).T

    singly = [findings(-rho, -statistic) for rho, statistic in draws]
    assert_allclose(findings(*np.transpose(draws)), singly, rtol=1e-6, atol=1e-12)


@either_method
def test_without_information_the_unrestricted_estimate_stands(method):
    fixed_gap = EstimatePair.from_gap(3.0, 2.0, [0.0, -1e-17, 1e-17], 1e-17)
    assert not np.any([fixed_gap.statistic, fixed_gap.rho, fixed_gap.spread])
    for rule in (adaptation(0, method), adaptation(0, method, 1), adaptation(0.9, method, 1)):
        assert (rule.shift(2.0), rule.worst_risk) == (0, approx(1))
        assert rule.critical_value(0.05, student(9)) == approx(stats.t.isf(0.025, 9))
    assert adaptation(0, method).regret == 1


@either_method
def test_extreme_and_missing_correlations(method):
    rule = adaptation([-1, 1 - 1e-12, np.nan], method)
    assert rule.regret[0] == np.inf
    assert rule.shift(1.0)[:2] == approx([1, -1], abs=1e-3)  # All the way to the restricted one.
    for values in (rule.shift(np.inf), rule.worst_risk, rule.critical_value(0.05)):
        assert np.isfinite(values).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((1.1,), "rho must lie"), ((0, "hard"), "'soft'"), ((0, "soft", 0.2), "max_risk must")],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        adaptation(*arguments)
