"""What the plots draw, read back from their artists, and the Judge and Bock examples."""

import runpy
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import stats

import sm_biased as smb
from sm_biased import rules
from tests.support import LONGLEY, ROOT, collinear_frame, formula_of

PLOTS = ["coefficients", "risk", "ridge_trace", "collinearity", "ridge_ellipses"]
FRAME = collinear_frame(40, 4)
FORMULA = formula_of(FRAME)
SLOPES = FRAME.drop(columns="y")
STANDARD = ((FRAME - FRAME.mean()) / FRAME.std()).to_numpy() / np.sqrt(39)
Y, Z = STANDARD[:, 0], STANDARD[:, 1:]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def results():
    return smb.BiasedRegression.from_formula(FORMULA, FRAME).fit()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def lines(ax, length):
    return [line for line in ax.lines if len(line.get_xdata()) == length]


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_uses_the_given_axes_keeps_names_as_text_and_changes_no_setting(name):
    names = ["_hidden", r"$\nonsense{$", "a_b^c", "long " * 30]
    exog = sm.add_constant(SLOPES.set_axis(names, axis=1))
    results = smb.BiasedRegression(FRAME.y, exog).fit(
        {names[0]: rules.Ridge(0.1), names[1]: rules.Ridge(0.2)}
    )
    figure, (ax, other) = plt.subplots(2)
    settings, numbers = dict(plt.rcParams), plt.get_fignums()
    arguments = {"terms": names[:2]} if name == "ridge_ellipses" else {}
    assert getattr(results, f"plot_{name}")(ax=ax, **arguments) is figure
    figure.canvas.draw()
    shown = [text.get_text() for text in ax.findobj(Text)]
    assert all(any(text.startswith(name) for text in shown) for name in names[:2])
    assert max(map(len, shown)) < 60 and not other.has_data()
    assert dict(plt.rcParams) == settings and plt.get_fignums() == numbers


def test_coefficients_are_standardised_and_lie_over_the_ols_intervals(results):
    ax = results.plot_coefficients(alpha=0.1).axes[0]
    units = (SLOPES.std() / FRAME.y.std()).to_numpy()
    limits = smf.ols(FORMULA, FRAME).fit().conf_int(0.1).to_numpy()[1:] * units[:, None]
    assert_allclose([bar.get_bbox().intervalx for bar in ax.patches], limits)
    for line, name in zip(
        lines(ax, 4), ["stein", "multiple_stein", "pretest", "ridge"], strict=True
    ):
        assert_allclose(line.get_xdata(), results.params_table[name][1:] * units)
    assert legend(ax) == ["OLS", "OLS 90% interval", "Stein", "Multi-Stein", "Pre-test", "Ridge"]


def test_equal_estimates_are_drawn_once(longley):
    results = smb.BiasedRegression.from_formula(LONGLEY, longley).fit(restriction="YEAR = 0")
    ax = results.plot_coefficients().axes[0]
    assert legend(ax) == ["OLS = Stein = Pre-test", "OLS 95% interval", "Ridge", "Restricted"]
    assert len(lines(ax, 6)) == 2


def test_coefficients_can_be_chosen_by_term_and_shown_as_t_ratios(grunfeld):
    formula = "invest ~ value + firm"
    results = smb.BiasedRegression.from_formula(formula, grunfeld).fit_rule(rules.Ridge(1e-7))
    ax = results.plot_coefficients("firm", scale="se").axes[0]
    assert_allclose(
        lines(ax, 10)[0].get_xdata(), smf.ols(formula, grunfeld).fit().tvalues[1:11], 1e-3
    )


def test_the_risk_plot_marks_the_estimate_and_lets_restricted_risk_leave():
    estimators = {"restricted": rules.Restricted(), "ridge": rules.Ridge()}
    results = smb.BiasedRegression.from_formula(FORMULA, FRAME).fit(estimators)
    points = np.array([0, 5, 50.0])
    ax = results.plot_risk(points[::-1], band=True, draws=200).axes[0]
    assert_allclose(lines(ax, 3)[0].get_ydata(), (1 + 2 * points) / 5)
    assert lines(ax, 2)[-1].get_xdata()[0] == results.hypothesis.noncentrality
    span = ax.patches[-1].get_window_extent().transformed(ax.transData.inverted())
    assert_allclose(span.intervalx, results.hypothesis.noncentrality_interval(), atol=1e-9)
    assert "Ridge (simulated)" in legend(ax) and ax.get_ylim()[1] < 3


def test_an_estimator_that_cannot_apply_has_no_risk_curve_of_its_own():
    results = smb.BiasedRegression.from_formula("y ~ x1 + x2", FRAME).fit(restriction="x2 = 0")
    ax = results.plot_risk([0, 1, 2], alpha=None, band=True, draws=200).axes[0]
    assert legend(ax)[:4] == ["OLS = Stein", "Pre-test", "Ridge (simulated)", "Restricted"]
    assert_allclose(lines(ax, 3)[-1].get_ydata(), (2 + 2 * np.arange(3)) / 3)
    assert ax.get_ylabel().startswith("Risk relative to OLS\n")


def test_the_trace_shows_ridge_its_vifs_its_criteria_and_the_chosen_k(results):
    penalties = [0.01, 0.1, 1]
    top, middle, bottom = results.plot_ridge_trace([0, *penalties], terms=list(SLOPES)).axes
    maps = [np.linalg.solve(Z.T @ Z + k * np.eye(4), Z.T) for k in penalties]
    gcv = np.array([np.sum((Y - Z @ m @ Y) ** 2) / (39 - np.trace(Z @ m)) ** 2 for m in maps])
    drawn = [np.transpose([line.get_ydata() for line in lines(ax, 3)]) for ax in (top, middle)]
    assert_allclose(drawn[0], [m @ Y for m in maps])
    assert_allclose(drawn[1], [np.diag(m @ m.T) for m in maps])
    assert_allclose(lines(bottom, 3)[0].get_ydata(), gcv / gcv.min())
    assert lines(top, 2)[-1].get_xdata()[0] == results.estimates["ridge"].tuning["k"]


def test_a_wide_trace_names_only_the_largest():
    frame = collinear_frame(80, 40)
    results = smb.BiasedRegression.from_formula(formula_of(frame), frame).fit()
    names = legend(results.plot_ridge_trace(panels="Coefficients").axes[0])
    largest = (results.params * frame.std()).abs().idxmax()
    assert largest in names and names[8] == "32 more"


def test_an_ellipse_is_one_sampling_standard_error_about_the_estimate(results):
    outline = results.plot_ridge_ellipses(["x3", "x1"], [0.2]).axes[0].lines[0].get_xydata()
    linear = np.linalg.solve(Z.T @ Z + 0.2 * np.eye(4), Z.T)[[2, 0]]
    gaps, variance = outline - linear @ Y, sm.OLS(Y, Z).fit().ssr / 35
    assert_allclose(np.sum(gaps @ np.linalg.inv(variance * linear @ linear.T) * gaps, axis=1), 1)


def test_collinearity_shows_longleys_published_indexes(longley):
    results = smb.BiasedRegression.from_formula(LONGLEY, longley).fit()
    ax = results.plot_collinearity(largest=3).axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["230", "1,048", "43,275"]
    assert_allclose(ax.collections[0].get_array().T, results.collinearity.proportions.iloc[-3:])


@pytest.mark.parametrize(
    ("name", "options"),
    [("coefficients", {"scale": "original"}), ("collinearity", {"largest": 20})],
)
def test_tick_labels_do_not_collide(name, options):
    frame = collinear_frame(60, 19, correlation=0.99999)
    exog = sm.add_constant(frame.drop(columns="y").add_prefix("a rather long name, "))
    figure = getattr(smb.BiasedRegression(frame.y / 1e5, exog).fit(), f"plot_{name}")(**options)
    figure.canvas.draw()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) > 1 and all(left.x1 < right.x0 for left, right in pairwise(boxes))


@pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")
@pytest.mark.parametrize("name", PLOTS)
def test_plots_need_no_rows_no_constant_and_no_full_rank(name):
    statistics = smb.SufficientStats.from_formula(FORMULA + " + I(x1 + x2) - 1", FRAME)
    results = smb.compare(statistics, {"ridge": rules.Ridge(0.1), "flat": rules.Ridge(np.inf)})
    assert getattr(results, f"plot_{name}")().axes[0].has_data()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("coefficients", {"terms": "X1"}, "Did you mean 'x1'"),
        ("coefficients", {"terms": "Intercept"}, "scale='original'"),
        ("coefficients", {"terms": []}, "names of coefficients"),
        ("collinearity", {"ax": "left"}, "matplotlib Axes"),
        ("ridge_trace", {"k": [0, 1]}, "at least 2 positive"),
        ("ridge_trace", {"panels": "vifs"}, "Did you mean 'vif'"),
        ("ridge_trace", {"panels": []}, "at least one"),
        ("ridge_ellipses", {"terms": "x1"}, "exactly 2"),
        ("ridge_ellipses", {"k": range(100)}, "1 to 12"),
    ],
)
def test_bad_arguments_are_explained_and_leave_no_figure(results, name, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(results, f"plot_{name}")(**options)
    assert not plt.get_fignums()


def run_example(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    table = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]()
    assert plt.imread(folder / f"{name}.png").std() > 0
    return table


def test_the_classic_comparison_has_its_textbook_values(tmp_path, monkeypatch):
    table = run_example("judge_bock_risk", tmp_path, monkeypatch)
    assert_allclose(table["Restricted"], 2 * table.index / 5, atol=1e-12)
    assert_allclose(table.loc[0, "James-Stein"], 1 - 3 / 5 * 20 / 22)
    assert_allclose(
        table.loc[0, "Pre-test at 5%"], stats.f.sf(stats.f.isf(0.05, 5, 20) * 5 / 7, 7, 20)
    )
    assert (table["Positive part"] <= table["James-Stein"]).all()
    assert (table["Stein pre-test at 5%"] < table["Pre-test at 5%"]).all()


def test_the_weighted_loss_comparison_matches_a_direct_simulation(tmp_path, monkeypatch):
    table = run_example("judge_bock_weighted_loss", tmp_path, monkeypatch)
    rng, variances = np.random.default_rng(0), np.array([3, 2.5, 2, 1.5, 1])
    truth = np.array([np.sqrt(2 * 5 * 3), 0, 0, 0, 0])
    ols = truth + np.sqrt(variances) * rng.standard_normal((200_000, 5))
    pull = 3 / 22 * rng.chisquare(20, len(ols)) / np.sum((ols / variances) ** 2, axis=1)
    berger = np.maximum(1 - pull[:, None] / variances, 0) * ols
    expected = np.sum((berger - truth) ** 2) / np.sum((ols - truth) ** 2)
    assert_allclose(table.loc[(3, 5), "Berger"], expected, atol=0.01)
    assert (table.drop(columns="ols") < 1).all(axis=None)
