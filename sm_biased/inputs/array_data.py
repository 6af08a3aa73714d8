"""A response and a design given as arrays or pandas objects."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..utility.arrays import FloatArray
from ..utility.layout import Layout
from .absorbed_levels import Absorb, missing_levels, read_absorb
from .columns import Data, as_matrix, as_pandas, precision_of
from .complete_rows import complete_rows, count_gaps, read_missing, require_rows
from .error_model import ByRow, ErrorModel, Groups
from .limits import check_columns
from .sample import Reading, absorb_sample, make_sample, read_hasconst, reduce_sample
from .selection import Selection


def read_arrays(
    endog: Data,
    exog: Data,
    *,
    weights: ByRow = None,
    sigma: ByRow = None,
    groups: Groups = None,
    freq_weights: ByRow = None,
    absorb: Absorb = None,
    missing: str = "none",
    hasconst: bool | None = None,
    allow_empty: bool = False,
) -> Reading:
    """Read arrays or pandas objects. Float64 data are not copied, and are audited when reread."""
    endog, exog = as_pandas(endog), as_pandas(exog)
    labelled = [item for item in (exog, endog) if isinstance(item, pd.Series | pd.DataFrame)]
    if len(shape := np.shape(exog)) == 2:
        check_columns(shape[1])
    y, x = as_matrix(endog, "endog"), as_matrix(exog, "exog")
    x = x[:, None] if x.ndim == 1 else x
    if x.ndim != 2 or not x.shape[1] or y.shape not in ((len(x),), (len(x), 1)):
        raise ValueError(
            "endog must be one column, and exog a matrix with as many rows; got shapes "
            f"{y.shape} and {x.shape}."
        )
    if len(labelled) == 2 and not labelled[0].index.equals(labelled[1].index):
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
        precision=precision_of(exog),
    )
    errors = ErrorModel.read(selection, weights, sigma, groups, freq_weights)
    labels = read_absorb(selection, absorb)
    gaps = errors.gaps | missing_levels(labels)
    if read_missing(missing) == "drop":
        with np.errstate(all="ignore"):
            suspect = ~np.isfinite(x @ np.ones(x.shape[1]))
        suspect[suspect] = np.isnan(x[suspect]).any(axis=1)
        gaps |= {layout.endog_name: np.isnan(y), "exog": suspect}
    keep = complete_rows(errors, gaps, missing)
    if len(keep) and not (keep.any() or allow_empty):
        cells = dict(zip((layout.endog_name, *layout.names), map(np.isnan, (y, *x.T))))
        require_rows(0, count_gaps(cells | errors.gaps), len(keep))
    if not keep.all():
        y, x = y[keep], x[keep]
    if labels:
        require_rows(len(x), {})
        # The effects span a constant. It stays only if it is the one column.
        if 0 < len(constants := _constant_columns(x)) < x.shape[1]:
            slopes = np.delete(np.arange(x.shape[1]), constants)
            names = tuple(layout.names[column] for column in slopes)
            precision = np.broadcast_to(layout.precision, x.shape[1])[slopes]
            x, layout = x[:, slopes], replace(layout, names=names, precision=precision)
        return absorb_sample(make_sample(y, x, errors, keep), layout, labels, keep)
    reading = reduce_sample(make_sample(y, x, errors, keep), layout, len(keep))
    if not keep.all():  # The rows are then our own copy, which the user cannot edit.
        return reading
    rows = reading.sample.rows.audited(reading.moments)
    return replace(reading, sample=replace(reading.sample, rows=rows))


def _constant_columns(exog: FloatArray, step: int = 1) -> list[int]:
    """The positions of the columns that have one value, not zero, in every ``step``-th row."""
    candidates = np.flatnonzero((exog[:1] == exog[-1:]).all(axis=0) & exog[:1].any(axis=0))
    return [int(at) for at in candidates if (exog[::step, at] == exog[0, at]).all()]


def _column_names(data: Data) -> tuple[str, ...]:
    if isinstance(data, pd.Series) and data.name is not None:
        return (column_name(data.name),)
    return tuple(map(column_name, data.columns)) if isinstance(data, pd.DataFrame) else ()


def column_name(label: object) -> str:
    """A column's label as text; statsmodels joins the parts of a MultiIndex the same way."""
    parts = label if type(label) is tuple else [label]
    return "_".join(filter(None, map(str, parts)))


def default_names(exog: FloatArray) -> tuple[str, ...]:
    """statsmodels' names: x1, x2 and so on, with ``const`` for a constant column.

    A spread of rows stands for all, because a scan would cost a tenth of the fit.
    """
    names = [f"x{column}" for column in range(1, exog.shape[1] + 1)]
    if constants := _constant_columns(exog, step=len(exog) // 2000 + 1):
        names.insert(min(constants, key=lambda column: exog[0, column] != 1), "const")
    return tuple(names[: exog.shape[1]])
