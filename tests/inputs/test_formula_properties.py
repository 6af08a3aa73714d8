"""Generated formulas and frames, against statsmodels and against the fit's own fitted values."""

import warnings

import numpy as np
import patsy
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased.restrictions.terms import parse_terms
from tests.core.test_rule_contract import FORMULA, FRAME, KINDS, example
from tests.inputs.frames import fit, make_panel, reloaded

pytestmark = pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")

# The manual lists the differences from patsy. These factors meet none: a comparison or a stateful
# transform is applied only to z, which has no gaps, and only so that its centre does not matter.
FACTORS = ["x", "z", "g", "hi", "old", "C(i)", "C(g, Sum)", "np.exp(x)", "I(z > 0)", "Q('hi')"]
FACTORS += ["I(old)", "x.shift(1)", "I(z - z.mean())", "i"]
ACROSS_ROWS = ["center(x)", "bs(z, 3)", "I((x - x.mean()) / x.std())", "x.rank()", "pd.qcut(z, 2)"]
ACROSS_ROWS += ["x.fillna(x.median())", "z.groupby(firm).transform('mean')", "np.cumsum(z)"]
ACROSS_ROWS += ["I(z > z.median())", "x.groupby(firm).shift()", "z.rolling(3).mean()"]


@st.composite
def frames(draw):
    seed = draw(st.integers(0, 999))
    data, rng = make_panel(seed), np.random.default_rng(seed)
    for name in draw(st.sets(st.sampled_from(["x", "y", "g", "hi", "i"]))):
        kept = data[name].astype(object) if name == "hi" else data[name]
        data[name] = kept.where(rng.random(len(data)) > 0.06)
    return data.sample(frac=1, random_state=seed) if draw(st.booleans()) else data


@st.composite
def right_sides(draw, factors):
    def term():
        parts = draw(st.lists(st.sampled_from(factors), min_size=1, max_size=3, unique=True))
        return draw(st.sampled_from(":::*/")).join(parts)

    terms = [term() for _ in range(draw(st.integers(1, 3)))]
    return " + ".join(draw(st.sampled_from([[], ["0"]])) + terms)


@settings(max_examples=300)
@given(right_sides(FACTORS), frames())
def test_fitted_values_are_those_of_statsmodels(right, data):
    with warnings.catch_warnings(action="ignore"):
        theirs = smf.ols(f"y ~ {right}", data)
    expected = theirs.exog @ np.linalg.lstsq(theirs.exog, theirs.endog, rcond=1e-10)[0]
    ours = smb.BiasedRegression.from_formula(f"y ~ {right}", data)
    assert ours.data.row_labels.equals(theirs.data.row_labels)
    if ours.rank < ours.nobs:
        assert_allclose(ours.fit({}).fittedvalues, expected, atol=1e-7)


def assert_fitted_or_refused(result, fitted, new, right):
    try:
        predicted = result.predict(new)
    except ValueError as error:
        assert "depends on the other rows" in str(error) or "spline's range" in str(error)
        assert any(word in right for word in ("rank", "qcut", "transform", "cumsum", "bs"))
        return
    expected = fitted.reindex(new.index).dropna()
    if "shift" in right or "rolling" in right:  # The first rows lack what came before them.
        expected = expected[predicted[expected.index].notna()]
    assert_allclose(predicted[expected.index], expected, atol=1e-7)


@st.composite
def some_rows(draw, data, right):
    """Any rows in any order; for a lag, which takes them as they come, a run of them."""
    if "shift" in right or "rolling" in right:
        start = draw(st.integers(0, len(data) - 1))
        return data.iloc[start : start + draw(st.integers(1, 40))]
    rows = st.lists(st.integers(0, len(data) - 1), min_size=1, max_size=12, unique=True)
    return data.iloc[draw(rows)]


@settings(max_examples=150)
@given(right_sides(FACTORS + 2 * ACROSS_ROWS), frames(), st.booleans(), st.data())
def test_some_training_rows_get_their_fitted_values(right, data, has_subset, source):
    options = {"subset": data.year != 2003} if has_subset else {}
    model = smb.BiasedRegression.from_formula(f"y ~ {right}", data, **options)
    if model.rank < model.nobs - 1:
        comparison, new = model.fit(), source.draw(some_rows(data, right))
        for result in comparison.estimates.values():
            assert_fitted_or_refused(result, result.fittedvalues, new, right)
        assert_fitted_or_refused(reloaded(comparison), comparison.fittedvalues, new, right)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
@settings(max_examples=4)
@given(st.sampled_from(FACTORS + 2 * ACROSS_ROWS), frames(), st.data())
def test_every_estimator_predicts_its_fitted_values(kind, factor, data, source):
    data = data[:40].join(FRAME.drop(columns="y").set_axis(data.index[:40]))
    result = smb.BiasedRegression.from_formula(f"{FORMULA} + {factor}", data).fit_rule(
        example(kind)
    )
    new = source.draw(some_rows(data, factor))
    assert_fitted_or_refused(result, result.fittedvalues, new, factor)


ALGEBRA = st.recursive(
    st.sampled_from(["a", "b", "c", "f( a+1 )", "0", "1", "-1"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from("+++-*/:"), inner).map(" ".join)
        | inner.map("({})".format)
        | inner.map("({})**2".format)
    ),
)


@settings(max_examples=400)
@given(ALGEBRA)
def test_operators_expand_as_in_patsy(right):
    try:
        expected = patsy.ModelDesc.from_formula(f"y ~ {right}").rhs_termlist
    except patsy.PatsyError:
        with pytest.raises(ValueError, match="Cannot read the formula"):
            parse_terms(f"y ~ {right}")
        return
    codes = [tuple(factor.code for factor in term.factors) for term in expected]
    assert parse_terms(f"y ~ {right}").right == codes


@settings(max_examples=150)
@given(right_sides(["x", "g", "hi", "old"]), st.data())
def test_a_smaller_model_is_that_model_or_is_refused(right, source):
    data = make_panel(firms=30)
    terms = [":".join(term) for term in parse_terms(f"~ {right}").right if term]
    kept = source.draw(st.lists(st.sampled_from(terms), min_size=1, unique=True))
    smaller = " + ".join(["0"] * right.startswith("0") + kept)
    try:
        result = smb.RestrictedRegression.from_formula(f"y ~ {right}", data).fit(f"~ {smaller}")
    except ValueError as error:
        assert "needs the effect" in str(error) or "no smaller" in str(error)
        assert "needs" in str(error) or np.isclose(
            fit(f"y ~ {right}", data).ssr, smf.ols(f"y ~ {smaller}", data).fit().ssr
        )
        return
    assert_allclose(result.resid, smf.ols(f"y ~ {smaller}", data).fit().resid, atol=1e-8)
