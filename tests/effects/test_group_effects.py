"""The effects of a regression's factor."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sm_biased as smb
from tests.chunk_support import pieces
from tests.panel_support import MODEL, PANEL, absorbed, with_dummies

pytestmark = pytest.mark.filterwarnings("ignore:The design is singular")


@pytest.mark.parametrize("factor", ["worker", "year"])
def test_raw_effects_are_contrasts_of_the_dummies(factor):
    fit = smf.wls(f"{MODEL} + C(worker) + C(year)", PANEL, weights=PANEL.w).fit()
    dummies = np.eye(len(fit.params))[fit.params.index.str.startswith(f"C({factor})")]
    contrasts = np.vstack([np.zeros(len(fit.params)), dummies])
    expected = fit.t_test(contrasts - contrasts.mean(axis=0))
    table = absorbed(weights="w").fit().group_effects(factor, prior="constant").table
    assert_allclose(table.estimate, expected.effect, atol=1e-10)
    assert_allclose(table.std_err, expected.sd)
    assert table.nobs.to_dict() == PANEL[factor].value_counts().to_dict()


@pytest.mark.parametrize("effects", ["worker", "worker + year"])
def test_every_route_gives_one_table(effects):
    result, formula = absorbed(effects).fit(), f"{MODEL} | {effects}"
    dummies = with_dummies(effects, PANEL)
    rowless = pickle.loads(pickle.dumps(result))
    rowless.remove_data()
    streamed = smb.compare(smb.SufficientStats.from_formula(formula, pieces(PANEL, 100)))
    for other in (dummies.fit({}), smb.compare(dummies.stats, {}), rowless, streamed):
        tables = (fit.group_effects("worker", prior="constant").table for fit in (other, result))
        assert_frame_equal(*tables, check_names=False, atol=1e-8)


def test_separate_groups_are_not_compared():
    table = absorbed("worker + firm").fit().group_effects("firm").table
    assert table.group.tolist() == [0] * 12 + [1] * 9
    assert table.groupby("group")["rank"].max().tolist() == [12, 9]
    assert_allclose(table.groupby("group").estimate.mean(), 0, atol=1e-12)


def test_effects_alone_are_the_centred_means():
    result = smb.BiasedRegression.from_formula("y ~ 1 | worker", PANEL).fit()
    means, table = PANEL.groupby("worker").y.mean(), result.group_effects().table
    assert_allclose(table.estimate, means - means.mean(), atol=1e-12)
    assert_allclose(result.predict(PANEL), means[PANEL.worker])
    assert result.scale == pytest.approx(smf.ols("y ~ C(worker)", PANEL).fit().scale)
    assert_frame_equal(
        smb.shrink_effects(table.estimate, table.std_err, nobs=table.nobs).table, table
    )


@pytest.mark.parametrize("errors", ["equal", "unequal", "classes"])
def test_standard_errors_and_coverage_by_simulation(errors):
    rng = np.random.default_rng(0)
    sizes = rng.choice([1, 2, 5, 20, 60], 3000)
    school = np.repeat(np.arange(3000), sizes)
    data = pd.DataFrame({"school": school, "x": rng.normal(size=len(school))})
    data["room"] = school * 10 + data.groupby("school").cumcount() // 10
    truth = 0.4 * rng.exponential(size=3000)
    spread = np.exp(0.5 * rng.normal(size=3000)) if errors == "unequal" else np.ones(3000)
    shocks = 0.5 * rng.normal(size=30_000)[data.room] * (errors == "classes")
    data["y"] = truth[school] + data.x + spread[school] * rng.normal(size=len(data)) + shocks
    groups = "room" if errors == "classes" else "school"
    result = smb.BiasedRegression.from_formula("y ~ x | school", data, groups=groups).fit({})
    table, truth = result.group_effects("school").table, truth - truth.mean()
    squares = ((table.estimate - truth) / table.std_err) ** 2
    for some in (sizes <= 2, sizes == 60, (sizes == 60) & (spread >= np.median(spread) * 1.0)):
        assert squares[some].mean() == pytest.approx(1, abs=0.2)
    assert np.mean((table.lower < truth) & (truth < table.upper)) >= 0.95


def schools(rng):
    """Classes within schools, workers who may move between firms, and sampling weights."""
    room, worker = np.repeat(range(1200), 10), np.repeat(range(3000), 4)
    moves = (rng.random(3000) < 0.3)[worker] & (np.arange(12_000) % 4 > 1)
    firm = np.where(moves, *rng.integers(300, size=(2, 3000))[:, worker])
    data = pd.DataFrame({"room": room, "school": room // 4, "worker": worker, "firm": firm})
    columns = {"x": rng.normal(size=12_000), "w": rng.lognormal(size=12_000), "one": 1}
    return data.assign(t=rng.integers(3, size=12_000), **columns)


@pytest.mark.parametrize(
    ("right", "factor", "options"),
    [
        ("x | firm + worker", "firm", {"groups": "worker"}),
        ("x | school", "school", {"groups": "room", "freq_weights": "one"}),
        ("x + C(school) | t", "school", {"groups": "room"}),
        ("x | school", "school", {"groups": ["school", "room"]}),
        ("x | school", "school", {"groups": "school", "weights": "w"}),
        ("x | school", "school", {"groups": "room", "weights": "w"}),
    ],
)
def test_standard_errors_match_the_actual_errors(right, factor, options):
    rng = np.random.default_rng(0)
    data, truth = schools(rng), 0.3 * rng.normal(size=300)
    shocks = 0.6 * rng.normal(size=1200)[data.room] * ("room" in options["groups"])
    data["y"] = truth[data[factor]] + shocks + rng.normal(size=12_000)
    result = smb.BiasedRegression.from_formula(f"y ~ {right}", data, **options).fit({})
    table = result.group_effects(factor).table.query("std_err > 0")
    errors = table.estimate - truth[table.index] + truth[table.index].mean()
    assert np.mean((errors / table.std_err) ** 2) == pytest.approx(1, abs=0.25)


def test_what_would_give_wrong_errors_or_covariates_is_refused():
    result = absorbed("region", groups="worker").fit()
    with pytest.raises(ValueError, match="a row for each level"):
        result.group_effects(covariates=PANEL[["x1"]])
    result.remove_data()
    with pytest.raises(smb.NeedsRows, match="clusters inside"):
        result.group_effects()


@pytest.mark.parametrize(
    ("formula", "factor", "message"),
    [
        ("y ~ x1 | worker + year", None, "one of worker, year"),
        ("y ~ x1 | worker", "wroker", "worker"),
        ("y ~ x1", "worker", "no factor"),
        ("y ~ x1 * C(firm)", "firm", "no single effect"),
        ("y ~ x1 + np.sqrt(firm) + C(firm)", "firm", "covariates="),
        ("y ~ x1 + I(x1 + worker) | worker", "worker", "cannot be told"),
    ],
)
@pytest.mark.filterwarnings("ignore:The absorbed effects")
def test_refusals_name_the_cause(formula, factor, message):
    with pytest.raises(ValueError, match=message):
        smb.BiasedRegression.from_formula(formula, PANEL).fit({}).group_effects(factor)


def test_one_answer_for_a_clustered_factor_however_it_is_fitted():
    firms = sm.datasets.grunfeld.load_pandas().data
    first, *others = (
        smb.BiasedRegression.from_formula(f"invest ~ value + capital {right}", firms, groups="firm")
        .fit({}, cov_type=kind)
        .group_effects("firm")
        for right in ("| firm", "+ firm")
        for kind in ("cluster", "CR3")
    )
    for other in others:
        assert_frame_equal(other.table, first.table)
    assert "from the rows within each unit" in first.notes[-1]


def test_large_frequencies_need_no_repeated_rows():
    many, more = (
        absorbed("region", groups="worker", freq_weights=np.full(len(PANEL), count))
        .fit({}, cov_type="cluster")
        .group_effects()
        .table[["estimate", "std_err"]]
        for count in (10**5, 10**7)
    )
    assert_allclose(more, many, rtol=0.01)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"groups": "unit"}])
def test_noise_follows_size(options):
    rng = np.random.default_rng(0)
    sizes = rng.choice([2, 6, 18], 3000)
    unit = np.repeat(np.arange(3000), sizes)
    data = pd.DataFrame({"unit": unit, "w": 4.0, "y": rng.normal(0, sizes[unit] ** -0.4)})
    fit = smb.BiasedRegression.from_formula("y ~ 1 | unit", data, **options).fit({})
    errors = fit.group_effects().table.groupby("nobs").std_err.mean()
    assert_allclose(errors, errors.index**-0.9, rtol=0.06)


@pytest.mark.parametrize("right", ["C(team) | unit", "C(team) + C(unit)"])
def test_errors_that_units_share_through_other_dummies_are_shrunk_away(right):
    rng, unit, losses, covered = np.random.default_rng(0), np.repeat(range(50), 10), [], []
    team = (unit + np.tile([0] * 8 + [1] * 2, 50)) % 50
    for _ in range(25):
        truth, y = rng.normal(0, 0.6, 50), rng.normal(rng.normal(size=50)[team])
        data = pd.DataFrame({"unit": unit, "team": team, "y": truth[unit] + y})
        fit = smb.BiasedRegression.from_formula(f"y ~ {right}", data).fit({})
        table = fit.group_effects("unit").table
        truth -= truth.mean()
        alone = smb.shrink_effects(table.estimate, table.std_err, nobs=table.nobs).table
        losses.append([np.mean((one.shrunk - truth) ** 2) for one in (table, alone)])
        covered.append(np.mean((table.lower < truth) & (truth < table.upper)))
    jointly, singly = np.mean(losses, axis=0)
    assert jointly < 0.7 * singly and np.mean(covered) > 0.94


def test_effects_that_go_with_a_regressor_are_covered():
    rng, units, covered = np.random.default_rng(0), np.repeat(np.arange(50), 8), []
    for _ in range(20):
        means = rng.normal(size=50)
        truth = 0.9 * means + 0.4 * rng.normal(size=50)
        x = means[units] + 0.15 * rng.normal(size=400)
        data = pd.DataFrame(
            {"unit": units, "x": x, "y": x + truth[units] + rng.normal(0, 0.5, 400)}
        )
        table = (
            smb.BiasedRegression.from_formula("y ~ x | unit", data)
            .fit({})
            .group_effects("unit")
            .table
        )
        covered.append(
            (truth - truth.mean() >= table.lower) & (truth - truth.mean() <= table.upper)
        )
    assert np.mean(covered) > 0.9
