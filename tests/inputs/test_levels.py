"""Factors whose levels are not what they seem, in a frame and between chunks."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_biased as smb
from tests.chunk_support import pieces
from tests.inputs.frames import PANEL, fit, reloaded, statistics


def test_a_stata_variable_with_one_labelled_value_is_refused(tmp_path):
    ages = PANEL[["y"]].assign(age=np.where(PANEL.index % 20, 20 + PANEL.index % 9, 99))
    ages.to_stata(tmp_path / "a.dta", write_index=False, value_labels={"age": {99: "refused"}})
    data = pd.read_stata(tmp_path / "a.dta")
    answered = data[data.age != "refused"]
    for source in (data, answered, pieces(data, 30)):
        with pytest.raises(ValueError, match=r"'age' mixes numbers.*'refused'.*C\(age\)"):
            statistics("y ~ age", source)
    assert len(fit("y ~ C(age)", data).params) == 10


@pytest.mark.parametrize("twin", ["firm 1 ", " firm 1", "firm\u00a01", "firm 1\t", "\ufefffirm 1"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_levels_that_look_alike_are_refused_unless_declared(twin, dtype):
    data = PANEL.assign(firm=PANEL.firm.where(PANEL.index < 75, twin).astype(dtype))
    for source in (data, pieces(data, 30)):
        with pytest.raises(ValueError, match="differ only in spaces") as caught:
            statistics("y ~ x:firm", source)
        assert ascii(twin) in str(caught.value) and "'firm 1'" in str(caught.value)
    assert len(fit("y ~ C(firm)", data).params) == 9


FLIPPING = [part.astype({"i": kind}) for part, kind in zip(pieces(PANEL, 30), (int, float, int))]


@pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")
@pytest.mark.parametrize("chunks", [FLIPPING, FLIPPING[1:]], ids=["integers", "floats"])
@pytest.mark.parametrize("code", ["C(i.astype(str))", "I(i.astype(str) == '1')", "C(i.map(str))"])
def test_text_made_of_integers_and_of_floats_is_refused(code, chunks):
    message = "'i' held .* takes 1 and 1.0 for different values"
    first = reloaded(statistics(f"y ~ {code}", chunks[0]))
    for attempt in (
        lambda: statistics(f"y ~ {code}", chunks),
        lambda: first.update(chunks[1]),
        lambda: smb.compare(first).predict(chunks[1]),
    ):
        with pytest.raises(ValueError, match=message):
            attempt()


@pytest.mark.parametrize(
    "code", ["C(i.astype(int).astype(str))", "i.map({1: 'a', 2: 'b', 3: 'c'})"]
)
def test_code_that_treats_integers_and_floats_alike_may_get_both(code):
    expected = smf.ols("y ~ C(i)", PANEL).fit().params
    assert_allclose(smb.compare(statistics(f"y ~ {code}", FLIPPING)).params, expected)


SIZES = ["small", "medium", "large"]
ORDERED = PANEL.assign(size=pd.Categorical.from_codes(PANEL.i - 1, SIZES, ordered=True))


def with_own_categories(*parts):
    return [part.assign(size=part["size"].cat.remove_unused_categories()) for part in parts]


@pytest.mark.parametrize("sizes", [SIZES, [10, 20, 30]])
def test_ordered_categories_that_differ_between_chunks_keep_their_order(sizes):
    data = ORDERED.assign(size=ORDERED["size"].cat.rename_categories(sizes)).sort_values("size")
    chunks = with_own_categories(*pieces(data, 40))[::-1]
    expected = smf.ols("y ~ C(size, Poly)", data).fit().params
    assert_allclose(smb.compare(statistics("y ~ C(size, Poly)", chunks)).params, expected)


def test_ordered_categories_that_leave_the_order_open_are_refused():
    apart = with_own_categories(ORDERED[PANEL.i < 3], ORDERED[PANEL.i == 3])
    opposed = [ORDERED, ORDERED.assign(size=ORDERED["size"].cat.reorder_categories(SIZES[::-1]))]
    for chunks in (apart, opposed):
        with pytest.raises(ValueError, match="do not settle one order.*levels="):
            statistics("y ~ C(size, Poly)", chunks)
        assert len(statistics(f"y ~ C(size, Poly, levels={SIZES})", chunks).names) == 3


def test_an_ordered_arrow_dictionary_keeps_its_order():
    data = pa.Table.from_pandas(ORDERED).to_pandas(types_mapper=pd.ArrowDtype)
    expected = smf.ols("y ~ C(size, Poly)", ORDERED).fit().params
    assert_allclose(fit("y ~ C(size, Poly)", data).params, expected)
