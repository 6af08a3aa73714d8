"""Data as users hold it gives the clean answer, or an error that names the cause."""

import io
import pickle
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sm_biased as smb

ROW = np.arange(24)
DATA = pd.DataFrame({"x": ROW * 1.0, "z": ROW * ROW % 7 * 1.0, "g": ROW // 6, "w": 1.0 + ROW % 5})
DATA = DATA.assign(y=3 + 2 * DATA["x"] - DATA["z"] + np.sin(ROW**2), t=list("abc") * 8)
DATA.index = [f"r{row}" for row in ROW]
EXOG = sm.add_constant(DATA[["x", "z"]])


def fit(formula="y ~ x + z", data=DATA, **options):
    return smb.BiasedRegression.from_formula(formula, data, **options).fit()


def same(one, other):
    assert_frame_equal(one.tidy(), other.tidy(), rtol=1e-9)


def with_cell(column, value, row="r5"):
    return DATA.assign(**{column: DATA[column].where(DATA.index != row, value)})


@pytest.mark.parametrize(
    "formula",
    [
        "x * t + z",
        "0 + t:C(g) + x",
        "C(t, Sum) + C(g, Treatment(2)):z",
        "C(g, Poly) + C(t, levels=['c', 'b', 'a'])",
        "np.log(w) + I(x > 10) + x.shift(1)",
        "center(x) * standardize(z) + bs(w, 3)",
        "cr(x, 4) - 1",
        "center(np.log(center(x) + 20)) + C(g // 2)",
        "np.column_stack([x, z]):t",
        "x + pd.cut(z, 2) + Q('w')",
    ],
)
def test_designs_equal_patsys(formula):
    model = smb.BiasedRegression.from_formula(f"y ~ {formula}", DATA)
    expected = patsy.dmatrix(formula, DATA, return_type="dataframe")
    assert model.exog_names == list(expected.columns)
    assert_allclose(model.exog, expected, atol=1e-13)


@pytest.mark.parametrize(
    "dtype", ["Int64", "Float64", "UInt8", "int8", "float32", "int32[pyarrow]", "object"]
)
def test_any_numeric_dtype_gives_the_float64_answer(dtype):
    data = DATA.astype({"x": "int64", "z": "int64"}).astype({"x": dtype, "z": dtype})
    same(fit("y ~ x * z + I(x**3)", data), fit("y ~ x * z + I(x**3)"))
    direct = smb.BiasedRegression(DATA["y"], EXOG.assign(x=data["x"])).fit()
    same(direct, smb.BiasedRegression(DATA["y"], EXOG).fit())


@pytest.mark.parametrize("dtype", ["bool", "boolean", "bool[pyarrow]", "object"])
def test_booleans_of_any_dtype_are_zeros_and_ones(dtype):
    flags = pd.DataFrame({"a": DATA["z"] > 1, "b": DATA["x"] > 9})
    formula = "y ~ a + I(a + b) + x + b:x"
    same(fit(formula, DATA.join(flags.astype(dtype))), fit(formula, DATA.join(flags * 1.0)))
    logical = fit("y ~ I(a & ~b)", DATA.join(flags.astype(dtype)))
    assert_allclose(logical.params, fit("y ~ c", DATA.assign(c=flags["a"] & ~flags["b"])).params)


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "double[pyarrow]", "object"])
def test_missing_cells_of_any_kind_drop_their_row(dtype):
    data = DATA.assign(x=DATA["x"].astype(dtype), t=DATA["t"].astype("string"))
    data.loc["r5", "x"], data.loc["r9", "t"] = pd.NA, pd.NA
    result = fit("y ~ x + t", data)
    same(result, fit("y ~ x + t", DATA.drop(["r5", "r9"])))
    assert list(result.resid.index) == list(DATA.index.drop(["r5", "r9"]))
    assert result.summary().tables[0].data[2][:2] == ["Rows Dropped:", "2"]


def test_other_tables_and_decimals_are_accepted():
    flat = DATA.reset_index(drop=True)
    decimals = flat.assign(x=[Decimal(int(value)) for value in flat["x"]])
    for data in (pl.from_pandas(flat), pa.Table.from_pandas(decimals), flat.to_dict("list")):
        same(fit("y ~ x + t", data), fit("y ~ x + t"))


def test_large_integer_codes_stay_distinct_and_keep_their_names():
    result = fit("y ~ C(code)", DATA.assign(code=2**60 + DATA["g"]))
    assert list(result.params.index[1:]) == [f"C(code)[T.{2**60 + g}]" for g in (1, 2, 3)]


@pytest.mark.parametrize("formula", ["center(x) + z", "bs(x, 4) + z", "I(x > 9) + standardize(z)"])
@pytest.mark.parametrize("column", ["x", "z", "y"])
def test_an_incomplete_row_is_gone_before_transforms_learn(formula, column):
    same(fit(f"y ~ {formula}", with_cell(column, np.nan, "r0")), fit(f"y ~ {formula}", DATA[1:]))


def test_levels_without_rows_get_no_column():
    data = DATA.assign(t=pd.Categorical(DATA["t"], ["none", "c", "b", "a"]))
    data.loc[data["t"] == "b", "x"] = np.nan
    assert list(fit("y ~ t + x", data).params.index) == ["Intercept", "t[T.a]", "x"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (DATA["z"].astype(str), "looks like numbers"),
        (DATA["z"].map("{:.1f}".format).str.replace(".", ","), "looks like numbers"),
        ((DATA["z"] * 1000).map("{:,.0f}".format).where(ROW > 0, "n/a"), "looks like numbers"),
        ("2020-01-0" + (DATA["g"] + 1).astype(str), "looks like dates"),
        (pd.to_datetime(DATA["g"], unit="D"), "must hold numbers"),
        (DATA["z"].astype(object).where(ROW > 0, "?"), "must hold numbers"),
    ],
)
def test_numbers_in_disguise_and_dates_are_refused_unless_declared(values, message):
    data = DATA.assign(odd=values)
    with pytest.raises(ValueError, match=f"'odd'.*{message}"):
        fit("y ~ odd", data)
    with pytest.raises(ValueError, match="'odd' must hold numbers"):
        smb.BiasedRegression(data["y"], data[["x", "odd"]])
    assert len(fit("y ~ C(odd)", data).params) == values.nunique()


def test_formulas_see_the_callers_names():
    def twice(values):
        values *= 2
        return values

    data, formula, extra = 3.0, DATA.copy(), DATA["z"][::-1]  # noqa: F841
    model = smb.RidgeRegression.from_formula("y ~ twice(x) + I(data * w) + extra", formula)
    assert_allclose(model.exog[:, 1:], DATA[["x", "w", "z"]] * [2, 3, 1])
    assert_frame_equal(formula, DATA)


def test_columns_do_not_hide_functions_of_the_same_name():
    result = fit("y ~ C + C(g) + I(I ** 2)", DATA.rename(columns={"x": "C", "z": "I"}))
    assert_allclose(result.resid, smf.ols("y ~ x + C(g) + I(z ** 2)", DATA).fit().resid)


def test_one_mask_governs_subset_weights_and_groups():
    data, subset = with_cell("x", np.nan), DATA["z"] < 4
    kept = data[subset].dropna()
    expected = smf.wls("y ~ x + z", kept, weights=kept["w"])
    expected = expected.fit(cov_type="cluster", cov_kwds={"groups": kept["g"]})
    for weights, groups, rows in [
        ("w", "g", subset),
        (data["w"][::-1], data["g"][::-1], subset[::-1]),
        (data["w"].to_numpy(), kept["g"].tolist(), data.index[subset]),
    ]:
        model = smb.BiasedRegression.from_formula("y ~ x + z", data, rows, weights=weights)
        result = model.fit(cov_type="cluster", cov_kwds={"groups": groups})
        assert_allclose(result.bse, expected.bse)


def test_repeated_row_labels_are_kept():
    data = with_cell("x", np.nan).set_axis(DATA["g"])
    result = fit(data=data, weights=data["w"])
    same(result, fit(data=DATA.drop("r5"), weights="w"))
    assert list(result.resid.index) == list(data.dropna().index)


def test_zero_weights_equal_leaving_the_rows_out():
    weights = DATA["w"].where(DATA["t"] != "a", 0)
    formula = "y ~ center(x) + t"
    same(fit(formula, weights=weights), fit(formula, DATA[weights > 0], weights="w"))


def test_missing_weights_and_groups_drop_rows_like_any_other_cell():
    same(fit(data=with_cell("w", np.nan), weights="w"), fit(data=DATA.drop("r5"), weights="w"))
    model = smb.BiasedRegression.from_formula("y ~ x", with_cell("g", np.nan), groups="g")
    assert model.fit(cov_type="cluster").nobs == 23
    with pytest.raises(ValueError, match="groups is missing in row r5"):
        fit(data=with_cell("g", np.nan)).get_robustcov_results("cluster", groups="g")


@pytest.mark.parametrize("name", ["weights", "groups"])
@pytest.mark.parametrize("column", ["x", "t"])
def test_a_regressor_may_have_the_name_of_an_argument(name, column):
    data, formula = with_cell(column, None).rename(columns={column: name}), f"y ~ {name}"
    expected = smf.wls(formula, data, weights=data["w"]).fit().params
    for source in (data, [data[:9], data[9:]]):
        stats = smb.SufficientStats.from_formula(formula, source, weights="w", groups="g")
        assert_allclose(smb.compare(stats, {}, cov_type="nonrobust").params, expected)


def test_arrays_drop_incomplete_rows_when_asked():
    model = smb.BiasedRegression(DATA["y"], with_cell("x", np.nan)[["x", "z"]], missing=" Drop")
    same(model.fit(), fit("y ~ x + z - 1", DATA.drop("r5")))


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "inf"), (-np.inf, "inf")])
@pytest.mark.parametrize("copies", [1, 1000])
def test_cells_that_are_not_finite_are_named(column, value, word, copies):
    data = pd.concat([DATA] * (copies - 1) + [with_cell(column, value)])
    with pytest.raises(ValueError, match=f"'{column}'.*{word}.*row r5"):
        smb.BiasedRegression(data["y"], data[["x", "z"]])
    with pytest.raises(ValueError, match=f"'{column}'.*{word}.*row r5"):
        fit(data=data, missing="raise")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit("y ~ np.log(x)"), r"np.log\(x\).*infinite.*r0"),
        (lambda: fit(data=DATA[:3]), "too few rows: 3 for 3"),
        (lambda: fit(data=DATA[:0]), "no rows"),
        (lambda: fit(data=DATA.assign(z=np.nan)), "no rows.*z in 24"),
        (lambda: fit("y ~ center(z)", DATA.assign(z=np.nan)), "no rows"),
        (lambda: fit("y ~ xx"), "'xx'.*Did you mean 'x'"),
        (lambda: fit("y ~ I(x^2)"), r"write \*\*"),
        (lambda: fit("t ~ x"), "response 't'.*text"),
        (lambda: fit("x + z"), "one response"),
        (lambda: fit(data=pd.concat([DATA, DATA["x"]], axis=1)), "2 columns named 'x'"),
        (lambda: fit(missing="dorp"), "Did you mean 'drop'"),
        (lambda: fit(weights=-DATA["w"]), "not negative.*row r0"),
        (lambda: fit(weights=DATA["w"][:5]), "lacks the rows r5"),
        (lambda: fit(weights=np.ones(5)), "each of the 24 rows; got 5"),
        (lambda: fit(weights="w", sigma="w"), "not both"),
        (lambda: fit(sigma=np.ones((24, 24))), "positive definite"),
        (lambda: fit(subset=ROW % 2), "mask or row labels"),
        (lambda: fit("y ~ x - 1", hasconst=True), "no column.*is constant"),
        (lambda: fit("y ~ C(x):C(v):C(u)", DATA.assign(v=ROW, u=ROW)), "at most 10,000 columns"),
        (lambda: smb.BiasedRegression(ROW[:5], EXOG), r"shapes \(5,\) and \(24, 3\)"),
        (lambda: smb.BiasedRegression(DATA["y"][::-1], EXOG), "different indexes"),
        (lambda: smb.BiasedRegression(DATA["y"], DATA[["x", "x"]]), "2 columns are named 'x'"),
        (
            lambda: smb.BiasedRegression(ROW, DATA[["g"]].astype("category")),
            "'g' must hold numbers",
        ),
        (lambda: smb.BiasedRegression(ROW, EXOG.to_numpy() * 1j), "complex"),
        (lambda: fit().estimates["stien"], "Did you mean 'stein'"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((ValueError, KeyError), match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(wieghts="w"), "wieghts"),
        (lambda: fit().model.fit(covtype="HC1"), "covtype"),
        (lambda: fit().model.fit(cov_type="HAC", cov_kwds={"maxlag": 2}), "Did you mean 'maxlags'"),
        (lambda: smb.RidgeRegression(ROW, EXOG).fit(alpha=1), "alpha"),
        (lambda: fit().model.fit("x = 0"), "restriction="),
        (lambda: fit().model.fit({"s": smb.rules.Stein}), "with its brackets"),
    ],
)
def test_unknown_arguments_raise(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_editing_a_frame_changes_nothing_in_a_formula_fit():
    data = DATA.copy()
    result = fit("y ~ center(x) + z", data, weights="w")
    data.loc[:, ["x", "y", "w"]] += 100
    expected = fit("y ~ center(x) + z", weights="w")
    assert_allclose(result.estimates["ridge"].resid, expected.estimates["ridge"].resid)
    assert_allclose(result.predict(DATA), expected.fittedvalues)


@pytest.mark.parametrize("cell", [(7, 0), (7, 2), (20_000, 3)])
def test_editing_one_cell_of_an_array_is_noticed_on_rereading(cell):
    data = np.random.default_rng(0).normal(1000, 1, (30_000, 4))
    result = smb.BiasedRegression(data[:, 0], data[:, 1:]).fit()
    before = result.params.copy()
    data[cell] += 0.1
    assert_allclose(result.params, before)
    for reread in (
        lambda: result.resid,
        lambda: result.estimates["ridge"].fittedvalues,
        lambda: result.model.fit(cov_type="HC1"),
        result.summary,
        lambda: result.get_influence(),
    ):
        with pytest.raises(RuntimeError, match="edited"):
            reread()


@pytest.mark.parametrize(
    "code",
    [
        "I(x.abs() > 9)",
        "I(np.sqrt(x) > 3)",
        "x.gt(9)",
        "x.between(3, 9)",
        "np.where(x > 9, z, 0)",
        "np.greater(x, 9)",
        "t.isin(['a'])",
        "t.str.startswith('a')",
    ],
)
def test_a_comparison_does_not_count_a_missing_cell_as_false(code):
    data = with_cell("x", np.nan).assign(t=with_cell("t", None)["t"])
    result = fit(f"y ~ {code}", data)
    assert_allclose(result.params, smf.ols(f"y ~ {code}", DATA.drop("r5")).fit().params)
    assert result.predict(data).isna().sum() == 1


def test_missing_cells_that_the_formula_handles_are_kept():
    assert fit("y ~ I(x.fillna(0) > 9) + x.isna()", with_cell("x", np.nan)).nobs == 24
    assert fit("y ~ I(x.isna() | (x > 9))", with_cell("x", np.nan)).nobs == 24
    assert fit("y ~ I(x.shift(1) > 9)").nobs == 23


@pytest.mark.parametrize(
    "code",
    [
        "C(year.astype(str).str[-2:])",
        "C(code + 0)",
        "np.eye(4)[g % 4][:, 1:]",
        "I(g & 1)",
        "I(µ * 2)",
    ],
)
def test_integers_used_as_codes_stay_integers(code):
    data = DATA.assign(year=1990 + DATA["g"], code=2**60 + DATA["g"], µ=DATA["z"])
    expected = smf.ols(f"y ~ {code.replace(chr(0xB5), 'z')}", data).fit()
    assert_allclose(fit(f"y ~ {code}", data).resid, expected.resid)


def test_an_arrow_dictionary_is_a_factor():
    kind = pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))
    same(fit("y ~ x + t", DATA.astype({"t": kind})), fit("y ~ x + t"))


def test_subset_labels_must_say_which_rows_are_meant():
    panel = DATA.set_index(["g", "x"], drop=False)
    same(fit(data=panel, subset=panel.index[:15]), fit(data=DATA[:15]))
    by_group = DATA.set_index("g")
    assert fit(data=by_group, subset=[0, 2]).nobs == 12
    with pytest.raises(ValueError, match="boolean mask"):
        fit(data=by_group, subset=by_group.index[:15])


def test_reordering_the_rows_of_an_array_is_noticed():
    data = DATA[["y", "x", "z"]].to_numpy(copy=True)
    model = smb.BiasedRegression(data[:, 0], data[:, 1:])
    np.random.default_rng(0).shuffle(data)
    with pytest.raises(RuntimeError, match="edited"):
        model.fit(cov_type="HAC")


def last_digits(values):
    return values.astype(str).str[-2:]


def zeroed(values, mask):
    values[~mask] = 0
    return values


def look_up(positions):
    return np.array([3.0, 1, 4, 1])[positions]


def squared(values):
    return values * values


FLAGS = DATA.assign(a=DATA["z"] > 1, b=DATA["x"] > 9, big=4 * 10**9 + 10**8 * DATA["g"])


@pytest.mark.parametrize(
    ("code", "plain"),
    [
        ("C(last_digits(g + 1990))", "C(g)"),
        ("zeroed(x, a)", "I(x * a)"),
        ("look_up(g)", "look_up(g)"),
        ("np.select([a, b], [1, 2], 0)", "np.select([a, b], [1, 2], 0)"),
        ("C(a + b)", "C(a * 1 + b * 1)"),
        ("np.log(squared(big))", "np.log(big)"),
        ("np.log((big * big).astype(float))", "np.log(big)"),
        ("I(tenth > 0.1)", "I(g > 1)"),
    ],
)
def test_each_column_has_the_type_that_its_use_needs(code, plain):
    data = FLAGS.assign(tenth=(DATA["g"] / 10).astype("float32"))
    expected = smf.ols(f"y ~ {plain}", FLAGS.astype({"a": "bool"})).fit()
    assert_allclose(fit(f"y ~ {code}", data, eval_env=globals()).resid, expected.resid)


@pytest.mark.parametrize(
    "code", ["np.where(a, x, z)", "np.logical_not(a)", "x.where(a, 0)", "I(a & b)"]
)
@pytest.mark.parametrize("dtype", ["boolean", "object"])
def test_a_missing_boolean_is_neither_true_nor_false(code, dtype):
    data = FLAGS.astype({"a": dtype})
    data.loc["r5", "a"] = None
    same(fit(f"y ~ {code}", data), fit(f"y ~ {code}", FLAGS.drop("r5")))
    assert fit("y ~ np.where(a.fillna(False), x, z)", data).nobs == 24


def test_text_is_not_compared_with_a_number():
    with pytest.raises(ValueError, match="compares text with a number"):
        fit("y ~ I(g == 2)").predict({"g": ["2"]})


def stata_panel():
    """Age is a year less a date of birth, and the shares sum to one, but for float32's rounding."""
    rng, person = np.random.default_rng(0), np.arange(300) // 6
    data = pd.DataFrame({"person": person, "year": 2000 + np.arange(300) % 6})
    data["age"] = data.year - rng.uniform(1940, 1980, 50)[person]
    data[["a", "b", "c"]] = rng.dirichlet([2, 2, 2], 300)
    data[["x", "y"]] = rng.normal(size=(300, 2))
    return data, data.astype(dict.fromkeys(("year", "age", "a", "b", "c"), "float32"))


@pytest.mark.parametrize(
    "right",
    ["age | person + year", "I(age / 10) | person + year", "age + C(person) + year", "a + b + c"],
)
def test_float32_columns_are_dependent_but_for_their_own_rounding(right):
    (exact, single), formula = stata_panel(), f"y ~ x + {right}"
    with pytest.warns(smb.SingularDesignWarning):
        expected = smb.compare(smb.SufficientStats.from_formula(formula, exact), {})
    for data in (single, [single[:100], single[100:]], single.convert_dtypes()):
        stats = smb.SufficientStats.from_formula(formula, data)
        for kept in (stats, pickle.loads(pickle.dumps(stats))):
            with pytest.warns(smb.SingularDesignWarning):
                result = smb.compare(kept, {})
            assert result.df_resid == expected.df_resid
            assert_allclose(result.bse, expected.bse, rtol=1e-4)


def test_rows_that_are_added_in_float32_bring_their_rounding():
    exact, single = stata_panel()
    stats = smb.SufficientStats.from_formula("y ~ a + b + c", exact[:100]).update(single[100:])
    with pytest.warns(smb.SingularDesignWarning):
        assert smb.compare(stats, {}).df_resid == 300 - 3


def test_float32_arrays_are_judged_likewise_and_whole_numbers_are_exact():
    exact, single = stata_panel()
    for exog in (single[["x", "age"]], single[["x", "age"]].to_numpy("float32")):
        with pytest.warns(smb.SingularDesignWarning):
            smb.BiasedRegression(single.y, exog, absorb=single[["person", "year"]]).fit({})
    cubic = "y ~ year + I(year**2) + I(year**3) + age + I(age**2) + I(age**3) + I(age**4)"
    fits = [smb.BiasedRegression.from_formula(cubic, data).fit({}) for data in (exact, single)]
    assert_allclose(fits[0].fittedvalues, fits[1].fittedvalues, atol=1e-4)


@pytest.mark.parametrize("units", ["kg", "(000)", "$", "1954=100", "1,000"])
@pytest.mark.parametrize("formula", ["y ~ x", "x ~ y", "y ~ np.log(x)", None])
def test_a_row_of_units_under_the_header_is_shown(formula, units):
    text = f'y,x\n,"{units}"\n' + "\n".join(f"{row % 7},{83 + row * 0.1:.1f}" for row in range(90))
    data = pd.read_csv(io.StringIO(text))
    for cells in (data, data.fillna(0)):
        with pytest.raises(ValueError, match=re.escape(repr(units))):
            if formula:
                smb.BiasedRegression.from_formula(formula, cells)
            smb.BiasedRegression(cells.y, cells[["x"]], missing="drop")


def test_columns_with_two_levels_predict_by_name():
    data = stata_panel()[0]
    exog = pd.concat({"share": data[["a", "b"]], "other": data[["x"]]}, axis=1)
    result = smb.BiasedRegression(data.y, exog).fit({})
    assert_allclose(result.predict(exog.iloc[:, ::-1]), sm.OLS(data.y, exog).fit().fittedvalues)
