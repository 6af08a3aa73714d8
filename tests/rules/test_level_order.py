"""No penalised fit or prediction depends on the order or the coding of a factor's levels."""

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg

import sm_biased as smb
from sm_biased import rules
from sm_biased.rules.ridge.ordinary import LABELS

pytestmark = pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")

NOISE = " + ".join(f"z{column}" for column in range(70))


def trial(seed=0, nobs=60):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.standard_normal((nobs, 70))).add_prefix("z")
    cells = rng.permutation(nobs)
    data = data.assign(a=cells % 3, b=cells // 3 % 3, c=cells // 9 % 2, x=rng.normal(5, 1, nobs))
    data["y"] = data["a"] * data["b"] / 2 + data["x"] / 2 + rng.standard_normal(nobs)
    data["high"] = data["z0"] > 0
    return data.assign(**{name: "L" + data[name].astype(str) for name in "abc"})


def reordered(data, seed):
    rng = np.random.default_rng(seed)
    return data.assign(
        **{f: pd.Categorical(data[f], rng.permutation(data[f].unique())) for f in "abc"}
    )


def fit(rule, terms, data):
    return smb.BiasedRegression.from_formula(f"y ~ {terms}", data).fit_rule(rule)


@pytest.mark.parametrize(
    "terms",
    ["a * b", "a * x", "a * b * c", "a / b", "a:b", "0 + a * b", "a:b + a:c", "a:x + b:x",
     "0 + x + a:x", "a / x", "a * c * x", "a * high", "a:high", "high + a:high:x",
     "a * bs(x, df=3)"],
)  # fmt: skip
@pytest.mark.parametrize(
    "rule",
    [rules.Ridge(0.3), rules.Ridge(0.3, "none"), rules.AutoRidge(), rules.MultipleStein()],
    ids=str,
)
def test_the_order_of_levels_does_not_change_the_fit(rule, terms):
    first, *others = (fit(rule, terms, reordered(trial(), seed)).fittedvalues for seed in range(4))
    assert_allclose(others, [first] * 3, atol=1e-8)


@pytest.mark.parametrize("k", LABELS)
def test_nor_any_formula_for_k(k):
    # Here the interactions have the largest variance inflation, which one formula reads.
    data = (reordered(trial()[:53], seed) for seed in range(3))
    first, *others = (fit(rules.Ridge(k), "a * c * x", each).tuning["k"] for each in data)
    assert_allclose(others, first, rtol=1e-6)


def test_nor_does_the_order_of_columns_under_a_restriction():
    rule = rules.Ridge("dorugade-kashid", subject_to="x + z0 + z1 = 0.5")
    first, second = (fit(rule, terms, trial()) for terms in ("x + z0 + z1", "z1 + z0 + x"))
    assert_allclose(first.tuning["k"], second.tuning["k"])


def test_nor_do_contrasts_the_order_of_terms_or_the_origin_of_a_covariate():
    first, second = (
        fit(rules.Ridge(0.3), terms, trial()).fittedvalues
        for terms in ("a * b * x", "I(x + 2000) * C(b, Sum) * C(a, Helmert)")
    )
    assert_allclose(second, first, atol=1e-8)


def test_an_interaction_is_penalised_by_what_it_adds_to_its_margins():
    data = trial()[:50]
    levels = np.hstack([patsy.dmatrix(f"0 + {name}", data) for name in "ab"])
    cells = np.asarray(patsy.dmatrix("0 + a:b", data))
    added = linalg.orth(cells - levels @ np.linalg.pinv(levels) @ cells, rcond=1e-9)
    centred = levels - levels.mean(axis=0)
    z, y = np.hstack([centred / np.linalg.norm(centred, axis=0), added]), data["y"]
    expected = y.mean() + z @ np.linalg.solve(z.T @ z + 0.3 * np.eye(10), z.T @ y)
    assert_allclose(fit(rules.Ridge(0.3), "a * b", data).fittedvalues, expected)


@given(
    st.integers(0, 1000),
    st.sampled_from(["a * b", "a:b + x", f"a * b + {NOISE}"]),
    st.sampled_from([rules.Ridge("gcv"), rules.AutoRidge(), rules.Ridge(1.0, unpenalized="a:b")]),
)
def test_only_an_empty_cell_is_beyond_prediction(seed, terms, rule):
    data, new = trial(seed), trial(seed + 1, 18)
    data = data[(data["a"] != "L0") | (data["b"] != f"L{seed % 3}")]
    empty = (new["a"] == "L0") & (new["b"] == f"L{seed % 3}")
    predictions = []
    for order in (seed, seed + 1):
        both = reordered(pd.concat([new, data], ignore_index=True), order)
        model, whole = (
            smb.BiasedRegression.from_formula(f"y ~ {terms}", d) for d in (both[18:], both)
        )
        exog, design = whole.exog[:18], model.stats.design
        assert np.array_equal(rule.undetermined(design, exog), empty)
        predictions.append(exog[~empty] @ model.fit_rule(rule).params)
    assert_allclose(*predictions, atol=1e-7)


@pytest.mark.parametrize(
    "rule", [rules.Ridge(1.0, unpenalized=["x", "z0"]), rules.AutoRidge(["x", "z0"])]
)
def test_a_dependency_is_settled_unless_all_its_columns_are_free(rule):
    for twin, settled in (("z0", False), ("z1", True)):
        data = trial().assign(**{twin: lambda data: 2 * data["x"]})
        design = smb.BiasedRegression.from_formula("y ~ x + z0 + z1", data).stats.design
        assert rule.undetermined(design, np.array([[1.0, 1, 2, 2], [1, 1, 0, 0]])).tolist() == [
            False,
            not settled,
        ]


@pytest.mark.parametrize(
    "rule", [rules.Ridge("loo"), rules.AutoRidge(), rules.MultipleStein()], ids=str
)
def test_nor_does_it_matter_beside_absorbed_effects(rule):
    data = trial().assign(unit=np.arange(60) % 7)
    first, *others = (fit(rule, "a * b + x | unit", reordered(data, seed)) for seed in range(3))
    assert_allclose([other.fittedvalues for other in others], [first.fittedvalues] * 2, atol=1e-7)


def test_a_unit_with_one_row_does_not_move_the_leave_one_out_penalty():
    data = trial().assign(unit=np.append(7, np.arange(59) % 7))
    penalties = [fit(rules.Ridge("loo"), "a + x | unit", d).tuning["k"] for d in (data, data[1:])]
    assert_allclose(*penalties, rtol=1e-6)


@pytest.mark.parametrize("terms", ["a * b", f"a * b + {NOISE}"], ids=["tall", "wide"])
def test_predict_warns_of_an_empty_cell_and_gives_nan(terms):
    data, new = trial(), trial(1, 9)
    result = fit(rules.Ridge(1.0, unpenalized="a"), terms, data.query("a != 'L0' or b != 'L1'"))
    with pytest.warns(smb.SingularDesignWarning, match="1 rows have a combination of levels"):
        assert result.predict(new).isna().equals((new["a"] == "L0") & (new["b"] == "L1"))
