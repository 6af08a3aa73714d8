"""Labels of any dtype, in any role, give what plain codes give, or a refusal that names them."""

import datetime as dt
import enum

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sm_biased as smb
from tests.inputs.frames import fit, reloaded, statistics
from tests.inputs.label_types import BERLIN, DAYS, NAMES, WORDS, with_labels

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"code": RNG.permutation(np.arange(72) % 12), "half": np.arange(72) % 2})
DATA[["x", "y"]] = RNG.normal(size=(72, 2)) + RNG.normal(size=(12, 2))[DATA.code]
DUMMIES = smf.ols("y ~ x + C(code)", DATA).fit()
CLUSTERED = smf.ols("y ~ x", DATA).fit(cov_type="cluster", cov_kwds={"groups": DATA.code})
BY_UNIT = {"cov_type": "cluster", "cov_kwds": {"groups": "unit"}}
BY_TIME = {"cov_type": "hac-groupsum", "cov_kwds": {"time": "unit", "maxlags": 2}}
GROUP_SUMS = smf.ols("y ~ x", DATA).fit(
    cov_type="hac-groupsum", cov_kwds={"time": DATA.code.to_numpy(), "maxlags": 2}
)
every_dtype = pytest.mark.parametrize("name", NAMES)


def chunks(data):
    return [data[:5], data[5:40], data[40:]]


def estimate(formula, data, **options):
    """From a model for one table, and from statistics for chunks."""
    if isinstance(data, list | dd.DataFrame):
        return smb.compare(statistics(formula, data), {}, **options)
    return smb.BiasedRegression.from_formula(formula, data).fit({}, **options)


def sources(name):
    """One table, and chunks too unless they would differ in type."""
    data = with_labels(name, DATA)
    return [data] if name == "numbers and text" else [data, chunks(data)]


@every_dtype
@pytest.mark.parametrize("formula", ["y ~ x + C(unit)", "y ~ x | unit"])
def test_a_factor_or_an_absorbed_one_fits_and_predicts(formula, name):
    new = with_labels(name, DATA[:9])
    for source in sources(name):
        result = estimate(formula, source)
        assert_allclose(result.bse["x"], DUMMIES.bse["x"])
        for kept in (result, reloaded(result)):
            assert_allclose(kept.predict(new), DUMMIES.fittedvalues[:9])


@every_dtype
def test_an_absorbed_interaction(name):
    expected = smf.ols("y ~ x + C(2 * code + half)", DATA).fit()
    result = reloaded(estimate("y ~ x | unit:half", sources(name)[-1]))
    assert_allclose(result.predict(with_labels(name, DATA)).dropna(), expected.fittedvalues)


@every_dtype
def test_clusters(name):
    for source in sources(name):
        assert_allclose(estimate("y ~ x", source, **BY_UNIT).bse, CLUSTERED.bse)
    model = smb.BiasedRegression.from_formula("y ~ x", with_labels(name, DATA), groups="unit")
    assert_allclose(reloaded(model).fit({}, cov_type="cluster").bse, CLUSTERED.bse)


NO_TIMES = ("text", "string", "bytes", "binary", "tuples", "uuid", "intervals", "time", "category")
NO_TIMES += ("dictionary", "categorical")


@every_dtype
def test_time(name):
    for source in sources(name):
        if name.lower().split()[-1] in NO_TIMES:
            with pytest.raises(ValueError, match="time must hold dates, periods or numbers"):
                estimate("y ~ x", source, **BY_TIME)
        else:
            assert_allclose(estimate("y ~ x", source, **BY_TIME).bse, GROUP_SUMS.bse)


@pytest.mark.parametrize("name", [n for n in NAMES if not n.startswith(("Polars", "float16"))])
def test_an_index_comes_back_from_a_file(name):
    column = with_labels(name, DATA).unit
    gappy = column.where(DATA.index != 3) if name not in ("sparse", "decimal") else column
    pair = pd.MultiIndex.from_arrays([column.array, DATA.half])
    for index in (pd.Index(column), pd.Index(gappy), pair):
        result = fit("y ~ x", DATA.set_index(index).drop(columns="code"))
        before, after = (
            kept.resid.index.to_frame(index=False).iloc[:, 0] for kept in (result, reloaded(result))
        )
        assert list(after.isna()) == list(before.isna())
        assert list(map(type, after.dropna())) == list(map(type, before.dropna()))
        assert list(map(str, after.dropna())) == list(map(str, before.dropna()))


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
@pytest.mark.parametrize("name", ["category", "ordered", "long", "date", "zoned", "Arrow decimal"])
def test_parquet_files_under_dask(name, backend, tmp_path):
    for number, part in enumerate(chunks(with_labels(name, DATA))):
        if name == "category":  # Each file then has a dictionary of its own.
            part = part.assign(unit=part.unit.cat.remove_unused_categories())
        part.to_parquet(tmp_path / f"{number}.parquet")
    with dask.config.set(scheduler="synchronous"):
        data = dd.read_parquet(tmp_path, dtype_backend=backend)
        assert_allclose(estimate("y ~ x", data, **BY_UNIT).bse, CLUSTERED.bse)
        for formula in ("y ~ x + C(unit)", "y ~ x | unit"):
            predicted = estimate(formula, data).predict(with_labels(name, DATA))
            assert_allclose(predicted, DUMMIES.fittedvalues)


ALIKE = [
    ["int8", "float32", "Int32", "Float64", "sparse", "Arrow int16", "Polars UInt8"],
    ["long", "long nullable", "category of long", "Arrow long", "Arrow dictionary of long"],
    ["text", "string", "category", "Arrow large string", "Polars Categorical"],
    ["days", "seconds", "Arrow timestamp", "Polars Date"],
    ["zoned", "own offsets", "dateutil", "named offset", "Arrow zoned", "category of zoned"],
]
triples = st.sampled_from(ALIKE).flatmap(lambda kinds: st.tuples(*[st.sampled_from(kinds)] * 3))


@given(triples, st.integers(1, 71))
def test_equal_labels_are_one_unit_whatever_their_dtypes(names, cut):
    first, second, new = map(with_labels, names, (DATA[:cut], DATA[cut:], DATA))
    assert_allclose(estimate("y ~ x", [first, second], **BY_UNIT).bse, CLUSTERED.bse)
    for formula in ("y ~ x + C(unit)", "y ~ x | unit"):
        result = reloaded(estimate(formula, [first, second]))
        assert_allclose(result.predict(new), DUMMIES.fittedvalues)


ROLES = [("y ~ x + C(unit)", {}), ("y ~ x | unit", {}), ("y ~ x", BY_UNIT)]


def spelt(labels):
    return DATA.assign(unit=pd.Series(labels).iloc[DATA.code].array)


TWO_SPELLINGS = [
    (np.arange(12), np.arange(12).astype(str)),
    (np.arange(12), [f"{number:03}" for number in range(12)]),
    (DAYS, DAYS.tz_localize("UTC")),
    (DAYS, DAYS.astype(str)),
    (WORDS, [word.encode() for word in WORDS]),
    (WORDS, [f"{word} " for word in WORDS]),
    (np.arange(12) / 10, np.arange(12, dtype=np.float32) / 10),
]


@pytest.mark.parametrize(("formula", "options"), ROLES)
@pytest.mark.parametrize(("one", "other"), TWO_SPELLINGS)
def test_two_spellings_of_a_unit_are_refused_by_name(one, other, formula, options):
    parts = [spelt(one)[:40], spelt(other)[40:]]
    formula = formula.replace("C(unit)", "unit") if other[0] == "unit a " else formula
    together = pd.concat([part.astype({"unit": object}) for part in parts])
    for source in [parts] if parts[0].unit.dtype == float else [parts, together]:
        with pytest.raises(ValueError, match="unit.*(one type|one spelling|mixes times)"):
            estimate(formula, source, **options)


@pytest.mark.parametrize("formula", ["y ~ x + C(unit)", "y ~ x | unit"])
@pytest.mark.parametrize(("one", "other"), [*TWO_SPELLINGS, (DAYS.date, DAYS)])
def test_another_spelling_in_new_data_finds_its_unit_or_is_refused(one, other, formula):
    for fitted, new in [(one, other), (other, one)]:
        try:
            predicted = fit(formula, spelt(fitted)).predict(spelt(new))
        except ValueError as error:
            assert "unit" in str(error) and not isinstance(new[0], str)
        else:
            assert_allclose(predicted, DUMMIES.fittedvalues)


@pytest.mark.parametrize(
    ("start", "dtype"), [(2**60, float), (2**25, "float32"), (2**25, "Float32")]
)
def test_identifiers_that_a_float_has_rounded_are_refused(start, dtype):
    exact = DATA.assign(unit=DATA.code + start)
    rounded = exact.astype({"unit": dtype})
    for formula, options in ROLES:
        for source in (rounded, [exact[:40], rounded[40:]]):
            with pytest.raises(ValueError, match="unit.*too long for a float"):
                estimate(formula, source, **options)
    for formula in ("y ~ x + C(unit)", "y ~ x | unit", "y ~ x + unit"):
        with pytest.raises(ValueError, match="unit.*too long for a float"):
            fit(formula, exact.astype({"unit": "category"})).predict(rounded)


def test_a_long_identifier_equals_only_itself():
    result = fit(f"y ~ I(unit == {2**60 + 3})", with_labels("long", DATA))
    assert_allclose(result.params, smf.ols("y ~ I(code == 3)", DATA).fit().params)


def test_arrows_nan_is_a_missing_label():
    values = pa.array(np.where(DATA.index == 5, np.nan, DATA.code))
    data = DATA.assign(unit=pd.arrays.ArrowExtensionArray(values))
    expected = smf.ols("y ~ x + C(code)", DATA.drop(5)).fit().params["x"]
    for formula in ("y ~ x + C(unit)", "y ~ x | unit"):
        assert_allclose(fit(formula, data).params["x"], expected)


@pytest.mark.parametrize(("formula", "options"), ROLES)
@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.list_(pa.int64()))])
def test_lists_are_no_labels(dtype, formula, options):
    data = DATA.assign(unit=pd.Series([[code] for code in DATA.code], dtype=dtype))
    with pytest.raises(ValueError, match="unit.*needs one label in each row"):
        estimate(formula, data, **options)


def test_labels_that_a_file_cannot_hold_stop_the_save(tmp_path):
    members = list(enum.Enum("Plant", WORDS))
    for result in (
        fit("y ~ x | unit", spelt(members)),
        fit("y ~ x", spelt(members).set_index("unit")),
    ):
        with pytest.raises(ValueError, match="Cannot save <Plant.*astype"):
            result.save(tmp_path / "fit.smb")
    assert not list(tmp_path.iterdir())


def test_a_zone_without_a_name_keeps_its_instants_and_offsets():
    class Works(dt.tzinfo):
        def utcoffset(self, moment):
            return moment and dt.timedelta(hours=1 if moment.hour < 4 else 2)

        def dst(self, moment):
            return None

    index = pd.Index(
        [moment.replace(tzinfo=Works()) for moment in BERLIN.tz_convert(None).to_pydatetime()],
        object,
    )
    loaded = reloaded(fit("y ~ x", DATA[:12].set_axis(index)))
    assert [one.isoformat() for one in loaded.resid.index] == [one.isoformat() for one in index]


EVENTS = DATA.assign(rel=DATA.code - 5)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (EVENTS.astype({"rel": str}), "They are text: write '-1'"),
        (EVENTS[EVENTS.rel != -1], "not among the levels.*Name one of them"),
        (EVENTS.assign(rel=EVENTS.rel.map("{:+}".format).replace("-1", "never")), "Name one"),
    ],
)
@pytest.mark.parametrize("contrast", ["Treatment(-1)", "Treatment(reference=-1)", "Sum(-1)"])
def test_a_base_that_is_no_level_is_not_taken_for_a_position(contrast, data, message):
    for source in (data, chunks(data)):
        with pytest.raises(ValueError, match=message):
            statistics(f"y ~ C(rel, {contrast})", source)


def test_a_position_still_picks_the_base_among_words():
    assert (
        "C(unit, Treatment(-1))[T.unit a]" in fit("y ~ C(unit, Treatment(-1))", spelt(WORDS)).params
    )
    with pytest.raises(ValueError, match=r"fixest's. Write C\(g, Treatment\(-1\)\)"):
        fit("y ~ i(rel, ref=-1)", EVENTS)


def test_a_spelling_that_fits_two_units_finds_neither():
    result = fit("y ~ x | unit", spelt(["1", "01", *map(str, range(2, 12))]))
    with pytest.warns(smb.SingularDesignWarning, match="12 rows have a new absorbed level"):
        predicted = result.predict(DATA.assign(unit=DATA.code.clip(1)))
    assert_allclose(predicted, DUMMIES.fittedvalues.where(DATA.code > 1))


def test_clusters_keep_their_labels_in_part_of_the_rows_and_in_a_file():
    data, rows = with_labels("Arrow dictionary", DATA), np.array([40, 7, 3])
    model = smb.BiasedRegression.from_formula("y ~ x", data, groups=["unit", "half"])
    part = reloaded(model)._sample.take(rows)
    for name, codes, labels in zip(["unit", "half"], part.groups, part.group_labels):
        assert list(labels[codes]) == list(data[name][rows])
