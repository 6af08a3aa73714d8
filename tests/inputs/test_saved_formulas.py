"""What a file keeps of the caller's variables and functions, and formulas saved in format 1."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_biased as smb
from tests.chunk_support import pieces
from tests.inputs.frames import PANEL, fit, reloaded, statistics
from tests.saved import write_formulas
from tests.support import ROOT

INCOME = {firm: 51234.5625 + 1000 * place**2 for place, firm in enumerate(PANEL.firm.unique())}
TABLES = {
    "firm.map(table)": INCOME,
    "I(firm.map(table) / 2)": pd.Series(INCOME),
    "firm.isin(table)": ["firm 3", "firm 5"],
    "table[i]": np.array(list(INCOME.values())),
    "firm.map(table['income'])": {"income": INCOME},
}


def without_rows(result):
    result.remove_data()
    return result


@pytest.mark.parametrize("code", TABLES)
def test_a_file_without_rows_holds_none_of_the_callers_tables(code):
    formula, names = f"y ~ {code}", {"table": TABLES[code]}
    expected = fit(formula, names=names).fittedvalues
    files = [without_rows(fit(formula, names=names)), statistics(formula, names=names)]
    files += [fit(formula, names=names).model.stats, smb.compare(files[1])]
    for content in map(pickle.dumps, files):
        for secret in (b"firm 3", b"60234.5625", np.float64(60234.5625).tobytes()):
            assert secret not in content
    loaded = reloaded(files[0])
    with pytest.raises(ValueError, match="private data.*eval_env={'table': table}"):
        loaded.predict(PANEL)
    assert_allclose(loaded.predict(PANEL, eval_env=names), expected)


def test_a_file_with_rows_keeps_a_short_table():
    result = fit("y ~ firm.map(table)", names={"table": INCOME})
    for loaded in (reloaded(result), reloaded(result.model).fit()):
        assert_allclose(loaded.predict(PANEL), result.fittedvalues)


def test_a_table_with_an_entry_for_each_row_is_still_a_table():
    data = PANEL.assign(person=[f"p{row}" for row in PANEL.index])
    names = {"income": pd.Series(PANEL.x.to_numpy(), data.person)[::-1]}
    result = fit("y ~ person.map(income)", data, names)
    assert_allclose(result.predict(data[:4]), smf.ols("y ~ x", PANEL).fit().fittedvalues[:4])


def test_scalars_knots_and_levels_are_kept_and_cannot_be_replaced():
    names = {"power": 2, "knots": PANEL.x.quantile([0.3, 0.6]), "order": PANEL.g.unique()}
    names |= {"edges": [-9, 0, 9], "curve": np.exp}
    formula = "y ~ I(i**power) + bs(x, knots=knots) + C(g, levels=order) + pd.cut(z, edges)"
    result = fit(f"{formula} + curve(z)", names=names)
    expected, loaded = result.fittedvalues, reloaded(without_rows(result))
    assert_allclose(loaded.predict(PANEL), expected)
    assert_allclose(loaded.predict(PANEL, eval_env={"power": 3, "curve": np.sin}), expected)


def test_levels_of_rows_left_out_are_not_spelt_in_a_file():
    content = pickle.dumps(statistics("y ~ firm", subset=PANEL.firm != "firm 3"))
    assert b"firm 4" in content and b"firm 3" not in content


def test_a_function_is_given_again_after_loading():
    names, (early, late) = {"f": lambda values: values**2}, (PANEL[::2], PANEL[1::2])
    expected = smf.ols("y ~ I(x**2)", PANEL).fit()
    loaded = reloaded(statistics("y ~ f(x)", pieces(early, 20), names))
    for stats in (
        loaded.update(late, eval_env=names),
        loaded.merge(reloaded(statistics("y ~ f(x)", late, names))),
    ):
        assert_allclose(smb.compare(stats).predict(PANEL, eval_env=names), expected.fittedvalues)


def test_statistics_with_different_tables_do_not_merge_after_loading():
    first, same, other = (
        reloaded(statistics("y ~ firm.map(table)", names={"table": table}))
        for table in (INCOME, dict(reversed(INCOME.items())), INCOME | {"firm 2": 0.0})
    )
    assert first.merge(same).nobs == 160
    with pytest.raises(ValueError, match="different values of table"):
        first.merge(other)


OLD = write_formulas.DATA
AS_NUMBERS = smf.ols("y ~ 0 + old + x:hi + z", OLD.astype({"old": float, "hi": float})).fit()


def load(name):
    return smb.load(ROOT / "tests" / "saved" / f"{name}-1.smb")


@pytest.mark.parametrize("keep", [lambda saved: saved, reloaded])
def test_booleans_in_format_1_are_still_zeros_and_ones(keep):
    saved = keep(load("booleans"))
    assert list(saved.params.index) == ["old", "x:hi", "z"]
    assert_allclose(saved.predict(OLD), AS_NUMBERS.fittedvalues)
    assert_allclose(saved.hypothesis.fvalue, AS_NUMBERS.f_test("x:hi = 0, z = 0").fvalue)
    assert_allclose(smb.compare(keep(load("boolean-statistics")).update(OLD)).params, saved.params)


def test_format_1_predicts_as_it_did():
    saved, new, names = load("variables"), OLD[3:9], write_formulas.NAMES
    columns = [np.ones(6), new.i.map(names["rates"]), 2 * new.x, new.z - new.z.mean()]
    expected = np.column_stack([*columns, (new.i | 1) * new.x]) @ saved.params
    for _ in range(2):
        assert_allclose(saved.predict(new, eval_env={"twice": names["twice"]}), expected)
        saved.predict(OLD, eval_env=names)
    assert b"4.25" not in pickle.dumps(saved)
    assert_allclose(reloaded(saved).predict(new, eval_env=names), expected)
