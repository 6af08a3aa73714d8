"""Plots for the coefficients that matter: their risk against the bias, and their path in time."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...analysis.risk_setting import common_setting
from ...core.design import Design
from ...core.loss import loss_of_columns
from ...fit.base import Fit
from ...fit.member import BaseResults
from ...restrictions.selecting import Terms, find_columns
from ...restrictions.vocabulary import column_levels
from ...risk.curves import RuleRisk
from ...risk.rays import Ray
from ...utility.arrays import divide, lengths
from ...utility.checks import NotApplicable, listing
from ...utility.layout import Term
from .bias import draw_risk_by_bias
from .frames import draw_sequence

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def risk_by_bias(
    results: BaseResults[Fit], term: str | None = None, bias: ArrayLike | None = None
) -> pd.DataFrame:
    """Each estimator's mean squared error for one coefficient, relative to OLS's, against the bias.

    Parameters
    ----------
    term : str, optional
        The coefficient. By default the focus.
    bias : array_like, optional
        That of the restricted estimate, in standard errors of its gap from OLS. By default from 0
        to 8. The restriction fails only in the one direction that causes this bias, which for
        Stein and the pre-test is the worst case.

    Returns
    -------
    DataFrame
        A column for each estimator. ``attrs["observed"]`` is the gap in the data, on that scale.

    Raises
    ------
    ValueError
        Unless ``term``, or else the focus, is exactly one coefficient.
    NotApplicable
        If the restriction does not move that coefficient, or as for `risk_curve`.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.RestrictedRegression(data.endog, sm.add_constant(data.exog)).fit("ACIDCONC")
    >>> result.risk_by_bias("AIRFLOW", [0, 2])["restricted"].round(2).tolist()
    [0.89, 1.34]
    """
    design = results._fit.design
    columns = design.focus if term is None else find_columns(term, design.layout)
    if len(columns) != 1:
        names = listing(design.names[column] for column in columns) or "none"
        raise ValueError(f"The bias is that of one coefficient; got {names}. Name one as term=.")
    setting, loss = common_setting(results, "observed"), loss_of_columns(design, columns)
    experiment, hypothesis = setting.experiment, setting.ray.hypothesis
    pull = loss.root[0] @ hypothesis.basis
    if lengths(pull) <= 1e-10 * lengths(loss.root[0]):
        raise NotApplicable(f"The restriction does not move {design.names[columns[0]]} at all.")
    error = lengths(experiment.with_covariance(hypothesis.basis @ pull))
    gap = float(hypothesis.departure(results._fit.outcome.scores) @ pull / error)
    ray = Ray.towards(experiment, hypothesis, np.copysign(1, gap) * pull)
    biases = np.linspace(0, 8, 41) if bias is None else np.abs(np.atleast_1d(bias)).astype(float)
    points = divide(biases * error, lengths(ray.step) * lengths(pull), 0.0) ** 2 / 2
    curves = {
        name: RuleRisk(experiment, member.rule, loss).along(ray, points).risk
        for name, member in results._members.items()
    }
    table = pd.DataFrame(curves, pd.Index(biases, name="bias"))
    outcome = results._fit.outcome  # The observed gap is measured as the adaptive rule measures it.
    axis = hypothesis.basis @ pull
    seen = outcome.scale * (pull @ pull) if outcome.robust is None else axis @ outcome.meat @ axis
    table.attrs["observed"] = abs(gap) * float(error / np.sqrt(seen))
    return table


def plot_risk_by_bias(
    results: BaseResults[Fit], term: str | None = None, *, ax: Axes | None = None
) -> Figure:
    """Draw `risk_by_bias` for a coefficient, by default the focus.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the axes.

    Raises
    ------
    NotApplicable, ValueError
        As for `risk_by_bias`.
    ImportError
        If matplotlib is not installed.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.PretestRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> result.plot_risk_by_bias("AIRFLOW").savefig("bias.svg")
    """
    curves = risk_by_bias(results, term)
    # Curves that keep rising may leave the plot, so they do not set its height.
    peaks = curves.max()[curves.iloc[-1] < curves.iloc[-2] + 0.05]
    observed, ceiling = curves.attrs["observed"], min(max(peaks.max(), 1.5), 4)
    curves.columns = list(map(results._heading, curves))
    return draw_risk_by_bias(curves, None, observed if observed < 8 else None, ceiling, ax)


def plot_event_study(
    results: BaseResults[Fit],
    terms: Terms | None = None,
    *,
    reference: object = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Figure:
    """Leads and lags from left to right, each estimator's over the OLS confidence intervals.

    Parameters
    ----------
    terms : str or list of str, optional
        A factor such as the time since an event, or the coefficients of a distributed lag in their
        order. By default the focus.
    reference : optional
        The period that is zero by construction. By default a factor's base level.
    alpha : float
    ax : Axes, optional

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the axes.

    Raises
    ------
    ValueError
        If there are no ``terms`` and no focus, or the ``reference`` period has a coefficient.
    ImportError
        If matplotlib is not installed.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.grunfeld.load_pandas().data
    >>> result = smb.SteinRegression.from_formula("invest ~ C(year) | firm", data).fit()
    >>> result.plot_event_study("C(year)").savefig("years.svg")
    """
    design = results._fit.design
    columns = list(design.focus if terms is None else find_columns(terms, design.layout))
    if not columns:
        raise ValueError("Name the leads and lags to draw: terms='C(event_time)', or a list.")
    labels, base, name = _periods(design, columns)
    known = np.where(design.identified, 1.0, np.nan)[columns]
    params = {
        results._heading(n): m.estimate.params[columns] * known for n, m in results._members.items()
    }
    limits = np.column_stack(results._base.inference.interval(alpha))[columns] * known[:, None]
    table, bounds = pd.DataFrame(params, labels), pd.DataFrame(limits, labels)
    reference = base if reference is None else _plain(str(reference))
    if reference in labels:
        raise ValueError(f"The reference period has no coefficient, and {reference} has one.")
    if reference is not None:
        table.loc[reference], bounds.loc[reference] = 0.0, 0.0
    numbers = pd.to_numeric(table.index, errors="coerce")
    order = table.index[numbers.argsort()] if not numbers.hasnans else table.index
    if numbers.hasnans and (term := _term_of(design, columns)) and term.levels:
        order = [level for level in map(_plain, term.levels) if level in table.index]
    names = name, design.layout.endog_name
    return draw_sequence(table.loc[order], bounds.loc[order], 1 - alpha, reference, names, ax)


def _term_of(design: Design, columns: list[int]) -> Term | None:
    return next((term for term in design.layout.terms if set(columns) <= set(term.columns)), None)


def _periods(design: Design, columns: list[int]) -> tuple[list[str], str | None, str]:
    """Plain labels for some columns, the base level if they are a factor's, and the axis's name."""
    term = _term_of(design, columns)
    if term and (levels := column_levels(term, design.layout)):
        kin = (
            other.levels for other in design.layout.terms if other.factors[:1] == term.categorical
        )
        base = [level for level in term.levels or next(kin, ()) if level not in levels]
        labels = [_plain(levels[column - term.columns[0]]) for column in columns]
        if not base and all(re.fullmatch(r"-?\d+", label) for label in labels):
            numbers = set(map(int, labels))  # Names alone show the base level only as a hole.
            base = [str(n + 1) for n in numbers if n + 1 not in numbers and n + 2 in numbers]
            base = base if len(columns) == len(term.columns) and not term.levels else []
        name = re.sub(r"^C\((\w+).*", r"\1", term.categorical[-1])
        return labels, _plain(base[0]) if len(base) == 1 else None, name
    names = [design.names[column] for column in columns]
    # Lags named x, x_1, x_2 or x.shift(1), x.shift(2) are labelled by their numbers alone.
    parts = [re.fullmatch(r"(.*?)(-?\d+)\)?", name) for name in names]
    stems = {part[1] for part in parts if part}
    if len(stems) == 1 and sum(part is None for part in parts) <= 1:
        labels = [part[2] if part else "0" for part in parts]
        if len(set(labels)) == len(labels):
            return labels, None, re.sub(r"\.shift\($|[\W_]+$", "", stems.pop())
    return names, None, ""


def _plain(level: str) -> str:
    return re.sub(r"^(-?\d+)\.0$", r"\1", level)
