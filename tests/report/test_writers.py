"""The writers of text, HTML, LaTeX and CSV."""

import csv
import io
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
import statsmodels.api as sm

import sm_biased as smb
from sm_biased import rules
from sm_biased.report.table import significant
from tests.support import collinear_frame, formula_of

ODD = [
    "a_b",
    "R&D 50% #n $p$",
    "<b>q</b>",
    "x^2~{u}",
    "a\\b",
    'a,"b"',
    "=SUM(A1)",
    "[x]",
    "-1+x",
    "@a|b",
]


@pytest.fixture(scope="module")
def odd():
    frame = collinear_frame(60, len(ODD), correlation=0.999)
    exog = frame.drop(columns="y").set_axis(ODD, axis=1)
    model = smb.BiasedRegression(frame["y"].rename("<y>_1"), sm.add_constant(exog))
    estimators = {"=my_<rule>": rules.Stein(), "r": rules.Restricted("=SUM(A1) = x^2~{u}")}
    return model.fit(estimators, restriction="<b>q</b> = a_b = a\\b = 0")


@pytest.mark.parametrize("unit", [1, -1e-7, 1e12])
def test_text_stays_within_80_columns(unit):
    frame = collinear_frame(200, 40)
    frame = frame.assign(y=frame["y"] * unit).rename(columns={"x7": "long_" * 20})
    model = smb.BiasedRegression.from_formula(formula_of(frame), frame)
    default = model.fit(restriction="~ x1 + x2")
    many = model.fit({f"ridge number {k}": rules.Ridge(k + 1) for k in range(9)})
    for result in (default, many, default.estimates["restricted"]):
        for summary in (result.summary(), result.summary(full=True), result.paper_table()):
            assert max(map(len, str(summary).splitlines())) <= 80
    assert all(
        f"ridge number {k}" in str(many.paper_table()).split("Dependent")[0] for k in range(9)
    )


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (-3482258.6, "-3482259"),
        (2e-6, "2.000e-06"),
        (0.99999999, "1.0000"),
        (-0.0, "0"),
        (1e12, "1.000e+12"),
    ],
)
def test_numbers_stay_readable(value, text):
    assert significant(value) == text


def test_names_stay_text_in_html(odd):
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(odd.summary(title="<i>").as_html())
    assert tags == {"div", "table", "caption", "tr", "th", "td"}
    assert {*ODD, "<y>_1", "=my_<rule>", "<i>"} <= set(texts)


def test_names_stay_text_in_csv_and_numbers_keep_their_digits(odd):
    rows = list(csv.reader(io.StringIO(odd.summary().as_csv())))
    for name in ODD:
        row = next(row for row in rows if row and row[0].lstrip("'") == name)
        assert float(row[1]) == odd.params[name]
    for cell in (cell for row in rows for cell in row if cell.startswith(("=", "+", "-", "@"))):
        float(cell)


def test_names_stay_text_in_latex(odd):
    latex = odd.summary().as_latex()
    assert r"R\&D 50\% \#n \$p\$ &" in latex
    assert r"x\textasciicircum{}2\textasciitilde{}\{u\} &" in latex
    assert r"a\textbackslash{}b &" in latex
    assert not re.search(r"[<>|]|(?<!\\)_|^\[", latex, re.MULTILINE)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(odd, tmp_path):
    frame = collinear_frame(90, 40).rename(columns={"x1": "long_name_" * 8, "x2": "Δπ ≥ 0"})
    large = smb.BiasedRegression(frame["y"], frame.drop(columns="y"))
    large = large.fit({f"k = {k}": rules.Ridge(k) for k in range(10)})
    body = "".join(
        table.as_latex()
        for r in (odd, large)
        for table in (r.summary(), r.summary(full=True), r.paper_table(stars=True))
    )
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(preamble + body + r"\end{document}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-500:]
    assert all(float(size) < 30 for size in re.findall(rb"Overfull .\wbox \(([\d.]+)", done.stdout))
