"""Data in memory: arrays or a formula, cut by one row mask and reduced to moments."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import MissingDataError

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.checks import check_flag, choose, listing
from ..core.layout import Layout
from ..core.moments import Moments
from ..core.reduction import reduce_rows
from ..core.rows import Rows
from ..storage.archive import State
from .columns import as_matrix, to_frame, variable_names
from .error_model import ErrorModel, cluster_codes, read_groups
from .formulas.encoder import Encoder
from .formulas.evaluation import evaluate, find_missing
from .formulas.expression import Expression
from .formulas.guards import Guard
from .formulas.kinds import is_number, refuse_saturation, survey
from .formulas.parsing import Formula
from .formulas.values import Value
from .limits import check_columns
from .selection import Selection
from .variables import Recipe, Variables

# Sums of squares of the response must stay within the range of a float.
RESPONSE_RANGE = (1e-151, 1e153)


class BadDataError(MissingDataError, ValueError):
    """A cell is missing or infinite. Both statsmodels' error and a ValueError catch it."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows in use, where they came from, and any ``groups`` that were given with them."""

    rows: Rows
    selection: Selection
    groups: IntArray | None = None

    def find_groups(self, given: Any) -> IntArray:
        """Cluster codes for the rows in use, from ``cov_kwds`` or else from the model."""
        if given is not None:
            return cluster_codes(read_groups(self.selection, given))
        if self.groups is None:
            raise ValueError("cov_type='cluster' needs cov_kwds={'groups': ...}: a name or values.")
        return self.groups

    def to_state(self) -> State:
        """The saved form: only the rows and columns that the model used."""
        self.rows.verify()
        return {
            "rows": [self.rows.endog, self.rows.exog, self.rows.weights, self.rows.sigma_root],
            "labels": self.selection.labels,
            "labelled": self.selection.labelled,
            "groups": self.groups,
        }

    @classmethod
    def from_state(cls, state: State) -> "Sample":
        """The inverse of `to_state`."""
        selection = Selection(state["labels"], state["labelled"])
        return cls(Rows(*state["rows"]), selection, state["groups"])


@dataclass(frozen=True, eq=False)
class Reading:
    """What one reading of the data gives. ``dropped`` counts incomplete and zero-weight rows."""

    sample: Sample
    moments: Moments
    layout: Layout
    dropped: int
    encoder: Encoder | None = None
    recipe: Recipe | None = None


def read_arrays(
    endog: Any,
    exog: Any,
    *,
    weights: Any = None,
    sigma: Any = None,
    groups: Any = None,
    missing: str = "none",
    hasconst: bool | None = None,
    allow_empty: bool = False,
) -> Reading:
    """Read arrays or pandas objects. Float64 data are not copied, and are audited when reread."""
    endog, exog = (
        item.to_pandas() if hasattr(item, "to_pandas") else item for item in (endog, exog)
    )
    labelled = [item for item in (exog, endog) if isinstance(item, pd.Series | pd.DataFrame)]
    if np.ndim(exog) == 2:
        check_columns(np.shape(exog)[1])
    y, x = as_matrix(endog, "endog"), as_matrix(exog, "exog")
    x = x[:, None] if x.ndim == 1 else x
    if x.ndim != 2 or not x.shape[1] or y.shape not in ((len(x),), (len(x), 1)):
        raise ValueError(
            "endog must be one column, and exog a matrix with as many rows; got shapes "
            f"{y.shape} and {x.shape}."
        )
    if len(labelled) == 2 and not exog.index.equals(endog.index):
        raise ValueError(
            "endog and exog have different indexes, so their rows may not correspond. "
            "Align them first, for example with endog.loc[exog.index]."
        )
    y = y.reshape(len(x))
    selection = Selection(labelled[0].index if labelled else pd.RangeIndex(len(x)), bool(labelled))
    layout = Layout(
        (_column_names(endog) or ("y",))[0],
        _column_names(exog) or default_names(x),
        hasconst=read_hasconst(hasconst),
    )
    errors = ErrorModel.read(selection, weights, sigma, groups)
    gaps = errors.gaps
    if read_missing(missing) == "drop":
        with np.errstate(all="ignore"):
            suspect = ~np.isfinite(x @ np.ones(x.shape[1]))
        suspect[suspect] = np.isnan(x[suspect]).any(axis=1)
        gaps |= {layout.endog_name: np.isnan(y), "exog": suspect}
    keep = complete_rows(selection, errors.counted, gaps, missing)
    if len(keep) and not (keep.any() or allow_empty):
        cells = dict(zip((layout.endog_name, *layout.names), map(np.isnan, (y, *x.T))))
        require_rows(0, count_gaps(cells | errors.gaps), len(keep))
    if not keep.all():
        return reduce_sample(y[keep], x[keep], selection, errors, keep, layout)
    reading = reduce_sample(y, x, selection, errors, keep, layout)
    rows = reading.sample.rows.borrowed(reading.moments)
    return replace(reading, sample=replace(reading.sample, rows=rows))


def read_formula(
    text: str,
    data: Any,
    namespace: Mapping[str, Any],
    *,
    subset: Any = None,
    weights: Any = None,
    sigma: Any = None,
    groups: Any = None,
    missing: str = "drop",
    hasconst: bool | None = None,
) -> Reading:
    """Read a formula's variables. The result owns its rows."""
    frame = to_frame(data)
    formula = Formula.parse(text, frame, namespace, by_row=True)
    in_frame = set(variable_names(frame))
    arrays = {name: namespace[str(name)] for name in formula.columns if name not in in_frame}
    recipe = Recipe(subset, weights, sigma, groups, missing, arrays)
    variables = recipe.read(frame, formula.columns)
    while formula.is_stateful:
        formula.memorize(variables.table, variables.usable)
        if not formula.finish_learning():
            break
    values, gaps, keep = evaluate_rows(formula.expressions, variables)
    kinds, table, count = survey(values, keep), variables.table, int(keep.sum())
    # An empty frame has statistics, which merge with others, if there is nothing to learn from it.
    if len(frame) or formula.is_stateful or not all(map(is_number, kinds.values())):
        require_rows(count, count_gaps(gaps | variables.errors.gaps), len(keep))
    formula.check(kinds, count)
    refuse_saturation(formula.terms, values, keep)
    guards = {
        code: Guard.of_types(item, table.columns)
        .with_fingerprint(item, table.columns)
        .with_reach(item, table, values[code], keep)
        for code, item in formula.doubtful.items()
    }
    encoder = formula.encoder(kinds, guards, count)
    return replace(reduce_values(encoder, values, variables, keep, hasconst), recipe=recipe)


def evaluate_rows(
    expressions: Mapping[str, Expression], variables: Variables
) -> tuple[dict[str, Value], dict[str, BoolArray], BoolArray]:
    """The value of each factor, where it is missing, and the rows to keep."""
    errors = variables.errors
    values, gaps = evaluate(expressions, variables.table, variables.usable)
    keep = complete_rows(variables.selection, errors.counted, gaps | errors.gaps, variables.missing)
    return values, gaps, keep


def count_gaps(gaps: Mapping[str, BoolArray]) -> Counter[str]:
    """The number of rows in which each variable is missing."""
    return Counter({name: int(np.count_nonzero(gap)) for name, gap in gaps.items()})


def reduce_values(
    encoder: Encoder,
    values: Mapping[str, Value],
    variables: Variables,
    keep: BoolArray,
    hasconst: bool | None = None,
) -> Reading:
    """Build the design from what `evaluate_rows` gave, and reduce it."""
    endog, exog = encoder.endog(values, keep), encoder.exog(values, keep)
    layout = encoder.layout(read_hasconst(hasconst))
    reading = reduce_sample(endog, exog, variables.selection, variables.errors, keep, layout)
    return replace(reading, encoder=encoder)


def read_missing(missing: str) -> str:
    """The policy for incomplete rows. "none" raises too: NaN estimates would help nobody."""
    return choose("missing", missing, ("none", "drop", "raise"))


def read_hasconst(hasconst: Any) -> bool | None:
    """None, or a flag."""
    return None if hasconst is None else check_flag("hasconst", hasconst)


def complete_rows(
    selection: Selection, counted: BoolArray, gaps: Mapping[str, BoolArray], missing: str
) -> BoolArray:
    """The one mask that governs every input: rows with weight and without gaps."""
    if read_missing(missing) != "drop":
        for name, gap in gaps.items():
            if (gap & counted).any():
                raise _bad_cell(name, np.nan, selection.labels[(gap & counted).argmax()])
    return counted & ~find_missing(gaps, len(counted))


def require_rows(count: int, missing: Mapping[str, int], out_of: int = 0) -> None:
    """Explain an empty sample, given in how many ``out_of`` its rows each variable is missing."""
    if not count:
        blank = listing(repr(name) for name, total in missing.items() if total == out_of > 0)
        causes = listing(f"{name} in {total}" for name, total in missing.items() if total)
        reason = (
            "the data are empty, or every row is incomplete, outside the subset or of zero weight"
        )
        raise ValueError(
            f"There are no rows to fit: {f'no values at all in {blank}' if blank else reason}."
            + (f" Rows missing: {causes}." if causes else "")
        )


def reduce_sample(
    endog: FloatArray,
    exog: FloatArray,
    selection: Selection,
    errors: ErrorModel,
    keep: BoolArray,
    layout: Layout,
) -> Reading:
    """Reduce rows that have already been cut to ``keep``, naming any cell that is not finite."""
    for name, count in Counter(layout.names).items():
        if count > 1:
            raise ValueError(f"{count} columns are named {name!r}. Give each its own name.")
    weights = None if errors.weights is None else errors.weights[keep]
    rows, selection = Rows(endog, exog, weights, errors.sigma_root(keep)), selection.keep(keep)
    moments = reduce_rows(rows)
    if not (np.isfinite(moments.factor).all() and np.isfinite(moments.means).all()):
        for name, column in zip((layout.endog_name, *layout.names), (endog, *exog.T)):
            for row in np.flatnonzero(~np.isfinite(column))[:1]:
                raise _bad_cell(name, column[row], selection.labels[row])
        raise ValueError("The data are too large for sums of their squares. Change their units.")
    if moments.size[-1] and not RESPONSE_RANGE[0] < moments.size[-1] < RESPONSE_RANGE[1]:
        raise ValueError(
            f"The squares of {layout.endog_name!r} are beyond the range of a float: its values "
            f"reach {np.abs(endog).max():.3g}. Change its units."
        )
    groups = None if errors.groups is None else cluster_codes(errors.groups[keep])
    return Reading(Sample(rows, selection, groups), moments, layout, len(keep) - len(rows))


def _bad_cell(name: str, value: float, label: Any) -> BadDataError:
    if np.isnan(value):
        return BadDataError(
            f"{name!r} is missing (NaN) in row {label}. Fill it in, or pass missing='drop' to "
            "leave incomplete rows out."
        )
    return BadDataError(
        f"{name!r} is infinite ({value}) in row {label}, and must be finite. Correct it (a log of "
        "zero or a division by zero?), or leave that row out."
    )


def _column_names(data: Any) -> tuple[str, ...]:
    if isinstance(data, pd.DataFrame):
        return tuple(map(column_name, data.columns))
    return (
        (column_name(data.name),) if isinstance(data, pd.Series) and data.name is not None else ()
    )


def column_name(label: Any) -> str:
    """A column's label as text; statsmodels joins the parts of a MultiIndex the same way."""
    return (
        "_".join(str(part) for part in label if part != "") if type(label) is tuple else str(label)
    )


def default_names(exog: FloatArray) -> tuple[str, ...]:
    """statsmodels' names: x1, x2 and so on, with ``const`` for a constant column.

    A spread of rows stands for all, because a scan would cost a tenth of the fit.
    """
    names = [f"x{column}" for column in range(1, exog.shape[1] + 1)]
    same = np.flatnonzero((exog[:1] == exog[-1:]).all(axis=0) & exog[:1].any(axis=0))
    sample = exog[:: len(exog) // 2000 + 1, same]
    if flat := same[(sample == sample[:1]).all(axis=0)].tolist():
        names.insert(min(flat, key=lambda column: exog[0, column] != 1), "const")
    return tuple(names[: exog.shape[1]])
