"""What a file keeps of the caller's variables and functions, and formulas saved in format 1."""

import importlib
import os
import pickle
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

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


def scaled(factor):
    return lambda values: factor * values


def after(year):
    return lambda years: 1.0 * (years > year)


def recoded(table):
    return lambda labels: labels.map(table)


def strict_log(shift):
    def function(values):
        assert (values > 1900).all()
        return np.log(values - shift)

    return function


PAIRS = [
    ("f(x)", partial(scaled, 2), partial(scaled, 3)),
    ("f(year)", partial(after, 2004), partial(after, 2005)),
    ("f(year)", partial(strict_log, 1900), partial(strict_log, 1901)),
    (
        "bs(f(x), knots=[0], lower_bound=-20, upper_bound=20)",
        partial(scaled, 2),
        partial(scaled, 3),
    ),
    ("x.apply(f)", lambda: lambda v: max(v, 0), lambda: lambda v: max(v, 0.5)),
    ("f(x, z)", lambda: lambda a, b: a - b, lambda: lambda a, b: b - a),
    ("f(x)", lambda: lambda v: v.fillna(0), lambda: lambda v: v.fillna(1)),
    ("f(firm)", lambda: recoded(dict(INCOME)), lambda: recoded(INCOME | {"firm 2": 0.0})),
    ("f(g)", lambda: lambda v: v == "b", lambda: lambda v: v == "c"),
    ("I(x * f.rate)", lambda: SimpleNamespace(rate=2), lambda: SimpleNamespace(rate=3)),
]


@pytest.mark.parametrize(("code", "original", "other"), PAIRS)
def test_another_function_of_the_same_name_is_refused(code, original, other):
    formula, (early, late) = f"y ~ {code}", (PANEL[::2], PANEL[1::2])
    result = fit(formula, names={"f": original()})
    loaded, stats = reloaded(result), statistics(formula, pieces(early, 20), {"f": original()})
    assert_allclose(loaded.predict(PANEL, eval_env={"f": original()}), result.fittedvalues)
    for attempt in (
        lambda: loaded.predict(PANEL, eval_env={"f": other()}),
        lambda: reloaded(stats).update(late, eval_env={"f": other()}),
        lambda: reloaded(stats).with_source(early, eval_env={"f": other()}),
    ):
        with pytest.raises(ValueError, match="f in .* is not the function that was fitted"):
            attempt()
    for keep in (lambda part: part, reloaded):
        merged = keep(stats).merge(keep(statistics(formula, late, {"f": original()})))
        assert_allclose(smb.compare(merged).params, result.params)
        with pytest.raises(ValueError, match="different values of f"):
            keep(stats).merge(keep(statistics(formula, late, {"f": other()})))


def test_a_function_may_be_rewritten_if_its_values_stay():
    result = fit("y ~ f(x)", names={"f": lambda values: values**2})
    predicted = reloaded(result).predict(PANEL, eval_env={"f": lambda v: v * v})
    assert_allclose(predicted, result.fittedvalues)


def test_a_variable_that_changes_behind_a_function_is_noticed():
    options = {"power": 2}
    result = fit("y ~ f(x)", names={"f": lambda values: values ** options["power"]})
    options["power"] = 3
    with pytest.raises(ValueError, match="not the function that was fitted"):
        result.predict(PANEL)


def test_statistics_with_different_tables_do_not_merge_after_loading():
    first, same, other = (
        reloaded(statistics("y ~ firm.map(table)", names={"table": table}))
        for table in (INCOME, dict(reversed(INCOME.items())), INCOME | {"firm 2": 0.0})
    )
    assert first.merge(same).nobs == 160
    with pytest.raises(ValueError, match="different values of table"):
        first.merge(other)


def test_a_fresh_process_checks_the_functions_that_it_imports(tmp_path, monkeypatch):
    source = "def f(x): return x ** {}\ndef h(g): return g.isin({{'b', '{}'}})\n"
    module = tmp_path / "own_terms.py"
    module.write_text(source.format(2, "c"))
    monkeypatch.syspath_prepend(tmp_path)
    result = fit("y ~ f(x) + h(g)", names=vars(importlib.import_module("own_terms")))
    result.save(tmp_path / "fit.smb")
    script = f"""
import sm_biased as smb
for text in {[source.format(*pair) for pair in [(2, "c"), (3, "c"), (2, "d")]]}:
    import own_terms; exec(text, vars(own_terms))
    try: print(smb.load("fit.smb").predict({PANEL.loc[0, ["x", "g"]].to_dict()}).item())
    except ValueError as error: print(str(error)[0])
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    same, *refused = printed.split()
    assert float(same) == pytest.approx(result.fittedvalues[0])
    assert refused == [b"f", b"h"]


def test_another_version_of_python_is_judged_by_values_alone():
    names = {"f": lambda labels: labels.str.len()}
    state = statistics("y ~ f(firm) + x - 1", names=names)._to_state()
    guard = state["formula"]["guards"]["f(firm)"]
    guard["fingerprint"] |= {"make_up": "other bytecode", "python": "3.99"}
    loaded = smb.SufficientStats._from_state(state)
    assert loaded.update(PANEL, eval_env=names).nobs == 160
    with pytest.raises(ValueError, match="not the function"):
        loaded.update(PANEL, eval_env={"f": lambda labels: labels.str.len() + 1})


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
