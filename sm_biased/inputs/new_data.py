"""Rows to predict, turned into the columns of a fitted design."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import FloatArray
from ..core.checks import listing
from .columns import as_matrix, get_column, to_frame
from .sample import column_name
from .stats import SufficientStats


def new_design(
    stats: SufficientStats, data: Any, transform: bool, eval_env: Mapping[str, Any] | None
) -> tuple[FloatArray, pd.Index | None]:
    """The design for new rows, matched by column name, and their labels if they have any."""
    names, encoder = stats.names, stats.encoder if transform else None
    if isinstance(data, pd.Series):
        is_column = encoder is None and (data.name,) == names
        data = data.to_frame() if is_column else data.to_frame().T.infer_objects()
    if encoder or isinstance(data, pd.DataFrame | dict) or hasattr(data, "to_pandas"):
        frame = to_frame(data, "New data")
        exog = encoder.transform(frame, eval_env or {}) if encoder else _by_name(stats, frame)
        labels = frame.index
    else:
        exog, labels = as_matrix(data, "exog"), None
        if exog.ndim < 2:  # A vector is one row, unless there is only one column.
            exog = exog.reshape((-1, 1) if len(names) == 1 else (1, -1))
    if exog.ndim != 2 or exog.shape[1] != len(names):
        raise ValueError(
            f"New data need the {len(names)} columns {listing(names)}; got shape {exog.shape}."
        )
    if np.isinf(exog).any():
        row, column = np.argwhere(np.isinf(exog))[0]
        raise ValueError(f"{names[column]!r} is infinite in row {row} of the new data.")
    return exog, labels


def _by_name(stats: SufficientStats, frame: pd.DataFrame) -> FloatArray:
    frame = frame.rename(columns=column_name)
    if stats.labelled or set(stats.names) <= set(frame.columns):
        columns = {name: get_column(frame, name).array for name in stats.names}
        frame = pd.DataFrame(columns, copy=False)
    return as_matrix(frame, "exog")
