"""Each column of another tool's table holds the numbers of the estimate that its heading names."""

import re
import subprocess
import sys

import maketables
import pytest
import statsmodels.formula.api as smf
from stargazer.stargazer import Stargazer
from statsmodels.iolib.summary2 import summary_col

import sm_biased as smb
from tests.interop.support import DATA
from tests.support import ROOT

PANEL = smb.BiasedRegression.from_formula("y ~ x + v + z1 + z2 | year", DATA, groups="firm").fit(
    restriction="v = z1 = z2 = 0"
)
COUNTS = smb.shrink(smf.poisson("n ~ x + v + z1 + z2", DATA).fit(disp=0))
FITS = {
    "OLS": PANEL,
    "Ridge, widened s.e.": PANEL.estimates["ridge"],
    "Restricted": PANEL.estimates["restricted"],
    "Poisson": COUNTS,
    "Stein, widened s.e.": COUNTS.estimates["stein"],
}
CELLS = {name: (f"{fit.params['x']:.6f}", f"({fit.bse['x']:.6f})") for name, fit in FITS.items()}
HEADINGS = [fit.heading for fit in FITS.values()]


def test_no_two_columns_could_pass_for_each_other():
    assert len(set(CELLS.values())) == len(FITS)


def test_summary_col():
    table = summary_col(list(FITS.values()), "%.6f", model_names=HEADINGS).tables[0]
    row = list(table.index).index("x")
    assert {name: tuple(column.iloc[row : row + 2]) for name, column in table.items()} == CELLS


def stargazer_rows(table):
    rows = table.render_html().split("<tr>")
    return [re.findall(r"<td[^>]*>(.*?)</td>", row, re.S) for row in rows]


def test_stargazer():
    table = Stargazer(list(FITS.values()))
    table.custom_columns(HEADINGS)
    table.significant_digits(6)
    rows = stargazer_rows(table)
    (headings,) = (row[1:] for row in rows if "OLS" in row)
    (place,) = (place for place, row in enumerate(rows) if row[:1] == ["x"])
    values = [cell.partition("<sup>")[0] for cell in rows[place][1:]]
    assert dict(zip(headings, zip(values, rows[place + 1][1:]))) == CELLS
    (tests,) = (row[1:] for row in rows if row[:1] == ["F Statistic"])
    assert tests[0].startswith(f"{PANEL.fvalue:.6f}") and not any(tests[1:])


def test_stargazer_gives_no_star_without_a_test():
    (row,) = (row for row in stargazer_rows(Stargazer([FITS["Restricted"]])) if row[:1] == ["v"])
    assert row[1] == "0.000<sup></sup>"


def test_stargazer_may_be_imported_last_and_no_import_hook_is_left():
    script = """
import sys, sm_biased as smb
assert not {"linearmodels", "pyfixest", "stargazer", "maketables"} & set(sys.modules)
assert not any("sm_biased" in type(finder).__module__ for finder in sys.meta_path)
stein = smb.shrink(([1, 2, 3], [[1, 0, 0], [0, 1, 0], [0, 0, 1]])).estimates["stein"]
from stargazer.stargazer import Stargazer
assert f"{3 * (1 - 1 / 14):.3f}" in Stargazer([stein]).render_latex()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


def maketables_frame(fits, **options):
    return maketables.ETable(fits, coef_fmt="b:.6f (se:.6f)", **options).df


@pytest.mark.parametrize("viewed", [True, False])
def test_maketables(viewed):
    table = maketables_frame([fit.to_maketables() if viewed else fit for fit in FITS.values()])
    assert [tuple(cell.split()) for cell in table.loc["coef", "x"]] == list(CELLS.values())
    named = ["y", "y (Ridge, widened s.e.)", "y (Restricted)", "n", "n (Stein, widened s.e.)"]
    assert list(table.columns.get_level_values(0)) == (named if viewed else list("yyynn"))


def test_maketables_shows_effects_clusters_and_the_within_fit():
    fits = [PANEL.to_maketables(), COUNTS.to_maketables()]
    table = maketables_frame(fits, model_stats=["N", "n_clusters", "r2_within"])
    dummies, effects = (smf.ols(f"y ~ {x} C(year)", DATA).fit() for x in ("x + v + z1 + z2 +", ""))
    assert table.loc["fe", "year"].tolist() == ["x", "-"]
    assert table.loc["stats"].iloc[:, 0].tolist()[:2] == ["160", "20"]
    within = float(table.loc["stats"].iloc[2, 0])
    assert within == pytest.approx(1 - dummies.ssr / effects.ssr, abs=1e-3)
