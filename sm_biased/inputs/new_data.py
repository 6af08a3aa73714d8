"""Rows to predict, turned into the columns of a fitted design."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..utility.arrays import FloatArray, IntArray
from ..utility.checks import listing
from .absorbed_effects import LabelledEffects
from .absorbed_levels import Absorb, known_codes, missing_levels, read_absorb
from .array_data import column_name
from .columns import as_matrix, get_column, to_frame
from .formulas.values import Labels
from .selection import Selection
from .stats import SufficientStats


@dataclass(frozen=True, eq=False)
class NewRows:
    """Rows to predict: ``exog @ params + offset``. ``labels`` is None if they have none.

    With absorbed effects ``exog`` is less its own effects, ``offset`` holds the response's, and
    ``unknown`` counts complete rows whose effects the data do not determine.
    """

    exog: FloatArray
    labels: pd.Index | None
    offset: FloatArray | float = 0.0
    codes: tuple[IntArray, ...] = ()
    unknown: int = 0


def new_rows(
    stats: SufficientStats,
    data: object,
    transform: bool = True,
    eval_env: Mapping[str, object] | None = None,
    absorb: Absorb = None,
) -> NewRows:
    """The design for new rows, matched by column name."""
    levels: Labels = {}
    names, encoder = stats.names, stats.encoder if transform else None
    if isinstance(data, pd.Series):
        is_column = encoder is None and (data.name,) == names
        data = data.to_frame() if is_column else data.to_frame().T.infer_objects()
    if encoder or isinstance(data, pd.DataFrame | dict) or hasattr(data, "to_pandas"):
        frame = to_frame(data, "New data")
        if transform and stats.build_columns:
            frame = stats.build_columns(frame)
        if encoder:
            exog, levels = encoder.transform(frame, eval_env or {})
        else:
            exog = _by_name(stats, frame)
            if stats.effects and absorb is None and set(stats.effects.levels) <= set(frame):
                absorb = frame[list(stats.effects.levels)]
        labels = frame.index
    else:
        exog, labels = as_matrix(data, "exog"), None
        if exog.ndim < 2:  # A vector is one row, unless there is only one column.
            exog = exog.reshape((-1, 1) if len(names) == 1 else (1, -1))
        if stats.effects and exog.shape[1:] == (len(names) + 1,):  # As in the fit, less a constant.
            flat = np.flatnonzero((exog == 1).all(axis=0))
            exog = np.delete(exog, flat, axis=1) if len(flat) == 1 else exog
    if exog.ndim != 2 or exog.shape[1] != len(names):
        raise ValueError(
            f"New data need the {len(names)} columns {listing(names)}; got shape {exog.shape}."
        )
    if np.isinf(exog).any():
        row, column = np.argwhere(np.isinf(exog))[0]
        raise ValueError(f"{names[column]!r} is infinite in row {row} of the new data.")
    if stats.effects is None:
        if absorb is not None:
            raise ValueError("absorb= gives the levels of absorbed factors, and this fit has none.")
        return NewRows(exog, labels)
    index = pd.RangeIndex(len(exog)) if labels is None else labels
    levels = levels or read_absorb(Selection(index, labels is not None), absorb)
    return _less_effects(stats.effects, exog, labels, levels)


def _less_effects(
    absorbed: LabelledEffects, exog: FloatArray, labels: pd.Index | None, levels: Labels
) -> NewRows:
    names, effects = list(absorbed.levels), absorbed.within.effects
    if len(levels) != len(names):
        raise ValueError(
            f"New rows need their levels of {listing(names)}; got {len(levels)} factors. Pass them "
            "as absorb=."
        )
    levels = {name: levels[name] for name in names} if set(levels) == set(names) else levels
    complete = ~np.isnan(exog).any(axis=1) & ~np.any([*missing_levels(levels).values()], axis=0)
    codes = np.full((len(names), len(exog)), -1)
    codes[:, complete] = known_codes(levels, absorbed.levels, complete)
    known = effects.estimable(list(codes))
    # The other rows borrow the levels of a known one, and are blanked afterwards.
    codes[:, ~known] = codes[:, [known.argmax()]].clip(0) if len(known) else 0
    within = effects.demean(list(codes), exog, np.zeros(len(exog)))
    within[~known] = np.nan
    unknown = int(np.sum(complete & ~known))
    return NewRows(within[:, :-1], labels, -within[:, -1], tuple(codes), unknown)


def _by_name(stats: SufficientStats, frame: pd.DataFrame) -> FloatArray:
    frame = frame.set_axis(list(map(column_name, frame.columns)), axis="columns")
    if stats.labelled or set(stats.names) <= set(frame.columns):
        columns = {name: get_column(frame, name).array for name in stats.names}
        frame = pd.DataFrame(columns, copy=False)
    return as_matrix(frame, "exog")
