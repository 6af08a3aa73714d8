"""Bars, booleans, odd names, index levels and the caller's arrays in a formula."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased.restrictions.terms import parse_terms
from tests.chunk_support import pieces
from tests.inputs.frames import PANEL, fit, reloaded, statistics


@pytest.mark.parametrize(
    ("text", "absorbed", "instruments"),
    [
        ("y ~ x + I(hi | old) + I(g == '|')", [], None),
        ("y ~ x | g + i + g:year", [("g",), ("i",), ("g", "year")], None),
        ("y ~ (x + z) | C(hi | old) * g", [("C(hi | old)",), ("g",), ("C(hi | old)", "g")], None),
        ("y ~ x | g | z ~ i", [("g",)], " z ~ i"),
        ("y ~ x | z ~ i", [], " z ~ i"),
    ],
)
def test_a_bar_outside_calls_divides_the_formula(text, absorbed, instruments):
    formula = parse_terms(text)
    assert (formula.absorbed, formula.instruments) == (absorbed, instruments)


@pytest.mark.parametrize("data", [PANEL, pieces(PANEL, 30)], ids=["frame", "chunks"])
@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x | g | z ~ i", "instrumental variables"),
        ("y ~ x + (1 | i)", "no random effects"),
        ("y ~ x | g | i", "Cannot read the bars"),
    ],
)
def test_a_bar_is_never_a_column(formula, message, data):
    with pytest.raises(ValueError, match=message):
        statistics(formula, data)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("x + hi", ["Intercept", "x", "hi"]),
        ("hi * x", ["Intercept", "hi", "x", "hi:x"]),
        ("0 + hi + g", ["g[a]", "g[b]", "g[c]", "hi"]),
        ("x:hi", ["Intercept", "x:hi[False]", "x:hi[True]"]),
        ("0 + hi + x", ["hi[False]", "hi[True]", "x"]),
        ("0 + hi + old", ["hi[False]", "hi[True]", "old"]),
        ("old + x:hi.shift()", ["Intercept", "old", "x:hi.shift()[False]", "x:hi.shift()[True]"]),
        ("hi.groupby(firm).shift()", ["Intercept", "hi.groupby(firm).shift()"]),
    ],
)
def test_a_boolean_keeps_its_name_unless_the_model_needs_both_levels(right, names):
    result = fit(f"y ~ {right}")
    assert list(result.params.index) == names
    assert_allclose(result.fittedvalues, smf.ols(f"y ~ {right}", PANEL).fit().fittedvalues)
    as_numbers = PANEL.astype({"hi": int, "old": float})
    assert_allclose(reloaded(result).predict(as_numbers).dropna(), result.fittedvalues)


@pytest.mark.parametrize("right", ["x:hi", "0 + hi + x", "hi * x"])
def test_booleans_in_chunks(right):
    data = PANEL.assign(hi=PANEL.hi.astype(object).where(PANEL.index > 9))
    chunks = [chunk.infer_objects() for chunk in pieces(data, 10)]
    expected = smf.ols(f"y ~ {right}", data).fit()
    assert_allclose(smb.compare(statistics(f"y ~ {right}", chunks)).ssr, expected.ssr)


@pytest.mark.parametrize("response", ["I(y > 2)", "y.gt(2)", "above"])
def test_a_boolean_response_is_zeros_and_ones(response):
    data = PANEL.assign(y=PANEL.y.where(PANEL.index != 4))
    data["above"] = (data.y > 2).astype("boolean").mask(data.y.isna())
    expected = smf.ols("above ~ x", data.dropna().astype({"above": float})).fit().params
    assert_allclose(fit(f"{response} ~ x", data).params, expected)
    assert_allclose(smb.compare(statistics(f"{response} ~ x", pieces(data, 9))).params, expected)


@pytest.mark.parametrize(
    "name", ["inf", "nan", "Infinity", "Intercept", "कीमत", "ราคาต่อ", "e\u0301"]
)
@pytest.mark.parametrize("shape", ["{} + z", "0 + {}:g", "np.exp({}) + z"])
def test_any_python_name_is_a_column(name, shape):
    data = PANEL.rename(columns={"x": name})
    result, expected = (
        fit(f"y ~ {shape.format(name)}", data),
        smf.ols(f"y ~ {shape.format('x')}", PANEL).fit(),
    )
    assert_allclose(result.params, expected.params)
    assert_allclose(reloaded(result).predict(data), expected.fittedvalues)
    assert_allclose(result.t_test(result.params.index[1]).tvalue.item(), expected.tvalues.iloc[1])
    assert_allclose(sm.stats.anova_lm(result)["F"], sm.stats.anova_lm(expected)["F"])


def test_the_intercept_and_a_column_of_that_name_stay_apart():
    model = smb.RestrictedRegression.from_formula(
        "y ~ Intercept + x", PANEL.assign(Intercept=PANEL.z)
    )
    assert model.fit({"Intercept": 5}).params.iloc[0] == 5
    assert model.fit('Q("Intercept") = 5').params.iloc[1] == 5


def test_names_that_python_would_confuse_stay_apart():
    data = PANEL.rename(columns={"x": "nº", "z": "no"})
    assert_allclose(fit("y ~ np.exp(nº)", data).params, fit("y ~ np.exp(x)").params)


INDEXED = PANEL.assign(w=PANEL.i).set_index(["firm", "year", "w", "old"])


@pytest.mark.parametrize("data", [INDEXED, pieces(INDEXED, 25)], ids=["frame", "chunks"])
def test_index_levels_are_variables_weights_groups_and_subsets(data):
    formula, used = "y ~ x + C(year) + I(year * z)", PANEL[PANEL.old]
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": pd.factorize(used.firm)[0]}}
    expected = smf.wls(formula, used, weights=used.i).fit(**clustered)
    stats = statistics(formula, data, {"year": 1}, weights="w", subset="old", groups="firm")
    result = smb.compare(stats, {}, cov_type="cluster")
    assert_allclose(result.bse, expected.bse)
    assert_allclose(result.predict(INDEXED[PANEL.old.to_numpy()]), expected.fittedvalues)


def test_a_column_wins_over_an_index_level():
    data = PANEL.set_index(PANEL.z.rename("x"))
    assert_allclose(fit("y ~ x", data).params, smf.ols("y ~ x", PANEL).fit().params)


def test_dask_reads_an_index_and_categorised_columns():
    dd = pytest.importorskip("dask.dataframe")
    spread = dd.from_pandas(PANEL.set_index("year"), npartitions=3).categorize(["g"])
    formula, expected = "y ~ g + x + year", smf.ols("y ~ g + x + year", PANEL).fit()
    assert_allclose(smb.compare(statistics(formula, spread)).ssr, expected.ssr)


@pytest.mark.parametrize(
    "right", ["center(x=z)", "bs(x=z, df=4)", "cr(df=3, x=z) - 1", "standardize(x=z, ddof=1)"]
)
def test_a_transform_takes_its_column_by_keyword(right):
    data = PANEL.assign(z=PANEL.z.where(PANEL.index != 3))
    expected = smf.ols(f"y ~ {right}", data.dropna()).fit()
    assert_allclose(fit(f"y ~ {right}", data).params, expected.params)
    assert_allclose(
        smb.compare(statistics(f"y ~ {right}", pieces(data, 9))).params, expected.params
    )


@pytest.mark.parametrize(
    "right", ["M[:, 0] + M[:, 1]", "M", "I(M @ M[0])", "I(v - v[0])", "I(v / v.std())", "v[::-1]"]
)
def test_the_callers_arrays_behave_as_arrays(right):
    data = PANEL.sample(frac=1, random_state=0)
    M, v = data[["x", "z"]].to_numpy(), data.z.to_numpy()
    expected = smf.ols(f"y ~ {right}", data).fit()
    assert_allclose(fit(f"y ~ {right}", data, {"M": M, "v": v}).params, expected.params)


def test_a_new_matrix_is_passed_beside_the_new_data():
    matrix = PANEL[["x", "z"]].to_numpy()
    result = fit("y ~ M[:, 1] + g", names={"M": matrix})
    assert_allclose(result.predict(PANEL[:5], eval_env={"M": matrix[:5]}), result.fittedvalues[:5])
    with pytest.raises(ValueError, match="no column 'd'"):
        fit("y ~ d.x", names={"d": PANEL}).predict(PANEL[:5], eval_env={"d": PANEL})


BIG = PANEL.assign(a=(PANEL.index + 1) * 75_000_000, day=pd.to_datetime(PANEL.year.astype(str)))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        *(
            (code, (1.0 * BIG.a) ** 2)
            for code in (
                *("I(d.a ** 2)", "I(d['a'] * d['a'])", "np.square(d.a)", "d.a.pow(2)"),
                *("squared(d.a)", "I(M[:, 0] ** 2)", "I(a.astype(int) ** 2)", "I(box['a'] ** 2)"),
            )
        ),
        ("I(day.dt.year ** 3)", (1.0 * BIG.year) ** 3),
        ("I(small.i - small.j)", BIG.i - 2.0),
    ],
)
def test_integers_cannot_overflow_wherever_they_come_from(code, expected):
    names = {"d": BIG, "M": BIG[["a"]].to_numpy(), "box": {"a": BIG.a}, "squared": lambda v: v * v}
    names["small"] = BIG[["i"]].assign(j=2).astype("uint64")
    assert_allclose(fit(f"y ~ {code}", BIG, names).model.exog[:, 1], expected)


def test_large_identifiers_are_distinct_groups():
    data = PANEL.assign(code=2**60 + PANEL.index // 10)
    expected = smf.ols("y ~ x.groupby(firm).shift()", data).fit()
    assert_allclose(fit("y ~ x.groupby(code).shift()", data).params, expected.params)


@pytest.mark.parametrize("code", ["i.astype(bool)", "np.logical_and(i, hi)"])
def test_a_missing_number_is_not_true(code):
    data = PANEL.assign(i=(PANEL.i - 1).where(PANEL.index != 3))
    expected = smf.ols(f"y ~ {code}", data.dropna()).fit()
    assert_allclose(fit(f"y ~ {code}", data).params, expected.params)


def test_a_sum_of_conditions_is_not_taken_for_or():
    with pytest.raises(ValueError, match="multiply each by 1"):
        fit("y ~ I((x > 0) + (z > 0))")
    counted = fit("y ~ I(1 * (x > 0) + 1 * (z > 0))").model.exog[:, 1]
    assert_allclose(counted, (PANEL[["x", "z"]] > 0).sum(axis=1))


def test_values_are_matched_to_rows_by_label_only_where_that_is_certain():
    names, shuffled = {"fresh": lambda v: pd.Series(np.exp(v.to_numpy()))}, PANEL[::-1]
    result = fit("y ~ fresh(x)", names=names)
    assert_allclose(result.predict(PANEL[1:6]), result.fittedvalues[1:6])
    for code, data in [("fresh(x)", shuffled), ("x.sort_values()", PANEL.set_index("firm"))]:
        with pytest.raises(ValueError, match="does not say which rows"):
            fit(f"y ~ {code}", data, names)
    assert_allclose(fit("y ~ x.sort_values()").params, fit("y ~ x").params)


ODD = PANEL.assign(**{"price.1": 1.0, "real wage": 1.0, "class": 1, "blank": np.nan})


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ price.1", r'write Q\("price.1"\)'),
        ("y ~ np.log(price.1)", r'write Q\("price.1"\)'),
        ("y ~ cost.2", r"Cannot read 'cost.2'"),
        ("y ~ x + real wage", r'write Q\("real wage"\)'),
        ("y ~ C(class)", r'write Q\("class"\)'),
        ("y ~ `real wage`", r'formulaic.*Q\("real wage"\)'),
        ("y ~ {x**2}", r"formulaic.*I\("),
        ("y ~ poly(x, 2)", r"formulaic.*I\(x\*\*2\)"),
        ("y ~ log(x)", "Write np.log"),
        ("y ~ (x + z)^2", r"write \*\*"),
        ("y ~ x + blank", "no values at all in 'blank'"),
        ("y ~ blank.str.upper()", "'blank' has no values at all"),
    ],
)
def test_a_formula_that_cannot_be_read_names_its_cause(formula, message):
    with pytest.raises(ValueError, match=message):
        fit(formula, ODD)


def test_a_column_without_values_is_named_in_any_input():
    for read in (
        lambda: smb.BiasedRegression(ODD.y, ODD[["x", "blank"]], missing="drop"),
        lambda: statistics("y ~ x + blank", pieces(ODD, 30)),
        lambda: fit("y ~ x + blank", ODD.assign(blank=pd.NaT)),
    ):
        with pytest.raises(ValueError, match="no values at all in 'blank'"):
            read()
    assert smb.SufficientStats.from_arrays(ODD.y, ODD[["blank"]], missing="drop").nobs == 0


@pytest.mark.parametrize("formula", ["y ~ x", "x ~ y"])
@pytest.mark.parametrize("dtype", [str, object])
def test_one_cell_of_text_is_shown(formula, dtype):
    data = pd.concat([PANEL] * 150, ignore_index=True)
    data["y"] = data.y.astype(dtype).where(data.index != 11_000, "n.a.")
    with pytest.raises(ValueError, match="'y'.*'n.a.'"):
        fit(formula, data)
