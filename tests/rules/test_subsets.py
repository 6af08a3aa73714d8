"""Best-subset and stepwise selection."""

import itertools

import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased import rules
from sm_biased.rules.selection import branch
from sm_biased.rules.selection.criteria import CRITERIA
from tests.information_support import (
    FRAME,
    PINNED,
    arrays_of,
    assert_batch_equals_loop,
    model_of,
    prose,
)
from tests.support import CASES, LONGLEY, collinear_frame, design_of, reference

pytestmark = pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")


def scorer(y, x, criterion):
    """The criterion of a list of columns, from its definition; less is better."""

    def fit(columns):
        params, _, rank, _ = np.linalg.lstsq(x[:, columns], y, rcond=1e-10)
        return np.sum((y - x[:, columns] @ params) ** 2), rank

    nobs, (full, rank) = len(y), fit(slice(None))

    def score(columns):
        rss, k = fit(sorted(columns))
        return {
            "cp": rss / full * (nobs - rank) + 2 * k,
            "aic": nobs * np.log(rss) + 2 * k,
            "bic": nobs * np.log(rss) + k * np.log(nobs),
            "pc": rss * (nobs + k) / (nobs - k),
            "adjusted-r2": rss / (nobs - k),
        }[criterion]

    return score


def subsets(items):
    return itertools.chain(*(itertools.combinations(items, n) for n in range(len(items) + 1)))


@pytest.mark.parametrize("case", CASES)
def test_each_size_agrees_with_the_reference(case):
    data, values = reference(case)
    model, block = smb.BiasedRegression.from_formula(values["formula"], data), values["subsets"]
    for row, size in enumerate(block["size"]):
        cp, adjusted = (
            model.fit_rule(rules.BestSubset(c, size=size)).tuning for c in ("cp", "adjusted-r2")
        )
        assert cp["terms"][1:] == block["terms"][row]
        expected = [block[name][row] for name in ("ssr", "cp", "rsquared_adj")]
        assert_allclose([cp["ssr"], cp["criterion"], adjusted["criterion"]], expected, rtol=1e-9)
    for criterion in ("cp", "bic"):
        found = model.fit_rule(rules.BestSubset(criterion)).tuning["terms"][1:]
        assert found == block["terms"][np.argmin(block[criterion])]


def test_agrees_with_leaps_and_step(longley):
    model, block = smb.BiasedRegression.from_formula(LONGLEY, longley), PINNED["subsets"]
    for size, terms in block["terms"].items():
        tuning = model.fit_rule(rules.BestSubset("cp", size=int(size))).tuning
        assert tuning["terms"][1:] == terms[1:]
        assert tuning["criterion"] == pytest.approx(block["cp"][int(size) - 1], rel=1e-9)
    for direction, expected in PINNED["step"].items():
        params = model.fit_rule(rules.Stepwise(direction=direction)).params
        assert dict(params[params != 0].rename({"Intercept": "(Intercept)"})) == pytest.approx(
            expected, rel=1e-9
        )


@given(st.integers(0, 10_000), st.sampled_from(list(CRITERIA)), st.booleans())
def test_best_subset_equals_brute_force(seed, criterion, singular):
    frame = collinear_frame(14, 7, 0.95, seed)
    if singular:
        frame = frame.assign(x3=frame.x1 - frame.x2, x7=2 * frame.x4)
    score = scorer(*arrays_of(frame), criterion)
    result = model_of(frame).fit_rule(rules.BestSubset(criterion))
    best = min(score([0, *columns]) for columns in subsets(range(1, 8)))
    assert score(np.flatnonzero(result.tuning["selected"])) == pytest.approx(best)
    assert np.sum(result.resid**2) == pytest.approx(result.tuning["ssr"])


def test_small_batches_give_the_same_subset_and_work_is_bounded(monkeypatch):
    model = model_of(collinear_frame(40, 16))
    expected = model.fit_rule(rules.BestSubset("adjusted-r2")).params
    monkeypatch.setattr(branch, "BATCH_CELLS", 500)
    assert_allclose(model.fit_rule(rules.BestSubset("adjusted-r2")).params, expected)
    monkeypatch.setattr(branch, "MAX_NODES", 10)
    with pytest.raises(smb.NotApplicable, match="gave up after 10 subsets"):
        model.fit_rule(rules.BestSubset("adjusted-r2"))


@given(st.integers(0, 10_000), st.sampled_from(["both", "backward", "forward"]), st.booleans())
def test_stepwise_equals_refitting_at_every_step(seed, direction, singular):
    frame = collinear_frame(20, 12, 0.95, seed)
    if singular:
        frame = frame.assign(x3=frame.x1 - frame.x2)
    score, everything = scorer(*arrays_of(frame), "aic"), set(range(1, 13))
    chosen = {0} | (set() if direction == "forward" else everything)
    while True:
        moves = {"both": everything, "backward": chosen - {0}, "forward": everything - chosen}
        # Among equivalent models, prefer fewer and earlier terms.
        options = [chosen, *(chosen ^ {column} for column in moves[direction])]
        best = min(options, key=lambda option: score(option) + 1e-8 * sum(option))
        if best == chosen:
            break
        chosen = best
    selected = model_of(frame).fit_rule(rules.Stepwise(direction=direction)).tuning["selected"]
    assert set(np.flatnonzero(selected)) == chosen


@pytest.mark.parametrize("seed", range(4))
def test_factors_move_whole_and_interactions_need_their_margins(seed):
    frame = collinear_frame(60, 3, 0.5, seed).assign(
        g=np.arange(60) % 4, h=np.arange(60) % 3, w=np.linspace(1, 2, 60)
    )
    frame["y"] += 0.3 * frame.x1 * (frame.g == 1) + 0.2 * seed * frame.h
    terms = ["C(g)", "C(h)", "x1", "x2", "C(g):x1"]
    fits = {
        frozenset(subset): smf.wls(" + ".join(["y ~ x3", *subset]), frame, weights=frame.w).fit()
        for subset in subsets(terms)
        if "C(g):x1" not in subset or {"C(g)", "x1"} <= set(subset)
    }
    model = smb.BiasedRegression.from_formula(" + ".join(["y ~ x3", *terms]), frame, weights="w")
    result = model.fit_rule(rules.BestSubset("AIC", keep="x3"))
    best = min(fits.values(), key=lambda fit: fit.aic)
    assert result.tuning["criterion"] == pytest.approx(best.aic)
    assert_allclose(result.params, best.params.reindex(result.params.index, fill_value=0))
    stepped = model.fit_rule(rules.Stepwise("bic", keep="x3")).tuning
    assert stepped["criterion"] == pytest.approx(fits[frozenset(stepped["terms"]) & set(terms)].bic)


@pytest.mark.parametrize("rule", [rules.BestSubset, rules.Stepwise])
def test_the_hierarchy_can_be_lifted(rule):
    frame = FRAME.assign(y=FRAME.x1 * FRAME.x2 + 1e-3 * FRAME.x4)
    model = smb.BiasedRegression.from_formula("y ~ x1 * x2", frame)
    assert model.fit_rule(rule("bic")).tuning["dropped"] == []
    assert "x2" in model.fit_rule(rule("bic", hierarchy=False)).tuning["dropped"]


@pytest.mark.parametrize("rule", [rules.BestSubset("bic"), rules.Stepwise("bic")], ids=str)
def test_unusual_models(rule):
    frame = FRAME.assign(g=np.arange(25) % 3, y=np.random.default_rng(3).standard_normal(25))
    for formula, kept in [
        ("y ~ 1", ["Intercept"]),
        ("y ~ 0 + C(g) + x1", ["C(g)"]),
        ("y ~ 0 + x1", []),
    ]:
        result = smb.BiasedRegression.from_formula(formula, frame).fit_rule(rule)
        assert result.tuning["terms"] == kept and "optional terms" in prose(result)


@pytest.mark.parametrize(
    "rule", [rules.BestSubset(), rules.BestSubset(size=2), rules.Stepwise()], ids=str
)
def test_a_batch_equals_a_loop(rule):
    for frame in (FRAME, FRAME.assign(x5=FRAME.x1 + FRAME.x2)):
        design = design_of(frame)
        assert_batch_equals_loop(rule, design, design.truth(np.full(frame.shape[1], 0.1), 1.0))


@given(st.floats(1e-8, 1e8), st.floats(-1e4, 1e4))
def test_the_choice_ignores_units_and_origins(unit, origin):
    moved = FRAME.assign(y=(FRAME.y - origin) / unit, x2=(FRAME.x2 + origin) * unit)
    for rule in (rules.BestSubset(), rules.Stepwise()):
        before, after = (model_of(frame).fit_rule(rule) for frame in (FRAME, moved))
        assert_allclose(after.fittedvalues * unit + origin, before.fittedvalues, atol=1e-8)


def test_selection_does_not_shrink_the_standard_errors():
    result = model_of().fit_rule(rules.BestSubset("bic"), cov_type="HC1")
    assert result.tuning["dropped"] and np.all(result.bse >= result.ols.bse)
    assert "no account of cov_type" in prose(result)


def test_limits_and_bad_arguments():
    with pytest.raises(smb.NotApplicable, match="at most 40 optional terms; got 41. Use Stepwise"):
        model_of(collinear_frame(60, 41)).fit_rule(rules.BestSubset())
    with pytest.raises(smb.NotApplicable, match="only 4 terms"):
        model_of().fit_rule(rules.BestSubset(size=5))
    with pytest.raises(smb.NotApplicable, match="perfect"):
        model_of(FRAME.assign(y=FRAME.x1)).fit_rule(rules.Stepwise())
    with pytest.raises(ValueError, match="not a coefficient or term"):
        model_of().fit_rule(rules.Stepwise(keep="x9"))
    with pytest.raises(ValueError, match="keep must be"):
        rules.BestSubset(keep=[1])
