"""The table of estimates that goes into a paper."""

from collections.abc import Mapping, Sequence

from ..analysis.inference_tables import inference_table
from ..fit.base import Fit
from ..fit.member import BaseResults
from ..fit.regression import singularity_note
from ..restrictions.selecting import Terms
from ..utility.checks import check_count, check_level, suggest
from .summary import Summary
from .summary.blocks import inference_notes, shown_names
from .table import Number, Table, prose, significant


def paper_table(
    results: BaseResults[Fit],
    *,
    title: str = "Estimates",
    digits: int = 4,
    terms: Terms | None = None,
    labels: Mapping[str, str] | None = None,
    stars: bool | Sequence[float] = False,
) -> Summary:
    """Only the coefficients, each above its standard error, for ``as_latex`` and the like.

    Parameters
    ----------
    title : str
    digits : int
    terms : str or list of str, optional
        The coefficients or terms to show, in this order. By default the focus, or else all.
    labels : dict, optional
        Names to print for coefficients, estimators or the response.
    stars : bool or sequence of float
        The levels below which a p-value earns a star. True stands for 0.1, 0.05 and 0.01.

    Returns
    -------
    Summary
        A column for each estimator, and notes on what the standard errors mean.

    Raises
    ------
    ValueError
        If ``terms`` or ``labels`` names something that is not in the fit.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> latex = result.paper_table(labels={"AIRFLOW": "Air flow"}, stars=True).as_latex()
    >>> "Air flow" in latex
    True
    """
    fit, members, digits = results._fit, results._members, check_count("digits", digits, 1, 17)
    design, labels = fit.design, {key: str(text) for key, text in (labels or {}).items()}
    known = [*design.names, *members, design.layout.endog_name]
    for name in labels.keys() - set(known):
        raise ValueError(f"labels names {name!r}, which is not in this fit. {suggest(name, known)}")
    given = (0.1, 0.05, 0.01) * stars if isinstance(stars, bool) else stars
    levels = sorted(map(check_level, given), reverse=True)
    tables, rows = [inference_table(member, 0.05) for member in members.values()], []
    for row, name in shown_names(fit, terms, [labels.get(n, n) for n in design.names]).items():
        estimates = [
            Number(significant(value, digits) + "*" * sum(pvalue < at for at in levels), value)
            for value, pvalue in ((t["estimate"][row], t["pvalue"][row]) for t in tables)
        ]
        errors = [table["std_err"][row] for table in tables]
        below = (Number(f"({significant(e, digits)})", e) if e > 0 else "" for e in errors)
        rows += [[name, *estimates], ["", *below]]
    response = labels.get(design.layout.endog_name, design.layout.endog_name)
    notes = [
        f"Dependent variable: {response}. {fit.sample_note}Standard errors "
        f"({fit.covariance_label}) in parentheses.",
        ", ".join(f"{'*' * n} p < {level:g}" for n, level in enumerate(levels, 1)),
        *([f"* {singularity_note(design)}"] if not design.identified.all() else []),
        *inference_notes(results),
    ]
    table = Table(rows, ["", *(labels.get(name, results._heading(name)) for name in members)])
    return Summary(title, [table, prose([("", note) for note in notes if note])])
