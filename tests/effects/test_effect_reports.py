"""The summary and the caterpillar plot, at every size and with awkward names."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sm_biased import shrink_effects
from sm_biased.effects.shrinking import shrink_units


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def estimates(count):
    rng = np.random.default_rng(0)
    return pd.Series(rng.normal(0, 2, count)).add_prefix("unit "), rng.uniform(0.5, 1.5, count)


def words(found):
    return " ".join(found.summary().as_text().split())


@pytest.mark.parametrize("count", [3, 10, 200, 100_000])
def test_summary_and_plot_stay_small_and_show_both_ends(count):
    found = shrink_effects(*estimates(count), alpha=0.1)
    ranked, lines = found.table.sort_values("rank"), str(found.summary()).splitlines()
    assert len(lines) <= 36 and max(map(len, lines)) <= 80
    assert "at least 90% of the true effects on average across units" in words(found)
    assert ("That promise is for many units" in words(found)) == (count <= 10)
    rows = found.summary().tables[1].rows
    assert [rows[0][0], rows[-1][0]] == list(ranked.index[[0, -1]])
    assert_allclose([cell.value for cell in rows[0][2:]], ranked.iloc[0, :5])

    (panel,) = found.plot().axes
    bars = np.array(panel.collections[0].get_segments())
    assert len(bars) == min(count, 200)
    drawn = ranked.iloc[(bars[:, 0, 1] - (count > 200)).astype(int)]
    assert_allclose(bars[:, :, 0], drawn[["lower", "upper"]])
    assert_allclose(panel.lines[0].get_xdata()[[0, -1]], ranked.shrunk.iloc[[0, -1]])
    assert panel.yaxis_inverted()
    assert drawn.estimate.between(*panel.get_xlim()).all()
    if count <= 200:
        assert [label.get_text() for label in panel.get_yticklabels()] == list(ranked.index)


def test_a_floor_on_the_variance_is_reported():
    found = shrink_effects([1.0, 1.0, 1.0, 1.0], [1, 1, 1, 3])
    assert found.raw_variance == pytest.approx(-3) and found.variance > 0
    assert "The variance is a floor, not an estimate: net of noise it is -3." in words(found)
    assert found.table["rank"].tolist() == [1, 1, 1, 1]


def test_names_stay_text():
    names = pd.MultiIndex.from_product([["<b>", r"$\x{$", "=1+1"], [1]])
    found = shrink_effects(pd.Series([1.0, 5.0, 9.0], names), 1.0)
    summary = found.summary()
    assert "&lt;b&gt;, 1" in summary.as_html()
    assert r"\$\textbackslash{}x\{\$, 1" in summary.as_latex()
    assert "'=1+1, 1" in summary.as_csv()
    figure, panel = plt.subplots()
    assert found.plot(panel) is figure
    figure.canvas.draw()


def test_only_one_connected_group_is_shown_at_a_time():
    groups = np.repeat([0, 1], [4, 8])
    values, errors = estimates(12)
    raw = pd.DataFrame({"nobs": 5, "estimate": values, "std_err": errors, "group": groups})
    found = shrink_units(raw, notes=["Mind."])
    assert len(found.summary().tables[1].rows) == 8
    for phrase in "in connected group 1", "2 connected groups", "nobs", "Mind.":
        assert phrase in words(found)
    assert len(found.plot().axes[0].get_yticks()) == 8
    assert len(found.plot(group=0).axes[0].get_yticks()) == 4
    with pytest.raises(ValueError, match="group must be one of 0, 1; got 5"):
        found.plot(group=5)


@pytest.mark.parametrize("prior", ["constant", "flexible"])
def test_the_plotted_distribution_has_the_spread_of_the_true_effects(prior):
    rng = np.random.default_rng(0)
    found = shrink_effects(rng.normal(3, 5**0.5, 20_000), 1.0, prior=prior)
    points, density = found.plot_distribution().axes[0].lines[0].get_data()
    assert_allclose(density, stats.norm.pdf(points, 3, 2), atol=0.02)
