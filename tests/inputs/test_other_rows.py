"""Terms that look at other rows: under a subset, and in new data."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_biased as smb
from tests.chunk_support import pieces
from tests.inputs.frames import PANEL, fit, make_panel, reloaded, statistics

DATA = PANEL.assign(day=pd.to_datetime(PANEL.year.astype(str)), rank=PANEL.g.astype("category"))
DATA["gappy"] = DATA.x.where(DATA.index != 41)
NAMES = {
    "demeaned": lambda values: values - values.mean(),
    "imputed": lambda values: values.fillna(values.mean()),
    "trimmed": lambda values: values.clip(upper=values.quantile(0.97)),
    "floored": lambda values: values.clip(lower=values.quantile(0.03)),
    "share": lambda values: values / values.max(),
    "excess": lambda values: values - values.min(),
    "outlier": lambda values: values > values.mean() + 2 * values.std(),
    "within": lambda values, units: values.groupby(units).transform("mean"),
    "lagged": lambda values: values.shift(2),
    "population": pd.Series(np.arange(1.0, 101)),
}


@pytest.mark.parametrize(
    "code",
    [
        "I((x - x.mean()) / x.std())",
        "I(x / np.max(x))",
        "I(x > x.median())",
        "gappy.fillna(gappy.mean())",
        "x.clip(upper=x.quantile(0.9))",
        "I((day - day.min()).dt.days)",
        "I(x - x.iloc[0])",
        "I(center(x) / center(x).max())",
    ],
)
def test_a_summary_of_a_column_is_that_of_the_fitted_rows(code):
    result, rows = fit(f"y ~ {code}", DATA), [41, 7, 63]
    expected = smf.ols(f"y ~ {code}", DATA).fit().fittedvalues[rows]
    assert_allclose(result.predict(DATA.loc[rows]), expected)
    assert_allclose(reloaded(result).predict(DATA.loc[[41]]), expected[41])


@pytest.mark.parametrize(
    "code",
    [
        *("x.rank()", "pd.qcut(x, 3)", "pd.cut(x, 3)", "x.groupby(firm).transform('mean')"),
        *("demeaned(x)", "imputed(gappy)", "trimmed(x)", "np.arange(len(x))", "x.cumsum()"),
        *("floored(x)", "share(x)", "excess(x)", "outlier(x)", "within(x, firm)"),
        *("rank.cat.codes", "pd.factorize(g)[0]", "I(x / population)", "x.diff().fillna(0)"),
    ],
)
def test_a_term_that_needs_all_the_rows_predicts_only_from_them(code):
    result = fit(f"y ~ {code}", DATA, NAMES)
    loaded = reloaded(result)
    assert_allclose(loaded.predict(DATA, eval_env=NAMES), result.fittedvalues)
    for new in (DATA[3:9], DATA[::-1].reset_index(drop=True)):
        for source in (result, loaded):
            with pytest.raises(ValueError, match="depends on the other rows") as caught:
                source.predict(new, eval_env=NAMES)
            assert str(caught.value).startswith(code)


def test_further_rows_may_follow_if_they_leave_the_fitted_ones_alone():
    result = fit("y ~ np.arange(len(x)) + x.cumsum()", DATA[:60])
    expected = np.column_stack([np.ones(80), np.arange(80), DATA.x.cumsum()]) @ result.params
    assert_allclose(result.predict(DATA), expected)
    with pytest.raises(ValueError, match="depends on the other rows"):
        fit("y ~ x.rank()", DATA[:60]).predict(DATA)


@pytest.mark.parametrize(
    "code",
    [
        "pd.qcut(tied, 2, labels=False, duplicates='drop')",
        "above(tied)",
        "x.groupby(pair).transform('mean')",
    ],
)
def test_a_dependence_that_shows_in_few_rows_is_noticed(code):
    data = DATA.assign(
        tied=np.resize([1, 2, 2, 2, 3], 80), pair=DATA.index.where(DATA.index != 70, 9)
    )
    result = fit(f"y ~ {code}", data, {"above": lambda values: values > values.median()})
    with pytest.raises(ValueError, match="depends on the other rows"):
        result.predict(data[:3])


def test_a_rolling_spread_and_a_dated_index_are_not_taken_for_such_terms():
    data = DATA.assign(x=np.where(DATA.index % 10 < 4, 0.1, 100 * DATA.x))
    data.index = pd.date_range("2000", periods=80, freq="MS")
    result = fit("y ~ x.rolling(3).std() + C(x.index.quarter)", data)
    assert_allclose(result.predict(data[30:40])[2:], result.fittedvalues.iloc[30:38], atol=1e-6)


def test_a_spread_within_units_is_noticed_in_a_wide_panel():
    data = make_panel(firms=400, years=6).sort_values("year")
    with pytest.raises(ValueError, match="depends on the other rows"):
        fit("y ~ x.groupby(firm).transform('std')", data).predict(data[:1200])


@pytest.mark.parametrize(
    ("code", "lost"),
    [
        *[("x.shift(1)", 1), ("x.diff()", 1), ("x.groupby(firm).shift()", 1), ("lagged(x)", 2)],
        *[("x.rolling(3).mean()", 2), ("C(g.shift())", 1), ("I(x.shift() - x.mean())", 1)],
    ],
)
def test_lags_predict_all_but_the_first_rows(code, lost):
    result = fit(f"y ~ {code}", DATA, NAMES)
    predicted = result.predict(DATA[12:19])
    assert predicted[:lost].isna().all()
    assert_allclose(predicted[lost:], result.fittedvalues.loc[12 + lost : 18])


@pytest.mark.parametrize("move", ["shift()", "groupby(firm).shift()", "rolling(2).sum()"])
def test_a_lagged_condition_is_missing_where_its_lagged_input_is(move):
    data = DATA.assign(up=np.where(DATA.gappy.isna(), np.nan, DATA.gappy > 0))
    expected = smf.ols(f"y ~ up.{move}", data).fit()
    result = fit(f"y ~ I((gappy > 0).{move})", data)
    pd.testing.assert_series_equal(result.fittedvalues, expected.fittedvalues)


@pytest.mark.parametrize("code", ["lagged(x)", "demeaned(x)"])
def test_the_callers_function_across_rows_cannot_be_merged(code):
    first, second = (statistics(f"y ~ {code}", part, NAMES) for part in pieces(DATA, 40))
    with pytest.raises(ValueError, match="not computed row by row"):
        first.merge(second)


@pytest.mark.parametrize("code", ["x.groupby(firm).shift()", "lagged(x)", "np.log(x.diff() + 9)"])
def test_a_lag_sees_the_rows_outside_the_subset(code):
    mask = DATA.year != 2004
    by_hand = DATA.assign(lag=eval(code, {"np": np} | NAMES, dict(DATA.items())))
    expected = smf.ols("y ~ lag", by_hand[mask]).fit(cov_type="HC1")
    for subset in (mask, DATA.index[mask][::-1]):
        assert_allclose(fit(f"y ~ {code}", DATA, NAMES, subset=subset).params, expected.params)
    robust = smb.compare(statistics(f"y ~ {code}", DATA, NAMES, subset=mask), cov_type="HC1")
    assert_allclose(robust.bse, expected.bse)


@pytest.mark.parametrize("code", ["center(x) + bs(z, 4)", "center(x.shift())", "cr(z, 3) - 1"])
def test_transforms_learn_from_the_subset_alone(code):
    mask = DATA.z.abs() < 1
    by_hand = DATA.assign(x=DATA.x.shift() if "shift" in code else DATA.x)[mask].dropna(subset="x")
    expected = smf.ols(f"y ~ {code.replace('.shift()', '')}", by_hand).fit()
    assert_allclose(fit(f"y ~ {code}", DATA, subset=mask).params, expected.params)


def test_a_subset_may_leave_out_cells_that_the_code_cannot_take():
    good = DATA.index != 5
    data, expected = DATA.assign(x=DATA.x.astype(object).where(good, "?")), DATA[good]
    for code in ("x", "np.exp(x.astype(float))", "center(x.astype(float))"):
        result = fit(f"y ~ {code}", data, subset=good)
        assert_allclose(result.params, smf.ols(f"y ~ {code}", expected).fit().params)
        assert_allclose(result.predict(expected[:3]), result.fittedvalues[:3])
    for code in ("x.astype(float).shift()", "lagged(x.astype(float))"):
        with pytest.raises(ValueError, match="could not convert"):
            fit(f"y ~ {code}", data, NAMES, subset=good)


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("factor", ["g", "C(i)", "C(g, levels=['a', 'b', 'c'])"])
@pytest.mark.parametrize("cause", ["y", "x", "weights", "subset"])
def test_a_level_that_occurs_only_in_rows_left_out_predicts_nan(cause, factor, chunked):
    used = DATA.index != 9
    data = DATA.assign(g=DATA.g.where(used, "rare"), i=DATA.i.where(used, 7), used=used)
    options = {cause: "used"} if cause not in data else {}
    training = data if options else data.assign(**{cause: data[cause].where(used)})
    stats = statistics(
        f"y ~ x + {factor}", pieces(training, 20) if chunked else training, **options
    )
    expected = smf.ols(f"y ~ x + {factor}", DATA[used]).fit().fittedvalues.reindex(DATA.index)
    for source in (stats, reloaded(stats)):
        assert_allclose(smb.compare(source).predict(data.astype({"i": float})), expected)
    with pytest.raises(ValueError, match="does not know"):
        smb.compare(stats).predict(data.assign(g="new", i=8))
    with pytest.raises(ValueError, match="does not know"):
        stats.update(data.assign(used=True))


@pytest.mark.parametrize("far", [-9, 9])
def test_a_spline_beyond_its_range_names_the_bounds(far):
    with pytest.raises(ValueError, match=f"{far} is outside.*lower_bound= and upper_bound="):
        fit("y ~ bs(x, 4)").predict({"x": [0, far]})


@pytest.mark.parametrize("data", [DATA, pieces(DATA, 9)], ids=["frame", "chunks"])
def test_the_callers_function_sees_only_rows_of_the_data(data):
    calls = []

    def product(first, second):
        calls.append(set(zip(first, second)))
        return first * second

    result = smb.compare(statistics("y ~ product(x, i)", data, {"product": product}), {})
    assert len(calls) == 2 + (1 if data is DATA else len(data))
    result.predict(DATA[:5])
    assert calls[-1] == set(zip(DATA.x[:5], DATA.i))
    assert set().union(*calls) == set(zip(DATA.x, DATA.i))


def test_a_function_of_a_column_that_is_constant_in_each_chunk_is_judged_across_them():
    by_year = [part for _, part in DATA.groupby("year")]
    for code in ("demeaned(year)", "share(year)", "excess(year)"):
        with pytest.raises(ValueError, match="not computed row by row"):
            statistics(f"y ~ x + {code}", by_year, NAMES)
        with pytest.raises(ValueError, match="not computed row by row"):
            statistics(f"y ~ x + {code}", by_year[0], NAMES).update(by_year[1:])


def test_fits_on_threads_leave_the_warning_filters_alone():
    before = list(warnings.filters)

    def unchanged(values):
        assert warnings.filters == before
        return values

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: fit("y ~ f(x)", DATA, {"f": unchanged}), range(12)))
    assert warnings.filters == before
