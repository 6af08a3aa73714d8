"""Exact risks, risk estimates and guarantees of the Stein rules, against simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sm_biased import rules
from sm_biased.core.canonical import canonical
from sm_biased.core.loss import Loss, resolve_loss
from tests.stein_support import DESIGNS, excess_loss, simulate, t_ratio, truth_along
from tests.support import collinear_frame, design_of, draws, reference_risks

both_designs = pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
RESTRICTION = "x1 = x2, x3 = 0.1, x4 + x5 = 0, x6 = x7 = 0"
MINIMAX = [
    rules.Stein(RESTRICTION),
    rules.Stein(loss="standardized"),
    rules.SteinComponents(2),
    rules.LimitedTranslation(limit=0.3),
    rules.JudgeBock(loss="standardized", kappa="inverse"),
    rules.JudgeBock(loss="standardized"),
    rules.Berger(RESTRICTION, "coefficients"),
    rules.BergerStrawderman(loss="standardized", c=-0.5),
    rules.Strawderman(loss="standardized", strength=2),
    rules.Hill(),
    rules.Baranchik(),
    rules.King(),
    rules.BlockStein(),
]


def own_loss(rule, design):
    if isinstance(rule, rules.Hill):
        components = canonical(design)
        return Loss("Hill's", (components.basis * components.eigenvalues**0.5).T)
    return resolve_loss(design, getattr(rule, "loss", "prediction"))


def relative_risk(rule, design, noncentrality):
    direction = rule.hypothesis(design).basis[:, 0]
    truth = truth_along(design, direction, np.sqrt(2 * noncentrality))
    return np.trace(rule.error_moments(design, truth).mse) / (design.rank * truth.scale)


def test_exact_risks_match_the_reference_values():
    table = reference_risks().rename(columns={"lambda": "nc"})
    table = table[table["estimator"].isin(["stein", "stein_positive", "smr", "baranchik", "king"])]
    assert len(table) >= 38
    for row in table.itertuples():
        if row.estimator in ("baranchik", "king"):
            rule = rules.King() if row.estimator == "king" else rules.Baranchik(True, row.parameter)
            signal = 2 * row.nc / (row.dof + row.K - 1)
            risk = rule.random_regressor_risk(row.dof + row.K, row.J, signal / (1 + signal))
        else:
            restriction, positive = np.eye(row.K)[-row.J :], row.estimator == "stein_positive"
            rule = rules.Stein(restriction, positive_part=positive, strength=row.parameter)
            if row.estimator == "smr":
                rule = rules.SteinPretest(restriction, critical=row.parameter)
            design = design_of(collinear_frame(row.dof + row.K, row.K - 1))
            risk = relative_risk(rule, design, row.nc)
        assert risk == pytest.approx(row.relative_risk, abs=1e-9), row


@both_designs
@pytest.mark.parametrize("rule", MINIMAX, ids=str)
def test_a_guaranteed_rule_beats_ols_and_estimates_its_risk_without_bias(rule, design):
    loss, components = own_loss(rule, design), canonical(design).basis
    other = resolve_loss(design, "coefficients")
    assert rule.guarantee(design, design.observed).loss
    for direction, distance in [(0, 0), (0, 4), (-1, 3), (-1, 12)]:
        truth = truth_along(design, components[:, direction], distance)
        simulation = simulate(rule, design, truth, 10_000)
        assert t_ratio(simulation.excess(loss.root)) < (3 if distance else 0)
        for each in (other, loss):
            change = rule.risk_estimate(design, simulation.outcome, each) - np.sum(each.root**2)
            assert abs(t_ratio(change - simulation.excess(each.root))) < 4
        # Away from the positive part's corner the proof bounds the estimate draw by draw.
        assert distance < 12 or change.max() <= 1e-9 * np.sum(loss.root**2)


@both_designs
@pytest.mark.parametrize(
    ("rule", "options"),
    [
        (rules.Stein, {"positive_part": False}),
        (rules.SteinComponents, {"positive_part": False}),
        (rules.Berger, {"positive_part": False, "loss": "coefficients"}),
        (rules.Hill, {"positive_part": False}),
        (rules.JudgeBock, {"positive_part": False, "kappa": "inverse", "omega": "inverse"}),
    ],
)
def test_twice_the_constant_is_exactly_where_the_gain_ends(rule, options, design):
    truth = truth_along(design, canonical(design).basis[:, 3], 1.0)
    root = own_loss(rule(**options), design).root
    ratios = [
        t_ratio(simulate(rule(**options, strength=x), design, truth, 100_000).excess(root))
        for x in (1.6, 2.0, 2.4)
    ]
    assert ratios[0] < -4 and abs(ratios[1]) < 4 and ratios[2] > 4


@both_designs
@pytest.mark.parametrize(
    "rule",
    [
        rules.Stein(RESTRICTION),
        rules.Stein(loss="standardized", positive_part=False),
        rules.SteinPretest(),
        rules.SteinComponents(),
        rules.Berger(),
        rules.BergerStrawderman(),
        rules.Strawderman(),
        rules.Hill(1),
        rules.King(),
    ],
    ids=str,
)
def test_exact_moments_match_simulation(rule, design):
    truth = truth_along(design, np.arange(1.0, 9), 3)
    errors, exact = simulate(rule, design, truth).errors, rule.error_moments(design, truth)
    products = errors[:, :, None] * errors[:, None, :]
    assert np.abs(t_ratio(errors - exact.bias / np.sqrt(truth.scale))).max() < 4
    assert np.abs(t_ratio(products - exact.mse / truth.scale)).max() < 4.5


@pytest.mark.parametrize("rule", MINIMAX[3:10], ids=str)
def test_rules_with_several_factors_claim_no_exact_moments(rule):
    design = DESIGNS["well"]
    assert rule.error_moments(design, truth_along(design, np.ones(8), 1)) is None


@pytest.mark.parametrize("rule", MINIMAX, ids=str)
def test_draws_on_any_number_of_axes_equal_single_fits(rule):
    design = DESIGNS["ill"]
    flat, loss = draws(design, truth_along(design, np.ones(8), 3), 6), own_loss(rule, design)
    stacked = design.outcome(flat.scores.reshape(2, 3, 8), flat.rss.reshape(2, 3))
    single = design.outcome(flat.scores[5], flat.rss[5])
    many, one = rule.apply(design, stacked), rule.apply(design, single)
    assert_allclose(many.params[1, 2], one.params, rtol=1e-9)
    for name, value in many.tuning.items():
        assert_allclose(value[1, 2], one.tuning[name])
    estimates = [rule.risk_estimate(design, outcome, loss) for outcome in (stacked, single)]
    assert estimates[0][1, 2] == pytest.approx(estimates[1])


def test_stein_pretest_improves_on_the_pretest_and_reports_its_worst_case():
    design, everything = design_of(collinear_frame(24, 3)), np.eye(4)
    rule, plain = rules.SteinPretest(everything), rules.Pretest(everything)
    risks = np.array([[relative_risk(x, design, nc) for x in (rule, plain)] for nc in range(30)])
    assert np.all(risks[:, 0] < risks[:, 1])
    assert risks[:, 0].max() == pytest.approx(1.53, abs=0.01)
    guarantee = rule.guarantee(design, design.observed)
    assert guarantee.loss is None and "exceed OLS's by 53" in guarantee.text


@both_designs
@pytest.mark.parametrize("critical", [0, 0.5, 1, 1.5, 2, 4])
def test_stein_pretest_is_guaranteed_only_where_simulation_finds_no_loss(critical, design):
    rule, truths = rules.SteinPretest(critical=critical), [2, 3, 4, 5, 6]
    direction = canonical(design).basis[:, -1]
    worst = max(
        t_ratio(excess_loss(rule, design, truth_along(design, direction, x), count=5000))
        for x in truths
    )
    assert (rule.guarantee(design, design.observed).loss is not None) == (worst < 0)


@pytest.mark.parametrize(("nobs", "slopes"), [(200, 4), (21, 5), (23, 5), (12, 6), (20, 6)])
def test_king_is_guaranteed_exactly_when_its_risk_stays_below_ols(nobs, slopes):
    design = design_of(collinear_frame(nobs, slopes))
    worst = max(relative_risk(rules.King(), design, nc) for nc in np.geomspace(0.1, 1e5, 7))
    assert (rules.King().guarantee(design, design.observed).loss is not None) == (worst <= 1)


@pytest.mark.parametrize("rsquared", [0, 0.3, 0.9])
def test_random_regressor_risk_matches_regressions_on_fresh_rows(rsquared):
    count, rows, p = 20_000, 16, 5
    rng, slopes = np.random.default_rng(0), np.full(p, np.sqrt(rsquared / (1 - rsquared) / p))
    x = rng.standard_normal((count, rows, p))
    y = x @ slopes + rng.standard_normal((count, rows))
    x_mean, y_mean = x.mean(axis=1), y.mean(axis=1)
    x, y = x - x_mean[:, None], y - y_mean[:, None]
    products = np.einsum("dtp,dt->dp", x, y)
    ols = np.linalg.solve(x.transpose(0, 2, 1) @ x, products[..., None])[..., 0]
    r2 = np.sum(ols * products, axis=1) / np.sum(y**2, axis=1)
    factors = {
        rules.Baranchik(): np.maximum(1 - (p - 2) / (rows - p + 1) * (1 - r2) / r2, 0),
        rules.King(): (rows - p - 2) * r2 / (p + (rows - 2 * p - 2) * r2),
    }
    for rule, factor in factors.items():
        estimate = factor[:, None] * ols
        intercept = y_mean - np.sum(x_mean * estimate, axis=1)
        errors = 1 + intercept**2 + np.sum((estimate - slopes) ** 2, axis=1)
        ratio = rule.random_regressor_risk(rows, p, rsquared)
        assert abs(t_ratio(errors - (1 + 1 / rows) * (1 + ratio * p / (rows - p - 2)))) < 3.5


@pytest.mark.parametrize(("nobs", "slopes"), [(6, 3), (30, 5), (10**6, 20)])
def test_baranchiks_bound_is_sharp_without_signal(nobs, slopes):
    rule = rules.Baranchik(positive_part=False, strength=2)
    assert rule.random_regressor_risk(nobs, slopes, 0) == pytest.approx(1, abs=1e-9)
    assert rules.Baranchik(strength=0).random_regressor_risk(nobs, slopes, 0.7) == pytest.approx(1)
