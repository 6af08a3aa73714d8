"""The estimates side by side, and what each rule decided."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...analysis.inference_tables import inference_table
from ...fit.base import Fit
from ...fit.member import Member
from ...restrictions.selecting import Terms, find_columns
from ...utility.arrays import FloatArray
from .. import text
from ..headings import equal_groups, heading
from ..table import Table, decimals, prose, significant
from .model import FEW_DF
from .restriction import own_test


class Column(NamedTuple):
    """Numbers under a heading, and how to ``write`` one of them to so many digits."""

    heading: str
    values: FloatArray
    write: Callable[[float, int], str] = significant


def shown_names(
    fit: Fit, terms: Terms | None, names: Sequence[str] | None = None, mark: str = "*"
) -> dict[int, str]:
    """The columns to print and their names, with a ``mark`` on any that is not identified."""
    design = fit.design
    if names is not None and len(names) != len(design.names):
        raise ValueError(f"xname needs {len(design.names)} names; got {len(names)}.")
    names, every = list(design.names if names is None else names), range(len(design.names))
    columns = (design.focus or every) if terms is None else find_columns(terms, design.layout)
    return {c: str(names[c]) if design.identified[c] else f"{names[c]} {mark}" for c in columns}


def coefficient_tables(
    fit: Fit,
    members: Mapping[str, Member],
    name: str,
    shown: dict[int, str],
    alpha: float,
    full: bool,
) -> Iterator[Table]:
    """All the estimates with the base's errors, or one estimator's with its own; in full, both."""
    rows, base = list(shown), fit.design.base.label
    params = {one: member.estimate.params[rows] for one, member in members.items()}
    if full or name == fit.base_name:
        # A pre-test only picks one of two other estimates, so they keep their columns.
        in_turn = {one: params[one] for one in sorted(params, key=lambda one: one == "pretest")}
        groups = {one: [] for one in params} if full else equal_groups(in_turn)
        columns = _inference(fit, members, fit.base_name, rows, alpha)[:-2]
        columns += [
            Column(heading(fit, one), params[one]) for one in list(params)[1:] if one in groups
        ]
        equal = [
            " = ".join(heading(fit, one) for one in (*others, first))
            for first, others in groups.items()
            if others
        ]
        asides = "; ".join([f"std err and p-value are {base}'s", *equal])
        yield _fitted(shown, columns, f"Coefficients ({asides})", full)
    if name != fit.base_name:
        columns = _inference(fit, members, name, rows, alpha)
        columns += [] if full else [Column(base, params[fit.base_name])]
        yield _fitted(shown, columns, f"Inference for {heading(fit, name)}", full)


def _inference(
    fit: Fit, members: Mapping[str, Member], name: str, rows: list[int], alpha: float
) -> list[Column]:
    """An estimate, its standard error and its test; last, its confidence limits."""
    found = {key: column[rows] for key, column in inference_table(members[name], alpha).items()}
    # Readers would make their own test from a standard error whose test is withheld.
    errors = np.where(np.isnan(found["pvalue"]) & (found["std_err"] > 0), np.nan, found["std_err"])
    df = np.full(len(rows), np.nan)
    if fit.reference_note:
        degrees = np.broadcast_to(members[name].inference.reference().df, len(fit.design.names))
        df = np.where(errors > 0, degrees[rows], np.nan)

    def error(value: float, digits: int) -> str:
        is_fixed = value == 0 and name != fit.base_name
        return "fixed" if is_fixed else significant(value, min(digits, 4))

    pvalue = "P>|z|" if math.isinf(fit.outcome.df_interval) else "P>|t|"
    return [
        Column(heading(fit, name), found["estimate"]),
        Column("std err", errors, error),
        *([Column("df", df, lambda value, _: decimals(value, 1))] if np.any(df < FEW_DF) else []),
        Column(pvalue, found["pvalue"], lambda value, _: decimals(value)),
        Column(f"[{alpha / 2:g}", found["lower"]),
        Column(f"{1 - alpha / 2:g}]", found["upper"]),
    ]


def _fitted(shown: dict[int, str], columns: list[Column], title: str, full: bool) -> Table:
    """The table, with fewer digits if long names need the room."""
    header = ["", *(column.heading for column in columns)]
    for digits in (5, 4, 3):
        cells = [[column.write(value, digits) for value in column.values] for column in columns]
        table = Table(list(zip(shown.values(), *cells)), header, title, abridged=not full)
        if full or text.fits(table):
            break
    return table


def decisions(fit: Fit, members: Mapping[str, Member], title: str = "") -> Table:
    """What each rule did in this sample."""
    told = {
        name: f"{member.description} {own_test(member)}".strip()
        for name, member in members.items()
        if name != fit.base_name
    }
    return prose(said_once(fit, told), title)


def said_once(
    fit: Fit, sentences: Mapping[str, str], labels: Mapping[str, str] | None = None
) -> list[tuple[str, str]]:
    """Each distinct sentence, after the headings of the estimators that it is about."""
    subjects = defaultdict(list)
    for name, sentence in sentences.items():
        subjects[sentence].append((labels or {}).get(name, heading(fit, name)))
    return [(", ".join(names), sentence) for sentence, names in subjects.items() if sentence]


def inference_notes(
    fit: Fit, members: Mapping[str, Member], labels: Mapping[str, str] | None = None
) -> list[str]:
    """What the standard errors mean, where they are not simply the base estimate's."""
    notes = {name: one.inference.note for name, one in members.items() if not one.rule.is_base}
    return [": ".join(pair) for pair in said_once(fit, notes, labels)]
