"""Estimates as users hold them give the same result as arrays, or a message with the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from sm_biased import shrink_effects

RESULTS = ["shrunk", "lower", "upper", "rank", "rank_lower", "rank_upper"]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    columns = {
        "y": rng.normal(0, 2, 30),
        "se": rng.uniform(0.5, 1.5, 30),
        "size": rng.integers(10, 99, 30),
        "kind": np.tile(["rural", "city", "town"], 10),
        "w": rng.uniform(1, 2, 30),
    }
    return pd.DataFrame(columns, pd.Index([f"s{number}" for number in range(30)], name="school"))


def shrunk(data):
    return shrink_effects(data.y, data.se, data[["size", "kind"]], data.w)


HOLDINGS = {
    "shuffled": lambda d: (d.y, d.se[::-1], d[["size", "kind"]].sort_index(), d.w.sort_values()),
    "lists": lambda d: (list(d.y), tuple(d.se), d[["size", "kind"]].to_numpy().tolist(), list(d.w)),
    "dicts": lambda d: (
        dict(d.y), dict(d.se[::-1]), {"a": dict(d["size"][::-1]), "b": list(d.kind)}, dict(d.w),
    ),
    "labelled covariates only": lambda d: (
        list(d.y), list(d.se), {"a": d["size"], "b": d.kind[::-1]}, list(d.w),
    ),
    "nullable": lambda d: (
        d.y.astype("Float64"), d.se.astype(object), d[["size", "kind"]].convert_dtypes(),
        d.w.astype("float64[pyarrow]"),
    ),
    "columns": lambda d: (
        d[["y"]], d[["se"]].to_numpy(), d[["size", "kind"]].astype({"kind": "category"}), d.w,
    ),
    "polars": lambda d: (
        d.y, pl.Series(d.se), pl.from_pandas(d[["size", "kind"]]), pl.Series(d.w),
    ),
    "redundant": lambda d: (
        d.y, d.se, pd.get_dummies(d[["size", "kind"]]).assign(c=1, far=1e7 + 0.1 * d["size"]), d.w,
    ),
}  # fmt: skip


@pytest.mark.parametrize("holding", HOLDINGS)
def test_every_way_of_holding_the_data_gives_one_result(data, holding):
    assert_allclose(shrink_effects(*HOLDINGS[holding](data)).table, shrunk(data).table, atol=1e-7)


def test_the_centre_is_weighted_least_squares(data):
    found, fit = shrunk(data), smf.wls("y ~ size + kind", data, weights=data.w).fit()
    assert_allclose(found.params[fit.params.index], fit.params)
    kept = found.variance / (found.variance + data.se**2)
    assert_allclose(found.table.shrunk, fit.fittedvalues + kept * fit.resid)
    assert found.table.index.identical(data.index)
    assert list(found.table) == ["estimate", "std_err", *RESULTS]


def test_coefficients_that_are_not_identified_are_missing(data):
    params = shrink_effects(*HOLDINGS["redundant"](data)).params
    assert params.isna().all()
    params = shrink_effects(data.y, data.se, pd.get_dummies(data[["size", "kind"]])).params
    assert list(params.dropna().index) == ["size"]


@pytest.mark.parametrize("name", ["y", "se", "size", "kind", "w"])
def test_a_unit_with_a_missing_cell_stays_in_the_table_and_changes_nothing(data, name):
    holed = data.convert_dtypes()
    holed.loc["s3", name] = pd.NA
    found = shrunk(holed)
    assert found.table.loc["s3", RESULTS].isna().all()
    assert_allclose(found.table.drop("s3"), shrunk(data.drop("s3")).table)
    assert "1 of 30 units are not shrunk" in str(found.summary())


def test_an_infinite_standard_error_is_the_limit_of_large_ones(data):
    data.loc["s0", ["se", "w"]] = [1e7, 0]
    large = shrink_effects(data.y, data.se, weights=data.w)
    data.loc["s0", ["se", "w"]] = [np.inf, 5]
    infinite = shrink_effects(data.y, data.se, weights=data.w)
    assert_allclose(infinite.table[RESULTS], large.table[RESULTS], rtol=1e-6)
    assert infinite.table.shrunk["s0"] == pytest.approx(np.average(data.y[1:], weights=data.w[1:]))


def test_a_category_without_weight_has_no_centre(data):
    data.loc[data.kind == "city", "w"] = 0
    assert shrunk(data).table.shrunk.isna().equals(data.kind == "city")


def test_repeated_labels_are_accepted_only_where_no_matching_is_needed(data):
    repeated = data.set_index("kind", drop=False)
    assert_allclose(shrunk(repeated).table, shrunk(data).table)
    with pytest.raises(ValueError, match="std_errs has a different index.*repeated labels"):
        shrink_effects(repeated.y, repeated.se[::-1])


def test_the_result_shares_nothing_with_the_data(data):
    before, values = data.copy(), data.y.to_numpy(copy=True)
    table = shrink_effects(values, data.se, data[["size", "kind"]], data.w).table
    values[:], table.index.name = 0, "other"
    assert_frame_equal(data, before)
    assert_allclose(table.estimate, data.y)


def with_first(column, value):
    return column.where(column.index != "s0", value)


def with_cov(cov, **others):
    return {"std_errs": None, "cov": cov, **others}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: {"std_errs": with_first(d.se, 0)}, "zero or negative for these units: s0"),
        (lambda d: {"std_errs": -d.se}, "std_errs must be positive.*and 25 more"),
        (lambda d: {"estimates": with_first(d.y, np.inf)}, "estimates must be finite.*s0"),
        (lambda d: {"weights": with_first(d.w, -1)}, "weights must be finite and not negative"),
        (lambda d: {"weights": with_first(d.w, 1e4)}, "weights must be spread out.*s0"),
        (lambda d: {"weights": 0 * d.w}, "at least 3 units.*got 0 of 30"),
        (lambda d: {"estimates": d.y[:2]}, "at least 3 units.*got 2"),
        (lambda d: {"estimates": [], "std_errs": []}, "at least 3 units.*got 0"),
        (lambda d: {"std_errs": d.se[1:]}, "lacks the rows s0"),
        (lambda d: {"std_errs": [1, 2]}, "each of the 30 rows; got 2"),
        (lambda d: {"std_errs": np.eye(30)}, "std_errs must be one column; got 30"),
        (lambda d: {"estimates": d.kind}, "estimates must hold numbers.*rural"),
        (lambda d: {"covariates": with_first(d.w, np.inf)}, "'w' is infinite for these units: s0"),
        (lambda d: {"covariates": d["size"].astype(str)}, "looks like numbers.*category"),
        (lambda d: {"covariates": pd.to_datetime(d["size"])}, "holds datetime"),
        (lambda d: {"covariates": d.index}, "too many categories: 30 among 30"),
        (lambda d: {"covariates": np.eye(30)[:, :28]}, "two more units.*got 1 more"),
        (lambda d: {"prior": "trend"}, "needs the size of each unit"),
        (lambda d: {"prior": "flexibel"}, "Did you mean 'flexible'"),
        (lambda d: {"prior": "flexible", "weights": d.w}, "takes no weights"),
        (lambda d: {"nobs": with_first(d["size"], 0)}, "nobs must be positive.*s0"),
        (lambda d: with_cov(np.eye(30), prior="flexible"), "for independent estimates"),
        (lambda d: with_cov(np.eye(30), weights=d.w), "weights= is for independent"),
        (lambda d: with_cov(d.se), "a row and a column for each of the 30"),
        (lambda d: with_cov(np.diag(with_first(d.se, 0))), "must be positive.*s0"),
        (lambda d: with_cov(np.tri(30)), "must be symmetric"),
        (lambda d: with_cov(np.eye(30) - 0.1), "negative variance"),
        (lambda d: with_cov([[1]], estimates=np.zeros(5001)), "At most 5,000"),
        (lambda d: {"alpha": 95}, r"alpha must be a number in \(0, 1\)"),
    ],
)
def test_bad_input_is_named(data, change, message):
    with pytest.raises(ValueError, match=message):
        shrink_effects(**{"estimates": data.y, "std_errs": data.se} | change(data))


@pytest.mark.parametrize("estimates", [1.5, "y", None, np.array(2.0)])
def test_one_estimate_is_refused(estimates):
    with pytest.raises(TypeError, match="estimates must be a Series"):
        shrink_effects(estimates, 1.0)


def test_a_covariance_is_matched_by_label_and_replaces_the_standard_errors(data):
    cov = pd.DataFrame(np.diag(data.se**2) + 0.3, data.index, data.index)
    expected = shrink_effects(data.y[1:], cov=cov.to_numpy()[1:, 1:]).table
    assert_frame_equal(
        shrink_effects(data.y[1:], cov=cov.iloc[::-1].sort_index(axis=1)).table, expected
    )
    assert_allclose(shrink_effects(with_first(data.y, np.nan), cov=cov).table[1:], expected)
    for noise in {}, {"std_errs": data.se, "cov": cov}:
        with pytest.raises(TypeError, match="either std_errs or"):
            shrink_effects(data.y, **noise)
