"""Leave-out variance components against the authors' figures, brute force and simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components

import sm_biased as smb
from sm_biased.effects.two_factors import moves
from sm_biased.effects.two_factors.matches import Matches
from tests.effects.two_factors.panels import (
    careers,
    panel,
    pruned,
    true_components,
    with_effects,
    with_wages,
)
from tests.support import reference_file

SMALL = pruned(panel(150, 12, "movers", mobility=0.3))


def fit(data, right="1 | worker + firm", **options):
    return smb.BiasedRegression.from_formula(f"wage ~ {right}", data, **options).fit({})


@pytest.fixture(scope="module")
def veneto():
    return fit(pd.read_csv(reference_file("modern/veneto.csv.gz")).eval("wage = log_wage"))


def test_the_authors_figures(veneto):
    table = veneto.variance_components()
    assert table.index.tolist() == [
        "var(worker)",
        "var(firm)",
        "cov(worker, firm)",
        "corr(worker, firm)",
    ]
    assert_allclose(table.plug_in[:3], [0.103538, 0.019821, -0.003909], atol=1e-6)
    assert_allclose(table.leave_out[:3], [0.085232, 0.010289, 0.004615], atol=1e-6)
    assert table.attrs == {
        "nobs": 56_044,
        "pruned_nobs": 15_570,
        "levels": {"worker": 28_022, "firm": 1684},
        "pruned_levels": {"worker": 7785, "firm": 3617},
        "movers": 6414,
    }


@pytest.mark.parametrize("reach", [None, 25])
def test_probes_are_within_one_percent(reach, monkeypatch):
    result = fit(panel(15_000, 900, "small firms", reach=reach))
    exact = result.variance_components()
    monkeypatch.setattr(moves, "DENSE_FIRMS", 0)
    probed = result.variance_components()
    assert 0 < np.abs(probed.leave_out - exact.leave_out)[:3].max() < 0.01 * exact.leave_out.iloc[1]
    assert_allclose(probed.std_err, exact.std_err, rtol=0.05)


def refitted_without_each_match(data, weights):
    """The estimates of Kline, Saggio and Sølvsten from dummies, with a fit for each match."""
    data = data.assign(w=weights, y=data.wage - np.average(data.wage, weights=weights))
    workers, firms = (pd.get_dummies(data[name]).to_numpy(float) for name in ("worker", "firm"))
    design, roots, y = np.hstack([workers, firms]), np.sqrt(weights), data.y.to_numpy()
    solver = np.linalg.pinv(roots[:, None] * design) * roots
    shares = weights / weights.sum()
    sides = workers @ solver[: workers.shape[1]], firms @ solver[workers.shape[1] :]
    one, other = (side - shares @ side for side in sides)
    errors = np.zeros((len(y), len(y)))
    # A stayer has no effect without the match, so there a row is left out at a time.
    for block in data.groupby(np.where(data.moved, data.match, -1 - data.index)).indices.values():
        rest = np.delete(np.arange(len(y)), block)
        params = np.linalg.lstsq((roots[:, None] * design)[rest], (roots * y)[rest], rcond=None)[0]
        errors[np.ix_(block, block)] = np.outer(y[block], y[block] - design[block] @ params)
    forms = [a.T @ (shares[:, None] * b) for a, b in [(one, one), (other, other), (one, other)]]
    return [[y @ form @ y, y @ form @ y - np.sum(form * errors)] for form in forms]


@pytest.mark.parametrize("weighted", [False, True])
def test_estimates_equal_refitting_without_each_match(weighted):
    data = pruned(panel(60, 6, mobility=0.3))
    weights = np.random.default_rng(0).uniform(0.3, 3, 60)[data.worker] ** weighted
    weights *= np.where(data.moved, 1 + data.year, 1) ** weighted
    table = fit(data, weights=weights).variance_components()
    assert_allclose(table.iloc[:3, :2], refitted_without_each_match(data, weights), atol=1e-10)


def test_controls_and_further_factors_are_taken_out_first():
    rng = np.random.default_rng(0)
    data = SMALL.assign(x=rng.normal(size=len(SMALL)) + SMALL.firm_effect)
    data["wage"] += data.x + 0.1 * data.year
    full = smf.ols("wage ~ x + C(year) + C(worker) + C(firm)", data).fit()
    controls = full.params.index.str.contains("x|year")
    net = data.assign(wage=data.wage - full.model.exog[:, controls] @ full.params[controls])
    for right in "x | year + firm + worker", "x + C(year) | worker + firm":
        table = fit(data, right).variance_components("worker", "firm")
        expected = fit(net).variance_components()
        assert_allclose(table.plug_in, expected.plug_in, atol=1e-9)
        assert_allclose(table.leave_out[:3], expected.leave_out[:3], atol=3e-4)


def test_the_error_in_a_control_s_coefficient_is_allowed_for():
    rng = np.random.default_rng(0)
    data = with_effects(pruned(careers(1000, 30, mobility=0.3)), rng)
    # The control hardly varies within a firm, and is related to the firm's effect.
    data["x"] = (
        5 * data.firm_effect + rng.normal(size=30)[data.firm] + 0.05 * rng.normal(size=len(data))
    )
    draws = (fit(with_wages(data, rng), "x | worker + firm") for _ in range(200))
    plug_in, estimates, errors = np.array([one.variance_components().iloc[1] for one in draws]).T
    truth = true_components(data)[1]
    assert plug_in.mean() > 1.2 * truth
    assert estimates.mean() == pytest.approx(truth, abs=3 * estimates.std() / 200**0.5)
    assert 0.9 < np.sqrt(np.mean(errors**2)) / estimates.std() < 1.5


def test_frequency_weights_stand_for_repeated_rows():
    data = SMALL.assign(times=np.random.default_rng(0).integers(1, 4, len(SMALL)))
    short = fit(data, freq_weights="times").variance_components()
    long = fit(data.loc[data.index.repeat(data.times)]).variance_components()
    assert_allclose(short, long)
    assert short.attrs == long.attrs


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.floats(-1e3, 1e3), st.floats(0.01, 100))
def test_order_origin_and_units_do_not_matter(seed, shift, scale):
    changed = SMALL.sample(frac=1, random_state=seed).eval("wage = @scale * wage + @shift")
    table = fit(changed, "1 | firm + worker").variance_components().iloc[[1, 0, 2, 3]]
    expected = fit(SMALL).variance_components().mul([scale**2] * 3 + [1], axis=0)
    assert_allclose(table, expected, rtol=1e-6)


def firm_groups(data, count):
    visits = np.zeros((data.worker.max() + 1, count))
    visits[data.worker, data.firm] = 1
    return connected_components(visits.T @ visits)[1]


@pytest.mark.parametrize("seed", range(8))
def test_pruning_equals_trying_each_worker(seed):
    data = left = careers(200, 40, mobility=0.17, seed=seed)
    while True:
        groups = firm_groups(left, 40)
        firms = np.flatnonzero(groups == np.bincount(groups).argmax())
        left = left[left.firm.isin(firms)]
        movers = left.worker[left.moved].unique()
        cuts = [w for w in movers if np.ptp(firm_groups(left[left.worker != w], 40)[firms])]
        if not cuts:
            break
        left = left[~left.worker.isin(cuts)]
    matches, of_row = Matches.of_rows(data.worker.to_numpy(), data.firm.to_numpy(), np.ones(800))
    assert 0 < len(left) < len(data)
    assert data.index[matches.leave_out_set(matches.weights > 0)[of_row]].equals(left.index)
    assert fit(
        with_wages(with_effects(data, rng := np.random.default_rng(0)), rng)
    ).variance_components().attrs["nobs"] == len(left)


@pytest.mark.parametrize("errors", ["small firms", "matches"])
def test_estimates_are_unbiased_and_errors_conservative(errors):
    rng = np.random.default_rng(1)
    data = with_effects(pruned(careers(2500, 150)), rng)
    tables = np.array(
        [fit(with_wages(data, rng, errors)).variance_components() for _ in range(120)]
    )
    truth, estimates = true_components(data), tables[..., 1]
    assert tables[:, 1, 0].mean() > 1.2 * truth[1]
    assert_allclose(estimates.mean(axis=0)[1:3], truth[1:3], rtol=0.04)
    ratios = np.sqrt(np.mean(tables[..., 2] ** 2, axis=0)) / estimates.std(axis=0)
    assert np.all((ratios > 0.95) & (ratios < 1.9))


@pytest.mark.parametrize(
    ("right", "names", "message"),
    [
        ("1 | worker", (), "two absorbed factors"),
        ("1 | worker + firm", ("firm", "firm"), "different factors"),
        ("1 | worker + firm", ("frim",), "Did you mean 'firm'"),
        ("1 | worker + team", (), "No two levels of team"),
        ("1 | worker + firm + industry", (), "cannot be told"),
        ("year + I(year + firm) | worker + firm", (), "cannot be told"),
    ],
)
@pytest.mark.filterwarnings("ignore:The absorbed effects")
def test_refusals_name_the_cause(right, names, message):
    data = SMALL.assign(team=SMALL.worker // 10, industry=SMALL.firm // 4)
    with pytest.raises(ValueError, match=message):
        fit(data, right).variance_components(*names)


@pytest.mark.parametrize("right", ["C(task) | worker + firm", "1 | worker + firm + task"])
@pytest.mark.parametrize("rows_per_task_draw", [1, 2])
def test_the_noise_of_many_further_levels_is_removed(right, rows_per_task_draw):
    """Tasks change by the row, or only with the match. Ignoring them adds over a third."""
    rng, ratios = np.random.default_rng(0), []
    for _ in range(12):
        worker, firm = np.repeat(np.arange(400), 6), np.repeat(rng.integers(0, 20, 1200), 2)
        task = np.repeat(rng.integers(0, 250, 2400 // rows_per_task_draw), rows_per_task_draw)
        own = rng.normal(0, 0.3, 400)
        wage = own[worker] + np.sin(firm) / 2 + np.cos(task) + rng.normal(size=2400)
        data = pd.DataFrame({"worker": worker, "firm": firm, "task": task, "wage": wage})
        table = fit(data, right).variance_components("worker", "firm")
        ratios.append(table.leave_out.iloc[0] / own.var())
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)


def test_rows_are_needed():
    result = fit(SMALL)
    result.remove_data()
    with pytest.raises(smb.NeedsRows, match="variance_components needs the rows"):
        result.variance_components()
