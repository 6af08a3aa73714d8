"""Average marginal effects. In a linear model each is a combination of the coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ..fit.member import Member
from ..fit.regression import RegressionFit
from ..inputs.columns import Data, get_column, is_boolean, is_numeric, to_frame
from ..inputs.error_model import ByRow, ErrorModel
from ..inputs.formulas.encoder import Encoder
from ..inputs.formulas.expression import columns_of
from ..inputs.selection import Selection
from ..least_squares.absorbed.absorption import ABSORBED
from ..least_squares.absorbed.within import less_effects
from ..utility.arrays import FloatArray, IntArray, lengths
from ..utility.checks import NeedsRows, listing
from .inference_tables import inference_table

STEPS = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8)  # Relative to each value, until two in turn agree.
JUMPS = (
    "The regressors jump or have no finite slope in {0}, so it has no average derivative. Compare "
    "predictions at two values of {0}, or use linear_combination."
)


def marginal_effects(
    fit: RegressionFit,
    members: Mapping[str, Member],
    variable: str,
    data: Data | None,
    alpha: float,
    weights: ByRow,
) -> pd.DataFrame:
    """Each member's inference on the average change in the design as a variable changes."""
    encoder = fit.stats.encoder
    if encoder is None:
        raise ValueError("Marginal effects need a formula. With arrays, use linear_combination.")
    used = {code: encoder.expressions[code] for term in encoder.codings for code in term}
    if variable not in columns_of(used):
        raise ValueError(f"The regressors use {listing(columns_of(used))}, and not {variable!r}.")
    own = [code for code in used if variable in used[code].columns.values()]
    if lagged := [c for c in own if c in encoder.guards and encoder.guards[c].reach != "row"]:
        raise ValueError(f"{lagged[0]} uses other rows, so {variable} has no effect row by row.")
    average = _Average.over(fit, replace(encoder, absorbed={}), variable, data, weights)
    fitted = _fitted_values(fit, encoder, variable)
    values = average.column if fitted is None else fitted
    if levels := _levels(encoder, own, variable, values):
        first, *others = levels
        contrasts = {f"{variable}: {one} - {first}": average.change(first, one) for one in others}
    else:
        contrasts = {variable: average.slope(values)}
    matrix, index = np.array(list(contrasts.values())), pd.Index(contrasts, name="effect")
    tables = {n: pd.DataFrame(inference_table(m, alpha, matrix), index) for n, m in members.items()}
    return pd.concat(tables, names=["estimator"])


def _weights_like(fit: RegressionFit, frame: pd.DataFrame) -> FloatArray | None:
    """The weights that the model would have given to other rows."""
    # The options keep a column's name, or None, but leave out values that were passed.
    options, names = fit.stats.options, ("weights", "freq_weights")
    columns = [options[name] for name in names if options.get(name) is not None]
    if not all(name in options for name in names) or not all(c in frame for c in columns):
        raise ValueError(
            "The fit has weights, and data has no column that is known to hold them. Pass "
            "weights= for its rows, or weights=1 to count them equally."
        )
    selection, (weights, counts) = Selection(frame.index, True, frame), map(options.get, names)
    return ErrorModel.read(selection, weights, freq_weights=counts).weights


def _fitted_values(fit: RegressionFit, encoder: Encoder, variable: str) -> pd.Series | None:
    """The variable in the rows of the fit, if those are known. It must not be absorbed."""
    codes = [code for term in encoder.absorbed.values() for code in term]
    absorbed = {code: encoder.expressions[code] for code in codes}
    is_absorbed, values = variable in columns_of(absorbed), None
    if fit.sample and fit.sample.selection.frame is not None:
        rows, values = fit.sample.rows, fit.sample.selection.align(variable, variable)
        if rows.codes and not is_absorbed:
            numbers = values.to_numpy(float) if is_numeric(values) else pd.factorize(values)[0]
            spread = rows.whiten(np.nan_to_num(numbers - np.nanmean(numbers)))
            within = less_effects(rows, spread[None])[0]
            is_absorbed = bool(lengths(within) < ABSORBED * lengths(spread))
    if is_absorbed:
        raise ValueError(
            f"Part of the effect of {variable} is in the absorbed effects, so the whole is not "
            "known. For its interactions use linear_combination."
        )
    return values


def _levels(encoder: Encoder, codes: list[str], variable: str, values: pd.Series) -> list[object]:
    """The values to compare, or none if the variable is continuous."""
    distinct = values.dropna().drop_duplicates().sort_values().tolist()
    kinds = [kind for code in codes if isinstance(kind := encoder.kinds[code], list)]
    for code in codes:
        kind = encoder.kinds[code]
        is_plain = list(encoder.expressions[code].columns.values()) == [variable]
        if isinstance(kind, list) and is_plain and set(distinct) <= set(kind):
            return kind if not isinstance(kind[0], bool) or is_boolean(values) else distinct
    if is_boolean(values):
        return [False, True]
    if len(distinct) == 2 or not is_numeric(values):
        return distinct
    if kinds or encoder.flags.intersection(codes):
        raise ValueError(JUMPS.format(variable))
    return []


@dataclass(frozen=True, eq=False)
class _Average:
    """The mean change in the design over some ``rows`` of a frame, as a variable changes.

    The whole frame is evaluated, so that lags of other variables find their rows.
    """

    encoder: Encoder
    frame: pd.DataFrame
    variable: str
    rows: IntArray | None = None
    weights: FloatArray | None = None

    @classmethod
    def over(
        cls, fit: RegressionFit, encoder: Encoder, variable: str, data: Data | None, weights: ByRow
    ) -> Self:
        if data is not None:
            frame = to_frame(data)
            if weights is None and len(frame) > 1:
                weights = _weights_like(fit, frame)
            shares = ErrorModel.read(Selection(frame.index, True, frame), weights).weights
            return cls(encoder, frame, variable, None, shares)
        if fit.sample is None or (frame := fit.sample.selection.frame) is None:
            raise NeedsRows("These results keep no frame to average over. Pass one as data=.")
        selection, rows = fit.sample.selection, fit.sample.rows
        # Unlike weights, sigma says nothing about whom the rows stand for.
        if weights is None and fit.stats.options.get("sigma", "given") is None:
            return cls(encoder, frame, variable, selection.positions, rows.weights)
        shares = ErrorModel.read(selection, weights, freq_weights=rows.counts).weights
        return cls(encoder, frame, variable, selection.positions, shares)

    @cached_property
    def column(self) -> pd.Series:
        return get_column(self.frame, self.variable)

    def _design(self, values: pd.Series) -> FloatArray:
        frame, rows = self.frame.assign(**{self.variable: values}), self.rows
        if rows is not None and all(g.reach == "row" for g in self.encoder.guards.values()):
            frame, rows = frame.iloc[rows], None  # Rows left out may hold what cannot be coded.
        exog = self.encoder.transform(frame, {})[0]
        return exog if rows is None else exog[rows]

    def _mean(self, changes: FloatArray) -> FloatArray:
        weights = np.ones(len(changes)) if self.weights is None else self.weights
        if not (counted := ~np.isnan(changes).any(axis=1) & (weights > 0)).any():
            raise ValueError("There is no complete row with a positive weight to average over.")
        return np.average(changes[counted], axis=0, weights=weights[counted])

    def change(self, first: object, other: object) -> FloatArray:
        """The mean change in the design as every row goes from one level to another."""
        before, after = (
            pd.Series([level] * len(self.frame), self.frame.index) for level in (first, other)
        )
        return self._mean(self._design(after) - self._design(before))

    def slope(self, fitted: pd.Series) -> FloatArray:
        """The derivative. Steps stay within the data, beyond which a spline may have no value."""
        values = self.column.astype(float)
        low, high = np.nanmin([fitted.min(), values.min()]), np.nanmax([fitted.max(), values.max()])
        sizes = values.abs() + (0 if low > 0 else fitted[fitted != 0].abs().median())
        previous = None
        for step in STEPS:
            below, above = ((values + sign * step * sizes).clip(low, high) for sign in (-1, 1))
            widths = (above - below).to_numpy()[slice(None) if self.rows is None else self.rows]
            slope = self._mean((self._design(above) - self._design(below)) / widths[:, None])
            rounding = 1e-7 * np.abs(slope).max()
            if previous is not None and np.allclose(slope, previous, rtol=1e-4, atol=rounding):
                if slope.any():
                    return slope
                break
            previous = slope
        raise ValueError(JUMPS.format(self.variable))
