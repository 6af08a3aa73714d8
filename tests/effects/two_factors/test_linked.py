"""`group_effects` for a factor that only movers identify."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.signal import lfilter

import sm_biased as smb
from sm_biased.effects.two_factors import linked_errors
from tests.chunk_support import pieces
from tests.effects.two_factors.panels import careers, panel, pruned, with_effects, with_wages
from tests.support import reference_file

FORMULA = "wage ~ 1 | worker + firm"
SMALL = panel(700, 120, "movers")  # It has singletons, and several connected groups.
RESULTS = ["shrunk", "lower", "upper"]


def fit(data, formula=FORMULA, cov_type=None, **options):
    return smb.BiasedRegression.from_formula(formula, data, **options).fit({}, cov_type=cov_type)


def scored(result, data, factor="firm"):
    """The variance over the truth, the coverage, and the mean square of the raw z-scores."""
    found = result.group_effects(factor)
    table = found.table.dropna()
    truth = data.groupby(factor)[f"{factor}_effect"].first()[table.index]
    spread = truth.var()
    truth -= truth.groupby(table.get("group", 0 * truth)).transform("mean")
    scores = (table.estimate - truth) / table.std_err
    return (
        found.variance / spread,
        truth.between(table.lower, table.upper).mean(),
        np.mean(scores**2),
    )


@pytest.mark.parametrize("reach", [None, 3])
@pytest.mark.parametrize(
    ("errors", "options"),
    [
        ("movers", {}),
        ("movers", {"groups": "worker"}),
        ("small firms", {"cov_type": "HC1"}),
        ("matches", {}),
    ],
)
def test_variance_and_coverage_when_movers_are_noisier(reach, errors, options):
    panels = (panel(15_000, 1000, errors, seed, reach=reach) for seed in range(4))
    variance, coverage, squares = np.mean([scored(fit(one, **options), one) for one in panels], 0)
    assert variance == pytest.approx(1, abs=0.1)
    assert 0.94 < coverage < 0.97
    assert reach or squares == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("reach", [None, 3])
def test_workers_are_covered_when_like_works_with_like(reach):
    rng = np.random.default_rng(1)
    data = with_effects(careers(15_000, 1000, reach=reach), rng)
    data["worker_effect"] += (
        0.17 * rng.normal(size=1000)[data.groupby("worker").firm.transform("first")]
    )
    variance, coverage, _ = scored(fit(with_wages(data, rng, "movers")), data, "worker")
    assert variance == pytest.approx(1, abs=0.1)
    assert 0.94 < coverage < 0.975


def test_intervals_widen_when_neighbours_are_alike():
    rng = np.random.default_rng(1)
    data = with_effects(careers(30_000, 2000, reach=3), rng)
    data["firm_effect"] = lfilter([0.13], [1, -0.5], rng.normal(size=2000))[data.firm]
    assert 0.935 < scored(fit(with_wages(data, rng)), data)[1] < 0.98


def test_a_poorly_determined_control_that_is_related_to_the_effects():
    rng, found = np.random.default_rng(1), []
    for _ in range(12):
        data = with_wages(with_effects(careers(3000, 200), rng), rng, "movers")
        data["x"] = 5 * data.firm_effect + 0.6 * rng.normal(size=200)[data.firm]
        data["x"] += 0.015 * rng.normal(size=len(data))
        result = fit(data, "wage ~ x | worker + firm")
        found.append([scored(result, data, factor)[1] for factor in ("firm", "worker")])
    assert np.all(np.mean(found, axis=0) > 0.935)


@pytest.mark.parametrize("case", ["controls", "sampling weights", "shocks to clusters"])
def test_standard_errors_match_the_actual_errors(case):
    data, rng = panel(30_000, 2000, "movers"), np.random.default_rng(2)
    data = data.assign(x=rng.normal(size=len(data)), w=rng.lognormal(size=len(data)))
    data["firm_year"] = 4 * data.firm + data.year
    data["wage"] += data.x + 0.1 * data.year
    if case == "shocks to clusters":
        data["wage"] += 0.1 * rng.normal(size=8000)[data.firm_year]
    options = {
        "controls": {},
        "sampling weights": {"weights": "w", "groups": "worker"},
        "shocks to clusters": {"groups": "firm_year", "cov_type": "cluster"},
    }
    _, coverage, squares = scored(
        fit(data, "wage ~ x | year + firm + worker", **options[case]), data
    )
    assert coverage > 0.94
    assert 0.85 < squares < 1.15


def test_it_is_the_correlated_estimator_with_the_movers_variance():
    data = pruned(panel(1500, 60, "movers", years=2, mobility=0.3, reach=4))
    changes = data[data.moved].groupby("worker").wage.diff().dropna().to_numpy()
    dummies = pd.get_dummies(data.firm, dtype=float)[data.moved].to_numpy()
    moves = dummies[1::2] - dummies[::2]
    inverse = np.linalg.pinv(moves.T @ moves)
    raw = inverse @ moves.T @ changes
    df = len(moves) - len(raw) + 1
    result = fit(data)
    # The variance of all the rows counts for three degrees of freedom beside the movers'.
    noise = (np.sum((changes - moves @ raw) ** 2) + 3 * 2 * result.scale) / (df + 3)
    expected = smb.shrink_effects(raw, cov=noise * inverse, prior="constant")
    found = result.group_effects("firm", prior="constant")
    assert found.variance == pytest.approx(expected.variance, rel=1e-2)
    assert_allclose(found.table.std_err, expected.table.std_err)
    assert_allclose(found.table[RESULTS], expected.table[RESULTS], atol=2e-3)


def test_simulated_intervals_are_near_the_exact_ones(monkeypatch):
    result = fit(panel(8000, 500, "movers", reach=5))
    exact = result.group_effects("firm").table.dropna()
    monkeypatch.setattr(linked_errors, "DENSE_SIZE", 0)
    probed = result.group_effects("firm").table.dropna()
    assert_allclose(probed.shrunk, exact.shrunk, atol=0.005)
    ratios = (probed.upper - probed.lower) / (exact.upper - exact.lower)
    assert 0 < np.sqrt(np.mean((ratios - 1) ** 2)) < 0.04


@pytest.mark.parametrize("other", ["year", "worker"])
def test_hardly_correlated_levels_are_shrunk_alone(other):
    data = panel(20_000, 40, "movers")
    found = fit(data, f"wage ~ 1 | firm + {other}").group_effects("firm")
    table = found.table
    alone = smb.shrink_effects(table.estimate, table.std_err, nobs=table.nobs)
    assert_allclose(table[RESULTS], alone.table[RESULTS])
    assert ("movers" in found.summary().as_text()) == (other == "worker")


def loaded(result, **options):
    file = io.BytesIO()
    result.save(file, **options)
    file.seek(0)
    return smb.load(file)


@pytest.mark.parametrize("factor", ["firm", "worker"])
@pytest.mark.parametrize("options", [{}, {"groups": "worker"}])
def test_chunks_and_saved_rows_give_the_same_table(factor, options):
    result = fit(SMALL, **options)
    expected = result.group_effects(factor).table
    stats = smb.SufficientStats.from_formula(FORMULA, pieces(SMALL, 500), **options)
    for other in smb.compare(stats, {}), loaded(result):
        assert_frame_equal(other.group_effects(factor).table, expected, atol=1e-7)
    rowless = loaded(result, remove_data=True).group_effects(factor)
    assert_allclose(rowless.table.std_err, expected.std_err)
    assert "needs the rows" in " ".join(rowless.notes)


def test_chunks_that_changed_or_have_other_clusters_are_refused():
    data = SMALL.assign(room=4 * SMALL.firm + SMALL.year)
    chunks = list(pieces(data, 500))
    plain, clustered = (
        smb.compare(smb.SufficientStats.from_formula(FORMULA, chunks, groups=groups), {})
        for groups in (None, "room")
    )
    with pytest.raises(smb.NeedsRows, match="clusters inside"):
        clustered.group_effects("firm")
    chunks[0] = chunks[0].assign(wage=0.0)
    with pytest.raises(RuntimeError, match="have changed"):
        plain.group_effects("firm")


def test_frequency_weights_stand_for_repeated_rows():
    data = SMALL.assign(times=np.random.default_rng(0).integers(1, 4, len(SMALL)))
    short, long = fit(data, freq_weights="times"), fit(data.loc[data.index.repeat(data.times)])
    assert_frame_equal(short.group_effects("firm").table, long.group_effects("firm").table)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.floats(-1e3, 1e3), st.sampled_from([1e-6, 0.3, 1e6]))
def test_order_origin_and_units_do_not_matter(seed, shift, scale):
    changed = SMALL.sample(frac=1, random_state=seed).eval("wage = @scale * (wage + @shift)")
    table = fit(changed, "wage ~ 1 | firm + worker").group_effects("firm").table
    expected = fit(SMALL).group_effects("firm").table
    assert_allclose(table[RESULTS] / scale, expected[RESULTS], atol=1e-6)


def test_a_missing_covariate_leaves_only_its_unit_out():
    size = SMALL.groupby("firm")["size"].first().astype(float)
    result, size[size.idxmax()] = fit(SMALL), np.nan
    whole, found = (result.group_effects("firm", covariates=one).table for one in (None, size))
    assert found.shrunk.isna().equals(whole.shrunk.isna() | size.isna())
    assert found.shrunk.corr(whole.shrunk) > 0.95


def test_movers_who_leave_no_residuals_take_the_stayers_variance():
    worker = np.repeat(np.arange(229), 2)
    firm = np.append((np.arange(58) + 1) // 2, np.repeat(np.arange(200) % 30, 2))
    data = pd.DataFrame({"worker": worker, "firm": firm, "wage": np.sin(np.arange(458) ** 2)})
    result = fit(data)
    chain = np.minimum.outer(range(30), range(30)) * 2 * result.scale
    centring = np.eye(30) - 1 / 30
    assert_allclose(
        result.group_effects("firm").table.std_err ** 2, np.diag(centring @ chain @ centring)
    )


def test_held_out_movers_are_predicted_better_than_in_the_last_release():
    data = pruned(pd.read_csv(reference_file("modern/veneto.csv.gz")))
    data["wage"] = data.log_wage - data.groupby("year").log_wage.transform("mean")
    before, after = (rows.set_index("worker") for _, rows in data.groupby("year"))
    movers, errors = before.index[before.firm != after.firm], []
    for held in (movers[fold::10] for fold in range(4)):
        table = fit(data[~data.worker.isin(held)]).group_effects("firm").table
        effects = table.shrunk.reindex(data.firm.unique()).fillna(0)
        gains = effects[after.firm[held]].to_numpy() - effects[before.firm[held]].to_numpy()
        errors.append(np.mean((gains - (after.wage - before.wage)[held]) ** 2))
    assert np.mean(errors) < 0.97 * 0.06520  # What 0.2.0 gives on these folds.
