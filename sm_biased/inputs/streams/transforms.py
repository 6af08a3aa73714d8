"""What patsy's stateful transforms have learned from separate rows, put together.

patsy shows a transform one chunk after another. Partitions are read side by side, so their
unfinished states, which are the transforms' attributes, must be merged.
"""

import numpy as np
from patsy.mgcv_cubic_splines import TE
from patsy.state import Center, Standardize

from ...storage.archive import State
from ..formulas import standardize
from ..formulas.parsing import Formula
from ..formulas.stateful import SPLINES


def keep_spline_ranges(formula: Formula) -> None:
    """Cut the values that a spline has seen down to their range, if its knots are given."""
    for expression in formula.expressions.values():
        if expression.pending and issubclass(expression.pending[0], SPLINES):
            seen = expression.pending[1]["_tmp"]
            is_centred = isinstance(seen["args"].get("constraints"), str)
            if seen["args"]["knots"] is not None and not is_centred:
                values = np.concatenate(seen["xs"])
                seen["xs"] = [np.array([values.min(), values.max()])]


def merge_learning(first: Formula, second: Formula) -> Formula:
    """``first``, having also seen the rows that ``second`` has."""
    if first is not second:
        for mine, theirs in zip(first.expressions.values(), second.expressions.values()):
            if mine.pending and theirs.pending:
                kind, state = mine.pending
                mine.pending = kind, state | _merged(kind, state, theirs.pending[1], mine.code)
            mine.pending = mine.pending or theirs.pending
    return first


def _merged(kind: type, first: State, second: State, code: str) -> State:
    if kind is Center:
        return {key: first[key] + second[key] for key in ("_sum", "_count")}
    if kind in (Standardize, standardize.Standardize):
        return standardize.pooled(first, second)
    if kind in (*SPLINES, TE):
        mine, theirs = first["_tmp"], second["_tmp"]
        totals = {key: mine[key] + theirs[key] for key in ("xs", "sum", "count") if key in mine}
        return {"_tmp": mine | totals}
    raise ValueError(
        f"{code} uses a stateful transform of your own, which cannot learn from partitions side by "
        "side. Pass a function that yields the chunks in turn, or make it a column first."
    )
